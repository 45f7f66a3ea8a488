"""Outcomes that are classes or counts."""
