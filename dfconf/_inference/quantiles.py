"""Inference on a conditional quantile: the test of signs, order statistics and half-samples."""

from __future__ import annotations

import numpy as np
from scipy import special

from dfconf._caching import cached_property
from dfconf._checks import check_size
from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import IntervalKind
from dfconf._inference.regions.search_bounds import CovarianceFactor
from dfconf._numerics.least_squares import whitener_of
from dfconf._numerics.quantile_subsets import TOLERANCE, SubsetFits
from dfconf._runtime import batches, ordered_map
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.ranks import Level, RankSettings
from dfconf.ranks.draws import unpack_signs

MAX_COINS = 2_000_000_000
_BATCH_CELLS = 40_000
_FEW_ROWS = 1000


def residuals_of(exog: FloatArray, endog: FloatArray, candidates: FloatArray) -> FloatArray:
    """A row for each candidate. What is only rounding becomes zero."""
    residuals = endog - candidates @ exog.T
    return residuals * (np.abs(residuals) > 1e-11 * (np.abs(candidates) @ np.abs(exog).T))


class QuantileScore:
    """The regressors' sum, weighted by the residuals' signs, beside the same for tossed coins.

    At the truth each residual is negative with the probability ``quantile``, independently
    (Chernozhukov, Hansen and Jansson, 2009). A zero counts in the candidate's favour.
    """

    def __init__(
        self, exog: FloatArray, endog: FloatArray, quantile: float, settings: RankSettings
    ) -> None:
        self.exog, self.endog, self.quantile = exog, endog, quantile
        self.basis, self.cost, n = (
            exog @ whitener_of(exog)[0],
            10 * exog.size + settings.m,
            len(exog),
        )
        check_size("m × rows", settings.m * n, MAX_COINS, "Use a smaller m.")
        sums = [
            (quantile - (settings.draws.uniforms(span.start, span.stop, n) < quantile)) @ self.basis
            for span in batches(settings.m, 1_000_000 // n)
        ]
        self.tossed = np.square(np.vstack(sums)).sum(axis=1)

    def __call__(self, candidates: FloatArray) -> FloatArray:
        from scipy.optimize import lsq_linear

        residuals = residuals_of(self.exog, self.endog, candidates)
        sums = (self.quantile - (residuals < 0)) @ self.basis
        for j in np.flatnonzero(~residuals.all(axis=1)):
            rows, counts = np.unique(self.basis[residuals[j] == 0], axis=0, return_counts=True)
            sums[j] = lsq_linear(rows.T * counts, sums[j], (0, 1), "bvls").fun
        values = np.tile(self.tossed, (len(candidates), 1))
        values[:, 0] = np.square(sums).sum(axis=1)
        # Counts tie, and rounding must not decide their order.
        return values.round(9)


class OrderStatistics(Bounds):
    """For a model with one quantile for each group, whose regressors are the rows of ``cells``.

    The number of a group's values below its quantile is binomial, and puts the quantile between
    two order statistics. Two groups take their likeliest pairs of counts; more share α equally.
    """

    kind = IntervalKind("Order statistics", "guaranteed", "each by itself")

    def __init__(
        self, cells: FloatArray, groups: IntArray, endog: FloatArray, quantile: float
    ) -> None:
        from scipy.stats import binom

        self.inverse = np.linalg.inv(cells)
        parts = np.split(endog[np.lexsort((endog, groups))], np.cumsum(np.bincount(groups))[:-1])
        self.values = [np.concatenate([[-np.inf], part, [np.inf]]) for part in parts]
        self.chances = [binom.pmf(np.arange(len(p) + 1), len(p), quantile) for p in parts]

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return np.array([self._interval(row, level.alpha) for row in contrasts @ self.inverse])

    def _interval(self, weights: FloatArray, alpha: float) -> tuple[float, float]:
        used = np.flatnonzero(np.abs(weights) > 1e-10 * np.abs(weights).max())
        if len(used) == 2:
            lowest = highest = self._likeliest_pairs(used[0], used[1], alpha)
        else:
            tail = alpha / 2 / max(len(used), 1)
            lowest = [(self.chances[g].cumsum() <= tail).sum() for g in used]
            highest = [(self.chances[g][::-1].cumsum() > tail).sum() - 1 for g in used]
        lower = upper = np.zeros(1)
        for group, low, high in zip(used, lowest, highest, strict=True):
            ends = weights[group] * self.values[group][np.array([low, high + 1])]
            lower, upper = lower + ends.min(axis=0), upper + ends.max(axis=0)
        return lower.min(), upper.max()

    def _likeliest_pairs(self, first: int, second: int, alpha: float) -> list[IntArray]:
        counts = [np.flatnonzero(self.chances[group] > 1e-10) for group in (first, second)]
        joint = np.outer(self.chances[first][counts[0]], self.chances[second][counts[1]])
        falling = np.sort(joint, axis=None)[::-1]
        least = falling[min(int(np.searchsorted(falling.cumsum(), 1 - alpha)), len(falling) - 1)]
        places = np.nonzero(joint >= least * (1 - 1e-9))
        return [own[place] for own, place in zip(counts, places, strict=True)]


class QuantileHalves(Bounds):
    """The range of the estimates from random halves of the rows, less α/2 at each end.

    A half's estimate varies about the full one as that varies about the truth (Hartigan, 1969).
    With ``runs``, the rows are cut into so many consecutive runs, each of which stays together.
    """

    kind = IntervalKind("Half-samples", "approximate", "each by itself")

    def __init__(
        self,
        exog: FloatArray,
        endog: FloatArray,
        estimate: FloatArray,
        quantile: float,
        settings: RankSettings,
        runs: int | None = None,
    ) -> None:
        self.count = min(runs or len(endog), len(endog))
        self.estimate, self.quantile, self.settings = estimate, quantile, settings
        self.whitener = whitener_of(exog)[0]
        self.basis, self.residuals = exog @ self.whitener, residuals_of(exog, endog, estimate)
        sizes = np.abs(self.residuals)
        self.unit = float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0

    @cached_property
    def halves(self) -> tuple[FloatArray, FloatArray, BoolArray]:
        """Each half's offset from the estimate; some halves' null spaces; and which those are."""
        (n, d), m = self.basis.shape, self.settings.m
        # An outlier counts only by its sign, so it need not strain the solver.
        scaled = (self.residuals / (self.unit or 1.0)).clip(-1e4, 1e4)
        fits = SubsetFits(self.basis, scaled, self.quantile)
        # A pattern has two halves. Fewer serve where they cost more, or only widen an interval.
        patterns = m // 4 if self.count < n else m if n <= _FEW_ROWS else m // 2
        words = self.settings.draws.sign_words(1 + max(patterns, min(m, 50)), 0, -(-n // 64))
        units = np.arange(n) * self.count // n if self.count < n else slice(None)
        # A half that lacks a direction of the regressors lacks it in these rows too.
        sample = np.argsort(-np.square(self.basis).sum(axis=1))[: 50 * d]

        def refit(span: slice) -> tuple[FloatArray, FloatArray]:
            plus = (unpack_signs(words[:, 1:][:, span], n) > 0)[:, units]
            members, null = np.vstack([plus, ~plus]), np.zeros((2 * len(plus), d, d))
            grams = (self.basis[sample].T * members[:, None, sample]) @ self.basis[sample]
            if (unsure := np.linalg.eigvalsh(grams)[:, 0] < 1e-10).any():
                sizes, axes = np.linalg.eigh(
                    [self.basis[r].T @ self.basis[r] for r in members[unsure]]
                )
                null[unsure] = axes * (sizes < 1e-10)[:, None]
            return self.unit * fits(members), null

        spans = batches(words.shape[1] - 1, _BATCH_CELLS // (fits.near * (d + 2) // 4 + 1))
        found = ordered_map(refit, spans, self.settings.workers, "Half-samples")
        offsets, nulls = map(np.concatenate, zip(*found, strict=True))
        short = np.abs(nulls).max(axis=(1, 2)) > 0
        return offsets, nulls[short], short

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        (offsets, nulls, short), directions = self.halves, contrasts @ self.whitener
        lengths, values = np.linalg.norm(directions, axis=1), offsets @ directions.T
        lost = np.isnan(values)
        lost[short] |= np.linalg.norm(directions @ nulls, axis=2) > 1e-6 * lengths
        place = max(level.q * len(values) // (2 * level.m) - 1, 0)
        ends = [
            sign * -np.partition(np.where(lost, -np.inf, -sign * values), place, axis=0)[place]
            for sign in (-1, 1)
        ]
        # The solver's error must not push a tied value out.
        slack = TOLERANCE * self.unit * lengths * np.sqrt(len(self.basis))
        ends = [np.minimum(ends[0], 0) - slack, np.maximum(ends[1], 0) + slack]
        return (contrasts @ self.estimate + np.array(ends)).T


class WithRuns(Bounds):
    """The ``plain`` intervals, widened to hold those that allow for dependence along the rows."""

    def __init__(self, plain: Bounds, runs: QuantileHalves) -> None:
        self.plain, self.runs, self.kind = plain, runs, plain.kind

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        both = np.hstack([part.intervals(contrasts, level) for part in (self.plain, self.runs)])
        return np.column_stack([both.min(axis=1), both.max(axis=1)])


def kernel_covariance(exog: FloatArray, residuals: FloatArray, quantile: float) -> CovarianceFactor:
    """Powell's sandwich, with a normal kernel and Hall and Sheather's bandwidth."""
    n, z = len(exog), special.ndtri(quantile)
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    reach = (special.ndtri(0.975) ** 2 * 1.5 * density**2 / (2 * z * z + 1) / n) ** (1 / 3)
    while reach >= min(quantile, 1 - quantile):
        reach /= 2
    spread = min(residuals.std(ddof=1), np.ptp(np.quantile(residuals, [0.25, 0.75])) / 1.34)
    width = spread * (special.ndtri(quantile + reach) - special.ndtri(quantile - reach))
    if not width > 0:
        return CovarianceFactor(CovarianceFactor.of(exog, residuals.std()).root, valid=False)
    weights = np.exp(-np.square(residuals / width) / 2) / np.sqrt(2 * np.pi) / width
    whitener = whitener_of(exog)[0]
    basis = exog @ whitener
    root = whitener @ np.linalg.inv(basis.T * weights @ basis)
    return CovarianceFactor(root * np.sqrt(quantile * (1 - quantile)))
