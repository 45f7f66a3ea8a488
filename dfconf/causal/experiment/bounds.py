"""The randomisation interval, in closed form, and the levels that it can have."""

from __future__ import annotations

import math

import numpy as np

from dfconf._checks import check_alpha
from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import IntervalKind
from dfconf._typing import BoolArray, FloatArray
from dfconf.causal.experiment.scores import Scores
from dfconf.ranks import Draws, Level

_PARALLEL = 1 - 1e-9
_MOST_REPEATS = 8


def twins(scores: Scores) -> BoolArray:
    """The assignments whose statistic is as large as the observed one, whatever the effect."""
    return np.abs(scores.cosines) > _PARALLEL


def step(scores: Scores) -> int:
    """2 if all assignments tie in pairs, as when swapping the arms gives another of them."""
    if not scores.complete or len(scores.heights) % 2 or twins(scores).sum() % 2:
        return 1
    sizes = np.sort(np.abs(scores.heights))
    return 2 if np.allclose(sizes[::2], sizes[1::2], rtol=0, atol=1e-8 * sizes[-1]) else 1


def attained(scores: Scores, alpha: float) -> Level:
    """The lowest level that is at least ``1 - alpha``. It is 1 if no rank can reject."""
    m, size = len(scores.heights), step(scores)
    q = math.floor(check_alpha(alpha) * m / size) * size
    return Level(m, q if q >= fewest(scores) else 0)


def fewest(scores: Scores) -> int:
    """The least q that gives a finite interval."""
    tied = int(twins(scores).sum())
    # Draws can repeat the observed assignment by chance, and ranking those at random keeps the
    # level exact. Many ties come from the design, and then the seed must not decide the answer.
    return tied if scores.complete or tied > _MOST_REPEATS else 1


class RandomisationBounds(Bounds):
    """Each assignment keeps the effects at which its statistic is at least the observed one.

    These form an interval around the estimate, and an effect is rejected if q or fewer keep it.
    """

    kind = IntervalKind("Randomisation", "exact")

    def __init__(self, scores: Scores, estimate: float, rounding: float, draws: Draws) -> None:
        tied = twins(scores)
        gaps = np.where(tied, 1.0, 1 + np.outer([-1, 1], scores.cosines))
        ends = estimate + np.outer([-1, 1], scores.heights) / gaps
        # A tie, as between counts, must not be lost to rounding.
        slack = rounding / gaps
        ends, slack = (np.where(np.abs(ends) <= slack, 0.0, part) for part in (ends, slack))
        lower, upper = (ends - slack).min(axis=0), (ends + slack).max(axis=0)
        lower[tied], upper[tied] = -np.inf, np.inf
        # With its sign, a statistic passes the observed one just once, at the first of the ends.
        same = tied & (scores.cosines > 0)
        least = np.where(same, -np.inf, np.where(tied, estimate, ends[0] - slack[0]))
        most = np.where(same, np.inf, np.where(tied, estimate, ends[0] + slack[0]))
        if fewest(scores) < tied.sum():
            below = tied & draws.tie_breaks(len(tied)).view(bool)
            lower[below] = upper[below] = least[below] = most[below] = estimate
        self.lower, self.upper = np.sort(lower), np.sort(upper)[::-1]
        self._sided = {-1: np.sort(least), 1: np.sort(most)[::-1]}

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return np.sort(contrasts * [self.lower[level.q], self.upper[level.q]], axis=1)

    def limits(self, contrasts: FloatArray, level: Level, side: int) -> FloatArray:
        scales = contrasts[:, 0]
        return scales * np.where(scales > 0, *(self._sided[s][level.q] for s in (side, -side)))

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        effects = values[:, None] / contrasts
        return (
            np.minimum((self.lower <= effects).sum(axis=1), (effects <= self.upper).sum(axis=1)) / m
        )
