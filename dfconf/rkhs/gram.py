"""The Gram matrix of the inputs, held as a factor with orthogonal columns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dfconf._caching import cached_property
from dfconf._quadratic.basis import stack_triangles, triangle_of
from dfconf._runtime import batches
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.kernels import Kernel, low_rank_factor

# Up to here a prediction sums over all inputs, which keeps every digit far from the data.
_DIRECT_ROWS = 5000
_BLOCK = 8192


class Gram:
    """``K = factor @ factor.T``; the columns of ``factor`` have the lengths ``singular``."""

    def __init__(self, kernel: Kernel, points: FloatArray, max_rank: int) -> None:
        low = low_rank_factor(kernel, points, max_rank=max_rank)
        if not low.rank:
            raise InputError(f"The kernel {kernel!r} is zero on all the inputs.")
        blocks = batches(len(points), _BLOCK)
        triangle = stack_triangles(triangle_of(low.factor[block]) for block in blocks)
        _, self.singular, turn = np.linalg.svd(triangle)
        self._turn = turn.T
        self.kernel, self.points, self.truncated = kernel, points, low.truncated
        self.factor = low.factor @ self._turn
        self._low = replace(low, factor=low.factor[:0].copy())

    @property
    def rank(self) -> int:
        return len(self.singular)

    @cached_property
    def matrix(self) -> FloatArray:
        matrix = self.kernel(self.points)
        matrix.setflags(write=False)
        return matrix

    def values(self, coef: FloatArray) -> FloatArray:
        """``K @ coef`` for each row of ``coef``."""
        return coef @ self.factor @ self.factor.T

    def features(self, points: FloatArray) -> FloatArray:
        return self._low.features(points) @ self._turn

    def predict(self, points: FloatArray, coef: FloatArray) -> FloatArray:
        """The kernel expansion at new points, for a vector or for columns of coefficients."""
        if len(self.points) <= _DIRECT_ROWS and not self.truncated:
            return self.kernel._expansion(points, self.points, coef)
        weights = self.factor.T @ coef
        values = np.empty((len(points), *coef.shape[1:]))
        for block in batches(len(points), _BLOCK):
            values[block] = self.features(points[block]) @ weights
        return values

    def coefficients(self, values: FloatArray) -> FloatArray:
        """For each row, the shortest coefficients with these values. Rounding is set to zero."""
        kept = self.singular > 1e-6 * self.singular[0]
        singular = self.singular[kept]
        basis = self.factor[:, kept] / singular
        coef = values @ basis / singular**2 @ basis.T
        error = 1e-15 * np.linalg.norm(values, axis=1, keepdims=True) / singular[-1] ** 2
        return np.where(np.abs(coef) > 4 * error, coef, 0.0)

    def smooth(self, values: FloatArray, ridge: float) -> FloatArray:
        """``(K + ridge I)⁻¹`` applied to a vector, or to each row."""
        fitted = values @ self.factor / (self.singular**2 + ridge) @ self.factor.T
        return (values - fitted) / ridge
