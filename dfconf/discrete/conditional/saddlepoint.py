"""The double saddlepoint approximation to conditional tails (Skovgaard, 1987; Davison, 1988)."""

from __future__ import annotations

import numpy as np
from scipy import special

from dfconf._typing import FloatArray
from dfconf.discrete.likelihood.profile import Profile

# Within this many standard errors of the estimate the formula is 0/0, and is interpolated.
_NEAR = 0.05


class Tail:
    """The probability that the sum T of a contrast's column is at most as observed.

    If T moves in steps of ``step``, it is read half a step further, as the exact tail holds the
    observed value. The other tail is this one for the negative contrast.
    """

    def __init__(self, profile: Profile, contrast: FloatArray, step: float) -> None:
        moved = profile.moved(contrast * step / 2) if step else profile
        # Half a step further, the data may be separated.
        self._profile, self.step = (profile, 0.0) if moved.is_flat else (moved, step)
        self._contrast, self._estimate = contrast, float(contrast @ self._profile.maximum)
        self._error = float(self._profile.errors(contrast[None])[0])

    def score(self, value: float) -> float:
        """The normal quantile of the probability."""
        return -self._root((value - self._estimate) / self._error)

    def limit(self, alpha: float) -> float:
        """The value at which the probability is alpha, by secants that keep to a bracket."""
        radius = -float(special.ndtri(alpha))
        low, high, point, slope = -np.inf, np.inf, radius, 1.0
        excess, last = self._root(point) - radius, 0.0
        for _ in range(100):
            low, high = (low, point) if excess > 0 else (point, high)
            longest = abs(point) + 1
            step = float(np.clip(-excess / max(slope, 1e-9), -longest, longest))
            # A secant's next error is about the product of its last two steps.
            if abs(step) * max(abs(step), abs(last)) < 1e-5:
                return self._estimate + (point + step) * self._error
            if not low < point + step < high:
                step = (low + high) / 2 - point
            point, before, last = point + step, excess, step
            excess = self._root(point) - radius
            slope = (excess - before) / step
        return np.inf

    def _root(self, errors: float) -> float:
        """The modified signed root of the deviance, so many errors above the estimate."""
        if abs(errors) < _NEAR:
            return float(np.interp(errors, [-_NEAR, _NEAR], [*map(self._root, (-_NEAR, _NEAR))]))
        distance = errors * self._error
        deviance, log_ratio = self._profile.restricted(self._contrast, self._estimate + distance)
        root, half = np.sqrt(deviance), abs(distance) * self.step / 2
        # log(sinh(half) / half), for a sum on a lattice.
        lattice = half + np.log(special.exprel(-2 * half))
        log_wald = np.log(abs(errors)) + lattice + log_ratio / 2
        return float(np.sign(errors) * (root + (log_wald - np.log(root)) / root))
