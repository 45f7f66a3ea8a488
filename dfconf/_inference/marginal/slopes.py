"""Average marginal effects: derivatives for a number, and differences for a factor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from dfconf._checks import check_size
from dfconf._formula import Held, PerRow
from dfconf._formula.data.columns import per_row
from dfconf._formula.encoder import gather
from dfconf._formula.factors import Factor
from dfconf._formula.language.expression import Evaluator
from dfconf._inference.marginal.contrasts import Contrasts, LinearMean
from dfconf._inference.marginal.means import MOST_ROWS
from dfconf._inference.marginal.predictors import Predictors
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError

RowGroups = PerRow | Sequence[str] | None
# Steps as shares of the column's spread. Powers of two keep polynomials of integers exact.
_STEPS = 2.0**-16, 2.0**-23, 2.0**-30
# A step that moves a column by this share of its range has crossed a jump.
_JUMP = 1e-3


def average_slopes(mean: LinearMean, name: str, by: RowGroups = None, at: Held = None) -> Contrasts:
    """The effect of a column, averaged in each group over the rows where it is estimable."""
    predictors, name = mean.predictors, mean.varied(name)
    data = predictors.data.copy()
    for other, values in predictors.held(at).items():
        if len(values) > 1:
            raise InputError(f"at takes one value of {other} here. Call slopes once for each.")
        data[other] = values.array.repeat(len(data))
    codes, groups = row_groups(predictors, by)
    count = 1 if groups is None else len(groups)
    sizes = np.bincount(codes[codes >= 0], minlength=count)
    labels, averages, notes = [], [], []
    for label, changes in _changes(predictors, name, data):
        used = np.flatnonzero(mean.estimable(changes) & (codes >= 0))
        members = sparse.csr_matrix((np.ones(len(used)), (codes[used], used)), (count, len(data)))
        counts = np.bincount(codes[used], minlength=count)
        labels.append(label)
        averages.append(members @ changes / np.where(counts, counts, np.nan)[:, None])
        notes.append([_note(*pair) for pair in zip(counts, sizes, strict=True)])
    rows = np.stack(averages, axis=1).reshape(count * len(labels), -1)
    return mean.contrasts(rows, _index(name, labels, groups), np.ravel(notes, "F").tolist())


def row_groups(predictors: Predictors, by: RowGroups) -> tuple[IntArray, pd.Index | None]:
    """Each row's group, or -1 where ``by`` is missing; and the groups' labels."""
    data = predictors.data
    if by is None:
        return np.zeros(len(data), dtype=np.intp), None
    if isinstance(by, list | tuple) and 0 < len(by) != len(data):
        keys = [_key(predictors, one) for one in by]
    else:
        keys = [_key(predictors, by)]
    grouped = pd.Series(0, range(len(data))).groupby(keys, observed=True)
    check_size("The number of groups", grouped.ngroups, MOST_ROWS, "Cut by into intervals.")
    if not grouped.ngroups:
        raise InputError("by is missing in every row of the fit.")
    return grouped.ngroup().fillna(-1).to_numpy(np.intp), grouped.size().index


def derivatives(predictors: Predictors, name: str, data: pd.DataFrame) -> FloatArray:
    """Of `Predictors.encode` with respect to a column, at each row. At a jump they are NaN."""
    fitted = predictors.data[name].astype(float)
    stencil = _Stencil(predictors, name, fitted.min(), fitted.max())
    spread = 2.0 ** np.round(np.log2(fitted.std()))
    ranges = np.append(np.ptp(predictors.design.exog, axis=0), np.inf)
    found, rough = np.empty((len(data), len(ranges))), np.arange(len(data))
    for step in spread * np.array(_STEPS):
        found[rough], rise, bend = stencil.differences(data.iloc[rough], step)
        # Shorter steps are for rows where a term bends sharply, as a logarithm does near zero.
        bent = (np.abs(bend) > 3e-5 * np.abs(rise) + 1e-9 * ranges).any(axis=1)
        rough, jumps = rough[bent], (np.abs(rise[bent]) > _JUMP * ranges).any(axis=1)
        if not len(rough):
            break
    found[rough[jumps]] = np.nan
    return found


@dataclass(frozen=True, eq=False)
class _Stencil:
    """Three-point differences that stay between ``low`` and ``high``, where a spline is defined."""

    predictors: Predictors
    name: str
    low: float
    high: float

    def differences(self, data: pd.DataFrame, step: float) -> tuple[FloatArray, ...]:
        """The derivatives, and the first and second differences."""
        x = data[self.name].to_numpy(float)
        shift = (x - step < self.low).astype(float) - (x + step > self.high)
        below, middle, above = (
            self.predictors.encode(data.assign(**{self.name: x + step * (shift + j)}))
            for j in (-1, 0, 1)
        )
        rise, bend = above - below, (above - middle) - (middle - below)
        return (rise / 2 - shift[:, None] * bend) / step, rise, bend


def _changes(
    predictors: Predictors, name: str, data: pd.DataFrame
) -> Iterator[tuple[str, FloatArray]]:
    """Each row's derivative, or its difference between each level and the baseline."""
    if (levels := predictors.levels(name)) is None:
        if data[name].dtype.kind not in "iuf":
            raise InputError(f"{name} must hold numbers or levels to have a slope.")
        changes = derivatives(predictors, name, data)
        if not np.nan_to_num(changes).any():
            raise InputError(
                f"The formula changes with {name} only in steps, so it has no slope. Compare "
                f"values with pairwise({name!r}, at={{{name!r}: [...]}})."
            )
        yield name, changes
        return
    if len(levels) < 2:
        raise InputError(f"{name} is the same in every row, so it has no effect to estimate.")

    def at_level(j: int) -> FloatArray:
        return predictors.encode(data.assign(**{name: levels.array[[j]].repeat(len(data))}))

    baseline = at_level(0)
    for j in range(1, len(levels)):
        yield f"{levels.iloc[j]} - {levels.iloc[0]}", at_level(j) - baseline


def _key(predictors: Predictors, by: PerRow) -> pd.Series:
    """A column of the fit, an expression in such columns, or a value for each row."""
    data = predictors.data
    if not isinstance(by, str):
        return per_row(by, data.index, None, "by").reset_index(drop=True)
    if by in data:
        return data[by].reset_index(drop=True)
    everywhere = np.ones(len(data), dtype=bool)
    try:
        columns, variables = gather([by], data, None, {})
    except InputError as error:
        raise InputError(
            f"{error} A fit keeps only the columns that it reads; pass another as by=data[...]."
        ) from None
    value = Evaluator(columns, data.index, variables, {}, everywhere).factor(by)
    return Factor.of(by, value, data.index, everywhere).data.rename(by).reset_index(drop=True)


def _note(used: int, size: int) -> str:
    return "" if used == size else f"over the {used} estimable rows of {size}"


def _index(name: str, labels: Sequence[str], groups: pd.Index | None) -> pd.Index:
    if groups is None:
        return pd.Index([name]) if len(labels) == 1 else pd.Index(labels, name=name)
    if len(labels) == 1:
        return groups
    keys = groups.repeat(len(labels)).to_frame(index=False)
    arrays = [*(keys.iloc[:, j] for j in range(keys.shape[1])), [*labels] * len(groups)]
    return pd.MultiIndex.from_arrays(arrays, names=[*groups.names, name])
