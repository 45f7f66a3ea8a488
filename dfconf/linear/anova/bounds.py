"""The intervals of an analysis of variance: by permutations where they are valid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dfconf._guarantee import Guarantee, Kind
from dfconf._inference.sps import Ranges, Test
from dfconf._inference.sps.permutations import PermutationTest
from dfconf._typing import FloatArray
from dfconf.linear.anova.layout import Layout
from dfconf.linear.anova.welch import WidenedTest
from dfconf.linear.bounds import MarginalBounds
from dfconf.ranks import Level


@dataclass(frozen=True, eq=False, kw_only=True)
class AnovaBounds(MarginalBounds):
    """Where the ``layout`` has no permutations, the sign flips of ``fit`` stand in.

    With ``levels`` they also bound what permutations cannot: a level that all the rows share. The
    two methods rest on the premises ``exchangeable`` and ``symmetric``. For the layout of a family,
    `intervals` and `pvalues` take all its contrasts together, at Bonferroni's level.
    """

    layout: Layout
    exchangeable: Guarantee
    symmetric: Guarantee
    levels: bool = False
    _tests: dict[bytes, tuple[Test, FloatArray]] = field(default_factory=dict, repr=False)

    def promises(self, contrasts: FloatArray) -> list[Kind]:
        premises = (self.resting_on(self.tests(row[None])) for row in contrasts)
        return [premise.implies("guaranteed").kind for premise in premises]

    def premise(self, stated: Guarantee, contrasts: FloatArray) -> Guarantee:
        return self.resting_on(self.tests(contrasts))

    def joint_premise(self, stated: Guarantee, contrasts: FloatArray) -> Guarantee:
        return self.resting_on([self.joint_test(contrasts)])

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        if (projected := self._projected(contrasts)) is None:
            return super().intervals(contrasts, level)
        whole = Level(level.m // self.layout.family, level.q)
        return np.array([ranges.interval(whole) for ranges in projected])

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        if (projected := self._projected(contrasts)) is None:
            return super().pvalues(contrasts, values, m)
        return np.array(list(map(Ranges.pvalue, projected, values))) / self.layout.family

    def joint_test(self, contrasts: FloatArray) -> Test:
        return self._test(contrasts)[0]

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        test, triangle = self._test(contrasts)
        if len(contrasts) == 1 or not isinstance(test, PermutationTest | WidenedTest):
            return super().joint_pvalue(contrasts, values, m)
        point = np.linalg.solve(triangle, values - contrasts @ self._origin(test))
        return test.pvalue(point, self._rounding(test))

    def resting_on(self, tests: Sequence[Test]) -> Guarantee:
        """What these tests assume, with the doubts on that."""
        errors, both = {test.errors for test in tests}, (self.exchangeable, self.symmetric)
        if "symmetric" not in errors:
            return self.exchangeable
        if "exchangeable" not in errors:
            return self.symmetric
        other = self.symmetric.assumes.partition("regressors ")[2]
        assumes = f"{self.exchangeable.assumes}; where the method is not permutations, {other}"
        doubts = tuple({doubt.check: doubt for own in both for doubt in own.doubts}.values())
        return replace(self.exchangeable, assumes=assumes, doubts=doubts)

    def _test(self, contrasts: FloatArray) -> tuple[Test, FloatArray]:
        if (key := contrasts.tobytes()) not in self._tests:
            if len(self._tests) > max(100, self.layout.family):
                self._tests.clear()
            directions, triangle = self._directions(contrasts)
            flipped = self.levels and self.layout.shifts_level(directions)
            test = None if flipped else self.layout.test(directions)
            self._tests[key] = (test, triangle) if test else super()._test(contrasts)
        return self._tests[key]

    def _directions(self, contrasts: FloatArray) -> tuple[FloatArray, FloatArray]:
        axes, triangle = np.linalg.qr((contrasts @ self.fit.solution.sums.inverse_root).T)
        signs = np.where(triangle.diagonal() < 0, -1.0, 1.0)
        return (axes * signs).T, triangle.T * signs

    def _projected(self, contrasts: FloatArray) -> list[Ranges] | None:
        """Small groups may have too few permutations for Bonferroni, yet bound a region."""
        if self.layout.family == 1 or not contrasts.any(axis=1).all():
            return None
        tests = self.tests(contrasts)
        if all(not isinstance(t, PermutationTest | WidenedTest) or t.bounded for t in tests):
            return None
        sums = self.fit.solution.sums
        directions, lengths = sums.directions(contrasts)
        if (found := self.layout.projections(directions)) is None:
            return None
        return [
            test.ranges().padded(sums.rounding, 0.0).moved(estimate, length)
            for test, estimate, length in zip(
                found, contrasts @ sums.estimate, lengths, strict=True
            )
        ]
