"""The passes of a linear fit over a Dask DataFrame. Rows stay on the workers; only sums travel."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import iadd
from typing import Any

import dask
import numpy as np
import pandas as pd

from dfconf._formula import Design
from dfconf._formula.coding import Coding
from dfconf._formula.columns import is_dask
from dfconf._formula.partitions import Recipe, group_codes
from dfconf._quadratic import Permutations, Rows, Signs
from dfconf._quadratic.basis import stack_triangles
from dfconf._quadratic.rows import Totals
from dfconf._runtime import batches, on_terminal
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError

_FAN_IN = 8


@dataclass(frozen=True, eq=False)
class _Share:
    """One partition's place among the usable rows."""

    recipe: Recipe
    coding: Coding
    offset: int
    count: int
    total: int
    groups: IntArray | None
    block_size: int | None

    def rows(self, part: pd.DataFrame) -> Rows:
        exog, endog, extras = self.recipe.arrays(part, self.coding)
        if len(endog) != self.count:
            raise InputError("The Dask frame changed between two passes. Call .persist() on it.")
        weights = extras["weights"].to_numpy(float) if "weights" in extras else None
        clusters = None
        if self.groups is not None:
            clusters = self.groups[pd.factorize(extras["groups"])[0]]
        elif self.block_size is not None:
            clusters = (self.offset + np.arange(self.count)) // self.block_size
        return Rows(exog, endog, weights, clusters, self.offset, self.total)

    def triangle(self, part: pd.DataFrame) -> FloatArray:
        return self.rows(part).triangle(1)

    def totals(self, whitener: FloatArray, group: Signs, part: pd.DataFrame) -> Totals:
        return self.rows(part).totals(whitener, group, 1)


class PartitionedRows:
    """A `RowSource` on a Dask DataFrame. Making it takes one pass, or two if it must learn."""

    def __init__(
        self,
        formula: str,
        data: Any,
        subset: Any,
        missing: str,
        namespace: Mapping[str, Any],
        extras: Mapping[str, Any],
        block_size: int | None,
    ) -> None:
        given = {name: value for name, value in extras.items() if value is not None}
        if not all(isinstance(value, str) for value in given.values()):
            raise InputError("With a Dask frame, weights and groups must be names of its columns.")
        if subset is not None:
            if not is_dask(subset) or subset.dtype.kind != "b":
                raise InputError("With a Dask frame, subset must be a mask such as data.x > 0.")
            data = data[subset]
        recipe = Recipe.of(formula, data._meta, namespace, given, missing)
        used = {*recipe.columns, *given.values()}
        parts = data[
            [label for label in data.columns if {str(label), str(label).strip()} & used]
        ].to_delayed()
        if recipe.may_learn:
            recipe = recipe.with_moments(_compute(_map(recipe.moments, parts), "Learning"))
        surveys = _compute(_map(recipe.survey, parts), "Counting")

        self.design: Design = recipe.design(surveys)
        assert self.design.encoder is not None
        self.weighted = "weights" in given
        self._parts = [part for part, survey in zip(parts, surveys, strict=True) if survey.used]
        counts = [survey.used for survey in surveys if survey.used]
        self.n = sum(counts)
        codes: Sequence[IntArray | None] = [None] * len(counts)
        self.groups: int | None = None
        if "groups" in given:
            codes, self.groups = group_codes(surveys)
        coding, offsets = self.design.encoder.coding, np.cumsum([0, *counts[:-1]]).tolist()
        self._shares = [
            _Share(recipe, coding, offset, count, self.n, groups, block_size)
            for offset, count, groups in zip(offsets, counts, codes, strict=True)
        ]

    def triangle(self, workers: int | None) -> FloatArray:
        return self._fold([s.triangle for s in self._shares], stack_triangles, "Least squares")

    def totals(
        self, whitener: FloatArray, group: Signs | Permutations, workers: int | None
    ) -> Totals:
        assert isinstance(group, Signs)
        tasks = [partial(share.totals, whitener, group) for share in self._shares]
        return self._fold(tasks, _add, "Perturbed sums")

    def _fold(self, functions: Sequence[Any], combine: Callable[..., Any], label: str) -> Any:
        """Combine in a fixed tree, so that neither scheduling nor a lost worker moves a digit."""
        tasks = [dask.delayed(f)(part) for f, part in zip(functions, self._parts, strict=True)]
        while len(tasks) > 1:
            tasks = _map(combine, [tasks[span] for span in batches(len(tasks), _FAN_IN)])
        return _compute(tasks, label)[0]


def _add(parts: Sequence[Totals]) -> Totals:
    # Dask may run a task again, so its inputs must stay as they are.
    totals = reduce(iadd, parts[1:], copy.deepcopy(parts[0]))
    totals.moments.merge_clusters()
    return totals


def _map(function: Callable[..., Any], parts: Sequence[Any]) -> list[Any]:
    task = dask.delayed(function)
    return [task(part) for part in parts]


def _compute(tasks: list[Any], label: str) -> Sequence[Any]:
    if not on_terminal():
        return dask.compute(*tasks)
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if client is None:
        from tqdm.dask import TqdmCallback

        with TqdmCallback(desc=label, delay=1.0, leave=False):
            return dask.compute(*tasks)
    futures = client.compute(tasks)
    sys.modules["distributed"].progress(futures, notebook=False, out=sys.stderr)
    return client.gather(futures)
