"""Residuals that depend on each other: along the rows, within a unit, or through a trend."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from dfconf._guarantee import Doubt
from dfconf._inference.checks.order import sorted_by_response
from dfconf._inference.checks.residuals import Residuals, clipped
from dfconf._typing import FloatArray, IntArray

_CLEAR_Z, _CLEAR_CORRELATION = 3.0, 0.1
_TOO_NARROW = "The estimate is still usable, but the intervals are probably too narrow."


class Serial(NamedTuple):
    """Evidence of serial correlation: along all the rows, or ``within`` the levels of a factor."""

    within: str
    evidence: str

    @property
    def cause(self) -> str:
        cause = "the residuals are autocorrelated"
        return f"{cause} within {self.within}" if self.within else cause


def serial(residuals: Residuals, remedy: str, left: str = _TOO_NARROW) -> Doubt | None:
    """Serial correlation as a doubt, for a model that cannot allow for it."""
    found = find_serial(residuals, {}, _CLEAR_Z)
    return Doubt("serial", found.cause, found.evidence, remedy, left) if found else None


def find_serial(
    residuals: Residuals, units: Mapping[str, FloatArray], clear_z: float
) -> Serial | None:
    """Each residual resembles the one before it: in the data, or in its level of one of ``units``.

    Given their sizes, products of independent symmetric errors have random signs. So their sum
    over its own root sum of squares has a normal tail or a lighter one, whatever the variances.
    """
    orders: dict[str, tuple[IntArray | slice, IntArray | slice]] = {
        "": (slice(None, -1), slice(1, None))
    }
    for name, codes in units.items():
        order = np.argsort(codes, kind="stable")
        same = codes[order[1:]] == codes[order[:-1]]
        if same.any():
            orders[name] = order[:-1][same], order[1:][same]
    for within, (earlier, later) in orders.items():

        def test(
            values: FloatArray, earlier: IntArray | slice = earlier, later: IntArray | slice = later
        ) -> str:
            scores = clipped(values)
            scores -= scores.mean()
            products = scores[earlier] * scores[later]
            z = products.sum() / (np.sqrt(products @ products) + 1e-300)
            correlation = products.mean() * len(scores) / (scores @ scores + 1e-300)
            clear = z > clear_z + 0.3 * (len(orders) > 1) and correlation > _CLEAR_CORRELATION
            return (
                f"neighbours correlate by {min(correlation, 1):.2f}, z = {z:.1f}" if clear else ""
            )

        if evidence := residuals.confirmed(test):
            steps = (v[later] - v[earlier] for v in (residuals.endog, residuals.fitted))
            if not sorted_by_response(*steps):
                return Serial(within, evidence)
    return None


def shared_within_levels(
    residuals: Residuals, columns: Mapping[str, int]
) -> tuple[str, str] | None:
    """A regressor whose equal values share a residual, as a unit's rows do; and the evidence."""
    n = len(residuals.values)
    glimpse = np.sort(residuals.exog[:: 1 + n // 512, list(columns.values())], axis=0)
    counts = 1 + np.count_nonzero(glimpse[1:] != glimpse[:-1], axis=0)
    repeating = [
        name for name, k in zip(columns, counts, strict=True) if 5 <= k <= 0.7 * len(glimpse)
    ]
    for name in repeating:
        codes = np.unique(residuals.exog[:, columns[name]], return_inverse=True)[1]

        def test(values: FloatArray, codes: IntArray = codes) -> str:
            scores = clipped(values)
            scores -= scores.mean()
            sums, squares = np.bincount(codes, scores), np.bincount(codes, scores**2)
            statistic, levels = (sums**2 / (squares + 1e-300)).sum(), len(sums)
            effect = sums @ sums / (squares.sum() + 1e-300)
            clear = statistic > chdtri(levels, 0.001 / len(repeating)) and effect > 2
            return (
                f"their sums over its {levels} values vary {effect:.1f} times too much"
                if clear
                else ""
            )

        if evidence := residuals.confirmed(test):
            return name, evidence
    return None


def trend(residuals: Residuals, scores: FloatArray, remedy: str, left: str) -> Doubt | None:
    """Scores that rise or fall along the rows, by Spearman's correlation."""
    if not residuals.informative:
        return None
    ordered, n = np.sort(scores), len(scores)
    # Scores that differ by rounding or by little else are tied.
    near = 0.05 * np.abs(ordered[n // 2]) if np.isfinite(ordered[n // 2]) else 0.0
    ranks = ordered.searchsorted(scores - near) + ordered.searchsorted(scores + near, "right")
    ranks, times = ranks / n - 1, np.linspace(-1, 1, n)
    correlation = ranks @ times / (times @ times)
    if abs(correlation) < max(_CLEAR_CORRELATION, (_CLEAR_Z + 0.2) / np.sqrt(n)):
        return None
    if sorted_by_response(np.diff(residuals.endog), np.zeros(n - 1)):
        return None
    cause = f"the scores {'rise' if correlation > 0 else 'fall'} along the rows"
    evidence = f"their rank correlation with position is {correlation:.2f}"
    return Doubt("trend", cause, evidence, remedy, left)
