"""Exact unconditional tests for the difference and the ratio of two risks (Chan and Zhang, 1999).

Tables are ordered by their score statistic. A p-value is the largest probability of the tail over
the unknown risks, which is bounded here and not merely searched for. Those risks range over a box
that misses them with a tiny probability, which is added (Berger and Boos, 1994).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import special

from dfconf._caching import cached_property
from dfconf._typing import FloatArray, IntArray
from dfconf.discrete.conditional.counts import likely_range

# The least p-value: the box misses with half of this, and the rest covers the counts left out.
LEAST_PVALUE, _DEPTH = 1e-9, 23.0
# How far the bound on the square root of a tail may exceed the largest root that was seen.
_SLACK = 2e-5
_FIRST_NODES, _MOST_ROUNDS = 13, 40
# Statistics this close are tied. An end of an interval is found to this many standard errors.
_TIE, _RESOLUTION = 1e-8, 4e-4


class Sample(NamedTuple):
    """The events among independent trials with one risk."""

    events: int
    trials: int

    def limit(self, alpha: float, side: int) -> float:
        """The lower (``side`` -1) or upper limit of Clopper and Pearson (1934)."""
        events, others = self.events, self.trials - self.events
        if side < 0:
            return float(special.betaincinv(events, others + 1, alpha)) if events else 0.0
        return float(1 - special.betaincinv(others, events + 1, alpha)) if others else 1.0

    def tail(self, risk: float, side: int) -> float:
        """The least alpha at which `limit` leaves this risk out."""
        events, others, risk = self.events, self.trials - self.events, min(max(risk, 0.0), 1.0)
        if side < 0:
            return float(special.betainc(events, others + 1, risk)) if events else 1.0
        return float(special.betainc(others, events + 1, 1 - risk)) if others else 1.0


class _Box:
    """The risks that one sample leaves possible, and the counts that they make possible."""

    def __init__(self, sample: Sample) -> None:
        self.low, self.high = (sample.limit(LEAST_PVALUE / 8, side) for side in (-1, 1))
        n, middle = sample.trials, min(max(0.5, self.low), self.high)
        means, variance = n * np.array([self.low, self.high]), n * middle * (1 - middle)
        least, most = likely_range(means, np.full(2, variance), np.full(2, n), _DEPTH)
        self.counts, self._n = np.arange(least[0], most[1] + 1), n
        self._log_ways = -special.betaln(self.counts + 1, n - self.counts + 1) - np.log1p(n)

    def probabilities(self, risks: FloatArray) -> FloatArray:
        """A row for each risk."""
        logs = np.log(np.maximum([risks, 1 - risks], 1e-300))
        terms = logs.T @ np.array([self.counts, self._n - self.counts]) + self._log_ways
        return np.exp(np.maximum(terms, -100.0))


class Comparison(ABC):
    """One-sided inference on a measure that rises with the ``first`` risk and falls with the other.

    Swapping the samples changes the measure's sign, which gives the other side.
    """

    def __init__(self, first: Sample, second: Sample) -> None:
        self.first, self.second = first, second

    @abstractmethod
    def measure(self, first: float, second: float) -> float:
        """From the two risks."""

    @abstractmethod
    def scores(self, first: np.ndarray, second: np.ndarray, value: float) -> FloatArray:
        """The score statistics of tables with these events. They fall as the value rises."""

    @abstractmethod
    def _line(self, value: float) -> tuple[float, float]:
        """The intercept and slope that give the first risk from the second, at this value."""

    @cached_property
    def _boxes(self) -> tuple[_Box, _Box]:
        return _Box(self.first), _Box(self.second)

    def score(self, value: float) -> float:
        """That of the observed table."""
        return float(self.scores(np.array(self.first.events), np.array(self.second.events), value))

    def pvalue(self, value: float) -> float:
        """Against a measure above the value."""
        return self._largest_tail(value, value, None)

    def lower_limit(self, alpha: float) -> float:
        """No value below it has a p-value above alpha.

        The p-value is not monotone, so whole ranges of values are ruled out, from the left.
        """
        (first, second), (x, n), (y, k) = self._boxes, self.first, self.second
        least = self.measure(first.low, second.high)
        if not np.isfinite(least) or alpha <= LEAST_PVALUE:
            return self.measure(0.0, 1.0)
        most = self.measure(first.high, max(second.low, 1e-6 / k))
        error = self.measure((x + 0.5) / (n + 1), (y + 0.5) / (k + 1)) - least
        # The box reaches six to nine standard errors from the estimate, on either side.
        finest, step = _RESOLUTION * error / 8, error / 2
        while least < most:
            if self._largest_tail(least, least + step, alpha) <= alpha:
                least += step
            elif step < finest:
                break
            else:
                step /= 2
        return min(least, most)

    def _largest_tail(self, low: float, high: float, enough: float | None) -> float:
        """A bound on the p-values of all the values from low to high.

        With ``enough``, it is refined only until it is clear on which side of that it lies.
        """
        (first, second), (intercept, slope) = self._boxes, self._line(high)
        start = max(second.low, (first.low - intercept) / slope)
        stop = min(second.high, (first.high - intercept) / slope)
        if start > stop:
            return 1.0 if intercept + slope * second.low > first.high else LEAST_PVALUE
        # Each of those values' tails lies within this one, whose probability is largest at high.
        sizes = self._tail_sizes(low, self.score(high))

        def nodes(angles: FloatArray) -> FloatArray:
            """The angle, the two risks, and the square root of the tail's probability."""
            risks = np.sin(angles) ** 2
            others = np.clip(intercept + slope * risks, 0.0, 1.0)
            below = np.pad(second.probabilities(risks).cumsum(axis=1), ((0, 0), (1, 0)))
            tails = (first.probabilities(others) * below[:, sizes]).sum(axis=1)
            return np.column_stack([angles, others, risks, np.sqrt(tails)])

        first_angle, last_angle = np.arcsin(np.sqrt([start, stop]))
        found = nodes(np.linspace(first_angle, last_angle, _FIRST_NODES))
        left, right, seen, bound = found[:-1], found[1:], found[:, 3].max(), 0.0
        target = 0.0 if enough is None else np.sqrt(enough - LEAST_PVALUE)
        for turn in range(_MOST_ROUNDS + 1):
            if enough is not None and seen > target:
                return 1.0
            bounds = np.maximum(left[:, 3], right[:, 3]) + self._bulges(left, right, slope)
            unsettled = (bounds > max(seen + _SLACK, target)) & (turn < _MOST_ROUNDS)
            bound = max(bound, bounds[~unsettled].max(initial=0.0))
            if not unsettled.any():
                break
            left, right = left[unsettled], right[unsettled]
            middle = nodes((left[:, 0] + right[:, 0]) / 2)
            left, right = np.vstack([left, middle]), np.vstack([middle, right])
            seen = max(seen, middle[:, 3].max())
        return min(bound**2 + LEAST_PVALUE, 1.0)

    def _bulges(self, left: FloatArray, right: FloatArray, slope: float) -> FloatArray:
        """How far the square root of any event's probability can rise between two nodes.

        Give each risk the coordinate √n·arcsin(√p). The vector of the tables' root probabilities
        then moves at unit speed, and along a straight line its acceleration is at most √3. So it
        stays within √3·L²/8 of a chord of length L. The risks themselves follow a curve that bends
        one way, which stays within the triangle of its chord and its two tangents.
        """
        scales, risks = np.sqrt([self.first.trials, self.second.trials]), np.array([left, right])
        risks = risks[:, :, 1:3]
        places = scales * np.arcsin(np.sqrt(risks))
        lengths = np.linalg.norm(places[1] - places[0], axis=1)
        tangents = scales * [slope, 1.0] * np.sqrt(risks * (1 - risks))[:, :, ::-1]
        angles = np.arctan2(tangents[..., 0], tangents[..., 1])
        # At a corner of the square the direction is not known, so allow the most that it can turn.
        turns = np.where(tangents.any(axis=2).all(axis=0), np.abs(angles[1] - angles[0]), np.pi / 2)
        return np.sqrt(3) * lengths**2 / 8 + lengths / 2 * np.tan(turns / 2)

    def _tail_sizes(self, value: float, least: float) -> IntArray:
        """For each count of the first sample, how many of the second's reach the ``least`` score.

        They are its lowest counts, as the score falls with them (Röhmel, 2005).
        """
        first, second = (box.counts for box in self._boxes)
        least -= _TIE * (1 + abs(least))
        if len(first) * len(second) < 4000:
            return (self.scores(first[:, None], second, value) >= least).sum(axis=1)
        low, high = np.zeros(len(first), dtype=np.int64), np.full(len(first), len(second))
        while (open_ := low < high).any():
            middle = np.minimum((low + high) // 2, len(second) - 1)
            inside = self.scores(first, second[middle], value) >= least
            low = np.where(open_ & inside, middle + 1, low)
            high = np.where(open_ & ~inside, middle, high)
        return low


class Difference(Comparison):
    """The first risk less the second."""

    def measure(self, first: float, second: float) -> float:
        return first - second

    def _line(self, value: float) -> tuple[float, float]:
        return value, 1.0

    def scores(self, first: np.ndarray, second: np.ndarray, value: float) -> FloatArray:
        n, k, value = self.first.trials, self.second.trials, min(max(value, -1.0), 1.0)
        shift = first / n - second / k - value
        # The fitted risks keep their digits near 0 and not near 1, so count the rarer outcome.
        flipped = 2 * (first + second) > n + k
        first, second = np.where(flipped, n - first, first), np.where(flipped, k - second, second)
        gap = np.where(flipped, -value, value)
        # The second risk is the middle root of this cubic (Miettinen and Nurminen, 1985).
        b = ((n + 2 * k) * gap - first - second) / (n + k) - 1
        c = ((k * gap - n - k - 2 * second) * gap + first + second) / (n + k)
        d = second * gap * (1 - gap) / (n + k)
        radius = np.sqrt(np.maximum(b * b / 9 - c / 3, 1e-100))
        cosine = np.clip((b * c / 6 - b**3 / 27 - d / 2) / radius**3, -1.0, 1.0)
        largest = np.maximum(2 * radius * np.cos(np.arccos(cosine) / 3) - b / 3, 1e-100)
        product = -d / largest
        half = (c - product) / largest / 2
        risk = half + np.sqrt(np.maximum(half * half - product, 0.0))
        risk = np.clip(risk, np.maximum(-gap, 0), np.minimum(1 - gap, 1))
        return _standardised(shift, (risk + gap) * (1 - risk - gap) / n + risk * (1 - risk) / k)


class LogRatio(Comparison):
    """The logarithm of the first risk over the second."""

    def measure(self, first: float, second: float) -> float:
        return float(np.log(first / second)) if first else -np.inf

    def _line(self, value: float) -> tuple[float, float]:
        return 0.0, float(np.exp(value))

    def scores(self, first: np.ndarray, second: np.ndarray, value: float) -> FloatArray:
        n, k, ratio, total = self.first.trials, self.second.trials, np.exp(value), first + second
        # The second risk is the lesser root of a quadratic (Koopman, 1984).
        b = (n + second) * ratio + first + k
        risk = 2 * total / (b + np.sqrt(np.maximum(b * b - 4.0 * (n + k) * ratio * total, 0.0)))
        variances = ratio * risk * ((1 - ratio * risk) / n + ratio * (1 - risk) / k)
        return _standardised(first / n - ratio * second / k, variances)


def _standardised(shifts: FloatArray, variances: FloatArray) -> FloatArray:
    """A table that fits exactly has the score 0, even if its variance is 0."""
    return shifts / np.sqrt(np.maximum(variances, 1e-200))
