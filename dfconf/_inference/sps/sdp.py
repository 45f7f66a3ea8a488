"""The outer radius by the semidefinite program of Csáji, Campi and Weyer, as a reference."""

import warnings

import numpy as np

from dfconf._runtime import progress
from dfconf._typing import BoolArray, FloatArray


def squared_radii_by_sdp(
    matrices: FloatArray, vectors: FloatArray, bounded: BoolArray
) -> FloatArray:
    """The largest ``|z|²`` with ``|z| <= |g_i - M_i z|``, for each i whose set is bounded."""
    import cvxpy as cp

    d = matrices.shape[1]
    quadric = cp.Parameter((d + 1, d + 1), symmetric=True)
    ball = cp.Parameter((d + 1, d + 1), symmetric=True)
    multiplier, radius = cp.Variable(nonneg=True), cp.Variable()
    corner = np.diag([0.0] * d + [1.0])
    problem = cp.Problem(cp.Minimize(radius), [multiplier * quadric - ball + radius * corner >> 0])

    radii = np.where(bounded, 0.0, np.inf)
    todo = np.flatnonzero(bounded & vectors.any(axis=1))
    with progress(len(todo), "Semidefinite programs") as advance, warnings.catch_warnings():
        # The tolerances below are tighter than the solver always reaches.
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        for i in todo:
            # A change of variables gives the solver numbers near 1, however long the set is.
            factor = np.linalg.cholesky(np.eye(d) - matrices[i].T @ matrices[i])
            inverse = np.linalg.inv(factor)
            linear = inverse @ matrices[i].T @ vectors[i]
            size = linear @ linear + vectors[i] @ vectors[i]
            stretch = np.linalg.norm(inverse, 2) ** 2
            column = linear[:, None] / np.sqrt(size)
            constant = np.array([[-vectors[i] @ vectors[i] / size]])
            quadric.value = np.block([[np.eye(d), column], [column.T, constant]])
            ball.value = np.pad(inverse @ inverse.T / stretch, (0, 1))
            problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)
            if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
                raise RuntimeError(
                    f"cvxpy ended with the status {problem.status!r}. Use solver='eigen'."
                )
            radii[i] = problem.value * size * stretch
            advance(1)
    return radii
