"""Coverage and power."""

import numpy as np
import pytest
from scipy.signal import lfilter

import dfconf as dc


@pytest.fixture
def no_estimates(monkeypatch):
    """The regions do not use the estimates, whose optimisers would take most of the time."""
    monkeypatch.setattr("dfconf.timeseries.systems.model.estimate", lambda s, *_: np.zeros(s.size))
    monkeypatch.setattr(
        "dfconf.timeseries.garch.volatility.Volatility.estimate", lambda *_: np.ones(3)
    )
    monkeypatch.setattr("dfconf.timeseries.systems.plant_results.system_doubts", lambda *_: [])
    monkeypatch.setattr("dfconf.timeseries.garch.results.garch_doubts", lambda *_: [])


def noise(rng, n):
    return rng.standard_t(3, n) * np.where(np.arange(n) < n / 2, 0.1, 0.5)


def near_unit_root(rng, n):
    u = rng.normal(size=n)
    y = lfilter([1], [1, -0.99], np.r_[5, u[:-1]] + noise(rng, n))
    return dc.ARX(y, u, instruments=None), [0.99, 1]


def explosive_with_ties(rng, n):
    y = lfilter([1], [1, -1.1], np.r_[1, rng.choice([-1, 0, 0, 0, 1], n - 1)])
    return dc.ARX(y), [1.1]


def fir(rng, n):
    u = rng.normal(size=n)
    return dc.ARX(lfilter([0, 0.7, 0.3], 1, u) + noise(rng, n), u, na=0, nb=2), [0.7, 0.3]


def closed_arx(rng, n):
    # The plant has its pole at 1.2, and u = r - 0.8 y moves it to 0.4.
    r = rng.normal(size=n)
    y = lfilter([1], [1, -0.4], np.r_[0, r[:-1]] + noise(rng, n))
    return dc.ARX(y, r - 0.8 * y, controller=0.8, reference=r, instruments=None), [1.2, 1]


def box_jenkins(rng, n):
    u = rng.normal(size=n)
    y = lfilter([0, 1], [1, -0.97], u) + lfilter([1, 0.5], [1, -0.6], noise(rng, n))
    return dc.BoxJenkins(y, u, nb=1, nc=1, nd=1, nf=1, initial="zero"), [1, 0.5, -0.6, -0.97]


def closed_armax(rng, n):
    r = rng.normal(size=n)
    y = lfilter([1], [1, -0.4], np.r_[0, r[:-1]] + lfilter([1, 0.5], 1, noise(rng, n)))
    model = dc.BoxJenkins(y, r - 0.5 * y, na=1, nc=1, controller=0.5, reference=r, initial="zero")
    return model, [0.9, 1, 0.5]


def garch(rng, n, initial=None, df=3):
    square = variance = initial or 1.0
    x = rng.standard_t(df, n) / np.sqrt(df / (df - 2))
    for t in range(n):
        variance = 0.1 + 0.3 * square + 0.6 * variance
        x[t] *= np.sqrt(variance)
        square = x[t] ** 2
    return dc.GARCH(x, initial=initial), [0.1, 0.3, 0.6]


def garch_from_a_known_start(rng, n):
    return garch(rng, n, initial=20.0)


SYSTEMS = [near_unit_root, fir, closed_arx, box_jenkins, closed_armax]


@pytest.mark.parametrize(
    ("make", "n"),
    [(make, 15) for make in (*SYSTEMS, explosive_with_ties, garch, garch_from_a_known_start)]
    + [(closed_armax, 100), (garch, 100)],
)
def test_coverage_is_exact(make, n, assert_coverage, no_estimates):
    rng, ranks = np.random.default_rng(n), []
    for seed in range(400):
        model, truth = make(rng, n)
        ranks.append(model.fit(m=20, rng=seed).rank(truth))
    assert_coverage(np.less_equal(ranks, 18), 0.9, exact=True)
    assert_coverage(np.less_equal(ranks, 10), 0.5, exact=True)


@pytest.mark.parametrize("make", SYSTEMS)
def test_an_error_in_any_parameter_is_rejected(make, no_estimates):
    rng, kept = np.random.default_rng(0), []
    for seed in range(30):
        model, truth = make(rng, 1000)
        kept.append(model.fit(m=100, rng=seed).contains(truth * (1 - 0.5 * np.eye(len(truth)))))
    assert np.mean(kept, axis=0).max() <= 0.1


def test_garch_rejects_an_error_in_one_parameter_but_not_in_the_scale(no_estimates):
    rng, kept = np.random.default_rng(0), []
    wrong = [[0.5, 0.3, 0.6], [0.1, 0.05, 0.6], [0.1, 0.3, 0.1], [0.05, 0.15, 0.6]]
    for seed in range(30):
        kept.append(garch(rng, 2000, df=30)[0].fit(m=100, rng=seed).contains(wrong))
    assert np.mean(kept, axis=0)[:3].max() <= 0.1
    assert np.mean(kept, axis=0)[3] >= 0.8


def fir_example(rng, n, weights=(0.7, 0.3)):
    u = lfilter([1], [1, -0.75], rng.normal(size=n + 52))[50:]
    return lfilter([0, *weights], 1, u) + rng.laplace(0, np.sqrt(0.05), n + 2), u


def test_the_standard_fir_example(assert_coverage, no_estimates):
    rng, hits = np.random.default_rng(0), []
    for seed in range(500):
        res = dc.ARX(*fir_example(rng, 25), na=0, nb=2).fit(m=100, q=5, rng=seed)
        regions = res, res.asymptotic_ellipsoid(), res.outer_ellipsoid()
        hits.append([region.contains([0.7, 0.3]) for region in regions])
    for column, level in zip(np.transpose(hits), (0.95, 0.931, 0.997), strict=True):
        assert_coverage(column, level, exact=True)


def test_undermodelling(assert_coverage, no_estimates):
    rng, right, members, wrong = np.random.default_rng(1), [], [], []
    for seed in range(200):
        test = dc.ARX(*fir_example(rng, 60), na=0, nb=2).fit(m=100, rng=seed).undermodelling()
        right.append(test.pvalue > 0.05)
        members.append(test.contains([0.7, 0.3], alpha=0.2))
    for seed in range(20):
        res = dc.ARX(*fir_example(rng, 500, (0.7, 0.3, 0.35)), na=0, nb=2).fit(m=100, rng=seed)
        test = res.undermodelling(extra=3)
        wrong.append(test.pvalue <= 0.05 and not test.contains(res.params))
    assert_coverage(right, 0.95, exact=False)
    assert_coverage(members, 0.8, exact=True)
    assert np.mean(wrong) >= 0.95


@pytest.mark.parametrize("make", [near_unit_root, closed_arx])
def test_the_search_matches_a_fine_grid(make):
    res = make(np.random.default_rng(0), 60)[0].fit(m=100, rng=0)
    bounds = res.conf_int().to_numpy()
    widths = np.ptp(bounds, axis=1, keepdims=True)
    axes = [np.linspace(*ends, 160) for ends in bounds + 0.25 * widths * [-1, 1]]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    members = grid[res.contains(grid)]
    assert (abs(np.c_[members.min(axis=0), members.max(axis=0)] - bounds) <= 0.02 * widths).all()


@pytest.mark.parametrize("make", [near_unit_root, closed_arx, box_jenkins, closed_armax])
def test_wild_candidates_are_rejected_without_overflow(make):
    model, truth = make(np.random.default_rng(0), 1500)
    sizes = np.array([3, -3, 50, 1e8, 1e200, -1e308])
    wild = [np.where(row, size, truth) for size in sizes for row in np.eye(len(truth))]
    assert not model.fit(m=40, rng=0).contains(wild).any()


@pytest.mark.parametrize("initial", [None, 1.0])
def test_inadmissible_garch_candidates_are_rejected(initial):
    res = garch(np.random.default_rng(0), 1500, initial)[0].fit(m=40, rng=0)
    wild = [[0, 0.3, 0.6], [-1, 0.3, 0.6], [0.1, -0.1, 0.6], [0.1, 0.3, 3], [1e308, 1e308, 0.1]]
    assert res.rank(wild).tolist() == [40] * 5
