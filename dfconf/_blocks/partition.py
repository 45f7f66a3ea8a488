"""Blocks that keep the information on some contrasts, chosen from the regressors alone.

Contrasts are orthonormal rows in the coordinates z, in which the whole design is orthonormal.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from dfconf._blocks.pieces import dealt, snapped
from dfconf._native.blocks import balanced
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Draws

# Added to a block's UᵀU, which may be singular. It lets in a millionth of a standard error.
RIDGE = 1e-12
# A smaller share of the information on a contrast is what the ridge makes of none.
NO_INFORMATION = 1e-8
_SWEEPS, _TRIES_PER_SWEEP, _GROWTH = 4, 16_000, 1.4
_SPLITS = 200
_WIDTHS = np.geomspace(1, 30, 200).tolist()


class Partition(NamedTuple):
    """Each piece's block, each block's WᵀW, and the predicted width over that of least squares."""

    labels: IntArray
    products: FloatArray
    width: float


def fewest_blocks(alpha: float) -> int:
    return int(np.ceil(1 - np.log2(alpha)))


def scores(products: FloatArray, directions: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each block's a and C, with the score ``a - C b`` for the contrasts' values b.

    The other coefficients are removed inside the block. Blocks that tell nothing get zeros.
    """
    k, d = directions.shape
    rest = np.linalg.svd(directions)[2][k:]
    turn = np.zeros((d + 1, d + 1))
    turn[:d, : d - k], turn[:d, d - k : d], turn[d, d] = rest.T, directions.T, 1.0
    turned = turn.T @ products @ turn
    others, mixed = turned[:, : d - k, : d - k], turned[:, : d - k, d - k :]
    left = turned[:, d - k :, d - k :]
    if d > k:
        left = left - mixed.transpose(0, 2, 1) @ np.linalg.solve(
            others + RIDGE * np.eye(d - k), mixed
        )
    informative = (np.trace(left[:, :k, :k], axis1=1, axis2=2) > NO_INFORMATION)[:, None]
    return left[:, :k, k] * informative, left[:, :k, :k] * informative[:, :, None]


def predicted_width(information: FloatArray, alpha: float) -> float:
    """From each block's C: what is lost inside the blocks, and what having few of them costs."""
    kept, shares = np.linalg.eigvalsh(information.sum(axis=0)), information.trace(axis1=1, axis2=2)
    patterns = 2.0 ** min(int(np.count_nonzero(shares)) - 1, 30)
    if kept[0] < NO_INFORMATION or alpha * patterns < 1:
        return np.inf
    count = max(shares.sum() ** 2 / (shares @ shares), 2.0)
    student = stdtrit(count - 1, np.floor(alpha * patterns) / patterns / 2) / ndtri(alpha / 2)
    # The spread of few scores is low on average, and sign changes use it less well than t does.
    return float(
        np.sqrt(np.mean(1 / kept)) * student * (1 - 0.25 / (count - 1)) * (1 + 3 / count**2)
    )


def best_partition(
    features: FloatArray,
    sizes: FloatArray,
    usual: int,
    most: int,
    alpha: float,
    measure: Callable[[IntArray], Partition],
) -> Partition:
    """Balance the pieces' features, for the number of blocks with the least predicted width."""
    units = len(features)
    order = np.argsort(-snapped(sizes), kind="stable")
    features = np.ascontiguousarray(features[order])
    tries = max(min(units - 1, _TRIES_PER_SWEEP // units), 1)
    # Multiples of the golden ratio spread each sweep's partners evenly, and anew.
    golden = np.arange(1, 1 + _SWEEPS * tries).reshape(_SWEEPS, -1) * 0.6180339887498949 % 1
    offsets = (1 + golden * (units - 1)).astype(np.int64) % units
    if tries == units - 1:
        offsets[:] = np.arange(1, units)
    margin = 1e-7 * np.square(features).sum() / units

    def attempt(count: int) -> Partition:
        labels = np.empty(units, dtype=np.int64)
        labels[order] = balanced(features, dealt(units, count), offsets, margin)
        return measure(labels)

    most = min(units, max(most, fewest_blocks(alpha) + 2))
    ladder = fewest_blocks(alpha) * _GROWTH ** np.arange(20)
    counts = np.unique(np.minimum(np.round([*ladder, ladder[0] + 1]), most).astype(int))
    start = min(int(counts.searchsorted(usual)), len(counts) - 1)
    best = attempt(counts[start])
    for onward in (counts[start + 1 :], counts[:start][::-1]):
        first = best
        for count in onward:
            trial = attempt(count)
            if trial.width < best.width - 0.002:
                best = trial
            elif best.width < np.inf:
                break
        if best is not first:
            break
    return best


class HalfWidths:
    """The predicted width of the half-sample interval, from random splits of the pieces."""

    def __init__(self, products: FloatArray) -> None:
        grams, d = products[:, :-1, :-1], products.shape[1] - 1
        plus = Draws(0).signs(1 + int(min(_SPLITS, max(2e8 / d**3, 10))), len(grams))[1:] > 0
        halves = (np.vstack([plus, ~plus]) @ grams.reshape(len(grams), -1)).reshape(-1, d, d)
        self._inverses = np.linalg.inv(halves + RIDGE * np.eye(d))

    def __call__(self, directions: FloatArray, alpha: float) -> float:
        # A half's estimate differs from the whole's with this variance, in units of the whole's.
        variances = ((directions @ self._inverses) * directions).sum(axis=2).mean(axis=1) - 1
        lost = variances > 1e6
        reach = ndtri(alpha / 2) / np.sqrt(np.maximum(variances[~lost], 1e-12))

        def enough(width: float) -> bool:
            return ndtr(width * reach).sum() + lost.sum() <= alpha / 4 * len(variances)

        least = bisect_left(_WIDTHS, True, key=enough)
        return _WIDTHS[least] if least < len(_WIDTHS) else np.inf
