"""Whether counts vary more than Poisson counts do."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc

from dfconf._guarantee import Doubt
from dfconf._typing import FloatArray

# For each of two tests. A false alarm only widens the intervals.
_CHANCE = 0.01


def overdispersion(counts: FloatArray, means: FloatArray, leverages: FloatArray) -> Doubt | None:
    """The score test of Dean and Lawless (1989), and a version that weights large counts less.

    The second is Pearson's test where counts are large, and is not misled where they are small.
    """
    free = np.maximum(1 - leverages, 0.0)
    if (df := free.sum()) < 0.5:
        return None
    squares = (counts - means) ** 2
    excess = squares - counts + leverages * means

    def pvalue(weights: FloatArray) -> float:
        """From the chi-squared distribution with the same first three cumulants."""
        scaled = weights * means
        variance, third = 2 * free @ scaled**2, free @ (scaled**2 * (8 * scaled + 4 * weights))
        if not variance > 1e-12:
            return 1.0
        shape = 8 * variance**3 / third**2
        return chdtrc(shape, max(shape + weights @ excess * np.sqrt(2 * shape / variance), 0.0))

    if min(pvalue(np.ones(len(means))), pvalue(1 / (1 + means))) > _CHANCE:
        return None
    pearson = (squares / means).sum() / df
    return Doubt(
        "dispersion",
        "the counts are overdispersed",
        f"Pearson's dispersion is {pearson:.2f}, and a score test rejects at 1%",
        "A missing term can cause this too. If rows share a person or a place, name it in groups=.",
        "The intervals are widened to allow for it.",
        label="approximate",
        warns=False,
    )
