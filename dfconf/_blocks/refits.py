"""What a block must work out from its own rows: effects that cross blocks, and robust fits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dfconf._blocks.effects import Effects
from dfconf._blocks.partition import RIDGE
from dfconf._native.blocks import block_products
from dfconf._runtime import progress
from dfconf._typing import FloatArray, IntArray

HUBER = 1.345
# The median of |N(0, 1)|.
_NORMAL_MAD = 0.6744897501960817
_BLOCK_STEPS, _RESCALE_EVERY = 12, 3
_MOST_FEATURES = 200
_CLIP, _SHRINKAGE = 2.5, 0.3


class BlockEstimates(NamedTuple):
    """Each block's robust estimate, and the size of its residuals."""

    estimates: FloatArray
    spreads: FloatArray

    @property
    def weights(self) -> FloatArray:
        """Lower for a block with many outliers. A change of any block's sign leaves them alone."""
        if not (usual := np.median(self.spreads)):
            return np.ones(len(self.spreads))
        return 1 / (self.spreads / usual + _SHRINKAGE)


@dataclass(frozen=True, eq=False)
class Refits:
    """``whitened`` is the weighted ``[U, residual]``, and ``labels`` the piece of each row.

    ``effects`` are all that are absorbed, and ``crossing`` the codes of those that span pieces.
    """

    whitened: FloatArray
    labels: IntArray
    effects: Effects | None = None
    crossing: tuple[IntArray, ...] = ()

    @property
    def levels(self) -> int:
        return sum(int(codes.max()) + 1 for codes in self.crossing)

    def features(self, directions: FloatArray) -> FloatArray:
        """Each piece's sums of the contrasts' columns within each level, which blocks lose."""
        count, found = int(self.labels.max()) + 1, []
        for codes in self.crossing if self.levels * len(directions) <= _MOST_FEATURES else ():
            assert self.effects is not None
            weights, size = self.effects.weights, int(codes.max()) + 1
            scale = 1 / np.sqrt(np.bincount(codes, weights))
            for column in directions @ self.whitened[:, :-1].T * self._roots[:, 0]:
                sums = np.bincount(self.labels * size + codes, column, count * size)
                found.append(sums.reshape(count, size) * scale)
        return np.hstack([np.empty((count, 0)), *found])

    def rows(self, labels: IntArray) -> FloatArray:
        """The rows with the effects removed anew in each block, given the block of each piece."""
        if self.effects is None or not self.crossing:
            return self.whitened
        return _removed(self.effects.within(labels[self.labels]), self.whitened / self._roots)

    def products(self, labels: IntArray) -> FloatArray:
        return block_products(self.rows(labels), labels[self.labels], int(labels.max()) + 1)

    def robust(self, labels: IntArray, loss: str, steps: int = _BLOCK_STEPS) -> BlockEstimates:
        """Each block's robust estimate of z, by reweighting from its own least-squares fit.

        Every step is equivariant and odd in the block's noise, so the estimate's error is
        symmetric after any number of them. That number must not depend on other blocks.
        """
        blocks, count = labels[self.labels], int(labels.max()) + 1
        inside = self.effects and self.effects.within(blocks)
        factors, sizes = np.ones(len(blocks)), np.bincount(blocks, minlength=count)
        with progress(steps + 1, "Reweighting") as advance:
            for step in range(steps + 1):
                rows = self.whitened * np.sqrt(factors)[:, None]
                if inside is not None:
                    effects = Effects(inside.codes, factors * self._roots[:, 0] ** 2)
                    rows = _removed(effects, self.whitened / self._roots)
                sums = block_products(rows, blocks, count)
                grams = sums[:, :-1, :-1] + RIDGE * np.eye(sums.shape[1] - 1) * factors.min()
                estimates = np.linalg.solve(grams, sums[:, :-1, -1:])[:, :, 0]
                errors = rows[:, -1] - np.einsum("tj,tj->t", rows[:, :-1], estimates[blocks])
                errors = np.abs(errors) / np.sqrt(factors)
                if step % _RESCALE_EVERY == 0 or count == 1:
                    scales = (_medians(errors, blocks, sizes) / _NORMAL_MAD)[blocks]
                if loss == "huber" or step == 0:
                    corners = HUBER * scales
                # For the median, the corner closes in on zero.
                corners = corners if loss == "huber" else np.maximum(corners / 2, 1e-6 * scales)
                factors = np.clip(corners / np.maximum(errors, 1e-300), 1e-6, 1.0)
                advance(1)
        spreads = np.bincount(blocks, np.minimum(errors, _CLIP * scales) ** 2, count)
        return BlockEstimates(estimates, np.sqrt(spreads / np.maximum(sizes, 1)))

    @property
    def _roots(self) -> FloatArray:
        weights = self.effects.weights if self.effects else None
        return np.ones((1, 1)) if weights is None else np.sqrt(weights)[:, None]


def _removed(effects: Effects, columns: FloatArray) -> FloatArray:
    left = effects.removed(columns, overwrite=True)
    if effects.weights is not None:
        left *= np.sqrt(effects.weights)[:, None]
    return left


def _medians(values: FloatArray, blocks: IntArray, sizes: IntArray) -> FloatArray:
    ordered, starts = values[np.lexsort((values, blocks))], np.cumsum(sizes) - sizes
    middles = starts + np.array([(sizes - 1) // 2, sizes // 2])
    return ordered.take(middles, mode="clip").mean(axis=0)
