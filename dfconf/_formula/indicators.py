"""fixest's ``i``: a column for each level, alone or times a second variable (Bergé, 2018)."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dfconf._formula.categories import Categories, crossed, declare, plain
from dfconf._formula.levels import no_level, number_in, places_of, r_text
from dfconf._typing import BoolArray


@dataclass(frozen=True, eq=False)
class Choice:
    """Which levels of one variable get a column."""

    name: str
    ref: Any = None
    keep: Any = None

    def chosen(self, levels: Sequence[Any], code: str) -> BoolArray:
        chosen = np.ones(len(levels), dtype=bool)
        if self.keep is not None:
            chosen &= np.isin(np.arange(len(levels)), _matches(self.keep, levels, code))
        if self.ref is not None:
            chosen[[0] if self.ref is True else _matches(self.ref, levels, code)] = False
        return chosen


@dataclass(frozen=True, eq=False)
class Indicators:
    """A choice for each categorical variable of ``i``, and the name of its numeric one."""

    choices: tuple[Choice, ...]
    slope: str | None = None

    @property
    def is_factor(self) -> bool:
        """Whether it is coded like any factor, which loses its first level to an intercept."""
        return self.slope is None and all(c.ref is None and c.keep is None for c in self.choices)

    def label(self, cell: Sequence[Any]) -> str:
        parts = [f"{c.name}::{r_text(level)}" for c, level in zip(self.choices, cell, strict=True)]
        return ":".join(parts if self.slope is None else [*parts, self.slope])


def indicators(
    names: Sequence[str],
    factor_var: Any,
    var: Any = None,
    ref: Any = None,
    keep: Any = None,
    bin: Any = None,
    ref2: Any = None,
    keep2: Any = None,
    bin2: Any = None,
) -> Categories:
    """``names`` are those of the two variables, as they were typed."""
    if var is not None and not isinstance(var, Categories):
        is_column = isinstance(var, pd.Series | pd.Categorical) or (
            isinstance(var, np.ndarray) and len(var) == len(declare(factor_var).data)
        )
        if not is_column and ref is None:
            var, ref = None, var
        elif not is_column:
            raise ValueError("var must be a column")
    first, choice = _binned(factor_var, bin), Choice(names[0], ref, keep)
    second = (ref2, keep2, bin2)
    if var is None:
        if any(option is not None for option in second):
            raise ValueError("ref2, keep2 and bin2 need a second variable")
        return replace(first, indicators=Indicators((choice,)))
    numeric = not isinstance(var, Categories) and var.dtype.kind in "biuf"
    if numeric and all(option is None for option in second):
        slope = np.asarray(var, dtype=float)
        return replace(first, indicators=Indicators((choice,), names[1]), slope=slope)
    both = Indicators((choice, Choice(names[1], ref2, keep2)))
    cells = crossed([first, _binned(var, bin2)], both.label)
    return replace(cells, indicators=both)


def _binned(data: Any, bins: Any) -> Categories:
    """Each bin is a level, which stands where its first member stood."""
    declared = declare(data)
    if bins is None:
        return declared
    if not isinstance(bins, Mapping):
        raise ValueError('bin takes named sets of levels, as in bin=list("-3"=-9:-3)')
    column = pd.Series(plain(declared))
    codes, found = pd.factorize(column)
    levels = found.tolist()
    merged = pd.Series([*levels, None], dtype=object)
    for name, members in bins.items():
        number = number_in(name) if column.dtype.kind in "iuf" else None
        merged.iloc[_places(members, levels)] = name if number is None else number
    return Categories(merged.to_numpy()[codes], parts=(declared,))


def _places(wanted: Any, levels: Sequence[Any]) -> list[int]:
    """Text that starts with @ is a regular expression."""
    places = []
    for item in np.array(list(wanted) if np.ndim(wanted) else [wanted], dtype=object):
        if isinstance(item, str) and item.startswith("@"):
            places += [j for j, level in enumerate(levels) if re.search(item[1:], r_text(level))]
        else:
            places += places_of(item, levels)
    return places


def _matches(wanted: Any, levels: Sequence[Any], code: str) -> list[int]:
    """As in fixest, a list may name absent levels, so long as one is there."""
    if not (places := _places(wanted, levels)):
        raise no_level(code, np.asarray(wanted).tolist(), levels)
    return places
