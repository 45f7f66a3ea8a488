"""Confidence sets on the line that may be unbounded, in pieces or empty."""

from collections.abc import Sequence

import numpy as np

from dfconf._report import numbers

_MOST_SHOWN = 4


def hull(pieces: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """That of the empty set is two NaNs."""
    return (pieces[0][0], pieces[-1][1]) if pieces else (np.nan, np.nan)


def describe_set(pieces: Sequence[tuple[float, float]]) -> str:
    if not pieces:
        return "empty"
    if list(pieces) == [(-np.inf, np.inf)]:
        return "the whole line"
    shown = ["[{}, {}]".format(*numbers(piece)) for piece in pieces]
    if len(shown) > _MOST_SHOWN:
        shown[1:-1] = [f"{len(shown) - 2} more pieces"]
    return " and ".join(shown)
