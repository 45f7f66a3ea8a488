"""Logistic regression, with exact conditional intervals."""
