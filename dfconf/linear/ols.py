"""Least squares, with finite-sample intervals for one coefficient at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dfconf._base.model import warn_of_doubts
from dfconf._base.regions import RegionResults
from dfconf._formula import Data, EvalEnv, Missing, PerRow, Subset
from dfconf._guarantee import Kind
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.outcomes import Outcomes
from dfconf._inference.regions.least_squares import LeastSquaresRegion
from dfconf._inference.timing import Time, time_column
from dfconf._report import Summary, percent
from dfconf._typing import FloatArray, RngLike
from dfconf.linear import report
from dfconf.linear.fits import fit_jointly, fit_marginally
from dfconf.linear.model import LinearModel, read_arrays, read_formula
from dfconf.linear.options import Intervals, LinearOptions, Noise
from dfconf.linear.results import LinearResults
from dfconf.ranks import Level, RankSettings


class OLSResults(LinearResults, RegionResults):
    """A linear fit with guaranteed intervals, and the usual ones beside them.

    It answers everything that `SPSResults` does. The joint region is computed when first asked for.

    References
    ----------
    Csáji et al. (2015): Sign-Perturbed Sums for linear regression.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"x": range(12), "y": [0, 3, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22]}
    >>> dc.ols("y ~ x", data).fit().guarantee.kind
    'guaranteed'
    """

    saved_kind = "linear/ols"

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
        self,
        alpha: float | None = None,
        kind: Literal["marginal", "simultaneous"] = "marginal",
        *,
        region: bool = False,
    ) -> Summary:
        """The coefficients beside the usual intervals, and what is guaranteed.

        Parameters
        ----------
        alpha : float, optional
        kind : {"marginal", "simultaneous"}
            Whether each interval holds by itself, or all hold at once.
        region : bool
            Add the joint region and its ellipsoids, as `sps` prints them.

        Returns
        -------
        Summary
        """
        level = self._level(alpha)
        table, notes = self._table_and_notes(level, kind)
        if not region:
            return self._summary(level, [table], notes)
        tables = [table, self._region.table(level, self._premise)]
        return self._summary(level, tables, [*notes, report.REGION])

    def covers(self, truth: FloatArray, kinds: Sequence[str] | None = None) -> Outcomes:
        """For a coverage study: whether each interval holds the ``truth``; by default not all."""
        if kinds is not None:
            return super().covers(truth, kinds)
        usual = list(self._shown_kinds[2:])
        # Dependence that only some replications show must not change what they are compared with.
        if self._panel.timing is None and usual[:1] in (["hac"], ["cluster"]):
            usual[0] = "cluster" if self.n_clusters else "hc3"
        return self._interval_outcomes(truth, ["marginal", *usual])

    @property
    def _region(self) -> LeastSquaresRegion:
        return self._fit.region

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        if len(matrix) > 1 and self._fit.has_steady_region:
            return super()._joint_test(matrix, targets)
        return self._bounds_of(None).joint_pvalue(matrix, targets, self.m), "guaranteed"

    def _title(self) -> str:
        return "OLS Regression Results, with Finite-Sample Intervals"

    def _facts(self) -> dict[str, object]:
        facts = super()._facts()
        if (share := self.rsquared) is not None:
            facts["R-squared"] = "undefined: y is constant" if np.isnan(share) else f"{share:.3f}"
        return facts

    def _level_facts(self, level: Level) -> dict[str, object]:
        return {"Level": percent(level.confidence), "Seed": self.seed}


class OLS(LinearModel[OLSResults]):
    """The model of `ols` on arrays. No intercept is added.

    References
    ----------
    Csáji et al. (2015): Sign-Perturbed Sums for linear regression.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.linspace(1, 5, 40)
    >>> dc.OLS(2 * x + np.sin(x**5), x).fit().conf_int().round(1).to_numpy()
    array([[2. , 2.1]])
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        weights: PerRow | None = None,
        groups: PerRow | None = None,
        time: Time = None,
        block_size: int | None = None,
        ridge: float = 0.0,
        noise: Noise = "auto",
        intervals: Intervals = "auto",
    ) -> None:
        extras = {"weights": weights, "groups": groups, "time": time_column(time)}
        options = LinearOptions(
            unordered=time is False,
            block_size=block_size,
            ridge=ridge,
            noise=noise,
            intervals=intervals,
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
        time: Time = None,
        block_size: int | None = None,
        ridge: float = 0.0,
        noise: Noise = "auto",
        intervals: Intervals = "auto",
    ) -> OLS:
        """Least squares, with intervals that hold at any sample size and are near HC3's in width.

        They need the noise to be independent and symmetric, with any variances and any tails.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ x + C(g)"``. Terms after ``|`` are absorbed fixed effects, as in
            ``"y ~ x | firm + year"`` or ``"y ~ x | firm + state^year"``.
        data, subset, missing, eval_env, weights, block_size
            As in `sps`.
        groups : str or array, optional
            Clusters, within which the noise may be dependent. With fixed effects the default is
            the levels of the first.
        time : str, array or False, optional
            What orders the rows of a time series, or of each group's, so that the errors may depend
            on their past. By default the rows' order is checked for that; False skips the check.
        ridge : float
            As in `sps`, whose intervals a penalised fit has.
        noise : {"auto", "symmetric", "exchangeable"}
            What is assumed of the errors. By default they are symmetric; but a coefficient with
            too few rows for that gets a permutation interval, which needs them exchangeable.
        intervals : {"auto", "focused", "halves", "blocks"}
            By default each coefficient gets whichever the regressors predict to be narrower.

        Returns
        -------
        OLS
            Its ``fit`` gives `OLSResults`.

        References
        ----------
        Csáji, Campi and Weyer (2015); Canay, Romano and Shaikh (2017); Guan (2024).

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> x = np.linspace(0, 5, 60)
        >>> results = dc.ols("y ~ x", {"x": x, "y": 1 + 2 * x + np.sin(x**5)}).fit()
        >>> results.guarantee.kind, results.test("x = 2").pvalue > 0.05
        ('guaranteed', True)
        """
        extras = {"weights": weights, "groups": groups, "time": time_column(time)}
        options = LinearOptions(
            unordered=time is False,
            block_size=block_size,
            ridge=ridge,
            noise=noise,
            intervals=intervals,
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
    ) -> OLSResults:
        """Estimate by least squares, and draw the sign patterns.

        Parameters
        ----------
        alpha : float, default 0.05
            The error probability, for which the methods are chosen. Other levels work too.
        m, q, signs
            As in `SPS.fit`. Levels are multiples of 1/m. Unless m is below 1000, the intervals
            use more sign patterns than m where that is cheap.
        rng : int or Generator
            The seed of the sign patterns. The default gives the same table each time.
        workers : int, optional
            Threads; by default all processors. The results do not depend on it.

        Returns
        -------
        OLSResults
        """
        settings, given = self._settings(alpha, m, q, rng, workers, signs)
        return warn_of_doubts(self._fit(settings, given))

    def _fit(self, settings: RankSettings, signs: FloatArray | None = None) -> OLSResults:
        if self.options.ridge or signs is not None:
            joint = fit_jointly(self.panel, self.rows, self.options, settings, signs)
            return OLSResults(self, settings, joint, self.rows)
        fit = fit_marginally(self.panel, self.rows, self.options, settings)
        return OLSResults(self, settings, fit, self.rows)


ols = OLS.from_formula
