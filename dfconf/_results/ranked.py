"""Results that have an estimate and a level, and those whose region comes from the rank test."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike

from dfconf._base.parameters import ParameterResults
from dfconf._caching import cached_property
from dfconf._checks import check_integer
from dfconf._formula import Held, Theta
from dfconf._formula.labels import candidate_rows
from dfconf._guarantee import Guarantee
from dfconf._inference.outcomes import JOINT, Outcome, Outcomes
from dfconf._report import Axes, plots
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.ranks import Level, RankTest

Function: TypeAlias = ArrayLike | pd.Series | pd.DataFrame | Callable[[Any], ArrayLike]


class RankResults(ParameterResults):
    """An estimate, and a region that covers the truth with probability exactly ``level``."""

    @property
    def _bounds(self) -> Any:
        return {}

    _region_name: ClassVar[str] = "Region"

    @abstractmethod
    def _statistic(self) -> Any:
        """A `Statistic` or `FusedStatistic`. Its ``cost``, if any, counts a candidate's work."""

    @cached_property
    def _test(self) -> RankTest:
        return self._test_of(self._statistic())

    def _test_of(self, statistic: Any) -> RankTest:
        earlier = self._settings.draws.tie_breaks(self.m)
        return RankTest(statistic, earlier, cost=getattr(statistic, "cost", RankTest.cost))

    @property
    def guarantee(self) -> Guarantee:
        """What the region promises."""
        return self._region_claim(self._settings.level)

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
        ranks = self._test.rank(rows, self._settings.workers)
        return int(ranks[0]) if single else ranks

    def pvalue(self, theta: Theta) -> float | FloatArray:
        """The exact p-value of the hypothesis that ``theta`` is true. See `rank`.

        Returns
        -------
        float or array
            One for each candidate, if there are several.
        """
        return self._pvalue(self.rank(theta))

    def contains(self, theta: Theta, alpha: float | None = None) -> bool | BoolArray:
        """Whether ``theta`` is in the exact region, at the fit's level or at ``1 - alpha``.

        Returns
        -------
        bool or array
            One for each candidate, if there are several.
        """
        return self._accepts(self.rank(theta), alpha)

    def covers(self, truth: FloatArray, kinds: Sequence[str] | None = None) -> Outcomes:
        """For a coverage study: whether each interval and region holds the ``truth``."""
        outcome = Outcome(self._region_name, self._assumption.kind, bool(self._holds(truth)))
        return super().covers(truth, kinds) | {(JOINT, "exact"): outcome}

    def _holds(self, truth: FloatArray) -> bool | BoolArray:
        return self.contains(truth)

    def _region_claim(self, level: Level) -> Guarantee:
        return self._premise.implies("exact", level.confidence)

    def _pvalue(self, ranks: int | IntArray) -> Any:
        return (self.m + 1 - ranks) / self.m

    def _accepts(self, ranks: int | IntArray, alpha: float | None) -> Any:
        low, high = self._kept(self._level(alpha))
        return (low <= ranks) & (ranks <= high)

    def _kept(self, level: Level) -> tuple[int, int]:
        """The lowest and the highest rank inside the region."""
        return 1, level.highest_rank


class FunctionQueries(RankResults):
    """Results that can test a whole function, whether or not it belongs to the model."""

    @abstractmethod
    def rank_function(self, f: Function) -> int | IntArray: ...

    def pvalue_function(self, f: Function) -> float | FloatArray:
        """The p-value of the hypothesis that ``f`` is the true function. See `rank_function`.

        Returns
        -------
        float or array
            One for each candidate, if there are several.
        """
        return self._pvalue(self.rank_function(f))

    def contains_function(self, f: Function, alpha: float | None = None) -> bool | BoolArray:
        """Whether ``f`` is in the confidence set. See `rank_function`.

        Returns
        -------
        bool or array
            One for each candidate, if there are several.
        """
        return self._accepts(self.rank_function(f), alpha)


class CurveQueries(FunctionQueries):
    """Those that can also draw some of their candidates."""

    def plot_candidates(
        self,
        x: str | None = None,
        *,
        count: int = 60,
        at: Held = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Sampled curves near the estimate, coloured by rank. They do not form a band.

        Returns
        -------
        Axes
        """
        count = check_integer("count", count, 1, 1000)
        ax, grid, along = self._sweep(x, at, ax)
        curves, ranks = self._sampled_curves((rows := self._design.encode(grid)).exog, count)
        inside, kind = self._accepts(ranks, alpha), self._premise.kind
        return plots.draw_curves(
            ax, along, rows.spread(curves.T).T, ranks, inside, self._level(alpha), kind
        )

    @abstractmethod
    def _sampled_curves(self, exog: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
        """Candidates' values at these rows, and their ranks."""

    @abstractmethod
    def _sweep(
        self, x: str | None, at: Held, ax: Axes | None
    ) -> tuple[Axes, pd.DataFrame, FloatArray]:
        """Axes with the data and the estimate, a grid along ``x``, and its place on the axis."""
