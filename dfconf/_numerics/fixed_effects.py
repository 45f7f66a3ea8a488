"""Fixed effects, projected out without building their dummies."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dfconf._caching import cached_property
from dfconf._runtime import batches, progress
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.exceptions import InputError

# What is left of an effect leaks into the scores, so the projection runs down to rounding.
_TOLERANCE, _MOST_STEPS = 1e-12, 20_000
# Two sweeps leave less than this share of a column that the largest factor absorbs.
_SWEPT = 1e-22
_CHUNK_CELLS = 2**16
# A slope's variable with less than this share of its length left in a level adds nothing there.
_SPANNED = 1e-12


def is_nested(codes: IntArray, within: IntArray) -> bool:
    """Whether each level of ``codes`` lies in a single level of ``within``."""
    home = np.empty(codes.max() + 1, dtype=within.dtype)
    home[codes] = within
    return bool((home[codes] == within).all())


def crossed(first: IntArray, second: IntArray) -> IntArray:
    """A code for each pair of levels. Some codes may go unused."""
    pairs = first * (int(second.max()) + 1) + second
    return pairs if pairs.max() < len(pairs) else np.unique(pairs, return_inverse=True)[1]


def without_singletons(codes: Sequence[IntArray]) -> BoolArray:
    """The rows that are left when those alone in a level are dropped, again and again."""
    kept = np.ones(len(codes[0]), dtype=bool)
    while (alone := kept & np.any([np.bincount(c, kept)[c] == 1 for c in codes], axis=0)).any():
        kept &= ~alone
    return kept


def degrees_taken(
    codes: Sequence[IntArray], slopes: Sequence[object], clusters: IntArray | None = None
) -> int:
    """The degrees of freedom of some effects, as fixest counts them.

    Plain effects, whose slope is None, share one constant. In a covariance by ``clusters``, those
    that lie within clusters cost nothing more.
    """
    taken = int(any(slope is None for slope in slopes))
    for own, slope in zip(codes, slopes, strict=True):
        if slope is not None:
            taken += int(own.max()) + 1
        elif clusters is None or not is_nested(own, clusters):
            taken += int(own.max())
    return taken


class FixedEffects:
    """The weighted projection on the levels of some factors, each given by its codes.

    ``slopes[j]`` is None for a plain effect, or else a column that multiplies the dummies of
    ``codes[j]``. The factor with the most levels is removed exactly, along with its slopes. The
    equations that remain for the others are solved by conjugate gradients.
    """

    def __init__(
        self,
        codes: Sequence[IntArray],
        weights: FloatArray | None = None,
        slopes: Sequence[FloatArray | None] | None = None,
        tolerance: float = _TOLERANCE,
    ) -> None:
        self.codes, self.weights, self._tolerance = list(codes), weights, tolerance
        self.slopes = [None] * len(codes) if slopes is None else list(slopes)
        self._sizes = [int(c.max()) + 1 for c in codes]
        self._weights = np.ones(len(codes[0])) if weights is None else weights
        factors = self._by_factor()
        self._largest = max(factors, key=lambda entries: len(entries) * self._sizes[entries[0]])
        self._others = [j for entries in factors if entries is not self._largest for j in entries]
        self._values = list(self.slopes)
        self._shares = [step for entries in factors for step in self._orthogonalise(entries)]
        self._first, self._rest = self._dummies(self._largest), self._dummies(self._others)
        self._totals = _inverse(self._first.power(2).T @ self._weights)

    def within(self, blocks: IntArray) -> FixedEffects:
        """The same factors, with levels of their own in each block."""
        codes = [c if is_nested(c, blocks) else crossed(c, blocks) for c in self.codes]
        return FixedEffects(codes, self.weights, self.slopes)

    def demean(self, columns: FloatArray, overwrite: bool = False) -> FloatArray:
        """The residuals of each column."""
        left = np.ascontiguousarray(columns) if overwrite else columns.copy()
        if not self._others:
            self._center(left)
        else:
            self._subtract(left, self._others, self._solve(left))
            self._subtract(left, self._largest, self._means(left))
        return left

    def estimates(self, column: FloatArray) -> list[FloatArray]:
        """Each level's effect or slope. Only sums of them may be determined: see `determined`."""
        column, found = column[:, None], {}
        if self._others:
            rest = self._solve(column.copy())
            found = self._split(rest, self._others)
            column = column - self._rest @ rest
        found |= self._split(self._means(column), self._largest)
        for later, earlier, shares in reversed(self._shares):
            found[earlier] = found[earlier] - shares * found[later]
        return [found[j] for j in range(len(self.codes))]

    def determined(
        self, codes: Sequence[IntArray], slopes: Sequence[FloatArray | None]
    ) -> BoolArray:
        """Whether the rows of the fit determine the sum of the effects at these other rows.

        They do not for a unit and a period that no chain of rows connects, for example. Arbitrary
        effects, estimated without noise, come back right at just the rows that are determined.
        """
        rng = np.random.default_rng(0)
        scales = [1.0 if s is None else np.abs(s).max() or 1.0 for s in self.slopes]
        truth = [rng.normal(size=k) / scale for k, scale in zip(self._sizes, scales, strict=True)]
        found = self.estimates(sum_of_effects(truth, self.codes, self.slopes))
        errors = [estimate - true for estimate, true in zip(found, truth, strict=True)]
        return np.abs(sum_of_effects(errors, codes, slopes)) < 1e-6

    def _by_factor(self) -> list[list[int]]:
        """The entries that share their codes, with any plain effect first."""
        factors: list[list[int]] = []
        for j in sorted(range(len(self.codes)), key=lambda j: self.slopes[j] is not None):
            for entries in factors if self.slopes[j] is not None else ():
                if np.array_equal(self.codes[entries[0]], self.codes[j]):
                    entries.append(j)
                    break
            else:
                factors.append([j])
        return factors

    def _orthogonalise(self, entries: list[int]) -> list[tuple[int, int, FloatArray]]:
        """Gram-Schmidt in each level of a factor. Returns what each entry lost to earlier ones."""
        codes = self.codes[entries[0]]
        steps: list[tuple[int, int, FloatArray]] = []
        for place, j in enumerate(entries[1:], 1):
            left = self._column(j)
            squares = np.bincount(codes, self._weights * left**2)
            # The second sweep takes out what rounding left of a large mean.
            for i in entries[:place] * 2:
                weighted = self._weights * self._column(i)
                lengths = np.bincount(codes, weighted * self._column(i)).astype(float)
                shares = np.bincount(codes, weighted * left) * _inverse(lengths)
                left = left - shares[codes] * self._column(i)
                steps.append((j, i, shares))
            varies = np.bincount(codes, self._weights * left**2) > _SPANNED**2 * squares
            self._values[j] = left * varies[codes]
        return steps

    def _column(self, j: int) -> FloatArray:
        values = self._values[j]
        return np.ones(len(self._weights)) if values is None else values

    def _split(self, stacked: FloatArray, entries: Sequence[int]) -> dict[int, FloatArray]:
        cuts = np.cumsum([self._sizes[j] for j in entries])[:-1]
        return dict(zip(entries, np.split(stacked[:, 0], cuts), strict=True))

    def _dummies(self, entries: Sequence[int]) -> sparse.csr_matrix:
        n, starts = len(self._weights), np.cumsum([0, *(self._sizes[j] for j in entries)])
        places, values = np.empty((n, len(entries)), dtype=np.int64), np.empty((n, len(entries)))
        for k, j in enumerate(entries):
            places[:, k], values[:, k] = self.codes[j] + starts[k], self._column(j)
        layout = values.ravel(), places.ravel(), np.arange(n + 1) * len(entries)
        return sparse.csr_matrix(layout, shape=(n, starts[-1]))

    def _weighted(self, dummies: sparse.csr_matrix) -> sparse.csr_matrix:
        return dummies if self.weights is None else dummies.multiply(self.weights[:, None]).tocsr()

    def _center(self, left: FloatArray) -> None:
        # The second sweep takes out what rounding left of a large mean.
        for _ in range(2):
            self._subtract(left, self._largest, self._means(left))

    def _subtract(self, left: FloatArray, entries: Sequence[int], effects: FloatArray) -> None:
        """In place and in chunks, so that no second copy of the columns is made."""
        starts = np.cumsum([0, *(self._sizes[j] for j in entries)])
        for rows in batches(len(left), _CHUNK_CELLS // left.shape[1]):
            for j, start in zip(entries, starts, strict=False):
                part, values = effects[start:].take(self.codes[j][rows], axis=0), self._values[j]
                left[rows] -= part if values is None else part * values[rows, None]

    def _means(self, columns: FloatArray) -> FloatArray:
        return self._totals[:, None] * (self._weighted(self._first).T @ columns)

    @cached_property
    def _equations(self) -> tuple[sparse.csr_matrix, ...]:
        """For the other factors, the parts of the normal equations that no column changes."""
        rest = self._weighted(self._rest).T.tocsr()
        own, shared = rest @ self._rest, (self._first.T @ rest.T).tocsr()
        return rest, own, shared, shared.multiply(self._totals[:, None]).tocsr().T

    def _squares(self, columns: FloatArray) -> FloatArray:
        return np.einsum("t,tj,tj->j", self._weights, columns, columns)

    def _solve(self, columns: FloatArray) -> FloatArray:
        """The other factors' effects. The largest factor is removed from ``columns`` in place."""
        rest, own, shared, scaled = self._equations
        goal = _SWEPT**2 * self._squares(columns)
        self._center(columns)
        goal += self._tolerance**2 * self._squares(columns)
        scales, residual = _inverse(own.diagonal())[:, None], rest @ columns
        solution, step = np.zeros_like(residual), scales * residual
        size = (residual * step).sum(axis=0)
        with progress(None, "Absorbing effects") as advance:
            for _ in range(_MOST_STEPS):
                if not (moving := size > goal).any():
                    return solution
                image = own @ step - scaled @ (shared @ step)
                length = moving * size * _inverse((step * image).sum(axis=0))
                solution += length * step
                residual -= length * image
                previous, size = size, (residual * scales * residual).sum(axis=0)
                step = scales * residual + moving * size * _inverse(previous) * step
                advance(1)
        raise InputError(
            "The fixed effects could not be absorbed to full precision: their levels are linked by "
            "too few rows. Drop one of them, or merge its levels."
        )


def sum_of_effects(
    estimates: Sequence[FloatArray], codes: Sequence[IntArray], slopes: Sequence[FloatArray | None]
) -> FloatArray:
    """At each row, given an estimate for each level."""
    total = np.zeros(len(codes[0]))
    for estimate, own, slope in zip(estimates, codes, slopes, strict=True):
        total += estimate[own] if slope is None else estimate[own] * slope
    return total


def _inverse(values: FloatArray) -> FloatArray:
    return 1 / np.where(values > 0, values, np.inf)
