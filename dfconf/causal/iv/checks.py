"""Checks of the structural noise that weak instruments cannot set off.

The residuals hold the estimate's error times the endogenous regressors, which may be skewed or
dependent. So a doubt stands only if it is found at every tried value that the data leave open.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dfconf._formula import Design
from dfconf._guarantee import Doubt
from dfconf._inference.checks import linear_doubts
from dfconf._typing import FloatArray
from dfconf.causal.iv.bounds import InstrumentBounds
from dfconf.causal.iv.two_stage import TwoStage

_ANGLES, _OPEN = 24, 0.002
_LEFT = "With many rows the set is still about as good as the asymptotic Anderson-Rubin set."
_REMEDIES = {
    "skew": "Transform the response.",
    "binary": "If the instrument was randomised, dfconf.experiment on it tests for any effect.",
    "count": "Add the counts up over larger units.",
    "lag": "Leave the lag out, or for one series use dfconf.arx with instruments.",
}


def structural_doubts(
    fit: TwoStage, bounds: InstrumentBounds, instruments: tuple[int, ...]
) -> Iterator[Doubt]:
    design = _exogenous_part(fit.panel.design, [*fit.columns[: fit.controls], *instruments])

    def found(offsets: FloatArray) -> dict[str, Doubt]:
        resid = fit.resid_at(offsets)
        doubts = linear_doubts(design, np.empty(0), True, fit.panel.clusters, resid)
        return {doubt.check: doubt for doubt in doubts if doubt}

    endogenous = np.eye(len(fit.columns))[fit.controls :]
    standing = found(np.zeros(len(endogenous)))
    for offsets in _tried(fit) if set(standing) - {"lag"} else ():
        values = fit.estimate[fit.controls :] + offsets
        if bounds.test(endogenous, values)[0] > _OPEN:
            again = found(offsets)
            standing = {check: doubt for check, doubt in standing.items() if check in again}
        if not set(standing) - {"lag"}:
            break
    for check, doubt in standing.items():
        left = _LEFT if check in ("skew", "binary", "count") else doubt.left
        yield replace(doubt, remedy=_REMEDIES.get(check, doubt.remedy), left=left)


def _tried(fit: TwoStage) -> Iterator[FloatArray]:
    """Offsets near the estimate, and at even angles from least squares, along each axis.

    The sine of that angle is the correlation that the regressor would have with the noise.
    """
    net = np.vstack([fit.reduced[fit.controls :], fit.whitened[:, len(fit.reduced) :]])
    sizes = np.linalg.norm(net[:, 1:], axis=0)
    resid, regressors = net[:, 0], net[:, 1:] / sizes
    _, strengths, axes = np.linalg.svd(regressors[: fit.instruments], full_matrices=False)
    plain = np.linalg.lstsq(regressors, resid, rcond=None)[0]
    slopes = np.tan(np.pi * ((np.arange(_ANGLES) + 0.5) / _ANGLES - 0.5))
    slopes = slopes[np.argsort(np.abs(slopes))] * np.linalg.norm(resid - regressors @ plain)
    steps = np.array([-3, -2, -1, 1, 2, 3]) * np.linalg.norm(resid) / len(resid) ** 0.5
    for strength, axis in zip(strengths[::-1], axes[::-1], strict=True):
        yield from (np.outer(slopes, axis) + axis * (axis @ plain)) / sizes
        yield from np.outer(steps / strength, axis) / sizes


def _exogenous_part(design: Design, columns: list[int]) -> Design:
    """An endogenous regressor may well be a lag of the response."""
    place = {j: k for k, j in enumerate(columns)}
    terms = {t: (place[a], place[a] + b - a) for t, (a, b) in design.terms.items() if a in place}
    encoder = design.encoder
    if encoder is not None:
        kept = tuple(term for term in encoder.formula.terms if ":".join(term) in terms)
        encoder = replace(encoder, formula=replace(encoder.formula, terms=kept))
    names = tuple(design.names[j] for j in columns)
    return replace(design, exog=design.exog[:, columns], names=names, terms=terms, encoder=encoder)
