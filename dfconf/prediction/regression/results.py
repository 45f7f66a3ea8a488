"""Results of conformal prediction."""

from __future__ import annotations

from collections.abc import Hashable
from fractions import Fraction
from typing import Literal

import pandas as pd

from dfconf._base.model import Model, warn_of_doubts
from dfconf._base.results import residuals
from dfconf._base.row_values import function_values
from dfconf._checks import check_alpha, check_choice
from dfconf._formula import Held, NewData, PerRow, Theta
from dfconf._report import Axes, Summary
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import DoubtWarning, InputError, InputWarning, warn
from dfconf.possibility import Contour
from dfconf.prediction.groups import require_one_row
from dfconf.prediction.guarantee import NAMES
from dfconf.prediction.held_out import HeldOut
from dfconf.prediction.intervals.calibration import IntervalCalibration
from dfconf.prediction.intervals.classical import ClassicalInterval
from dfconf.prediction.intervals.methods import ConformalMethod
from dfconf.prediction.intervals.options import SAVED_OPTIONS, ConformalOptions
from dfconf.prediction.online.results import Track
from dfconf.prediction.online.tracking import Tracker
from dfconf.prediction.regression import plots, report
from dfconf.prediction.results import CalibratedResults
from dfconf.prediction.shift import effective_size


class ConformalResults(CalibratedResults[IntervalCalibration]):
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

    def __init__(
        self,
        model: Model[ConformalOptions],
        seed: int,
        folds: IntArray,
        held: HeldOut | None = None,
        workers: int | None = None,
        method: ConformalMethod | None = None,
    ) -> None:
        super().__init__(model, IntervalCalibration(model, seed, folds, held, workers, method))

    @property
    def method(self) -> str:
        """The method in force. After `calibrate` it is ``"split"``."""
        return self._calibration.name

    @property
    def fittedvalues(self) -> pd.Series:
        """The prediction for each row used."""
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`."""
        return residuals(self._design, self.fittedvalues)

    def as_truth(self, params: Theta | None = None) -> FloatArray:
        """What a coverage study takes as true: the mean of each row, by default as fitted."""
        given = self.fittedvalues.to_numpy() if params is None else params
        return function_values("params", given, self._design)[0][0]

    @property
    def effective_size(self) -> float:
        """The number of rows that calibrate; with a likelihood ratio w, ``(Σw)² / Σw²``."""
        ratios = self._calibration.ratios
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
        return self._calibration.predict(new)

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
            if self._calibration.classical is None:
                raise InputError(
                    "The classical interval needs more rows than columns, none collinear, and "
                    "encode=True."
                )
            rows = self._design.encode(new)
            return rows.bounds(
                self._calibration.classical.bounds(rows.exog, level), ClassicalInterval.claim(level)
            )
        rows, batch = self._calibration.read(new, strata)
        limits = self._calibration.bounds(batch, level)
        frame = rows.bounds(limits, self._coverage.at(level))
        frame.attrs["note"] = report.infinite_ends(self._calibration, limits, batch.codes, level)
        if frame.attrs["note"]:
            warn(frame.attrs["note"], InputWarning)
        if deferred := [d for d in self.doubts if d.label == "doubtful" and not d.warns]:
            warn(" ".join(map(str, deferred)), DoubtWarning)
        return frame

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
        rows, batch = self._calibration.read(row, strata)
        require_one_row(rows, batch.codes)
        ((_, steps),) = self._calibration.steps(batch)
        return Contour(
            steps.shifted(rows.shifts[0]), str(self._coverage.of_contour()), self._design.response
        )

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
        fit = self._calibration
        held = fit.held_out(self._design, data, strata)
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
            for members in self._calibration.groups.members
        ]
        start = Track(
            self.model, self._seed, self._folds, self._held, trackers, (), self._calibration
        )
        return start.update(stream, strata=strata, check_time=check_time)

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
        return report.summary(self._calibration, self._coverage, check_alpha(alpha), new, strata)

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
            self._calibration, x, at, level, self._label(level, "interval"), group, ax
        )

    def _label(self, alpha: Fraction, what: str) -> str:
        return f"{NAMES[self.method]} {what} ({self._coverage.at(alpha).label})"
