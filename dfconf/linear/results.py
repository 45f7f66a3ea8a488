"""Results of the linear model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfconf._doubts import linear_doubts
from dfconf._formula import Design, NewRows, codes_of
from dfconf._guarantee import Doubt
from dfconf._quadratic import LeastSquaresFit
from dfconf._report import Summary, facts_table, percent, plots
from dfconf._results import RankSettings, RegressionResults
from dfconf._results.least_squares import LeastSquaresResults
from dfconf._results.least_squares_report import KIND_NAMES
from dfconf._results.sweep import sweep_axes
from dfconf._typing import IntArray, State
from dfconf.exceptions import InputError
from dfconf.linear.options import Options

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SPSResults(LeastSquaresResults, RegressionResults):
    """A linear fit with exact regions, guaranteed intervals, and the usual ones for comparison."""

    saved_kind = "linear/sps"

    def __init__(
        self,
        design: Design,
        settings: RankSettings,
        fit: LeastSquaresFit,
        options: Options,
        signs_given: bool,
        excerpt: Design | None = None,
    ) -> None:
        super().__init__(design, settings, fit, options.assumption)
        self._options = options
        self._signs_given = signs_given
        if excerpt is not None:
            self._known_doubts = tuple(filter(None, self._doubts_from(excerpt)))

    @property
    def ols(self) -> Any:
        """statsmodels' own OLS or WLS results on the same rows, for its diagnostics.

        With clusters or blocks its covariance is cluster-robust. It has no ridge penalty.
        """
        from statsmodels.regression.linear_model import OLS, WLS

        design = self._design_with_rows()
        endog = pd.Series(design.endog, index=design.index, name=design.response, copy=True)
        exog = pd.DataFrame(design.exog, index=design.index, columns=list(design.names), copy=True)
        model = OLS(endog, exog) if design.weights is None else WLS(endog, exog, design.weights)
        if self._options.clusters is None:
            return model.fit()
        return model.fit(cov_type="cluster", cov_kwds={"groups": self._clusters(design)})

    def summary(self, alpha: float | None = None, kind: str = "marginal") -> Summary:
        """The coefficients and the joint regions, with notes on what each guarantees.

        ``kind="simultaneous"`` shows intervals that hold for all coefficients at once.
        """
        level = self._level(alpha)
        tables, notes = self._summary_parts(level, kind)
        method = "ridge" if self._options.ridge else "least squares"
        left = self._data_facts() | {"Estimate": "weighted " * self._options.weighted + method}
        right = self._rank_facts(level)
        for label, fact in self._options.facts().items():
            (left if len(left) <= len(right) else right)[label] = fact
        notes += self._options.notes(self._fit.plain is not None)
        if self._signs_given:
            notes.append(
                "The signs were given, so the seed only breaks ties. The guarantee needs them to "
                "have been drawn fairly, independently, and without regard to the data."
            )
        title = "Sign-Perturbed Sums (SPS) Regression Results"
        return Summary(title, [facts_table(left, right), *tables], notes)

    def plot_band(
        self,
        x: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        alpha: float | None = None,
        kind: str = "simultaneous",
        ax: Axes | None = None,
    ) -> Axes:
        """The band for the mean response along the column ``x``, over the data.

        Other columns are held at their value in ``at``, or else at their median or commonest value.
        The points are then moved to those values too: each is the fitted curve plus its residual.
        """
        ax, grid = sweep_axes(self._design_with_rows(), x, at, self.predict, ax)
        along, limits = grid.iloc[:, 0].to_numpy(), self.band(grid, alpha, kind).to_numpy()
        ax.plot(along, self.predict(grid), color=plots.BLUE, label="estimated mean")
        name = "SPS pointwise" if kind == "marginal" else KIND_NAMES[kind]
        confidence = percent(self._level(alpha).confidence)
        label = f"{confidence} {name} band ({self._assumption.word_for(kind)})"
        plots.draw_band(ax, along, limits, label)
        plots.legend(ax)
        return ax

    def _clusters(self, design: Design) -> IntArray | None:
        if "groups" in design.extras:
            return codes_of(design.extras["groups"])[0]
        return np.arange(design.nobs) // size if (size := self._options.block_size) else None

    def _find_doubts(self) -> Iterable[Doubt | None]:
        return self._doubts_from(self._design)

    def _doubts_from(self, design: Design) -> Iterable[Doubt | None]:
        # A penalty leaves a part of the mean in the residuals.
        estimate = (self._fit.plain or self._fit.joint).estimate
        symmetric = self._options.noise == "symmetric"
        return linear_doubts(design, estimate, symmetric, self._clusters(design))

    def _design_with_rows(self) -> Design:
        if self._design.nobs != self.nobs:
            raise InputError(
                "A fit on a Dask DataFrame keeps no rows. Call predict or band on rows in memory."
            )
        return self._design

    def _rows(self, new: Any) -> NewRows:
        return (self._design_with_rows() if new is None else self._design).encode(new)

    def _to_state(self) -> State:
        return {
            "design": self._design.to_state(),
            "settings": self._settings.to_state(),
            "fit": self._fit.to_state(),
            "options": asdict(self._options),
            "signs_given": self._signs_given,
        }

    @classmethod
    def _from_state(cls, state: State, namespace: Mapping[str, Any]) -> SPSResults:
        results = cls(
            Design.from_state(state["design"], namespace),
            RankSettings.from_state(state["settings"]),
            LeastSquaresFit.from_state(state["fit"]),
            Options(**state["options"]),
            state["signs_given"],
        )
        # Format 1 kept no rows of a Dask fit, only whether they were skewed.
        skewed = (state["fit"]["classical"] or {}).get("skew") and not results._design.nobs
        if skewed and results._options.noise == "symmetric":
            cause, left = "the residuals are clearly skewed", "Fit again to learn what is left."
            doubt = Doubt("skew", cause, "as found at the fit", "Transform the response.", left)
            results._known_doubts = (doubt,)
        return results
