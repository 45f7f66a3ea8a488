"""What `Profile` needs from the log-likelihood of a generalised linear model."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from dfconf._numerics.newton import LogLikelihood
from dfconf._typing import FloatArray


class Likelihood(ABC):
    """A concave log-likelihood, in coordinates in which the weighted columns are orthonormal.

    ``root @ θ`` is the point that stands for θ.
    """

    def __init__(self, exog: FloatArray, weights: FloatArray, offsets: FloatArray) -> None:
        scales = np.sqrt(weights)
        basis, self.root = np.linalg.qr(scales[:, None] * exog)
        self.columns, self._offsets = np.ascontiguousarray(basis.T / scales), offsets
        # Where the columns cancel as much of the offset as they can.
        self.start = -self.columns @ (weights * offsets)

    def linear_predictor(self, point: FloatArray) -> FloatArray:
        return point @ self.columns + self._offsets

    @abstractmethod
    def __call__(self, point: FloatArray) -> LogLikelihood: ...

    def penalty(self, point: FloatArray, information: FloatArray) -> float:
        """Jeffreys' penalty: half the log determinant of the expected information."""
        sign, size = np.linalg.slogdet(information)
        return float(size / 2) if sign > 0 else -np.inf

    @abstractmethod
    def penalty_score(self, point: FloatArray, information: FloatArray) -> FloatArray:
        """The gradient of the `penalty`."""

    @abstractmethod
    def margins(self, ray: FloatArray) -> FloatArray:
        """Rows that no separating direction may lower, among them those ``ray`` lowers most."""
