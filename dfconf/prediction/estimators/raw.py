"""Predictors that reach an estimator as the user has them: text, gaps, dates and all."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._checks import listing
from dfconf._formula import Design, NewRows, as_frame, clean
from dfconf._formula.data.columns import per_row
from dfconf._formula.data.times import as_times
from dfconf._formula.encoder import column_names, column_of, missing_rows
from dfconf._formula.factors import Factor
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError

# What a model reads: a design matrix, or `RawRows`. Either gives some of its rows by `[rows]`.
Inputs: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class RawRows:
    """A DataFrame, an array or a sparse matrix, indexed by the position of its rows.

    ``labels`` are those of the user's columns, if the frame has them turned into text.
    """

    table: Any
    labels: list[Any] | None = None

    def __len__(self) -> int:
        return self.table.shape[0]

    def __getitem__(self, rows: Any) -> RawRows:
        frame = isinstance(self.table, pd.DataFrame)
        return RawRows(self.table.iloc[rows] if frame else self.table[rows], self.labels)

    def numbers(self) -> FloatArray:
        """A finite stand-in for the checks of the data. Equal cells get equal numbers."""
        if not is_tabular(self.table):
            return np.zeros((len(self), 1))
        if isinstance(self.table, np.ndarray) and self.table.dtype.kind in "biuf":
            numbers = self.table.astype(float)
        else:
            numbers = np.empty(self.table.shape, order="F")
            for j, (_, column) in enumerate(pd.DataFrame(self.table, copy=False).items()):
                numbers[:, j] = _stand_in(column)
        if not (finite := np.isfinite(numbers)).all():
            numbers[~finite] = 0.0
        return numbers


def is_tabular(table: Any) -> bool:
    return isinstance(table, pd.DataFrame | np.ndarray) and table.ndim == 2


def _stand_in(column: pd.Series) -> FloatArray:
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    if column.dtype.kind in "mM":
        return np.where(column.isna(), np.nan, as_times(pd.Index(column)).asi8)
    try:
        codes, labels = pd.factorize(column)
    except TypeError:
        codes, labels = pd.factorize(column.map(repr))
    hashes = pd.util.hash_array(np.asarray(labels.astype(str), dtype=object), categorize=False)
    return np.append(hashes * 2.0**-64, np.nan)[codes]


def as_table(exog: Any, name: str = "exog") -> Any:
    """A frame, a sparse matrix or an array. A vector of numbers is one column."""
    if hasattr(exog, "tocsr"):
        return exog.tocsr()
    if isinstance(exog, pd.Series):
        return exog.to_frame()
    if isinstance(exog, pd.DataFrame | Mapping) or hasattr(exog, "to_pandas"):
        return as_frame(exog.to_pandas() if hasattr(exog, "to_pandas") else exog, name)
    array = np.asarray(exog)
    if array.dtype.kind in "US":
        # NumPy would turn the numbers beside a text into text too.
        array = np.array(exog, dtype=object)
    if array.ndim == 0:
        raise InputError(f"{name} must have rows; got {type(exog).__name__}.")
    return array[:, None] if array.ndim == 1 and array.dtype.kind in "biuf" else array


def with_plain_gaps(column: pd.Series) -> pd.Series:
    """Imputers look for NaN, and would take None for a category."""
    return column.mask(column.isna(), np.nan) if column.dtype == object else column


@dataclass(frozen=True, eq=False)
class RawDesign(Design):
    """``frame`` has the predictors untouched, and ``exog`` only their `RawRows.numbers`.

    What is no table of columns, such as a sparse matrix or a list of texts, is held as ``opaque``.
    """

    opaque: Any = None
    # As in `RawRows`.
    labels: list[Any] | None = None

    @classmethod
    def of(
        cls, design: Design, categories: Mapping[str, pd.Index], labels: list[Any] | None
    ) -> RawDesign:
        """A saved design, whose columns get back the ``categories`` that no row has."""
        assert design.frame is not None
        frame = design.frame.copy()
        for name, levels in categories.items():
            frame[name] = frame[name].cat.set_categories(levels)
        parts = {f.name: getattr(design, f.name) for f in fields(Design)}
        return cls(**parts | {"frame": frame}, labels=labels)

    @cached_property
    def inputs_as_given(self) -> RawRows:
        if self.frame is None:
            return RawRows(self.opaque)
        columns = self.frame[list(self.names)]
        return RawRows(columns if self.labelled else columns.to_numpy(), self.labels)

    @cached_property
    def intercept(self) -> int | None:
        return None

    @property
    def predictors(self) -> list[str]:
        return list(self.names)

    def encode(self, new: Any = None, *, response: bool = False, along: bool = False) -> NewRows:
        """As in `Design`, but ``exog`` is `RawRows`, and only a missing response drops a row."""
        if new is None:
            everything = np.ones(self.nobs, dtype=bool)
            return NewRows(inputs_of(self), self.index, everything, self.endog)
        if response and not self.encoder and not (isinstance(new, tuple) and len(new) == 2):
            raise InputError("This model was made from arrays, so pass (endog, exog).")
        predictors = new[1] if response and not self.encoder else new
        if self.encoder or (self.labelled and isinstance(predictors, Mapping)):
            predictors = as_frame(predictors, "The new data")
        elif isinstance(predictors, pd.Series) and len(self.names) > 1:
            predictors = as_frame(predictors)
        table = as_table(predictors, "The new data")
        index = table.index if isinstance(table, pd.DataFrame) else pd.RangeIndex(table.shape[0])
        rows: Inputs = RawRows(self.aligned(table))
        if not response:
            return NewRows(rows, index, np.ones(len(index), dtype=bool))
        if self.encoder:
            target = self.encoder.evaluate([self.response], table, self.frame)[0][self.response]
        else:
            target = clean(per_row(new[0], index, None, "endog"))
        complete = ~missing_rows([target], len(index))
        outcome = Factor.of(self.response, target, index, complete)
        if self.classes:
            return NewRows(
                rows[complete], index, complete, outcome.codes(pd.Index(self.classes)) * 1.0
            )
        return NewRows(rows[complete], index, complete, outcome.numeric_response())

    def aligned(self, table: Any) -> Any:
        """New rows with the columns, order and types that the estimator was fitted on."""
        if self.frame is None:
            return table
        if self.labelled and isinstance(table, pd.DataFrame):
            labels = column_names(table)
            if absent := [name for name in self.names if name not in labels]:
                raise InputError(f"The new data lacks the column(s) {listing(absent)}.")
            if table.dtypes.equals(self._plain_types):
                return table
            columns = {n: like(column_of(table, n), self.frame[n]).array for n in self.names}
            kinds = {n: object for n in self.names if self.frame[n].dtype == object}
            return pd.DataFrame(columns, index=table.index).astype(kinds)
        width = len(self.names)
        if hasattr(table, "tocsr") and not self.labelled:
            return table
        if table.shape[1:] != (width,):
            raise InputError(
                f"The new data needs {width} column(s) ({listing(self.names)}); got the shape "
                f"{table.shape}."
            )
        if self.labelled:
            return self.aligned(pd.DataFrame(table, columns=list(self.names)).infer_objects())
        return np.asarray(table)

    @cached_property
    def _plain_types(self) -> pd.Series | None:
        """The types of the predictors, if new columns of the same types need no other care."""
        types = self.inputs_as_given.table.dtypes
        return None if any(kind == "object" or kind == "category" for kind in types) else types

    def take(self, rows: IntArray) -> Design:
        taken: Any = super().take(rows)
        return taken if self.opaque is None else replace(taken, opaque=self.opaque[rows])


def _holds(column: pd.Series) -> str:
    values = column.cat.categories if column.dtype == "category" else column
    found = pd.api.types.infer_dtype(values, skipna=True)
    if found.startswith("date"):
        return "dates"
    numeric = found in ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
    return "numbers" if numeric else "text" if found == "string" else ""


def like(column: pd.Series, fitted: pd.Series) -> pd.Series:
    """A row typed by hand, or another file, can give the same column another type."""
    dtype = fitted.dtype
    if dtype.kind in "biufmM" and column.dtype == dtype:
        return column
    if (gaps := column.isna()).all():
        return pd.Series(np.nan, column.index, float if dtype.kind in "biu" else object).astype(
            float if dtype.kind in "biuf" else dtype
        )
    was, now = _holds(fitted), _holds(column)
    if was and now and was != now and fitted.notna().any():
        raise InputError(
            f"{fitted.name} held {was} in the fit, but holds {now} in the new data, such as "
            f"{listing(column[~gaps].unique(), 3)}. Give it the same type in both."
        )
    if isinstance(dtype, pd.CategoricalDtype):
        # Some estimators read the codes, so known levels must keep theirs.
        found = pd.Index(column[~gaps].unique().tolist())
        unseen = found[~found.isin(dtype.categories)]
        levels = dtype.categories.append(unseen) if len(unseen) else dtype.categories
        return column.astype(object).astype(pd.CategoricalDtype(levels, dtype.ordered))
    if was == now == "text":
        return with_plain_gaps(column.astype(dtype))
    if dtype.kind in "biuf" and column.dtype.kind == "O" and now == "numbers":
        return column.astype(object).mask(gaps, np.nan).astype(float)
    return with_plain_gaps(column)


def inputs_of(design: Design) -> Inputs:
    return design.inputs_as_given if isinstance(design, RawDesign) else design.exog


def rows_of(design: Design, rows: IntArray) -> Inputs:
    """The inputs of these rows, which are in increasing order."""
    inputs = inputs_of(design)
    if len(rows) == design.nobs:
        return inputs
    # A design matrix is stored by columns, where this is several times quicker than indexing.
    return inputs[rows] if isinstance(inputs, RawRows) else inputs.T.take(rows, axis=1).T


def numbers_of(inputs: Inputs) -> FloatArray:
    return inputs.numbers() if isinstance(inputs, RawRows) else inputs


def refuse_unsaved(design: Design) -> None:
    if isinstance(design, RawDesign) and design.frame is None:
        raise InputError(
            "Only a DataFrame or a matrix of predictors can be saved, not a sparse matrix or a "
            "list of texts. Use pickle."
        )
