"""The point estimate of `rlm`, and the asymptotic covariance that is shown for comparison."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from dfconf._blocks import Blocks
from dfconf._quadratic import Rows
from dfconf._results.kinds import IntervalKind
from dfconf._typing import FloatArray
from dfconf.ranks import Level

_STEPS = 150


@dataclass(frozen=True, eq=False)
class RobustFit:
    """statsmodels' own fit. It cannot absorb effects, so with those there is no ``covariance``."""

    estimate: FloatArray
    covariance: FloatArray | None
    df: float

    @classmethod
    def of(cls, rows: Rows, blocks: Blocks, loss: str) -> RobustFit:
        from statsmodels.regression.quantile_regression import QuantReg
        from statsmodels.robust.robust_linear_model import RLM

        sums, refits = blocks.pieces.sums, blocks.refits
        assert refits is not None
        scale = np.sqrt(sums.residual_square / rows.n)
        if refits.effects is not None or scale * np.sqrt(rows.n) <= sums.rounding:
            one_block = np.zeros(len(blocks.pieces.products), dtype=np.int64)
            return cls(
                sums.estimate
                + sums.inverse_root @ refits.robust(one_block, loss, _STEPS).estimates[0],
                None,
                np.inf,
            )
        # Their tolerances are absolute, so they get the problem without units or offsets.
        size = np.median(np.abs(refits.whitened[:, -1])) or scale
        exog, endog = refits.whitened[:, :-1] * np.sqrt(rows.n), refits.whitened[:, -1] / size
        with warnings.catch_warnings():
            # Ties make its density estimate or its scale zero, which only the comparison needs.
            warnings.simplefilter("ignore")
            if loss == "huber":
                fit = RLM(endog, exog).fit(maxiter=500, tol=1e-10, conv="coefs")
            else:
                fit = QuantReg(endog, exog).fit(max_iter=5000, p_tol=1e-8)
        back = sums.inverse_root * size * np.sqrt(rows.n)
        df = np.inf if loss == "huber" else float(fit.df_resid)
        return cls(sums.estimate + back @ fit.params, back @ fit.cov_params() @ back.T, df)

    @staticmethod
    def kind(loss: str | None) -> IntervalKind:
        if loss == "huber":
            return IntervalKind("RLM asymptotic", needs="one noise distribution and large n")
        return IntervalKind("QuantReg asymptotic", needs="a smooth noise density and large n")

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        assert self.covariance is not None
        variances = np.nan_to_num((contrasts @ self.covariance * contrasts).sum(axis=1), nan=np.inf)
        half = -stdtrit(self.df, level.alpha / 2) * np.sqrt(np.maximum(variances, 0))
        return (contrasts @ self.estimate)[:, None] + np.outer(half, [-1, 1])
