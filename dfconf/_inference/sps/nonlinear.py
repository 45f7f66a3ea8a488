"""Sign-Perturbed Sums for nonlinear least squares: the exact region, and profiles through it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from dfconf._caching import cached_property
from dfconf._checks import listing
from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import IntervalKind
from dfconf._runtime import batches
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.exceptions import InputError
from dfconf.ranks import Level, Signs

# From parameter vectors, by (target, point, parameter), and the targets' numbers to their values.
Targets = Callable[[FloatArray, IntArray], FloatArray]
# The weight of the other directions in the focused norm, as for linear models.
_FOCUS = 2.3
_FLAT = 1e-8
_FARTHEST, _GROWTH, _HALVINGS, _MOST_STEPS = 1e4, 1.5, 8, 20
_FRACTIONS = np.array([1, 0.5, 0.2, 0.03, 0])
_BATCH_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Curve:
    """The ``mean`` of each row for any parameters, with the response and the weights' roots.

    ``typical`` is a size for each parameter, for the derivatives at zero.
    """

    mean: Callable[[FloatArray], FloatArray]
    endog: FloatArray
    roots: FloatArray
    typical: FloatArray

    def residuals(self, theta: FloatArray) -> FloatArray:
        return self.roots * (self.endog - self.mean(theta))

    def derivatives(
        self, function: Callable[[FloatArray], FloatArray], theta: FloatArray
    ) -> FloatArray:
        """Central differences at each row of ``theta``, by row, parameter and value."""
        steps = 6e-6 * np.maximum(np.abs(theta), 1e-3 * self.typical)
        shifts = steps[:, :, None] * np.eye(theta.shape[1])
        with np.errstate(all="ignore"):
            change = function(theta[:, None] + shifts) - function(theta[:, None] - shifts)
        return change.reshape(*theta.shape, -1) / (2 * steps[:, :, None])

    def gradients(self, theta: FloatArray) -> FloatArray:
        return self.derivatives(self.mean, theta) * self.roots

    def fit(self, start: Mapping[str, float]) -> FloatArray:
        """The least-squares estimate, or an error that says why there is none."""
        from scipy.optimize import least_squares

        names, theta = np.array(list(start)), np.array(list(start.values()))
        if not self.linearised(theta[None])[3][0]:
            raise InputError(
                f"The curve or its slope is not finite at start={dict(start)}. Choose starting "
                "values at which every row has a value, with no overflow or division by zero."
            )
        # The solver's tolerances are partly absolute, so it gets residuals without units.
        unit = np.linalg.norm(self.roots * self.endog) or 1.0
        with np.errstate(all="ignore"):
            found = least_squares(
                lambda t: self.residuals(t) / unit,
                theta,
                lambda t: -np.nan_to_num(self.gradients(t[None])[0].T, posinf=0, neginf=0) / unit,
                x_scale="jac", ftol=1e-15, xtol=1e-15, gtol=None, max_nfev=2000,
            )  # fmt: skip
        stopped = ", ".join(f"{name}={v:.4g}" for name, v in zip(names, found.x, strict=True))
        residuals, basis, steps, defined = (part[0] for part in self.linearised(found.x[None]))
        if defined and not (determined := basis.any(axis=1)).all():
            if self._is_redundant(theta):
                shares = np.abs(steps[:, ~determined]).max(axis=1) * self._lengths(found.x)
                redundant = names[shares > 1e-3 / _FLAT].tolist()
                raise InputError(
                    f"The model is not identified: {listing(redundant)} "
                    "can change without moving the curve. Fix or remove a parameter."
                )
            raise InputError(
                f"The fit ran off to {stopped}, where the curve no longer depends on every "
                "parameter. Try starting values nearer to the data; if that fails too, the data "
                "do not determine this curve."
            )
        left = np.linalg.norm(basis @ residuals)
        if not defined or left > 1e-4 * np.linalg.norm(residuals) + 1e-10 * unit:
            raise InputError(
                f"The fit did not converge; it stopped at {stopped}. Try starting values nearer to "
                "the data, or a curve with fewer parameters."
            )
        return found.x

    def _is_redundant(self, theta: FloatArray) -> bool:
        """Whether some parameters are redundant at all sizes, not just at bad starting values."""
        wobble = 1 + 0.3 * np.sin(np.arange(1, len(theta) + 1))
        points = np.outer([1, 0.1, 1e-2, 1e-4], np.where(theta, theta, 1.0) * wobble)
        return not any(basis.any(axis=1).all() for basis in self.linearised(points)[1])

    def _lengths(self, theta: FloatArray) -> FloatArray:
        lengths = np.linalg.norm(self.gradients(theta[None])[0], axis=1)
        return np.where(lengths, lengths, 1.0)

    def linearised(self, theta: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, BoolArray]:
        """The residuals, an orthonormal basis of the gradients, and its steps in the parameters.

        The last array says where the curve is defined. Elsewhere the others mean nothing.
        """
        residuals, gradients = self.residuals(theta), self.gradients(theta)
        defined = np.abs(residuals).max(axis=1) + np.abs(gradients).max(axis=(1, 2)) < 1e150
        residuals[~defined], gradients[~defined] = 0.0, 0.0
        lengths = np.linalg.norm(gradients, axis=2, keepdims=True)
        lengths[lengths == 0] = 1.0
        basis, sizes, turn = np.linalg.svd(
            (gradients / lengths).swapaxes(1, 2), full_matrices=False
        )
        steps = turn.swapaxes(1, 2) / lengths / np.maximum(sizes, _FLAT)[:, None]
        return residuals, basis.swapaxes(1, 2) * (sizes > _FLAT)[:, :, None], steps, defined


class GradientSums:
    """The gradient of the sum of squares under each pattern of signs, in its own metric.

    At the truth the gradients do not depend on the errors, so the test is exact.
    """

    def __init__(self, curve: Curve, signs: Signs) -> None:
        self.curve, self.signs = curve, signs
        self.cost = (signs.m + 500) * len(curve.endog) * len(curve.typical)

    def sums(self, terms: FloatArray) -> FloatArray:
        """Over the last axis, with a new first axis for the patterns."""
        flat = terms.reshape(-1, terms.shape[-1])
        return self.signs.products(flat, np.ones((flat.shape[1], 1))).reshape(-1, *terms.shape[:-1])

    def __call__(self, candidates: FloatArray) -> FloatArray:
        residuals, basis, _, defined = self.curve.linearised(candidates)
        values = np.square(self.sums(basis * residuals[:, None])).sum(axis=2).T
        values[~defined, 0] = 1.0
        return values


class ProfileBounds(Bounds):
    """Follow the best fit with one quantity held fixed, until the focused sum rejects it."""

    kind = IntervalKind("Profile SPS", "approximate", "each by itself")

    def __init__(self, sums: GradientSums, estimate: FloatArray) -> None:
        self.sums, self.curve, self.estimate = sums, sums.curve, estimate
        self._found: dict[tuple[bytes, Level], FloatArray] = {}

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        if (key := (contrasts.tobytes(), level)) not in self._found:
            self._found[key] = self.ranges(_linear(contrasts), len(contrasts), level)
        return self._found[key].copy()

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        """The least p-value on the way there, so that it agrees with the intervals."""
        targets, which = _linear(contrasts), np.arange(len(contrasts))
        theta, starts, errors = self._origin(targets, which)
        least, gaps, reach = np.ones(len(which)), values - starts, 1.0
        while len(which):
            arrived = (reach * errors >= np.abs(gaps)) | (reach > _FARTHEST)
            goals = np.where(arrived, values, starts + np.sign(gaps) * reach * errors)[which]
            theta[which], found = self._profile(targets, which, theta[which], goals, errors[which])
            least[which] = np.minimum(least[which], found)
            which = which[~arrived[which] & (least[which] * self.sums.signs.m > 1.5)]
            reach *= _GROWTH
        return least

    def ranges(self, targets: Targets, count: int, level: Level) -> FloatArray:
        """A (lower, upper) row for each of ``count`` smooth functions of the parameters."""
        size = _BATCH_CELLS // (len(self.estimate) * (len(self.curve.endog) + self.sums.signs.m))
        parts = [
            self._ranges(targets, np.arange(count)[s], level) for s in batches(count, size // 8)
        ]
        return np.vstack([np.empty((0, 2)), *parts])

    def _ranges(self, targets: Targets, numbers: IntArray, level: Level) -> FloatArray:
        which, sides = np.repeat(numbers, 2), np.tile([-1.0, 1.0], len(numbers))
        theta, starts, errors = self._origin(targets, which)
        # In standard errors: the farthest value that was accepted, and the nearest that was not.
        inside, outside = np.zeros(len(which)), np.full(len(which), np.inf)
        halvings, active = np.zeros(len(which)), np.flatnonzero(errors > 0)
        while len(active):
            tried = np.where(np.isinf(outside), _GROWTH * inside + 1, (inside + outside) / 2)[
                active
            ]
            goals = starts[active] + sides[active] * tried * errors[active]
            moved, found = self._profile(
                targets, which[active], theta[active], goals, errors[active]
            )
            kept = found > level.alpha + 1e-12
            theta[active[kept]], inside[active[kept]] = moved[kept], tried[kept]
            outside[active[~kept]] = tried[~kept]
            halvings += np.isfinite(outside)
            active = active[(halvings[active] <= _HALVINGS) & (inside[active] < _FARTHEST)]
        return (starts + sides * np.where(errors > 0, outside, 0.0) * errors).reshape(-1, 2)

    @cached_property
    def _root(self) -> FloatArray:
        residuals, _, steps, _ = self.curve.linearised(self.estimate[None])
        return steps[0] * np.sqrt(np.square(residuals).mean())

    def _origin(self, targets: Targets, which: IntArray) -> tuple[FloatArray, ...]:
        """For each target: the estimate, its value there, and a rough standard error."""
        theta = np.tile(self.estimate, (len(which), 1))
        slopes = self.curve.derivatives(lambda points: targets(points, which), theta)[:, :, 0]
        return (
            theta,
            targets(theta[:, None], which)[:, 0],
            np.linalg.norm(slopes @ self._root, axis=1),
        )

    def _profile(
        self,
        targets: Targets,
        which: IntArray,
        theta: FloatArray,
        goals: FloatArray,
        errors: FloatArray,
    ) -> tuple[FloatArray, FloatArray]:
        """The best fits at which the targets equal the goals, by Gauss-Newton; their p-values."""
        curve, rows = self.curve, np.arange(len(which))
        with np.errstate(all="ignore"):
            for step in range(_MOST_STEPS + 1):
                residuals, basis, steps, defined = curve.linearised(theta)
                slopes = curve.derivatives(lambda points: targets(points, which), theta)
                focus = np.nan_to_num((slopes * steps).sum(axis=1))
                length = np.linalg.norm(focus, axis=1) + 1e-300
                focus, gaps = focus / length[:, None], goals - targets(theta[:, None], which)[:, 0]
                free = (basis @ residuals[:, :, None])[:, :, 0]
                free -= focus * (focus * free).sum(axis=1, keepdims=True)
                reached = np.abs(gaps) <= 1e-3 * errors
                settled = np.square(free).sum(axis=1) <= 1e-4 * np.square(residuals).mean(axis=1)
                if (reached & settled | ~defined).all() or step == _MOST_STEPS:
                    break
                moves = (focus * (gaps / length)[:, None])[:, None] + _FRACTIONS[:, None] * free[
                    :, None
                ]
                trials = theta[:, None] + moves @ steps.swapaxes(1, 2)
                squares = np.square(curve.residuals(trials)).sum(axis=2)
                theta = trials[rows, np.nan_to_num(squares, nan=np.inf).argmin(axis=1)]
        counts = self._as_extreme(residuals, basis, focus)
        return theta, np.where(defined & reached, counts, 1) / self.sums.signs.m

    def _as_extreme(self, residuals: FloatArray, basis: FloatArray, focus: FloatArray) -> IntArray:
        """How many patterns have a focused sum at least as long as the observed one."""
        weights = focus[:, None] @ basis
        others = basis - focus[:, :, None] * weights
        leaks = others * weights
        sizes, axes = np.linalg.eigh(leaks @ leaks.swapaxes(1, 2))
        scales = np.sqrt(np.minimum(_FOCUS * np.sqrt(np.maximum(sizes, 0)), 1))
        rest = (axes * scales[:, None]).swapaxes(1, 2) @ others
        terms = np.hstack([np.hstack([weights, rest]) * residuals[:, None], leaks])
        squares, d = np.square(self.sums.sums(terms)), basis.shape[1]
        # Fitting the other parameters takes this share of a flipped sum's variance away.
        lost = squares[:, :, d + 1 :].sum(axis=2)
        values = squares[:, :, 0] / np.maximum(1 - lost, 1e-12) + squares[:, :, 1 : d + 1].sum(
            axis=2
        )
        return (values >= values[0] * (1 - 1e-9)).sum(axis=0)


def _linear(contrasts: FloatArray) -> Targets:
    return lambda theta, which: (theta * contrasts[which, None]).sum(axis=2)
