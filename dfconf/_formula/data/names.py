"""Finding a column by its name, and saying why there is none."""

from __future__ import annotations

import difflib
import keyword
import re
from collections.abc import Iterable, Sequence

import pandas as pd

from dfconf._checks import listing
from dfconf.exceptions import InputError


def labels_of(columns: Iterable[object]) -> set[str]:
    """The names by which these columns are found."""
    return {name for label in map(str, columns) for name in (label, label.strip())}


def spelled(column: object) -> str:
    """How a column is written in a formula."""
    name = str(column)
    if name.isidentifier() and not keyword.iskeyword(name):
        return name
    return f"Q({name!r})" if '"' in name or "\\" in name else f'Q("{name}")'


def unknown_name(name: str, columns: Sequence[object]) -> InputError:
    names = list(map(str, columns))
    folded = {column.strip().casefold(): column for column in names}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    unnamed = sum(column.startswith("Unnamed: ") for column in names)
    if len(names) == 1 and re.search(r"[;\t|]", names[0]):
        advice = f"The only column is {names[0]!r}: give read_csv the file's sep=."
    elif not close and (
        2 * unnamed >= len(names) > 0 or (len(names) == 1 and not names[0].isidentifier())
    ):
        advice = (
            f"The columns are {listing(names, 6)}. If the file has lines above its header, give "
            "read_csv skiprows=."
        )
    elif close:
        advice = f"Did you mean {spelled(folded[close[0]])}?"
    else:
        advice = f"The columns are {listing(names, 12)}."
    return InputError(f"There is no column {name!r}. {advice}")


def column_names(frame: pd.DataFrame) -> set[str]:
    """The names that `column_of` finds."""
    return labels_of(frame.columns) | {name for name in frame.index.names if isinstance(name, str)}


def column_of(frame: pd.DataFrame, name: str) -> pd.Series:
    """The column whose label reads ``name``, if need be without the spaces around it.

    Failing that, it is the level of the index that has this name.
    """
    labels = [label for label in frame.columns.tolist() if str(label) == name]
    labels = labels or [label for label in frame.columns if str(label).strip() == name]
    if not labels and name in frame.index.names:
        return pd.Series(frame.index.get_level_values(name), index=frame.index)
    if not labels:
        raise unknown_name(name, list(frame.columns))
    if len(labels) > 1:
        raise InputError(f"The data has {len(labels)} columns named {name!r}.")
    return frame[labels[0]]
