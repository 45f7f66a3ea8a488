"""Intervals for combinations of the risks of independent groups."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import optimize, special

from dfconf._guarantee import Kind
from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import IntervalKind
from dfconf._runtime import progress
from dfconf._typing import FloatArray
from dfconf.discrete.unconditional import Comparison, Difference, LogRatio, Sample
from dfconf.ranks import Level

# If both outcomes are more frequent than this in a group, an exact comparison takes too long.
MOST_EVENTS = 50_000


def is_exact(first: Sample, second: Sample) -> bool:
    """Whether two groups are compared exactly, and not by the normal approximation."""
    return max(min(own.events, own.trials - own.events) for own in (first, second)) <= MOST_EVENTS


@lru_cache(maxsize=4096)
def lower_limit(measure: type[Comparison], first: Sample, second: Sample, alpha: float) -> float:
    """That of the upper limit is minus this, for the groups in the other order."""
    comparison, radius = measure(first, second), -special.ndtri(alpha)
    if is_exact(first, second):
        return comparison.lower_limit(alpha)
    if (least := comparison.measure(first.limit(1e-15, -1), second.limit(1e-15, 1))) == -np.inf:
        return least
    most = comparison.measure(first.limit(1e-15, 1), max(second.limit(1e-15, -1), 1e-30))
    return optimize.brentq(lambda value: comparison.score(value) - radius, least, most)


@lru_cache(maxsize=4096)
def tail(measure: type[Comparison], first: Sample, second: Sample, value: float) -> float:
    """The p-value against a measure above the value."""
    comparison = measure(first, second)
    if is_exact(first, second):
        return comparison.pvalue(value)
    return float(special.ndtr(-comparison.score(value)))


class RiskBounds(Bounds):
    """The parameters are the first group's risk, and each other risk less that.

    One risk gets Clopper and Pearson's interval, and a difference the exact unconditional one.
    Any other combination is bounded through the single risks, by Bonferroni's method.
    """

    kind = IntervalKind("Finite-sample", "guaranteed", "each by itself")

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples

    def promises(self, contrasts: FloatArray) -> list[Kind]:
        pairs = [_pair(*self._parts(row)) for row in contrasts]
        return ["approximate" if pair and not is_exact(*pair) else "guaranteed" for pair in pairs]

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return np.column_stack([self.limits(contrasts, level.divided(2), s) for s in (-1, 1)])

    def limits(self, contrasts: FloatArray, level: Level, side: int) -> FloatArray:
        found = np.empty(len(contrasts))
        with progress(len(contrasts), "Exact limits") as advance:
            for j, row in enumerate(contrasts):
                found[j] = -side * self._lower(-side * row, level.alpha) + 0.0
                advance(1)
        return found

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        tails = [self.sided_pvalues(contrasts, values, m, side) for side in (-1, 1)]
        return np.minimum(2 * np.min(tails, axis=0), 1.0)

    def sided_pvalues(
        self, contrasts: FloatArray, values: FloatArray, m: int, side: int
    ) -> FloatArray:
        pairs = zip(-side * contrasts, -side * values, strict=True)
        return np.array([self._tail(row, float(value)) for row, value in pairs])

    def _parts(self, contrast: FloatArray) -> tuple[list[Sample], FloatArray]:
        """The groups that a contrast involves and the weights of their risks, the largest first."""
        weights = np.r_[contrast[0] - contrast[1:].sum(), contrast[1:]]
        order = [j for j in np.argsort(-weights) if abs(weights[j]) > 1e-12 * abs(weights).max()]
        return [self._samples[j] for j in order], weights[order]

    def _lower(self, contrast: FloatArray, alpha: float) -> float:
        samples, weights = self._parts(contrast)
        if pair := _pair(samples, weights):
            return float(weights[0] * lower_limit(Difference, *pair, alpha))
        each = zip(samples, weights, strict=True)
        return sum(w * own.limit(alpha / len(samples), -np.sign(w)) for own, w in each)

    def _tail(self, contrast: FloatArray, value: float) -> float:
        samples, weights = self._parts(contrast)
        if pair := _pair(samples, weights):
            return tail(Difference, *pair, value / weights[0])
        if len(samples) == 1:
            return samples[0].tail(value / weights[0], -np.sign(weights[0]))
        if len(samples) == 2 and not value and weights[0] > 0 > weights[1]:
            return tail(LogRatio, samples[0], samples[1], np.log(-weights[1] / weights[0]))

        def excess(log_alpha: float) -> float:
            return self._lower(contrast, np.exp(log_alpha)) - value

        if excess(0.0) <= 0 or excess(-40.0) > 0:
            return 1.0 if excess(0.0) <= 0 else float(np.exp(-40.0))
        return float(np.exp(optimize.brentq(excess, -40.0, 0.0)))


def _pair(samples: Sequence[Sample], weights: FloatArray) -> tuple[Sample, Sample] | None:
    """The two groups, if the weights are a multiple of their difference."""
    if len(samples) == 2 and abs(weights.sum()) <= 1e-12 * weights[0]:
        return samples[0], samples[1]
    return None
