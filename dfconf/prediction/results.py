"""Results of conformal prediction."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._checks import check_alpha, check_choice
from dfconf._formula import Held, NewData, PerRow
from dfconf._guarantee import Doubt, Guarantee
from dfconf._report import Axes, Summary
from dfconf._results import Model, RegressionResults, examined
from dfconf._results.held_out import warn_if_trained_on
from dfconf._spellings import strata_or_groups
from dfconf._storage import PLAIN, record
from dfconf._typing import IntArray, State
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.possibility import Contour
from dfconf.prediction import plots, report
from dfconf.prediction.calibration import Calibration
from dfconf.prediction.classical import Classical
from dfconf.prediction.fitting import fit_method
from dfconf.prediction.guarantee import NAMES, Coverage
from dfconf.prediction.held_out import HeldOut
from dfconf.prediction.methods import Method
from dfconf.prediction.options import SAVED_OPTIONS
from dfconf.prediction.scores import Trainer
from dfconf.ranks import Draws


class ConformalResults(RegressionResults):
    """A fitted model with scored rows, which gives prediction sets and contours at any level.

    Where a method takes ``strata``, that is a column of the new data or a label for each new row.
    It is needed only if the model's strata were not given as a column's name.
    """

    saved_kind = "conformal/prediction"

    _saved_options = SAVED_OPTIONS
    _saved: ClassVar = {
        "seed": PLAIN,
        "folds": PLAIN,
        "held": record(HeldOut, "exog endog index dropped groups group_column"),
    }
    _saved_checks = ("scores",)

    def __init__(
        self,
        model: Model,
        seed: int,
        folds: IntArray,
        held: HeldOut | None = None,
        workers: int | None = None,
        method: Method | None = None,
    ) -> None:
        super().__init__(model)
        trainer = Trainer(model.design, model.options, Draws(seed))
        self._fit = Calibration(trainer, folds, method or fit_method(trainer, folds), workers, held)
        self._seed, self._folds, self._held, self._scores = (
            seed,
            folds,
            held,
            self._fit.method.scores,
        )

    @property
    def method(self) -> str:
        """The method in force. After `calibrate` it is ``"split"``."""
        return self._fit.name

    @property
    def guarantee(self) -> Guarantee:
        """What `predict_interval` promises by default."""
        return self._coverage.at(Fraction(1, 10))

    @property
    def seed(self) -> int:
        """``fit(rng=seed)`` repeats the fit."""
        return self._seed

    @property
    def scores(self) -> pd.Series:
        """The score of each row that calibrates. For ``"full"``, before a candidate is added."""
        index = self._held.index if self._held else self._design.index[self._folds >= 0]
        return pd.Series(self._scores, index=index, name="score", copy=True)

    @property
    def folds(self) -> pd.Series:
        """The fold in which each row was scored. A split has 0, and -1 for the training rows."""
        return pd.Series(self._folds, index=self._design.index, name="fold", copy=True)

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The point prediction. With quantile scores, the midpoint of the two quantiles."""
        return self._fit.predict(new)

    @strata_or_groups
    def predict_interval(
        self,
        new: NewData | None = None,
        alpha: float = 0.1,
        *,
        strata: PerRow | None = None,
        kind: Literal["conformal", "classical"] = "conformal",
    ) -> pd.DataFrame:
        """An interval for the response of each new row, as the columns ``lower`` and ``upper``.

        It is the hull of the prediction set. The empty set is ``lower=inf, upper=-inf``.
        ``attrs["guarantee"]`` says what holds, and ``attrs["note"]`` explains infinite ends.
        ``kind="classical"`` gives the approximate Student t interval of least squares instead.
        """
        level = check_alpha(alpha)
        if check_choice("kind", kind, ("conformal", "classical")) == "classical":
            if self._fit.classical is None:
                raise InputError(
                    "The classical interval needs more rows than columns, and none collinear."
                )
            rows = self._design.encode(new)
            return rows.bounds(self._fit.classical.bounds(rows.exog, level), Classical.claim(level))
        rows, codes = self._fit.new_rows(new, strata)
        limits = self._fit.bounds(rows.exog, codes, level)
        frame = rows.bounds(limits, self._coverage.at(level))
        frame.attrs["note"] = report.infinite_ends(self._fit, limits, codes, level)
        if frame.attrs["note"]:
            warn(frame.attrs["note"], InputWarning)
        return frame

    @strata_or_groups
    def contour(self, row: NewData, *, strata: PerRow | None = None) -> Contour:
        """The possibility contour π(y | x) of one new row: a dict or a one-row DataFrame."""
        rows, codes = self._fit.new_rows(row, strata)
        if len(rows.index) != 1:
            raise InputError(f"contour takes one row; got {len(rows.index)}.")
        if not rows.complete[0] or codes[0] < 0:
            raise InputError("The row has a missing value, so it has no contour.")
        ((_, steps),) = self._fit.steps(rows.exog, codes)
        return Contour(steps, str(self._coverage.of_contour()), self._design.response)

    @strata_or_groups
    def pvalue(self, data: NewData, *, strata: PerRow | None = None) -> pd.Series:
        """π(y | x) for new rows with their responses. A small value marks a surprising row.

        A model from arrays takes ``(endog, exog)``.
        """
        if data is None:
            raise InputError("pvalue needs new rows: those of the fit have no valid p-value.")
        rows, codes = self._fit.new_rows(data, strata, response=True)
        assert rows.endog is not None
        values = np.full(len(codes), np.nan)
        for row, n, (low, high) in self._fit.intervals(rows.exog, codes):
            y = rows.endog[row]
            values[row] = (1 + np.count_nonzero((low <= y) & (y <= high))) / (n + 1)
        series = rows.series(values)
        series.attrs["guarantee"] = str(self._coverage.of_contour())
        return series

    @strata_or_groups
    def calibrate(self, data: NewData, *, strata: PerRow | None = None) -> ConformalResults:
        """New results: the same fitted model, split-calibrated on these held-out rows alone.

        A model from arrays takes ``(endog, exog)``. ``strata`` may also be new to the fit.
        """
        source = self._fit.groups.column if strata is None else strata
        held = HeldOut.read(self._design, data, source, self._fit.groups.labels is not None)
        trained = self._design.exog[self._fit.trained], self._design.endog[self._fit.trained]
        warn_if_trained_on((held.exog, held.endog), trained)
        fit = self._fit
        return examined(
            ConformalResults(self.model, self._seed, self._folds, held, fit.workers, fit.method)
        )

    @strata_or_groups
    def summary(
        self, alpha: float = 0.1, *, new: NewData | None = None, strata: PerRow | None = None
    ) -> Summary:
        """The guarantee, and intervals beside the classical ones, at ``new`` or at typical rows."""
        return report.summary(self._fit, self._coverage, check_alpha(alpha), new, strata)

    @strata_or_groups
    def plot_contour(
        self,
        row: NewData,
        *,
        alpha: float = 0.1,
        strata: PerRow | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The contour of one new row, with its prediction set at ``alpha``."""
        level = check_alpha(alpha)
        return plots.one_contour(
            self.contour(row, strata=strata), level, self._label(level, "set"), ax
        )

    def plot_contours(
        self,
        x: str | None = None,
        *,
        at: Held = None,
        alpha: float = 0.1,
        group: Hashable = None,
        ax: Axes | None = None,
    ) -> Axes:
        """π(y | x) as shading along the column ``x``, with the data and the interval at ``alpha``.

        Other columns are held at their value in ``at``, or else at their median or commonest value,
        and the points are moved there too. One ``group`` is shown, by default the largest.
        """
        level = check_alpha(alpha)
        return plots.contours_over(
            self._fit, x, at, level, self._label(level, "interval"), group, ax
        )

    @cached_property
    def _coverage(self) -> Coverage:
        fit = self._fit
        return Coverage.of(fit.trainer, fit.folds, fit.groups, fit.held is not None, self.doubts)

    def _label(self, alpha: Fraction, what: str) -> str:
        return f"{NAMES[self.method]} {what} ({self._coverage.at(alpha).label})"

    def _find_doubts(self) -> Iterable[Doubt | None]:
        return self._fit.find_doubts()

    def _verify(self, saved: State) -> None:
        scores = saved["scores"]
        size = np.abs(scores[np.isfinite(scores)]).max(initial=0)
        if self._options.score != "normalized":
            size = max(size, 1e-6 * np.abs(self._design.endog).max())
        if not np.allclose(self._scores, scores, rtol=0, atol=1e-6 * size):
            warn(
                f"Refitting {self._options.model_name} did not repeat the saved scores, so the "
                "intervals differ from those before saving. The model or its library has changed, "
                "or it draws random numbers without a seed.",
                InputWarning,
            )
