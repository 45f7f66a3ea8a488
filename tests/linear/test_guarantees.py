"""Coverage and power, by simulation."""

import numpy as np
import pytest

import dfconf as dc

pytestmark = pytest.mark.filterwarnings("ignore:The response .* takes only two values")

NOISES = {
    "gaussian": lambda rng, X: rng.normal(size=len(X)),
    "discrete": lambda rng, X: rng.choice([-1.0, 0.0, 1.0], len(X)),
    "cauchy": lambda rng, X: rng.standard_cauchy(len(X)),
    "leverage": lambda rng, X: X[:, -1] ** 2 * rng.normal(size=len(X)),
    "lognormal": lambda rng, X: rng.lognormal(size=len(X)),
    "skewed ties": lambda rng, X: rng.poisson(0.7, len(X)) * 1.0,
}
GROUPS = np.repeat(np.arange(8), [1, 2, 2, 3, 4, 6, 9, 13])


def clustered(rng, X):
    return 3 * rng.standard_t(3, 8)[GROUPS] * X[:, -1] + rng.normal(size=len(X))


def design(n, d, whole=False):
    x = np.random.default_rng(n).lognormal(size=(n, d - 1))
    return np.column_stack([np.ones(n), np.arange(n)[:, None] // 2 if whole else x])[:, :d]


def fits(X, noise, runs, /, m=20, q=4, **options):
    rng = np.random.default_rng(0)
    for seed in range(runs):
        yield dc.SPS(X.sum(axis=1) + noise(rng, X), X, **options).fit(m=m, q=q, rng=seed)


def covers(bounds, value=1.0):
    return bounds[0] <= value <= bounds[1]


@pytest.mark.parametrize("noise", ["gaussian", "discrete"])
@pytest.mark.parametrize(("n", "d"), [(3, 1), (3, 2), (4, 2)])
def test_joint_coverage_is_exact_in_tiny_samples(n, d, noise, assert_coverage):
    X = design(n, d, whole=noise == "discrete")
    hits = [res.contains(np.ones(d)) for res in fits(X, NOISES[noise], 2000, q=2)]
    assert_coverage(hits, 0.9, exact=True)


@pytest.mark.parametrize(
    ("n", "noise", "options"),
    [
        (25, NOISES["gaussian"], {}),
        (25, NOISES["discrete"], {}),
        (25, NOISES["cauchy"], {}),
        (25, NOISES["leverage"], {}),
        (25, NOISES["leverage"], {"weights": np.linspace(0.1, 9, 25)}),
        (25, NOISES["cauchy"], {"ridge": 30.0}),
        (40, clustered, {"groups": GROUPS}),
        (25, NOISES["lognormal"], {"noise": "exchangeable"}),
        (9, NOISES["skewed ties"], {"noise": "exchangeable"}),
    ],
)
def test_coverage_of_regions_intervals_tests_and_bands(n, noise, options, assert_coverage):
    X = design(n, 3)
    joint, marginal, simultaneous, subset = [], [], [], []
    for res in fits(X, noise, 700, **options):
        joint.append(res.contains([1, 1, 1]))
        marginal.append(covers(res.conf_int().to_numpy()[2]))
        simultaneous.append(covers(res.conf_int(kind="simultaneous").to_numpy()[2]))
        subset.append(res.test({"x1": 1, "x2": 1}).pvalue > 0.2)
    assert_coverage(joint, 0.8, exact=True)
    for hits in (marginal, simultaneous, subset):
        assert_coverage(hits, 0.8, exact=False)


@pytest.mark.parametrize("noise", ["gaussian", "cauchy"])
def test_guaranteed_bounds_are_sharp_for_one_coefficient(noise, assert_coverage):
    """Here no bound has slack, so with m=10 a rank out of place moves the coverage by 0.1."""
    simultaneous, marginal, pvalues = [], [], []
    for res in fits(design(25, 1), NOISES[noise], 700, m=10, q=3):
        simultaneous.append(covers(res.conf_int(kind="simultaneous").to_numpy()[0]))
        marginal.append(covers(res.conf_int(0.4).to_numpy()[0]))
        pvalues.append(res.test((np.eye(1), [1.0])).pvalue)
    assert_coverage(simultaneous, 0.7, exact=True)
    # A marginal interval keeps half of alpha in reserve for the other coefficients.
    assert_coverage(marginal, 0.8, exact=True)
    assert_coverage(np.greater(pvalues, 0.35), 0.7, exact=True)


def test_marginal_coverage_with_ties_in_the_design_and_the_noise(assert_coverage):
    X = np.column_stack([np.ones(16), np.arange(16) % 2])
    hits = [covers(res.conf_int().to_numpy()[1]) for res in fits(X, NOISES["discrete"], 700)]
    assert_coverage(hits, 0.8, exact=False)


def test_cluster_fixed_effects_keep_coverage(assert_coverage):
    X = np.column_stack([np.eye(8)[GROUPS], design(40, 2)[:, 1]])
    bounds = np.array([r.conf_int().to_numpy()[-1] for r in fits(X, clustered, 500, groups=GROUPS)])
    assert_coverage([covers(row) for row in bounds], 0.8, exact=False)
    assert np.isfinite(bounds).all(axis=1).mean() > 0.9


def test_band_covers_the_whole_line(assert_coverage):
    X, new = design(25, 2), np.column_stack([np.ones(9), np.linspace(-20, 20, 9)])
    bands = (res.band(new) for res in fits(X, NOISES["cauchy"], 500))
    hits = [((b.lower <= new.sum(axis=1)) & (new.sum(axis=1) <= b.upper)).all() for b in bands]
    assert_coverage(hits, 0.8, exact=False)


@pytest.mark.parametrize(
    ("noise", "options"),
    [
        ("gaussian", {}),
        ("discrete", {}),
        ("gaussian", {"weights": np.linspace(1, 3, 240)}),
        ("gaussian", {"ridge": 2.0}),
        ("gaussian", {"groups": np.repeat(GROUPS, 6)}),
        ("gaussian", {"block_size": 5}),
        ("lognormal", {"noise": "exchangeable"}),
    ],
)
def test_false_parameters_are_rejected(noise, options):
    X = np.column_stack([np.ones(240), np.random.default_rng(1).normal(size=(240, 2))])
    rejected = [
        (
            not res.contains([1, 1, 2.5]),
            not covers(res.conf_int().to_numpy()[2], 2.5),
            res.test("x1 = 1, x2 = 2.5").pvalue <= 0.05,
        )
        for res in fits(X, NOISES[noise], 60, m=200, q=10, **options)
    ]
    assert np.mean(rejected, axis=0).min() >= 0.9


def test_the_region_shrinks_like_root_n():
    radii = [
        np.median([r.outer_ellipsoid().radius for r in fits(design(n, 1), NOISES["gaussian"], 9)])
        for n in (100, 10_000)
    ]
    assert 50 < radii[0] / radii[1] < 200


def test_marginal_intervals_are_at_most_a_quarter_wider_than_hc3():
    X = np.column_stack([np.ones(200), np.random.default_rng(1).normal(size=(200, 9))])
    ratios = [
        np.diff(res.conf_int()) / np.diff(res.conf_int(kind="hc3"))
        for res in fits(X, NOISES["gaussian"], 40, m=1000, q=50)
    ]
    assert np.median(ratios) <= 1.25


@pytest.mark.parametrize(
    ("noise", "least", "most"),
    [("lognormal", 0.9, 1), ("gaussian", 0, 0.03), ("cauchy", 0, 0.03), ("discrete", 0, 0.03)],
)
def test_skew_is_flagged_and_heavy_tails_are_not(noise, least, most):
    X = np.column_stack([np.ones(200), np.random.default_rng(1).normal(size=200)])
    flagged = ["skew" in {d.check for d in r.doubts} for r in fits(X, NOISES[noise], 150)]
    assert least <= np.mean(flagged) <= most
