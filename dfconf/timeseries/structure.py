"""The model ``A y = constant + B/F u + C/D w``: its parameters, errors and gradient.

``A = 1 - Σ a q⁻ʲ``, and C, D and F are ``1 + Σ c q⁻ʲ`` and so on. The parameters stand in the
order constant, a, b, c, d, f.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dfconf._typing import BoolArray, FloatArray
from dfconf.timeseries.loop import Transfer
from dfconf.timeseries.polynomials import ONE, filtered, invertible, monic, product, total


class Polynomials(NamedTuple):
    constant: FloatArray
    A: FloatArray
    B: list[FloatArray]
    C: FloatArray
    D: FloatArray
    F: FloatArray


class Signal(NamedTuple):
    """Its ``lags`` are entries of minus the gradient. The errors move it through ``response``."""

    values: FloatArray
    lags: range
    response: tuple[FloatArray, FloatArray] | None


@dataclass(frozen=True)
class Structure:
    """If ``conditional``, the first rows are initial values; otherwise all starts from rest."""

    constant: bool
    na: int
    nb: tuple[int, ...]
    nk: tuple[int, ...]
    nc: int = 0
    nd: int = 0
    nf: int = 0
    conditional: bool = True

    @property
    def size(self) -> int:
        return self.constant + self.na + sum(self.nb) + self.nc + self.nd + self.nf

    @property
    def input_lags(self) -> list[range]:
        return [range(nk, nk + nb) for nk, nb in zip(self.nk, self.nb, strict=True)]

    @property
    def longest_lag(self) -> int:
        return max(self.na, self.nc, self.nd, self.nf, *(lags[-1] for lags in self.input_lags))

    @property
    def start(self) -> int:
        """The first row that has a prediction error."""
        return self.longest_lag if self.conditional else 0

    def names(self, constant: str, output: str, inputs: Sequence[str]) -> tuple[str, ...]:
        series = zip([output, *inputs], [range(1, self.na + 1), *self.input_lags], strict=True)
        filters = zip("cdf", (self.nc, self.nd, self.nf), strict=True)
        return (
            *[constant] * self.constant,
            *(f"{name}.L{lag}" for name, lags in series for lag in lags),
            *(f"{letter}[{j + 1}]" for letter, count in filters for j in range(count)),
        )

    def polynomials(self, thetas: FloatArray) -> Polynomials:
        cuts = np.cumsum([self.constant, self.na, *self.nb, self.nc, self.nd])
        constant, a, *b, c, d, f = np.hsplit(thetas, cuts)
        B = [np.column_stack([np.zeros((len(p), nk)), p]) for p, nk in zip(b, self.nk, strict=True)]
        level = constant.sum(axis=1, keepdims=True)
        return Polynomials(level, monic(-a), B, monic(c), monic(d), monic(f))

    def admissible(self, thetas: FloatArray) -> BoolArray:
        """Whether the noise can be recovered: 1/C and 1/F must not explode."""
        parts = self.polynomials(thetas)
        return invertible(parts.C) & invertible(parts.F)

    def signals(
        self, thetas: FloatArray, y: FloatArray, inputs: FloatArray, loop: Transfer | None = None
    ) -> tuple[FloatArray, list[Signal]]:
        """The prediction errors of each candidate, zero before ``start``, and their gradient."""
        constant, A, B, C, D, F = self.polynomials(thetas)
        driven = np.zeros((len(thetas), len(y)))
        for top, u in zip(B, inputs.T, strict=True):
            driven += filtered(top, F, u)
        noise = filtered(A, ONE, y) - constant - driven
        noise[:, : self.start] = 0.0
        errors, CF = filtered(D, C, noise), product(C, F)

        to_output: tuple[FloatArray, FloatArray] = (ONE, A)
        to_input = to_driven = None
        if loop is not None:
            held, returned = product(F, loop.bottom), product(B[0], loop.top)
            closed = total(product(A, held), returned)
            to_output, to_input = (held, closed), (-loop.top, closed)
            to_driven = (returned, product(F, closed))
        signals = []
        if self.constant:
            signals.append(Signal(filtered(D, C, np.ones(len(y))), range(1), None))
        if self.na:
            signals.append(Signal(filtered(D, C, y), range(1, self.na + 1), to_output))
        for u, lags in zip(inputs.T, self.input_lags, strict=True):
            signals.append(Signal(filtered(D, CF, u), lags, to_input))
        if self.nc:
            signals.append(Signal(filtered(ONE, C, errors), range(1, self.nc + 1), (ONE, C)))
        if self.nd:
            signals.append(Signal(filtered(-ONE, C, noise), range(1, self.nd + 1), (-ONE, D)))
        if self.nf:
            signals.append(Signal(filtered(-D, CF, driven), range(1, self.nf + 1), to_driven))
        return errors, signals

    def linearised(
        self, theta: FloatArray, y: FloatArray, inputs: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The errors from ``start`` on, and minus their gradient: for ARX, the regressors."""
        errors, signals = self.signals(theta[None], y, inputs)
        columns = [
            np.concatenate([np.zeros(lag), signal.values[0]])[self.start : len(y)]
            for signal in signals
            for lag in signal.lags
        ]
        return errors[0, self.start :], np.column_stack(columns)

    def regressors(self, y: FloatArray, inputs: FloatArray) -> FloatArray:
        """The lagged outputs and inputs of an ARX model."""
        return self.linearised(np.zeros(self.size), y, inputs)[1]
