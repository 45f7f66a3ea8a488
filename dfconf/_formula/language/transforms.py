"""Terms that learn from the rows of the fit: scaling, polynomials, splines and bins."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import patsy

from dfconf._formula.data.columns import (
    Value,
)
from dfconf._formula.functions import categories
from dfconf._formula.functions import namespace as functions
from dfconf._formula.functions.kernel_basis import KernelBasis
from dfconf._formula.functions.polynomials import Powers
from dfconf._formula.functions.splines import ExtendedBS, NaturalSpline, check_basis_size
from dfconf._formula.language.environment import snapshot
from dfconf._formula.language.operands import (
    refuse_text,
    union,
)
from dfconf._typing import BoolArray, FloatArray, State


@dataclass(eq=False)
class Transforms:
    """Learns from the rows ``learn_from`` into ``memory``; without any, applies what is there."""

    n: int
    memory: dict[str, State]
    learn_from: BoolArray | None
    trained: dict[str, Any]

    def usable(self, operands: Sequence[Value]) -> BoolArray:
        usable = np.ones(self.n, dtype=bool)
        for value in operands:
            if value.missing is not None:
                refuse_text([value])
                numbers = np.asarray(value.data, dtype=float)
                usable &= ~value.missing & np.isfinite(numbers.T).reshape(-1, len(usable)).all(0)
        return usable

    def count_to_breaks(self, key: str, operands: list[Value], keywords: list[str]) -> None:
        """In ``cut(x, 3)``, put the breaks that were learnt in place of their number."""
        if "x" in keywords[1:]:
            raise ValueError("give x first")
        at = keywords.index("breaks") - len(keywords) if "breaks" in keywords else 1
        refuse_text(operands[:1])
        if len(operands) < 2 or np.ndim(operands[at].data):
            return
        key = f"the breaks of {key}"
        if self.learn_from is not None:
            x = np.asarray(operands[0].data, float)[self.learn_from & self.usable(operands[:1])]
            self.memory[key] = {"value": categories.equal_breaks(x, operands[at].data)}
        operands[at] = Value(self.memory[key]["value"])

    def polynomial(self, key: str, asked: Powers, missing: BoolArray | None) -> FloatArray:
        """The moments are kept apart: whether they matter decides a conformal guarantee."""
        if asked.raw:
            return asked.plain()
        if self.learn_from is not None:
            x = asked.x[self.learn_from & self.usable([Value(asked.x, missing)])]
            self.memory[key] = moments = functions.moments_of(x)
            learnt = asked.recurrence(functions.standardize(moments, x))
            self.memory[f"the basis of {key}"] = {**learnt, "fixed": True}
        standard = functions.standardize(self.memory[key], asked.x)
        return asked.orthonormal(standard, self.memory[f"the basis of {key}"])

    def standardized(
        self, node: ast.Call, call: Callable[..., Any], operands: list[Value]
    ) -> Value:
        key = ast.unparse(node)
        if self.learn_from is not None:
            rows = self.learn_from & self.usable(operands[:1])
            self.memory[key] = functions.moments_of(np.asarray(operands[0].data, float)[rows])
        return Value(call(self.memory[key], *(v.data for v in operands)), operands[0].missing)

    def transformed(
        self, node: ast.Call, function: Any, operands: list[Value], keywords: list[str]
    ) -> Value:
        """A patsy stateful transform. We keep what it was taught, not its private attributes."""

        def arguments(rows: BoolArray) -> State:
            values = [
                snapshot(v.data) if v.missing is None else np.asarray(v.data, float)[rows]
                for v in operands
            ]
            count = len(values) - len(keywords)
            return {
                "args": values[:count],
                "kwargs": dict(zip(keywords, values[count:], strict=True)),
            }

        key = ast.unparse(node)
        rows = self.usable(operands)
        named = zip(keywords, operands[len(operands) - len(keywords) :], strict=True)
        code = {word: value.data for word, value in named if callable(value.data)}
        if self.learn_from is not None:
            rows &= self.learn_from
            check_basis_size(key, arguments(rows), int(rows.sum()))
            self.memory[key] = arguments(rows)
            # Code cannot be saved, so it is taken from the formula each time.
            self.memory[key]["kwargs"].update(dict.fromkeys(code))
        if self.learn_from is not None or key not in self.trained:
            transform = (
                ExtendedBS() if function is patsy.bs else function.__patsy_stateful_transform__()
            )
            transform.memorize_chunk(*self.memory[key]["args"], **self.memory[key]["kwargs"] | code)
            transform.memorize_finish()
            self.trained[key] = transform
            if self.learn_from is not None and isinstance(transform, KernelBasis | NaturalSpline):
                self.memory[key]["fixed"] = transform.fixed
        given = arguments(rows) if rows.any() else self.memory[key]
        basis = np.asarray(self.trained[key].transform(*given["args"], **given["kwargs"]))
        result = np.full((len(rows), *basis.shape[1:]), np.nan)
        result[rows] = basis[: rows.sum()]
        return Value(result, union([value.missing for value in operands]))
