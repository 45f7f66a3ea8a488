import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import stats

import dfconf as dc

X = np.random.default_rng(0).lognormal(size=30)
DATA = pd.DataFrame({"x": X, "y": X + np.sin(np.arange(30) ** 2), "g": np.arange(30) // 3})


def study(**options):
    return dc.coverage_study("y ~ x", DATA, **{"replications": 30, "m": 40, "rng": 0, **options})


def test_normal_noise_gives_the_known_coverage_and_width(assert_coverage):
    frame = study(replications=600, alpha=0.2, scale=2.0).frame
    for row in (("x", "asymptotic"), ("(joint)", "f"), ("(joint)", "exact")):
        assert_coverage(np.arange(600) < round(600 * frame.coverage[row]), 0.8, exact=True)
    spread = 2 * np.sqrt(stats.chi2.median(28) / 28) / (X.std() * np.sqrt(30))
    assert frame.width["x", "asymptotic"] == pytest.approx(
        2 * stats.t.ppf(0.9, 28) * spread, rel=0.03
    )
    np.testing.assert_allclose(frame.mc_error**2, frame.coverage * (1 - frame.coverage) / 600)


def test_it_shows_where_t_fails(ax):
    result = study(noise="leverage", replications=300)
    marked = {row[1] for row in result.summary().tables[1].data if row[-1] == "short"}
    assert "Student t" in marked
    assert not any(name.startswith("SPS") for name in marked)
    assert result.plot(ax).get_xlabel() == "coverage"


def test_workers_change_nothing():
    options = {"noise": lambda rng, n: rng.laplace(size=n), "replications": 50}
    assert study(**options, workers=2).frame.equals(study(**options, workers=1).frame)


@pytest.mark.parametrize(
    "options",
    [
        {"noise": "residuals", "groups": "g"},
        {"noise": "lognormal", "assume": "exchangeable"},
        {"noise": stats.t(2), "weights": "x", "ridge": 1},
        {"noise": "cauchy", "params": {"x": 0, "Intercept": 5}},
    ],
)
def test_options(options, assert_coverage):
    coverage = study(**options, replications=100).frame.coverage["(joint)", "exact"]
    assert_coverage(np.arange(100) < round(100 * coverage), 0.95, exact=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": "pink"}, "'laplace'"),
        ({"noise": 3}, "function"),
        ({"noise": lambda rng, n: [1.0]}, "30 values"),
        ({"params": [1]}, "2 values"),
        ({"replications": 10**9}, "limit"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(dc.InputError, match=message):
        study(**options)


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize("noise", ["normal", "residuals", "leverage", stats.t(5)])
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_any_joblib_backend_gives_the_same_study(backend, noise):
    data = {"x": np.arange(20.0), "y": np.sin(np.arange(20.0) ** 2)}
    options = {"noise": noise, "replications": 45, "m": 40, "rng": 0}
    with parallel_config(backend, n_jobs=2):
        study = dc.coverage_study("y ~ x", data, **options)
    assert study.frame.equals(dc.coverage_study("y ~ x", data, **options).frame)


def test_a_replication_that_is_widened_keeps_the_comparison_with_hc3():
    def sometimes_a_walk(rng, n):
        steps = rng.normal(size=n)
        return steps.cumsum() if rng.random() < 0.5 else steps

    model = dc.ols("y ~ x", {"x": np.sin(np.arange(80) ** 2), "y": np.cos(np.arange(80) ** 2)})
    study = dc.coverage_study(model, noise=sometimes_a_walk, replications=8, m=100)
    assert study.frame.loc["x"].index.tolist() == ["marginal", "hc3", "asymptotic"]
