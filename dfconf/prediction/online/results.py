"""Intervals along a stream of rows, each from earlier rows only."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from dfconf._base.held_out import refuse_swapped
from dfconf._base.model import Model
from dfconf._base.results import Results
from dfconf._caching import cached_property
from dfconf._checks import check_integer
from dfconf._formula import NewData, NewRows, PerRow, as_frame
from dfconf._formula.data.times import TIME_TYPES, as_times, dated_columns, label_text
from dfconf._guarantee import Guarantee, percent
from dfconf._report import Axes, Summary
from dfconf._storage import PLAIN, Part, record
from dfconf._typing import FloatArray, IntArray, Self, State
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.possibility import Contour
from dfconf.prediction.calibration import SAVED_FIT
from dfconf.prediction.estimators.raw import Inputs, refuse_unsaved
from dfconf.prediction.groups import require_one_row
from dfconf.prediction.held_out import HeldOut, predictors_of
from dfconf.prediction.intervals.calibration import IntervalCalibration
from dfconf.prediction.intervals.options import SAVED_OPTIONS, ConformalOptions
from dfconf.prediction.intervals.scores import Band
from dfconf.prediction.online import report as stream_report
from dfconf.prediction.online.tracking import Tracker
from dfconf.prediction.reopening import reopened

_TRACKER = record(Tracker, "method alpha step window start recent span seen missed")
_COLUMNS = ["lower", "upper", "control", "observed", "prediction"]
_NO_LOOKING_AHEAD = "each response is known before the next row's interval is needed"

# Rows of the stream: their labels, and a line of values for each of `_COLUMNS`.
Stretch = tuple[pd.Index, FloatArray]


class Track(Results):
    """The intervals of a stream, and the state that continues it. Get one from ``results.track``.

    No single row has a guarantee. The share of rows covered has one, for every sequence.
    ``track["lower"]`` and the like read the columns of `frame`.

    References
    ----------
    Gibbs and Candès (2021): adaptive conformal inference, which moves the level.

    Angelopoulos et al. (2023): tracking the radius.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> y = np.random.default_rng(0).normal(size=3000).cumsum()
    >>> track = dc.conformal("y ~ 1", {"y": y[:100]}).fit().track({"y": y[100:2000]})
    >>> track = track.update({"y": y[2000:]})
    >>> len(track), abs(track.coverage - 0.9) <= track.bound
    (2900, True)
    """

    saved_kind = "conformal/track"

    _saved_options = SAVED_OPTIONS
    _saved: ClassVar = {
        **SAVED_FIT,
        "trackers": Part(
            lambda trackers: [_TRACKER.write(tracker) for tracker in trackers],
            lambda saved, context: [_TRACKER.read(part, context) for part in saved],
        ),
        "stretches": Part(lambda stretches: [_joined(stretches)], PLAIN.read),
    }
    _saved_checks = ("scores",)

    def __init__(
        self,
        model: Model[ConformalOptions],
        seed: int,
        folds: IntArray,
        held: HeldOut | None,
        trackers: Sequence[Tracker],
        stretches: Sequence[Stretch] = (),
        fit: IntervalCalibration | None = None,
    ) -> None:
        super().__init__(model)
        self._calibration = fit or IntervalCalibration(model, seed, folds, held)
        self._seed, self._folds, self._held = seed, folds, held
        self._trackers, self._stretches = tuple(trackers), tuple(stretches)
        self._scores = self._calibration.method.scores

    def update(
        self, stream: NewData, *, strata: PerRow | None = None, check_time: bool = True
    ) -> Track:
        """Continue with later rows. However a stream is cut, its intervals are the same.

        Parameters
        ----------
        stream : DataFrame, dict or (endog, exog)
            Oldest first. A row without a response gets an interval, and changes nothing.
        strata : str or array, optional
        check_time : bool
            As in `ConformalResults.track`.

        Returns
        -------
        Track
            A new one, with all rows so far. This one is unchanged.
        """
        if stream is None:
            raise InputError("track needs later rows, with their responses.")
        refuse_swapped(stream)
        rows, codes = self._calibration.encode(stream, strata, response=True)
        observed = rows.spread(np.asarray(rows.endog))
        if not rows.complete.all():
            rows, codes = self._calibration.encode(predictors_of(self._design, stream), strata)
        if check_time:
            _refuse_unsorted(predictors_of(self._design, stream), rows, codes)
            self._warn_of_overlap(rows.index)
        trackers, found = self._run(rows.exog, codes, observed[rows.complete] - rows.shifts)
        found[[0, 1, 4]] += rows.shifts
        values = rows.unshifted.spread(found.T).T
        values[3] = observed
        stretches = (*self._stretches, (rows.index.copy(deep=True), values))
        return Track(
            self.model, self._seed, self._folds, self._held, trackers, stretches, self._calibration
        )

    @property
    def frame(self) -> pd.DataFrame:
        """``lower``, ``upper`` and ``covered`` for each row. The empty set is (inf, -inf)."""
        return self[["lower", "upper", "covered"]]

    @property
    def history(self) -> pd.DataFrame:
        """`frame` with ``observed``, ``prediction``, and the ``alpha`` or ``radius`` in force."""
        return self._history.copy()

    @property
    def lower(self) -> pd.Series:
        """The lower end of each row's interval."""
        return self["lower"]

    @property
    def upper(self) -> pd.Series:
        """The upper end of each row's interval."""
        return self["upper"]

    @property
    def covered(self) -> pd.Series:
        """Whether each interval holds its response; NA where either is missing."""
        return self["covered"]

    @property
    def nobs(self) -> int:
        """The number of rows of the stream that have an interval and a response."""
        return sum(tracker.seen for tracker in self._trackers)

    @property
    def n_dropped(self) -> int:
        """The number of rows of the stream with a missing value, which changed nothing."""
        return len(self) - self.nobs

    @property
    def coverage(self) -> float:
        """The share of the `nobs` rows that were covered."""
        return 1 - sum(t.missed for t in self._trackers) / self.nobs if self.nobs else math.nan

    @property
    def bound(self) -> float:
        """`coverage` is within this distance of 1 − α. It shrinks as 1 / `nobs`."""
        return max(self._excess) / self.nobs if self.nobs else math.inf

    @property
    def coverage_bounds(self) -> tuple[float, float]:
        """The least and the greatest `coverage` that is possible. The first is the tighter."""
        return stream_report.coverage_bounds(self._trackers[0].alpha, self._excess, self.nobs)

    @property
    def guarantee(self) -> Guarantee:
        """What holds of the share of rows covered."""
        first, (least, most) = self._trackers[0], self.coverage_bounds
        scope = (
            f"and at most {percent(math.ceil(1e4 * most) / 1e4)} of these {self.nobs:,} rows, but "
            f"of no single row. Both tend to {percent(1 - first.alpha)}"
        )
        assumes = f"nothing about the sequence, except that {_NO_LOOKING_AHEAD}"
        if first.method == "quantile":
            scope += " if the scores stay bounded"
            assumes = f"the scores stay in the range seen so far, and {_NO_LOOKING_AHEAD}"
        return Guarantee("guaranteed", math.floor(1e4 * least + 1e-8) / 1e4, assumes, scope=scope)

    def predict_interval(self, new: NewData, *, strata: PerRow | None = None) -> pd.DataFrame:
        """The interval that each of these rows would get if it came next.

        Parameters
        ----------
        new : DataFrame, dict or array
            The rows to predict.
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.

        Returns
        -------
        DataFrame
            ``lower`` and ``upper``, labelled approximate: only the long run has a guarantee.
        """
        rows, codes = self._calibration.encode(new, strata)
        limits = self._run(rows.exog, codes, np.full(len(codes), np.nan))[1][:2].T
        frame = rows.bounds(limits, self._of_one_row)
        frame.attrs["note"] = stream_report.infinite_ends(limits, self._trackers[0].method)
        if frame.attrs["note"]:
            warn(frame.attrs["note"], InputWarning)
        return frame

    def contour(self, row: NewData, *, strata: PerRow | None = None) -> Contour:
        """The possibility contour of the next row, from the recent scores.

        Parameters
        ----------
        row : dict or DataFrame
            One new row.
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.

        Returns
        -------
        Contour
            Its cut at the tracked α is `predict_interval`. No other cut has a bound.
        """
        rows, codes = self._calibration.encode(row, strata)
        require_one_row(rows, codes)
        steps = self._trackers[codes[0]].contour(self._calibration.method.scorer.band(rows.exog))
        return Contour(steps.shifted(rows.shifts[0]), str(self._of_one_row), self._design.response)

    def summary(self) -> Summary:
        """The coverage reached, beside its bounds, and the widths.

        Returns
        -------
        Summary
        """
        return stream_report.summary(
            self._calibration, self._trackers, self._history, self.guarantee, self.coverage_bounds
        )

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """The responses, their intervals and the misses, along the stream.

        Parameters
        ----------
        ax : Axes, optional
            By default, a new figure.

        Returns
        -------
        Axes
        """
        return stream_report.plot_stream(
            self._history, self._design.response, self._trackers[0], ax
        )

    def plot_coverage(self, window: int | None = None, *, ax: Axes | None = None) -> Axes:
        """The running coverage within its bounds, and that of the last ``window`` rows.

        Parameters
        ----------
        window : int, optional
            By default 10 / α.
        ax : Axes, optional
            By default, a new figure.

        Returns
        -------
        Axes
        """
        first = self._trackers[0]
        size = math.ceil(10 / first.alpha) if window is None else check_integer("window", window)
        return stream_report.plot_coverage(self._history, first.alpha, self._excess, size, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit, the rows so far and the state to one file, for `dfconf.load`.

        Parameters
        ----------
        path : str or path
        """
        refuse_unsaved(self._design)
        super().save(path)

    @classmethod
    def from_state(cls, state: State, namespace: Mapping[str, Any]) -> Self:
        """What `dfconf.load` calls. It takes the first estimator that repeats the saved scores."""
        return reopened(super().from_state, state, namespace)

    def __getitem__(self, columns: str | list[str]) -> Any:
        return self._history[columns].copy()

    def __len__(self) -> int:
        return sum(len(index) for index, _ in self._stretches)

    @cached_property
    def _history(self) -> pd.DataFrame:
        index, values = _joined(self._stretches)
        lower, upper, _, observed, _ = values
        frame = pd.DataFrame(values.T, index, _COLUMNS)
        covered, unknown = (
            (lower <= observed) & (observed <= upper),
            np.isnan(lower) | np.isnan(observed),
        )
        frame.insert(
            2, "covered", pd.arrays.BooleanArray(covered, unknown) if unknown.any() else covered
        )
        method = self._trackers[0].method
        frame = frame.rename(columns={"control": "alpha" if method == "aci" else "radius"})
        frame.attrs["guarantee"] = str(self.guarantee)
        frame.attrs["note"] = stream_report.infinite_ends(values[:2].T, method)
        return frame

    @property
    def _excess(self) -> tuple[float, float]:
        short, over = np.sum([tracker.excess for tracker in self._trackers], axis=0)
        return float(short), float(over)

    @property
    def _of_one_row(self) -> Guarantee:
        scope = "for one row, if it is like the recent ones. Only the long run has a bound"
        return Guarantee("approximate", 1 - self._trackers[0].alpha, _NO_LOOKING_AHEAD, scope=scope)

    def _run(
        self, exog: Inputs, codes: IntArray, endog: FloatArray
    ) -> tuple[list[Tracker], FloatArray]:
        trackers, found = list(self._trackers), np.full((len(_COLUMNS), len(codes)), np.nan)
        band = self._calibration.method.scorer.band(exog)
        found[4] = (band.low + band.high) / 2
        for code, rows in self._calibration.groups.split(codes):
            own = Band(*(part[rows] for part in band))
            trackers[code], found[:3, rows] = trackers[code].run(own, endog[rows])
        return trackers, found

    def _warn_of_overlap(self, index: pd.Index) -> None:
        before = self._stretches[-1][0] if self._stretches else index[:0]
        if _is_time(index) and len(index) and len(before) and before.dtype == index.dtype:
            repeated = index[0] == before[-1] and self._calibration.groups.labels is None
            if index[0] < before[-1] or repeated:
                warn(
                    f"These rows start at {index[0]}, but the stream had reached {before[-1]}. "
                    "Pass only the rows that are new.",
                    InputWarning,
                )

    def _verify(self, saved: State) -> None:
        self._calibration.verify(saved["scores"])


def _refuse_unsorted(predictors: Any, rows: NewRows, codes: IntArray) -> None:
    """An index of times, or else one of the columns of dates, must be in order in each stratum."""
    index = rows.index
    levels = [as_times(index.get_level_values(j)) for j in range(index.nlevels)]
    clocks = [("The index", times) for times in levels if isinstance(times, TIME_TYPES)]
    tabular = isinstance(predictors, pd.DataFrame | Mapping) or hasattr(predictors, "to_pandas")
    if tabular and not clocks:
        dated = dated_columns(as_frame(predictors)).items()
        # A duration is more often a measurement than a clock.
        clocks = [(f"The column {n!r}", times) for n, times in dated if times.dtype.kind != "m"]
    faults = []
    for what, times in clocks:
        known = times[rows.complete].notna()
        times, strata = times[rows.complete][known], codes[known]
        order = np.argsort(strata, kind="stable")
        times = times[order]
        steps = np.diff(times.asi8) * (np.diff(strata[order]) == 0)
        if (steps < 0).any():
            row = (steps < 0).argmax()
            pair = f"{label_text(times[row])} is followed by {label_text(times[row + 1])}"
            faults.append(f"{what} is not sorted in time: {pair}")
        elif steps.any():
            return
    if faults:
        raise InputError(
            f"{faults[0]}, so intervals would use later rows. Put the oldest row first. If the "
            "rows did arrive in this order, pass check_time=False."
        )


def _is_time(values: pd.Index | pd.Series) -> bool:
    return values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype)


def _joined(stretches: Sequence[Stretch]) -> Stretch:
    """Rows that came without labels, each lot counted from 0, are numbered through."""
    indexes, values = zip(*stretches, strict=True)
    indexes = tuple(index for index in indexes if len(index)) or indexes[:1]
    if all(isinstance(index, pd.RangeIndex) and index.start == 0 for index in indexes[1:]) and (
        isinstance(first := indexes[0], pd.RangeIndex) and first.step == 1
    ):
        joined = pd.RangeIndex(first.start, first.start + sum(map(len, indexes)), name=first.name)
    else:
        joined = indexes[0].append(list(indexes[1:]))
    return joined, np.hstack(values)
