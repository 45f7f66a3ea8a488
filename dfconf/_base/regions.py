"""Results that have an exact region for all their parameters together."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from dfconf._base.parameters import ParameterResults
from dfconf._checks import check_choice
from dfconf._formula import Theta
from dfconf._formula.labels import candidate_rows, two_positions
from dfconf._guarantee import Kind
from dfconf._inference.bounds import Bounds
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.outcomes import JOINT, Outcome, Outcomes
from dfconf._inference.regions.exact import ParameterRegion, one_or_all
from dfconf._inference.regions.least_squares import LeastSquaresRegion
from dfconf._inference.regions.searched import SearchedRegion
from dfconf._report import Axes, Summary, percent, plots
from dfconf._report.regions import draw_ranks, draw_region
from dfconf._typing import BoolArray, FloatArray, IntArray


class RegionResults(ParameterResults):
    """A family supplies the ``_region``, which covers with probability exactly ``level``."""

    @property
    @abstractmethod
    def _region(self) -> ParameterRegion: ...

    @property
    def _bounds(self) -> dict[str, Bounds]:
        return self._region.bounds

    def rank(self, theta: Theta) -> int | IntArray:
        """The rank, from 1 to m, of the observed data among the perturbed. High ranks reject.

        Parameters
        ----------
        theta : sequence, dict, Series, array or DataFrame
            One parameter vector, or one in each row. Labels are matched to `params`.

        Returns
        -------
        int, or an array with one for each row
        """
        rows, single = candidate_rows(theta, self._names)
        return one_or_all(self._region.ranks(rows), single)

    def pvalue(self, theta: Theta) -> float | FloatArray:
        """The exact p-value of the hypothesis that ``theta`` is true. See `rank`.

        Returns
        -------
        float or array
            One for each candidate, if there are several.
        """
        rows, single = candidate_rows(theta, self._names)
        return one_or_all(self._region.pvalues(self._region.ranks(rows)), single)

    def contains(self, theta: Theta, alpha: float | None = None) -> bool | BoolArray:
        """Whether ``theta`` is in the exact region, at the fit's level or at ``1 - alpha``.

        Returns
        -------
        bool or array
            One for each candidate, if there are several.
        """
        rows, single = candidate_rows(theta, self._names)
        return one_or_all(
            self._region.accepts(self._region.ranks(rows), self._level(alpha)), single
        )

    def asymptotic_ellipsoid(
        self, alpha: float | None = None, kind: str | None = None
    ) -> Ellipsoid:
        """The usual approximate region. It is infinite if the estimate has no usable covariance.

        Least squares has the kinds ``"chi2"`` (the default), ``"f"``, ``"hc3"``, and ``"cluster"``
        with clusters. Other models have Wald's.

        Returns
        -------
        Ellipsoid
        """
        return self._region.asymptotic_ellipsoid(self._level(alpha), kind, self._premise)

    def covers(self, truth: FloatArray, kinds: Sequence[str] | None = None) -> Outcomes:
        """For a coverage study: whether each interval and region holds the ``truth``."""
        region, assumption = self._region, self._assumption
        exact = Outcome(region.name, assumption.kind, bool(self.contains(truth)))
        found = super().covers(truth, kinds) | {(JOINT, "exact"): exact}
        return found | region.ellipsoid_outcomes(truth, assumption)

    def plot_region(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The region for two parameters, beside the usual ellipses.

        With more in the model, it is a guaranteed region for the pair if the model is linear, and
        otherwise a slice.

        Returns
        -------
        Axes
        """
        level, title = self._level(alpha), "{} confidence regions"
        ax, pair = self._axes_for(x, y, title.format(percent(level.confidence)), ax)
        region = self._in_plot_units()[0]
        return draw_region(ax, region.region_map(pair, level, self._premise), region.estimate[pair])

    def plot_ranks(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A map of the rank over two parameters. Any others follow the region's shape.

        Returns
        -------
        Axes
        """
        title = "Ranks" if len(self._names) == 2 else "Ranks on a slice through the region"
        ax, pair = self._axes_for(x, y, title, ax)
        region = self._in_plot_units()[0]
        grid, ranks = region.rank_map(pair, level := self._level(alpha))
        edge = f"edge of the {percent(level.confidence)} region ({self._premise.kind})"
        inside = region.accepts(ranks, level)
        return draw_ranks(ax, grid, ranks, self.m, inside, edge, region.estimate[pair])

    def _in_plot_units(self) -> tuple[ParameterRegion, tuple[str, ...]]:
        """The region to draw, and the label of each parameter."""
        return self._region, self._names

    def _axes_for(
        self, x: str | None, y: str | None, title: str, ax: Axes | None
    ) -> tuple[Axes, list[int]]:
        labels, pair = self._in_plot_units()[1], two_positions(x, y, self._names)
        return plots.axes(ax, labels[pair[0]], labels[pair[1]], title), pair

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        if len(matrix) == len(self._names):
            return float(self.pvalue(np.linalg.solve(matrix, targets))), "exact"
        return super()._joint_test(matrix, targets)

    def _searched_summary(self, region: SearchedRegion, alpha: float | None) -> Summary:
        """The summary of a model whose bounds come from a search."""
        level = self._level(alpha)
        kinds, sets, notes = region.report(self._bounds, level, self._premise)
        return self._summary(level, [self._coefficient_table(kinds, level), sets], notes)

    def _least_squares_summary(
        self, region: LeastSquaresRegion, alpha: float | None, kind: str, units: str = "rows"
    ) -> Summary:
        """The summary of Sign-Perturbed Sums for least squares. ``units`` are what gets a sign."""
        check_choice("kind", kind, ("marginal", "simultaneous"))
        level = self._level(alpha)
        pvalues = self.pvalues.to_numpy() if kind == "marginal" else None
        table = self._coefficient_table([kind, *region.usual_kinds], level, pvalues)
        notes = region.notes(level, self._premise, kind, units)
        return self._summary(level, [table, region.table(level, self._premise)], notes)
