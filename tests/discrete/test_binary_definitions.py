"""Ranks against the literal statistics, and estimates against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import chi2, norm

import dfconf as dc
from dfconf.ranks import Draws

KERNEL = dc.kernels.Laplacian(1.5)


def cloglog(exog, theta):
    return -np.expm1(-np.exp(exog @ theta))


FAMILIES = {
    "logit": ({}, expit, lambda eta: expit(eta) * expit(-eta)),
    "probit": ({"family": "probit"}, norm.cdf, norm.pdf),
    "own": (
        {"family": cloglog},
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda eta: np.exp(eta - np.exp(eta)),
    ),
}


def literal_values(statistic, X, labels, p, slope):
    K, errors = KERNEL(X), labels - p
    if statistic == "discrepancy":
        return np.array([e @ K @ e for e in errors])
    if statistic == "embedding":
        return np.array([sum((a - b) @ K @ (a - b) for b in labels) for a in labels])
    if statistic == "neighbors":
        nearest = np.argsort(np.square(X[:, None] - X).sum(axis=2), axis=1)[:, :3]
        return np.square(labels[:, nearest].mean(axis=2) - p).sum(axis=1)
    gradient = slope[:, None] * X
    weighted = gradient / (p * (1 - p))[:, None]
    return np.array([s @ np.linalg.solve(gradient.T @ weighted, s) for s in errors @ weighted])


@settings(max_examples=80)
@given(
    st.sampled_from(["score", "discrepancy", "embedding", "neighbors"]),
    st.sampled_from(list(FAMILIES)),
    st.sampled_from([(4, 2), (9, 3), (30, 4), (30, 6)]),
    st.integers(0, 999),
)
@pytest.mark.filterwarnings("ignore::dfconf.ConvergenceWarning")
def test_ranks_equal_the_definition(statistic, family, shape, seed):
    (n, d), m, rng = shape, 25, np.random.default_rng(seed)
    X = np.column_stack([np.ones(n), rng.normal(size=(n, d - 1))])
    y, (options, cdf, pdf) = rng.integers(0, 2, n), FAMILIES[family]
    options = options | {"start": np.zeros(d)} if family == "own" else options
    extra = {"score": {}, "neighbors": {"k": 3, "standardize": False}}.get(
        statistic, {"kernel": KERNEL}
    )
    res = dc.Classification(y, X, statistic=statistic, **options, **extra).fit(m=m, q=1, rng=seed)
    thetas, expected = rng.normal(0, 0.3, (5, d)), []
    for eta in thetas @ X.T:
        labels = np.vstack([y, Draws(seed).uniforms(1, m, n) < cdf(eta)])
        values = literal_values(statistic, X, labels, cdf(eta), pdf(eta))
        tied = np.isclose(values, values[0], rtol=1e-10, atol=0)
        expected.append(1 + np.where(tied, Draws(seed).tie_breaks(m), values < values[0])[1:].sum())
    assert res.rank(thetas).tolist() == [res.rank(theta) for theta in thetas] == expected
    if (statistic, family) != ("score", "own"):
        assert res.rank_function(cdf(thetas @ X.T)).tolist() == expected


@pytest.fixture(scope="module")
def spector():
    data = sm.datasets.spector.load_pandas()
    return data.endog, sm.add_constant(data.exog)


@pytest.mark.parametrize(("family", "peer"), [("logit", sm.Logit), ("probit", sm.Probit)])
def test_estimate_and_wald_interval_equal_statsmodels(family, peer, spector):
    res, expected = dc.Classification(*spector, family=family).fit(), peer(*spector).fit(disp=0)
    assert res.params.to_numpy() == pytest.approx(expected.params, rel=1e-8)
    assert res.predict().to_numpy() == pytest.approx(expected.predict())
    assert res.conf_int(kind="wald").to_numpy() == pytest.approx(expected.conf_int().to_numpy())
    assert not res.separated


def test_the_likelihood_ratio_interval_ends_at_its_quantile(spector):
    y, X = spector
    top = sm.Logit(y, X).fit(disp=0).llf
    for name, ends in dc.Classification(y, X).fit().conf_int(kind="lr").iterrows():
        for end in ends:
            held = sm.GLM(y, X.drop(columns=name), sm.families.Binomial(), offset=end * X[name])
            assert 2 * (top - held.fit().llf) == pytest.approx(chi2.ppf(0.95, 1), abs=1e-5)


def test_an_own_logit_equals_the_built_in_one(spector):
    own = dc.Classification(
        *spector, family=lambda X, theta: expit(X @ theta), start=np.zeros(4), statistic="score"
    ).fit(m=100, rng=0)
    built_in = dc.Classification(*spector).fit(m=100, rng=0)
    for kind in ("asymptotic", "lr"):
        expected = built_in.conf_int(kind=kind).to_numpy()
        assert own.conf_int(kind=kind).to_numpy() == pytest.approx(expected, rel=1e-4)


def test_an_own_statistic_equals_the_built_in_one(spector):
    def discrepancy(exog, labels, p):
        return ((labels - p) @ KERNEL(exog) * (labels - p)).sum(axis=1)

    own = dc.Classification(*spector, statistic=discrepancy).fit(m=50, rng=1)
    built_in = dc.Classification(*spector, statistic="discrepancy", kernel=KERNEL).fit(m=50, rng=1)
    thetas = own.params.to_numpy() * np.random.default_rng(0).normal(1, 0.1, (30, 4))
    assert own.rank(thetas).tolist() == built_in.rank(thetas).tolist()


@pytest.mark.parametrize("ranks", [None, (1, 7), (3, 8), (4, 10)])
def test_kept_ranks_and_p_values_equal_the_definition(ranks):
    rng, x = np.random.default_rng(0), np.linspace(-2, 2, 200)
    y, thetas = rng.random(200) < expit(x), np.linspace(0, 2, 600)[:, None]
    res = dc.Classification(y, x).fit(m=10, rng=1, **({"ranks": ranks} if ranks else {"q": 2}))
    samples = [np.vstack([y, Draws(1).uniforms(1, 10, 200) < p]) - p for p in expit(thetas * x)]
    values = abs(np.array(samples) @ x)
    tied = np.isclose(values, values[:, :1], rtol=1e-10, atol=0)
    below = np.where(tied, Draws(1).tie_breaks(10), values < values[:, :1])[:, 1:].sum(axis=1)
    low, high = ranks or (1, 8)
    assert set(below) == set(range(10))
    assert res.ranks == (low, high) and res.level == pytest.approx((high - low + 1) / 10)
    assert res.contains(thetas).tolist() == [low <= 1 + count <= high for count in below]
    assert res.contains(thetas, alpha=0.3).tolist() == (below < 7).tolist()
    assert res.pvalue(thetas) == pytest.approx((10 - below) / 10)


def test_a_rank_does_not_depend_on_the_candidates_before_it(spector):
    res = dc.Classification(*spector).fit(m=333, rng=0)
    thetas = res.params.to_numpy() * (
        1 + np.random.default_rng(0).normal(0, 0.02, (300, 4)).cumsum(0)
    )
    assert res.rank(thetas).tolist() == res.rank(thetas[::-1])[::-1].tolist()
    assert res.rank(thetas)[::30].tolist() == [res.rank(theta) for theta in thetas[::30]]
