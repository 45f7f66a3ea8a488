"""The label vectors of a block of rows that have the observed sums: their cost, law and draws.

A vector's sums are packed into one integer, with the number of events as the leading digit and the
statistic as the last. The trials are tallied one by one from both ends, and the two tallies are
joined where they meet (Hirji, Mehta and Patel, 1987).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from dfconf._caching import cached_property
from dfconf._native.counting import extended, joined
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.binary.logistic.patterns import Patterns

Tally = tuple[IntArray, FloatArray]
MOST_VALUES = 500_000
MOST_STATES, _MOST_DRAWN_STATES = 4e6, 8e6
# Counts must fit a float, and keys an int64.
_MOST_LOG_COUNT, _MOST_KEYS = 700.0, 2**62
# In units of the time that one state of a tally takes.
_TRIAL_WORK, _PAIR_WORK, _TABLE_WORK = 1500.0, 0.3, 20.0


def log_choose(n: np.ndarray, k: np.ndarray) -> FloatArray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


@dataclass(frozen=True, eq=False)
class Block:
    """``rows.exog`` holds whole numbers: the columns whose sums are given, and last the statistic.

    A block that is only ``drawn`` from ignores the last column. Nothing but `law` looks at more of
    the events than the sums that are given.
    """

    rows: Patterns
    drawn: bool = False

    @cached_property
    def digits(self) -> IntArray:
        """The columns, from 0 in each stratum. The given ones that cannot vary are left out."""
        rows, columns = self.rows, self.rows.exog
        if rows.strata is not None:
            columns = columns - np.minimum.reduceat(columns, rows.starts)[rows.strata]
        given = columns[:, :-1][:, columns[:, :-1].any(axis=0)]
        return np.column_stack([given // np.gcd.reduce(given), columns[:, -1] * (not self.drawn)])

    @property
    def is_free(self) -> bool:
        """Whether nothing is given but the number of events in each stratum."""
        return self.digits.shape[1] == 1

    @property
    def is_table(self) -> bool:
        """Whether its law is known without a tally."""
        rows = self.rows
        if not self.is_free or len(rows.starts) > 1:
            return False
        return len(rows) == 1 if rows.strata is None else self.drawn or len(rows) == 2

    @cached_property
    def length(self) -> float:
        """A bound on the number of values between the least and the largest statistic."""
        return float(self._ranges(np.arange(len(self.rows)))[-1, -1])

    @property
    def work(self) -> float:
        """The predicted cost of counting; infinite if it would not fit into memory."""
        if self.is_table:
            return _TABLE_WORK * self.length if self.length <= MOST_VALUES else np.inf
        return self._meeting[0]

    def law(self) -> tuple[FloatArray, int]:
        """The log count of each value of the statistic, and the place of the observed one."""
        logs, observed = self._table_law() if self.is_table else self._tallied_law()
        first, last = np.flatnonzero(np.isfinite(logs))[[0, -1]]
        return logs[first : last + 1], observed - first

    def draw(self, uniforms: Callable[[int], FloatArray]) -> BoolArray:
        """Label vectors, as rows, each equally likely. ``uniforms(n)`` gives n for each vector."""
        n = int(self.rows.trials.sum())
        if self.is_table:
            if self.rows.strata is None:
                return uniforms(n) < 0.5
            chances, k = uniforms(n), int(self.rows.totals[0])
            return chances < np.partition(chances, k, axis=1)[:, [k]]
        (steps, flipped, target, _), chances = self._packed, uniforms(n + 1)
        halves = [(trials, list(self._tallies(trials))) for trials in self._halves]
        (keys, counts), other = (tallies[-1] for _, tallies in halves)
        weights = (counts * _count_of(other, target - keys)).cumsum()
        reached = keys[weights.searchsorted(chances[:, n] * weights[-1])]
        labels = np.empty((len(chances), n), dtype=bool)
        for (trials, tallies), rest in zip(halves, (reached, target - reached), strict=True):
            for trial, before in zip(trials[::-1], tallies[-2::-1], strict=True):
                without, with_it = _count_of(before, rest), _count_of(before, rest - steps[trial])
                labels[:, trial] = chances[:, trial] * (without + with_it) < with_it
                rest = rest - labels[:, trial] * steps[trial]
        return labels ^ flipped

    def _table_law(self) -> tuple[FloatArray, int]:
        """A binomial or hypergeometric law."""
        rows, x = self.rows, self.digits[:, -1]
        j = np.abs(x).argmax()
        n, k, others = rows.trials[j], rows.totals[0], rows.sizes[0] - rows.trials[j]
        if rows.strata is None:
            events = np.arange(n + 1)
            counts = log_choose(n, events)
        else:
            events = np.arange(max(k - others, 0), min(n, k) + 1)
            counts = log_choose(n, events) + log_choose(others, k - events)
        least = (x[j] * events).min()
        logs = np.full(abs(x[j]) * (len(events) - 1) + 1, -np.inf)
        logs[x[j] * events - least] = counts
        return logs, int(x[j] * rows.events[j] - least)

    def _tallied_law(self) -> tuple[FloatArray, int]:
        (_, _, target, size), x = self._packed, self.digits[:, -1]
        ends: list[Tally] = []
        for trials in self._halves:
            for tally in self._tallies(trials):
                last = tally
            ends.append(last)
        with np.errstate(divide="ignore"):
            logs = np.log(joined(*ends[0], *ends[1], target, size))
        return logs, int(x @ self.rows.events - np.minimum(x, 0) @ self.rows.trials)

    @cached_property
    def _bases(self) -> list[int]:
        return [int(total) + 1 for total in self.rows.trials @ np.abs(self.digits * 1.0)]

    @cached_property
    def _packed(self) -> tuple[IntArray, BoolArray, int, int]:
        """Each trial's step, whether it counts a 0 for a 1, the least key wanted, and how many."""
        rows, places = self.rows, np.cumprod([1, *self._bases[::-1]])[::-1]
        given = self.digits[:, :-1] @ places[1:-1] + places[0] * (rows.strata is not None)
        steps, x = np.repeat(given + self.digits[:, -1], rows.trials), self.digits[:, -1]
        target = given @ rows.events + np.minimum(x, 0) @ rows.trials - steps[steps < 0].sum()
        return np.abs(steps), steps < 0, int(target), self._bases[-1]

    @property
    def _halves(self) -> tuple[IntArray, IntArray]:
        trials, cut = np.arange(self.rows.trials.sum()), self.rows.trials[: self._meeting[1]].sum()
        return trials[:cut], trials[cut:][::-1]

    def _tallies(self, trials: IntArray) -> Iterator[Tally]:
        """Before the first of these trials and after each, without keys that lead nowhere."""
        rows, (steps, _, target, size) = self.rows, self._packed
        low, high = (
            target - steps.sum() + steps[trials].cumsum(),
            np.full(len(trials), target + size),
        )
        if rows.strata is not None and len(trials):
            strata, place = np.repeat(rows.strata, rows.trials)[trials], math.prod(self._bases)
            forward = 1 if trials[0] == 0 else -1
            events, ends = (
                v[::forward].cumsum()[::forward][strata] for v in (rows.totals, rows.sizes)
            )
            to_come = np.minimum(ends - np.arange(1, len(trials) + 1), rows.totals[strata])
            low = np.maximum(low, (events - to_come) * place)
            high = np.minimum(high, (events + 1) * place)
        tally: Tally = np.zeros(1, dtype=np.int64), np.ones(1)
        yield tally
        for step, least, stop in zip(
            steps[trials].tolist(), low.tolist(), high.tolist(), strict=True
        ):
            tally = extended(*tally, step, least, stop)
            yield tally

    @cached_property
    def _meeting(self) -> tuple[float, int]:
        """The least predicted work, and the row at which the two tallies meet for it."""
        rows, n = self.rows, self.rows.trials.sum()
        free = rows.strata is None
        log_count = n * np.log(2) if free else log_choose(rows.sizes, rows.totals).sum()
        keys = math.prod(self._bases) * (2 if free else int(n) + 2)
        if log_count > _MOST_LOG_COUNT or keys > _MOST_KEYS or self._bases[-1] > 8 * MOST_VALUES:
            return np.inf, 0
        order, sides = np.arange(len(rows)), []
        for way in (1, -1):
            ranges = self._ranges(order[::way])
            states = self._states(order[::way], ranges)
            work = (states * rows.trials[::way]).cumsum()
            most = np.maximum.accumulate(states)
            side = np.column_stack([states, work, most, np.minimum(ranges[:, -1], states)])
            sides.append(np.vstack([[1, 0, 1, 1], side])[::way].T)
        (left, left_work, left_most, left_values), (right, right_work, right_most, right_values) = (
            sides
        )
        # Most sums lie in the middle third of their range.
        cells = np.exp(min(np.log(np.maximum(ranges[-1, :-1] / 3, 1)).sum(), 100))
        pairs = np.minimum(
            left * right / cells, np.minimum(left * right_values, right * left_values)
        )
        work = left_work + right_work + _PAIR_WORK * pairs + _TRIAL_WORK * n + self._bases[-1]
        work[np.maximum(left_most, right_most) > MOST_STATES] = np.inf
        if self.drawn:
            work[work > _MOST_DRAWN_STATES] = np.inf
        return float(work.min()), int(work.argmin())

    def _ranges(self, order: IntArray) -> FloatArray:
        """After each row in this order, bounds on how many values each sum can have."""
        rows = self.rows
        away = (np.abs(rows.centered(self.digits, rows.trials)) * rows.trials[:, None])[order]
        if rows.strata is None:
            return away.cumsum(axis=0) + 1
        rarer, strata = np.minimum(rows.totals, rows.sizes - rows.totals), rows.strata[order]
        if len(rarer) == 1:
            digits, seen = self.digits[order], rows.trials[order].cumsum()
            spans = np.maximum.accumulate(digits) - np.minimum.accumulate(digits)
            swaps = spans * 1.0 * np.minimum(rarer, seen // 2)[:, None]
        else:
            entered = np.r_[True, strata[1:] != strata[:-1]][:, None]
            swaps = (entered * (rows.spans(self.digits) * 1.0 * rarer[:, None])[strata]).cumsum(
                axis=0
            )
        return np.minimum(away.cumsum(axis=0), swaps) + 1

    def _states(self, order: IntArray, ranges: FloatArray) -> FloatArray:
        """After each row in this order, a bound on the size of the tally."""
        rows, trials = self.rows, self.rows.trials[order]
        choices, box = np.log1p(trials).cumsum(), np.log(ranges).sum(axis=1)
        if rows.strata is not None:
            strata = rows.strata[order]
            way = 1 if strata[0] == 0 else -1
            whole = log_choose(rows.sizes, rows.totals)
            rows_before, log_before = (
                (v[::way].cumsum()[::way] - v)[strata] for v in (rows.sizes, whole)
            )
            seen = trials.cumsum() - rows_before
            rarer = np.minimum(rows.totals, rows.sizes - rows.totals)[strata]
            # The sum of C(seen, r) up to the rarer outcome's count, as a geometric series.
            top = np.minimum(rarer, seen // 2)
            series = log_choose(seen, top) - np.log1p(-top / (seen - top + 1))
            within = np.where(top < rarer, seen * np.log(2), np.minimum(series, seen * np.log(2)))
            choices = np.minimum(choices, log_before + np.minimum(within, whole[strata]))
            box += np.log1p(np.minimum(rarer, np.minimum(seen, rows.sizes[strata] - seen)))
        return np.exp(np.minimum(np.minimum(choices, box), 100))


def _count_of(tally: Tally, wanted: IntArray) -> FloatArray:
    keys, counts = tally
    places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, counts[places], 0.0)
