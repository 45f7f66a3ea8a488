"""Fixed effects, projected out without building their dummies."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dfconf._runtime import batches, progress
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.exceptions import InputError

# What is left of an effect leaks into the scores, so the projection runs down to rounding.
_TOLERANCE, _MOST_STEPS = 1e-12, 20_000
_CHUNK_CELLS = 2**16


def is_nested(codes: IntArray, within: IntArray) -> bool:
    """Whether each level of ``codes`` lies in a single level of ``within``."""
    home = np.empty(codes.max() + 1, dtype=within.dtype)
    home[codes] = within
    return bool((home[codes] == within).all())


def crossed(first: IntArray, second: IntArray) -> IntArray:
    """A code for each pair of levels. Some codes may go unused."""
    pairs = first * (int(second.max()) + 1) + second
    return pairs if pairs.max() < len(pairs) else np.unique(pairs, return_inverse=True)[1]


def beside_others(codes: Sequence[IntArray]) -> BoolArray:
    """The rows that are left when those alone in a level are dropped, again and again."""
    kept = np.ones(len(codes[0]), dtype=bool)
    while (alone := kept & np.any([np.bincount(c, kept)[c] == 1 for c in codes], axis=0)).any():
        kept &= ~alone
    return kept


class Effects:
    """The weighted projection on the levels of some factors, each given by its codes.

    The factor with the most levels is removed exactly, by its means. The equations that remain for
    the others are solved by conjugate gradients.
    """

    def __init__(self, codes: Sequence[IntArray], weights: FloatArray | None = None) -> None:
        self.codes, self.weights = list(codes), weights
        self._sizes = [int(c.max()) + 1 for c in codes]
        self._largest = int(np.argmax(self._sizes))
        self._others = [j for j in range(len(codes)) if j != self._largest]
        self._weights = np.ones(len(codes[0])) if weights is None else weights
        self._first, self._rest = self._dummies([self._largest]), self._dummies(self._others)
        self._totals = _inverse(self._first.T @ self._weights)

    def within(self, blocks: IntArray) -> Effects:
        """The same factors, with levels of their own in each block."""
        codes = [c if is_nested(c, blocks) else crossed(c, blocks) for c in self.codes]
        return Effects(codes, self.weights)

    def removed(self, columns: FloatArray, overwrite: bool = False) -> FloatArray:
        """The residuals of each column."""
        left = self._centered(np.ascontiguousarray(columns) if overwrite else columns.copy())
        if self._others:
            self._subtract(left, self._others, self._solve(left))
            self._subtract(left, [self._largest], self._means(left))
        return left

    def estimates(self, column: FloatArray) -> list[FloatArray]:
        """Each level's effect. Only their sum over the factors is determined."""
        column, found = column[:, None], {}
        if self._others:
            rest = self._solve(self._centered(column.copy()))
            cuts = np.cumsum([self._sizes[j] for j in self._others])[:-1]
            found = dict(zip(self._others, np.split(rest[:, 0], cuts), strict=True))
            column = column - self._rest @ rest
        found[self._largest] = self._means(column)[:, 0]
        return [found[j] for j in range(len(self.codes))]

    def _dummies(self, factors: Sequence[int]) -> sparse.csr_matrix:
        n, starts = len(self._weights), np.cumsum([0, *(self._sizes[j] for j in factors)])
        columns = [self.codes[j] + start for j, start in zip(factors, starts, strict=False)]
        places = np.column_stack(columns).ravel() if factors else np.empty(0, dtype=np.int64)
        layout = np.ones(len(places)), places, np.arange(n + 1) * len(factors)
        return sparse.csr_matrix(layout, shape=(n, starts[-1]))

    def _weighted(self, dummies: sparse.csr_matrix) -> sparse.csr_matrix:
        return dummies if self.weights is None else dummies.multiply(self.weights[:, None]).tocsr()

    def _centered(self, left: FloatArray) -> FloatArray:
        # The second sweep takes out what rounding left of a large mean.
        for _ in range(2):
            self._subtract(left, [self._largest], self._means(left))
        return left

    def _subtract(self, left: FloatArray, factors: Sequence[int], effects: FloatArray) -> None:
        """In place and in chunks, so that no second copy of the columns is made."""
        starts = np.cumsum([0, *(self._sizes[j] for j in factors)])
        for rows in batches(len(left), _CHUNK_CELLS // left.shape[1]):
            for j, start in zip(factors, starts, strict=False):
                left[rows] -= effects[start:].take(self.codes[j][rows], axis=0)

    def _means(self, columns: FloatArray) -> FloatArray:
        return self._totals[:, None] * (self._weighted(self._first).T @ columns)

    def _solve(self, centered: FloatArray) -> FloatArray:
        """The other factors' effects on columns whose means in the largest are zero."""
        rest = self._weighted(self._rest).T.tocsr()
        own, shared = rest @ self._rest, (self._first.T @ rest.T).tocsr()
        scaled = shared.multiply(self._totals[:, None]).tocsr().T
        scales = _inverse(own.diagonal())[:, None]
        residual = rest @ centered
        goal = _TOLERANCE**2 * np.einsum("t,tj,tj->j", self._weights, centered, centered)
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


def _inverse(values: FloatArray) -> FloatArray:
    return 1 / np.where(values > 0, values, np.inf)
