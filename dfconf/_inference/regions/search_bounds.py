"""Bounds and p-values by search, for a region that is known only through its ranks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtri

from dfconf._checks import check_size
from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import KINDS
from dfconf._inference.regions.search import Search, lowest_rank, steps_for
from dfconf._numerics.least_squares import triangle_of
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Draws, Level

MAX_SEARCHED = 30


@dataclass(frozen=True, eq=False)
class CovarianceFactor:
    """``root @ root.T`` is the estimate's asymptotic covariance if ``valid``, or else a stand-in.

    The rows of ``hints`` are directions in which the region may be unbounded, and those of
    ``endless`` directions that are reported as such in any case.
    """

    root: FloatArray
    valid: bool = True
    hints: Sequence[FloatArray] = ()
    endless: Sequence[FloatArray] = ()

    @classmethod
    def of(cls, gradients: FloatArray, scale: float = 1.0) -> CovarianceFactor:
        """From rows G with the covariance ``scale² (GᵀG)⁻¹``, which may be singular."""
        lengths = np.linalg.norm(gradients, axis=0)
        lengths[lengths == 0] = 1.0
        d = len(lengths)
        _, singular, turn = np.linalg.svd(
            triangle_of(np.vstack([gradients / lengths, np.zeros((d, d))]))
        )
        valid = bool(singular[-1] > 1e-10 and scale > 0)
        root = turn.T / np.maximum(singular, 1e-10 if valid else 1e-3) / lengths[:, None]
        flat = turn[singular <= 1e-10]
        flat = np.where(np.abs(flat) > 1e-8, flat, 0.0) / lengths
        return cls((scale or 1e-8) * root, valid, [*flat, *-flat])

    def errors(self, contrasts: FloatArray) -> FloatArray:
        """The contrasts' standard errors."""
        errors = np.linalg.norm(contrasts @ self.root, axis=1)
        return errors if self.valid else errors + np.inf


@dataclass(frozen=True, eq=False)
class SearchBounds(Bounds):
    """The extremes among the members that were found, and the highest p-value that was.

    ``guess`` is called only for a search. It gives the region's rough shape, and the operations
    for one candidate, which set how many are tried.
    """

    rank: Callable[[FloatArray], IntArray]
    kept: Callable[[Level], tuple[int, int]]
    estimate: FloatArray
    draws: Draws
    guess: Callable[[], tuple[CovarianceFactor, float]]
    done: dict[tuple[int, int], Search] = field(default_factory=dict)
    kind = KINDS["search"]

    def search(self, level: Level) -> Search:
        d, kept = len(self.estimate), self.kept(level)
        if kept not in self.done:
            spread, steps = self._plan()
            root = np.sqrt(chdtri(d, level.alpha)) * spread.root
            hints, endless = (np.reshape(rays, (-1, d)) for rays in (spread.hints, spread.endless))
            self.done[kept] = Search(
                self.rank, kept, self.estimate, root, self.draws, hints, endless, steps, level.m
            )
        return self.done[kept]

    def _plan(self) -> tuple[CovarianceFactor, int]:
        d = len(self.estimate)
        check_size("The number of parameters to search", d, MAX_SEARCHED, "Use contains().")
        spread, work = self.guess()
        return spread, steps_for(work, d)

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        search, limits = self.search(level), np.tile([np.inf, -np.inf], (len(contrasts), 1))
        own = (np.count_nonzero(contrasts, axis=1) == 1) & (contrasts.sum(axis=1) == 1)
        limits[own] = search.bounds()[contrasts[own].argmax(axis=1)]
        for side, sign in enumerate((-1, 1) if len(search.members) and not own.all() else ()):
            points, endless = search.farthest(sign * contrasts[~own])
            values = (points * contrasts[~own]).sum(axis=1)
            limits[~own, side] = np.where(endless, sign * np.inf, values)
        return limits

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        pairs = zip(contrasts[:, None], values[:, None], strict=True)
        return np.array([self.joint_pvalue(*pair, m) for pair in pairs])

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        spread, steps = self._plan()
        fixed, gaps = contrasts @ spread.root, values - contrasts @ self.estimate
        start = self.estimate + spread.root @ np.linalg.lstsq(fixed, gaps, rcond=None)[0]
        free = spread.root @ np.linalg.svd(fixed)[2][len(contrasts) :].T
        rank = lowest_rank(self.rank, start, free, self.draws, steps)
        return (m + 1 - min(rank, m)) / m
