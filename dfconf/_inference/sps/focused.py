"""Sign-Perturbed Sums (Csáji, Campi and Weyer, 2015) under a norm that focuses on some contrasts.

The region is exact under any norm that is fixed from the regressors. This one gives the contrasts
the weight 1 and the other directions a small weight, so the region is thin along the contrasts.
Each perturbation accepts an ellipsoid, and the projections of those are counted.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._inference.sps.acceptance import Forms, Test
from dfconf._inference.sps.flips import SignFlips
from dfconf._native.projection import projected_forms
from dfconf._runtime import batches, ordered_map
from dfconf._typing import FloatArray, IntArray

# The weight of a direction, over the size of its leak, that makes the projection narrowest.
_WEIGHT = 2.3
# A smaller leak is rounding. Its weight must be exactly 0, or a wild group would spoil the others.
_NO_LEAK = 1e-7


@dataclass(frozen=True, eq=False)
class FocusedNorm:
    """The norm ``sum(weights * (axes @ S)²)``. The last k orthonormal axes are the contrasts.

    ``leak`` says how strongly the other coefficients enter the contrasts' perturbed sums. The
    interval is about ``sqrt(1 + leak)`` times as wide as that of least squares.
    """

    axes: FloatArray
    weights: FloatArray
    k: int
    leak: float

    @classmethod
    def of(cls, grams: FloatArray, directions: FloatArray) -> FocusedNorm:
        """``grams`` holds each unit's ``UᵀU``, for an orthonormal basis U of the regressors."""
        k, d = directions.shape
        axes, weights, leak = directions, np.ones(k), None
        # A direction may enter only through another one that leaks, so this goes on until none do.
        while len(axes) < d:
            weighted = axes * np.sqrt(weights / k)[:, None]
            moved = (grams.reshape(-1, d) @ weighted.T).T.reshape(-1, d)
            rest = np.linalg.svd(axes)[2][len(axes) :]
            variances, turn = np.linalg.eigh(rest @ (moved.T @ moved) @ rest.T)
            sizes = np.sqrt(np.maximum(variances, 0))
            leaking = sizes > _NO_LEAK
            leak = float(sizes[leaking].sum()) if leak is None else leak
            if not leaking.any():
                break
            # A later round does not widen the interval, and only has to keep it bounded.
            added = _WEIGHT * sizes if len(axes) == k else 40 * variances
            axes = np.vstack([turn.T[leaking] @ rest, axes])
            weights = np.concatenate([np.minimum(added[leaking], 1), weights])
        return cls(axes, weights, k, leak or 0.0)

    def evened(self) -> FocusedNorm | None:
        """The same with one weight for all other directions; None if theirs differ too much.

        A pattern that gives a rare level a single sign has a bounded projection only then.
        """
        others = self.weights[: -self.k]
        even = np.sqrt(np.mean(others**2)) if len(others) else 0.0
        if not len(others) or others.min() < even / 10:
            return None
        weights = np.append(np.full(len(others), even), np.ones(self.k))
        return FocusedNorm(self.axes, weights, self.k, len(others) * even / _WEIGHT)

    @property
    def is_even(self) -> bool:
        """Whether every other direction has one and the same weight."""
        others = self.weights[: -self.k]
        return len(self.axes) == self.axes.shape[1] > self.k and not np.ptp(others)

    def forms(
        self,
        sums: FloatArray,
        slots: IntArray,
        total: FloatArray,
        coordinates: FloatArray,
        workers: int | None,
    ) -> Forms:
        """For sums ``P[:d] @ (-δ, responses' weights)``, where ``δ = coordinates.T @ variables``.

        The last k variables are kept, and the others projected out.
        """
        left = self.axes * np.sqrt(self.weights)[:, None]
        (rank, d), width = coordinates.shape, slots.shape[1]
        right = np.zeros((rank + width - d, width))
        right[:rank, :d], right[rank:, d:] = -coordinates, np.eye(width - d)
        observed = left @ total[:d] @ right.T
        observed = observed.T @ observed

        def project(part: slice) -> FloatArray:
            return projected_forms(sums[part], slots, left, right, observed, rank - self.k)

        parts = batches(len(sums), 16 * max(5 * 10**6 // (16 * rank * d * width), 1))
        if len(parts) == 1:
            matrices = project(parts[0])
        else:
            matrices = np.concatenate(list(ordered_map(project, parts, workers, "Projections")))
        return Forms(matrices, self.k, 1, exact=rank == self.k)


@dataclass(frozen=True, eq=False)
class FocusedTest(Test):
    """The test under one `FocusedNorm`."""

    flips: SignFlips
    norm: FocusedNorm
    name = "focused"

    def forms(self) -> Forms:
        flips, norm = self.flips, self.norm
        # In these coordinates the observed data's form is the identity.
        coordinates = norm.axes / np.sqrt(norm.weights)[:, None]
        slots, total = flips.products.slots, flips.products.total
        return norm.forms(flips.sums, slots, total, coordinates, flips.workers)


class EvenFocusedTest(FocusedTest):
    """The same test, for one contrast e, one response and the norm ``w I + (1 - w) eeᵀ``.

    The projection then follows from the two halves' fits, which all contrasts share: about d²
    operations for each pattern in place of d³. With M and g as in `PerturbedSums`, the halves have
    the covariances ``2 (I ± M)⁻¹`` and the estimates ``±(I ± M)⁻¹ g``. Halves must rarely be
    singular, since a pattern that has such a half accepts everything.
    """

    def forms(self) -> Forms:
        direction, w = np.trim_zeros(self.norm.axes[-1], "b"), self.norm.weights[0]
        fits, pairs = self.flips.leading(len(direction)), np.outer(direction, direction).ravel()
        estimates = (fits.estimates.reshape(-1, len(direction)) @ direction).reshape(2, -1)
        variances = (fits.covariances.reshape(-1, len(pairs)) @ pairs).reshape(2, -1)
        # With A = I - M²: eᵀA⁻¹e, and eᵀA⁻¹Me over that.
        spread = (variances[0] + variances[1]) / 4
        slope = (variances[1] - variances[0]) / 4 / spread
        middle, gap = (estimates[0] + estimates[1]) / 2, (estimates[0] - estimates[1]) / 2
        # What the other directions can still do to the contrast's sum eᵀ(g - Mδ), given eᵀδ.
        room = w - (1 - w) * (spread - 1 - slope * slope * spread)
        bounded = (room > _NO_LEAK) & ~fits.singular
        gain, level = w * (1 - w) / np.where(bounded, room, 1.0), gap + slope * middle
        own = w / spread
        cross = gain * slope * level - own * middle
        constant = own * middle**2 - w * fits.separation - gain * level**2
        matrices = np.array([[own + 1 - w - gain * slope**2, cross], [cross, constant]]) * bounded
        return Forms(matrices.transpose(2, 0, 1), 1, 1)
