"""Confidence levels as pairs of integers."""

from __future__ import annotations

import math
from dataclasses import dataclass

from dfconf._checks import check_alpha, check_integer
from dfconf.exceptions import InputError

MAX_M = 1_000_000


@dataclass(frozen=True)
class Level:
    """Of m ranks the q highest reject, so the confidence is exactly ``1 - q/m``.

    Examples
    --------
    >>> import dfconf as dc
    >>> dc.ranks.Level.choose(alpha=1 - 0.9, m=100)
    Level(m=100, q=10)
    """

    m: int
    q: int

    @classmethod
    def choose(cls, alpha: float | None = None, m: int = 1000, q: int | None = None) -> Level:
        """The level for ``q``, or the lowest one that is at least ``1 - alpha`` (default 95%)."""
        m = check_integer("m", m, 2, MAX_M)
        if q is not None:
            if alpha is not None:
                raise InputError("Give alpha or q, not both: the level is 1 - q/m.")
            return cls(m, check_integer("q", q, 1, m - 1))
        error = check_alpha(0.05 if alpha is None else alpha)
        if error * m < 1:
            raise InputError(
                f"alpha={float(error):g} is below 1/m with m={m}. "
                f"Fit with m={math.ceil(1 / error)} or more."
            )
        return cls(m, math.floor(error * m))

    def at(self, alpha: float | None) -> Level:
        """Another level on the same m; ``None`` keeps this one."""
        return self if alpha is None else Level.choose(alpha, self.m)

    def divided(self, count: int) -> Level:
        """Bonferroni's level for each of ``count`` statements."""
        return Level(self.m * max(count, 1), self.q)

    @property
    def alpha(self) -> float:
        return self.q / self.m

    @property
    def confidence(self) -> float:
        return (self.m - self.q) / self.m

    @property
    def highest_rank(self) -> int:
        """The highest rank inside the region."""
        return self.m - self.q
