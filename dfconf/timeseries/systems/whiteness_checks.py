"""Prediction errors that the past predicts, at lags beyond the first."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from dfconf._guarantee import Doubt
from dfconf._inference.checks import clipped
from dfconf._typing import FloatArray
from dfconf.timeseries.control.whiteness import correlation_test
from dfconf.timeseries.dynamics.polynomials import lagged, unexplained
from dfconf.timeseries.dynamics.system import System

ROWS = 1000
_FEWEST_ROWS, _FALSE_ALARMS = 40, 0.001
_OWN_LAGS, _INPUT_LAGS, _MOST_INPUTS = 12, 50, 4
# Sums over this many rows are nearly independent, even if the errors are not.
_RUN = 6


def later_dependence(errors: FloatArray, gradient: FloatArray) -> str:
    """Evidence that the errors correlate with their own past, over several lags together."""
    spare = len(errors) - gradient.shape[1]
    if spare < _FEWEST_ROWS:
        return ""
    lags = range(1, min(spare // 10, _OWN_LAGS) + 1)
    found = correlation_test(clipped(unexplained(gradient, errors)), gradient, None, lags)
    if found["pvalue"] >= _FALSE_ALARMS:
        return ""
    return (
        f"they correlate by {found['correlation']:.2f} at lag {found['lag']}; "
        f"p = {found['pvalue']:.1g} over {lags[-1]} lags"
    )


def missed_input(
    system: System,
    errors: FloatArray,
    gradient: FloatArray,
    instruments: FloatArray,
    first: int,
    coloured: bool,
) -> Doubt | None:
    """Whether a past input predicts the errors, by a self-normalised sum for each lag.

    The arrays begin at row ``first``. The estimate makes the errors orthogonal to ``instruments``,
    which for least squares are the ``gradient``.
    """
    design, n = system.series.design, len(errors)
    signals = dict(zip(system.input_names[:_MOST_INPUTS], system.data[1].T, strict=False))
    if system.closed:
        # Through the controller, past noise is in the input.
        reference = design.extras.get("reference")
        signals = {} if reference is None else {"the reference": reference.to_numpy(float)}
    if not signals or n - gradient.shape[1] < _FEWEST_ROWS:
        return None
    lags, stop = range(min(n // 4, _INPUT_LAGS) + 1), first + n
    columns = np.hstack(
        [lagged(u[:stop] - u[:stop].mean(), lags)[first:] for u in signals.values()]
    )
    columns /= np.linalg.norm(columns, axis=0) + 1e-300
    basis = np.linalg.qr(instruments / (np.abs(instruments).max(axis=0) + 1e-300))[0]
    gradient = gradient / (np.linalg.norm(gradient, axis=0) + 1e-300)
    # What the fitted terms explain goes, so that the error of the estimate is no evidence.
    news = columns - basis @ np.linalg.lstsq(gradient.T @ basis, gradient.T @ columns, 1e-10)[0]
    products = news * errors[:, None] * (np.linalg.norm(news, axis=0) > 1e-5)
    sums = np.add.reduceat(products, np.arange(0, n, _RUN if coloured else 1))
    scores = sums.sum(axis=0) / (np.linalg.norm(sums, axis=0) + 1e-300)
    worst = int(np.abs(scores).argmax())
    if abs(scores[worst]) <= -ndtri(_FALSE_ALARMS / 2 / len(scores)):
        return None
    which, lag = divmod(worst, len(lags))
    return Doubt(
        "orders",
        "the orders or the delay do not fit",
        f"the residuals follow {list(signals)[which]} at lag {lag}, z = {scores[worst]:.1f}",
        "Choose na, nb and nk with dfconf.select_orders.",
        "The gain and the other estimates may be far off.",
    )
