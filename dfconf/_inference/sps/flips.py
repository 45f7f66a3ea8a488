"""The cross-products under a set of sign patterns, and the least-squares fits on their halves."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dfconf._caching import cached_property
from dfconf._inference.sps.products import CrossProducts
from dfconf._native.projection import half_solutions
from dfconf._runtime import batches, ordered_map
from dfconf._typing import BoolArray, FloatArray, WordArray
from dfconf.ranks import Draws

# Up to 15 units, all the sign patterns are used, and the seed plays no part.
_ALL_PATTERNS = 2**14
# A direction with a smaller component in a null space owes it to rounding.
_LEANING = 1e-7


def sign_patterns(units: int, count: int, draws: Draws, most: int = _ALL_PATTERNS) -> WordArray:
    """Patterns beside the observed one, packed: all up to their mirror images, or ``count - 1``."""
    if 2 ** min(units - 1, 62) <= max(count, most):
        return ~np.arange(1, 2 ** max(units - 1, 0), dtype=np.uint64)[None]
    return draws.block_words(count - 1, -(-units // 64))


class HalfFits(NamedTuple):
    """For the + and the - half of each pattern, along the first two axes.

    ``estimates`` has a row for each response. Each ``singular`` half has a ``null`` vector, which
    is orthogonal to a direction only if the half can estimate it.
    """

    estimates: FloatArray
    singular: BoolArray
    null: FloatArray

    def lost(self, directions: FloatArray) -> BoolArray:
        """Which halves cannot estimate all of these contrasts."""
        lost = self.singular.copy()
        lost[self.singular] = (np.abs(self.null @ directions.T) > _LEANING).any(axis=1)
        return lost


class LeadingFits(NamedTuple):
    """The first response's ``estimates`` δ and their unscaled ``covariances``, by half and pattern.

    Each pattern has the ``separation`` ``gᵀ(δ₊ - δ₋) / 2`` in all coordinates, for its signed score
    g, and is ``singular`` if either half is.
    """

    estimates: FloatArray
    covariances: FloatArray
    separation: FloatArray
    singular: BoolArray


def _is_singular(null: FloatArray) -> BoolArray:
    return np.asarray(np.einsum("hij,hij->hi", null, null) > _LEANING**2)


@dataclass(frozen=True, eq=False)
class SignFlips:
    """The ``products`` under the sign patterns ``words``. Everything is computed on first use."""

    products: CrossProducts
    words: WordArray
    workers: int | None = None
    _leading: dict[int, LeadingFits] = field(default_factory=dict, repr=False)

    @property
    def count(self) -> int:
        """The number of patterns beside the observed one."""
        return self.words.shape[1]

    @cached_property
    def sums(self) -> FloatArray:
        return self.products.flipped(self.words, self.workers)

    @cached_property
    def halves(self) -> HalfFits:
        solutions = self._solutions(np.empty((0, self.products.d)))
        null = solutions[:, :, -1]
        singular = _is_singular(null)
        return HalfFits(np.ascontiguousarray(solutions[:, :, :-1]), singular, null[singular])

    def covariances(self, directions: FloatArray) -> FloatArray:
        """The contrasts' unscaled covariance matrix in each half."""
        return self._solutions(directions)[:, :, -1 - len(directions) : -1] @ directions.T

    def leading(self, p: int) -> LeadingFits:
        """The halves' fits in the first p coordinates, which all contrasts of those can share."""
        known = min((size for size in tuple(self._leading) if size >= p), default=p)
        if known not in self._leading:
            slots, d = self.products.slots, self.products.d
            solutions = self._solutions(np.eye(p, d))
            (plus, minus), null = solutions[:, :, 0], solutions[:, :, -1]
            self._leading[p] = LeadingFits(
                solutions[:, :, 0, :p].copy(),
                solutions[:, :, -1 - p : -1, :p].copy(),
                np.einsum("ij,ij->i", self.sums[:, slots[:d, d]], plus - minus) / 2,
                np.logical_or(*_is_singular(null)),
            )
        fits = self._leading[known]
        return fits._replace(
            estimates=fits.estimates[:, :, :p], covariances=fits.covariances[:, :, :p, :p]
        )

    def _solutions(self, sides: FloatArray) -> FloatArray:
        products, d, sums = self.products, self.products.d, self.sums
        probe = np.sin(np.arange(1.0, d + 1) ** 2 * np.e)

        def solve(part: slice) -> FloatArray:
            return half_solutions(sums[part], products.total, products.slots, sides, probe)

        parts = batches(self.count, 16 * max(10**7 // (16 * d * d * (d + 6 * len(sides))), 1))
        return np.concatenate(list(ordered_map(solve, parts, self.workers, "Half-samples")), axis=1)
