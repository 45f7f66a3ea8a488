"""A trained network with its design and any calibration: its intervals, and what they promise."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pandas as pd

from dfconf._base.held_out import labelled_rows
from dfconf._checks import check_choice
from dfconf._formula import Design, NewData
from dfconf._guarantee import Doubt, Guarantee
from dfconf._inference.checks import Residuals, exchangeability_doubts, two_valued
from dfconf._typing import FloatArray
from dfconf.evidential.ennreg.trained import Trained
from dfconf.exceptions import InputError
from dfconf.ranks.calibration import conformal_quantile


@dataclass(frozen=True, eq=False)
class Predictor:
    """``scores`` are those of the held-out rows, if there was a calibration."""

    design: Design
    trained: Trained
    scores: FloatArray | None
    doubts: tuple[Doubt, ...] = ()

    @property
    def seed(self) -> int:
        return self.trained.seed

    @property
    def n_calibration(self) -> int:
        return 0 if self.scores is None else len(self.scores)

    def predict(self, new: NewData | None) -> pd.Series:
        rows = self.design.encode(new)
        return rows.series(self.trained.mean(self.trained.predict(rows.exog)))

    def claim(self, kind: str, alpha: Fraction = Fraction(1, 10)) -> Guarantee:
        if kind == "belief":
            assumes = "the model fits, and new rows resemble the old"
            scope = "by the model's own degree of belief, with no coverage guarantee"
            return Guarantee("approximate", float(1 - alpha), assumes, self.doubts, scope)
        assumes = (
            "the calibration rows and the new row are exchangeable, and were not used in the fit"
        )
        scope = "on average over x and over the calibration rows"
        return Guarantee("guaranteed", float(1 - alpha), assumes, self.doubts, scope)

    def guarantee(self, doubts: tuple[Doubt, ...]) -> Guarantee:
        return replace(self, doubts=doubts).claim(self.kind(None))

    def kind(self, kind: str | None) -> str:
        if kind is None:
            return "calibrated" if self.n_calibration else "belief"
        check_choice("kind", kind, ("belief", "calibrated"))
        if kind == "calibrated" and not self.n_calibration:
            raise InputError('kind="calibrated" needs the results of calibrate(held_out).')
        return kind

    def limits(self, predicted: FloatArray, alpha: Fraction, kind: str) -> FloatArray:
        mean = self.trained.mean(predicted)
        if kind == "belief" or self.scores is None:
            radius = self.trained.radius(predicted, float(1 - alpha))
        else:
            radius = self.trained.radius(predicted)
            # Where the prediction is vacuous every y scores 0, so even a factor of 0 keeps all.
            radius[np.isfinite(radius)] *= conformal_quantile(self.scores, alpha)
            # A response that ties with the bounding score must not be lost to rounding.
            radius += 1e-12 * radius + 1e-14 * np.abs(mean)
        return np.column_stack([mean - radius, mean + radius])

    def labelled_rows(self, data: NewData, purpose: str) -> tuple[FloatArray, FloatArray]:
        rows, endog = labelled_rows(self.design, data, purpose)
        return rows.exog, endog

    def relevance(self) -> pd.Series:
        kept, sharp = self.trained.inputs.scale > 0, self.trained.network.gamma**2
        shares = np.zeros(len(kept))
        shares[kept] = (sharp / sharp.sum(axis=1, keepdims=True)).mean(axis=0)[: kept.sum()]
        return pd.Series(shares, index=self.design.names, name="relevance")[kept]

    def find_doubts(self) -> Iterable[Doubt | None]:
        exog, endog, predicted = self.design.exog, self.design.endog, self.trained.held_out
        if self.n_calibration:
            return self.order_doubts(exog, endog, predicted)
        residuals = Residuals.of(endog, exog, endog - self.trained.mean(predicted), True)
        return [two_valued(residuals, "The mean still estimates the probability.")]

    def order_doubts(
        self, exog: FloatArray, endog: FloatArray, predicted: FloatArray
    ) -> Iterable[Doubt | None]:
        scores = Residuals.of(endog, exog, self.trained.scores(predicted, endog)).values
        residuals = Residuals.of(endog, exog, endog - self.trained.mean(predicted))
        return exchangeability_doubts(self.design, residuals, scores)
