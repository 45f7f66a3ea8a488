"""The exact region from resampled labels, and the range of P(Y = 1 | x) over it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from dfconf._caching import cached_property
from dfconf._inference.regions.search import Search
from dfconf._inference.regions.search_bounds import CovarianceFactor
from dfconf._inference.regions.searched import SearchedRegion
from dfconf._runtime import batches, progress
from dfconf._typing import FloatArray, IntArray
from dfconf.discrete.families import Family, OwnFamily
from dfconf.ranks import FusedStatistic, Level, RankSettings, RankTest, Statistic


class LabelRegion(SearchedRegion):
    """The candidates under which the observed labels rank like labels drawn from them.

    ``statistic(strict)`` raises an error outside the family's domain if strict, and else rejects.
    """

    def __init__(
        self,
        statistic: Callable[[bool], Statistic | FusedStatistic],
        settings: RankSettings,
        estimate: FloatArray,
        names: Sequence[str],
        covariance: Callable[[], CovarianceFactor],
        center: FloatArray,
        kept: Callable[[Level], tuple[int, int]] | None = None,
    ) -> None:
        drawn, strict = "whose labels are drawn from each candidate", partial(statistic, True)
        super().__init__(
            strict, settings, estimate, names, covariance, perturbation=drawn, kept=kept
        )
        self._lenient, self._center = partial(statistic, False), center

    @property
    def center(self) -> FloatArray:
        return self._center

    def explored_ranks(self, candidates: FloatArray) -> IntArray:
        return self._lenient_test.rank(candidates, self.settings.workers)

    @cached_property
    def _lenient_test(self) -> RankTest:
        return self.test_of(self._lenient())


def searched_band(family: Family, search: Search, exog: FloatArray) -> FloatArray:
    """(lower, upper) for each row; (inf, -inf) if no member was found."""
    limits = np.tile([np.inf, -np.inf], (len(exog), 1))
    if not len(search.members) or not len(exog):
        return limits
    if isinstance(family, OwnFamily):
        parts = batches(len(search.members), 2**20 // len(exog))
        with progress(len(parts), "Band") as advance:
            for part in parts:
                curves = family.probabilities(exog, search.members[part], strict=False)
                limits[:, 0] = np.fmin(limits[:, 0], np.fmin.reduce(curves))
                limits[:, 1] = np.fmax(limits[:, 1], np.fmax.reduce(curves))
                advance(1)
        return limits
    for side, sign in enumerate((-1, 1)):
        points, endless = search.farthest(sign * exog)
        index = (points * exog).sum(axis=1) + family.offset
        limits[:, side] = np.where(endless, side, family.cdf(index))
    return limits
