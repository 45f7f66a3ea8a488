"""The estimate of `rlm`, the asymptotic covariance that is shown beside it, and its refits."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace

import numpy as np

from dfconf._inference.kinds import IntervalKind
from dfconf._inference.panel import Panel
from dfconf._inference.sps import CrossProducts
from dfconf._inference.sps.robust import RobustRefits
from dfconf._inference.wald import wald_intervals
from dfconf._numerics.fixed_effects import FixedEffects
from dfconf._numerics.least_squares import whitener_of
from dfconf._numerics.losses import HUBER, huber_weights, robust_scale
from dfconf._numerics.rows import Rows
from dfconf._runtime import progress
from dfconf._typing import FloatArray
from dfconf.ranks import Level

_MOST_STEPS, _MOST_MEDIAN_STEPS = 200, 40
# In robust standard deviations. Clipping a residual this far out changes neither estimate.
_FAR = 1e4


@dataclass(frozen=True, eq=False)
class RobustFit:
    """statsmodels' own fit. It cannot absorb effects, so with those there is no ``covariance``."""

    estimate: FloatArray
    covariance: FloatArray | None
    df: float

    @classmethod
    def of(cls, panel: Panel, rows: Rows, loss: str) -> RobustFit:
        from statsmodels.regression.quantile_regression import QuantReg
        from statsmodels.robust.robust_linear_model import RLM

        start, residuals = _reweighted(panel, rows, loss)
        size = float(np.median(np.abs(residuals)))
        if panel.effects is not None or size <= 1e-13 * np.median(np.abs(rows.endog)):
            return cls(start, None, np.inf)
        # Their tolerances are absolute, so they get the problem without units, offsets or outliers.
        weighted = rows.weighted(slice(None))[:, :-1]
        whitener = whitener_of(weighted)[0] * np.sqrt(rows.n)
        exog, endog = weighted @ whitener, np.clip(residuals / size, -_FAR, _FAR)
        with warnings.catch_warnings():
            # Ties make its density estimate or its scale zero, which only the comparison needs.
            warnings.simplefilter("ignore")
            if loss == "huber":
                # statsmodels 0.14.0 fails on a start of one number.
                zero = np.zeros(exog.shape[1]) if exog.shape[1] > 1 else None
                fit = RLM(endog, exog).fit(maxiter=500, tol=1e-10, conv="coefs", start_params=zero)
            else:
                fit = QuantReg(endog, exog).fit(max_iter=5000, p_tol=1e-8)
        back, df = whitener * size, np.inf if loss == "huber" else float(fit.df_resid)
        return cls(start + back @ fit.params, back @ fit.cov_params() @ back.T, df)

    @staticmethod
    def kind(loss: str | None) -> IntervalKind:
        if loss == "huber":
            return IntervalKind(
                "RLM asymptotic", needs="identically distributed errors and large n"
            )
        return IntervalKind(
            "QuantReg asymptotic", needs="errors with a smooth density, and large n"
        )

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        covariance = np.nan if self.covariance is None else self.covariance
        variances = (np.dot(contrasts, covariance) * contrasts).sum(axis=1)
        variances = np.maximum(np.where(np.isnan(variances), np.inf, variances), 0)
        return wald_intervals(contrasts @ self.estimate, np.sqrt(variances), level, self.df)


def _reweighted(panel: Panel, rows: Rows, loss: str) -> tuple[FloatArray, FloatArray]:
    """The estimate by reweighted least squares, with any effects, and the weighted residuals.

    It starts from the median and never from least squares, whose digits one outlier can swamp.
    """
    effects, y = panel.effects, panel.design.endog if panel.effects else rows.endog
    weights = np.ones(rows.n) if rows.weights is None else rows.weights
    roots = np.sqrt(weights)
    estimate: FloatArray = np.zeros(rows.exog.shape[1])
    whitener = whitener_of(rows.exog * roots[:, None])[0]
    basis, residuals, tuning = rows.exog @ whitener, y, HUBER
    if panel.absorbed.has_constant:
        residuals = y - np.median(y)
    elif (constant := panel.design.intercept) is not None:
        residuals, estimate[constant] = y - np.median(y), np.median(y)
    steps = _MOST_STEPS if loss == "huber" else _MOST_MEDIAN_STEPS
    with progress(None, "Reweighting") as advance:
        for _ in range(steps):
            sizes = np.abs(residuals) * roots
            # If most residuals are zero, the fit is already that of the median.
            if not (scale := robust_scale(sizes)):
                break
            corner = tuning * scale
            factors = np.maximum(huber_weights(sizes, corner), 1e-10)
            working = residuals * huber_weights(sizes, 1e10 * corner)
            columns, own = np.column_stack([basis, working]), weights * factors
            if effects is not None:
                # Each step corrects the last, so the effects need few digits.
                tolerance = 1e-4 * factors.min() ** 0.5
                reweighted = FixedEffects(effects.codes, own, effects.slopes, tolerance)
                columns[:] = reweighted.demean(columns)
            products = columns.T * own @ columns
            step = np.linalg.lstsq(products[:-1, :-1], products[:-1, -1], rcond=1e-14)[0]
            change = working - columns[:, -1] + columns[:, :-1] @ step
            residuals, estimate = residuals - change, estimate + whitener @ step
            if (
                loss == "huber"
                and np.linalg.norm((change * roots)[sizes < _FAR * scale]) < 1e-8 * scale
            ):
                break
            tuning = HUBER if loss == "huber" else max(tuning / 2, 0.01)
            advance(1)
    return estimate, residuals * roots


def less_effects(panel: Panel, residuals: FloatArray) -> FloatArray:
    """Less effects that no outlier can throw far. Each half refits them, so any values will do."""
    if panel.effects is None:
        return residuals
    if panel.absorbed.has_constant:
        residuals = residuals - np.median(residuals)
    for _ in range(2):
        limit = 10 * np.median(np.abs(residuals))
        clipped = residuals.clip(-limit, limit)
        residuals = residuals - (clipped - panel.effects.demean(clipped[:, None])[:, 0])
    return residuals


def robust_refits(
    fit: RobustFit, panel: Panel, rows: Rows, products: CrossProducts, median: bool
) -> RobustRefits:
    """The problem that each half solves: for its offset from the estimate, in the products' basis.

    A half refits the levels of one effect that lies within clusters. Any more are removed first.
    """
    design, nested, levels = panel.design, panel.nested_effects, np.empty(0, dtype=np.int64)
    residuals: FloatArray = rows.endog - rows.exog @ fit.estimate
    order = np.arange(rows.n)
    if panel.effects is not None and not panel.needs_blocks:
        residuals = less_effects(panel, design.endog - rows.exog @ fit.estimate)
        if nested is not None and len(nested.codes) == 1 and nested.slopes[0] is None:
            order = np.argsort(nested.codes[0], kind="stable")
            levels = nested.codes[0][order]
        elif nested is not None:
            residuals = nested.demean(residuals[:, None])[:, 0]
        if (dummies := panel.crossing_dummies()) is not None:
            rows = replace(rows, exog=np.hstack([rows.exog, dummies]))
    columns = replace(rows, endog=residuals).weighted(order)
    columns = np.vstack([products.transform[:-1, :-1].T @ columns[:, :-1].T, columns[:, -1]])
    roots = np.ones(rows.n) if rows.weights is None else np.sqrt(rows.weights[order])
    if products.labels is None:
        raise ValueError("a robust fit needs the rows")
    return RobustRefits(columns, roots, levels, products.labels[order], median)
