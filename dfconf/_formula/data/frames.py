"""The tables and columns of other libraries, and plain lists, as pandas objects.

Left to itself, pandas makes floats of integers that have a gap, which merges ids above 2^53.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dfconf.exceptions import InputError


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "npartitions")


def holds_integers(values: Any) -> bool:
    """Whether a list or an object column has nothing but integers and gaps."""
    column = pd.Series(values, dtype=object)
    return pd.api.types.infer_dtype(column[column.notna()]) == "integer"


def as_series(values: Any) -> pd.Series:
    if hasattr(values, "to_pandas"):
        return _with_integers(_converted(values))
    if isinstance(values, list | tuple):
        return _with_integers(pd.Series(values, dtype=object), infer=True)
    return pd.Series(values)


def as_frame(data: Any, name: str = "data") -> pd.DataFrame:
    """A pandas frame from a frame of another library, a dict, a record array or one row."""
    if isinstance(data, pd.DataFrame):
        if isinstance(data.columns, pd.MultiIndex):
            raise InputError(f"{name} has several header rows. Give each column one name.")
        return data
    if is_dask(data):
        raise InputError(f"{name} must be in memory here: call .compute() on the Dask frame.")
    if hasattr(data, "to_pandas"):
        return _by_column(as_frame(_converted(data), name), infer=False)
    if isinstance(data, pd.Series):
        return data.to_frame().T.infer_objects()
    if isinstance(data, Mapping) and all(np.ndim(v) == 0 for v in data.values()):
        data = [data]
    if isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        return _by_column(pd.DataFrame(data, dtype=object), infer=True)
    if isinstance(data, Mapping):
        data = {label: _dict_column(values) for label, values in data.items()}
    elif not getattr(data, "dtype", np.dtype(float)).names:
        raise InputError(f"{name} must be a DataFrame or a dict; got {type(data).__name__}.")
    try:
        return pd.DataFrame(data)
    except ValueError as error:
        raise InputError(f"{name} cannot be made a DataFrame: {error}.") from None


def without_arrow(column: pd.Series) -> pd.Series:
    """Arrow's dictionaries and times as pandas' own, which it can order and subtract."""
    dtype = column.dtype
    if not isinstance(dtype, pd.ArrowDtype):
        return column
    if dtype.kind not in "mM" and not hasattr(dtype.pyarrow_dtype, "ordered"):
        return column
    native = _with_integers(column.array.__arrow_array__().to_pandas(date_as_object=False))
    return native.set_axis(column.index).rename(column.name)


def _converted(data: Any) -> Any:
    through_arrow = type(data).__module__.partition(".")[0] in ("polars", "pyarrow")
    return data.to_pandas(integer_object_nulls=True) if through_arrow else data.to_pandas()


def _dict_column(values: Any) -> Any:
    convertible = isinstance(values, list | tuple) or hasattr(values, "to_pandas")
    return as_series(values).array if convertible else values


def _by_column(frame: pd.DataFrame, infer: bool) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            frame.isetitem(j, _with_integers(frame.iloc[:, j], infer))
    return frame


def _with_integers(column: pd.Series, infer: bool = False) -> pd.Series:
    # Other libraries list unordered levels as they met them, which would move the baseline.
    if getattr(column.dtype, "ordered", None) is False:
        categories = column.cat.categories.to_numpy(dtype=object)
        values = np.append(categories, np.array([None]))[column.cat.codes.to_numpy()]
        column = pd.Series(values, index=column.index, name=column.name, dtype=object)
        infer = categories.size > 0 and not isinstance(categories[0], str)
    if column.dtype != object:
        return column
    if not (column.hasnans and holds_integers(column)):
        return pd.Series(column.tolist(), column.index, name=column.name) if infer else column
    return column if column.dropna().abs().max() >= 2**63 else column.astype("Int64")
