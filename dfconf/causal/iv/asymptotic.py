"""What is usually reported for instruments: 2SLS intervals, Anderson-Rubin, and the first stage."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import linalg, special

from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import KINDS, IntervalKind
from dfconf._inference.sps import Piece
from dfconf._inference.wald import wald_intervals, wald_pvalues
from dfconf._typing import FloatArray
from dfconf.causal.iv.two_stage import TwoStage
from dfconf.ranks import Level


def large_sample(fit: TwoStage) -> str:
    if fit.is_serial:
        return KINDS["hac"].needs
    return "many independent clusters" if fit.n_clusters else "large n"


class TwoStageBounds(Bounds):
    """Student's intervals around the estimate, with ``robust`` or with classical errors."""

    def __init__(self, fit: TwoStage, robust: bool) -> None:
        self._fit, self._robust, self._df = fit, robust, fit.df(len(fit.columns), robust)
        errors = "cluster-robust" if fit.n_clusters else "robust"
        if fit.is_serial:
            errors = KINDS["hac"].name
        needs = large_sample(fit) if robust else "equal variances and large n"
        self.kind = IntervalKind(
            f"2SLS {errors}" if robust else "2SLS", needs=f"strong instruments, and {needs}"
        )

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        errors = self._fit.standard_errors(contrasts, self._robust)
        return wald_intervals(contrasts @ self._fit.estimate, errors, level, self._df)

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        """By Bonferroni's method."""
        pairs = zip(contrasts, values[:, None], strict=True)
        return min(len(values) * min(float(self.curve(*pair)[0]) for pair in pairs), 1.0)

    def curve(self, contrast: FloatArray, values: FloatArray) -> FloatArray:
        """The p-value of each value."""
        errors = self._fit.standard_errors(contrast[None], self._robust)
        return wald_pvalues(contrast @ self._fit.estimate - values, errors[0], self._df)


class AndersonRubin:
    """The robust F test that the instruments explain nothing of ``y - X b``.

    After Anderson and Rubin (1949). Values of b are offsets from the estimate.
    """

    def __init__(self, fit: TwoStage) -> None:
        p, self._count = len(fit.reduced), fit.instruments
        self.kind = IntervalKind("Asymptotic Anderson-Rubin", needs=large_sample(fit))
        self._fit, self._df = fit, fit.df(p, True)
        self._explained, self._sizes = fit.reduced[fit.controls :], fit.sizes
        shape = (len(fit.sizes), self._count) * 2
        self._covariance = fit.covariance(p)[p:-1, p:-1].reshape(shape).transpose(0, 2, 1, 3)

    @property
    def exists(self) -> bool:
        """Fewer clusters than instruments leave the covariance without an inverse."""
        return self._df >= self._count

    def pvalue(self, offsets: FloatArray) -> float:
        return self._chance(self._statistic(np.append(1.0, -offsets)))

    def pieces(self, level: Level) -> list[Piece]:
        """For one regressor. The ends make ``critical × V(b) - π(b) π(b)ᵀ`` singular."""
        if not self.exists:
            return [(-np.inf, np.inf)]
        critical = self._count * special.fdtri(self._count, self._df, level.confidence)
        explained = (self._explained / self._sizes).T
        forms = critical * self._covariance - np.einsum("ak,bl->abkl", explained, explained)
        forms /= np.abs(forms).max() or 1.0
        zero, one = np.zeros_like(forms[0, 0]), np.eye(self._count)
        roots = linalg.eigvals(
            np.block([[zero, one], [-forms[0, 0], forms[0, 1] + forms[1, 0]]]),
            np.block([[one, zero], [zero, forms[1, 1]]]),
        )
        roots = roots[np.isfinite(roots) & (np.abs(roots.imag) <= 1e-9 * np.abs(roots))].real
        ends = [-np.inf, *np.unique(roots) * self._sizes[0] / self._sizes[1], np.inf]
        reach = 2 * np.abs(ends[1:-1]).max(initial=0) + self._sizes[0] / self._sizes[1]
        found: list[Piece] = []
        for low, high in pairwise(ends):
            if self.pvalue(np.clip([low, high], -reach, reach).mean(keepdims=True)) > level.alpha:
                start = found.pop()[0] if found and found[-1][1] == low else low
                found.append((float(start), float(high)))
        return found

    def first_stage(self) -> pd.DataFrame:
        explained, left = np.square(self._explained[:, 1:]).sum(axis=0), self._fit.left_squares[1:]
        robust = [self._statistic(row) for row in np.eye(1 + len(left))[1:]]
        with np.errstate(divide="ignore", over="ignore"):
            plain = explained / self._count / (left / self._fit.df(len(self._fit.reduced), False))
        return pd.DataFrame(
            {
                "partial_rsquared": explained / (explained + left),
                "f": plain,
                "robust_f": robust,
                "pvalue": list(map(self._chance, robust)),
            }
        )

    def _statistic(self, mix: FloatArray) -> float:
        """For a combination of the structural residual and the endogenous regressors."""
        if not self.exists:
            return np.nan
        explained, scaled = self._explained @ mix, mix * self._sizes
        values, axes = np.linalg.eigh(np.einsum("a,b,abkl->kl", scaled, scaled, self._covariance))
        floor = 1e-26 * (scaled @ scaled) + 1e-300
        return float(np.mean(np.square(explained @ axes) / np.maximum(values, floor)))

    def _chance(self, statistic: float) -> float:
        return float(special.fdtrc(self._count, self._df, statistic))
