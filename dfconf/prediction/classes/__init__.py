"""Conformal prediction sets for a class."""
