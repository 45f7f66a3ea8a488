"""The time between the rows of a series, and the labels of the rows that follow it."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfconf._formula.data.times import TIME_TYPES, as_times, dated_columns
from dfconf._typing import FloatArray

MAX_STEPS = 1_000_000
_SECONDS = ("seconds", "sec", "time_s", "t_s", "time (s)", "time [s]")
_CLOCKS = ("t", "time", *_SECONDS)
_NO_TIMES = np.empty(0), ""


class Sampling(NamedTuple):
    step: float
    unit: str
    # The time of the last row, in that unit.
    end: float


def sampling_of(times: FloatArray, unit: str) -> Sampling | None:
    """None unless there are times, and they are even."""
    steps = np.diff(times)
    if not len(steps) or not 0 < steps.max() <= 1.5 * steps.min():
        return None
    step = np.ptp(times) / len(steps)
    # Large times carry rounding, which must not show in the step.
    digits = int(np.clip(15 - np.log10(np.abs(times).max() / np.ptp(times)), 3, 12))
    return Sampling(float(f"{step:.{digits}g}"), unit, float(times[-1]))


def times_of(frame: pd.DataFrame, modelled: Collection[Any]) -> tuple[FloatArray, str]:
    """From the index, the one column of dates, or a column named like time; with their unit."""
    times = as_times(frame.index) if frame.index.nlevels == 1 else pd.RangeIndex(0)
    if not isinstance(times, TIME_TYPES):
        clocks = list(dated_columns(frame).values()) or [
            pd.Index(frame[name])
            for name in frame.columns
            if str(name).strip().lower() in _CLOCKS and name not in modelled
        ]
        if len(clocks) == 1:
            times = clocks[0]
        elif times.dtype.kind != "f" and str(times.name).lower() not in _CLOCKS:
            return _NO_TIMES
    return in_units(times)


def in_units(times: pd.Index) -> tuple[FloatArray, str]:
    """The times as numbers, and their unit."""
    times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    if times.hasnans:
        return _NO_TIMES
    if isinstance(times, TIME_TYPES):
        return times.asi8 * (pd.Timedelta(1, times.unit).value / 1e9), "s"
    if times.dtype.kind not in "iuf":
        return _NO_TIMES
    in_seconds = str(times.name).strip().lower() in _SECONDS
    return times.to_numpy(float), "s" if in_seconds else "unit of time"


def continued(index: pd.Index, steps: int) -> pd.Index:
    """The labels of the next rows; or, if they cannot be told, the horizons 1, 2, ..."""
    ahead = np.arange(1, steps + 1)
    index = as_times(index) if index.dtype.kind in "mM" else index
    if isinstance(index, pd.PeriodIndex):
        stride = index.asi8[-1] - index.asi8[-2]
        return pd.PeriodIndex([index[-1] + int(j * stride) for j in ahead], name=index.name)
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and len(index) > 2:
        if frequency := index.freq or index.inferred_freq:
            make = pd.date_range if isinstance(index, pd.DatetimeIndex) else pd.timedelta_range
            return make(index[-1], periods=steps + 1, freq=frequency, name=index.name)[1:]
    elif index.dtype.kind in "iuf":
        gaps = np.diff(index.to_numpy())
        if gaps[-1] > 0 and np.allclose(gaps, gaps[-1]):
            return pd.Index(index[-1] + gaps[-1] * ahead, name=index.name)
    return pd.Index(ahead, name="horizon")
