"""Choosing the rows of a fit: one mask for the variables, the weights and the groups."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dfconf._checks import check_choice, listing
from dfconf._formula.data.columns import (
    Value,
    clean,
    finite_numbers,
    is_wide,
    missing_rows,
    per_row,
    refuse_rounded_ids,
)
from dfconf._formula.data.names import column_names, column_of
from dfconf._typing import BoolArray, IntArray
from dfconf.exceptions import InputError, InputWarning, warn


def one_column(name: str, given: Any, frame: pd.DataFrame) -> Any:
    """An option that has a value for each row. A list of one column's name stands for that name."""
    known, listed = column_names(frame), None
    if isinstance(given, str) and given not in known:
        listed = re.split(r"\s*[+,^]\s*", given.lstrip("~ "))
    elif isinstance(given, list | tuple) and len(given) < len(frame):
        listed = list(given)
    if listed and all(isinstance(item, str) and item in known for item in listed):
        if len(listed) == 1:
            return listed[0]
    elif np.shape(given)[1:] in ((), (1,)):
        return given
    if name not in ("groups", "strata"):
        raise InputError(f"{name} takes one column, not several.")
    raise InputError(
        f"{name} takes one column: two-way clusters are not offered. If one is nested in the "
        "other, pass the coarser. If each combination is a group of its own, pass "
        "data.groupby([...]).ngroup()."
    )


def extra_values(
    extras: Mapping[str, Any], frame: pd.DataFrame, rows: IntArray | None
) -> dict[str, Value]:
    """Weights, groups and the like, each given as a column's name or as values."""
    values = {
        name: clean(
            per_row(column_of(frame, v) if isinstance(v, str) else v, frame.index, rows, name)
        )
        for name, v in extras.items()
        if v is not None
    }
    for name, value in values.items():
        if name in ("groups", "strata") or name.startswith("|"):
            refuse_rounded_ids(value, name.lstrip("|"))
    return values


def usable_rows(
    values: Mapping[str, Value], extras: Mapping[str, Value], index: pd.Index, missing: str
) -> BoolArray:
    """Rows with nothing missing and a weight above zero."""
    named = [*values.items(), *extras.items()]
    if check_choice("missing", missing, ("drop", "raise")) == "raise":
        for name, value in named:
            if value.missing is not None and value.missing.any():
                raise InputError(
                    f"{name} is missing (NaN) in {value.missing.sum()} row(s): "
                    f"{listing(index[value.missing])}."
                )
    keep = ~missing_rows([value for _, value in named], len(index))
    if "weights" in extras:
        column = extras["weights"].data[keep]
        column = column.astype(float) if is_wide(column) else column
        weights = finite_numbers(column, "weights", index[keep])[:, 0]
        if (weights < 0).any():
            raise InputError(
                f"weights must not be negative, but are in the row(s) "
                f"{listing(index[keep][weights < 0])}."
            )
        keep[keep] = weights > 0
    return keep


def require_rows(keep: BoolArray, values: Mapping[str, Value]) -> None:
    if keep.any():
        return
    if len(keep) == 0:
        raise InputError("There are no rows: the data or the subset is empty.")
    empty = [
        name.lstrip("|")
        for name, v in values.items()
        if v.missing is not None and np.all(v.missing)
    ]
    cause = f"{listing(empty)} is always missing" if empty else "a missing value or a zero weight"
    raise InputError(f"No rows are left: all {len(keep)} were dropped ({cause}).")


def warn_of_total_row(columns: Mapping[str, pd.Series]) -> None:
    """A spreadsheet's last line of sums would be fitted as one more, very influential, row."""
    numeric = [c.to_numpy(float, na_value=np.nan) for c in columns.values() if c.dtype.kind in "if"]
    # A few small integers can add up by chance.
    if not any(len(set(values[:32].tolist())) > 5 for values in numeric):
        return
    with np.errstate(all="ignore"):
        if all(v[-1] and abs(np.nansum(v[:-1]) - v[-1]) <= 1e-6 * abs(v[-1]) for v in numeric):
            label = listing(next(iter(columns.values())).index[-1:])
            warn(
                f"The last row ({label}) is the sum of the others in every numeric column used. If "
                "it is a line of totals, leave it out.",
                InputWarning,
            )
