"""The ranks of conformal prediction, in exact arithmetic.

``alpha`` is a `Fraction`, from `check_alpha`: in floating point (1 - 0.44) * 25 lies above 14, and
its ceiling is one rank too high.
"""

import math
from fractions import Fraction

import numpy as np

from dfconf._typing import FloatArray


def conformal_rank(n: int, alpha: Fraction) -> int:
    """Which of n scores, counted from 1 at the smallest, bounds the next. n + 1 means none does.

    >>> conformal_rank(24, Fraction(44, 100))
    14
    """
    return math.ceil((1 - alpha) * (n + 1))


def conformal_quantile(scores: FloatArray, alpha: Fraction) -> float:
    """A bound that one more exchangeable score exceeds with probability at most ``alpha``.

    >>> conformal_quantile(np.arange(1.0, 7.0), Fraction(1, 5))
    6.0
    >>> conformal_quantile(np.arange(1.0, 6.0), Fraction(1, 10))
    inf
    """
    if np.isnan(scores).any():
        raise ValueError("a score is NaN")
    rank = conformal_rank(len(scores), alpha)
    return float(np.partition(scores, rank - 1)[rank - 1]) if rank <= len(scores) else math.inf


def rows_needed(alpha: Fraction) -> int:
    """The fewest scores whose `conformal_quantile` is finite.

    >>> rows_needed(Fraction(1, 10))
    9
    """
    return math.ceil(1 / alpha) - 1


def shortage_note(n: int, alpha: Fraction, rows: str = "calibration rows") -> str:
    """Why an interval is the whole line; empty if n scores are enough."""
    if n >= rows_needed(alpha):
        return ""
    return (
        f"The interval is the whole line: alpha={float(alpha):g} needs at least "
        f"{rows_needed(alpha):,} {rows}, and there {'is' if n == 1 else 'are'} {n:,}."
    )
