"""Intervals and tests from the profile likelihood."""

from __future__ import annotations

import numpy as np

from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import KINDS
from dfconf._inference.wald import wald_intervals, wald_pvalues
from dfconf._runtime import ordered_map, progress, serial_blas
from dfconf._typing import FloatArray
from dfconf.discrete.likelihood.profile import Profile
from dfconf.ranks import Level


class ProfileBounds(Bounds):
    """Profile-likelihood intervals and likelihood-ratio tests."""

    kind = KINDS["lr"]

    def __init__(self, profile: Profile, workers: int | None = 1) -> None:
        self._profile, self._workers = profile, workers
        self._found: dict[tuple[bytes, float], tuple[float, float]] = {}

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        def interval(contrast: FloatArray) -> tuple[float, float]:
            if (key := (contrast.tobytes(), level.alpha)) not in self._found:
                self._found[key] = self._interval(contrast, level.alpha)
            return self._found[key]

        limits = ordered_map(interval, list(contrasts), self._workers, "Profiling")
        return np.array(list(limits), dtype=float).reshape(-1, 2)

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


class PenalizedWald(Bounds):
    """Wald's intervals at the `Profile.center`, which is finite even for separated data."""

    kind = KINDS["wald"]

    def __init__(self, profile: Profile) -> None:
        self._center, self._root = profile.center, profile.center_root

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        errors = np.linalg.norm(contrasts @ self._root, axis=1)
        return wald_intervals(contrasts @ self._center, errors, level)

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        errors = np.linalg.norm(contrasts @ self._root, axis=1)
        return wald_pvalues(contrasts @ self._center - values, errors)
