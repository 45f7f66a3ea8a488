"""A score test that prediction errors are uncorrelated with the lags of a signal."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc

from dfconf._typing import FloatArray
from dfconf.timeseries.dynamics.polynomials import lagged, unexplained


def correlation_test(
    errors: FloatArray, gradient: FloatArray, signal: FloatArray | None, lags: range
) -> dict[str, float]:
    """``signal`` ends where the errors do. Without one, the errors' own past is tried."""
    # This is the step to least squares on these rows, so the error of the estimate is no evidence.
    errors = unexplained(gradient, errors)
    values = errors if signal is None else signal - signal.mean()
    skipped = max(lags[-1] - (len(values) - len(errors)), 0) * (signal is not None)
    gradient, errors = gradient[skipped:], errors[skipped:]
    columns = lagged(values, lags)[-len(errors) :]
    errors, news = unexplained(gradient, errors), unexplained(gradient, columns)
    size = np.linalg.norm(columns, axis=0).max() + 1e-300
    basis, singular, _ = np.linalg.svd(news / size, full_matrices=False)
    # Lags that the model already has leave nothing to test.
    products = basis[:, singular > 1e-6] * errors[:, None]
    ones, df = np.ones(len(errors)), products.shape[1]
    statistic = float(ones @ (ones - unexplained(products, ones))) if df else 0.0
    correlations = errors @ columns / (np.linalg.norm(errors) * size + 1e-300)
    worst = int(np.abs(correlations).argmax())
    return {
        "statistic": statistic,
        "df": df,
        "pvalue": float(chdtrc(df, max(statistic, 0.0))) if df else 1.0,
        "lag": lags[worst],
        "correlation": float(correlations[worst]),
    }
