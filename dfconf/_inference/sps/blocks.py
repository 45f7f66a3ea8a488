"""Blocks that each estimate the contrasts by themselves, and whose scores change sign.

After Hartigan (1969), Ibragimov and Müller (2010) and Canay, Romano and Shaikh (2017).
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri, stdtrit

from dfconf._inference.sps.acceptance import Forms, Ranges, Test
from dfconf._inference.sps.flips import sign_patterns
from dfconf._inference.sps.products import CrossProducts
from dfconf._native.bitsums import subset_sums
from dfconf._typing import FloatArray
from dfconf.ranks import Draws

# Added to a block's UᵀU, which may be singular. It lets in a millionth of a standard error.
_RIDGE = 1e-12
# A smaller share of the information on a contrast is what the ridge makes of none.
_NO_INFORMATION = 1e-8
_PATTERNS = 20_000


def few_units_factor(shares: FloatArray, alpha: float) -> float:
    """How much wider an interval is for resting on few units, with these shares of information."""
    patterns = 2.0 ** min(int(np.count_nonzero(shares > _NO_INFORMATION)) - 1, 30)
    if alpha * patterns < 1:
        return np.inf
    count = max(shares.sum() ** 2 / (shares @ shares), 2.0)
    student = stdtrit(count - 1, np.floor(alpha * patterns) / patterns / 2) / ndtri(alpha / 2)
    # The spread of few scores is low on average, and sign flips use it less well than t does.
    return float(student * (1 - 0.25 / (count - 1)) * (1 + 3 / count**2))


class BlockTest(Test):
    """Each unit of the ``products`` is a block, in which the other coefficients are removed."""

    def __init__(self, products: CrossProducts, directions: FloatArray, draws: Draws) -> None:
        (k, d), width = directions.shape, len(products.slots)
        turn = np.eye(width)
        turn[:d, :d] = np.vstack([np.linalg.svd(directions)[2][k:], -directions]).T
        turned = turn.T @ products.unit_matrices @ turn
        others, mixed = turned[:, : d - k, : d - k], turned[:, : d - k, d - k :]
        left = turned[:, d - k :, d - k :] - mixed.transpose(0, 2, 1) @ np.linalg.solve(
            others + _RIDGE * np.eye(d - k), mixed
        )
        # A block's score is its matrix times (the contrasts' values, the responses' weights).
        self._scores = left[left[:, :k, :k].trace(axis1=1, axis2=2) > _NO_INFORMATION, :k]
        self._information, self._draws = self._scores[:, :, :k], draws
        self.name = "1 block" if len(self._scores) == 1 else f"{len(self._scores)} blocks"

    @property
    def kept(self) -> float:
        """The share of the information on the contrasts that the blocks keep."""
        shares = np.linalg.eigvalsh(self._information.sum(axis=0))
        return float(1 / np.mean(1 / shares)) if shares[0] > _NO_INFORMATION else 0.0

    def width(self, alpha: float) -> float:
        """Predicted from the regressors, over that of least squares."""
        if not self.kept:
            return np.inf
        return few_units_factor(self._information.trace(axis1=1, axis2=2), alpha) / self.kept**0.5

    def forms(self) -> Forms:
        values, vectors = np.linalg.eigh(self._information.sum(axis=0))
        metric = vectors.T / np.sqrt(np.where(values > _NO_INFORMATION, values, np.inf))[:, None]
        plus, minus = self._halves()
        return Forms.of_halves(metric @ plus, metric @ minus, 1, exact=True)

    def one_sided(self, side: int) -> Ranges:
        # One side tells a pattern from its mirror image, and that of the data flips every block.
        sums = np.concatenate([*self._halves(), self._scores.sum(axis=0, keepdims=True)])[:, 0]
        information = np.where(sums[:, 0] > _NO_INFORMATION / 2, sums[:, 0], np.nan)
        return Ranges.one_sided(-sums[:, 1] / information, side, 1)

    def _halves(self) -> tuple[FloatArray, FloatArray]:
        count, *shape = self._scores.shape
        if count < 2:
            return np.empty((0, *shape)), np.empty((0, *shape))
        words, size = sign_patterns(count, _PATTERNS, self._draws), self._scores[0].size
        rows = np.column_stack([self._scores.reshape(count, size), np.ones(count)])
        starts = np.minimum(np.arange(64 * len(words) + 1), count)
        plus, minus = (
            subset_sums(rows, np.arange(size), np.full(size, size), starts, half)
            for half in (words, ~words)
        )
        return plus.reshape(-1, *shape), minus.reshape(-1, *shape)
