"""What an unknown initial state adds to the prediction errors of a linear system.

Whatever went before the record, its effect on the errors is ``T / (C F)`` applied to an impulse,
for some polynomial T. The first terms of T only touch the first rows, which are set aside. The
other ``nc + nf`` enter linearly, so each candidate gets its own by least squares.
"""

from __future__ import annotations

import numpy as np

from dfconf._typing import FloatArray
from dfconf.timeseries.dynamics.polynomials import ONE, filtered

# After this many rows, predictions keep the state that they have learnt.
_LEARNING_ROWS = 1000


def delayed(rows: FloatArray, lag: int) -> FloatArray:
    return np.column_stack([np.zeros((len(rows), lag)), rows])


def free_responses(poles: FloatArray, n: int, start: int) -> FloatArray:
    """For each row of ``poles``, a basis of its free responses from ``start`` on, as rows."""
    # The floor keeps a dying response out of the denormal numbers, which are slow.
    response = filtered(ONE, poles, (np.arange(n) == 0) + 1e-100)
    basis = np.zeros((len(poles), poles.shape[1] - 1, n))
    for j in range(basis.shape[1]):
        basis[:, j] = delayed(response, start + j)[:, :n]
    return basis


class TransientProjection:
    """Least squares on each candidate's own ``basis``, of the shape (candidates, terms, rows)."""

    def __init__(self, basis: FloatArray) -> None:
        self.basis = basis = np.nan_to_num(basis, posinf=0.0, neginf=0.0).clip(-1e100, 1e100)
        lengths = np.linalg.norm(basis, axis=2, keepdims=True) + 1e-100
        unit = basis / lengths
        # An integrator's free response repeats the offset.
        inverse = np.linalg.pinv(unit @ unit.transpose(0, 2, 1), 1e-13, hermitian=True)
        self._solver = inverse @ unit / lengths

    def weights(self, values: FloatArray) -> FloatArray:
        return (self._solver @ values[:, :, None])[:, :, 0]

    def residual(self, values: FloatArray) -> FloatArray:
        # The second pass removes what rounding left of a large offset.
        for _ in range(2):
            values = values - (self.weights(values)[:, None] @ self.basis)[:, 0]
        return values


def predicted_transient(basis: FloatArray, errors: FloatArray) -> FloatArray:
    """Each row's transient, from the earlier rows alone. The first ``len(basis)`` rows get 0."""
    terms, n = basis.shape
    transient = np.zeros(n)
    if 0 < terms < n:
        head = basis[:, : min(n - 1, _LEARNING_ROWS)].T
        grams = np.cumsum(head[:, :, None] * head[:, None], axis=0)[terms - 1 :]
        sums = np.cumsum(head * errors[: len(head), None], axis=0)[terms - 1 :]
        states = (np.linalg.pinv(grams, hermitian=True) @ sums[:, :, None])[:, :, 0]
        latest = np.minimum(np.arange(n - terms), len(states) - 1)
        transient[terms:] = (states[latest] * basis.T[terms:]).sum(axis=1)
    return transient
