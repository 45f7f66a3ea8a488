"""Intervals and a region that hold both a fit's own and those that allow for dependence.

They keep the fit's guarantee whenever the errors are independent after all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dfconf._guarantee import Guarantee
from dfconf._inference.bounds import Bounds
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.kinds import IntervalKind
from dfconf._inference.regions.least_squares import LeastSquaresRegion
from dfconf._inference.sps.joint import LeastSquaresFit
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Level, RankSettings


@dataclass(frozen=True, eq=False)
class Widened(Bounds):
    """The hull of several bounds, and the largest of their p-values. The first gives the label."""

    parts: Sequence[Bounds]

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", self.parts[0].kind)

    def kind_for(self, contrasts: FloatArray, level: Level) -> IntervalKind:
        return self.parts[0].kind_for(contrasts, level)

    def premise(self, stated: Guarantee, contrasts: FloatArray) -> Guarantee:
        return self.parts[0].premise(stated, contrasts)

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        ends = np.array([part.intervals(contrasts, level) for part in self.parts])
        return np.column_stack([ends[:, :, 0].min(axis=0), ends[:, :, 1].max(axis=0)])

    def limits(self, contrasts: FloatArray, level: Level, side: int) -> FloatArray:
        ends = [side * part.limits(contrasts, level, side) for part in self.parts]
        return side * np.max(ends, axis=0)

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        return np.max([part.pvalues(contrasts, values, m) for part in self.parts], axis=0)

    def sided_pvalues(
        self, contrasts: FloatArray, values: FloatArray, m: int, side: int
    ) -> FloatArray:
        return np.max([p.sided_pvalues(contrasts, values, m, side) for p in self.parts], axis=0)

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        return max(part.joint_pvalue(contrasts, values, m) for part in self.parts)

    def can_reject(self, contrasts: FloatArray, level: Level) -> bool:
        return all(part.can_reject(contrasts, level) for part in self.parts)


def widened(parts: Sequence[Bounds]) -> Bounds:
    return parts[0] if len(parts) == 1 else Widened(parts)


class WidenedRegion(LeastSquaresRegion):
    """The union of the regions of several ``fits``. It is drawn as the last of them."""

    def __init__(self, fits: Sequence[LeastSquaresFit], settings: RankSettings) -> None:
        super().__init__(fits[-1], settings)
        self._parts = [LeastSquaresRegion(fit, settings) for fit in fits]

    def ranks(self, candidates: FloatArray) -> IntArray:
        return np.min([part.ranks(candidates) for part in self._parts], axis=0)

    def outer_ellipsoid(self, level: Level, solver: str, premise: Guarantee) -> Ellipsoid:
        found = (part.outer_ellipsoid(level, solver, premise) for part in self._parts)
        return max(found, key=lambda ellipsoid: ellipsoid.log_volume)
