"""Huber's loss (1964), as reweighted least squares uses it."""

import numpy as np

from dfconf._typing import FloatArray

# The corner, in robust standard deviations, that keeps 95% of the efficiency under normal errors.
HUBER = 1.345
# The median of |N(0, 1)|.
_NORMAL_MAD = 0.6744897501960817


def robust_scale(residuals: FloatArray) -> float:
    """The median absolute residual, scaled to be the standard deviation of normal errors."""
    return float(np.median(np.abs(residuals))) / _NORMAL_MAD


def huber_weights(residuals: FloatArray, corner: float) -> FloatArray:
    """1 up to the corner, and falling beyond it so that no residual pulls harder."""
    return corner / np.maximum(np.abs(residuals), corner)
