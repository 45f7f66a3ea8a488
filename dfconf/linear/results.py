"""What the results of `ols`, `rlm` and `sps` share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from dfconf._base.curve_plots import sweep_axes
from dfconf._base.marginal import EffectResults
from dfconf._base.model import Model
from dfconf._base.results import residuals
from dfconf._base.schemas import SETTINGS
from dfconf._caching import cached_property
from dfconf._checks import check_choice
from dfconf._formula import Design, Held, NewData, NewRows
from dfconf._formula.hypotheses import describe, restrictions
from dfconf._guarantee import Doubt, Guarantee
from dfconf._inference.bounds import Bounds
from dfconf._inference.checks.shape import FEWEST_FOR_SKEW
from dfconf._inference.kinds import SPELLINGS
from dfconf._inference.marginal import LinearMean
from dfconf._inference.ratio import Ratio
from dfconf._inference.terms import factors_of, testable_part
from dfconf._inference.timing import SERIAL_ASSUMPTION
from dfconf._numerics.rows import RowSource
from dfconf._report import Axes, Table, percent, plots
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.linear import event_study, report
from dfconf.linear.bounds import MarginalBounds
from dfconf.linear.fits import (
    SAVED_FIT,
    Fit,
    IntervalMethod,
    MarginalFit,
    SavedFit,
    checked,
    restored,
)
from dfconf.linear.options import SAVED_OPTIONS, LinearOptions
from dfconf.linear.sign_flips import SignFlipFit
from dfconf.linear.statsmodels_fit import statsmodels_fit
from dfconf.linear.widened import widened
from dfconf.ranks import Level, RankSettings

if TYPE_CHECKING:
    from statsmodels.regression.linear_model import RegressionResultsWrapper

# More contrasts than this get no more sign patterns.
_LARGEST_FAMILY = 50


def with_rows(design: Design) -> Design:
    if not design.nobs:
        raise InputError(
            "A fit on a Dask DataFrame keeps no rows. Call predict or band on rows in memory."
        )
    return design


class LinearResults(EffectResults):
    """A linear fit's estimates, predictions and plots. Its `Fit` supplies the intervals.

    A fit on Dask keeps no rows, so its assumptions are checked on an excerpt from their ``source``.
    """

    _saved_options = SAVED_OPTIONS
    _saved: ClassVar = {"settings": SETTINGS, "stored": SAVED_FIT}
    _options: LinearOptions

    def __init__(
        self,
        model: Model[LinearOptions],
        settings: RankSettings,
        stored: Fit | SavedFit,
        source: RowSource | None = None,
    ) -> None:
        fit = restored(stored, model.design, model.options, settings)
        options = fit.flips.options if isinstance(fit, MarginalFit) else model.options
        self._fit, self._found = self._checked(fit, options, source)
        self._stored, self._panel = self._fit.saved(), fit.panel
        super().__init__(model, settings, fit.estimate, fit.panel.names)
        self._options = options

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._fit.n

    @property
    def n_clusters(self) -> int | None:
        """The number of clusters, or None if each row stands alone."""
        return self._options.clusters

    @property
    def fixed_effects(self) -> dict[str, int]:
        """The number of levels of each absorbed effect."""
        return dict(self._panel.levels)

    @property
    def n_singletons(self) -> int:
        """The rows dropped for being alone in a level of an effect. `n_dropped` counts them too."""
        return self._options.absorbed.singletons

    @property
    def rsquared(self) -> float | None:
        """The share of the variance that least squares explains, with any effects.

        It is None for a penalised or a robust fit.
        """
        options = self._options
        return None if options.ridge or options.loss else self._panel.rsquared(self._fit.sums)

    @property
    def methods(self) -> pd.Series:
        """For each coefficient, the method of its interval and what that assumes."""
        methods = self._methods(self._identity)
        return pd.Series([f"{m.name} ({m.errors} errors)" for m in methods], list(self._names))

    @property
    def ols(self) -> RegressionResultsWrapper:
        """statsmodels' own OLS or WLS results on the same rows, for its diagnostics.

        With clusters or blocks its covariance is cluster-robust. It has no ridge penalty, and
        its response is less any offset.
        """
        self._refuse_effects("statsmodels cannot absorb effects")
        return statsmodels_fit(with_rows(self._design), self._panel.clusters)

    @property
    def fittedvalues(self) -> pd.Series:
        """The prediction for each row used."""
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`."""
        return residuals(self._design, self.predict())

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The estimated mean response, with any effects, for new rows or for those of the fit.

        Returns
        -------
        Series
        """
        if self._panel.levels:
            return self._panel.predict(new, self._panel.columns, self._estimate)
        rows = self._estimable_rows(new)
        return rows.series(rows.exog @ self._estimate)

    def band(
        self, new: NewData | None = None, alpha: float | None = None, kind: str = "simultaneous"
    ) -> pd.DataFrame:
        """Bounds on the mean response, with the columns ``lower`` and ``upper``.

        ``"simultaneous"`` holds for all rows at once, and ``"marginal"`` for each by itself. The
        other kinds of `conf_int` work too. A new observation needs `dfconf.conformal` instead.

        Returns
        -------
        DataFrame
        """
        self._refuse_effects(
            "A band would need intervals for the absorbed effects, which have too few rows each"
        )
        rows = self._estimable_rows(new)
        bounds, level = self._band_bounds(kind), self._level(alpha)
        claim = self._claim(bounds, rows.exog, level.confidence)
        return rows.bounds(bounds.intervals(rows.exog, level), claim)

    def ratio(self, numerator: str, denominator: str) -> Ratio:
        """The ratio of two coefficients, or of combinations such as ``"x1 + x2"``.

        Returns
        -------
        Ratio
            With ``estimate``, ``conf_int``, ``confidence_set`` and ``pvalue``.
        """
        pair, constants = restrictions([numerator, denominator], self._names)
        if len(pair) != 2 or constants.any():
            raise InputError("ratio takes two coefficients, or sums of them without a constant.")
        if self._options.noise == "exchangeable":
            raise InputError('ratio needs symmetric errors. Leave noise="exchangeable" out.')
        (top, bottom), accepted = pair @ self._estimate, self._fit.ratio(pair)
        parts = (describe(row, self._names) for row in pair)
        name = " / ".join(part if part in self._names else f"({part})" for part in parts)
        claim = self._premise.implies("guaranteed", self.level)
        return Ratio(name, float(top / bottom) if bottom else np.nan, claim, accepted, self._level)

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
        name = "SPS pointwise" if kind == "marginal" else self._band_bounds(kind).kind.name
        confidence = percent(self._level(alpha).confidence)
        claim = self._band_bounds(kind).kind.claim(self._premise, None)
        label = f"{confidence} {name} band ({claim.kind})"
        plots.draw_band(ax, along, limits, label)
        plots.legend(ax)
        return ax

    def plot_event_study(
        self, term: str, *, alpha: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """The coefficients of a factor of relative time, with pointwise and simultaneous intervals.

        Parameters
        ----------
        term : str
            The term, such as ``"i(rel, ref=-1)"``, or just its column. The level without a
            coefficient is marked as the reference.

        Returns
        -------
        Axes
        """
        term, periods, reference = event_study.periods_of(
            self._design, self._names, self._terms(), term
        )
        frames = {
            kind: self.conf_int(alpha, kind, terms=term) for kind in ("marginal", "simultaneous")
        }
        estimates, level = self.params[frames["marginal"].index].to_numpy(), self._level(alpha)
        return event_study.plot(
            periods,
            reference,
            estimates,
            frames,
            level.confidence,
            (term, self._design.response),
            ax,
        )

    def _checked(
        self, fit: Fit, options: LinearOptions, source: RowSource | None
    ) -> tuple[Fit, list[Doubt]]:
        entry = "rlm" if options.loss else "ols"
        return checked(fit, entry, options, getattr(source, "excerpt", None), source)

    def _methods(self, contrasts: FloatArray) -> Sequence[IntervalMethod]:
        return self._fit.methods(contrasts)

    def _estimable_rows(self, new: NewData | None) -> NewRows:
        """In the columns that have coefficients. A row in an empty cell counts as incomplete."""
        rows = (with_rows(self._design) if new is None else self._design).encode(new)
        if not self._panel.dropped:
            return rows
        known, complete = (
            self._linear_mean.estimable(np.c_[rows.exog, rows.shifts]),
            rows.complete.copy(),
        )
        complete[complete] = known
        offset = None if rows.offset is None else rows.offset[known]
        return NewRows(rows.exog[known][:, self._panel.columns], rows.index, complete, None, offset)

    @cached_property
    def _bounds(self) -> dict[str, Bounds]:
        return self._fit.bounds

    @cached_property
    def _linear_mean(self) -> LinearMean:
        return LinearMean(self._design, self._panel.columns, self._panel)

    def _family_bounds(self, count: int) -> Bounds:
        if count == 1 or not isinstance(fit := self._fit, MarginalFit):
            return super()._family_bounds(count)
        return widened(
            [MarginalBounds(self._for_family(f, count)) for f in (fit.flips, *fit.wider)]
        )

    def _for_family(self, flips: SignFlipFit, count: int) -> SignFlipFit:
        """A smaller α needs more sign patterns, and may call for another method."""
        level = self._settings.level.divided(min(count, _LARGEST_FAMILY))
        return replace(flips, settings=replace(self._settings, level=level))

    def _bounds_of(self, kind: str | None) -> Bounds:
        if SPELLINGS.get(str(kind), kind) in ("asymptotic", "hc3") and not self._fit.usual_kinds:
            self._fit.region.fit.unpenalized()
        return super()._bounds_of(kind)

    def _band_bounds(self, kind: str) -> Bounds:
        return self._fit.everywhere if kind == "simultaneous" else self._bounds_of(kind)

    @property
    def _shown_kinds(self) -> Sequence[str]:
        return "marginal", "simultaneous", *self._fit.usual_kinds

    @property
    def _assumption(self) -> Guarantee:
        timed = self._panel.timing is not None and self._panel.clusters is None
        return SERIAL_ASSUMPTION if timed else self._options.assumption

    def _terms(self) -> dict[str, tuple[int, int]]:
        return self._panel.terms

    def _coefficient_root(self) -> FloatArray:
        return self._fit.sums.inverse_root

    def _testable(self, term: str, rows: FloatArray) -> tuple[FloatArray, str]:
        level, is_interaction = (
            self._settings.level,
            len(factors_of(self._design).get(term, ())) > 1,
        )
        if len(rows) == 1 or is_interaction or self._options.noise == "exchangeable":
            return rows, ""
        if self._bounds_of(None).can_reject(rows, level):
            return rows, ""
        columns = self._design.exog[:, self._panel.columns[slice(*self._terms()[term])]]
        found = testable_part(columns, self._panel.clusters, level.alpha)
        return (rows, "") if found is None else (found[0] @ rows, found[1])

    def _table_and_notes(self, level: Level, kind: str) -> tuple[Table, list[str]]:
        """The coefficients with each one's method, and what is guaranteed."""
        check_choice("kind", kind, ("marginal", "simultaneous"))
        rows, bounds, usual = self._identity, self._bounds_of(kind), self._fit.usual_kinds[:1]
        pvalues = bounds.pvalues(rows, np.zeros(len(rows)), self.m) if kind == "marginal" else None
        methods, claim = self._methods(rows), self._claim(bounds, rows, level.confidence)
        table = report.with_methods(
            self._coefficient_table([kind, *usual], level, pvalues), methods
        )
        notes = report.notes(claim, methods, [self._bounds_of(name).kind for name in usual])
        limits = bounds.intervals(rows, level)
        in_runs = "runs" in methods[0].name
        return table, notes + report.infinite_ends(
            self._names, limits, level, self._options, in_runs
        )

    def _refuse_effects(self, cause: str) -> None:
        if self._panel.levels:
            raise InputError(f"{cause}. Write them as C(...) terms in place of | for this.")

    def _find_doubts(self) -> Iterable[Doubt | None]:
        return self._found

    def _facts(self) -> dict[str, object]:
        return self._options.facts() | self._panel.facts()

    def _notes(self) -> list[str]:
        notes = self._options.notes(bool(self._fit.usual_kinds)) + self._fit.notes()
        if self.nobs < FEWEST_FOR_SKEW and self._options.noise != "exchangeable":
            notes.append(f"Symmetry could not be checked: that takes {FEWEST_FOR_SKEW} rows.")
        return notes + self._panel.notes()
