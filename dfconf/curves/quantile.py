"""Quantile regression, with an exact joint test that assumes no symmetry."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._base.curve_plots import sweep_axes
from dfconf._base.model import RankModel
from dfconf._base.regions import RegionResults
from dfconf._base.results import residuals
from dfconf._caching import cached_property
from dfconf._checks import check_number, listing
from dfconf._formula import Data, Design, EvalEnv, Held, Missing, NewData, Subset
from dfconf._guarantee import Doubt, Guarantee
from dfconf._inference import checks, quantiles
from dfconf._inference.bounds import Bounds
from dfconf._inference.regions.search_bounds import MAX_SEARCHED, CovarianceFactor
from dfconf._inference.regions.searched import SearchedRegion
from dfconf._numerics.quantile import quantile_regression
from dfconf._report import Axes, Summary, percent, plots
from dfconf._storage import record
from dfconf._typing import FloatArray, Self
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankSettings

# Half-samples need about so many rows beyond the quantile for each coefficient.
_TAIL_ROWS = 3
_RUNS = 12
_METHODS = {
    "order": "They come from each group's order statistics.",
    "halves": "They come from refits on random halves of the rows.",
    "search": "Too few rows lie beyond this quantile for half-samples, so they are the extent of "
    "the joint region, which is wide.",
}


@dataclass(frozen=True)
class QuantileOptions:
    """The quantile, between 0 and 1."""

    quantile: float

    def __post_init__(self) -> None:
        if not 0 < check_number("quantile", self.quantile) < 1:
            raise InputError(
                f"quantile must lie between 0 and 1, such as 0.9; got {self.quantile!r}."
            )


class QuantRegResults(RegionResults):
    """A fitted conditional quantile. `contains` and `pvalue` test all coefficients exactly.

    The default intervals are ``"order"`` (guaranteed) if the model has only groups, and otherwise
    ``"halves"`` (approximate). With very few rows in the tail they are ``"search"``.

    References
    ----------
    Chernozhukov, Hansen and Jansson (2009): finite-sample inference for quantile regression.

    Examples
    --------
    >>> import dfconf as dc
    >>> res = dc.quantreg("y ~ 1", {"y": range(1, 22)}).fit()
    >>> res.conf_int().to_numpy().tolist(), res.guarantee.kind
    ([[6.0, 16.0]], 'guaranteed')
    """

    saved_kind = "curves/quantile"
    _saved_options = record(QuantileOptions, "quantile")
    _options: QuantileOptions

    @property
    def quantile(self) -> float:
        """The quantile that was fitted."""
        return self._options.quantile

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted quantile at each row."""
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`."""
        return residuals(self._design, self.fittedvalues)

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The fitted quantile at new rows; by default at those of the fit.

        Returns
        -------
        Series
        """
        rows = self._design.encode(new)
        return rows.series(rows.exog @ self._estimate)

    def band(
        self, new: NewData | None = None, alpha: float | None = None, kind: str | None = None
    ) -> pd.DataFrame:
        """An interval for the quantile at each row, each by itself. ``kind`` is as in `conf_int`.

        Returns
        -------
        DataFrame
            With the columns ``lower`` and ``upper``.
        """
        rows, bounds, level = self._design.encode(new), self._bounds_of(kind), self._level(alpha)
        distinct, places = np.unique(rows.exog, axis=0, return_inverse=True)
        limits = bounds.intervals(distinct, level).reshape(-1, 2)[places.ravel()]
        return rows.bounds(limits, self._claim(bounds, distinct, level.confidence))

    def plot_band(
        self,
        x: str | None = None,
        *,
        at: Held = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The fitted quantile and its `band` along the column ``x``, with others held ``at``.

        Returns
        -------
        Axes
        """
        ax, grid = sweep_axes(self._design, x, at, self.predict, ax)
        along, label = grid.iloc[:, 0].to_numpy(), percent(self._level(alpha).confidence)
        ax.plot(along, self.predict(grid), color=plots.BLUE, label=f"{self.quantile:g} quantile")
        label += f" pointwise band ({self.guarantee.kind})"
        plots.draw_band(ax, along, self.band(grid, alpha).to_numpy(), label)
        return plots.legend(ax)

    def summary(self, alpha: float | None = None) -> Summary:
        """The coefficients beside Wald's intervals, and what holds under which assumption.

        Returns
        -------
        Summary
        """
        level, (method, bounds) = self._level(alpha), next(iter(self._bounds.items()))
        table = self._coefficient_table(self._shown_kinds, level, self.pvalues.to_numpy())
        claim = self._claim(bounds, self._identity, level.confidence)
        notes = [
            f"The first intervals are {claim} {_METHODS[method]}",
            f"The joint test of all coefficients, by contains() or pvalue(), is "
            f"{self._premise.kind} under the same assumption.",
        ]
        unbounded = np.isinf(bounds.intervals(self._identity, level)).any(axis=1)
        if names := np.array(self._names)[unbounded].tolist():
            notes.append(
                f"Too few rows carry information on {listing(names)} to bound this quantile at "
                "this level. Try a larger alpha, a quantile nearer to 0.5, or merging rare "
                "levels."
            )
        return self._summary(level, [table], notes)

    @cached_property
    def _assumption(self) -> Guarantee:
        assumes = f"independent rows, and the formula is right for the {self.quantile:g} quantile"
        tied = np.count_nonzero(self._residuals == 0) > len(self._names)
        return Guarantee("guaranteed" if tied else "exact", None, assumes)

    @cached_property
    def _residuals(self) -> FloatArray:
        return quantiles.residuals_of(self._design.exog, self._design.endog, self._estimate)

    @cached_property
    def _region(self) -> SearchedRegion:
        exog, endog, settings = self._design.exog, self._design.endog, self._settings
        statistic = partial(quantiles.QuantileScore, exog, endog, self.quantile, settings)
        covariance = partial(quantiles.kernel_covariance, exog, self._residuals, self.quantile)
        return SearchedRegion(statistic, settings, self._estimate, self._names, covariance)

    @cached_property
    def _bounds(self) -> dict[str, Bounds]:
        found, design = self._independent_bounds(), self._design
        if any(doubt.check == "serial" for doubt in self.doubts):
            known = design.exog, design.endog, self._estimate, self.quantile, self._settings
            kind = next(iter(found))
            found[kind] = quantiles.WithRuns(found[kind], quantiles.QuantileHalves(*known, _RUNS))
        return found

    def _independent_bounds(self) -> dict[str, Bounds]:
        exog, endog, quantile = self._design.exog, self._design.endog, self.quantile
        d, others = len(self._names), dict(self._region.bounds)
        if d > MAX_SEARCHED:
            del others["search"]
        halves = quantiles.QuantileHalves(exog, endog, self._estimate, quantile, self._settings)
        if all(len(np.unique(column)) <= d for column in exog.T):
            cells, groups = np.unique(exog, axis=0, return_inverse=True)
            if len(cells) == d:
                order = quantiles.OrderStatistics(cells, groups.ravel(), endog, quantile)
                return {"order": order, "halves": halves, **others}
        if self.nobs * min(quantile, 1 - quantile) < _TAIL_ROWS * d and "search" in others:
            return {**others, "halves": halves}
        return {"halves": halves, **others}

    @property
    def _shown_kinds(self) -> list[str]:
        return [next(iter(self._bounds)), "asymptotic"]

    def _find_doubts(self) -> Iterable[Doubt | None]:
        design = self._design
        yield checks.lagged_response(design)
        found = checks.Residuals.of(design.endog, design.exog, self._residuals)
        remedy = "If the rows are sorted by a variable, add it to the formula."
        left = (
            f"The intervals are widened to hold those from {_RUNS} runs of consecutive rows. The "
            "joint test and Wald's intervals do not allow for this."
        )
        if dependent := checks.serial(found, remedy, left):
            yield replace(dependent, label="approximate")

    def _title(self) -> str:
        return "Quantile Regression Results"

    def _facts(self) -> dict[str, object]:
        return {"Quantile": f"{self.quantile:g}"}

    def _level_facts(self, level: Level) -> dict[str, object]:
        return {"Level": percent(level.confidence), "Seed": self.seed}


class QuantReg(RankModel[QuantileOptions, QuantRegResults]):
    """The model of `quantreg` on arrays. No intercept is added.

    References
    ----------
    Koenker and Bassett (1978): regression quantiles.

    Examples
    --------
    >>> import dfconf as dc
    >>> float(dc.QuantReg([1, 2, 3, 4, 50], [1, 1, 1, 1, 1]).fit().params.iloc[0])
    3.0
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        quantile: float = 0.5,
        missing: Missing = "raise",
    ) -> None:
        self.options = QuantileOptions(quantile)
        self.design = _identified(Design.from_arrays(endog, exog, missing=missing))

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        quantile: float = 0.5,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
    ) -> QuantReg:
        """Any quantile of the response, as a linear function of the regressors.

        The rows must be independent. The errors may be skewed, and their spread may vary.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ x"``. With ``"y ~ 1"`` or ``"y ~ group"`` the intervals are guaranteed.
        data, subset, missing, eval_env
            As in `ols`.
        quantile : float
            Between 0 and 1; by default the median.

        Returns
        -------
        QuantReg
            Its ``fit`` gives `QuantRegResults`.

        References
        ----------
        Koenker and Bassett (1978); Chernozhukov, Hansen and Jansson (2009).

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> x, noise = np.random.default_rng(0).uniform(size=(2, 200))
        >>> res = dc.quantreg("y ~ x", {"x": x, "y": 1 + x * noise}, quantile=0.9).fit()
        >>> res.contains([1, 0.9]), res.contains([1, 0.5])
        (True, False)
        """
        options = QuantileOptions(quantile)
        design = Design.from_formula(
            formula, data, subset=subset, missing=missing, eval_env=eval_env, offsets=True
        )
        return cls.of(_identified(design), options)

    def _fit(self, settings: RankSettings) -> QuantRegResults:
        levels, intercept = [self.options.quantile], self.design.intercept
        estimate = quantile_regression(self.exog, self.endog, levels, intercept)[:, 0]
        return QuantRegResults(self, settings, estimate)

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """A response whose quantile is the ``truth``: the noise keeps its size, with new signs.

        Returns
        -------
        QuantReg
        """
        signs = np.where(rng.random(len(noise)) < self.options.quantile, -1.0, 1.0)
        return self._with_response(self.exog @ truth + signs * np.abs(noise))


def _identified(design: Design) -> Design:
    if not (covariance := CovarianceFactor.of(design.exog)).valid:
        names = np.array(design.names)[np.any(covariance.hints, axis=0)].tolist()
        raise InputError(
            f"The columns {listing(names)} are collinear in these {design.nobs} rows, so their "
            "coefficients cannot be told apart. Leave one of them out."
        )
    return design


quantreg = QuantReg.from_formula
