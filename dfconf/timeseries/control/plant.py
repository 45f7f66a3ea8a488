"""The transfer function ``B / (A F)`` from one input to the output, for rows of parameters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._typing import FloatArray
from dfconf.timeseries.control.ellipsoids import Affine
from dfconf.timeseries.dynamics.polynomials import filtered, padded, product
from dfconf.timeseries.dynamics.structure import Structure

_UNWRAPPING_POINTS = 2048


def denominators(structure: Structure, thetas: FloatArray) -> FloatArray:
    parts = structure.polynomials(thetas)
    return product(parts.A, parts.F)


def _waves(omega: FloatArray, terms: int) -> np.ndarray:
    return np.exp(-1j * np.outer(omega, np.arange(terms)))


@dataclass(frozen=True)
class Channel:
    """The way from the input with this ``position``. Frequencies are in radians per row."""

    structure: Structure
    position: int

    def polynomials(self, thetas: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The numerator and the denominator, with equally many terms: so also in powers of z."""
        top = self.structure.polynomials(thetas).B[self.position]
        bottom = denominators(self.structure, thetas)
        width = max(top.shape[1], bottom.shape[1])
        return padded(top, width), padded(bottom, width)

    def numerators(self, thetas: FloatArray) -> FloatArray:
        """B without its delay."""
        delay = self.structure.nk[self.position]
        return self.structure.polynomials(thetas).B[self.position][:, delay:]

    def response(self, thetas: FloatArray, omega: FloatArray) -> np.ndarray:
        top, bottom = self.polynomials(thetas)
        waves = _waves(omega, top.shape[1]).T
        with np.errstate(divide="ignore", invalid="ignore"):
            return (top @ waves) / (bottom @ waves)

    def phase(self, theta: FloatArray, omega: FloatArray) -> FloatArray:
        """The angle, followed without jumps from frequency 0, whichever others are asked for."""
        grid = np.union1d(np.linspace(1e-9, np.pi, _UNWRAPPING_POINTS), omega[omega > 0])
        delay = self.structure.nk[self.position]
        angles = np.angle(self.response(theta[None], grid)[0] * np.exp(1j * delay * grid))
        angles = np.unwrap(np.nan_to_num(angles))
        # A negative gain starts at +π, whichever side of it rounding lands on.
        angles += 2 * np.pi * (angles[0] < -3)
        own = np.angle(self.response(theta[None], omega)[0])
        turns = (np.interp(omega, grid, angles) - delay * omega - own) / (2 * np.pi)
        return own + 2 * np.pi * turns.round()

    def steps(self, thetas: FloatArray, count: int) -> FloatArray:
        return filtered(*self.polynomials(thetas), np.ones(count))

    def affine(self, omega: FloatArray) -> tuple[Affine, Affine]:
        """B and A at these frequencies as functions of the parameters, for a model without F."""
        top, bottom = self.polynomials(np.eye(self.structure.size))
        waves = _waves(omega, top.shape[1])
        return Affine(0.0, waves @ top.T), Affine(1.0, waves[:, 1:] @ bottom[:, 1:].T)
