"""Separation: directions in which the likelihood rises for ever, so that it has no maximum."""

from __future__ import annotations

import numpy as np
from scipy import optimize

from dfconf._runtime import progress
from dfconf._typing import FloatArray
from dfconf.discrete.likelihood.base import Likelihood

_ROWS_PER_ROUND = 200


def separating_ray(likelihood: Likelihood, gain: FloatArray, axes: FloatArray) -> FloatArray | None:
    """The separating direction in the unit cube that goes farthest along ``gain``, if any does.

    Both are in coordinates whose unit vectors are the columns of ``axes``. Few rows bind, so
    each linear program adds only those that the last answer breaks most.
    """
    rows = _lowest_margins(likelihood, gain, axes)
    with progress(None, "Checking for separation") as advance:
        while True:
            found = optimize.linprog(-gain, -rows, np.zeros(len(rows)), bounds=(-1, 1))
            if not found.success or gain @ found.x < 1e-5:
                return None
            worst = _lowest_margins(likelihood, found.x, axes)
            if not (broken := worst @ found.x < -1e-6).any():
                return found.x
            rows = np.vstack([rows, worst[broken]])
            advance(1)


def _lowest_margins(likelihood: Likelihood, ray: FloatArray, axes: FloatArray) -> FloatArray:
    rows = likelihood.margins(axes @ ray) @ axes
    rows = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300)
    return rows[np.argsort(rows @ ray)[:_ROWS_PER_ROUND]]
