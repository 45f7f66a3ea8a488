"""Coverage, power, and the quality of the search."""

import numpy as np
import pytest
from scipy.special import expit, ndtr

import dfconf as dc
from dfconf._inference.regions.search import Search
from dfconf.ranks import Draws

STATISTICS = ["score", "discrepancy", "neighbors", "embedding"]


def gaussian_classes(rng, n):
    """The true logit is (0, 2)."""
    y = rng.choice([-1, 1], n)
    return y, np.column_stack([np.ones(n), y + rng.normal(size=n)])


def laplace_classes(exog, theta):
    share, scale = theta
    odds = np.exp((abs(exog[:, 0] + 1) - abs(exog[:, 0] - 1)) / scale)
    return share * odds / (share * odds + 1 - share)


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("n", [5, 25, 200])
@pytest.mark.parametrize("inputs", ["cauchy", "tied and sorted by label"])
def test_coverage_is_exact(statistic, n, inputs, assert_coverage, monkeypatch):
    # The region does not use the estimate, whose separation check would take most of the time.
    monkeypatch.setattr("dfconf.discrete.likelihood.profile.Profile.separated", False)
    rng, ranks = np.random.default_rng(n), []
    for seed in range(300):
        x = rng.standard_cauchy(n) if inputs == "cauchy" else np.arange(n) % 2
        y = rng.random(n) < expit(x - 0.5)
        order = np.arange(n) if inputs == "cauchy" else np.argsort(y)
        model = dc.Classification(y[order], np.c_[np.ones(n), x[order]], statistic=statistic)
        ranks.append(model.fit(m=20, rng=seed).rank([-0.5, 1]))
    assert_coverage(np.less_equal(ranks, 18), 0.9, exact=True)
    assert_coverage(np.less_equal(ranks, 10), 0.5, exact=True)


def test_a_two_sided_range_of_a_probit_is_exact(assert_coverage):
    rng, hits = np.random.default_rng(0), []
    for seed in range(400):
        x = rng.normal(size=25)
        res = dc.Classification(rng.random(25) < ndtr(x), x, family="probit").fit(
            m=20, ranks=(5, 16), rng=seed
        )
        hits.append(res.contains([1.0]))
    assert (res.level, res.ranks) == (0.6, (5, 16))
    assert_coverage(hits, 0.6, exact=True)


@pytest.mark.parametrize("statistic", STATISTICS)
def test_false_models_are_rejected(statistic, assert_coverage):
    rng, kept = np.random.default_rng(1), []
    for seed in range(60):
        y, X = gaussian_classes(rng, 500)
        first = dc.Classification(y, X, statistic=statistic).fit(m=40, rng=seed)
        second = dc.Classification(
            y,
            y + rng.laplace(size=500),
            family=laplace_classes,
            start=[0.4, 2],
            statistic=statistic,
        ).fit(m=40, rng=seed)
        kept.append([
            *first.contains([[0, 2], [0.8, 2], [0, 1]]),
            *second.contains([[0.5, 1], [0.7, 1], [0.5, 2]]),
        ])  # fmt: skip
    kept = np.reshape(kept, (60, 2, 3))
    assert_coverage(kept[:, :, 0].ravel(), 0.95, exact=True)
    assert kept[:, :, 1:].mean(axis=0).max() <= 0.1


def grid_around(bounds, size):
    window = bounds + 0.25 * np.ptp(bounds, axis=1, keepdims=True) * [-1, 1]
    grid = np.stack(np.meshgrid(*(np.linspace(*ends, size) for ends in window)), axis=-1)
    return grid.reshape(-1, 2), np.prod(np.ptp(window, axis=1) / (size - 1))


def test_the_score_region_is_no_larger_than_walds():
    rng, ratios = np.random.default_rng(2), []
    for seed in range(20):
        res = dc.Classification(*gaussian_classes(rng, 200)).fit(m=400, rng=seed)
        wald = res.asymptotic_ellipsoid()
        grid, cell = grid_around(wald.bounds(), 45)
        ratios.append(res.contains(grid).sum() * cell / wald.volume)
    assert 0.8 < np.mean(ratios) <= 1.1


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("seed", range(2))
def test_the_search_matches_a_fine_grid(statistic, seed):
    y, X = gaussian_classes(np.random.default_rng(seed), 100)
    res = dc.Classification(y, X, statistic=statistic).fit(m=100, rng=seed)
    bounds, found = (
        res.conf_int().to_numpy(),
        res._region.searched.search(res._settings.level).members,
    )
    widest = 3 * res.asymptotic_ellipsoid().bounds() - 2 * res.params.to_numpy()[:, None]
    window = np.clip(bounds, widest[:, :1], widest[:, 1:])
    grid = grid_around(window, 160)[0]
    members = grid[res.contains(grid)]
    # A grid also looks from inside, so the search may pass it, but only with true members.
    assert res.contains(found[np.r_[found.argmin(axis=0), found.argmax(axis=0)]]).all()
    assert (abs(found).max(axis=0)[np.isinf(bounds).any(axis=1)] > 100).all()
    shortfall = np.column_stack(
        [bounds[:, 0] - members.min(axis=0), members.max(axis=0) - bounds[:, 1]]
    )
    assert (shortfall <= 0.02 * np.ptp(members, axis=0)[:, None]).all()
    curves, band = expit(members @ X[:8].T), res.band(X[:8])
    assert (band.lower <= curves.min(axis=0) + 0.02).all()
    assert (band.upper >= curves.max(axis=0) - 0.02).all()


def test_the_search_finds_the_known_extent_of_a_ten_dimensional_region():
    rng = np.random.default_rng(3)
    scales = np.logspace(-4, 4, 10)
    root = scales[:, None] * (np.eye(10) + 0.25 * rng.normal(size=(10, 10)))

    def rank(thetas):
        return 1 + (np.linalg.norm(np.linalg.solve(root, thetas.T), axis=0) > 1)

    # The guess has the right units, but neither the size nor the correlations.
    nothing = np.empty((0, 10))
    search = Search(rank, (1, 1), np.zeros(10), np.diag(scales), Draws(0), nothing, nothing, 600)
    reach = search.bounds() / np.linalg.norm(root, axis=1, keepdims=True) * [-1, 1]
    assert 0.95 < reach.min() <= reach.max() <= 1


def test_bounds_and_bands_in_ten_dimensions_reach_walds():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(600, 10)) * np.logspace(-4, 4, 10)
    res = dc.Classification(rng.random(600) < 0.5, X).fit(m=100, rng=0)
    wald, band = res.asymptotic_ellipsoid(), res.band(X[:20]).to_numpy()
    assert (np.ptp(res.conf_int().to_numpy(), axis=1) > 0.9 * np.ptp(wald.bounds(), axis=1)).all()
    assert (np.ptp(band, axis=1) > 0.9 * np.ptp(expit(wald.bounds(X[:20])), axis=1)).all()
    assert res.band(X[3:5]).to_numpy() == pytest.approx(band[3:5])
    assert res.contains(res._region.searched.search(res._settings.level).members[-200:]).all()


def largest_gap(exog, labels, p):
    return abs(np.cumsum(labels - p, axis=1)).max(axis=1)


@pytest.mark.parametrize("statistic", ["score", largest_gap])
def test_a_probit_covers_and_rejects_a_false_slope(statistic, assert_coverage):
    rng, x, kept = np.random.default_rng(4), np.linspace(-2, 2, 500), []
    for seed in range(200):
        model = dc.Classification(
            rng.random(500) < ndtr(x), x, family="probit", statistic=statistic
        )
        kept.append(model.fit(m=20, q=2, rng=seed).contains([[1.0], [0.5]]))
    true, wrong = np.transpose(kept)
    assert_coverage(true, 0.9, exact=True)
    assert wrong.mean() <= 0.1
