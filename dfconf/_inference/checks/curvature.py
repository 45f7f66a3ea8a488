"""A mean that is not linear in a regressor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from dfconf._inference.checks.residuals import Residuals, clipped
from dfconf._typing import FloatArray

_FEWEST_ROWS, _LEAST_SHARE, _FALSE_ALARMS = 20, 0.02, 0.005


class Curve(NamedTuple):
    """The most curved term and the evidence, and the residuals with every clear curve removed."""

    term: str
    evidence: str
    residuals: Residuals


def curved_mean(residuals: Residuals, columns: Mapping[str, int]) -> Curve | None:
    """A robust score test of a square and a cube of each of these ``columns``."""
    exog, n = residuals.exog, len(residuals.values)
    glimpse = np.sort(exog[:: 1 + n // 64, list(columns.values())], axis=0)
    counts = np.count_nonzero(glimpse[1:] != glimpse[:-1], axis=0)
    names = [name for name, steps in zip(columns, counts, strict=True) if steps >= 3]
    if not names or n < max(_FEWEST_ROWS, exog.shape[1] + 10) or not residuals.informative:
        return None
    own = exog[:, [columns[name] for name in names]].T
    own = own - own.mean(axis=1, keepdims=True)
    own = (own / own.std(axis=1, keepdims=True)).clip(-2.5, 2.5)
    powers = np.stack([own * own, own * own * own], axis=1)
    if residuals.roots is not None:
        powers *= residuals.roots
    basis = residuals.basis
    powers -= (powers.reshape(-1, n) @ basis @ basis.T).reshape(powers.shape)
    ridge, clear = 1e-9 * n * np.eye(2), np.zeros(len(names))

    def test(values: FloatArray) -> str:
        scores = clipped(values)
        scores -= scores.mean()
        terms = powers * scores
        sums = terms.sum(axis=2)[:, :, None]
        if residuals.clusters is not None:
            codes = np.unique(residuals.clusters, return_inverse=True)[1]
            terms = np.array([[np.bincount(codes, row) for row in pair] for pair in terms])
        statistics, explained = (
            (sums * np.linalg.solve(part @ part.transpose(0, 2, 1) + ridge, sums)).sum(axis=(1, 2))
            for part in (terms, powers)
        )
        shares = explained / (scores @ scores + 1e-300)
        found = (statistics > chdtri(2, _FALSE_ALARMS / len(names))) & (shares > _LEAST_SHARE)
        clear[:] = shares * found
        return f"a curve explains {clear.max():.0%} of the residuals" if found.any() else ""

    if not (evidence := residuals.confirmed(test)):
        return None
    added = powers[clear > 0].reshape(-1, n).T
    values = residuals.values - added @ np.linalg.lstsq(added, residuals.values, rcond=None)[0]
    if residuals.roots is not None:
        added = added / residuals.roots[:, None]
    rest = replace(residuals, exog=np.hstack([exog, added]), values=values)
    return Curve(names[int(clear.argmax())], evidence, rest)
