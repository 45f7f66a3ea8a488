"""The fast paths against the definitions, written out on the rows."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import dfconf as dc
from dfconf.ranks import Draws, Level

M = 60


def sample(n=30, d=3, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.ones(n), rng.normal(size=(n, d - 1))])
    return X.sum(axis=1) + rng.standard_t(3, n), X


def literal_rank(y, X, theta, perturbed, penalty=0.0):
    residual = y - X @ theta
    gradients = perturbed(residual) @ X - penalty * theta
    precision = np.linalg.inv(X.T @ X + penalty * np.eye(len(theta)))
    values = (gradients @ precision * gradients).sum(axis=1)
    tied = np.isclose(values, values[0], rtol=1e-9, atol=1e-18)
    return 1 + np.where(tied, Draws(0).tie_breaks(M), values < values[0])[1:].sum()


def residual_on(columns, x):
    return x - columns @ np.linalg.lstsq(columns, x, rcond=1e-10)[0]


def near(res, count=25):
    return res.params.to_numpy() + np.random.default_rng(1).normal(0, 0.3, (count, len(res.params)))


@pytest.mark.parametrize("n", [4, 30, 64, 3000])
@pytest.mark.parametrize("option", ["plain", "weights", "groups", "blocks", "ridge", "permuted"])
def test_ranks(n, option):
    y, X = sample(n)
    rng = np.random.default_rng(2)
    weights, groups = rng.uniform(0.1, 5, n), rng.permutation(np.arange(n) % (n // 2))
    options = {
        "weights": {"weights": weights},
        "groups": {"groups": groups},
        "blocks": {"block_size": 3},
        "ridge": {"ridge": 2.5},
        "permuted": {"noise": "exchangeable"},
    }.get(option, {})
    res = dc.SPS(y, X, **options).fit(m=M, rng=0)
    units = {"groups": groups, "blocks": np.arange(n) // 3}.get(option, np.arange(n))
    signs, orders = Draws(0).signs(M, n)[:, units], Draws(0).permutations(0, M, n)
    perturbed = (lambda e: e[orders]) if option == "permuted" else (lambda e: signs * e)
    root = np.sqrt(weights) if option == "weights" else np.ones(n)
    penalty = np.array([0, 2.5, 2.5]) * (option == "ridge")
    thetas = res.params.to_numpy() + (near(res) - res.params.to_numpy()) * np.sqrt(30 / n)
    expected = [literal_rank(y * root, X * root[:, None], t, perturbed, penalty) for t in thetas]
    assert res.rank(thetas).tolist() == expected


@pytest.mark.parametrize("offset", [0, 1e9])
def test_ties_in_exact_arithmetic_are_ties(offset):
    noise, X = np.array([1.0, -1, 1, 0, 1, 2]), np.column_stack([np.ones(6), [0, 0, 1, 1, 2, 2]])
    theta = np.array([offset, 3.0])
    signs = Draws(0).signs(M, 6)
    expected = literal_rank(noise, X, np.zeros(2), lambda e: signs * e)
    assert dc.SPS(X @ theta + noise, X).fit(m=M, rng=0).rank(theta) == expected


@pytest.mark.parametrize(("n", "q"), [(30, 3), (30, 6), (12, 9), (7, 3)])
def test_marginal_intervals_are_order_statistics_of_half_sample_estimates(n, q):
    y, X = sample(n)
    lower, upper = np.full((M - 1, 3), -np.inf), np.full((M - 1, 3), np.inf)
    for i, plus in enumerate(Draws(0).signs(M, n)[1:] > 0):
        if 3 <= plus.sum() <= n - 3:
            halves = [np.linalg.lstsq(X[half], y[half], rcond=None)[0] for half in (plus, ~plus)]
            lower[i], upper[i] = np.min(halves, axis=0), np.max(halves, axis=0)
    k = (q + 1) // 2
    res = dc.SPS(y, X).fit(m=M, q=q, rng=0)
    expected = np.column_stack([np.sort(lower, axis=0)[k - 1], np.sort(upper, axis=0)[-k]])
    np.testing.assert_allclose(res.conf_int(), expected, rtol=1e-8)
    count = np.minimum((lower <= 0).sum(axis=0), (upper >= 0).sum(axis=0))
    np.testing.assert_allclose(res.pvalues, np.minimum(1, (2 * count + 1) / M))


@pytest.mark.parametrize("noise", ["symmetric", "exchangeable"])
@pytest.mark.parametrize("tested", [[1], [1, 3]])
def test_subset_pvalues_count_pairwise_comparisons(noise, tested):
    y, X = sample(30, 4)
    res = dc.SPS(y, X, noise=noise).fit(m=M, rng=0)
    x, rest = X[:, tested], np.delete(X, tested, axis=1)
    if noise == "symmetric":
        moves = [np.diag(signs) for signs in Draws(0).signs(M, 30)[1:]]
    else:
        moves = [np.eye(30)[order] for order in Draws(0).permutations(1, M, 30)]
    for b in near(res, 8)[:, tested]:
        count = 0
        for move in moves:
            both = np.hstack([rest, move @ rest])
            own, other = (np.linalg.qr(residual_on(both, c))[0] for c in (x, move @ x))
            count += np.linalg.norm(own.T @ (y - x @ b)) <= np.linalg.norm(other.T @ (y - x @ b))
        literal = min(1, (2 * count + 1) / M)
        pvalue = res.test((np.eye(4)[tested], b)).pvalue
        # For one coefficient the hull of the accepted values is reported, which can only add.
        assert pvalue == pytest.approx(literal) if len(tested) > 1 else pvalue >= literal - 1e-12
        assert literal > 0.3 or pvalue == pytest.approx(literal)


def bounded_sample(d, noise):
    """Permutations cannot bound an intercept, so they get none."""
    y, X = sample(30, d + 1)
    return y, X[:, 1:] if noise == "exchangeable" else X[:, :-1]


def literal_sets(y, X, noise):
    """Each perturbation accepts the θ in ``center + axes @ z`` with ``|z| <= 1``."""
    n, precision = len(y), np.linalg.inv(X.T @ X)
    moves = [np.diag(signs) for signs in Draws(0).signs(M, n)[1:]]
    if noise == "exchangeable":
        moves = [np.eye(n)[order] for order in Draws(0).permutations(1, M, n)]
    hat = X @ precision @ X.T
    for move in moves:
        form = hat - move.T @ hat @ move
        curvature = X.T @ form @ X
        center = np.linalg.solve(curvature, X.T @ form @ y)
        depth = -(y - X @ center) @ form @ (y - X @ center)
        yield center, np.linalg.cholesky(depth * np.linalg.inv(curvature))


@pytest.mark.parametrize("noise", ["symmetric", "exchangeable"])
@pytest.mark.parametrize("q", [1, 3, 6, 29])
def test_the_outer_radius_is_the_qth_largest_reach(q, noise):
    y, X = bounded_sample(2, noise)
    estimate, reaches = np.linalg.lstsq(X, y, rcond=None)[0], []
    for center, axes in literal_sets(y, X, noise):

        def closeness(angle, center=center, axes=axes):
            edge = np.transpose(axes @ [np.cos(angle), np.sin(angle)]) + center
            return -np.square((edge - estimate) @ X.T).mean(axis=-1)

        grid = np.linspace(0, 2 * np.pi, 2000)
        best = grid[closeness(grid).argmin()]
        reaches.append(-minimize_scalar(closeness, bounds=(best - 0.01, best + 0.01)).fun)
    res = dc.SPS(y, X, noise=noise).fit(m=M, q=q, rng=0)
    radius = sorted(reaches, reverse=True)[q - 1]
    assert res.outer_ellipsoid().radius == pytest.approx(radius, rel=1e-7)
    half = np.sqrt(radius * 30 * np.diag(np.linalg.inv(X.T @ X)))
    np.testing.assert_allclose(
        res.conf_int(kind="ellipsoid"), np.c_[estimate - half, estimate + half], rtol=1e-6
    )


@pytest.mark.parametrize("noise", ["symmetric", "exchangeable"])
@pytest.mark.parametrize("q", [1, 3, 6, 29])
def test_simultaneous_ends_are_the_qth_extremes(q, noise):
    y, X = bounded_sample(3, noise)
    res, sets = dc.SPS(y, X, noise=noise).fit(m=M, q=q, rng=0), list(literal_sets(y, X, noise))
    for rows, found in ((np.eye(3), res.conf_int(kind="simultaneous")), (X, res.band(X))):
        centers = np.array([rows @ center for center, _ in sets])
        halves = np.array([np.linalg.norm(rows @ axes, axis=1) for _, axes in sets])
        lower = np.sort(centers - halves, axis=0)[q - 1]
        upper = np.sort(centers + halves, axis=0)[::-1][q - 1]
        np.testing.assert_allclose(found, np.c_[lower, upper], rtol=1e-7)


@pytest.mark.parametrize("q", [1, 3, 6, 29])
def test_the_region_keeps_all_but_the_q_highest_ranks(q):
    y, X = sample()
    res, signs = dc.SPS(y, X).fit(m=M, q=q, rng=0), Draws(0).signs(M, 30)
    thetas = near(res, 1500)
    ranks = np.array([literal_rank(y, X, theta, lambda e: signs * e) for theta in thetas])
    assert {M - q, M - q + 1} <= set(ranks)
    assert Level.choose(m=M, q=q).highest_rank == M - q
    assert res.contains(thetas).tolist() == (ranks <= M - q).tolist()
    # The p-value is the share of the m data sets that rank at least as high.
    shares = (np.arange(1, M + 1) >= ranks[:, None]).mean(axis=1)
    np.testing.assert_allclose(res.pvalue(thetas), shares)
    assert res.test((np.eye(3), thetas[0])).pvalue == pytest.approx(shares[0])


@pytest.mark.parametrize(("alpha", "q"), [(0.05, 3), (0.0666, 3), (1 - 0.9, 6), (0.099, 5)])
def test_alpha_rejects_as_many_ranks_as_it_can_afford(alpha, q):
    assert dc.SPS(*sample()).fit(m=M, alpha=alpha, rng=0).q == q


@pytest.mark.parametrize("options", [{}, {"ridge": 5.0}, {"groups": np.arange(30) // 2}])
def test_the_two_radius_solvers_agree(options):
    res = dc.SPS(*sample(), **options).fit(m=40, rng=0)
    for alpha in (0.05, 0.4):
        fast, reference = (res.outer_ellipsoid(alpha, solver) for solver in ("eigen", "sdp"))
        assert fast.is_bounded
        assert fast.radius == pytest.approx(reference.radius, rel=1e-6)


@given(st.integers(5, 60), st.integers(1, 4), st.sampled_from([0.0, 3.0]), st.booleans())
def test_members_lie_in_the_simultaneous_bounds_and_those_in_the_ellipsoid(n, d, ridge, permuted):
    noise = "exchangeable" if permuted else "symmetric"
    res = dc.SPS(*sample(n, d, n), ridge=ridge, noise=noise).fit(m=M, alpha=0.2, rng=n)
    scales = np.geomspace(0.01, 30, 2000)[:, None]
    points = res.params.to_numpy() + scales * np.random.default_rng(0).normal(size=(2000, d))
    members = points[res.contains(points)]
    inner, outer = (res.conf_int(kind=kind).to_numpy() for kind in ("simultaneous", "ellipsoid"))
    assert ((inner[:, 0] <= members) & (members <= inner[:, 1])).all()
    assert res.outer_ellipsoid().contains(members).all()
    assert (outer[:, 0] <= inner[:, 0] + 1e-9).all()
    assert (inner[:, 1] <= outer[:, 1] + 1e-9).all()


@given(st.integers(0, 1000))
def test_the_region_is_star_shaped(seed):
    res = dc.SPS(*sample(seed=seed)).fit(m=M, rng=seed)
    ray = np.linspace(0, 3, 50)[:, None] * np.random.default_rng(seed).normal(size=3)
    assert (np.diff(res.rank(res.params.to_numpy() + ray)) >= 0).all()


@given(st.integers(-18, 18), st.integers(-9, 9), st.floats(-100, 100))
def test_units_and_shifts_carry_through(x_power, y_power, shift):
    y, X = sample()
    units = np.array([1, 10.0**x_power, 1e-9])
    base = dc.SPS(y, X).fit(m=M, rng=0).conf_int().to_numpy()
    moved = dc.SPS((y + shift * X[:, 1]) * 10.0**y_power, X * units).fit(m=M, rng=0).conf_int()
    restored = moved.to_numpy() * units[:, None] / 10.0**y_power - [[0], [shift], [0]]
    np.testing.assert_allclose(restored, base, atol=1e-8)


@given(st.integers(0, 1000), st.sampled_from([0.05, 0.1, 0.25]))
def test_pvalues_agree_with_intervals(seed, alpha):
    res = dc.SPS(*sample(seed=seed)).fit(m=M, rng=seed)
    low, high = res.conf_int(alpha).loc["x1"]
    for value, inside in ((low - 1e-6, False), (low + 1e-6, True), (high + 1e-6, False)):
        assert (res.test({"x1": value}).pvalue > alpha) == inside


@pytest.mark.parametrize("options", [{}, {"block_size": 7}, {"noise": "exchangeable"}])
def test_threads_and_batches_change_no_bit(options):
    model = dc.SPS(*sample(9000), **options)
    one, three = model.fit(m=M, rng=5, workers=1), model.fit(m=M, rng=5, workers=3)
    assert one.compare().equals(three.compare())
    thetas = one.params.to_numpy() + (near(one) - one.params.to_numpy()) / 15
    assert [one.rank(theta) for theta in thetas] == three.rank(thetas).tolist()


@pytest.mark.parametrize("weighted", [False, True])
def test_approximate_results_equal_statsmodels(weighted):
    y, X = sample(40)
    weights, groups = np.linspace(1, 3, 40) if weighted else np.ones(40), np.arange(40) % 9
    res = dc.SPS(y, X, weights=weights, groups=groups).fit(rng=0)
    model = sm.WLS(y, X, weights)
    plain, hc3 = model.fit(), model.fit(cov_type="HC3")
    cluster = model.fit(cov_type="cluster", cov_kwds={"groups": groups})
    for kind, peer in (("asymptotic", plain), ("hc3", hc3), ("cluster", cluster)):
        np.testing.assert_allclose(res.conf_int(kind=kind), peer.conf_int(), rtol=1e-9)
    np.testing.assert_allclose(res.ols.conf_int(), cluster.conf_int())
    np.testing.assert_allclose(res.resid, plain.resid, atol=1e-12)
    np.testing.assert_allclose(res.outer_ellipsoid().shape, X.T * weights @ X / 40)
    np.testing.assert_allclose(
        res.asymptotic_ellipsoid(kind="hc3").shape, np.linalg.inv(hc3.cov_params())
    )
    for kind, peer, use_f in (("chi2", plain, False), ("f", plain, True), ("hc3", hc3, False)):
        ellipsoid = res.asymptotic_ellipsoid(kind=kind)
        edge = ellipsoid.center + np.eye(3)[1] * np.sqrt(ellipsoid.radius / ellipsoid.shape[1, 1])
        wald = peer.wald_test((np.eye(3), edge), use_f=use_f, scalar=True)
        assert wald.pvalue == pytest.approx(0.05)


def test_ridge_estimate_and_intervals():
    y, X = sample()
    res = dc.SPS(y, X, ridge=4.0).fit(rng=0)
    np.testing.assert_allclose(res.params, np.linalg.solve(X.T @ X + np.diag([0, 4, 4]), X.T @ y))
    assert res.conf_int().equals(dc.SPS(y, X).fit(rng=0).conf_int())


def test_ellipsoid_volume_and_outline():
    ellipsoid = dc.Ellipsoid(np.ones(2), np.array([[1.0, 1.0], [0.0, 2.0]]), 9.0, ("a", "b"))
    assert ellipsoid.volume == pytest.approx(np.pi * 9 / 2)
    offsets = ellipsoid.outline([0, 1]) - 1
    np.testing.assert_allclose((offsets @ ellipsoid.shape * offsets).sum(axis=1), 9)
    assert ellipsoid.contains({"b": 1, "a": 3.9})
    assert not ellipsoid.contains({"b": 3.9, "a": 1})
