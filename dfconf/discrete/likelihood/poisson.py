"""The log-likelihood of Poisson counts; with strata, given the total of each."""

from __future__ import annotations

import numpy as np

from dfconf._numerics.newton import LogLikelihood
from dfconf._typing import FloatArray
from dfconf.discrete.likelihood.base import Likelihood
from dfconf.discrete.likelihood.patterns import Patterns

# Beyond this a mean's square overflows.
_LARGEST_LOG = 300.0


def with_totals(rows: Patterns, predictor: FloatArray) -> FloatArray:
    """The log means, with the intercepts that give each stratum its total."""
    if rows.strata is None:
        return predictor
    with np.errstate(divide="ignore"):
        levels = np.log(rows.totals) - np.logaddexp.reduceat(predictor, rows.starts)
    return predictor + levels[rows.strata]


class PoissonLikelihood(Likelihood):
    """Given its total a stratum is multinomial, which is the same as maximising its intercept."""

    def __init__(self, rows: Patterns) -> None:
        self._rows = rows
        # A response that is not whole has any unit, which must not change what counts as flat.
        self._unit = 1.0 if rows.events.dtype.kind == "i" else float(rows.events.mean())
        self._events = rows.events / self._unit
        # Measuring from the saturated fit keeps the digits of large counts.
        self._saturated = np.log(np.where(self._events > 0, self._events, 1.0))
        ones = np.ones(len(rows))
        super().__init__(rows.centered(rows.exog, ones), ones, rows.offsets)
        self.start = self.start + np.log(self._unit) * self.columns.sum(axis=1)

    def linear_predictor(self, point: FloatArray) -> FloatArray:
        return with_totals(self._rows, super().linear_predictor(point))

    def __call__(self, point: FloatArray) -> LogLikelihood:
        logs, means, columns = self._at(point)
        residuals = self._events - means
        value = self._events @ (logs - self._saturated) + residuals.sum()
        return LogLikelihood(float(value), columns @ residuals, columns * means @ columns.T)

    def _at(self, point: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The log means, the means, and the columns less their weighted mean in each stratum."""
        logs = np.minimum(self.linear_predictor(point) - np.log(self._unit), _LARGEST_LOG)
        means = np.exp(logs)
        if self._rows.strata is None:
            return logs, means, self.columns
        return logs, means, self._rows.centered(self.columns.T, means).T

    def penalty_score(self, point: FloatArray, information: FloatArray) -> FloatArray:
        _, means, columns = self._at(point)
        leverage = means * (np.linalg.solve(information, columns) * columns).sum(axis=0)
        return columns @ leverage / 2

    def margins(self, ray: FloatArray) -> FloatArray:
        """No mean may rise, and none with an event may fall."""
        rows, columns = self._rows, self.columns.T
        if rows.strata is None:
            return np.vstack([columns[rows.events > 0], -columns])
        along = ray @ self.columns
        lowest = np.lexsort([np.where(rows.events > 0, along, np.inf), rows.codes])
        highest = np.lexsort([-along, rows.codes])
        return columns[lowest[rows.starts]] - columns[highest[rows.starts]]
