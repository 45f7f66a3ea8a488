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
from dfconf.timeseries.dynamics.loop import Transfer
from dfconf.timeseries.dynamics.polynomials import ONE, filtered, invertible, monic, product, total
from dfconf.timeseries.dynamics.transient import (
    TransientProjection,
    delayed,
    free_responses,
    predicted_transient,
)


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
    """If ``conditional``, the first rows are initial values; otherwise all starts from rest.

    With ``free_start``, each candidate gets the initial state that suits it best, and an offset
    if there is no constant. Neither is among the parameters.
    """

    constant: bool
    na: int
    nb: tuple[int, ...]
    nk: tuple[int, ...]
    nc: int = 0
    nd: int = 0
    nf: int = 0
    conditional: bool = True
    free_start: bool = False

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
        if self.free_start:
            plant = max([self.na + self.nf, *(lags[-1] for lags in self.input_lags)])
            return max(self.nd + plant - self.nc - self.nf, 0)
        return self.longest_lag if self.conditional else 0

    @property
    def states(self) -> int:
        """The number of initial values that are estimated from the rows after ``start``."""
        return (self.nc + self.nf) * self.free_start

    @property
    def nuisances(self) -> int:
        """The number of all that is estimated besides the parameters."""
        return self.states + (self.free_start and not self.constant)

    def names(self, constant: str, output: str, inputs: Sequence[str]) -> tuple[str, ...]:
        series = zip([output, *inputs], [range(1, self.na + 1), *self.input_lags], strict=True)
        filters = zip("cdf", (self.nc, self.nd, self.nf), strict=True)
        return (
            *([constant] if self.constant else []),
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
        _, A, B, C, D, F = parts = self.polynomials(thetas)
        driven, noise, errors = self._from_rest(parts, y, inputs)
        CF, transient = product(C, F), None
        if self.free_start:
            projection = self._projection(parts, len(y))
            if not self.constant:
                noise -= projection.weights(errors)[:, -1:]
            transient = filtered(D, C, noise)
            errors = projection.residual(errors) * (np.arange(len(y)) >= self.start)
            transient -= errors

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
            slope = filtered(-D, CF, driven)
            if transient is not None:
                slope -= filtered(ONE, F, transient)
            signals.append(Signal(slope, range(1, self.nf + 1), to_driven))
        if self.free_start:
            # The state follows the candidate, so only what it cannot mimic is left of a slope.
            signals = [
                Signal(
                    projection.residual(delayed(values, lag)[:, : len(y)]),
                    range(1),
                    response and (delayed(response[0], lag), response[1]),
                )
                for values, lags, response in signals
                for lag in lags
            ]
            # The perturbed errors may fit a start too. Otherwise short records undercover.
            signals += [Signal(row, range(1), None) for row in projection.basis.transpose(1, 0, 2)]
        return errors, signals

    def offset(self, theta: FloatArray, y: FloatArray, inputs: FloatArray) -> float:
        """What stands in for the constant of a model that has a free start and no constant."""
        if self.nuisances == self.states:
            return 0.0
        parts = self.polynomials(theta[None])
        errors = self._from_rest(parts, y, inputs)[2]
        return float(self._projection(parts, len(y)).weights(errors)[0, -1])

    def predictions(
        self, theta: FloatArray, offset: float, y: FloatArray, inputs: FloatArray
    ) -> FloatArray:
        """One step ahead, from row ``start + states`` on. A free start is learnt on the way."""
        parts = self.polynomials(theta[None])
        parts = parts._replace(constant=parts.constant + offset)
        errors = self._from_rest(parts, y, inputs)[2][0, self.start :]
        if self.states:
            basis = free_responses(product(parts.C, parts.F), len(errors), 0)[0]
            errors = errors - predicted_transient(basis, errors)
        return (y[self.start :] - errors)[self.states :]

    def _from_rest(
        self, parts: Polynomials, y: FloatArray, inputs: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The inputs' part of the output, the noise, and the prediction errors."""
        driven = np.zeros((len(parts.A), len(y)))
        for top, u in zip(parts.B, inputs.T, strict=True):
            driven += filtered(top, parts.F, u)
        noise = filtered(parts.A, ONE, y) - parts.constant - driven
        if self.conditional:
            noise[:, : self.start] = 0.0
        return driven, noise, filtered(parts.D, parts.C, noise)

    def _projection(self, parts: Polynomials, n: int) -> TransientProjection:
        basis = free_responses(product(parts.C, parts.F), n, self.start)
        if not self.constant:
            level = filtered(parts.D, parts.C, np.ones(n)) * (np.arange(n) >= self.start)
            basis = np.concatenate([basis, level[:, None]], axis=1)
        return TransientProjection(basis)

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
        return errors[0, self.start :], np.column_stack(columns[: self.size])

    def regressors(self, y: FloatArray, inputs: FloatArray) -> FloatArray:
        """The lagged outputs and inputs of an ARX model."""
        return self.linearised(np.zeros(self.size), y, inputs)[1]
