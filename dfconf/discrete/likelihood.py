"""The maximum-likelihood estimate, separation, and the likelihood-ratio interval."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from dfconf._caching import cached_property
from dfconf._runtime import interruptible, progress
from dfconf._typing import FloatArray
from dfconf.discrete.families import Family, Logit, OwnFamily, variances
from dfconf.exceptions import ConvergenceWarning, warn

# Past this margin a row is fitted with near certainty, which may be a sign of separation.
_CERTAIN = 5.0
_ROWS_PER_ROUND = 2000


class Likelihood(ABC):
    """``rays`` are the directions in which it rises for ever; there are none without separation."""

    def __init__(self, exog: FloatArray, labels: FloatArray) -> None:
        self.exog, self.labels = exog, labels

    @property
    @abstractmethod
    def summit(self) -> tuple[FloatArray, float]:
        """A point at which the log-likelihood is at its supremum, or nearly, and that value."""

    @property
    @abstractmethod
    def rays(self) -> FloatArray: ...

    @abstractmethod
    def estimate(self) -> FloatArray: ...

    @abstractmethod
    def information_rows(self, theta: FloatArray) -> FloatArray:
        """G with the information GᵀG."""

    @abstractmethod
    def profile(self, j: int, value: float) -> float:
        """The largest log-likelihood when parameter j has this value."""

    def ratio_bounds(self, alpha: float, errors: FloatArray) -> FloatArray:
        """Where the profile deviance reaches its χ² quantile. ``errors`` set the first step."""
        theta, top = self.summit
        floor = top - special.chdtri(1, alpha) / 2
        bounds = np.tile([-np.inf, np.inf], (len(theta), 1))
        with progress(bounds.size, "Profiling") as advance:
            for j, side in np.ndindex(bounds.shape):
                sign = 2 * side - 1
                if not (sign * self.rays[:, j] > 0).any():
                    step = sign * errors[j]

                    def height(t: float, j: int = j, step: float = step) -> float:
                        return max(self.profile(j, theta[j] + t * step) - floor, -1e6)

                    bounds[j, side] = theta[j] + step * _first_zero(height)
                advance(1)
        return bounds


def _first_zero(function: Callable[[float], float]) -> float:
    inner = 0.0
    for outer in 2.0 ** np.arange(1, 20):
        if function(outer) < 0:
            return optimize.brentq(function, inner, outer, xtol=1e-7)
        inner = outer
    return np.inf


def _best_ray(rows: FloatArray, gain: FloatArray) -> FloatArray:
    """The direction in the unit cube with the most gain, among those that lower no margin.

    Few rows bind, so each round adds only those that the last answer breaks most.
    """
    used = np.arange(len(rows)) % -(-len(rows) // _ROWS_PER_ROUND) == 0
    while True:
        found = optimize.linprog(-gain, -rows[used], np.zeros(used.sum()), bounds=(-1, 1))
        if not found.success:
            return 0 * gain
        margins = np.where(used, 0.0, rows @ found.x)
        if margins.min() >= -1e-9:
            return np.where(np.abs(found.x) > 1e-7, found.x, 0.0)
        used[margins.argsort()[: _ROWS_PER_ROUND // 10]] = True


class LinkLikelihood(Likelihood):
    def __init__(self, exog: FloatArray, labels: FloatArray, link: Logit) -> None:
        super().__init__(exog, labels)
        self._link, self._signed = link, exog * (2 * labels - 1)[:, None]

    @cached_property
    def summit(self) -> tuple[FloatArray, float]:
        return self._climb(self._signed, np.zeros(len(self.labels)))

    @cached_property
    def rays(self) -> FloatArray:
        d = self.exog.shape[1]
        if (self._signed @ self.summit[0]).max() < _CERTAIN or self._overlaps():
            return np.empty((0, d))
        lengths = np.abs(self._signed).max(axis=0)
        rows = np.unique(self._signed / lengths, axis=0)

        def best(gain: FloatArray) -> FloatArray:
            return interruptible(lambda: _best_ray(rows, gain), "Checking for separation")

        interior = best(rows.sum(axis=0))
        if (rows @ interior).max() < 1e-6:
            return np.empty((0, d))
        rays = np.array([interior, *map(best, (*np.eye(d), *-np.eye(d)))])
        return rays[rays.any(axis=1)] / lengths

    def _overlaps(self) -> bool:
        """Whether the summit itself proves that there is no ray.

        Along a ray no margin falls, so the gradient, a sum of rows with positive weights, would be
        at least as long as the least singular value of the weighted rows.
        """
        weights = self._link.slopes(self._signed @ self.summit[0])[0]
        weighted = weights[:, None] * np.linalg.qr(self._signed)[0]
        least = np.linalg.svd(weighted, compute_uv=False)[-1]
        return bool(least > 10 * np.linalg.norm(weighted.sum(axis=0)) + 1e-8)

    def estimate(self) -> FloatArray:
        """Under separation there is no maximum, and Jeffreys' penalty gives one (Firth, 1993)."""
        if not len(self.rays):
            return self.summit[0]
        basis, root = np.linalg.qr(self._signed)
        size = np.sqrt(len(basis))

        def loss(point: FloatArray) -> float:
            margins = size * basis @ point
            p = self._link.cdf(margins)
            weights = self._link.score_weights(p) ** 2 * variances(p)
            penalty = np.linalg.slogdet(basis.T * weights @ basis)[1] / 2
            return float(-self._link.log_cdf(margins).sum() - penalty)

        return np.linalg.solve(root, size * optimize.minimize(loss, np.zeros(len(root))).x)

    def information_rows(self, theta: FloatArray) -> FloatArray:
        return np.sqrt(self._link.slopes(self._signed @ theta)[1])[:, None] * self.exog

    def profile(self, j: int, value: float) -> float:
        return self._climb(np.delete(self._signed, j, axis=1), value * self._signed[:, j])[1]

    def _climb(self, signed: FloatArray, offset: FloatArray) -> tuple[FloatArray, float]:
        """Newton's method with step halving, in orthonormal coordinates."""
        basis, root = np.linalg.qr(signed)
        point = -offset @ basis
        value = self._link.log_cdf(offset + basis @ point).sum()
        for _ in range(200 if len(root) else 0):
            slope, curvature = self._link.slopes(offset + basis @ point)
            hessian = basis.T * curvature @ basis
            hessian += (1e-13 * np.trace(hessian) + 1e-30) * np.eye(len(root))
            step = np.linalg.solve(hessian, slope @ basis)
            promise = step @ (slope @ basis)
            for _ in range(120):
                trial = self._link.log_cdf(offset + basis @ (point + step)).sum()
                if trial >= value - 1e-14 * abs(value):
                    point, value = point + step, trial
                    break
                step /= 2
            if promise < 1e-12:
                break
        return np.linalg.solve(root, point), float(value)


class OwnLikelihood(Likelihood):
    def __init__(self, exog: FloatArray, labels: FloatArray, family: OwnFamily) -> None:
        super().__init__(exog, labels)
        self._family, self._converged = family, True

    @cached_property
    def summit(self) -> tuple[FloatArray, float]:
        start = self._family.start
        theta, value, self._converged = self._climb(start, np.ones(len(start), dtype=bool))
        return theta, value

    @property
    def rays(self) -> FloatArray:
        return np.empty((0, len(self._family.start)))

    def estimate(self) -> FloatArray:
        theta = self.summit[0]
        if not self._converged:
            warn(
                "The likelihood was still rising when the optimiser stopped, as with separated "
                "data or a poor start. The exact region does not depend on the estimate.",
                ConvergenceWarning,
            )
        return theta

    def information_rows(self, theta: FloatArray) -> FloatArray:
        p = self._family.probabilities(self.exog, theta[None])[0]
        return self._family.jacobian(self.exog, theta) / np.sqrt(variances(p))[:, None]

    def profile(self, j: int, value: float) -> float:
        free = np.arange(len(self._family.start)) != j
        return self._climb(np.where(free, self.summit[0], value), free)[1]

    def _evaluate(self, theta: FloatArray) -> tuple[FloatArray, float]:
        p = self._family.probabilities(self.exog, theta[None], strict=False)[0]
        value = np.log(np.maximum(np.where(self.labels == 1, p, 1 - p), 1e-300)).sum()
        return p, -np.inf if np.isnan(value) else float(value)

    def _climb(self, theta: FloatArray, free: np.ndarray) -> tuple[FloatArray, float, bool]:
        """Fisher scoring, damped until a step gains. That also keeps it inside the domain."""
        p, value = self._evaluate(theta)
        for _ in range(300 if free.any() and value > -np.inf else 0):
            spread = np.sqrt(variances(p))
            rows = self._family.jacobian(self.exog, theta)[:, free] / spread[:, None]
            lengths = np.linalg.norm(rows, axis=0) + 1e-300
            rows /= lengths
            score, information = (self.labels - p) / spread @ rows, rows.T @ rows
            for damping in 10.0 ** np.array([-12, -4, *range(-2, 17)]):
                trial = theta.copy()
                step = np.linalg.solve(information + damping * np.eye(len(score)), score)
                trial[free] += step / lengths
                trial_p, trial_value = self._evaluate(trial)
                if trial_value > value:
                    break
            if trial_value <= value + 1e-11:
                return theta, value, True
            theta, p, value = trial, trial_p, trial_value
        return theta, value, not free.any()


def likelihood_of(family: Family, exog: FloatArray, labels: FloatArray) -> Likelihood:
    if isinstance(family, OwnFamily):
        return OwnLikelihood(exog, labels, family)
    return LinkLikelihood(exog, labels, family)
