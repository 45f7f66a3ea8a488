"""The unpenalised intercept of kernel ridge and the kernel lasso."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.linear_model import Lasso

import dfconf as dc
from dfconf.ranks import Draws

KERNEL = dc.kernels.Gaussian(0.5)
X = np.linspace(0, 4, 12)
Y = 5 + 1.5 * np.sin(X) + 0.2 * np.random.default_rng(1).normal(size=12)
both_models = pytest.mark.parametrize("model", [dc.KernelRidge, dc.KernelLasso])


def fit(model, y=Y, m=40, **options):
    return model(y, X, kernel=KERNEL, lam=0.1, intercept=True, **options).fit(m=m, q=2, rng=0)


def test_the_estimates_equal_their_definitions():
    K, ones = KERNEL(X), np.ones((12, 1))
    solved = np.linalg.solve(np.block([[K + 0.2 * np.eye(12), ones], [ones.T, 0]]), [*Y, 0])
    ridge, lasso = fit(dc.KernelRidge), fit(dc.KernelLasso)
    assert [*ridge.params, ridge.intercept] == pytest.approx(solved)
    peer = Lasso(0.1 / 12, tol=1e-14, max_iter=10**6).fit(K, Y)
    assert [*lasso.params, lasso.intercept] == pytest.approx(
        [*peer.coef_, peer.intercept_], abs=1e-6
    )


@both_models
def test_ranks_equal_the_definition(model):
    res, K, rng = fit(model), KERNEL(X), np.random.default_rng(0)
    F = np.linalg.cholesky(K)
    D, penalty = np.c_[F, np.ones(12)], np.diag([0.2] * 12 + [0])
    for coef in res.params.to_numpy() + rng.normal(0, 0.15, (20, 12)):
        moved = Draws(0).signs(40, 12) * (Y - res.intercept - K @ coef)
        values = np.square(moved @ K - 0.1 * np.sign(coef)).sum(axis=1) + moved.sum(axis=1) ** 2
        if model is dc.KernelRidge:
            gradients = moved @ D - penalty @ [*coef @ F, 0]
            values = (gradients @ np.linalg.inv(D.T @ D + penalty) * gradients).sum(axis=1)
        rank = 1 + (values < values[0]).sum()
        assert res.rank(coef, intercept=res.intercept) == rank
        assert res.pvalue(coef, intercept=res.intercept) == (values >= values[0]).mean()
        assert res.contains(coef, intercept=res.intercept) == ((values > values[0]).sum() >= 2)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_the_band_equals_cvxpy():
    new, F = np.array([0.2, 2.1, 5.0]), np.linalg.cholesky(KERNEL(X))
    features = np.linalg.solve(F, KERNEL(X, new)).T
    features = np.c_[features, np.ones(3), np.sqrt(1 - np.square(features).sum(axis=1))]
    D, penalty = np.c_[F, np.ones(12)], np.diag([0.2] * 12 + [0])
    P, w, direction, ends = np.linalg.inv(D.T @ D + penalty), cp.Variable(14), cp.Parameter(14), []
    # The quadratic is written about the estimate, or the solver can fail on its large terms.
    estimate = P @ (Y @ D)
    step = w[:13] - estimate
    for signs in Draws(0).signs(8, 12)[1:]:
        H = D.T * signs @ D + penalty
        g = signs * Y @ D - H @ estimate
        values, vectors = np.linalg.eigh(D.T @ D + penalty - H.T @ P @ H)
        root = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T
        gap = cp.sum_squares(root @ step) + 2 * (H.T @ P @ g) @ step
        limits = [gap <= g @ P @ g, cp.norm(w[[*range(12), 13]]) <= 3]
        problem, row = cp.Problem(cp.Maximize(direction @ w), limits), []
        for direction.value in np.vstack([-features, features]):
            row.append(problem.solve(cp.CLARABEL))
        ends.append(row)
    expected = np.sort(ends, axis=0)[-2].reshape(2, -1).T * [-1, 1]
    band = fit(dc.KernelRidge, m=8).band(new, norm_bound=3)
    assert band.to_numpy() == pytest.approx(expected, abs=1e-4)


@both_models
def test_a_constant_shifts_everything_and_is_saved(model, tmp_path):
    res, new = fit(model), np.linspace(-1, 5, 9)
    fit(model, Y + 1e6).save(tmp_path / "fit")
    moved = dc.load(tmp_path / "fit")
    assert moved.predict(new).to_numpy() - 1e6 == pytest.approx(res.predict(new), abs=1e-6)
    curves = 5 + np.outer([1, 1.3, 1.6, 2], np.sin(X))
    assert moved.rank_function(curves + 1e6).tolist() == res.rank_function(curves).tolist()
    assert "Intercept" in str(moved.summary())
    if model is dc.KernelRidge:
        shift = moved.band(new, norm_bound=3) - res.band(new, norm_bound=3)
        assert shift.to_numpy() == pytest.approx(1e6, abs=1e-6)


@both_models
@pytest.mark.parametrize("n", [6, 60])
@pytest.mark.filterwarnings("ignore::dfconf.AssumptionWarning")
def test_coverage_is_exact_and_a_wrong_level_is_rejected(model, n, assert_coverage, monkeypatch):
    monkeypatch.setattr("dfconf.curves.kernel.solvers.lasso", lambda gram, y, *_: 0 * y)
    rng, x, kept = np.random.default_rng(n), np.linspace(0, 4, n), []
    for seed in range(300):
        y = 1000 + np.sin(x) + 0.3 * rng.standard_t(2, n).round()
        res = model(y, x, kernel=KERNEL, lam=0.1, intercept=True).fit(m=10, q=3, rng=seed)
        kept.append(res.contains_function([1000 + np.sin(x), 1000.5 + np.sin(x)]))
    true, wrong = np.transpose(kept)
    assert_coverage(true, 0.7, exact=True)
    assert n == 6 or wrong.mean() < 0.05


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.filterwarnings("ignore::dfconf.DfconfWarning")
def test_the_band_spends_its_level_where_it_is_tight(intercept, assert_coverage):
    # With one weight the band is the exact set. With q = 1 and an intercept it is the set's hull.
    rng, x, hits = np.random.default_rng(0), np.linspace(-1, 1, 40), []
    grid = np.tan(np.linspace(-1.55, 1.55, 30))
    for seed in range(400):
        model = dc.KernelRidge(
            x + rng.laplace(size=40), x, kernel=dc.kernels.Linear(), lam=1e-6, intercept=intercept
        )
        band = model.fit(m=4, q=1 if intercept else 2, rng=seed).band(grid, norm_bound=100)
        hits.append(((band.lower <= grid) & (grid <= band.upper)).all())
    assert_coverage(hits, 0.75 if intercept else 0.5, exact=not intercept)


def test_permutations_cannot_bound_the_intercept():
    with pytest.warns(dc.AssumptionWarning, match="nothing bounds the intercept"):
        band = fit(dc.KernelRidge, noise="exchangeable").band([1.0], norm_bound=3)
    assert band.iloc[0].tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize("model", [dc.kernel_ridge, dc.kernel_lasso])
def test_a_large_mean_asks_for_an_intercept(model):
    with pytest.warns(dc.InputWarning, match="intercept=True"):
        model("y ~ x", {"x": X, "y": Y + 1000}, kernel=KERNEL, lam=0.1)
    with pytest.raises(dc.InputError, match="True or False"):
        model("y ~ x", {"x": X, "y": Y}, intercept="no")
