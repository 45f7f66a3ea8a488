"""Design matrices that are given as arrays rather than by a formula."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dfconf._formula.data.columns import Value
from dfconf._formula.factors import Factor
from dfconf._typing import BoolArray, FloatArray


def is_clean_matrix(values: Any, width: int) -> bool:
    plain = type(values) is np.ndarray and values.dtype == np.float64
    return plain and values.shape[1:] == (width,) and bool(np.isfinite(values).all())


def finite_floats(frame: pd.DataFrame) -> FloatArray | None:
    """The frame's values, if there is nothing in them to clean column by column."""
    if any(dtype != np.float64 for dtype in frame.dtypes.to_numpy()):
        return None
    values = frame.to_numpy()
    return values if np.isfinite(values).all() else None


def copy_rows(matrix: FloatArray, keep: BoolArray) -> FloatArray:
    return np.array(matrix if keep.all() else matrix[keep], order="F")


def stack(values: Mapping[str, Value], index: pd.Index, keep: BoolArray) -> FloatArray:
    exog = np.empty((int(keep.sum()), len(values)), order="F")
    for j, (name, value) in enumerate(values.items()):
        exog[:, j] = Factor.of(name, value, index, keep).numbers()[:, 0]
    return exog


def column_of_ones(exog: FloatArray) -> int | None:
    candidates = np.flatnonzero((exog[:8] == 1).all(axis=0))
    return next((int(j) for j in candidates if (exog[:, j] == 1).all()), None)


def default_names(exog: FloatArray) -> tuple[str, ...]:
    """statsmodels' names: const, x1, x2, ..."""
    constant = column_of_ones(exog)
    names = [f"x{j + 1}" for j in range(exog.shape[1] - (constant is not None))]
    if constant is not None:
        names.insert(constant, "const")
    return tuple(names)
