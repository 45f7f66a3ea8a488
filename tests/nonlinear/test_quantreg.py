"""Quantile regression against R, its definitions and its levels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.datasets import engel

import dfconf as dc
from dfconf._numerics.quantile import quantile_regression
from dfconf._numerics.quantile_subsets import SubsetFits


def skewed(rng, n, quantile):
    """The errors are exponential, with a spread that grows; the quantile is 1 + 2x."""
    x = rng.uniform(0, 2, n)
    noise = rng.exponential(size=n) + np.log1p(-quantile)
    return 1 + 2 * x + (1 + x) * noise, np.c_[np.ones(n), x]


def test_it_equals_rq():
    data = engel.load_pandas().data
    res = dc.quantreg("foodexp ~ income", data, quantile=0.9).fit(m=20)
    assert res.params.tolist() == pytest.approx([67.3508720801, 0.6862994804], rel=1e-8)
    errors = np.diff(res.conf_int(kind="wald"))[:, 0] / 2 / 1.959964
    assert errors == pytest.approx([22.56919510363, 0.02796023283], rel=1e-6)
    assert res.pvalue(res.params) == 1


@pytest.mark.parametrize(("n", "quantile", "ties"), [(30, 0.5, 0), (600, 0.9, 0), (300, 0.3, 1)])
def test_each_half_minimises_its_own_loss(n, quantile, ties):
    rng = np.random.default_rng(0)
    y, exog = skewed(rng, n, quantile)
    y, exog = (y.round(), exog.round()) if ties else (y, exog)
    basis, members = np.linalg.qr(exog)[0], rng.random((8, n)) < 0.5
    y = y - basis @ quantile_regression(basis, y, [quantile], None)[:, 0]
    fits = SubsetFits(basis, y, quantile)
    fits.near = max(fits.near // 4, int((np.abs(y) < 1e-4).sum()))
    for rows, found in zip(members, fits(members), strict=True):
        best = quantile_regression(basis[rows], y[rows], [quantile], None)
        residuals = y[rows, None] - basis[rows] @ np.c_[found, best]
        ours, least = (residuals * (quantile - (residuals < 0))).sum(axis=0)
        assert ours == pytest.approx(least, abs=1e-3)


@pytest.mark.parametrize(("n", "power"), [(10, 0.1), (30, 0.4), (200, 0.95)])
def test_the_joint_test_is_exact_and_has_power(n, power, assert_coverage):
    rng, hits = np.random.default_rng(n), []
    for _ in range(80):
        res = dc.QuantReg(*skewed(rng, n, 0.7), quantile=0.7).fit(m=20, q=4, rng=rng, workers=1)
        hits.append(res.contains([[1, 2], [1, 0.5]]))
    assert_coverage(np.array(hits)[:, 0], 0.8, exact=True)
    assert 1 - np.mean(hits, axis=0)[1] > power


def test_a_reference_limit_has_the_textbook_ranks():
    res = dc.quantreg("y ~ 1", {"y": np.arange(1, 121)}, quantile=0.025).fit(alpha=0.1)
    assert res.conf_int().to_numpy().tolist() == [[1, 7]]
    assert res.conf_int(0.01).iloc[0, 0] == -np.inf and "Too few rows" in str(res.summary(0.01))


@pytest.mark.parametrize("n", [10, 30, 200])
def test_groups_are_covered_even_with_ties(n, assert_coverage):
    rng, exog, ends = np.random.default_rng(n), np.c_[np.ones(2 * n), np.arange(2 * n) % 2], []
    for _ in range(40):
        y = rng.poisson(3, 2 * n) + 3 * exog[:, 1]
        res = dc.QuantReg(y, exog).fit(m=20, q=4, rng=rng)
        ends.append([*res.conf_int().iloc[1], res.contains([3, 3])])
    lower, upper, joint = np.transpose(ends)
    assert_coverage((lower <= 3) & (upper >= 3), 0.8, exact=False)
    assert_coverage(joint > 0, 0.8, exact=False)
    assert np.mean(lower > 0) > min(n / 40, 0.9)


def test_half_samples_cover_under_skew_and_unequal_spread():
    rng = np.random.default_rng(0)
    fits = (dc.QuantReg(*skewed(rng, 100, 0.8), quantile=0.8).fit(m=40, rng=rng) for _ in range(40))
    lower, upper = np.transpose([res.conf_int().iloc[1] for res in fits])
    assert np.mean((lower < 2) & (upper > 2)) >= 0.8 and np.mean(lower > 0) > 0.5


@settings(max_examples=5)
@given(st.integers(0, 100), st.sampled_from([1e-8, 1e8]))
def test_units_change_nothing(seed, scale):
    y, exog = skewed(np.random.default_rng(seed), 41, 0.5)
    plain = dc.QuantReg(y, exog).fit(m=40).conf_int().to_numpy()
    scaled = dc.QuantReg(scale * y, exog * [1, 1e4]).fit(m=40).conf_int().to_numpy()
    assert scaled * [[1], [1e4]] / scale == pytest.approx(plain, abs=5e-3)


def test_a_rare_level_has_no_bound_and_spoils_no_other():
    y, exog = skewed(np.random.default_rng(0), 60, 0.5)
    data = pd.DataFrame({"y": y, "x": exog[:, 1], "rare": 1 * (np.arange(60) < 2)})
    ends = dc.quantreg("y ~ x + rare", data).fit(m=100).conf_int()
    assert np.isinf(ends.loc["rare"]).all() and np.isfinite(ends.loc["x"]).all()


def test_dependence_widens_the_intervals():
    rng = np.random.default_rng(0)
    data = {"x": np.arange(120.0), "y": rng.normal(size=120).cumsum()}
    res = dc.quantreg("y ~ x", data).fit(m=100)
    plain = res._independent_bounds()["halves"].intervals(np.eye(2), res._settings.level)
    assert res.doubts[0].check == "serial" and (np.diff(res.conf_int()) > np.diff(plain)).all()


def test_bad_input_is_explained():
    data = {"x": np.arange(9.0), "y": np.arange(9.0) ** 2}
    with pytest.raises(dc.InputError, match="between 0 and 1"):
        dc.quantreg("y ~ x", data, quantile=90)
    with pytest.raises(dc.InputError, match=r"'x'.*collinear"):
        dc.quantreg("y ~ x + I(2 * x)", data)
