"""Checking that the rows of a series are in order and evenly spaced."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from dfconf._formula.data.times import TIME_TYPES, as_times, dated_columns, label_text
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError, InputWarning, warn

_OPT_OUT = "If the rows really are consecutive steps, pass check_time=False."
# Shanghai and Tokyo have shut for six weekdays in a row, and for under a tenth of them in a year.
_LONGEST_CLOSURE = 6
_HOLIDAY_SHARE = 0.1


def check_clock(frame: pd.DataFrame, holidays: bool) -> None:
    """Check an index of times, or else the one column of dates, or else an index of numbers.

    Of several columns of dates, one must be in order. With ``holidays``, a series of weekdays may
    lack a few in a row, as market prices do.
    """
    if isinstance(frame.index, pd.MultiIndex):
        raise InputError(
            f"The data has a MultiIndex, so it may hold several series. Select one. {_OPT_OUT}"
        )
    index = _read_clock(frame.index)
    columns = {} if isinstance(index, TIME_TYPES) else dated_columns(frame)
    # One date in every row, such as that of the download, tells nothing.
    dated = {name: times for name, times in columns.items() if times.nunique() > 1}
    if len(dated) == 1:
        return check_column(*dated.popitem(), holidays)
    if dated and not any(times.dropna().is_monotonic_increasing for times in dated.values()):
        check_column(*next((name, times.dropna()) for name, times in dated.items()), holidays)
    if isinstance(index, TIME_TYPES) or index.dtype.kind in "iuf":
        _check(index, "The index", "sort_index()", holidays)


def check_column(name: Any, values: pd.Index, holidays: bool) -> None:
    """Check a column that is known to be the clock."""
    times = _read_clock(values)
    if not isinstance(times, TIME_TYPES) and times.dtype.kind not in "iuf":
        raise InputError(
            f"The column {name!r} must hold numbers, dates or periods to be the time; it begins "
            f"with {values[0]!r}. Convert it with pd.to_datetime."
        )
    _check(times, f"The column {name!r}", f"sort_values({name!r})", holidays)


def _read_clock(labels: pd.Index) -> pd.Index:
    """Here other text with a year counts too, if pandas reads all of it: Jan 2000, or 2000Q1."""
    times = as_times(labels)
    if times.inferred_type == "string" and times.str.contains(r"\d{4}", na=False).all():
        with suppress(ValueError):
            if times.str.contains(r"Q[1-4]").all():
                return pd.PeriodIndex(times, freq="Q")
            return pd.to_datetime(times, format="mixed")
    return times


def _check(times: pd.Index, what: str, sorter: str, holidays: bool) -> None:
    if len(times) < 2:
        return
    if times.hasnans:
        position = times.isna().argmax()
        raise InputError(f"{what} holds no readable time at position {position}. {_OPT_OUT}")
    steps, weekdays = _steps(times)

    def between(row: np.intp) -> str:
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
        absent = int((steps - 1).sum())
        if not gaps.any() and absent > 2 * _LONGEST_CLOSURE + _HOLIDAY_SHARE * len(times):
            warn(
                f"{what} lacks {absent:,} weekdays, too many for market holidays: "
                f"{between((steps > 1).argmax())}, for one. {_OPT_OUT}",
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
