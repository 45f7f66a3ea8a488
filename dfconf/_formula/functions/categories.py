"""The ways to declare a categorical in a formula: patsy's ``C``, and R's ``factor`` and its kin."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from dfconf._checks import check_integer, listing
from dfconf._formula.functions.contrasts import CONTRASTS, RContrast
from dfconf._formula.functions.indicator_levels import Indicators
from dfconf._formula.functions.levels import no_level, places_of, r_text, reference_place, text_of
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError

_MAX_BINS = 10_000


@dataclass(frozen=True, eq=False)
class Categories:
    """A declared categorical.

    Attributes
    ----------
    labels, ref
        New names for the levels, and the baseline.
    counted
        Whether a number in ``ref`` is a position, as in R's ``relevel``.
    parts
        The categoricals that this one is made of. They order its levels, the first slowest.
    indicators, slope
        For ``i``: the columns to make, and the numbers that multiply them.
    """

    data: Any
    contrast: Any = None
    levels: Any = None
    labels: Any = None
    ref: Any = None
    counted: bool = False
    ordered: bool = False
    parts: tuple[Categories, ...] = ()
    indicators: Indicators | None = None
    slope: FloatArray | None = None

    def names(self, found: pd.Index) -> dict[Any, Any]:
        """The label of each level. ``found`` are those that occur, in their own order."""
        levels = list(found if self.levels is None else self.levels)
        labels = levels if self.labels is None else list(self.labels)
        if self.labels is not None and not len(levels) == len(set(labels)) == len(labels):
            raise InputError(
                f"labels needs a different name for each of the levels {listing(levels, 12)}."
            )
        return dict(zip(levels, labels, strict=True))

    def baseline_first(self, found: pd.Index, code: str) -> pd.Index:
        if self.ref is None:
            return found
        place = self._baseline(list(map(self.names(found).get, found)), code)
        return found[[place, *(j for j in range(len(found)) if j != place)]]

    def _baseline(self, names: list[Any], code: str) -> int:
        if not self.counted:
            return reference_place(self.ref, names, code, first=1)
        named = places_of(self.ref, names)
        if not isinstance(self.ref, str | bool) and self.ref in range(1, len(names) + 1):
            if named and named != [self.ref - 1]:
                raise InputError(
                    f"In {code}, {self.ref} is both a level and the position of another. Name the "
                    f'level in quotes, as ref="{self.ref}".'
                )
            return int(self.ref) - 1
        if not named:
            raise no_level(code, self.ref, names)
        return named[0]


def declare(data: Any, **given: Any) -> Categories:
    inner = data if isinstance(data, Categories) else Categories(data)
    if inner.indicators:
        raise ValueError("i() cannot be used inside another function")
    if given.get("levels") is not None:
        if inner.labels is not None:
            raise ValueError("give levels and labels in the same call")
        inner = replace(inner, ref=None)
    return replace(inner, **{word: value for word, value in given.items() if value is not None})


def categorical(
    data: Any,
    contrast: Any = None,
    levels: Any = None,
    ref: Any = None,
    *,
    contr: Any = None,
    base: Any = None,
) -> Categories:
    """``C``. Text in place of the contrast is the name of one of R's, or else the baseline."""
    contrast = contr if contrast is None else contrast
    if contrast is sum:
        contrast = CONTRASTS["contr_sum"]
    elif isinstance(contrast, str) and contrast.replace(".", "_") in CONTRASTS:
        contrast = CONTRASTS[contrast.replace(".", "_")]
    elif isinstance(contrast, str | Real):
        contrast, ref = None, contrast
    if isinstance(levels, Real):
        raise ValueError("the argument how.many is not supported")
    if base is not None:
        if not isinstance(contrast, RContrast | None):
            raise ValueError("the argument base goes with contr.treatment")
        contrast = (contrast or CONTRASTS["contr_treatment"])(base=base)
    counted = None if ref is None else False
    return declare(data, contrast=contrast, levels=levels, ref=ref, counted=counted)


def factor(
    x: Any, contrast: Any = None, levels: Any = None, labels: Any = None, ordered: bool = False
) -> Categories:
    """R's ``factor(x, levels, labels)``, which also takes the arguments of ``C``."""
    if np.ndim(contrast) == 1:
        if levels is not None and labels is not None:
            raise ValueError("the argument exclude is not supported")
        contrast, levels, labels = None, contrast, labels if levels is None else levels
    contrast = CONTRASTS["contr_poly"] if ordered and contrast is None else contrast
    return declare(categorical(x, contrast), levels=levels, labels=labels, ordered=ordered or None)


def ordered(x: Any, levels: Any = None, labels: Any = None) -> Categories:
    return factor(x, None, levels, labels, ordered=True)


def relevel(x: Any, ref: Any) -> Categories:
    return declare(x, ref=ref, counted=True)


def as_character(x: Any) -> Categories:
    """Its levels sort as text, so that 10 comes before 2."""
    return crossed([x], lambda cell: r_text(cell[0]), keep_order=False)


def plain(data: Any) -> Any:
    """The values of what may be a declared categorical, under their labels."""
    if not isinstance(data, Categories):
        return data
    if declare(data).levels is None:
        if data.labels is not None:
            raise ValueError("inside another function, a factor with labels needs its levels too")
        return data.data
    names, column = data.names(pd.Index([])), pd.Series(data.data)
    codes = pd.Index(list(names), dtype=object).get_indexer(column.astype(object))
    values = pd.Categorical.from_codes(codes, pd.Index(list(names.values())), data.ordered)
    return pd.Series(values, index=column.index) if isinstance(data.data, pd.Series) else values


def crossed(
    parts: Sequence[Any], label: Callable[[Sequence[Any]], str], keep_order: bool = True
) -> Categories:
    """A level for each combination that occurs, with the first part varying slowest."""
    columns = [pd.Series(plain(part)) for part in parts]
    coded = [pd.factorize(column) for column in columns]
    levels = [found.tolist() for _, found in coded]
    cells, inverse = np.unique(np.column_stack([c for c, _ in coded]), axis=0, return_inverse=True)
    labels = [
        label([own[j] for own, j in zip(levels, cell, strict=True)]) if min(cell) >= 0 else None
        for cell in cells.tolist()
    ]
    if keep_order and pd.Series(labels).dropna().duplicated().any():
        raise ValueError("two combinations get the same label; pass another sep")
    data = np.array(labels, dtype=object)[inverse.ravel()]
    return Categories(data, parts=tuple(map(declare, parts)) if keep_order else ())


def interaction(
    *parts: Any, sep: str = ".", drop: bool = True, lex_order: bool = False
) -> Categories:
    """As in R, the first part varies fastest. A model never has a column for an empty cell."""
    step = 1 if lex_order else -1
    return crossed(parts[::step], lambda cell: sep.join(map(text_of, cell[::step])))


def equal_breaks(x: FloatArray, count: Any) -> FloatArray:
    """R's: equal steps over the range, with the ends moved out by a thousandth of it."""
    breaks = np.linspace(x.min(), x.max(), check_integer("breaks", count, 2, _MAX_BINS) + 1)
    breaks[[0, -1]] += np.array([-1, 1]) * np.ptp(x) / 1000
    return breaks


def cut(
    x: Any,
    breaks: Any,
    labels: Sequence[Any] | bool | None = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Any:
    """R's ``cut``. A value outside the breaks is missing."""
    edges = np.sort(np.asarray(breaks, dtype=float))
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise ValueError(f"the breaks must be two or more different numbers; got {listing(edges)}")
    precision = np.float32 if getattr(x, "dtype", None) == np.float32 else np.float64
    x, limits = np.asarray(x, dtype=precision), edges.astype(precision)
    codes = limits.searchsorted(x, "left" if right else "right") - 1
    if include_lowest:
        codes[x == limits[0 if right else -1]] = 0 if right else len(edges) - 2
    codes[codes == len(edges) - 1] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1)
    names = _intervals(edges, right, include_lowest, dig_lab) if labels is None else labels
    if np.shape(names) != (len(edges) - 1,):
        raise ValueError(f"labels needs a name for each of the {len(edges) - 1} intervals")
    # Intervals that share a label are one level.
    merged, distinct = pd.factorize(pd.Index(names))
    return pd.Categorical.from_codes(np.append(merged, -1)[codes], distinct, ordered=ordered_result)


def _intervals(edges: FloatArray, right: bool, closed: bool, least_digits: int) -> list[str]:
    for digits in range(least_digits, 18):
        ends = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(ends)) == len(ends):
            break
    form = "({},{}]" if right else "[{},{})"
    names = list(map(form.format, ends[:-1], ends[1:]))
    if closed:
        end = 0 if right else -1
        names[end] = f"[{names[end][1:-1]}]"
    return names
