"""One-at-a-time intervals for GARCH, in the two steps of Fan, Qi and Xiu (2014).

Student's t₅ quasi-likelihood finds the betas, and omega and the alphas up to a common factor,
whatever the innovations' distribution. That factor makes their mean square 1. The first
step's profile interval and the second's interval are independent in large samples, and are
combined as in Zou and Donner (2008).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri

from dfconf._caching import cached_property
from dfconf._guarantee import Guarantee
from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import IntervalKind
from dfconf._typing import BoolArray, FloatArray
from dfconf.ranks import Level
from dfconf.timeseries.garch.volatility import TAIL_ALLOWANCE, Volatility, mean_square_errors

_LEAST_OMEGA, _MOST_BETAS = 1e-8, 1 - 1e-6
# The solver meets the constraint on the likelihood to within this.
_SLACK = 0.02
Scores = tuple[FloatArray, FloatArray, FloatArray]
Objective = Callable[[FloatArray], tuple[float, FloatArray]]


@dataclass(frozen=True, eq=False)
class ProfileBounds(Bounds):
    """Each interval also holds its own copy around the Gaussian ``estimate``.

    The two estimates differ little if the model is right. If it is not, both are in question.
    """

    model: Volatility
    squares: FloatArray
    estimate: FloatArray
    _latest: dict[bytes, Scores] = field(default_factory=dict)
    kind = IntervalKind("Profile", "approximate", "each by itself, in a long series")

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        z = -float(ndtri(level.alpha / 2))
        with np.errstate(all="ignore"):
            ends = [[-self._upper(-c, z), self._upper(c, z)] for c in contrasts * self._units]
        return np.reshape(ends, (-1, 2)) + 0.0

    def premise(self, stated: Guarantee, contrasts: FloatArray) -> Guarantee:
        assumes = "the order is right, and the innovations are i.i.d. with variance 1"
        return replace(stated, assumes=assumes)

    def _upper(self, contrast: FloatArray, z: float) -> float:
        """The upper end for a contrast, with omega in units of `_unit`."""
        size = np.abs(contrast).max() or 1.0
        contrast = contrast / size
        best, far = self._peaks[0], self._farthest(contrast, z)
        center, end = (contrast @ self._rescaled(theta)[0] for theta in (best, far))
        scaled = (contrast * self._scaled) @ self._rescaled(far)[0]
        below, above = mean_square_errors(self._ratios(best)[None], z, TAIL_ALLOWANCE)
        shift = scaled * above[0] if scaled > 0 else scaled * np.expm1(-below[0])
        gaussian = contrast @ (self.estimate / self._units)
        upper = center + np.hypot(end - center, shift)
        if center < 0 and (contrast <= 0).all():
            # A lower end moves in proportion, so the copy does not carry it to zero.
            upper = max(upper, upper * gaussian / center)
        else:
            upper += max(gaussian - center, 0.0)
        # The betas sum to less than 1.
        if not contrast[self._scaled].any():
            upper = min(upper, max(contrast.max(), 0.0))
        # No parameter is negative, and one at the solver's limit is zero.
        if (contrast <= 0).all() and max(upper, end) > -1e-6:
            return 0.0
        return float(size * upper)

    def _farthest(self, contrast: FloatArray, z: float) -> FloatArray:
        """The farthest point along the contrast whose likelihood is high enough."""
        limit = self._loss(self._peaks[0])[0] + z**2 * self._dispersion

        def objective(theta: FloatArray) -> tuple[float, FloatArray]:
            values, jacobian = self._rescaled(theta)
            return -float(contrast @ values), -contrast @ jacobian

        starts = [theta for theta in self._peaks + self._flat if self._loss(theta)[0] <= limit]
        found = starts + [self._solved(objective, theta, limit) for theta in starts]
        return min(found, key=lambda theta: objective(theta)[0])

    def _solved(self, objective: Objective, start: FloatArray, limit: float | None) -> FloatArray:
        """A local minimum among the admissible parameters, whose loss is at most any ``limit``."""
        d, slopes = len(start), self._scores(start)[2]
        # The solver's steps are in standard errors. Those of a flat direction are capped.
        root = np.linalg.inv(np.linalg.qr(np.vstack([slopes, 3 * np.eye(d)]), mode="r"))
        floors = np.eye(d)[0] * _LEAST_OMEGA
        walls = np.vstack([np.eye(d), -1.0 * ~self._scaled])
        room = walls @ start - np.append(floors, -_MOST_BETAS)
        size = 1.0 if limit is None else np.linalg.norm(objective(start)[1] @ root) or 1.0

        def point(step: FloatArray) -> FloatArray:
            return np.maximum(start + root @ step, floors)

        def scaled(step: FloatArray) -> tuple[float, FloatArray]:
            value, slope = objective(point(step))
            return value / size, slope @ root / size

        sides = [(lambda step: room + walls @ root @ step, lambda _: walls @ root)]
        if limit is not None:
            sides.append(
                (
                    lambda step: limit - self._loss(point(step))[0],
                    lambda step: -self._loss(point(step))[1] @ root,
                )
            )
        constraints = [{"type": "ineq", "fun": fun, "jac": jac} for fun, jac in sides]
        options = {"ftol": 1e-5, "maxiter": 100}
        step = minimize(scaled, np.zeros(d), jac=True, constraints=constraints, options=options).x
        # Where the solver gave up outside, go back towards the start.
        for share in 0.9 ** np.arange(50):
            if limit is None or self._loss(point(share * step))[0] <= limit + _SLACK:
                return point(share * step)
        return start

    @cached_property
    def _unit(self) -> float:
        """A typical square, which no outlier moves."""
        return 2 * float(np.median(self.squares[self.squares > 0]))

    @cached_property
    def _units(self) -> FloatArray:
        return np.where(np.arange(len(self.estimate)), 1.0, self._unit)

    @cached_property
    def _scaled(self) -> BoolArray:
        """Omega and the alphas, which share the factor."""
        return np.arange(len(self.estimate)) <= self.model.p

    @cached_property
    def _start(self) -> FloatArray:
        return self.model.fitted_start(self.squares) / self._unit

    def _scores(self, theta: FloatArray) -> Scores:
        """σ², the squared innovations and ∇σ²/σ². The solver asks for each point several times."""
        if (found := self._latest.get(key := theta.tobytes())) is None:
            squares = self.squares / self._unit
            variances, slopes = self.model.scores(theta, squares, self._start)
            self._latest.clear()
            found = self._latest[key] = variances, squares / variances, slopes
        return found

    def _ratios(self, theta: FloatArray) -> FloatArray:
        return self._scores(theta)[1]

    def _loss(self, theta: FloatArray) -> tuple[float, FloatArray]:
        """Minus twice the log-likelihood, and its gradient."""
        variances, ratios, slopes = self._scores(theta)
        loss = np.sum(np.log(variances) + 6 * np.log1p(ratios / 3))
        return float(loss), (1 - 6 * ratios / (3 + ratios)) @ slopes

    def _rescaled(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The same model with innovations of mean square 1, and the Jacobian of that map."""
        _, ratios, slopes = self._scores(theta)
        factors = np.where(self._scaled, ratios.mean(), 1.0)
        change = np.outer(theta * self._scaled, ratios @ slopes / len(ratios))
        return theta * factors, np.diag(factors) - change

    @cached_property
    def _flat(self) -> list[FloatArray]:
        """Models of constant variance, in which the betas can be anything."""
        model, best = self.model, self._peaks[0]
        level = np.exp(np.log(self._scores(best)[0]).mean())
        return [
            np.array([level * (1 - b), *[0.0] * model.p, *[b / max(model.q, 1)] * model.q])
            for b in ((0.0, 0.99) if model.q else (0.0,))
        ]

    @cached_property
    def _peaks(self) -> list[FloatArray]:
        """The distinct local maxima of the likelihood that were found, the highest first."""
        p, q = self.model.p, self.model.q
        guesses = [
            np.array([1 - a - b * bool(q), *[a / p] * p, *[b / max(q, 1)] * q])
            for a, b in ((0.03, 0.95), (0.1, 0.8), (0.2, 0.1))
        ]
        found = [self._solved(self._loss, guess, None) for guess in guesses]
        peaks: list[FloatArray] = []
        for theta in sorted(
            found, key=lambda theta: np.nan_to_num(self._loss(theta)[0], nan=np.inf)
        ):
            if not any(np.allclose(theta, peak, atol=0.02) for peak in peaks):
                peaks.append(theta)
        return peaks

    @cached_property
    def _dispersion(self) -> float:
        """The likelihood ratio over this is χ². It is 1 if the innovations do follow t₅."""
        ratios = self._ratios(self._peaks[0])
        shares = ratios / (3 + ratios)
        return float(np.var(6 * shares) / (2 * np.mean(6 * shares * (1 - shares))))
