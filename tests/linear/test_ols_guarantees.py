"""Coverage, power and width of `ols` and `rlm`, by simulation. The true slope of x is 1."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dfconf as dc

# A low level shows a wrong rank in few runs.
ALPHA, RUNS = 0.25, 200


def regressors(n, names="xz"):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(n, len(names))), columns=list(names))


def clusters(sizes):
    data = regressors(sum(sizes)).assign(g=np.repeat(np.arange(len(sizes)), sizes))

    def noise(rng, d):
        return rng.normal(size=len(sizes))[d.g] * (1 + d.x) + rng.normal(size=len(d))

    return "y ~ x", data, noise, {"groups": "g"}


def two_way():
    data = regressors(180).assign(firm=np.arange(180) // 5, year=np.arange(180) % 5)

    def noise(rng, d):
        walks = pd.Series(rng.normal(size=len(d)), d.index).groupby(d.firm).cumsum()
        return walks + d.firm + d.year**2

    return "y ~ x + z | firm + year", data.sample(frac=0.75, random_state=0), noise, {}


def normal(rng, d):
    return rng.normal(size=len(d))


def cauchy(rng, d):
    return rng.standard_cauchy(len(d))


DUMMY = pd.DataFrame({"x": np.arange(40) % 2 * 1.0})
DESIGNS = {
    "cauchy": ("y ~ x + z", regressors(40), cauchy, {}),
    "leverage": ("y ~ x + z", np.exp(regressors(30)), lambda r, d: d.x**2 * normal(r, d), {}),
    "rare dummy": ("y ~ x + z", regressors(60).assign(x=1.0 * (np.arange(60) < 8)), normal, {}),
    "discrete": ("y ~ x", DUMMY, lambda r, d: r.choice([-1, 1], len(d)), {}),
    "tied rows": ("y ~ x", DUMMY, normal, {}),
    "8 clusters": clusters([3, 3, 6, 9, 12, 18, 27, 39]),
    "50 clusters": clusters(list(np.arange(50) % 7 + 1)),
    "two effects": two_way(),
}


def samples(design, runs=RUNS):
    """Every file is sorted by the response."""
    (_, data, noise, _), rng = DESIGNS[design], np.random.default_rng(1)
    return (data.assign(y=data.x + noise(rng, data)).sort_values("y") for _ in range(runs))


def assert_power(ends):
    """The value that lies four times the intervals' own scatter away is mostly rejected."""
    spread = stats.iqr(ends.mean(axis=1), scale="normal")
    assert np.mean(ends[:, 0] > 1 - 4 * spread) > 0.7


@pytest.mark.parametrize("intervals", ["auto", "blocks"])
@pytest.mark.parametrize("design", DESIGNS)
def test_ols_covers_and_has_power(design, intervals, assert_coverage):
    formula, _, _, options = DESIGNS[design]
    fits = (
        dc.ols(formula, d, intervals=intervals, **options).fit(alpha=ALPHA, m=200)
        for d in samples(design, 100 if intervals == "blocks" else RUNS)
    )
    ends = np.vstack([res.conf_int(terms="x") for res in fits])
    exact = intervals == "blocks" and design != "discrete"
    assert_coverage((ends[:, 0] <= 1) & (ends[:, 1] >= 1), 1 - ALPHA, exact=exact)
    assert_power(ends)


@pytest.mark.parametrize("loss", ["huber", "lad"])
@pytest.mark.parametrize("design", ["cauchy", "discrete"])
def test_rlm_covers_and_has_power(design, loss, assert_coverage):
    formula = DESIGNS[design][0]
    fits = (dc.rlm(formula, d, loss=loss).fit(alpha=ALPHA, m=200) for d in samples(design, 120))
    ends = np.vstack([res.conf_int(terms="x") for res in fits])
    assert_coverage((ends[:, 0] <= 1) & (ends[:, 1] >= 1), 1 - ALPHA, exact=False)
    assert np.mean(ends[:, 0] > -2) > 0.9


def test_the_other_questions_keep_their_level_and_have_power(assert_coverage):
    rng, data = np.random.default_rng(2), regressors(120, "xz").assign(g=np.arange(120) % 3)
    true, false = [], []
    for _ in range(150):
        y = data.x + 2 * data.z + rng.standard_t(3, 120) * (0.5 + data.x.abs()) / 2
        res = dc.ols("y ~ x + z + C(g)", data.assign(y=y)).fit(alpha=ALPHA, m=400)
        ratio, both = res.ratio("x", "z"), res.conf_int(kind="simultaneous", terms=["x", "z"])
        true.append(
            [
                res.test("x = 1", alternative="greater").pvalue > ALPHA,
                ratio.pvalue(0.5) > ALPHA,
                res.test("C(g)[T.1] = 0, C(g)[T.2] = 0").pvalue > ALPHA,
                res.adjusted_pvalues("C(g)").min() > ALPHA,
                ((both[0] <= [1, 2]) & (both[1] >= [1, 2])).all(),
            ]
        )
        false.append(
            [
                res.test("x = 0.4", alternative="greater").pvalue,
                ratio.pvalue(0.9),
                res.test("C(g)[T.1] = 1, C(g)[T.2] = 0").pvalue,
            ]
        )
    for hits in np.transpose(true):
        assert_coverage(hits, 1 - ALPHA, exact=False)
    assert (np.mean(np.array(false) <= ALPHA, axis=0) > 0.9).all()


def width_over_hc3(res, terms=None):
    student = stats.t.ppf(0.975, res.nobs - len(res.params)) / stats.norm.ppf(0.975)
    ours, usual = (
        np.ptp(res.conf_int(kind=k, terms=terms).to_numpy(), axis=1) for k in (None, "hc3")
    )
    return ours / usual / student


@pytest.mark.parametrize(
    ("entry", "n", "names", "df", "most"),
    [
        (dc.ols, 50, "x", 1e9, 1.13),
        (dc.ols, 200, "xz", 1e9, 1.11),
        (dc.ols, 1000, "xz", 1e9, 1.06),
        (dc.rlm, 200, "xz", 3, 0.97),
    ],
)
def test_the_guarantee_costs_little_width(entry, n, names, df, most):
    rng, data = np.random.default_rng(3), regressors(n, names)
    fits = (
        entry(f"y ~ {'+'.join(names)}", data.assign(y=rng.standard_t(df, n))).fit()
        for _ in range(60)
    )
    assert np.median([width_over_hc3(res, "x") for res in fits]) <= most


@pytest.mark.parametrize("formula", ["y ~ C(g)", "y ~ x + C(g)"])
def test_permutations_cover_under_skew_and_have_power(formula, assert_coverage):
    rng, data = np.random.default_rng(4), regressors(15).assign(g=np.arange(15) % 3)
    samples = (data.assign(y=rng.lognormal(size=15)) for _ in range(200))
    fits = [dc.ols(formula, d).fit(alpha=0.1, m=200) for d in samples]
    assert fits[0].methods["C(g)[T.1]"].startswith("permutations")
    true, false = np.transpose([[r.test({"C(g)[T.1]": b}).pvalue for b in (0, 8)] for r in fits])
    assert_coverage(true > 0.1, 0.9, exact=formula == "y ~ C(g)")
    assert np.mean(false <= 0.1) > 0.8
