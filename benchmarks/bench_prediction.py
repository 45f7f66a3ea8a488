"""Conformal prediction against MAPIE and online-cp."""

from functools import partial

import numpy as np
from timing import Row, best_times, peak_megabytes, show

import dfconf as dc


def sample(n, tests):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(n + tests), rng.normal(size=(n + tests, 9))])
    return X[:n].sum(axis=1) + rng.standard_t(5, n), X[:n], X[n:]


def ours(y, X, new, **options):
    return dc.Conformal(y, X, **options).fit(rng=0).predict_interval(new, 0.1)


def run():
    from mapie.regression import CrossConformalRegressor, SplitConformalRegressor
    from online_cp import ConformalRidgeRegressor
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import KFold, LeaveOneOut

    y, X, new = data = sample(2000, 1000)
    estimator = LinearRegression(fit_intercept=False)

    def cross(cv):
        peer = CrossConformalRegressor(estimator, confidence_level=0.9, cv=cv)
        return peer.fit_conformalize(X, y).predict_interval(new)

    def split():
        peer = SplitConformalRegressor(estimator, confidence_level=0.9, prefit=False)
        return peer.fit(X[:1000], y[:1000]).conformalize(X[1000:], y[1000:]).predict_interval(new)

    def online():
        peer = ConformalRidgeRegressor(a=1.0)
        peer.learn_initial_training_set(X, y)
        return [peer.predict(row, epsilon=0.1) for row in new]

    for task, options, name, peer, repeats in (
        ("Jackknife+", {"method": "jackknife+"}, "MAPIE", partial(cross, LeaveOneOut()), 3),
        ("Split, least squares", {"method": "split"}, "MAPIE", split, 50),
        ("Full conformal ridge", {"lam": 0.5}, "online-cp", online, 3),
        ("Split, same estimator", {"method": "split", "estimator": estimator}, "MAPIE", split, 50),
        (
            "CV+, same estimator",
            {"method": "cv+", "estimator": estimator},
            "MAPIE",
            partial(cross, KFold(10)),
            9,
        ),
    ):
        times = best_times(partial(ours, *data, **options), peer, repeats=repeats)
        yield Row(f"{task}, n=2,000, d=10, 1,000 new rows", name, *times)
    calls = "[ours(*sample(50_000, 50_000), method=m) for m in ('full', 'jackknife+', 'cv+')]"
    peak = peak_megabytes(f"from bench_prediction import *; {calls}")
    yield Row("Peak memory, 50,000 by 50,000 rows", "", peak, None, "MB")


if __name__ == "__main__":
    show(run())
