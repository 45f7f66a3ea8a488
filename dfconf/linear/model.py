"""The linear model."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from dfconf._base.model import RankModel, examined
from dfconf._caching import cached_property
from dfconf._checks import check_size, float_array
from dfconf._formula import Data, Design, EvalEnv, Missing, PerRow, Subset, caller_namespace
from dfconf._formula.absorbed import Absorbed, design_with_effects
from dfconf._formula.coding import Coding
from dfconf._formula.data.columns import is_dask
from dfconf._formula.language.syntax import Formula
from dfconf._inference.panel import Panel
from dfconf._inference.sps.joint import fit_least_squares
from dfconf._numerics.rows import Rows, RowSource
from dfconf._typing import FloatArray, RngLike, Self
from dfconf.exceptions import InputError
from dfconf.linear.fit import MOST_PERMUTED_ROWS, LinearFit, Solution
from dfconf.linear.ols_results import OLSResults
from dfconf.linear.options import Options
from dfconf.linear.results import SPSResults, with_rows
from dfconf.linear.robust import RobustFit
from dfconf.ranks import RankSettings, Signs, group_of
from dfconf.ranks.draws import pack_signs

MOST_COLUMNS = 1000


def _check_columns(formula: Formula, coding: Coding, rows: int) -> None:
    remedy = "Absorb a factor with many levels, as in y ~ x | firm."
    check_size("The number of columns", len(coding.names), MOST_COLUMNS, remedy)


class SPS(RankModel[SPSResults]):
    """Linear regression on arrays, with confidence regions that are exact at any sample size.

    No intercept is added. The options are those of `from_formula`.

    References
    ----------
    Csáji et al. (2015): Sign-Perturbed Sums for linear regression.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.arange(40.0)
    >>> results = dc.SPS(2 * x + np.sin(x**2), x).fit(rng=0)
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
        intervals: Literal["auto", "focused", "halves", "blocks"] = "halves",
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
        intervals : {"halves", "auto", "focused", "blocks"}
            With ``"auto"`` this is `ols`, whose intervals are narrower.

        Returns
        -------
        SPS
            Its ``fit`` gives `SPSResults`.

        References
        ----------
        Csáji, Campi and Weyer (2015); Kolumbán, Vajk and Schoukens (2015) for permutations.

        Examples
        --------
        >>> import dfconf as dc
        >>> data = {"x": range(12), "y": [0, 3, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22]}
        >>> dc.sps("y ~ x", data).fit(rng=0).contains({"Intercept": 0, "x": 2})
        True
        """
        return cls._from_call(locals())

    @classmethod
    def _from_call(cls, arguments: dict[str, Any]) -> Self:
        given = {p.name: arguments[p.name] for p in cls._option_parameters()}
        formula, data, extras = (
            arguments["formula"],
            arguments["data"],
            cls._reading(given)["extras"],
        )
        reading = {name: arguments[name] for name in ("subset", "missing", "eval_env")}
        if not is_dask(data):
            design, absorbed = design_with_effects(
                formula, data, extras, **reading, check=_check_columns
            )
            options = cls._checked(design, **given)
            return cls.of(
                design, options.absorbing(design, absorbed) if absorbed.terms else options
            )
        for refused, what in (
            (
                given.get("noise") == "exchangeable",
                'noise="exchangeable" moves rows between partitions',
            ),
            (Absorbed.split(formula)[1].terms, "Absorbing effects takes many passes over the rows"),
            ("loss" in given, "A robust fit takes many passes over the rows"),
        ):
            if refused:
                raise InputError(f"{what}: use a pandas frame.")
        from dfconf.linear.partitioned import PartitionedRows

        namespace = caller_namespace(reading["eval_env"])
        rows = PartitionedRows(
            formula,
            data,
            reading["subset"],
            reading["missing"],
            namespace,
            extras,
            given["block_size"],
        )
        model = cls.of(rows.design, Options.of(rows.n, rows.weighted, rows.groups, given))
        model.rows = rows
        return model

    @classmethod
    def _checked(cls, design: Design, **given: Any) -> Options:
        groups = design.extras["groups"].nunique() if "groups" in design.extras else None
        return Options.of(design.nobs, design.weights is not None, groups, given)

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with a response from the ``truth`` and this noise. Any effects are 0.

        Returns
        -------
        model
            Of the same class, not yet fitted.
        """
        return self._with_response(self.exog[:, self._panel.columns] @ truth + noise)

    @cached_property
    def _panel(self) -> Panel:
        return self.options.panel(self.design)

    @cached_property
    def rows(self) -> RowSource:
        """The data as the fit reads it, in memory or in Dask's partitions."""
        return self._panel.rows(self._panel.columns, with_rows(self.design).endog)

    def fit(
        self,
        *,
        alpha: float | None = None,
        m: int | None = None,
        q: int | None = None,
        rng: RngLike = 0,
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

        Returns
        -------
        SPSResults
        """
        given = None if signs is None else self._checked_signs(signs, m)
        m = len(given) + 1 if given is not None else 1000 if m is None else m
        return examined(self._fit(RankSettings.of(alpha, m, q, rng, workers), given))

    def _fit(self, settings: RankSettings, signs: FloatArray | None = None) -> SPSResults:
        if signs is None and self._one_at_a_time:
            return self._fit_ols(settings)
        size = settings.draws, settings.m, self.options.clusters or self.rows.n
        group = (
            group_of("exchangeable" if self.options.noise == "exchangeable" else "symmetric", *size)
            if signs is None
            else Signs(*size, pack_signs(signs))
        )
        penalty = self.design.penalty(self.options.ridge)
        fit = fit_least_squares(
            self.rows, self.design.names, group, penalty=penalty, workers=settings.workers
        )
        excerpt = getattr(self.rows, "excerpt", None)
        return SPSResults(self, settings, fit, signs is not None, excerpt)

    @property
    def _one_at_a_time(self) -> bool:
        """Whether the results are those of `ols`."""
        options = self.options
        return not options.ridge and (options.intervals != "halves" or bool(options.absorbed.terms))

    def _fit_ols(self, settings: RankSettings) -> OLSResults:
        panel, rows, options = self._panel, self.rows, self.options
        if not isinstance(rows, Rows) and not rows.n_clusters and rows.n <= MOST_PERMUTED_ROWS:
            # Permutations may need the rows, and they are few. The first pass gathers the excerpt.
            rows.triangle(settings.workers)
            rows = rows.in_memory()
        solution, kept = Solution.of(panel, rows, options, settings), None
        if isinstance(rows, Rows):
            kept = rows
        robust = RobustFit.of(panel, kept, options.loss) if options.loss and kept else None
        fit = LinearFit(panel, options, settings, solution, kept, robust)
        return OLSResults(self, settings, fit=fit, excerpt=getattr(self.rows, "excerpt", None))

    def _checked_signs(self, signs: Any, m: int | None) -> FloatArray:
        if self.options.absorbed.terms or self.options.intervals != "halves":
            raise InputError(
                'signs are for half-samples: pass intervals="halves", without effects.'
            )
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
