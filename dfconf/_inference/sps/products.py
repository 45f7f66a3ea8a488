"""Each unit's cross-products, which are all that a sign flip needs of the data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dfconf._caching import cached_property
from dfconf._checks import check_size
from dfconf._inference.sps import units
from dfconf._inference.sps.dummies import DummySource, orthonormalising
from dfconf._inference.sps.sums import PerturbedSums, pair_slots
from dfconf._native.bitsums import subset_sums
from dfconf._numerics.covariances import Moments
from dfconf._numerics.least_squares import Basis, RankError, solve, triangle_of
from dfconf._numerics.rows import Rows, RowSource
from dfconf._runtime import batches, ordered_map, serial_blas
from dfconf._typing import BoolArray, FloatArray, IntArray, WordArray
from dfconf.ranks import Draws, RankSettings

# With more columns than this, indicators are left as they are, so that most products vanish.
MOST_DENSE = 40
_MOST_PAIRS = 100_000


@dataclass(frozen=True, eq=False)
class CrossProducts:
    """The entries of ``WᵀW`` over each unit, for ``W = [X, y] @ transform``.

    W has d columns that span the regressors, and then each response's residual. Unless they are
    ``sparse``, the d columns are orthonormal. Entry (a, b) is ``by_unit[:, slots[a, b]]``, or zero
    where the slot is -1. ``salt`` is mixed into the seed, and ``labels`` is the unit of each row.
    """

    by_unit: FloatArray
    slots: IntArray
    transform: FloatArray
    d: int
    sparse: bool = False
    salt: int = 0
    labels: IntArray | None = None

    @classmethod
    def of(
        cls,
        rows: RowSource,
        whitener: FloatArray,
        d: int,
        settings: RankSettings,
        dummies: FloatArray | DummySource | None = None,
        sparse: tuple[FloatArray, BoolArray] | None = None,
        most_units: int | None = None,
    ) -> tuple[CrossProducts, Moments]:
        """One pass over the rows, whose first d columns are regressors. See `units.Columns`.

        ``dummies`` are further regressors, orthogonal to those, which may be collinear: a matrix
        for rows in memory, or else the source of their sums, which needs clusters.
        ``sparse`` is another transform, with the products that it leaves nonzero.
        """
        reported, draws, workers = d, settings.draws, settings.workers
        added = dummies.shape[1] if isinstance(dummies, np.ndarray) else getattr(dummies, "size", 0)
        width = whitener.shape[1] + added
        pairs = int(np.triu(sparse[1]).sum()) if sparse else width * (width + 1) // 2
        what = f"The number of cross-products, with {d + added:,} columns,"
        check_size(what, pairs, _MOST_PAIRS, "Use fewer columns, or absorb a factor with |.")
        salt, most_units = 0, most_units or units.most_units(pairs)
        if isinstance(dummies, np.ndarray):
            rows, basis = _with_dummies(rows.in_memory(), dummies)
            whitener, d = _widened(whitener, d, basis), d + basis.shape[1]
        width = whitener.shape[1]
        transform, wanted = sparse or (whitener, np.ones((width, width), dtype=bool))
        left, right = (np.ascontiguousarray(part) for part in np.nonzero(np.triu(wanted)))
        slots = np.full((width, width), -1, dtype=np.int64)
        slots[left, right] = slots[right, left] = np.arange(len(left))
        columns = units.Columns(whitener, d, reported, (left, right), transform if sparse else None)
        if rows.n_clusters:
            labels = units.merged(rows.n_clusters, most_units, draws)
            sums = units.sums_by_label(rows, columns, labels, workers)
            if dummies is not None and not isinstance(dummies, np.ndarray):
                own = dummies.sums(whitener, labels, workers)
                sums.products, basis = own.joined(sums.products, d, workers)
                transform, d = _widened(whitener, d, basis), d + basis.shape[1]
                slots = pair_slots(transform.shape[1])
        elif rows.n <= most_units:
            rows = rows.in_memory()
            order, salt = units.canonical_order(rows, whitener[:, :d])
            sums = units.sums_by_label(rows, columns, np.argsort(order), workers)
        else:
            sums = units.sums_by_hash(rows, columns, most_units, draws, workers)
        of_rows = np.concatenate(sums.labels) if sums.labels else None
        products = cls(sums.products, slots, transform, d, sparse is not None, salt, of_rows)
        return products, sums.moments

    @property
    def units(self) -> int:
        return len(self.by_unit)

    @cached_property
    def total(self) -> FloatArray:
        """``WᵀW`` over all rows."""
        return self.matrices(self.by_unit.sum(axis=0))

    @cached_property
    def unit_matrices(self) -> FloatArray:
        """``WᵀW`` over each unit."""
        return self.matrices(self.by_unit)

    def matrices(self, packed: FloatArray) -> FloatArray:
        found = packed.take(self.slots, axis=-1)
        return found * (self.slots >= 0) if self.sparse else found

    @cached_property
    def largest_leverage(self) -> float:
        """A bound on the share of any direction's information that one unit holds."""
        regressors = self.slots[: self.d, : self.d]
        counts = np.bincount(regressors[regressors >= 0], minlength=self.by_unit.shape[1])
        return float(np.sqrt((np.square(self.by_unit) @ counts).max()))

    def flipped(self, words: WordArray, workers: int | None) -> FloatArray:
        """For each sign pattern in packed form, the signed sum of the units' products."""
        pairs, total = self.by_unit.shape[1], self.by_unit.sum(axis=0)
        rows = np.column_stack([self.by_unit, np.full(self.units, 2.0)])
        starts = np.minimum(np.arange(64 * len(words) + 1), self.units)
        found = np.empty((words.shape[1], pairs))

        def fill(part: slice) -> None:
            own = np.arange(part.start, part.stop)
            twice = subset_sums(rows, own, np.full(len(own), pairs), starts, words)
            np.subtract(twice, total[part], out=found[:, part])

        # Strips of 16 columns, as the compiled sums take them, and enough to be worth a thread.
        size = 16 * max(2 * 10**6 // (self.units * max(words.shape[1], 1)), 2)
        if len(found):
            list(ordered_map(fill, batches(pairs, size), workers, "Sign flips"))
        return found

    def in_blocks(self, n: int, draws: Draws) -> CrossProducts:
        """The same n rows in random blocks of units."""
        blocks = units.merged(self.units, units.block_count(n, self.d), draws)
        by_block = np.zeros((blocks.max() + 1, self.by_unit.shape[1]))
        np.add.at(by_block, blocks, self.by_unit)
        labels = None if self.labels is None else blocks[self.labels]
        return replace(self, by_unit=by_block, labels=labels)

    def directions(self, contrasts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Orthonormal rows E and a triangle T, with ``contrasts @ (θ - estimate) = T @ E @ δ``.

        Coefficients beyond the contrasts' columns belong to the dummies of absorbed effects.
        """
        rows = contrasts @ self.transform[: contrasts.shape[1], : self.d]
        if len(rows) == 1:
            length = np.linalg.norm(rows, axis=1, keepdims=True)
            return rows / length, length
        basis, triangle = np.linalg.qr(rows.T)
        return np.ascontiguousarray(basis.T), triangle.T

    @property
    def estimate(self) -> FloatArray:
        """The coefficients from which the first response's residuals were taken."""
        return -self.transform[:-1, self.d]

    def perturbed_sums(self, packed: FloatArray, basis: Basis) -> PerturbedSums:
        """The joint region's sums for the coefficients of ``basis``. Row 0 must be the total."""
        matrices, kept = self.matrices(packed), [*range(len(basis.estimate)), self.d]
        if self.sparse:
            change = np.linalg.solve(self.transform, basis.whitener)
            matrices = change.T @ matrices @ change
        elif len(kept) < len(self.slots):
            matrices = np.ascontiguousarray(matrices[:, kept][:, :, kept])
        return replace(PerturbedSums.of(matrices, basis, np.empty((0, 0))), symmetric=True)


def solve_rows(
    rows: RowSource, names: Sequence[str], workers: int | None, dense: bool
) -> tuple[Basis, tuple[FloatArray, BoolArray] | None]:
    """Least squares; and unless it must be ``dense``, a sparse transform where one pays."""
    if rows.n <= len(names):
        raise RankError(
            f"There are {rows.n} usable rows for {len(names)} coefficients. A fit needs more rows "
            "than coefficients."
        )
    with serial_blas:
        triangle = rows.triangle(workers)
        basis = solve(triangle, names)
        if dense or len(names) <= MOST_DENSE:
            return basis, None
        least = rows.fold(_minima, partial(np.min, axis=0), "Least squares", workers)
        return basis, _sparse_columns(triangle, least >= 0, basis)


def _with_dummies(rows: Rows, dummies: FloatArray) -> tuple[Rows, FloatArray]:
    """The rows with ``dummies`` after their columns, and a matrix that makes those orthonormal."""
    weighted = dummies if rows.weights is None else dummies * np.sqrt(rows.weights)[:, None]
    wider = replace(rows, exog=np.hstack([rows.exog, dummies]))
    return wider, orthonormalising(weighted.T @ weighted)


def _widened(whitener: FloatArray, d: int, basis: FloatArray) -> FloatArray:
    """The whitener of ``[X, dummies, y]``, which puts the dummies after the d regressors."""
    place, (count, rank) = len(whitener) - 1, basis.shape
    wider = np.insert(np.insert(whitener, [place] * count, 0, axis=0), [d] * rank, 0, axis=1)
    wider[place:-1, d : d + rank] = basis
    return wider


def _minima(rows: Rows) -> FloatArray:
    return rows.exog.min(axis=0)


def _sparse_columns(
    triangle: FloatArray, nonnegative: BoolArray, basis: Basis
) -> tuple[FloatArray, BoolArray] | None:
    """A transform that only scales the indicators, and which products it leaves nonzero.

    Columns that are never negative are orthogonal only if no row has both.
    """
    d = len(nonnegative)
    lengths = np.linalg.norm(triangle[:, :d], axis=0)
    scaled = triangle[:, :d] / lengths
    disjoint = (np.abs(scaled.T @ scaled) < 1e-13) & np.outer(nonnegative, nonnegative)
    kept = np.flatnonzero(disjoint.sum(axis=0) > d / 4)
    if not len(kept) or np.linalg.cond(scaled[:, kept]) > 30:
        return None
    order = np.concatenate([kept, np.setdiff1d(np.arange(d), kept)])
    transform = basis.whitener
    transform[np.ix_(order, order)] = np.linalg.inv(triangle_of(triangle[:, order]))
    transform[:, kept] = np.eye(d + 1)[:, kept] / lengths[kept]
    wanted = np.ones((d + 1, d + 1), dtype=bool)
    wanted[np.ix_(kept, kept)] = ~disjoint[np.ix_(kept, kept)]
    return transform, wanted
