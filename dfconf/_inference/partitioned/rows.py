"""The passes of a linear fit over a Dask DataFrame. Rows stay on the workers; only sums travel."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import iadd, methodcaller
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd

from dfconf._formula import Design, codes_of
from dfconf._formula.absorbed import Absorbed
from dfconf._formula.coding import Coding
from dfconf._formula.data.columns import is_dask
from dfconf._formula.partitions import (
    PartitionSummary,
    Recipe,
    effect_labels,
    group_labels,
    order_mark,
)
from dfconf._inference.checks import examined_rows
from dfconf._inference.panel import EffectsSummary, spanned
from dfconf._inference.partitioned.effects import Demeaning, EffectSums, Extras, effect_columns
from dfconf._inference.sps.dummies import DummySums
from dfconf._numerics.least_squares import stack_triangles, triangle_of
from dfconf._numerics.rows import Rows, Totals
from dfconf._runtime import batches, on_terminal, progress
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.ranks import Group, Signs

_FAN_IN = 8
_CHANGED = "The Dask frame changed between two passes. Call .persist() on it."
_REORDERED = (
    "Dask gives the rows in another order at each pass, as it does after a merge or shuffle"
)


class _Outcome(NamedTuple):
    """What some partitions add up to, their rows, and whether these kept their order."""

    value: Any
    rows: int
    in_order: bool


class _FirstPass(NamedTuple):
    """The R factor of these columns and the response, and the rows that the checks look at."""

    columns: list[int]
    triangle: FloatArray
    excerpt: FloatArray


@dataclass(frozen=True, eq=False)
class _PartitionedDummies:
    """A `DummySource` whose sums take a pass of their own."""

    demeaning: Demeaning
    fold: Callable[..., _Outcome]

    @property
    def size(self) -> int:
        return self.demeaning.size

    def sums(self, whitener: FloatArray, labels: IntArray, workers: int | None) -> DummySums:
        work = partial(self.demeaning.sums, whitener, labels)
        return self.fold(work, DummySums.added, "Effects").value


@dataclass(frozen=True, eq=False)
class _Share:
    """One partition's place among the usable rows, as the first pass found it.

    ``places`` puts the columns in another order.
    """

    recipe: Recipe
    coding: Coding
    offset: int
    count: int
    order: int
    total: int
    block_size: int | None
    demeaning: Demeaning | None = None
    places: list[int] | None = None

    def run(
        self, work: Callable[[Rows, Extras], Any], part: pd.DataFrame, labels: pd.Index | None
    ) -> _Outcome:
        exog, endog, extras = self.recipe.arrays(part, self.coding)
        # A cluster's sign follows its label, so its rows may turn up in any partition.
        if labels is None and len(endog) != self.count:
            raise InputError(_CHANGED)
        if not len(endog):
            return _Outcome(None, 0, True)
        weights = extras["weights"].to_numpy(float) if "weights" in extras else None
        clusters = None
        if labels is not None:
            codes, found = codes_of(extras["groups"])
            clusters = labels.get_indexer(found).astype(np.int64)[codes]
            if clusters.min() < 0:
                raise InputError(_CHANGED)
        elif self.block_size is not None:
            clusters = (self.offset + np.arange(self.count)) // self.block_size
        rows = Rows(exog, endog, weights, clusters, self.offset, self.total)
        if self.demeaning:
            rows = self.demeaning.apply(rows, extras)
        if self.places:
            rows = replace(rows, exog=rows.exog[:, self.places])
        return _Outcome(work(rows, extras), len(endog), order_mark(endog) == self.order)


class PartitionedRows:
    """A `RowSource` on a Dask DataFrame. Making it takes one pass, or two if it must learn.

    Absorbed effects take two more, of which the second serves the fit too.
    The rows then have the design's ``columns``, less the effects.
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        subset: Any,
        missing: str,
        namespace: Mapping[str, Any],
        extras: Mapping[str, Any],
        block_size: int | None = None,
    ) -> None:
        if extras.get("time") is not None:
            raise InputError("time sorts the rows, so it needs a pandas frame.")
        formula, absorbed = Absorbed.split(formula)
        effects = effect_columns(absorbed)
        given = {name: value for name, value in extras.items() if value is not None}
        if not all(isinstance(value, str) for value in given.values()):
            raise InputError("With a Dask frame, weights and groups must be names of its columns.")
        if effects:
            given = {"groups": effects[0], **given, **{f"|{name}": name for name in effects}}
        if subset is not None:
            if not is_dask(subset) or subset.dtype.kind != "b":
                raise InputError("With a Dask frame, subset must be a mask such as data.x > 0.")
            data = data[subset]
        self.frame_columns = list(data.columns)
        empty = pd.DataFrame(columns=data.columns, index=pd.Index([], name=data.index.name))
        recipe = Recipe.of(formula, empty, namespace, given, missing)
        used = {*recipe.columns, *given.values()}
        data = data[[label for label in data.columns if {str(label), str(label).strip()} & used]]
        if effects:
            data = data.reset_index() if effects[0] == data.index.name else data
            data = data.shuffle(next(c for c in data.columns if str(c).strip() == effects[0]))
        parts = data.to_delayed()
        recipe, surveys = _surveyed(recipe, parts)
        self.design: Design = recipe.design(surveys)
        if self.design.encoder is None:
            raise ValueError("a Dask frame is read through a formula")
        self.weighted = "weights" in given
        counts = [survey.used for survey in surveys]
        self.n = sum(counts)
        labels = group_labels(surveys) if "groups" in given else None
        self.groups = None if labels is None else len(labels)
        # As one task, the labels travel once to each worker.
        self._labels = None if labels is None else dask.delayed(labels, traverse=False)
        self._parts, self._block_size = parts, block_size
        coding, offsets = self.design.encoder.coding, np.cumsum([0, *counts[:-1]]).tolist()
        self._shares = [
            _Share(recipe, coding, offset, survey.used, survey.order, self.n, block_size)
            for offset, survey in zip(offsets, surveys, strict=True)
        ]
        self.absorbed = replace(absorbed, singletons=sum(survey.singletons for survey in surveys))
        self.columns = list(range(len(self.design.names)))
        self.summary: EffectsSummary | None = None
        self._first: _FirstPass | None = None
        if effects:
            self._absorb({name: effect_labels(surveys, name) for name in effects})

    def _absorb(self, levels: Mapping[str, pd.Index]) -> None:
        """From now on the rows come without their effects."""
        demeaning = Demeaning.of(self.design, levels)
        sums = self._fold_with_extras(demeaning.survey, EffectSums.added, "Effects").value
        solved = demeaning.solved(sums.dummies)
        self._demean(solved)
        left = self.triangle(1)[:, :-1]
        spreads = np.linalg.norm(sums.triangle[1:, 1:], axis=0)
        absorbed = spanned(left / (1e-9 * spreads[self.columns] + 1e-300))
        columns = [j for place, j in enumerate(self.columns) if place not in absorbed]
        if not columns:
            raise InputError(f"The effects of {' + '.join(levels)} absorb every term.")
        self._demean(solved.keeping(columns))
        counts = {name: len(labels) for name, labels in levels.items()}
        self.summary = EffectsSummary(counts, columns, float(spreads[-1] ** 2))

    def _demean(self, demeaning: Demeaning) -> None:
        self.columns = demeaning.columns
        self._shares = [replace(share, demeaning=demeaning) for share in self._shares]

    @property
    def dummies(self) -> _PartitionedDummies | None:
        """Those of the effects after the first."""
        demeaning = self._shares[0].demeaning
        if demeaning is None or not demeaning.others:
            return None
        return _PartitionedDummies(demeaning, self._fold_with_extras)

    def reordered(self, columns: list[int]) -> PartitionedRows:
        """The same rows with their `columns` in this order."""
        rows, places = copy.copy(self), [self.columns.index(j) for j in columns]
        shares = [replace(share, places=places) for share in self._shares]
        vars(rows).update(_shares=shares, columns=columns)
        return rows

    @property
    def n_clusters(self) -> int | None:
        return -(-self.n // self._block_size) if self._block_size else self.groups

    def in_runs(self, count: int) -> PartitionedRows:
        """The same rows, with about ``count`` consecutive runs of them as clusters."""
        runs, size = copy.copy(self), -(-self.n // count)
        shares = [replace(share, block_size=size) for share in self._shares]
        vars(runs).update(_shares=shares, _block_size=size)
        return runs

    def in_memory(self) -> Rows:
        parts = self._fold(_listed, partial(sum, start=[]), "Collecting").value
        exog, endog = np.vstack([p.exog for p in parts]), np.hstack([p.endog for p in parts])
        weights = np.hstack([p.weights for p in parts]) if self.weighted else None
        clusters = np.hstack([p.clusters for p in parts]) if self.n_clusters else None
        return Rows(exog, endog, weights, clusters)

    def fold(
        self,
        work: Callable[[Rows], Any],
        combine: Callable[[Any], Any],
        label: str,
        workers: int | None,
        positional: bool = False,
    ) -> Any:
        outcome = self._fold(methodcaller("fold", work, combine, "", 1), combine, label)
        if (positional or self._block_size) and not outcome.in_order:
            raise InputError(
                f"{_REORDERED}, and this fit needs one order. Call .persist() on the frame."
            )
        return outcome.value

    def triangle(self, workers: int | None) -> FloatArray:
        if self._first is None or self.summary is None:
            found = self._fold(_first_pass, _stack, "Least squares").value
            self._first = _FirstPass(self.columns, *found)
        if self._first.columns == self.columns:
            return self._first.triangle
        places = [*map(self._first.columns.index, self.columns), -1]
        return triangle_of(self._first.triangle[:, places])

    @property
    def excerpt(self) -> Design:
        """The few rows that the checks of the data look at, as the last fit found them."""
        if self._first is None:
            raise ValueError("the excerpt comes from a fit")
        exog = self._first.excerpt[:, [*map(self._first.columns.index, self.columns)]]
        endog, weights, groups = self._first.excerpt[:, -3:].T
        extras = {"weights": pd.Series(weights)}
        if groups.min() >= 0:
            extras["groups"] = pd.Series(groups)
        whole = np.zeros((len(exog), len(self.design.names)))
        whole[:, self.columns] = exog
        return replace(self.design, endog=endog, exog=whole, extras=extras)

    def totals(self, whitener: FloatArray, group: Group, workers: int | None) -> Totals:
        assert isinstance(group, Signs)
        outcome = self._fold(methodcaller("totals", whitener, group, 1), _add, "Perturbed sums")
        if self.groups is None and not outcome.in_order:
            if self._block_size or group.given is not None:
                raise InputError(
                    f"{_REORDERED}, and block_size and signs go by position. Sort the frame by a "
                    "column without ties, or pass a column that names the blocks as groups."
                )
            warn(
                f"{_REORDERED}. The guarantee holds, but the seed will not repeat these intervals. "
                "Sort the frame by a column without ties, or pass a row id as groups.",
                InputWarning,
            )
        return outcome.value

    def _fold(
        self, work: Callable[[Rows], Any], combine: Callable[..., Any], label: str
    ) -> _Outcome:
        return self._fold_with_extras(partial(_on_rows, work), combine, label)

    def _fold_with_extras(
        self, work: Callable[[Rows, Extras], Any], combine: Callable[..., Any], label: str
    ) -> _Outcome:
        """Combine in a fixed tree, so that neither scheduling nor a lost worker moves a digit."""
        tasks = leaves = [
            dask.delayed(partial(share.run, work))(part, self._labels)
            for share, part in zip(self._shares, self._parts, strict=True)
        ]
        while len(tasks) > 1:
            spans = batches(len(tasks), _FAN_IN)
            tasks = _map(partial(_merge, combine), [tasks[span] for span in spans])
        (outcome,) = _compute(tasks, label, leaves)
        if outcome.rows != self.n:
            raise InputError(_CHANGED)
        return outcome


def _surveyed(recipe: Recipe, parts: Sequence[Any]) -> tuple[Recipe, Sequence[PartitionSummary]]:
    """What the formula learns, and what each partition holds once all singletons are gone."""
    while True:
        learnt = recipe
        if recipe.may_learn:
            learnt = recipe.with_moments(_compute(_map(recipe.moments, parts), "Learning"))
        surveys = _compute(_map(learnt.survey, parts), "Counting")
        if (narrower := recipe.without_singletons(surveys)) is None:
            return learnt, surveys
        recipe = narrower


def _on_rows(work: Callable[[Rows], Any], rows: Rows, extras: Extras) -> Any:
    return work(rows)


def _listed(rows: Rows) -> list[Rows]:
    return [rows]


def _first_pass(rows: Rows) -> tuple[FloatArray, FloatArray]:
    wanted = examined_rows(rows.total or rows.n)
    if not isinstance(wanted, slice):
        wanted = wanted[(rows.offset <= wanted) & (wanted < rows.offset + rows.n)] - rows.offset
    endog = rows.endog[wanted]
    weights = np.ones_like(endog) if rows.weights is None else rows.weights[wanted]
    clusters = -np.ones_like(endog) if rows.clusters is None else rows.clusters[wanted]
    return rows.triangle(1), np.column_stack([rows.exog[wanted], endog, weights, clusters])


def _stack(parts: Sequence[tuple[FloatArray, FloatArray]]) -> tuple[FloatArray, FloatArray]:
    triangles, excerpts = zip(*parts, strict=True)
    return stack_triangles(triangles), np.vstack(excerpts)


def _merge(combine: Callable[..., Any], parts: Sequence[_Outcome]) -> _Outcome:
    values = [part.value for part in parts if part.rows]
    count, in_order = sum(part.rows for part in parts), all(part.in_order for part in parts)
    return _Outcome(combine(values) if values else None, count, in_order)


def _add(parts: Sequence[Totals]) -> Totals:
    # Dask may run a task again, so its inputs must stay as they are.
    totals = reduce(iadd, parts[1:], copy.deepcopy(parts[0]))
    totals.moments.merge_clusters()
    return totals


def _map(function: Callable[..., Any], parts: Sequence[Any]) -> list[Any]:
    task = dask.delayed(function)
    return [task(part) for part in parts]


def _client() -> Any:
    """The distributed client that Dask is set to use, if any."""
    scheduler = dask.config.get("scheduler", None)
    if scheduler in ("dask.distributed", "distributed"):
        from distributed import get_client

        return get_client()
    return scheduler if hasattr(scheduler, "gather") else None


def _compute(tasks: list[Any], label: str, steps: Sequence[Any] = ()) -> Sequence[Any]:
    """``steps`` are earlier tasks in the same graph, which show how far a cluster has come."""
    if not on_terminal():
        return dask.compute(*tasks)
    if (client := _client()) is None:
        from tqdm.dask import TqdmCallback

        with TqdmCallback(desc=label, delay=1.0, leave=False):
            return dask.compute(*tasks)
    from distributed import as_completed

    futures = client.compute([*tasks, *steps])
    # Forgetting each step's future once it is done lets its worker free the result.
    finished, futures = as_completed(futures), futures[: len(tasks)]
    with progress(len(tasks) + len(steps), label) as advance:
        for _ in finished:
            advance(1)
    return client.gather(futures)
