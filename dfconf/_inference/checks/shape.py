"""Noise that is not symmetric, or not equally spread."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtri, ndtri

from dfconf._guarantee import Doubt
from dfconf._inference.checks.residuals import Residuals, bulk_size, clipped
from dfconf._typing import FloatArray

FEWEST_FOR_SKEW = 30


def two_valued(residuals: Residuals, left: str, symmetric: bool = True) -> Doubt | None:
    """A binary response. Its noise is symmetric only at even odds, and alike only at fixed odds."""
    endog, n = residuals.endog, len(residuals.endog)
    low, high = endog.min(), endog.max()
    ones = np.count_nonzero(endog == high)
    # A handful of rows can take two values by chance.
    if n <= 5 or ones + np.count_nonzero(endog == low) != n:
        return None
    d = min(max(residuals.exog.shape[1] - 1, 4 * residuals.flexible, 1), n - 2)
    explained, unexplained = residuals.fitted.var(), (endog - residuals.fitted).var()
    odds_vary = explained / d > fdtri(d, n - d - 1, 0.998) * unexplained / (n - d - 1)
    uneven = high - low == 1 or abs(2 * ones - n) > 3.1 * np.sqrt(n)
    if not (odds_vary or (symmetric and uneven)):
        return None
    return Doubt(
        "binary",
        f"the errors of a binary response are not {'symmetric' if symmetric else 'exchangeable'}",
        f"the response takes only two values, {low:g} and {high:g}",
        "Use dfconf.logit or dfconf.classification.",
        left,
    )


def asymmetry(residuals: Residuals, remedy: str, left: str) -> Doubt | None:
    """A binary response, small counts, or else clear skew, for which ``remedy`` is meant."""
    if doubt := two_valued(residuals, left) or _counts(residuals, left):
        return doubt
    if len(residuals.values) < FEWEST_FOR_SKEW:
        return None

    def test(values: FloatArray) -> str:
        # A third moment would cry wolf under heavy tails; u|u| of clipped values does not.
        ordered, cut = np.sort(values), len(values) // 10
        u = values - ordered[cut:-cut].mean()
        limit = max(np.sort(np.abs(u))[-cut], bulk_size(u)) or 1.0
        u = (u - u.clip(-limit, limit).mean()).clip(-limit, limit) / limit
        sizes = np.abs(u)
        # The second term allows for the centre, which is estimated.
        influence = u * (sizes - 2 * sizes[sizes < 1].sum() / max(np.count_nonzero(sizes < 1), 1))
        if residuals.clusters is not None:
            influence = np.bincount(
                np.unique(residuals.clusters, return_inverse=True)[1], influence
            )
        z = influence.sum() / (np.sqrt(influence @ influence) + 1e-300)
        lopsided = u @ sizes / (u @ u + 1e-300)
        # The second margin is met from a skewness of about 0.8.
        if abs(z) < 3.1 or abs(lopsided) < 0.08:
            return ""
        return f"their long tail is on the {'right' if z > 0 else 'left'}, z = {abs(z):.1f}"

    def tails(values: FloatArray) -> str:
        # However heavy the tails, the largest of symmetric errors have random signs.
        ordered, count = np.sort(values), max(len(values) // 20, 12)
        center = ordered[count // 2 : -(count // 2)].mean()
        u, reaches = values - center, np.abs(ordered[[count // 2, -1 - count // 2]] - center)
        # Tied errors differ only by the fit's own error, which has one sign.
        if reaches.max() < 1.5 * reaches.min() or reaches.max() < 1.5 * np.median(np.abs(u)):
            return ""
        largest = np.argpartition(np.abs(u), -count)[-count:]
        signs = np.sign(u[largest])
        if residuals.clusters is not None:
            signs = np.bincount(
                np.unique(residuals.clusters[largest], return_inverse=True)[1], signs
            )
        if abs(signs.sum()) <= max(3.2 * np.linalg.norm(signs), count / 2):
            return ""
        side = "positive" if signs.sum() > 0 else "negative"
        return f"{(count + abs(signs.sum())) / 2:.0f} of the {count} largest are {side}"

    evidence = residuals.confirmed(test) or residuals.confirmed(tails)
    cause = "the residuals are clearly skewed"
    return Doubt("skew", cause, evidence, remedy, left) if evidence else None


def _counts(residuals: Residuals, left: str) -> Doubt | None:
    """Symmetric noise on a count keeps it below twice its mean, and zero at most half the time."""
    endog, n = residuals.endog, len(residuals.endog)
    if not residuals.informative or endog.min() != 0 or (endog % 1).any():
        return None
    zeros, fitted = 1 - np.count_nonzero(endog) / n, residuals.fitted
    error = (endog - fitted).std() * np.sqrt((residuals.exog.shape[1] + 8 * residuals.flexible) / n)
    beyond = np.count_nonzero(endog > 2 * (np.maximum(fitted, 0) + 3 * error))
    if zeros < 0.55 and (zeros < 0.1 or beyond < max(3, 0.02 * n)):
        return None
    return Doubt(
        "count",
        "the errors of small counts are not symmetric",
        f"the response holds whole numbers, and {zeros:.0%} of them are 0",
        "Use dfconf.poisson.",
        left,
    )


def unequal_spread(
    residuals: Residuals, names: Sequence[str], remedy: str, left: str
) -> Doubt | None:
    """The size of the residuals follows a column, or its distance from the middle."""
    exog, n = residuals.exog, len(residuals.exog)
    centered = exog - exog.mean(axis=0)
    sizes = np.abs(centered)
    sides = np.hstack([centered > 0, sizes > sizes.mean(axis=0) * (1 + 1e-9)]).astype(float)
    counts = sides.sum(axis=0)
    usable = np.flatnonzero((counts >= 5) & (counts <= n - 5))
    if not len(usable):
        return None
    sides, counts = sides[:, usable], counts[usable]

    def test(values: FloatArray) -> str:
        scores = np.abs(clipped(values - np.sort(values)[n // 20 : n - n // 20].mean()))
        inside = scores @ sides / counts
        outside = (scores.sum() - inside * counts) / (n - counts)
        z = np.abs(inside - outside) * np.sqrt(counts * (n - counts) / n) / (scores.std() + 1e-300)
        ratios = np.maximum(inside, outside) / (np.minimum(inside, outside) + 1e-300)
        j = int(np.argmax(z * (ratios > 1.25)))
        if ratios[j] <= 1.25 or z[j] < -ndtri(0.0005 / len(usable)):
            return ""
        name = names[usable[j] % len(names)]
        return (
            f"their typical size changes {min(ratios[j], 99):.1f}-fold with {name}, z = {z[j]:.1f}"
        )

    evidence = residuals.confirmed(test)
    cause = "the residuals have unequal variances"
    return Doubt("spread", cause, evidence, remedy, left) if evidence else None
