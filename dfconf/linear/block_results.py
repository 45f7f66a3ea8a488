"""Results of `ols` and `rlm`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from dfconf._blocks import Pieces
from dfconf._caching import cached_property
from dfconf._checks import check_choice
from dfconf._doubts import linear_doubts
from dfconf._formula import Design, NewData
from dfconf._formula.hypotheses import describe, restrictions
from dfconf._guarantee import Doubt
from dfconf._quadratic import LeastSquaresFit
from dfconf._report import Axes, Summary
from dfconf._results import (
    KINDS,
    LEAST_SQUARES,
    SETTINGS,
    BoundedResults,
    Bounds,
    ClosedForm,
    Model,
    Outcomes,
)
from dfconf._results import least_squares_report as region_report
from dfconf._results.panel import PIECES, classical_intervals
from dfconf._storage import record
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.linear import block_report, event_study
from dfconf.linear.block_fit import BlockFit
from dfconf.linear.bounds import BlockBounds, Together
from dfconf.linear.ratio import Ratio
from dfconf.linear.results import SPSResults
from dfconf.linear.robust import RobustFit
from dfconf.ranks import Level, RankSettings


class OLSResults(SPSResults):
    """A linear fit with guaranteed intervals from balanced blocks, and the usual ones beside them.

    It answers everything that `SPSResults` does. The joint region is computed when first asked for.

    References
    ----------
    Hartigan (1969), Ibragimov and Müller (2010) and Canay et al. (2017): inference from blocks.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"x": range(12), "y": [0, 3, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22]}
    >>> dc.ols("y ~ x", data).fit().guarantee.kind
    'guaranteed'
    """

    saved_kind = "linear/ols"
    _saved: ClassVar = {
        "settings": SETTINGS,
        "pieces": PIECES,
        "robust": record(RobustFit, "estimate covariance df"),
        "region": LEAST_SQUARES,
    }

    def __init__(
        self,
        model: Model,
        settings: RankSettings,
        pieces: Pieces,
        robust: RobustFit | None = None,
        region: LeastSquaresFit | None = None,
        fit: BlockFit | None = None,
        excerpt: Design | None = None,
    ) -> None:
        self._blocked = fit or BlockFit.restored(
            model.design, model.options, settings, pieces, region
        )
        self._pieces, self._robust, self._panel = pieces, robust, self._blocked.panel
        estimate = (robust or pieces.sums).estimate
        BoundedResults.__init__(self, model, settings, estimate, self._panel.names)
        self._signs_given, self._units = False, self._options.units
        if excerpt is not None:
            self._doubts = tuple(filter(None, super()._find_doubts(excerpt)))

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._pieces.n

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
        """The share of the variance that least squares explains, with any effects."""
        if self._robust or not self._panel.levels:
            return None if self._robust else super().rsquared
        y, weights = self._design.endog, self._design.weights
        squares = np.square(y - np.average(y, weights=weights)) * (
            1.0 if weights is None else weights
        )
        return float(1 - self._pieces.sums.residual_square / squares.sum())

    @property
    def methods(self) -> pd.Series:
        """For each coefficient, how its interval was made: from how many blocks, or from halves."""
        counts = self._marginal.counts(self._identity)
        return pd.Series(list(map(block_report.method_name, counts)), index=list(self._names))

    @property
    def ols(self) -> Any:
        """statsmodels' own OLS or WLS results on the same rows, for its diagnostics."""
        self._refuse_effects("statsmodels cannot absorb effects")
        return super().ols

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The estimated mean response, with any effects, for new rows or for those of the fit.

        Returns
        -------
        Series
        """
        rows, panel = self._rows(new), self._panel
        found = rows.series(rows.exog[:, panel.columns] @ self._estimate)
        return found + panel.effects_at(new, self._effects) if panel.levels else found

    def band(
        self, new: NewData | None = None, alpha: float | None = None, kind: str = "simultaneous"
    ) -> pd.DataFrame:
        """Bounds on the mean response, with the columns ``lower`` and ``upper``.

        ``"simultaneous"`` holds for all rows at once, and ``"marginal"`` for each by itself.

        Returns
        -------
        DataFrame
        """
        self._refuse_effects("A band would need bounds on the effects, which few rows cannot give")
        return super().band(new, alpha, "joint" if kind == "simultaneous" else kind)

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
        sums, (top, bottom) = self._pieces.sums, pair @ self._estimate
        sweep = self._blocked.blocks.ratio(pair @ sums.inverse_root, pair @ sums.estimate)
        parts = (describe(row, self._names) for row in pair)
        name = " / ".join(part if part in self._names else f"({part})" for part in parts)
        claim = self._premise.implies("guaranteed", self.level)
        return Ratio(name, float(top / bottom) if bottom else np.nan, claim, sweep, self._level)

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
        check_choice("kind", kind, ("marginal", "simultaneous"))
        level, rows, bounds = self._level(alpha), self._identity, self._bounds_of(kind)
        pvalues = bounds.pvalues(rows, np.zeros(len(rows)), self.m) if kind == "marginal" else None
        counts, shown = self._marginal.counts(rows), [kind, *self._shown_kinds[2:3]]
        tables = [block_report.with_methods(self._coefficient_table(shown, level, pvalues), counts)]
        claim = bounds.kind.claim(self._premise, level.confidence)
        notes = block_report.notes(claim, counts, self._bounds_of(shown[1]).kind)
        notes += block_report.infinite_ends(
            self._names,
            bounds.intervals(rows, level),
            counts,
            level,
            self._units,
            bool(self._panel.crossing),
        )
        if region:
            tables.append(region_report.regions_table(self._fit, level, self._premise))
            notes.append(block_report.REGION)
        return self._summary(level, tables, notes)

    def plot_event_study(
        self, term: str, *, alpha: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """The coefficients of a factor of relative time, with pointwise and simultaneous intervals.

        Parameters
        ----------
        term : str
            The term, such as ``"C(rel, Treatment(-1))"``, or just its column. The level without a
            coefficient is marked as the reference.

        Returns
        -------
        Axes
        """
        term, periods, reference = event_study.periods_of(self._design, self._terms(), term)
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

    def covers(self, truth: FloatArray, kinds: Sequence[str] | None = None) -> Outcomes:
        """For a coverage study: whether each interval holds the ``truth``; by default not all."""
        if kinds is not None:
            return super().covers(truth, kinds)
        return self._interval_outcomes(truth, ["marginal", *self._shown_kinds[2:]])

    @property
    def _fit(self) -> LeastSquaresFit:  # type: ignore[override]
        return self._blocked.region

    @property
    def _region(self) -> LeastSquaresFit | None:
        """A fit on Dask keeps no rows, so its file must hold the joint region."""
        return None if self._design.nobs else self._fit

    @property
    def _sums(self) -> Any:
        return self._pieces.sums

    @cached_property
    def _marginal(self) -> BlockBounds:
        fit = self._blocked
        return BlockBounds(fit.blocks, self._estimate, fit.in_blocks, fit.halves)

    @cached_property
    def _bounds(self) -> dict[str, Bounds]:
        classical, absorbing = self._pieces.classical, bool(self._panel.levels)
        found: dict[str, Bounds] = {
            "marginal": self._marginal,
            "simultaneous": Together(self._marginal, self._from_region("simultaneous")),
            "ellipsoid": self._from_region("ellipsoid"),
        }
        for kind in ("asymptotic", "hc3", *["cluster"] * (classical.cluster is not None)):
            # With effects, fixest takes Student's law on one less than the clusters.
            df = self._options.clusters - 1 if absorbing and kind == "cluster" else None  # type: ignore[operator]
            found[kind] = ClosedForm(
                KINDS[kind], partial(classical_intervals, self._sums, classical, kind, df)
            )
        if self._robust and self._robust.covariance is not None:
            found["asymptotic"] = ClosedForm(
                self._robust.kind(self._options.loss), self._robust.intervals
            )
        return found

    def _bounds_of(self, kind: str | None) -> Bounds:
        if kind == "joint":
            return self._from_region("simultaneous")
        return BoundedResults._bounds_of(self, kind)  # noqa: SLF001

    def _from_region(self, kind: str) -> Bounds:
        return ClosedForm(KINDS[kind], partial(self._region_intervals, kind))

    def _region_intervals(self, kind: str, contrasts: FloatArray, level: Level) -> FloatArray:
        return self._fit.intervals(contrasts, level, kind)

    @property
    def _shown_kinds(self) -> Sequence[str]:
        robust = "hc3" if self._pieces.classical.cluster is None else "cluster"
        own = self._robust and self._robust.covariance is not None and robust == "hc3"
        return (
            "marginal",
            "simultaneous",
            *(("asymptotic", robust) if own else (robust, "asymptotic")),
        )

    @property
    def _kind_beside_tests(self) -> str:
        return "marginal"

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> Any:
        if len(matrix) == 1:
            return float(self._marginal.pvalues(matrix, targets, self.m)[0]), "guaranteed"
        return super()._joint_test(matrix, targets)

    def _terms(self) -> dict[str, tuple[int, int]]:
        return self._panel.terms

    def _term_columns(self, start: int, stop: int) -> FloatArray:
        return self._design.exog[:, self._panel.columns[start:stop]]

    @cached_property
    def _effects(self) -> list[FloatArray]:
        design, panel = self._design, self._panel
        if panel.effects is None:
            return []
        return panel.effects.estimates(
            design.endog - design.exog[:, panel.columns] @ self._estimate
        )

    def _refuse_effects(self, cause: str) -> None:
        if self._panel.levels:
            raise InputError(f"{cause}. Write them as C(...) terms in place of | for this.")

    def _find_doubts(self, excerpt: Design | None = None) -> Iterable[Doubt | None]:
        rows = self._blocked.rows if self._panel.levels else None
        resid = None if rows is None else rows.endog - rows.exog @ self._estimate  # type: ignore[attr-defined]
        return linear_doubts(self._design, self._estimate, True, self._panel.clusters, resid)

    def _title(self) -> str:
        return block_report.TITLES[self._options.loss]

    def _facts(self) -> dict[str, object]:
        fit = {} if self._robust else {"R-squared": f"{self.rsquared:.3f}"}
        return self._options.facts() | self._panel.facts() | fit

    def _level_facts(self, level: Level) -> dict[str, object]:
        return {"Level": self._settings.facts(level)["Level (1 - q/m)"], "Seed": self.seed}
