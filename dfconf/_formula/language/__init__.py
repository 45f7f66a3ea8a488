"""Parsing and evaluating a formula."""
