"""Plain values as JSON, with their arrays set aside.

Whatever JSON lacks is an object with one key, which names its type.
"""

import datetime
import math
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from dfconf.exceptions import InputError


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """The JSON form of ``value``. Its arrays are appended to ``arrays``."""

    def tagged(tag: str, *parts: Any) -> dict[str, Any]:
        return {tag: [encode(part, arrays) for part in parts]}

    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    match value:
        case float() if not math.isfinite(value):
            return tagged("float", repr(value))
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [encode(item, arrays) for item in value]
        case tuple():
            return tagged("tuple", *value)
        case dict():
            return tagged("dict", *map(list, value.items()))
        case np.ndarray() if value.dtype.kind in "biufmMU":
            arrays.append(value)
            return {"array": [len(arrays) - 1]}
        case np.ndarray():
            return tagged("objects", value.shape, value.ravel().tolist())
        case pd.DataFrame():
            columns = [_column(column) for _, column in value.items()]
            return tagged("frame", value.index, list(value.columns), columns)
        case pd.Series():
            return tagged("series", value.index, value.name, _column(value))
        case pd.RangeIndex():
            return tagged("range", value.start, value.stop, value.step, value.name)
        case pd.MultiIndex():
            return tagged("multi", [value.get_level_values(j) for j in range(value.nlevels)])
        case pd.Index():
            return tagged("index", _column(value), value.name)
        case pd.Categorical():
            # A level that no row has belongs to rows that the fit left out.
            used = value.remove_unused_categories()
            return tagged("categorical", used.codes, used.categories, used.ordered)
        case pd.api.extensions.ExtensionArray():
            return tagged("extension", str(value.dtype), value.astype(object).tolist())
        case _ if value is pd.NA or value is pd.NaT:
            return None
        case datetime.datetime() | np.datetime64():
            stamp = pd.Timestamp(value)
            return tagged("timestamp", stamp.isoformat())
        case datetime.date():
            return tagged("date", value.isoformat())
        case datetime.time():
            return tagged("time", value.isoformat())
        case datetime.timedelta() | np.timedelta64():
            return tagged("timedelta", pd.Timedelta(value).value)
        case pd.Period():
            return tagged("period", str(value), value.freqstr)
        case pd.Interval():
            return tagged("interval", value.left, value.right, value.closed)
        case Decimal():
            return tagged("decimal", str(value))
    raise InputError(f"A value of type {type(value).__name__} cannot be saved: {value!r}.")


def _column(values: pd.Series | pd.Index) -> Any:
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def _objects(shape: tuple[int, ...], items: list[Any]) -> np.ndarray:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _series(index: pd.Index, name: Any, values: Any) -> pd.Series:
    return pd.Series(values, index=index, name=name, dtype=values.dtype)


def _frame(index: pd.Index, names: list[Any], columns: list[Any]) -> pd.DataFrame:
    series = {name: _series(index, name, c) for name, c in zip(names, columns, strict=True)}
    return pd.DataFrame(series, index=index)


def _extension(dtype: str, items: list[Any]) -> Any:
    # pandas 2 reads "str" as NumPy's fixed-width text, and pyarrow may be absent.
    if dtype != "str" and "pyarrow" not in dtype:
        # pandas cannot read the name of every type that it writes, as with some time zones.
        with suppress(TypeError, ValueError, NotImplementedError):
            return pd.array(items, dtype=dtype)
    return pd.Series(items, dtype=None if items else object).array


_DECODERS: dict[str, Any] = {
    "float": float,
    "tuple": lambda *items: items,
    "dict": lambda *pairs: dict(pairs),
    "objects": _objects,
    "frame": _frame,
    "series": _series,
    "range": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "multi": pd.MultiIndex.from_arrays,
    "index": lambda values, name: pd.Index(values, name=name, tupleize_cols=False),
    "categorical": pd.Categorical.from_codes,
    "extension": _extension,
    "timestamp": pd.Timestamp,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timedelta": pd.Timedelta,
    "period": pd.Period,
    "interval": pd.Interval,
    "decimal": Decimal,
}


def decode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, parts),) = value.items()
    return arrays[parts[0]] if tag == "array" else _DECODERS[tag](*decode(parts, arrays))
