"""Residuals that depend on each other: along the rows, within a unit, or through a trend."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.special import chdtri

from dfconf._guarantee import Doubt
from dfconf._inference.checks.order import sorted_by_response
from dfconf._inference.checks.residuals import Residuals, clipped
from dfconf._typing import FloatArray, IntArray

_CLEAR_Z, _CLEAR_CORRELATION = 3.0, 0.1
_TOO_NARROW = "The estimate stands, but the sets are probably too narrow."


def serial(
    residuals: Residuals,
    remedy: str,
    units: Mapping[str, FloatArray] | None = None,
    left: str = _TOO_NARROW,
) -> Doubt | None:
    """Each residual resembles the one before it: in the data, or in its level of one of ``units``.

    Given their sizes, products of independent symmetric errors have random signs. So their sum
    over its own root sum of squares has a normal tail or a lighter one, whatever the variances.
    """
    orders: dict[str, tuple[IntArray | slice, IntArray | slice]] = {
        "": (slice(None, -1), slice(1, None))
    }
    for name, codes in (units or {}).items():
        order = np.argsort(codes, kind="stable")
        same = codes[order[1:]] == codes[order[:-1]]
        if same.any():
            orders[f" within {name}"] = order[:-1][same], order[1:][same]
    for within, (earlier, later) in orders.items():

        def test(
            values: FloatArray, earlier: IntArray | slice = earlier, later: IntArray | slice = later
        ) -> str:
            scores = clipped(values)
            scores -= scores.mean()
            products = scores[earlier] * scores[later]
            z = products.sum() / (np.sqrt(products @ products) + 1e-300)
            correlation = products.mean() * len(scores) / (scores @ scores + 1e-300)
            clear = z > _CLEAR_Z + 0.1 * (len(orders) > 1) and correlation > _CLEAR_CORRELATION
            return (
                f"neighbours correlate by {min(correlation, 1):.2f}, z = {z:.1f}" if clear else ""
            )

        if evidence := residuals.confirmed(test):
            steps = (v[later] - v[earlier] for v in (residuals.endog, residuals.fitted))
            if not sorted_by_response(*steps):
                cause = f"the residuals follow each other{within}"
                return Doubt("serial", cause, evidence, remedy, left)
    return None


def shared_within_levels(residuals: Residuals, columns: Mapping[str, int]) -> Doubt | None:
    """Rows with the same value of a regressor share their residual, as a unit's rows do."""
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
            remedy = (
                "If those rows belong to one unit, pass the unit as groups=. If not, the mean is "
                f"not linear in {name}: add a curve, or a level for each value."
            )
            cause = f"the residuals repeat within the values of {name}"
            return Doubt("unit", cause, evidence, remedy, _TOO_NARROW)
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
