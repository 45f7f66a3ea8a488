"""Bases that are being replaced by those of `dfconf._base`."""
