"""The ``kernel_basis`` transform: kernel functions at centres that are chosen from x alone."""

from numbers import Real
from typing import Any

import numpy as np
import patsy

from dfconf import kernels
from dfconf._checks import check_integer, check_size, float_matrix
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.kernels.base import MAX_GRAM_CELLS, distances

MAX_CENTERS = 2000


class KernelBasis:
    """``kernel_basis(x, ..., centers=10, kernel=None, sigma=None)``, in patsy's protocol."""

    def memorize_chunk(
        self, *columns: Any, centers: Any = 10, kernel: Any = None, sigma: float | None = None
    ) -> None:
        points = _points(columns)
        if kernel is not None and sigma is not None:
            raise InputError("Give kernel or sigma, not both: sigma is for the Gaussian kernel.")
        counted = isinstance(centers, Real)
        count = check_integer("centers", centers if counted else len(centers), 1, MAX_CENTERS)
        check_size("Rows × centers", len(points) * count, MAX_GRAM_CELLS, "Use fewer centers.")
        self._centers = _spread(points, count) if counted else float_matrix("centers", centers)
        if kernel is None:
            kernel = kernels.Gaussian(_overlapping(self._centers) if sigma is None else sigma)
        self.fixed = not counted and getattr(kernel, "sigma", 1.0) is not None
        self._kernel = kernels.resolve(kernel, points)

    def memorize_finish(self) -> None:
        pass

    def transform(self, *columns: Any, **options: Any) -> FloatArray:
        return self._kernel(_points(columns), self._centers)


kernel_basis = patsy.stateful_transform(KernelBasis)


def _points(columns: tuple[Any, ...]) -> FloatArray:
    if not columns or any(np.ndim(column) == 0 for column in columns):
        raise InputError("Give columns first and options by name: kernel_basis(x, centers=12).")
    return float_matrix("The input of kernel_basis", np.column_stack(columns))


def _spread(points: FloatArray, count: int) -> FloatArray:
    """Distinct inputs that cover the data evenly."""
    distinct = np.unique(points, axis=0)
    if count > len(distinct):
        raise InputError(f"centers={count} is more than the {len(distinct)} distinct inputs.")
    if distinct.shape[1] == 1 and count > 1:
        targets = np.linspace(distinct[0], distinct[-1], count)
    else:
        targets = distinct.mean(axis=0, keepdims=True)

    def apart(point: FloatArray) -> FloatArray:
        return distances(point[None], distinct, "sqeuclidean")[0]

    chosen = {int(apart(target).argmin()) for target in targets}
    gaps = np.full(len(distinct), np.inf)
    for row in chosen:
        gaps = np.minimum(gaps, apart(distinct[row]))
    while len(chosen) < count:
        chosen.add(row := int(gaps.argmax()))
        gaps = np.minimum(gaps, apart(distinct[row]))
    return distinct[sorted(chosen)]


def _overlapping(centers: FloatArray) -> float | None:
    """A bandwidth of twice the spacing: smooth between centres, yet far from collinear."""
    apart = distances(centers, centers, "euclidean")
    nearest = np.where(apart > 0, apart, np.inf).min(axis=1)
    return float(2 * nearest.mean()) ** 2 if np.isfinite(nearest).all() else None
