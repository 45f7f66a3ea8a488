"""Bounds on a region that is known only through its ranks.

Rays from the estimate find the region's rough shape. Then random steps push the extreme member in
each coordinate further out. They start from the points whose rank promises most, members or not,
which also finds the islands of a ragged edge. Every bound belongs to a member, so the bounds
approximate the region from inside and carry no guarantee.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri

from dfconf._runtime import batches, progress
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.ranks import Draws

# Distances are in radii of the asymptotic ellipsoid. A member this far out shows an unbounded ray.
_ENDLESS = 1e4
_LADDER = np.array([0.25, 1.0, 1.5, 2.5, 5.0, 20.0, 300.0, 1e6])
_BISECTIONS = 7
_ROUNDS, _MOST_ROUNDS = 30, 80
_LEADERS = 12
# Where the steps start, in turn: at a leader, or (after those) at the mean of the first few.
_PARENTS = [0, _LEADERS + 5, 1, 0, 2, _LEADERS + 2, 3, _LEADERS + 11, 4, 5]
# The median step sideways in the first and the last round, in widths of the region.
_FIRST_ASIDE, _LAST_ASIDE = 0.14, 0.012
# Costly statistics come with many rows, whose regions are smooth and need fewer steps.
_OPERATIONS_PER_ROUND = 1e9
_FEWEST_STEPS, _MOST_STEPS = 6, 600
# The median and the log-scale spread of a step forward and sideways, in widths of the region.
_STEP_SIZES = np.array([[0.01, 0.08], [0.03, 0.15], [0.12, 0.15]])
_STEP_SPREADS = np.array([[1.5, 1.2], [1.2, 1.0], [0.8, 0.7]])
_ROWS_AT_ONCE, _ROW_ROUNDS, _ROW_STREAMS = 256, 5, 1000
_DESCENT, _DESCENT_STREAMS = (1.0, 3.0, 1.0, 0.5, 0.2, 0.1), 2000
_LEAPS = np.array([0.5, 1.0, 3.0, 10.0, 100.0, 1e4])


def steps_for(work: float, d: int) -> int:
    """The budget of a search in d dimensions, if one candidate takes ``work`` operations."""
    return int(np.clip(_OPERATIONS_PER_ROUND / work / d, _FEWEST_STEPS, _MOST_STEPS))


def lowest_rank(
    rank: Callable[[FloatArray], IntArray],
    start: FloatArray,
    free: FloatArray,
    draws: Draws,
    steps: int,
) -> int:
    """The lowest rank found at ``start + free @ z``, by random steps from the best point so far."""
    lowest = int(rank(start[None])[0])
    for turn, size in enumerate(_DESCENT if free.size else ()):
        trials = (
            start + size * draws.normals(_DESCENT_STREAMS + turn, steps, free.shape[1]) @ free.T
        )
        if (ranks := rank(trials)).min() < lowest:
            start, lowest = trials[ranks.argmin()], int(ranks.min())
    return lowest


class Search:
    """Members of ``{θ : kept[0] <= rank(θ) <= kept[1]}``.

    Parameters
    ----------
    rank : callable
        From candidates, as rows, to their ranks.
    center, root
        ``center + root @ z`` with ‖z‖ ≤ 1 is a guess at the region, such as Wald's ellipsoid.
    hints, endless
        Rows: directions in which the region may be long, and those that count as unbounded.
    steps
        The budget; see `steps_for`.
    m
        The highest rank, if ranks grow with the distance as those of a χ² statistic do.
    """

    def __init__(
        self,
        rank: Callable[[FloatArray], IntArray],
        kept: tuple[int, int],
        center: FloatArray,
        root: FloatArray,
        draws: Draws,
        hints: FloatArray,
        endless: FloatArray,
        steps: int,
        m: int = 0,
    ) -> None:
        self._rank, self._kept, self._draws = rank, kept, draws
        self._streams_used, d = 0, len(center)
        self._guess, self._steps = root, steps
        self._stretch = _stretches(len(center), kept[1], m or kept[1] + 1)
        self._first_widths = np.linalg.norm(root, axis=1)
        self.origin, self.root = center, root
        self.members, self.rays = np.empty((0, d)), endless
        with progress(3 + _ROUNDS, "Searching") as advance:

            def ticking(candidates: FloatArray) -> IntArray:
                # On a long record the first step takes long, and the bar must show before it ends.
                advance(0)
                return rank(candidates)

            self._rank = ticking
            if self._start():
                for first in (True, False, False):
                    self._cast(np.vstack([hints, endless]) if first else hints[:0], thorough=first)
                    advance(1)
                self._push(advance)
        self._rank = rank

    def bounds(self) -> FloatArray:
        """The (lower, upper) of each coordinate. With no member found they are (inf, -inf)."""
        lower = self.members.min(axis=0, initial=np.inf)
        upper = self.members.max(axis=0, initial=-np.inf)
        lower[(self.rays < 0).any(axis=0)], upper[(self.rays > 0).any(axis=0)] = -np.inf, np.inf
        return np.column_stack([lower, upper])

    def farthest(self, contrasts: FloatArray) -> tuple[FloatArray, BoolArray]:
        """For each row c, the member with the largest ``c @ θ``, and whether that is unbounded.

        A row's answer does not depend on the other rows.
        """
        distinct, copies = np.unique(contrasts, axis=0, return_inverse=True)
        points, endless = np.empty_like(distinct), np.zeros(len(distinct), dtype=bool)
        for part in batches(len(distinct), 2**22 // len(self.members)):
            rows = distinct[part]
            points[part] = self.members[(rows @ self.members.T).argmax(axis=1)]
            rounding = 1e-9 * np.abs(rows) @ np.abs(self.rays.T)
            endless[part] = (rows @ self.rays.T > rounding).any(axis=1)
        # In one or two dimensions the members already line the edge.
        open_ = np.flatnonzero(~endless & distinct.any(axis=1) & (len(self.origin) > 2))
        parts = batches(len(open_), _ROWS_AT_ONCE)
        with progress(len(parts), "Searching") as advance:
            for part in parts:
                points[open_[part]] = self._refined(points[open_[part]], distinct[open_[part]])
                advance(1)
        return points[copies.ravel()], endless[copies.ravel()]

    def _refined(self, points: FloatArray, contrasts: FloatArray) -> FloatArray:
        """Try where the guessed and the fitted ellipsoid peak, then the same steps for each row."""
        rows, d = np.arange(len(points)), len(self.origin)

        def keep_best(trials: FloatArray, ranks: IntArray) -> None:
            gains = ((trials - points[:, None]) * contrasts[:, None]).sum(axis=2)
            gains[(ranks < self._kept[0]) | (ranks > self._kept[1])] = 0.0
            better = gains.max(axis=1) > 0
            points[better] = trials[rows, gains.argmax(axis=1)][better]

        for root in (self._guess, self.root):
            steps = _unit(contrasts @ root) @ root.T
            radii, ranks = self._reach(steps, _LADDER[1:4], self._rank, _BISECTIONS - 2)
            keep_best((self.origin + radii[:, None] * steps)[:, None], ranks[:, None])
        for stream in range(_ROW_ROUNDS):
            normals = self._draws.normals(_ROW_STREAMS + stream, _FEWEST_STEPS, d + 2)
            trials = self.origin + self._near(points - self.origin, contrasts, normals)
            keep_best(trials, self._rank(trials.reshape(-1, d)).reshape(len(rows), -1))
        return points

    def _normals(self, rows: int, spare_columns: int = 0) -> FloatArray:
        self._streams_used += 1
        return self._draws.normals(self._streams_used, rows, len(self.origin) + spare_columns)

    def _recorded(self, candidates: FloatArray) -> IntArray:
        ranks = self._rank(candidates)
        members = candidates[(self._kept[0] <= ranks) & (ranks <= self._kept[1])]
        self.members = np.concatenate([self.members, members])
        return ranks

    def _start(self) -> bool:
        """Move the origin into the region, if the estimate is outside it."""
        if self._recorded(self.origin[None])[0] <= self._kept[1]:
            return True
        for scale in (0.3, 1.0, 3.0, 10.0):
            trials = self.origin + scale * self._normals(4 * self._steps) @ self.root.T
            ranks = self._recorded(trials)
            if ranks.min() <= self._kept[1]:
                self.origin = trials[ranks.argmin()]
                return True
        return False

    def _reach(
        self,
        steps: FloatArray,
        ladder: FloatArray,
        rank: Callable[[FloatArray], IntArray],
        bisections: int = _BISECTIONS,
    ) -> tuple[FloatArray, IntArray]:
        """The farthest multiple of each step that is not rejected, and its rank."""
        trials = self.origin + ladder[:, None, None] * steps
        ranks = rank(trials.reshape(-1, steps.shape[1])).reshape(len(ladder), len(steps))
        ranks = np.vstack([np.zeros(len(steps), dtype=np.int64), ranks])
        last = len(ladder) - (ranks <= self._kept[1])[::-1].argmax(axis=0)
        rungs = np.concatenate([[0.0], ladder, ladder[-1:]])
        low, high, found = rungs[last], rungs[last + 1], ranks[last, np.arange(len(steps))]
        rows = np.flatnonzero(low < high)
        for _ in range(bisections):
            middle = np.where(high > 3 * low, np.sqrt(low * high), 0.0)
            middle = np.where(middle > 0, middle, (low + high) / 2)[rows]
            tried = rank(self.origin + middle[:, None] * steps[rows])
            inside = tried <= self._kept[1]
            low[rows[inside]], found[rows[inside]] = middle[inside], tried[inside]
            high[rows[~inside]] = middle[~inside]
        return low, found

    def _cast(self, hints: FloatArray, thorough: bool) -> None:
        """Follow rays to the edge, and fit the shape to where they end."""
        d = len(self.origin)
        even = np.vstack([_unit(self.root), _unit(self._normals(max(2 * d, self._steps // 8)))])
        even = np.vstack([even, -even])
        lengths = np.linalg.norm(np.linalg.solve(self._guess, hints.T), axis=0)[:, None]
        steps = np.vstack([even @ self.root.T, hints / lengths])
        radii, _ = self._reach(steps, _LADDER if thorough else _LADDER[1:4], self._recorded)
        self.rays = np.concatenate([self.rays, steps[radii >= _ENDLESS]])
        radii = radii[: len(even)]
        typical = min(float(np.median(radii)), 20.0) or 0.01
        ends = np.minimum(radii, 5 * typical)[:, None] * even
        shape = 0.9 * d * ends.T @ ends / len(ends) + 0.1 * typical**2 * np.eye(d)
        self.root = self.root @ np.linalg.cholesky(shape)

    def _push(self, advance: Callable[[int], object]) -> None:
        """Try to beat the extreme member in each coordinate, for as long as that gains much."""
        d = len(self.origin)
        targets = np.vstack([-np.eye(d), np.eye(d)])
        earlier, leaders = np.zeros((2 * d, d)), np.empty((0, d))
        ranks = np.empty(0, dtype=np.int64)
        # Only in few dimensions can blind steps hit a distant island, so there they get more.
        steps = max(self._steps // int(np.clip(d * d / 2, 2, 10)), _FEWEST_STEPS)
        for done in range(_MOST_ROUNDS if len(self.members) else 0):
            offsets = self.members - self.origin
            best = offsets[(offsets @ targets.T).argmax(axis=0)]
            distance = (best * targets).sum(axis=1)
            far = distance > _ENDLESS * np.tile(self._first_widths, 2)
            self.rays = np.concatenate([self.rays, _main_parts(best[far], self._first_widths)])
            open_ = ~(self.rays @ targets.T > 0).any(axis=0)
            gained = distance > 1.01 * (earlier * targets).sum(axis=1)
            open_ &= gained | (done < _ROUNDS)
            if not open_.any():
                return
            # A region that keeps growing may be a thin strip, which only a straight line follows.
            leaps = best + _LEAPS[:, None, None] * (best - earlier)
            normals = self._normals(steps, 2)
            scouts = steps * (3 if d <= 2 else 1) // 4 if done else steps
            scouted = self._near(best[open_], targets[open_], normals[:scouts])
            trials = [leaps[:, open_ & gained], scouted]
            if done:
                promise = targets @ leaders.T * self._stretch[ranks]
                top = np.argsort(-promise, axis=1, kind="stable")[:, :_LEADERS]
                # Each step would set a record, by a part of what the best leader promises.
                gaps = np.clip(promise.max(axis=1) - distance, 0.002 * distance, 0.2 * distance)
                reach = distance[:, None] + 0.4 * gaps[:, None] * np.exp(normals[scouts:, 0])
                rays = self._beside(leaders[top[open_]], targets[open_], normals[scouts:], done)
                trials.append(reach[open_, :, None] * rays)
                leaders, ranks = leaders[np.unique(top)], ranks[np.unique(top)]
            tried = np.vstack([part.reshape(-1, d) for part in trials])
            leaders = np.vstack([leaders, tried])
            ranks = np.concatenate([ranks, self._recorded(self.origin + tried)])
            earlier = best
            advance(done < _ROUNDS)

    def _beside(
        self, leaders: FloatArray, targets: FloatArray, normals: FloatArray, done: int
    ) -> FloatArray:
        """Rays near those of each target's leaders, scaled to advance by 1 towards the target."""
        reach = (leaders * targets[:, None]).sum(axis=2, keepdims=True)
        lengths = np.linalg.norm(targets @ self.root, axis=1)[:, None, None]
        rays = leaders / np.maximum(reach, 1e-6 * lengths)
        rays = rays[:, np.arange(_LEADERS) % rays.shape[1]]
        means = rays.cumsum(axis=1) / np.arange(1, _LEADERS + 1)[:, None]
        parents = np.concatenate([rays, means], axis=1)[:, np.resize(_PARENTS, len(normals))]
        size = _FIRST_ASIDE * (_LAST_ASIDE / _FIRST_ASIDE) ** min(done / _ROUNDS, 1)
        aside = _across(normals, _unit(targets @ self.root)[:, None])
        return parents + (size * np.exp(0.7 * normals[:, 1:2]) * aside / lengths) @ self.root.T

    def _near(self, best: FloatArray, targets: FloatArray, normals: FloatArray) -> FloatArray:
        """Points beyond each best one, from rows of d + 2 normals. Some scout for islands."""
        start = np.linalg.solve(self.root, best.T).T[:, None]
        ahead = np.repeat(_unit(targets @ self.root)[:, None], len(normals), axis=1)
        aside = _across(normals, ahead)
        shape = len(normals), 2
        sizes = np.resize(_STEP_SIZES, shape) * np.exp(
            np.resize(_STEP_SPREADS, shape) * normals[:, :2]
        )
        width = np.maximum(np.abs((start * ahead[:, :1]).sum(axis=2, keepdims=True)), 0.1)
        # Half of the steps go straight ahead, and half follow the ray, as in a cone.
        ahead[:, ::2] = start / width
        return (start + width * (sizes[:, :1] * ahead + sizes[:, 1:] * aside)) @ self.root.T


def _stretches(d: int, highest: int, m: int) -> FloatArray:
    """For each rank, a cautious guess at the edge's distance over that of a point of this rank."""
    squares = chdtri(d, np.clip(1 - (np.arange(m + 2) - 0.5) / m, 0.5 / m, 1 - 0.5 / m))
    ratios = np.sqrt(squares[highest] / squares)
    stretches = np.where(ratios < 1, ratios**1.3, np.minimum(ratios**0.7, 1.2))
    # A point of the highest rank may lie at any distance.
    stretches[m:] = 0.0
    return stretches


def _across(normals: FloatArray, ahead: FloatArray) -> FloatArray:
    """Steps of about unit length at right angles to ``ahead``, from rows of d + 2 normals."""
    aside = normals[:, 2:] / np.sqrt(max(ahead.shape[2] - 1, 1))
    return aside - ahead * (aside * ahead).sum(axis=2, keepdims=True)


def _unit(rows: FloatArray) -> FloatArray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _main_parts(offsets: FloatArray, widths: FloatArray) -> FloatArray:
    """Far members as rays, without the coordinates that stay bounded along them."""
    return np.where(np.abs(offsets) > 0.01 * _ENDLESS * widths, offsets, 0.0)
