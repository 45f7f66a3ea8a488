"""Independent counts from an exponential family: all that `fourier` needs to know about them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from dfconf._caching import cached_property
from dfconf._typing import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Binomials:
    """The events of each row, out of its ``trials``."""

    trials: IntArray
    log_odds: FloatArray

    def take(self, rows: IntArray) -> Binomials:
        return Binomials(self.trials[rows], self.log_odds[rows])

    @cached_property
    def means(self) -> FloatArray:
        return self.trials * special.expit(self.log_odds)

    @cached_property
    def variances(self) -> FloatArray:
        return self.means * special.expit(-self.log_odds)

    @property
    def entropy(self) -> float:
        """Of the single trials."""
        return -self.log_likelihood(self.means)

    def log_likelihood(self, events: np.ndarray) -> float:
        """Of one arrangement of single trials with these events."""
        failures = (self.trials - events) @ special.log_expit(-self.log_odds)
        return float(events @ special.log_expit(self.log_odds) + failures)

    def cumulants(self, arguments: FloatArray) -> FloatArray:
        """``log E exp(a @ counts)`` for each row a of the arguments."""
        moved = special.log_expit(-self.log_odds - arguments)
        return (special.log_expit(-self.log_odds) - moved) @ self.trials

    def probabilities(self, low: IntArray, high: IntArray) -> list[FloatArray]:
        """For each row, those of the counts from ``low`` to ``high``."""
        rows, counts = expand_ranges(low, high)
        trials, log_odds = self.trials[rows], self.log_odds[rows]
        logs = counts * special.log_expit(log_odds) + (trials - counts) * special.log_expit(
            -log_odds
        )
        chances = np.exp(logs - special.betaln(counts + 1, trials - counts + 1)) / (trials + 1)
        return np.split(chances, (high - low + 1).cumsum()[:-1])


def expand_ranges(low: IntArray, high: IntArray) -> tuple[IntArray, IntArray]:
    """All the whole numbers in these closed ranges: the range of each, and its value."""
    sizes = np.maximum(high - low + 1, 0)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (low - sizes.cumsum() + sizes)[owners]


def likely_range(
    means: FloatArray, variances: FloatArray, most: IntArray, depth: float
) -> tuple[IntArray, IntArray]:
    """Each count leaves it, on either side, with probability below exp(-depth) (Bernstein)."""
    half = depth / 3 + np.sqrt(depth**2 / 9 + 2 * depth * np.maximum(variances, 0))
    low, high = np.floor(means - half).astype(np.int64), np.ceil(means + half).astype(np.int64)
    return low.clip(0, most), high.clip(0, most)
