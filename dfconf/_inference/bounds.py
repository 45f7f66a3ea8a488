"""Ways to bound linear combinations of the parameters. The queries are written above them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dfconf._guarantee import Guarantee, Kind
from dfconf._inference.kinds import KINDS, IntervalKind
from dfconf._typing import FloatArray
from dfconf.ranks import Level


def _least_rejecting(
    keeps: Callable[[FloatArray, float, Level], bool],
    contrasts: FloatArray,
    values: FloatArray,
    m: int,
) -> FloatArray:
    def least(contrast: FloatArray, value: float) -> int:
        low, high = 0, m
        while high - low > 1:
            q = (low + high) // 2
            low, high = (q, high) if keeps(contrast, value, Level(m, q)) else (low, q)
        return high

    return np.array(list(map(least, contrasts, values))) / m


class Bounds(ABC):
    """Intervals of one ``kind`` for the rows of ``contrasts @ θ``, and p-values that match them."""

    kind: IntervalKind

    @abstractmethod
    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        """A (lower, upper) row for each contrast."""

    def promises(self, contrasts: FloatArray) -> list[Kind]:
        """The kind of guarantee for each contrast, if the assumption holds."""
        return [self.kind.promise] * len(contrasts)

    def kind_for(self, contrasts: FloatArray, level: Level) -> IntervalKind:
        """The `kind`, if its description depends on the contrasts."""
        return self.kind

    def premise(self, stated: Guarantee, contrasts: FloatArray) -> Guarantee:
        """The assumption that these contrasts' intervals rest on, given the fit's own."""
        return stated

    def joint_premise(self, stated: Guarantee, contrasts: FloatArray) -> Guarantee:
        """The same for `joint_pvalue`."""
        return stated

    def limits(self, contrasts: FloatArray, level: Level, side: int) -> FloatArray:
        """The lower (side -1) or upper (side 1) ends of one-sided intervals.

        The usual approximations have equal tails. For the others an end of the two-sided interval
        is safe, unless a method knows better.
        """
        equal_tails = self.kind.needs and 2 * level.q < level.m
        level = Level(level.m, 2 * level.q) if equal_tails else level
        return self.intervals(contrasts, level)[:, (side + 1) // 2]

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        """For each contrast, the least q/m at which its interval leaves its value out."""

        def keeps(contrast: FloatArray, value: float, level: Level) -> bool:
            lower, upper = self.intervals(contrast[None], level)[0]
            return bool(lower <= value <= upper)

        return _least_rejecting(keeps, contrasts, values, m)

    def sided_pvalues(
        self, contrasts: FloatArray, values: FloatArray, m: int, side: int
    ) -> FloatArray:
        """The same for the one-sided intervals of `limits`."""

        def keeps(contrast: FloatArray, value: float, level: Level) -> bool:
            return bool(side * (self.limits(contrast[None], level, side)[0] - value) >= 0)

        return _least_rejecting(keeps, contrasts, values, m)

    def can_reject(self, contrasts: FloatArray, level: Level) -> bool:
        """Whether any data with this design could reject a hypothesis on these contrasts."""
        return True

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        """For all the restrictions together; unless a method knows better, by Bonferroni."""
        return min(float(self.pvalues(contrasts, values, m).min()) * len(values), 1.0)


@dataclass(frozen=True)
class ClosedForm(Bounds):
    """Bounds from a function ``(contrasts, level)``."""

    kind: IntervalKind
    function: Callable[[FloatArray, Level], FloatArray]

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return self.function(contrasts, level)


@dataclass(frozen=True)
class Bonferroni(Bounds):
    """The intervals of ``each``, for several contrasts at once."""

    each: Bounds
    kind = KINDS["simultaneous"]._replace(name="Simultaneous")

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return self.each.intervals(contrasts, level.divided(len(contrasts)))


class InUnits(Bounds):
    """Bounds on θ from those on ``θ / units``, for parameters whose squares leave the floats."""

    def __init__(self, scaled: Bounds, units: FloatArray) -> None:
        self.scaled, self.units, self.kind = scaled, units, scaled.kind

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        sizes = np.abs(contrasts * self.units).max(axis=1, keepdims=True)
        return sizes * self.scaled.intervals(contrasts * self.units / sizes, level)

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        sizes = np.abs(contrasts * self.units).max(axis=1)
        return self.scaled.pvalues(contrasts * self.units / sizes[:, None], values / sizes, m)
