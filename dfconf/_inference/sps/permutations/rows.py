"""The rows that are permuted, and which permutations each contrast gets. X alone decides that."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dfconf._caching import cached_property
from dfconf._inference.sps.acceptance import Forms, Ranges, Test
from dfconf._inference.sps.permutations.pairwise import PairwiseTest, PermutedProducts, Projection
from dfconf._inference.sps.permutations.shuffling import Shuffler, centered, span_of, stratum_sums
from dfconf._inference.sps.permutations.stratified import StratifiedTest
from dfconf._numerics.fixed_effects import is_nested
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Draws, Level

_PILOT = Draws(2**62 + 1)
_LONGEST_PILOT = 5000
# Strata must keep this share of the information to beat permutations of all rows.
_LEAST_KEPT = 0.75
# Larger blocks save too few degrees of freedom to pay for permutations of their own.
_FEWEST_BLOCKS, _LARGEST_BLOCK = 3, 12


def _generic(size: int) -> FloatArray:
    """A vector that bears no relation to any design."""
    return np.sin(np.arange(1.0, size + 1) ** 2 * np.e)


def block_factors(exog: FloatArray, terms: Iterable[tuple[int, int]]) -> list[IntArray]:
    """The levels of each term that could serve as blocks. A term is a span of the columns."""
    found = []
    for start, stop in terms:
        if stop - start + 1 >= max(_FEWEST_BLOCKS, len(exog) / _LARGEST_BLOCK):
            cells, codes = np.unique(exog[:, start:stop], axis=0, return_inverse=True)
            if len(cells) <= stop - start + 1:
                found.append(codes.ravel())
    return sorted(found, key=np.max, reverse=True)


@dataclass(frozen=True, eq=False)
class PermutedRows:
    """``whitened`` holds ``[U, residual]`` in the canonical order, for ``count`` permutations.

    ``change`` takes a direction from the caller's coordinates to those of U. Any of the ``factors``
    may serve as blocks. The other fields belong to rows that were derived from others:

    Attributes
    ----------
    blocks
        Rows move only within these, in which the columns are centred.
    shift, lost
        These rows' estimate less the original one, and the directions that they cannot estimate,
        both in the caller's coordinates.
    extra
        Columns that the hypothesis sets to zero, but that the variances allow for.
    """

    whitened: FloatArray
    change: FloatArray
    count: int
    draws: Draws
    condition: float
    workers: int | None = None
    factors: Sequence[IntArray] = ()
    blocks: IntArray | None = None
    shift: FloatArray | None = None
    lost: FloatArray | None = None
    extra: FloatArray | None = None
    _pilots: dict[int, PermutedProducts] = field(default_factory=dict, init=False, repr=False)
    _blocked: dict[int, PermutedRows] = field(default_factory=dict, init=False, repr=False)

    def test(self, directions: FloatArray, alpha: float) -> tuple[PermutationTest, bool]:
        """The best test for these contrasts, and whether it is bounded."""
        stratified = self.stratified(directions, alpha)
        if stratified and stratified.bounded:
            return stratified, True
        for rows in self._in_blocks(directions):
            test, bounded = rows.test(directions, alpha)
            if bounded:
                return test, True
        axes, triangle = self._axes(directions)
        failures = self._share(alpha, lambda pilot: self._failures(pilot, axes))
        if stratified and failures >= 0.4 * alpha:
            return stratified, False
        # Where every permutation fails, as for the intercept, more of them would not help.
        method = PairwiseTest(self._pilot(2) if failures == 1 else self._products, axes)
        bounded = failures < 0.4 * alpha
        return PermutationTest(method, triangle, self._origin(directions), bounded), bounded

    def projections(self, directions: FloatArray, alpha: float) -> list[PermutationTest] | None:
        """Ranges that hold for all these unit contrasts at once, if they are bounded."""
        for rows in self._in_blocks(span_of(directions.T).T):
            if found := rows.projections(directions, alpha):
                return found
        axes = directions @ self.change
        lengths = np.linalg.norm(axes, axis=1)
        axes /= lengths[:, None]

        def failures(count: int) -> float:
            return float(np.isinf(self._pilot(count).spectrum.simultaneous(axes)[0]).mean(0).max())

        if self._share(alpha, failures) >= 0.8 * alpha:
            return None
        return [
            PermutationTest(
                Projection(self._products, axis[None]), np.array([[size]]), origin, True
            )
            for axis, size, origin in zip(
                axes, lengths, self._origin(directions)[:, None], strict=True
            )
        ]

    def stratified(self, directions: FloatArray, alpha: float) -> PermutationTest | None:
        """The exact test, if the other columns allow one."""
        axes, triangle = self._axes(directions)
        tested: FloatArray = self.whitened[:, :-1] @ axes.T
        if (strata := self._strata(self.whitened[:, :-1] - tested @ axes)) is None:
            return None
        tested = centered(tested, strata)
        if np.linalg.eigvalsh(gram := tested.T @ tested)[0] < _LEAST_KEPT:
            return None
        inverse = np.linalg.inv(np.linalg.cholesky(gram)).T
        residual = centered(self.whitened[:, -1:], strata)[:, 0]
        test = StratifiedTest.of(tested @ inverse, self._extra, residual, strata, self._shuffler)

        def ties(count: int) -> float:
            pilot = replace(test, shuffler=Shuffler(count, _PILOT, self.workers))
            return float(np.mean(~pilot.forms().matrices.any(axis=(1, 2))))

        bounded = self._share(alpha, ties) < 0.8 * alpha
        return PermutationTest(test, triangle @ inverse, self._origin(directions), bounded)

    def kept(self, directions: FloatArray) -> float:
        """The least share of the information on these orthonormal contrasts that the rows hold."""
        if self.lost is not None and np.abs(directions @ self.lost).max(initial=0.0) > 1e-7:
            return 0.0
        return float(np.linalg.norm(directions @ self.change, 2) ** -2)

    def within(self, blocks: IntArray) -> PermutedRows:
        """The rows less their block's mean, to be permuted within the blocks."""
        return self._refitted(centered(self._columns, blocks), blocks)

    def between(self, blocks: IntArray) -> PermutedRows:
        """A row for each block. They are exchangeable only if the blocks are of one size."""
        means = stratum_sums(self._columns, blocks) / np.sqrt(np.bincount(blocks))[:, None]
        firsts = np.unique(blocks, return_index=True)[1]
        coarser = [codes[np.sort(firsts)] for codes in self.factors if is_nested(blocks, codes)]
        return replace(self._refitted(means[np.argsort(firsts)], None), factors=coarser)

    def without(self, absent: FloatArray, estimates: FloatArray) -> PermutedRows:
        """Original rows, in the model that sets some orthonormal contrasts to zero."""
        axes = absent @ self.change
        kept = np.linalg.svd(axes)[2][len(axes) :].T
        basis, extra = self.whitened[:, :-1], self.whitened[:, :-1] @ axes.T
        whitened = np.column_stack([basis @ kept, self.whitened[:, -1] + extra @ estimates])
        return replace(self, whitened=whitened, change=self.change @ kept, extra=extra)

    def f_statistic(self, directions: FloatArray, z: FloatArray) -> tuple[float, int]:
        """Fisher's, for the contrasts' offsets z; and its residual degrees of freedom."""
        scores = np.linalg.solve(self._axes(directions)[1], z - self._origin(directions))
        blocks = 0 if self.blocks is None else int(self.blocks.max()) + 1
        df = len(self.whitened) - blocks - self.whitened.shape[1] + 1
        variance = np.square(self.whitened[:, -1]).sum() / df if df > 0 else np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(np.square(scores).mean() / variance), df

    @cached_property
    def _products(self) -> PermutedProducts:
        return PermutedProducts(self.whitened, self._block_codes, self._shuffler, self.condition)

    @property
    def _shuffler(self) -> Shuffler:
        return Shuffler(self.count, self.draws, self.workers)

    @property
    def _block_codes(self) -> IntArray:
        return np.zeros(len(self.whitened), np.int64) if self.blocks is None else self.blocks

    @property
    def _extra(self) -> FloatArray:
        return self.whitened[:, :0] if self.extra is None else self.extra

    @property
    def _columns(self) -> FloatArray:
        return np.hstack([self.whitened, self._extra])

    def _refitted(self, columns: FloatArray, blocks: IntArray | None) -> PermutedRows:
        """Least squares on transformed `_columns`."""
        d = self.whitened.shape[1] - 1
        left, singular, right = np.linalg.svd(columns[:, :d], full_matrices=len(columns) < d)
        rank = np.count_nonzero(singular > 1e-8)
        basis, change = left[:, :rank], self.change @ right[:rank].T / singular[:rank]
        moved = basis.T @ columns[:, d]
        return replace(
            self,
            whitened=np.column_stack([basis, columns[:, d] - basis @ moved]),
            change=change,
            factors=(),
            blocks=blocks,
            shift=change @ moved,
            lost=self.change @ right[rank:].T,
            extra=columns[:, d + 1 :],
        )

    def _axes(self, directions: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Orthonormal rows in U's coordinates, and the matrix that makes the contrasts of them."""
        axes, triangle = np.linalg.qr((directions @ self.change).T)
        return axes.T, triangle.T

    def _origin(self, directions: FloatArray) -> FloatArray:
        return np.zeros(len(directions)) if self.shift is None else directions @ self.shift

    def _in_blocks(self, directions: FloatArray) -> Iterator[PermutedRows]:
        """The rows in the finest blocks within which these contrasts lie, if there are any."""
        for j, codes in enumerate(self.factors):
            if j not in self._blocked:
                self._blocked[j] = self.within(codes)
            if self._blocked[j].kept(directions) >= _LEAST_KEPT:
                yield self._blocked[j]
                return

    def _pilot(self, count: int) -> PermutedProducts:
        """Its permutations are the same for every seed, and are used on the regressors only."""
        if count not in self._pilots:
            shuffler = Shuffler(count, _PILOT, self.workers)
            self._pilots[count] = replace(self._products, shuffler=shuffler)
        return self._pilots[count]

    def _share(self, alpha: float, failures: Callable[[int], float]) -> float:
        """The share of a pilot's permutations that fail. A short one settles none or all."""
        count = min(round(12 / alpha), _LONGEST_PILOT)
        if (share := failures(count)) in (0, 1) or self.whitened.size >= 10**4:
            return share
        return failures(min(5 * count, _LONGEST_PILOT))

    def _failures(self, count: int, axes: FloatArray) -> float:
        """The share of permutations that accept a distant value of the contrasts."""
        if len(axes) == 1:
            return float(self._pilot(count).spectrum.unbounded(axes).mean())
        distant = _generic(len(axes))
        return (PairwiseTest(self._pilot(count), axes).pvalue(distant, 0.0, 0.0) - 1 / count) / 2

    def _strata(self, others: FloatArray) -> IntArray | None:
        """Codes for the distinct rows of these columns, within the blocks."""
        keys = others @ _generic(others.shape[1])
        blocks, tolerance = self._block_codes, 1e-10 / len(keys) ** 0.5
        order = np.lexsort((keys, blocks))
        steps = (np.diff(keys[order]) > tolerance) | (np.diff(blocks[order]) > 0)
        strata = np.zeros(len(keys), dtype=np.int64)
        strata[order[1:]] = np.cumsum(steps)
        return strata if np.abs(centered(others, strata)).max() <= 1e3 * tolerance else None


@dataclass(frozen=True, eq=False)
class PermutationTest(Test):
    """A ``method``, for contrasts that are ``origin + triangle @`` its own."""

    method: StratifiedTest | PairwiseTest
    triangle: FloatArray
    origin: FloatArray
    bounded: bool
    name = "permutations"
    errors = "exchangeable"

    @property
    def is_studentised(self) -> bool:
        return isinstance(self.method, StratifiedTest)

    def pvalue(self, z: FloatArray, rounding: float) -> float:
        """For all the contrasts together, at these offsets from the estimate."""
        return self.method.pvalue(np.linalg.solve(self.triangle, z - self.origin), rounding)

    def ranges(self) -> Ranges:
        return self.method.ranges().moved(self.origin[0], self.triangle[0, 0])

    def one_sided(self, side: int) -> Ranges:
        scale = self.triangle[0, 0]
        return self.method.one_sided(side if scale > 0 else -side).moved(self.origin[0], scale)

    def forms(self) -> Forms:
        forms, k = self.method.forms(), len(self.origin)
        change = np.eye(k + 1)
        change[:k] = np.linalg.solve(self.triangle, np.column_stack([np.eye(k), -self.origin]))
        return _Forms(change.T @ forms.matrices @ change, k, forms.factor, test=self)


@dataclass(frozen=True, eq=False)
class _Forms(Forms):
    """The matrices are a quadratic likeness of the ``test``, which itself gives the p-values."""

    test: PermutationTest = field(kw_only=True)

    def can_reject(self, level: Level) -> bool:
        return self.test.bounded or super().can_reject(level)

    def pvalue(self, z: FloatArray, rounding: float, ties: bool = True) -> float:
        return self.test.pvalue(z[:-1], rounding)
