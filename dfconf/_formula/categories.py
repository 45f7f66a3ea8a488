"""The ways to declare a categorical in a formula: patsy's ``C``, and R's ``factor`` and its kin."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import patsy

from dfconf._checks import check_integer, listing
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError

CONTRASTS = {
    "contr_treatment": patsy.Treatment,
    "contr_SAS": patsy.Treatment(-1),
    "contr_sum": patsy.Sum,
    "contr_helmert": patsy.Helmert,
    "contr_poly": patsy.Poly,
}
_MAX_BINS = 10_000


@dataclass(frozen=True, eq=False)
class Categories:
    """A declared categorical. ``labels`` rename the levels, and ``ref`` names the baseline."""

    data: Any
    contrast: Any = None
    levels: Any = None
    labels: Any = None
    ref: Any = None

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
        names = list(map(self.names(found).get, found))
        named = [j for j, name in enumerate(names) if text_of(name) == text_of(self.ref)]
        # R counts the levels from 1 when it is given a number.
        if not isinstance(self.ref, str | bool) and self.ref in range(1, len(found) + 1):
            if named and named != [self.ref - 1]:
                raise InputError(
                    f"In {code}, {self.ref} is both a level and the position of another. Name the "
                    f'level in quotes, as ref="{self.ref}".'
                )
            named = [int(self.ref) - 1]
        if not named:
            raise InputError(
                f"{code} has no level {self.ref!r} in the rows used. It has {listing(names, 20)}."
            )
        return found[[named[0], *(j for j in range(len(found)) if j != named[0])]]


def text_of(level: Any) -> str:
    """4 and 4.0 are one level."""
    whole = isinstance(level, float) and level.is_integer()
    return str(int(level) if whole else level)


def _declared(data: Any, **given: Any) -> Categories:
    inner = data if isinstance(data, Categories) else Categories(data)
    if inner.labels is not None and given.get("levels") is not None:
        raise ValueError("give levels and labels in the same call")
    return replace(inner, **{word: value for word, value in given.items() if value is not None})


def categorical(data: Any, contrast: Any = None, levels: Any = None, ref: Any = None) -> Categories:
    """``C``. Text in place of the contrast is the name of one of R's, or else the baseline."""
    if contrast is sum:
        contrast = patsy.Sum
    elif isinstance(contrast, str) and contrast.replace(".", "_") in CONTRASTS:
        contrast = CONTRASTS[contrast.replace(".", "_")]
    elif isinstance(contrast, str | Real):
        contrast, ref = None, contrast
    return _declared(data, contrast=contrast, levels=levels, ref=ref)


def factor(
    data: Any, contrast: Any = None, levels: Any = None, labels: Any = None, ordered: bool = False
) -> Categories:
    """R's ``factor(x, levels, labels)``, which also takes the arguments of ``C``."""
    if np.ndim(contrast) == 1:
        contrast, levels, labels = None, contrast, labels if levels is None else levels
    contrast = patsy.Poly if ordered and contrast is None else contrast
    return _declared(categorical(data, contrast), levels=levels, labels=labels)


def ordered(data: Any, levels: Any = None, labels: Any = None) -> Categories:
    return factor(data, None, levels, labels, ordered=True)


def relevel(data: Any, ref: Any) -> Categories:
    return _declared(data, ref=ref)


def plain(data: Any) -> Any:
    """The values of what may be a declared categorical."""
    if not isinstance(data, Categories):
        return data
    if data.labels is not None:
        raise ValueError("a factor with labels cannot be used inside another function")
    return data.data


def interaction(*parts: Any, sep: str = ".", drop: bool = True) -> pd.Categorical:
    """A level for each combination that occurs. As in R, the first part varies fastest."""
    coded = [pd.factorize(pd.Series(plain(part)), sort=True) for part in parts]
    codes = np.column_stack([own for own, _ in coded])
    cells, inverse = np.unique(codes[:, ::-1], axis=0, return_inverse=True)
    known = (cells >= 0).all(axis=1)
    labels = [
        sep.join(text_of(levels[j]) for (_, levels), j in zip(coded, cell[::-1], strict=True))
        for cell in cells[known]
    ]
    if len(set(labels)) < len(labels):
        raise ValueError(f"two combinations get the same label with sep={sep!r}; pass another")
    places = np.where(known, np.cumsum(known) - 1, -1)
    return pd.Categorical.from_codes(places[inverse.ravel()], pd.Index(labels))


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
    x, edges = np.asarray(x, dtype=float), np.sort(np.asarray(breaks, dtype=float))
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise ValueError(f"the breaks must be two or more different numbers; got {listing(edges)}")
    codes = edges.searchsorted(x, "left" if right else "right") - 1
    if include_lowest:
        codes[x == edges[0 if right else -1]] = 0 if right else len(edges) - 2
    codes[codes == len(edges) - 1] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1)
    names = _intervals(edges, right, include_lowest, dig_lab) if labels is None else labels
    if np.shape(names) != (len(edges) - 1,):
        raise ValueError(f"labels needs a name for each of the {len(edges) - 1} intervals")
    return pd.Categorical.from_codes(codes, pd.Index(names), ordered=ordered_result)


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
