"""Finding the dates in a frame, by their type or their content and never by a column's name."""

from __future__ import annotations

import re
from typing import Any
from warnings import catch_warnings, simplefilter

import numpy as np
import pandas as pd

TIME_TYPES = pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex
_DATE_IN_DIGITS = re.compile(
    r"\s*(\d{4}-\d\d(?!\d)|\d{4}[/.]\d\d?[/.]\d|\d{4}-\d-\d|\d\d?[-/.]\d\d?[-/.]\d\d)"
)
_SAMPLED_ROWS = 20


def label_text(label: Any) -> str:
    return str(label).removesuffix(" 00:00:00")


def dated_columns(frame: pd.DataFrame) -> dict[Any, pd.Index]:
    """The columns that hold dates, periods or durations."""
    return {
        name: times
        for j, (name, dtype) in enumerate(frame.dtypes.items())
        if dtype.kind not in "biufc"
        if isinstance(times := as_times(pd.Index(frame.iloc[:, j])), TIME_TYPES)
    }


def as_times(index: pd.Index) -> pd.Index:
    """pandas' own index of times, also for Arrow's types, objects, and dates written in digits.

    Anything else comes back as it is.
    """
    if isinstance(index, TIME_TYPES) or index.empty or index.dtype.kind in "biufc":
        return index
    if index.dtype.kind in "mM":
        return (pd.DatetimeIndex if index.dtype.kind == "M" else pd.TimedeltaIndex)(index)
    sample = index[:: -(-len(index) // _SAMPLED_ROWS)].dropna().tolist()
    held = pd.api.types.infer_dtype(sample)
    if held == "period" and len({period.freq for period in sample}) == 1:
        return pd.PeriodIndex(index.astype(object))
    if held == "string":
        if 2 * sum(bool(_DATE_IN_DIGITS.match(text)) for text in sample) < len(sample):
            return index
    elif held not in ("date", "datetime", "datetime64"):
        return index
    labels, year_first = index.astype(object), str(sample[0]).strip()[:4].isdigit()
    with catch_warnings():
        # pandas warns when it guesses a format. Only the right guess gives an orderly series.
        simplefilter("ignore", UserWarning)
        readings = [
            pd.to_datetime(labels, dayfirst=first, errors="coerce", utc=True).tz_localize(None)
            for first in ((False,) if year_first else (False, True))
        ]
    times = min(readings, key=_disorder)
    return times if times.notna().mean() >= 0.5 else index


def _disorder(times: pd.DatetimeIndex) -> tuple[int, float]:
    steps = np.abs(np.diff(times.dropna().asi8)) + 1.0
    return times.isna().sum(), steps.max(initial=1) / steps.min(initial=np.inf)
