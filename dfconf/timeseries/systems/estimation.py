"""Prediction-error estimates of a linear system."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from dfconf._numerics.least_squares import solve, triangle_of
from dfconf._runtime import progress
from dfconf._typing import FloatArray
from dfconf.exceptions import ConvergenceWarning, warn
from dfconf.timeseries.dynamics.polynomials import monic, spectral_radius
from dfconf.timeseries.dynamics.structure import Structure


def estimate(
    structure: Structure, y: FloatArray, inputs: FloatArray, names: Sequence[str]
) -> FloatArray:
    """The admissible parameters with the least sum of squared prediction errors."""
    if not (structure.nc or structure.nd or structure.nf or structure.free_start):
        return _linear_estimate(structure, y, inputs, names)
    best = minimised(structure, y, inputs, starting_points(structure, y, inputs, names))
    if not best.success:
        warn(
            "The prediction errors were still falling when the optimiser stopped; the orders may "
            "be too high for these data. The region does not depend on the estimate.",
            ConvergenceWarning,
        )
    return best.x


def minimised(
    structure: Structure,
    y: FloatArray,
    inputs: FloatArray,
    starts: Iterable[FloatArray],
    robust_scale: float | None = None,
    steps: int = 400,
) -> OptimizeResult:
    """The best local minimum. With ``robust_scale``, errors well beyond it count for little."""
    unit = np.abs(y).max() or 1.0

    @lru_cache(maxsize=1)
    def linearised(point: bytes) -> tuple[FloatArray, FloatArray]:
        theta = np.frombuffer(point)
        with np.errstate(over="ignore", invalid="ignore"):
            errors, gradient = structure.linearised(theta, y, inputs)
            gradient /= -unit
        # The optimiser shortens a step whose errors are not finite.
        inside = structure.admissible(theta[None])[0]
        return errors / unit if inside else np.full(len(errors), np.inf), gradient

    fits = []
    with progress(None, "Estimating") as advance:

        def errors_at(theta: FloatArray) -> FloatArray:
            advance(1)
            return linearised(theta.tobytes())[0]

        for start in starts:
            fits.append(
                least_squares(
                    errors_at,
                    start,
                    lambda theta: linearised(theta.tobytes())[1],
                    x_scale="jac",
                    ftol=1e-11,
                    xtol=1e-11,
                    gtol=1e-14,
                    max_nfev=steps,
                    loss="cauchy" if robust_scale else "linear",
                    f_scale=robust_scale / unit if robust_scale else 1.0,
                )
            )
    return min(fits, key=lambda fit: fit.cost)


def starting_points(
    structure: Structure, y: FloatArray, inputs: FloatArray, names: Sequence[str]
) -> list[FloatArray]:
    """A free start is guided by ARX models with a constant, which need no initial state."""
    guide = structure
    if structure.free_start:
        guide = replace(structure, constant=True, conditional=True, free_start=False)
    added = guide.size - structure.size
    plain = _linear_estimate(guide, y, inputs, ["offset"] * added + list(names))
    return [point[added:] for point in _starts(guide, y, inputs, plain)]


def _linear_estimate(
    structure: Structure, y: FloatArray, inputs: FloatArray, names: Sequence[str]
) -> FloatArray:
    """Least squares without the filters C, D and F."""
    linear = replace(structure, nc=0, nd=0, nf=0)
    if not linear.size:
        return np.empty(0)
    stacked = np.column_stack([linear.regressors(y, inputs), y[linear.start :]])
    return solve(triangle_of(stacked), names[: linear.size]).estimate


def _starts(
    structure: Structure, y: FloatArray, inputs: FloatArray, plain: FloatArray
) -> Iterator[FloatArray]:
    """The loss has local minima, so try no dynamics, and an ARX model's poles in F, D or both."""
    nc, nd, nf = structure.nc, structure.nd, structure.nf
    yield np.concatenate([plain, np.zeros(nc + nd + nf)])
    if structure.na or not nf:
        # Equal C and D cancel, which makes the first start a saddle point.
        for pole in (-0.5, 0.5) if nc and (nd or structure.na) else ():
            yield np.concatenate([plain, pole * (np.arange(nc + nd + nf) == 0)])
        return
    wider = replace(structure, na=nf, nc=0, nd=0, nf=0)
    regressors = wider.regressors(y, inputs)
    lengths = np.linalg.norm(regressors, axis=0) + 1e-300
    theta = np.linalg.lstsq(regressors / lengths, y[wider.start :], rcond=None)[0] / lengths
    constant, a, b = np.split(theta, np.cumsum([structure.constant, nf]))
    shrink = 0.98 / max(spectral_radius(monic(-a[None]))[0], 0.98)
    f = -a * shrink ** np.arange(1, nf + 1)
    level = constant / max(1 + f.sum(), 0.02)
    yield np.concatenate([level, b, np.zeros(nc + nd), f])
    if nd:
        yield np.concatenate([level, b, np.zeros(nc), np.append(f, np.zeros(nd))[:nd], f])
