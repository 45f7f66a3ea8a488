"""The perturbed sums. They are all that a query needs, so no query costs O(n)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._caching import cached_property
from dfconf._native.quadratic import quadratic_ranks
from dfconf._numerics.least_squares import Basis
from dfconf._typing import ByteArray, FloatArray, IntArray

EPSILON = float(np.finfo(float).eps)


def pair_slots(width: int) -> IntArray:
    """The place of each entry of a symmetric matrix among those of its upper triangle."""
    slots, (left, right) = np.empty((width, width), dtype=np.int64), np.triu_indices(width)
    slots[left, right] = slots[right, left] = np.arange(len(left))
    return slots


def explained_share(residual_square: float, total_square: float, magnitude: float) -> float:
    """R². It is NaN for a response that does not vary beyond the rounding of this ``magnitude``."""
    if total_square**0.5 <= 16 * EPSILON * magnitude:
        return np.nan
    return float(1 - residual_square / total_square)


@dataclass(frozen=True, eq=False)
class PerturbedSums:
    """``products[i] = Wᵀ G_i W`` for ``W = [U, residual]`` and the i-th signs or permutation.

    Its first d rows are ``[M_i, g_i]``. With ``z = root @ (θ - estimate)``, the statistic is
    ``|g_i - M_i z|²``, and ``|z|²`` for the observed data.
    """

    products: FloatArray
    root: FloatArray
    estimate: FloatArray
    condition: float
    magnitude: float
    symmetric: bool

    @classmethod
    def of(cls, sums: FloatArray, basis: Basis, fixed_rows: FloatArray) -> PerturbedSums:
        """From the totals of the second pass, and rows of ``[X, y]`` that are never perturbed."""
        d = len(basis.estimate)
        symmetric = sums.ndim == 2
        if symmetric:
            sums = (2 * sums - sums[0]).take(pair_slots(d + 1), axis=1)
        if len(fixed_rows):
            fixed = fixed_rows @ basis.whitener
            sums += fixed.T @ fixed

        # U = X R⁻¹ is orthonormal only up to the condition number. One Cholesky step makes it
        # so to working precision, and refines the estimate.
        factor = np.linalg.cholesky(sums[0, :d, :d]).T
        step = np.linalg.solve(sums[0, :d, :d], sums[0, :d, d])
        polish = Basis(factor, step, 1.0, 0.0).whitener
        np.matmul(polish.T, (sums.reshape(-1, d + 1) @ polish).reshape(sums.shape), out=sums)
        estimate = basis.estimate + np.linalg.solve(basis.root, step)
        return cls(sums, factor @ basis.root, estimate, basis.condition, basis.magnitude, symmetric)

    @property
    def matrices(self) -> FloatArray:
        """M_i for i ≥ 1."""
        return self.products[1:, :-1, :-1]

    @property
    def vectors(self) -> FloatArray:
        """g_i for i ≥ 1."""
        return self.products[1:, :-1, -1]

    @property
    def cost(self) -> float:
        return self.products.size

    @property
    def residual_square(self) -> float:
        return max(float(self.products[0, -1, -1]), 0.0)

    @property
    def relative_rounding(self) -> float:
        """A bound on the rounding error of M_i."""
        return max(1e-12, 32 * EPSILON * self.condition)

    @cached_property
    def rounding(self) -> float:
        """A bound on the rounding error of g_i and z. Lengths closer than this are tied."""
        largest = float(np.abs(self.vectors).max(initial=0))
        return 4 * EPSILON * self.magnitude + self.relative_rounding * largest

    @cached_property
    def inverse_root(self) -> FloatArray:
        return np.linalg.inv(self.root)

    @property
    def whitener(self) -> FloatArray:
        return Basis(self.root, self.estimate, self.condition, self.magnitude).whitener

    def rsquared(self, intercept: int | None) -> float:
        """About the mean, given the intercept's column; else about zero."""
        explained = self.root @ self.estimate
        if intercept is not None:
            constant = self.root[:, intercept]
            explained = explained - constant * (constant @ explained) / (constant @ constant)
        total = float(explained @ explained) + self.residual_square
        return explained_share(self.residual_square, total, self.magnitude)

    def directions(self, contrasts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Unit rows u and lengths s with ``contrast @ (θ - estimate) = s * (u @ z)``."""
        rows = contrasts @ self.inverse_root
        lengths = np.linalg.norm(rows, axis=1)
        return rows / np.where(lengths > 0, lengths, 1.0)[:, None], lengths

    def ranks(self, candidates: FloatArray, earlier: ByteArray) -> IntArray:
        # Ranks no longer change this far out, and beyond it the squares would overflow.
        offsets = candidates - self.estimate
        reach = np.abs(offsets).max(axis=1, keepdims=True) / 1e140 * np.abs(self.root).max()
        points = offsets / np.maximum(reach, 1.0) @ self.root.T
        return quadratic_ranks(
            self.products, points, earlier, self.rounding, self.relative_rounding
        )
