"""A fitted method with its scored rows, on arrays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._doubts import Residuals, examined_rows, exchangeability_doubts
from dfconf._formula import NewData, NewRows
from dfconf._guarantee import Doubt
from dfconf._runtime import progress
from dfconf._typing import FloatArray, IntArray
from dfconf.possibility.fuzzy import Steps
from dfconf.prediction.classical import Classical
from dfconf.prediction.groups import Groups
from dfconf.prediction.held_out import HeldOut, predictors_of
from dfconf.prediction.methods import Intervals, Method, Split
from dfconf.prediction.scores import Trainer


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
            method = Split(method.scorer, method.scorer.scores(held.exog, held.endog))
        self.trainer, self.design, self.options = trainer, trainer.design, trainer.options
        self.folds, self.method, self.workers, self.held = folds, method, workers, held
        self.name = "split" if held else self.options.method
        known = self.design.extras.get("groups")
        rows, column = np.flatnonzero(folds >= 0), self.options.group_column
        if held is not None:
            rows, column = np.arange(len(held.endog)), held.group_column
            same = known is not None and column == self.options.group_column
            known = pd.concat([held.groups, known]) if same else held.groups
        self.groups = Groups.of(known, rows, column)

    def predict(self, new: NewData | None) -> pd.Series:
        rows = self.design.encode(new)
        return rows.series(self.method.scorer.predict(rows.exog))

    def find_doubts(self) -> Iterable[Doubt | None]:
        source, scores = self.held or self.design, self.method.scores
        scored = np.arange(len(scores)) if self.held else np.flatnonzero(self.folds >= 0)
        picks = examined_rows(len(scores))
        endog, exog = source.endog[scored[picks]], source.exog[scored[picks]]
        values = self.method.signed_scores(exog, endog, picks)
        return exchangeability_doubts(self.design, Residuals(endog, exog, values), scores[picks])

    @cached_property
    def classical(self) -> Classical | None:
        return Classical.of(self.design)

    @property
    def trained(self) -> IntArray:
        """The rows behind the point prediction."""
        return np.flatnonzero((self.folds < 0) | (self.options.method != "split"))

    def new_rows(
        self, new: NewData | None, groups: Any, response: bool = False
    ) -> tuple[NewRows, IntArray]:
        """Encoded rows, and the group of each complete one (-1 if that is missing)."""
        rows = self.design.encode(new, response=response)
        if new is None:
            new = self.design.data
            if groups is None and self.groups.column == self.options.group_column:
                groups = self.design.extras.get("groups")
        elif response:
            new = predictors_of(self.design, new)
        return rows, self.groups.codes_for(new, groups, rows.index)[rows.complete]

    def bounds(self, exog: FloatArray, codes: IntArray, alpha: Fraction) -> FloatArray:
        limits = np.full((len(exog), 2), np.nan)
        for code, rows in self.groups.split(codes):
            members = self.groups.members[code]
            limits[rows] = self.method.bounds(exog[rows], members, alpha, self.workers)
        return limits

    def intervals(self, exog: FloatArray, codes: IntArray) -> Iterator[tuple[int, int, Intervals]]:
        """Each row's position, its number of scores, and the intervals that its contour counts."""
        with progress(len(exog), "Contours") as advance:
            for code, rows in self.groups.split(codes):
                members = self.groups.members[code]
                for row, ends in zip(rows, self.method.intervals(exog[rows], members), strict=True):
                    yield row, len(members), ends
                    advance(1)

    def steps(self, exog: FloatArray, codes: IntArray) -> Iterator[tuple[int, Steps]]:
        for row, n, (low, high) in self.intervals(exog, codes):
            yield row, Steps.counting(low, high, 1, n + 1)
