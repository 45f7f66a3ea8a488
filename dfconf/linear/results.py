"""Results of the linear model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar

import pandas as pd

from dfconf._base.curve_plots import sweep_axes
from dfconf._base.model import Model
from dfconf._base.results import RegressionResults
from dfconf._base.schemas import LEAST_SQUARES, SETTINGS
from dfconf._formula import Design, Held, NewData, NewRows
from dfconf._guarantee import Doubt, Guarantee
from dfconf._inference.checks import linear_doubts
from dfconf._inference.panel import ABSORBED
from dfconf._inference.sps.joint import LeastSquaresFit
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._report import Axes, percent, plots
from dfconf._results.least_squares import LeastSquaresResults
from dfconf._storage import PLAIN, record
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.linear.options import Options
from dfconf.linear.statsmodels_terms import attach_terms
from dfconf.linear.terms import testable_part
from dfconf.ranks import RankSettings


def with_rows(design: Design) -> Design:
    if not design.nobs:
        raise InputError(
            "A fit on a Dask DataFrame keeps no rows. Call predict or band on rows in memory."
        )
    return design


class SPSResults(LeastSquaresResults, RegressionResults):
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

    _saved_options = record(
        Options, "weighted clusters block_size ridge noise intervals loss unit", absorbed=ABSORBED
    )
    _saved: ClassVar = {"settings": SETTINGS, "fit": LEAST_SQUARES, "signs_given": PLAIN}
    _options: Options

    def __init__(
        self,
        model: Model,
        settings: RankSettings,
        fit: LeastSquaresFit,
        signs_given: bool,
        excerpt: Design | None = None,
    ) -> None:
        super().__init__(model, settings, fit)
        self._signs_given, self._units = signs_given, self._options.units
        if excerpt is not None:
            self._doubts = tuple(filter(None, self._find_doubts(excerpt)))

    @property
    def n_clusters(self) -> int | None:
        """The number of clusters, or None if each row stands alone."""
        return self._options.clusters

    @property
    def rsquared(self) -> float | None:
        """The share of the variance that least squares explains; None with a penalty."""
        return None if self._options.ridge else self._sums.rsquared(self._design.intercept)

    @property
    def ols(self) -> Any:
        """statsmodels' own OLS or WLS results on the same rows, for its diagnostics.

        With clusters or blocks its covariance is cluster-robust. It has no ridge penalty, and
        its response is less any offset.
        """
        from statsmodels.regression.linear_model import OLS, WLS

        design = with_rows(self._design)
        endog = pd.Series(design.endog, index=design.index, name=design.response, copy=True)
        exog = pd.DataFrame(design.exog, index=design.index, columns=list(design.names), copy=True)
        model = OLS(endog, exog) if design.weights is None else WLS(endog, exog, design.weights)
        attach_terms(model, design)
        if self._options.clusters is None:
            return model.fit()
        return model.fit(
            cov_type="cluster", cov_kwds={"groups": self._options.cluster_codes(design)}
        )

    def plot_band(
        self,
        x: str | None = None,
        *,
        at: Held = None,
        alpha: float | None = None,
        kind: str = "simultaneous",
        ax: Axes | None = None,
    ) -> Axes:
        """The band for the mean response along the column ``x``, over the data.

        Other columns are held at their value in ``at``, or else at their median or commonest value.
        The points are then moved to those values too: each is the fitted curve plus its residual.

        Returns
        -------
        Axes
        """
        ax, grid = sweep_axes(with_rows(self._design), x, at, self.predict, ax)
        along, limits = grid.iloc[:, 0].to_numpy(), self.band(grid, alpha, kind).to_numpy()
        ax.plot(along, self.predict(grid), color=plots.BLUE, label="estimated mean")
        name = "SPS pointwise" if kind == "marginal" else self._bounds_of(kind).kind.name
        confidence = percent(self._level(alpha).confidence)
        claim = self._bounds_of(kind).kind.claim(self._premise, None)
        label = f"{confidence} {name} band ({claim.kind})"
        plots.draw_band(ax, along, limits, label)
        plots.legend(ax)
        return ax

    @property
    def _sums(self) -> PerturbedSums:
        # A penalty leaves a part of the mean in the residuals.
        return self._fit.plain or self._fit.joint

    def _term_columns(self, start: int, stop: int) -> FloatArray:
        return self._design.exog[:, start:stop]

    @property
    def _stated(self) -> Guarantee:
        return self._options.premise

    def _find_doubts(self, excerpt: Design | None = None) -> Iterable[Doubt | None]:
        design, symmetric = excerpt or self._design, self._options.noise != "exchangeable"
        return linear_doubts(
            design, self._sums.estimate, symmetric, self._options.cluster_codes(design)
        )

    def _rows(self, new: NewData | None) -> NewRows:
        return (with_rows(self._design) if new is None else self._design).encode(new)

    def _coefficient_root(self) -> FloatArray:
        return self._sums.inverse_root

    def _testable(self, term: str, rows: FloatArray) -> tuple[FloatArray, str]:
        if len(rows) == 1 or self._options.noise == "exchangeable" or self._can_reject(rows):
            return rows, ""
        clusters, alpha = self._options.panel(self._design).clusters, self._settings.level.alpha
        found = testable_part(self._term_columns(*self._terms()[term]), clusters, alpha)
        terms = self._design.encoder.formula.terms if self._design.encoder else ()
        is_interaction = any(len(own) > 1 and ":".join(own) == term for own in terms)
        return (rows, "") if found is None or is_interaction else (found[0] @ rows, found[1])

    def _title(self) -> str:
        return "Sign-Perturbed Sums (SPS) Regression Results"

    def _facts(self) -> dict[str, object]:
        return self._options.facts()

    def _notes(self) -> list[str]:
        given = (
            "The signs were given, so the seed only breaks ties. The guarantee needs them to have "
            "been drawn fairly, independently, and without regard to the data."
        )
        return (
            self._options.notes(not self._options.ridge or self._fit.plain is not None)
            + [given] * self._signs_given
        )
