"""The checks that go with each kind of assumption, and the advice that holds under it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dfconf._formula import Design
from dfconf._guarantee import Doubt
from dfconf._inference.checks.dependence import serial, shared_within_levels, trend
from dfconf._inference.checks.lags import lagged_response, unit_codes
from dfconf._inference.checks.order import drifting, sorted_by_predictor
from dfconf._inference.checks.residuals import Residuals, examined_rows
from dfconf._inference.checks.shape import asymmetry, two_valued, unequal_spread
from dfconf._typing import FloatArray, IntArray

_TO_SIGNS = 'Use noise="symmetric", which allows any variances, if the noise is not skewed too.'
_TO_PERMUTATIONS = (
    'Transform the response; or, if its spread is the same in all rows, use noise="exchangeable", '
    "which allows skew."
)
_NO_LEVEL = "The estimate stands, but the level is not assured."


def linear_doubts(
    design: Design,
    estimate: FloatArray,
    symmetric: bool,
    clusters: IntArray | None,
    resid: FloatArray | None = None,
) -> Iterator[Doubt | None]:
    """For a linear mean, and noise that is independent across the rows or the ``clusters``.

    With absorbed effects, the ``resid`` are given.
    """
    if not design.nobs:
        return
    rows = examined_rows(design.nobs)
    endog, exog, weights = design.endog[rows], design.exog[rows], design.weights
    roots = None if weights is None else np.sqrt(weights[rows])
    values = endog - exog @ estimate if resid is None else resid[rows]
    values = values * (1.0 if roots is None else roots)
    units = None if clusters is None else clusters[rows]
    residuals = Residuals(design.observed[rows], exog, values, roots, units)
    yield lagged_response(design)
    dependent = None
    if clusters is None:
        remedy = (
            "If they belong to units, pass those as groups=. For one series use dfconf.arx or "
            "dfconf.box_jenkins. If the rows are sorted by a regressor, the mean may need a curve."
        )
        single = {name: start for name, (start, stop) in design.terms.items() if stop == start + 1}
        dependent = serial(residuals, remedy, unit_codes(design, exog))
        dependent = dependent or shared_within_levels(residuals, single)
        yield dependent
    peer = "HC3's" if clusters is None else "the cluster-robust ones"
    left = f"With many rows the intervals are still about as good as {peer}."
    if not symmetric:
        yield two_valued(residuals, _NO_LEVEL, False) or (
            None if dependent else unequal_spread(residuals, design.names, _TO_SIGNS, _NO_LEVEL)
        )
    elif dependent:
        # Dependent residuals are too few in effect to show their shape.
        yield two_valued(residuals, _NO_LEVEL)
    else:
        yield asymmetry(
            residuals, _TO_PERMUTATIONS if clusters is None else "Transform the response.", left
        )


def curve_doubts(design: Design, residuals: Residuals, noise: object) -> Iterator[Doubt | None]:
    """For any mean. Where the inputs drift along the rows, dependence looks like a part of it."""
    yield lagged_response(design)
    if callable(noise):
        return
    dependent = None
    if residuals.informative:
        remedy = "Thin or average the rows, or pass as noise= a group that flips whole blocks."
        dependent = serial(residuals, remedy)
        dependent = None if dependent and drifting(residuals.exog).any() else dependent
    yield dependent
    if noise == "symmetric":
        yield None if dependent else asymmetry(residuals, _TO_PERMUTATIONS, _NO_LEVEL)
    elif not dependent:
        yield two_valued(residuals, _NO_LEVEL, False) or unequal_spread(
            residuals, design.names, _TO_SIGNS, _NO_LEVEL
        )


def exchangeability_doubts(
    design: Design, residuals: Residuals, scores: FloatArray
) -> Iterator[Doubt | None]:
    """For exchangeable rows, with a score each. The model may be wrong, and the file sorted."""
    remedy = "For later rows use results.track(stream), whose long-run coverage always holds."
    left = "The level holds for a row drawn at random from the same period, not for a later one."
    yield lagged_response(design, remedy)
    # Only the order is in question, so no robust refit of a model that may be wrong is needed.
    plain = replace(residuals, exog=np.ones((len(scores), 1)), flexible=False)
    found = serial(plain, remedy, left=left) or trend(residuals, scores, remedy, left)
    yield None if found and sorted_by_predictor(residuals.exog) else found
