"""Between the user's units and standardised ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._typing import FloatArray

# Any further and squared distances could overflow; the prediction is vacuous long before.
_FAR = 1e100


@dataclass(frozen=True, eq=False)
class Units:
    """Each column's mean and standard deviation. A constant column has the scale 0."""

    center: FloatArray
    scale: FloatArray

    @classmethod
    def of(cls, columns: FloatArray) -> Units:
        size = np.abs(columns).max(axis=0)
        unit = columns / np.where(size > 0, size, 1)
        varies = np.ptp(unit, axis=0) > 4 * np.finfo(float).eps
        return cls(size * unit.mean(axis=0), size * unit.std(axis=0) * varies)

    def standardise(self, columns: FloatArray) -> FloatArray:
        """The columns that vary; one column of zeros if none does."""
        kept = self.scale > 0
        if not kept.any():
            return np.zeros((len(columns), 1))
        with np.errstate(over="ignore"):
            return np.clip((columns[:, kept] - self.center[kept]) / self.scale[kept], -_FAR, _FAR)

    def for_training(self, columns: FloatArray) -> FloatArray:
        """Rounded to 2⁻²⁰, or training would magnify the rounding that a change of units brings."""
        return np.round(self.standardise(columns) * 2.0**20) / 2.0**20 + 0.0
