"""R's ``poly``: polynomials that are orthonormal on the rows of the fit (Forsythe, 1957)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from dfconf._checks import check_integer, check_size
from dfconf._formula.limits import MAX_CELLS, MAX_COLUMNS
from dfconf._typing import FloatArray, State

_MAX_DEGREE = 100


@dataclass(frozen=True, eq=False)
class Powers:
    """What a call of ``poly`` asks for. ``x`` has a column for each variable."""

    x: FloatArray
    degree: int
    raw: bool

    def plain(self) -> FloatArray:
        return self._products([np.vander(x, self.degree + 1, increasing=True) for x in self.x.T])

    def recurrence(self, x: FloatArray) -> State:
        """For each variable, the centres and lengths in the three-term recurrence on these rows."""
        centres, lengths = np.zeros((2, x.shape[1], self.degree + 1))
        for column, centre, length in zip(x.T, centres, lengths, strict=True):
            if (distinct := len(np.unique(column))) <= self.degree:
                raise ValueError(f"the degree must be less than the {distinct} distinct values")
            before, current = 0.0, np.ones(len(column))
            for k in range(self.degree + 1):
                length[k] = np.linalg.norm(current)
                current = current / length[k]
                centre[k] = column @ current**2
                before, current = current, (column - centre[k]) * current - length[k] * before
        return {"centres": centres, "lengths": lengths}

    def orthonormal(self, x: FloatArray, learnt: State) -> FloatArray:
        bases = []
        for column, centre, length in zip(x.T, learnt["centres"], learnt["lengths"], strict=True):
            basis = [np.zeros(len(column)), np.full(len(column), 1 / length[0])]
            for k in range(self.degree):
                step = (column - centre[k]) * basis[-1] - length[k] * basis[-2]
                basis.append(step / length[k + 1])
            bases.append(np.column_stack([np.ones(len(column)), *basis[2:]]))
        return self._products(bases)

    def _products(self, bases: Sequence[FloatArray]) -> FloatArray:
        """Every product up to the degree. As in R, the first variable's power varies fastest."""
        powers = (p[::-1] for p in product(range(self.degree + 1), repeat=len(bases)))
        kept = [p for p in powers if 0 < sum(p) <= self.degree]
        check_size("Rows × columns of poly", len(self.x) * len(kept), MAX_CELLS, "Lower degree.")
        return np.column_stack(
            [np.prod([b[:, k] for b, k in zip(bases, p, strict=True)], axis=0) for p in kept]
        )


def poly(*columns: Any, degree: Any = 1, raw: bool = False) -> Powers:
    if len(columns) > 1 and np.ndim(columns[-1]) == 0:
        columns, degree = columns[:-1], columns[-1]
    if not columns or not all(map(np.ndim, columns)):
        raise ValueError("give the columns first, as in poly(x, 2) or poly(x, 2, raw=True)")
    x, degree = (
        np.column_stack(columns).astype(float),
        check_integer("degree", degree, 1, _MAX_DEGREE),
    )
    check_size(
        "The number of powers in poly",
        (degree + 1) ** x.shape[1],
        10 * MAX_COLUMNS,
        "Lower degree.",
    )
    check_size("Rows × columns of poly", x.size * degree, MAX_CELLS, "Lower degree.")
    return Powers(x, degree, bool(raw))
