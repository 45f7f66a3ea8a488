"""Quantile regression on many subsets of the rows at once.

One interior-point method runs on all the subsets together. Rows far from the full fit keep the
sign of their residual, which is checked afterwards. Both ideas are Portnoy and Koenker's (1997).
"""

from __future__ import annotations

import numpy as np

from dfconf._typing import BoolArray, FloatArray

# In units of the typical residual.
TOLERANCE = 1e-4
_MOST_STEPS = 40


class SubsetFits:
    """Each subset's coefficients for the ``residuals`` of the full fit, in the ``basis``.

    The basis is orthonormal, and the residuals are of about the size 1.
    """

    def __init__(self, basis: FloatArray, residuals: FloatArray, quantile: float) -> None:
        n, d = basis.shape
        distances = np.abs(residuals) / (np.linalg.norm(basis, axis=1) + 1e-300)
        self.order = np.argsort(distances, kind="stable")
        self.basis, self.residuals = basis[self.order], residuals[self.order]
        self.quantile, ties = quantile, int((np.abs(residuals) < TOLERANCE).sum())
        # A half's fit passes about as many rows as the root here.
        self.near = min(n, ties + int(6 * np.sqrt(n * d * quantile * (1 - quantile))) + 4 * d)

    def __call__(self, members: BoolArray) -> FloatArray:
        """A row of coefficients for each row of the mask; NaN if the method did not converge."""
        members, near, (n, d) = members[:, self.order], self.near, self.basis.shape
        found, left = np.zeros((len(members), d)), np.arange(len(members))
        while len(left):
            far, signs = members[left, near:], np.sign(self.residuals[near:])
            pull = far.astype(float) @ (self.basis[near:] * (self.quantile - (signs < 0))[:, None])
            found[left], solved = self._solve(members[left, :near], pull)
            if near == n:
                found[left[~solved]] = np.nan
                break
            passed = found[left] @ (self.basis[near:].T / self.residuals[near:]) > 1
            left, near = left[~solved | (passed & far).any(axis=1)], min(n, 3 * near)
        return found

    def _solve(self, members: BoolArray, pull: FloatArray) -> tuple[FloatArray, BoolArray]:
        """Mehrotra's predictor-corrector steps, on each subset's own rows padded with zeros.

        The dual variables ``a`` and ``b = 1 - a`` go with the negative and positive parts of the
        residuals. ``pull`` is the gradient from the rows that were set aside.
        """
        rows = np.argsort(~members, axis=1, kind="stable")[:, : max(members.sum(axis=1).max(), 1)]
        used = np.take_along_axis(members, rows, axis=1)
        x, y = self.basis[rows] * used[:, :, None], self.residuals[rows] * used
        across = np.ascontiguousarray(x.swapaxes(1, 2))
        target = (1 - self.quantile) * across.sum(axis=2) - pull
        a, start = np.full(y.shape, 1 - self.quantile), np.abs(y).mean() / 4 + TOLERANCE
        below, above = np.maximum(-y, 0) + start, np.maximum(y, 0) + start
        b, fits, ridge = 1 - a, np.zeros(pull.shape), np.eye(pull.shape[1])
        for _ in range(_MOST_STEPS):
            missed = (across @ a[:, :, None])[:, :, 0] - target
            gap = np.einsum("hn,hn->h", a, below) + np.einsum("hn,hn->h", b, above)
            solved = (gap < TOLERANCE) & (np.abs(missed).max(axis=1) < 1e-6)
            lost = np.abs(fits).max(axis=1) > 1e3 * len(self.basis) if pull.any() else False
            if not (moving := ~(solved | lost)[:, None]).any():
                break
            over_a, over_b = 1 / a, 1 / b
            ratio_a, ratio_b = below * over_a, above * over_b
            weights = 1 / (ratio_a + ratio_b)
            grams = (across * weights[:, None]) @ x
            sizes = np.einsum("hii->h", grams)[:, None, None]
            inverse = np.linalg.inv(grams + (1e-14 * sizes + 1e-30) * ridge)
            aim_a, aim_b = -below, -above
            for corrected in (False, True):
                rest = aim_a - aim_b
                step = inverse @ (across @ (weights * rest)[:, :, None] + missed[:, :, None])
                change = weights * (rest - (step.swapaxes(1, 2) @ across)[:, 0])
                to_below, to_above = aim_a - ratio_a * change, aim_b + ratio_b * change
                primal = _step_length(change * over_a, -change * over_b)
                dual = _step_length(to_below / below, to_above / above)
                if not corrected:
                    left = gap * (1 - np.minimum(primal, dual)[:, 0]) ** 2
                    centre = left[:, None] / (2 * y.shape[1])
                    aim_a = (centre - change * to_below) * over_a - below
                    aim_b = (centre + change * to_above) * over_b - above
            primal, dual = primal * moving, dual * moving
            a += primal * change
            b -= primal * change
            below += dual * to_below
            above += dual * to_above
            fits += dual * step[:, :, 0]
        return fits, solved


def _step_length(first: FloatArray, second: FloatArray) -> FloatArray:
    """The longest step, up to 1, at which variables with these relative changes stay positive."""
    fall = -np.minimum(first.min(axis=1), second.min(axis=1))
    return (0.995 / np.maximum(fall, 0.995))[:, None]
