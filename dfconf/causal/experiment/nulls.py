"""From a hypothesis on the coefficients to one that fixes the outcomes of every reassignment."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dfconf._numerics.fixed_effects import is_nested
from dfconf._typing import BoolArray, FloatArray
from dfconf.causal.experiment.layout import Layout

# With so many units away from the commonest treatment, a rare level cannot spoil a standard error.
_MANY = 10


@dataclass(frozen=True, eq=False)
class SharpNull:
    """To test ``contrasts @ coefficients = b``, take the coefficients as ``base + directions @ b``.

    Attributes
    ----------
    moving
        The units that are reassigned among themselves. The others keep their treatment.
    estimated
        Whether ``base`` holds estimates of what the hypothesis leaves open. The test is then
        approximate (Wu and Ding, 2021), unless its statistic does not depend on them.
    """

    contrasts: FloatArray
    base: FloatArray
    directions: FloatArray
    moving: BoolArray
    estimated: bool

    @classmethod
    def of(cls, layout: Layout, contrasts: FloatArray) -> SharpNull:
        count, width = contrasts.shape
        everyone = np.ones(len(layout.assignments.observed), dtype=bool)
        if count == width:
            return cls(contrasts, np.zeros(width), np.linalg.inv(contrasts), everyone, False)
        if count == 1 and layout.has_arms and (found := _two_arms(layout, contrasts[0])):
            return cls(contrasts, np.zeros(width), found[0][:, None], found[1], False)
        fit = layout.regression
        covariances = fit.weights @ (contrasts @ fit.weights).T
        directions = covariances @ np.linalg.inv(contrasts @ covariances)
        base = fit.estimate - directions @ (contrasts @ fit.estimate)
        return cls(contrasts, base, directions, everyone, True)

    def can_studentize(self, layout: Layout) -> bool:
        """Whether each arm has units enough for a standard error. No reassignment changes that."""
        paths = layout.assignments.observed[self.moving]
        others = len(paths) - np.bincount(paths).max()
        if not layout.studentize or others < 2 * len(self.contrasts):
            return False
        if len(layout.names) == 1 or others >= _MANY:
            return True
        counts = np.bincount(np.concatenate([np.unique(row) for row in layout.levels[paths]]))
        return bool(counts[counts > 0].min() >= 2)


def _two_arms(layout: Layout, contrast: FloatArray) -> tuple[FloatArray, BoolArray] | None:
    """If the contrast is an effect of one arm against another: its direction, and their units.

    The direction makes that effect the same for all of them. The effect in a subgroup needs only
    the subgroup's units.
    """
    treatment, assignments = layout.treatment, layout.assignments
    scales = np.abs(treatment.differences).max(axis=(0, 1))
    contrast = contrast / scales
    size = np.abs(contrast).max()
    for pair in combinations(range(len(treatment.table)), 2):
        effects = (treatment.table[pair[1]] - treatment.table[pair[0]]) / scales
        if (np.abs(contrast[~effects.any(axis=0)]) > 1e-9 * size).any():
            continue
        inverse = np.linalg.pinv(effects, 1e-10)
        direction, shares = inverse.sum(axis=1), contrast @ inverse
        if (
            np.abs(shares @ effects - contrast).max() > 1e-9 * size
            or np.abs(effects @ direction - 1).max() > 1e-9
            or abs(shares.sum()) < 1e-9 * size
        ):
            continue
        moving = np.isin(assignments.observed, pair)
        distinct, subgroups = np.unique(effects, axis=0, return_inverse=True)
        subgroups = subgroups.ravel()[treatment.patterns]
        if np.linalg.matrix_rank(distinct) == len(distinct):
            # Each subgroup has an effect of its own, so those that count for nothing can stay put.
            counted = np.abs(contrast @ np.linalg.pinv(distinct)) > 1e-9 * size
            if is_nested(assignments.units, subgroups):
                moving &= np.bincount(assignments.units, counted[subgroups]) > 0
        return direction / scales / shares.sum(), moving
    return None
