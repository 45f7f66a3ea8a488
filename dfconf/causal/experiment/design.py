"""From the columns of an experiment to the assignments that it could have had."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dfconf._checks import check_size, listing
from dfconf._formula import Design, codes_of
from dfconf._numerics.fixed_effects import crossed
from dfconf._typing import FloatArray, IntArray
from dfconf.causal.experiment.assignments import Assignments
from dfconf.exceptions import InputError
from dfconf.ranks import Draws

MAX_PANEL = 50_000_000


def read_assignments(
    design: Design, name: str, dose: FloatArray, covariates: Sequence[IntArray | FloatArray]
) -> Assignments:
    """Units are numbered by their labels or their content, so the order of rows does not matter."""
    extras, zeros = design.extras, np.zeros(design.nobs, dtype=np.int64)
    strata = codes_of(extras["strata"])[0] if "strata" in extras else zeros
    periods = codes_of(extras["time"])[0] if "time" in extras else zeros
    if "groups" in extras:
        units, labels = codes_of(extras["groups"])
        if len(split := _varying(strata, units, units)):
            raise InputError(
                f"Each assigned unit must lie in one stratum, but {listing(labels[split])} of "
                "groups lie in several. If labels restart in each stratum, give each unit its own."
            )
        cells = crossed(units, periods)
        if len(split := _varying(dose, cells, units)):
            raise InputError(
                f"{name} varies within {listing(labels[split])} of groups"
                + (
                    " in a single period. Each unit has one treatment in each period of time=."
                    if "time" in extras
                    else ", which are the units that were assigned. In a panel, name the periods "
                    "with time=. If rows were assigned within these groups, pass them as strata=."
                )
            )
        order = np.lexsort((units, strata))
        first = np.diff(units[order], prepend=-1) != 0
    elif "time" in extras:
        raise InputError("time needs groups: the units whose paths of treatment are reassigned.")
    else:
        order = np.lexsort((design.endog, dose, *covariates, strata))
        first = np.ones(design.nobs, dtype=bool)
    units = np.empty(design.nobs, dtype=np.int64)
    units[order] = np.cumsum(first) - 1

    shape = int(first.sum()), int(periods.max()) + 1
    check_size("Units × periods", shape[0] * shape[1], MAX_PANEL, "Use coarser periods.")
    table = np.full(shape, np.nan)
    table[units, periods] = dose
    filled = int(np.isnan(table).any(axis=1).sum())
    if filled:
        _complete(table, extras["time"])
    if shape[1] == 1:
        paths, observed = np.unique(table[:, 0], return_inverse=True)
    else:
        paths, observed = np.unique(table, axis=0, return_inverse=True)
    found = Assignments(
        paths.reshape(-1, shape[1]), observed.ravel(), strata[order][first], units, periods, filled
    )
    if found.count == 1:
        if "strata" in extras:
            raise InputError(
                f"{name} is the same for all units within each stratum, so no other assignment was "
                "possible. If whole strata were assigned, pass them as groups=."
            )
        raise InputError(f"{name} is the same for all units, so no other assignment was possible.")
    return found


def _varying(values: FloatArray | IntArray, cells: IntArray, units: IntArray) -> IntArray:
    """The units that have a cell with more than one value."""
    one = np.empty(cells.max() + 1, dtype=values.dtype)
    one[cells] = values
    return np.unique(units[one[cells] != values])


def _complete(table: FloatArray, time: pd.Series) -> None:
    """Fill each gap from the commonest whole path that fits, or else from the period before."""
    partial = np.isnan(table.sum(axis=1))
    whole, counts = np.unique(table[~partial], axis=0, return_counts=True)
    for path in whole[np.argsort(-counts, kind="stable")]:
        rows = np.flatnonzero(partial)
        fits = rows[((table[rows] == path) | np.isnan(table[rows])).all(axis=1)]
        table[fits], partial[fits] = path, False
    rest = pd.DataFrame(table[partial])
    unordered = isinstance(time.iloc[0], str) and not getattr(time.dtype, "ordered", False)
    if unordered and (rest.min(axis=1) < rest.max(axis=1)).any():
        raise InputError(
            "A unit whose treatment changes has no row in some periods, and time is text, whose "
            "order is unknown. Give time as numbers, dates or an ordered Categorical."
        )
    table[partial] = rest.ffill(axis=1).bfill(axis=1).to_numpy()


def refuse_assigned_controls(
    assignments: Assignments,
    controls: Mapping[str, FloatArray],
    removed: Callable[[FloatArray], FloatArray],
) -> None:
    """A control such as "ever treated" would have been different under another assignment.

    It does no harm if the controls, which ``removed`` takes out, explain those versions too.
    """
    if assignments.paths.shape[1] == 1 or np.bincount(assignments.observed).max() < 3:
        return
    cells = assignments.observed[assignments.units], assignments.periods
    for name, values in controls.items():
        table = np.full_like(assignments.paths, np.nan)
        table[cells] = values
        if (table[cells] != values).any():
            continue
        if not len(_varying(values, assignments.periods, assignments.units)):
            continue
        table = pd.DataFrame(table).ffill(axis=1).bfill(axis=1).to_numpy()
        for other in assignments.drawn(Draws(0), slice(1, 9)):
            version = replace(assignments, paths=table).column(other)
            if np.linalg.norm(removed(version)) > 1e-6 * np.linalg.norm(version):
                raise InputError(
                    f"{name} follows from which units were treated, so it cannot be held fixed "
                    "while they are reassigned. Absorb the units instead: "
                    "y ~ treated | unit + period."
                )
