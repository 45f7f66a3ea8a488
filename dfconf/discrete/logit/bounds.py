"""The intervals of a logit: conditional ones, and the choice between those and approximate ones."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dfconf._guarantee import Kind, weakest
from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import IntervalKind
from dfconf._typing import BoolArray, FloatArray
from dfconf.discrete.conditional.conditioning import Conditioning
from dfconf.discrete.conditional.distribution import Law
from dfconf.ranks import Level

_NO_INFORMATION = Law(np.zeros(1), np.zeros(1))


class Conditional(Bounds):
    """From the conditional law, however poor. A contrast that was not counted is not bounded."""

    kind = IntervalKind("Conditional", "guaranteed", "each by itself")
    _mid = False

    def __init__(self, conditioning: Conditioning) -> None:
        self._conditioning = conditioning

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        laws = self._laws(contrasts)
        return np.reshape([law.interval(level.alpha, self._mid) for law in laws], (-1, 2))

    def limits(self, contrasts: FloatArray, level: Level, side: int) -> FloatArray:
        return np.array([law.limit(level.alpha, side, self._mid) for law in self._laws(contrasts)])

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        pairs = zip(self._laws(contrasts), values, strict=True)
        return np.array([law.pvalue(value, self._mid) for law, value in pairs])

    def sided_pvalues(
        self, contrasts: FloatArray, values: FloatArray, m: int, side: int
    ) -> FloatArray:
        pairs = zip(self._laws(contrasts), values, strict=True)
        return np.array([law.sided_pvalue(value, side, self._mid) for law, value in pairs])

    def _laws(self, contrasts: FloatArray) -> list[Law]:
        return [found.law or _NO_INFORMATION for found in self._conditioning.verdicts(contrasts)]


class MidP(Conditional):
    kind = IntervalKind("Mid-p", scope="each by itself")
    _mid = True


class Chosen(Bounds):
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
        return np.array([not v.reason for v in self._conditioning.verdicts(contrasts)], dtype=bool)


class Together(Chosen):
    """The chosen intervals, with alpha shared among the contrasts (Bonferroni)."""

    kind = IntervalKind("Simultaneous", "guaranteed", "all at once")

    def promises(self, contrasts: FloatArray) -> list[Kind]:
        each = super().promises(contrasts)
        return [weakest(each)] * len(each) if each else []

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return super().intervals(contrasts, Level(level.m * len(contrasts), level.q))

    def limits(self, contrasts: FloatArray, level: Level, side: int) -> FloatArray:
        return super().limits(contrasts, Level(level.m * len(contrasts), level.q), side)

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        return np.minimum(len(contrasts) * super().pvalues(contrasts, values, m), 1.0)
