"""Telling from any kind of clock that a series was saved newest first.

Such clocks may repeat, wrap around or skip, so only their direction is read. Dates and years
decide before counters do, and those before the parts of a date, from the quarter down.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any, NamedTuple
from warnings import catch_warnings, simplefilter

import numpy as np
import pandas as pd

from dfconf._typing import FloatArray

_CALENDAR, _COUNTER = 0, 1
_YEARS = {"year", "yr", "yyyy", "yy", "fy", "fyear", "jahr", "anno", "año", "ano", "année", "annee"}
_STAMPS = {"date", "datetime", "timestamp", "yyyymm", "yyyymmdd", "yearmon", "yearmonth", "yearqtr"}
_COUNTERS = {"time", "t", "period", "step", "sample", "epoch", "tick", "elapsed"}
_COUNTDOWNS = {"to", "left", "remaining", "until", "till", "per", "before", "ago"}
_PARTS = [
    ({"quarter", "qtr"}, 4),
    ({"month", "mon", "mo", "mm", "mnth"}, 12),
    ({"week", "wk"}, 53),
    ({"doy", "dayofyear"}, 366),
    ({"day", "dd"}, 31),
    ({"weekday", "dow"}, 7),
    ({"hour", "hr"}, 24),
    ({"minute"}, 60),
    ({"second", "sec"}, 60),
]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_MONTH = rf"(?<![a-z])(?P<part>{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR, _JOIN = r"(?:fy ?)?(?P<year>\d{4}|\d\d)", r"[-_ /.:,']*"
_YEAR_AND_PART = [
    re.compile(pattern)
    for pattern in (
        r"(?:fy ?)?(?P<year>[12]\d{3})(?:[-_ /.:]*(?P<part>\d\d?))?",
        rf"{_YEAR}{_JOIN}(?:q|qtr|m|w|h|s|p) ?(?P<part>\d\d?)",
        rf"(?:q|qtr|m|w|h) ?(?P<part>\d\d?){_JOIN}{_YEAR}",
        rf"(?P<part>[1-4])q{_JOIN}{_YEAR}",
        r"(?P<part>\d\d?)[-/.](?P<year>[12]\d{3})",
        rf"{_MONTH}{_JOIN}{_YEAR}",
        rf"(?P<year>\d{{4}}){_JOIN}{_MONTH}",
    )
]
_DATE = re.compile(
    rf"\d[-/.]\d\d?[-/.]\d|^[12]\d{{7}}(?!\d)|\d.*{_MONTH}|^[a-z, ]{{3,}}\.? \d.*\d{{4}}"
)
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?")
# Text is slow to read. Dates are read in rows spread over the series, and cycles in its first rows.
_SPREAD_ROWS, _FIRST_ROWS = 24, 400


class _Reading(NamedTuple):
    precedence: int
    direction: int  # 1 forwards, -1 backwards, 0 neither


def backward_clock(frame: pd.DataFrame, modelled: Collection[Any]) -> tuple[str, Any, Any] | None:
    """The name and the first and last value of a clock that runs backwards, if none overrules it.

    A column of numbers that is ``modelled`` needs a clock's name to be taken for one.
    """
    clocks = [(f"The column {name!r}", name, column) for name, column in frame.items()]
    if frame.index.dtype.kind not in "iuf":
        clocks.append(("The index", frame.index.name, frame.index.to_series()))
    found = [
        (reading, what, column)
        for what, name, column in clocks
        if (reading := _read(name, column, name in modelled)) and reading.direction
    ]
    if not found:
        return None
    reading, what, column = min(found, key=lambda one: (one[0].precedence, -one[0].direction))
    first, last = column.dropna().iloc[[0, -1]]
    return (what, first, last) if reading.direction < 0 else None


def _read(name: Any, column: pd.Series, modelled: bool) -> _Reading | None:
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())
    if column.dtype.kind in "iuf":
        values = column.to_numpy(float, na_value=np.nan)
        return _read_numbers(words, values[np.isfinite(values)], modelled)
    if column.dtype.kind in "bc" or _COUNTDOWNS.intersection(words):
        return None
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        steps = np.diff(pd.Index(column.dropna()).asi8)
        return _Reading(_COUNTER if column.dtype.kind == "m" else _CALENDAR, _monotone(steps))
    spread = np.unique(np.linspace(0, len(column) - 1, _SPREAD_ROWS).astype(int))
    texts = _texts(column.iloc[spread])
    if len(texts) < 2:
        return None
    if all(re.fullmatch(r"\d+(\.0)?", text) for text in texts):
        values = pd.to_numeric(column.astype(object), errors="coerce").dropna().to_numpy(float)
        return _read_numbers(words, values, modelled)
    return _read_dates(texts) or _read_cycle(column, texts[0])


def _read_numbers(words: list[str], values: FloatArray, modelled: bool) -> _Reading | None:
    if len(values) < 2 or _COUNTDOWNS.intersection(words):
        return None
    named, alone = set(words), len(words) == 1
    if named & _YEARS and alone and 0 <= values.min() <= values.max() < 100:
        return _Reading(_CALENDAR, _monotone(_wrapped(np.diff(values), 100)))
    if alone and named & (_YEARS | _STAMPS):
        return _Reading(_CALENDAR, _monotone(np.diff(values)))
    parts = [(j, period) for j, (names, period) in enumerate(_PARTS) if named & names]
    timed = bool(parts or named & (_YEARS | _STAMPS | (_COUNTERS - {"t"})))
    if (timed or not modelled) and _like_dates(values, timed):
        return _Reading(_CALENDAR, _monotone(np.diff(values)))
    if modelled and not (timed and alone):
        return None
    if parts and values.min() >= 0 and values.max() <= parts[0][1] and not (values % 1).any():
        return _Reading(_COUNTER + 1 + parts[0][0], _cyclic(values, parts[0][1]))
    if timed or words == ["t"]:
        # A measured duration may fall too, but not in even steps.
        steps = np.diff(values)
        sizes = np.abs(steps[steps != 0])
        even = len(sizes) > 1 and np.quantile(sizes, 0.7) <= 1.2 * np.quantile(sizes, 0.1)
        return _Reading(_COUNTER, _monotone(steps) if even else 0)
    return None


def _like_dates(values: FloatArray, timed: bool) -> bool:
    """Years, yyyymm, yyyymmdd or Unix times. Without a name for it, years must also tick by one."""
    first = abs(values[0])
    if timed and any(1e9 <= first / unit < 3e9 for unit in (1, 1e3, 1e6, 1e9)):
        return True
    for unit in (1, 100, 10_000):
        if 1500 <= first / unit < 2200:
            years = values // unit
            ticks = np.abs(np.diff(years)).max() <= 1 and not (values % 1).any()
            months = values % unit * 100 // unit
            dated = unit == 1 or 1 <= months.min() <= months.max() <= 12
            plausible = 1500 <= years.min() <= years.max() < 2200
            return bool(plausible and (timed or (ticks and dated and first / unit >= 1800)))
    return False


def _texts(column: pd.Series) -> list[str]:
    return [str(value).strip().lower() for value in column.dropna().tolist()]


def _read_dates(texts: list[str]) -> _Reading | None:
    for pattern in _YEAR_AND_PART:
        matches = [match for text in texts if (match := pattern.fullmatch(text))]
        if 2 * len(matches) > len(texts):
            years = np.array([float(match["year"]) for match in matches])
            parts = [match["part"] or "0" for match in matches]
            within = np.diff([_MONTHS.index(p) if p in _MONTHS else int(p) for p in parts])
            across = _wrapped(np.diff(years), 100) if years.max() < 100 else np.diff(years)
            direction = _monotone(np.where(across != 0, across, within))
            if years.max() <= 31 and parts[0] in _MONTHS:
                # "Jan 05" may be a day as well as a year.
                months = np.array([_MONTHS.index(part) for part in parts])
                direction = direction or _cyclic(31.0 * months + years, 372)
            return _Reading(_CALENDAR, direction)
    dates = [text.upper() for text in texts if _DATE.search(text)]
    if 2 * len(dates) <= len(texts):
        return None
    directions = set()
    with catch_warnings():
        simplefilter("ignore")
        for first in (False,) if dates[0][:4].isdigit() else (False, True):
            times = pd.to_datetime(dates, dayfirst=first, format="mixed", errors="coerce", utc=True)
            directions.add(_monotone(np.diff(times.dropna().asi8)))
    return _Reading(_CALENDAR, 1 if 1 in directions else min(directions))


def _read_cycle(column: pd.Series, example: str) -> _Reading | None:
    """Names of months, quarters or weekdays, and times of day."""
    for names, part in ((["q1", "q2", "q3", "q4"], 0), (_MONTHS, 1), (_DAYS, 5)):
        if example[:3] in names:
            texts = _texts(column.iloc[:_FIRST_ROWS])
            values = np.array([names.index(text[:3]) for text in texts if text[:3] in names])
            known = len(values) == len(texts)
            return _Reading(_COUNTER + 1 + part, _cyclic(values, len(names)) if known else 0)
    if not _TIME_OF_DAY.fullmatch(example):
        return None
    seconds = [
        3600 * (int(m[1]) % 12 + 12 * (m[4] == "pm") if m[4] else int(m[1]))
        + 60 * int(m[2])
        + float(m[3] or 0)
        for text in _texts(column.iloc[:_FIRST_ROWS])
        if (m := _TIME_OF_DAY.fullmatch(text))
    ]
    return _Reading(_COUNTER + 1 + len(_PARTS), _cyclic(np.array(seconds), 86_400))


def _wrapped(steps: FloatArray, period: int) -> FloatArray:
    """Each step the short way round; half a turn counts as forwards."""
    return period / 2 - (period / 2 - steps) % period


def _monotone(steps: Any) -> int:
    return int((steps > 0).any()) - int((steps < 0).any())


def _cyclic(values: FloatArray, period: int) -> int:
    """Working hours or days wrap early, so a few steps may go against the rest."""
    steps = np.diff(values)
    if np.count_nonzero(steps) > 1 and _monotone(steps):
        return _monotone(steps)
    steps = _wrapped(steps[steps != 0], period)
    lean = np.sign(steps).mean() if len(steps) else 0.0
    regular = len(steps) > 0 and np.mean(steps == np.median(steps)) > 0.7
    return int(np.sign(lean)) if abs(lean) > 0.45 and regular else 0
