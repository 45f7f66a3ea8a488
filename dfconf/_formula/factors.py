"""The value of a factor, or of the response, as numbers or as codes of levels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dfconf._checks import float_array, listing
from dfconf._formula import classes
from dfconf._formula.data.columns import (
    Value,
    clean,
    codes_of,
    finite_numbers,
    is_wide,
    refuse_ambiguous,
    refuse_numbers_as_text,
    warn_of_odd_labels,
)
from dfconf._formula.functions.categories import Categories
from dfconf._formula.functions.indicators import Indicators
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.exceptions import InputError


@dataclass(frozen=True, eq=False)
class Factor:
    """A factor on the rows in use. ``data`` is a Series, or a matrix of numbers."""

    code: str
    data: Any
    index: pd.Index
    declared: Categories | None = None
    parts: tuple[Factor, ...] = ()
    slope: FloatArray | None = None

    @classmethod
    def of(cls, code: str, value: Value, index: pd.Index, keep: BoolArray) -> Factor:
        declared = value.data if isinstance(value.data, Categories) else None
        data = declared.data if declared else value.data
        if data.ndim == 2:
            data = float_array(code, data, finite=False)
        elif not isinstance(data, pd.Series):
            data = clean(pd.Series(data, index=index)).data
        if declared is None and is_wide(data):
            data = data.astype(np.float64)
        parts, slope = (declared.parts, declared.slope) if declared else ((), None)
        factors = tuple(cls.of(code, Value(part), index, keep) for part in parts)
        if not keep.all():
            data, index = data[keep], index[keep]
        return cls(code, data, index, declared, factors, None if slope is None else slope[keep])

    @property
    def indicators(self) -> Indicators | None:
        return self.declared.indicators if self.declared else None

    @property
    def is_numeric(self) -> bool:
        return self.declared is None and self.data.dtype.kind in "if"

    def numbers(self, check: bool = True) -> FloatArray:
        """A finite (n, width) matrix. Without ``check``, the caller must check floats."""
        if not check and self.data.dtype == np.float64 and self.data.ndim == 1:
            return np.asarray(self.data)[:, None]
        return finite_numbers(self.data, self.code, self.index)

    def levels(self) -> pd.Index:
        """The levels that occur, in the order that decides the baseline."""
        if self.data.ndim != 1:
            raise InputError(f"{self.code} needs a single column.")
        levels = self._found()
        if self.declared is None:
            refuse_ambiguous(self.data, self.code)
            warn_of_odd_labels(levels, self.code)
        elif self.declared.levels is not None:
            listed = pd.Index(list(self.declared.levels), tupleize_cols=False).unique()
            levels = listed[np.unique(self.codes(listed))]
        elif self.data.dtype.kind == "f":
            # Units that are never treated often have an infinite relative time.
            if not self.indicators:
                self.numbers()
        elif self.data.dtype == object and not self.parts:
            warn_of_odd_labels(levels, self.code, placeholders=False)
        return self.declared.baseline_first(levels, self.code) if self.declared else levels

    def _found(self) -> pd.Index:
        if not self.parts:
            return codes_of(self.data)[1]
        order = np.lexsort([part.codes(part.levels()) for part in self.parts[::-1]])
        return pd.Index(self.data.iloc[order].unique().tolist(), tupleize_cols=False)

    def indicator_columns(self, levels: pd.Index) -> tuple[list[str], BoolArray]:
        """For ``i``: the name of each level's column, and whether it gets one."""
        if (indicators := self.indicators) is None:
            raise TypeError(f"{self.code} is no call of i")
        if len(indicators.choices) == 1:
            labels = self.labels(levels)
            names = [indicators.label([label]) for label in labels]
            return names, indicators.choices[0].chosen(labels, self.code)
        rows = np.unique(self.codes(levels), return_index=True)[1]
        chosen = np.ones(len(levels), dtype=bool)
        for part, choice in zip(self.parts, indicators.choices, strict=True):
            own = part.levels()
            chosen &= choice.chosen(part.labels(own), self.code)[part.codes(own)[rows]]
        return levels.tolist(), chosen

    def labels(self, levels: pd.Index) -> list[Any]:
        """What the levels are called in the names of the columns."""
        if self.declared is None or self.declared.labels is None:
            return levels.tolist()
        return list(map(self.declared.names(self._found()).get, levels))

    def codes(self, levels: pd.Index) -> IntArray:
        own_codes, own_levels = pd.factorize(self.data)
        position = {level: j for j, level in enumerate(levels)}
        if unseen := [level for level in own_levels if level not in position]:
            raise InputError(
                f"{self.code} has the unknown level(s) {listing(unseen)}. The known levels are "
                f"{listing(levels, 20)}."
            )
        return np.array([position[level] for level in own_levels], dtype=np.intp)[own_codes]

    def numeric_response(self) -> FloatArray:
        if self.declared or self.data.dtype.kind not in "bifmM":
            if self.data.dtype == object:
                refuse_numbers_as_text(self.data, self.code)
            raise InputError(
                f"The response {self.code} must hold numbers, but holds the labels "
                f"{listing(self.data.unique(), 4)}. For two classes use dfconf.classification, "
                "and to predict among any number, dfconf.conformal_classes."
            )
        numbers = self.numbers()
        if numbers.shape[1] != 1:
            raise InputError(f"The response {self.code} must be one column.")
        return numbers[:, 0].copy()

    def binary_response(
        self, positive: Any = None, strict: bool = True
    ) -> tuple[FloatArray, tuple[Any, Any]]:
        """Zeros and ones, and their labels. By default the later in sort order is the one."""
        if self.data.ndim != 1:
            raise InputError(f"The response {self.code} must be one column.")
        if self.data.dtype.kind == "f":
            self.numbers()
        declared = self.declared or Categories(None)
        if declared.labels is not None:
            raise InputError(
                f"The response {self.code} cannot take labels. Rename them in the data."
            )
        listed = declared.levels is not None or declared.ref is not None
        levels = self.levels() if listed else codes_of(self.data)[1]
        if len(levels) == 1 and levels[0] in (-1, 0, 1):
            pair = [False, True] if self.data.dtype.kind == "b" else [min(levels[0], 0), 1]
            levels = pd.Index(pair)
        elif len(levels) == 1:
            levels = classes.with_opposite(levels, positive)
        if self.declared is None and (positive is None or len(levels) != 2):
            classes.refuse_proportions(levels, self.code)
        classes.refuse_other_than_two(levels, self.code)
        # A categorical has an order of its own, unless pandas merely sorted its labels.
        dtype = self.data.dtype
        arranged = isinstance(dtype, pd.CategoricalDtype) and (
            dtype.ordered or not levels.is_monotonic_increasing
        )
        if positive is not None:
            levels = classes.chosen_pair(levels, positive, self.code)
        elif not (listed or arranged):
            levels = classes.sorted_pair(levels, self.code, strict)
        whole = levels.dtype.kind == "f" and levels.isin([-1, 0, 1]).all()
        negative, positive = (levels.astype(int) if whole else levels).tolist()
        return self.codes(levels).astype(np.float64), (negative, positive)


def total_offset(offsets: Sequence[Factor]) -> FloatArray | None:
    columns = [factor.numbers() for factor in offsets]
    for factor, column in zip(offsets, columns, strict=True):
        if factor.declared or column.shape[1] != 1:
            raise InputError(f"{factor.code} must be one column of numbers.")
    return np.hstack(columns).sum(axis=1) if columns else None
