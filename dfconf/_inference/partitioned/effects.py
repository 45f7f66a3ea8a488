"""Fixed effects on a Dask frame.

The frame is shuffled so that each level of the first effect lies in one partition, where its means
can be removed. One pass then gives the normal equations of the other effects.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dfconf._checks import listing
from dfconf._formula import Design, codes_of
from dfconf._formula.absorbed import Absorbed
from dfconf._formula.data.columns import level_codes
from dfconf._inference.panel import FEWEST_CLUSTERS, MOST_DUMMIES
from dfconf._inference.sps.dummies import Dummies, DummySums, orthonormalising
from dfconf._numerics.fixed_effects import FixedEffects, is_nested
from dfconf._numerics.least_squares import stack_triangles
from dfconf._numerics.rows import Rows
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError

# A partition's weights, groups and effects, by name.
Extras = Mapping[str, pd.Series]
_IN_MEMORY = "Use a pandas frame."


def effect_columns(absorbed: Absorbed) -> list[str]:
    """The column of each effect."""
    if any(absorbed.slopes):
        raise InputError(f"Varying slopes cannot be absorbed on a Dask frame. {_IN_MEMORY}")
    if any(len(term) > 1 for term in absorbed.terms):
        raise InputError("On a Dask frame each effect is one column. Make a column of the pairs.")
    return [name for (name,) in absorbed.terms]


class EffectSums(NamedTuple):
    """The R factor of ``[1, X, y]``, and the other effects' normal equations as one unit's sums."""

    triangle: FloatArray
    dummies: DummySums

    @staticmethod
    def added(parts: Sequence[EffectSums]) -> EffectSums:
        triangles, dummies = zip(*parts, strict=True)
        return EffectSums(stack_triangles(triangles), DummySums.added(dummies))


@dataclass(frozen=True, eq=False)
class Demeaning:
    """What a worker needs to remove the effects from a partition's rows.

    The rows get the design's ``columns``. ``coefficients`` are the effects of the ``others``'
    levels on each of those and on the response, once they are known.
    """

    first: str
    others: Mapping[str, pd.Index]
    columns: list[int]
    coefficients: FloatArray | None = None

    @classmethod
    def of(cls, design: Design, levels: Mapping[str, pd.Index]) -> Demeaning:
        (first, own), *others = levels.items()
        columns = [j for j in range(len(design.names)) if j != design.intercept]
        demeaning = cls(first, dict(others), columns)
        if len(own) < FEWEST_CLUSTERS or demeaning.size > MOST_DUMMIES:
            raise InputError(
                f"On a Dask frame the first effect needs at least {FEWEST_CLUSTERS} levels, and "
                f"the others may have {MOST_DUMMIES} in all; they have "
                f"{listing(map(len, levels.values()))}. Put the effect with the most levels first."
            )
        return demeaning

    @property
    def size(self) -> int:
        """The number of the other effects' levels."""
        return sum(map(len, self.others.values()))

    def apply(self, rows: Rows, extras: Extras) -> Rows:
        codes = level_codes(extras[f"|{self.first}"])
        if rows.clusters is not None and not is_nested(codes, rows.clusters):
            raise InputError(f"On a Dask frame each level of {self.first} must lie in one group.")
        data = np.column_stack([*(rows.exog[:, j] for j in self.columns), rows.endog])
        if self.coefficients is not None:
            for places in self._places(extras):
                data -= self.coefficients[places]
        left = FixedEffects([codes], rows.weights).demean(data, overwrite=True)
        return replace(rows, exog=left[:, :-1], endog=left[:, -1])

    def survey(self, rows: Rows, extras: Extras) -> EffectSums:
        """From rows that still have their effects."""
        raw = replace(rows, exog=np.column_stack([np.ones(rows.n), rows.exog])).triangle(1)
        if not self.others:
            return EffectSums(raw, DummySums(np.empty((1, 0)), np.empty((1, 0, 0))))
        left = replace(self.apply(rows, extras), clusters=np.zeros(rows.n, dtype=np.int64))
        one_unit = np.zeros(1, dtype=np.int64)
        return EffectSums(raw, self.sums(np.eye(len(self.columns) + 1), one_unit, left, extras))

    def solved(self, sums: DummySums) -> Demeaning:
        """The same with its coefficients."""
        if not self.others:
            return self
        basis = orthonormalising(sums.gram)
        return replace(self, coefficients=basis @ (basis.T @ sums.crossed[0]))

    def keeping(self, columns: list[int]) -> Demeaning:
        """The same for some of its columns, in this order."""
        places = [*map(self.columns.index, columns), -1]
        coefficients = None if self.coefficients is None else self.coefficients[:, places]
        return replace(self, columns=columns, coefficients=coefficients)

    def sums(self, whitener: FloatArray, labels: IntArray, rows: Rows, extras: Extras) -> DummySums:
        """`Dummies.sums` of the other effects, for rows that come from `apply`."""
        within = level_codes(extras[f"|{self.first}"])
        return Dummies(rows, within, self._places(extras), self.size).sums(whitener, labels, 1)

    def _places(self, extras: Extras) -> list[IntArray]:
        places, start = [], 0
        for name, labels in self.others.items():
            own, found = codes_of(extras[f"|{name}"])
            places.append(start + labels.get_indexer(found)[own])
            start += len(labels)
        return places
