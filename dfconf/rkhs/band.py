"""The band of kernel ridge for functions whose norm in the kernel's space is bounded.

With K = FFᵀ a function has weights w and a remainder v that is zero at the inputs. Perturbation i
accepts the weights in an ellipsoid. The truth is in q of those, and in the ball ‖w‖² + v² ≤ B².
"""

from __future__ import annotations

import numpy as np

from dfconf._checks import check_size
from dfconf._native.kernel_forms import lens_ranges
from dfconf._runtime import batches, ordered_map
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.rkhs.gram import Gram
from dfconf.rkhs.groups import Group
from dfconf.rkhs.objectives import Ridge

MAX_CELLS = 1e8
_BLOCK_CELLS = 2**22
_ROUNDING = 1e-13


class Ellipsoids:
    """Perturbation i accepts the steps u from the estimate with ``Σ a u² - 2 b u ≤ c``.

    Each has coordinates of its own, ``u @ axes[i]``.
    """

    def __init__(
        self, gram: Gram, ridge: Ridge, group: Group, y: FloatArray, workers: int | None
    ) -> None:
        r = gram.rank
        check_size(
            f"m × rank², with m={group.m} and a kernel of rank {r},",
            group.m * r * r,
            MAX_CELLS,
            "Fit with a smaller m or max_rank, or with a smoother kernel.",
        )
        self._gram, self._workers = gram, workers
        lengths = ridge.lengths(gram)
        self._weights = y @ gram.factor / lengths**2
        self._sizes = lengths[0], float(np.linalg.norm(y))
        columns = np.vstack([y - gram.factor @ self._weights, gram.factor.T])
        # Row j + 1 of sums[i] becomes column j of the perturbed Hessian.
        sums = np.empty((group.m, r + 1, r))
        parts = batches(r + 1, int(2e9 / (group.m * gram.factor.size)))

        def multiply(part: slice) -> None:
            sums[:, part] = group.products(columns[part], gram.factor)

        list(ordered_map(multiply, parts, workers, "Perturbed sums"))
        sums[:, 0] -= 2 * ridge.lam * self._weights
        sums[:, 1:] += 2 * ridge.lam * np.eye(r)
        sums /= lengths
        self._a, self._b = np.empty((2, group.m - 1, r))
        self._c = np.square(sums[1:, 0]).sum(axis=1)
        self._axes = sums[1:, 1:]

        def diagonalise(part: slice) -> None:
            gradients, slopes = sums[1:, 0][part], self._axes[part]
            a, axes = np.linalg.eigh(np.diag(lengths**2) - slopes @ slopes.transpose(0, 2, 1))
            if a.min() < -1e-8 * lengths[0] ** 2:
                raise InputError("A band needs transformations that are orthogonal matrices.")
            self._a[part] = np.maximum(a - _ROUNDING * lengths[0] ** 2, 0.0)
            self._b[part] = -np.einsum("ijl,ijk,ik->il", axes, slopes, gradients, optimize=True)
            self._axes[part] = axes

        list(ordered_map(diagonalise, batches(group.m - 1, 2**24 // r**3), workers, "Ellipsoids"))

    def band(self, points: FloatArray, bound: float, q: int) -> FloatArray:
        """(lower, upper) at each point; (inf, -inf) if no function is left."""
        size = _BLOCK_CELLS // max(len(self._c), self._gram.rank)
        blocks = [self._block(points[part], bound, q) for part in batches(len(points), size)]
        limits = np.concatenate([np.empty((0, 2)), *blocks])
        limits[limits[:, 0] > limits[:, 1]] = np.inf, -np.inf
        return limits

    def _block(self, points: FloatArray, bound: float, q: int) -> FloatArray:
        gram, (steepest, response) = self._gram, self._sizes
        features = gram.features(points)
        outside = np.zeros(len(points))
        if not gram.truncated:
            outside = np.maximum(gram.kernel.diagonal(points) - np.square(features).sum(axis=1), 0)
        # A perturbation that ties with the data must not lose its ellipsoid to rounding.
        slack = _ROUNDING * steepest * (bound + np.linalg.norm(self._weights)) * response + 1e-200

        def ranges(part: slice) -> list[FloatArray]:
            return [
                lens_ranges(a, b, c + slack, self._weights @ axes, bound, features @ axes, outside)
                for a, b, c, axes in zip(
                    self._a[part], self._b[part], self._c[part], self._axes[part], strict=True
                )
            ]

        parts = batches(len(self._c), 2**17 // features.size)
        found = np.concatenate(list(ordered_map(ranges, parts, self._workers, "Band")))
        lower = np.partition(found[:, :, 0], q - 1, axis=0)[q - 1]
        upper = np.partition(found[:, :, 1], -q, axis=0)[-q]
        return (features @ self._weights)[:, None] + np.column_stack([lower, upper])
