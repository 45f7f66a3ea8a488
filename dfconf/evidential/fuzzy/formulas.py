"""Closed forms for Gaussian random fuzzy numbers (Denœux, 2023), with all their limits.

Points are given as offsets from μ. Each limit is selected after the general form is evaluated, so
the floating-point warnings of the discarded values are switched off.
"""

import numpy as np
from scipy.special import erfinv, ndtr

from dfconf._typing import FloatArray

_BISECTIONS = 56


@np.errstate(all="ignore")
def contour(x: FloatArray, s: FloatArray, h: FloatArray) -> FloatArray:
    width = 1 / np.sqrt(h)
    spread = np.hypot(s, width)
    values = np.where(spread == 0, x == 0, width / spread * np.exp(-0.5 * (x / spread) ** 2))
    return np.where(h == 0, 1.0, values)


@np.errstate(all="ignore")
def plausibility(a: FloatArray, b: FloatArray, s: FloatArray, h: FloatArray) -> FloatArray:
    wide = s * np.hypot(1, s * np.sqrt(h))
    edges = contour(a, s, h) * ndtr(a / wide) + contour(b, s, h) * ndtr(-b / wide)
    values = _mass(a / s, b / s) + np.where(np.isinf(wide), 0.0, edges)
    values = np.where(s == 0, contour(np.clip(0, a, b), s, h), values)
    empty = (a == np.inf) | (b == -np.inf)
    return np.where(empty, 0.0, np.where(h == 0, 1.0, np.minimum(values, 1)))


@np.errstate(all="ignore")
def belief(a: FloatArray, b: FloatArray, s: FloatArray, h: FloatArray) -> FloatArray:
    wide = s * np.hypot(1, s * np.sqrt(h))
    middle, shift = a / 2 + b / 2, h * s * s * (b / 2 - a / 2)
    left, right = contour(a, s, h), contour(b, s, h)
    edges = left * _mass(a / wide, (middle + shift) / wide)
    edges = edges + right * _mass((middle - shift) / wide, b / wide)
    values = _mass(a / s, b / s) - np.where(np.isinf(wide), 0.0, edges)
    values = np.where(a == -np.inf, ndtr(b / s) - right * ndtr(b / wide), values)
    values = np.where(b == np.inf, ndtr(-a / s) - left * ndtr(-a / wide), values)
    outside = np.where(np.isinf(h), 0.0, np.maximum(left, right))
    values = np.where(s == 0, ((a <= 0) & (b >= 0)) * (1 - outside), values)
    values = np.where(np.isinf(wide), _mass(a / s, b / s), values)
    values = np.where((h == 0) | ((a == b) & (s > 0)), 0.0, np.clip(values, 0, 1))
    return np.where((a == -np.inf) & (b == np.inf), 1.0, values)


@np.errstate(all="ignore")
def belief_radius(level: FloatArray | float, s: FloatArray, h: FloatArray) -> FloatArray:
    """The r at which the belief of μ ± r is ``level``."""

    def parts(p: FloatArray | float) -> tuple[FloatArray, FloatArray]:
        return s * np.sqrt(2) * erfinv(p), np.sqrt(-2 * np.log1p(-p)) / np.sqrt(h)

    # The focal sets are M ± W with M and W independent. Each must fit within r, and it is enough
    # that each stays within its own quantile at the root of the level.
    limit = np.maximum(*parts(level))
    low, high = limit, np.add(*parts(np.sqrt(level)))
    ratio = s * np.sqrt(h)
    root = np.hypot(1, ratio)
    for _ in range(_BISECTIONS):
        middle = low / 2 + high / 2
        z = middle / s
        edge = np.exp(-0.5 * (z * ratio / root) ** 2) / root
        doubt = 2 * (ndtr(-z) + edge * (ndtr(z * ratio * (ratio / root)) - ndtr(-z / root)))
        short = doubt > 1 - level
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return np.where((s == 0) | np.isinf(h), limit, high)


@np.errstate(all="ignore")
def shares(first: FloatArray, second: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each precision over their sum. Two zeros, or two infinities, share equally."""
    equal = first == second
    return (
        np.where(equal, 0.5, 1 / (1 + second / first)),
        np.where(equal, 0.5, 1 / (1 + first / second)),
    )


def _mass(low: FloatArray, high: FloatArray) -> FloatArray:
    """Φ(high) − Φ(low), from the tail that keeps its digits."""
    side = np.where(low > 0, -1.0, 1.0)
    return side * (ndtr(side * high) - ndtr(side * low))
