"""Intervals around forecasts, from the errors that the same forecasts make within the record."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from dfconf._checks import check_integer
from dfconf._formula import NewData
from dfconf._guarantee import Doubt, Guarantee
from dfconf._typing import FloatArray
from dfconf.exceptions import InputWarning, warn
from dfconf.ranks.calibration import conformal_quantile, rows_needed, shortage_note
from dfconf.timeseries.control.records import FittedPlant
from dfconf.timeseries.control.region import bounds_frame

MAX_INTERVAL_STEPS = 10_000
_LATEST_ERRORS = 5000
# The step of a numerical derivative, in standard errors.
_STEP = 1e-4
_ASSUMES = (
    "the future inputs are as given, the errors are stationary, and the record is much longer "
    "than the forecast"
)


def forecast_interval(
    plant: FittedPlant,
    root: FloatArray,
    steps: int,
    new: NewData | None,
    alpha: Fraction,
    doubts: tuple[Doubt, ...],
) -> pd.DataFrame:
    """``root @ root.T`` is the covariance of the estimate, whose error adds to the noise."""
    steps = check_integer("steps", steps, 1, MAX_INTERVAL_STEPS)
    future, index = plant.future_inputs(steps, new)
    points, errors = plant.ahead(future), plant.one_step_errors()
    structure = plant.system.structure
    spare = max(len(errors) - structure.size - structure.nuisances, 1)
    errors = errors[-_LATEST_ERRORS:] * np.sqrt(len(errors) / spare)
    with np.errstate(over="ignore", invalid="ignore"):
        moved = [replace(plant, estimate=plant.estimate + _STEP * axis) for axis in root.T]
        slopes = np.array([other.ahead(future) - points for other in moved]) / _STEP
        drift = -ndtri(float(alpha) / 2) * np.linalg.norm(slopes, axis=0)
        radii = np.hypot(_noise_radii(errors, plant.noise_weights(steps), alpha), drift)
        limits = points[:, None] + radii[:, None] * [-1, 1]
    frame = bounds_frame(points, np.where(np.isnan(limits), [-np.inf, np.inf], limits), index)
    claim = Guarantee("approximate", float(1 - alpha), _ASSUMES, doubts, "each step by itself")
    frame.attrs["guarantee"] = str(claim)
    if note := shortage_note(len(errors), alpha, "prediction errors"):
        frame.attrs["note"] = note
        warn(note, InputWarning)
    return frame


def _noise_radii(errors: FloatArray, weights: FloatArray, alpha: Fraction) -> FloatArray:
    """A quantile of the sizes of the record's errors at each horizon.

    The error at horizon h is the sum of h one-step errors times these ``weights``, whether or not
    they are independent. Beyond a quarter of the record, the radius grows as the model says.
    """
    n, tail = len(errors), float(alpha) / 2
    seen = max(min(len(weights), n // 4, n + 1 - rows_needed(alpha)), 1)
    spreads = np.sqrt(np.cumsum(weights**2))
    radii, sums = np.empty(len(weights)), np.zeros(n + 1)
    for lag in range(seen):
        sums = sums[1:] + weights[lag] * errors[: n - lag]
        radii[lag] = conformal_quantile(np.nan_to_num(np.abs(sums), nan=np.inf), alpha)
    # Errors that overlap are fewer in effect, so their quantile is less sure.
    overlap = (1 + np.square(np.cumsum(np.abs(weights)) / spreads)[:seen]) / 2
    effective = np.maximum((n - np.arange(seen)) / overlap / 2, 1)
    radii[:seen] *= stdtrit(effective, tail) / stdtrit(effective[0], tail)
    radii[seen:] = radii[seen - 1] * spreads[seen:] / spreads[seen - 1]
    return np.maximum.accumulate(radii)
