"""Checks of the structural noise that weak instruments cannot set off.

The residuals hold the estimate's error times the endogenous regressors, which may be skewed or
dependent. So a doubt stands only if it is found at every tried value that the data leave open.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dfconf._formula import Design
from dfconf._formula.absorbed import Absorbed
from dfconf._guarantee import Doubt
from dfconf._inference.checks.calls import Call
from dfconf._inference.checks.linear import Findings, LinearChecks
from dfconf._inference.panel import Panel
from dfconf._typing import FloatArray
from dfconf.causal.iv.bounds import InstrumentSets
from dfconf.causal.iv.roles import Roles
from dfconf.causal.iv.two_stage import TwoStage

_ANGLES, _OPEN, _WELL = 24, 0.002, 0.05
# Hansen's p-value below which the label falls, and below which it is doubtful.
_DISAGREE, _CLEARLY_DISAGREE = 0.02, 0.002
_NO_LAG = "Leave the lag out, or for one series use dfconf.arx with instruments."


def structural_findings(
    fit: TwoStage, sets: InstrumentSets, roles: Roles, excerpt: Design | None
) -> Findings:
    """A fit on Dask is checked on an ``excerpt`` of its rows."""
    panel, design = fit.panel, excerpt or fit.panel.design
    rows = Panel.of(excerpt, Absorbed()).rows(fit.order, excerpt.endog) if excerpt else fit.rows
    checks = LinearChecks(
        _exogenous_part(design, fit.order[: len(fit.reduced)]),
        panel,
        rows.clusters,
        Call.of("iv", panel.design, panel.absorbed, roles.formula),
        ordered=not roles.unordered,
        dependent=panel.timing is not None and rows.clusters is None,
    )

    def findings_at(offsets: FloatArray | None) -> Findings:
        return checks.of_residuals(fit.residuals(rows, offsets))

    def pvalue(offsets: FloatArray) -> float:
        endogenous = np.eye(len(fit.columns))[fit.controls :]
        return sets.test(endogenous, fit.estimate[fit.controls :] + offsets)[0]

    doubts, dependence = findings_at(None)
    for offsets in _tried(fit) if any(doubt.check != "lag" for doubt in doubts) else ():
        if pvalue(offsets) > _OPEN:
            again = {doubt.check for doubt in findings_at(offsets).doubts}
            doubts = [doubt for doubt in doubts if doubt.check in again]
        if all(doubt.check == "lag" for doubt in doubts):
            break
    # Dependence makes the sets too narrow, so a value near their edge is no reason to dismiss it.
    if dependence and not all(
        findings_at(at).dependence for at in _tried(fit) if pvalue(at) > _WELL
    ):
        dependence = None
    doubts = [replace(d, remedy=_NO_LAG) if d.check == "lag" else d for d in doubts]
    return Findings(doubts, dependence)


def disagreement(pvalue: float) -> Doubt | None:
    """From the p-value of the test of the over-identifying restrictions."""
    if not pvalue < _DISAGREE:
        return None
    clear = pvalue < _CLEARLY_DISAGREE
    return Doubt(
        "instruments",
        "the instruments disagree",
        f"Hansen's test has p = {pvalue:.2g}",
        "Fit each instrument by itself.",
        "Some are invalid, or they move people whose effects differ.",
        "doubtful" if clear else "approximate",
        clear,
    )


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
    steps = np.array([-3, -2, -1, 1, 2, 3]) * np.linalg.norm(resid) / fit.n**0.5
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
