"""The checks that go with each kind of assumption, and the advice that holds under it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dfconf._formula import Design
from dfconf._guarantee import Doubt
from dfconf._inference.checks.dependence import serial, trend
from dfconf._inference.checks.lags import lagged_response
from dfconf._inference.checks.order import drifting, sorted_by_predictor
from dfconf._inference.checks.residuals import Residuals
from dfconf._inference.checks.shape import asymmetry, two_valued, unequal_spread
from dfconf._typing import FloatArray

_TO_SIGNS = 'Use noise="symmetric", which allows any variances, if the errors are not skewed too.'
_TO_PERMUTATIONS = (
    'Transform the response; or, if its spread is the same in all rows, use noise="exchangeable", '
    "which allows skew."
)
_NO_LEVEL = "The estimate is still usable, but the intervals may cover less often than stated."
_NEAR_LEVEL = "With many rows the level still nearly holds."
_BY_RUNS = "Bands and p-values are widened to allow for that."


def curve_doubts(design: Design, residuals: Residuals, noise: object) -> Iterator[Doubt | None]:
    """For any mean. Where the inputs drift along the rows, dependence looks like a part of it."""
    yield lagged_response(design)
    if callable(noise):
        return
    dependent = None
    if residuals.informative:
        remedy = "Thinning or averaging the rows until they are independent restores the guarantee."
        dependent = serial(residuals, remedy, _BY_RUNS)
        dependent = None if dependent and drifting(residuals.exog).any() else dependent
    yield dependent and replace(dependent, label="approximate")
    if noise == "symmetric" and not dependent:
        skew = asymmetry(residuals, _TO_PERMUTATIONS, _NEAR_LEVEL)
        yield skew and replace(skew, label="approximate", warns=False)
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
