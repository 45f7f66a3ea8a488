"""Conformal prediction intervals for a numeric response."""
