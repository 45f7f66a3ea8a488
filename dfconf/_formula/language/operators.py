"""Arithmetic, comparisons and logic on columns, with R's rules for missing values."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from dfconf._formula.data.columns import (
    Value,
)
from dfconf._formula.functions.categories import Categories
from dfconf._formula.language.operands import (
    has_rows,
    kind_of,
    refuse_text,
    union,
    without_categories,
)
from dfconf.exceptions import InputError

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
    ast.Pow: operator.pow, ast.BitAnd: operator.and_, ast.BitOr: operator.or_,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip


def checked_operands(node: ast.expr, op: ast.AST, operands: list[Value], n: int) -> list[Value]:
    """The operands as the operator should see them. Those it would misread are refused."""
    logical = isinstance(op, ast.BitAnd | ast.BitOr | ast.Invert)
    if logical and not all(kind_of(v.data) == "b" or isinstance(v.data, bool) for v in operands):
        raise InputError(
            f"In {ast.unparse(node)}, &, | and ~ need conditions, as in "
            "I((x > 0) & (z == 1)). For fixed effects add C(g); for clusters pass groups=."
        )
    if isinstance(node, ast.Compare):
        operands = list(map(without_categories, operands))
    if any(isinstance(v.data, Categories) for v in operands):
        raise InputError(f"In {ast.unparse(node)}, use the column itself, without C or factor.")
    if not any(isinstance(v.data, str) for v in operands):
        refuse_text(operands)
        if any(isinstance(v.data, bool) for v in operands) and any(
            kind_of(v.data) == "O" and any(isinstance(x, str) for x in v.data) for v in operands
        ):
            raise InputError(
                f"{ast.unparse(node)} compares text with True or False. Put the label in "
                "quotes, or give read_csv skipinitialspace=True or the file's true_values=."
            )
    elif any(has_rows(v.data, n) and kind_of(v.data) in ("b", "i", "f") for v in operands):
        raise InputError(f"{ast.unparse(node)} mixes numbers and text. Leave out the quotes.")
    if not logical and not isinstance(node, ast.Compare):
        # NumPy adds booleans as "or"; a formula counts them.
        operands = [
            Value(v.data.astype(np.int64), v.missing) if kind_of(v.data) == "b" else v
            for v in operands
        ]
    return operands


def three_valued(op: ast.BitAnd | ast.BitOr, result: Value, left: Value, right: Value) -> Value:
    """One known side can settle the answer: False for &, True for |."""
    if result.missing is None or left.missing is None or right.missing is None:
        return result
    settles = isinstance(op, ast.BitOr)
    by_left = (np.asarray(left.data) == settles) & ~left.missing
    by_right = (np.asarray(right.data) == settles) & ~right.missing
    return Value(result.data, result.missing & ~(by_left | by_right))


def if_else(test: Value, *branches: Value, plain_comparisons: bool) -> Value:
    """``ifelse``: a row is missing only if its test is, or the branch that it takes."""
    if kind_of(test.data) == "O":
        raise ValueError("the test must be a condition")
    absent = [v.missing is None and bool(np.all(pd.isna(v.data))) for v in branches]
    masks = [
        gone if v.missing is None else v.missing for v, gone in zip(branches, absent, strict=True)
    ]
    values = [v.with_gaps() if kind_of(v.data) == "f" else v.data for v in branches]
    # NA would turn the other branch's integers or booleans into floats.
    if absent.count(True) == 1 and not plain_comparisons:
        values = [values[absent.index(False)]] * 2
    chosen = np.where(test.data, *values)
    missing = union([test.missing, *(v.missing for v in branches)])
    if missing is None:
        return Value(chosen[()])
    missing = np.broadcast_to(np.where(test.data, *masks), missing.shape)
    return Value(chosen, union([test.missing, missing.copy()]))


def without_overflow(function: Callable[..., Any], values: list[Any], n: int) -> Any:
    """Integer arithmetic wraps around in silence, so it is checked against floats."""
    integers = [has_rows(v, n) and kind_of(v) in ("i", "u") for v in values]
    rounded: Any = None
    if any(integers):
        with suppress(Exception):
            floats = [v.astype(float) if i else v for v, i in zip(values, integers, strict=True)]
            rounded = function(*floats)
    if kind_of(rounded) != "f":
        return function(*values)
    with suppress(ValueError, OverflowError):
        exact = function(*values)
        # Past 2^53 it is the floats that lose the last digits.
        long = any(i and np.abs(v).max() > 2**53 for v, i in zip(values, integers, strict=True))
        # A remainder is exact, although of a long id the floats' is far from it.
        if function is operator.mod and long:
            return exact
        if np.allclose(
            np.asarray(exact, float), rounded, rtol=1e-9, atol=1e4 * long, equal_nan=True
        ):
            return exact
    return rounded
