"""Columns as whole numbers, on the grid that they were recorded on."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from dfconf._typing import FloatArray, IntArray

_ROUNDING = 8 * np.finfo(float).eps
_MOST_STEPS = 1e12


def on_grid(column: FloatArray, shift: bool) -> tuple[IntArray, float] | None:
    """Whole numbers and the step between them. If ``shift``, they count from the least value."""
    values, codes = np.unique(column, return_inverse=True)
    found = _whole(values, shift)
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    if (found is None or np.abs(found[0]).max() > 1e5) and (single == values).all():
        # Stata and SPSS files keep 2.66 as 2.66000008.
        found = _whole(single.astype(str).astype(float), shift) or found
    return found and (found[0][codes], found[1])


def _whole(values: FloatArray, shift: bool) -> tuple[IntArray, float] | None:
    size, offsets = np.abs(values).max(), values - shift * values[0]
    if not (span := np.abs(offsets).max()):
        return np.zeros(len(values), dtype=np.int64), 1.0
    noise = _ROUNDING * size
    scales = [10.0**digits for digits in range(10)] + [
        _denominator(offsets / span, noise / span) / span
    ]
    for scale in scales:
        whole = np.rint(offsets * scale)
        exact = np.abs(offsets * scale - whole).max() <= min(noise * scale, 1e-3)
        if exact and 0 < np.abs(whole).max() < _MOST_STEPS:
            common = np.gcd.reduce(whole.astype(np.int64))
            return whole.astype(np.int64) // common, float(common / scale)
    return None


def _denominator(ratios: FloatArray, noise: float) -> int:
    """The one that all these fractions share, as after centring or a change of unit; or 0."""
    most, common = max(int(0.03 / math.sqrt(noise)), 1), 1
    while (off := np.abs(ratios * common - np.rint(ratios * common)) > noise * common).any():
        larger = math.lcm(common, Fraction(ratios[off][0]).limit_denominator(most).denominator)
        if not common < larger <= most:
            return 0
        common = larger
    return common
