"""The seven built-in kernels."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any, ClassVar

import numpy as np

from dfconf._checks import check_integer, check_number
from dfconf._typing import FloatArray
from dfconf.kernels.base import Kernel, distances, spread_sample

_MEDIAN_SAMPLE = 1000
_MAX_FEATURES, _MAX_DEGREE = 100, 20


def _store(kernel: Kernel, **checked: Any) -> None:
    for name, value in checked.items():
        object.__setattr__(kernel, name, value)


@dataclass(frozen=True)
class _Radial(Kernel):
    """``exp(-distance / sigma)``."""

    sigma: float | None = None
    _metric: ClassVar[str]

    def __post_init__(self) -> None:
        if self.sigma is not None:
            _store(self, sigma=check_number("sigma", self.sigma, 0, strict=True))

    def settled(self, points: FloatArray) -> Kernel:
        if self.sigma is not None:
            return self
        sample = spread_sample(points, _MEDIAN_SAMPLE)
        apart = distances(sample, sample, self._metric)
        return replace(self, sigma=float(np.median(apart[apart > 0])) if apart.any() else 1.0)

    def _gram(self, X: FloatArray, Y: FloatArray) -> FloatArray:
        assert self.sigma is not None
        gram = distances(X, Y, self._metric)
        gram /= -self.sigma
        return np.exp(gram, out=gram)


class Gaussian(_Radial):
    """``exp(-‖x - y‖² / sigma)``. scikit-learn's ``gamma`` is ``1 / sigma``.

    By default ``sigma`` is the median squared distance between distinct inputs.

    Examples
    --------
    >>> Gaussian(sigma=2.0)([0.0, 1.0]).round(3)
    array([[1.   , 0.607],
           [0.607, 1.   ]])
    """

    _metric = "sqeuclidean"


class Laplacian(_Radial):
    """``exp(-‖x - y‖₁ / sigma)``. By default ``sigma`` is the median of that distance."""

    _metric = "cityblock"


@dataclass(frozen=True)
class Linear(Kernel):
    """``⟨x, y⟩``."""

    def _gram(self, X: FloatArray, Y: FloatArray) -> FloatArray:
        return X @ Y.T

    def features(self, points: FloatArray) -> FloatArray | None:
        return points if points.shape[1] <= _MAX_FEATURES else None


@dataclass(frozen=True)
class Polynomial(Kernel):
    """``(⟨x, y⟩ + c) ** p``, with c ≥ 0 and a whole number p ≥ 1."""

    c: float = 1.0
    p: int = 2

    def __post_init__(self) -> None:
        _store(self, c=check_number("c", self.c, 0), p=check_integer("p", self.p))

    def _gram(self, X: FloatArray, Y: FloatArray) -> FloatArray:
        return (X @ Y.T + self.c) ** self.p

    def features(self, points: FloatArray) -> FloatArray | None:
        if self.p > _MAX_DEGREE or math.comb(points.shape[1] + self.p, self.p) > _MAX_FEATURES:
            return None
        columns = np.column_stack([points, np.full(len(points), math.sqrt(self.c))])
        monomials = []
        for chosen in combinations_with_replacement(range(columns.shape[1]), self.p):
            repeats = math.prod(map(math.factorial, Counter(chosen).values()))
            weight = math.sqrt(math.factorial(self.p) / repeats)
            monomials.append(weight * columns[:, chosen].prod(axis=1))
        return np.column_stack(monomials)


@dataclass(frozen=True)
class RationalQuadratic(Kernel):
    """``(‖x - y‖² + c²) ** -beta``, with c > 0 and beta > 0."""

    c: float = 1.0
    beta: float = 1.0

    def __post_init__(self) -> None:
        _store(self, c=check_number("c", self.c, 0, strict=True))
        _store(self, beta=check_number("beta", self.beta, 0, strict=True))

    def _gram(self, X: FloatArray, Y: FloatArray) -> FloatArray:
        return (distances(X, Y, "sqeuclidean") + self.c**2) ** -self.beta


@dataclass(frozen=True)
class Exponential(Kernel):
    """``exp(sigma ⟨x, y⟩)``, with sigma > 0, for inputs in a bounded set."""

    sigma: float = 1.0

    def __post_init__(self) -> None:
        _store(self, sigma=check_number("sigma", self.sigma, 0, strict=True))

    def _gram(self, X: FloatArray, Y: FloatArray) -> FloatArray:
        return np.exp(self.sigma * (X @ Y.T))


@dataclass(frozen=True)
class Poisson(Kernel):
    """``1 / (1 - 2 alpha cos(x - y) + alpha²)`` for angles in radians, with 0 < alpha < 1.

    With several columns it is the product over them.
    """

    alpha: float = 0.5

    def __post_init__(self) -> None:
        _store(self, alpha=check_number("alpha", self.alpha, 0, 1, strict=True))

    def _gram(self, X: FloatArray, Y: FloatArray) -> FloatArray:
        gram = np.ones((len(X), len(Y)))
        for x, y in zip(X.T, Y.T, strict=True):
            # This form of the denominator keeps its digits when alpha is near 1.
            gram /= (1 - self.alpha) ** 2 + 4 * self.alpha * np.sin((x[:, None] - y) / 2) ** 2
        return gram


NAMED: dict[str, type[Kernel]] = {
    kind.__name__: kind
    for kind in (Gaussian, Laplacian, Linear, Polynomial, RationalQuadratic, Exponential, Poisson)
}
