"""The calibration of a numeric response: intervals, contours and their guarantee."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd

from dfconf._base.model import Model
from dfconf._caching import cached_property
from dfconf._formula import NewData
from dfconf._guarantee import Doubt
from dfconf._inference.checks import Residuals, examined_rows, exchangeability_doubts
from dfconf._runtime import progress
from dfconf._typing import FloatArray, IntArray
from dfconf._usercode import changed_code
from dfconf.possibility.fuzzy import Steps
from dfconf.prediction.calibration import Batch, Calibration, rank_pvalue
from dfconf.prediction.estimators.raw import RawDesign, numbers_of
from dfconf.prediction.guarantee import Coverage, learnt_note
from dfconf.prediction.held_out import HeldOut
from dfconf.prediction.intervals.classical import ClassicalInterval
from dfconf.prediction.intervals.fitting import fit_method
from dfconf.prediction.intervals.methods import ConformalMethod, Intervals, Split
from dfconf.prediction.intervals.options import ConformalOptions
from dfconf.prediction.intervals.scores import Band, Trainer, ends_at
from dfconf.prediction.intervals.symmetry import learnt_from_rows
from dfconf.prediction.reopening import warn_of_changed_fit
from dfconf.prediction.shift import PROBE_ROWS
from dfconf.ranks import Draws


class IntervalCalibration(Calibration[ConformalOptions]):
    """With ``held`` rows, the fitted ``method``'s model is split-calibrated on those alone."""

    def __init__(
        self,
        model: Model[ConformalOptions],
        seed: int,
        folds: IntArray,
        held: HeldOut | None,
        workers: int | None = None,
        method: ConformalMethod | None = None,
    ) -> None:
        super().__init__(model, seed, folds, held, model.options.likelihood_ratio)
        method = method or fit_method(Trainer(self.design, self.options, Draws(seed)), folds)
        if held:
            method = Split(method.scorer, self.inputs(), held.endog)
        self.method, self.scores, self.workers = method, method.scores, workers
        self.name = "split" if held else self.options.method
        if self.options.method != "split":
            self.trained = np.arange(self.design.nobs)

    def predict(self, new: NewData | None) -> pd.Series:
        rows = self.design.encode(new)
        return rows.series(self.method.scorer.predict(rows.exog))

    def coverage(self, doubts: tuple[Doubt, ...]) -> Coverage:
        options, groups, calibrated, method = (
            self.options,
            self.groups,
            self.held is not None,
            self.name,
        )
        excess, even = 0.0, True
        for members in groups.members if method == "cv+" else ():
            sizes = np.bincount(self.folds[members])
            sizes = sizes[sizes > 0]
            excess = max(excess, _cv_excess(len(members), len(sizes)))
            even &= bool(sizes.min() == sizes.max())
        scope = "on average over x, not at each x"
        rows = "the calibration rows" if calibrated or options.prefit else "the rows"
        assumption = f"{rows} and the new row are exchangeable (i.i.d. will do)"
        if shift := options.likelihood_ratio:
            scope = "on average over the new distribution of x, not at each x"
            assumption = (
                "the rows are independent, y given x has the same distribution in new rows, and "
                "likelihood_ratio is their true density of x over the old one"
            )
        if groups.labels is not None:
            scope, assumption = f"in each group, {scope}", f"{assumption} within each group"
        if calibrated or options.prefit:
            assumption += ", and the model was fitted without " + (rows if shift else "them")
        elif method == "jackknife+" and options.estimator is not None:
            assumption += ", and the estimator ignores their order"
        if "folds" in self.design.extras and not calibrated:
            assumption += ", and the folds were chosen without regard to the data"
        assumption += ". The model may be wrong."
        unproven = "" if even else ". The bound is proven only for folds of equal size"
        if not calibrated:
            unproven += learnt_note(learnt_from_rows(self.design, options))
        if shift and shift.estimated:
            unproven += (
                ". The likelihood ratio is an estimate, and its error can lower the coverage"
            )
        factor = 1 if method in ("full", "split") else 2
        return Coverage(factor, excess, unproven, scope, assumption, doubts)

    def find_doubts(self) -> Iterable[Doubt | None]:
        picks = examined_rows(len(self.method.scores))
        (exog, _, _), endog, _ = self.scored(picks)
        whole = self.held.observed if self.held else self.design.observed[self.folds >= 0]
        observed = endog if whole is None else whole[picks]
        residuals = Residuals(
            observed, numbers_of(exog), self.method.signed_scores(exog, endog, picks)
        )
        found = exchangeability_doubts(self.design, residuals, self.method.scores[picks])
        doubts = list(filter(None, found))
        return _for_a_series(doubts) if doubts and doubts[0].check == "lag" else doubts

    @cached_property
    def classical(self) -> ClassicalInterval | None:
        return None if isinstance(self.design, RawDesign) else ClassicalInterval.of(self.design)

    def bounds(self, batch: Batch, alpha: Fraction) -> FloatArray:
        parts = list(self.groups.split(batch.codes))
        if len(parts) == 1 and len(parts[0][1]) == len(batch.codes):
            limits = self._bounds_in(parts[0][0], batch, alpha)
        else:
            limits = np.full((len(batch.codes), 2), np.nan)
            for code, rows in parts:
                limits[rows] = self._bounds_in(code, batch.take(rows), alpha)
        limits[np.flatnonzero(limits[:, 0] > limits[:, 1])] = np.inf, -np.inf
        return limits

    def _bounds_in(self, code: int, batch: Batch, alpha: Fraction) -> FloatArray:
        if batch.ratios is None:
            return self.method.bounds(batch.exog, self.groups.members[code], alpha, self.workers)
        radii = self.weighted[code].radii(batch.ratios, alpha)
        return np.column_stack(ends_at(self.method.scorer.band(batch.exog), radii))

    def steps(self, batch: Batch) -> Iterator[tuple[int, Steps]]:
        """Each row's position and contour."""
        for row, (low, high), share in self._counted(batch):
            yield row, Steps.counting(low, high, 0, 1).mapped(lambda c, f=share: f(c.astype(int)))

    def pvalues(self, batch: Batch, endog: FloatArray) -> FloatArray:
        values = np.full(len(endog), np.nan)
        for row, (low, high), share in self._counted(batch):
            values[row] = share(np.count_nonzero((low <= endog[row]) & (endog[row] <= high)))
        return values

    def verify(self, scores: FloatArray) -> None:
        """Complain if the code found at load does not repeat the saved ratios and ``scores``."""
        if self.shift is not None:
            found = self.shift.ratios(self.design.data.iloc[:PROBE_ROWS])
            if not np.allclose(found, self.design.extras["ratio"].iloc[:PROBE_ROWS], 1e-4, 0):
                raise changed_code("likelihood_ratio")
        size = np.abs(scores[np.isfinite(scores)]).max(initial=0)
        if self.options.score != "normalized":
            size = max(size, 1e-6 * np.abs(self.design.endog).max())
        if not np.allclose(self.method.scores, scores, rtol=0, atol=1e-6 * size):
            warn_of_changed_fit(self.options.model_name, "intervals")

    def _counted(self, batch: Batch) -> Iterator[tuple[int, Intervals, Callable[..., FloatArray]]]:
        """Each row's position, its intervals, and π from the number of them that hold a point."""
        with progress(len(batch.codes), "Contours") as advance:
            for code, rows in self.groups.split(batch.codes):
                (exog, _, ratios), members = batch.take(rows), self.groups.members[code]
                if ratios is None:
                    for row, ends in zip(rows, self.method.intervals(exog, members), strict=True):
                        yield row, ends, partial(rank_pvalue, n=len(members))
                        advance(1)
                    continue
                weighted = self.weighted[code]
                for row, ratio, *band in zip(
                    rows, ratios, *self.method.scorer.band(exog), strict=True
                ):
                    ends = ends_at(Band(*band), weighted.scores)
                    yield row, ends, partial(weighted.share, ratios=ratio)
                    advance(1)


def _for_a_series(doubts: list[Doubt]) -> list[Doubt]:
    """A fit on a lagged response is usually made for `track`, which assumes nothing of the rows.

    So the fit does not warn. Any doubt beside the lag is raised when a plain interval is asked for.
    """
    lag, *others = (replace(doubt, warns=False) for doubt in doubts)
    left = "One step ahead, the level is approximate if the series is stationary."
    return [replace(lag, left=left, label="approximate"), *others]


def _cv_excess(n: int, folds: int) -> float:
    """Theorem 4 of Barber, Candès, Ramdas and Tibshirani (2021); at most sqrt(2 / n)."""
    if folds == 1:
        return 1.0
    return min(2 * (1 - 1 / folds) / (n / folds + 1), (1 - folds / n) / (folds + 1))
