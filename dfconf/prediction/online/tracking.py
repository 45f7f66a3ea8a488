"""The state that follows one stream, on arrays.

``"aci"`` moves the level (Gibbs and Candès, 2021) and ``"quantile"`` the radius (Angelopoulos,
Candès and Tibshirani, 2023). Either has moved by ``step`` times the misses in excess of α per row,
and cannot move far, which bounds that excess.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from dfconf._checks import check_alpha, check_choice, check_integer, check_number
from dfconf._native import conformal as native
from dfconf._runtime import batches, progress
from dfconf._typing import FloatArray
from dfconf.possibility.fuzzy import Steps
from dfconf.prediction.intervals.scores import ROUNDING, Band, ends_at
from dfconf.ranks.calibration import conformal_quantile

MAX_WINDOW = 100_000
_WINDOW_MISSES = 25
_BLOCK_ROWS = 2**16


@dataclass(frozen=True, eq=False)
class Tracker:
    """``recent`` has the latest scores, oldest first; ``span``, the range of the stream's."""

    method: str
    alpha: float
    step: float
    window: int
    start: float
    recent: FloatArray
    span: tuple[float, float]
    seen: int = 0
    missed: int = 0

    @classmethod
    def of(
        cls, scores: FloatArray, method: str, alpha: float, step: float | None, window: int | None
    ) -> Tracker:
        level: Fraction = check_alpha(alpha)
        method = check_choice("method", method, ("aci", "quantile"))
        if window is None:
            window = min(math.ceil(_WINDOW_MISSES / level), MAX_WINDOW)
        window = check_integer("window", window, math.ceil(1 / level) - 1, MAX_WINDOW)
        recent = np.array(scores[-window:])
        finite = recent[np.isfinite(recent)] if np.isfinite(recent).any() else np.zeros(1)
        start = min(conformal_quantile(recent, level), float(finite.max()))
        if step is None and method == "aci":
            step = float(level / 5)
        elif step is None:
            spread = np.ptp(np.quantile(finite, [0.05, 0.95])) or np.abs(finite).max() or 1.0
            step = 0.2 * float(spread)
        step = check_number("step", step, 0, 1 if method == "aci" else math.inf, strict=True)
        return cls(method, float(level), step, window, start, recent, (start, start))

    def run(self, band: Band, endog: FloatArray) -> tuple[Tracker, FloatArray]:
        """The state after these rows, and each one's lower end, upper end and control."""
        state, found = self, np.empty((3, len(endog)))
        with progress(len(endog), "Tracking") as advance:
            for block in batches(len(endog), _BLOCK_ROWS):
                parts = np.array([part[block] for part in band])
                state, found[:, block] = state.advanced(parts, np.ascontiguousarray(endog[block]))
                advance(block.stop - block.start)
        return state, found

    def advanced(self, band: FloatArray, endog: FloatArray) -> tuple[Tracker, FloatArray]:
        known, count = len(self.recent), int(np.count_nonzero(~np.isnan(endog)))
        scores = np.concatenate([self.recent, np.empty(count)])
        found = native.track(
            band, endog, scores, known, self.window, self.method == "aci", self.alpha, self.step,
            self.start, self.seen, self.missed, ROUNDING,
        )  # fmt: skip
        covered = int(np.count_nonzero((found[0] <= endog) & (endog <= found[1])))
        reached = np.concatenate([self.span, scores[known:]])
        state = replace(
            self,
            recent=scores[-self.window :].copy(),
            span=(float(reached.min()), float(reached.max())),
            seen=self.seen + count,
            missed=self.missed + count - covered,
        )
        return state, found

    @property
    def excess(self) -> tuple[float, float]:
        """The most by which the misses can fall short of α per row, and can exceed it."""
        if not self.seen:
            return 0.0, 0.0
        if self.method == "aci":
            return (1 - self.alpha) / self.step + 1, self.alpha / self.step + 1
        return (self.start - self.span[0]) / self.step + 1, (
            self.span[1] - self.start
        ) / self.step + 1

    def contour(self, band: Band) -> Steps:
        """That of the recent scores for one row, bent so that its cut at α is the next interval."""
        control = self.run(band, np.array([np.nan]))[1][2, 0]
        scores, n, alpha = self.recent, len(self.recent), self.alpha
        if self.method == "quantile":
            padded = np.where(np.isfinite(scores), scores, self.span[1])
            pivot = conformal_quantile(padded, check_alpha(alpha))
            if math.isfinite(pivot):
                return Steps.counting(*ends_at(band, (padded - pivot) + control), 1, n + 1)
            return Steps.counting(*ends_at(band, np.array([control])), 0, 1)

        def bent(counts: FloatArray) -> FloatArray:
            shares = (1 + counts) / (n + 1)
            above = np.interp(shares, [min(control, 1 - 1e-9), 1], [alpha, 1])
            below = np.interp(shares, [0, max(control, 1e-9)], [0, alpha])
            inside = counts >= math.floor(control * (n + 1) + 1e-9)
            return np.where(
                inside, np.maximum(above, np.nextafter(alpha, 1)), np.minimum(below, alpha)
            )

        return Steps.counting(*ends_at(band, scores), 0, 1).mapped(bent)
