"""Members of a region, and the range of a function over them. Nothing here is guaranteed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dfconf._caching import cached_property
from dfconf._typing import BoolArray, FloatArray
from dfconf.ranks import Draws

# In radii of the guessed ellipsoid. A member on the last rung shows an unbounded ray.
_LADDER = np.array([0.0, 0.8, 1.2, 2.0, 4.0, 15.0, 100.0, 1e4])
_BISECTIONS, _RAYS, _MOST_AIMS, _ROUNDS = 6, 150, 48, 3
_SAMPLE_STREAM, _CLOUD_STREAM, _AIM_STREAM = 3001, 3002, 3003
_STEP, _SCATTER, _SCATTERED_RAYS = 1e-4, 0.12, 60
# A function that is this many times farther out at the end of an endless ray is unbounded.
_RUNAWAY = 50.0


@dataclass(frozen=True, eq=False)
class RaySearch:
    """Rays from the member ``origin``, where ``origin + root @ z``, ‖z‖ ≤ 1, guesses the region.

    ``known`` gives members that were found in other ways, and directions that are unbounded.
    """

    accepts: Callable[[FloatArray], BoolArray]
    origin: FloatArray
    root: FloatArray
    draws: Draws
    known: Callable[[], tuple[FloatArray, FloatArray]]

    def sample(self, count: int) -> FloatArray:
        """Members in random directions, at depths that would fill an ellipsoid evenly."""
        d = len(self.origin)
        # Two more normals make a point of the sphere one of the ball.
        balls = _unit(self.draws.normals(_SAMPLE_STREAM, count, d + 2))[:, :d]
        rays = _unit(balls)
        # An endless ray is cut where the region is still worth a look.
        offsets = np.minimum(self._edges(rays), _LADDER[-3])[:, None] * balls
        rows = np.arange(count)
        for _ in range(40):
            rows = rows[~self.accepts(self._at(offsets[rows]))]
            if not len(rows):
                break
            offsets[rows] *= 0.7
        offsets[rows] = 0.0
        return self._at(offsets)

    def extremes(self, function: Callable[[FloatArray], FloatArray]) -> FloatArray:
        """(lower, upper) rows for the columns that ``function`` gives for rows of parameters."""
        points, d = self._cloud, len(self.origin)
        with np.errstate(all="ignore"):
            values = function(self._at(points))
            aims = np.unique(np.linspace(0, values.shape[1] - 1, _MOST_AIMS).round().astype(int))
            aims, signs = np.tile(aims, 2), np.repeat([-1.0, 1.0], len(aims))
            copies = max(_SCATTERED_RAYS // len(aims), 1)
            for turn in range(_ROUNDS):
                # An ellipsoid peaks along the gradient at the peak. A ragged edge needs scatter.
                gains = np.nan_to_num(signs * values[:, aims], nan=-np.inf)
                best = points[gains.argmax(axis=0)] * bool(turn)
                probes = best[:, None] + _STEP * np.vstack([np.zeros(d), np.eye(d)])
                probed = function(self._at(probes.reshape(-1, d))).reshape(len(aims), d + 1, -1)
                own = signs[:, None] * probed[np.arange(len(aims)), :, aims]
                rays = _unit(np.nan_to_num(own[:, 1:] - own[:, :1], posinf=0, neginf=0))
                rays = _unit(rays + _unit(best)).repeat(copies, axis=0)
                scatter = self.draws.normals(_AIM_STREAM + turn, len(rays), d) / np.sqrt(d)
                rays = _unit(rays + _SCATTER * bool(turn or copies > 1) * scatter)
                found = self._edges(rays)[:, None] * rays
                points = np.vstack([points, found])
                values = np.vstack([values, function(self._at(found))])
            lower, upper = np.fmin.reduce(values), np.fmax.reduce(values)
            distances = np.linalg.norm(points, axis=1)
            if distances.max() > 0.99 * _LADDER[-1]:
                nearer = function(self._at(points / np.maximum(distances / 15, 1)[:, None]))
                reach = _RUNAWAY * np.fmax.reduce(np.abs(nearer - values[0]))
                lower[values[0] - lower > reach], upper[upper - values[0] > reach] = -np.inf, np.inf
        return np.column_stack([lower, upper])

    @cached_property
    def _cloud(self) -> FloatArray:
        """The origin and then points of the edge, as z."""
        d = len(self.origin)
        members, endless = self.known()
        members, endless, axes = (
            np.linalg.solve(self.root, x.T).T for x in (members - self.origin, endless, np.eye(d))
        )
        rays = np.vstack([self.root, axes, self.draws.normals(_CLOUD_STREAM, _RAYS // 2, d)])
        rays = _unit(np.vstack([rays, -rays, endless]))
        return np.vstack([np.zeros(d), self._edges(rays)[:, None] * rays, members])

    def _at(self, z: FloatArray) -> FloatArray:
        return self.origin + z @ self.root.T

    def _edges(self, rays: FloatArray) -> FloatArray:
        """How far along each ray the last member lies, before the first rung that is none."""
        rungs, rows = np.zeros(len(rays), dtype=int), np.arange(len(rays))
        for radius in _LADDER[1:]:
            rows = rows[self.accepts(self._at(radius * rays[rows]))]
            rungs[rows] += 1
        low, high = _LADDER[rungs], _LADDER[np.minimum(rungs + 1, len(_LADDER) - 1)]
        rows = np.flatnonzero(low < high)
        for _ in range(_BISECTIONS):
            middle = (low + high)[rows] / 2
            inside = self.accepts(self._at(middle[:, None] * rays[rows]))
            low[rows[inside]], high[rows[~inside]] = middle[inside], middle[~inside]
        return low


def _unit(rows: FloatArray) -> FloatArray:
    rows = rows / (np.abs(rows).max(axis=1, keepdims=True) + 1e-300)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300)
