"""Point estimates that have no closed form. The solver always gets a problem without units."""

from collections.abc import Callable
from typing import Any
from warnings import catch_warnings, filterwarnings

import numpy as np

from dfconf._checks import float_array
from dfconf._runtime import interruptible
from dfconf._typing import FloatArray
from dfconf.exceptions import ConvergenceWarning, InputError, warn
from dfconf.rkhs.gram import Gram


def lasso(gram: Gram, y: FloatArray, lam: float) -> FloatArray:
    """Minimise ``½‖y - Kα‖² + lam ‖α‖₁``."""
    import cvxpy as cp

    if np.abs(gram.values(y)).max() <= lam:
        return np.zeros(len(y))
    unit, size = np.abs(y).max(), np.square(gram.factor).sum(axis=1).max()
    basis, penalty = gram.factor / gram.singular, lam / unit / size
    coef = cp.Variable(len(y))
    misfit = (y / unit) @ basis - (basis * gram.singular**2 / size).T @ coef
    _solve(cp.Problem(cp.Minimize(cp.sum_squares(misfit) / 2 + penalty * cp.norm1(coef))))
    found = coef.value * unit / size
    # An interior-point method leaves no exact zeros, and the statistic reads the signs. Of a
    # coefficient and the slack in its optimality condition, one is zero.
    slack = 1 - np.sign(found) * gram.values(y - gram.values(found)) / lam
    return np.where(np.abs(found) / np.abs(found).max() > np.maximum(slack, 1e-9), found, 0.0)


def support_vectors(
    gram: Gram, y: FloatArray, cap: float, epsilon: float
) -> tuple[FloatArray, float]:
    """The dual solution of ε-SVR, whose coefficients lie within ±``cap``, and the intercept."""
    import cvxpy as cp

    if np.ptp(y) <= 2 * epsilon:
        return np.zeros(len(y)), float(y.min() + y.max()) / 2
    unit = np.ptp(y)
    scale = min(cap, unit / np.square(gram.factor).sum(axis=1).max())
    coef = cp.Variable(len(y))
    energy = cp.sum_squares(np.sqrt(scale / unit) * gram.factor.T @ coef) / 2
    gain = (y - np.median(y)) / unit @ coef - epsilon / unit * cp.norm1(coef)
    balanced = cp.sum(coef) == 0
    _solve(cp.Problem(cp.Minimize(energy - gain), [cp.abs(coef) <= cap / scale, balanced]))
    found = coef.value * scale
    residuals = y - gram.values(found)
    inside = epsilon - np.abs(residuals - np.median(y) - unit * balanced.dual_value)
    found[np.abs(found) / scale <= np.maximum(inside / unit, 1e-9)] = 0.0
    # Given the coefficients the loss is piecewise linear in the intercept, and least at a median.
    return found, float(np.median([residuals - epsilon, residuals + epsilon]))


def stationary(gradient: Callable, gram: Gram, y: FloatArray) -> FloatArray:
    """Coefficients at which a user's gradient is shortest."""
    from scipy.optimize import least_squares

    def observed(coef: FloatArray) -> FloatArray:
        raw = gradient(coef.copy(), (y - gram.matrix @ coef)[None], gram.matrix)
        return float_array("What gradient returns", raw).ravel()

    start = gram.smooth(y, 0.1 * np.square(gram.factor).sum(axis=1).mean())
    found = least_squares(observed, start, max_nfev=200)
    if not found.success:
        warn("The gradient did not reach zero. Pass solve= for the estimate.", ConvergenceWarning)
    return found.x


def _solve(problem: Any) -> None:
    import cvxpy as cp

    try:
        with catch_warnings():
            # "Inaccurate" then means the solver's usual tolerance rather than this tight one.
            filterwarnings("ignore", "Solution may be inaccurate")
            tight = {"tol_gap_abs": 1e-13, "tol_gap_rel": 1e-13, "tol_feas": 1e-12}
            interruptible(lambda: problem.solve(cp.CLARABEL, **tight), "Solving")
    except cp.SolverError as error:
        failure = str(error)
    else:
        failure = "" if problem.status in cp.settings.SOLUTION_PRESENT else problem.status
    if failure:
        raise InputError(
            f"The solver found no estimate ({failure}). Standardize the inputs, or use a stronger "
            "penalty."
        )
    if problem.status == cp.USER_LIMIT:
        warn("The solver stopped early, so the estimate is rough.", ConvergenceWarning)
