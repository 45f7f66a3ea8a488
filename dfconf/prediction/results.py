"""Results of conformal prediction."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._checks import check_alpha, check_choice
from dfconf._doubts import Residuals, examined_rows, exchangeability_doubts
from dfconf._formula import Design, NewRows
from dfconf._guarantee import Doubt, Guarantee
from dfconf._report import Summary
from dfconf._results import RegressionResults
from dfconf._results.held_out import warn_if_trained_on
from dfconf._runtime import progress
from dfconf._typing import FloatArray, IntArray, State
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.possibility import Contour
from dfconf.possibility.fuzzy import Steps
from dfconf.prediction import plots, report
from dfconf.prediction.classical import Classical
from dfconf.prediction.fitting import fit_method
from dfconf.prediction.groups import Groups
from dfconf.prediction.guarantee import Coverage
from dfconf.prediction.held_out import HeldOut, predictors_of
from dfconf.prediction.methods import Intervals, Method, Split
from dfconf.prediction.options import Options
from dfconf.prediction.scores import Trainer
from dfconf.ranks import Draws

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ConformalResults(RegressionResults):
    """A fitted model with scored rows, which gives prediction sets and contours at any level.

    Where a method takes ``groups``, that is a column of the new data or a label for each new row.
    It is needed only if the model's groups were not given as a column's name.
    """

    saved_kind = "conformal/prediction"

    def __init__(
        self,
        trainer: Trainer,
        folds: IntArray,
        method: Method,
        workers: int | None,
        held: HeldOut | None = None,
    ) -> None:
        super().__init__(trainer.design)
        self._trainer, self._options, self._folds = trainer, trainer.options, folds
        self._method, self._workers, self._held = method, workers, held
        known = self._design.extras.get("groups")
        rows, column = np.flatnonzero(folds >= 0), self._options.group_column
        if held is not None:
            rows, column = np.arange(len(held.endog)), held.group_column
            same = known is not None and column == self._options.group_column
            known = pd.concat([held.groups, known]) if same else held.groups
        self._groups = Groups.of(known, rows, column)

    @property
    def method(self) -> str:
        """The method in force. After `calibrate` it is ``"split"``."""
        return "split" if self._held else self._options.method

    @property
    def guarantee(self) -> Guarantee:
        """What `predict_interval` promises by default."""
        return self._coverage.at(Fraction(1, 10))

    @property
    def seed(self) -> int:
        """``fit(rng=seed)`` repeats the fit."""
        return self._trainer.draws.seed

    @property
    def scores(self) -> pd.Series:
        """The score of each row that calibrates. For ``"full"``, before a candidate is added."""
        index = self._held.index if self._held else self._design.index[self._folds >= 0]
        return pd.Series(self._method.scores, index=index, name="score", copy=True)

    @property
    def folds(self) -> pd.Series:
        """The fold in which each row was scored. A split has 0, and -1 for the training rows."""
        return pd.Series(self._folds, index=self._design.index, name="fold", copy=True)

    def predict(self, new: Any = None) -> pd.Series:
        """The point prediction. With quantile scores, the midpoint of the two quantiles."""
        rows = self._design.encode(new)
        return rows.series(self._method.scorer.predict(rows.exog))

    def predict_interval(
        self, new: Any = None, alpha: float = 0.1, *, groups: Any = None, kind: str = "conformal"
    ) -> pd.DataFrame:
        """An interval for the response of each new row, as the columns ``lower`` and ``upper``.

        It is the hull of the prediction set. The empty set is ``lower=inf, upper=-inf``.
        ``attrs["guarantee"]`` says what holds, and ``attrs["note"]`` explains infinite ends.
        ``kind="classical"`` gives the approximate Student t interval of least squares instead.
        """
        level = check_alpha(alpha)
        if check_choice("kind", kind, ("conformal", "classical")) == "classical":
            if self._classical is None:
                raise InputError(
                    "The classical interval needs more rows than columns, and none collinear."
                )
            rows = self._design.encode(new)
            return rows.bounds(
                self._classical.bounds(rows.exog, level), str(Classical.claim(level))
            )
        rows, codes = self._new_rows(new, groups)
        limits = self._bounds(rows.exog, codes, level)
        frame = rows.bounds(limits, str(self._coverage.at(level)))
        frame.attrs["note"] = report.infinite_ends(self, limits, codes, level)
        if frame.attrs["note"]:
            warn(frame.attrs["note"], InputWarning)
        return frame

    def contour(self, row: Any, *, groups: Any = None) -> Contour:
        """The possibility contour π(y | x) of one new row: a dict or a one-row DataFrame."""
        rows, codes = self._new_rows(row, groups)
        if len(rows.index) != 1:
            raise InputError(f"contour takes one row; got {len(rows.index)}.")
        if not rows.complete[0] or codes[0] < 0:
            raise InputError("The row has a missing value, so it has no contour.")
        ((_, steps),) = self._steps(rows.exog, codes)
        return Contour(steps, str(self._coverage.of_contour()), self._design.response)

    def pvalue(self, data: Any, *, groups: Any = None) -> pd.Series:
        """π(y | x) for new rows with their responses. A small value marks a surprising row.

        A model from arrays takes ``(endog, exog)``.
        """
        if data is None:
            raise InputError("pvalue needs new rows: those of the fit have no valid p-value.")
        rows, codes = self._new_rows(data, groups, response=True)
        assert rows.endog is not None
        values = np.full(len(codes), np.nan)
        for row, n, (low, high) in self._intervals(rows.exog, codes):
            y = rows.endog[row]
            values[row] = (1 + np.count_nonzero((low <= y) & (y <= high))) / (n + 1)
        series = rows.series(values)
        series.attrs["guarantee"] = str(self._coverage.of_contour())
        return series

    def calibrate(self, data: Any, *, groups: Any = None) -> ConformalResults:
        """New results: the same fitted model, split-calibrated on these held-out rows alone.

        A model from arrays takes ``(endog, exog)``. ``groups`` may also be new to the fit.
        """
        source = self._groups.column if groups is None else groups
        held = HeldOut.read(self._design, data, source, self._groups.labels is not None)
        trained = self._design.exog[self._trained], self._design.endog[self._trained]
        warn_if_trained_on((held.exog, held.endog), trained)
        return self._calibrated(held)._examined()

    def summary(self, alpha: float = 0.1, *, new: Any = None, groups: Any = None) -> Summary:
        """The guarantee, and intervals beside the classical ones, at ``new`` or at typical rows."""
        return report.summary(self, check_alpha(alpha), new, groups)

    def plot_contour(
        self, row: Any, *, alpha: float = 0.1, groups: Any = None, ax: Axes | None = None
    ) -> Axes:
        """The contour of one new row, with its prediction set at ``alpha``."""
        return plots.one_contour(self, self.contour(row, groups=groups), check_alpha(alpha), ax)

    def plot_contours(
        self,
        x: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        alpha: float = 0.1,
        group: Any = None,
        ax: Axes | None = None,
    ) -> Axes:
        """π(y | x) as shading along the column ``x``, with the data and the interval at ``alpha``.

        Other columns are held at their value in ``at``, or else at their median or commonest value,
        and the points are moved there too. One ``group`` is shown, by default the largest.
        """
        return plots.contours_over(self, x, at, check_alpha(alpha), group, ax)

    @cached_property
    def _coverage(self) -> Coverage:
        held = self._held is not None
        return Coverage.of(self._trainer, self._folds, self._groups, held, self._doubts)

    @cached_property
    def _classical(self) -> Classical | None:
        return Classical.of(self._design)

    @property
    def _trained(self) -> IntArray:
        """The rows behind the point prediction."""
        return np.flatnonzero((self._folds < 0) | (self._options.method != "split"))

    def _find_doubts(self) -> Iterable[Doubt | None]:
        source, scores = self._held or self._design, self._method.scores
        scored = np.arange(len(scores)) if self._held else np.flatnonzero(self._folds >= 0)
        picks = examined_rows(len(scores))
        endog, exog = source.endog[scored[picks]], source.exog[scored[picks]]
        values = self._method.signed_scores(exog, endog, picks)
        return exchangeability_doubts(self._design, Residuals(endog, exog, values), scores[picks])

    def _calibrated(self, held: HeldOut) -> ConformalResults:
        scorer = self._method.scorer
        method = Split(scorer, scorer.scores(held.exog, held.endog))
        return ConformalResults(self._trainer, self._folds, method, self._workers, held)

    def _new_rows(self, new: Any, groups: Any, response: bool = False) -> tuple[NewRows, IntArray]:
        """Encoded rows, and the group of each complete one (-1 if that is missing)."""
        rows = self._design.encode(new, response=response)
        if new is None:
            new = self._design.data
            if groups is None and self._groups.column == self._options.group_column:
                groups = self._design.extras.get("groups")
        elif response:
            new = predictors_of(self._design, new)
        return rows, self._groups.codes_for(new, groups, rows.index)[rows.complete]

    def _bounds(self, exog: FloatArray, codes: IntArray, alpha: Fraction) -> FloatArray:
        limits = np.full((len(exog), 2), np.nan)
        for code, rows in self._groups.split(codes):
            members = self._groups.members[code]
            limits[rows] = self._method.bounds(exog[rows], members, alpha, self._workers)
        return limits

    def _intervals(self, exog: FloatArray, codes: IntArray) -> Iterator[tuple[int, int, Intervals]]:
        """Each row's position, its number of scores, and the intervals that its contour counts."""
        with progress(len(exog), "Contours") as advance:
            for code, rows in self._groups.split(codes):
                members = self._groups.members[code]
                for row, ends in zip(
                    rows, self._method.intervals(exog[rows], members), strict=True
                ):
                    yield row, len(members), ends
                    advance(1)

    def _steps(self, exog: FloatArray, codes: IntArray) -> Iterator[tuple[int, Steps]]:
        for row, n, (low, high) in self._intervals(exog, codes):
            yield row, Steps.counting(low, high, 1, n + 1)

    def _to_state(self) -> State:
        return {
            "design": self._design.to_state(),
            "options": self._options.to_state(),
            "seed": self.seed,
            "folds": self._folds,
            "held_out": self._held and dict(vars(self._held)),
            "scores": self._method.scores,
        }

    @classmethod
    def _from_state(cls, state: State, namespace: Mapping[str, Any]) -> ConformalResults:
        design = Design.from_state(state["design"], namespace)
        options = Options.from_state(state["options"], namespace)
        trainer, folds = Trainer(design, options, Draws(state["seed"])), state["folds"]
        results = cls(trainer, folds, fit_method(trainer, folds), None)
        if state["held_out"]:
            results = results._calibrated(HeldOut(**state["held_out"]))
        saved = state["scores"]
        size = np.abs(saved[np.isfinite(saved)]).max(initial=0)
        if options.score != "normalized":
            size = max(size, 1e-6 * np.abs(design.endog).max())
        if not np.allclose(results._method.scores, saved, rtol=0, atol=1e-6 * size):
            warn(
                f"Refitting {options.model_name} did not repeat the saved scores, so the intervals "
                "differ from those before saving. The model or its library has changed, or it "
                "draws random numbers without a seed.",
                InputWarning,
            )
        return results
