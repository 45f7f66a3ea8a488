"""The finite-sample bounds of `ols` and `rlm`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import chdtri, ndtri

from dfconf._guarantee import Guarantee
from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import KINDS, IntervalKind
from dfconf._inference.sps import ConfidenceSet, Forms, Ranges, Test
from dfconf._runtime import ordered_map
from dfconf._typing import FloatArray
from dfconf.linear.sign_flips import SignFlipFit
from dfconf.ranks import Level

_PERMUTED = "exchangeable (independent with one distribution will do), and may be skewed"


@dataclass(frozen=True, eq=False)
class MarginalBounds(Bounds):
    """One contrast at a time. Every interval reaches the estimate, and the p-values agree."""

    fit: SignFlipFit
    kind = KINDS["marginal"]._replace(name="Finite-sample", plain_name="Resampling")
    _ranges: dict[tuple[bytes, int], Ranges] = field(default_factory=dict, repr=False)

    def tests(self, contrasts: FloatArray) -> list[Test]:
        """The test of each contrast that is not zero."""
        return [self._test(row[None])[0] for row in contrasts if row.any()]

    def premise(self, stated: Guarantee, contrasts: FloatArray) -> Guarantee:
        tests = self.tests(contrasts) if self.fit.tests.permuted else []
        return self._assuming(stated, tests)

    def joint_premise(self, stated: Guarantee, contrasts: FloatArray) -> Guarantee:
        return self._assuming(stated, [self._test(contrasts)[0]])

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return self._each(contrasts, 0, lambda ranges, j: ranges.interval(level)).reshape(-1, 2)

    def limits(self, contrasts: FloatArray, level: Level, side: int) -> FloatArray:
        return self._each(contrasts, side, lambda ranges, j: ranges.interval(level)[side > 0])

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        return self.sided_pvalues(contrasts, values, m, 0)

    def sided_pvalues(
        self, contrasts: FloatArray, values: FloatArray, m: int, side: int
    ) -> FloatArray:
        return self._each(contrasts, side, lambda ranges, j: ranges.pvalue(values[j]))

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        if len(contrasts) == 1:
            return float(self.pvalues(contrasts, values, m)[0])
        test, triangle = self._test(contrasts)
        point = np.linalg.solve(triangle, values - contrasts @ self._origin(test))
        return test.forms().pvalue(np.append(point, 1.0), self._rounding(test))

    def can_reject(self, contrasts: FloatArray, level: Level) -> bool:
        """Whether the joint test can reject anything. The regressors alone decide that."""
        return self._test(contrasts)[0].forms().can_reject(level)

    def ratio(self, pair: FloatArray) -> ConfidenceSet:
        """The accepted ratios of two contrasts: Fieller's set, from half-samples."""
        directions, triangle = self.fit.tests.products.directions(pair)
        test = self.fit.tests.halves(directions)
        estimates = pair @ self._origin(test) + test.estimates()[:, :, 0] @ triangle.T
        sizes = np.linalg.norm(triangle, axis=1)
        # With weights (1, -b) on the two estimates, the form is that of "top - b * bottom = 0".
        scaled = np.nan_to_num(estimates / sizes)[:, :, None]
        scaled /= np.abs(scaled).max(axis=3, keepdims=True) + 1e-300
        forms = Forms.of_halves(scaled[0], scaled[1], 2, k=2)
        top, bottom = np.diag(sizes * [1, -1])
        return ConfidenceSet(forms, top, bottom, np.empty((2, 0)), np.ones(2))

    def _assuming(self, stated: Guarantee, tests: Sequence[Test]) -> Guarantee:
        permuted = [test.errors == "exchangeable" for test in tests]
        if self.fit.tests.exchangeable or not any(permuted):
            return stated
        if all(permuted):
            assumes = f"the model is right, and given the regressors the errors are {_PERMUTED}"
            return replace(stated, assumes=assumes)
        others = f"; where the method is permutations, the errors are instead {_PERMUTED}"
        return replace(stated, assumes=stated.assumes + others)

    def _test(self, contrasts: FloatArray) -> tuple[Test, FloatArray]:
        directions, triangle = self.fit.tests.products.directions(contrasts)
        return self.fit.tests.of(directions), triangle

    def _origin(self, test: Test) -> FloatArray:
        """The coefficients from which this test's values are offsets."""
        if self.fit.robust and test.errors == "symmetric":
            return self.fit.estimate
        return self.fit.tests.products.estimate[: len(self.fit.estimate)]

    def _rounding(self, test: Test) -> float:
        robust = self.fit.tests.robust
        if robust and test.errors == "symmetric":
            fitted = np.abs(self.fit.solution.sums.root) @ np.abs(self.fit.estimate)
            return robust.tolerance + 1e-15 * float(fitted.sum())
        return self.fit.solution.sums.rounding

    def _each(
        self,
        contrasts: FloatArray,
        side: int,
        query: Callable[[Ranges, int], float | tuple[float, float]],
    ) -> FloatArray:
        def answer(j: int) -> float | tuple[float, float]:
            return query(self._ranges_of(contrasts[j], side), j)

        return np.array(list(ordered_map(answer, range(len(contrasts)), 1, "Intervals")))

    def _ranges_of(self, contrast: FloatArray, side: int) -> Ranges:
        key = contrast.tobytes(), side
        if key not in self._ranges:
            if len(self._ranges) > 300:
                self._ranges.clear()
            self._ranges[key] = self._computed(contrast, side)
        return self._ranges[key]

    def _computed(self, contrast: FloatArray, side: int) -> Ranges:
        if not contrast.any():
            zeros = np.zeros(self.fit.settings.m - 1)
            return Ranges(zeros, zeros, 1)
        test, ((length,),) = self._test(contrast[None])
        origin = float(contrast @ self._origin(test))
        estimate = (contrast @ self.fit.estimate - origin) / length
        ranges = test.one_sided(side) if side else test.ranges()
        return ranges.padded(self._rounding(test), estimate).moved(origin, length)


@dataclass(frozen=True, eq=False)
class RefitProjections(Bounds):
    """Bounds on every contrast at once, for a robust fit.

    Jointly, a sign pattern accepts the ball that has its halves' estimates as a diameter.
    """

    fit: SignFlipFit
    kind = KINDS["simultaneous"]._replace(name="Simultaneous")

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        tests, estimate = self.fit.tests, self.fit.estimate
        axes, triangle = tests.products.directions(np.eye(len(estimate)))
        plus, minus = tests.halves(axes).estimates()[:, :, 0]
        centers = np.nan_to_num(plus + minus) / 2
        radii = np.where(np.isnan(plus + minus).any(axis=1), np.inf, 0.0)
        radii += np.linalg.norm(np.nan_to_num(plus - minus), axis=1) / 2

        def interval(direction: FloatArray) -> tuple[float, float]:
            along, half = centers @ direction, radii * (np.linalg.norm(direction) or 1e-300)
            return Ranges(along - half, along + half, 2).padded(0.0, 0.0).interval(level)

        ends = list(ordered_map(interval, list(contrasts @ triangle), 1, "Intervals"))
        return (contrasts @ estimate)[:, None] + np.reshape(ends, (-1, 2))


@dataclass(frozen=True, eq=False)
class Simultaneous(Bounds):
    """Bonferroni's intervals, or the joint region's if X predicts those to be narrower."""

    each: MarginalBounds
    joint: Bounds
    kind = KINDS["simultaneous"]._replace(name="Simultaneous")

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        if self._by_region(contrasts, level):
            return self.joint.intervals(contrasts, level)
        return self.each.intervals(contrasts, level.divided(len(contrasts)))

    def kind_for(self, contrasts: FloatArray, level: Level) -> IntervalKind:
        method = "Bonferroni's method"
        if self._by_region(contrasts, level):
            method = "projecting the joint region, which need not agree with Holm's p-values"
        return self.kind._replace(scope=f"all at once, by {method}")

    def premise(self, stated: Guarantee, contrasts: FloatArray) -> Guarantee:
        return self.each.premise(stated, contrasts)

    def _by_region(self, contrasts: FloatArray, level: Level) -> bool:
        fit, (k, d) = self.each.fit, contrasts.shape
        tests, alpha = self.each.tests(contrasts), level.alpha / max(k, 1)
        if (
            k == 1
            or fit.panel.crossing
            or fit.robust
            or any(t.errors != "symmetric" for t in tests)
        ):
            return False
        # Half-samples spend half of α on nothing, and few patterns cannot resolve a small α.
        share = 0.5 if any(test.name == "halves" for test in tests) else 1.0
        if share * alpha * fit.tests.flips.count < 2:
            return True
        region = np.sqrt(chdtri(d, level.alpha)) * (1.05 + 2 * d / fit.solution.n)
        return bool(region < -ndtri(share * alpha / 2))
