"""The usual approximate interval: an estimate, give or take a multiple of its standard error."""

import numpy as np
from scipy.special import stdtr, stdtrit

from dfconf._typing import FloatArray
from dfconf.ranks import Level


def wald_intervals(
    estimates: FloatArray, errors: FloatArray, level: Level, df: float = np.inf
) -> FloatArray:
    """A (lower, upper) row for each estimate; with a finite ``df``, from Student's t."""
    half = -stdtrit(df, level.alpha / 2) * errors
    return np.column_stack([estimates - half, estimates + half])


def wald_pvalues(differences: FloatArray, errors: FloatArray, df: float = np.inf) -> FloatArray:
    """The matching p-values, for estimates that differ so much from their hypotheses."""
    return 2 * stdtr(df, -np.abs(differences) / (errors + 1e-300))
