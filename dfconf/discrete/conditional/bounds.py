"""Conditional intervals, and the choice between those and approximate ones."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dfconf._guarantee import Kind, weakest
from dfconf._inference.bounds import Bonferroni, Bounds
from dfconf._inference.kinds import IntervalKind
from dfconf._typing import BoolArray, FloatArray
from dfconf.discrete.conditional.conditioning import Conditioning
from dfconf.discrete.conditional.distribution import ConditionalDistribution
from dfconf.ranks import Level

_NO_INFORMATION = ConditionalDistribution(np.zeros(1), np.zeros(1))


class Conditional(Bounds):
    """From the conditional distribution, however poor. Without one, a contrast is unbounded."""

    kind = IntervalKind("Conditional", "guaranteed", "each by itself")
    _mid = False

    def __init__(self, conditioning: Conditioning) -> None:
        self._conditioning = conditioning

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        laws = self._distributions(contrasts)
        return np.reshape([law.interval(level.alpha, self._mid) for law in laws], (-1, 2))

    def limits(self, contrasts: FloatArray, level: Level, side: int) -> FloatArray:
        return np.array(
            [law.limit(level.alpha, side, self._mid) for law in self._distributions(contrasts)]
        )

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        pairs = zip(self._distributions(contrasts), values, strict=True)
        return np.array([law.pvalue(value, self._mid) for law, value in pairs])

    def sided_pvalues(
        self, contrasts: FloatArray, values: FloatArray, m: int, side: int
    ) -> FloatArray:
        pairs = zip(self._distributions(contrasts), values, strict=True)
        return np.array([law.sided_pvalue(value, side, self._mid) for law, value in pairs])

    def _distributions(self, contrasts: FloatArray) -> list[ConditionalDistribution]:
        return [
            found.distribution or _NO_INFORMATION for found in self._conditioning.tests(contrasts)
        ]


class MidP(Conditional):
    kind = IntervalKind("Mid-p", scope="each by itself")
    _mid = True


class ConditionalOrApproximate(Bounds):
    """Conditional where that keeps enough of the information, and approximate elsewhere."""

    kind = IntervalKind("Conditional or approximate", "guaranteed", "each by itself")

    def __init__(self, conditioning: Conditioning, fallback: Bounds) -> None:
        self._conditioning, self._fallback = conditioning, fallback

    def promises(self, contrasts: FloatArray) -> list[Kind]:
        return ["guaranteed" if exact else "approximate" for exact in self._counted(contrasts)]

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return self._merged(contrasts, lambda by, own: by.intervals(contrasts[own], level))

    def limits(self, contrasts: FloatArray, level: Level, side: int) -> FloatArray:
        return self._merged(contrasts, lambda by, own: by.limits(contrasts[own], level, side))

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        return self._merged(contrasts, lambda by, own: by.pvalues(contrasts[own], values[own], m))

    def sided_pvalues(
        self, contrasts: FloatArray, values: FloatArray, m: int, side: int
    ) -> FloatArray:
        return self._merged(
            contrasts, lambda by, own: by.sided_pvalues(contrasts[own], values[own], m, side)
        )

    def _merged(
        self, contrasts: FloatArray, ask: Callable[[Bounds, BoolArray], FloatArray]
    ) -> FloatArray:
        """Each method's answers for its own contrasts, in their order."""
        exact = self._counted(contrasts)
        counted = ask(Conditional(self._conditioning), exact)
        found = np.empty((len(contrasts), *counted.shape[1:]))
        found[exact], found[~exact] = counted, ask(self._fallback, ~exact)
        return found

    def _counted(self, contrasts: FloatArray) -> BoolArray:
        return np.array([not v.reason for v in self._conditioning.tests(contrasts)], dtype=bool)


class SimultaneousBounds(Bonferroni):
    """Bonferroni's intervals, with their one-sided versions, p-values and weakest guarantee."""

    def promises(self, contrasts: FloatArray) -> list[Kind]:
        each = self.each.promises(contrasts)
        return [weakest(each)] * len(each) if each else []

    def limits(self, contrasts: FloatArray, level: Level, side: int) -> FloatArray:
        return self.each.limits(contrasts, level.divided(len(contrasts)), side)

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        return np.minimum(len(contrasts) * self.each.pvalues(contrasts, values, m), 1.0)
