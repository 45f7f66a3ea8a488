"""Fits whose bandwidth or penalties are chosen from the response, and the test that stays exact."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from dfconf._runtime import batches
from dfconf._typing import FloatArray
from dfconf.curves.kernel.objectives import Insensitive, Lasso, Ridge
from dfconf.curves.kernel.options import KernelOptions
from dfconf.kernels import Kernel
from dfconf.kernels.tuning import bandwidths, principal_axes, tune, tuning_rows
from dfconf.ranks.groups import Group, OwnGroup, Permutations

_NEIGHBORS, _WILD = 7, 8
# The most columns for each kernel in the statistic, and the most cells in all.
_MOST_AXES, _MOST_CELLS = 200, 3e7


def candidates(options: KernelOptions, points: FloatArray) -> list[Kernel]:
    """The kernels to choose from."""
    return bandwidths(options.kernel, points) if "sigma" in options.tuned else [options.kernel]


def choose(options: KernelOptions, points: FloatArray, y: FloatArray) -> dict[str, float]:
    """A value for each tuned option. Those of the lasso and SVR are matched to the best ridge."""
    if not options.tuned:
        return {}
    objective, rows = options.objective, tuning_rows(points, y)
    kernels, n, points, y = candidates(options, points), len(y), points[rows], y[rows]
    if isinstance(objective, Insensitive):
        y = _without_outliers(points, y)
    given = 2 * objective.lam if isinstance(objective, Ridge) else None
    intercept = objective.intercept if isinstance(objective, Ridge | Lasso) else True
    best = tune(kernels, points, y, intercept, None if "lam" in options.tuned else given)
    unit = float(np.ptp(y)) or 1.0
    noise = max(best.noise, 1e-3 * unit)
    values = {
        "sigma": vars(best.kernel).get("sigma", np.nan),
        "lam": best.ridge / 2,
        # Ridge's loss has the slope residual / ridge; SVR's gets that of a typical residual.
        "c": n * 1.5 * noise / best.ridge,
        "epsilon": noise / 2,
    }
    if isinstance(objective, Lasso):
        # The gradient K @ residuals of the ridge fit, which the lasso keeps within ±lam.
        values["lam"] = best.ridge * max(float(np.abs(best.fitted).max()), noise / np.sqrt(n)) / 2
    return {name: float(values[name]) for name in options.tuned}


def _without_outliers(points: FloatArray, y: FloatArray) -> FloatArray:
    """Wild values moved towards their neighbours. SVR ignores them, so its tuning should."""
    if len(y) < 3 * _NEIGHBORS:
        return y
    usual = np.median(y[KDTree(points).query(points, _NEIGHBORS)[1]], axis=1)
    limit = _WILD / 2 * np.quantile(np.abs(y - usual), 0.8)
    return y.clip(usual - limit, usual + limit) if limit else y


@dataclass(frozen=True, eq=False)
class MultiscaleNorm:
    """The largest of several standardised quadratic forms in ``G e``, for candidates e.

    Form j is ``weights[:, j] @ (basis.T @ G e)²``. It is standardised by its mean and spread over
    all m transformations, which treats them alike. Nothing here depends on what was tuned.
    """

    group: Group
    basis: FloatArray
    weights: FloatArray
    signs_only: bool

    @classmethod
    def of(
        cls, kernels: list[Kernel], points: FloatArray, group: Group, signs_only: bool
    ) -> MultiscaleNorm:
        """The mean; and for every other kernel, K itself and the smoother of a unit penalty."""
        from scipy.linalg import block_diag

        n, kernels = len(points), kernels[(len(kernels) - 1) % 2 :: 2]
        rank = int(np.clip(_MOST_CELLS / (n * len(kernels)), 2, _MOST_AXES))
        # Permutations cannot see a constant.
        bases = [np.full((n, 1), 0.0 if isinstance(group, Permutations) else n**-0.5)]
        weights = [np.ones((1, 1))]
        for kernel in kernels:
            values, vectors, _ = principal_axes(kernel, points, True, rank)
            penalty = values.sum() / n
            kept = values > 1e-3 * penalty
            bases.append(vectors[:, kept])
            weights.append(
                np.column_stack([values / values.sum(), values / (values + penalty)])[kept]
            )
        return cls(group, np.hstack(bases), block_diag(*weights), signs_only)

    @property
    def cost(self) -> float:
        return self.group.m * self.basis.shape[1] * max(self.group.n, 250) / 5

    def __call__(self, candidates: FloatArray) -> FloatArray:
        forms = np.square(self._sums(candidates)) @ self.weights
        # The floor keeps rounding from deciding among forms that are all the same.
        spreads = forms.std(axis=0) + 1e-6 * forms.max(axis=0) + 1e-18
        return ((forms - forms.mean(axis=0)) / spreads).max(axis=2).T.round(6)

    def _sums(self, residuals: FloatArray) -> FloatArray:
        """By transformation, candidate and column, for residuals scaled to the length 1."""
        group = self.group
        if isinstance(group, Permutations):
            residuals = residuals - np.median(residuals, axis=1, keepdims=True)
        residuals = residuals / (np.abs(residuals).max(axis=1, keepdims=True) + 1e-300)
        residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-300
        if not self.signs_only:
            return group.products(residuals, self.basis)
        if not isinstance(group, OwnGroup):
            return group.products(_signs(residuals), self.basis)
        parts = batches(group.m, 2**22 // residuals.size)
        blocks = [_signs(group.apply(residuals, part)) @ self.basis for part in parts]
        return np.hstack(blocks).transpose(1, 0, 2)


def _signs(residuals: FloatArray) -> FloatArray:
    """A residual that is zero but for rounding has none."""
    return np.sign(residuals) * (np.abs(residuals) > 1e-12)
