"""The checked arguments of a rank test's ``fit``."""

from __future__ import annotations

from dataclasses import dataclass

from dfconf._guarantee import percent
from dfconf._runtime import thread_count
from dfconf._typing import RngLike
from dfconf.ranks.draws import Draws
from dfconf.ranks.level import Level


@dataclass(frozen=True)
class RankSettings:
    """The level, the randomness and the number of threads."""

    level: Level
    draws: Draws
    workers: int | None = None

    @classmethod
    def of(
        cls, alpha: float | None, m: int, q: int | None, rng: RngLike, workers: int | None
    ) -> RankSettings:
        """The settings from the arguments of ``fit``, checked."""
        thread_count(workers)
        return cls(Level.choose(alpha, m, q), Draws.from_rng(rng), workers)

    m = property(lambda self: self.level.m)
    q = property(lambda self: self.level.q)
    seed = property(lambda self: self.draws.seed)

    def facts(self, level: Level) -> dict[str, object]:
        """The lines that a summary shows."""
        return {"Level": percent(level.confidence), "Resamples (m)": level.m, "Seed": self.seed}
