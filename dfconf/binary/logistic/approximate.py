"""The approximate intervals of a logit, for coefficients whose outcomes cannot be counted."""

from __future__ import annotations

import numpy as np
from scipy import optimize, special

from dfconf._results import KINDS, Bounds
from dfconf._runtime import progress, serial_blas
from dfconf._typing import FloatArray
from dfconf.binary.logistic.patterns import Patterns
from dfconf.binary.logistic.profile import Profile
from dfconf.ranks import Level

_EVENTS_EACH, _MOST_EVENTS = 5, 50


def is_scarce(rows: Patterns) -> bool:
    """Whether one outcome is too rare for the plain profile to be trusted."""
    events = int(rows.events.sum())
    rarer = min(events, int(rows.trials.sum()) - events)
    return rarer < min(_EVENTS_EACH * rows.exog.shape[1], _MOST_EVENTS)


class ByProfile(Bounds):
    kind = KINDS["lr"]

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._found: dict[tuple[bytes, float], tuple[float, float]] = {}

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        limits = np.empty((len(contrasts), 2))
        with serial_blas, progress(len(contrasts), "Profiling") as advance:
            for ends, contrast in zip(limits, contrasts, strict=True):
                if (key := (contrast.tobytes(), level.alpha)) not in self._found:
                    self._found[key] = self._interval(contrast, level.alpha)
                ends[:] = self._found[key]
                advance(1)
        return limits

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        found = np.empty(len(contrasts))
        with progress(len(contrasts), "Profiling") as advance:
            for j in range(len(found)):
                found[j] = self.joint_pvalue(contrasts[[j]], values[[j]], m)
                advance(1)
        return found

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        with serial_blas:
            return self._profile.pvalue(contrasts, values)

    def sided_pvalues(
        self, contrasts: FloatArray, values: FloatArray, m: int, side: int
    ) -> FloatArray:
        half = self.pvalues(contrasts, values, m) / 2
        return np.where(side * (values - contrasts @ self._profile.maximum) > 0, half, 1 - half)

    def _interval(self, contrast: FloatArray, alpha: float) -> tuple[float, float]:
        return self._profile.interval(contrast, alpha)


class Widened(ByProfile):
    """The profile interval, stretched to hold that of the penalised likelihood.

    With few events conditioning collapses in the samples that are nearly separated. In just those
    the plain profile lies too far from zero.
    """

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        tails = np.empty((len(contrasts), 2))
        with progress(len(contrasts), "Profiling") as advance:
            for row, contrast, value in zip(tails, contrasts, values, strict=True):
                row[:] = self._tails(contrast, value)
                advance(1)
        return np.minimum(2 * tails.min(axis=1), 1.0)

    def sided_pvalues(
        self, contrasts: FloatArray, values: FloatArray, m: int, side: int
    ) -> FloatArray:
        pairs = zip(contrasts, values, strict=True)
        return np.array([self._tails(*pair)[(side + 1) // 2] for pair in pairs])

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        with serial_blas:
            deviance = self._profile.penalized_deviance(contrasts, values)
        return max(
            super().joint_pvalue(contrasts, values, m), special.chdtrc(len(values), deviance)
        )

    def _tails(self, contrast: FloatArray, value: float) -> FloatArray:
        """The p-values against a larger and a smaller value: of each, the larger of the two."""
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
