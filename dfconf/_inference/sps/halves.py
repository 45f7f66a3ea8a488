"""Half-samples: a sign pattern accepts what lies between the estimates from its two halves.

This holds for any estimator whose error is an odd function of its own half's errors. The pairwise
argument of Barber, Candès, Ramdas and Tibshirani (2021) then gives the level, at a factor of 2.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dfconf._inference.sps.acceptance import Forms, Ranges, Test
from dfconf._inference.sps.flips import SignFlips
from dfconf._typing import FloatArray


@dataclass(frozen=True, eq=False)
class HalfSampleTest(Test):
    """``refits`` gives another estimator's `HalfFits.estimates`, in place of least squares'."""

    flips: SignFlips
    directions: FloatArray
    refits: Callable[[], FloatArray] | None = None
    name = "halves"

    def estimates(self) -> FloatArray:
        """By half, pattern, response and contrast; NaN where the half cannot estimate them all."""
        halves = self.flips.halves
        estimates = self.refits() if self.refits else halves.estimates
        found = estimates.reshape(-1, estimates.shape[3]) @ self.directions.T
        found = found.reshape(*estimates.shape[:3], -1)
        found[halves.lost(self.directions)] = np.nan
        return found

    def ranges(self) -> Ranges:
        plus, minus = self.estimates()[:, :, 0, 0]
        lost = np.isnan(plus + minus)
        lower, upper = np.minimum(plus, minus), np.maximum(plus, minus)
        lower[lost], upper[lost] = -np.inf, np.inf
        return Ranges(lower, upper, 2)

    def one_sided(self, side: int) -> Ranges:
        # One side tells a pattern from its mirror image, and that of the data flips every unit.
        return Ranges.one_sided(np.append(self.estimates().ravel(), 0.0), side, 2)

    def forms(self) -> Forms:
        estimates, k = self.estimates().transpose(0, 1, 3, 2), len(self.directions)
        usable = ~np.isnan(estimates).any(axis=(0, 2, 3))
        root = np.zeros((self.flips.count, k, k))
        root[usable] = np.eye(k)
        if 1 < k < self.flips.products.d or (k > 1 and not self.refits):
            covariances = self.flips.covariances(self.directions).sum(axis=0)[usable]
            root[usable] = np.linalg.inv(np.linalg.cholesky(covariances))
        plus, minus = (np.dstack([-root, root @ np.nan_to_num(half)]) for half in estimates)
        return Forms.of_halves(plus, minus, 2)
