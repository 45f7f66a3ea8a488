"""The cross-products of fixed effects that span clusters, without writing out their dummies.

Removing an effect within clusters makes those dummies dense. Their products still follow from
counts, in a time that grows with the rows and not with rows × levels².
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from dfconf._inference.sps.sums import pair_slots
from dfconf._native.grouping import grouped_products
from dfconf._numerics.rows import Rows
from dfconf._runtime import batches, ordered_map
from dfconf._typing import FloatArray, IntArray

_CELLS_AT_ONCE = 2**21


def orthonormalising(gram: FloatArray) -> FloatArray:
    """The matrix that makes columns with this Gram matrix orthonormal. They may be collinear."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-10 * values.max(initial=0)
    return vectors[:, kept] / np.sqrt(values[kept])


class DummySums(NamedTuple):
    """For each unit: the upper triangle of ``DᵀD``, and ``DᵀZ`` for some other columns Z."""

    grams: FloatArray
    crossed: FloatArray

    @staticmethod
    def added(parts: Sequence[DummySums]) -> DummySums:
        return DummySums(*(sum(each[1:], each[0]) for each in zip(*parts, strict=True)))

    @property
    def gram(self) -> FloatArray:
        """``DᵀD`` over all units."""
        return self.grams.sum(axis=0)[pair_slots(self.crossed.shape[1])]

    def joined(
        self, products: FloatArray, d: int, workers: int | None
    ) -> tuple[FloatArray, FloatArray]:
        """Z's packed ``products``, with orthonormal dummies after d columns; and their basis."""
        basis, (count, size, own) = orthonormalising(self.gram), self.crossed.shape
        rank = basis.shape[1]
        slots, dummies = pair_slots(own + rank), np.arange(d, d + rank)
        others = np.setdiff1d(np.arange(own + rank), dummies)
        found = np.empty((count, slots[-1, -1] + 1))
        found[:, slots[np.ix_(others, others)][np.triu_indices(own)]] = products
        found[:, slots[np.ix_(dummies, others)]] = basis.T @ self.crossed
        upper, entries = np.triu_indices(rank), pair_slots(size)
        targets = slots[np.ix_(dummies, dummies)][upper]

        def fill(part: slice) -> None:
            turned = basis.T @ self.grams[part].take(entries, axis=1) @ basis
            found[part, targets] = turned[:, upper[0], upper[1]]

        list(ordered_map(fill, batches(count, 2**18 // size**2), workers, "Effects"))
        return found, basis


class DummySource(Protocol):
    """`Dummies`, wherever their rows are kept."""

    @property
    def size(self) -> int: ...

    def sums(self, whitener: FloatArray, labels: IntArray, workers: int | None) -> DummySums: ...


@dataclass(frozen=True, eq=False)
class Dummies:
    """The weighted dummies D of some factors, less their means in each level of ``within``.

    ``places`` holds, for each factor, each row's column among the ``size`` columns of D. The rows
    must have had the means of ``within`` removed, and must hold each of its levels whole.
    """

    rows: Rows
    within: IntArray
    places: Sequence[IntArray]
    size: int

    def sums(self, whitener: FloatArray, labels: IntArray, workers: int | None) -> DummySums:
        """With ``Z = [X, y] @ whitener``. ``labels`` gives the unit of each cluster."""
        rows, count = self.rows, int(labels.max()) + 1
        units = labels[rows.units]
        weights = np.ones(rows.n) if rows.weights is None else rows.weights

        def crossed(part: slice) -> FloatArray:
            # Z has no means left to take out, so the plain dummies give the same.
            cells = np.column_stack([units[part] * self.size + own[part] for own in self.places])
            roots = np.sqrt(weights[part]).repeat(len(self.places))
            layout = roots, cells.ravel(), np.arange(len(cells) + 1) * len(self.places)
            matrix = sparse.csc_matrix(layout, shape=(count * self.size, len(cells)))
            return np.asarray(matrix @ (rows.weighted(part) @ whitener))

        parts = batches(rows.n, max(2**15, count * self.size))
        total = np.asarray(sum(ordered_map(crossed, parts, workers, "Effects")))
        return DummySums(self._grams(units, count, weights), total.reshape(count, self.size, -1))

    def _grams(self, units: IntArray, count: int, weights: FloatArray) -> FloatArray:
        slots, (left, right) = pair_slots(self.size), np.triu_indices(self.size)
        grams = np.zeros((count, len(left)))
        for first, second in combinations_with_replacement(self.places, 2):
            np.add.at(grams.reshape(-1), units * len(left) + slots[first, second], weights)
        totals = np.bincount(self.within, weights)
        shares = np.tile(weights / np.sqrt(totals[self.within]), len(self.places))
        cells = np.tile(self.within, len(self.places)), np.concatenate(self.places)
        means = sparse.csr_matrix((shares, cells), shape=(len(totals), self.size))
        homes = np.zeros(len(totals), dtype=np.int64)
        homes[self.within] = units
        for part in batches(len(totals), _CELLS_AT_ONCE // self.size):
            grams -= grouped_products(means[part].toarray(), left, right, homes[part], count)
        return grams
