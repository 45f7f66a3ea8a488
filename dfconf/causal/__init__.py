"""Causal effects: instruments, experiments, and panels with few treated units."""
