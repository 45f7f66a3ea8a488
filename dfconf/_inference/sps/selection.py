"""Which test each question gets. The regressors alone decide, so the guarantee is kept."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from dfconf._caching import cached_property
from dfconf._inference.sps.acceptance import Test, needed
from dfconf._inference.sps.blocks import BlockTest, few_units_factor
from dfconf._inference.sps.flips import SignFlips, sign_patterns
from dfconf._inference.sps.focused import EvenFocusedTest, FocusedNorm, FocusedTest
from dfconf._inference.sps.halves import HalfSampleTest
from dfconf._inference.sps.permutations import PermutedRows
from dfconf._inference.sps.products import MOST_DENSE, CrossProducts
from dfconf._inference.sps.robust import RobustRefits
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray
from dfconf.ranks import Draws, RankSettings

# Past this leak, half-samples are the narrower.
_MOST_LEAK = 0.28
# Even weights are much quicker, and are taken if they add no more leak than this: 0.5% of width.
_SLIGHT_LEAK = 0.01
# An interval that is predicted to be this many times as wide as least squares' gives way.
_TOO_WIDE, _UNBOUNDED = 2.0, 1e3
_MOST_CLUSTER_BLOCKS, _LEAST_WITHIN_RUNS = 100, 0.02
# With no larger leverage, it takes over 12 units to estimate anything, so no half fails.
_HARMLESS_LEVERAGE = 0.08
# The pilot's patterns are the same for every seed, and are used on the regressors only.
_PILOT = Draws(2**62)
_QUICK_PILOT, _LONG_PILOT = 256, 4096
_USUAL_M, _FEWEST_PATTERNS, _MOST_PATTERNS = 1000, 2000, 10_000
# More patterns than the fewest are drawn while they take under about this many nanoseconds.
_CHEAP = 1.2e7


@dataclass(frozen=True, eq=False)
class Tests:
    """The tests of one fit.

    ``intervals`` is "auto", the method that the user asked for, or "runs" for blocks that
    are long runs of a series. With ``clusters``, each unit is
    a cluster and may serve as a block. ``permuted`` gives the rows for a number of permutations,
    where those may stand in for sign flips; with ``exchangeable`` they always do. ``effort``
    multiplies the time that is spent on more sign patterns.
    """

    products: CrossProducts
    settings: RankSettings
    intervals: str = "auto"
    clusters: bool = False
    permuted: Callable[[int, Draws], PermutedRows] | None = None
    exchangeable: bool = False
    robust: RobustRefits | None = None
    effort: int = 1
    _chosen: dict[bytes, Test] = field(default_factory=dict, repr=False)

    def of(self, directions: FloatArray) -> Test:
        """The test of the contrasts along these orthonormal rows."""
        key = directions.tobytes()
        if (test := self._chosen.get(key)) is None:
            if len(self._chosen) > 1000:
                self._chosen.clear()
            with serial_blas:
                test = self._chosen[key] = self._choose(directions)
        return test

    def halves(self, directions: FloatArray) -> HalfSampleTest:
        refits = partial(self.robust.on_halves, self.flips) if self.robust else None
        return HalfSampleTest(self.flips, directions, refits)

    @cached_property
    def draws(self) -> Draws:
        draws, salt = self.settings.draws, self.products.salt
        return Draws(draws.seed * 2**32 + salt) if salt else draws

    @cached_property
    def flips(self) -> SignFlips:
        products, d = self.products, self.products.d
        focusing = d if self._may_focus and d * d < products.units / 4 else 0
        cost = 0.04 * products.by_unit.size + 0.3 * d**3 * (1 + focusing) + 150 * d
        # Where halves fail, the ends lie far out in a long tail, and take more patterns to settle.
        fragile = not self._harmless and bool(self._quick_pilot.halves.singular.any())
        count = self._count(cost, 10 if fragile else self.effort)
        if self.robust:
            # Refits cost far more, and their ends vary more between patterns.
            count = self._count(
                self.robust.cost / 8, 10 if fragile else self.effort, 2 * _FEWEST_PATTERNS
            )
        words = sign_patterns(products.units, count, self.draws)
        return SignFlips(products, words, self.settings.workers)

    def _count(self, cost: float, effort: int, fewest: int = _FEWEST_PATTERNS) -> int:
        """The number of perturbations, if each takes ``cost`` nanoseconds."""
        m = self.settings.m
        if m < _USUAL_M or cost * fewest > 100 * _CHEAP:
            return m
        affordable = 1000 * int(effort * _CHEAP / cost / 1000)
        return max(m, min(max(affordable, fewest), _MOST_PATTERNS * (1 + effort // 5)))

    def _choose(self, directions: FloatArray) -> Test:
        alpha = self.settings.level.alpha
        if self.exchangeable:
            return self._permutations.test(directions, alpha)[0]
        if self.intervals == "blocks":
            return BlockTest(self.products, directions, self.draws)
        if self.intervals == "runs" and not self.robust and not self.products.sparse:
            blocks = BlockTest(self.products, directions, self.draws)
            # A trend, unlike a random walk, has almost all its variation between the runs.
            if blocks.kept > _LEAST_WITHIN_RUNS and blocks.width(alpha) < np.inf:
                return blocks
        test, is_wider = self._by_signs(directions)
        if self.intervals == "auto" and self._blocks_are_few:
            blocks = BlockTest(self.products, directions, self.draws)
            if (width := blocks.width(alpha)) < np.inf and is_wider(width):
                return blocks
        if self.permuted and self._lacks_rows(directions) and is_wider(_TOO_WIDE):
            permutations, bounded = self._permutations.test(directions, alpha)
            return permutations if bounded else test
        return test

    def _by_signs(self, directions: FloatArray) -> tuple[Test, Callable[[float], bool]]:
        """Focused SPS or half-samples, and whether that is predicted to exceed a given width."""

        def halves_exceed(width: float) -> bool:
            return self._halves_exceed(directions, width)

        if not self._may_focus:
            return self.halves(directions), halves_exceed
        norm, asked = FocusedNorm.of(self._grams, directions), self.intervals == "focused"
        most_leak = np.inf if asked or halves_exceed(_UNBOUNDED) else _MOST_LEAK
        even = norm.evened()
        slight = min(most_leak, norm.leak + _SLIGHT_LEAK)
        if even and even.leak < slight and even.is_even and self._harmless:
            one_response = len(self.products.slots) == self.products.d + 1
            kind = EvenFocusedTest if one_response and even.k == 1 else FocusedTest
            return kind(self.flips, even), partial(self._focused_exceeds, even)
        for candidate in (norm, even):
            if candidate and candidate.leak < most_leak and self._is_bounded(candidate):
                return FocusedTest(self.flips, candidate), partial(self._focused_exceeds, candidate)
        if asked:
            return FocusedTest(self.flips, norm), halves_exceed
        return self.halves(directions), halves_exceed

    def _focused_exceeds(self, norm: FocusedNorm, width: float) -> bool:
        directions = norm.axes[-norm.k :]
        shares = self._grams.reshape(len(self._grams), -1) @ (directions.T @ directions).ravel()
        few = few_units_factor(shares, self.settings.level.alpha)
        return bool((1 + 1.15 * norm.leak) ** 0.5 * few > width)

    def _is_bounded(self, norm: FocusedNorm) -> bool:
        """Whether few projections are unbounded, beyond those that no method can bound."""
        if self._harmless and norm.weights.min() > norm.leak / len(norm.weights) / 4:
            return True

        def unbounded(pilot: SignFlips) -> float:
            return float(FocusedTest(pilot, norm).forms().unbounded.mean())

        if not (share := unbounded(self._quick_pilot)) or share > 0.5:
            return not share
        alpha, pilot = self.settings.level.alpha, self._long_pilot
        unavoidable = pilot.halves.lost(norm.axes[-norm.k :]).any(axis=0).mean()
        return bool(unbounded(pilot) <= min(unavoidable + alpha / 4, 0.75 * alpha))

    def _lacks_rows(self, directions: FloatArray) -> bool:
        """Whether halves often cannot estimate the contrasts at all.

        A row of high leverage also makes sign flips wide, but that is where unequal variances
        would do permutations the most harm.
        """
        if self._harmless or not self._quick_pilot.halves.lost(directions).any():
            return False
        share = self._long_pilot.halves.lost(directions).any(axis=0).mean()
        return bool(share > self.settings.level.alpha / 8)

    def _halves_exceed(self, directions: FloatArray, width: float) -> bool:
        """Whether half-samples are predicted to be over ``width`` times least squares' width."""
        if self._harmless and width >= _TOO_WIDE:
            return False
        pilot = self._quick_pilot
        if pilot.halves.lost(directions).any():
            pilot = self._long_pilot
        lost, level = pilot.halves.lost(directions).any(axis=0), self.settings.level
        beyond = float(lost.sum())
        if width < _UNBOUNDED:
            # A half's estimate differs from the whole's with this variance, in the whole's units.
            variances = pilot.covariances(directions)[:, ~lost].trace(axis1=2, axis2=3)
            spreads = np.sqrt(np.maximum(variances / len(directions) - 1, 1e-12))
            beyond += ndtr(width * ndtri(level.alpha / 2) / spreads).sum()
        return beyond >= needed(level, pilot.count, 2) - 0.5

    @property
    def _may_focus(self) -> bool:
        automatic = self.intervals == "auto" and self.products.d <= MOST_DENSE
        return not self.robust and (automatic or self.intervals == "focused")

    @property
    def _blocks_are_few(self) -> bool:
        return self.clusters and self._may_focus and self.products.units <= _MOST_CLUSTER_BLOCKS

    @property
    def _harmless(self) -> bool:
        return self.products.largest_leverage < _HARMLESS_LEVERAGE

    @cached_property
    def _grams(self) -> FloatArray:
        d = self.products.d
        return self.products.by_unit.take(self.products.slots[:d, :d], axis=1)

    @cached_property
    def _quick_pilot(self) -> SignFlips:
        return self._pilot(_QUICK_PILOT)

    @cached_property
    def _long_pilot(self) -> SignFlips:
        return self._pilot(_LONG_PILOT if self.products.d <= MOST_DENSE else _LONG_PILOT // 8)

    def _pilot(self, count: int) -> SignFlips:
        words = sign_patterns(self.products.units, count, _PILOT, count)
        return SignFlips(self.products, words, self.settings.workers)

    @cached_property
    def _permutations(self) -> PermutedRows:
        if self.permuted is None:
            raise ValueError("permutations need the rows")
        d = self.products.d
        cost = 0.5 * self.products.units * (20 + d * d) + 150 * d * d
        return self.permuted(self._count(cost, 8), self.draws)
