"""Validity under a wrong model, heavy tails and ties; and sets that are small enough to use."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import dfconf as dc
from dfconf.prediction.intervals.calibration import IntervalCalibration

ALPHAS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.8)


class Nearest:
    """It fits its own rows perfectly, so only honest scores can cover."""

    def fit(self, X, y):
        self.X, self.y = X, y

    def predict(self, X):
        return self.y[abs(X[:, :1] - self.X[:, 0]).argmin(axis=1)]


def wrong_model(rng, n):
    x = rng.lognormal(size=n)
    return np.sin(3 * x) + x**2 + x * rng.standard_cauchy(n), np.column_stack([x, np.ones(n)])


def tied(rng, n):
    x = rng.integers(0, 2, n)
    return 0.1 * rng.poisson(1 + x), np.column_stack([x, np.ones(n)])


@pytest.fixture(autouse=True)
def no_checks(monkeypatch):
    """The p-values do not depend on the checks, which take much of a small fit."""
    monkeypatch.setattr(IntervalCalibration, "find_doubts", lambda _: ())


def pvalues(draw, n, runs, **options):
    rng, values = np.random.default_rng(0), []
    for _ in range(runs):
        y, X = draw(rng, n + 1)
        results = dc.Conformal(y[:n], X[:n], **options).fit(rng=rng)
        values.append(results.pvalue((y[n:], X[n:])).iloc[0])
    return np.array(values)


@pytest.mark.parametrize(
    ("n", "options"),
    [
        (19, {}),
        (19, {"lam": 3.0}),
        (19, {"lam": 0.01, "kernel": lambda A, B: np.exp(-abs(A - B.T))}),
        (38, {"method": "split"}),
        (38, {"method": "split", "score": "normalized", "estimator": Nearest()}),
        (38, {"method": "split", "score": "quantile"}),
    ],
)
def test_contour_is_uniform_under_a_wrong_model(n, options, assert_coverage):
    values = pvalues(wrong_model, n, 300, **options)
    for alpha in ALPHAS:
        assert_coverage(values > alpha, 1 - alpha, exact=True)


@pytest.mark.parametrize("method", ["full", "split"])
def test_contour_is_valid_with_ties(method, assert_coverage):
    values = pvalues(tied, 24, 400, method=method)
    for alpha in ALPHAS:
        assert_coverage(values > alpha, 1 - alpha, exact=False)


@pytest.mark.parametrize(
    ("draw", "options"),
    [
        (wrong_model, {"method": "jackknife+"}),
        (tied, {"method": "jackknife+"}),
        (wrong_model, {"method": "jackknife+", "estimator": Nearest()}),
        (wrong_model, {"method": "cv+", "score": "normalized", "folds": 5}),
    ],
)
def test_jackknife_and_cv_keep_twice_alpha(draw, options, assert_coverage):
    values = pvalues(draw, 20, 400, **options)
    for alpha in ALPHAS[:4]:
        assert_coverage(values > alpha, 1 - 2 * alpha, exact=False)


def fan(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, n)
    return pd.DataFrame({"x": x, "y": 2 * x + (0.1 + x) * rng.normal(size=n), "g": x > 0.8})


def covered(results, new):
    interval = results.predict_interval(new)
    return new.y.between(interval.lower, interval.upper), interval.upper - interval.lower


@pytest.mark.parametrize("method", ["split", "cv+"])
@pytest.mark.parametrize(
    "options",
    [
        {"score": "normalized"},
        {"score": "normalized", "estimator": KNeighborsRegressor(100)},
        {"score": "quantile"},
    ],
)
def test_scores_adapt_to_the_noise(method, options):
    data, new = fan(2000, 0), fan(4000, 1)
    fifth = (5 * new.x).astype(int)
    given = {"method": method} | ({"folds": 4} if method == "cv+" else {})
    plain, plain_width = covered(dc.conformal("y ~ x", data, **given).fit(rng=0), new)
    hits, width = covered(dc.conformal("y ~ x", data, **given, **options).fit(rng=0), new)
    assert plain[fifth == 0].mean() > 0.99 and plain[fifth == 4].mean() < 0.8
    assert hits.groupby(fifth).mean().between(0.84, 0.96).all()
    assert width[fifth == 4].mean() > 3 * width[fifth == 0].mean()
    assert width.mean() < plain_width.mean()


@pytest.mark.parametrize("method", ["full", "split"])
def test_each_group_is_covered(method, assert_coverage):
    rng, hits = np.random.default_rng(0), []
    groups = np.repeat(["calm", "wild", "calm", "wild"], [38, 9 if method == "full" else 18, 1, 1])
    for _ in range(400):
        x = rng.normal(size=len(groups))
        y = x + np.where(groups == "wild", 20, 1) * rng.normal(size=len(groups))
        results = dc.Conformal(y[:-2], x[:-2], method=method, strata=groups[:-2]).fit(rng=rng)
        lower, upper = results.predict_interval(x[-2:], strata=groups[-2:]).to_numpy().T
        hits.append((lower <= y[-2:]) & (y[-2:] <= upper))
    assert_coverage(np.array(hits)[:, 0], 0.9, exact=False)
    assert_coverage(np.array(hits)[:, 1], 0.9, exact=True)


@pytest.mark.parametrize("method", ["full", "split", "jackknife+", "cv+"])
def test_width_nears_that_of_the_true_law(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    results = dc.Conformal(3 * x + rng.normal(size=6000), x, method=method).fit(rng=0)
    interval = results.predict_interval([1.0]).iloc[0]
    assert interval.tolist() == pytest.approx([3 - 1.645, 3 + 1.645], abs=0.1)
