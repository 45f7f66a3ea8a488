"""Deciding membership from a few of the perturbations, which makes a search far cheaper.

A candidate is in the region once q perturbations outrank the observed data. Near the estimate each
perturbation's score is almost linear in the parameters, so a linear model tells which to simulate
first, and which cannot matter. Every acceptance is proven by simulation. A rejection may rest on
the model, which is harmless in a search from inside.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from dfconf._inference.regions.search import Search
from dfconf._inference.regions.search_bounds import SearchBounds
from dfconf._runtime import batches, ordered_map
from dfconf._typing import ByteArray, FloatArray, IntArray
from dfconf.ranks import Level, RankSettings
from dfconf.timeseries.systems.statistic import Resimulation

_PROBES, _PROBE_STREAM = 6, 3000
# Times the largest error of the linear model at the probes.
_SAFETY = 1.5
# A member has none above it among 8/α perturbations with a chance below e⁻⁸.
_PATIENCE = 8
_CELLS_AT_ONCE = 2**16


class Screen:
    """Ranks that are rough, but never accept a candidate that the exact test rejects.

    ``center + root @ z`` with ‖z‖ ≤ 1 is a guess at the region.
    """

    def __init__(
        self,
        statistic: Resimulation,
        earlier: ByteArray,
        settings: RankSettings,
        level: Level,
        center: FloatArray,
        root: FloatArray,
    ) -> None:
        workers = settings.workers
        self._statistic, self._earlier, self._level = statistic, earlier, level
        self._center, self._inverse, self._workers = center, np.linalg.inv(root), workers
        d = len(center)
        probes = settings.draws.normals(_PROBE_STREAM, _PROBES, d)
        probes /= np.linalg.norm(probes, axis=1, keepdims=True)
        points = center + np.vstack([np.eye(d), -np.eye(d), probes])[:, None] @ root.T
        scores = np.concatenate(list(ordered_map(statistic.scores, list(points), workers)))
        ahead, behind, probed = np.split(scores[:, : level.m], [d, 2 * d])
        model = np.concatenate([(ahead + behind).mean(axis=0)[None], ahead - behind]) / 2
        self._model = np.nan_to_num(model).transpose(0, 2, 1).reshape(d + 1, -1)
        errors = np.abs(self._lengths(probes) - np.linalg.norm(probed, axis=2))
        margin = errors[:, 0].max() + np.quantile(errors[:, 1:], 0.99, axis=1).max()
        # Where a probe left the model's domain, nothing is ruled out unseen.
        self._margin = _SAFETY * margin if np.isfinite(scores).all() else np.inf

    def __call__(self, candidates: FloatArray) -> IntArray:
        size = _CELLS_AT_ONCE // max(self._level.m, self._statistic.rows)
        parts = [candidates[part] for part in batches(len(candidates), size)]
        ranks = ordered_map(self._ranks, parts, self._workers)
        return np.concatenate([np.empty(0, dtype=np.int64), *ranks])

    def _lengths(self, z: FloatArray) -> FloatArray:
        scores = (self._model[0] + z @ self._model[1:]).reshape(len(z), -1, self._level.m)
        return np.sqrt(np.einsum("kjm,kjm->km", scores, scores))

    def _ranks(self, candidates: FloatArray) -> IntArray:
        level, highest = self._level, self._level.highest_rank
        with np.errstate(over="ignore", invalid="ignore"):
            z = (candidates - self._center) @ self._inverse.T
            lengths = self._lengths(z)
            leads = lengths - lengths[:, :1]
            margins = self._margin * np.maximum(np.square(z).sum(axis=1, keepdims=True), 1.0)
            counts = level.m - (leads < -margins).sum(axis=1)
        rough = 1 + (leads < 0).sum(axis=1)
        ranks, rows = np.maximum(rough, highest + 1), np.flatnonzero(counts > level.q)
        leads[:, 0] = np.inf
        orders, patience = np.argsort(-leads[rows], axis=1), int(_PATIENCE / level.alpha)
        # A NaN or an overflow must not push the observed data from the front.
        orders[orders[:, 0] != 0] = np.arange(level.m)
        above = self._statistic.above(
            candidates[rows], self._earlier, orders, counts[rows], level.q, patience
        )
        members = rows[above >= level.q]
        ranks[members] = np.minimum(rough[members], highest)
        return ranks


@dataclass(frozen=True, eq=False)
class ScreenedBounds(SearchBounds):
    """Searches with the ranks that ``screen`` gives for each level."""

    screen: Callable[[Level], Callable[[FloatArray], IntArray]] = field(kw_only=True)

    def search(self, level: Level) -> Search:
        return SearchBounds.search(replace(self, rank=self.screen(level)), level)
