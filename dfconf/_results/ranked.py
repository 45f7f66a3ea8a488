"""Results whose confidence region comes from the rank test."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._formula import Design
from dfconf._guarantee import Guarantee
from dfconf._report import percent
from dfconf._results.base import Model, Results
from dfconf._runtime import thread_count
from dfconf._typing import FloatArray, IntArray, RngLike, State
from dfconf.ranks import Draws, Level, RankTest
from dfconf.regions.labels import candidate_rows


@dataclass(frozen=True)
class RankSettings:
    """The checked arguments of ``fit``."""

    level: Level
    draws: Draws
    workers: int | None = None

    @classmethod
    def of(
        cls, alpha: float | None, m: int, q: int | None, rng: RngLike, workers: int | None
    ) -> RankSettings:
        thread_count(workers)
        return cls(Level.choose(alpha, m, q), Draws.from_rng(rng), workers)

    def facts(self, level: Level) -> dict[str, object]:
        return {
            "Level (1 - q/m)": percent(level.confidence),
            "Ranks (m)": level.m,
            "Rejecting ranks (q)": level.q,
            "Seed": self.draws.seed,
        }

    def to_state(self) -> State:
        return {"m": self.level.m, "q": self.level.q, "seed": self.draws.seed}

    @classmethod
    def from_state(cls, state: State) -> RankSettings:
        return cls.of(None, state["m"], state["q"], state["seed"], None)


class RankResults(Results):
    """An estimate, and a region that covers the truth with probability exactly ``level``."""

    def __init__(
        self, design: Design, settings: RankSettings, estimate: FloatArray, names: Sequence[str]
    ) -> None:
        super().__init__(design)
        self._settings = settings
        self._estimate = estimate
        self._names = tuple(names)

    @abstractmethod
    def _make_test(self) -> RankTest:
        """The family's statistic, with ``self._settings.draws.tie_breaks(self.m)``."""

    @property
    @abstractmethod
    def _premise(self) -> Guarantee:
        """The kind of the region, its assumption and its doubts. Every other claim follows."""

    def _region_claim(self, level: Level) -> Guarantee:
        return self._premise.implies("exact", level.confidence)

    @property
    def guarantee(self) -> Guarantee:
        """What ``conf_int`` promises by default; or else the region."""
        return self._region_claim(self._settings.level)

    @cached_property
    def _test(self) -> RankTest:
        return self._make_test()

    @property
    def params(self) -> pd.Series:
        """The point estimate."""
        return pd.Series(self._estimate, index=list(self._names), copy=True)

    @property
    def m(self) -> int:
        """The number of data sets that are ranked: the observed one and m - 1 perturbed ones."""
        return self._settings.level.m

    @property
    def q(self) -> int:
        """The number of ranks that reject."""
        return self._settings.level.q

    @property
    def level(self) -> float:
        """The confidence level, ``1 - q/m``."""
        return self._settings.level.confidence

    @property
    def seed(self) -> int:
        """``fit(rng=seed)`` repeats this fit."""
        return self._settings.draws.seed

    def rank(self, theta: Any) -> Any:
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

    def pvalue(self, theta: Any) -> Any:
        """The exact p-value of the hypothesis that ``theta`` is true. See `rank`."""
        return self._pvalue(self.rank(theta))

    def contains(self, theta: Any, alpha: float | None = None) -> Any:
        """Whether ``theta`` is in the exact region, at the fit's level or at ``1 - alpha``."""
        return self._accepts(self.rank(theta), alpha)

    def _pvalue(self, ranks: int | IntArray) -> Any:
        return (self.m + 1 - ranks) / self.m

    def _accepts(self, ranks: int | IntArray, alpha: float | None) -> Any:
        low, high = self._kept(alpha)
        return (low <= ranks) & (ranks <= high)

    def _kept(self, alpha: float | None) -> tuple[int, int]:
        """The lowest and the highest rank inside the region."""
        return 1, self._level(alpha).highest_rank

    def _level(self, alpha: float | None) -> Level:
        return self._settings.level.at(alpha)

    def _interval_frame(
        self, bounds: FloatArray, guarantee: Guarantee, names: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Bounds as statsmodels lays them out, with their guarantee in ``attrs``."""
        frame = pd.DataFrame(np.array(bounds), index=list(names or self._names))
        frame.attrs["guarantee"] = str(guarantee)
        frame.attrs["kinds"] = dict.fromkeys(frame.index, guarantee.kind)
        return frame

    def _side_by_side(self, frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(frames, axis=1).rename(columns={0: "lower", 1: "upper"})
        table.attrs["guarantee"] = {kind: f.attrs["guarantee"] for kind, f in frames.items()}
        return table

    def _rank_facts(self, level: Level) -> dict[str, object]:
        """The right-hand lines in the head of a summary."""
        return self._settings.facts(level)


Fitted = TypeVar("Fitted", bound=RankResults)


class RankModel(Model, Generic[Fitted]):
    """A model whose ``fit`` takes only the settings of the rank test."""

    def fit(
        self,
        *,
        alpha: float | None = None,
        m: int = 1000,
        q: int | None = None,
        rng: RngLike = None,
        workers: int | None = None,
    ) -> Fitted:
        """Estimate, and draw the perturbations.

        Parameters
        ----------
        alpha : float, default 0.05
            The error probability. The results also answer at other levels.
        m : int
            The observed data is ranked among m - 1 perturbed copies.
        q : int, optional
            In place of ``alpha``: the level is ``1 - q/m``.
        rng : int or Generator, optional
            The seed. By default a fresh one is drawn, and kept as ``results.seed``.
        workers : int, optional
            Threads; by default all processors. The results do not depend on it.
        """
        return self._fit(RankSettings.of(alpha, m, q, rng, workers))._examined()

    def _fit(self, settings: RankSettings) -> Fitted:
        raise NotImplementedError
