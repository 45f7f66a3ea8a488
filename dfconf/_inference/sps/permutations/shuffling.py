"""Random orders of the rows, within strata."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dfconf._native.ranking import shuffles
from dfconf._runtime import batches, ordered_map
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Draws


@dataclass(frozen=True)
class Shuffler:
    """The observed order and ``count - 1`` random ones."""

    count: int
    draws: Draws
    workers: int | None = None

    def map(
        self, function: Callable[[IntArray], FloatArray], strata: IntArray, width: int = 1
    ) -> FloatArray:
        """The function of each order, the observed one first. It gathers ``width`` columns."""
        n, sizes = len(strata), np.bincount(strata)[strata]
        first = np.full(strata.max() + 1, n)
        np.minimum.at(first, strata, np.arange(n))
        # Strata of one size are shuffled in one call. Their labels have no say in the result.
        ranked = np.argsort(first[strata], kind="stable")
        members = [ranked[sizes[ranked] == size].reshape(-1, size) for size in np.unique(sizes)]

        def of_part(part: slice) -> FloatArray:
            count = part.stop - part.start
            orders = np.empty((count, n), dtype=np.int64)
            for stream, rows in enumerate(members):
                words = self.draws.shuffle_words(stream, part.start, part.stop, rows.size)
                places = shuffles(words.reshape(-1, rows.shape[1])).reshape(count, *rows.shape)
                places += rows.shape[1] * np.arange(len(rows))[:, None]
                orders[:, rows.ravel()] = rows.take(places.reshape(count, -1))
            return function(orders)

        parts = batches(self.count - 1, 2**17 // (n * width))
        found = ordered_map(of_part, parts, self.workers, "Permutations")
        return np.concatenate([function(np.arange(n)[None]), *found])


def stratum_sums(columns: FloatArray, strata: IntArray) -> FloatArray:
    sums = np.zeros((strata.max() + 1, columns.shape[1]))
    np.add.at(sums, strata, columns)
    return sums


def centered(columns: FloatArray, strata: IntArray) -> FloatArray:
    """Less their means in each stratum."""
    means = stratum_sums(columns, strata) / np.maximum(np.bincount(strata), 1)[:, None]
    return columns - means[strata]


def span_of(columns: FloatArray) -> FloatArray:
    """An orthonormal basis of columns whose lengths are at most about one."""
    left, singular, _ = np.linalg.svd(columns, full_matrices=False)
    return left[:, singular > 1e-8]
