"""Results of the GARCH model."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from dfconf._base.model import Model
from dfconf._base.regions import RegionResults
from dfconf._caching import cached_property
from dfconf._checks import check_alpha, check_integer
from dfconf._formula import NewData
from dfconf._guarantee import Doubt, Guarantee, Kind
from dfconf._inference.bounds import Bounds, InUnits
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.regions.search_bounds import CovarianceFactor
from dfconf._inference.regions.searched import SearchedRegion
from dfconf._report import Summary, Table
from dfconf._typing import FloatArray
from dfconf.exceptions import InputWarning, warn
from dfconf.ranks import RankSettings
from dfconf.timeseries.garch.checks import garch_doubts
from dfconf.timeseries.garch.options import SAVED_OPTIONS, GARCHOptions
from dfconf.timeseries.garch.profile import ProfileBounds
from dfconf.timeseries.garch.volatility import SCALE_SHARE, ScorePermutation, Volatility
from dfconf.timeseries.sampling import MAX_STEPS, continued


class ValueAtRisk(float):
    """A number that says what it promises."""

    guarantee: Guarantee


class GARCHResults(RegionResults):
    """A GARCH fit with its joint region, an interval for each parameter, and Wald's beside them.

    The ``fit`` of `garch` returns it.

    References
    ----------
    Bollerslev (1986): the GARCH model.

    Csáji (2016): its confidence region by permuted scores.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> r, variance = np.random.default_rng(0).normal(size=1000), 1.0
    >>> for t in range(1000):
    ...     r[t] *= variance**0.5
    ...     variance = 0.1 + 0.3 * r[t] ** 2 + 0.6 * variance
    >>> res = dc.garch("r", {"r": r}).fit(rng=0)
    >>> res.forecast(2).round(1).tolist()
    [0.7, 0.7]
    >>> round(res.value_at_risk(0.05), 1)
    1.3
    """

    saved_kind = "timeseries/garch"
    _saved_options = SAVED_OPTIONS

    def __init__(
        self, model: Model[GARCHOptions], settings: RankSettings, estimate: FloatArray
    ) -> None:
        self._series, self._volatility = model.options.series, model.options.volatility
        super().__init__(model, settings, estimate, self._volatility.names)
        self._squares = model.endog**2

    @property
    def conditional_volatility(self) -> pd.Series:
        """The estimated σ of each row."""
        return np.sqrt(self.predict())

    @property
    def std_resid(self) -> pd.Series:
        """The returns over their estimated σ."""
        return self._design.endog / self.conditional_volatility

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The one-step variance σ² along a series of returns, by default the fit's.

        New data starts from the fit's initial values. To forecast, add a last row of NaN.

        Parameters
        ----------
        new : DataFrame, optional
            Consecutive returns.

        Returns
        -------
        Series
        """
        stretch = self._series.stretch(new)
        start = self._volatility.fitted_start(self._squares)
        return stretch.series(
            self._volatility.variances(self._estimate[None], stretch.endog**2, start)[0]
        )

    def forecast(self, steps: int = 1) -> pd.Series:
        """The expected variance σ² in each of the rows that follow the record.

        Parameters
        ----------
        steps : int
            The number of rows.

        Returns
        -------
        Series
            Point forecasts, on the record's index continued, or else by horizon.
        """
        steps = check_integer("steps", steps, 1, MAX_STEPS)
        variances = self._volatility.forecast(self._estimate, self._squares, steps)
        return pd.Series(variances, continued(self._design.index, steps), name="variance")

    def value_at_risk(self, alpha: float = 0.05) -> ValueAtRisk:
        """The loss that the next return exceeds with probability about ``alpha``.

        It is the next σ times an order statistic of `std_resid`, so no distribution is assumed.

        Parameters
        ----------
        alpha : float
            The probability of a larger loss.

        Returns
        -------
        float
            Positive for a loss, in the unit of the returns, and with a ``guarantee`` that says
            approximate. It is infinite with fewer than ``1/alpha - 1`` rows.

        References
        ----------
        Barone-Adesi et al. (1999): filtered historical simulation.
        """
        error, ordered = check_alpha(alpha), np.sort(self.std_resid.to_numpy())
        place = int(error * (len(ordered) + 1))
        if not place:
            warn(
                f"The value at risk is infinite: {len(ordered)} returns cannot show a loss that "
                f"comes once in {float(1 / error):g}.",
                InputWarning,
            )
        loss = ValueAtRisk(
            -ordered[place - 1] * self.forecast().iloc[0] ** 0.5 if place else np.inf
        )
        assumes = "the order is right, the innovations are i.i.d., and the estimate is close"
        loss.guarantee = Guarantee("approximate", float(1 - error), assumes, self.doubts)
        return loss

    def summary(self, alpha: float | None = None) -> Summary:
        """The intervals beside the usual ones, and what is exact under which assumption.

        Returns
        -------
        Summary
        """
        if not self._volatility.profile:
            return self._searched_summary(self._region, alpha)
        level = self._level(alpha)
        region = self._premise.implies("exact", level.confidence)
        sets = [["Joint region, by contains()", region.label]]
        tables = [
            self._coefficient_table(self._shown_kinds, level),
            Table(sets, ["Confidence set", "guarantee"], left=(0, 1)),
        ]
        notes = [
            f"Each profile interval holds by itself in a long series. {self.guarantee.assumption} "
            "Wald's intervals also need a fourth moment, and are too short without it.",
            f"The joint region is a permutation test. {region.assumption}",
        ]
        return self._summary(level, tables, notes)

    @property
    def _shown_kinds(self) -> list[str]:
        return [next(iter(self._bounds)), "asymptotic"]

    @cached_property
    def _region(self) -> SearchedRegion:
        return _region_of(self._volatility, self._squares, self._estimate, self._settings)

    def _title(self) -> str:
        return "GARCH Results"

    def _facts(self) -> dict[str, object]:
        return {
            "Order": f"({self._volatility.p}, {self._volatility.q})",
            "Initial values": "given" if self._volatility.initial else "long-run variance",
            "Estimate": "quasi-likelihood",
            "Statistic": "robust" if self._volatility.robust else "score",
        }

    def _notes(self) -> list[str]:
        scale = (
            "Multiplying omega and the alphas by one factor does not change that test, so the "
            'joint region does not bound that factor. scale="variance" bounds that, '
            "approximately."
        )
        if self._volatility.unit_variance:
            scale = (
                f"{SCALE_SHARE:.0%} of the error probability goes to an approximate test that the "
                "innovations have variance 1, which sets the common scale of omega and the alphas."
            )
        if not self._volatility.robust:
            return [scale, 'Under heavy tails, statistic="robust" has more power.']
        if self.contains(self._estimate):
            return [scale]
        outside = (
            "The estimate maximises the Gaussian likelihood, and lies outside the joint region. A "
            "few large returns can do that."
        )
        return [scale, outside]

    @property
    def _assumption(self) -> Guarantee:
        initial = (
            "the process is stationary and starts from its long-run variance. Any other start "
            "makes the level approximate, by an error that fades with time; pass initial= if known"
        )
        if self._volatility.initial:
            initial = "x^2 = {:g} and sigma^2 = {:g} before the first row".format(
                *self._volatility.initial
            )
        assumes = (
            "the order is right, the betas sum to less than 1, and the innovations are "
            f"i.i.d., with no moment needed. Initial conditions: {initial}"
        )
        returns = self._design.endog
        # Returns from which their sample mean was taken are no longer independent.
        centered = abs(returns.sum()) < 1e-13 * np.abs(returns).sum()
        if centered:
            assumes += ". The sample mean is taken for the true one"
        if self._volatility.unit_variance:
            assumes += ". For the scale: many rows, and innovations with a variance"
        exact = self._volatility.initial and not centered and not self._volatility.unit_variance
        kind: Kind = "exact" if exact else "approximate"
        return Guarantee(kind, None, assumes)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        return garch_doubts(self._volatility, self._estimate, self._design.endog)

    @cached_property
    def _units(self) -> FloatArray:
        """A unit for each parameter. Omega gets its own if its square could leave the floats."""
        power = round(np.log10(self._squares.mean()))
        return np.where(np.arange(len(self._names)), 1.0, 10.0 ** (power * (abs(power) > 8)))

    @cached_property
    def _rescaled(self) -> SearchedRegion:
        """The region in `_units`, in which the search, Wald's bounds and the plots are made."""
        unit, initial = self._units[0], self._volatility.initial
        if unit == 1:
            return self._region
        volatility = replace(
            self._volatility, initial=initial and (initial[0] / unit, initial[1] / unit)
        )
        squares = (self._design.endog / np.sqrt(unit)) ** 2
        return _region_of(volatility, squares, self._estimate / self._units, self._settings)

    @cached_property
    def _bounds(self) -> dict[str, Bounds]:
        bounds = self._rescaled.bounds
        if self._rescaled is not self._region:
            bounds = {kind: InUnits(b, self._units) for kind, b in bounds.items()}
        if not self._volatility.profile:
            return bounds
        return {
            "marginal": ProfileBounds(self._volatility, self._squares, self._estimate),
            **bounds,
        }

    def asymptotic_ellipsoid(
        self, alpha: float | None = None, kind: str | None = None
    ) -> Ellipsoid:
        """Wald's approximate region. It is infinite if the estimate has no usable covariance.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.
        kind : {"wald"}, optional

        Returns
        -------
        Ellipsoid
        """
        ellipsoid = self._rescaled.asymptotic_ellipsoid(self._level(alpha), kind, self._premise)
        return replace(ellipsoid, center=self._estimate, root=ellipsoid.root / self._units)

    def _in_plot_units(self) -> tuple[SearchedRegion, tuple[str, ...]]:
        omega = "omega" if self._units[0] == 1 else f"omega / {self._units[0]:g}"
        return self._rescaled, (omega, *self._names[1:])


def _region_of(
    model: Volatility, squares: FloatArray, estimate: FloatArray, settings: RankSettings
) -> SearchedRegion:
    return SearchedRegion(
        partial(ScorePermutation, model, squares, settings.draws, settings.m),
        settings,
        estimate,
        model.names,
        partial(_covariance, model, squares, estimate),
        perturbation="that are simulated from each candidate with its innovations permuted",
        wald_needs="large n and a finite fourth moment",
    )


def _covariance(model: Volatility, squares: FloatArray, estimate: FloatArray) -> CovarianceFactor:
    variances, scores = model.scores(estimate, squares, model.fitted_start(squares))
    factor = CovarianceFactor.of(scores, np.sqrt(np.mean((squares / variances - 1) ** 2)))
    rescaling = np.where(np.arange(len(estimate)) <= model.p, estimate, 0.0)
    return replace(factor, hints=[rescaling, -rescaling])
