"""Reading a series as one unbroken stretch of rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from keyword import iskeyword
from typing import Any

import numpy as np
import pandas as pd

from dfconf._checks import listing
from dfconf._formula import (
    Data,
    Design,
    EvalEnv,
    Missing,
    NewData,
    NewRows,
    PerRow,
    Subset,
    as_frame,
)
from dfconf._formula.coding import Coding
from dfconf._formula.data.times import as_times, label_text
from dfconf._formula.encoder import column_names, column_of
from dfconf._formula.language.syntax import Formula
from dfconf._storage import THE_DESIGN, record
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError
from dfconf.timeseries.clock import check_clock, check_column
from dfconf.timeseries.sampling import Sampling, continued, in_units, sampling_of, times_of

_NO_TERMS = re.compile(r"~\s*(0|-\s*1)\s*$")


@dataclass(frozen=True, eq=False)
class Stretch:
    """The unbroken rows of new data. The last may lack its response, which is then 0 here."""

    endog: FloatArray
    exog: FloatArray
    index: pd.Index
    first: int
    # The number of rows that are complete.
    known: int

    def rows(self, matrix: FloatArray) -> NewRows:
        """``matrix`` belongs to the last rows of the stretch. One with a NaN is incomplete."""
        known, stop = ~np.isnan(matrix).any(axis=1), self.first + len(self.endog)
        complete = np.zeros(len(self.index), dtype=bool)
        complete[stop - len(matrix) : stop] = known
        return NewRows(matrix[known], self.index, complete)

    def series(self, values: FloatArray) -> pd.Series:
        rows = self.rows(values[:, None])
        return rows.series(rows.exog[:, 0])


@dataclass(frozen=True, eq=False)
class Series:
    """A design without gaps. If ``bare``, its one column only stands in for having none.

    ``clock`` is the column that holds the time, or else whether to look for one and check it.
    """

    design: Design
    bare: bool
    clock: str | bool
    holidays: bool
    sampling: Sampling | None = None

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        time: str | None,
        check_time: bool,
        subset: Subset,
        missing: Missing,
        eval_env: EvalEnv,
        *,
        holidays: bool = False,
        extras: Mapping[str, PerRow | None] | None = None,
        check: Callable[[Formula, Coding, int], None] | None = None,
    ) -> Series:
        frame = series_frame(data)
        if isinstance(formula, str) and formula in frame.columns:
            plain = formula.isidentifier() and not iskeyword(formula)
            formula = f"{formula} ~ 1" if plain else f"Q({formula!r}) ~ 1"
        elif isinstance(formula, str) and "~" not in formula:
            formula = f"I({formula}) ~ 1"
        bare = isinstance(formula, str) and bool(_NO_TERMS.search(formula))
        text = _NO_TERMS.sub("~ 1", formula) if bare else formula
        design = Design.from_formula(
            text,
            frame,
            subset=subset,
            missing=missing,
            eval_env=eval_env,
            extras=extras,
            check=check,
        )
        series = cls(design, bare, _clock(frame, time, check_time), holidays)
        return series._timed(frame)

    @classmethod
    def from_arrays(
        cls,
        endog: Any,
        exog: Any,
        time: str | None,
        check_time: bool,
        missing: Missing,
        *,
        holidays: bool = False,
        extras: Mapping[str, PerRow | None] | None = None,
    ) -> Series:
        if np.ndim(endog) == 0:
            raise InputError(f"endog must be a series of numbers; got {endog!r}.")
        columns = np.ones(len(endog)) if exog is None else exog
        design = Design.from_arrays(endog, columns, missing=missing, extras=extras)
        frame = _frame_of(columns, endog)
        series = cls(design, exog is None, _clock(frame, time, check_time), holidays)
        return series._timed(frame)

    @property
    def constant(self) -> bool:
        return not self.bare and self.design.intercept is not None

    @property
    def inputs(self) -> list[int]:
        """The columns of the design that get lags."""
        return [j for j in range(len(self.design.names)) if j != self.design.intercept]

    def stretch(self, new: NewData | None, skip: int = 0, response: bool = True) -> Stretch:
        """New data, or the rows of the fit, whose results then leave out the first ``skip``."""
        design = self.design
        if new is None:
            exog = design.exog[:, self.inputs]
            return Stretch(design.endog, exog, design.index[skip:], -skip, design.nobs)
        if design.formula is None:
            new = self._array_pair(new, response)
            predictors = new[1]
            frame = _frame_of(*new[::-1])
        else:
            new = predictors = frame = series_frame(new)
        inputs = design.encode(predictors, along=True)
        rows = design.encode(new, response=True, along=True) if response else inputs
        positions = np.flatnonzero(rows.complete)
        self._check_unbroken(frame, positions)
        first, stop = (positions[0], positions[-1] + 2) if len(positions) else (0, 0)
        endog = np.zeros(len(rows.index)) if rows.endog is None else rows.spread(rows.endog)
        exog = inputs.spread(inputs.exog)[first:stop, self.inputs]
        return Stretch(
            np.nan_to_num(endog[first:stop]), exog, frame.index, int(first), len(positions)
        )

    def complete(self, new: NewData | None, response: bool) -> Stretch:
        """The unbroken rows that have all inputs, and the response if it is asked for."""
        stretch = self.stretch(new, response=response)
        if new is None:
            return stretch
        rows = slice(stretch.known)
        return replace(stretch, endog=stretch.endog[rows], exog=stretch.exog[rows])

    def future(
        self, new: NewData | None, steps: int, needed: list[int]
    ) -> tuple[FloatArray, pd.Index]:
        """The inputs and labels of the next rows. Each input is ``needed`` in so many of them."""
        design, values = self.design, np.full((steps, len(self.inputs)), np.nan)
        index = continued(design.index, steps)
        if new is not None and self.inputs:
            given, labels = self._following(new)
            values[: len(given)] = given[:steps]
            if len(labels) >= steps and not labels.equals(pd.RangeIndex(len(labels))):
                index = labels[:steps]
        for column, rows, name in zip(values.T, needed, self.inputs, strict=True):
            if np.isnan(column[:rows]).any():
                raise InputError(
                    f"A forecast of {steps} step(s) needs the input {design.names[name]} in the "
                    f"{rows} row(s) after the record, and it is missing in row "
                    f"{np.isnan(column).argmax() + 1} of them. Pass the future inputs as new."
                )
        return np.nan_to_num(values), index

    def check_inputs(self) -> None:
        """The response must not be among them."""
        design = self.design
        if design.encoder and (
            own := set(design.encoder.columns_of([design.response])) & set(design.predictors)
        ):
            raise InputError(
                f"The response's column {listing(own)} is among the inputs. Leave it out, and "
                "set the number of its lags with na."
            )

    def _following(self, new: Any) -> tuple[FloatArray, pd.Index]:
        """The inputs of rows that come right after the record, with NaN where they are unknown."""
        design = self.design
        frame = series_frame(new) if design.formula else _frame_of(new, new)
        if self.clock and len(frame):
            self._check_unbroken(frame, np.arange(len(frame)))
            self._check_follows(frame)
        past = 0
        if design.formula:
            # A term such as u.diff() reads the end of the record.
            frame, names = frame.rename(columns=str), design.predictors
            new = frame
            if set(names) <= set(frame.columns):
                past = design.nobs
                new = pd.concat([design.data[names], frame[names]], ignore_index=True)
        rows = design.encode(new, along=True)
        labels = frame.index if design.formula else rows.index
        return rows.spread(rows.exog)[past:, self.inputs], labels

    def _check_follows(self, frame: pd.DataFrame) -> None:
        (times, unit), sampling = self._times(frame), self.sampling
        labels, past = frame.index, self.design.index
        if sampling and unit == sampling.unit:
            follows = 0.5 < (times[0] - sampling.end) / sampling.step < 1.5
        else:
            # The record itself, given again, would be read as its own future.
            follows = len(labels) < len(past) or not labels[: len(past)].equals(past)
            follows |= not set(self._modelled(frame)) <= set(frame.columns)
        if not follows:
            raise InputError(
                f"The future inputs begin with row {label_text(labels[0])}, whose time is not the "
                "next after the record's. Pass only the rows that come right after it."
            )

    def _timed(self, frame: pd.DataFrame) -> Series:
        positions = self.design.positions
        self._check_unbroken(frame, positions)
        rows = frame.iloc[positions[0] : positions[-1] + 1]
        return replace(self, sampling=sampling_of(*self._times(rows)))

    def _times(self, frame: pd.DataFrame) -> tuple[FloatArray, str]:
        if (named := self._named_clock(frame)) is not None:
            return in_units(as_times(named))
        return times_of(frame, self._modelled(frame))

    def _named_clock(self, frame: pd.DataFrame) -> pd.Index | None:
        """New data need not have it."""
        if isinstance(self.clock, str) and self.clock in column_names(frame):
            return pd.Index(column_of(frame, self.clock))
        return None

    def _modelled(self, frame: pd.DataFrame) -> list[Any]:
        design = self.design
        if design.encoder:
            return [*design.predictors, *design.encoder.columns_of([design.response])]
        return list(frame.columns)

    def _array_pair(self, new: Any, response: bool) -> tuple[Any, Any]:
        if isinstance(new, tuple) and len(new) == 2 and np.ndim(new[0]):
            return new
        if not response:
            return new, new
        if self.inputs:
            raise InputError("This model was made from arrays, so pass (endog, exog).")
        return new, pd.DataFrame({self.design.names[0]: 1.0}, index=_index_of(new))

    def _check_unbroken(self, frame: pd.DataFrame, positions: IntArray) -> None:
        """Rows may be missing at either end, but not in between."""
        jumps = np.diff(positions)
        if (jumps < 1).any():
            raise InputError("subset must keep the rows in their order, and each once.")
        if (jumps > 1).any():
            label = label_text(frame.index[positions[(jumps > 1).argmax()] + 1])
            raise InputError(
                f"The series has a gap: row {label} has a missing value, or subset leaves it out. "
                "Dropping it would join rows that are not neighbours in time. Fill it, or use an "
                "unbroken stretch."
            )
        if self.clock and len(positions):
            rows = frame.iloc[positions[0] : positions[-1] + 1]
            if (named := self._named_clock(rows)) is None:
                check_clock(rows, self.holidays)
            else:
                check_column(self.clock, named, self.holidays)


SAVED_SERIES = record(
    Series,
    "bare check_time=clock holidays",
    design=THE_DESIGN,
    sampling=record(Sampling, "step unit end"),
)


def series_frame(data: Data) -> pd.DataFrame:
    return as_frame(data.to_frame() if isinstance(data, pd.Series) else data)


def _clock(frame: pd.DataFrame, time: str | None, check_time: bool) -> str | bool:
    if time is None:
        return bool(check_time)
    if not isinstance(time, str) or not check_time:
        raise InputError("time takes the name of a column, which is then checked.")
    column_of(frame, time)
    return time


def _frame_of(exog: Any, endog: Any) -> pd.DataFrame:
    """Whatever may hold the clock of a pair of arrays."""
    return exog if isinstance(exog, pd.DataFrame) else pd.DataFrame(index=_index_of(exog, endog))


def _index_of(*candidates: Any) -> pd.Index:
    for values in candidates:
        if isinstance(values, pd.Series | pd.DataFrame):
            return values.index
    return pd.RangeIndex(len(candidates[-1]))
