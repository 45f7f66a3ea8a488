"""Maxima of the likelihood, free or under restrictions; separation; and profile intervals."""

from __future__ import annotations

import copy

import numpy as np
from scipy import special

from dfconf._caching import cached_property
from dfconf._numerics.newton import LogLikelihood, MLEResult, inverse_root, newton
from dfconf._typing import BoolArray, FloatArray
from dfconf.discrete.likelihood.base import Likelihood
from dfconf.discrete.likelihood.penalized import Penalized, firth
from dfconf.discrete.likelihood.separation import separating_ray

# Along a separating ray the information is about as small as the Newton decrement, which ends
# below 1e-11. So information above this proves that there is no such ray.
_FLAT = 1e-8
# The most that a first step may change the linear predictor.
_LONGEST_STEP = 8.0
# What a quadratic model misses grows as the square of the deviance. At this multiple of it, the
# end of an interval moves by under 10⁻⁴ standard errors.
_QUADRATIC = 1e-5


class Profile:
    """The maximum and the profile of a likelihood. A ``contrast`` is a row that multiplies θ."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood
        self._to_theta = np.linalg.inv(self._likelihood.root)
        self._identity = np.eye(len(self._to_theta))
        self._rays: dict[bytes, FloatArray | None] = {}
        self._added: FloatArray = np.zeros(len(self._to_theta))

    def moved(self, sums: FloatArray) -> Profile:
        """As if the columns' sums over the events were larger by these. Check `is_flat`."""
        return copy.copy(self)._add(sums)  # noqa: SLF001

    def _add(self, sums: FloatArray) -> Profile:
        self._added = sums @ self._to_theta
        self._mle = self._center = self._maximize(self._mle.point, self._identity, 30)
        return self

    @property
    def is_flat(self) -> bool:
        """Whether the search for the maximum ended where the likelihood has no curvature."""
        return bool(np.linalg.eigvalsh(self._mle.likelihood.information)[0] < _FLAT)

    @cached_property
    def _mle(self) -> MLEResult[LogLikelihood]:
        return self._maximize(self._likelihood.start, self._identity)

    @property
    def maximum(self) -> FloatArray:
        """The estimate. Where the likelihood rises for ever, it is merely far out."""
        return self._to_theta @ self._mle.point

    @cached_property
    def separated(self) -> bool:
        return bool(self.endless(self._identity).any())

    @property
    def center(self) -> FloatArray:
        """The maximum, or under separation that with Jeffreys' penalty (Firth, 1993)."""
        return self._to_theta @ self._center.point

    @property
    def center_root(self) -> FloatArray:
        """A root of the inverse information at the `center`."""
        return self._to_theta @ inverse_root(self._center.likelihood.information)

    @property
    def center_predictor(self) -> FloatArray:
        return self._likelihood.linear_predictor(self._center.point)

    @cached_property
    def leverages(self) -> FloatArray:
        """Of one trial in each row, in least squares."""
        return np.square(self._likelihood.columns).sum(axis=0)

    @property
    def fitted_predictor(self) -> FloatArray:
        """Each row's linear predictor at the `maximum`."""
        return self._likelihood.linear_predictor(self._mle.point)

    def errors(self, contrasts: FloatArray) -> FloatArray:
        """Wald's standard errors; infinite for a contrast that has no finite estimate."""
        values, vectors = np.linalg.eigh(self._mle.likelihood.information)
        firm = values > _FLAT * self.separated
        errors = np.linalg.norm(
            contrasts @ self._to_theta @ vectors[:, firm] / values[firm] ** 0.5, axis=1
        )
        return np.where(self.endless(contrasts).any(axis=1), np.inf, errors)

    def endless(self, contrasts: FloatArray) -> BoolArray:
        """Whether the likelihood rises for ever as each contrast falls, and as it rises."""
        found = [[self._ray(side * row) is not None for side in (-1, 1)] for row in contrasts]
        return np.array(found, dtype=bool).reshape(-1, 2)

    @property
    def rays(self) -> list[FloatArray]:
        """Directions of θ in which the likelihood rises for ever."""
        rays = [
            ray
            for row in (*self._identity, *-self._identity)
            if (ray := self._ray(row)) is not None
        ]
        sizes = np.linalg.norm(self._to_theta, axis=1)
        thetas = np.reshape(rays, (-1, len(sizes))) @ self._to_theta.T
        return list(np.where(np.abs(thetas) > 1e-5 * sizes, thetas, 0.0))

    def pvalue(self, contrasts: FloatArray, values: FloatArray) -> float:
        """Of the likelihood-ratio test."""
        held = self._constrained(contrasts, values, self._center)
        deviance = 2 * (self._mle.likelihood.value - held.likelihood.value)
        return float(special.chdtrc(len(values), max(deviance, 0.0)))

    def restricted(self, contrast: FloatArray, value: float) -> tuple[float, float]:
        """The deviance of this value, and the log of the determinant of the information about the
        other parameters at the maximum over that at their maximum given the value."""
        top, free = self._mle, _complement(contrast[None] @ self._to_theta)
        start = self._predicted(contrast[None], np.array([value]), top)
        held = self._evaluate(start)
        deviance = 2 * (top.likelihood.value - held.value)
        gain = np.square(held.score @ free @ inverse_root(free.T @ held.information @ free)).sum()
        # In a large sample the prediction misses so little that Newton's step need not be taken.
        if gain <= deviance * min(_QUADRATIC * deviance, 0.01):
            deviance -= gain
        else:
            held = newton(
                self._evaluate, start, at_start=held, free=free, step_length=self._length
            ).likelihood
            deviance = 2 * (top.likelihood.value - held.value)
        sizes = [
            np.log(np.linalg.eigvalsh(free.T @ at.information @ free).clip(1e-14)).sum()
            for at in (top.likelihood, held)
        ]
        return max(deviance, 1e-300), sizes[0] - sizes[1]

    def interval(self, contrast: FloatArray, alpha: float) -> tuple[float, float]:
        radius = -special.ndtri(alpha / 2)
        return self._end(-contrast, radius) * -1, self._end(contrast, radius)

    @property
    def penalized_maximum(self) -> FloatArray:
        return self._to_theta @ self._penalized.point

    def penalized_deviance(self, contrasts: FloatArray, values: FloatArray) -> float:
        """Twice what the restrictions cost the penalised likelihood (Heinze and Schemper, 2002)."""
        top, fixed = self._penalized, contrasts @ self._to_theta
        root = inverse_root(top.likelihood.information)
        start = top.point + root @ np.linalg.pinv(fixed @ root) @ (values - fixed @ top.point)
        held = firth(self._likelihood, start, _complement(fixed), 1e-8)
        return 2 * max(top.likelihood.value - held.likelihood.value, 0.0)

    def null_fit(self, contrasts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """With the contrasts at zero: each row's linear predictor, and the information about them.

        The start ignores the labels, so both depend on the labels through the other sums alone.
        """
        fixed = contrasts @ self._to_theta
        free = _complement(fixed)
        null = self._maximize(free @ (self._likelihood.start @ free), free)
        along, information = np.linalg.pinv(fixed), null.likelihood.information
        shared = along.T @ information @ free @ inverse_root(free.T @ information @ free)
        information = along.T @ information @ along - shared @ shared.T
        return self._likelihood.linear_predictor(null.point), information

    def _end(self, contrast: FloatArray, radius: float) -> float:
        """The largest value within the radius, by Newton's method on the root of the deviance."""
        if self._ray(contrast) is not None:
            return np.inf
        held, fixed = self._center, contrast @ self._to_theta
        error = np.linalg.norm(contrast @ self.center_root)
        start = fixed @ held.point
        low, high, value = -np.inf, np.inf, start + radius * error
        for _ in range(200):
            held = self._constrained(
                contrast[None], np.array([value]), self._center if self.separated else held
            )
            root = np.sqrt(2 * max(self._mle.likelihood.value - held.likelihood.value, 0.0))
            fall = -held.likelihood.score @ fixed / (fixed @ fixed)
            low, high = (low, value) if root > radius and fall > 0 else (value, high)
            longest = 2 * abs(value - start) + error
            step = (radius - root) * root / fall if fall > 0 and root > 0.01 else np.inf
            # Newton's next error is about the square of this one.
            if abs(radius - root) < 2e-4 and abs(step) < 1e-3 * error:
                return float(value + step)
            value += np.clip(step, -longest, longest)
            if not low < value < high:
                value = (low + high) / 2
        return np.inf

    def _constrained(
        self, contrasts: FloatArray, values: FloatArray, near: MLEResult[LogLikelihood]
    ) -> MLEResult[LogLikelihood]:
        """The maximum under restrictions."""
        start = self._predicted(contrasts, values, near)
        return self._maximize(start, _complement(contrasts @ self._to_theta))

    def _predicted(
        self, contrasts: FloatArray, values: FloatArray, near: MLEResult[LogLikelihood]
    ) -> FloatArray:
        """Where the quadratic model at ``near`` puts the maximum under restrictions."""
        fixed, root = contrasts @ self._to_theta, inverse_root(self._center.likelihood.information)
        return near.point + root @ np.linalg.pinv(fixed @ root) @ (values - fixed @ near.point)

    def _evaluate(self, point: FloatArray) -> LogLikelihood:
        value, score, information = self._likelihood(point)
        return LogLikelihood(value + float(self._added @ point), score + self._added, information)

    def _maximize(
        self, point: FloatArray, free: FloatArray, steps: int = 300
    ) -> MLEResult[LogLikelihood]:
        """Newton's method along the columns of ``free``."""
        return newton(self._evaluate, point, free=free, max_steps=steps, step_length=self._length)

    def _length(self, step: FloatArray) -> float:
        return float(np.abs(step @ self._likelihood.columns).max()) / _LONGEST_STEP

    @cached_property
    def _center(self) -> MLEResult[LogLikelihood]:
        if not self.separated:
            return self._mle
        return MLEResult(self._penalized.point, self._penalized.likelihood.plain)

    @cached_property
    def _penalized(self) -> MLEResult[Penalized]:
        return firth(self._likelihood, self._likelihood.start, self._identity, 1e-12)

    def _ray(self, contrast: FloatArray) -> FloatArray | None:
        """A point towards which the likelihood rises for ever, and the contrast with it."""
        key = (contrast + 0.0).tobytes()
        if key not in self._rays:
            gain = contrast @ self._to_theta
            gain /= np.linalg.norm(gain)
            flat = np.linalg.norm(gain @ self._flat) > 1e-6
            self._rays[key] = (
                separating_ray(self._likelihood, gain, self._identity) if flat else None
            )
        return self._rays[key]

    @cached_property
    def _flat(self) -> FloatArray:
        values, vectors = np.linalg.eigh(self._mle.likelihood.information)
        return vectors[:, values < _FLAT]


def _complement(rows: FloatArray) -> FloatArray:
    """Orthonormal columns at right angles to these rows."""
    return np.linalg.svd(rows / np.linalg.norm(rows, axis=1, keepdims=True))[2][len(rows) :].T
