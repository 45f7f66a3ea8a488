"""Conformal intervals along a stream of rows."""
