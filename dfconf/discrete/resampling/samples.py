"""The uniforms behind the resampled labels, drawn once."""

from __future__ import annotations

import numpy as np

from dfconf._checks import check_size
from dfconf._runtime import batches, ordered_map
from dfconf._typing import ByteArray, FloatArray, IntArray
from dfconf.ranks import Draws

MAX_LABELS = 1e8
_BLOCK_CELLS = 2**20


def check_labels(m: int, n: int) -> None:
    check_size(f"m × rows, with m={m} and {n:,} rows,", m * n, MAX_LABELS, "Use a smaller m.")


class Samples:
    """Sample 0 is the observed labels. Label j of sample i is 1 if its uniform is below p[j].

    ``thresholds[j]`` holds the uniforms of row j in order, and ``order[j]`` their samples.
    """

    def __init__(self, observed: FloatArray, draws: Draws, m: int, workers: int | None) -> None:
        self.observed, self.m, self.n = observed, m, len(observed)
        self.thresholds = np.empty((self.n, m - 1))
        self.order = np.empty((self.n, m - 1), dtype=np.int32)

        def draw(part: slice) -> None:
            self.thresholds[:, part] = draws.uniforms(part.start + 1, part.stop + 1, self.n).T

        def sort(part: slice) -> None:
            self.order[part] = self.thresholds[part].argsort(axis=1) + 1
            self.thresholds[part].sort(axis=1)

        list(ordered_map(draw, batches(m - 1, _BLOCK_CELLS // self.n), workers, "Drawing labels"))
        list(ordered_map(sort, self._blocks(), workers, "Sorting"))

    def labels(self, p: FloatArray, rows: slice = slice(None)) -> ByteArray:
        """With a column for each sample."""
        below = self.thresholds[rows] < p[rows, None]
        labels = np.empty((len(below), self.m), dtype=np.uint8)
        labels[:, 0] = self.observed[rows]
        np.put_along_axis(labels, self.order[rows], below, axis=1)
        return labels

    def sums(self, p: FloatArray, basis: FloatArray) -> tuple[IntArray, FloatArray]:
        """How many thresholds p passes in each row, and ``basis.T @ labels`` for each sample."""
        passed, sums = np.empty(self.n, dtype=np.int32), np.zeros((self.m, basis.shape[1]))
        for rows in self._blocks():
            labels = self.labels(p, rows)
            passed[rows] = labels[:, 1:].sum(axis=1)
            sums += labels.T @ basis[rows]
        return passed, sums

    def _blocks(self) -> list[slice]:
        return batches(self.n, _BLOCK_CELLS // self.m)
