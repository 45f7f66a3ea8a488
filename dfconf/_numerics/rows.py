"""The two passes over the data: a QR factor, then the perturbed sums. Both add across blocks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import iadd
from typing import Protocol, TypeVar

import numpy as np
from scipy.linalg.lapack import dgeqrf

from dfconf._caching import cached_property
from dfconf._native.bitsums import subset_sums
from dfconf._numerics.covariances import Moments
from dfconf._numerics.least_squares import stack_triangles
from dfconf._runtime import batches, ordered_map
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Group, Permutations, Signs

Folded = TypeVar("Folded")
_MIN_BLOCK, _MAX_BLOCK = 1024, 16384
_FAN_IN = 16
# Keeps a block near a second of work, so that Ctrl-C is answered.
_BLOCK_PRODUCTS = 2e10


@dataclass(eq=False)
class Totals:
    """What the second pass adds up, for ``W = [U, residual]``."""

    # Signs: the upper triangle of WᵀW over each + half. Permutations: each WᵀPW.
    sums: FloatArray
    moments: Moments

    def __iadd__(self, other: Totals) -> Totals:
        self.sums += other.sums
        self.moments += other.moments
        return self


def joined(lists: Sequence[list[Folded]]) -> list[Folded]:
    """The way to combine parts whose work is a list."""
    return [item for part in lists for item in part]


class RowSource(Protocol):
    """Rows of a regression, wherever they are kept."""

    @property
    def n(self) -> int: ...

    @property
    def n_clusters(self) -> int | None: ...

    def in_memory(self) -> Rows: ...

    def fold(
        self,
        work: Callable[[Rows], Folded],
        combine: Callable[[Sequence[Folded]], Folded],
        label: str,
        workers: int | None,
        positional: bool = False,
    ) -> Folded:
        """Combine what ``work`` makes of each part. If ``positional``, their order matters."""

    def triangle(self, workers: int | None) -> FloatArray: ...

    def totals(self, whitener: FloatArray, group: Group, workers: int | None) -> Totals: ...


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows in memory: all of a data set, or the part that begins at row ``offset`` of ``total``.

    Rows with the same code in ``clusters`` share a sign.
    """

    exog: FloatArray
    endog: FloatArray
    weights: FloatArray | None = None
    clusters: IntArray | None = None
    offset: int = 0
    total: int | None = None

    @property
    def n(self) -> int:
        return len(self.endog)

    @property
    def n_clusters(self) -> int | None:
        return None if self.clusters is None else int(self.clusters.max()) + 1

    @property
    def units(self) -> IntArray:
        """The cluster of each row, or else its number."""
        return self.offset + np.arange(self.n) if self.clusters is None else self.clusters

    def in_memory(self) -> Rows:
        return self

    def take(self, rows: slice | IntArray) -> Rows:
        weights = None if self.weights is None else self.weights[rows]
        clusters = None if self.clusters is None else self.clusters[rows]
        offset = self.offset + (rows.start if isinstance(rows, slice) else 0)
        return Rows(self.exog[rows], self.endog[rows], weights, clusters, offset, self.total)

    def fold(
        self,
        work: Callable[[Rows], Folded],
        combine: Callable[[Sequence[Folded]], Folded],
        label: str,
        workers: int | None,
        positional: bool = False,
    ) -> Folded:
        # Chunks stay in the cache, and a few at a time are added up, so memory does not grow.
        chunks = batches(self.n, max(2 * _MAX_BLOCK, 100 * self.exog.shape[1]))
        found: list[Folded] = []
        for outcome in ordered_map(lambda chunk: work(self.take(chunk)), chunks, workers, label):
            found = [*found, outcome] if len(found) < _FAN_IN else [combine(found), outcome]
        return found[0] if len(found) == 1 else combine(found)

    def triangle(self, workers: int | None) -> FloatArray:
        """The R factor of the weighted ``[X, y]``."""
        width = self.exog.shape[1] + 1

        def factor(block: slice) -> FloatArray:
            # In place, which takes half the time of NumPy's.
            factors = dgeqrf(self.weighted(block), lwork=64 * width, overwrite_a=True)[0]
            return np.triu(factors[:width])

        size = max(8 * _MIN_BLOCK, 8 * self.exog.shape[1])
        return stack_triangles(ordered_map(factor, batches(self.n, size), workers, "Least squares"))

    def totals(self, whitener: FloatArray, group: Group, workers: int | None) -> Totals:
        if isinstance(group, Permutations):
            return self._permutation_totals(whitener, group, workers)
        if not isinstance(group, Signs):
            raise TypeError("least squares is perturbed by signs or by permutations")
        left, right = np.triu_indices(len(whitener))

        def block_totals(block: slice) -> Totals:
            rows = block if self._order is None else self._order[block]
            whitened = self.weighted(rows) @ whitener
            numbers = self._row_numbers(rows)
            units = numbers if self.clusters is None else self.clusters[rows]
            first, stop = int(units[0]) // 64, int(units[-1]) // 64 + 1
            starts = np.searchsorted(units, np.arange(64 * first, 64 * stop + 1))
            sums = subset_sums(whitened, left, right, starts, group.words(first, stop))
            clusters = None if self.clusters is None else units
            return Totals(sums, Moments.of(whitened, clusters))

        blocks = self._sign_blocks(group.m * len(left))
        return reduce(iadd, ordered_map(block_totals, blocks, workers, "Perturbed sums"))

    def _permutation_totals(
        self, whitener: FloatArray, group: Permutations, workers: int | None
    ) -> Totals:
        whitened = self.weighted(slice(0, self.n)) @ whitener

        def products(part: slice) -> FloatArray:
            return whitened.T @ whitened.take(group.orders(part), axis=0)

        parts = batches(group.m, 2**18 // whitened.size)
        sums = np.concatenate(list(ordered_map(products, parts, workers, "Perturbed sums")))
        return Totals(sums, Moments.of(whitened, None))

    @cached_property
    def _order(self) -> IntArray | None:
        """The order that brings each cluster's rows together."""
        return None if self.clusters is None else np.argsort(self.clusters, kind="stable")

    def _sign_blocks(self, products_per_row: int) -> list[slice]:
        size = min(max(self.n // 8, _MIN_BLOCK), _MAX_BLOCK, _BLOCK_PRODUCTS / products_per_row)
        size = 64 * int(size // 64 + 1)
        cuts = np.append(np.arange(0, self.n, size), self.n)
        if self.clusters is not None:
            # A partition may hold scattered codes; a block's signs must span few of them.
            units = self.clusters[self._order]
            cuts = np.union1d(cuts, np.searchsorted(units, np.arange(0, units[-1], _MAX_BLOCK)))
        return [slice(start, stop) for start, stop in pairwise(cuts.tolist())]

    def _row_numbers(self, rows: slice | IntArray) -> IntArray:
        return self.offset + (np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows)

    def weighted(self, rows: slice | IntArray) -> FloatArray:
        endog = self.endog[rows]
        block = np.empty((len(endog), self.exog.shape[1] + 1), order="F")
        block[:, :-1] = self.exog[rows]
        block[:, -1] = endog
        if self.weights is not None:
            block *= np.sqrt(self.weights[rows])[:, None]
        return block
