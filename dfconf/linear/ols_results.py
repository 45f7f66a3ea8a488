"""Results of `ols` and `rlm`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from dfconf._base.model import Model
from dfconf._base.parameters import BoundedResults
from dfconf._base.schemas import CLASSICAL, SETTINGS, SUMS
from dfconf._caching import cached_property
from dfconf._checks import check_choice
from dfconf._formula import Design, NewData, Theta
from dfconf._formula.hypotheses import describe, restrictions
from dfconf._formula.labels import candidate_rows
from dfconf._guarantee import Doubt, Kind
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.checks import linear_doubts
from dfconf._inference.kinds import KINDS
from dfconf._inference.outcomes import Outcomes
from dfconf._inference.panel import classical_intervals
from dfconf._inference.regions import least_squares_report as region_report
from dfconf._inference.sps import CrossProducts
from dfconf._inference.sps.joint import LeastSquaresFit
from dfconf._inference.sps.sums import explained_share
from dfconf._numerics.rows import Rows
from dfconf._report import Axes, Summary
from dfconf._storage import record
from dfconf._typing import BoolArray, FloatArray
from dfconf.exceptions import InputError
from dfconf.linear import event_study, report
from dfconf.linear.bounds import MarginalBounds, RefitProjections, Simultaneous
from dfconf.linear.fit import LinearFit, Solution
from dfconf.linear.ratio import Ratio
from dfconf.linear.results import SPSResults, with_rows
from dfconf.linear.robust import RobustFit
from dfconf.ranks import Level, RankSettings


class OLSResults(SPSResults):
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
    _saved: ClassVar = {
        "settings": SETTINGS,
        "robust": record(RobustFit, "estimate covariance df"),
        "solution": record(
            Solution,
            "n",
            sums=SUMS,
            classical=CLASSICAL,
            products=record(CrossProducts, "by_unit slots transform d sparse salt"),
        ),
        "collected": record(Rows, "exog endog weights"),
    }

    def __init__(
        self,
        model: Model,
        settings: RankSettings,
        robust: RobustFit | None = None,
        solution: Solution | None = None,
        collected: Rows | None = None,
        fit: LinearFit | None = None,
        excerpt: Design | None = None,
    ) -> None:
        if fit is None:
            panel, rows = model.options.panel(model.design), collected
            if solution is None:
                rows = panel.rows(panel.columns, model.design.endog)
                solution = Solution.of(panel, rows, model.options, settings)
            fit = LinearFit(panel, model.options, settings, solution, rows, robust)
        self._linear, self._robust, self._panel = fit, fit.robust, fit.panel
        # A fit in memory is repeated from its design. One on Dask keeps its sums.
        self._solution, self._collected = (
            (None, None) if model.design.nobs else (fit.solution, fit.rows)
        )
        BoundedResults.__init__(self, model, settings, fit.estimate, self._panel.names)
        self._signs_given, self._units = False, self._options.units
        if excerpt is not None:
            self._doubts = tuple(filter(None, super()._find_doubts(excerpt)))

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._linear.solution.n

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
        return explained_share(
            self._sums.residual_square, squares.sum(), np.abs(y).max() * len(y) ** 0.5
        )

    @property
    def methods(self) -> pd.Series:
        """For each coefficient, the method of its interval and what that assumes."""
        tests = self._marginal.tests(self._identity)
        return pd.Series([f"{t.name} ({t.errors} errors)" for t in tests], index=list(self._names))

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
        if new is None:
            with_rows(self._design)
        return self._panel.predict(new, self._panel.columns, self._estimate)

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
        if self._options.noise == "exchangeable":
            raise InputError('ratio needs symmetric errors. Leave noise="exchangeable" out.')
        (top, bottom), accepted = pair @ self._estimate, self._marginal.ratio(pair)
        parts = (describe(row, self._names) for row in pair)
        name = " / ".join(part if part in self._names else f"({part})" for part in parts)
        claim = self._premise.implies("guaranteed", self.level)
        return Ratio(name, float(top / bottom) if bottom else np.nan, claim, accepted, self._level)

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
        tests, shown = self._marginal.tests(rows), [kind, *self._shown_kinds[2:3]]
        tables = [report.with_methods(self._coefficient_table(shown, level, pvalues), tests)]
        claim, blocks = (
            self._claim(bounds, rows, level.confidence),
            self._linear.tests.products.units,
        )
        notes = report.notes(claim, tests, self._bounds_of(shown[1]).kind)
        if self._panel.needs_blocks:
            notes.append(region_report.seed_note(tests, blocks, region_report.TOO_MANY_LEVELS))
        elif blocks < self._linear.solution.products.units:
            notes.append(region_report.seed_note(tests, blocks, 'You asked for intervals="blocks"'))
        limits, exchangeable = bounds.intervals(rows, level), self._options.noise == "exchangeable"
        notes += report.infinite_ends(self._names, limits, level, self._units, exchangeable)
        if region:
            tables.append(region_report.regions_table(self._fit, level, self._premise))
            notes.append(report.REGION)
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

    def covers(self, truth: FloatArray, kinds: Sequence[str] | None = None) -> Outcomes:
        """For a coverage study: whether each interval holds the ``truth``; by default not all."""
        if kinds is not None:
            return super().covers(truth, kinds)
        return self._interval_outcomes(truth, ["marginal", *self._shown_kinds[2:]])

    @property
    def _fit(self) -> LeastSquaresFit:  # type: ignore[override]
        if self._robust:
            raise InputError(
                "The joint region of Sign-Perturbed Sums belongs to least squares. A robust fit has "
                "contains, test, band and simultaneous intervals of its own."
            )
        return self._linear.region

    def pvalue(self, theta: Theta) -> float | FloatArray:
        """The p-value of the hypothesis that ``theta`` is true: exact, or for `rlm` guaranteed.

        Returns
        -------
        float or array
            One for each candidate, if there are several.
        """
        if not self._robust:
            return super().pvalue(theta)
        rows, single = candidate_rows(theta, self._names)
        found = np.array([self._marginal.joint_pvalue(self._identity, row, self.m) for row in rows])
        return float(found[0]) if single else found

    def contains(self, theta: Theta, alpha: float | None = None) -> bool | BoolArray:
        """Whether ``theta`` is in the joint region, at the fit's level or at ``1 - alpha``.

        Returns
        -------
        bool or array
            One for each candidate, if there are several.
        """
        return self.pvalue(theta) > self._level(alpha).alpha

    @property
    def _sums(self) -> Any:
        return self._linear.solution.sums

    @cached_property
    def _marginal(self) -> MarginalBounds:
        return MarginalBounds(self._linear)

    @cached_property
    def _bounds(self) -> dict[str, Bounds]:
        classical, absorbing = self._linear.solution.classical, bool(self._panel.levels)
        found: dict[str, Bounds] = {
            "marginal": self._marginal,
            "simultaneous": Simultaneous(self._marginal, self._bounds_of("joint")),
        }
        if not self._robust:
            found["ellipsoid"] = self._from_region("ellipsoid")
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
            return (
                RefitProjections(self._linear)
                if self._robust
                else self._from_region("simultaneous")
            )
        return BoundedResults._bounds_of(self, kind)  # noqa: SLF001

    def _from_region(self, kind: str) -> Bounds:
        return ClosedForm(KINDS[kind], partial(self._region_intervals, kind))

    def _region_intervals(self, kind: str, contrasts: FloatArray, level: Level) -> FloatArray:
        return self._fit.intervals(contrasts, level, kind)

    @property
    def _shown_kinds(self) -> Sequence[str]:
        robust = "hc3" if self._linear.solution.classical.cluster is None else "cluster"
        own = self._robust and self._robust.covariance is not None and robust == "hc3"
        return (
            "marginal",
            "simultaneous",
            *(("asymptotic", robust) if own else (robust, "asymptotic")),
        )

    @property
    def _kind_beside_tests(self) -> str:
        return "marginal"

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        # With few units the exact region often ties, and its seed would then decide.
        exact = (
            not (self._robust or self._panel.crossing) and self._linear.tests.products.units > 15
        )
        if exact and 1 < len(matrix) == len(self._names) and self._options.noise != "exchangeable":
            return float(self.pvalue(np.linalg.solve(matrix, targets))), "exact"
        return self._marginal.joint_pvalue(matrix, targets, self.m), "guaranteed"

    def _can_reject(self, matrix: FloatArray) -> bool:
        return self._marginal.can_reject(matrix, self._settings.level)

    def _terms(self) -> dict[str, tuple[int, int]]:
        return self._panel.terms

    def _term_columns(self, start: int, stop: int) -> FloatArray:
        return self._design.exog[:, self._panel.columns[start:stop]]

    def _refuse_effects(self, cause: str) -> None:
        if self._panel.levels:
            raise InputError(f"{cause}. Write them as C(...) terms in place of | for this.")

    def _find_doubts(self, excerpt: Design | None = None) -> Iterable[Doubt | None]:
        rows = self._linear.rows if self._panel.levels else None
        resid = None if rows is None else rows.endog - rows.exog @ self._estimate  # type: ignore[attr-defined]
        symmetric = self._options.noise != "exchangeable"
        return linear_doubts(self._design, self._estimate, symmetric, self._panel.clusters, resid)

    def _title(self) -> str:
        return report.TITLES[self._options.loss]

    def _facts(self) -> dict[str, object]:
        share, fit = self.rsquared, {}
        if share is not None:
            fit["R-squared"] = "undefined: y is constant" if np.isnan(share) else f"{share:.3f}"
        return self._options.facts() | self._panel.facts() | fit

    def _level_facts(self, level: Level) -> dict[str, object]:
        return {"Level": self._settings.facts(level)["Level (1 - q/m)"], "Seed": self.seed}
