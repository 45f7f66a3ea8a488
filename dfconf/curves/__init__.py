"""Regression curves that are not linear in known columns."""
