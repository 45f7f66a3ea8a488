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
        if self.sigma is None:
            return self(X, Y)
        gram = distances(X, Y, self._metric)
        gram /= -self.sigma
        return np.exp(gram, out=gram)


class Gaussian(_Radial):
    """The Gaussian kernel, ``exp(-‖x - y‖² / sigma)``.

    Parameters
    ----------
    sigma : float, optional
        By default, the median squared distance between distinct inputs. scikit-learn's ``gamma`` is
        ``1 / sigma``.

    References
    ----------
    Schölkopf and Smola (2002): positive definite kernels in learning.

    Examples
    --------
    >>> import dfconf as dc
    >>> dc.kernels.Gaussian(sigma=2)([0, 1]).round(3).tolist()
    [[1.0, 0.607], [0.607, 1.0]]
    """

    _metric = "sqeuclidean"


class Laplacian(_Radial):
    """The Laplacian kernel, ``exp(-‖x - y‖₁ / sigma)``.

    Parameters
    ----------
    sigma : float, optional
        By default, the median of that distance between distinct inputs.

    References
    ----------
    Schölkopf and Smola (2002): positive definite kernels in learning.

    Examples
    --------
    >>> import dfconf as dc
    >>> dc.kernels.Laplacian(sigma=1)([0, 2]).round(3).tolist()
    [[1.0, 0.135], [0.135, 1.0]]
    """

    _metric = "cityblock"


@dataclass(frozen=True)
class Linear(Kernel):
    """The linear kernel, ``⟨x, y⟩``.

    References
    ----------
    Schölkopf and Smola (2002): positive definite kernels in learning.

    Examples
    --------
    >>> import dfconf as dc
    >>> dc.kernels.Linear()([1, 2]).round(3).tolist()
    [[1.0, 2.0], [2.0, 4.0]]
    """

    def _gram(self, X: FloatArray, Y: FloatArray) -> FloatArray:
        return X @ Y.T

    def features(self, points: FloatArray) -> FloatArray | None:
        return points if points.shape[1] <= _MAX_FEATURES else None


@dataclass(frozen=True)
class Polynomial(Kernel):
    """The polynomial kernel, ``(⟨x, y⟩ + c) ** p``.

    Parameters
    ----------
    c : float
        At least 0. At 0, only the monomials of degree p are left.
    p : int
        The degree, at least 1.

    References
    ----------
    Schölkopf and Smola (2002): positive definite kernels in learning.

    Examples
    --------
    >>> import dfconf as dc
    >>> dc.kernels.Polynomial(c=1, p=2)([1, 2]).round(3).tolist()
    [[4.0, 9.0], [9.0, 25.0]]
    """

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
    """The rational quadratic kernel, ``(‖x - y‖² + c²) ** -beta``.

    Parameters
    ----------
    c : float
        The length scale, above 0.
    beta : float
        How fast it decays, above 0.

    References
    ----------
    Schölkopf and Smola (2002): positive definite kernels in learning.

    Examples
    --------
    >>> import dfconf as dc
    >>> dc.kernels.RationalQuadratic()([0, 1]).round(3).tolist()
    [[1.0, 0.5], [0.5, 1.0]]
    """

    c: float = 1.0
    beta: float = 1.0

    def __post_init__(self) -> None:
        _store(self, c=check_number("c", self.c, 0, strict=True))
        _store(self, beta=check_number("beta", self.beta, 0, strict=True))

    def _gram(self, X: FloatArray, Y: FloatArray) -> FloatArray:
        return (distances(X, Y, "sqeuclidean") + self.c**2) ** -self.beta


@dataclass(frozen=True)
class Exponential(Kernel):
    """The exponential kernel, ``exp(sigma ⟨x, y⟩)``, for inputs in a bounded set.

    Parameters
    ----------
    sigma : float
        Above 0.

    References
    ----------
    Schölkopf and Smola (2002): positive definite kernels in learning.

    Examples
    --------
    >>> import dfconf as dc
    >>> dc.kernels.Exponential()([0, 1]).round(3).tolist()
    [[1.0, 1.0], [1.0, 2.718]]
    """

    sigma: float = 1.0

    def __post_init__(self) -> None:
        _store(self, sigma=check_number("sigma", self.sigma, 0, strict=True))

    def _gram(self, X: FloatArray, Y: FloatArray) -> FloatArray:
        return np.exp(self.sigma * (X @ Y.T))


@dataclass(frozen=True)
class Poisson(Kernel):
    """The Poisson kernel, ``1 / (1 - 2 alpha cos(x - y) + alpha²)``, for angles in radians.

    With several columns it is the product over them.

    Parameters
    ----------
    alpha : float
        Between 0 and 1. Near 1 the kernel is narrow.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> dc.kernels.Poisson()([0, np.pi]).round(3).tolist()
    [[4.0, 0.444], [0.444, 4.0]]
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
