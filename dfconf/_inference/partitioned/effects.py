"""Fixed effects on a Dask frame.

The frame is shuffled so that each level of the first effect lies in one partition, where its means
can be removed. The other effects become columns, whose coefficients one pass over the rows finds.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dfconf._checks import listing
from dfconf._formula import Design, codes_of
from dfconf._formula.absorbed import Absorbed
from dfconf._inference.panel import FEWEST_CLUSTERS, MOST_DUMMIES, EffectsSummary, spanned
from dfconf._numerics.fixed_effects import FixedEffects, is_nested
from dfconf._numerics.least_squares import triangle_of
from dfconf._numerics.rows import Rows
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError

_IN_MEMORY = "Use a pandas frame."


def effect_columns(absorbed: Absorbed) -> list[str]:
    """The column of each effect."""
    if any(absorbed.slopes):
        raise InputError(f"Varying slopes cannot be absorbed on a Dask frame. {_IN_MEMORY}")
    if any(len(term) > 1 for term in absorbed.terms):
        raise InputError("On a Dask frame each effect is one column. Make a column of the pairs.")
    return [name for (name,) in absorbed.terms]


@dataclass(frozen=True, eq=False)
class Demeaning:
    """What a worker needs to remove the effects from a partition's rows.

    The rows get the design's ``columns``, and then a dummy for each of the ``others``' levels.
    ``coefficients`` are those of the dummies for each column and the response, once they are known.
    The dummies are left out at the end unless ``with_dummies``.
    """

    first: str
    others: Mapping[str, pd.Index]
    columns: list[int]
    coefficients: FloatArray | None = None
    with_dummies: bool = True

    @classmethod
    def of(cls, design: Design, levels: Mapping[str, pd.Index]) -> Demeaning:
        (first, own), *others = levels.items()
        if len(own) < FEWEST_CLUSTERS or sum(len(labels) for _, labels in others) > MOST_DUMMIES:
            raise InputError(
                f"On a Dask frame the first effect needs at least {FEWEST_CLUSTERS} levels, and "
                f"the others may have {MOST_DUMMIES} in all; they have "
                f"{listing(map(len, levels.values()))}. Put the effect with the most levels first."
            )
        columns = [j for j in range(len(design.names)) if j != design.intercept]
        return cls(first, dict(others), columns)

    def apply(self, rows: Rows, extras: Mapping[str, pd.Series]) -> Rows:
        codes = codes_of(extras[f"|{self.first}"])[0]
        if rows.clusters is not None and not is_nested(codes, rows.clusters):
            raise InputError(f"On a Dask frame each level of {self.first} must lie in one group.")
        parts = [rows.exog[:, self.columns], rows.endog[:, None]]
        for name, labels in self.others.items():
            own, found = codes_of(extras[f"|{name}"])
            parts.append(np.eye(len(labels))[labels.get_indexer(found)[own]])
        left = FixedEffects([codes], rows.weights).demean(np.hstack(parts), overwrite=True)
        data, dummies = np.hsplit(left, [len(self.columns) + 1])
        if self.coefficients is not None:
            data = data - dummies @ self.coefficients
        exog = np.hstack([data[:, :-1], dummies]) if self.with_dummies else data[:, :-1]
        return replace(rows, exog=exog, endog=data[:, -1])

    def solved(
        self, triangle: FloatArray, spreads: FloatArray, levels: Mapping[str, int]
    ) -> tuple[Demeaning, FloatArray, EffectsSummary]:
        """The same with its coefficients, a basis of the dummies, and what a fit reports.

        ``triangle`` is the R factor of the rows that `apply` gives now. ``spreads`` are the root
        sums of squares of the design's columns and of the response, about their means.
        """
        k = len(self.columns)
        data, dummies = triangle[:, [*range(k), -1]], triangle[:, k:-1]
        values, vectors = np.linalg.eigh(dummies.T @ dummies)
        kept = values > 1e-10 * values.max(initial=0)
        basis = vectors[:, kept] / np.sqrt(values[kept])
        coefficients = basis @ ((dummies @ basis).T @ data)
        left = triangle_of(data - dummies @ coefficients)[:, :k]
        absorbed = spanned(left / (1e-9 * spreads[self.columns] + 1e-300))
        places = [j for j in range(k) if j not in absorbed]
        columns = [self.columns[j] for j in places]
        solved = replace(self, columns=columns, coefficients=coefficients[:, [*places, k]])
        return solved, basis, EffectsSummary(dict(levels), columns, float(spreads[-1] ** 2))
