"""The approximate intervals, for coefficients whose outcomes cannot be counted."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np
from scipy import optimize, special

from dfconf._inference.kinds import IntervalKind
from dfconf._runtime import ordered_map, serial_blas
from dfconf._typing import FloatArray
from dfconf.discrete.conditional.conditioning import split
from dfconf.discrete.conditional.lattice import grid_of, has_constant
from dfconf.discrete.conditional.saddlepoint import Tail
from dfconf.discrete.likelihood.bounds import ProfileBounds
from dfconf.discrete.likelihood.patterns import Patterns
from dfconf.discrete.likelihood.profile import Profile

_GLIMPSE, _WORTH_THREADS = 2000, 20_000


class TailBounds(ProfileBounds):
    """Bounds with a test of their own on each side."""

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        pairs = list(zip(contrasts, values, strict=True))
        found = ordered_map(lambda pair: self._tails(*pair), pairs, self._workers, "Profiling")
        tails = np.reshape(list(found), (-1, 2))
        return np.minimum(2 * tails.min(axis=1), 1.0)

    def sided_pvalues(
        self, contrasts: FloatArray, values: FloatArray, m: int, side: int
    ) -> FloatArray:
        pairs = zip(contrasts, values, strict=True)
        return np.array([self._tails(*pair)[(side + 1) // 2] for pair in pairs])

    @abstractmethod
    def _tails(self, contrast: FloatArray, value: float) -> FloatArray:
        """The p-values against a larger and a smaller value."""


class SaddlepointBounds(TailBounds):
    """Double saddlepoint intervals, which need a finite maximum.

    Several contrasts at once get the likelihood-ratio test.
    """

    kind = IntervalKind("Saddlepoint", needs="large n")

    def __init__(self, profile: Profile, rows: Patterns, workers: int | None) -> None:
        super().__init__(profile, workers if len(rows) >= _WORTH_THREADS else 1)
        self._rows = rows
        self._sides: dict[bytes, list[Tail]] = {}

    def _tails(self, contrast: FloatArray, value: float) -> FloatArray:
        with serial_blas:
            lower, upper = self._sides_of(contrast)
            score = upper.score(value)
            other = lower.score(-value) if lower.step or upper.step else -score
            return special.ndtr(np.array([other, score]))

    def _interval(self, contrast: FloatArray, alpha: float) -> tuple[float, float]:
        lower, upper = self._sides_of(contrast)
        return -lower.limit(alpha / 2), upper.limit(alpha / 2)

    def _sides_of(self, contrast: FloatArray) -> list[Tail]:
        if (key := contrast.tobytes()) not in self._sides:
            step = self._step_of(contrast)
            self._sides[key] = [Tail(self._profile, side * contrast, step) for side in (-1, 1)]
        return self._sides[key]

    def _step_of(self, contrast: FloatArray) -> float:
        """That of the grid on which the contrast's column lies, or 0."""
        if len(self._rows) > _GLIMPSE:
            # A grid would show in any of the rows, so a few rule it out.
            tested, others = split(self._rows.exog[:: len(self._rows) // _GLIMPSE], contrast[None])
            if not grid_of(tested[:, 0], others, True):
                return 0.0
        tested, others = split(self._rows.exog, contrast[None])
        grid = grid_of(tested[:, 0], others, has_constant(self._rows, others))
        return grid[1] if grid else 0.0


class PenalizedProfileBounds(TailBounds):
    """The profile interval, stretched to hold that of the penalised likelihood.

    Separated data have no saddlepoint, and their plain profile lies too far from zero.
    """

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        with serial_blas:
            deviance = self._profile.penalized_deviance(contrasts, values)
        return max(
            super().joint_pvalue(contrasts, values, m), special.chdtrc(len(values), deviance)
        )

    def _tails(self, contrast: FloatArray, value: float) -> FloatArray:
        """On each side, the larger of the plain and the penalised p-value."""
        with serial_blas:
            half = self._profile.pvalue(contrast[None], np.array([value])) / 2
            plain = special.ndtri(half) * np.sign(contrast @ self._profile.maximum - value or 1)
            roots = plain, self._root(contrast, value)
        return special.ndtr(np.array([max(roots), -min(roots)]))

    def _root(self, contrast: FloatArray, value: float) -> float:
        """The signed root of the penalised deviance."""
        deviance = self._profile.penalized_deviance(contrast[None], np.array([value]))
        sign = np.sign(value - contrast @ self._profile.penalized_maximum)
        return float(sign * np.sqrt(min(deviance, 1e6)))

    def _interval(self, contrast: FloatArray, alpha: float) -> tuple[float, float]:
        (lower, upper), radius = super()._interval(contrast, alpha), -special.ndtri(alpha / 2)
        return -self._stretched(-contrast, -lower, radius), self._stretched(contrast, upper, radius)

    def _stretched(self, contrast: FloatArray, end: float, radius: float) -> float:
        def excess(value: float) -> float:
            return self._root(contrast, value) - radius

        if not np.isfinite(end):
            return end
        inner = max(end, float(contrast @ self._profile.penalized_maximum))
        if excess(inner) >= 0:
            return inner
        error = float(np.linalg.norm(contrast @ self._profile.center_root))
        for step in error * 2.0 ** np.arange(-1, 30):
            if excess(inner + step) >= 0:
                return optimize.brentq(excess, inner, inner + step, xtol=1e-6 * error)
            inner += step
        return np.inf
