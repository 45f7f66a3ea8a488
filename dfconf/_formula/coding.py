"""From factors to the columns of a design matrix. patsy chooses the contrasts and the names."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd
import patsy

from dfconf._checks import check_size, listing
from dfconf._formula.factors import Factor
from dfconf._formula.functions.contrasts import for_levels
from dfconf._formula.limits import MAX_CELLS, MAX_COLUMNS
from dfconf._typing import BoolArray, FloatArray, State
from dfconf.exceptions import InputError

MAX_LEVELS = 2500
_ID_LEVELS = 1000
_CELLS_AT_ONCE, _ROWS_AT_ONCE = 4_000_000, 8192
_WHOLE_BASIS = re.compile(r"(patsy\.)?(cr|cc|te)\(")
_REMEDY = "Use fewer columns; a factor gives one for each of its levels."


@dataclass(frozen=True, eq=False)
class Coding:
    """Column names, each term's range of columns, and the recipe for the columns.

    A block is a run of columns: the row-wise product of its factors, each given by its code and
    its contrast matrix (``None`` for numbers). The ``trimmed`` factors are splines that lose their
    first column, because the constant in their span is already in the model. The matrix of an
    ``i(...)`` has a row for each of its ``levels``, which is zero for a reference.
    """

    names: tuple[str, ...]
    terms: dict[str, tuple[int, int]]
    levels: dict[str, pd.Index]
    blocks: list[list[tuple[str, FloatArray | None]]]
    trimmed: Sequence[str] = ()

    @classmethod
    def choose(
        cls,
        terms: Sequence[Sequence[str]],
        factors: Mapping[str, Factor],
        rows: int = 0,
        max_levels: int = MAX_LEVELS,
        trim: bool = True,
    ) -> Coding:
        """Columns are counted before any is built, for a design of so many ``rows``."""
        levels = {
            code: factor.levels() for code, factor in factors.items() if not factor.is_numeric
        }
        for code, found in levels.items():
            if len(found) == 1 and not _picks_columns(factors[code]):
                raise InputError(
                    f"{code} has only the level {listing(found)} in the rows used, so it has no "
                    "effect to estimate. Drop it from the formula."
                )
            if factors[code].declared is None and _ID_LEVELS < len(found) > rows / 2 > 0:
                raise InputError(
                    f"{code} has {len(found):,} levels in {rows:,} rows, so it looks like an id or "
                    f"a name. Drop it; if a column for each is meant, write C({code})."
                )
            check_size(
                f"The number of levels of {code}", len(found), max_levels,
                "Each would be a column. Drop it from the formula, or merge its rare levels.",
            )  # fmt: skip
        widths = {code: int(np.prod(factor.data.shape[1:])) for code, factor in factors.items()}
        widths |= {code: len(found) for code, found in levels.items()}
        indicated = {c: f.indicator_columns(levels[c]) for c, f in factors.items() if f.indicators}
        picked = {c: chosen for c, (_, chosen) in indicated.items() if _picks_columns(factors[c])}
        for code, chosen in picked.items():
            widths[code] = int(chosen.sum())
            if not widths[code]:
                raise InputError(f"{code} leaves no level to estimate.")
        contrasted = levels.keys() - picked.keys()
        trimmed = [code for code in factors if trim and _repeats_constant(factors[code], terms)]
        widths |= {code: widths[code] - 1 for code in trimmed}
        for term in terms:
            width = math.prod(widths[code] for code in term)
            check_size(f"The number of columns for {':'.join(term)}", width, MAX_COLUMNS, _REMEDY)
        fewest = sum(
            math.prod(widths[code] - (code in contrasted) for code in term) for term in terms
        )
        check_size("Rows × columns of the design", rows * fewest, MAX_CELLS, _REMEDY)

        # One stand-in row is all that patsy needs to see.
        sample: dict[str, Any] = {code: np.zeros((1, widths[code])) for code in factors}
        for code in filter(contrasted.__contains__, levels):
            declared, labels = factors[code].declared, factors[code].labels(levels[code])
            contrast = for_levels(declared.contrast, labels, code) if declared else None
            if code in indicated:
                contrast, labels = None, list(range(len(labels)))
            sample[code] = patsy.builtins.C(labels[:1], contrast, labels)
        lookups = [patsy.Term([patsy.LookupFactor(code) for code in term]) for term in terms]
        try:
            (info,) = patsy.design_matrix_builders([lookups], lambda: iter([sample]), 0)
        except InputError:
            raise
        except (patsy.PatsyError, ValueError, AssertionError) as error:
            cause = getattr(error, "message", None) or "a contrast does not fit its levels"
            raise InputError(f"Cannot code {listing(levels)}: {cause}.") from None
        selections = {code: _selection(chosen) for code, chosen in picked.items()}
        blocks = []
        for subterm in chain.from_iterable(info.term_codings.values()):
            matrices = {f.name(): coded.matrix for f, coded in subterm.contrast_matrices.items()}
            blocks.append(
                [(f.name(), (selections | matrices).get(f.name())) for f in subterm.factors]
            )
        names = info.column_names
        for code, (own, chosen) in indicated.items():
            names = _renamed(names, code, list(compress(own, chosen)))
        if repeated := [name for name, count in Counter(names).items() if count > 1 and indicated]:
            raise InputError(f"The formula gives the column(s) {listing(repeated)} twice.")
        spans = {name: (span.start, span.stop) for name, span in info.term_name_slices.items()}
        return cls(tuple(names), spans, levels, blocks, trimmed)

    def matrix(self, factors: Mapping[str, Factor], n: int) -> FloatArray:
        check_size("Rows × columns of the design", n * len(self.names), MAX_CELLS, _REMEDY)
        numeric = {code: factor for code, factor in factors.items() if code not in self.levels}
        values: dict[str, Any] = {
            code: factor.numbers(check=False)
            if code in numeric
            else factor.codes(self.levels[code])
            for code, factor in factors.items()
        }
        values |= {code: values[code][:, 1:] for code in self.trimmed}
        exog = np.empty((n, len(self.names)), order="F")
        slopes = {
            code: Factor(code, factor.slope, factor.index).numbers()
            for code, factor in factors.items()
            if factor.slope is not None
        }
        # A few rows at a time, so that they stay in the cache, and no product takes much memory.
        step = min(max(_CELLS_AT_ONCE // max(len(self.names), 1), 1), _ROWS_AT_ONCE)
        for first in range(0, n, step):
            rows = slice(first, first + step)
            for code, factor in numeric.items():
                if not np.isfinite(values[code][rows]).all():
                    factor.numbers()  # Raises, and names all the rows.
            self._fill(exog[rows], *({c: v[rows] for c, v in d.items()} for d in (values, slopes)))
        return exog

    def _fill(
        self, exog: FloatArray, values: Mapping[str, Any], slopes: Mapping[str, FloatArray]
    ) -> None:
        start, n = 0, len(exog)
        for block in self.blocks:
            parts = [values[code] if rows is None else rows[values[code]] for code, rows in block]
            parts += [slopes[code] for code, _ in block if code in slopes]
            columns = parts[0] if parts else np.ones((n, 1))
            for part in parts[1:]:
                # As in patsy's names, the first factor varies fastest.
                width = part.shape[1] * columns.shape[1]
                columns = (part[:, :, None] * columns[:, None, :]).reshape(n, width)
            if start + columns.shape[1] <= exog.shape[1]:
                exog[:, start : start + columns.shape[1]] = columns
            start += columns.shape[1]
        if start != len(self.names):
            raise InputError("A matrix in the formula has another width than it had in the fit.")

    def to_state(self) -> State:
        return {
            "names": self.names,
            "terms": self.terms,
            "levels": self.levels,
            "blocks": self.blocks,
            "trimmed": self.trimmed,
        }


def _picks_columns(factor: Factor) -> bool:
    """Whether it names its own columns, whatever else is in the model. patsy sees it as numbers."""
    return factor.indicators is not None and not factor.indicators.is_factor


def _selection(chosen: BoolArray) -> FloatArray:
    return (np.arange(len(chosen))[:, None] == np.flatnonzero(chosen)).astype(float)


def _renamed(names: Sequence[str], code: str, own: Sequence[str]) -> list[str]:
    """The names of columns, with a factor's ``own`` in place of those that patsy numbered."""
    numbered = re.compile(rf"(?<![^:]){re.escape(code)}(?:\[(?:T\.)?(\d+)\])?(?![^:])")
    return [numbered.sub(lambda match: own[int(match[1] or 0)], name) for name in names]


def _repeats_constant(factor: Factor, terms: Sequence[Sequence[str]]) -> bool:
    """Whether a spline's columns add up to one, and each of its terms is also there without it."""
    if not (_WHOLE_BASIS.match(factor.code) and factor.is_numeric and factor.data.ndim == 2):
        return False
    present = set(map(frozenset, terms))
    nested = all(term - {factor.code} in present for term in present)
    return nested and factor.data.shape[1] > 1 and np.allclose(factor.data.sum(axis=1), 1)
