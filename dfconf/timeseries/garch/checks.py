"""What a series of returns can show against i.i.d. innovations."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize

from dfconf._guarantee import Doubt
from dfconf._inference.checks import clipped
from dfconf._typing import FloatArray
from dfconf.timeseries.garch.volatility import Volatility
from dfconf.timeseries.systems.checks import dependent_errors

_ROWS, _FEWEST_ROWS, _LAGS = 2000, 30, 10
_CLEAR_Z, _CLEAR_CORRELATION = 3.6, 0.03
_LEFT = (
    "The estimate may still describe the variance, but the intervals may cover less often than "
    "stated."
)


def garch_doubts(
    model: Volatility, estimate: FloatArray, returns: FloatArray
) -> list[Doubt | None]:
    returns = returns[:_ROWS]
    squares = returns**2
    start = model.fitted_start(squares)
    innovations = returns / np.sqrt(model.variances(estimate[None], squares, start)[0])
    remedy = "Model the mean first, with dfconf.arx, and pass its residuals to garch."
    level = np.ones((len(returns), 1))
    found = [dependent_errors(innovations - np.median(innovations), level, remedy, _LEFT)]
    evidence = len(returns) >= _FEWEST_ROWS and _clustering(np.abs(innovations))
    # Heavy tails spoil the Gaussian estimate, which then leaves clusters that the truth would not.
    if evidence and not found[0] and _clustering(_robust_sizes(model, squares, start)):
        remedy = "Raise the order, or fit a stretch without a break in the level of volatility."
        found.append(
            Doubt(
                "clustering", "the squared innovations are autocorrelated", evidence, remedy, _LEFT
            )
        )
    return found


def _clustering(sizes: FloatArray) -> str:
    """Evidence that a size resembles the one before it, or the last few together."""
    scores = clipped(sizes)
    scores -= scores.mean()
    # Innovations of nearly one size show only the error of the estimate.
    variance, n = max(scores.var(), 0.05), len(scores)
    sums = np.cumsum([scores[lag:] @ scores[:-lag] for lag in range(1, _LAGS + 1)]) / variance
    for lags in (1, _LAGS):
        z, correlation = sums[lags - 1] / np.sqrt(n * lags), sums[lags - 1] / (n * lags)
        if z > _CLEAR_Z and correlation > _CLEAR_CORRELATION:
            return f"their sizes correlate by {correlation:.2f} over {lags} lag(s), z = {z:.1f}"
    return ""


def _robust_sizes(model: Volatility, squares: FloatArray, start: FloatArray) -> FloatArray:
    """The innovations' sizes under the likelihood of Student's t₂, which needs no moment."""
    unit = np.median(squares[squares > 0])
    squares, start = squares / unit, start / unit

    def loss(logs: FloatArray) -> tuple[float, FloatArray]:
        variances, scores = model.scores(np.exp(logs), squares, start)
        ratios = squares / variances
        slope = (1 - 3 * ratios / (2 + ratios)) @ scores * np.exp(logs) / len(ratios)
        return np.mean(np.log(variances) + 3 * np.log1p(ratios / 2)), slope

    guess = np.log([0.2, *[0.1 / model.p] * model.p, *[0.7 / max(model.q, 1)] * model.q])
    bounds = [(-200.0, 10.0)] + [(-20.0, 3.0)] * model.p + [(-20.0, 0.0)] * model.q
    with np.errstate(all="ignore"):
        logs = minimize(loss, guess, jac=True, bounds=bounds, options={"maxiter": 60}).x
        return np.sqrt(squares / model.variances(np.exp(logs)[None], squares, start)[0])
