"""Half-samples of a generalised linear model, for rows that need not follow its likelihood.

The last step of the fit is a weighted least-squares problem, and each half repeats that step on
its own rows or groups. So a half always has a finite estimate, even if it has no events.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import special

from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import KINDS, IntervalKind
from dfconf._inference.sps import CrossProducts, Ranges, Test, Tests
from dfconf._inference.sps.products import solve_rows
from dfconf._inference.wald import wald_intervals, wald_pvalues
from dfconf._numerics.covariances import Covariances
from dfconf._numerics.rows import Rows
from dfconf._runtime import serial_blas
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.discrete.likelihood.profile import Profile
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankSettings

HALVES, QUASI, SIGN_FLIPS = "half-samples", "quasi-likelihood", "sign flips"
_KIND = IntervalKind("Half-samples", scope="each by itself")
# In the coordinates of `CrossProducts`, relative to the length of the residuals.
_ROUNDING = 1e-12
# Half-samples give way if the weights predict this many times the width of the usual interval.
_TOO_WIDE = 2.0


def working_rows(
    exog: FloatArray,
    residuals: FloatArray,
    variances: FloatArray,
    groups: IntArray | None,
    used: BoolArray,
) -> Rows:
    """The regression whose normal equations hold the score and the information of each row."""
    roots = np.sqrt(np.maximum(variances[used], 1e-30 * variances.max()))
    clusters = None if groups is None else np.unique(groups[used], return_inverse=True)[1]
    if len(roots) <= exog.shape[1] or (clusters is not None and not clusters.any()):
        raise InputError(
            "Too few rows or groups have information to show how far the estimate varies. There "
            "must be more rows than coefficients, in several groups."
        )
    return Rows(exog[used] * roots[:, None], residuals[used] / roots, clusters=clusters)


class HalfSamples(Bounds):
    """Intervals around the ``estimate``, from the `working_rows`.

    Where too few of them carry a contrast, groups get the sign flips of least
    squares, and single rows the t interval of quasi-likelihood (Wedderburn, 1974).
    """

    kind = _KIND

    def __init__(
        self, rows: Rows, estimate: FloatArray, names: Sequence[str], settings: RankSettings
    ) -> None:
        basis, _ = solve_rows(rows, names, settings.workers, dense=True)
        self._products, moments = CrossProducts.of(rows, basis.whitener, len(names), settings)
        squares = float(self._products.total[-1, -1])
        self._covariances = Covariances.of(moments, rows.n, squares)
        self._tests = Tests(self._products, settings, clusters=rows.clusters is not None)
        self._estimate, self._groups = estimate, rows.n_clusters
        self._rounding = _ROUNDING * np.sqrt(squares)
        self.sandwich_kind = KINDS["cluster" if self._groups else "hc3"]

    def methods(self, contrasts: FloatArray) -> list[str]:
        """The name of each contrast's method."""
        tests = [self._test(row[None])[0] for row in contrasts]
        return [QUASI if t is None else HALVES if t.name == "halves" else SIGN_FLIPS for t in tests]

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        limits = self._usual_intervals("quasi", contrasts, level, self._covariances.df_resid)
        for ends, contrast in zip(limits, contrasts, strict=True):
            if ranges := self._ranges(contrast):
                ends[:] = ranges.interval(level)
        return limits

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        differences, errors = contrasts @ self._estimate - values, self._errors("quasi", contrasts)
        found = wald_pvalues(differences, errors, self._covariances.df_resid)
        for j, contrast in enumerate(contrasts):
            if ranges := self._ranges(contrast):
                found[j] = ranges.pvalue(values[j])
        return found

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        test, triangle = self._test(contrasts)
        point, usual = (
            np.linalg.solve(triangle, values - contrasts @ self._estimate),
            self._covariances,
        )
        if test:
            return test.forms().pvalue(np.append(point, 1.0), self._rounding)
        statistic = point @ point / (len(point) * usual.scale + 1e-300)
        return float(special.fdtrc(len(point), usual.df_resid, statistic))

    def sandwich_intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        """The usual robust intervals, for comparison."""
        if self._groups:
            return self._usual_intervals("cluster", contrasts, level, self._groups - 1)
        return self._usual_intervals("hc3", contrasts, level, self._covariances.df_resid)

    def _usual_intervals(
        self, kind: str, contrasts: FloatArray, level: Level, df: float
    ) -> FloatArray:
        return wald_intervals(contrasts @ self._estimate, self._errors(kind, contrasts), level, df)

    def _errors(self, kind: str, contrasts: FloatArray) -> FloatArray:
        rows = contrasts @ self._products.transform[:-1, :-1]
        lengths = np.linalg.norm(rows, axis=1)
        return lengths * self._covariances.errors(kind, rows / lengths[:, None])

    def _test(self, contrasts: FloatArray) -> tuple[Test | None, FloatArray]:
        """The test, or None for quasi-likelihood; and the triangle of the directions."""
        directions, triangle = self._products.directions(contrasts)
        with serial_blas:
            too_wide = self._tests._halves_exceed(directions, _TOO_WIDE)  # noqa: SLF001
        if not too_wide:
            return self._tests.halves(directions), triangle
        return self._tests.of(directions) if self._groups else None, triangle

    def _ranges(self, contrast: FloatArray) -> Ranges | None:
        test, ((length,),) = self._test(contrast[None])
        if test is None:
            return None
        centre = float(contrast @ self._estimate)
        return test.ranges().padded(self._rounding, 0.0).moved(centre, length)


class Widened(Bounds):
    """Half-sample intervals that also hold the ``model``'s own, if the response can follow it.

    A contrast with no finite estimate has no residuals to show its spread, and is not bounded.
    """

    kind = _KIND

    def __init__(self, halves: HalfSamples, model: Bounds | None, profile: Profile) -> None:
        self._halves, self._profile = halves, profile
        self._parts = [halves] if model is None else [halves, model]

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        finite = self._finite(contrasts)
        ends = np.array([part.intervals(contrasts[finite], level) for part in self._parts])
        limits = np.tile([-np.inf, np.inf], (len(contrasts), 1))
        limits[finite] = np.column_stack([ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)])
        return limits

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        finite, found = self._finite(contrasts), np.ones(len(contrasts))
        each = [part.pvalues(contrasts[finite], values[finite], m) for part in self._parts]
        found[finite] = np.max(each, axis=0)
        return found

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        if len(contrasts) == 1 or not self._finite(contrasts).all():
            return super().joint_pvalue(contrasts, values, m)
        pvalue = self._halves.joint_pvalue(contrasts, values, m)
        if len(self._parts) == 1:
            return pvalue
        with serial_blas:
            return max(pvalue, self._profile.pvalue(contrasts, values))

    def sandwich_intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        limits = self._halves.sandwich_intervals(contrasts, level)
        return np.where(self._finite(contrasts)[:, None], limits, [-np.inf, np.inf])

    def _finite(self, contrasts: FloatArray) -> BoolArray:
        return np.asarray(~self._profile.endless(contrasts).any(axis=1))
