"""Permutation tests that are widened to hold an approximate test for unequal variances.

Widening keeps their guarantee, and gives them the other's large-sample level when that fails.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, stdtrit

from dfconf._inference.sps import Forms, Ranges, Test
from dfconf._inference.sps.permutations import PermutationTest
from dfconf._inference.sps.permutations.shuffling import stratum_sums
from dfconf._typing import FloatArray, IntArray

# With fewer, a cell of two rows would make the approximation wider than it is worth.
_FEWEST_DF = 4.0


@dataclass(frozen=True)
class Welch:
    """The total variance of some orthonormal contrasts, with Satterthwaite's degrees of freedom.

    For rows it gives Welch's and Brown and Forsythe's tests; for clusters, one like Greenhouse and
    Geisser's.
    """

    variance: float
    df: float
    df_resid: float

    @classmethod
    def of(cls, whitened: FloatArray, directions: FloatArray, units: IntArray) -> Welch:
        """From ``[U, residual]``, and each row's independent unit."""
        tested = whitened[:, :-1] @ directions.T
        sizes = np.bincount(units, np.square(tested).sum(axis=1))
        scores, fitted = np.empty((len(sizes), len(directions))), np.zeros(len(sizes))
        for j, column in enumerate(tested.T):
            sums = stratum_sums(column[:, None] * whitened, units)
            scores[:, j], fitted = sums[:, -1], fitted + np.square(sums[:, :-1]).sum(axis=1)
        left = 1 - fitted / np.maximum(sizes, 1e-300)
        if not (usable := (left > 1e-8) & (sizes > 1e-18)).any():
            return cls(0.0, 1.0, _FEWEST_DF)
        sizes, left, scores = sizes[usable], left[usable], scores[usable]
        covariance = scores.T @ (scores / left[:, None]) * len(directions) / sizes.sum()
        if not (variance := float(np.trace(covariance))):
            return cls(0.0, 1.0, _FEWEST_DF)
        df = 1 / np.square(covariance / variance).sum()
        df_resid = sizes.sum() ** 2 / (sizes**2 / left).sum()
        if (size := np.bincount(units).max()) > 1:
            df_resid *= min(df, size - 1)
        return cls(variance, df, max(df_resid, _FEWEST_DF))

    def pvalue(self, z: FloatArray) -> float:
        ratio = z @ z / self.variance if self.variance else np.inf
        return float(fdtrc(self.df, self.df_resid, ratio))


@dataclass(frozen=True, eq=False)
class WidenedTest(Test):
    """It accepts whatever either of its tests accepts.

    If the ranges of ``test`` hold for a whole ``family`` at once, Welch's get Bonferroni's level.
    """

    test: PermutationTest
    welch: Welch
    family: int = 1
    name = "permutations"
    errors = "exchangeable"

    @property
    def bounded(self) -> bool:
        return self.test.bounded

    def forms(self) -> Forms:
        return self.test.forms()

    def pvalue(self, z: FloatArray, rounding: float) -> float:
        return max(self.test.pvalue(z, rounding), self.welch.pvalue(z))

    def ranges(self) -> Ranges:
        return self._widened(self.test.ranges(), 2 * self.family)

    def one_sided(self, side: int) -> Ranges:
        return self._widened(self.test.one_sided(side), 1)

    def _widened(self, ranges: Ranges, tails: int) -> Ranges:
        """The j-th outermost end is that of the interval with the error probability of j ends."""
        count = len(ranges.lower)
        shares = np.minimum(ranges.factor * np.arange(1, count + 1) / (count + 1) / tails, 0.5)
        half = -stdtrit(self.welch.df_resid, shares) * self.welch.variance**0.5
        lower, upper = np.sort(ranges.lower), np.sort(ranges.upper)[::-1]
        return Ranges(np.minimum(lower, -half), np.maximum(upper, half), ranges.factor)
