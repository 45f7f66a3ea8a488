"""A factor F with K ≈ FFᵀ, by pivoted Cholesky, from the inputs alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._runtime import progress
from dfconf._typing import FloatArray
from dfconf.kernels.base import Kernel
from dfconf.kernels.options import INDEFINITE, not_definite

# Below this share of the largest k(x, x), what is left of K is rounding.
ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class LowRank:
    """``factor`` has a row for each input. It is ``truncated`` if it stopped at the rank limit."""

    kernel: Kernel
    factor: FloatArray
    centers: FloatArray
    triangle: FloatArray
    truncated: bool

    @property
    def rank(self) -> int:
        return len(self.centers)

    def features(self, points: FloatArray) -> FloatArray:
        """The rows that ``factor`` would have for other inputs."""
        from scipy.linalg import solve_triangular

        if not self.rank or not len(points):
            return np.zeros((len(points), self.rank))
        return solve_triangular(self.triangle, self.kernel(self.centers, points), lower=True).T


def low_rank_factor(
    kernel: Kernel,
    points: FloatArray,
    *,
    max_rank: int,
    tol: float = ROUNDING,
    per_row: bool = False,
) -> LowRank:
    """Add the worst-explained input as a centre until ``tol`` of the largest k(x, x) is left.

    With ``per_row`` each input is held to its own k(x, x), so that large ones hide no small one.
    """
    # On sorted distinct rows the pivots cannot depend on the order of the data, which may follow y.
    distinct, copies = np.unique(points, axis=0, return_inverse=True)
    left = kernel.diagonal(distinct)
    size = np.abs(left).max()
    floor = tol * (np.abs(left) if per_row else size)
    columns = np.empty((min(max_rank, len(distinct)), len(distinct)))
    pivots: list[int] = []
    with progress(len(columns), "Factoring the kernel") as advance:
        while len(pivots) < len(columns) and (left > floor).any():
            pivot, known = int(np.where(left > floor, left, 0).argmax()), columns[: len(pivots)]
            column = kernel(distinct[[pivot]], distinct)[0] - known[:, pivot] @ known
            column /= np.sqrt(left[pivot])
            column[pivots], column[pivot] = 0.0, np.sqrt(left[pivot])
            if (left - column**2).min() < -INDEFINITE * size:
                if left[pivot] > INDEFINITE * size:
                    raise not_definite(kernel, "its Cholesky factorisation breaks down")
                # Only the kernel's own rounding is left.
                left[:] = 0.0
                break
            columns[len(pivots)] = column
            left -= column**2
            left[pivot] = 0.0
            pivots.append(pivot)
            advance(1)
    factor = columns[: len(pivots)].T
    truncated = bool((left > floor).any())
    return LowRank(kernel, factor[copies.ravel()], distinct[pivots], factor[pivots], truncated)
