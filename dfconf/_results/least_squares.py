"""Results of every model that is linear in its coefficients and has fixed regressors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfconf._checks import check_choice
from dfconf._formula import Design, NewRows
from dfconf._formula.hypotheses import describe, restrictions
from dfconf._guarantee import Guarantee
from dfconf._quadratic import LeastSquaresFit
from dfconf._report import Table, interval_table, percent
from dfconf._results import least_squares_plots as plots
from dfconf._results import least_squares_report as report
from dfconf._results.hypothesis import HypothesisTest
from dfconf._results.least_squares_report import Assumption
from dfconf._results.ranked import RankResults, RankSettings
from dfconf._results.terms import testable_part
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Level, RankTest
from dfconf.regions import Ellipsoid

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class LeastSquaresResults(RankResults):
    """Sign-Perturbed Sums with their closed-form bounds.

    Each frame of bounds says what it guarantees in ``attrs["guarantee"]``.
    """

    def __init__(
        self, design: Design, settings: RankSettings, fit: LeastSquaresFit, assumption: Assumption
    ) -> None:
        super().__init__(design, settings, fit.joint.estimate, fit.names)
        self._fit = fit
        self._stated = assumption

    @property
    def _assumption(self) -> Assumption:
        return replace(self._stated, doubts=self._doubts)

    @property
    def _premise(self) -> Guarantee:
        return self._assumption.premise

    @property
    def guarantee(self) -> Guarantee:
        """What `conf_int` promises by default."""
        return self._assumption.guarantee("marginal", self._settings.level)

    def _make_test(self) -> RankTest:
        return self._fit.rank_test(self._settings.draws)

    def _rows(self, new: Any) -> NewRows:
        return self._design.encode(new)

    def _terms(self) -> dict[str, tuple[int, int]]:
        return self._design.terms

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._fit.n

    @property
    def pvalues(self) -> pd.Series:
        """Guaranteed p-values that each coefficient is zero. They agree with `conf_int`."""
        d = len(self._names)
        series = pd.Series(self._fit.pvalues(np.eye(d), np.zeros(d)), index=list(self._names))
        series.attrs["guarantee"] = str(self._premise.implies("guaranteed"))
        return series

    def conf_int(self, alpha: float | None = None, kind: str = "marginal") -> pd.DataFrame:
        """An interval for each coefficient. An end is infinite if the data cannot bound it.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.
        kind : str
            Guaranteed: ``"marginal"`` for one coefficient at a time, ``"simultaneous"`` for all at
            once, ``"ellipsoid"`` for the wider bounds of the outer ellipsoid. Approximate:
            ``"asymptotic"`` (Student's t), ``"hc3"``, and ``"cluster"`` if there are clusters.
        """
        return self._contrast_frame(np.eye(len(self._names)), self._names, alpha, kind)

    def compare(self, alpha: float | None = None) -> pd.DataFrame:
        """The intervals of every kind, side by side."""
        return self._side_by_side({k: self.conf_int(alpha, k) for k in self._fit.interval_kinds})

    def outer_ellipsoid(self, alpha: float | None = None, solver: str = "eigen") -> Ellipsoid:
        """An ellipsoid that contains the exact region.

        ``solver="sdp"`` finds the same radius, far more slowly, by semidefinite programs in cvxpy.
        """
        level = self._level(alpha)
        ellipsoid = self._fit.outer_ellipsoid(level, solver)
        return replace(ellipsoid, guarantee=str(self._assumption.guarantee("ellipsoid", level)))

    def asymptotic_ellipsoid(self, alpha: float | None = None, kind: str = "chi2") -> Ellipsoid:
        """An approximate region: ``"chi2"``, ``"f"``, ``"hc3"``, or ``"cluster"`` with clusters."""
        level = self._level(alpha)
        ellipsoid = self._fit.asymptotic_ellipsoid(level, kind)
        return replace(ellipsoid, guarantee=str(self._assumption.guarantee(kind, level)))

    def test(self, hypothesis: Any, values: Any = None) -> HypothesisTest:
        """Test linear restrictions on the coefficients.

        The p-value is exact if they fix every coefficient, and guaranteed otherwise.

        Parameters
        ----------
        hypothesis : str, dict, or (R, b)
            Such as ``"x1 = x2, x3 = 0"``, ``{"x3": 0}``, or arrays with ``R @ params = b``.
        values : array, optional
            b, if ``hypothesis`` is R alone.
        """
        given = hypothesis if values is None else (hypothesis, values)
        matrix, targets = restrictions(given, self._names)
        labels = [describe(row, self._names) for row in matrix]
        exact = len(matrix) == len(self._names)
        # With a single coefficient the simultaneous bounds are the exact region itself.
        kind = "simultaneous" if len(self._names) == 1 else "marginal"
        return HypothesisTest(
            pvalue=self._restriction_pvalue(matrix, targets),
            estimate=pd.Series(matrix @ self._estimate, index=labels),
            values=pd.Series(targets, index=labels),
            guarantee=self._assumption.word("exact" if exact else "guaranteed"),
            assumption=self._assumption.sentence,
            _intervals=lambda alpha: self._contrast_frame(matrix, labels, alpha, kind),
        )

    def test_terms(self) -> pd.DataFrame:
        """For each term of the formula, a guaranteed p-value that all its coefficients are zero.

        Levels that are too rare to test are left out, and a column ``note`` then says so.
        """
        identity, rows = np.eye(len(self._names)), {}
        for term, (start, stop) in self._terms().items():
            part, note = self._testable(term, start, stop)
            pvalue = self._restriction_pvalue(part @ identity[start:stop], np.zeros(len(part)))
            if not note and np.isinf(self._contrast_bounds(part @ identity[start:stop])).any():
                note = "cannot reject: the data do not bound all of it"
            rows[term] = (
                len(part),
                pvalue,
                note if pvalue > self._level(None).alpha or len(part) < stop - start else "",
            )
        frame = pd.DataFrame.from_dict(rows, orient="index", columns=["df", "pvalue", "note"])
        frame = frame if frame.note.any() else frame.drop(columns="note")
        frame.attrs["guarantee"] = str(self._premise.implies("guaranteed"))
        return frame

    def predict(self, new: Any = None) -> pd.Series:
        """The estimated mean response for new rows, or for the rows of the fit."""
        rows = self._rows(new)
        return rows.series(rows.exog @ self._estimate)

    def band(
        self, new: Any = None, alpha: float | None = None, kind: str = "simultaneous"
    ) -> pd.DataFrame:
        """Bounds on the mean response, with the columns ``lower`` and ``upper``.

        ``"simultaneous"`` holds for all rows at once, and ``"marginal"`` for each by itself. The
        other kinds of `conf_int` work too. A new observation needs `dfconf.conformal` instead.
        """
        rows, level = self._rows(new), self._level(alpha)
        limits = self._fit.intervals(rows.exog, level, kind)
        return rows.bounds(limits, str(self._assumption.guarantee(kind, level)))

    def plot_region(
        self, x: Any = None, y: Any = None, *, alpha: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """The region for two coefficients, with the outer and the asymptotic ellipses.

        It is the exact region if the model has two coefficients, and a guaranteed one otherwise.
        """
        return plots.region(self, x, y, self._level(alpha), ax)

    def plot_ranks(
        self, x: Any = None, y: Any = None, *, alpha: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """A map of the rank over two coefficients. Any others follow by least squares."""
        return plots.ranks(self, x, y, self._level(alpha), ax)

    def plot_intervals(
        self,
        names: Sequence[str] | None = None,
        *,
        kinds: Sequence[str] | None = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest plot of the coefficients in ``names`` (default: all) for several kinds."""
        return plots.intervals(self, names, kinds, self._level(alpha), ax)

    def _clusters(self, design: Design) -> IntArray | None:
        return None

    def _testable(self, term: str, start: int, stop: int) -> tuple[FloatArray, str]:
        design = self._design
        if stop - start < 2 or design.names != self._names or not self._fit.joint.symmetric:
            return np.eye(stop - start), ""
        return testable_part(
            design.exog[:, start:stop], self._clusters(design), self._level(None).alpha
        )

    def _contrast_bounds(self, contrasts: FloatArray) -> FloatArray:
        return self._fit.intervals(contrasts, self._level(None), "marginal")

    def _contrast_frame(
        self, contrasts: FloatArray, names: Sequence[str], alpha: float | None, kind: str
    ) -> pd.DataFrame:
        level = self._level(alpha)
        bounds = self._fit.intervals(contrasts, level, kind)
        return self._interval_frame(bounds, self._assumption.guarantee(kind, level), names)

    def _restriction_pvalue(self, matrix: FloatArray, targets: FloatArray) -> float:
        if len(matrix) == len(self._names):
            return self.pvalue(np.linalg.solve(matrix, targets))
        return float(self._fit.subset_pvalues(matrix, targets[None])[0])

    def _summary_parts(self, level: Level, kind: str = "marginal") -> tuple[list[Table], list[str]]:
        """The table of coefficients, the table of joint regions, and their notes."""
        check_choice("kind", kind, ("marginal", "simultaneous"))
        identity = np.eye(len(self._names))
        columns = [
            (
                report.KIND_NAMES[shown],
                self._assumption.word_for(shown),
                self._fit.intervals(identity, level, shown),
            )
            for shown in (kind, *report.comparison_kinds(self._fit))
        ]
        columns[0] = (f"{columns[0][0]} {percent(level.confidence)}", *columns[0][1:])
        pvalues = self.pvalues.to_numpy() if kind == "marginal" else None
        tables = [
            interval_table(self._names, self._estimate, columns, pvalues),
            report.regions_table(self._fit, level, self._assumption),
        ]
        return tables, report.notes(self._fit, level, self._assumption, kind, columns[0][2])
