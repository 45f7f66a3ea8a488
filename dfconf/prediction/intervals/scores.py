"""Fitted models as nested intervals: at score s, a row gets [low - s·scale, high + s·scale]."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dfconf._formula import Design
from dfconf._numerics.quantile import quantile_regression
from dfconf._typing import FloatArray, IntArray
from dfconf.prediction.estimators.features import estimator_columns, prefitted
from dfconf.prediction.estimators.raw import rows_of
from dfconf.prediction.estimators.wrappers import Fitted
from dfconf.prediction.intervals.options import ConformalOptions
from dfconf.prediction.intervals.smoothers import KernelFit, LinearFit, Smoother
from dfconf.ranks import Draws

DEFAULT_QUANTILES = (0.05, 0.95)
# A fitted scale can be zero or negative. It is kept above this share of the mean residual.
_SCALE_FLOOR = 0.2
_SCALE_FOLDS = 3
ROUNDING = 2.0**-46


class Band(NamedTuple):
    """``slack`` bounds what rounding can do to an end, so that a tied response stays inside."""

    low: FloatArray
    high: FloatArray
    scale: FloatArray
    slack: FloatArray

    def scores(self, endog: FloatArray) -> FloatArray:
        return np.maximum(self.low - endog, endog - self.high) / self.scale


@dataclass(frozen=True, eq=False)
class QuantileFit:
    """Linear quantile regression, with a column of coefficients for each level."""

    coefficients: FloatArray

    def predict(self, exog: FloatArray) -> FloatArray:
        return exog @ self.coefficients


@dataclass(frozen=True, eq=False)
class Scorer:
    """One model of the centre or two of the quantiles, and perhaps one of the scale."""

    models: tuple[Any, ...]
    scale_model: Any = None
    floor: float = 0.0

    def predict(self, exog: FloatArray) -> FloatArray:
        """The model's prediction, or the midpoint of its two quantiles."""
        return self._edges(exog).mean(axis=1)

    def band(self, exog: FloatArray) -> Band:
        edges = self._edges(exog)
        slack = ROUNDING * np.maximum(np.abs(edges[:, 0]), np.abs(edges[:, -1]))
        if isinstance(model := self.models[0], Smoother):
            slack += model.precision * model.spread
        scale = np.ones(len(exog))
        if self.scale_model is not None:
            scale = np.maximum(self.scale_model.predict(exog), self.floor)
            slack += ROUNDING * scale
        return Band(edges[:, 0], edges[:, -1], scale, slack)

    def scores(self, exog: FloatArray, endog: FloatArray) -> FloatArray:
        return self.band(exog).scores(endog)

    def _edges(self, exog: FloatArray) -> FloatArray:
        return np.column_stack([model.predict(exog) for model in self.models])


def ends_at(band: Band, scores: FloatArray) -> tuple[FloatArray, FloatArray]:
    reach = band.scale * scores
    return widened(band.low - reach, band.slack, -1), widened(band.high + reach, band.slack, 1)


def widened(ends: FloatArray, slack: FloatArray, side: int) -> FloatArray:
    """Lower (side -1) or upper (side 1) ends, moved out by their rounding error.

    The error of a sum is at most its smaller term, so the ends around a prediction of 0 are exact.
    """
    return ends + side * (slack + np.minimum(ROUNDING * np.abs(ends), slack / ROUNDING))


@dataclass(frozen=True, eq=False)
class Trainer:
    """Fits the models that the options ask for, on any of the rows."""

    design: Design
    options: ConformalOptions
    draws: Draws

    def fit(self, rows: IntArray) -> Scorer:
        if self.options.prefit:
            return self._prefit()
        exog, endog = rows_of(self.design, rows), self.design.endog[rows]
        if self.options.score == "quantile":
            return Scorer(self._quantile_models(exog, endog))
        model = self._regress(exog, endog)
        if self.options.score == "absolute":
            return Scorer((model,))
        sizes = np.abs(self._held_out_residuals(model, exog, endog))
        scale_model = self._regress(exog, sizes, "scale_estimator")
        return Scorer((model,), scale_model, _SCALE_FLOOR * float(sizes.mean()) or 1.0)

    @property
    def _columns(self) -> IntArray:
        return estimator_columns(self.design)

    def _regress(self, exog: FloatArray, endog: FloatArray, role: str = "estimator") -> Any:
        options, intercept = self.options, self.design.intercept
        template = getattr(options, role)
        if (template := options.estimator if template is None else template) is not None:
            return Fitted.of(role, template, exog, endog, self._columns, self.draws.seed)
        if options.kernel is not None:
            return KernelFit(exog, endog, options.lam, intercept, options.kernel)
        return LinearFit(exog, endog, options.lam, intercept)

    def _quantile_models(self, exog: FloatArray, endog: FloatArray) -> tuple[Any, ...]:
        if self.options.estimator is None:
            levels = self.options.quantiles or DEFAULT_QUANTILES
            return (QuantileFit(quantile_regression(exog, endog, levels, self.design.intercept)),)
        return tuple(
            Fitted.of("estimator", template, exog, endog, self._columns, self.draws.seed, width)
            for template, width in self._estimators()
        )

    def _estimators(self) -> list[tuple[Any, int]]:
        """Each estimator, and how many columns it predicts."""
        if isinstance(estimator := self.options.estimator, tuple):
            return [(part, 1) for part in estimator]
        return [(estimator, 2 if self.options.score == "quantile" else 1)]

    def _held_out_residuals(self, model: Any, exog: FloatArray, endog: FloatArray) -> FloatArray:
        """Residuals from fits that did not see the row: a flexible model's own are too small."""
        if isinstance(model, Smoother):
            return np.where(np.isfinite(model.left_out), model.left_out, model.resid)
        n = len(endog)
        if n < 2 * _SCALE_FOLDS:
            return endog - model.predict(exog)
        residuals = np.empty(n)
        folds = self.draws.permutations(2, 3, n)[0] % _SCALE_FOLDS
        for fold in range(_SCALE_FOLDS):
            out = folds == fold
            residuals[out] = endog[out] - self._regress(exog[~out], endog[~out]).predict(exog[out])
        return residuals

    def _prefit(self) -> Scorer:
        models = tuple(prefitted(self.design, "estimator", *pair) for pair in self._estimators())
        if self.options.scale_estimator is None:
            return Scorer(models)
        # A floor taken from these rows would spoil them for calibration.
        return Scorer(
            models, prefitted(self.design, "scale_estimator", self.options.scale_estimator), 1e-100
        )
