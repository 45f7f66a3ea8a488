"""Results of the GARCH model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from dfconf._guarantee import Guarantee, Kind
from dfconf._report import Summary, facts_table
from dfconf._results import RankSettings
from dfconf._results.searched import SearchedResults, Spread
from dfconf._typing import FloatArray, State
from dfconf.ranks import RankTest
from dfconf.timeseries.series import Series
from dfconf.timeseries.volatility import ScorePermutation, Volatility


class GARCHResults(SearchedResults):
    """A GARCH fit with an exact region, searched bounds, and Wald's beside them."""

    saved_kind = "timeseries/garch"
    _KINDS: ClassVar = {"asymptotic": ("Wald", "large n and a finite fourth moment")}

    def __init__(
        self, series: Series, settings: RankSettings, model: Volatility, estimate: FloatArray
    ) -> None:
        super().__init__(series.design, settings, estimate, model.names)
        self._series, self._model = series, model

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
        start = self._model.fitted_start(self._design.endog**2)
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
        kind: Kind = "exact" if self._model.initial else "approximate"
        return Guarantee(kind, None, assumes, self._doubts)

    def _make_test(self) -> RankTest:
        draws = self._settings.draws
        statistic = ScorePermutation(self._model, self._design.endog**2, draws, self.m)
        return RankTest(statistic, draws.tie_breaks(self.m), cost=statistic.cost)

    def _make_spread(self) -> Spread:
        model, squares = self._model, self._design.endog**2
        variances, scores = model.scores(self._estimate, squares, model.fitted_start(squares))
        spread = Spread.of(scores, np.sqrt(np.mean((squares / variances - 1) ** 2)))
        rescaling = np.where(np.arange(len(self._names)) <= model.p, self._estimate, 0.0)
        return Spread(spread.root, spread.valid, [rescaling, -rescaling])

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
