"""The regression on the observed assignment, and the usual standard errors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dfconf._inference.wald import wald_intervals
from dfconf._numerics.fixed_effects import FixedEffects, degrees_taken
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.ranks import Level

# A column with less than this share of its length left is explained by the others.
_COLLINEAR = 1e-9
# The same for a squared length that was found by subtraction.
_EXPLAINED = 1e-10


def is_identified(grams: FloatArray, squares: FloatArray) -> BoolArray:
    """Whether residualised columns with these Gram matrices keep some of their squared lengths."""
    lengths = np.sqrt(np.where(squares > 0, squares, np.inf))
    scaled = grams / lengths[..., None] / lengths[..., None, :]
    return np.linalg.eigvalsh(scaled)[..., 0] > _EXPLAINED


class TreatmentRegression:
    """The coefficients of the ``treated`` columns, with the covariates and effects removed.

    They are those of least squares, unless ``instruments`` stand in for those columns. An
    intercept comes as an effect with one level. ``slopes`` are as in `FixedEffects`. It raises
    ``LinAlgError`` if the coefficients are not identified.
    """

    def __init__(
        self,
        endog: FloatArray,
        treated: FloatArray,
        covariates: FloatArray,
        effects: Sequence[IntArray],
        slopes: Sequence[FloatArray | None],
        instruments: FloatArray | None = None,
    ) -> None:
        self.effects, self.slopes = list(effects), list(slopes)
        self.has_constant = any(slope is None for slope in slopes)
        # Leverages then have a closed form.
        self.is_one_way = len(effects) == self.has_constant
        self._projection = FixedEffects(effects, None, slopes) if effects else None
        columns, own = np.column_stack([endog, treated, covariates]), 1 + treated.shape[1]
        if self.has_constant:
            columns -= columns[0].copy()
        lengths = np.linalg.norm(columns, axis=0)
        if self._projection:
            columns = self._projection.demean(columns)
        kept = np.linalg.norm(columns[:, own:], axis=0) > _COLLINEAR * lengths[own:]
        scaled = columns[:, own:][:, kept] / lengths[own:][kept]
        basis, sizes, _ = np.linalg.svd(scaled, full_matrices=False)
        self.basis, self._covariates = basis[:, sizes > _COLLINEAR], columns[:, own:] * kept
        columns = columns[:, :own] - self.basis @ (self.basis.T @ columns[:, :own])
        response, self.treated = columns[:, 0], columns[:, 1:]
        if not is_identified(self.treated.T @ self.treated, lengths[1:own] ** 2):
            raise np.linalg.LinAlgError
        partners = self.treated if instruments is None else self.demean(instruments)
        # The estimate is these weights times the response.
        self.weights = np.linalg.solve(partners.T @ self.treated, partners.T)
        self.estimate = self.weights @ response
        self.resid = response - self.treated @ self.estimate
        # How far rounding, of the data or of this arithmetic, can move a statistic.
        self.rounding = float(1e-12 * lengths[0] + 2 * np.spacing(np.abs(endog).max()))

    def demean(self, columns: FloatArray) -> FloatArray:
        """The residuals of other columns on the covariates and effects."""
        left = columns.reshape(len(columns), -1)
        left = self._projection.demean(left) if self._projection else left
        return (left - self.basis @ (self.basis.T @ left)).reshape(columns.shape)

    def mean_weights(self, exog: FloatArray, rows: FloatArray) -> FloatArray:
        """The weights on the response that give its fitted mean at other ``rows``.

        Both arrays hold the treatment's columns and then the covariates. Effects are averaged.
        """
        width, rows = len(self.estimate), rows - self.has_constant * exog.mean(axis=0)
        lengths = np.linalg.norm(self._covariates, axis=0) + 1e-300
        inverse = np.linalg.pinv(self._covariates / lengths, _COLLINEAR)
        weights = (rows[:, width:] * self._covariates.any(axis=0) / lengths) @ inverse
        weights += (rows[:, :width] - weights @ exog[:, :width]) @ self.weights
        return weights + self.has_constant / len(exog)

    def usual_intervals(
        self, kind: str, clusters: IntArray, contrasts: FloatArray, level: Level
    ) -> FloatArray:
        """Of the kind "asymptotic", "hc3" (with one effect at most) or "cluster"."""
        margins = self.margins(kind, clusters, contrasts @ self.weights, level)
        return (contrasts @ self.estimate)[:, None] + margins

    def margins(
        self, kind: str, clusters: IntArray, weights: FloatArray, level: Level
    ) -> FloatArray:
        """The same less the estimates, for any ``weights`` on the response."""
        n, width = self.treated.shape
        levels = degrees_taken(self.effects, self.slopes, clusters if kind == "cluster" else None)
        df: float = n - width - self.basis.shape[1] - levels
        if df < 1 or not level.q:
            return np.tile([-np.inf, np.inf], (len(weights), 1))
        sizes = np.linalg.norm(weights, axis=1)
        if kind == "hc3":
            leverage = np.square(np.hstack([self.basis, np.linalg.qr(self.treated)[0]])).sum(axis=1)
            leverage += sum(1 / np.bincount(codes)[codes] for codes in self.effects)
            free, df = leverage < 1 - 1e-10, np.inf
            errors = np.linalg.norm((weights * self.resid)[:, free] / (1 - leverage[free]), axis=1)
            errors[(np.abs(weights[:, ~free]) > 1e-6 * sizes[:, None]).any(axis=1)] = np.inf
        elif kind == "cluster":
            scores = np.array([np.bincount(clusters, row * self.resid) for row in weights])
            count = scores.shape[1]
            errors = np.linalg.norm(scores, axis=1) * np.sqrt(count / (count - 1) * (n - 1) / df)
            df = count - 1
        else:
            errors = sizes * np.sqrt(self.resid @ self.resid / df)
        return wald_intervals(np.zeros(len(errors)), errors, level, df)
