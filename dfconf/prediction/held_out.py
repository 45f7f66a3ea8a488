"""Rows that were set aside to calibrate a fitted model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from dfconf._base.held_out import labelled_rows, warn_if_trained_on
from dfconf._formula import Design, NewData, PerRow
from dfconf._formula.factors import Factor
from dfconf._storage import Context, Part, record
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError
from dfconf.prediction.estimators.raw import Inputs, RawDesign, RawRows, numbers_of
from dfconf.prediction.groups import read_groups
from dfconf.prediction.shift import Shift


@dataclass(frozen=True, eq=False)
class HeldOut:
    exog: Inputs
    endog: FloatArray
    index: pd.Index
    dropped: int
    groups: pd.Series | None
    group_column: str | None
    ratios: FloatArray | None = None
    # The response with its offset, for the checks. A file has their outcome, so it lacks this.
    observed: FloatArray | None = None

    @classmethod
    def read(
        cls,
        design: Design,
        data: NewData,
        groups: PerRow | None,
        grouped: bool,
        shift: Shift | None = None,
    ) -> HeldOut:
        rows, endog = labelled_rows(design, data, "calibrate")
        keep, labels = rows.complete, None
        if grouped or groups is not None:
            labels = read_groups(predictors_of(design, data), groups, rows.index)
            keep = keep & labels.notna().to_numpy()
            labels = labels[keep].copy()
        if not keep.any():
            raise InputError("The held-out data has no complete row with a group.")
        inner = keep[rows.complete]
        column = groups if isinstance(groups, str) else None
        dropped = int((~keep).sum())
        ratios = shift.of_new(design, predictors_of(design, data), rows)[inner] if shift else None
        exog, endog = rows.exog[inner], endog[inner]
        observed = None
        if design.encoder and rows.offset is not None:
            values = design.encoder.evaluate([design.response], data, design.frame)[0]
            response = Factor.of(design.response, values[design.response], rows.index, keep)
            observed = response.numeric_response()
        return cls(exog, endog, rows.index[keep], dropped, labels, column, ratios, observed)

    def warn_if_among(self, design: Design, trained: IntArray) -> None:
        if not (isinstance(design, RawDesign) and design.frame is None):
            seen = design.exog[trained], design.endog[trained]
            warn_if_trained_on((numbers_of(self.exog), self.endog), seen)


def _read_inputs(saved: Any, context: Context) -> Inputs:
    return RawRows(saved["raw"]) if isinstance(saved, dict) else saved


_INPUTS = Part(lambda x: {"raw": x.table} if isinstance(x, RawRows) else x, _read_inputs)
SAVED_HELD_OUT = record(HeldOut, "endog index dropped groups group_column ratios", exog=_INPUTS)


def scored_inputs(design: Design, held: HeldOut) -> Inputs:
    """A saved frame has lost the categories that no row has."""
    return RawRows(design.aligned(held.exog.table)) if isinstance(design, RawDesign) else held.exog


def predictors_of(design: Design, data: Any) -> Any:
    """A model from arrays takes its responses and predictors as (endog, exog)."""
    return data if design.formula is not None or data is None else data[1]
