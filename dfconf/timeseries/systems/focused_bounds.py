"""One-at-a-time intervals for an ARX model with instruments, by focused Sign-Perturbed Sums."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import KINDS
from dfconf._inference.sps import Ranges
from dfconf._inference.sps.focused import FocusedNorm
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._typing import FloatArray
from dfconf.ranks import Level

# The instruments follow the regressors only roughly, so the other directions need more weight
# than in a regression. This is within 5% of the best for records of 150 to 3,000 rows.
_OTHERS = 0.2


@dataclass(frozen=True, eq=False)
class FocusedBounds(Bounds):
    """The norm comes from the instruments alone, whose triangular factor is ``root``.

    ``unscaled`` are the instruments that need not resemble their regressors. Any mix of those may
    be the one that informs on a contrast, so they all keep their full weight.

    If the instruments are ``centered``, they cannot tell in which direction the intercept lies, as
    that depends on the output's level. A contrast with the intercept then gets no focus.
    """

    sums: PerturbedSums
    root: FloatArray
    unscaled: list[int]
    centered: bool
    kind = KINDS["marginal"]

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return np.array([self._ranges(row).interval(level) for row in contrasts]).reshape(-1, 2)

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        return np.array([self._ranges(c).pvalue(v) for c, v in zip(contrasts, values, strict=True)])

    def _ranges(self, contrast: FloatArray) -> Ranges:
        sums, d = self.sums, len(contrast)
        lengths = np.linalg.norm(self.root, axis=0) + 1e-300
        focus = np.vstack([contrast, np.eye(d)[self.unscaled]]) / lengths
        focus = focus @ np.linalg.pinv(self.root / lengths)
        focus /= np.linalg.norm(focus, axis=1, keepdims=True) + 1e-300
        _, sizes, axes = np.linalg.svd(focus)
        weights = np.where(np.arange(d) < np.count_nonzero(sizes > 1e-8), 1.0, _OTHERS)
        if self.centered and contrast[0]:
            weights[:] = 1.0
        (direction,), (length,) = sums.directions(contrast[None])
        coordinates = np.vstack([np.linalg.svd(direction[None])[2][1:], direction])
        products = sums.products.reshape(len(sums.products), -1)
        slots = np.arange(products.shape[1]).reshape(d + 1, d + 1)
        norm = FocusedNorm(axes, weights, 1, 0.0)
        forms = norm.forms(products[1:], slots, sums.products[0], coordinates, 1)
        ranges = forms.ranges().padded(sums.rounding, 0.0)
        return ranges.moved(float(contrast @ sums.estimate), length)
