"""Numerical building blocks on arrays: least squares, fixed effects, losses and solvers."""
