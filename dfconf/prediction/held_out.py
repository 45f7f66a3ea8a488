"""Rows that were set aside to calibrate a fitted model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dfconf._formula import Design
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import AssumptionWarning, InputError, warn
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
        if data is None:
            raise InputError("calibrate needs held-out rows, with their responses.")
        rows = design.encode(data, response=True)
        assert rows.endog is not None
        keep, labels = rows.complete, None
        if grouped or groups is not None:
            labels = read_groups(predictors_of(design, data), groups, rows.index)
            keep = keep & labels.notna().to_numpy()
            labels = labels[keep].copy()
        if not keep.any():
            raise InputError("The held-out data has no complete row.")
        inner = keep[rows.complete]
        column = groups if isinstance(groups, str) else None
        dropped = int((~keep).sum())
        return cls(rows.exog[inner], rows.endog[inner], rows.index[keep], dropped, labels, column)

    def warn_if_trained_on(self, design: Design, trained: IntArray) -> None:
        def hashes(exog: FloatArray, endog: FloatArray) -> pd.Series:
            frame = pd.DataFrame(np.column_stack([exog, endog]))
            return pd.util.hash_pandas_object(frame, index=False)

        seen = hashes(design.exog[trained], design.endog[trained])
        repeats = int(hashes(self.exog, self.endog).isin(seen).sum())
        # Discrete data repeats by chance, about as often as it does among the training rows.
        chance = seen.duplicated(keep=False).sum() / max(len(seen), 1)
        if repeats >= 5 and repeats / len(self.endog) > 0.1 + 3 * chance:
            warn(
                f"{repeats} of the {len(self.endog)} held-out rows equal rows that the model was "
                "fitted on. The guarantee needs rows that it has not seen.",
                AssumptionWarning,
            )


def predictors_of(design: Design, data: Any) -> Any:
    """A model from arrays takes its responses and predictors as (endog, exog)."""
    return data if design.formula is not None or data is None else data[1]
