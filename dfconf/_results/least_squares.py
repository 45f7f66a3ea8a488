"""Results of every model that is linear in its coefficients and has fixed regressors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from dfconf._base.schemas import LEAST_SQUARES, SETTINGS
from dfconf._caching import cached_property
from dfconf._checks import check_choice
from dfconf._formula import NewData, NewRows
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.kinds import KINDS, SPELLINGS
from dfconf._inference.outcomes import JOINT, Outcome, Outcomes
from dfconf._inference.regions import least_squares_report as report
from dfconf._inference.sps.joint import LeastSquaresFit
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._numerics.least_squares import triangle_of
from dfconf._report import Summary
from dfconf._report.regions import RegionMap, mesh
from dfconf._results.legacy import Model
from dfconf._results.regions import RegionResults
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Level, RankSettings

_GRID = 161


from dfconf._inference.regions.least_squares import HalfSamples, linear_premise  # noqa


class LeastSquaresResults(RegionResults):
    """Sign-Perturbed Sums with their closed-form bounds."""

    _saved: ClassVar = {"settings": SETTINGS, "fit": LEAST_SQUARES}
    _region_name = "SPS region"
    # What gets a sign.
    _units = "rows"

    def __init__(self, model: Model, settings: RankSettings, fit: LeastSquaresFit) -> None:
        super().__init__(model, settings, fit.joint.estimate, fit.names)
        self._fit = fit

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._fit.n

    def outer_ellipsoid(
        self, alpha: float | None = None, solver: Literal["eigen", "sdp"] = "eigen"
    ) -> Ellipsoid:
        """An ellipsoid that contains the exact region.

        ``solver="sdp"`` finds the same radius, far more slowly, by semidefinite programs in cvxpy.

        Returns
        -------
        Ellipsoid
        """
        level = self._level(alpha)
        claim = KINDS["ellipsoid"].claim(self._premise, level.confidence)
        return replace(self._fit.outer_ellipsoid(level, solver), guarantee=str(claim))

    def asymptotic_ellipsoid(self, alpha: float | None = None, kind: str = "chi2") -> Ellipsoid:
        """An approximate region: ``"chi2"``, ``"f"``, ``"hc3"``, or ``"cluster"`` with clusters.

        Returns
        -------
        Ellipsoid
        """
        level = self._level(alpha)
        ellipsoid = self._fit.asymptotic_ellipsoid(level, kind)
        return replace(ellipsoid, guarantee=str(KINDS[kind].claim(self._premise, level.confidence)))

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The estimated mean response for new rows, or for the rows of the fit.

        Returns
        -------
        Series
        """
        rows = self._rows(new)
        return rows.series(rows.exog @ self._estimate)

    def band(
        self, new: NewData | None = None, alpha: float | None = None, kind: str = "simultaneous"
    ) -> pd.DataFrame:
        """Bounds on the mean response, with the columns ``lower`` and ``upper``.

        ``"simultaneous"`` holds for all rows at once, and ``"marginal"`` for each by itself. The
        other kinds of `conf_int` work too. A new observation needs `dfconf.conformal` instead.

        Returns
        -------
        DataFrame
            With its promise in ``attrs["guarantee"]``.
        """
        rows, level, bounds = self._rows(new), self._level(alpha), self._bounds_of(kind)
        claim = self._claim(bounds, rows.exog, level.confidence)
        return rows.bounds(bounds.intervals(rows.exog, level), claim)

    def summary(
        self, alpha: float | None = None, kind: Literal["marginal", "simultaneous"] = "marginal"
    ) -> Summary:
        """The coefficients and the joint regions, with notes on what each guarantees.

        ``kind="simultaneous"`` shows intervals that hold for all coefficients at once.

        Returns
        -------
        Summary
        """
        check_choice("kind", kind, ("marginal", "simultaneous"))
        fit, level = self._fit, self._level(alpha)
        pvalues = (
            fit.pvalues(self._identity, np.zeros(len(fit.names))) if kind == "marginal" else None
        )
        tables = [
            self._coefficient_table([kind, *self._shown_kinds[2:]], level, pvalues),
            report.regions_table(fit, level, self._premise),
        ]
        return self._summary(
            level, tables, report.notes(fit, level, self._premise, kind, self._units)
        )

    def covers(self, truth: FloatArray, kinds: Sequence[str] | None = None) -> Outcomes:
        """For a coverage study: whether each interval and region holds the ``truth``."""
        fit, level, found = self._fit, self._settings.level, super().covers(truth, kinds)
        regions = {kind: fit.asymptotic_ellipsoid(level, kind) for kind in fit.ellipsoid_kinds}
        for kind, region in {"ellipsoid": fit.outer_ellipsoid(level), **regions}.items():
            claim = KINDS[kind].claim(self._assumption, None).kind
            found[JOINT, kind] = Outcome(KINDS[kind].name, claim, bool(region.contains(truth)))
        return found

    def _statistic(self) -> PerturbedSums:
        return self._fit.joint

    def _rows(self, new: NewData | None) -> NewRows:
        return self._design.encode(new)

    @cached_property
    def _bounds(self) -> dict[str, Bounds]:
        fit = self._fit
        usual = ("asymptotic", *fit.robust_kinds) if fit.classical else ()
        others = {
            kind: ClosedForm(KINDS[kind], partial(fit.intervals, kind=kind))
            for kind in ("simultaneous", "ellipsoid", *usual)
        }
        return {"marginal": HalfSamples(fit), **others}

    def _bounds_of(self, kind: str | None) -> Bounds:
        if SPELLINGS.get(str(kind), kind) in ("asymptotic", "hc3"):
            self._fit.unpenalized()
        return super()._bounds_of(kind)

    @property
    def _shown_kinds(self) -> Sequence[str]:
        usual = (self._fit.robust_kinds[-1], "asymptotic") if self._fit.classical else ()
        return "marginal", "simultaneous", *usual

    @property
    def _kind_beside_tests(self) -> str:
        # With a single coefficient the simultaneous bounds are the exact region itself.
        return "simultaneous" if len(self._names) == 1 else "marginal"

    def _unused(self, matrix: FloatArray) -> bool:
        return bool(
            np.isfinite(self._bounds_of(None).intervals(matrix, self._settings.level)).all()
        )

    def _region_map(self, pair: list[int], level: Level) -> RegionMap:
        fit, contrasts, whole = self._fit, self._identity[pair], len(self._names) == 2
        # Correlated estimates give a thin region, so the grid is laid along its own axes.
        shear = triangle_of((contrasts @ fit.joint.inverse_root).T)
        window, cut = self._window(np.linalg.solve(shear.T, contrasts), level)
        grid = mesh(window, _GRID) @ shear
        points, bounding = grid.reshape(-1, 2), self._premise.implies("guaranteed").kind
        if whole:
            inside = np.asarray(self.rank(points @ contrasts)) <= level.highest_rank
        else:
            inside = fit.subset_pvalues(contrasts, points) > level.alpha
        label = (
            f"SPS region ({self._premise.kind})"
            if whole
            else f"SPS region for this pair ({bounding})"
        )
        shadow = "" if whole else ", projected"
        ellipses = {f"SPS outer ellipsoid{shadow} ({bounding})": fit.outer_ellipsoid(level)}
        for kind in ("chi2", fit.robust_kinds[-1]) if fit.classical else ():
            ellipse = fit.asymptotic_ellipsoid(level, kind, len(pair))
            ellipses[f"{KINDS[kind].name} ellipse (approximate)"] = ellipse
        outlines = {k: e.outline(pair) if e.is_bounded else None for k, e in ellipses.items()}
        return RegionMap(grid, inside.reshape(_GRID, _GRID), label, outlines, cut)

    def _rank_map(self, pair: list[int], level: Level) -> tuple[FloatArray, IntArray]:
        grid = mesh(self._window(self._identity[pair], level)[0], _GRID)
        inverse = self._fit.joint.inverse_root
        # The shortest step in z that reaches each grid point is the constrained least-squares fit.
        follow = inverse @ np.linalg.pinv(inverse[pair])
        steps = (grid.reshape(-1, 2) - self._estimate[pair]) @ follow.T
        return grid, np.reshape(self.rank(self._estimate + steps), (_GRID, _GRID))

    def _window(self, contrasts: FloatArray, level: Level) -> tuple[FloatArray, bool]:
        """The simultaneous bounds with a margin, and whether an infinite end was cut off."""
        fit, center = self._fit, (contrasts @ self._estimate)[:, None]
        bounds = fit.intervals(contrasts, level, "simultaneous")
        spread = np.sqrt(fit.joint.residual_square / fit.n) or 1.0
        fallback = np.outer(8 * spread * fit.joint.directions(contrasts)[1], [-1, 1])
        offsets = np.where(np.isinf(bounds), fallback, bounds - center)
        margin = 0.15 * np.ptp(offsets, axis=1, keepdims=True)
        return center + offsets + margin * [-1, 1], bool(np.isinf(bounds).any())
