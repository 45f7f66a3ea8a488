"""The data as a table of distinct rows, which has forgotten their order and their grouping."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._caching import cached_property
from dfconf._typing import BoolArray, FloatArray, IntArray

# Stands for no limit on a count. Its sum over a million rows still fits in an integer.
UNLIMITED = 2**42


def run_starts(ordered: np.ndarray) -> IntArray:
    """Where each run of equal rows, or of equal numbers, begins."""
    changes = ordered[1:] != ordered[:-1]
    return np.flatnonzero(np.r_[True, changes.any(axis=1) if ordered.ndim == 2 else changes])


def _sorted_order(keys: np.ndarray) -> IntArray:
    """The rows' lexical order. A first varying column without ties settles it by itself."""
    for column in keys.T:
        if (column != column[:1]).any():
            order = np.argsort(column)
            if len(run_starts(column[order])) == len(order):
                return order
            break
    return np.lexsort(keys.T[::-1])


@dataclass(frozen=True, eq=False)
class Patterns:
    """Rows of ``exog`` with their trials and events.

    With ``strata``, which are sorted and count from 0, the events of each are taken as given.
    """

    exog: np.ndarray
    trials: IntArray
    events: IntArray
    strata: IntArray | None = None
    offset: FloatArray | None = None

    @classmethod
    def of(
        cls,
        exog: np.ndarray,
        trials: np.ndarray,
        events: np.ndarray,
        strata: IntArray | None,
        offset: FloatArray | None = None,
    ) -> Patterns:
        """Sorted, with equal rows added up."""
        keys = np.column_stack([part for part in (strata, exog, offset) if part is not None])
        order = _sorted_order(keys)
        order = order[trials[order] > 0]
        starts = run_starts(keys[order])
        added = (
            np.add.reduceat(np.rint(v[order]).astype(np.int64), starts) for v in (trials, events)
        )
        distinct = cls(exog, trials, events, strata, offset).take(order[starts])
        return cls(distinct.exog, next(added), next(added), distinct.strata, distinct.offset)

    def take(self, rows: IntArray | BoolArray) -> Patterns:
        strata, offset = self.strata, self.offset
        codes = None if strata is None else np.unique(strata[rows], return_inverse=True)[1]
        offset = None if offset is None else offset[rows]
        return type(self)(self.exog[rows], self.trials[rows], self.events[rows], codes, offset)

    def __len__(self) -> int:
        return len(self.trials)

    @cached_property
    def codes(self) -> IntArray:
        """The stratum of each row; 0 if there are none."""
        return np.zeros(len(self), dtype=np.int64) if self.strata is None else self.strata

    @property
    def offsets(self) -> FloatArray:
        """The known part of each row's linear predictor; 0 if there is none."""
        return np.zeros(len(self)) if self.offset is None else self.offset

    @cached_property
    def starts(self) -> IntArray:
        return run_starts(self.codes)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each stratum."""
        return np.add.reduceat(values, self.starts)

    def spans(self, values: np.ndarray) -> np.ndarray:
        """The largest value less the smallest, for each stratum."""
        return np.maximum.reduceat(values, self.starts) - np.minimum.reduceat(values, self.starts)

    @cached_property
    def sizes(self) -> IntArray:
        return self.sums(self.trials)

    @cached_property
    def totals(self) -> IntArray:
        return self.sums(self.events)

    @property
    def capacities(self) -> IntArray:
        """The most events that each stratum can hold."""
        return self.sizes

    @property
    def draws(self) -> int:
        """The number of single outcomes that are random, given the totals."""
        return int(self.trials.sum())

    @property
    def rounding_steps(self) -> float:
        """The usual `reach` of the errors, in steps, when a column is rounded to whole steps."""
        return self.draws / 4

    def reach(self, values: FloatArray, fixed: bool) -> float:
        """A bound on the difference between two outcomes' sums of these values.

        ``fixed`` says whether the outcomes have the same total in each stratum.
        """
        rarer = np.minimum(self.totals, self.sizes - self.totals)
        swaps = self.spans(values) @ rarer if fixed else np.inf
        return float(min(self.trials @ np.abs(values), swaps))

    def centered(self, values: np.ndarray, weights: np.ndarray) -> FloatArray:
        """Columns less their weighted mean in each stratum, if there are strata."""
        if self.strata is None:
            return values * 1.0
        values = values - values[self.starts][self.strata]
        means = self.sums(values * weights[:, None]) / self.sums(weights)[:, None]
        return values - means[self.strata]

    def informative(self) -> Patterns:
        """Without the strata whose outcomes are all alike, or whose rows are."""
        if self.strata is None or not len(self):
            return self
        mixed = (self.totals > 0) & (self.totals < self.capacities)
        return self.take((mixed & (np.bincount(self.strata) > 1))[self.strata])

    def looks(self) -> list[bytes]:
        """For each stratum: its rows, their trials and its total, but not where its events lie."""
        table = np.column_stack([self.exog, self.trials, self.offsets, self.totals[self.codes]])
        return [part.tobytes() for part in np.split(table, self.starts[1:])]

    def labels(self) -> BoolArray:
        """One for each trial, with each row's events first."""
        ends = np.repeat(self.trials.cumsum() - self.trials + self.events, self.trials)
        return np.arange(len(ends)) < ends


class PoissonPatterns(Patterns):
    """Rows whose events have no upper limit. The offset is the log exposure; ``trials`` are 1."""

    @classmethod
    def pooled(
        cls, exog: FloatArray, events: np.ndarray, strata: IntArray | None, offset: FloatArray
    ) -> Patterns:
        """Sorted, with the events and the exposures of equal rows added up."""
        keys = exog if strata is None else np.column_stack([strata, exog])
        order = _sorted_order(keys)
        starts = run_starts(keys[order])
        first = order[starts]
        return cls(
            exog[first],
            np.ones(len(first), dtype=np.int64),
            np.add.reduceat(events[order], starts),
            None if strata is None else np.unique(strata[first], return_inverse=True)[1],
            np.logaddexp.reduceat(offset[order], starts),
        )

    @property
    def capacities(self) -> IntArray:
        return np.full(len(self.starts), UNLIMITED if self.events.dtype.kind == "i" else np.inf)

    @property
    def draws(self) -> int:
        return int(self.events.sum())

    @property
    def rounding_steps(self) -> float:
        return self.draws

    def reach(self, values: FloatArray, fixed: bool) -> float:
        return float(self.spans(values) @ self.totals) if fixed else np.inf
