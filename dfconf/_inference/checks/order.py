"""What the order of the rows can tell. A file that was sorted shows nothing of time."""

import numpy as np

from dfconf._typing import BoolArray, FloatArray


def sorted_by_response(steps: FloatArray, fitted_steps: FloatArray) -> bool:
    """Whether these steps of y between neighbours are those of a file sorted by y.

    It may be sorted within groups: then the few steps back are long, where a growing series takes
    short ones. If the fitted values climb too, the order follows x, and is harmless.
    """
    sign = 1 if np.count_nonzero(steps > 0) >= np.count_nonzero(steps < 0) else -1
    back, ahead = -(sign * steps)[sign * steps < 0], (sign * steps)[sign * steps > 0]
    share = len(back) / len(steps)
    if share > 0.26 or (share > 0.05 and np.median(back) < 2 * np.median(ahead)):
        return False
    return bool(np.mean(sign * fitted_steps > 1e-9 * np.abs(steps)) < 0.75)


def drifting(exog: FloatArray) -> BoolArray:
    """The columns whose neighbouring values are clearly alike."""
    scaled = exog - exog.mean(axis=0)
    scaled /= np.abs(scaled).max(axis=0) + 1e-300
    chance = min(0.8, max(1 - 2.5 / np.sqrt(len(exog)), 0.4))
    return np.square(np.diff(scaled, axis=0)).sum(0) < 2 * chance * np.square(scaled).sum(0)


def is_clock(column: FloatArray) -> bool:
    """Whether a column moves in about equal steps, as times do. Weekends are allowed for."""
    steps = np.diff(column) * np.sign(column[-1] - column[0])
    typical = np.median(steps)
    return bool(typical > 0 and np.mean(np.abs(steps / typical - 1) < 0.2) > 0.7)


def sorted_by_predictor(exog: FloatArray) -> bool:
    """Whether the rows were sorted by a column that is no clock."""
    steps = np.diff(exog, axis=0)
    turns = np.minimum((steps > 0).sum(axis=0), (steps < 0).sum(axis=0))
    ordered = np.flatnonzero(turns <= 0.05 * len(steps))
    ordered = ordered[drifting(exog[:, ordered])]
    return len(ordered) > 0 and not any(is_clock(exog[:, j]) for j in ordered)
