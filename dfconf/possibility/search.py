"""Points at which to look at a function of one variable, and ways to sharpen them."""

from collections.abc import Callable

import numpy as np

from dfconf._typing import BoolArray, FloatArray

Function = Callable[[FloatArray], FloatArray]

_MOST_PEAKS = 256
_ZOOM = np.linspace(0, 1, 17)


def above(y: FloatArray) -> FloatArray:
    """The next floats. With them an open end becomes a closed one."""
    with np.errstate(all="ignore"):
        return np.nextafter(y, np.inf)


def below(y: FloatArray) -> FloatArray:
    with np.errstate(all="ignore"):
        return np.nextafter(y, -np.inf)


def grid(low: float, high: float, points: int, doublings: int) -> FloatArray:
    """Even steps from ``low`` to ``high``, and growing steps on both sides of them."""
    width = high - low or abs(high) or 1.0
    with np.errstate(over="ignore"):
        steps = width * np.exp2(np.arange(-10, doublings, 1 / 16))
        spread = np.concatenate([low - steps, np.linspace(low, high, points), high + steps])
    return np.unique(spread[np.isfinite(spread)])


def peaks(function: Function, points: FloatArray, values: FloatArray) -> FloatArray:
    """Where the highest local maxima among sorted points lie, to about machine precision."""
    left, middle, right = values[:-2], values[1:-1], values[2:]
    tops = np.flatnonzero((middle >= np.maximum(left, right)) & (middle > np.minimum(left, right)))
    tops = tops[np.argsort(-middle[tops], kind="stable")[:_MOST_PEAKS]]
    best, low, high = points[tops + 1], points[tops], points[tops + 2]
    rows = np.arange(len(tops))
    for _ in range(18 if len(tops) else 0):
        trials = low[:, None] * (1 - _ZOOM) + high[:, None] * _ZOOM
        heights = function(trials.ravel()).reshape(trials.shape)
        top = np.where(np.isnan(heights), -np.inf, heights).argmax(axis=1)
        best = trials[rows, top]
        low = trials[rows, np.maximum(top - 1, 0)]
        high = trials[rows, np.minimum(top + 1, len(_ZOOM) - 1)]
    return best


def last_inside(
    holds: Callable[[FloatArray], BoolArray], inside: FloatArray, outside: FloatArray
) -> FloatArray:
    """Bisect between points where a condition holds and points where it does not."""
    for _ in range(100):
        middle = inside / 2 + outside / 2
        if ((middle == inside) | (middle == outside)).all():
            break
        kept = holds(middle)
        inside, outside = np.where(kept, middle, inside), np.where(kept, outside, middle)
    return inside
