"""Results that report effects as people do: a table of terms, means, comparisons and slopes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from dfconf._base.parameters import ParameterResults
from dfconf._formula import Held
from dfconf._inference import marginal
from dfconf._inference.bounds import Bounds
from dfconf._inference.marginal import By, Contrasts, LinearMean, RowGroups, plots
from dfconf._report import Axes
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError


class SlopeResults(ParameterResults):
    """`slopes`, for a model whose mean is linear in its coefficients."""

    def slopes(
        self,
        x: str,
        by: RowGroups = None,
        *,
        at: Held = None,
        alpha: float | None = None,
        kind: str | None = None,
    ) -> pd.DataFrame:
        """The average marginal effect of a column, through every term that reads it.

        For a factor or a 0/1 column it is the average difference from the baseline. The average is
        unweighted, over the rows of the fit where the effect is estimable; if that is not all of
        them, a column ``note`` says so.

        Parameters
        ----------
        x : str
            A column of the data.
        by : str, list of str or Series, optional
            Average within these groups: columns that the model reads, an expression in them such
            as ``"year - cohort"``, or a value for each row.
        at : dict, optional
            Set some columns to one value in every row.
        alpha, kind
            As in `conf_int`.

        Returns
        -------
        DataFrame
            With ``estimate``, ``lower``, ``upper`` and ``pvalue``. Each row holds by itself.
        """
        contrasts = marginal.average_slopes(self._linear_mean, x, by, at)
        return self._effect_table(contrasts, alpha, kind)

    @property
    def _linear_mean(self) -> LinearMean:
        """Which columns of the design the coefficients belong to."""
        return LinearMean(self._design, [self._design.names.index(name) for name in self._names])

    def _family_bounds(self, count: int) -> Bounds:
        """The bounds for each of ``count`` contrasts that share the error probability."""
        return self._bounds_of(None)

    def _effect_table(
        self,
        contrasts: Contrasts,
        alpha: float | None,
        kind: str | None,
        *,
        together: bool = False,
        tests: bool = True,
    ) -> pd.DataFrame:
        """The rows hold ``together`` by Bonferroni's method, or else each by itself."""
        matrix, level = contrasts.matrix, self._level(alpha)
        count = max(len(matrix), 1) if together else 1
        if kind == "simultaneous":
            kind, count = None, max(len(matrix), 1)
        bounds = self._bounds_of(kind)
        limits: FloatArray = np.empty((0, 2))
        pvalues: FloatArray = np.empty(0)
        if bounds is self._bounds_of(None):
            bounds = self._family_bounds(count)
        if len(matrix):
            limits = bounds.intervals(matrix, level.divided(count))
        if len(matrix) and tests:
            pvalues = count * bounds.pvalues(matrix, -contrasts.constants, self.m * count)
        table = contrasts.table(self._estimate, limits, np.minimum(pvalues, 1) if tests else None)
        claim = self._claim(bounds, matrix, level.confidence)
        if count > 1:
            claim = replace(claim, kind=claim.implies("guaranteed").kind, scope="all at once")
        kinds = [claim.kind] * len(matrix)
        table.attrs = {
            "guarantee": str(claim),
            "kinds": dict(zip(contrasts.index[contrasts.estimable], kinds, strict=True)),
        }
        return table


class EffectResults(SlopeResults):
    """`anova`, `means` and `pairwise` as well, with their plots."""

    def anova(self) -> pd.DataFrame:
        """The Type II test of each term: after all the others that do not contain it.

        Returns
        -------
        DataFrame
            A row for each term but the intercept, with ``df`` and ``pvalue``.
        """
        terms = [term for term in self._terms() if term != "Intercept"]
        if not terms:
            raise InputError("The formula has no term to test but the intercept.")
        return self._term_tests(terms)

    def means(
        self,
        factor: str,
        by: By = None,
        *,
        at: Held = None,
        alpha: float | None = None,
        kind: str | None = None,
    ) -> pd.DataFrame:
        """The estimated marginal mean at each level of a factor.

        The levels of other factors, and of columns with two values, are weighted equally. Other
        numbers are held at their mean. A mean that needs an empty cell is NaN, and a column
        ``note`` says "not estimable".

        Parameters
        ----------
        factor : str
            A column of the data.
        by : str or list of str, optional
            Give the means within each level of these columns.
        at : dict, optional
            The value, or list of values, to use for some columns.
        alpha, kind
            As in `conf_int`.

        Returns
        -------
        DataFrame
            With ``estimate``, ``lower`` and ``upper``. Each row holds by itself.
        """
        contrasts = marginal.marginal_means(self._linear_mean, factor, by, at)
        return self._effect_table(contrasts, alpha, kind, tests=False)

    def pairwise(
        self,
        factor: str,
        control: object = None,
        by: By = None,
        *,
        at: Held = None,
        alpha: float | None = None,
        kind: str | None = None,
    ) -> pd.DataFrame:
        """The differences between the `means` of a factor. All the rows hold at once.

        Parameters
        ----------
        factor, by, at, alpha, kind
            As in `means`.
        control : optional
            A level. Compare each other level with it only.

        Returns
        -------
        DataFrame
            Rows such as ``"trt2 - ctrl"``, with ``estimate``, ``lower``, ``upper`` and ``pvalue``.
            The intervals and the p-values are adjusted for the whole table, by Bonferroni's method.
        """
        contrasts = marginal.pairwise_differences(self._linear_mean, factor, control, by, at)
        return self._effect_table(contrasts, alpha, kind, together=True)

    def plot_means(
        self,
        factor: str,
        by: By = None,
        *,
        at: Held = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The `means` with their intervals. With ``by`` it is an interaction plot.

        Returns
        -------
        Axes
        """
        table = self.means(factor, by, at=at, alpha=alpha)
        return plots.plot_means(table, self._design.response, self._level(alpha).confidence, ax)

    def plot_pairwise(
        self,
        factor: str,
        control: object = None,
        by: By = None,
        *,
        at: Held = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The `pairwise` differences with their simultaneous intervals.

        Returns
        -------
        Axes
        """
        table = self.pairwise(factor, control, by, at=at, alpha=alpha)
        return plots.plot_pairwise(table, self._design.response, self._level(alpha).confidence, ax)
