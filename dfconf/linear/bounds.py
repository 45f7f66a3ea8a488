"""The bounds of `ols` and `rlm`: blocks or half-samples, whichever X predicts to be narrower."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, ndtri

from dfconf._blocks import Blocks
from dfconf._quadratic import LeastSquaresFit
from dfconf._results import KINDS, Bounds
from dfconf._results.least_squares import HalfSamples
from dfconf._runtime import ordered_map
from dfconf._typing import FloatArray
from dfconf.ranks import Level


@dataclass(frozen=True, eq=False)
class BlockBounds(Bounds):
    """Every interval reaches the ``estimate``, and the p-values agree with that.

    ``halves`` gives the fit behind the half-samples, and is called only if one is needed. Any
    coefficients that it has beyond ours are the dummies of absorbed effects.
    """

    blocks: Blocks
    estimate: FloatArray
    in_blocks: Callable[[FloatArray], bool]
    halves: Callable[[], LeastSquaresFit]
    kind = KINDS["marginal"]._replace(name="Finite-sample")

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return self._ends(contrasts, level, lambda found: found.interval(level))

    def limits(self, contrasts: FloatArray, level: Level, side: int) -> FloatArray:
        ends = self._ends(contrasts, level, lambda found: (found.limit(level, side),) * 2)
        return ends[:, (side + 1) // 2]

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        return self.sided_pvalues(contrasts, values, m, 0)

    def sided_pvalues(
        self, contrasts: FloatArray, values: FloatArray, m: int, side: int
    ) -> FloatArray:
        sums, found = self.blocks.pieces.sums, np.empty(len(contrasts))
        directions, lengths, chosen = self._directions(contrasts)
        points, own = (values - contrasts @ sums.estimate) / lengths, contrasts @ self.estimate
        centers = contrasts @ sums.estimate
        for j in np.flatnonzero(chosen):
            estimates = self.blocks.estimates(directions[j])
            found[j] = (
                estimates.sided_pvalue(points[j], side) if side else estimates.pvalue(points[j])
            )
            centers[j] += lengths[j] * np.nan_to_num(estimates.pooled)
        if not chosen.all():
            fit, rest = self.halves(), ~chosen
            found[rest] = fit.pvalues(self._padded(contrasts[rest]), values[rest])
            found[rest & (side * (centers - values) > 0)] = 1.0
        if side:
            return np.where(side * (own - values) >= 0, np.maximum(found, 0.5), found)
        return np.where((own - values) * (centers - values) <= 0, 1.0, found)

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        if len(contrasts) == 1:
            return float(self.pvalues(contrasts, values, m)[0])
        sums = self.blocks.pieces.sums
        directions, factor = np.linalg.qr((contrasts @ sums.inverse_root).T)
        if not self.in_blocks(directions.T):
            return HalfSamples(self.halves()).joint_pvalue(self._padded(contrasts), values, m)
        point = np.linalg.solve(factor.T, values - contrasts @ sums.estimate)
        return self.blocks.joint_pvalue(directions.T, point)

    def counts(self, contrasts: FloatArray) -> list[int | None]:
        """For each contrast, the number of blocks that inform on it; None for half-samples."""
        directions, _, chosen = self._directions(contrasts)
        return [
            self.blocks.count(u[None]) if use else None
            for u, use in zip(directions, chosen, strict=True)
        ]

    def _directions(self, contrasts: FloatArray) -> tuple[FloatArray, FloatArray, np.ndarray]:
        # Row by row, so that a contrast's last digits and its blocks do not depend on others.
        pairs = [self.blocks.pieces.sums.directions(row[None]) for row in contrasts]
        directions = np.array([u[0] for u, _ in pairs]).reshape(contrasts.shape)
        lengths = np.array([length[0] for _, length in pairs])

        def choose(direction: FloatArray) -> bool:
            return bool(direction.any()) and self.in_blocks(direction[None])

        chosen = list(ordered_map(choose, list(directions), 1, "Balancing blocks"))
        return directions, lengths, np.array(chosen, dtype=bool)

    def _ends(
        self, contrasts: FloatArray, level: Level, ends: Callable[..., Sequence[float]]
    ) -> FloatArray:
        directions, lengths, chosen = self._directions(contrasts)
        found = np.repeat((contrasts @ self.blocks.pieces.sums.estimate)[:, None], 2, axis=1)
        for j in np.flatnonzero(chosen):
            found[j] += lengths[j] * np.array(ends(self.blocks.estimates(directions[j])))
        if (rest := ~chosen & (lengths > 0)).any():
            fit = self.halves()
            coarse = Level(fit.m, level.q * fit.m // level.m)
            padded = self._padded(contrasts[rest])
            found[rest] = (
                fit.intervals(padded, coarse, "marginal") if coarse.q else [-np.inf, np.inf]
            )
        own = contrasts @ self.estimate
        return np.column_stack([np.minimum(found[:, 0], own), np.maximum(found[:, 1], own)])

    def _padded(self, contrasts: FloatArray) -> FloatArray:
        return np.pad(contrasts, ((0, 0), (0, len(self.halves().names) - contrasts.shape[1])))


@dataclass(frozen=True, eq=False)
class Together(Bounds):
    """Bonferroni's intervals, or the joint region's if X predicts those to be narrower."""

    each: BlockBounds
    joint: Bounds
    kind = KINDS["simultaneous"]._replace(name="Simultaneous")

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        k, d = contrasts.shape
        blocks, finer = self.each.blocks, Level(level.m * max(k, 1), level.q)
        counts = self.each.counts(contrasts)
        # Half-samples spend half of α on nothing; few blocks cannot resolve a small α at all.
        each = -ndtri(finer.alpha / (4 if None in counts else 2))
        coarse = any(count is not None and finer.alpha * 2 ** (count - 1) < 1 for count in counts)
        region = np.sqrt(chdtri(d, level.alpha)) * (1.05 + 2 * d / blocks.pieces.n)
        if blocks.refits is None and (region < each or coarse):
            return self.joint.intervals(contrasts, level)
        return self.each.intervals(contrasts, finer)
