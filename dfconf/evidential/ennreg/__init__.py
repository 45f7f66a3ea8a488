"""ENNreg: regression with Gaussian random fuzzy numbers."""
