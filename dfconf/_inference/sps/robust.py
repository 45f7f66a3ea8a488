"""Huber's estimate (1964), or median regression, on both halves of each sign pattern."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from dfconf._caching import cached_property
from dfconf._inference.sps.flips import SignFlips
from dfconf._native.huber import huber_fits
from dfconf._runtime import batches, ordered_map
from dfconf._typing import FloatArray, IntArray, WordArray
from dfconf.ranks.draws import unpack_signs


@dataclass(frozen=True, eq=False)
class RobustRefits:
    """The arguments of `huber_fits`, and the unit of each row."""

    columns: FloatArray
    roots: FloatArray
    levels: IntArray
    units: IntArray
    median: bool
    _done: dict[SignFlips, FloatArray] = field(default_factory=dict, repr=False)

    @property
    def cost(self) -> float:
        """The nanoseconds that one pattern takes, roughly."""
        size, n = self.columns.shape
        return n * (80 + 2 * size * size) * (2 if self.median else 1)

    @cached_property
    def tolerance(self) -> float:
        """How far a refit may stop from its solution, which must not push a tied value out."""
        return 1e-4 * float(np.median(np.abs(self.columns[-1])))

    def on_halves(self, flips: SignFlips) -> FloatArray:
        """The estimates, laid out like `HalfFits.estimates`. They are computed once."""
        if flips not in self._done:
            self._done[flips] = self._refitted(flips.words, flips.workers)
        return self._done[flips]

    def _refitted(self, words: WordArray, workers: int | None) -> FloatArray:
        count = int(self.units.max()) + 1

        def refit(part: slice) -> FloatArray:
            plus = (unpack_signs(words[:, part], count) > 0)[:, self.units]
            arguments = self.columns, self.roots, self.levels
            return np.array([huber_fits(*arguments, half, self.median) for half in (plus, ~plus)])

        parts = batches(words.shape[1], int(2e7 / self.cost))
        found = list(ordered_map(refit, parts, workers, "Robust half-samples"))
        return np.concatenate(found, axis=1)[:, :, None]
