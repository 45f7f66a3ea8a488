"""The linear model."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from dfconf._caching import cached_property
from dfconf._checks import float_array
from dfconf._formula import Data, Design, EvalEnv, Missing, PerRow, Subset, caller_namespace
from dfconf._formula.columns import is_dask
from dfconf._quadratic import Rows, fit_least_squares
from dfconf._quadratic.rows import RowSource
from dfconf._results import RankModel, examined
from dfconf._typing import FloatArray, RngLike
from dfconf.exceptions import InputError
from dfconf.linear.options import Options
from dfconf.linear.results import SPSResults, with_rows
from dfconf.ranks import RankSettings, Signs, group_of
from dfconf.ranks.draws import pack_signs


class SPS(RankModel[SPSResults]):
    """Linear regression on arrays, with confidence regions that are exact at any sample size.

    No intercept is added. The options are those of `from_formula`.

    Examples
    --------
    >>> x = np.arange(40.0)
    >>> results = SPS(2 * x + np.sin(x**2), x).fit(rng=0)
    >>> results.contains([2.0]), results.contains([2.1])
    (True, False)
    """

    options: Options
    _per_row = ("weights", "groups")

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        weights: PerRow | None = None,
        groups: PerRow | None = None,
        block_size: int | None = None,
        ridge: float = 0.0,
        noise: Literal["symmetric", "exchangeable"] = "symmetric",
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
        if not is_dask(data):
            return cls._from_call(locals())
        if noise == "exchangeable":
            raise InputError(
                'noise="exchangeable" moves rows between partitions: use a pandas frame.'
            )
        from dfconf.linear.partitioned import PartitionedRows

        extras, namespace = {"weights": weights, "groups": groups}, caller_namespace(eval_env)
        rows = PartitionedRows(formula, data, subset, missing, namespace, extras, block_size)
        options = Options.of(rows.n, rows.weighted, rows.groups, block_size, ridge, noise)
        model = cls.of(rows.design, options)
        model.rows = rows
        return model

    @classmethod
    def _checked(cls, design: Design, **given: Any) -> Options:
        groups = design.extras["groups"].nunique() if "groups" in design.extras else None
        settings = (given[name] for name in ("block_size", "ridge", "noise"))
        return Options.of(design.nobs, design.weights is not None, groups, *settings)

    @cached_property
    def rows(self) -> RowSource:
        """The data as the fit reads it, in memory or in Dask's partitions."""
        design = with_rows(self.design)
        return Rows(design.exog, design.endog, design.weights, self.options.cluster_codes(design))

    def fit(
        self,
        *,
        alpha: float | None = None,
        m: int | None = None,
        q: int | None = None,
        rng: RngLike = None,
        workers: int | None = None,
        signs: ArrayLike | None = None,
    ) -> SPSResults:
        """Estimate by least squares, and draw the perturbations.

        Parameters
        ----------
        alpha, m, q, rng, workers
            As in `KernelRidge.fit`; m is 1000 by default.
        signs : array of ±1, optional
            With m - 1 rows and a column for each row or cluster, to reproduce other software.
        """
        given = None if signs is None else self._checked_signs(signs, m)
        m = len(given) + 1 if given is not None else 1000 if m is None else m
        return examined(self._fit(RankSettings.of(alpha, m, q, rng, workers), given))

    def _fit(self, settings: RankSettings, signs: FloatArray | None = None) -> SPSResults:
        size = settings.draws, settings.m, self.options.clusters or self.rows.n
        group = (
            group_of(self.options.noise, *size)
            if signs is None
            else Signs(*size, pack_signs(signs))
        )
        penalty = self.design.penalty(self.options.ridge)
        fit = fit_least_squares(
            self.rows, self.design.names, group, penalty=penalty, workers=settings.workers
        )
        excerpt = getattr(self.rows, "excerpt", None)
        return SPSResults(self, settings, fit, signs is not None, excerpt)

    def _checked_signs(self, signs: Any, m: int | None) -> FloatArray:
        if self.options.noise == "exchangeable":
            raise InputError('signs cannot be used with noise="exchangeable", which permutes.')
        given = float_array("signs", signs)
        units = self.options.clusters or self.rows.n
        if given.ndim != 2 or given.shape[1] != units or m not in (None, len(given) + 1):
            raise InputError(f"signs must have the shape (m - 1, {units}); got {given.shape}.")
        if not (np.abs(given) == 1).all():
            raise InputError("signs must hold only -1 and +1.")
        return given


sps = SPS.from_formula
