"""Each perturbation's set in its own principal axes, where every bound has a closed form."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._caching import cached_property
from dfconf._inference.sps.sums import EPSILON, PerturbedSums
from dfconf._native.quadratic import squared_radii
from dfconf._runtime import batches, ordered_map
from dfconf._typing import BoolArray, FloatArray


def _weigh(weights: FloatArray, values: FloatArray) -> FloatArray:
    """Sum (m, d) weights times (m, d, k) values over d."""
    return (weights[:, None, :] @ values)[:, 0]


def _intervals(
    center: FloatArray, half: FloatArray, lost: BoolArray | None
) -> tuple[FloatArray, FloatArray]:
    if lost is not None:
        half[lost] = np.inf
    return center - half, center + half


@dataclass(frozen=True, eq=False)
class Spectrum:
    """``M_i = left[i].T @ diag(mu[i]) @ right[i]``, for i ≥ 1.

    For signs this is the eigendecomposition, and ``left`` is ``right``. For permutations it is the
    singular value decomposition. Along an axis with ``|mu| = 1`` the set is an unbounded cylinder.
    """

    sums: PerturbedSums
    mu: FloatArray
    left: FloatArray
    right: FloatArray

    @classmethod
    def of(cls, sums: PerturbedSums, workers: int | None) -> Spectrum:
        count, d, _ = sums.matrices.shape
        mu, right = np.empty((count, d)), np.empty((count, d, d))
        left = right if sums.symmetric else np.empty_like(right)

        def decompose(part: slice) -> None:
            if sums.symmetric:
                mu[part], axes = np.linalg.eigh(sums.matrices[part])
            else:
                axes, mu[part], right[part] = np.linalg.svd(sums.matrices[part])
            left[part] = axes.transpose(0, 2, 1)

        list(ordered_map(decompose, batches(count, 50_000 // d**2), workers, "Bounds"))
        return cls(sums, mu, left, right)

    @cached_property
    def curvature(self) -> FloatArray:
        """``1 - mu²``, and exactly 0 where only rounding keeps it from that."""
        curvature = (1 - self.mu) * (1 + self.mu)
        curvature[curvature < 1e-11 + (100 * EPSILON * self.sums.condition) ** 2] = 0.0
        return curvature

    @cached_property
    def inverse_curvature(self) -> FloatArray:
        """Flat axes get 0, which drops them from every sum."""
        return 1 / np.where(self.curvature > 0, self.curvature, np.inf)

    @cached_property
    def h(self) -> FloatArray:
        return (self.left @ self.sums.vectors[:, :, None])[:, :, 0]

    @cached_property
    def h_reversed(self) -> FloatArray:
        """The same for the inverse perturbation; sign changes are their own inverses."""
        if self.sums.symmetric:
            return self.h
        return (self.right @ self.sums.products[1:, -1, :-1, None])[:, :, 0]

    def squared_radii(self) -> FloatArray:
        """The largest ``|z|²`` in each set."""
        return squared_radii(self.curvature, self.mu * self.h, np.square(self.h).sum(axis=1))

    def simultaneous(self, directions: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The range of each set along each unit direction, as two (m - 1, k) arrays."""
        v = self._along(self.right, directions)
        pull = self.h * self.inverse_curvature
        size = (self.h * pull).sum(axis=1, keepdims=True)
        half = np.sqrt(size * _weigh(self.inverse_curvature, v * v)) + self._slack(v)
        return _intervals(-_weigh(self.mu * pull, v), half, self._lost(v))

    def marginal(self, directions: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each perturbation's interval along each unit direction, as two (m - 1, k) arrays.

        For signs, its ends are the estimates from the + rows alone and the - rows alone.
        """
        u, v, lost = self._paired(directions)
        pull = self.h_reversed * self.inverse_curvature
        half = np.abs(_weigh(pull, v))
        if not self.sums.symmetric:
            own, other = (_weigh(self.inverse_curvature, w * w) for w in (u, v))
            half *= np.sqrt(own / np.where(other > 0, other, 1.0))
        return _intervals(-_weigh(self.mu * pull, u), half + self._slack(u), lost)

    def subset_counts(self, directions: FloatArray, points: FloatArray) -> FloatArray:
        """For orthonormal directions, how many perturbations accept each row of ``points``.

        This is `marginal` with an ellipsoid in place of each interval.
        """
        usable, own, center, radius = self._subset_ellipsoids(directions)
        counts = [
            (np.linalg.norm(own @ points[part].T - center, axis=1) <= radius).sum(axis=0)
            for part in batches(len(points), 2**19 // max(center.size, 1))
        ]
        return np.concatenate(counts) + np.count_nonzero(~usable)

    def subset_forms(self, directions: FloatArray) -> FloatArray:
        """The same ellipsoids as quadratic forms in ``(point, 1)``, which are at most 0 inside."""
        usable, own, center, radius = self._subset_ellipsoids(directions)
        offsets, k = np.dstack([own, -center]), len(directions)
        forms = np.zeros((len(usable), k + 1, k + 1))
        forms[usable] = offsets.transpose(0, 2, 1) @ offsets
        forms[usable, k, k] -= radius[:, 0] ** 2
        return forms

    def unbounded(self, directions: FloatArray) -> BoolArray:
        """Which perturbations leave some of these directions without a bound."""
        lost = self._paired(directions)[2]
        return np.zeros(len(self.mu), dtype=bool) if lost is None else np.asarray(lost.any(axis=1))

    def _subset_ellipsoids(
        self, directions: FloatArray
    ) -> tuple[BoolArray, FloatArray, FloatArray, FloatArray]:
        """Which are bounded; and for those, ``|own @ point - center| <= radius``."""
        u, v, _ = self._paired(directions)
        usable = ~self.unbounded(directions)
        u, v, inverse = u[usable], v[usable], self.inverse_curvature[usable]
        pull = self.h_reversed[usable] * inverse

        def whitener(w: FloatArray) -> FloatArray:
            return np.linalg.inv(np.linalg.cholesky(w.transpose(0, 2, 1) * inverse[:, None] @ w))

        own = whitener(u)
        other = own if self.sums.symmetric else whitener(v)
        center = own @ -_weigh(self.mu[usable] * pull, u)[:, :, None]
        radius = np.linalg.norm(other @ _weigh(pull, v)[:, :, None], axis=1)
        radius += self.sums.rounding * np.sqrt(inverse.sum(axis=1, keepdims=True))
        return usable, own, center, radius

    def _along(self, axes: FloatArray, directions: FloatArray) -> FloatArray:
        return (axes.reshape(-1, axes.shape[2]) @ directions.T).reshape(*axes.shape[:2], -1)

    def _paired(self, directions: FloatArray) -> tuple[FloatArray, FloatArray, BoolArray | None]:
        v = self._along(self.right, directions)
        if self.sums.symmetric:
            return v, v, self._lost(v)
        u = self._along(self.left, directions)
        return u, v, self._lost(np.hypot(u, v))

    def _lost(self, v: FloatArray) -> BoolArray | None:
        """Where a direction leans on a flat axis."""
        flat = self.curvature == 0
        if not flat.any():
            return None
        tolerance = 1e-10 + 100 * EPSILON * self.sums.condition
        return _weigh(flat.astype(float), v * v) > tolerance**2

    def _slack(self, v: FloatArray) -> FloatArray:
        """Rounding must not push out a value that lies exactly on an end, as with discrete data."""
        return self.sums.rounding * _weigh(self.inverse_curvature, np.abs(v))
