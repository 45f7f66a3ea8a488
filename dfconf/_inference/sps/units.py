"""The units that get a sign each: rows, clusters, or random groups of them if there are many.

Neither the order of the rows nor a Dask frame's partitions can change which rows share a unit.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dfconf._native.grouping import grouped_products, row_keys
from dfconf._numerics.covariances import Moments
from dfconf._numerics.rows import Rows, RowSource, joined
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Draws

_BUCKETS = 2**14


class Columns(NamedTuple):
    """What a pass computes from the weighted rows of ``[X, y]``.

    ``whitener`` turns them into d orthonormal columns and the responses' residuals, of which the
    first ``reported`` and the first residual give the sandwich covariances. ``sparse``, if given,
    turns them into the columns whose products are summed instead. ``pairs`` lists those products.
    """

    whitener: FloatArray
    d: int
    reported: int
    pairs: tuple[IntArray, IntArray]
    sparse: FloatArray | None = None


@dataclass(eq=False)
class UnitSums:
    """Each unit's products, and the sums for the covariances. They add up across chunks of rows.

    ``crowding`` is the leverage in each bucket of a hash table, and ``squares`` its sum of squares.
    """

    products: FloatArray
    moments: Moments
    crowding: FloatArray
    squares: float
    labels: list[IntArray]

    @staticmethod
    def added(parts: Sequence[UnitSums]) -> UnitSums:
        # Dask may run a task again, so its inputs must stay as they are.
        total = copy.deepcopy(replace(parts[0], labels=[]))
        total.labels += parts[0].labels
        for part in parts[1:]:
            total.products += part.products
            total.moments += part.moments
            total.crowding += part.crowding
            total.squares += part.squares
            total.labels += part.labels
        total.moments.merge_clusters()
        return total


# From a chunk, its weighted rows and their leverages, the unit of each row.
Labeller = Callable[[Rows, FloatArray, FloatArray], IntArray]


def most_units(pairs: int) -> int:
    """Merging more units into this many moves an end by about 1% of the width, or less.

    The time grows with the ``pairs`` of columns, so wide designs take the smaller number.
    """
    return 2048 if pairs <= 50 else 1024


def round_for_ties(values: FloatArray) -> FloatArray:
    """Values that differ by rounding made equal. The odd scale keeps round ones off the edges."""
    return np.round(values * (1e7 * np.pi / (np.abs(values).max() or 1.0)))


def canonical_order(rows: Rows, whitener: FloatArray) -> tuple[IntArray, int]:
    """The rows in an order that the file's order cannot change, and a salt for the seed.

    The regressors alone decide which of them stands where, and the response orders identical ones.
    One seed would then always flip the same ranks of the errors together, so the salt gives each
    data set signs of its own. Signs are independent and alike, so no order affects the guarantee.
    """
    weighted = rows.weighted(slice(None))
    basis = weighted @ whitener
    leverages = round_for_ties(np.einsum("tj,tj->t", basis, basis))
    order = np.argsort(leverages)
    if np.diff(leverages[order]).all():
        return order, 0
    response = np.unique(rows.endog, return_inverse=True)[1].astype(float)
    regressors = weighted[:, whitener.any(axis=1)]
    keys = row_keys(round_for_ties(regressors / (np.abs(regressors).max(axis=0) + 1e-300)), 0)
    order = np.lexsort((response, keys, leverages))
    if np.count_nonzero(np.diff(leverages[order])) > 0.98 * len(order):
        return order, 0
    return order, 1 + int(row_keys(response[None, order], 0)[0]) % 2**31


def block_count(n: int, nuisances: int) -> int:
    """The number of random blocks at which lost information and few blocks cost the same.

    It is also about the number with which another seed moves the ends least.
    """
    return max(round((2.4 * n / nuisances) ** 0.5), 8)


def merged(units: int, count: int, draws: Draws) -> IntArray:
    """For each of the ``units``, one of at most ``count`` groups of even sizes, at random."""
    return np.arange(units) if units <= count else draws.permutations(1, 2, units)[0] % count


def sums_by_label(
    rows: RowSource, columns: Columns, labels: IntArray, workers: int | None
) -> UnitSums:
    """``labels`` gives the unit of each cluster, or without clusters of each row."""
    return _summed(rows, columns, partial(_looked_up, labels), int(labels.max()) + 1, workers)


def sums_by_hash(
    rows: RowSource, columns: Columns, count: int, draws: Draws, workers: int | None
) -> UnitSums:
    """Many rows in ``count`` random groups, with no sort.

    A row's group is a hash of its leverage. If that is the same for too many rows, as with factors
    alone, it is a hash of the seed, the row's values and which copy of them it is. That serves as
    an independent draw for each row.
    """
    # Fine enough to tell the rows apart, and coarse enough that rounding rarely moves one.
    resolution = 16.0 * 2 ** rows.n.bit_length()
    sums = _summed(rows, columns, partial(_by_leverage, resolution), count, workers)
    by_chance = columns.d**2 / _BUCKETS
    if sums.crowding @ sums.crowding - by_chance < 2 * sums.squares:
        return sums
    salt = draws.seed % 2**64
    found = rows.fold(partial(_keys, salt), joined, "Ties", workers)
    keys = np.concatenate([keys for _, keys in sorted(found, key=lambda part: part[0])])
    places, copies = _later_copies(keys)
    labeller = partial(_by_values, salt, places, copies)
    return _summed(rows, columns, labeller, count, workers, positional=len(places) > 0)


def _summed(
    rows: RowSource,
    columns: Columns,
    labeller: Labeller,
    count: int,
    workers: int | None,
    positional: bool = False,
) -> UnitSums:
    work = partial(_chunk_sums, columns, labeller, count, isinstance(rows, Rows))
    return rows.fold(work, UnitSums.added, "Cross-products", workers, positional)


def _chunk_sums(
    columns: Columns, labeller: Labeller, count: int, keep_labels: bool, rows: Rows
) -> UnitSums:
    weighted, d = rows.weighted(slice(None)), columns.d
    whitened = weighted @ columns.whitener
    leverages = np.einsum("tj,tj->t", whitened[:, :d], whitened[:, :d])
    keys = labeller(rows, weighted, leverages)
    summed = whitened if columns.sparse is None else weighted @ columns.sparse
    labels = keys % count
    products = grouped_products(summed, *columns.pairs, labels, count)
    if columns.reported + 1 < whitened.shape[1]:
        whitened = whitened[:, [*range(columns.reported), d]]
    moments = Moments.of(whitened, rows.clusters, leverages if columns.reported == d else None)
    crowding = np.bincount(keys % _BUCKETS, leverages, _BUCKETS).astype(float)
    squares = float(leverages @ leverages)
    return UnitSums(products, moments, crowding, squares, [labels] if keep_labels else [])


def _looked_up(
    labels: IntArray, rows: Rows, weighted: FloatArray, leverages: FloatArray
) -> IntArray:
    return labels[rows.units]


def _by_leverage(
    resolution: float, rows: Rows, weighted: FloatArray, leverages: FloatArray
) -> IntArray:
    return row_keys(np.floor(np.log(leverages + 1e-300) * resolution)[:, None], 0)


def _keys(salt: int, rows: Rows) -> list[tuple[int, IntArray]]:
    return [(rows.offset, row_keys(rows.weighted(slice(None)), salt))]


def _later_copies(keys: IntArray) -> tuple[IntArray, IntArray]:
    """The rows that repeat an earlier one, and which copy each is."""
    ordered = np.sort(keys)
    if (ordered[1:] != ordered[:-1]).all():
        return keys[:0], keys[:0]
    copies = np.empty_like(keys)
    copies[np.argsort(keys, kind="stable")] = np.arange(len(keys)) - ordered.searchsorted(ordered)
    return np.flatnonzero(copies), copies[copies > 0]


def _by_values(
    salt: int,
    places: IntArray,
    copies: IntArray,
    rows: Rows,
    weighted: FloatArray,
    leverages: FloatArray,
) -> IntArray:
    own = slice(*places.searchsorted([rows.offset, rows.offset + rows.n]))
    copy_numbers = np.zeros(rows.n)
    copy_numbers[places[own] - rows.offset] = copies[own]
    return row_keys(np.column_stack([weighted, copy_numbers]), salt)
