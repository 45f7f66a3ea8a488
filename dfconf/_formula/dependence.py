"""Finding terms whose value for one row depends on the other rows, such as ``x.rank()``.

Any Python code can be a term, so the test is an experiment: evaluate it on some rows, then on parts
of them, and compare.
"""

from __future__ import annotations

import ast
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dfconf._formula.data.columns import Value
from dfconf._formula.factors import Factor
from dfconf._formula.language.dialect import tree
from dfconf._formula.language.expression import ACROSS_ROWS, Evaluator
from dfconf._typing import BoolArray, IntArray, State
from dfconf.exceptions import InputError

_Cells = tuple[np.ndarray, BoolArray]


def dependent_term(code: str) -> InputError:
    return InputError(
        f"{code} depends on other rows, so on new data it would not mean what it meant in the fit. "
        "Use terms that are learnt at fit, such as standardize(x), bs(x, df=4), I(x - x.mean()) or "
        "pd.cut(x, x.quantile([0, 0.5, 1]), include_lowest=True). Or make it a column, in the "
        "same way for the old rows and the new."
    )


def names_other_rows(code: str, memory: Mapping[str, State], columns: Container[str]) -> bool:
    """Whether it uses a method such as ``shift``, other than within a value that was learnt."""
    pending: list[ast.AST] = [tree(code, columns)]
    while pending:
        node = pending.pop()
        if "value" in memory.get(ast.unparse(node), ()):
            continue
        if isinstance(node, ast.Attribute) and node.attr in ACROSS_ROWS:
            return True
        pending.extend(ast.iter_child_nodes(node))
    return False


def reads_other_rows(
    evaluator: Evaluator, code: str, parts: Sequence[IntArray] | None = None
) -> bool | None:
    """Whether some rows get other values by themselves. ``None`` if the term has no value."""
    if (whole := _cells(evaluator, code)) is None:
        return None
    if not evaluator.opaque:
        return False
    for rows in _probe_subsets(evaluator) if parts is None else parts:
        part = _cells(_restricted(evaluator, rows), code)
        # Row-by-row code can fail on a single row, as np.squeeze does.
        if part is None and len(rows) <= 1:
            continue
        if part is None or (part[1] != whole[1][rows]).any() or _differ(whole, part, rows):
            return True
    return False


def reads_the_whole_series(evaluator: Evaluator, code: str) -> bool | None:
    """Whether early rows change when the late ones are cut off. Lags and windows do not."""
    if (whole := _cells(evaluator, code)) is None:
        return None
    n = len(evaluator.index)
    part = _cells(_restricted(evaluator, np.arange(2 * n // 3)), code)
    early = np.arange(n // 3)
    return part is not None and _differ(whole, (part[0][early], part[1][early]), early)


def _probe_subsets(evaluator: Evaluator) -> list[IntArray]:
    """Halves, the rows backwards, and the extremes alone, which clipping or trimming would move."""
    rows = np.arange(len(evaluator.index))
    alone = {0, len(rows) // 2, len(rows) - 1}
    for value in evaluator.columns.values():
        if value.data.dtype.kind in "if":
            order = np.argsort(np.asarray(value.data))[: np.count_nonzero(pd.notna(value.data))]
            alone |= {*order[:1].tolist(), *order[-1:].tolist()}
    return [*np.array_split(rows, 2), rows[::-1], *(np.array([row]) for row in sorted(alone))]


def _restricted(evaluator: Evaluator, rows: IntArray) -> Evaluator:
    columns = {
        name: Value(
            v.data.take(rows, axis=0), None if v.missing is None else v.missing[rows], v.single
        )
        for name, v in evaluator.columns.items()
    }
    return replace(evaluator, columns=columns, index=evaluator.index[rows])


def _cells(evaluator: Evaluator, code: str) -> _Cells | None:
    """The term's values as a matrix, and its missing rows."""
    n = len(evaluator.index)
    if not n:
        return None
    try:
        value = evaluator.factor(code)
        factor = Factor.of(code, value, evaluator.index, np.ones(n, dtype=bool))
    except InputError:
        return None
    missing = np.zeros(n, dtype=bool) if value.missing is None else value.missing
    cells = np.asarray(factor.data).reshape(n, -1)
    return cells if factor.slope is None else np.column_stack([cells, factor.slope]), missing


def _differ(whole: _Cells, part: _Cells, rows: IntArray) -> bool:
    known = ~(whole[1][rows] | part[1])
    before, after = whole[0][rows][known], part[0][known]
    if before.shape != after.shape:
        return True
    if before.dtype.kind in "bif" and after.dtype.kind in "bif":
        # Single precision may round differently in another batch.
        finite = before[np.isfinite(before)].astype(float)
        slack = 1e-6 * np.ptp(finite) if finite.size else 0.0
        return not np.allclose(
            before, after, rtol=1e-9 if slack else 1e-6, atol=slack, equal_nan=True
        )
    gaps: Any = pd.isna(before)
    return bool((gaps != pd.isna(after)).any() or (before[~gaps] != after[~gaps]).any())
