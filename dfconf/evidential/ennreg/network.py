"""Trained prototypes, and the random fuzzy number that they predict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from dfconf._runtime import batches
from dfconf._typing import FloatArray

_CELLS = 2**17


@dataclass(frozen=True, eq=False)
class PrototypeNetwork:
    """One row per prototype, in standardised units.

    Prototype j says GRFN(α + βᵀx, σ, h exp(−‖γ ∘ (x − w)‖²)), where γ has an entry for each input.
    """

    w: FloatArray
    gamma: FloatArray
    beta: FloatArray
    alpha: FloatArray
    sigma: FloatArray
    h: FloatArray

    def __post_init__(self) -> None:
        count, d = self.w.shape
        if [part.shape for part in vars(self).values()] != [(count, d)] * 3 + [(count,)] * 3:
            raise ValueError("the parameters of the prototypes do not match")

    @classmethod
    def unpack(cls, theta: FloatArray, d: int) -> PrototypeNetwork:
        """From the layout of the compiled loss."""
        rows = theta[:-d].reshape(-1, 2 * d + 4)
        gamma, sigma, h = np.exp(rows[:, -3:].T)
        sharpness = np.outer(gamma, np.exp(theta[-d:]))
        return cls(rows[:, :d], sharpness, rows[:, d : 2 * d], rows[:, 2 * d], sigma, h)

    @classmethod
    def pool(cls, members: Sequence[PrototypeNetwork]) -> PrototypeNetwork:
        """All the members' prototypes under the hard rule, which is again a network.

        The rule takes them for independent sources, but they saw the same rows. Widening keeps
        σ and h at the members' average.
        """
        parts = [np.concatenate([getattr(m, part.name) for m in members]) for part in fields(cls)]
        return cls(*parts).widened(len(members) ** 0.5)

    def widened(self, factor: float) -> PrototypeNetwork:
        """Every belief interval becomes ``factor`` times as long."""
        return replace(self, sigma=self.sigma * factor, h=self.h / factor**2)

    def predict(self, x: FloatArray) -> FloatArray:
        """The rows μ, σ and h, with a column for each row of x."""
        sharp = self.gamma**2
        pull = 2 * sharp * self.w
        base = np.log(self.h) - (sharp * self.w**2).sum(axis=1)
        predicted = np.empty((3, len(x)))
        for rows in batches(len(x), _CELLS // len(self.h)):
            part = x[rows]
            logs = base + part @ pull.T - part**2 @ sharp.T
            top = logs.max(axis=1)
            # Relative to the nearest prototype, the weights exist even where h underflows.
            weights = np.exp(logs - top[:, None])
            total = weights.sum(axis=1)
            weights /= total[:, None]
            predicted[0, rows] = weights @ self.alpha + (weights @ self.beta * part).sum(axis=1)
            predicted[1, rows] = np.sqrt(weights**2 @ self.sigma**2)
            predicted[2, rows] = np.exp(top) * total
        return predicted
