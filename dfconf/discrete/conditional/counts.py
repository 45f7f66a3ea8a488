"""Independent counts from an exponential family: all that `fourier` needs to know about them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from dfconf._caching import cached_property
from dfconf._typing import FloatArray, IntArray
from dfconf.discrete.likelihood.patterns import UNLIMITED, Patterns, PoissonPatterns

# Larger exponents would overflow in a sum, and make a bound useless anyway.
_LARGEST_EXPONENT = 600.0


@dataclass(frozen=True, eq=False)
class Binomials:
    """The events of each row, out of its ``trials``. The ``predictor`` is the log odds."""

    trials: IntArray
    predictor: FloatArray

    def take(self, rows: IntArray) -> Binomials:
        return Binomials(self.trials[rows], self.predictor[rows])

    @cached_property
    def means(self) -> FloatArray:
        return self.trials * special.expit(self.predictor)

    @cached_property
    def variances(self) -> FloatArray:
        return self.means * special.expit(-self.predictor)

    @property
    def entropy(self) -> float:
        """Of the single trials."""
        return -self.log_likelihood(self.means)

    def log_likelihood(self, events: np.ndarray) -> float:
        """Of one arrangement of single trials with these events."""
        failures = (self.trials - events) @ special.log_expit(-self.predictor)
        return float(events @ special.log_expit(self.predictor) + failures)

    def cumulants(self, arguments: FloatArray) -> FloatArray:
        """``log E exp(a @ counts)`` for each row a of the arguments."""
        moved = special.log_expit(-self.predictor - arguments)
        return (special.log_expit(-self.predictor) - moved) @ self.trials

    def chernoff_rates(self, column: FloatArray) -> FloatArray:
        """The multiples of a column among which to seek the best bound on its sum's tail."""
        return 2.0 ** np.arange(1, 11) / (np.sqrt((self.variances + 1e-12) @ column**2) + 1)

    def probabilities(self, low: IntArray, high: IntArray) -> list[FloatArray]:
        """For each row, those of the counts from ``low`` to ``high``."""
        rows, counts = expand_ranges(low, high)
        trials, log_odds = self.trials[rows], self.predictor[rows]
        logs = counts * special.log_expit(log_odds) + (trials - counts) * special.log_expit(
            -log_odds
        )
        chances = np.exp(logs - special.betaln(counts + 1, trials - counts + 1)) / (trials + 1)
        return np.split(chances, (high - low + 1).cumsum()[:-1])


@dataclass(frozen=True, eq=False)
class Poissons:
    """Poisson counts, with the methods of `Binomials`. The ``predictor`` is the log mean."""

    predictor: FloatArray

    def take(self, rows: IntArray) -> Poissons:
        return Poissons(self.predictor[rows])

    @property
    def trials(self) -> IntArray:
        return np.full(len(self.predictor), UNLIMITED)

    @cached_property
    def means(self) -> FloatArray:
        return np.exp(np.minimum(self.predictor, np.log(UNLIMITED)))

    @property
    def variances(self) -> FloatArray:
        return self.means

    @property
    def entropy(self) -> float:
        """The lesser of two close bounds: the geometric and the normal distribution's."""
        geometric = special.entr(self.means) - special.entr(1 + self.means)
        normal = np.log(2 * np.pi * np.e * (self.means + 1 / 12)) / 2
        return float(np.minimum(geometric, normal).sum())

    def log_likelihood(self, events: np.ndarray) -> float:
        """Without the factorials, which no tilt changes."""
        return float(events @ self.predictor - self.means.sum())

    def cumulants(self, arguments: FloatArray) -> FloatArray:
        moved = np.exp(np.minimum(self.predictor + arguments, _LARGEST_EXPONENT))
        return (moved - self.means).sum(axis=1)

    def chernoff_rates(self, column: FloatArray) -> FloatArray:
        # The cumulants grow exponentially, so the largest value matters as well as the variance.
        scale = np.sqrt(self.means @ column**2) + np.abs(column).max() + 1
        return 2.0 ** np.arange(-1, 8, 0.5) / scale

    def probabilities(self, low: IntArray, high: IntArray) -> list[FloatArray]:
        rows, counts = expand_ranges(low, high)
        logs = counts * self.predictor[rows] - self.means[rows] - special.gammaln(counts + 1)
        return np.split(np.exp(logs), (high - low + 1).cumsum()[:-1])


Counts = Binomials | Poissons


def counts_of(rows: Patterns, predictor: FloatArray) -> Counts:
    """The distribution of these rows' events, with this linear predictor."""
    if isinstance(rows, PoissonPatterns):
        return Poissons(predictor)
    return Binomials(rows.trials, predictor)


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
