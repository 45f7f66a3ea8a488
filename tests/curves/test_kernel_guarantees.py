"""Coverage and power."""

import numpy as np
import pytest
from scipy.stats import ortho_group

import dfconf as dc

KERNEL = dc.kernels.Gaussian(0.5)
NOISES = {
    "laplace": ("symmetric", lambda rng, n: rng.laplace(0, 0.5, n)),
    "skewed": ("exchangeable", lambda rng, n: rng.lognormal(size=n)),
    "cauchy": ("symmetric", lambda rng, n: rng.standard_cauchy(n) * np.linspace(0.1, 2, n)),
    "ties": ("symmetric", lambda rng, n: rng.integers(-1, 2, n)),
    "skewed ties": ("exchangeable", lambda rng, n: rng.poisson(0.5, n)),
}


def untuned(model, y, x, **options):
    """The model with its kernel and penalties given, whose set is that of its own gradient."""
    penalties = {"c": 100, "epsilon": 0.1} if model is dc.SVR else {"lam": 0.1}
    return model(y, x, **{"kernel": dc.kernels.Gaussian(), **penalties, **options})


@pytest.fixture
def no_estimates(monkeypatch):
    """The sets do not use the estimate, and cvxpy would take most of the time."""
    monkeypatch.setattr("dfconf.curves.kernel.solvers.lasso", lambda gram, y, *_: 0 * y)
    monkeypatch.setattr(
        "dfconf.curves.kernel.solvers.support_vectors", lambda gram, y, *_: (0 * y, 0.0)
    )


@pytest.mark.parametrize("model", [dc.KernelRidge, dc.KernelLasso, dc.SVR])
@pytest.mark.parametrize(
    ("law", "n"), [("laplace", 20), ("skewed", 20), ("cauchy", 8), ("ties", 4), ("skewed ties", 4)]
)
@pytest.mark.filterwarnings("ignore:The response y takes only two values")
def test_coverage_is_exact(model, law, n, assert_coverage, no_estimates):
    x, (noise, draw), rng = np.linspace(0, 10, n), NOISES[law], np.random.default_rng(0)
    truth = x * np.sin(x)
    ideal = np.linalg.solve(KERNEL(x), truth)
    ranks = np.array([
        untuned(model, truth + draw(rng, n), x, kernel=KERNEL, noise=noise)
        .fit(m=20, rng=seed).rank(ideal)
        for seed in range(400)
    ])  # fmt: skip
    assert_coverage(ranks <= 18, 0.9, exact=True)
    assert_coverage(ranks <= 10, 0.5, exact=True)


def rotation(rng, n):
    return ortho_group.rvs(n, random_state=rng)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (dc.KernelRidge, {}),
        (dc.KernelRidge, {"max_rank": 2}),
        (dc.KernelRidge, {"noise": rotation}),
        (dc.KernelLasso, {}),
        (dc.SVR, {}),
        (dc.SVR, {"noise": rotation}),
        (dc.SVR, {"statistic": "dual"}),
    ],
)
def test_coverage_of_a_function_with_repeated_inputs(model, options, assert_coverage, no_estimates):
    rng, hits = np.random.default_rng(1), []
    for seed in range(300):
        x = rng.integers(0, 20, 30) / 2
        res = untuned(model, abs(x - 5) + rng.normal(size=30), x, **options).fit(
            m=10, q=3, rng=seed
        )
        hits.append(res.contains_function(lambda X: abs(X - 5)))
    assert_coverage(hits, 0.7, exact=True)


@pytest.mark.parametrize("noise", ["symmetric", "exchangeable"])
@pytest.mark.parametrize("model", [dc.KernelRidge, dc.KernelLasso, dc.SVR])
def test_wrong_functions_are_rejected(model, noise, no_estimates):
    x, rng = np.linspace(0, 10, 100), np.random.default_rng(2)
    truth, rejected = x * np.sin(x), []
    for seed in range(40):
        y = truth + rng.laplace(0, 0.5, 100)
        res = untuned(model, y, x, kernel=KERNEL, noise=noise).fit(m=100, rng=seed)
        rejected.append(not res.contains_function(truth + np.sin(2 * x)))
    assert np.mean(rejected) >= 0.9


@pytest.mark.parametrize("sd", [0.05, 1.0, 1000.0])
def test_svr_rejects_a_shift_of_three_standard_deviations(sd, no_estimates):
    rng, kept = np.random.default_rng(3), []
    for seed in range(40):
        x = rng.uniform(0, 10, 100)
        res = untuned(dc.SVR, np.sin(x) + rng.normal(0, sd, 100), x).fit(m=100, rng=seed)
        kept.append(res.contains_function([np.sin(x) + 3 * sd, np.full(100, 1e4)]))
    assert np.mean(kept, axis=0).max() <= 0.1


def test_svr_is_exact_with_noise_on_the_edge_of_the_tube(assert_coverage, no_estimates):
    rng, x, hits = np.random.default_rng(4), np.linspace(0, 1, 60), []
    # In floating point 0.4 - 0.3 exceeds 0.1, and 0.3 - 0.2 falls short of it.
    for seed in range(200):
        res = untuned(dc.SVR, rng.choice([0.2, 0.3, 0.4], 60), x).fit(m=20, q=4, rng=seed)
        hits.append(res.contains_function(0.3))
    assert_coverage(hits, 0.8, exact=True)


@pytest.mark.parametrize("statistic", ["primal", "dual"])
def test_a_saved_svr_keeps_its_statistic(statistic, tmp_path):
    x = np.linspace(0, 10, 50)
    dc.SVR(np.sin(x) + np.sin(x**3), x, statistic=statistic).fit(rng=0).save(tmp_path / "fit")
    res = dc.load(tmp_path / "fit")
    assert res.contains_function(1000) == (statistic == "dual")
    assert statistic in str(res.summary())


@pytest.mark.parametrize("model", [dc.KernelRidge, dc.KernelLasso, dc.SVR])
def test_one_fitted_value_is_unbounded(model):
    x = np.linspace(0, 10, 20)
    truth = x * np.sin(x)
    y = truth + np.random.default_rng(0).laplace(0, 0.5, 20)
    res = untuned(model, y, x, kernel=KERNEL).fit(rng=0)
    assert res.contains_function(truth + 1e5 * np.eye(20)).any()


def test_the_band_covers_everywhere_at_once_and_is_narrow(assert_coverage):
    kernel, grid = dc.kernels.Gaussian(1.0), np.linspace(0, 5, 25)
    centers, weights = np.array([0.5, 1.7, 3.0, 4.4]), np.array([1.0, -1.2, 1.4, -0.8])
    bound, truth = (
        1.5 * np.sqrt(weights @ kernel(centers) @ weights),
        kernel(grid, centers) @ weights,
    )
    rng, hits, widths = np.random.default_rng(3), [], []
    for seed in range(100):
        x = rng.uniform(0, 5, 200)
        y = kernel(x, centers) @ weights + rng.laplace(0, 0.2, 200)
        band = (
            untuned(dc.KernelRidge, y, x, kernel=kernel)
            .fit(m=40, rng=seed)
            .band(grid, norm_bound=bound)
        )
        hits.append(((band.lower <= truth) & (truth <= band.upper)).all())
        widths.append((band.upper - band.lower).median())
    assert_coverage(hits, 0.95, exact=False)
    assert np.median(widths) < 0.75


@pytest.mark.parametrize("n", [1, 3, 12])
def test_the_band_holds_every_member_within_the_bound(n):
    rng, x = np.random.default_rng(n), np.linspace(0, 3, n)
    res = untuned(dc.KernelRidge, np.sin(x) + 0.3 * rng.normal(size=n), x, kernel=KERNEL).fit(
        m=40, rng=0
    )
    coefs = res.params.to_numpy() + rng.normal(0, 0.3, (2000, n))
    norms = np.sqrt((coefs @ KERNEL(x) * coefs).sum(axis=1))
    grid = np.linspace(-1, 4, 30)
    curves = coefs[res.contains(coefs) & (norms <= 2.5)] @ KERNEL(x, grid)
    band = res.band(grid, norm_bound=2.5)
    assert len(curves) > 50
    assert (band.lower <= curves.min(axis=0)).all()
    assert (curves.max(axis=0) <= band.upper).all()


def test_ls_svc_nearly_covers_on_balanced_gaussian_classes(assert_coverage):
    rng, hits, wrong = np.random.default_rng(4), [], []
    for seed in range(400):
        y = rng.choice([-1.0, 1.0], 100)
        X = np.column_stack([np.ones(100), y + rng.normal(size=100)])
        res = dc.LSSVC(y, X).fit(alpha=0.1, m=40, rng=seed)
        hits.append(res.contains([0, 0.5]))
        wrong.append(res.contains([0, 0.2]))
    assert_coverage(hits, 0.9, exact=True)
    assert np.mean(wrong) < 0.05


def huber(coef, residuals, K):
    return (np.clip(residuals, -1, 1) - 0.2 * coef) @ K


def signs_of_pairs(rng, n):
    return np.diag(np.repeat(rng.choice([-1.0, 1.0], n // 2), 2))


def test_an_own_gradient_and_group_cover_exactly_and_reject_wrong_functions(assert_coverage):
    rng, x, kept = np.random.default_rng(5), np.linspace(0, 10, 40), []
    coef = 0.3 * np.sin(x)
    own = {"gradient": huber, "solve": lambda K, y: 0 * y, "noise": signs_of_pairs}
    for seed in range(300):
        # The two rows of a pair share their sign, so changing single signs would be wrong.
        noise = 0.2 * abs(rng.standard_cauchy(40)) * np.repeat(rng.choice([-1, 1], 20), 2)
        model = dc.PerturbedGradient(KERNEL(x) @ coef + noise, x, kernel=KERNEL, **own)
        kept.append(model.fit(m=20, q=2, rng=seed).contains([coef, -coef]))
    true, wrong = np.transpose(kept)
    assert_coverage(true, 0.9, exact=True)
    assert wrong.mean() <= 0.1
