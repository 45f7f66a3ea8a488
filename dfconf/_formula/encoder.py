"""What a formula learnt from the data, so that new rows get the same columns."""

from __future__ import annotations

import pickle
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dfconf._checks import listing
from dfconf._formula.coding import Coding
from dfconf._formula.data.columns import Value, as_frame, clean, per_row
from dfconf._formula.data.columns import missing_rows as missing_rows
from dfconf._formula.data.names import column_names, column_of, labels_of, unknown_name
from dfconf._formula.dependence import (
    dependent_term,
    names_other_rows,
    reads_other_rows,
    reads_the_whole_series,
)
from dfconf._formula.factors import Factor, total_offset
from dfconf._formula.functions.namespace import FUNCTIONS, RESERVED
from dfconf._formula.language.environment import snapshot, variables_from_state, variables_to_state
from dfconf._formula.language.expression import Evaluator
from dfconf._formula.language.syntax import Formula, names_in, quoting_hint
from dfconf._typing import BoolArray, FloatArray, IntArray, State
from dfconf.exceptions import InputError

_PROBE_ROWS = 512


@contextmanager
def hinting(formula: str, frame: pd.DataFrame) -> Iterator[None]:
    """Add the spelling of awkward column names to an error."""
    try:
        yield
    except InputError as error:
        if hint := quoting_hint(formula, frame.columns):
            raise InputError(f"{error}{hint}") from None
        raise


def gather(
    codes: Iterable[str], frame: pd.DataFrame, rows: IntArray | None, namespace: Mapping[str, Any]
) -> tuple[dict[str, Value], dict[str, Any]]:
    """The cleaned columns that the factors read, and the caller's variables that they use.

    A variable with one value per row counts as a column.
    """
    labels, findable = labels_of(frame.columns), column_names(frame)
    columns: dict[str, Value] = {}
    variables: dict[str, Any] = {}
    for code in codes:
        read, called = names_in(code, findable)
        for name in called:
            if name not in RESERVED and callable(namespace.get(name)):
                variables[name] = namespace[name]
        for name in read:
            if name in columns:
                continue
            variable = namespace.get(name)
            # A variable hides a level of the index, unless it could not be meant.
            hidden = _is_column(variable, frame.index, False) or (
                code != name and name in namespace
            )
            if name in labels or (name in findable and not hidden):
                column = column_of(frame, name)
                columns[name] = clean(column if rows is None else column.iloc[rows])
            elif isinstance(variable, pd.DataFrame):
                raise InputError(
                    f"The formula uses the DataFrame {name!r}. Name its columns directly, and "
                    "pass it as the data."
                )
            elif _is_column(variable, frame.index, bare=code == name):
                columns[name] = _variable_column(name, variable, frame.index, rows)
            elif code != name and name in namespace:
                variables[name] = snapshot(variable)
            elif code == name or not _is_built_in(name, code):
                dotted = re.search(rf"(?<![\w.]){re.escape(name)}(\.\w+)+(?![\w(])", code)
                raise unknown_name(dotted[0] if dotted else name, list(frame.columns))
    return columns, variables


def _is_built_in(name: str, code: str) -> bool:
    """T and F are true and false only as an option, where no absent column could be meant."""
    if name in ("T", "F"):
        return not re.search(rf"[^=\s]\s*\b{name}\b|^{name}\b", code)
    return name in FUNCTIONS


def _is_column(variable: Any, index: pd.Index, bare: bool) -> bool:
    if isinstance(variable, pd.Series):
        return bare or bool(index.isin(variable.index).all())
    arrays = list | np.ndarray | pd.Index | pd.Categorical
    if not isinstance(variable, arrays) or getattr(variable, "ndim", 1) == 0:
        return False
    return bare or len(variable) == len(index)


def _variable_column(name: str, variable: Any, index: pd.Index, rows: IntArray | None) -> Value:
    if np.ndim(variable) == 2 and len(variable) == len(index):
        matrix = np.array(variable, dtype=float)[slice(None) if rows is None else rows]
        return Value(matrix, np.isnan(matrix).any(axis=1))
    return clean(per_row(variable, index, rows, name).rename(name))


def _spread_rows(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:: len(frame) // _PROBE_ROWS + 1]


@dataclass(eq=False)
class Encoder:
    """The right-hand side of a fitted formula.

    One from an older file may have ``readings``, the code to run in place of what was typed, and
    ``plain_comparisons`` (see `Evaluator`).
    """

    formula: Formula
    columns: tuple[str, ...]
    variables: dict[str, Any]
    memory: dict[str, State]
    coding: Coding
    readings: Mapping[str, str] = field(default_factory=dict)
    plain_comparisons: bool = False
    _trained: dict[str, Any] = field(default_factory=dict, repr=False)
    _dependent: dict[tuple[str, bool], bool] = field(default_factory=dict, repr=False)

    def columns_of(self, codes: Iterable[str]) -> list[str]:
        names = (name for code in codes for name in names_in(code, self.columns)[0])
        return [name for name in dict.fromkeys(names) if name in self.columns]

    def evaluate(
        self, codes: list[str], data: Any, fitted: pd.DataFrame | None = None, along: bool = False
    ) -> tuple[dict[str, Value], pd.Index]:
        """The factors on other rows. Only ``data`` can supply a column, never a variable.

        A factor that reads other rows is refused; the ``fitted`` rows show that even for one new
        row. ``along`` a series, it may read its neighbours.
        """
        frame = as_frame(data, "The new data")
        needed = self.columns_of(codes)
        labels = column_names(frame)
        if absent := [name for name in needed if name not in labels]:
            raise InputError(f"The new data lacks the column(s) {listing(absent)}.")
        evaluator, values = self._evaluator(needed, frame), {}
        for code in codes:
            read = self.readings.get(code, code)
            if not code.isidentifier() and self._is_dependent(read, fitted, along):
                raise dependent_term(code)
            evaluator.opaque = False
            values[code] = evaluator.factor(read)
            if evaluator.opaque and not along and self._changes_when_pooled(read, frame, fitted):
                raise dependent_term(code)
        if constant := [code for code, value in values.items() if value.missing is None]:
            raise InputError(f"{constant[0]} reads no column, so it has no value on new data.")
        return values, frame.index

    def _evaluator(self, names: Iterable[str], frame: pd.DataFrame) -> Evaluator:
        columns = {name: clean(column_of(frame, name)) for name in names}
        return Evaluator(
            columns,
            frame.index,
            self.variables,
            self.memory,
            trained=self._trained,
            plain_comparisons=self.plain_comparisons,
        )

    def _is_dependent(self, code: str, fitted: pd.DataFrame | None, along: bool) -> bool:
        """What the code and the rows of the fit show. It is worked out once."""
        if (code, along) not in self._dependent:
            names, found = self.columns_of([code]), None
            if not along and names_other_rows(code, self.memory, self.columns):
                found = True
            elif fitted is not None and set(names) <= set(fitted.columns):
                test = reads_the_whole_series if along else reads_other_rows
                found = test(self._evaluator(names, _spread_rows(fitted)), code)
                if found is None:
                    found = test(self._evaluator(names, fitted), code)
            self._dependent[code, along] = bool(found)
        return self._dependent[code, along]

    def _changes_when_pooled(
        self, code: str, new: pd.DataFrame, fitted: pd.DataFrame | None
    ) -> bool:
        """Whether new rows and old change each other's values, as a first outlier or gap can."""
        names = self.columns_of([code])
        if not names or not len(new):
            return False
        rows, old = _spread_rows(new), 0
        columns = (clean(column_of(rows, name)).as_stored().with_gaps() for name in names)
        pooled = pd.concat(columns, axis=1, keys=names)
        if fitted is not None and set(names) <= set(fitted.columns):
            pooled = pd.concat([_spread_rows(fitted)[names], pooled])
            old = len(pooled) - len(rows)
        parts = np.split(np.arange(len(pooled)), [old, old + len(rows) // 2])
        return bool(reads_other_rows(self._evaluator(names, pooled), code, parts))

    def matrix(self, values: Mapping[str, Value], index: pd.Index, keep: BoolArray) -> FloatArray:
        if not keep.any():
            return np.empty((0, len(self.coding.names)))
        factors = {
            code: Factor.of(code, values[code], index, keep) for code in self.formula.factors
        }
        return self.coding.matrix(factors, int(keep.sum()))

    def offset(
        self, values: Mapping[str, Value], index: pd.Index, keep: BoolArray
    ) -> FloatArray | None:
        return total_offset(
            [Factor.of(code, values[code], index, keep) for code in self.formula.offsets]
        )

    def to_state(self) -> State:
        return {
            "formula": self.formula.text,
            "response": self.formula.response,
            "terms": self.formula.terms,
            "offsets": self.formula.offsets,
            "columns": self.columns,
            "variables": variables_to_state(self.variables),
            "memory": self.memory,
            "coding": self.coding.to_state(),
            "readings": dict(self.readings),
            "plain_comparisons": self.plain_comparisons,
        }

    @classmethod
    def from_state(cls, state: State, namespace: Mapping[str, Any]) -> Encoder:
        formula = Formula(state["formula"], state["response"], state["terms"], state["offsets"])
        variables = variables_from_state(state["variables"])
        for name in state["variables"]["code"]:
            variables[name] = namespace[name] if name in namespace else _Absent(name)
        coding = Coding(**state["coding"])
        return cls(
            formula,
            state["columns"],
            variables,
            state["memory"],
            coding,
            state["readings"],
            state["plain_comparisons"],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Modules and local functions cannot be pickled, and must not stop the rest.
        code = {}
        for name, value in self.variables.items():
            with suppress(pickle.PicklingError, AttributeError, TypeError):
                pickle.dumps(value)
                code[name] = value
        return Encoder.from_state, (self.to_state(), code)

    def __deepcopy__(self, memo: dict[int, Any]) -> Encoder:
        return self


@dataclass(frozen=True)
class _Absent:
    """Stands for a function that a saved formula used, so that no built-in takes its place."""

    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise InputError(
            f"The formula uses {self.name}, which is code and is not saved with a fit. Define it "
            f"before dfconf.load, or pass eval_env={{{self.name!r}: ...}}."
        )
