"""Coverage, by enumeration and by simulation; power; and what the choices may not look at."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import dfconf as dc
from dfconf.binary.logistic.blocks import Block
from dfconf.ranks import RankSettings


def refitted(model, y):
    """As in a simulation, where one class alone may occur."""
    return model._with_response(np.asarray(y, float))._fit(RankSettings.of(0.2, 20, None, 0, 1))


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.integers(0, 2, n), "z": rng.normal(size=n).round(1)})
    data["g"] = rng.choice(list("abc"), n)
    return data.assign(y=1 * (rng.logistic(size=n) < data.x + data.z - 1))


@pytest.mark.parametrize(("j", "strata"), [(0, None), (1, None), (0, [0, 0, 0, 0, 1, 1, 1, 1])])
def test_blocks_chosen_from_the_sums_leave_every_test_exact(j, strata, monkeypatch):
    def work(block):
        """So small that blocks are cut, and by their events where those are given."""
        rows = block.rows
        return 1e99 * (len(rows) + (1 if rows.strata is None else rows.totals.sum()) > 8)

    monkeypatch.setattr(Block, "work", property(work))
    X = np.c_[np.ones(8), [0, 1, 2, 3, 3, 1, 0, 2], [0, 1, 0, 1, 0, 0, 1, 1]][:, bool(strata) :]
    model, others = dc.Logit(np.arange(8) % 2, X, strata=strata), np.delete(X, j, axis=1)
    labels, classes, cuts = (np.arange(256)[:, None] >> np.arange(8)) & 1, defaultdict(list), set()
    for y in labels:
        if strata and not (0 < y[:4].sum() < 4 and 0 < y[4:].sum() < 4):
            continue
        conditioning = refitted(model, y)._conditioning
        verdict = conditioning.verdicts(np.eye(X.shape[1])[[j]])[0]
        cuts.add(verdict.blocks)
        key = (*y @ others, y[:4].sum() if strata else 0, verdict.reason)
        classes[key].append((y @ X[:, j], verdict.law))
    assert max(cuts) > 1
    # Given the other sums and the choice of method, each one-sided p-value is valid.
    for members in classes.values():
        for b, side in ((0.0, 1), (1.3, 1), (-0.7, -1)):
            weights = np.exp([b * t for t, _ in members])
            tails = np.exp([law.tail(b, side) for _, law in members])
            sizes = (tails[:, None] >= tails - 1e-12) @ weights / weights.sum()
            assert (sizes <= tails + 1e-9).all()


@pytest.mark.parametrize(
    ("n", "truth", "runs"),
    [(20, [-2, 1, 0.5], 100), (20, [0, 3, 3], 100), (50, [-3, 1, 0.5], 100), (200, [-3, 3, 2], 40)],
)
def test_coverage_with_rare_events_and_large_slopes(n, truth, runs, assert_coverage):
    model, rng, hits = dc.logit("y ~ x + z", sample(n), effort=0.01), np.random.default_rng(n), []
    for _ in range(runs):
        test = refitted(model, rng.random(n) < expit(model.exog @ truth)).test({"x": truth[1]})
        lower, upper = test.conf_int().iloc[0]
        assert (lower <= truth[1] <= upper) == (test.pvalue > 0.2)
        hits += [test.pvalue > 0.2] * (test.guarantee == "guaranteed")
    assert len(hits) > runs / 2
    assert_coverage(hits, 0.8, exact=False)


def test_power_is_near_that_of_the_likelihood_ratio_test():
    model, rng, found = (
        dc.logit("y ~ x + z", sample(100), effort=0.01),
        np.random.default_rng(0),
        [],
    )
    for _ in range(60):
        res = refitted(model, rng.random(100) < expit(model.exog @ [-1, 1.5, 1]))
        found.append([res.test("x = 0").pvalue, res._profile.pvalue(np.eye(3)[[1]], np.zeros(1))])
    exact, ratio = (np.array(found) <= 0.05).mean(axis=0)
    assert exact >= max(ratio - 0.15, 0.7)


def test_the_test_of_a_factor_holds_its_level_and_has_power(assert_coverage):
    data, rng, kept = sample(36), np.random.default_rng(0), []
    model = dc.logit("y ~ g + z", data, effort=0.01)
    for effect in [0] * 120 + [4] * 15:
        res = refitted(model, rng.logistic(size=36) < data.z + effect * ((data.g == "b") - 0.4))
        test = res.test(np.eye(4)[1:3])
        kept.append(test.pvalue > 0.2)
        assert test.guarantee == "guaranteed"
    assert_coverage(kept[:120], 0.8, exact=False)
    assert np.mean(kept[:120]) < 0.95 and sum(kept[120:]) <= 2


def test_the_joint_region_of_matched_sets_is_exact(assert_coverage):
    rng, strata, ranks = np.random.default_rng(0), np.arange(90) // 3, []
    X = np.c_[rng.integers(0, 2, 90), rng.standard_t(2, 90)]
    for seed in range(200):
        y = rng.logistic(size=90) < X @ [1, -0.5] + rng.normal(size=30)[strata]
        ranks.append(dc.Logit(y, X, strata=strata).fit(m=20, rng=seed).rank([[1, -0.5], [-1.5, 1]]))
    true, wrong = np.transpose(ranks)
    assert_coverage(true <= 18, 0.9, exact=True)
    assert_coverage(true <= 10, 0.5, exact=True)
    assert np.mean(wrong <= 18) < 0.1


@settings(max_examples=3)
@given(st.integers(0, 999), st.booleans())
def test_neither_the_order_of_the_rows_nor_the_names_of_strata_matter(seed, matched):
    data = sample(150, seed).assign(set=np.arange(150) // 3)
    other = data.sort_values(["y", "x"]).assign(set=lambda d: pd.factorize(d.set)[0])
    first, second = (
        dc.logit("y ~ x + z + g", d, strata="set" if matched else None, effort=0.001).fit()
        for d in (data, other)
    )
    assert first.methods.blocks.max() > 1
    assert first.odds_ratios().to_numpy() == pytest.approx(second.odds_ratios().to_numpy(), 1e-6)


@pytest.mark.parametrize("z", ["I(z + 1e6)", "standardize(z)", "I(z / 2.2046)", "I(1000 * z)"])
def test_the_units_of_a_covariate_do_not_matter(z):
    first, second = (dc.logit(f"y ~ x + {code}", sample(120)).fit() for code in ("z", z))
    assert second.test("x = 0").conf_int().to_numpy() == pytest.approx(
        first.conf_int().loc[["x"]].to_numpy()
    )


def test_guaranteed_intervals_are_little_wider_than_walds():
    res = dc.logit("y ~ x + z + g", sample(200)).fit()
    ours, wald = (np.ptp(res.conf_int(kind=kind).to_numpy(), axis=1) for kind in (None, "wald"))
    assert res.guarantee.kind == "guaranteed" and np.median(ours / wald) < 1.2


def test_the_names_of_strata_do_not_move_the_predicted_cost():
    """It decides the cuts, and sets may have been numbered by their cases' exposure."""
    data = sample(45).assign(set=np.arange(45) // 5)
    works = set()
    for seed in range(6):
        names = np.random.default_rng(seed).permutation(9)[data.set]
        res = dc.logit("y ~ x + z", data, strata=names).fit()
        works.add(res._conditioning.plan(np.eye(2)[[0]]).work)
    assert len(works) == 1


def test_a_far_intercept_is_not_left_unbounded():
    res = dc.logit("y ~ x + I(z + 1e6)", sample(120)).fit()
    assert res.methods.interval.tolist() == ["profile", "conditional", "conditional"]
    assert np.isfinite(res.conf_int()).all(axis=None)


def test_the_approximate_intervals_of_tiny_samples_keep_their_level(assert_coverage):
    """Conditioning collapses in nearly separated samples, where the plain profile is too short."""
    rng, hits = np.random.default_rng(0), []
    while len(hits) < 100:
        X = np.c_[np.ones(20), np.arange(20) % 2, rng.normal(size=20)]
        test = dc.Logit(rng.logistic(size=20) < X @ [-1, 0, 3], X).fit().test(np.eye(3)[[1]], [0])
        hits += [test.pvalue > 0.05] * (test.guarantee == "approximate")
    assert_coverage(hits, 0.95, exact=False)
