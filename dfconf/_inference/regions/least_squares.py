"""The region of Sign-Perturbed Sums for least squares, whose bounds have closed forms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dfconf._caching import cached_property
from dfconf._guarantee import Guarantee
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.kinds import KINDS
from dfconf._inference.outcomes import JOINT, Outcome, Outcomes
from dfconf._inference.regions import least_squares_report as report
from dfconf._inference.regions.exact import ParameterRegion
from dfconf._inference.sps.joint import LeastSquaresFit
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._numerics.least_squares import triangle_of
from dfconf._report import Table
from dfconf._report.regions import RegionMap, mesh
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Level, RankSettings

_GRID = 161


def linear_premise(noise: str, holds: bool = True) -> Guarantee:
    """``noise`` completes "the errors are ...". Unless it ``holds``, nothing is guaranteed."""
    assumes = f"the model is right, and given the regressors the errors are {noise}"
    return Guarantee("exact" if holds else "approximate", None, assumes)


@dataclass(frozen=True)
class HalfSamples(Bounds):
    """Each perturbation's interval runs between the estimates from its two halves."""

    fit: LeastSquaresFit
    kind = KINDS["marginal"]

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return self.fit.intervals(contrasts, level, "marginal")

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        return self.fit.pvalues(contrasts, values)

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        return float(self.fit.subset_pvalues(contrasts, values[None])[0])

    def can_reject(self, contrasts: FloatArray, level: Level) -> bool:
        return bool(np.isfinite(self.intervals(contrasts, level)).all())


class LeastSquaresRegion(ParameterRegion):
    """The region of a least-squares ``fit`` with its perturbed sums."""

    def __init__(self, fit: LeastSquaresFit, settings: RankSettings) -> None:
        super().__init__(self._sums, settings, "SPS region")
        self.fit = fit

    @property
    def estimate(self) -> FloatArray:
        return self.fit.joint.estimate

    @cached_property
    def bounds(self) -> dict[str, Bounds]:
        fit = self.fit
        usual = ("asymptotic", *fit.robust_kinds) if fit.classical else ()
        others = {
            kind: ClosedForm(KINDS[kind], partial(fit.intervals, kind=kind))
            for kind in ("simultaneous", "ellipsoid", *usual)
        }
        return {"marginal": HalfSamples(fit), **others}

    @property
    def usual_kinds(self) -> Sequence[str]:
        """The approximate intervals that are shown for comparison."""
        return (self.fit.robust_kinds[-1], "asymptotic") if self.fit.classical else ()

    def outer_ellipsoid(self, level: Level, solver: str, premise: Guarantee) -> Ellipsoid:
        claim = KINDS["ellipsoid"].claim(premise, level.confidence)
        return replace(self.fit.outer_ellipsoid(level, solver), guarantee=str(claim))

    def asymptotic_ellipsoid(self, level: Level, kind: str | None, premise: Guarantee) -> Ellipsoid:
        kind = kind or "chi2"
        ellipsoid = self.fit.asymptotic_ellipsoid(level, kind)
        return replace(ellipsoid, guarantee=str(KINDS[kind].claim(premise, level.confidence)))

    def table(self, level: Level, premise: Guarantee) -> Table:
        """The region beside its ellipsoids, for a summary."""
        return report.regions_table(self.fit, level, premise)

    def notes(self, level: Level, premise: Guarantee, kind: str, units: str = "rows") -> list[str]:
        """For a summary with intervals of this ``kind``. The ``units`` are what gets a sign."""
        return report.notes(self.fit, level, premise, kind, units)

    def ellipsoid_outcomes(self, truth: FloatArray, assumption: Guarantee) -> Outcomes:
        fit, level, found = self.fit, self.settings.level, {}
        regions = {kind: fit.asymptotic_ellipsoid(level, kind) for kind in fit.ellipsoid_kinds}
        for kind, region in {"ellipsoid": fit.outer_ellipsoid(level), **regions}.items():
            claim = KINDS[kind].claim(assumption, None).kind
            found[JOINT, kind] = Outcome(KINDS[kind].name, claim, bool(region.contains(truth)))
        return found

    def _sums(self) -> PerturbedSums:
        return self.fit.joint

    def region_map(self, pair: list[int], level: Level, premise: Guarantee) -> RegionMap:
        fit, contrasts, whole = self.fit, np.eye(len(self.estimate))[pair], len(self.estimate) == 2
        # Correlated estimates give a thin region, so the grid is laid along its own axes.
        shear = triangle_of((contrasts @ fit.joint.inverse_root).T)
        window, cut = self._window(np.linalg.solve(shear.T, contrasts), level)
        grid = mesh(window, _GRID) @ shear
        points, bounding = grid.reshape(-1, 2), premise.implies("guaranteed").kind
        if whole:
            inside = self.ranks(points @ contrasts) <= level.highest_rank
        else:
            inside = fit.subset_pvalues(contrasts, points) > level.alpha
        label = (
            f"SPS region ({premise.kind})" if whole else f"SPS region for this pair ({bounding})"
        )
        shadow = "" if whole else ", projected"
        ellipses = {f"SPS outer ellipsoid{shadow} ({bounding})": fit.outer_ellipsoid(level)}
        for kind in ("chi2", fit.robust_kinds[-1]) if fit.classical else ():
            ellipse = fit.asymptotic_ellipsoid(level, kind, len(pair))
            ellipses[f"{KINDS[kind].name} ellipse (approximate)"] = ellipse
        outlines = {k: e.outline(pair) if e.is_bounded else None for k, e in ellipses.items()}
        return RegionMap(grid, inside.reshape(_GRID, _GRID), label, outlines, cut)

    def rank_map(self, pair: list[int], level: Level) -> tuple[FloatArray, IntArray]:
        grid = mesh(self._window(np.eye(len(self.estimate))[pair], level)[0], _GRID)
        inverse = self.fit.joint.inverse_root
        # The shortest step in z that reaches each grid point is the constrained least-squares fit.
        follow = inverse @ np.linalg.pinv(inverse[pair])
        steps = (grid.reshape(-1, 2) - self.estimate[pair]) @ follow.T
        return grid, np.reshape(self.ranks(self.estimate + steps), (_GRID, _GRID))

    def _window(self, contrasts: FloatArray, level: Level) -> tuple[FloatArray, bool]:
        """The simultaneous bounds with a margin, and whether an infinite end was cut off."""
        fit, center = self.fit, (contrasts @ self.estimate)[:, None]
        bounds = fit.intervals(contrasts, level, "simultaneous")
        spread = np.sqrt(fit.joint.residual_square / fit.n) or 1.0
        fallback = np.outer(8 * spread * fit.joint.directions(contrasts)[1], [-1, 1])
        offsets = np.where(np.isinf(bounds), fallback, bounds - center)
        margin = 0.15 * np.ptp(offsets, axis=1, keepdims=True)
        return center + offsets + margin * [-1, 1], bool(np.isinf(bounds).any())
