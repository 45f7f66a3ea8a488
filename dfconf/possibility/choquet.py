"""Choquet integrals with respect to a possibility measure."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.possibility import search

_POINTS = 2**15 + 1


def expectation_bounds(
    contour: search.Function, landmarks: FloatArray, span: tuple[float, float], g: Callable | None
) -> tuple[float, float]:
    """∫ inf g dα and ∫ sup g dα over the α-cuts of a contour of height 1."""
    if g is not None and not callable(g):
        raise InputError(f"g must be a function of y, such as np.tanh; got {g!r}.")
    gain = _quiet(g or np.asarray)
    # The tails run to the largest floats, where an unbounded g shows itself.
    points = np.union1d(landmarks, search.grid(*span, _POINTS, 1024))
    points = np.concatenate([[-np.inf], points, [np.inf]])
    gains = gain(points)
    reach = 1e3 * max(span[1] - span[0], abs(span[0]), abs(span[1]))
    undefined = np.isnan(gains) & (np.abs(points) <= min(reach, 700 + max(map(abs, span))))
    if (wrong := points[undefined][contour(points[undefined]) > 0]).size:
        raise InputError(
            f"g is NaN at y = {wrong[np.abs(wrong).argmin()]:g}. Define it wherever y is possible."
        )
    # Further out, NaN comes of overflow, as in inf - inf.
    points, gains = points[~np.isnan(gains)], gains[~np.isnan(gains)]

    def upper(sign: float) -> float:
        finite = np.isfinite(points)
        tops = search.peaks(lambda y: sign * gain(y), points[finite], sign * gains[finite])
        heights = contour(np.concatenate([points, tops]))
        order = np.argsort(-heights, kind="stable")
        best = np.fmax.accumulate(sign * np.concatenate([gains, gain(tops)])[order])
        drops = -np.diff(heights[order], append=0.0)
        with np.errstate(all="ignore"):
            return float(best[drops > 0] @ drops[drops > 0])

    return -upper(-1.0) + 0.0, upper(1.0)


def _quiet(g: Callable) -> search.Function:
    """``g`` on arrays, even if it was written for one number."""

    def one(y: float) -> Any:
        try:
            return g(np.float64(y))
        except (OverflowError, ValueError):
            return np.nan

    def gain(y: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            try:
                values = np.asarray(g(y.copy()), dtype=float)
            except (TypeError, ValueError):
                values = np.empty(0)
            if values.shape != y.shape:
                values = np.array([one(point) for point in y], dtype=float)
        if values.shape != y.shape:
            raise InputError("g must return one number for each y.")
        return values

    return gain
