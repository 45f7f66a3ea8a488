"""A regressor that is the response of another row, and so depends on the noise."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from dfconf._formula import Design
from dfconf._guarantee import Doubt
from dfconf._inference.checks.order import is_clock
from dfconf._inference.checks.residuals import examined_rows
from dfconf._typing import FloatArray, IntArray

_LAGGING = re.compile(r"\b(shift|diff|lag\w*|roll|rolling|pct_change|ewm|expanding)\s*\(")
_LONGEST = 24
_GLIMPSE = 64
# In a panel of three periods, the first one dropped, half of the lags are among the responses.
_LEAST_SHARE = 0.35
_ARX = "For one series use dfconf.arx, which is exact for such models; otherwise leave the lag out."


def lagged_response(design: Design, remedy: str = _ARX) -> Doubt | None:
    for name, evidence in _lags(design):
        return Doubt(
            "lag",
            f"{name} is a lag of the response, so it depends on the errors",
            evidence,
            remedy,
            "The intervals are not valid, and with a dummy for each unit the estimate is biased.",
        )
    return None


def unit_codes(design: Design, exog: FloatArray) -> dict[str, FloatArray]:
    """For each factor of the model, a number that tells its levels apart in these rows."""
    levels = design.encoder.coding.levels if design.encoder else {}
    spans = {code: design.terms[code] for code in levels if code in design.terms}
    return {
        code: (exog[:, start:stop] @ np.sqrt(np.arange(2, 2 + stop - start) * np.pi)).round(9)
        for code, (start, stop) in spans.items()
        if stop - start > 1
    }


def _lags(design: Design) -> Iterator[tuple[str, str]]:
    rows, encoder = examined_rows(design.nobs), design.encoder
    names, columns, responses = list(design.names), design.exog[rows], [design.endog]
    responses += [] if design.offset is None else [design.observed]
    codes = [design.response, *encoder.formula.factors] if encoder else []
    computed = [code for code in codes if not code.isidentifier()]
    if encoder and computed:
        own = encoder.columns_of([design.response])
        for code in codes[1:]:
            if _LAGGING.search(code + design.response) and set(own) & {*encoder.columns_of([code])}:
                yield code, "the formula says so"
        # A transform on one side only would hide the match.
        raw = _numbers(design, [*own, *encoder.columns_of(computed)])
        responses += [raw.pop(name) for name in own if name in raw]
        names += raw
        columns = np.column_stack([columns, *(column[rows] for column in raw.values())])
    glimpse = columns[:: 1 + len(columns) // _GLIMPSE]
    varies = (columns != columns[:1]).any(axis=0)
    for response in responses:
        ordered = np.sort(response)
        for j in np.flatnonzero(varies & (_among(glimpse, ordered).mean(axis=0) >= _LEAST_SHARE)):
            x, y = columns[:, j], response[rows]
            evidence = _by_value(x, y, ordered)
            if evidence := evidence or _by_position(x, y, lambda: unit_codes(design, columns)):
                yield names[j], evidence


def _numbers(design: Design, names: list[str]) -> dict[str, FloatArray]:
    frame = {} if design.frame is None else design.frame
    columns = {name: frame[name] for name in names if name in frame}
    numeric = {name: c for name, c in columns.items() if c.dtype.kind in "bif"}
    return {name: c.to_numpy(float, na_value=np.nan) for name, c in numeric.items()}


def _among(values: FloatArray, ordered: FloatArray, tolerance: float = 0.0) -> np.ndarray:
    found = ordered.take(ordered.searchsorted(values - tolerance), mode="clip")
    return np.abs(found - values) <= tolerance


def _by_value(x: FloatArray, y: FloatArray, ordered: FloatArray) -> str:
    """Finely measured values do not recur by chance, so the order of the rows is not needed."""
    gaps = np.diff(ordered)
    distinct = np.unique(x[x != y])
    if len(distinct) < max(5, len(x) / 4) or np.count_nonzero(gaps) < 0.8 * len(gaps):
        return ""
    share, grid = _among(distinct, ordered).mean(), gaps[gaps > 0].min()
    # On a crowded grid, as of ranks or years, the next value is as likely to be found.
    chance = _among(distinct + grid, ordered, grid / 100).mean()
    enough = share * len(distinct) >= 12 or (share == 1 and grid < 1e-3 * np.ptp(ordered) / len(x))
    clear = enough and share >= _LEAST_SHARE + 2 * chance
    return f"{share:.0%} of its values are the responses of other rows" if clear else ""


def _by_position(
    x: FloatArray, y: FloatArray, units: Callable[[], Mapping[str, FloatArray]]
) -> str:
    n = len(x)
    chance = min(0.5, 1.5 * np.unique(y, return_counts=True)[1].max() / n)

    def copies(values: FloatArray, own: FloatArray, other: FloatArray) -> IntArray:
        """Which columns of ``other`` the values repeat. Sorting by y makes them repeat ``own``."""
        match, differs = values == other, (own != other) & ~np.isnan(other)
        hits, tries = (match & differs).sum(axis=0), differs.sum(axis=0)
        rest = (match & ~differs).sum(axis=0) >= 0.75 * (own == other).sum(axis=0) - 2
        z = (hits - chance * tries) / np.sqrt(chance * (1 - chance) * (tries + 1))
        return np.flatnonzero(rest & (hits >= 0.7 * tries) & (hits >= 6) & (z > 4.2))

    head = min(n, 512)
    padded = np.concatenate([np.full(_LONGEST, np.nan), y[:head], np.full(_LONGEST, np.nan)])
    shifted = np.lib.stride_tricks.sliding_window_view(padded, 2 * _LONGEST + 1)
    found = copies(x[:head, None], y[:head, None], shifted) - _LONGEST
    if len(found) and not is_clock(x):
        lag = found[np.abs(found).argmin()]
        return f"it repeats the response {abs(lag)} row(s) {'up' if lag < 0 else 'down'}"
    for name, codes in units().items():
        order = np.argsort(codes, kind="stable")
        for lag in (1, -1, 2, -2):
            rows = np.roll(order, lag)
            other = np.where(codes[rows] == codes[order], y[rows], np.nan)
            if len(copies(x[order, None], y[order, None], other[:, None])):
                return f"it repeats the response of a neighbouring row within {name}"
    return ""
