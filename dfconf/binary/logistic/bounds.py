"""The intervals of a logit: conditional, by profile, and the choice between them."""

from __future__ import annotations

import numpy as np

from dfconf._guarantee import Kind
from dfconf._results import KINDS, Bounds
from dfconf._results.kinds import IntervalKind
from dfconf._runtime import progress, serial_blas
from dfconf._typing import BoolArray, FloatArray
from dfconf.binary.logistic.conditioning import Conditioning
from dfconf.binary.logistic.law import Law
from dfconf.binary.logistic.profile import Profile
from dfconf.ranks import Level

_NO_INFORMATION = Law(np.zeros(1), np.zeros(1))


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
                    self._found[key] = self._profile.interval(contrast, level.alpha)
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


class Conditional(Bounds):
    """From the conditional law, however poor. A contrast that was not counted is not bounded."""

    kind = IntervalKind("Conditional", "guaranteed", "each by itself")

    def __init__(self, conditioning: Conditioning) -> None:
        self._conditioning = conditioning

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return np.reshape([law.interval(level.alpha) for law in self._laws(contrasts)], (-1, 2))

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        return np.array(list(map(Law.pvalue, self._laws(contrasts), values)))

    def _laws(self, contrasts: FloatArray) -> list[Law]:
        return [found.law or _NO_INFORMATION for found in self._conditioning.verdicts(contrasts)]


class MidP(Conditional):
    kind = IntervalKind("Mid-p", scope="each by itself")

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        laws = self._laws(contrasts)
        return np.reshape([law.interval(level.alpha, mid=True) for law in laws], (-1, 2))

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        pairs = zip(self._laws(contrasts), values, strict=True)
        return np.array([law.pvalue(value, mid=True) for law, value in pairs])


class Chosen(Bounds):
    """Conditional where that keeps enough of the information, and by profile elsewhere."""

    kind = IntervalKind("Conditional or profile", "guaranteed", "each by itself")

    def __init__(self, conditioning: Conditioning, profile: ByProfile) -> None:
        self._conditioning, self._exact, self._profile = (
            conditioning,
            Conditional(conditioning),
            profile,
        )

    def promises(self, contrasts: FloatArray) -> list[Kind]:
        return ["guaranteed" if exact else "approximate" for exact in self._counted(contrasts)]

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        exact, limits = self._counted(contrasts), np.empty((len(contrasts), 2))
        limits[exact] = self._exact.intervals(contrasts[exact], level)
        limits[~exact] = self._profile.intervals(contrasts[~exact], level)
        return limits

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        exact, found = self._counted(contrasts), np.empty(len(contrasts))
        found[exact] = self._exact.pvalues(contrasts[exact], values[exact], m)
        found[~exact] = self._profile.pvalues(contrasts[~exact], values[~exact], m)
        return found

    def _counted(self, contrasts: FloatArray) -> BoolArray:
        return np.array([not v.reason for v in self._conditioning.verdicts(contrasts)], dtype=bool)
