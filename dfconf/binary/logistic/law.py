"""The conditional law of one coefficient's statistic, and the tests that it gives."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from dfconf._caching import cached_property
from dfconf._typing import FloatArray

# Counts within this many powers of e can be multiplied and added as plain floats.
_BAND = 300.0


def convolved(parts: Iterable[FloatArray]) -> FloatArray:
    """The log counts of a sum of independent parts, from the log counts of each."""
    heap = [(len(part), j, part) for j, part in enumerate([np.zeros(1), *parts])]
    heapq.heapify(heap)
    while len(heap) > 1:
        (_, j, first), (_, _, second) = heapq.heappop(heap), heapq.heappop(heap)
        total, bands = np.full(len(first) + len(second) - 1, -np.inf), list(_bands(second))
        for start, scale, counts in _bands(first):
            for other_start, other_scale, others in bands:
                with np.errstate(divide="ignore"):
                    logs = np.log(np.convolve(counts, others)) + (scale + other_scale)
                window = total[start + other_start :][: len(logs)]
                np.logaddexp(window, logs, out=window)
        if len(first) == 1:
            total = second + first
        heapq.heappush(heap, (len(total), j, total))
    return heap[0][2]


def _bands(logs: FloatArray) -> Iterator[tuple[int, float, FloatArray]]:
    """Pieces that add up to the counts, each as its start, its log scale and scaled counts."""
    held, peak = np.flatnonzero(np.isfinite(logs)), logs.argmax()
    depths = (logs[peak] - logs[held]) // _BAND * np.where(held < peak, -1, 1)
    for depth in np.unique(depths):
        own, scale = held[depths == depth], logs[peak] - abs(depth) * _BAND
        counts = np.zeros(own[-1] - own[0] + 1)
        counts[own - own[0]] = np.exp(logs[own] - scale)
        yield own[0], scale, counts


def _log_total(logs: FloatArray) -> float:
    peak = logs.max(initial=-np.inf)
    return float(peak + np.log(np.exp(logs - peak).sum())) if peak > -np.inf else -np.inf


@dataclass(frozen=True, eq=False)
class Law:
    """``P(T = t) ∝ exp(log_counts + b·t)`` at ``values``, which count from the observed T.

    If the column was rounded, two label vectors' difference in T is off by at most ``slack``.
    Every tail is then enlarged to a bound on the true one.
    """

    values: FloatArray
    log_counts: FloatArray
    slack: float = 0.0

    @classmethod
    def of(cls, log_counts: FloatArray, observed: int, step: float, slack: float = 0.0) -> Law:
        held = np.flatnonzero(np.isfinite(log_counts))
        return cls((held - observed) * step, log_counts[held] - log_counts.max(), slack)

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
