"""The conformal calibration, for numbers and classes alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from fractions import Fraction
from typing import Generic, NamedTuple

import numpy as np
import pandas as pd

from dfconf._base.model import Model
from dfconf._caching import cached_property
from dfconf._formula import Design, NewData, NewRows, PerRow
from dfconf._guarantee import Doubt, Guarantee
from dfconf._storage import PLAIN
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.prediction.estimators.raw import Inputs, inputs_of, rows_of
from dfconf.prediction.groups import Groups
from dfconf.prediction.guarantee import Coverage
from dfconf.prediction.held_out import SAVED_HELD_OUT, HeldOut, predictors_of, scored_inputs
from dfconf.prediction.options import AnyOptions
from dfconf.prediction.shift import Shift, WeightedScores

SAVED_FIT = {"seed": PLAIN, "folds": PLAIN, "held": SAVED_HELD_OUT}


class Batch(NamedTuple):
    """Complete new rows, with their groups (-1 if missing) and any likelihood ratios."""

    exog: Inputs
    codes: IntArray
    ratios: FloatArray | None = None

    def take(self, rows: IntArray | BoolArray) -> Batch:
        ratios = None if self.ratios is None else self.ratios[rows]
        return Batch(self.exog[rows], self.codes[rows], ratios)


def rank_pvalue(counts: IntArray, n: int) -> FloatArray:
    """The conformal p-value of a candidate whose score ``counts`` of the n scores reach."""
    return (1 + counts) / (n + 1)


class Calibration(ABC, Generic[AnyOptions]):
    """The rows that calibrate, with their groups and their weights under a shift.

    They are the ``held`` rows, or else those of the design whose fold is not -1. A subclass fits
    the model and sets their ``scores``. ``trained`` are the rows behind the point prediction.
    """

    scores: FloatArray

    def __init__(
        self,
        model: Model[AnyOptions],
        seed: int,
        folds: IntArray,
        held: HeldOut | None,
        shift: Shift | None = None,
    ) -> None:
        design = self.design = model.design
        self.options, self.seed, self.folds = model.options, seed, folds
        self.held, self.shift, self.trained = held, shift, np.flatnonzero(folds < 0)
        self._rows = np.arange(len(held.endog)) if held else np.flatnonzero(folds >= 0)
        known, column = design.extras.get("groups"), self.options.group_column
        self.ratios: FloatArray | None = None
        if held:
            same = known is not None and held.group_column == column
            known = pd.concat([held.groups, known]) if same else held.groups
            column, self.ratios = held.group_column, held.ratios
        elif shift:
            self.ratios = design.extras["ratio"].to_numpy()[self._rows]
        self.groups = Groups.of(known, self._rows, column)

    @property
    def index(self) -> pd.Index:
        return (self.held or self.design).index[self._rows]

    @property
    def endog(self) -> FloatArray:
        return (self.held or self.design).endog[self._rows]

    def inputs(self) -> Inputs:
        if self.held:
            return scored_inputs(self.design, self.held)
        return rows_of(self.design, self._rows)

    def scored(self, picks: slice | IntArray) -> tuple[Batch, FloatArray, pd.Index]:
        """Some of the rows that calibrate, with their responses and labels."""
        source, rows = self.held or self.design, self._rows[picks]
        exog = self.inputs() if self.held else inputs_of(self.design)
        ratios = None if self.ratios is None else self.ratios[picks]
        batch = Batch(exog[rows], self.groups.codes[picks], ratios)
        return batch, source.endog[rows], source.index[rows]

    @cached_property
    def weighted(self) -> list[WeightedScores]:
        """Under a shift, the weighted scores of each group."""
        if self.ratios is None:
            return []
        return [WeightedScores(self.scores[m], self.ratios[m]) for m in self.groups.members]

    def encode(
        self, new: NewData | None, strata: PerRow | None, response: bool = False
    ) -> tuple[NewRows, IntArray]:
        """New rows, and the group of each complete one (-1 if that is missing)."""
        rows = self.design.encode(new, response=response)
        if new is None and self.groups.labels is not None:
            new = self.design.data
            if strata is None and self.groups.column == self.options.group_column:
                strata = self.design.extras.get("groups")
        elif response:
            new = predictors_of(self.design, new)
        return rows, self.groups.codes_for(new, strata, rows.index)[rows.complete]

    def read(
        self, new: NewData | None, strata: PerRow | None, response: bool = False
    ) -> tuple[NewRows, Batch]:
        """As `encode`, with any likelihood ratios."""
        rows, codes = self.encode(new, strata, response)
        if self.shift is None:
            return rows, Batch(rows.exog, codes)
        new = predictors_of(self.design, new) if response else new
        return rows, Batch(rows.exog, codes, self.shift.of_new(self.design, new, rows))

    def held_out(self, design: Design, data: NewData, strata: PerRow | None) -> HeldOut:
        """Fresh rows to calibrate the same model. The ``design`` may have gained classes."""
        source = self.groups.column if strata is None else strata
        held = HeldOut.read(design, data, source, self.groups.labels is not None, self.shift)
        held.warn_if_among(design, self.trained)
        return held

    def guarantee(self, doubts: tuple[Doubt, ...]) -> Guarantee:
        return self.coverage(doubts).at(Fraction(1, 10))

    @abstractmethod
    def coverage(self, doubts: tuple[Doubt, ...]) -> Coverage:
        """What is guaranteed, at any level."""

    @abstractmethod
    def pvalues(self, batch: Batch, endog: FloatArray) -> FloatArray:
        """π(y | x) of each row."""

    @abstractmethod
    def find_doubts(self) -> Iterable[Doubt | None]:
        """The outcome of each check that the rows are exchangeable."""

    @abstractmethod
    def verify(self, scores: FloatArray) -> None:
        """Complain if the code found at load does not repeat the saved ``scores``."""
