"""Warning of a label that the data spell in two ways."""

import ast
from collections.abc import Mapping, Sequence

import pandas as pd

from dfconf._formula.data.columns import (
    warn_of_odd_labels,
)
from dfconf._formula.language.dialect import tree
from dfconf._formula.language.syntax import quoted_name


def warn_of_respelt_labels(
    codes: Sequence[str], columns: Mapping[str, pd.Series], extras: Mapping[str, pd.Series]
) -> None:
    """One label in two spellings would split a cluster or an effect, or fail a comparison.

    A term's own levels are checked where they are coded.
    """
    compared = {name: columns[name] for code in codes for name in _compared(code, columns)}
    beside = {name.lstrip("|"): column for name, column in extras.items()}
    for name, column in (compared | beside).items():
        if column.dtype == object:
            warn_of_odd_labels(pd.Index(column.dropna().unique(), tupleize_cols=False), name)


def _compared(code: str, columns: Mapping[str, pd.Series]) -> list[str]:
    """The columns whose values, as they stand, are compared with something."""
    found: list[ast.expr] = []
    for node in () if code.isidentifier() else ast.walk(tree(code, columns)):
        match node:
            case ast.Compare(left, _, others):
                found += [left, *others]
            case ast.Call(ast.Name(id="is_in"), [column, *_]) | ast.Call(
                ast.Attribute(column, "isin" | "eq" | "ne")
            ):
                found.append(column)
    names = (quoted_name(n) if isinstance(n, ast.Call) else getattr(n, "id", None) for n in found)
    return [name for name in names if name is not None and name in columns]
