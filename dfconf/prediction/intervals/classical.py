"""The textbook prediction interval of least squares, for comparison."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.special import stdtrit

from dfconf._formula import Design
from dfconf._guarantee import Guarantee
from dfconf._typing import FloatArray
from dfconf.prediction.intervals.smoothers import LinearFit
from dfconf.prediction.options import MAX_COLUMNS


@dataclass(frozen=True, eq=False)
class ClassicalInterval:
    fit: LinearFit

    @classmethod
    def of(cls, design: Design) -> ClassicalInterval | None:
        n, d = design.exog.shape
        if n <= d or d > MAX_COLUMNS:
            return None
        fit = LinearFit(design.exog, design.endog, 0.0, design.intercept)
        return cls(fit) if fit.rank == d else None

    @staticmethod
    def claim(alpha: Fraction) -> Guarantee:
        assumes = (
            "the mean is linear in the model's columns and the errors are normal with a constant "
            "variance, however many rows there are"
        )
        return Guarantee("approximate", float(1 - alpha), assumes)

    def bounds(self, exog: FloatArray, alpha: Fraction) -> FloatArray:
        df = len(self.fit.resid) - self.fit.rank
        leverage = self.fit.weigher(np.arange(0))(exog)[1]
        spread = np.sqrt(self.fit.resid @ self.fit.resid / df * (1 + leverage))
        reach = -stdtrit(df, float(alpha) / 2) * spread
        return self.fit.predict(exog)[:, None] + reach[:, None] * [-1, 1]
