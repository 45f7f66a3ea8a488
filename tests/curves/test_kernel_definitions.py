"""Estimates against scikit-learn, and the compiled routines against their definitions."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import kernel_ridge, linear_model, svm

import dfconf as dc
from dfconf.ranks import Draws

KERNEL = dc.kernels.Gaussian(0.5)


def sample(n, seed=0, repeated=False):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 12, n) / 1.2 if repeated else np.sort(rng.uniform(0, 10, n))
    return x * np.sin(x) + rng.laplace(0, 0.5, n), x


@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize("lam", [1e-4, 0.1, 10])
def test_ridge_equals_scikit_learn(lam, repeated):
    y, x = sample(80, repeated=repeated)
    res = dc.KernelRidge(y, x, kernel=KERNEL, lam=lam).fit(rng=0)
    peer = kernel_ridge.KernelRidge(alpha=2 * lam, kernel="rbf", gamma=2).fit(x[:, None], y)
    new = np.linspace(-2, 12, 30)
    assert res.params.to_numpy() == pytest.approx(peer.dual_coef_, rel=1e-6)
    assert res.predict(new).to_numpy() == pytest.approx(peer.predict(new[:, None]), abs=1e-6)


@pytest.mark.parametrize("lam", [0.05, 1, 1000])
@pytest.mark.parametrize("unit", [1, 1e6])
def test_lasso_equals_scikit_learn(lam, unit):
    y, x = sample(20)[0], np.linspace(0, 10, 20)
    res = dc.KernelLasso(unit * y, x, kernel=KERNEL, lam=unit * lam).fit(rng=0)
    peer = linear_model.Lasso(lam / 20, fit_intercept=False, tol=1e-14, max_iter=10**6)
    coef = peer.fit(KERNEL(x), y).coef_
    assert res.params.to_numpy() / unit == pytest.approx(coef, abs=1e-6)
    assert (np.sign(res.params) == np.sign(coef)).all()


@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize(("c", "epsilon"), [(0.5, 0.1), (250, 0.2), (1e4, 0.5), (10, 50)])
def test_svr_equals_scikit_learn(c, epsilon, repeated):
    y, x = sample(50, repeated=repeated)
    res = dc.SVR(y + 100, x, kernel=KERNEL, c=c, epsilon=epsilon).fit(rng=0)
    peer = svm.SVR(C=c / 50, epsilon=epsilon, gamma=2, tol=1e-9).fit(x[:, None], y + 100)
    new = np.linspace(0, 10, 30)
    # libsvm keeps its Gram matrix in single precision.
    assert res.predict(new).to_numpy() == pytest.approx(peer.predict(new[:, None]), abs=1e-3)
    assert repeated or np.flatnonzero(res.params).tolist() == peer.support_.tolist()


def transformations(noise, seed, m, n):
    if noise == "symmetric":
        return [np.diag(signs) for signs in Draws(seed).signs(m, n)]
    return [np.eye(n)[order] for order in Draws(seed).permutations(0, m, n)]


def literal_rank(values, seed):
    tied = np.isclose(values, values[0], rtol=1e-10, atol=1e-18)
    return 1 + np.where(tied, Draws(seed).tie_breaks(len(values)), values < values[0])[1:].sum()


def ridge_value(K, coef, moved, lam=0.3):
    gradient = K @ moved - 2 * lam * K @ coef
    return gradient @ np.linalg.solve(K @ K + 2 * lam * K, gradient)


def tube_value(K, coef, moved):
    sides = (moved > 0.2) * 1.0 - (moved < -0.2)
    return sides @ (K + np.linalg.norm(K, 2) / len(K)) @ sides


METHODS = {
    "ridge": (dc.KernelRidge, {"lam": 0.3}, ridge_value),
    "lasso": (
        dc.KernelLasso,
        {"lam": 0.3},
        lambda K, coef, moved: np.square(0.3 * np.sign(coef) - K @ moved).sum(),
    ),
    "svr": (dc.SVR, {"c": 100, "epsilon": 0.2}, tube_value),
    "dual svr": (
        dc.SVR,
        {"epsilon": 0.2, "statistic": "dual"},
        lambda K, coef, moved: np.square(moved - 0.2 * np.sign(coef)).sum(),
    ),
}


@given(
    st.sampled_from(list(METHODS)),
    st.sampled_from(["symmetric", "exchangeable"]),
    st.sampled_from([3, 7, 70]),
    st.integers(0, 999),
)
def test_ranks_equal_the_definition(method, noise, n, seed):
    model, options, value = METHODS[method]
    rng, x = np.random.default_rng(seed), np.arange(n) * 0.7
    y, K = rng.normal(size=n), KERNEL(x)
    res = model(y, x, kernel=KERNEL, noise=noise, **options).fit(m=40, rng=seed)
    coefs = rng.normal(size=(6, n)) * (rng.random((6, n)) < 0.7) / 3
    group = transformations(noise, seed, 40, n)
    residuals = y - coefs @ K
    if (method, noise) == ("svr", "exchangeable"):
        residuals -= np.median(residuals, axis=1, keepdims=True)
    expected = [
        literal_rank(np.array([value(K, coef, G @ e) for G in group]), seed)
        for coef, e in zip(coefs, residuals, strict=True)
    ]
    assert res.rank(coefs).tolist() == expected
    assert res.rank_function(coefs @ K).tolist() == expected
    assert [res.rank(coef) for coef in coefs] == expected


def test_svr_applies_an_own_group_before_the_tube():
    rng, x, drawn = np.random.default_rng(0), np.arange(9) * 0.7, [np.eye(9)]

    def rotation(rng, n):
        drawn.append(np.linalg.qr(rng.normal(size=(n, n)))[0])
        return drawn[-1]

    y, values = rng.normal(size=9), rng.normal(size=(20, 9))
    res = dc.SVR(y, x, kernel=KERNEL, c=100, epsilon=0.2, noise=rotation).fit(m=40, rng=0)
    expected = [
        literal_rank(np.array([tube_value(KERNEL(x), None, G @ (y - f)) for G in drawn]), 0)
        for f in values
    ]
    assert res.rank_function(values).tolist() == expected


def test_the_ridge_gradient_is_zero_at_the_estimate():
    y, x = sample(30)[0], np.linspace(0, 10, 30)
    res, K = dc.KernelRidge(y, x, kernel=KERNEL, lam=0.3).fit(rng=0), KERNEL(x)
    coef = res.params.to_numpy()
    assert ridge_value(K, coef, y - K @ coef) == pytest.approx(0, abs=1e-16)
    assert res.rank(coef) == 1


@pytest.mark.parametrize("noise", ["symmetric", "exchangeable"])
@pytest.mark.parametrize("bound", [2.2, 4.0, 300.0])
def test_the_band_equals_cvxpy(noise, bound):
    rng, x = np.random.default_rng(1), np.linspace(0, 4, 12)
    y, lam, m = 1.5 * np.sin(x) + 0.2 * rng.normal(size=12), 0.1, 10
    res = dc.KernelRidge(y, x, kernel=KERNEL, lam=lam, noise=noise).fit(m=m, q=2, rng=0)
    new = np.array([0.2, 2.1, 5.0])
    F = np.linalg.cholesky(KERNEL(x))
    features = np.linalg.solve(F, KERNEL(x, new)).T
    features = np.column_stack([features, np.sqrt(1 - np.square(features).sum(axis=1))])
    hessian = F.T @ F + 2 * lam * np.eye(12)
    P = np.linalg.inv(hessian)
    w, direction, ends = cp.Variable(13), cp.Parameter(13), []
    for G in transformations(noise, 0, m, 12)[1:]:
        H, g, g0 = F.T @ G @ F + 2 * lam * np.eye(12), F.T @ G @ y, F.T @ y
        values, vectors = np.linalg.eigh(hessian - H.T @ P @ H)
        root = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T
        gap = cp.sum_squares(root @ w[:12]) - 2 * (g0 - H.T @ P @ g) @ w[:12]
        limits = [gap <= g @ P @ g - g0 @ P @ g0, cp.norm(w) <= bound]
        problem, row = cp.Problem(cp.Maximize(direction @ w), limits), []
        for direction.value in np.vstack([-features, features]):
            row.append(problem.solve(cp.CLARABEL))
        ends.append(row)
    expected = np.sort(ends, axis=0)[-2].reshape(2, -1).T * [-1, 1]
    assert res.band(new, norm_bound=bound).to_numpy() == pytest.approx(expected, rel=1e-5, abs=1e-5)


def test_a_custom_gradient_and_group_reproduce_the_built_in_ones():
    y, x = sample(15)[0], np.linspace(0, 10, 15)
    signs = iter(Draws(3).signs(50, 15)[1:])
    own = dc.PerturbedGradient(
        y,
        x,
        kernel=KERNEL,
        gradient=lambda coef, residuals, K: 0.3 * np.sign(coef) - residuals @ K,
        solve=np.linalg.solve,
        noise=lambda rng, n: np.diag(next(signs)),
    ).fit(m=50, rng=3)
    built_in = dc.KernelLasso(y, x, kernel=KERNEL, lam=0.3).fit(m=50, rng=3)
    coefs = built_in.params.to_numpy() + np.random.default_rng(0).normal(0, 0.3, (30, 15))
    assert own.rank(coefs).tolist() == built_in.rank(coefs).tolist()
    assert len(set(own.rank(coefs))) > 5


def test_a_custom_estimate_is_a_zero_of_the_gradient():
    y, x = sample(15)[0], np.linspace(0, 10, 15)
    own = dc.PerturbedGradient(y, x, kernel=KERNEL, gradient=lambda a, e, K: (e - 0.6 * a) @ K)
    ridge = dc.KernelRidge(y, x, kernel=KERNEL, lam=0.3)
    assert own.fit().params.to_numpy() == pytest.approx(ridge.fit().params, abs=1e-6)


def test_ls_svc_equals_the_definition():
    rng = np.random.default_rng(0)
    y, lam = rng.choice([-1.0, 1.0], 40), 0.05
    X = np.column_stack([np.ones(40), y[:, None] + rng.normal(size=(40, 2))])
    res = dc.LSSVC(y, X, lam=lam).fit(m=60, rng=2)
    rows = np.vstack([np.sqrt(lam) * y[:, None] * X, np.diag([0, 1, 1]) / np.sqrt(2)])
    target = np.r_[np.full(40, np.sqrt(lam)), np.zeros(3)]
    assert res.params.to_numpy() == pytest.approx(np.linalg.lstsq(rows, target, rcond=None)[0])
    thetas = res.params.to_numpy() + rng.normal(0, 0.08, (25, 3))
    signs = np.column_stack([Draws(2).signs(60, 40), np.ones((60, 3))])
    sums = [signs * (target - rows @ theta) @ np.linalg.qr(rows)[0] for theta in thetas]
    expected = [literal_rank(np.square(s).sum(axis=1), 2) for s in sums]
    assert res.rank(thetas).tolist() == res.rank_function(thetas @ X.T).tolist() == expected
    assert res.outer_ellipsoid().contains(thetas[res.contains(thetas)]).all()
