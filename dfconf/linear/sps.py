"""Sign-Perturbed Sums for linear regression: the joint region first."""

from __future__ import annotations

from typing import Literal

from numpy.typing import ArrayLike

from dfconf._base.model import warn_of_doubts
from dfconf._base.regions import RegionResults
from dfconf._formula import Data, EvalEnv, Missing, PerRow, Subset
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.regions.least_squares import LeastSquaresRegion
from dfconf._report import Summary
from dfconf._typing import FloatArray, RngLike
from dfconf.linear.fits import JointFit, fit_jointly, fit_marginally
from dfconf.linear.model import LinearModel, read_arrays, read_formula
from dfconf.linear.options import Intervals, LinearOptions
from dfconf.linear.results import LinearResults
from dfconf.ranks import RankSettings


class SPSResults(LinearResults, RegionResults):
    """A linear fit with exact regions, guaranteed intervals, and the usual ones for comparison.

    References
    ----------
    Csáji et al. (2015): Sign-Perturbed Sums for linear regression.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"x": range(12), "y": [0, 3, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22]}
    >>> results = dc.sps("y ~ x", data).fit(rng=0)
    >>> results.contains({"Intercept": 0.2, "x": 2}), results.contains({"Intercept": 0.2, "x": 3})
    (True, False)
    """

    saved_kind = "linear/sps"

    def outer_ellipsoid(
        self, alpha: float | None = None, solver: Literal["eigen", "sdp"] = "eigen"
    ) -> Ellipsoid:
        """An ellipsoid that contains the exact region.

        ``solver="sdp"`` finds the same radius, far more slowly, by semidefinite programs in cvxpy.

        Returns
        -------
        Ellipsoid
        """
        return self._region.outer_ellipsoid(self._level(alpha), solver, self._premise)

    def summary(
        self, alpha: float | None = None, kind: Literal["marginal", "simultaneous"] = "marginal"
    ) -> Summary:
        """The coefficients and the joint regions, with notes on what each guarantees.

        ``kind="simultaneous"`` shows intervals that hold for all coefficients at once.

        Returns
        -------
        Summary
        """
        if isinstance(self._fit, JointFit):
            return self._least_squares_summary(self._region, alpha, kind, self._options.units)
        table, notes = self._table_and_notes(level := self._level(alpha), kind)
        return self._summary(level, [table, self._region.table(level, self._premise)], notes)

    @property
    def _region(self) -> LeastSquaresRegion:
        return self._fit.region

    @property
    def _kind_beside_tests(self) -> str:
        # With a single coefficient the simultaneous bounds are the exact region itself.
        return "simultaneous" if len(self._names) == 1 else "marginal"

    def _title(self) -> str:
        return "Sign-Perturbed Sums (SPS) Regression Results"


class SPS(LinearModel[SPSResults]):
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

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        weights: PerRow | None = None,
        groups: PerRow | None = None,
        block_size: int | None = None,
        ridge: float = 0.0,
        noise: Literal["symmetric", "exchangeable"] = "symmetric",
        intervals: Intervals = "halves",
    ) -> None:
        extras = {"weights": weights, "groups": groups}
        options = LinearOptions(
            block_size=block_size, ridge=ridge, noise=noise, intervals=intervals
        )
        self.design, self.options = read_arrays(endog, exog, missing, extras, options)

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
        intervals: Intervals = "halves",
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
            With ``"auto"`` they are those of `ols`, which are narrower.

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
        extras = {"weights": weights, "groups": groups}
        options = LinearOptions(
            block_size=block_size, ridge=ridge, noise=noise, intervals=intervals
        )
        return cls.on(read_formula(formula, data, subset, missing, eval_env, extras, options))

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
        settings, given = self._settings(alpha, m, q, rng, workers, signs)
        return warn_of_doubts(self._fit(settings, given))

    def _fit(self, settings: RankSettings, signs: FloatArray | None = None) -> SPSResults:
        options = self.options
        if options.ridge or (options.intervals == "halves" and not options.absorbed.terms):
            joint = fit_jointly(self.panel, self.rows, options, settings, signs)
            return SPSResults(self, settings, joint, self.rows)
        fit = fit_marginally(self.panel, self.rows, options, settings)
        return SPSResults(self, settings, fit, self.rows)


sps = SPS.from_formula
