"""The damped Newton method that maximises every smooth log-likelihood in the package."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from dfconf._typing import FloatArray

_STEP_SIZES = 0.5 ** np.arange(40)
_DAMPINGS = 10.0 ** np.array([-12, -4, *range(-2, 17)])


class LogLikelihood(NamedTuple):
    """A log-likelihood at one point: its value, its gradient, and minus its Hessian."""

    value: float
    score: FloatArray
    information: FloatArray


class Evaluation(Protocol):
    """Like `LogLikelihood`. The derivatives may be lazy: only accepted points need them."""

    @property
    def value(self) -> float: ...
    @property
    def score(self) -> FloatArray: ...
    @property
    def information(self) -> FloatArray: ...


Evaluated = TypeVar("Evaluated", bound=Evaluation)


@dataclass(frozen=True, eq=False)
class MLEResult(Generic[Evaluated]):
    """Where `newton` stopped. It has ``converged`` unless it ran out of steps."""

    point: FloatArray
    likelihood: Evaluated
    converged: bool = True


def newton(
    evaluate: Callable[[FloatArray], Evaluated],
    start: FloatArray,
    *,
    at_start: Evaluated | None = None,
    free: FloatArray | None = None,
    tolerance: float = 1e-11,
    max_steps: int = 300,
    step_length: Callable[[FloatArray], float] | None = None,
    armijo: float = 0.0,
    levenberg: bool = False,
) -> MLEResult[Evaluated]:
    """Maximise a log-likelihood, halving each step until it loses nothing.

    The information may be singular, and should be in coordinates where it is of order one. With
    the expected information this is Fisher scoring. Outside the domain, the value must be -inf.

    Parameters
    ----------
    at_start
        ``evaluate(start)``, if that is known.
    free
        Its columns are the directions in which the point may move; by default all.
    tolerance
        It stops when the squared Newton decrement, twice the predicted gain, is below this.
    step_length
        Steps are cut to length 1 in this measure. The limit doubles with each step that succeeds.
    armijo
        The share of the gain along the tangent that a step must achieve.
    levenberg
        Turn a failed step towards the gradient instead of halving it, and stop when the actual
        gain is below the tolerance. This suits nonlinear models, and needs no scaled coordinates.
    """
    free = np.eye(len(start)) if free is None else free
    point, current, longest = start, at_start or evaluate(start), 1.0
    if not free.size or not np.isfinite(current.value):
        return MLEResult(point, current, not free.size)
    for _ in range(max_steps):
        score, information = current.score @ free, free.T @ current.information @ free
        if levenberg:
            steps = _levenberg_steps(score, information)
        else:
            root = inverse_root(information)
            full = root @ (score @ root)
            if not full @ score >= tolerance:
                return MLEResult(point, current)
            if step_length:
                full *= min(1.0, longest / step_length(free @ full))
            steps = (size * full for size in _STEP_SIZES)
        rounding = 0.0 if armijo or levenberg else 1e-13 * abs(current.value)
        for step in steps:
            trial = evaluate(point + free @ step)
            if trial.value > current.value + armijo * (step @ score) - rounding:
                break
            longest = 1.0
        else:
            return MLEResult(point, current)
        if levenberg and trial.value <= current.value + tolerance:
            return MLEResult(point, current)
        point, current, longest = point + free @ step, trial, 2 * longest
    return MLEResult(point, current, converged=False)


def inverse_root(information: FloatArray) -> FloatArray:
    """R with ``R @ R.T`` the inverse. Directions with no curvature get a large, finite length."""
    values, vectors = np.linalg.eigh(information)
    return vectors / np.sqrt(np.maximum(values, 1e-14))


def _levenberg_steps(score: FloatArray, information: FloatArray) -> Iterator[FloatArray]:
    """Ever more damped steps, with each coordinate scaled to unit information."""
    scales = np.sqrt(information.diagonal())
    scales = np.where(scales > 0, scales, 1.0)
    scaled = information / scales / scales[:, None]
    for damping in _DAMPINGS:
        yield np.linalg.solve(scaled + damping * np.eye(len(score)), score / scales) / scales
