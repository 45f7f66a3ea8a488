"""Events on the real line: closed intervals and their unions."""

from typing import Any

import numpy as np

from dfconf._checks import float_array
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.possibility.search import above, below


def interval_ends(a: Any, b: Any) -> tuple[FloatArray, FloatArray]:
    """The ends of intervals [a, b], checked and broadcast. They may be infinite."""
    low, high = float_array("a", a, finite=False), float_array("b", b, finite=False)
    try:
        low, high = np.broadcast_arrays(low, high)
    except ValueError:
        raise InputError(f"a and b have the shapes {low.shape} and {high.shape}.") from None
    if np.isnan(low).any() or np.isnan(high).any():
        raise InputError("An end of an interval is NaN. For an open side, pass -np.inf or np.inf.")
    if (backwards := low > high).any():
        raise InputError(
            f"An interval needs a ≤ b; got [{low[backwards][0]:g}, {high[backwards][0]:g}]."
        )
    return low, high


def union_ends(intervals: Any) -> tuple[FloatArray, FloatArray]:
    """The ends of the intervals in a list of (a, b) pairs, which may overlap or be empty."""
    pairs = float_array("The union", intervals, finite=False)
    if pairs.size and (pairs.ndim not in (1, 2) or pairs.shape[-1] != 2):
        raise InputError(
            f"Pass an interval as a and b, or a union as a list of (a, b) pairs; got {intervals!r}."
        )
    return interval_ends(*pairs.reshape(-1, 2).T)


def gaps(low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The complement of a union, as closed intervals of floats."""
    order = np.argsort(low)
    starts = np.concatenate([[-np.inf], above(np.maximum.accumulate(high[order]))])
    stops = np.concatenate([below(low[order]), [np.inf]])
    real = (starts <= stops) & (starts < np.inf) & (stops > -np.inf)
    return starts[real], stops[real]
