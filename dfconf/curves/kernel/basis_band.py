"""A simultaneous band for a function in a finite basis, from half-samples.

A sign pattern cuts the rows in two, and each half gives a least-squares curve. Flipping the errors
of one half swaps the error of the two curves' mean with half their difference. So the pattern
accepts the functions that are no further from that mean than the two curves are, in any norm that
the flip leaves alone. The pairwise argument of Barber, Candès, Ramdas and Tibshirani (2021) then
gives the level, at a factor of 2.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from scipy.special import chdtrc

from dfconf._guarantee import Doubt
from dfconf._inference.checks import examined_rows
from dfconf._inference.sps import CrossProducts
from dfconf._inference.sps.acceptance import needed
from dfconf._inference.sps.flips import sign_patterns
from dfconf._inference.sps.joint import check_sums
from dfconf._numerics.least_squares import RankError, solve
from dfconf._numerics.rows import Rows
from dfconf._runtime import batches
from dfconf._typing import FloatArray, IntArray
from dfconf.curves.kernel.basis import ComponentBasis, SplineBasis, basis_of
from dfconf.curves.kernel.gram import Gram
from dfconf.ranks import Level, RankSettings
from dfconf.ranks.draws import unpack_signs

# This much is added to each half's Gram matrix, whose eigenvalues are at most 1. A value that a
# half cannot estimate then has a huge variance, and is left unbounded.
_JITTER, _LOST = 1e-12, 1e6
# The noise's local variance is a mean over about this many rows, mixed with the overall one.
_LOCAL_ROWS, _LOCAL_SHARE = 30, 0.5
_CELLS = 2**21
# Below the first p-value a lack of fit widens the band; below the second it changes the label.
_SOME_MISFIT, _CLEAR_MISFIT = 0.25, 0.005


class HalfSampleBand:
    """The band of ``basis``. Rows in the same one of the ``clusters`` share their sign.

    For a spline the norm is the largest standardised value on its grid, and otherwise Scheffé's.
    """

    def __init__(
        self,
        basis: SplineBasis | ComponentBasis,
        points: FloatArray,
        y: FloatArray,
        settings: RankSettings,
        clusters: IntArray | None = None,
    ) -> None:
        exog = basis(points)
        d, rows = exog.shape[1], Rows(exog, y, clusters=clusters)
        check_sums(settings.m, d)
        if len(y) <= d:
            raise RankError(f"There are {len(y)} rows for {d} functions.")
        fit = solve(rows.triangle(settings.workers), [f"function {j}" for j in range(d)])
        products, _ = CrossProducts.of(rows, fit.whitener, d, settings)
        words = sign_patterns(products.units, settings.m, settings.draws, settings.m)
        signed = products.matrices(products.flipped(words, settings.workers))
        halves = np.stack([products.total + signed, products.total - signed]) / 2
        self._basis, self._whitener, self._estimate = basis, fit.whitener[:d, :d], fit.estimate
        self.orthonormal, self.residuals = exog @ self._whitener, y - exog @ fit.estimate
        self._rounding = 1e-9 * np.ptp(y) + 1e-13 * np.abs(y).max()

        sizes, axes = np.linalg.eigh(halves[:, :, :d, :d])
        sizes = np.maximum(sizes, 0) + _JITTER
        inverses = axes / sizes[:, :, None] @ axes.swapaxes(2, 3)
        along = np.einsum("hpij,hpi->hpj", axes, halves[:, :, :d, d]) * (sizes > 1 / _LOST**1.5)
        steps = np.einsum("hpij,hpj->hpi", axes, along / sizes)
        self._covariances, self._middles = inverses.sum(axis=0) / 4, steps.mean(axis=0)
        gaps = (steps[0] - steps[1]) / 2
        if isinstance(basis, SplineBasis):
            assert products.labels is not None
            sample = np.lexsort((y, points[:, basis.column]))[:: -(-len(y) // 2048)]
            plus = unpack_signs(words, products.units)[:, products.labels[sample]] > 0
            fitted = steps @ self.orthonormal[sample].T
            misses = self.residuals[sample] - np.where(plus, *fitted)
            on_grid = basis.on_grid @ self._whitener
            local = _local_variances(points[sample, basis.column], misses, basis.grid)
            errors = self._errors(on_grid) * np.sqrt(local)
            radii = (np.abs(gaps @ on_grid.T) / errors).max(axis=1)
            self._widths = np.maximum(radii, 1e-300)[:, None] * errors
        else:
            scaled = np.linalg.solve(self._covariances, gaps[:, :, None])[:, :, 0]
            self._widths = np.sqrt(np.maximum((gaps * scaled).sum(axis=1, keepdims=True), 1e-300))

    def limits(self, points: FloatArray, level: Level) -> tuple[FloatArray, FloatArray]:
        """The least-squares curve at each point, and the (lower, upper) offsets from it."""
        basis, curve = self._basis, np.empty(len(points))
        offsets = np.tile([-np.inf, np.inf], (len(points), 1))
        k = needed(level, len(self._middles), 2)
        if k and isinstance(basis, SplineBasis):
            on_grid = self._offsets(basis.on_grid @ self._whitener, self._widths, k)
            offsets = basis.interpolate(on_grid, points)
        for part in batches(len(points), _CELLS // max(len(self._middles), self._whitener.size)):
            exog = basis(points[part])
            curve[part] = exog @ self._estimate
            if k and isinstance(basis, ComponentBasis):
                values = exog @ self._whitener
                offsets[part] = self._offsets(values, self._widths * self._errors(values), k)
        return curve, offsets

    def _errors(self, values: FloatArray) -> FloatArray:
        """For each pattern and each row, the standard error of the halves' mean, per unit noise."""
        pairs = (values[:, :, None] * values[:, None]).reshape(len(values), -1)
        variances = self._covariances.reshape(len(self._covariances), pairs.shape[1]) @ pairs.T
        least = np.square(values).sum(axis=1)
        return np.where(variances > _LOST * least, np.inf, np.sqrt(np.maximum(variances, least)))

    def _offsets(self, values: FloatArray, widths: FloatArray, k: int) -> FloatArray:
        middles = self._middles @ values.T
        lower = np.partition(middles - widths, k - 1, axis=0)[k - 1]
        upper = np.partition(middles + widths, -k, axis=0)[-k]
        return np.column_stack([lower - self._rounding, upper + self._rounding])

    def lack_of_fit(self, features: FloatArray) -> float:
        """A p-value, small if the residuals follow these ``features`` of the `examined_rows`.

        Under random signs, their squared length along the features is about a scaled χ².
        """
        rows = examined_rows(len(self.residuals))
        basis = np.linalg.qr(self.orthonormal[rows])[0]
        residuals = self.residuals[rows] - basis @ (self.residuals[rows] @ basis)
        if np.abs(residuals).max() <= self._rounding:
            return 1.0
        residuals /= np.abs(residuals).max()
        features = features - basis @ (basis.T @ features)
        sizes = np.abs(residuals) / np.sqrt(np.maximum(1 - np.square(basis).sum(axis=1), 0.05))
        terms = features * sizes[:, None]
        lengths = np.square(terms).sum(axis=1)
        mean, variance = lengths.sum(), 2 * (np.square(terms.T @ terms).sum() - lengths @ lengths)
        if mean < 1e-12 or variance <= 0:
            return 1.0
        ratio, freedom = np.square(residuals @ features).sum() / mean, 2 * mean**2 / variance
        return float(chdtrc(freedom, freedom * ratio))


class BasisBand:
    """The default band: that of a basis, widened for a lack of fit and for dependence.

    Each of ``runs`` is a way to cluster the rows.
    """

    def __init__(
        self, gram: Gram, y: FloatArray, settings: RankSettings, runs: list[IntArray]
    ) -> None:
        self.basis, self._bands, self._misfit = basis_of(gram.points), [], 1.0
        # Too few rows raise `RankError`, and leave the band infinite.
        with suppress(RankError):
            self._bands = [
                HalfSampleBand(self.basis, gram.points, y, settings, c) for c in (None, *runs)
            ]
            factor, sizes = gram.factor[examined_rows(len(y)), :200], gram.singular[:200]
            unit = np.square(gram.singular).sum() / len(y)
            self._misfit = self._bands[0].lack_of_fit(factor / np.sqrt(sizes**2 + unit))

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        cause = "the curve is too wiggly for the band's basis functions"
        evidence = f"its residuals follow the kernel, p = {max(self._misfit, 1e-16):.1g}"
        left = "The band is widened to cover the kernel estimate too."
        doubt = Doubt("fit", cause, evidence, "", left, "approximate", warns=False)
        return (doubt,) if self._misfit < _CLEAR_MISFIT else ()

    def limits(self, points: FloatArray, estimate: FloatArray, level: Level) -> FloatArray:
        """(lower, upper) at each point. They always hold the kernel's ``estimate``."""
        if not self._bands:
            return np.tile([-np.inf, np.inf], (len(points), 1))
        lower, upper = estimate, estimate
        for band in self._bands:
            curve, offsets = band.limits(points, level)
            for center in (curve, estimate) if self._misfit < _SOME_MISFIT else (curve,):
                lower = np.minimum(lower, center + offsets[:, 0])
                upper = np.maximum(upper, center + offsets[:, 1])
        return np.column_stack([lower, upper])


def _local_variances(x: FloatArray, misses: FloatArray, grid: FloatArray) -> FloatArray:
    """For each pattern, the relative size on the grid of each half's own squared residuals.

    A flip of one half's errors changes only the signs of these residuals.
    """
    places = (x.searchsorted(grid) + x.searchsorted(grid, "right")) / 2
    ranks = (x.searchsorted(x) + x.searchsorted(x, "right")) / 2
    reach = max(_LOCAL_ROWS, len(x) / 10) / np.sqrt(4 * np.pi)
    weights = 1e-300 + np.exp(-np.square((ranks[:, None] - places) / reach) / 2)
    squares = np.square(misses / (np.abs(misses).max(initial=0) or 1.0)) + 1e-20
    local = squares @ (weights / weights.sum(axis=0)) / squares.mean(axis=1, keepdims=True)
    return _LOCAL_SHARE * local + 1 - _LOCAL_SHARE
