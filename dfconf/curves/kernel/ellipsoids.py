"""The band of kernel ridge for functions whose norm in the kernel's space is bounded.

With K = FFᵀ a function has weights w and a remainder v that is zero at the inputs. Perturbation i
accepts the weights in an ellipsoid. The truth is in q of those, and in the ball ‖w‖² + v² ≤ B².
Rounding leaves v not quite zero at the inputs, and the ellipsoids grow to allow for that.
"""

from __future__ import annotations

import numpy as np

from dfconf._checks import check_size
from dfconf._native.kernel_forms import lens_ranges
from dfconf._runtime import batches, ordered_map
from dfconf._typing import FloatArray
from dfconf.curves.kernel.gram import Gram
from dfconf.curves.kernel.objectives import Ridge
from dfconf.exceptions import InputError
from dfconf.ranks.groups import Group

MAX_CELLS = 1e8
_BLOCK_CELLS = 2**22
_ROUNDING = 1e-13
# What the factor drops is ignored below this share of a typical perturbed gradient.
_NEGLIGIBLE = 1e-4


class PerturbedEllipsoids:
    """Perturbation i accepts the steps u from the estimate with ``Σ a u² - 2 b u ≤ c``.

    Each has coordinates of its own, ``u @ axes[i]``. An intercept's step is
    ``t + offset - tilt·u``, and adds ``t² / free`` to the sum.
    """

    def __init__(
        self, gram: Gram, ridge: Ridge, group: Group, y: FloatArray, workers: int | None
    ) -> None:
        space = gram.space(ridge.intercept)
        r, k = space.rank, int(ridge.intercept)
        check_size(
            f"m × rank², with m={group.m} and a kernel of rank {r},",
            group.m * r * r,
            MAX_CELLS,
            "Fit with a smaller m or max_rank, or with a smoother kernel.",
        )
        self._space, self._workers = space, workers
        self._level, self._ones = k * y.mean(), k * len(y)
        y, lengths = y - self._level, ridge.lengths(space)
        self._weights = y @ space.factor / lengths**2
        self._sizes = lengths[0], float(np.linalg.norm(y))
        basis = np.column_stack([space.factor, np.ones((len(y), k))])
        columns = np.vstack([y - space.factor @ self._weights, basis.T])
        # Row j + 1 of sums[i] becomes column j of the perturbed Hessian.
        sums = np.empty((group.m, r + k + 1, r + k))
        parts = batches(len(columns), int(2e9 / (group.m * basis.size)))

        def multiply(part: slice) -> None:
            sums[:, part] = group.products(columns[part], basis)

        list(ordered_map(multiply, parts, workers, "Perturbed sums"))
        sums[:, 0, :r] -= 2 * ridge.lam * self._weights
        sums[:, 1 : r + 1, :r] += 2 * ridge.lam * np.eye(r)
        hessian = np.append(lengths**2, [len(y)] * k)
        sums /= np.sqrt(hessian)
        self._a, self._b, self._tilt, self._steepness = np.zeros((4, group.m - 1, r))
        self._free, self._offset = np.zeros((2, group.m - 1))
        self._c = np.square(sums[1:, 0]).sum(axis=1)
        self._typical = np.sqrt(self._c.mean())
        self._axes = sums[1:, 1 : r + 1, :r]

        def diagonalise(part: slice) -> None:
            gradients, slopes = sums[1:, 0][part], sums[1:, 1:][part]
            form: FloatArray = np.diag(hessian) - slopes @ slopes.transpose(0, 2, 1)
            pull: FloatArray = -np.einsum("ijk,ik->ij", slopes, gradients)
            tilt: FloatArray = self._tilt[part]
            if k:
                form, pull, tilt = self._without_intercept(form, pull, part)
            a, axes = np.linalg.eigh(form)
            if a.min() < -1e-8 * hessian.max():
                raise InputError("A band needs transformations that are orthogonal matrices.")
            self._a[part] = np.maximum(a - _ROUNDING * lengths[0] ** 2, 0.0)
            self._b[part] = np.einsum("ij,ijl->il", pull, axes)
            self._tilt[part] = np.einsum("ij,ijl->il", tilt, axes)
            self._steepness[part] = lengths**2 @ axes**2 + self._ones * self._tilt[part] ** 2
            self._axes[part] = axes

        list(ordered_map(diagonalise, batches(group.m - 1, 2**24 // r**3), workers, "Ellipsoids"))

    def _without_intercept(
        self, form: FloatArray, pull: FloatArray, part: slice
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Complete the square in the last coordinate. If G keeps constants, nothing bounds it."""
        bounded = form[:, -1, -1] > 1e-8 * self._ones
        free = bounded / np.where(bounded, form[:, -1, -1], 1.0)
        cross, offset = form[:, -1, :-1], free * pull[:, -1]
        tilt = free[:, None] * cross
        self._free[part], self._offset[part] = np.where(bounded, free, np.inf), offset
        self._c[part] += offset * pull[:, -1]
        form = form[:, :-1, :-1] - cross[:, :, None] * tilt[:, None]
        return form, pull[:, :-1] - offset[:, None] * cross, tilt

    def band(self, points: FloatArray, bound: float, q: int) -> FloatArray:
        """(lower, upper) at each point; (inf, -inf) if no function is left."""
        size, c = _BLOCK_CELLS // max(len(self._c), self._space.rank), self._widened(bound)
        blocks = [self._block(points[part], bound, c, q) for part in batches(len(points), size)]
        limits = np.concatenate([np.empty((0, 2)), *blocks])
        limits[limits[:, 0] > limits[:, 1]] = np.inf, -np.inf
        return limits

    def _widened(self, bound: float) -> FloatArray:
        """c, with room for rounding and for the part of the function that the factor drops.

        That part moves the length of each gradient by at most δ, so c grows by at most 4δZ, where
        Z bounds the observed length. Any multiple of the ball, added to the ellipsoid, gives a Z.
        """
        (steepest, response), longest = self._sizes, bound + np.linalg.norm(self._weights)
        # A perturbation that ties with the data must not lose its ellipsoid to rounding.
        c = self._c + _ROUNDING * steepest * longest * response + 1e-200
        delta = bound * self._space.dropped
        if delta <= _NEGLIGIBLE * self._typical:
            return c
        c += 4 * delta * np.sqrt(self._ones) * np.abs(self._offset)
        length = np.full(len(c), np.inf)
        for share in 10.0 ** np.arange(-3, 7):
            room = share * (c + delta**2)
            curvature = self._a + (room / longest**2)[:, None]
            gain = np.sqrt(self._ones * self._free + (self._steepness / curvature).sum(axis=1))
            half = np.sqrt((self._b**2 / curvature).sum(axis=1)) + 2 * delta * gain
            length = np.minimum(length, gain * (half + np.sqrt(half**2 + c + room)))
        return c + 4 * delta * length

    def _block(self, points: FloatArray, bound: float, c: FloatArray, q: int) -> FloatArray:
        features, outside = self._space.locate(points)

        def lens(i: int) -> FloatArray:
            if np.isinf(self._free[i]):
                return np.tile([-np.inf, np.inf], (len(points), 1))
            center, own = self._weights @ self._axes[i], features @ self._axes[i] - self._tilt[i]
            ends = lens_ranges(
                self._a[i], self._b[i], c[i], center, bound, own, outside, self._free[i]
            )
            return ends + self._offset[i]

        def ranges(part: slice) -> list[FloatArray]:
            return [lens(i) for i in range(part.start, part.stop)]

        parts = batches(len(self._c), 2**17 // features.size)
        found = np.concatenate(list(ordered_map(ranges, parts, self._workers, "Band")))
        lower = np.partition(found[:, :, 0], q - 1, axis=0)[q - 1]
        upper = np.partition(found[:, :, 1], -q, axis=0)[-q]
        return (self._level + features @ self._weights)[:, None] + np.column_stack([lower, upper])
