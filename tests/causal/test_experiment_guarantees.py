"""Coverage, width and power with random assignments, and the doubts."""

import numpy as np
import pandas as pd
import pytest

import dfconf as dc


def trial(n, treated, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"d": 1 * (np.arange(n) < treated), "x": rng.normal(size=n)})
    return data.assign(y=data.d + data.x + rng.normal(size=n))


def coverage(model, noise, runs, m):
    frame = dc.coverage_study(model, noise=noise, replications=runs, m=m, rng=0, scale=1.0).frame
    return frame.iloc[0], np.arange(runs) < round(runs * frame.coverage.iloc[0])


@pytest.mark.parametrize("noise", ["lognormal", "cauchy", "discrete"])
def test_drawn_assignments_cover_whatever_the_noise(noise, assert_coverage):
    model = dc.experiment("y ~ d + x", trial(30, 4), treatment="d")
    assert_coverage(coverage(model, noise, 250, 40)[1], 0.95, exact=noise != "discrete")


def test_it_stays_exact_when_draws_often_repeat_the_observed_assignment(assert_coverage):
    assert_coverage(
        coverage(dc.experiment("y ~ d", trial(8, 4)), "t3", 500, 20)[1], 0.95, exact=True
    )


def test_one_sided_intervals_are_exact_with_drawn_assignments(assert_coverage):
    rng, hits = np.random.default_rng(0), []
    for _ in range(250):
        d = rng.permutation(np.arange(7) < 2)
        res = dc.Experiment(d + rng.lognormal(size=7), np.c_[np.ones(7), d]).fit(
            alpha=0.2, m=20, rng=rng, workers=1
        )
        lower, upper = res.conf_int(side="lower"), res.conf_int(side="upper")
        hits.append([lower.iloc[0, 0] <= 1, upper.iloc[0, 1] >= 1])
    for side in np.transpose(hits):
        assert_coverage(side, 0.8, exact=True)


def test_with_40_balanced_rows_it_is_as_narrow_as_hc3_and_as_powerful():
    fits = [
        dc.experiment("y ~ d + x", trial(40, 20, seed), treatment="d").fit(m=400, rng=seed)
        for seed in range(60)
    ]
    ours, theirs = (np.vstack([f.conf_int(kind=k) for f in fits]) for k in (None, "hc3"))
    assert np.diff(ours).mean() < 1.1 * np.diff(theirs).mean()
    # The t test has a power of 0.86 here.
    assert (ours[:, 0] > 0).mean() > 0.75


def test_the_average_effect_is_covered_when_few_noisy_units_are_treated():
    rng, hits = np.random.default_rng(0), []
    exog = np.c_[np.ones(100), np.arange(100) < 7]
    for _ in range(150):
        y = rng.normal(size=100) * (1 + 3 * exog[:, 1])
        hits.append(dc.Experiment(y, exog).fit(m=200, rng=rng, workers=1).pvalues.iloc[0] > 0.05)
    # Without studentising, about half are covered.
    assert np.mean(hits) > 0.85


def checks(data, formula="y ~ d", **options):
    res = dc.experiment(formula, data, treatment="d", **options).fit(m=1000)
    return [doubt.check for doubt in res.doubts], res


def test_a_varying_effect_makes_the_interval_approximate_but_not_the_pvalue():
    data = trial(200, 60)
    for check, y in {"binary": data.y > 0, "spread": data.y * (1 + 2 * data.d)}.items():
        found, res = checks(data.assign(y=y))
        assert found == [check] and res.conf_int().attrs["guarantee"].startswith("approximate")
        assert res.pvalues.attrs["guarantee"].startswith(("exact", "guaranteed"))
        assert checks(data.assign(y=y), studentize=False)[1].guarantee.kind == "doubtful"


def test_an_assignment_that_was_not_random_puts_all_in_doubt():
    data = trial(100, 50)
    found, res = checks(data.assign(x=data.x + 2 * data.d), "y ~ d + x")
    assert found == ["balance"] and res.pvalues.attrs["guarantee"].startswith("doubtful")


def test_the_dummy_of_a_third_arm_is_no_control():
    data = trial(30, 10).assign(other=1 * (np.arange(30) >= 20))
    found, res = checks(data, "y ~ d + other")
    assert found == ["balance"] and "another arm" in str(res.doubts[0])
    assert not checks(data, "y ~ d + other", strata="other")[0]
    assert not checks(data.assign(other=data.index == 29), "y ~ d + other")[0]


def test_valid_experiments_are_seldom_doubted():
    rng = np.random.default_rng(0)
    laws = [rng.standard_cauchy, lambda n: rng.lognormal(size=n), lambda n: rng.poisson(0.7, n)]
    doubted = [
        checks(trial(60, 15, seed).assign(y=laws[seed % 3](60)), "y ~ d + x")[0]
        for seed in range(60)
    ]
    assert sum(map(bool, doubted)) <= 1
