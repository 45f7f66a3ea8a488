"""Randomised experiments, by randomisation inference."""
