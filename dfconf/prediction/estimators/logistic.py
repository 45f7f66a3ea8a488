"""The built-in model of class probabilities: multinomial logistic regression with a ridge."""

from __future__ import annotations

import numpy as np

from dfconf._runtime import progress, serial_blas
from dfconf._typing import FloatArray, IntArray

_MOST_STEPS = 500


class Logistic:
    """Minimises the negative log-likelihood plus ``ridge / 2`` times the squared slopes.

    The slopes are those of standardised columns, so units do not matter. There is always an
    intercept. Every code below ``count`` must occur.
    """

    def __init__(self, exog: FloatArray, codes: IntArray, count: int, ridge: float) -> None:
        from scipy.optimize import minimize

        n, rows = len(codes), np.arange(len(codes))
        self._means, varying = exog.mean(axis=0), np.ptp(exog, axis=0) > 0
        centered = exog - self._means
        scales = varying / np.where(varying, centered.std(axis=0), 1.0)
        centered *= scales
        # In these coordinates the curvature is about even, so a few steps are enough.
        sizes, axes = np.linalg.eigh(centered.T @ centered)
        sizes = sizes.clip(0) / count + ridge
        whitener, penalty = axes / np.sqrt(sizes), np.append(ridge / sizes, 0.0)
        basis = np.vstack([(centered @ whitener).T, np.full(n, np.sqrt(count / n))])

        def loss(flat: FloatArray) -> tuple[float, FloatArray]:
            theta = flat.reshape(count, -1)
            logits = theta @ basis
            logits -= logits.max(axis=0)
            own = logits[codes, rows].sum()
            shares = np.exp(logits, out=logits)
            totals = shares.sum(axis=0)
            shares /= totals
            shares[codes, rows] -= 1
            value = np.log(totals).sum() - own + (penalty * theta**2).sum() / 2
            return value, (shares @ basis.T + penalty * theta).ravel()

        start = np.zeros((count, len(basis)))
        start[:, -1] = np.log(np.bincount(codes)) * np.sqrt(n / count)
        options = {"maxiter": _MOST_STEPS, "ftol": 1e-13, "gtol": 1e-7 * np.sqrt(n)}
        with serial_blas, progress(None, "Fitting") as advance:
            found = minimize(
                loss, start.ravel(), jac=True, method="L-BFGS-B", options=options,
                callback=lambda _: advance(1),
            )  # fmt: skip
        theta = found.x.reshape(count, -1)
        self._slopes = scales[:, None] * (whitener @ theta[:, :-1].T)
        self._intercepts = theta[:, -1] * np.sqrt(count / n)

    def __call__(self, exog: FloatArray) -> FloatArray:
        logits = self._slopes.T @ (exog - self._means).T + self._intercepts[:, None]
        shares = np.exp(logits - logits.max(axis=0))
        return (shares / shares.sum(axis=0)).T
