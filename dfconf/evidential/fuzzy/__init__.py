"""Fuzzy numbers and random fuzzy numbers."""
