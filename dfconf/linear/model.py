"""The linear model."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfconf._checks import float_array
from dfconf._formula import Design, caller_namespace, codes_of
from dfconf._formula.columns import is_dask
from dfconf._quadratic import Rows, fit_least_squares
from dfconf._quadratic.rows import RowSource
from dfconf._results import Model, RankSettings
from dfconf._typing import FloatArray, RngLike
from dfconf.exceptions import InputError
from dfconf.linear.options import Options
from dfconf.linear.results import SPSResults


class SPS(Model):
    """Linear regression on arrays, with confidence regions that are exact at any sample size.

    Parameters
    ----------
    endog : array or Series
    exog : array or DataFrame
        No intercept is added.
    missing : {"raise", "drop"}
    weights, groups, block_size, ridge, noise
        As in `sps`.

    Examples
    --------
    >>> x = np.arange(40.0)
    >>> results = SPS(2 * x + np.sin(x**2), x).fit(rng=0)
    >>> results.contains([2.0]), results.contains([2.1])
    (True, False)
    """

    _options: Options
    _rows: RowSource

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        weights: Any = None,
        groups: Any = None,
        block_size: int | None = None,
        ridge: float = 0.0,
        noise: str = "symmetric",
        missing: str = "raise",
    ) -> None:
        extras = {"weights": weights, "groups": groups}
        design = Design.from_arrays(endog, exog, missing=missing, extras=extras)
        self._setup(design, block_size, ridge, noise)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        subset: Any = None,
        missing: str = "drop",
        eval_env: Any = None,
        weights: Any = None,
        groups: Any = None,
        block_size: int | None = None,
        ridge: float = 0.0,
        noise: str = "symmetric",
    ) -> SPS:
        """Linear regression from a formula, with regions that are exact at any sample size.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ x + C(g)"``. It is evaluated as Python code.
        data : DataFrame
            From pandas, Polars or Dask.
        subset : boolean mask or row labels, optional
        missing : {"drop", "raise"}
        eval_env : mapping or int, optional
            Where the formula finds your variables and functions; by default, at the call.
        weights : str or array, optional
            Precision weights, as in ``WLS``. They must not depend on the noise.
        groups : str or array, optional
            Clusters. Each gets one sign, so the noise may be dependent within it.
        block_size : int, optional
            One sign for each run of this many rows: approximate under autocorrelation.
        ridge : float
            Adds ``ridge`` times the squared coefficients, the intercept apart, to the loss.
        noise : {"symmetric", "exchangeable"}
            Independent and symmetric, with any variances; or exchangeable, with any skew.

        Examples
        --------
        >>> data = {"x": range(12), "y": [0, 3, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22]}
        >>> sps("y ~ x", data).fit(rng=0).contains({"Intercept": 0, "x": 2})
        True
        """
        extras = {"weights": weights, "groups": groups}
        if is_dask(data):
            if noise == "exchangeable":
                raise InputError(
                    'noise="exchangeable" moves rows between partitions: use a pandas frame.'
                )
            from dfconf.linear.partitioned import PartitionedRows

            namespace = caller_namespace(eval_env)
            rows = PartitionedRows(formula, data, subset, missing, namespace, extras, block_size)
            model = cls.__new__(cls)
            model.design, model._rows = rows.design, rows
            model._options = Options.of(
                rows.n, rows.weighted, rows.groups, block_size, ridge, noise
            )
            return model
        design = Design.from_formula(
            formula, data, subset=subset, missing=missing, eval_env=eval_env, extras=extras
        )
        return cls._from_design(design, block_size, ridge, noise)

    def _setup(self, design: Design, block_size: int | None, ridge: float, noise: str) -> None:
        clusters = codes_of(design.extras["groups"])[0] if "groups" in design.extras else None
        groups = None if clusters is None else int(clusters.max()) + 1
        self.design = design
        self._options = Options.of(
            design.nobs, design.weights is not None, groups, block_size, ridge, noise
        )
        if block_size is not None:
            clusters = np.arange(design.nobs) // block_size
        self._rows = Rows(design.exog, design.endog, design.weights, clusters)

    def fit(
        self,
        *,
        alpha: float | None = None,
        m: int | None = None,
        q: int | None = None,
        rng: RngLike = None,
        workers: int | None = None,
        signs: Any = None,
    ) -> SPSResults:
        """Estimate by least squares, and draw the perturbations.

        Parameters
        ----------
        alpha : float, default 0.05
            The error probability. The results also answer at other levels.
        m : int, default 1000
            The observed data is ranked among m - 1 perturbed copies.
        q : int, optional
            In place of ``alpha``: the level is ``1 - q/m``.
        rng : int or Generator, optional
            The seed. By default a fresh one is drawn, and kept as ``results.seed``.
        workers : int, optional
            Threads; by default all processors. The results do not depend on it.
        signs : array of ±1, optional
            With m - 1 rows and a column for each row or cluster, to reproduce other software.
        """
        given = None if signs is None else self._checked_signs(signs, m)
        m = len(given) + 1 if given is not None else 1000 if m is None else m
        settings = RankSettings.of(alpha, m, q, rng, workers)
        group = self._options.group(settings.draws, settings.level.m, given)
        penalty = self.design.penalty(self._options.ridge)
        fit = fit_least_squares(
            self._rows, self.design.names, group, penalty=penalty, workers=workers
        )
        excerpt = getattr(self._rows, "excerpt", None)
        results = SPSResults(self.design, settings, fit, self._options, given is not None, excerpt)
        return results._examined()

    def _checked_signs(self, signs: Any, m: int | None) -> FloatArray:
        if self._options.noise == "exchangeable":
            raise InputError('signs cannot be used with noise="exchangeable", which permutes.')
        given = float_array("signs", signs)
        units = self._options.clusters or self._rows.n
        if given.ndim != 2 or given.shape[1] != units or m not in (None, len(given) + 1):
            raise InputError(f"signs must have the shape (m - 1, {units}); got {given.shape}.")
        if not (np.abs(given) == 1).all():
            raise InputError("signs must hold only -1 and +1.")
        return given


sps = SPS.from_formula
