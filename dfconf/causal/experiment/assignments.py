"""The assignments that a design could have produced: listed in order, or drawn at random."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from dfconf._caching import cached_property
from dfconf._numerics.fixed_effects import crossed
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.ranks import Draws

# Up to this many, the logarithm of the count gives the count to the last digit.
_COUNTABLE = 1e9


@dataclass(frozen=True, eq=False)
class Assignments:
    """Each unit gets one of a few paths of treatment, and paths are permuted within strata.

    An assignment is an array with the number of each unit's path.

    Attributes
    ----------
    paths
        One row for each distinct path, with the treatment in each period.
    observed, strata
        Each unit's path and stratum. Units are numbered in the order of their strata.
    units, periods
        The unit and the period of each row of the data.
    filled
        The number of units whose path had to be completed, for want of a row in some period.
    """

    paths: FloatArray
    observed: IntArray
    strata: IntArray
    units: IntArray
    periods: IntArray
    filled: int = 0

    @cached_property
    def log_count(self) -> float:
        """The logarithm of the number of distinct assignments."""
        alike = np.bincount(crossed(self.strata, self.observed))
        return float(gammaln(np.bincount(self.strata) + 1).sum() - gammaln(alike + 1).sum())

    @property
    def count(self) -> float:
        """The number of distinct assignments, or infinity if they are far too many to list."""
        countable = self.log_count < math.log(_COUNTABLE)
        return round(math.exp(self.log_count)) if countable else math.inf

    def listed(self, span: slice) -> IntArray:
        """Those with the given numbers, in a list that has every assignment once."""
        rest = np.arange(span.start, span.stop)
        found, rows = np.tile(self.observed, (len(rest), 1)), np.arange(len(rest))
        for members in self._mixed_strata:
            kinds, counts = np.unique(self.observed[members], return_counts=True)
            total = math.prod(map(math.comb, np.cumsum(counts).tolist(), counts.tolist()))
            rest, place = np.divmod(rest, total)
            left, ways = np.tile(counts, (len(rows), 1)), np.full(len(rows), total)
            for done, unit in enumerate(members):
                # So many of the arrangements that are left begin with each kind of path.
                shares = ways[:, None] * left // (len(members) - done)
                ends = shares.cumsum(axis=1)
                pick = (ends <= place[:, None]).sum(axis=1)
                ways = shares[rows, pick]
                place -= ends[rows, pick] - ways
                left[rows, pick] -= 1
                found[:, unit] = kinds[pick]
        return found

    def drawn(self, draws: Draws, span: slice) -> IntArray:
        """Independent draws with the given numbers. Number 0 is the observed assignment."""
        orders = draws.permutations(span.start, span.stop, len(self.observed))
        if self.strata[-1]:
            # A stable sort regroups the strata, and leaves each in a random order.
            regrouped = np.argsort(self._short_strata[orders], axis=1, kind="stable")
            orders = np.take_along_axis(orders, regrouped, axis=1)
        found = self._sorted[orders]
        if span.start == 0:
            found[0] = self.observed
        return found

    def column(self, assignment: IntArray) -> FloatArray:
        """The treatment of each row under one assignment."""
        return self.paths[assignment[self.units], self.periods]

    def among(self, moving: BoolArray) -> Assignments:
        """The assignments of some units among themselves. Only `listed` and `drawn` apply."""
        if moving.all():
            return self
        return replace(self, observed=self.observed[moving], strata=self.strata[moving])

    def expected(self, columns: FloatArray) -> FloatArray:
        """Each row's average over all assignments, of ``columns`` given by path and period."""
        starts = np.flatnonzero(np.diff(self.strata, prepend=-1))
        means = np.add.reduceat(columns[self.observed], starts)
        means /= np.bincount(self.strata)[:, None, None]
        return means[self.strata[self.units], self.periods]

    @cached_property
    def _sorted(self) -> IntArray:
        """What is shuffled. It is the same whichever assignment was observed."""
        return self.observed[np.lexsort((self.observed, self.strata))]

    @cached_property
    def _short_strata(self) -> IntArray:
        # NumPy sorts integers of 16 bits in linear time.
        return self.strata.astype(np.min_scalar_type(self.strata[-1]))

    @cached_property
    def _mixed_strata(self) -> list[IntArray]:
        cuts = np.flatnonzero(np.diff(self.strata)) + 1
        strata = np.split(np.arange(len(self.strata)), cuts)
        return [members for members in strata if np.ptp(self.observed[members])]
