"""fixest's ``i``: a column for each level, alone or times a second variable (Bergé, 2018)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dfconf._formula.functions.categories import Categories, crossed, declare, plain
from dfconf._formula.functions.indicator_levels import Choice, Indicators, places_matching
from dfconf._formula.functions.levels import number_in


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
        merged.iloc[places_matching(members, levels)] = name if number is None else number
    return Categories(merged.to_numpy()[codes], parts=(declared,))
