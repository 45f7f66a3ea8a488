"""Maxima of the likelihood, free or under restrictions; separation; and profile intervals."""

from __future__ import annotations

import copy

import numpy as np
from scipy import optimize, special

from dfconf._caching import cached_property
from dfconf._runtime import progress
from dfconf._typing import BoolArray, FloatArray
from dfconf.discrete.logit.likelihood import Binomial, Height, Stratified, Summit
from dfconf.discrete.logit.patterns import Patterns
from dfconf.discrete.logit.penalized import penalized_climb, penalized_value

# A climb ends when a step promises less than the first. Along a ray the information is below
# what a step promises, so information above the second proves that there is none.
_SETTLED, _FLAT = 1e-11, 1e-8
_LONGEST_STEP = 8.0


class Profile:
    """A ``contrast`` is a row that multiplies θ."""

    def __init__(self, rows: Patterns) -> None:
        self._likelihood = (Binomial if rows.strata is None else Stratified)(rows)
        self._to_theta = np.linalg.inv(self._likelihood.root)
        self._identity = np.eye(len(self._to_theta))
        self._rays: dict[bytes, FloatArray | None] = {}
        self._added: FloatArray = np.zeros(len(self._to_theta))

    def moved(self, sums: FloatArray) -> Profile:
        """As if the columns' sums over the events were larger by these. Check `is_flat`."""
        return copy.copy(self)._add(sums)  # noqa: SLF001

    def _add(self, sums: FloatArray) -> Profile:
        self._added = sums @ self._to_theta
        self._summit = self._middle = self._climb(self._summit.point, self._identity, 30)
        return self

    @property
    def is_flat(self) -> bool:
        """Whether the climb to the maximum ended where the likelihood has no curvature."""
        return bool(np.linalg.eigvalsh(self._summit.height.information)[0] < _FLAT)

    @cached_property
    def _summit(self) -> Summit:
        return self._climb(self._likelihood.start, self._identity)

    @property
    def maximum(self) -> FloatArray:
        """The estimate. Where the likelihood rises for ever, it is merely far out."""
        return self._to_theta @ self._summit.point

    @cached_property
    def separated(self) -> bool:
        return bool(self.endless(self._identity).any())

    @property
    def center(self) -> FloatArray:
        """The maximum, or under separation that with Jeffreys' penalty (Firth, 1993)."""
        return self._to_theta @ self._middle.point

    @property
    def center_root(self) -> FloatArray:
        """A root of the inverse information at the `center`."""
        return self._to_theta @ _inverse_root(self._middle.height.information)

    @property
    def center_log_odds(self) -> FloatArray:
        return self._likelihood.log_odds(self._middle.point)

    @cached_property
    def leverages(self) -> FloatArray:
        """Of one trial in each row, in least squares."""
        return np.square(self._likelihood.columns).sum(axis=0)

    @property
    def chances(self) -> FloatArray:
        """Each row's probability at the `maximum`."""
        return self._likelihood.chances(self._summit.point)

    def errors(self, contrasts: FloatArray) -> FloatArray:
        """Wald's standard errors; infinite for a contrast that has no finite estimate."""
        values, vectors = np.linalg.eigh(self._summit.height.information)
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
        held = self._held(contrasts, values, self._middle)
        deviance = 2 * (self._summit.height.value - held.height.value)
        return float(special.chdtrc(len(values), max(deviance, 0.0)))

    def restricted(self, contrast: FloatArray, value: float) -> tuple[float, float]:
        """The deviance of this value, and the log of the determinant of the information about the
        other parameters at the maximum over that at their maximum given the value."""
        top, free = self._summit, _complement(contrast[None] @ self._to_theta)
        held = self._held(contrast[None], np.array([value]), top)
        sizes = [
            np.log(np.linalg.eigvalsh(free.T @ at.height.information @ free).clip(1e-14)).sum()
            for at in (top, held)
        ]
        return 2 * max(top.height.value - held.height.value, 1e-300), sizes[0] - sizes[1]

    def interval(self, contrast: FloatArray, alpha: float) -> tuple[float, float]:
        radius = -special.ndtri(alpha / 2)
        return self._end(-contrast, radius) * -1, self._end(contrast, radius)

    @property
    def penalized_maximum(self) -> FloatArray:
        return self._to_theta @ self._firths.point

    def penalized_deviance(self, contrasts: FloatArray, values: FloatArray) -> float:
        """Twice what the restrictions cost the penalised likelihood (Heinze and Schemper, 2002)."""
        top, fixed = self._firths, contrasts @ self._to_theta
        root = _inverse_root(top.height.information)
        start = top.point + root @ np.linalg.pinv(fixed @ root) @ (values - fixed @ top.point)
        held = penalized_climb(self._likelihood, start, _complement(fixed), 1e-8)
        return 2 * max(penalized_value(top.height) - penalized_value(held.height), 0.0)

    def null_fit(self, contrasts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """With the contrasts at zero: each row's log odds, and the information about them.

        The start ignores the labels, so both depend on the labels through the other sums alone.
        """
        fixed = contrasts @ self._to_theta
        free = _complement(fixed)
        point, height = self._climb(free @ (self._likelihood.start @ free), free)
        along, information = np.linalg.pinv(fixed), height.information
        shared = along.T @ information @ free @ _inverse_root(free.T @ information @ free)
        return self._likelihood.log_odds(point), along.T @ information @ along - shared @ shared.T

    def _end(self, contrast: FloatArray, radius: float) -> float:
        """The largest value within the radius, by Newton's method on the root of the deviance."""
        if self._ray(contrast) is not None:
            return np.inf
        held, fixed = self._middle, contrast @ self._to_theta
        error = np.linalg.norm(contrast @ self.center_root)
        start = fixed @ held.point
        low, high, value = -np.inf, np.inf, start + radius * error
        for _ in range(200):
            held = self._held(
                contrast[None], np.array([value]), self._middle if self.separated else held
            )
            root = np.sqrt(2 * max(self._summit.height.value - held.height.value, 0.0))
            fall = -held.height.score @ fixed / (fixed @ fixed)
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

    def _held(self, contrasts: FloatArray, values: FloatArray, near: Summit) -> Summit:
        """The maximum under restrictions, from where the quadratic model at ``near`` puts it."""
        fixed, root = contrasts @ self._to_theta, _inverse_root(self._middle.height.information)
        start = near.point + root @ np.linalg.pinv(fixed @ root) @ (values - fixed @ near.point)
        return self._climb(start, _complement(fixed))

    def _height(self, point: FloatArray) -> Height:
        value, score, information = self._likelihood(point)
        return Height(value + float(self._added @ point), score + self._added, information)

    def _climb(self, point: FloatArray, free: FloatArray, steps: int = 300) -> Summit:
        """Newton's method along the columns of ``free``."""
        height, longest = self._height(point), _LONGEST_STEP
        for _ in range(steps):
            root = free @ _inverse_root(free.T @ height.information @ free)
            step = root @ (height.score @ root)
            if step @ height.score < _SETTLED:
                break
            step *= min(1.0, longest / np.abs(step @ self._likelihood.columns).max())
            for _ in range(40):
                trial = self._height(point + step)
                if trial.value >= height.value - 1e-13 * abs(height.value):
                    break
                step, longest = step / 2, _LONGEST_STEP
            else:
                break
            point, height, longest = point + step, trial, 2 * longest
        return Summit(point, height)

    @cached_property
    def _middle(self) -> Summit:
        return self._firths if self.separated else self._summit

    @cached_property
    def _firths(self) -> Summit:
        return penalized_climb(self._likelihood, self._likelihood.start, self._identity, 1e-12)

    def _ray(self, contrast: FloatArray) -> FloatArray | None:
        """A point towards which the likelihood rises for ever, and the contrast with it."""
        key = (contrast + 0.0).tobytes()
        if key not in self._rays:
            gain = contrast @ self._to_theta
            gain /= np.linalg.norm(gain)
            flat = np.linalg.norm(gain @ self._flat) > 1e-6
            self._rays[key] = self._best_ray(gain) if flat else None
        return self._rays[key]

    @cached_property
    def _flat(self) -> FloatArray:
        values, vectors = np.linalg.eigh(self._summit.height.information)
        return vectors[:, values < _FLAT]

    def _best_ray(self, gain: FloatArray) -> FloatArray | None:
        """By linear programs, each with the margins that the last answer lowers most."""
        rows = self._likelihood.margins(gain)
        with progress(None, "Checking for separation") as advance:
            while True:
                found = optimize.linprog(-gain, -rows, np.zeros(len(rows)), bounds=(-1, 1))
                if not found.success or gain @ found.x < 1e-5:
                    return None
                worst = self._likelihood.margins(found.x)
                if not (broken := worst @ found.x < -1e-6).any():
                    return found.x
                rows = np.vstack([rows, worst[broken]])
                advance(1)


def _complement(rows: FloatArray) -> FloatArray:
    """Orthonormal columns at right angles to these rows."""
    return np.linalg.svd(rows / np.linalg.norm(rows, axis=1, keepdims=True))[2][len(rows) :].T


def _inverse_root(information: FloatArray) -> FloatArray:
    values, vectors = np.linalg.eigh(information)
    return vectors / np.sqrt(np.maximum(values, 1e-14))
