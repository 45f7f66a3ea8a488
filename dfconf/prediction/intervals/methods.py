"""The four methods on arrays. Each turns the scores of some rows into sets for new rows.

Every one has the contour π(y) = (1 + the number of intervals that hold y) / (n + 1). At level α, a
point of the prediction set lies in at least k = floor(α (n + 1)) of them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import numpy as np

from dfconf._native import conformal as native
from dfconf._runtime import batches, ordered_map, progress
from dfconf._typing import FloatArray, IntArray
from dfconf.possibility.search import above
from dfconf.prediction.intervals.scores import Band, Scorer, ends_at, widened
from dfconf.prediction.intervals.smoothers import Smoother
from dfconf.ranks.calibration import conformal_rank

Intervals = tuple[FloatArray, FloatArray]

# Cells of a block of test rows by training rows: enough to hide Python's overhead, few enough to
# stay in the cache.
_BLOCK_CELLS = 2**18
_MAX_BLOCK_CELLS = 2**22


class ConformalMethod(ABC):
    """``scorer`` gives point predictions. ``members`` are positions among the ``scores``."""

    def __init__(self, scorer: Scorer, scores: FloatArray) -> None:
        self.scorer, self.scores = scorer, scores

    def bounds(
        self, exog: FloatArray, members: IntArray, alpha: Fraction, workers: int | None
    ) -> FloatArray:
        """The hull of each row's set. That of an empty set has its ends crossed."""
        k = len(members) + 1 - conformal_rank(len(members), alpha)
        if k == 0:
            return np.tile([-np.inf, np.inf], (len(exog), 1))
        return self._bounds(exog, self._ranked(members), k, workers)

    def _ranked(self, members: IntArray) -> IntArray:
        """The compiled selection is quickest in order of decreasing score."""
        return members[np.argsort(-self.scores[members])]

    def signed_scores(
        self, exog: FloatArray, endog: FloatArray, picks: slice | IntArray
    ) -> FloatArray:
        """For some scored rows, which these are, how far above its prediction each lies."""
        return endog - self.scorer.predict(exog)

    @abstractmethod
    def _bounds(
        self, exog: FloatArray, members: IntArray, k: int, workers: int | None
    ) -> FloatArray: ...

    @abstractmethod
    def intervals(self, exog: FloatArray, members: IntArray) -> Iterator[Intervals]:
        """For each new row, the lower and upper ends of the intervals that its contour counts."""


class Split(ConformalMethod):
    """One fit, and the scores of rows that it did not see."""

    def __init__(self, scorer: Scorer, exog: FloatArray, endog: FloatArray) -> None:
        self._band = scorer.band(exog)
        super().__init__(scorer, self._band.scores(endog))

    def signed_scores(
        self, exog: FloatArray, endog: FloatArray, picks: slice | IntArray
    ) -> FloatArray:
        return endog - (self._band.low[picks] + self._band.high[picks]) / 2

    def _ranked(self, members: IntArray) -> IntArray:
        return members

    def _bounds(
        self, exog: FloatArray, members: IntArray, k: int, workers: int | None
    ) -> FloatArray:
        radius = np.partition(self.scores[members], -k)[-k]
        return np.array(ends_at(self.scorer.band(exog), radius)).T

    def intervals(self, exog: FloatArray, members: IntArray) -> Iterator[Intervals]:
        scores = self.scores[members]
        for row in zip(*self.scorer.band(exog), strict=True):
            yield ends_at(Band(*row), scores)


class CrossValidated(ConformalMethod):
    """CV+, and jackknife+ by refitting (Barber, Candès, Ramdas and Tibshirani, 2021)."""

    def __init__(
        self, scorer: Scorer, scores: FloatArray, folds: IntArray, without: Sequence[Scorer]
    ) -> None:
        super().__init__(scorer, scores)
        self._folds, self._without = folds, without

    def _bounds(
        self, exog: FloatArray, members: IntArray, k: int, workers: int | None
    ) -> FloatArray:
        scores, bounds = self.scores[members], np.empty((len(exog), 2))
        for block, band, folds in self._bands(exog, members):

            def order(part: slice, band: Band = band, folds: IntArray = folds) -> FloatArray:
                low = -native.fold_bound(-band.low[part], band.scale[part], folds, scores, k)
                high = native.fold_bound(band.high[part], band.scale[part], folds, scores, k)
                slack = band.slack[part].max(axis=1)
                return np.column_stack([widened(low, slack, -1), widened(high, slack, 1)])

            bounds[block] = _in_blocks(order, len(band.low), len(members), workers)
        return bounds

    def intervals(self, exog: FloatArray, members: IntArray) -> Iterator[Intervals]:
        scores = self.scores[members]
        for _, band, folds in self._bands(exog, members):
            for low, high, scale, slack in zip(*band, strict=True):
                yield _nested(
                    *ends_at(Band(low[folds], high[folds], scale[folds], slack.max()), scores)
                )

    def _bands(self, exog: FloatArray, members: IntArray) -> Iterator[tuple[slice, Band, IntArray]]:
        """Blocks of rows, their bands with a column for each fold, and each member's column."""
        used, folds = np.unique(self._folds[members], return_inverse=True)
        blocks = batches(len(exog), _MAX_BLOCK_CELLS // 4 // max(len(used), 1))
        with progress(len(blocks) * len(used), "Predicting") as advance:
            for block in blocks:
                parts = np.empty((4, block.stop - block.start, len(used)))
                # A user's estimator may not be safe on threads.
                for column, fold in enumerate(used):
                    parts[:, :, column] = self._without[fold].band(exog[block])
                    advance(1)
                yield block, Band(*parts), folds.astype(np.int64)


class _ClosedForm(ConformalMethod):
    """A method that needs one fit of a linear smoother."""

    def __init__(self, scorer: Scorer) -> None:
        self._fit: Smoother = scorer.models[0]
        self._signed = self._residuals()
        super().__init__(scorer, np.abs(self._signed))

    def signed_scores(
        self, exog: FloatArray, endog: FloatArray, picks: slice | IntArray
    ) -> FloatArray:
        return self._fit.resid[picks]

    @abstractmethod
    def _residuals(self) -> FloatArray: ...

    def _rows(self, exog: FloatArray, members: IntArray) -> Iterator[tuple[FloatArray, ...]]:
        """Each new row's prediction, slack, weights and leverage."""
        weigh, band = self._fit.weigher(members), self.scorer.band(exog)
        for block in _blocks(len(exog), len(self.scores)):
            yield from zip(band.low[block], band.slack[block], *weigh(exog[block]), strict=True)


class Jackknife(_ClosedForm):
    """Jackknife+. A row that cannot be left out gets the whole line, which is safe."""

    def _residuals(self) -> FloatArray:
        return self._fit.left_out

    def _bounds(
        self, exog: FloatArray, members: IntArray, k: int, workers: int | None
    ) -> FloatArray:
        weigh, (center, _, _, slack) = self._fit.weigher(members), self.scorer.band(exog)
        left_out, scores = np.nan_to_num(self._signed[members], posinf=0), self.scores[members]

        def order(block: slice) -> FloatArray:
            return native.jackknife_reach(left_out, scores, weigh(exog[block])[0], k)

        down, up = _in_blocks(order, len(exog), len(self.scores), workers).T
        return np.column_stack([widened(center - down, slack, -1), widened(center + up, slack, 1)])

    def intervals(self, exog: FloatArray, members: IntArray) -> Iterator[Intervals]:
        left_out, scores = np.nan_to_num(self._signed[members], posinf=0), self.scores[members]
        for center, slack, weights, _ in self._rows(exog, members):
            shifts = weights * left_out
            low, high = center - (scores + shifts), center + (scores - shifts)
            yield _nested(widened(low, slack, -1), widened(high, slack, 1))


class Full(_ClosedForm):
    """Full conformal prediction (Nouretdinov, Melluish and Vovk, 2001).

    With the candidate τ above the prediction, row t scores at least as high as the candidate when
    ``|r[t] (1 + h) - w[t] τ| ≥ |τ|``. On each side of 0 that holds up to a crossing and, if
    ``|w[t]| > 1``, again from a comeback on. Rounding is resolved in favour of a tie.
    """

    def _residuals(self) -> FloatArray:
        return self._fit.resid

    @property
    def _slope(self) -> float:
        return 1 - 8 * self._fit.precision

    def _bounds(
        self, exog: FloatArray, members: IntArray, k: int, workers: int | None
    ) -> FloatArray:
        weigh, (center, _, _, slack) = self._fit.weigher(members), self.scorer.band(exog)
        resid = self._signed[members]

        def sweep(block: slice) -> FloatArray:
            weights, leverage = weigh(exog[block])
            stretch = 1 + leverage
            return native.full_reach(
                resid, weights, stretch, slack[block] * stretch, self._slope, k
            )

        return center[:, None] + _in_blocks(sweep, len(exog), len(self.scores), workers) * [-1, 1]

    def intervals(self, exog: FloatArray, members: IntArray) -> Iterator[Intervals]:
        resid = self._signed[members]
        for center, slack, weights, leverage in self._rows(exog, members):
            stretch = float(1 + leverage)
            ends, returns = native.full_crossings(
                resid, weights, stretch, float(slack) * stretch, self._slope
            )
            low, high = center - ends[0], center + ends[1]
            # A comeback starts past its own crossing, so that no row counts twice.
            left = -np.maximum(returns[0] - center, above(-low))
            right = np.maximum(center + returns[1], above(high))
            left, right = left[np.isfinite(left)], right[np.isfinite(right)]
            yield (
                np.concatenate([low, np.full(len(left), -np.inf), right]),
                np.concatenate([high, left, np.full(len(right), np.inf)]),
            )


def _nested(low: FloatArray, high: FloatArray) -> Intervals:
    """Pair the k-th least lower end with the k-th greatest upper end: the cuts are then the
    intervals of jackknife+ and CV+."""
    return np.sort(low), np.sort(high)[::-1]


def _blocks(rows: int, n: int) -> list[slice]:
    return batches(rows, min(max(_BLOCK_CELLS // n, 64), _MAX_BLOCK_CELLS // n))


def _in_blocks(
    work: Callable[[slice], FloatArray], rows: int, n: int, workers: int | None
) -> FloatArray:
    return np.concatenate(list(ordered_map(work, _blocks(rows, n), workers, "Prediction sets")))
