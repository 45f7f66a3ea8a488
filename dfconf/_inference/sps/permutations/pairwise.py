"""Permutations with the untested columns and their permuted copies projected out.

This is PALMRT (Guan, 2024). It compares permutations in pairs, so each counts twice.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._caching import cached_property
from dfconf._inference.sps.acceptance import Forms, Ranges
from dfconf._inference.sps.permutations.shuffling import Shuffler
from dfconf._inference.sps.spectrum import Spectrum
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._runtime import batches
from dfconf._typing import FloatArray, IntArray

# It stands in for a pseudo-inverse where a permuted column repeats an original one.
_RIDGE = 1e-11


@dataclass(frozen=True, eq=False)
class PermutedProducts:
    """The cross-products of ``[U, residual]`` with its copies, permuted within ``blocks``."""

    whitened: FloatArray
    blocks: IntArray
    shuffler: Shuffler
    condition: float

    @cached_property
    def values(self) -> FloatArray:
        rows = self.whitened
        return self.shuffler.map(
            lambda orders: rows.T @ rows.take(orders, axis=0), self.blocks, rows.shape[1]
        )

    @cached_property
    def spectrum(self) -> Spectrum:
        d = self.whitened.shape[1] - 1
        sums = PerturbedSums(self.values, np.eye(d), np.zeros(d), self.condition, 0.0, False)
        return Spectrum.of(sums, self.shuffler.workers)


@dataclass(frozen=True, eq=False)
class PairwiseTest:
    """Of the contrasts along the orthonormal rows of ``axes``."""

    products: PermutedProducts
    axes: FloatArray

    def forms(self) -> Forms:
        return Forms(self.products.spectrum.subset_forms(self.axes), len(self.axes), 2)

    def pvalue(self, z: FloatArray, rounding: float, residual: float = 1.0) -> float:
        """A permutation accepts z if its copy of the tested columns fits at least as well.

        The noise under the hypothesis holds this multiple of the ``residual``.
        """
        if np.linalg.norm(z) <= rounding:
            return 1.0
        products, others = self.products.values, np.linalg.svd(self.axes)[2][len(self.axes) :].T
        noise = np.append(-z @ self.axes, residual)
        slack = 1e-8 * (z @ z + residual**2 * products[0, -1, -1])

        def accepting(part: FloatArray) -> int:
            square, moved = part[:, :-1, :-1], (noise @ part)[:, None, :-1]
            own = _explained(square @ others, residual * part[:, -1:, :-1] @ others)
            overlap = square.transpose(0, 2, 1) @ others
            permuted = np.square(moved).sum(axis=(1, 2)) + _explained(overlap, moved @ overlap)
            return int(np.count_nonzero(permuted >= z @ z + own - slack))

        parts = batches(len(products) - 1, 2**17 // products[0].size)
        count = sum(accepting(products[1:][part]) for part in parts)
        return min((2 * count + 1) / len(products), 1.0)

    def ranges(self) -> Ranges:
        lower, upper = self.products.spectrum.marginal(self.axes)
        return Ranges(lower[:, 0], upper[:, 0], 2)

    def one_sided(self, side: int) -> Ranges:
        both = self.ranges()
        return Ranges.one_sided(both.lower if side < 0 else both.upper, side, both.factor)


class Projection(PairwiseTest):
    """Its ranges project the exact region of all the coefficients, so all hold at once."""

    def ranges(self) -> Ranges:
        lower, upper = self.products.spectrum.simultaneous(self.axes)
        return Ranges(lower[:, 0], upper[:, 0], 1)


def _explained(overlap: FloatArray, scores: FloatArray) -> FloatArray:
    """The sum of squares that orthonormal columns add to others, with which they ``overlap``."""
    gram = (1 + _RIDGE) * np.eye(overlap.shape[2]) - overlap.transpose(0, 2, 1) @ overlap
    return np.asarray((scores @ np.linalg.solve(gram, scores.transpose(0, 2, 1)))[:, 0, 0])
