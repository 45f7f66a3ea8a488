"""Checking that the rows of a series are in order and evenly spaced."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any
from warnings import catch_warnings, simplefilter

import numpy as np
import pandas as pd

from dfconf._typing import FloatArray
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.timeseries.direction import backward_clock

_TIME_NAMES = ("date", "time", "datetime", "timestamp")
_DATE_LIKE = r"\s*(\d{4}-\d\d|\d{1,4}[-/.]\d\d?[-/.]\d)"
TIME_TYPES = pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex
_OPT_OUT = "If the rows really are consecutive steps, pass check_time=False."
# The New York exchange stayed shut for four weekdays in September 2001.
_LONGEST_CLOSURE = 4


def label_text(label: Any) -> str:
    return str(label).removesuffix(" 00:00:00")


def check_clock(frame: pd.DataFrame, holidays: bool, modelled: Collection[Any]) -> None:
    """Check the index, and also the one column of dates if the index holds no times.

    With ``holidays``, a series of weekdays may lack a few in a row, as market prices do.
    Of any other clock only the direction is checked.
    """
    if isinstance(frame.index, pd.MultiIndex):
        raise InputError(
            f"The data has a MultiIndex, so it may hold several series. Select one. {_OPT_OUT}"
        )
    index = as_times(frame.index)
    if not isinstance(index, TIME_TYPES):
        dated = dated_columns(frame)
        if len(dated) == 1:
            ((name, times),) = dated.items()
            return _check(times, f"The column {name!r}", f"sort_values({name!r})", holidays)
    if isinstance(index, TIME_TYPES) or index.dtype.kind in "iuf":
        _check(index, "The index", "sort_index()", holidays)
    if not isinstance(index, TIME_TYPES) and (backward := backward_clock(frame, modelled)):
        what, first, last = backward
        raise InputError(
            f"{what} is not sorted in time: it runs backwards, from {label_text(first)} to "
            f"{label_text(last)}. Put the oldest row first, as with "
            f"data[::-1].reset_index(drop=True). {_OPT_OUT}"
        )


def dated_columns(frame: pd.DataFrame) -> dict[Any, pd.Index]:
    return {
        name: times
        for j, (name, dtype) in enumerate(frame.dtypes.items())
        if dtype.kind in "mM" or str(name).strip().lower() in _TIME_NAMES
        if isinstance(times := as_times(pd.Index(frame.iloc[:, j])), TIME_TYPES)
    }


def as_times(index: pd.Index) -> pd.Index:
    """Dates that were read as text, or as objects, count as times."""
    if isinstance(index, TIME_TYPES) or index.empty or index.dtype.kind not in "OUMT":
        return index
    if index.inferred_type not in ("string", "date", "datetime", "datetime64"):
        return index
    if index.inferred_type == "string" and index.str.match(_DATE_LIKE, na=False).mean() < 0.5:
        return index
    year_first = str(index[0]).strip()[:4].isdigit()
    with catch_warnings():
        # pandas warns when it guesses a format. Only the right guess gives an orderly series.
        simplefilter("ignore", UserWarning)
        readings = [
            pd.to_datetime(index, dayfirst=first, errors="coerce", utc=True).tz_localize(None)
            for first in ((False,) if year_first else (False, True))
        ]
    times = min(readings, key=_disorder)
    return times if times.notna().mean() >= 0.5 else index


def _disorder(times: pd.DatetimeIndex) -> tuple[int, float]:
    steps = np.abs(np.diff(times.dropna().asi8)) + 1.0
    return times.isna().sum(), steps.max(initial=1) / steps.min(initial=np.inf)


def _check(times: pd.Index, what: str, sorter: str, holidays: bool) -> None:
    if len(times) < 2:
        return
    if times.hasnans:
        position = times.isna().argmax()
        raise InputError(f"{what} holds no readable time at position {position}. {_OPT_OUT}")
    steps, weekdays = _steps(times)

    def between(row: Any) -> str:
        return f"{label_text(times[row])} is followed by {label_text(times[row + 1])}"

    if (steps < 0).any():
        raise InputError(
            f"{what} is not sorted in time: {between((steps < 0).argmax())}. Use {sorter}. "
            f"{_OPT_OUT}"
        )
    if not steps.all():
        raise InputError(f"{what} repeats the time {label_text(times[steps.argmin()])}. {_OPT_OUT}")
    if getattr(times, "freq", None) is not None and not isinstance(times, pd.PeriodIndex):
        return
    # Months differ in length and clocks jitter, but a lost row doubles a step.
    gaps = steps > 1.5 * steps.min()
    if weekdays and holidays and gaps.any():
        gaps = steps > 1 + _LONGEST_CLOSURE
        if not gaps.any():
            warn(
                f"{what} lacks {int((steps - 1).sum()):,} weekday(s), which are taken for market "
                f"holidays: {between((steps > 1).argmax())}, for one. {_OPT_OUT}",
                InputWarning,
            )
    if gaps.any():
        raise InputError(
            f"{what} has a gap: {between(gaps.argmax())}. Closing it up would join rows that are "
            f"not neighbours in time. Fill it, or use an unbroken stretch. {_OPT_OUT}"
        )


def _steps(times: pd.Index) -> tuple[FloatArray, bool]:
    """The time from each row to the next, and whether that is counted in weekdays."""
    if not isinstance(times, TIME_TYPES):
        values = times.to_numpy(np.float64 if times.dtype.kind == "f" else np.int64)
        return np.diff(values).astype(float), False
    if isinstance(times, pd.DatetimeIndex) and (times.day_of_week < 5).all():
        days = times.tz_localize(None).to_numpy().astype("datetime64[D]")
        steps = np.busday_count(days[:-1], days[1:])
        if np.abs(steps).min() == 1:
            return steps.astype(float), True
    return np.diff(times.asi8).astype(float), False
