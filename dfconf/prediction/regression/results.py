"""Results of conformal prediction."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import ClassVar, Literal

import pandas as pd

from dfconf._base.model import warn_of_doubts
from dfconf._caching import cached_property
from dfconf._checks import check_alpha, check_choice
from dfconf._formula import Held, NewData, PerRow
from dfconf._guarantee import Doubt, Guarantee
from dfconf._report import Axes, Summary
from dfconf._results.legacy import Model, RegressionResults
from dfconf._spellings import strata_or_groups
from dfconf._typing import IntArray, State
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.possibility import Contour
from dfconf.prediction.calibration import SAVED_FIT, Calibration
from dfconf.prediction.estimators.raw import refuse_unsaved
from dfconf.prediction.groups import require_one_row
from dfconf.prediction.guarantee import NAMES, Coverage
from dfconf.prediction.held_out import HeldOut
from dfconf.prediction.online.results import Track
from dfconf.prediction.online.tracking import Tracker
from dfconf.prediction.regression import plots, report
from dfconf.prediction.regression.classical import Classical
from dfconf.prediction.regression.methods import Method
from dfconf.prediction.regression.options import SAVED_OPTIONS
from dfconf.prediction.reopening import RefittedResults
from dfconf.prediction.shift import effective_size


class ConformalResults(RefittedResults, RegressionResults):
    """A fitted model with scored rows, which gives prediction sets and contours at any level.

    Get one from ``conformal(...).fit()``.

    References
    ----------
    Vovk et al. (2005): full and split conformal prediction.

    Cella and Martin (2022): conformal p-values as a possibility contour.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.arange(40.0)
    >>> results = dc.conformal("y ~ x", {"x": x, "y": 2 * x + np.sin(x**2)}).fit()
    >>> results.predict_interval({"x": [50]}).round()
       lower  upper
    0   99.0  101.0
    >>> results.guarantee.kind
    'guaranteed'
    """

    saved_kind = "conformal/prediction"

    _saved_options = SAVED_OPTIONS
    _saved: ClassVar = SAVED_FIT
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
        self._fit = Calibration.of(model, seed, folds, held, workers, method)
        self._seed, self._folds, self._held = seed, folds, held
        self._scores = self._fit.method.scores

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

    @property
    def effective_size(self) -> float:
        """The number of rows that calibrate; with a likelihood ratio w, ``(Σw)² / Σw²``."""
        ratios = self._fit.ratios
        return float(len(self._scores)) if ratios is None else effective_size(ratios)

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The point prediction. With quantile scores, the midpoint of the two quantiles.

        Parameters
        ----------
        new : DataFrame, dict or array, optional
            The rows to predict; by default, those of the fit.

        Returns
        -------
        Series
        """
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

        Parameters
        ----------
        new : DataFrame, dict or array, optional
            The rows to predict; by default, those of the fit.
        alpha : float
            The error probability.
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.
        kind : {"conformal", "classical"}

        Returns
        -------
        DataFrame
            ``lower`` and ``upper`` for each row, with the guarantee in ``attrs["guarantee"]``.
        """
        level = check_alpha(alpha)
        if check_choice("kind", kind, ("conformal", "classical")) == "classical":
            if self._fit.classical is None:
                raise InputError(
                    "The classical interval needs more rows than columns, none collinear, and "
                    "encode=True."
                )
            rows = self._design.encode(new)
            return rows.bounds(self._fit.classical.bounds(rows.exog, level), Classical.claim(level))
        rows, batch = self._fit.new_rows(new, strata)
        limits = self._fit.bounds(batch, level)
        frame = rows.bounds(limits, self._coverage.at(level))
        frame.attrs["note"] = report.infinite_ends(self._fit, limits, batch.codes, level)
        if frame.attrs["note"]:
            warn(frame.attrs["note"], InputWarning)
        return frame

    @strata_or_groups
    def contour(self, row: NewData, *, strata: PerRow | None = None) -> Contour:
        """The possibility contour π(y | x) of one new row.

        Parameters
        ----------
        row : dict or DataFrame
            One new row.
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.

        Returns
        -------
        Contour
        """
        rows, batch = self._fit.new_rows(row, strata)
        require_one_row(rows, batch.codes)
        ((_, steps),) = self._fit.steps(batch)
        return Contour(
            steps.shifted(rows.shifts[0]), str(self._coverage.of_contour()), self._design.response
        )

    @strata_or_groups
    def pvalue(self, data: NewData, *, strata: PerRow | None = None) -> pd.Series:
        """π(y | x) for new rows with their responses. A small value marks a surprising row.

        Parameters
        ----------
        data : DataFrame, dict or (endog, exog)
            Rows with their responses, which the fit has not seen.
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.

        Returns
        -------
        Series
        """
        if data is None:
            raise InputError("pvalue needs new rows: those of the fit have no valid p-value.")
        rows, batch = self._fit.new_rows(data, strata, response=True)
        assert rows.endog is not None
        series = rows.unshifted.series(self._fit.pvalues(batch, rows.endog))
        series.attrs["guarantee"] = str(self._coverage.of_contour())
        return series

    @strata_or_groups
    def calibrate(self, data: NewData, *, strata: PerRow | None = None) -> ConformalResults:
        """The same fitted model, split-calibrated on these held-out rows alone.

        ``strata`` may be new to the fit.

        Parameters
        ----------
        data : DataFrame, dict or (endog, exog)
            Rows with their responses, which the fit has not seen.
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.

        Returns
        -------
        ConformalResults
            New results. These are unchanged.
        """
        fit = self._fit
        source = fit.groups.column if strata is None else strata
        held = HeldOut.read(self._design, data, source, fit.groups.labels is not None, fit.shift)
        held.warn_if_among(self._design, fit.trained)
        return warn_of_doubts(
            ConformalResults(self.model, self._seed, self._folds, held, fit.workers, fit.method)
        )

    def track(
        self,
        stream: NewData,
        alpha: float = 0.1,
        *,
        method: Literal["aci", "quantile"] = "aci",
        step: float | None = None,
        window: int | None = None,
        strata: PerRow | None = None,
        check_time: bool = True,
    ) -> Track:
        """Intervals along a stream, each from earlier rows only, that miss α of it in the long run.

        The rows need not be exchangeable. The model is not refitted: each miss widens the next
        intervals, and each hit narrows them. Each stratum is tracked by itself.

        Parameters
        ----------
        stream : DataFrame, dict or (endog, exog)
            Later rows with their responses, oldest first.
        alpha : float
        method : {"aci", "quantile"}
            ``"aci"`` moves the level. Its bound holds for every sequence, at the price of the whole
            line after a run of misses. ``"quantile"`` moves the radius, which stays finite; its
            bound grows with the range of the scores.
        step : float, optional
            How far one miss moves it. A larger step adapts sooner and has a tighter bound, but the
            widths jump more. By default α / 5, or a fifth of the spread of the fit's scores.
        window : int, default 25 / α
            How many of the latest scores are ranked. It starts with the fit's own.
        strata : str or array, optional
        check_time : bool
            Refuse a stream whose index or column of dates is not in order in each stratum.

        Returns
        -------
        Track
            With ``lower``, ``upper`` and ``covered`` for each row. Its ``update`` continues it.

        References
        ----------
        Gibbs and Candès (2021): adaptive conformal inference, which moves the level.

        Angelopoulos et al. (2023): tracking the radius.

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> y = np.random.default_rng(0).normal(size=3000) * np.repeat([1, 1, 5], 1000)
        >>> track = dc.conformal("y ~ 1", {"y": y[:1000]}).fit().track({"y": y[1000:]})
        >>> round(track.coverage, 2), track.guarantee.level
        (0.9, 0.897)
        """
        trackers = [
            Tracker.of(self._scores[members], method, alpha, step, window)
            for members in self._fit.groups.members
        ]
        start = Track(self.model, self._seed, self._folds, self._held, trackers, (), self._fit)
        return start.update(stream, strata=strata, check_time=check_time)

    @strata_or_groups
    def summary(
        self, alpha: float = 0.1, *, new: NewData | None = None, strata: PerRow | None = None
    ) -> Summary:
        """The guarantee, and intervals beside the classical ones, at ``new`` or at typical rows.

        Parameters
        ----------
        alpha : float
            The error probability.
        new : DataFrame, dict or array, optional
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.

        Returns
        -------
        Summary
        """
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
        """The contour of one new row, with its prediction set at ``alpha``.

        Parameters
        ----------
        row : dict or DataFrame
            One new row.
        alpha : float
            The error probability.
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.
        ax : Axes, optional
            By default, a new figure.

        Returns
        -------
        Axes
        """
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

        Parameters
        ----------
        x : str, optional
            The column to vary. Needed only if there are several.
        at : dict, optional
            The values at which other columns are held.
        alpha : float
            The error probability.
        group : label, optional
            The stratum to show.
        ax : Axes, optional
            By default, a new figure.

        Returns
        -------
        Axes
        """
        level = check_alpha(alpha)
        return plots.contours_over(
            self._fit, x, at, level, self._label(level, "interval"), group, ax
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the results to one file, which `dfconf.load` reads back.

        Parameters
        ----------
        path : str or path
        """
        refuse_unsaved(self._design)
        super().save(path)

    @cached_property
    def _coverage(self) -> Coverage:
        fit = self._fit
        return Coverage.of(fit.trainer, fit.folds, fit.groups, fit.held is not None, self.doubts)

    def _label(self, alpha: Fraction, what: str) -> str:
        return f"{NAMES[self.method]} {what} ({self._coverage.at(alpha).label})"

    def _find_doubts(self) -> Iterable[Doubt | None]:
        return self._fit.find_doubts()

    def _verify(self, saved: State) -> None:
        self._fit.verify(saved["scores"])
