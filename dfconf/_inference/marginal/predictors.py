"""The columns that a formula reads: which are factors, and the design at other values of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._checks import listing
from dfconf._formula import Design, Held
from dfconf._formula.encoder import Encoder, missing_rows
from dfconf._formula.factors import Factor
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError


@dataclass(frozen=True, eq=False)
class Predictors:
    """``data`` holds the rows of the fit."""

    design: Design
    encoder: Encoder
    data: pd.DataFrame

    @classmethod
    def of(cls, design: Design) -> Predictors:
        if design.encoder is None or design.frame is None or not design.nobs:
            raise InputError(
                "Means and marginal effects need a fit from a formula, on rows in memory. For "
                "others, write out the contrast in test()."
            )
        return cls(design, design.encoder, design.frame)

    @cached_property
    def names(self) -> list[str]:
        return [name for name in self.design.predictors if name in self.data]

    def column(self, name: str) -> str:
        """The column with this name, or the one that a factor such as ``C(dose)`` reads."""
        if isinstance(name, str):
            if name in self.names:
                return name
            for code in self.encoder.coding.levels:
                read = self.encoder.columns_of([code])
                if "".join(code.split()) == "".join(name.split()) and len(read) == 1:
                    return read[0]
        raise InputError(f"{name!r} is not among the predictors {listing(self.names, 12)}.")

    def levels(self, name: str) -> pd.Series | None:
        """A value of the column for each of its levels, the baseline first; None for a covariate.

        A column of two numbers counts as a factor, and so does one that is only read in bins.
        """
        column = self.data[name].reset_index(drop=True)
        readers = [c for c in self.encoder.formula.inputs if name in self.encoder.columns_of([c])]
        distinct = column.dropna().drop_duplicates().sort_values()
        for code in filter(self.encoder.coding.levels.__contains__, readers):
            codes = self._codes(code)
            is_finer = column.groupby(codes).nunique().max() == 1
            if is_finer or (readers == [code] and self.encoder.columns_of([code]) == [name]):
                firsts = column.iloc[np.unique(codes, return_index=True)[1]].drop_duplicates()
                return firsts if is_finer or column.dtype.kind in "iuf" else distinct
        return distinct if column.dtype.kind not in "iufmM" or len(distinct) <= 2 else None

    def held(self, at: Held) -> dict[str, pd.Series]:
        """The values that the user chose for some columns."""
        found = {}
        for given, value in (at or {}).items():
            name = self.column(given)
            values = pd.Series(value if pd.api.types.is_list_like(value) else [value])
            levels, dtype = self.levels(name), self.data[name].dtype
            if values.empty or values.isna().any():
                raise InputError(f"at needs a value for {name}.")
            if levels is not None and dtype.kind not in "iuf":
                if not values.isin(levels).all():
                    raise InputError(f"at must give {name} its levels: {listing(levels, 12)}.")
                values = values.astype(dtype)
            found[name] = values
        return found

    def encode(self, new: pd.DataFrame) -> FloatArray:
        """The design's columns and then the offset. A row in a cell that has no data is NaN."""
        encoder = self.encoder
        values, index = encoder.evaluate(encoder.formula.inputs, new, self.data)
        known = ~missing_rows(values.values(), len(index))
        for code, levels in encoder.coding.levels.items():
            factor = Factor.of(code, values[code], index, np.ones(len(index), dtype=bool))
            known &= np.asarray(factor.data.isin(levels))
        rows = np.full((len(index), len(self.design.names) + 1), np.nan)
        offset = encoder.offset(values, index, known)
        rows[known, :-1] = encoder.matrix(values, index, known)
        rows[known, -1] = 0.0 if offset is None else offset
        return rows

    def _codes(self, code: str) -> IntArray:
        values, index = self.encoder.evaluate([code], self.data, self.data)
        factor = Factor.of(code, values[code], index, np.ones(len(index), dtype=bool))
        return factor.codes(self.encoder.coding.levels[code])
