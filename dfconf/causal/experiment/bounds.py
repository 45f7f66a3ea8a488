"""The randomisation interval, without a grid or a search, and the levels that it can have."""

from __future__ import annotations

import math

import numpy as np

from dfconf._caching import cached_property
from dfconf._checks import check_alpha
from dfconf._guarantee import Kind
from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import IntervalKind
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.causal.experiment.scores import Reassigner, Scores
from dfconf.ranks import Draws, Level

_ROUNDING = 1e-9
_MOST_REPEATS = 8


def twins(scores: Scores) -> BoolArray:
    """The assignments whose statistic is as large as the observed one, whatever the effect."""
    parallel = np.abs(np.abs(scores.cosines) - 1) < _ROUNDING
    # With several columns, a cosine of 1 can also be a coincidence.
    nearest = np.abs(scores.heights[parallel]).min(initial=np.inf)
    return parallel & (np.abs(scores.heights) <= nearest + 1e-4 * np.abs(scores.heights).max())


def step(scores: Scores) -> int:
    """2 if all assignments tie in pairs, as when swapping the arms gives another of them."""
    if not scores.complete or len(scores.heights) % 2 or twins(scores).sum() % 2:
        return 1
    sizes = np.sort(np.abs(scores.heights))
    return 2 if np.allclose(sizes[::2], sizes[1::2], rtol=0, atol=1e-8 * sizes[-1]) else 1


def attained(scores: Scores, alpha: float) -> Level:
    """The lowest level that is at least ``1 - alpha``. It is 1 if no rank can reject."""
    m, size = len(scores.heights), step(scores)
    q = math.floor(check_alpha(alpha) * m / size) * size
    return Level(m, q if q >= fewest(scores) else 0)


def fewest(scores: Scores) -> int:
    """The least q that gives a finite interval."""
    tied = int(twins(scores).sum())
    # Draws can repeat the observed assignment by chance, and ranking those at random keeps the
    # level exact. Many ties come from the design, and then the seed must not decide the answer.
    return tied if scores.complete or tied > _MOST_REPEATS else 1


class Inversion:
    """For one contrast: how many assignments are at least as extreme as the observed one.

    That count changes only where an assignment's statistic meets the observed one. ``error`` is
    the observed standard error, and ``rounding`` how far rounding can move the ``estimate``.
    """

    def __init__(
        self, scores: Scores, estimate: float, error: float, rounding: float, draws: Draws
    ) -> None:
        self.scores, self.estimate, self.error, self.rounding = scores, estimate, error, rounding
        self.m, self._tied = len(scores.heights), twins(scores)
        self._below = np.zeros(self.m, dtype=bool)
        if fewest(scores) < self._tied.sum():
            self._below = self._tied & draws.tie_breaks(self.m).view(bool)
        self._swept: dict[int, tuple[FloatArray, FloatArray]] = {}

    def statistics(self, deltas: FloatArray) -> FloatArray:
        """By assignment, at each estimate less the effect. The observed statistic is δ itself."""
        scores = self.scores
        values = scores.heights[:, None] + scores.cosines[:, None] * deltas
        if scores.variances is None:
            return values
        constant, linear, square = scores.variances.T[:, :, None]
        variances = np.maximum(constant + (linear + square * deltas) * deltas, 1e-300)
        return np.where(self._tied[:, None], values, values * self.error / np.sqrt(variances))

    def limits(self, level: Level, side: int = 0) -> FloatArray:
        """The least and the greatest effect that is not rejected."""
        starts, ends = self._segments(side)
        q = level.q * self.m // level.m
        lower = starts[self._counts(starts, side) > q].min(initial=np.inf)
        upper = ends[self._counts(ends, side) > q].max(initial=-np.inf)
        if side:
            return np.array([lower, upper])
        estimate = 0.0 if abs(self.estimate) <= self.rounding else self.estimate
        return np.array([min(lower, estimate), max(upper, estimate)])

    def pvalue(self, effect: float, side: int = 0) -> float:
        if not side and abs(effect - self.estimate) <= self.rounding:
            return 1.0
        return min(int(self._counts(np.array([effect]), side)[0]) / self.m, 1.0)

    def _counts(self, effects: FloatArray, side: int) -> IntArray:
        starts, ends = self._segments(side)
        return np.searchsorted(starts, effects, "right") - np.searchsorted(ends, effects, "left")

    @cached_property
    def _crossings(self) -> tuple[FloatArray, FloatArray]:
        """Each assignment's δ at which the sizes may be equal, falling, and their slack."""
        scores, error = self.scores, self.error
        if scores.variances is None:
            gaps = 1 + np.outer(scores.cosines, [-1, 1])
            gaps[np.abs(gaps) < _ROUNDING] = _ROUNDING
            roots, slack = np.outer(scores.heights, [1, -1]) / gaps, self.rounding / np.abs(gaps)
        elif error <= self.rounding:
            roots, slack = np.zeros((self.m, 1)), np.full((self.m, 1), self.rounding)
        else:
            # The roots of δ² variance(δ) = error² estimate(δ)², with δ in standard errors.
            a, c = scores.heights / error, scores.cosines
            constant, linear, square = (scores.variances / error ** np.array([2, 1, 0])).T
            lower = np.column_stack([linear, constant - c * c, -2 * a * c, -a * a])
            companions = np.tile(np.eye(4, k=-1), (self.m, 1, 1))
            companions[:, 0] = -lower / np.maximum(square, 1e-14)[:, None]
            roots = error * np.linalg.eigvals(companions).real
            slack = np.full(roots.shape, 10 * self.rounding + _ROUNDING * error)
        order = np.argsort(-roots, axis=1)
        return np.take_along_axis(roots, order, 1), np.take_along_axis(slack, order, 1)

    def _segments(self, side: int) -> tuple[FloatArray, FloatArray]:
        """The sorted starts and ends of the ranges of effects that an assignment does not reject.

        ``side`` is -1 for a lower limit, 1 for an upper one, and 0 for both.
        """
        if side not in self._swept:
            roots, slack = self._crossings
            beyond = np.abs(roots).max(axis=1, keepdims=True) + self.error + 1e6 * self.rounding
            padded = np.hstack([3 * beyond, roots, -3 * beyond])
            between = (padded[:, 1:] + padded[:, :-1]) / 2
            values = self.statistics(between)
            keeps = side * (between - values) >= 0 if side else np.abs(values) >= np.abs(between)
            cuts = np.where(self._tied[:, None], self.estimate, self.estimate - roots)
            slack = np.where(self._tied[:, None], self.rounding, slack)
            # A twin ties everywhere; with one side, its mirror image passes it at the estimate.
            mirrored = self._tied & (self.scores.cosines < 0) & bool(side)
            nearer_half = side * np.linspace(1, -1, keeps.shape[1]) > 0
            keeps[self._tied] = True
            keeps[mirrored | self._below] = nearer_half
            changes = np.diff(keeps.astype(np.int8), axis=1, prepend=0, append=0)
            # A tie, as between counts, must not be lost to rounding.
            cuts, slack = (np.where(np.abs(cuts) <= slack, 0.0, part) for part in (cuts, slack))
            starts, ends = (
                np.pad(cuts + sign * slack, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
                for sign in (-1, 1)
            )
            self._swept[side] = np.sort(starts[changes > 0]), np.sort(ends[changes < 0])
        return self._swept[side]


class RandomisationBounds(Bounds):
    """An effect is rejected if q or fewer assignments are as extreme as the observed one.

    ``first`` are the scores of the first coefficient; the others are computed when asked for.
    """

    kind = IntervalKind("Randomisation", "exact")

    def __init__(self, reassigner: Reassigner, first: Scores) -> None:
        self.reassigner, self.fit = reassigner, reassigner.layout.regression
        self._first = first
        self._inversions: dict[bytes, Inversion] = {}
        self._joint_tests: dict[bytes, tuple[float, bool]] = {}

    def inversion(self, contrast: FloatArray) -> tuple[float, Inversion]:
        """A scale, and the test of the contrast over that scale, which its multiples share."""
        scale, fit = contrast[np.abs(contrast).argmax()], self.fit
        contrast = contrast / scale + 0.0 if scale else np.eye(len(contrast))[0]
        if (key := contrast.tobytes()) not in self._inversions:
            scores = self.reassigner.scores(contrast) if contrast[1:].any() else self._first
            weights = contrast @ fit.weights
            self._inversions[key] = Inversion(
                scores,
                float(contrast @ fit.estimate),
                self.reassigner.standard_error(weights),
                fit.rounding * float(np.linalg.norm(weights)),
                self.reassigner.draws,
            )
        return scale, self._inversions[key]

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        tests = map(self.inversion, contrasts)
        return np.sort([s * test.limits(level) if s else np.zeros(2) for s, test in tests], axis=1)

    def limits(self, contrasts: FloatArray, level: Level, side: int) -> FloatArray:
        found = []
        for scale, test in map(self.inversion, contrasts):
            own = side if scale > 0 else -side
            found.append(scale * test.limits(level, own)[(own + 1) // 2])
        return np.array(found)

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        return self.sided_pvalues(contrasts, values, m, 0)

    def sided_pvalues(
        self, contrasts: FloatArray, values: FloatArray, m: int, side: int
    ) -> FloatArray:
        found = []
        for (scale, test), value in zip(map(self.inversion, contrasts), values, strict=True):
            own = side if scale > 0 else -side
            found.append(test.pvalue(value / scale, own) if scale else float(value == 0))
        return np.array(found)

    def promises(self, contrasts: FloatArray) -> list[Kind]:
        if contrasts.shape[1] == 1:
            return ["exact"] * len(contrasts)
        # Each contrast has its own number of assignments, so its level may be above the stated one.
        tests = map(self.inversion, contrasts)
        return ["guaranteed" if test.scores.exact else "approximate" for _, test in tests]

    def joint_test(self, contrasts: FloatArray, values: FloatArray) -> tuple[float, Kind]:
        """The p-value of all the restrictions together, and its kind."""
        if len(contrasts) == 1:
            return float(self.pvalues(contrasts, values, 0)[0]), self.promises(contrasts)[0]
        if (key := contrasts.tobytes() + values.tobytes()) not in self._joint_tests:
            self._joint_tests[key] = self.reassigner.joint_test(contrasts, values)
        pvalue, exact = self._joint_tests[key]
        return pvalue, "guaranteed" if exact else "approximate"

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        return self.joint_test(contrasts, values)[0]
