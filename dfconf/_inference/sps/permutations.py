"""Tests under exchangeable errors, which need fewer rows than sign flips do and allow skew."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from dfconf._caching import cached_property
from dfconf._inference.sps.acceptance import Forms, Ranges, Test
from dfconf._inference.sps.spectrum import Spectrum
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._native.ranking import shuffles
from dfconf._runtime import batches, ordered_map
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Draws

_PILOT_SEED, _PILOT_COUNT = 2**62 + 1, 1000
# Strata must keep this share of the information to beat permutations of all rows.
_LEAST_KEPT = 0.75


@dataclass(frozen=True, eq=False)
class PermutedRows:
    """``whitened`` holds ``[U, residual]`` in the canonical order, for ``count`` permutations.

    ``change`` takes a direction from the coordinates of the cross-products to those of U.
    """

    whitened: FloatArray
    change: FloatArray
    count: int
    draws: Draws
    condition: float
    workers: int | None = None

    def test(self, directions: FloatArray, alpha: float) -> tuple[Test, bool]:
        """The better test for these contrasts, and whether it is bounded. X alone decides both."""
        axes, triangle = np.linalg.qr((directions @ self.change).T)
        pilot, strata = self._pilot, self._strata(axes.T)
        if strata is not None:
            ties = ~StratifiedTest(pilot, axes.T, strata).forms().matrices.any(axis=(1, 2))
            if ties.mean() < 0.8 * alpha:
                return _Rescaled(StratifiedTest(self, axes.T, strata), triangle.T), True
        unbounded = pilot.spectrum.unbounded(axes.T).mean()
        return _Rescaled(PairwiseTest(self, axes.T), triangle.T), bool(unbounded < 0.4 * alpha)

    def orders(self, stream: int, part: slice, n: int) -> IntArray:
        """Independent random orders of n rows, one for each perturbation in ``part``."""
        return shuffles(self.draws.shuffle_words(stream, part.start, part.stop, n))

    @cached_property
    def spectrum(self) -> Spectrum:
        rows, d = self.whitened, self.whitened.shape[1] - 1

        def products(part: slice) -> FloatArray:
            return rows.T @ rows.take(self.orders(0, part, len(rows)), axis=0)

        parts = batches(self.count - 1, 2**18 // rows.size)
        found = ordered_map(products, parts, self.workers, "Permutations")
        stacked = np.concatenate([(rows.T @ rows)[None], *found])
        sums = PerturbedSums(stacked, np.eye(d), np.zeros(d), self.condition, 0.0, False)
        return Spectrum.of(sums, self.workers)

    @cached_property
    def _pilot(self) -> PermutedRows:
        count = _PILOT_COUNT if self.whitened.size < 10**4 else _PILOT_COUNT // 4
        return replace(self, count=count, draws=Draws(_PILOT_SEED))

    def _strata(self, directions: FloatArray) -> IntArray | None:
        """Codes for the distinct rows of the other columns, if little is lost within them."""
        basis = self.whitened[:, :-1]
        tested = basis @ directions.T
        others = basis - tested @ directions
        keys = others @ np.sin(np.arange(1.0, basis.shape[1] + 1) ** 2 * np.e)
        order, tolerance = np.argsort(keys), 1e-10 / len(keys) ** 0.5
        strata = np.empty(len(keys), dtype=np.int64)
        strata[order] = np.cumsum(np.diff(keys[order], prepend=keys[order[0]]) > tolerance)
        if np.abs(_centered(others, strata)).max() > 1e3 * tolerance:
            return None
        within = _centered(tested, strata)
        return strata if np.linalg.eigvalsh(within.T @ within)[0] >= _LEAST_KEPT else None


def _centered(columns: FloatArray, strata: IntArray) -> FloatArray:
    sums = np.zeros((strata.max() + 1, columns.shape[1]))
    np.add.at(sums, strata, columns)
    return columns - (sums / np.bincount(strata)[:, None])[strata]


@dataclass(frozen=True, eq=False)
class StratifiedTest(Test):
    """Permutations within ``strata`` in which the other columns are constant (Pitman, 1937)."""

    rows: PermutedRows
    directions: FloatArray
    strata: IntArray

    def forms(self) -> Forms:
        sums = self._sums()
        squares = sums.transpose(0, 2, 1) @ sums
        return Forms(squares[0] - squares[1:], len(self.directions), 1, exact=True)

    def one_sided(self, side: int) -> Ranges:
        sums = self._sums()[:, 0]
        slopes, offsets = (sums[0] - sums[1:]).T
        return Ranges.one_sided(-offsets / np.where(slopes < -1e-10, slopes, np.nan), side, 1)

    def _sums(self) -> FloatArray:
        """The scores of each permutation, the observed one first, as matrices like `Forms`'."""
        rows = self.rows
        tested = _centered(rows.whitened[:, :-1] @ self.directions.T, self.strata)
        columns = np.column_stack([-tested, _centered(rows.whitened[:, -1:], self.strata)])
        basis = tested @ np.linalg.inv(np.linalg.cholesky(tested.T @ tested)).T
        varying = np.unique(self.strata[np.abs(basis).max(axis=1) > 1e-9])
        members = [np.flatnonzero(self.strata == stratum) for stratum in varying]
        used = np.concatenate(members)

        def scores(part: slice) -> FloatArray:
            moved = [own[rows.orders(1 + j, part, len(own))] for j, own in enumerate(members)]
            return basis[used].T @ columns.take(np.hstack(moved), axis=0)

        parts = batches(rows.count - 1, 2**19 // columns[used].size)
        found = ordered_map(scores, parts, rows.workers, "Permutations")
        return np.concatenate([(basis[used].T @ columns[used])[None], *found])


@dataclass(frozen=True, eq=False)
class PairwiseTest(Test):
    """Permutations of all rows, with the other columns and their permuted copies projected out.

    This is PALMRT (Guan, 2024).
    """

    rows: PermutedRows
    directions: FloatArray

    def ranges(self) -> Ranges:
        lower, upper = self.rows.spectrum.marginal(self.directions)
        return Ranges(lower[:, 0], upper[:, 0], 2)

    def forms(self) -> Forms:
        return Forms(self.rows.spectrum.subset_forms(self.directions), len(self.directions), 2)


@dataclass(frozen=True, eq=False)
class _Rescaled(Test):
    """The same test, for contrasts that are ``triangle`` times its own."""

    test: Test
    triangle: FloatArray
    name = "permutations"
    errors = "exchangeable"

    def ranges(self) -> Ranges:
        return self.test.ranges().moved(0.0, self.triangle[0, 0])

    def one_sided(self, side: int) -> Ranges:
        scale = self.triangle[0, 0]
        return self.test.one_sided(side if scale > 0 else -side).moved(0.0, scale)

    def forms(self) -> Forms:
        forms = self.test.forms()
        change = block_diag(np.linalg.inv(self.triangle), 1.0)
        return replace(forms, matrices=change.T @ forms.matrices @ change)
