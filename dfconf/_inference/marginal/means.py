"""Estimated marginal means (Searle, Speed and Milliken, 1980) and their differences."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from dfconf._checks import check_size, listing
from dfconf._formula import Held
from dfconf._formula.limits import MAX_CELLS
from dfconf._inference.marginal.contrasts import Contrasts, LinearMean
from dfconf._inference.marginal.predictors import Predictors
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError

By = str | Sequence[str] | None
MOST_ROWS = 2000
# A covariate with no more distinct values than this gets a mean at each.
_FEW_VALUES = 12


def marginal_means(mean: LinearMean, name: str, by: By = None, at: Held = None) -> Contrasts:
    """The mean at each level of a factor, within each level of ``by``."""
    if mean.panel and mean.panel.levels:
        raise InputError(
            "A mean would need intervals for the absorbed effects, which have too few rows each. "
            "Use pairwise, where they cancel, or write them as C(...) terms in place of |."
        )
    rows, shown = _reference_rows(mean, name, by, at)
    return mean.contrasts(rows, _product(shown))


def pairwise_differences(
    mean: LinearMean, name: str, control: object = None, by: By = None, at: Held = None
) -> Contrasts:
    """Each later level's mean less each earlier one's, or less that of the ``control``."""
    rows, shown = _reference_rows(mean, name, by, at)
    name, values = shown.popitem()
    levels = values.tolist()
    if len(levels) < 2:
        raise InputError(f"pairwise needs two or more levels of {name}.")
    if control is None:
        pairs = list(combinations(range(len(levels)), 2))
    elif control in levels:
        pairs = [(levels.index(control), j) for j in range(len(levels)) if levels[j] != control]
    else:
        raise InputError(f"control={control!r} is not a level of {name}: {listing(levels, 12)}.")
    rows = rows.reshape(-1, len(levels), rows.shape[1])
    check_size("The number of pairs", len(rows) * len(pairs), MOST_ROWS, "Name a control.")
    earlier, later = np.transpose(pairs)
    shown[name] = pd.Series([f"{levels[j]} - {levels[i]}" for i, j in pairs])
    differences = (rows[:, later] - rows[:, earlier]).reshape(-1, rows.shape[2])
    return mean.contrasts(differences, _product(shown))


def _product(values: Mapping[str, pd.Series]) -> pd.Index:
    index = pd.MultiIndex.from_product([v.tolist() for v in values.values()], names=list(values))
    return index if len(values) > 1 else index.get_level_values(0)


def _reference_rows(
    mean: LinearMean, name: str, by: By, at: Held
) -> tuple[FloatArray, dict[str, pd.Series]]:
    """A row for each combination of the shown columns, with the last fastest; and their values."""
    predictors = mean.predictors
    within = [by] if isinstance(by, str) else [] if by is None else list(by)
    names = [*map(predictors.column, within), mean.varied(name)]
    if len(set(names)) < len(names):
        raise InputError(f"by repeats a column among {listing(names)}.")
    values = predictors.held(at)
    for other in predictors.names:
        if other not in values:
            values[other] = _default_values(predictors, other, other in names)
    count = math.prod(len(values[own]) for own in names)
    check_size("The number of means", count, MOST_ROWS, "Choose some levels with at=.")

    # Each term is averaged over its own factors only, as the grid of all may be huge.
    encoder, width = predictors.encoder, len(mean.design.names)
    spans = [
        (t, range(*mean.design.terms[":".join(t) or "Intercept"])) for t in encoder.formula.terms
    ]
    places: dict[tuple[str, ...], list[int]] = {}
    for codes, span in [*spans, (encoder.formula.offsets, range(width, width + 1))]:
        read = (c for c in encoder.columns_of(codes) if c in values and c not in names)
        places.setdefault(tuple(c for c in read if len(values[c]) > 1), []).extend(span)
    rows = np.empty((count, width + 1))
    for averaged, columns in places.items():
        encoded = predictors.encode(_grid(values, [*names, *averaged], width))
        rows[:, columns] = encoded.reshape(count, -1, width + 1).mean(axis=1)[:, columns]
    return rows, {own: values[own] for own in names}


def _default_values(predictors: Predictors, name: str, is_shown: bool) -> pd.Series:
    if (levels := predictors.levels(name)) is not None:
        return levels
    column = predictors.data[name].dropna()
    if not is_shown:
        return pd.Series([(column.astype(float) if column.dtype.kind == "f" else column).mean()])
    if column.nunique() > _FEW_VALUES:
        raise InputError(
            f"{name} is a number with {column.nunique()} values. Choose some, as in "
            f"at={{{name!r}: [{column.min()}, {column.max()}]}}, or use slopes({name!r})."
        )
    return column.drop_duplicates().sort_values()


def _grid(values: Mapping[str, pd.Series], varied: Sequence[str], width: int) -> pd.DataFrame:
    """Every combination of the ``varied`` columns. The others stay at their first value."""
    shape = [len(values[name]) for name in varied]
    size = math.prod(shape)
    check_size("Rows × columns of the grid", size * width, MAX_CELLS, "Choose levels with at=.")
    places = dict(zip(varied, np.indices(shape).reshape(len(shape), -1), strict=True))
    first = np.zeros(size, dtype=int)
    return pd.DataFrame(
        {c: own.iloc[places.get(c, first)].reset_index(drop=True) for c, own in values.items()}
    )
