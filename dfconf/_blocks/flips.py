"""Sign changes of independent block scores ``a - b c``, and the values of b that each accepts.

After Hartigan (1969), Ibragimov and Müller (2010) and Canay, Romano and Shaikh (2017). A pattern
accepts b if its + and - halves' sums point in opposite directions. The p-value is the share of the
patterns that accept, the observed one included.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dfconf._native.bitsums import subset_sums
from dfconf._typing import FloatArray
from dfconf.ranks import Draws, Level

Piece = tuple[float, float]


def accepting(level: Level, patterns: int) -> int:
    """How many patterns beside the observed one must accept a value to keep it."""
    return level.q * patterns // level.m


@dataclass(frozen=True)
class Flips:
    """All the patterns while there are no more than ``most``, and else that many at random."""

    draws: Draws
    most: int

    def are_all(self, count: int) -> bool:
        return 2 ** max(count - 1, 0) <= self.most

    def halves(self, scores: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each column's sums over the + blocks and over the - blocks, for patterns 1, 2, ..."""
        count, width = scores.shape
        if self.are_all(count):
            words = np.arange(1, 2 ** max(count - 1, 0), dtype=np.uint64)[None]
        else:
            words = self.draws.block_words(self.most - 1, -(-count // 64))
        if not words.size:
            return np.empty((0, width)), np.empty((0, width))
        starts = np.minimum(np.arange(64 * len(words) + 1), count)
        rows = np.column_stack([scores, np.ones(count)])
        minus = subset_sums(rows, np.arange(width), np.full(width, width), starts, words)
        return scores.sum(axis=0) - minus, minus


class Estimates:
    """With no c negative, a pattern accepts what lies between its halves' estimates ``Σa / Σc``."""

    def __init__(self, flips: Flips, a: FloatArray, c: FloatArray, slack: float) -> None:
        self._complete, self._slack = flips.are_all(len(c)), slack
        self.pooled = float(a.sum() / c.sum()) if len(c) else np.nan
        # A half without information gives NaN, and accepts every value.
        self._plus, self._minus = (
            half[:, 0] / np.where(half[:, 1] > 1e-9 * c.sum(), half[:, 1], np.nan)
            for half in flips.halves(np.column_stack([a, c]))
        )
        self._lower = np.nan_to_num(np.minimum(self._plus, self._minus), False, -np.inf)
        self._upper = np.nan_to_num(np.maximum(self._plus, self._minus), False, np.inf)

    def interval(self, level: Level) -> Piece:
        q = accepting(level, len(self._lower) + 1)
        return _kth(self._lower, q) - self._slack, -_kth(-self._upper, q) + self._slack

    def pvalue(self, value: float) -> float:
        inside = (self._lower - self._slack <= value) & (value <= self._upper + self._slack)
        return (1 + np.count_nonzero(inside)) / (1 + len(inside))

    def limit(self, level: Level, side: int) -> float:
        """The lower (side -1) or upper (side 1) end of a one-sided interval."""
        flipped = self._flipped(side)
        return -side * (_kth(flipped, accepting(level, len(flipped) + 1)) - self._slack)

    def sided_pvalue(self, value: float, side: int) -> float:
        flipped = self._flipped(side)
        return (1 + np.count_nonzero(flipped - self._slack <= -side * value)) / (1 + len(flipped))

    def _flipped(self, side: int) -> FloatArray:
        """The estimates from the flipped blocks. One side tells a pattern from its mirror image."""
        mirrored = [self._plus, [self.pooled]] if self._complete else []
        return np.nan_to_num(-side * np.concatenate([self._minus, *mirrored]), nan=-np.inf)


def _kth(values: FloatArray, k: int) -> float:
    found = float(np.partition(values, k - 1)[k - 1]) if k else -np.inf
    # nan_to_num turns an infinity into the largest float.
    return found if abs(found) < 1e300 else np.copysign(np.inf, found)


def joint_pvalue(flips: Flips, scores: FloatArray, slack: float) -> float:
    """For vector scores, one in each row, that are symmetric under the hypothesis."""
    plus, minus = flips.halves(scores)
    # The halves of a tied pattern are orthogonal, or one of them is zero.
    margin = slack * (np.linalg.norm(plus, axis=1) + np.linalg.norm(minus, axis=1))
    return (1 + np.count_nonzero((plus * minus).sum(axis=1) <= margin)) / (1 + len(plus))


class Sweep:
    """The accepted values of b for vector scores ``a - b c``, where c may have any sign.

    Each pattern accepts where a quadratic is at most zero: an interval, two rays, or everything.
    The scores may also move by any multiples of the ``free`` columns, along the last axis. A
    pattern then accepts b if it does for some multiples, as in Dufour and Taamouti (2005), so the
    set holds the shadow of the exact one. ``rounding`` bounds the error of a.
    """

    def __init__(
        self,
        flips: Flips,
        a: FloatArray,
        c: FloatArray,
        free: FloatArray | None = None,
        rounding: float = 0.0,
    ) -> None:
        columns = np.stack([a, c], axis=2)
        if free is not None and free.size:
            # What the free columns can undo would only cancel later, at the cost of digits.
            basis, pair = np.linalg.qr(free.reshape(a.size, -1))[0], columns.reshape(a.size, 2)
            columns = np.hstack([pair - basis @ (basis.T @ pair), basis]).reshape(*a.shape, -1)
        sizes = np.linalg.norm(columns, axis=1).sum(axis=0)
        sizes[sizes == 0] = 1.0
        self._unit = float(sizes[0] / sizes[1])
        plus, minus = (
            np.where(np.abs(half) < 1e-12, 0.0, half).reshape(len(half), *columns.shape[1:])
            for half in flips.halves((columns / sizes).reshape(len(a), np.prod(columns.shape[1:])))
        )
        self.patterns = len(plus) + 1
        forms = _least(np.einsum("ilj,ilk->jki", plus, minus))
        starts, stops = _at_most_zero(forms[1, 1], forms[0, 1], forms[0, 0])
        self._starts, self._stops = starts - rounding / sizes[0], stops + rounding / sizes[0]

    def pvalue(self, value: Any) -> Any:
        at = value / self._unit
        covering = self._starts.searchsorted(at, "right") - self._stops.searchsorted(at, "left")
        return np.minimum((1 + covering) / self.patterns, 1.0)

    def pieces(self, level: Level) -> list[Piece]:
        q = accepting(level, self.patterns)
        if not q:
            return [(-np.inf, np.inf)]
        ends = np.concatenate([self._starts, self._stops])
        # The stable sort lets a start come before a stop at the same place.
        order = np.argsort(ends, kind="stable")
        inside = np.cumsum(np.where(order < len(self._starts), 1, -1)) >= q
        changes = ends[order][np.diff(inside, prepend=False)] * self._unit
        return [(float(low), float(high)) for low, high in changes.reshape(-1, 2)]


def _least(forms: FloatArray) -> FloatArray:
    """Each pattern's quadratic form at its least over all but the first two coordinates.

    Where there is no least value the form is zero, which accepts everything.
    """
    forms = (forms + forms.transpose(1, 0, 2)) / 2
    while len(forms) > 2:
        bounded, edge = forms[-1, -1] > 1e-12, forms[-1, :-1]
        forms = (
            forms[:-1, :-1] - edge[:, None] * edge / np.maximum(forms[-1, -1], 1e-12)
        ) * bounded
    return forms


def _at_most_zero(p: FloatArray, h: FloatArray, r: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The sorted starts and stops of the pieces where ``p b² - 2 h b + r ≤ 0``."""
    discriminant = h * h - p * r
    discriminant[np.abs(discriminant) < 1e-12 * h * h] = 0.0
    flat, real = (p == 0) & (h == 0), discriminant >= 0
    with np.errstate(divide="ignore", invalid="ignore"):
        far = h + np.copysign(np.sqrt(discriminant), h)
        roots = np.where(far == 0, 0.0, [far / np.abs(p) * np.where(p < 0, -1, 1), r / far])
        # Rounding must not push out a value that lies exactly on an end, as with discrete data.
        low, high = roots.min(axis=0), roots.max(axis=0)
        out = np.where(p < 0, -1e-9, 1e-9)
        low = np.where(np.isfinite(low), low - out * (1 + np.abs(low)), low)
        high = np.where(np.isfinite(high), high + out * (1 + np.abs(high)), high)
        between, rays = real & ~flat & (p >= 0), real & (p < 0) & (low < high)
    whole = np.count_nonzero((flat & (r <= 1e-14)) | ((p < 0) & ~rays))
    endless = np.full(whole + np.count_nonzero(rays), np.inf)
    starts = np.concatenate([low[between], high[rays], -endless])
    return np.sort(starts), np.sort(np.concatenate([high[between], low[rays], endless]))
