"""Point estimates that have no closed form. The solver always gets a problem without units."""

from collections.abc import Callable
from functools import partial
from threading import Event
from typing import Any
from warnings import catch_warnings, filterwarnings

import numpy as np

from dfconf._checks import float_array
from dfconf._runtime import interruptible
from dfconf._typing import FloatArray
from dfconf.curves.kernel.active_set import active_set_lasso
from dfconf.curves.kernel.gram import Gram
from dfconf.exceptions import ConvergenceWarning, InputError, warn

# The duality gap, as a share of the objective, at which an answer is final, or is still usable.
_SOLVED, _USABLE = 1e-6, 1e-2
_STANDARDIZE = "Write standardize(x) in the formula"


def lasso(gram: Gram, y: FloatArray, lam: float, intercept: bool) -> FloatArray:
    """Minimise ``½‖y - b - Kα‖² + lam ‖α‖₁``, where b is 0 without an intercept."""
    space, y = gram.space(intercept), y - intercept * y.mean()
    if gram.dropped**2 * np.linalg.norm(y) > 10 * lam:
        raise _lost(gram, "lam is lost in its rounding", "raise lam")
    design = (space.sections * space.singular).T
    target = y @ space.factor / space.singular
    if np.abs(target @ design).max() <= lam:
        return np.zeros(len(y))

    def shortfall(coef: FloatArray, dual: FloatArray) -> float:
        dual = dual / max(1.0, np.abs(dual @ design).max() / lam)
        value = np.square(target - design @ coef).sum() / 2 + lam * np.abs(coef).sum()
        unfitted = max(y @ y - target @ target, 0.0) / 2
        return float((value - dual @ (target - dual / 2)) / (value + unfitted))

    size = np.square(gram.factor).sum(axis=1).max()
    found = _interior_lasso(design, target, lam, np.abs(y).max(), size)
    if found is not None and shortfall(found, target - design @ found) <= _SOLVED:
        return _checked(gram, y, found, 0.0)
    found, dual = active_set_lasso(design, target, lam)
    return _checked(gram, y, found, shortfall(found, dual))


def _interior_lasso(
    design: FloatArray, target: FloatArray, lam: float, unit: float, size: float
) -> FloatArray | None:
    import cvxpy as cp

    coef = cp.Variable(design.shape[1])
    misfit = cp.sum_squares(target / unit - design / size @ coef) / 2
    if not _solve(cp.Problem(cp.Minimize(misfit + lam / unit / size * cp.norm1(coef)))):
        return None
    found = coef.value * unit / size
    # An interior-point method leaves no exact zeros, and the statistic reads the signs. Of a
    # coefficient and the slack in its optimality condition, one is zero.
    slack = 1 - np.sign(found) * ((target - design @ found) @ design) / lam
    return np.where(np.abs(found) > np.abs(found).max() * np.maximum(slack, 1e-9), found, 0.0)


def support_vectors(
    gram: Gram, y: FloatArray, cap: float, epsilon: float
) -> tuple[FloatArray, float]:
    """The dual solution of ε-SVR, whose coefficients lie within ±``cap``, and the intercept."""
    if np.ptp(y) <= 2 * epsilon:
        return np.zeros(len(y)), float(y.min() + y.max()) / 2
    middle = float(np.median(y))
    y = y - middle
    best: FloatArray = np.zeros(len(y))
    level, least = 0.0, np.inf
    for solver in (_dual_svr, _primal_svr):
        if least <= _SOLVED or (coef := solver(gram, y, cap, epsilon)) is None:
            continue
        residuals, energy = y - gram.values(coef), np.square(coef @ gram.factor).sum() / 2
        # The loss is piecewise linear in the intercept, and least at a median.
        intercept = float(np.median([residuals - epsilon, residuals + epsilon]))
        value = energy + cap * np.maximum(np.abs(residuals - intercept) - epsilon, 0).sum()
        floor = (y - intercept) @ coef - epsilon * np.abs(coef).sum() - energy
        if (gap := abs(value - floor) / value) < least:
            best, level, least = coef, intercept, gap
    return _checked(gram, y, best, least), middle + level


def _dual_svr(gram: Gram, y: FloatArray, cap: float, epsilon: float) -> FloatArray | None:
    import cvxpy as cp

    unit = np.ptp(y)
    scale = min(cap, unit / np.square(gram.factor).sum(axis=1).max())
    coef = cp.Variable(len(y))
    energy = cp.sum_squares(np.sqrt(scale / unit) * gram.factor.T @ coef) / 2
    gain = y / unit @ coef - epsilon / unit * cp.norm1(coef)
    balanced = cp.sum(coef) == 0
    if not _solve(cp.Problem(cp.Minimize(energy - gain), [cp.abs(coef) <= cap / scale, balanced])):
        return None
    found = coef.value * scale
    inside = epsilon - np.abs(y - gram.values(found) - unit * balanced.dual_value)
    return np.where(np.abs(found) / scale > np.maximum(inside / unit, 1e-9), found, 0.0)


def _primal_svr(gram: Gram, y: FloatArray, cap: float, epsilon: float) -> FloatArray | None:
    """For a large K, where the dual's terms cancel. Each weight gets a scale of its own."""
    import cvxpy as cp

    space, unit = gram.centred, np.ptp(y)
    scales = np.minimum(unit / space.singular, np.sqrt(cap * unit))
    weights, loss = cp.Variable(space.rank), cp.Variable(len(y), nonneg=True)
    misfit = y / unit - space.factor * (scales / unit) @ weights - cp.Variable()
    sides = [misfit <= epsilon / unit + loss, -misfit <= epsilon / unit + loss]
    energy = cp.sum_squares(cp.multiply(scales / np.sqrt(cap * unit), weights)) / 2
    if not _solve(cp.Problem(cp.Minimize(energy + cp.sum(loss)), sides)):
        return None
    coef = cap * (sides[0].dual_value - sides[1].dual_value)
    coef[epsilon / unit - np.abs(misfit.value) > 1e-6 + np.abs(coef) / cap] = 0.0
    # K magnifies the multipliers' error. Those on the tube's edge move until the weights agree.
    give = np.abs(coef) * np.maximum(1 - np.abs(coef) / cap, 1e-9)
    rows = np.vstack([np.full(len(y), len(y) ** -0.5), (space.factor / space.singular).T])
    wanted = np.append(0.0, scales * weights.value / space.singular)
    strong = np.append(True, space.singular**2 * cap > 1e-2 * unit)
    for _ in range(3):
        error = (wanted - rows @ coef)[strong]
        coef += give**0.5 * np.linalg.lstsq(rows[strong] * give**0.5, error, rcond=None)[0]
    return coef


def _checked(gram: Gram, y: FloatArray, coef: FloatArray, gap: float) -> FloatArray:
    if not gap <= _USABLE or gram.rounding(coef) > _USABLE * (y.std() or np.abs(y).max()):
        raise _lost(gram, "the estimate is lost in its rounding", "use a stronger penalty")
    if gap > _USABLE / 10:
        warn(
            f"The objective may be {gap:.1%} above its minimum. {_STANDARDIZE}.", ConvergenceWarning
        )
    return coef


def _lost(gram: Gram, what: str, remedy: str) -> InputError:
    return InputError(
        f"The Gram matrix has the size {gram.singular[0] ** 2:.3g}, and {what}. {_STANDARDIZE}, "
        f"or {remedy}."
    )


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


def _solve(problem: Any) -> bool:
    """Whether there is an answer. The caller judges it by its duality gap."""
    import cvxpy as cp

    data, chain, inverse = problem.get_problem_data(cp.CLARABEL, solver_opts={})
    solution = interruptible(partial(_clarabel, data), "Solving")
    try:
        with catch_warnings():
            # "Inaccurate" then means the solver's usual tolerance rather than our tight one.
            filterwarnings("ignore", "Solution may be inaccurate")
            problem.unpack_results(solution, chain, inverse)
    except cp.SolverError:
        return False
    return problem.status in cp.settings.SOLUTION_PRESENT


def _clarabel(data: dict[str, Any], stop: Event) -> Any:
    """Solve a quadratic program. Clarabel is called directly, as cvxpy offers no way to stop it."""
    import clarabel
    from scipy.sparse import triu

    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = 1e-13
    settings.tol_feas = 1e-12
    cones = [clarabel.ZeroConeT(data["dims"].zero), clarabel.NonnegativeConeT(data["dims"].nonneg)]
    solver = clarabel.DefaultSolver(
        triu(data["P"], format="csc"), data["c"], data["A"], data["b"], cones, settings
    )
    solver.set_termination_callback(lambda info: stop.is_set())
    return solver.solve()
