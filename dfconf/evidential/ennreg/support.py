"""Where the training rows lie, and how fast precision fades away from them.

The loss sees no row in a gap or outside the data, so nothing stops a broad prototype from staying
confident there. A factor common to all prototypes lowers h, and leaves μ and σ as they are.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._runtime import batches
from dfconf._typing import FloatArray
from dfconf.evidential.ennreg.objective import k_means

_ANCHORS, _ROWS_PER_ANCHOR, _SAMPLE = 100, 4, 10_000
_SHARE_INSIDE = 0.99
# In standard deviations of the inputs, and in variances of y.
_SHORTEST_FADE, _VAGUENESS = 0.15, 0.1


@dataclass(frozen=True, eq=False)
class Support:
    """Balls of one radius about k-means centres. Distances are root mean squares over inputs."""

    anchors: FloatArray
    radius: float

    @classmethod
    def of(cls, shuffled: FloatArray) -> Support:
        x = shuffled[:_SAMPLE]
        count = max(1, min(_ANCHORS, len(x) // _ROWS_PER_ANCHOR))
        # Each start is the row furthest from those before it, so that sparse parts get one too.
        starts, gaps = [0], np.full(len(x), np.inf)
        for _ in range(count - 1):
            gaps = np.minimum(gaps, ((x - x[starts[-1]]) ** 2).sum(axis=1))
            starts.append(int(gaps.argmax()))
        anchors = k_means(x, x[starts])
        return cls(anchors, float(np.quantile(_distances(x, anchors), _SHARE_INSIDE)))

    def faded(self, x: FloatArray, h: FloatArray) -> FloatArray:
        """h itself inside the balls. Outside, 1/h gains a term that grows as exp(distance²)."""
        excess = np.maximum(_distances(x, self.anchors) - self.radius, 0)
        near = np.exp(-((excess / (_SHORTEST_FADE + self.radius / 2)) ** 2))
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / (1 / h + _VAGUENESS * (1 / near - 1))


def _distances(x: FloatArray, anchors: FloatArray) -> FloatArray:
    squares, own = (x**2).sum(axis=1), (anchors**2).sum(axis=1)
    for rows in batches(len(x), 1024):
        squares[rows] += (own - 2 * x[rows] @ anchors.T).min(axis=1)
    return np.sqrt(np.maximum(squares, 0) / x.shape[1])
