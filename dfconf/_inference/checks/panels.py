"""Checks of a model with fixed effects."""

from __future__ import annotations

import numpy as np
import pandas as pd

from dfconf._guarantee import Doubt
from dfconf._inference.checks.calls import Call
from dfconf._inference.checks.residuals import clipped
from dfconf._inference.panel import Panel
from dfconf._typing import FloatArray, IntArray

_MOST_ROWS = 20_000


def within_other_effect(panel: Panel, resid: FloatArray) -> tuple[int, str] | None:
    """An effect in whose levels the residuals of neighbouring clusters are alike, and the evidence.

    The products are summed for each cluster first, as a cluster's rows may depend in any way.
    """
    clusters = panel.clusters
    for place in panel.crossing if clusters is not None else ():
        if clusters is None or panel.absorbed.slopes[place] is not None:
            continue
        codes = panel.codes[place]
        # Whole levels are left out of a large panel, so that neighbours stay together.
        rows = np.flatnonzero(codes <= codes.max() * min(_MOST_ROWS / len(codes), 1.0))
        rows = rows[np.lexsort((clusters[rows], codes[rows]))][: 2 * _MOST_ROWS]
        scores, own, levels = clipped(resid[rows]), clusters[rows], codes[rows]
        pairs = (levels[1:] == levels[:-1]) & (own[1:] != own[:-1])
        products = (scores[1:] * scores[:-1])[pairs]
        sums = np.bincount(own[1:][pairs], products)
        if (count := np.count_nonzero(sums)) < 6:
            continue
        z = sums.sum() / np.linalg.norm(sums)
        correlation = products.mean() / np.mean(scores**2)
        if z > min(2.6, 0.9 * count**0.5) and correlation > 0.15:
            return place, f"neighbours correlate by {min(correlation, 1):.2f}, z = {z:.1f}"
    return None


def staggered_effects(
    panel: Panel, exog: FloatArray, resid: FloatArray, call: Call
) -> Doubt | None:
    """A treatment that starts at several dates, with effects that differ by cohort or by age.

    Two-way fixed effects then compare later units with earlier treated ones, and can miss the
    average effect by any amount (Goodman-Bacon, 2021). ``exog`` has the effects removed.
    """
    plain = [j for j, slope in enumerate(panel.absorbed.slopes) if slope is None]
    frame, effects, clusters = panel.design.frame, panel.effects, panel.clusters
    if len(plain) < 2 or frame is None or effects is None or clusters is None:
        return None
    for term, (start, stop) in panel.terms.items():
        treated = panel.design.exog[:, panel.columns[start]]
        if stop > start + 1 or term not in frame or not np.isin(treated[:64], (0, 1)).all():
            continue
        for unit, period in (plain[:2], plain[1::-1]):
            starts = _starts(treated, panel.codes[unit], panel.codes[period])
            if starts is None:
                continue
            columns = treated[:, None] * np.column_stack([panel.codes[period] - starts, starts])
            columns = effects.demean(columns)
            weights = np.ones(len(resid)) if effects.weights is None else effects.weights
            roots = np.sqrt(weights)[:, None]
            columns -= exog @ np.linalg.lstsq(exog * roots, columns * roots, rcond=None)[0]
            sums = np.array([np.bincount(clusters, c * resid * weights) for c in columns.T])
            z = np.abs(sums.sum(axis=1)) / (np.linalg.norm(sums, axis=1) + 1e-300)
            if z.max() > 2.7:
                names = panel.absorbed.names
                return _staggered(term, names[unit], names[period], z, call)
    return None


def _starts(treated: FloatArray, units: IntArray, periods: IntArray) -> IntArray | None:
    """Each row's unit's first treated period, if treatments start at several and never stop."""
    never = int(periods.max()) + 1
    first = pd.Series(np.where(treated == 1, periods, never)).groupby(units).transform("min")
    starts = first.to_numpy()
    absorbing = np.array_equal(treated, periods >= starts)
    return starts if absorbing and len(np.unique(starts[starts < never])) > 1 else None


def _staggered(term: str, unit: str, period: str, z: FloatArray, call: Call) -> Doubt:
    starts = f'data["{period}"].rank(method="dense").where(data["{term}"] == 1)'
    cohorts = f'data.assign(cohort={starts}.groupby(data["{unit}"]).transform("min").fillna(0))'
    left, bar, effects = (call.formula or "").partition("|")
    response, _, right = left.partition("~")
    terms = [own.strip() for own in right.split("+")]
    terms = [f"{term}:C(cohort):C({period})" if own == term else own for own in terms]
    formula = f"{response}~ {' + '.join(terms)} {bar}{effects}"
    fitted = call.changed(formula=formula, data=cohorts).removesuffix("`")
    remedy = f'Average an effect for each cohort and period: {fitted}.fit().slopes("{term}")`.'
    by = "age" if z.argmax() == 0 else "cohort"
    cause = f"{term} starts at several dates, and its effect differs by {by}"
    left = "The coefficient is not the average effect."
    return Doubt("staggered", cause, f"z = {z.max():.1f}", remedy, left)
