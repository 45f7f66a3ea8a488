"""The likelihood with Jeffreys' penalty, whose maximum is always finite (Firth, 1993)."""

from __future__ import annotations

from functools import partial

from dfconf._numerics.newton import MLEResult, newton
from dfconf._typing import FloatArray
from dfconf.discrete.likelihood.base import Likelihood


class Penalized:
    """The penalised log-likelihood at one point. The information is that without the penalty."""

    def __init__(self, likelihood: Likelihood, point: FloatArray) -> None:
        self._likelihood, self._point, self.plain = likelihood, point, likelihood(point)
        self.information = self.plain.information
        self.value = self.plain.value + likelihood.penalty(point, self.information)

    @property
    def score(self) -> FloatArray:
        return self.plain.score + self._likelihood.penalty_score(self._point, self.information)


def firth(
    likelihood: Likelihood, start: FloatArray, free: FloatArray, tolerance: float
) -> MLEResult[Penalized]:
    """The penalised maximum along the columns of ``free``."""
    evaluate = partial(Penalized, likelihood)
    # The information leaves out the penalty's curvature, so a full step may overshoot.
    return newton(evaluate, start, free=free, tolerance=tolerance, max_steps=500, armijo=0.3)
