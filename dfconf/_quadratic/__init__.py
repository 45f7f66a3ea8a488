"""Perturbed least-squares sums and every bound that follows from them, on arrays."""

from dfconf._quadratic.fit import LeastSquaresFit, fit_least_squares
from dfconf._quadratic.rows import Rows

__all__ = ["LeastSquaresFit", "Rows", "fit_least_squares"]
