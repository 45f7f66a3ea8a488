"""Rows that were set aside to calibrate a fitted model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from dfconf._formula import Design
from dfconf._results.held_out import labelled_rows
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.prediction.groups import read_groups


@dataclass(frozen=True, eq=False)
class HeldOut:
    exog: FloatArray
    endog: FloatArray
    index: pd.Index
    dropped: int
    groups: pd.Series | None
    group_column: str | None

    @classmethod
    def read(cls, design: Design, data: Any, groups: Any, grouped: bool) -> HeldOut:
        rows = labelled_rows(design, data, "calibrate")
        assert rows.endog is not None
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
        return cls(rows.exog[inner], rows.endog[inner], rows.index[keep], dropped, labels, column)


def predictors_of(design: Design, data: Any) -> Any:
    """A model from arrays takes its responses and predictors as (endog, exog)."""
    return data if design.formula is not None or data is None else data[1]
