"""The Gram matrix of the inputs, held as a factor with orthogonal columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from dfconf._caching import cached_property
from dfconf._numerics.least_squares import stack_triangles, triangle_of
from dfconf._runtime import batches
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.kernels import Kernel, LowRank, low_rank_factor

# Up to here a prediction sums over all inputs, which keeps every digit far from the data.
_DIRECT_ROWS = 5000
_BLOCK = 8192
# The relative error of a computed kernel value or feature, and the least feature worth keeping.
_ROUNDING, _LOST_FEATURE = 2e-15, 1e-14


class Space(ABC):
    """Functions as weights on orthonormal features.

    ``factor`` holds the features at the inputs, in orthogonal columns of the lengths ``singular``.
    """

    factor: FloatArray
    singular: FloatArray

    @property
    def rank(self) -> int:
        return len(self.singular)

    @property
    @abstractmethod
    def dropped(self) -> float:
        """How far the values at the inputs can be from the factor's, for a function of norm 1."""

    @property
    @abstractmethod
    def sections(self) -> FloatArray:
        """The weights of each input's kernel function."""

    @abstractmethod
    def locate(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The features of each point, and the squared length of what they leave out."""

    def smooth(self, values: FloatArray, ridge: float) -> FloatArray:
        """``(factor @ factor.T + ridge I)⁻¹`` applied to a vector, or to each row."""
        fitted = values @ self.factor / (self.singular**2 + ridge) @ self.factor.T
        return (values - fitted) / ridge


def _principal(
    features: FloatArray, size: float = 0.0
) -> tuple[FloatArray, FloatArray, FloatArray, float]:
    """Orthogonal columns, their lengths, the turn that gives them, and the length left out."""
    basis, singular, turn = np.linalg.svd(features, full_matrices=False)
    size = max(size, singular[0])
    kept = singular > _LOST_FEATURE * size
    lost = singular[~kept].max(initial=0.0) + _ROUNDING * size
    return basis[:, kept] * singular[kept], singular[kept], turn[kept].T, float(lost)


def _project(features: FloatArray, turn: FloatArray) -> tuple[FloatArray, FloatArray]:
    inside = features @ turn
    return inside, np.square(features - inside @ turn.T).sum(axis=1)


class Gram(Space):
    """``K = factor @ factor.T``. A kernel's own features keep twice the digits that K does."""

    def __init__(self, kernel: Kernel, points: FloatArray, max_rank: int) -> None:
        self.kernel, self.points, self.truncated = kernel, points, False
        self._low: LowRank | None = None
        one = kernel.features(points[:1])
        if one is not None and min(one.size, len(points)) <= max_rank:
            self.factor, self.singular, self._turn, self._lost = _principal(self._own(points))
        else:
            self._factorise(max_rank)
        if not self.rank:
            raise InputError(f"The kernel {kernel!r} is zero on all the inputs.")

    def _factorise(self, max_rank: int) -> None:
        low = low_rank_factor(self.kernel, self.points, max_rank=max_rank, per_row=True)
        self.singular, self.truncated = np.empty(0), low.truncated
        if low.rank:
            blocks = batches(len(self.points), _BLOCK)
            triangle = stack_triangles(triangle_of(low.factor[block]) for block in blocks)
            _, self.singular, turn = np.linalg.svd(triangle)
            self._turn = turn.T
            self.factor = low.factor @ self._turn
            self._low = replace(low, factor=low.factor[:0].copy())

    def _own(self, points: FloatArray) -> FloatArray:
        # The kernel refuses the largest input if it overflows.
        if len(points):
            self.kernel(points[[np.abs(points).max(axis=1).argmax()]])
        features = self.kernel.features(points)
        assert features is not None
        return features

    @property
    def dropped(self) -> float:
        if self._low is None:
            return self._lost
        clear = self.singular[-1] > 1e-4 * self.singular[0]
        if clear and self.rank == len(np.unique(self.points, axis=0)):
            # Every input is a centre, and far above rounding.
            return 0.0
        return float(np.sqrt(self._outside(self.points, self.factor).sum()))

    @property
    def sections(self) -> FloatArray:
        return self.factor

    @cached_property
    def centred(self) -> Centred:
        return Centred(self)

    def space(self, intercept: bool) -> Space:
        return self.centred if intercept else self

    @cached_property
    def matrix(self) -> FloatArray:
        matrix = self.kernel(self.points)
        matrix.setflags(write=False)
        return matrix

    def values(self, coef: FloatArray) -> FloatArray:
        """``K @ coef`` for each row of ``coef``."""
        return coef @ self.factor @ self.factor.T

    def features(self, points: FloatArray) -> FloatArray:
        return (self._low.features if self._low else self._own)(points) @ self._turn

    def locate(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        if self._low is None:
            return _project(self._own(points), self._turn)
        features = self.features(points)
        return features, self._outside(points, features)

    def _outside(self, points: FloatArray, features: FloatArray) -> FloatArray:
        explained = np.square(features).sum(axis=1)
        if self.truncated:
            return _ROUNDING * explained
        return np.maximum(self.kernel.diagonal(points) - explained, 0) + _ROUNDING * explained

    def rounding(self, coef: FloatArray) -> float:
        """About how far rounding moves ``K @ coef``, whose terms may cancel."""
        lengths = np.linalg.norm(self.factor, axis=1)
        return float(np.finfo(float).eps * lengths.max() * np.linalg.norm(lengths * coef))

    def predict(self, points: FloatArray, coef: FloatArray) -> FloatArray:
        """The kernel expansion at new points, for a vector or for columns of coefficients."""
        if self._low and len(self.points) <= _DIRECT_ROWS and not self.truncated:
            return self.kernel.expansion(points, self.points, coef)
        weights = self.factor.T @ coef
        values = np.empty((len(points), *coef.shape[1:]))
        for block in batches(len(points), _BLOCK):
            values[block] = self.features(points[block]) @ weights
        return values

    def coefficients(self, values: FloatArray) -> FloatArray:
        """For each row, the shortest coefficients with these values. Rounding is set to zero."""
        kept = self.singular > 1e-6 * self.singular[0]
        singular = self.singular[kept]
        basis = self.factor[:, kept] / singular
        coef = values @ basis / singular**2 @ basis.T
        error = 1e-15 * np.linalg.norm(values, axis=1, keepdims=True) / singular[-1] ** 2
        return np.where(np.abs(coef) > 4 * error, coef, 0.0)


class Centred(Space):
    """The features less their mean over the inputs, which is what an intercept leaves of them."""

    def __init__(self, gram: Gram) -> None:
        self._gram, self._mean = gram, gram.factor.mean(axis=0)
        self.factor, self.singular, self._turn, self._lost = _principal(
            gram.factor - self._mean, gram.singular[0]
        )
        if not self.rank:
            raise InputError(
                f"The kernel {gram.kernel!r} is constant on these inputs, to within rounding, so "
                "only the intercept is left. Write standardize(x) in the formula."
            )

    @property
    def dropped(self) -> float:
        return self._gram.dropped + self._lost

    @property
    def sections(self) -> FloatArray:
        return self._gram.factor @ self._turn

    def locate(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        features, outside = self._gram.locate(points)
        inside, beside = _project(features - self._mean, self._turn)
        return inside, outside + beside
