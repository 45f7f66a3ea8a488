"""Counts that scatter far more than independent trials can."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc

from dfconf._guarantee import Doubt
from dfconf._typing import FloatArray
from dfconf.discrete.likelihood.patterns import Patterns

_LEAST_EXPECTED, _LEAST_RATIO, _CHANCE = 3.0, 2.0, 1e-4


def overdispersion(rows: Patterns, chances: FloatArray) -> Doubt | None:
    """Pearson's statistic, on the rows in which both outcomes are expected several times."""
    expected = rows.trials * chances
    large = np.minimum(expected, rows.trials - expected) >= _LEAST_EXPECTED
    intercepts = 0 if rows.strata is None else len(np.unique(rows.strata[large]))
    df = int(large.sum()) - rows.exog.shape[1] - intercepts
    if df < 1:
        return None
    pearson = ((rows.events - expected)[large] ** 2 / (expected * (1 - chances))[large]).sum()
    # Charging the statistic for every parameter would be too eager, so its tail counts all rows.
    if pearson < _LEAST_RATIO * df or chdtrc(large.sum(), pearson) > _CHANCE:
        return None
    return Doubt(
        "dispersion",
        "the counts scatter more than independent trials of this model would",
        f"Pearson's statistic is {pearson:.0f} on {df} degrees of freedom",
        "Add the terms or interactions that are missing. If trials share a litter, plot or "
        "person, name that column in groups=.",
        "The intervals are probably too short.",
    )
