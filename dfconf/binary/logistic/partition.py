"""Cutting the rows into blocks that can be counted.

A cut may depend on the columns, and on the given sums of the rows that it cuts. Those sums follow
from the sums of the final blocks, on which the test conditions. So all the label vectors that the
test compares get the same blocks, and it stays exact. Neither the order of the rows nor the names
of the strata enter, since either may follow the outcome.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr, expit

from dfconf._typing import FloatArray, IntArray
from dfconf.binary.logistic.blocks import MOST_STATES, Block, log_choose
from dfconf.binary.logistic.patterns import Patterns, run_starts

# A column with more values than this counts as finely measured.
COARSE = 8
_COLUMNS_TRIED = 6


@dataclass(frozen=True, eq=False)
class Partition:
    """The problem, with a row in each array for each of ``rows``.

    Attributes
    ----------
    rows
        As for a `Block`.
    tested
        The columns whose information the cuts try to keep.
    chances
        The fitted probabilities when their coefficients are zero.
    budget
        The work allowed, which the blocks share by their numbers of rows.
    """

    rows: Patterns
    tested: FloatArray
    chances: FloatArray
    budget: float
    drawn: bool

    @property
    def has_certain_rows(self) -> bool:
        return bool(np.minimum(self.chances, 1 - self.chances).min() < 1e-4)

    def blocks(self) -> list[tuple[IntArray, Block]]:
        """With the rows of each. Rows that say nothing about the tested columns are left out."""
        found, pending = [], [np.arange(len(self.rows))]
        share = self.budget / self.rows.trials.sum()
        while pending:
            own = pending.pop()
            own, block = self._block(own)
            if block is None:
                continue
            if (
                block.work <= share * block.rows.trials.sum() + 2e4
                or block.is_table
                or len(own) == 1
            ):
                found.append((own, block))
            else:
                pending += self._cut(own, block)
        return found

    def collapses(self) -> bool:
        """Whether a block of any workable size would leave hardly a label vector but its own."""
        own, block = self._block(np.arange(len(self.rows)))
        if block is None or len(block.rows.starts) > 1 or block.work <= self.budget:
            return False
        given = block.digits[:, :-1]
        fine = given[:, [len(np.unique(column)) > COARSE for column in given.T]]
        leaf = self._leaf(block.rows)
        # Sorting rows into blocks narrows the columns, by at most the number of blocks in all.
        narrowing = np.log(max(block.rows.trials.sum() / leaf, 1))
        return self._outlook(own, fine, block.rows.strata is not None, leaf)[1] + narrowing < -2

    def _block(self, own: IntArray) -> tuple[IntArray, Block | None]:
        rows = self.rows.take(own)
        given = rows.exog[:, :-1]
        if rows.strata is None and (given[0] * (given == given[0]).all(axis=0)).any():
            rows = replace(rows, strata=rows.codes)
        if rows.strata is None:
            return own, Block(rows, self.drawn) if self.tested[own].any() else None
        useful = (rows.totals > 0) & (rows.totals < rows.sizes) & (np.bincount(rows.codes) > 1)
        keep = useful[rows.codes]
        if not rows.spans(self.tested[own])[useful].any():
            return own, None
        return own[keep], Block(rows.take(keep), self.drawn)

    def _cut(self, own: IntArray, block: Block) -> list[IntArray]:
        rows, given = block.rows, block.digits[:, :-1]
        if len(rows.starts) > 1:
            return _cut_strata(own, block)
        if block.is_free:
            dealt = _dealt(np.arange(len(own)))
            order = np.lexsort(self.tested[own].T)
            return [np.sort(own[order[dealt]]), np.sort(own[order[~dealt]])]
        leaf, constant = self._leaf(rows), rows.strata is not None
        pieces = max(np.ceil(rows.trials.sum() / leaf), 2)

        def promise(first: np.ndarray) -> float:
            parts = (self._outlook(own[p], given[p], constant, leaf) for p in (first, ~first))
            return sum(kept * expit((richness - 3) / 1.5) for kept, richness in parts)

        cuts = list(_candidates(given, rows.trials, pieces // 2 / pieces))
        first = cuts[int(np.argmax([promise(cut) for cut in cuts]))]
        return [own[first], own[~first]]

    def _leaf(self, rows: Patterns) -> float:
        """About the most trials that a block can have, if no two label vectors share their sums."""
        n, k = rows.trials.sum(), rows.totals.sum()
        rate = 0.5 if rows.strata is None else min(k, n - k) / n
        halves = np.arange(4, 500)
        states = np.minimum(
            log_choose(halves, np.minimum(2 * rate, 0.5) * halves) + 1.5, halves * np.log(2)
        )
        allowed = np.minimum(self.budget / self.rows.trials.sum() * halves / 3, MOST_STATES / 2)
        fitting = np.count_nonzero(np.maximum.accumulate(states - np.log(allowed)) < 0)
        return 2.0 * halves[max(int(fitting) - 1, 0)]

    def _outlook(
        self, own: IntArray, given: IntArray, constant: bool, leaf: float
    ) -> tuple[float, float]:
        """In blocks of at most ``leaf``: the information, and the log count of a block."""
        trials, p = self.rows.trials[own], self.chances[own]
        weights, n = trials * p * (1 - p), trials.sum()
        columns = np.column_stack([given, self.tested[own]])
        if constant:
            columns = columns - weights @ columns / weights.sum()
        gram = columns.T * weights @ columns
        ridge = 1e-10 * gram.diagonal() + 1e-20
        root, width = np.linalg.cholesky(gram + np.diag(ridge)), given.shape[1]
        pivots, share = root.diagonal()[:width] ** 2, 1 / np.ceil(n / leaf)
        pivots = np.r_[pivots[pivots > 1e3 * ridge[:width]], [weights.sum()] * constant]
        richness = share * trials @ (entr(p) + entr(1 - p))
        richness -= np.log1p(2 * np.pi * share * pivots).sum() / 2
        later_loss = max(1 - len(pivots) * (1 / (share * n) - 1 / n), 0.1)
        return float(np.square(root[width:, width:]).sum() * later_loss), float(richness)


def _candidates(given: IntArray, trials: IntArray, fraction: float) -> Iterator[np.ndarray]:
    """Ways to take about this fraction of the trials. Rows with equal columns stay together."""
    levels = np.array([len(np.unique(column)) for column in given.T])
    ranked = given[:, np.argsort(levels, kind="stable")]
    order = np.lexsort(ranked.T[::-1])
    groups = np.empty(len(order), dtype=np.int64)
    groups[order] = run_starts(ranked[order]).searchsorted(np.arange(len(order)), "right") - 1
    widest = np.argsort(-given.std(axis=0), kind="stable")[:_COLUMNS_TRIED]
    for column in (groups, *given.T[widest]):
        values, codes = np.unique(column, return_inverse=True)
        below = np.bincount(codes, trials).cumsum()[:-1] / trials.sum()
        if len(values) > 1:
            yield codes <= np.abs(below - fraction).argmin()
    places = groups if groups.any() else np.arange(len(groups))
    yield _dealt(places, fraction if places.max() > 8 else 0.5)


def _dealt(places: IntArray, fraction: float = 0.5) -> np.ndarray:
    """Evenly spaced places from both ends, which gives the two parts about the same mean."""
    last = places.max()
    return (
        places == 0
        if last == 1
        else np.minimum(places, last - places) * fraction % 1 < fraction - 1e-9
    )


def _cut_strata(own: IntArray, block: Block) -> list[IntArray]:
    """In halves, by the spread of the given columns. Strata that look alike are treated alike."""
    rows = block.rows
    spreads = np.log1p(rows.spans(block.digits[:, :-1])).sum(axis=1).round(6)
    looks = list(zip(spreads, rows.looks(), strict=True))
    kinds = {look: j for j, look in enumerate(sorted(set(looks)))}
    if len(kinds) == 1:
        return np.split(own, rows.starts[1:])
    codes = np.array([kinds[look] for look in looks])[rows.codes]
    below = np.bincount(codes, rows.trials).cumsum()[:-1] / rows.trials.sum()
    first = codes <= np.abs(below - 0.5).argmin()
    return [own[first], own[~first]]
