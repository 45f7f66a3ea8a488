"""Ways to bound linear combinations of the parameters. The queries are written above them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dfconf._guarantee import Kind
from dfconf._results.kinds import IntervalKind
from dfconf._typing import FloatArray
from dfconf.ranks import Level


class Bounds(ABC):
    """Intervals of one ``kind`` for the rows of ``contrasts @ θ``, and p-values that match them."""

    kind: IntervalKind

    @abstractmethod
    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        """A (lower, upper) row for each contrast."""

    def promises(self, contrasts: FloatArray) -> list[Kind]:
        """The kind of guarantee for each contrast, if the assumption holds."""
        return [self.kind.promise] * len(contrasts)

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        """For each contrast, the least q/m at which its interval leaves its value out."""

        def least(contrast: FloatArray, value: float) -> int:
            low, high = 0, m
            while high - low > 1:
                q = (low + high) // 2
                lower, upper = self.intervals(contrast[None], Level(m, q))[0]
                low, high = (q, high) if lower <= value <= upper else (low, q)
            return high

        return np.array(list(map(least, contrasts, values))) / m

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
