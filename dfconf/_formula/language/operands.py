"""What operators and functions need to know of their operands: type, shape and missing rows."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from dfconf._formula.data.columns import (
    Value,
    is_wide,
    refuse_numbers_as_text,
)
from dfconf._formula.functions import categories
from dfconf._formula.functions.categories import Categories
from dfconf._typing import BoolArray


def union(masks: Sequence[BoolArray | None]) -> BoolArray | None:
    present = [mask for mask in masks if mask is not None]
    return reduce(operator.or_, present) if present else None


def gaps_in(data: Any) -> BoolArray:
    gaps: Any = np.asarray(pd.isna(data))
    return gaps.any(axis=1) if gaps.ndim == 2 else gaps


def kind_of(data: object) -> str:
    return getattr(getattr(data, "dtype", None), "kind", "")


def without_categories(value: Value) -> Value:
    if not isinstance(value.data, Categories):
        return value
    data = categories.plain(value.data)
    return Value(data, union([value.missing, gaps_in(data)]))


def refuse_text(operands: Sequence[Value]) -> None:
    for value in operands:
        if (
            isinstance(value.data, pd.Series)
            and value.data.dtype == object
            and not is_wide(value.data)
        ):
            refuse_numbers_as_text(value.data, str(value.data.name))


def has_rows(data: object, n: int) -> bool:
    """Whether it is a column or a matrix with n rows."""
    arrays = pd.Series | pd.DataFrame | np.ndarray | pd.Categorical | pd.Index
    return isinstance(data, arrays) and data.ndim in (1, 2) and len(data) == n
