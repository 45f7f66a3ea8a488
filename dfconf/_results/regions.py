"""Results that have both an exact region and bounds, and the two pictures of the region."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np

from dfconf._base.parameters import ParameterResults
from dfconf._formula.labels import two_positions
from dfconf._guarantee import Kind
from dfconf._report import Axes, percent, plots
from dfconf._report.regions import RegionMap, draw_ranks, draw_region
from dfconf._results.ranked import RankResults
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Level


class RegionResults(RankResults):
    guarantee = ParameterResults.guarantee

    @abstractmethod
    def _region_map(self, pair: list[int], level: Level) -> RegionMap: ...

    @abstractmethod
    def _rank_map(self, pair: list[int], level: Level) -> tuple[FloatArray, IntArray]:
        """A grid of points for the pair, and the ranks on a slice through the region there."""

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
        shown: RegionResults = self._in_plot_units()[0]
        return draw_region(ax, shown._region_map(pair, level), shown._estimate[pair])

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
        shown: RegionResults = self._in_plot_units()[0]
        grid, ranks = shown._rank_map(pair, level := self._level(alpha))
        edge = f"edge of the {percent(level.confidence)} region ({self._premise.kind})"
        inside = self._accepts(ranks, alpha)
        return draw_ranks(ax, grid, ranks, self.m, inside, edge, shown._estimate[pair])

    def _in_plot_units(self) -> tuple[RegionResults, tuple[str, ...]]:
        """The fit to draw, and the label of each parameter."""
        return self, self._names

    def _axes_for(
        self, x: str | None, y: str | None, title: str, ax: Axes | None
    ) -> tuple[Axes, list[int]]:
        labels, pair = self._in_plot_units()[1], two_positions(x, y, self._names)
        return plots.axes(ax, labels[pair[0]], labels[pair[1]], title), pair

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        if len(matrix) == len(self._names):
            return float(self.pvalue(np.linalg.solve(matrix, targets))), "exact"
        return super()._joint_test(matrix, targets)
