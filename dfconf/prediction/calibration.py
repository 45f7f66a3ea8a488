"""A fitted method with its scored rows, on arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._formula import NewData, NewRows
from dfconf._guarantee import Doubt
from dfconf._inference.checks import Residuals, examined_rows, exchangeability_doubts
from dfconf._results.legacy import Model
from dfconf._runtime import progress
from dfconf._storage import PLAIN
from dfconf._typing import FloatArray, IntArray
from dfconf._usercode import changed_code
from dfconf.possibility.fuzzy import Steps
from dfconf.prediction.estimators.raw import Inputs, RawDesign, inputs_of, numbers_of
from dfconf.prediction.groups import Groups
from dfconf.prediction.held_out import SAVED_HELD_OUT, HeldOut, predictors_of, scored_inputs
from dfconf.prediction.regression.classical import Classical
from dfconf.prediction.regression.fitting import fit_method
from dfconf.prediction.regression.methods import Method, Split
from dfconf.prediction.regression.scores import Band, Trainer, ends_at
from dfconf.prediction.reopening import warn_of_changed_fit
from dfconf.prediction.shift import PROBE_ROWS, WeightedScores
from dfconf.ranks import Draws

SAVED_FIT = {"seed": PLAIN, "folds": PLAIN, "held": SAVED_HELD_OUT}


class Batch(NamedTuple):
    """Complete new rows, with their groups (-1 if missing) and any likelihood ratios."""

    exog: Inputs
    codes: IntArray
    ratios: FloatArray | None = None

    def take(self, rows: Any) -> Batch:
        ratios = None if self.ratios is None else self.ratios[rows]
        return Batch(self.exog[rows], self.codes[rows], ratios)


class Calibration:
    """With ``held`` rows, the fit's model is split-calibrated on those alone."""

    def __init__(
        self,
        trainer: Trainer,
        folds: IntArray,
        method: Method,
        workers: int | None,
        held: HeldOut | None = None,
    ) -> None:
        if held is not None:
            method = Split(method.scorer, scored_inputs(trainer.design, held), held.endog)
        self.trainer, self.design, self.options = trainer, trainer.design, trainer.options
        self.folds, self.method, self.workers, self.held = folds, method, workers, held
        self.name = "split" if held else self.options.method
        self.groups = Groups.of_fit(self.design, folds, self.options.group_column, held)
        self.shift = self.options.likelihood_ratio

    @classmethod
    def of(
        cls,
        model: Model,
        seed: int,
        folds: IntArray,
        held: HeldOut | None,
        workers: int | None = None,
        method: Method | None = None,
    ) -> Calibration:
        trainer = Trainer(model.design, model.options, Draws(seed))
        return cls(trainer, folds, method or fit_method(trainer, folds), workers, held)

    def predict(self, new: NewData | None) -> pd.Series:
        rows = self.design.encode(new)
        return rows.series(self.method.scorer.predict(rows.exog))

    def scored(self, picks: slice | IntArray) -> tuple[Batch, FloatArray, pd.Index]:
        """Some of the rows that calibrate, with their responses and labels."""
        source = self.held or self.design
        rows = picks if self.held else np.flatnonzero(self.folds >= 0)[picks]
        exog = scored_inputs(self.design, self.held) if self.held else inputs_of(self.design)
        ratios = None if self.ratios is None else self.ratios[picks]
        batch = Batch(exog[rows], self.groups.codes[picks], ratios)
        return batch, source.endog[rows], source.index[rows]

    def find_doubts(self) -> Iterable[Doubt | None]:
        picks = examined_rows(len(self.method.scores))
        (exog, _, _), endog, _ = self.scored(picks)
        whole = self.held.observed if self.held else self.design.observed[self.folds >= 0]
        observed = endog if whole is None else whole[picks]
        residuals = Residuals(
            observed, numbers_of(exog), self.method.signed_scores(exog, endog, picks)
        )
        return exchangeability_doubts(self.design, residuals, self.method.scores[picks])

    @cached_property
    def classical(self) -> Classical | None:
        return None if isinstance(self.design, RawDesign) else Classical.of(self.design)

    @cached_property
    def ratios(self) -> FloatArray | None:
        """The likelihood ratio of each row that calibrates."""
        if self.shift is None:
            return None
        if self.held:
            return self.held.ratios
        return self.design.extras["ratio"].to_numpy()[self.folds >= 0]

    @cached_property
    def _weighted(self) -> list[WeightedScores]:
        assert self.ratios is not None
        return [WeightedScores(self.method.scores[m], self.ratios[m]) for m in self.groups.members]

    @property
    def trained(self) -> IntArray:
        """The rows behind the point prediction."""
        return np.flatnonzero((self.folds < 0) | (self.options.method != "split"))

    def new_rows(
        self, new: NewData | None, groups: Any, response: bool = False
    ) -> tuple[NewRows, Batch]:
        rows, codes = self.groups.read(
            self.design, self.options.group_column, new, groups, response
        )
        if self.shift is None:
            return rows, Batch(rows.exog, codes)
        new = predictors_of(self.design, new) if response else new
        return rows, Batch(rows.exog, codes, self.shift.of_new(self.design, new, rows))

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
        radii = self._weighted[code].radii(batch.ratios, alpha)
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

    def _counted(self, batch: Batch) -> Iterator[tuple[int, Any, Callable[[Any], Any]]]:
        """Each row's position, its intervals, and π from the number of them that hold a point."""
        with progress(len(batch.codes), "Contours") as advance:
            for code, rows in self.groups.split(batch.codes):
                (exog, _, ratios), members = batch.take(rows), self.groups.members[code]
                if ratios is None:
                    for row, ends in zip(rows, self.method.intervals(exog, members), strict=True):
                        yield row, ends, partial(_rank_share, n=len(members))
                        advance(1)
                    continue
                weighted = self._weighted[code]
                for row, ratio, *band in zip(
                    rows, ratios, *self.method.scorer.band(exog), strict=True
                ):
                    ends = ends_at(Band(*band), weighted.scores)
                    yield row, ends, partial(weighted.share, ratios=ratio)
                    advance(1)


def _rank_share(counts: Any, n: int) -> Any:
    return (1 + counts) / (n + 1)
