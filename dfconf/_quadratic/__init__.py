"""Perturbed least-squares sums and every bound that follows from them, on arrays."""

from dfconf._quadratic.basis import solve, stack_triangles, triangle_of, whitener_of
from dfconf._quadratic.fit import LeastSquaresFit, fit_least_squares
from dfconf._quadratic.rows import Rows
