"""Results of the GARCH model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._guarantee import Doubt, Guarantee, Kind
from dfconf._report import Summary, facts_table
from dfconf._results import RankSettings
from dfconf._results.searched import SearchedResults, Spread
from dfconf._typing import FloatArray, State
from dfconf.ranks import Level, RankTest
from dfconf.regions import Ellipsoid
from dfconf.regions.search import Search
from dfconf.timeseries.garch_doubts import garch_doubts
from dfconf.timeseries.series import Series
from dfconf.timeseries.volatility import ScorePermutation, Volatility

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class GARCHResults(SearchedResults):
    """A GARCH fit with its region, searched bounds, and Wald's beside them."""

    saved_kind = "timeseries/garch"
    _KINDS: ClassVar = {"asymptotic": ("Wald", "large n and a finite fourth moment")}

    def __init__(
        self, series: Series, settings: RankSettings, model: Volatility, estimate: FloatArray
    ) -> None:
        super().__init__(series.design, settings, estimate, model.names)
        self._series, self._model = series, model
        self._squares = series.design.endog**2

    @property
    def conditional_volatility(self) -> pd.Series:
        """The estimated σ of each row."""
        return np.sqrt(self.predict())

    @property
    def std_resid(self) -> pd.Series:
        """The returns over their estimated σ."""
        return self._design.endog / self.conditional_volatility

    def predict(self, new: Any = None) -> pd.Series:
        """The one-step variance σ² along a series of returns, by default the fit's.

        New data starts from the fit's initial values. To forecast, add a last row of NaN.
        """
        stretch = self._series.stretch(new)
        start = self._model.fitted_start(self._squares)
        return stretch.series(
            self._model.variances(self._estimate[None], stretch.endog**2, start)[0]
        )

    def summary(self, alpha: float | None = None) -> Summary:
        """The searched bounds beside Wald's, and what is exact under which assumption."""
        model = self._model
        tables, notes = self._summary_parts(
            alpha, "that are simulated from each candidate with its innovations permuted"
        )
        notes.append(
            "Scaling omega and the alphas together only rescales the innovations, which permuting "
            "cannot see. So the region informs on the betas and on the ratio of the alphas to "
            "omega, but not on their common scale. Passing initial= often narrows the betas."
        )
        left = self._data_facts() | {
            "Order": f"({model.p}, {model.q})",
            "Initial values": "given" if model.initial else "long-run variance",
        }
        right = self._rank_facts(self._level(alpha)) | {"Estimate": "quasi-likelihood"}
        return Summary("GARCH Results", [facts_table(left, right), *tables], notes)

    def plot_region(
        self, x: Any = None, y: Any = None, *, alpha: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """The region for two parameters, or a slice of it if there are more."""
        return self._plotted(SearchedResults.plot_region, x, y, alpha=alpha, ax=ax)

    def plot_ranks(
        self, x: Any = None, y: Any = None, *, alpha: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """A map of the rank over two parameters. Any others follow the region's shape."""
        return self._plotted(SearchedResults.plot_ranks, x, y, alpha=alpha, ax=ax)

    @property
    def _premise(self) -> Guarantee:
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
        kind: Kind = "exact" if self._model.initial and not centered else "approximate"
        return Guarantee(kind, None, assumes, self._doubts)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        return garch_doubts(self._model, self._estimate, self._design.endog)

    def _make_test(self) -> RankTest:
        draws = self._settings.draws
        statistic = ScorePermutation(self._model, self._squares, draws, self.m)
        return RankTest(statistic, draws.tie_breaks(self.m), cost=statistic.cost)

    def _make_spread(self) -> Spread:
        model, squares = self._model, self._squares
        variances, scores = model.scores(self._estimate, squares, model.fitted_start(squares))
        spread = Spread.of(scores, np.sqrt(np.mean((squares / variances - 1) ** 2)))
        rescaling = np.where(np.arange(len(self._names)) <= model.p, self._estimate, 0.0)
        return Spread(spread.root, spread.valid, [rescaling, -rescaling])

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
        model = replace(self._model, initial=initial and (initial[0] / unit, initial[1] / unit))
        twin = GARCHResults(self._series, self._settings, model, self._estimate / self._units)
        twin._squares, twin._known_doubts = self._squares / unit, self._doubts
        return twin

    def _search(self, alpha: float | None) -> Search:
        if not self._rescaled:
            return super()._search(alpha)
        search = copy(self._rescaled._search(alpha))
        search.members = search.members * self._units
        return search

    def _approximate_bounds(self, kind: str, level: Level) -> FloatArray:
        if not self._rescaled:
            return super()._approximate_bounds(kind, level)
        return self._rescaled._approximate_bounds(kind, level) * self._units[:, None]

    def _wald_ellipsoid(self, level: Level, df: int) -> Ellipsoid:
        if not self._rescaled:
            return super()._wald_ellipsoid(level, df)
        ellipsoid = self._rescaled._wald_ellipsoid(level, df)
        return replace(ellipsoid, center=self._estimate, root=ellipsoid.root / self._units)

    def _plotted(self, plot: Callable[..., Axes], *args: Any, **options: Any) -> Axes:
        ax = plot(self._rescaled or self, *args, **options)
        for axis in (ax.xaxis, ax.yaxis):
            if self._rescaled and axis.get_label_text() == "omega":
                axis.set_label_text(f"omega / {self._units[0]:g}")
        return ax

    def _to_state(self) -> State:
        return {
            "series": self._series.to_state(),
            "settings": self._settings.to_state(),
            "model": asdict(self._model),
            "estimate": self._estimate,
        }

    @classmethod
    def _from_state(cls, state: State, namespace: Mapping[str, Any]) -> GARCHResults:
        return cls(
            Series.from_state(state["series"], namespace),
            RankSettings.from_state(state["settings"]),
            Volatility(**state["model"]),
            state["estimate"],
        )
