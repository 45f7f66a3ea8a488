"""The columns of a conditional test as whole numbers, in a form that their coding cannot change.

The work of counting depends on that form, and decides whether a test is exact. So it must not
follow the order, sign, unit or origin of the columns, the order of the rows or the names of the
strata; nor the events, except through the sums that are given.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.discrete.conditional.grids import on_grid
from dfconf.discrete.likelihood.patterns import Patterns


@dataclass(frozen=True, eq=False)
class Lattice:
    """``rows.exog`` has the ``given`` columns, coarse ones first, and then the tested ones.

    The total of each stratum is given too, but for one whose rows are not ``fixed``. ``origins``
    holds each row's place in the data.
    """

    rows: Patterns
    given: int
    fixed: BoolArray
    origins: IntArray

    def take(self, rows: IntArray | BoolArray) -> Lattice:
        return Lattice(self.rows.take(rows), self.given, self.fixed[rows], self.origins[rows])

    def with_columns(self, given: IntArray, tested: IntArray) -> Lattice:
        rows = replace(self.rows, exog=np.c_[given, tested].astype(np.int64))
        return replace(self, rows=rows, given=given.shape[1])

    @property
    def most_events(self) -> IntArray:
        """For each row, a bound on those of its stratum."""
        rows = self.rows
        return np.where(self.fixed, rows.totals[rows.codes], rows.capacities[rows.codes])

    def centered(self, values: np.ndarray, weights: np.ndarray) -> FloatArray:
        """Columns less their weighted means in the strata whose totals are given."""
        return np.where(self.fixed[:, None], self.rows.centered(values, weights), values)

    def lowered(self, values: np.ndarray) -> np.ndarray:
        """Columns less their least values in those strata."""
        least = np.minimum.reduceat(values, self.rows.starts)[self.rows.codes]
        return values - least * self.fixed[:, None]

    def oriented(self, columns: IntArray, marks: FloatArray) -> tuple[IntArray, IntArray, IntArray]:
        """The columns with a standard origin, sign and order; their places; and their signs.

        ``marks`` has a number for each row of the data that no coding changes. It breaks ties.
        """
        trials, both = self.rows.trials, (self.lowered(columns), self.lowered(-columns))
        weights = trials * marks[self.origins]

        def key(column: IntArray) -> tuple[float, ...]:
            mass, marked = float(trials @ np.abs(column)), float(f"{weights @ column:.5e}")
            return len(np.unique(column)), mass, marked

        keys = [(key(plus), key(minus)) for plus, minus in zip(both[0].T, both[1].T, strict=True)]
        flipped = np.array([minus < plus for plus, minus in keys], dtype=bool)
        order = np.array(sorted(range(len(keys)), key=lambda j: min(keys[j])), dtype=np.int64)
        return np.where(flipped, both[1], both[0])[:, order], order, (1 - 2 * flipped)[order]

    def sorted(self) -> Lattice:
        """With rows and strata in an order that their contents decide."""
        rows = self.rows
        order = np.lexsort([rows.offsets, rows.trials, *rows.exog.T[::-1], rows.codes])
        inner = self.take(order)
        # A stratum that is not fixed differs from all others in the first column, before its total.
        looks = replace(inner.rows, exog=np.c_[inner.fixed, inner.rows.exog]).looks()
        codes = np.argsort(sorted(range(len(looks)), key=looks.__getitem__))[inner.rows.codes]
        return inner.in_strata(codes, inner.fixed)

    def in_strata(self, codes: IntArray, fixed: BoolArray) -> Lattice:
        moved = replace(self, rows=replace(self.rows, strata=codes), fixed=fixed)
        return moved.take(np.argsort(codes, kind="stable"))


def lattice_of(rows: Patterns, others: FloatArray, marks: FloatArray) -> Lattice:
    """The given columns alone, on the rows whose events they leave open.

    A column on no grid makes a stratum of each of its values, whose totals give its sum.
    """
    shift = has_constant(rows, others)
    grids = [grid_of(column, others, shift) for column in others.T]
    off = others[:, [grid is None for grid in grids]]
    codes = np.unique(np.c_[rows.codes, off], axis=0, return_inverse=True)[1].ravel()
    whole = np.array([grid[0] for grid in grids if grid], dtype=np.int64).reshape(-1, len(rows)).T
    fixed = shift | (np.count_nonzero(off, axis=1) > 0)
    lattice = Lattice(replace(rows, exog=whole), whole.shape[1], fixed, np.arange(len(rows)))
    lattice = _refined(lattice.in_strata(codes, fixed), marks)
    table = lattice.rows
    full = table.totals == table.capacities
    settled = (table.totals == 0) | full | (np.bincount(table.codes) == 1)
    lattice = lattice.take(~(settled[table.codes] & lattice.fixed))
    if not len(lattice.rows):
        return lattice
    columns = lattice.lowered(lattice.rows.exog)
    columns = columns[:, columns.any(axis=0)]
    columns = lattice.oriented(columns // np.gcd.reduce(columns), marks)[0]
    return lattice.with_columns(columns, columns[:, :0])


def grid_of(column: FloatArray, others: FloatArray, shift: bool) -> tuple[IntArray, float] | None:
    """As `on_grid`, up to a multiple of one of the ``others``.

    A dummy's product with a centred covariate is on a grid only once it has an origin of its own.
    """
    if (found := on_grid(column, shift)) or not shift:
        return found
    for dummy in others.T:
        upper = dummy == dummy.max()
        if not upper.all() and (upper | (dummy == dummy.min())).all():
            moved = column - np.where(upper, column[upper].min(), column[~upper].min())
            is_product = not (moved[upper].any() and moved[~upper].any())
            if is_product and (found := on_grid(moved, shift)):
                return found
    return None


def _refined(lattice: Lattice, marks: FloatArray) -> Lattice:
    """A dummy that marks part of one stratum splits it, which says the same more cheaply."""
    codes, fixed = lattice.rows.codes.copy(), lattice.fixed.copy()
    for column in lattice.oriented(lattice.rows.exog, marks)[0].T:
        if len(np.unique(column[column != 0])) != 1:
            continue
        sides = [column != 0, column == 0] if lattice.fixed.all() else [column != 0]
        for side in sides:
            if side.any() and not np.ptp(codes[side]):
                codes[side], fixed[side] = codes.max() + 1, True
                break
    return lattice.in_strata(codes, fixed)


def has_constant(rows: Patterns, others: FloatArray) -> bool:
    """Whether the strata, or the sums of these columns, give the number of events."""
    if rows.strata is not None or (others == others[0]).all(axis=0).any():
        return True
    # A few of many rows usually show that they do not.
    if len(others) > 4000 and _distance_of_constant(others[:: len(others) // 2000]) > 1e-6:
        return False
    return _distance_of_constant(others) < 1e-12


def _distance_of_constant(columns: FloatArray) -> float:
    basis = np.linalg.qr(columns)[0]
    return float(np.abs(1 - basis @ basis.sum(axis=0)).max())
