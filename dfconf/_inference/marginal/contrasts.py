"""From combinations of a design's columns to estimable contrasts, and from those to a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._formula import Design
from dfconf._inference.marginal.predictors import Predictors
from dfconf._inference.panel import Panel
from dfconf._typing import BoolArray, FloatArray
from dfconf.exceptions import InputError

NOT_ESTIMABLE = "not estimable"
_UNBOUNDED = "too few rows or clusters for a bound"
# Absorbing effects and taking derivatives leave errors well below this.
_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Labelled quantities. The ``estimable`` ones are ``matrix @ coefficients + constants``."""

    index: pd.Index
    estimable: BoolArray
    matrix: FloatArray
    constants: FloatArray
    notes: Sequence[str]

    def table(
        self, coefficients: FloatArray, limits: FloatArray, pvalues: FloatArray | None = None
    ) -> pd.DataFrame:
        """A row for each quantity, from the ``limits`` and p-values of the rows of `matrix`."""
        found = np.column_stack([self.matrix @ coefficients, limits]) + self.constants[:, None]
        values = np.full((len(self.index), 3 + (pvalues is not None)), np.nan)
        values[self.estimable] = found if pvalues is None else np.column_stack([found, pvalues])
        columns = ["estimate", "lower", "upper", "pvalue"][: values.shape[1]]
        frame = pd.DataFrame(values, self.index, columns)
        notes = [
            "; ".join(filter(None, [note, _UNBOUNDED if endless else ""]))
            for note, endless in zip(self.notes, np.isinf(values).any(axis=1), strict=True)
        ]
        return frame.assign(note=notes) if any(notes) else frame


@dataclass(frozen=True, eq=False)
class LinearMean:
    """The mean response as a function of the coefficients, which belong to these ``columns``.

    The design's other columns were dropped as collinear, with each other or with the effects of the
    ``panel``; or they are ``unused`` in the mean, as instruments are.
    """

    design: Design
    columns: Sequence[int]
    panel: Panel | None = None
    unused: Sequence[int] = ()

    @cached_property
    def predictors(self) -> Predictors:
        return Predictors.of(self.design)

    def varied(self, name: str) -> str:
        """The column that is meant by ``name``, if its effect has coefficients."""
        if self.panel and name in self.panel.absorbed.columns:
            raise InputError(
                f"{name} is among the absorbed effects, which have no intervals. Write its terms "
                "before the | for this."
            )
        return self.predictors.column(name)

    def estimable(self, rows: FloatArray) -> BoolArray:
        """Which rows, as `Predictors.encode` lays them out, the data determine (Searle, 1971)."""
        known = np.isfinite(rows).all(axis=1)
        if len(self.columns) + len(self.unused) == len(self.design.names):
            return np.asarray(known)
        scales, null = self._null_space
        scaled = rows[:, :-1] / scales
        sizes = np.linalg.norm(scaled, axis=1)
        return np.asarray(known & (np.abs(scaled @ null).max(axis=1) <= _TOLERANCE * sizes))

    def contrasts(self, rows: FloatArray, index: pd.Index, notes: Sequence[str] = ()) -> Contrasts:
        estimable = self.estimable(rows)
        notes = [
            note if known else NOT_ESTIMABLE
            for known, note in zip(estimable, notes or [""] * len(rows), strict=True)
        ]
        kept = rows[estimable]
        if kept[:, list(self.unused)].any() and not kept[:, list(self.columns)].any():
            raise InputError("That column is an instrument, so it has no effect of its own.")
        return Contrasts(index, estimable, kept[:, list(self.columns)], kept[:, -1], notes)

    @cached_property
    def _null_space(self) -> tuple[FloatArray, FloatArray]:
        """Each column's size, and in those units the coefficients that add nothing to any mean."""
        exog, kept = self.design.exog, list(self.columns)
        dropped = sorted({*range(exog.shape[1])} - {*kept, *self.unused})
        scales = np.abs(exog).max(axis=0)
        scales[scales == 0] = 1.0
        left, effects = exog / scales, self.panel.effects if self.panel else None
        if effects is not None:
            left = effects.demean(left, overwrite=True)
        null = np.eye(exog.shape[1])[:, dropped]
        null[kept] = -np.linalg.lstsq(left[:, kept], left[:, dropped], rcond=None)[0]
        return scales, null / np.linalg.norm(null, axis=0)
