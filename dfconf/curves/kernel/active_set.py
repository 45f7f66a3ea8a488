"""The lasso by an active set (Osborne, Presnell and Turlach, 2000), for badly scaled rows."""

import numpy as np

from dfconf._runtime import progress
from dfconf._typing import FloatArray


def active_set_lasso(
    design: FloatArray, target: FloatArray, lam: float
) -> tuple[FloatArray, FloatArray]:
    """The minimiser of ``½‖target - design @ coef‖² + lam ‖coef‖₁``, and its residual.

    The rows must come in falling size. A QR factorisation then keeps the digits of each, and gives
    the residual without the cancellation of a subtraction.
    """
    rank, n = design.shape
    coef, signs, residual = np.zeros(n), np.zeros(n), target
    seen: set[bytes] = set()
    with progress(None, "Solving") as advance:
        while (state := signs.astype(np.int8).tobytes()) not in seen:
            seen.add(state)
            pull = np.where(signs == 0, residual @ design, 0.0)
            new, active = np.abs(pull).argmax(), np.flatnonzero(signs)
            if abs(pull[new]) <= lam * (1 + 1e-8):
                break
            signs[new] = np.sign(pull[new])
            if len(active) == rank:
                # The new column takes the place of an old one, and the fit stays.
                step = np.zeros(n)
                step[new] = signs[new]
                blend = _optimum(design[:, active], design[:, new], np.zeros(rank))[0]
                step[active] = -signs[new] * blend
                _move_to_first_zero(coef, signs, step)
            while True:
                active, step = np.flatnonzero(signs), np.zeros(n)
                best, residual = _optimum(design[:, active], target, lam * signs[active])
                if (best * signs[active] >= 0).all():
                    coef[active] = best
                    break
                step[active] = best - coef[active]
                _move_to_first_zero(coef, signs, step)
            advance(1)
    return coef, residual


def _optimum(
    columns: FloatArray, target: FloatArray, penalty: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The coefficients and the residual when the signs are known."""
    from scipy.linalg import qr, solve_triangular

    k = len(penalty)
    if not k:
        return penalty, target
    basis, triangle, order = qr(columns, pivoting=True)
    turned, coef = target @ basis, np.empty(k)
    shrinkage = solve_triangular(triangle[:k], penalty[order], trans="T")
    coef[order] = solve_triangular(triangle[:k], turned[:k] - shrinkage)
    return coef, basis @ np.append(shrinkage, turned[k:])


def _move_to_first_zero(coef: FloatArray, signs: FloatArray, step: FloatArray) -> None:
    shrinking = np.flatnonzero(step * signs < 0)
    if not len(shrinking):
        # Only rounding made the newest column look useful.
        signs[coef == 0] = 0.0
        return
    times = -coef[shrinking] / step[shrinking]
    coef += times.min() * step
    coef[shrinking[times.argmin()]] = signs[shrinking[times.argmin()]] = 0.0
