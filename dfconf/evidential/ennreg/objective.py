"""The penalised loss of one network, in coordinates that suit the optimiser.

Each prototype's parameters are a shared value plus its own departure, and shrinkage acts on the
departures. Under heavy shrinkage the network is a ridge regression with constant noise.
"""

from __future__ import annotations

from dataclasses import dataclass
from warnings import catch_warnings, filterwarnings

import numpy as np

from dfconf._native.ennreg import Loss
from dfconf._typing import FloatArray
from dfconf.evidential.ennreg.network import PrototypeNetwork

LAMBDA, EPSILON, NU = 0.9, 0.01, 1e-16
# The value of hσ² that minimises the loss under normal noise.
_BALANCE = 2 * LAMBDA / (1 - LAMBDA)
# A line search can try wild steps, and these logarithms must not overflow.
_LOG_LIMIT = 25.0

# For w, β, α, log γ, log σ and log h: the prior precision of a departure at shrinkage 1, and the
# size of a unit step in a departure and in the shared value. No shift of w is shared.
_PRECISIONS = (2.0, 0.5, 0.3, 100.0, 100.0, 20.0)
_OWN_STEPS = (0.5, 0.5, 0.3, 0.3, 0.3, 0.5)
_SHARED_STEPS = (0.0, 0.05, 0.05, 0.1, 0.1, 0.3)
_SLOPE_PRECISION, _WEIGHT_PRECISION, _WEIGHT_STEP = 0.3, 0.3, 0.5
_START_RIDGE = 10.0


@dataclass(frozen=True)
class Penalties:
    """``noise`` multiplies the shrinkage of σ alone."""

    shrinkage: float
    xi: float
    rho: float
    noise: float = 1.0


class PenalizedLoss:
    """The loss on given rows, around given centres and a typical γ, which may be trained too."""

    def __init__(
        self, x: FloatArray, y: FloatArray, centers: FloatArray, gamma: float, free_gamma: bool
    ) -> None:
        count, d = centers.shape
        self._centers = centers
        self._widths = (d, d, 1, 1, 1, 1)
        self._own_steps = np.repeat(_OWN_STEPS, self._widths)
        self._shared_steps = np.repeat(_SHARED_STEPS, self._widths)
        self._shared_steps[-3] *= free_gamma
        slopes = np.linalg.solve(x.T @ x + _START_RIDGE * np.eye(d), x.T @ y)
        variance = np.var(y - x @ slopes) + EPSILON**2
        scales = gamma, np.sqrt(variance * count / 2), np.e * _BALANCE / (variance * count)
        self._origin = np.concatenate([np.zeros(d), slopes, [0.0], np.log(scales)])
        self.start = np.zeros((count + 1) * (2 * d + 4) + d)
        self.use_rows(x, y)

    def use_rows(self, x: FloatArray, y: FloatArray) -> None:
        self.rows = len(y)
        self._loss = Loss(x, y, len(self._centers), EPSILON, LAMBDA, NU)

    def network(self, z: FloatArray) -> PrototypeNetwork:
        return PrototypeNetwork.unpack(self._parameters(z)[0], self._centers.shape[1])

    def prior(self, penalties: Penalties) -> FloatArray:
        """The precision of each coordinate, against the summed loss."""
        count, d = self._centers.shape
        own = penalties.shrinkage * np.repeat(_PRECISIONS, self._widths) * self._own_steps**2
        own[-2] *= penalties.noise
        shared = np.repeat([0, _SLOPE_PRECISION * d, 0, 0, 0, 0], self._widths)
        weights = np.full(d, _WEIGHT_PRECISION * _WEIGHT_STEP**2)
        return np.concatenate([np.tile(own, count), shared * self._shared_steps**2, weights])

    def __call__(
        self, z: FloatArray, prior: FloatArray, xi: float, rho: float
    ) -> tuple[float, FloatArray]:
        """The penalised loss times the number of rows, and its gradient."""
        count, d = self._centers.shape
        theta, departures, weights, free = self._parameters(z)
        loss, gradient = self._loss(theta)
        rows, by_weight = gradient[:-d].reshape(count, -1), gradient[-d:]
        if xi or rho:
            logs = theta[:-d].reshape(count, -1)
            on_h, on_gamma = xi / count * np.exp(logs[:, -1]), rho / count * np.exp(2 * logs[:, -3])
            loss += on_h.sum() + on_gamma.sum()
            rows[:, -1] += on_h
            rows[:, -3] += 2 * on_gamma
        rows[:, -3:] *= free
        shared = rows.sum(axis=0) * self._shared_steps
        slopes = rows[:, d : 2 * d]
        slopes -= rows[:, 2 * d, None] * self._centers
        by_weight += (slopes * departures).sum(axis=0)
        slopes *= weights
        by_weight = (by_weight - by_weight.sum() * weights**2) * _WEIGHT_STEP
        pull = prior * z
        by_z = np.concatenate([(rows * self._own_steps).ravel(), shared, by_weight])
        return self.rows * loss + 0.5 * float(pull @ z), self.rows * by_z + pull

    def _parameters(self, z: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """The packed parameters, and what the chain rule needs of the way there."""
        count, d = self._centers.shape
        # The input weights have unit length, which leaves the overall scale to γ.
        logs = _WEIGHT_STEP * z[-d:]
        logs -= np.logaddexp.reduce(2 * logs) / 2
        weights = np.exp(logs)
        table = z[:-d].reshape(count + 1, -1)
        rows = table[:-1] * self._own_steps
        # An input that counts little in the distance also gets little slope of its own. That slope
        # pivots at the prototype's centre, so it does not fight the intercept.
        departures = rows[:, d : 2 * d] * weights
        rows[:, d : 2 * d] = departures
        rows[:, 2 * d] -= (departures * self._centers).sum(axis=1)
        rows[:, :d] += self._centers
        rows += self._origin + table[-1] * self._shared_steps
        free = np.abs(rows[:, -3:]) < _LOG_LIMIT
        if not free.all():
            rows[:, -3:] = np.clip(rows[:, -3:], -_LOG_LIMIT, _LOG_LIMIT)
        return np.concatenate([rows.ravel(), logs]), departures, weights, free


def k_means(x: FloatArray, starts: FloatArray, rounds: int = 8) -> FloatArray:
    """Lloyd's iterations. A centre that loses all its rows stays where it is."""
    from scipy.cluster.vq import kmeans2

    with catch_warnings():
        filterwarnings("ignore", "One of the clusters is empty")
        return kmeans2(x, starts, rounds, minit="matrix", check_finite=False)[0]
