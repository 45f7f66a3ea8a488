"""Results of the GARCH model."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._checks import check_alpha, check_integer
from dfconf._formula import NewData
from dfconf._guarantee import Doubt, Guarantee, Kind
from dfconf._inference.bounds import Bounds, InUnits
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.regions.search_bounds import CovarianceFactor
from dfconf._results.legacy import Model
from dfconf._results.searched import SearchedResults
from dfconf._storage import record
from dfconf._typing import FloatArray
from dfconf.exceptions import InputWarning, warn
from dfconf.ranks import RankSettings
from dfconf.timeseries.garch.checks import garch_doubts
from dfconf.timeseries.garch.volatility import SCALE_SHARE, ScorePermutation, Volatility
from dfconf.timeseries.sampling import MAX_STEPS, continued
from dfconf.timeseries.series import SAVED_SERIES, Series


class Returns(NamedTuple):
    series: Series
    volatility: Volatility


class ValueAtRisk(float):
    """A number that says what it promises."""

    guarantee: Guarantee


class GARCHResults(SearchedResults):
    """A GARCH fit with its region, searched bounds, and Wald's beside them.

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
    _saved_options = record(
        Returns,
        series=SAVED_SERIES,
        volatility=record(Volatility, "p q initial robust unit_variance"),
    )
    _copies = "that are simulated from each candidate with its innovations permuted"
    _wald_needs = "large n and a finite fourth moment"

    def __init__(self, model: Model, settings: RankSettings, estimate: FloatArray) -> None:
        self._series, self._model = model.options
        super().__init__(model, settings, estimate, self._model.names)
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
        start = self._model.fitted_start(self._squares)
        return stretch.series(
            self._model.variances(self._estimate[None], stretch.endog**2, start)[0]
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
        variances = self._model.forecast(self._estimate, self._squares, steps)
        return pd.Series(variances, continued(self._design.index, steps), name="variance")

    def value_at_risk(self, alpha: float = 0.05) -> ValueAtRisk:
        """The loss that the next return exceeds with probability about ``alpha``.

        It is the next σ times an order statistic of `std_resid`, so no law is assumed.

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

    def _title(self) -> str:
        return "GARCH Results"

    def _facts(self) -> dict[str, object]:
        return {
            "Order": f"({self._model.p}, {self._model.q})",
            "Initial values": "given" if self._model.initial else "long-run variance",
            "Estimate": "quasi-likelihood",
            "Statistic": "robust" if self._model.robust else "score",
        }

    def _notes(self) -> list[str]:
        scale = (
            "Scaling omega and the alphas together only rescales the innovations, which permuting "
            "cannot see. So the region informs on the betas and on the ratio of the alphas to "
            'omega, but not on their common scale: scale="variance" bounds that, approximately. '
            "Passing initial= often narrows the betas."
        )
        if self._model.unit_variance:
            scale = (
                f"{SCALE_SHARE:.0%} of the error probability goes to an approximate test that the "
                "innovations have variance 1, which sets the common scale of omega and the alphas."
            )
        tails = 'Under heavy tails, statistic="robust" has more power. Choose it before you look.'
        if self._model.robust:
            tails = (
                "The estimate maximises the Gaussian likelihood, which a few large returns can "
                "pull out of the robust region."
            )
        return [scale, tails]

    @property
    def _assumption(self) -> Guarantee:
        initial = (
            "the process is stationary and starts from its long-run variance. Any other start "
            "makes the level approximate, by an error that fades with time; pass initial= if known"
        )
        if self._model.initial:
            initial = "x^2 = {:g} and sigma^2 = {:g} before the first row".format(
                *self._model.initial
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
        if self._model.unit_variance:
            assumes += ". For the scale: many rows, and innovations with a fourth moment"
        exact = self._model.initial and not centered and not self._model.unit_variance
        kind: Kind = "exact" if exact else "approximate"
        return Guarantee(kind, None, assumes)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        return garch_doubts(self._model, self._estimate, self._design.endog)

    def _statistic(self) -> ScorePermutation:
        return ScorePermutation(self._model, self._squares, self._settings.draws, self.m)

    def _make_spread(self) -> CovarianceFactor:
        model, squares = self._model, self._squares
        variances, scores = model.scores(self._estimate, squares, model.fitted_start(squares))
        spread = CovarianceFactor.of(scores, np.sqrt(np.mean((squares / variances - 1) ** 2)))
        rescaling = np.where(np.arange(len(self._names)) <= model.p, self._estimate, 0.0)
        return CovarianceFactor(spread.root, spread.valid, [rescaling, -rescaling])

    @cached_property
    def _units(self) -> FloatArray:
        """A unit for each parameter. Omega gets its own if its square could leave the floats."""
        power = round(np.log10(self._squares.mean()))
        return np.where(np.arange(len(self._names)), 1.0, 10.0 ** (power * (abs(power) > 8)))

    @cached_property
    def _rescaled(self) -> GARCHResults | None:
        """The same fit in `_units`, in which the search, Wald's bounds and the plots are made."""
        unit, initial = self._units[0], self._model.initial
        if unit == 1:
            return None
        volatility = replace(
            self._model, initial=initial and (initial[0] / unit, initial[1] / unit)
        )
        design = replace(self._design, endog=self._design.endog / np.sqrt(unit))
        model = self.model.of(design, Returns(self._series, volatility))
        return GARCHResults(model, self._settings, self._estimate / self._units)

    @property
    def _bounds(self) -> dict[str, Bounds]:
        if self._rescaled is None:
            return super()._bounds
        twin: GARCHResults = self._rescaled
        return {kind: InUnits(bounds, self._units) for kind, bounds in twin._bounds.items()}

    def asymptotic_ellipsoid(self, alpha: float | None = None) -> Ellipsoid:
        """Wald's approximate region. It is infinite if the estimate has no usable covariance.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        Ellipsoid
        """
        ellipsoid = SearchedResults.asymptotic_ellipsoid(self._rescaled or self, alpha)
        return replace(ellipsoid, center=self._estimate, root=ellipsoid.root / self._units)

    def _in_plot_units(self) -> tuple[SearchedResults, tuple[str, ...]]:
        if self._rescaled is None:
            return self, self._names
        return self._rescaled, (f"omega / {self._units[0]:g}", *self._names[1:])
