"""The passes over the data that cut it into pieces. Each adds up across chunks and partitions."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import partial, reduce
from operator import iadd
from typing import Any

import numpy as np

from dfconf._native.blocks import block_products, row_keys
from dfconf._quadratic.classical import Moments
from dfconf._quadratic.rows import Rows, RowSource
from dfconf._typing import FloatArray, IntArray

# Leverages that agree to this many parts are hashed alike, so that rounding rarely moves a row.
_RESOLUTION = 2.0**18
_BUCKETS = 2**14


def _own(value: Any) -> Any:
    return list(value) if isinstance(value, list) else copy.deepcopy(value)


def _added(parts: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
    # Dask may run a task again, so its inputs must stay as they are.
    return tuple(reduce(iadd, rest, _own(first)) for first, *rest in zip(*parts, strict=True))


def _moments(whitened: FloatArray, clusters: IntArray | None) -> Moments:
    if clusters is None:
        return Moments.of(whitened, None)
    order = np.argsort(clusters, kind="stable")
    return Moments.of(whitened[order], clusters[order])


def _leverages(whitened: FloatArray) -> FloatArray:
    return np.einsum("tj,tj->t", whitened[:, :-1], whitened[:, :-1])


def _surveyed(whitener: FloatArray, rows: Rows) -> tuple[Moments, list[Any]]:
    whitened = rows.weighted(slice(None)) @ whitener
    units, codes = np.unique(rows.units, return_inverse=True)
    return _moments(whitened, rows.clusters), [(units, np.bincount(codes, _leverages(whitened)))]


def survey(
    rows: RowSource, whitener: FloatArray, workers: int | None
) -> tuple[Moments, FloatArray]:
    """The sums behind the sandwich covariances, and each unit's leverage."""
    moments, found = rows.fold(partial(_surveyed, whitener), _added, "Leverages", workers)
    units, leverages = map(np.concatenate, zip(*found, strict=True))
    return moments, np.asarray(np.bincount(units, leverages), dtype=float)


def products(whitener: FloatArray, labels: IntArray, rows: Rows) -> FloatArray:
    """WᵀW over each piece, from the label of each unit."""
    whitened = rows.weighted(slice(None)) @ whitener
    return block_products(whitened, labels[rows.units], int(labels.max()) + 1)


def _by_leverage(whitener: FloatArray, count: int, keep: bool, rows: Rows) -> tuple[Any, ...]:
    whitened = rows.weighted(slice(None)) @ whitener
    cells = np.floor(np.log(_leverages(whitened) + 1e-300) * _RESOLUTION)
    keys = row_keys(cells[:, None], 0)
    labels, crowding = (keys >> 16) % count, np.bincount(keys % _BUCKETS, minlength=_BUCKETS)
    return (
        Moments.of(whitened, None),
        block_products(whitened, labels, count),
        crowding,
        [labels] * keep,
    )


def _distinct(salt: int, rows: Rows) -> list[tuple[int, IntArray]]:
    return [(rows.offset, row_keys(rows.weighted(slice(None)), salt))]


def _later_copies(keys: IntArray) -> tuple[IntArray, IntArray]:
    """The rows that repeat an earlier one, and which copy each is."""
    ordered = np.sort(keys)
    if (ordered[1:] != ordered[:-1]).all():
        return keys[:0], keys[:0]
    copies = np.empty_like(keys)
    copies[np.argsort(keys, kind="stable")] = np.arange(len(keys)) - ordered.searchsorted(ordered)
    return np.flatnonzero(copies), copies[copies > 0]


def _by_draw(
    whitener: FloatArray,
    count: int,
    salt: int,
    later: tuple[IntArray, IntArray],
    keep: bool,
    rows: Rows,
) -> tuple[FloatArray, list[IntArray]]:
    weighted = rows.weighted(slice(None))
    places, copies = later
    own = slice(*places.searchsorted([rows.offset, rows.offset + rows.n]))
    copy_numbers = np.zeros(rows.n)
    copy_numbers[places[own] - rows.offset] = copies[own]
    labels = row_keys(np.column_stack([weighted, copy_numbers]), salt) % count
    return block_products(weighted @ whitener, labels, count), [labels] * keep


def by_content(
    rows: RowSource, whitener: FloatArray, count: int, seed: int, workers: int | None, keep: bool
) -> tuple[Moments, FloatArray, IntArray | None]:
    """Random blocks of many rows, with no sort: the moments, each block's WᵀW, and the labels.

    A row's block is a hash of its leverage. If that is the same for too many rows, as with factors
    alone, it is a hash of the seed, the row's values and which copy of them it is. That serves as
    an independent draw for each row, and still does not depend on their order.
    """
    work = partial(_by_leverage, whitener, count, keep)
    moments, sums, crowding, labels = rows.fold(work, _added, "Blocks", workers)
    # How many rows share a row's leverage on average. It matters if a block has few such lumps.
    sharing = crowding @ (crowding / rows.n) - rows.n / _BUCKETS
    if sharing > max(2, rows.n / count / (20 * len(whitener))):
        salt = seed % 2**64
        found = rows.fold(partial(_distinct, salt), partial(sum, start=[]), "Ties", workers)
        later = _later_copies(
            np.concatenate([keys for _, keys in sorted(found, key=lambda p: p[0])])
        )
        work = partial(_by_draw, whitener, count, salt, later, keep)
        sums, labels = rows.fold(work, _added, "Blocks", workers, positional=len(later[0]) > 0)
    return moments, sums, np.concatenate(labels) if keep else None
