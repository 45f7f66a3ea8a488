"""Instrumental variables, with confidence sets that hold however weak the instruments are."""
