"""Ranking the observed value of a statistic among its perturbed values."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dfconf._native.ranking import rank_rows
from dfconf._runtime import batches, ordered_map
from dfconf._typing import ByteArray, FloatArray, IntArray
from dfconf.exceptions import InputError

# A batch takes some tens of milliseconds, and its k × m values at most 8 MB.
_BATCH_OPERATIONS = 5e7
_BATCH_VALUES = 2**20


class Statistic(Protocol):
    """Maps k candidates (rows) to a k × m array whose column 0 comes from the observed data.

    A large value in column 0 rejects. Compute all columns by one formula, so that values which
    are equal in exact arithmetic differ by rounding alone. It is called from several threads.
    """

    def __call__(self, candidates: FloatArray, /) -> FloatArray: ...


class FusedStatistic(Protocol):
    """A statistic that counts its own ranks, so that the k × m array never exists."""

    def ranks(self, candidates: FloatArray, earlier: ByteArray, /) -> IntArray: ...


@dataclass(frozen=True, eq=False)
class RankTest:
    """A statistic and a tie-break order.

    Parameters
    ----------
    statistic : Statistic or FusedStatistic
    earlier : array of m bytes
        From `Draws.tie_breaks`.
    floor : float
        Values closer to the observed one than ``floor`` plus 1e-10 of its size are tied. Set it
        to what rounding can make of a value that should be zero.
    cost : float
        Rough arithmetic operations per candidate. It only sizes the batches.

    Examples
    --------
    >>> from dfconf.ranks import Draws
    >>> y, draws = np.arange(20.0), Draws(0)
    >>> signs = draws.signs(100, 20)
    >>> test = RankTest(lambda centers: abs((y - centers) @ signs.T), draws.tie_breaks(100))
    >>> test.pvalue(np.array([[-5.0]]))
    array([0.01])
    """

    statistic: Statistic | FusedStatistic
    earlier: ByteArray
    floor: float = 0.0
    cost: float = 1e5

    @property
    def m(self) -> int:
        return len(self.earlier)

    def rank(self, candidates: FloatArray, workers: int | None = None) -> IntArray:
        """For each row, 1 plus the number of perturbed values that precede the observed one."""
        candidates = np.ascontiguousarray(candidates, dtype=np.float64)
        size = int(min(_BATCH_OPERATIONS / self.cost, _BATCH_VALUES / self.m))
        parts = [candidates[part] for part in batches(len(candidates), size)]
        ranks = ordered_map(self._rank_batch, parts, workers, "Ranking")
        return np.concatenate([np.empty(0, dtype=np.int64), *ranks])

    def pvalue(self, candidates: FloatArray, workers: int | None = None) -> FloatArray:
        """The share of the m ranks that are at least as high as each candidate's."""
        return (self.m + 1 - self.rank(candidates, workers)) / self.m

    def _rank_batch(self, candidates: FloatArray) -> IntArray:
        if hasattr(self.statistic, "ranks"):
            return self.statistic.ranks(candidates, self.earlier)
        values = np.ascontiguousarray(self.statistic(candidates), dtype=np.float64)
        if values.shape != (len(candidates), self.m):
            raise InputError(
                f"The statistic must return {len(candidates)} × {self.m} values (candidates by "
                f"perturbations); it returned the shape {values.shape}."
            )
        return rank_rows(values, self.earlier, self.floor)
