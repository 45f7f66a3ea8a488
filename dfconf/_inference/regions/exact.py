"""A confidence region that is exact because it comes from a rank test."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from typing import overload

import numpy as np

from dfconf._caching import cached_property
from dfconf._guarantee import Guarantee
from dfconf._inference.bounds import Bounds
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.outcomes import Outcomes
from dfconf._report.regions import RegionMap
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.ranks import FusedStatistic, Level, RankSettings, RankTest, Statistic


@overload
def one_or_all(values: BoolArray, single: bool) -> bool | BoolArray: ...
@overload
def one_or_all(values: IntArray, single: bool) -> int | IntArray: ...
@overload
def one_or_all(values: FloatArray, single: bool) -> float | FloatArray: ...
def one_or_all(values: np.ndarray, single: bool) -> float | np.ndarray:
    """A plain number if a single candidate was given, and otherwise the array."""
    return values[0].item() if single else values


class ExactRegion:
    """The candidates whose ``statistic`` does not rank the observed data too high.

    The statistic is made on first use. Its ``cost``, if it has one, counts a candidate's work.
    ``kept`` gives the lowest and the highest rank inside, if those are not 1 and m - q.
    """

    def __init__(
        self,
        statistic: Callable[[], Statistic | FusedStatistic],
        settings: RankSettings,
        name: str = "Region",
        kept: Callable[[Level], tuple[int, int]] | None = None,
    ) -> None:
        self.settings, self.name, self._statistic, self._kept = settings, name, statistic, kept

    @cached_property
    def test(self) -> RankTest:
        return self.test_of(self._statistic())

    def test_of(self, statistic: Statistic | FusedStatistic) -> RankTest:
        """The test of another statistic, with the same order for breaking ties."""
        earlier = self.settings.draws.tie_breaks(self.settings.m)
        return RankTest(statistic, earlier, cost=getattr(statistic, "cost", RankTest.cost))

    def ranks(self, candidates: FloatArray) -> IntArray:
        return self.test.rank(candidates, self.settings.workers)

    def kept(self, level: Level) -> tuple[int, int]:
        """The lowest and the highest rank inside the region."""
        return self._kept(level) if self._kept else (1, level.highest_rank)

    def accepts(self, ranks: IntArray, level: Level) -> BoolArray:
        low, high = self.kept(level)
        return (low <= ranks) & (ranks <= high)

    def pvalues(self, ranks: IntArray) -> FloatArray:
        return (self.settings.m + 1 - ranks) / self.settings.m


class ParameterRegion(ExactRegion, metaclass=ABCMeta):
    """An exact region for a parameter vector, which can be bounded and drawn.

    A ``premise`` is the fit's assumption with its doubts, from which each label follows.
    """

    @property
    @abstractmethod
    def estimate(self) -> FloatArray: ...

    @property
    @abstractmethod
    def bounds(self) -> dict[str, Bounds]:
        """By the ``kind`` that users ask for. The first is the default."""

    @abstractmethod
    def asymptotic_ellipsoid(self, level: Level, kind: str | None, premise: Guarantee) -> Ellipsoid:
        """The usual approximate region."""

    @abstractmethod
    def region_map(self, pair: list[int], level: Level, premise: Guarantee) -> RegionMap:
        """What to draw of the region, over two of the parameters."""

    @abstractmethod
    def rank_map(self, pair: list[int], level: Level) -> tuple[FloatArray, IntArray]:
        """A grid of points for the pair, and the ranks on a slice through the region there."""

    def ellipsoid_outcomes(self, truth: FloatArray, assumption: Guarantee) -> Outcomes:
        """For a coverage study: whether each ellipsoid holds the ``truth``."""
        return {}
