"""A least-squares fit, with its sums over small pieces of the data from which blocks are made.

A piece is a row or a cluster, or several of them if there are many. Units are put in order by
their leverage, which no change of units or of the order of rows or columns can move. Rows with the
same leverage are shuffled by the seed. So the pieces are independent of the noise.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dfconf._blocks import passes
from dfconf._native.blocks import row_keys
from dfconf._quadratic.basis import RankError, solve
from dfconf._quadratic.classical import Classical
from dfconf._quadratic.rows import Rows, RowSource
from dfconf._quadratic.sums import PerturbedSums
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Draws

# Past this many units, blocks that are not balanced lose under 3% of width.
MOST_BALANCED = 20_000
_MOST_PIECES, _MOST_CELLS = 1000, 2e7
_BALANCING_OPERATIONS = 2e10


def snapped(values: FloatArray) -> FloatArray:
    """Values that differ by rounding made equal. The odd scale keeps round ones off the edges."""
    return np.round(values * (1e7 * np.pi / (np.abs(values).max() or 1.0)))


def usual_count(n: int, nuisances: float) -> int:
    """The number of random blocks at which lost information and few blocks cost the same."""
    return max(round((2.4 * n / nuisances) ** 0.5), 8)


@dataclass(frozen=True, eq=False)
class Pieces:
    """``sums.products`` has WᵀW for ``W = [U, residual]``: over all rows, then over each piece.

    Unless they are to be ``balanced``, the pieces are the blocks. ``labels`` gives the piece of
    each row and ``order`` lists rows regardless of the file's order, where those are known.
    """

    n: int
    sums: PerturbedSums
    classical: Classical
    balanced: bool
    labels: IntArray | None = None
    order: IntArray | None = None

    @property
    def products(self) -> FloatArray:
        return self.sums.products[1:]


def cut_pieces(
    rows: RowSource,
    names: Sequence[str],
    draws: Draws,
    workers: int | None,
    *,
    crossing: int = 0,
    keep_labels: bool = False,
    labels: IntArray | None = None,
) -> Pieces:
    """Fit, and sum over pieces: those of ``labels``, if given.

    ``crossing`` counts the levels of effects that each block must estimate for itself.
    """
    n, d = rows.n, len(names)
    if n <= d:
        raise RankError(
            f"There are {n} usable rows for {d} coefficients. A fit needs more rows than "
            "coefficients."
        )
    with serial_blas:
        basis = solve(rows.triangle(workers), names)
        whitener, order, balanced = basis.whitener, None, False
        count = min(usual_count(n, d + crossing), int(_MOST_CELLS / (d + 1) ** 2))
        if labels is None and not rows.clustered and n > MOST_BALANCED:
            moments, products, labels = passes.by_content(
                rows, whitener, count, draws.seed, workers, keep_labels
            )
        else:
            rows = rows if rows.clustered else rows.in_memory()
            moments, leverages = passes.survey(rows, whitener, workers)
            if labels is None:
                units = len(leverages)
                most = min(units, _MOST_PIECES, int(_MOST_CELLS / (d + 1) ** 2))
                work = most * d**3 + 30 * d * d * n * 1e3 * bool(crossing)
                balanced = units <= MOST_BALANCED and work <= _BALANCING_OPERATIONS * (
                    1 + 2 * bool(crossing)
                )
                order = _in_order(rows, whitener, leverages, draws)
                labels = np.empty(units, dtype=np.int64)
                labels[order] = dealt(units, most if balanced else min(count, units))
            elif isinstance(rows, Rows) and rows.clusters is not None:
                labels = labels[np.unique(rows.clusters, return_index=True)[1]]
            products = rows.fold(partial(passes.products, whitener, labels), sum, "Blocks", workers)
            if rows.clustered:
                order, labels = None, labels[rows.clusters] if isinstance(rows, Rows) else None
        stacked = np.concatenate([products.sum(axis=0, keepdims=True), products])
        sums = PerturbedSums.of(stacked, basis, np.empty((0, d + 1)))
    classical = Classical.of(moments, n, sums.residual_square)
    return Pieces(n, replace(sums, symmetric=True), classical, balanced, labels, order)


def dealt(units: int, count: int) -> IntArray:
    """0, 1, ..., count - 1, then back again, and so on: alike sums from sorted units."""
    turn, place = np.divmod(np.arange(units), count)
    return np.where(turn % 2, count - 1 - place, place)


def _in_order(
    rows: RowSource, whitener: FloatArray, leverages: FloatArray, draws: Draws
) -> IntArray:
    """The units by falling leverage, with ties in a uniformly random order."""
    keys = -snapped(leverages)
    listed, salt = np.arange(len(keys)), 0
    if isinstance(rows, Rows) and rows.clusters is None and len(np.unique(keys)) < len(keys):
        # Shuffling any fixed list is uniform; this list makes the outcome free of the file's order.
        # The salt gives each data set its own shuffle, or one seed would always deal the k-th
        # largest error to the same block.
        weighted = rows.weighted(slice(None))
        residuals = weighted @ whitener[:, -1]
        residuals = residuals / (np.sqrt(np.mean(residuals**2)) or 1.0)
        skew = np.mean(residuals**3)
        oriented = snapped(residuals) * (-1 if skew < -1e-6 else 1)
        listed = np.lexsort((row_keys(weighted, 0), oriented, keys))
        salt = int(np.round(1e4 * np.pi * np.mean(np.abs(residuals) ** 3)))
    shuffled = listed[draws.permutations(1 + salt, 2 + salt, len(keys))[0]]
    return shuffled[np.argsort(keys[shuffled], kind="stable")]
