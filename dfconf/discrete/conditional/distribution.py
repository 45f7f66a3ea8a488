"""The conditional distribution of one coefficient's statistic, and the tests that it gives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from dfconf._caching import cached_property
from dfconf._typing import FloatArray, IntArray


def _log_total(logs: FloatArray) -> float:
    peak = logs.max(initial=-np.inf)
    # Terms that cannot move the sum are slow to underflow.
    terms = np.exp(logs[logs > peak - 60] - peak)
    return float(peak + np.log(terms.sum())) if len(terms) else -np.inf


@dataclass(frozen=True, eq=False)
class ConditionalDistribution:
    """``P(T = t) ∝ exp(log_counts + b·t)`` at ``values``, which count from the observed T.

    If the column was rounded, two label vectors' difference in T is off by at most ``slack``.
    Every tail is then enlarged to a bound on the true one.
    """

    values: FloatArray
    log_counts: FloatArray
    slack: float = 0.0

    @classmethod
    def of(
        cls, shifts: IntArray, log_counts: FloatArray, step: float, slack: float = 0.0
    ) -> ConditionalDistribution:
        return cls(shifts * step, log_counts - log_counts.max(), slack)

    @classmethod
    def merged(
        cls, tilts: Sequence[tuple[IntArray, FloatArray, FloatArray]], step: float, slack: float
    ) -> ConditionalDistribution:
        """From several computations, each with its shifts, log counts and their log errors.

        A count that none resolves is dropped. That shortens no interval by more than the errors,
        since the observed value gets its own error added.
        """
        shifts, logs, errors = map(np.concatenate, zip(*tilts, strict=True))
        order = np.lexsort([errors, shifts])
        best = order[np.unique(shifts[order], return_index=True)[1]]
        shifts, logs, errors = shifts[best], logs[best], errors[best]
        kept = (logs > errors) | (shifts == 0)
        logs = np.where(shifts == 0, np.logaddexp(logs, errors), logs)
        return cls.of(shifts[kept], logs[kept], step, slack)

    @cached_property
    def variance(self) -> float:
        """Of T when b = 0."""
        weights = np.exp(self.log_counts)
        offsets = self.values - np.average(self.values, weights=weights)
        return float(np.average(offsets**2, weights=weights))

    def tail(self, b: float, side: int, mid: bool = False) -> float:
        """The log probability that ``side · T`` is at least as observed; ``mid`` halves a tie."""
        logs, beyond = self.log_counts + b * self.values, side * self.values >= -self.slack
        tail = logs[beyond] - mid * np.log(2) * (np.abs(self.values[beyond]) <= self.slack)
        return _log_total(tail) - _log_total(logs) + (not mid) * abs(b) * self.slack

    def pvalue(self, b: float, mid: bool = False) -> float:
        """Twice the smaller tail, so that it agrees with `interval`."""
        return min(2 * min(self.sided_pvalue(b, side, mid) for side in (-1, 1)), 1.0)

    def sided_pvalue(self, b: float, side: int, mid: bool = False) -> float:
        """The least alpha at which `limit` leaves b out."""
        return float(np.exp(min(self.tail(b, -side, mid), 0)))

    def interval(self, alpha: float, mid: bool = False) -> tuple[float, float]:
        return self.limit(alpha / 2, -1, mid), self.limit(alpha / 2, 1, mid)

    def limit(self, alpha: float, side: int, mid: bool = False) -> float:
        """The lower (``side`` -1) or upper end of a one-sided interval."""
        return self._end(-side, alpha, mid)

    def median_unbiased(self, side: int) -> float:
        """Where the largest (``side`` 1) or least T has probability ½; infinite if it is both."""
        return self._end(side, 0.5, False)

    def _end(self, side: int, chance: float, mid: bool) -> float:
        if (side * self.values >= -self.slack).all():
            return -side * np.inf
        scale = 1 / float(max(np.sqrt(self.variance), 1e-3 * np.ptp(self.values)))

        def excess(t: float) -> float:
            return self.tail(side * scale * t, side, mid) - np.log(chance)

        return side * scale * _crossing(excess)


def _crossing(rising: Callable[[float], float]) -> float:
    """A zero of a function that is positive far to the right; -inf if it is to the left too."""
    inner, direction = 0.0, -1.0 if rising(0.0) > 0 else 1.0
    for outer in direction * 4.0 ** np.arange(1, 26):
        if direction * rising(outer) > 0:
            return optimize.brentq(rising, inner, outer, xtol=1e-12)
        inner = outer
    return -np.inf
