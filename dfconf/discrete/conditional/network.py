"""The ways to share events among cells of rows so that some sums come out as given.

They are the paths through a network (Hirji, Mehta and Patel, 1987). A node holds the sums after
some cells, and an edge is the number of events in the next.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dfconf._caching import cached_property
from dfconf._typing import FloatArray, IntArray
from dfconf.discrete.conditional.counts import expand_ranges


class Layer(NamedTuple):
    """The edges of one cell. ``choices`` count from its least number of events."""

    sources: IntArray
    targets: IntArray
    choices: IntArray
    nodes: int


@dataclass(frozen=True, eq=False)
class CountNetwork:
    """Each array has a row for each cell.

    A cell has from ``least`` to ``most`` events, and each adds its ``steps`` to the sums. After
    the cell these must lie between ``low`` and ``high``.
    """

    steps: IntArray
    least: IntArray
    most: IntArray
    low: IntArray
    high: IntArray

    @cached_property
    def edges(self) -> FloatArray:
        """For each cell, a bound on its edges that is known before any is built."""
        widths = np.maximum(self.high - self.low, 0)
        fitting = np.where(self.steps, widths // np.maximum(np.abs(self.steps), 1), np.inf)
        choices = np.log1p(np.minimum(self.most - self.least, fitting.min(axis=1)))
        boxes, paths = np.log1p(widths).sum(axis=1), choices.cumsum()
        if boxes.max() > 62 * np.log(2):
            return np.full(len(boxes), np.inf)
        nodes = paths + np.minimum.accumulate(np.minimum(boxes - paths, 0))
        return np.exp(np.r_[0, nodes[:-1]] + choices)

    def build(self) -> tuple[list[Layer], IntArray]:
        """The layers, without the nodes that lead nowhere, and the sums at the last nodes."""
        sums, layers = np.zeros((1, self.steps.shape[1]), dtype=np.int64), []
        places = np.cumprod(np.c_[np.ones_like(self.least), (self.high - self.low + 1)[:, :-1]], 1)
        for cell, step in enumerate(self.steps):
            moving = step != 0
            below, above = (end[cell, moving] - sums[:, moving] for end in (self.low, self.high))
            rising, size = step[moving] > 0, np.abs(step[moving])
            least = -(np.where(rising, -below, above) // size)
            most = np.where(rising, above, -below) // size
            sources, events = expand_ranges(
                least.max(axis=1, initial=self.least[cell]),
                most.min(axis=1, initial=self.most[cell]),
            )
            keys = (sums @ places[cell])[sources] + events * (step @ places[cell])
            _, first, targets = np.unique(keys, return_index=True, return_inverse=True)
            sums = sums[sources[first]] + events[first, None] * step
            layers.append(Layer(sources, targets, events - self.least[cell], len(sums)))
        return _pruned(layers), sums


def _pruned(layers: list[Layer]) -> list[Layer]:
    alive, kept = np.arange(layers[-1].nodes), []
    for sources, targets, choices, nodes in layers[::-1]:
        numbers = np.full(nodes, -1)
        numbers[alive] = np.arange(size := len(alive))
        used = numbers[targets] >= 0
        alive, renumbered = np.unique(sources[used], return_inverse=True)
        kept.append(Layer(renumbered, numbers[targets[used]], choices[used], size))
    return kept[::-1]
