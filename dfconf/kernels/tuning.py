"""A bandwidth and a ridge penalty by restricted marginal likelihood (Wahba, 1985).

Kernel ridge is the posterior mean of a Gaussian process with the covariance ``K + ridge I``, up to
a factor. One eigendecomposition for each bandwidth gives the likelihood of every penalty.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dfconf._runtime import progress
from dfconf._typing import FloatArray, IntArray
from dfconf.kernels.base import Kernel, distances, spread_sample
from dfconf.kernels.factor import low_rank_factor
from dfconf.kernels.named import Gaussian, Laplacian

# Up to `_MOST_RANK` rows K is decomposed whole; up to `_MOST_ROWS`, a factor of it; then a sample.
_MOST_RANK, _MOST_ROWS = 500, 4000
# Penalties, as shares of the norm of K. Less would leave the solvers too few digits.
_SHARES = np.logspace(-7, 2, 91)
_WIDEST, _STEP, _MOST_WIDTHS = 8.0, 2.0, 14


def has_open_bandwidth(kernel: object) -> bool:
    """Whether the option ``kernel`` leaves a bandwidth to be chosen."""
    return kernel is None or (isinstance(kernel, Gaussian | Laplacian) and kernel.sigma is None)


def bandwidths(kernel: Kernel, points: FloatArray) -> list[Kernel]:
    """From far wider than ``kernel`` down to the distance between neighbours; from x alone."""
    if not isinstance(kernel, Gaussian | Laplacian) or kernel.sigma is None:
        return [kernel]
    power, metric = (2, "sqeuclidean") if isinstance(kernel, Gaussian) else (1, "cityblock")
    sample = spread_sample(points, 1000)
    apart = distances(sample, sample, metric)
    nearest = min(float(np.median(np.where(apart > 0, apart, np.inf).min(axis=1))), kernel.sigma)
    sigmas = kernel.sigma * (_WIDEST / _STEP ** np.arange(_MOST_WIDTHS)) ** power
    return [replace(kernel, sigma=float(sigma)) for sigma in sigmas if sigma >= 0.999 * nearest]


@dataclass(frozen=True, eq=False)
class Smoother:
    """Kernel ridge with ``K + ridge I``, on the rows that it was tuned on.

    ``deviance`` is minus twice the log-likelihood, and ``df`` the trace of the smoother.
    """

    kernel: Kernel
    ridge: float
    deviance: float
    df: float
    fitted: FloatArray
    residuals: FloatArray

    @property
    def noise(self) -> float:
        """The estimated standard deviation of the noise."""
        freedom = max(len(self.residuals) - self.df, 0.5)
        return float(np.sqrt(self.residuals @ self.residuals / freedom))


def tuning_rows(points: FloatArray, y: FloatArray) -> IntArray:
    """All rows or an even sample, in an order that the file's order cannot change."""
    order = np.lexsort((y, *points.T))
    return order[np.linspace(0, len(y) - 1, min(len(y), _MOST_ROWS)).round().astype(int)]


def tune(
    kernels: list[Kernel],
    points: FloatArray,
    y: FloatArray,
    intercept: bool = True,
    ridge: float | None = None,
) -> Smoother:
    """The likeliest of these `bandwidths`, or of those between, with its penalty unless given.

    The fitted values leave out the mean of y if there is an ``intercept``.
    """
    y = y - intercept * y.mean()
    with progress(len(kernels), "Tuning") as advance:
        found = []
        for kernel in kernels:
            found.append(_smoother(kernel, points, y, intercept, ridge))
            advance(1)
    best, last = _likeliest(found), kernels[-1]
    if len(kernels) > 1 and isinstance(last, Gaussian | Laplacian):
        step = _STEP ** (2 if isinstance(last, Gaussian) else 1)
        for ratio in (step ** (1 / 2), step ** (1 / 4)):
            sigma = vars(best.kernel)["sigma"]
            near = (replace(last, sigma=value) for value in (sigma * ratio, sigma / ratio))
            best = _likeliest([best, *(_smoother(k, points, y, intercept, ridge) for k in near)])
    return best


def _likeliest(found: list[Smoother]) -> Smoother:
    """The first among those that only rounding tells apart."""
    least = min(smoother.deviance for smoother in found)
    return next(smoother for smoother in found if smoother.deviance <= least + 1e-6)


def principal_axes(
    kernel: Kernel, points: FloatArray, centred: bool, max_rank: int = _MOST_RANK
) -> tuple[FloatArray, FloatArray, float]:
    """K's leading eigenvalues, their eigenvectors, and its Frobenius norm before centring."""
    whole = len(points) <= max_rank
    if whole:
        matrix = kernel(points)
        size = np.linalg.norm(matrix)
        matrix -= centred * matrix.mean(axis=0)
        matrix -= centred * matrix.mean(axis=1, keepdims=True)
    else:
        factor = low_rank_factor(kernel, points, max_rank=max_rank, tol=1e-9).factor
        size = np.linalg.norm(factor.T @ factor)
        factor = factor - centred * factor.mean(axis=0)
        matrix = factor.T @ factor
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > 1e-11 * size)[::-1]
    values, vectors = values[kept], vectors[:, kept]
    return values, vectors if whole else factor @ (vectors / np.sqrt(values)), float(size)


def _smoother(
    kernel: Kernel, points: FloatArray, y: FloatArray, intercept: bool, ridge: float | None
) -> Smoother:
    values, vectors, size = principal_axes(kernel, points, intercept)
    unit = np.abs(y).max() or 1.0
    along, freedom = y / unit @ vectors, len(y) - intercept
    beside = np.square(y / unit - vectors @ along).sum()
    ridges = (size or 1.0) * _SHARES[::-1] if ridge is None else np.array([ridge])
    inflation = 1 + values / ridges[:, None]
    squares = beside + (along**2 / inflation).sum(axis=1)
    deviances = freedom * np.log(squares + 1e-300) + np.log(inflation).sum(axis=1)
    best = int(np.argmax(deviances <= deviances.min() + 1e-6))
    shares = 1 - 1 / inflation[best]
    fitted, df = unit * (vectors @ (shares * along)), float(shares.sum() + intercept)
    return Smoother(kernel, float(ridges[best]), float(deviances[best]), df, fitted, y - fitted)
