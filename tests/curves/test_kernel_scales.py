"""Inputs at every offset and scale: the answer is right, or refused with its cause."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import linprog

import dfconf as dc
from dfconf.curves.kernel.gram import Gram
from dfconf.kernels import low_rank_factor
from dfconf.kernels.named import NAMED

pytestmark = pytest.mark.filterwarnings("ignore::dfconf.DfconfWarning")
PLACES = [(0, 1e-3), (0, 1), (0, 1e6), (1, 1e-3), (3, 2), (400, 100), (1e3, 1), (1e6, 1e-3)]
PLACES += [(1e6, 1e6)]
every_kernel = pytest.mark.parametrize("kind", NAMED.values())


def accepted(kind, model, **options):
    """(kernel, x, y, fit) wherever the fit is not refused."""
    fits, options = [], options | ({"c": 100, "epsilon": 0.1} if model is dc.SVR else {"lam": 0.1})
    for offset, scale in PLACES:
        rng = np.random.default_rng(0)
        unit = rng.random(25)
        x, y = offset + scale * unit, 3 + np.sin(5 * unit) + 0.2 * rng.normal(size=25)
        try:
            res = model(y, x, kernel=kind(), **options).fit(m=20, rng=0)
        except dc.InputError as error:
            assert "standardize" in str(error) and (offset > 1 or scale > 1)
            assert kind.__name__ in ("Linear", "Polynomial", "Exponential") or "constant" in str(
                error
            )
        else:
            fits.append((res.kernel, x, y, res))
    return fits


@every_kernel
@pytest.mark.parametrize("intercept", [False, True])
def test_ridge_solves_its_equations(kind, intercept):
    for kernel, x, y, res in accepted(kind, dc.KernelRidge, intercept=intercept):
        fitted = res.intercept + kernel(x) @ res.params.to_numpy()
        assert y - fitted == pytest.approx(0.2 * res.params.to_numpy(), abs=0.01)
        assert res.predict(x).to_numpy() == pytest.approx(fitted, abs=0.01)


@every_kernel
@pytest.mark.parametrize("intercept", [False, True])
def test_no_plain_fit_beats_the_lasso(kind, intercept):
    for kernel, x, y, res in accepted(kind, dc.KernelLasso, intercept=intercept):
        K, value = kernel(x), np.square(res.resid).sum() / 2 + 0.1 * abs(res.params).sum()
        columns, target = K - intercept * K.mean(axis=0), y - intercept * y.mean()
        for cut in 10.0 ** -np.arange(0.5, 12):
            coef = np.linalg.lstsq(columns, target, rcond=cut)[0]
            rival = np.square(target - columns @ coef).sum() / 2 + 0.1 * abs(coef).sum()
            # A rival whose terms cancel has fitted the rounding errors of K.
            assert value <= 1.001 * rival or 1e-16 * (abs(K) @ abs(coef)).max() > 1e-3


@every_kernel
def test_svr_meets_its_dual_bound(kind):
    for _, x, y, res in accepted(kind, dc.SVR):
        coef, values = res.params.to_numpy(), res.predict(x).to_numpy()
        assert abs(coef).max() <= 4.001 and abs(coef.sum()) < 1e-6
        loss = 4 * np.maximum(abs(y - values) - 0.1, 0).sum()
        assert loss == pytest.approx((y - values) @ coef - 0.1 * abs(coef).sum(), rel=0.02)


def test_the_optimum_on_engel():
    data, kernel = sm.datasets.engel.load_pandas().data, dc.kernels.Polynomial()
    powers, y = np.vander(data.income / 1000, 3), data.foodexp.to_numpy()
    least = np.square(y - powers @ np.linalg.lstsq(powers, y, rcond=None)[0]).mean()
    res = dc.kernel_lasso("foodexp ~ income", data, kernel=kernel, lam=1).fit(m=20)
    assert np.square(res.resid).mean() == pytest.approx(least, rel=1e-4)
    assert np.count_nonzero(res.params) == 3
    # With such inputs the penalty is slight, and SVR is a median regression.
    signs = linprog(-y, A_eq=powers.T, b_eq=np.zeros(3), bounds=(-1, 1))
    res = dc.svr("foodexp ~ income", data, kernel=kernel, c=100, epsilon=0.1).fit(m=20)
    assert abs(res.resid).sum() == pytest.approx(-signs.fun, rel=1e-3)


def quadratic(X, Y):
    return (X @ Y.T + 1) ** 2


def holds(res, x, truth, bound):
    band = res.band(x, norm_bound=bound)
    return ((band.lower <= truth) & (truth <= band.upper)).all()


@pytest.mark.parametrize("kernel", [dc.kernels.Polynomial(), quadratic])
def test_the_band_holds_a_constant_that_the_gram_matrix_barely_shows(kernel):
    rng = np.random.default_rng(0)
    for seed in range(40):
        x = rng.uniform(400, 500, 30)
        res = dc.KernelRidge(100 + 0.1 * rng.normal(size=30), x, kernel=kernel, lam=0.1).fit(
            m=20, rng=seed
        )
        assert holds(res, x, 100, 105) or not res.contains_function(100)


@every_kernel
@pytest.mark.parametrize("intercept", [False, True])
def test_the_band_holds_each_member_of_the_set(kind, intercept):
    rng, members = np.random.default_rng(1), 0
    for kernel, x, _, _ in accepted(kind, dc.KernelRidge, intercept=intercept):
        # A kernel function far from the inputs is what their Gram matrix shows least.
        for center in (0.0, x[0], x[0] + 3 * np.ptp(x)):
            with np.errstate(over="ignore"):
                truth = 100 * kernel(x, [center])[:, 0] / np.sqrt(kernel([center])[0, 0] or 1)
            y = truth + 7 * intercept + 0.01 * rng.normal(size=25)
            res = dc.KernelRidge(y, x, kernel=kernel, lam=0.1, intercept=intercept).fit(m=20, rng=0)
            if res.contains_function(truth + 7 * intercept):
                members += 1
                assert holds(res, x, truth + 7 * intercept, 100.001)
    assert members >= 8


def test_the_band_holds_a_constant_that_the_factor_drops():
    """Without room for what is dropped, some of these bands miss."""
    rng, members = np.random.default_rng(0), 0
    for seed in range(20):
        x = rng.uniform(1000, 2000, 30)
        y = 100 + 0.1 * rng.normal(size=30)
        res = dc.KernelRidge(y, x, kernel=quadratic, lam=30).fit(m=20, rng=seed)
        if res.contains_function(100):
            members += 1
            assert holds(res, x, 100, 105)
    assert members >= 15


@pytest.mark.parametrize("intercept", [False, True])
def test_a_coarse_factor_knows_what_it_drops(intercept, monkeypatch):
    """With a loose tolerance what is dropped is far above rounding, and can be computed."""
    monkeypatch.setattr(
        "dfconf.curves.kernel.gram.low_rank_factor", partial(low_rank_factor, tol=1e-2)
    )
    rng, x, kernel = np.random.default_rng(0), np.linspace(0, 3, 30), dc.kernels.Gaussian(1.0)
    gram, members, lost = Gram(kernel, x[:, None], 30), 0, 0
    squares, directions = np.linalg.eigh(kernel(x) - gram.factor @ gram.factor.T)
    assert 0.01 < np.sqrt(squares[-1]) <= gram.space(intercept).dropped < 3 * np.sqrt(squares[-1])
    # These are the values of the function of norm 10 of which the factor misses most.
    truth = 10 * np.sqrt(squares[-1]) * directions[:, -1]
    for seed in range(20):
        y = truth + 0.01 * rng.normal(size=30)
        res = dc.KernelRidge(y, x, kernel=kernel, lam=0.1, intercept=intercept).fit(m=20, rng=seed)
        if res.contains_function(truth):
            members += 1
            assert holds(res, x, truth, 10)
        # Its weights are 0, which must be in the ellipsoid of each perturbation that accepts it.
        sets, accepting = res._norm_band.ellipsoids[0], 20 - res.rank_function(truth)
        u = -sets._weights @ sets._axes
        forms = (sets._a * u**2 - 2 * sets._b * u).sum(axis=1)
        assert (forms <= sets._widened(10)).sum() >= accepting
        lost += (forms <= sets._c).sum() < accepting
    assert lost >= 10
    assert members >= 15
