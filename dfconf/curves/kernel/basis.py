"""The functions behind the default band. They are chosen from x alone."""

from __future__ import annotations

import numpy as np
from scipy.interpolate import CubicSpline

from dfconf._typing import FloatArray, IntArray
from dfconf.kernels import Gaussian, low_rank_factor
from dfconf.kernels.scaling import Scaling

# Each half of the rows must estimate every function.
_ROWS_PER_FUNCTION, _MOST_FUNCTIONS = 12, 40
_STEPS_PER_KNOT, _MARGIN = 12, 0.05


def function_count(n: int) -> int:
    """How many functions n rows can bound."""
    return int(np.clip(min(n / _ROWS_PER_FUNCTION, 0.9 * np.sqrt(n)), 2, _MOST_FUNCTIONS))


class SplineBasis:
    """Natural cubic splines in one column, with knots at its quantiles.

    They are interpolated linearly on a fine ``grid``, so limits there hold at every x.
    """

    def __init__(self, points: FloatArray, column: int) -> None:
        x, self.column = points[:, column], column
        knots, count = np.unique(x), function_count(len(x))
        if len(knots) > count:
            knots = np.unique(np.quantile(x, np.linspace(0, 1, count), method="nearest"))
        steps = np.arange((len(knots) - 1) * _STEPS_PER_KNOT + 1) / _STEPS_PER_KNOT
        inner, margin = np.interp(steps, np.arange(len(knots)), knots), _MARGIN * np.ptp(x)
        self.grid = np.unique([knots[0] - margin, *inner, knots[-1] + margin])
        spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
        inside = self.grid.clip(knots[0], knots[-1])
        self.on_grid = spline(inside) + spline(inside, 1) * (self.grid - inside)[:, None]
        self.description = f"a natural cubic spline with {len(knots)} knots"

    def __call__(self, points: FloatArray) -> FloatArray:
        left, share = self._locate(points)
        return (1 - share) * self.on_grid[left] + share * self.on_grid[left + 1]

    def interpolate(self, limits: FloatArray, points: FloatArray) -> FloatArray:
        """The (lower, upper) rows at the points, from those on the grid."""
        left, share = self._locate(points)
        total = np.zeros((len(points), 2))
        for weight, ends in ((1 - share, limits[left]), (share, limits[left + 1])):
            # Beyond the grid a weight is negative, and the ends change places.
            total += weight * np.where(weight > 0, ends, np.where(weight < 0, ends[:, ::-1], 0))
        return total

    def _locate(self, points: FloatArray) -> tuple[IntArray, FloatArray]:
        x, grid = points[:, self.column], self.grid
        left = (grid.searchsorted(x) - 1).clip(0, len(grid) - 2)
        return left, ((x - grid[left]) / (grid[left + 1] - grid[left]))[:, None]


class ComponentBasis:
    """A constant, the columns, and the principal components of a Gaussian kernel beside them."""

    def __init__(self, points: FloatArray) -> None:
        self._scaling = Scaling.of(points)
        scaled, linear = self._scaling(points), self._linear(points)
        _, sizes, turn = np.linalg.svd(linear, full_matrices=False)
        kept = sizes > 1e-8 * sizes[0]
        self._whitener = turn[kept].T / sizes[kept]
        linear = linear @ self._whitener
        count = max(function_count(len(points)) - linear.shape[1], 0)
        rank = min(4 * (count + linear.shape[1]), 200)
        self._low = low_rank_factor(Gaussian().settled(scaled), scaled, max_rank=rank)
        self._overlap = linear.T @ self._low.factor
        curved = self._low.factor - linear @ self._overlap
        values, vectors = np.linalg.eigh(curved.T @ curved)
        leading = np.flatnonzero(values > 1e-9 * len(points))[::-1][:count]
        self._components = vectors[:, leading] / np.sqrt(values[leading])
        self.description = "linear in the columns"
        if len(leading):
            self.description += f" and in {len(leading)} components of a Gaussian kernel"

    def __call__(self, points: FloatArray) -> FloatArray:
        linear = self._linear(points) @ self._whitener
        curved = self._low.features(self._scaling(points)) - linear @ self._overlap
        return np.hstack([linear, curved @ self._components])

    def _linear(self, points: FloatArray) -> FloatArray:
        return np.column_stack([np.ones(len(points)), self._scaling(points)])


def basis_of(points: FloatArray) -> SplineBasis | ComponentBasis:
    """Splines if one column varies."""
    varying = np.flatnonzero(np.ptp(points, axis=0) > 0)
    return SplineBasis(points, int(varying[0])) if len(varying) == 1 else ComponentBasis(points)
