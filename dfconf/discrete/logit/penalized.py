"""The likelihood with Jeffreys' penalty, whose maximum is always finite (Firth, 1993)."""

from __future__ import annotations

import numpy as np

from dfconf._typing import FloatArray
from dfconf.discrete.logit.likelihood import Binomial, Height, Summit


def penalized_value(height: Height) -> float:
    sign, size = np.linalg.slogdet(height.information)
    return float(height.value + size / 2) if sign > 0 else -np.inf


def penalized_climb(
    likelihood: Binomial, point: FloatArray, free: FloatArray, settled: float
) -> Summit:
    """Fisher scoring along the columns of ``free``, until a step promises less than ``settled``."""
    height = likelihood(point)
    for _ in range(500 if np.isfinite(penalized_value(height)) else 0):
        score = height.score + likelihood.penalty_score(point, height.information)
        step = free @ np.linalg.lstsq(free.T @ height.information @ free, score @ free, 1e-14)[0]
        if not (promise := step @ score) >= settled:
            break
        for size in 0.5 ** np.arange(30):
            trial = likelihood(point + size * step)
            if penalized_value(trial) >= penalized_value(height) + 0.3 * size * promise:
                break
        else:
            break
        point, height = point + size * step, trial
    return Summit(point, height)
