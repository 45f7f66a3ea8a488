"""The built-in models. Least squares, ridge and kernel ridge are linear in the response.

Each predicts ``w(x) @ y``. With the weights w(x) and the leverage h(x) of a new row, adding that
row with a response τ above its prediction turns residual t into ``r[t] - w[t] τ / (1 + h)``, and
its own into ``τ / (1 + h)``. Leaving row t out moves the prediction by ``-w[t] * left_out[t]``.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cholesky, solve_triangular

from dfconf import kernels
from dfconf._caching import cached_property
from dfconf._numerics.least_squares import whitener_of
from dfconf._runtime import batches
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError

Weigher = Callable[[FloatArray], tuple[FloatArray, FloatArray]]

_EPS = float(np.finfo(float).eps)
_KERNEL_BLOCK = 2**21


class Smoother(ABC):
    """A fit on n rows.

    Attributes
    ----------
    resid
    precision
        The relative error that rounding may leave in the weights.
    spread
        The size of the response, to which the rounding of predictions is proportional.
    """

    resid: FloatArray
    precision: float
    spread: float

    @abstractmethod
    def predict(self, exog: FloatArray) -> FloatArray: ...

    @abstractmethod
    def weigher(self, rows: IntArray) -> Weigher:
        """From new rows to their weights on these training rows, and their leverages."""

    @property
    @abstractmethod
    def left_out(self) -> FloatArray:
        """Each row's residual in the fit without it; infinite if that fit cannot predict it."""

    def _centered(self, endog: FloatArray, intercept: int | None) -> FloatArray:
        self._offset = 0.0 if intercept is None else float(endog.mean())
        centered = endog - self._offset
        self.spread = float(np.sqrt(np.mean(centered**2)))
        return centered


class LinearFit(Smoother):
    """Minimises ``½|y - Xθ|² + lam |θ|²``, with no penalty on the intercept."""

    def __init__(self, exog: FloatArray, endog: FloatArray, lam: float, intercept: int | None):
        d = exog.shape[1]
        others = np.arange(d) != intercept
        # Centring changes no prediction, and keeps a column such as the year well conditioned.
        self._means = np.zeros(d) if intercept is None else exog.mean(axis=0) * others
        exog = exog - self._means
        self._whitener, condition = whitener_of(exog, 2 * lam * others if lam else None)
        self._basis = exog @ self._whitener
        centered = self._centered(endog, intercept)
        coordinates = centered @ self._basis
        self._slopes = self._whitener @ coordinates
        self.resid = centered - self._basis @ coordinates
        self.precision = _EPS * (64 + 4 * condition)

    @property
    def rank(self) -> int:
        return self._basis.shape[1]

    def predict(self, exog: FloatArray) -> FloatArray:
        return self._offset + (exog - self._means) @ self._slopes

    def weigher(self, rows: IntArray) -> Weigher:
        basis = np.ascontiguousarray(self._basis[rows].T)

        def weigh(exog: FloatArray) -> tuple[FloatArray, FloatArray]:
            whitened = (exog - self._means) @ self._whitener
            return whitened @ basis, np.einsum("ij,ij->i", whitened, whitened)

        return weigh

    @cached_property
    def left_out(self) -> FloatArray:
        freedom = 1 - np.einsum("ij,ij->i", self._basis, self._basis)
        alone = freedom < min(1e3 * self.precision, 1e-3)
        return np.where(alone, np.inf, self.resid / np.where(alone, 1.0, freedom))


class KernelFit(Smoother):
    """Minimises ``½|y - b - Ka|² + lam a'Ka``, where b is the intercept if there is one."""

    def __init__(
        self, exog: FloatArray, endog: FloatArray, lam: float, intercept: int | None, kernel: Any
    ) -> None:
        n = len(endog)
        self._columns = np.arange(exog.shape[1]) != intercept
        self._inputs = exog[:, self._columns]
        self.kernel = kernels.resolve(kernel, self._inputs)
        self._ridge = 2 * lam
        gram = np.array(self.kernel(self._inputs))
        self.precision = _EPS * (64 + abs(np.trace(gram)) / self._ridge)
        gram[np.diag_indices(n)] += self._ridge
        try:
            if self.precision > 1e-2:
                raise LinAlgError
            self._root = cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:
            raise InputError(
                f"The kernel matrix is too close to singular for lam={lam:g}, or the kernel is not "
                "positive semidefinite. Raise lam, or standardize the inputs."
            ) from None
        # The whitened constant, of unit length, is the direction that the intercept takes up.
        self._constant = self._solve(np.full(n, float(intercept is not None)))
        length = float(np.linalg.norm(self._constant))
        self._per_length = 1 / length if length else 0.0
        self._constant *= self._per_length
        whitened = self._solve(self._centered(endog, intercept))
        along = float(whitened @ self._constant)
        self._offset += along * self._per_length
        self._dual = self._solve(whitened - along * self._constant, "T")
        self.resid = self._ridge * self._dual

    def _solve(self, right: FloatArray, trans: str = "N") -> FloatArray:
        return solve_triangular(self._root, right, trans, lower=True, check_finite=False)

    def predict(self, exog: FloatArray) -> FloatArray:
        return self._offset + self.kernel.expansion(
            exog[:, self._columns], self._inputs, self._dual
        )

    def weigher(self, rows: IntArray) -> Weigher:
        def weigh(exog: FloatArray) -> tuple[FloatArray, FloatArray]:
            inputs = exog[:, self._columns]
            whitened = self._solve(self.kernel(inputs, self._inputs).T)
            unexplained = self._per_length - self._constant @ whitened
            variance = self.kernel.diagonal(inputs) - np.einsum("ij,ij->j", whitened, whitened)
            weights = self._solve(whitened + np.outer(self._constant, unexplained), "T")
            leverage = (np.maximum(variance, 0) + unexplained**2) / self._ridge
            return np.ascontiguousarray(weights[rows].T), leverage

        return weigh

    @cached_property
    def left_out(self) -> FloatArray:
        n = len(self._dual)
        if n == 1 and self._per_length:
            return np.array([np.inf])
        diagonal = np.empty(n)
        for block in batches(n, _KERNEL_BLOCK // n):
            columns = self._solve(np.eye(n, block.stop - block.start, -block.start))
            columns -= np.outer(self._constant, self._constant @ columns)
            diagonal[block] = np.einsum("ij,ij->j", columns, columns)
        return self._dual / diagonal
