"""Each method against its literal definition, against known answers, and against MAPIE."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mapie.regression import CrossConformalRegressor, SplitConformalRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, QuantileRegressor, Ridge
from sklearn.model_selection import LeaveOneOut, PredefinedSplit
from sklearn.tree import DecisionTreeRegressor

import dfconf as dc

INF = np.inf
METHODS = ["full", "split", "jackknife+", "cv+"]
pytestmark = pytest.mark.filterwarnings("ignore:The (interval|prediction set):dfconf.InputWarning")


class Line:
    """Predicts ``slope * x`` whatever it is shown."""

    def __init__(self, slope=0.0):
        self.slope = slope

    def fit(self, X, y):
        pass

    def predict(self, X):
        return self.slope * X[:, 0]


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n)})
    return data.assign(y=3 + data.x - np.sin(2 * data.z) + rng.standard_t(3, n))


def gaussian(A, B):
    return np.exp(-((A[:, None] - B[None]) ** 2).sum(axis=2) / 2)


def literal_fit(X, y, new, lam, kernel, intercept):
    """Minimise half the squared error plus lam times the squared norm, and predict."""
    n, c = len(y), int(intercept)
    if kernel is None:
        A, B = (np.hstack([np.ones((len(M), c)), M]) for M in (X, new))
        penalty = np.diag([0] * c + [2 * lam] * X.shape[1])
        return B @ np.linalg.solve(A.T @ A + penalty, A.T @ y)
    system = np.block(
        [[kernel(X, X) + 2 * lam * np.eye(n), np.ones((n, c))], [np.ones((c, n)), np.zeros((c, c))]]
    )
    solution = np.linalg.solve(system, np.append(y, [0] * c))
    return kernel(new, X) @ solution[:n] + solution[n:].sum()


MODELS = pytest.mark.parametrize(
    ("lam", "kernel", "intercept"),
    [(0, None, True), (0, None, False), (2.0, None, True), (0.3, None, False),
     (0.01, gaussian, True), (0.2, gaussian, False)],
)  # fmt: skip
NEW = np.array([[0.2, -0.4], [2.5, 3], [12, -9], [-60, 5]])


def fit_of(data, method, lam, kernel, intercept, **options):
    formula = "y ~ x + z" + " - 1" * (not intercept)
    return dc.conformal(formula, data, method=method, lam=lam, kernel=kernel, **options).fit()


@pytest.mark.parametrize(
    ("alpha", "n", "radius"),
    [(0.2, 6, 6), (0.1, 5, INF), (0.1, 9, 9), (0.1, 19, 18), (0.1, 99, 90), (0.44, 24, 14),
     (1 - 0.9, 19, 18), (np.float32(0.1), 99, 90), (0.1, 2000, 1801)],
)  # fmt: skip
def test_residuals_one_to_n(alpha, n, radius):
    data = pd.DataFrame({"x": 0.0, "y": np.arange(1.0, n + 1) * (-1) ** np.arange(n)})
    options = {"estimator": Line(), "method": "split"}
    fits = [
        dc.conformal("y ~ x", data, prefit=True, **options).fit(),
        dc.conformal("y ~ x", sample(4), **options).fit().calibrate(data),
        dc.conformal("y ~ x", data, estimator=Line(), method="cv+").fit(),
        dc.conformal("y ~ x", data, estimator=Line(), method="jackknife+").fit(),
    ]
    for results in fits:
        assert results.predict_interval({"x": 0}, alpha).values.tolist() == [[-radius, radius]]
        assert results.contour({"x": 0}).cut(alpha) == [(-radius, radius)]


def test_crossed_quantiles_give_the_empty_set():
    data = pd.DataFrame({"x": np.full(19, 10.0), "y": np.linspace(-1, 1, 19)})
    pair = (Line(-1), Line(1))
    model = dc.conformal(
        "y ~ x", data, method="split", score="quantile", estimator=pair, prefit=True
    )
    results = model.fit()
    with pytest.warns(dc.InputWarning, match=r"1 row\(s\) is empty"):
        interval = results.predict_interval({"x": [12, 2]})
    assert_allclose(interval, [[-3, 3], [INF, -INF]])
    assert results.contour({"x": 2}).cut(0.1) == []
    low = results.contour({"x": 9.5})
    assert low.height < 1 and low.upper(-INF, INF) == 1


@MODELS
def test_full_conformal_equals_refitting(lam, kernel, intercept):
    data, pieces = sample(14), []
    X, y = data[["x", "z"]].to_numpy(), data.y.to_numpy()
    results = fit_of(data, "full", lam, kernel, intercept)

    def literal(x, candidate):
        rows, values = np.vstack([X, x]), np.append(y, candidate)
        scores = abs(values - literal_fit(rows, values, rows, lam, kernel, intercept))
        return np.mean(scores >= scores[-1])

    for x in NEW:
        row = {"x": x[0], "z": x[1]}
        contour = results.contour(row)
        candidates = results.predict(row)[0] + np.sinh(np.linspace(-12, 12, 150))
        assert_allclose(contour(candidates), [literal(x, c) for c in candidates])
        for alpha in (0.07, 0.14, 0.2, 0.3, 0.5):
            cut = contour.cut(alpha)
            pieces.append(len(cut))
            assert_allclose(results.predict_interval(row, alpha), [[cut[0][0], cut[-1][1]]])
            for end, side in zip(np.ravel(cut), [-1, 1] * len(cut), strict=True):
                if np.isfinite(end):
                    step = side * 1e-6 * (1 + abs(end))
                    assert literal(x, end - step) > alpha >= literal(x, end + step)
    assert kernel is not None or not intercept or max(pieces) > 1, "no set was a union"


@MODELS
def test_jackknife_equals_refitting(lam, kernel, intercept):
    data = sample(29)
    X, y = data[["x", "z"]].to_numpy(), data.y.to_numpy()
    without = np.array([
        literal_fit(
            np.delete(X, t, 0), np.delete(y, t), np.vstack([X[t], NEW]), lam, kernel, intercept
        )
        for t in range(29)
    ])  # fmt: skip
    scores = abs(y - without[:, 0])[:, None]
    lower, upper = (np.sort(without[:, 1:] + side * scores, axis=0) for side in (-1, 1))
    results, new = (
        fit_of(data, "jackknife+", lam, kernel, intercept),
        pd.DataFrame(NEW, columns=[*"xz"]),
    )
    assert_allclose(results.predict_interval(new, 0.1).T, [lower[2], upper[26]], rtol=1e-8)
    assert_allclose(results.predict(new), literal_fit(X, y, NEW, lam, kernel, intercept), atol=1e-9)


def test_order_statistics_at_2000_rows():
    y = np.random.default_rng(0).normal(size=2000)
    folds = np.arange(2000) % 10
    for method, labels in (("jackknife+", np.arange(2000)), ("cv+", folds)):
        means = (y.sum() - np.bincount(labels, y)) / (2000 - np.bincount(labels))
        center, scores = means[labels], abs(y - means[labels])
        given = {"folds": folds} if method == "cv+" else {}
        interval = (
            dc.Conformal(y, np.ones(2000), method=method, **given).fit().predict_interval([1])
        )
        expected = np.sort(center - scores)[200 - 1], np.sort(center + scores)[1801 - 1]
        assert_allclose(interval, [expected], rtol=1e-11)


@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({}, LinearRegression()),
        ({"lam": 4.0}, Ridge(8.0)),
        ({"lam": 0.1, "kernel": gaussian}, KernelRidge(alpha=0.2, kernel="rbf", gamma=0.5)),
        ({"estimator": (tree := DecisionTreeRegressor(max_depth=2, random_state=0))}, tree),
    ],
)
@pytest.mark.parametrize("method", ["jackknife+", "cv+"])
def test_agreement_with_mapie(method, options, peer):
    data, new = sample(64), sample(20, 1)
    folds = np.random.default_rng(0).permutation(64) % 5
    cv, given = (
        (PredefinedSplit(folds), {"folds": folds}) if method == "cv+" else (LeaveOneOut(), {})
    )
    mapie = CrossConformalRegressor(peer, confidence_level=0.9, cv=cv)
    mapie.fit_conformalize(data[["x", "z"]].to_numpy(), data.y.to_numpy())
    formula = "y ~ x + z" + " - 1" * ("kernel" in options)
    results = dc.conformal(formula, data, method=method, **options, **given).fit()
    expected = mapie.predict_interval(new[["x", "z"]].to_numpy())[1][:, :, 0]
    assert_allclose(results.predict_interval(new), expected, rtol=1e-9)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_split_agrees_with_mapie_and_takes_a_model_fitted_on_a_frame():
    train, held, new = sample(50), sample(64, 1), sample(5, 2)
    fitted = LinearRegression().fit(train[["x", "z"]], train.y)
    mapie = SplitConformalRegressor(fitted).conformalize(held[["x", "z"]], held.y)
    expected = mapie.predict_interval(new[["x", "z"]])[1][:, :, 0]
    prefit = dc.conformal("y ~ x + z", held, method="split", estimator=fitted, prefit=True).fit()
    assert_allclose(prefit.predict_interval(new), expected)
    calibrated = dc.conformal("y ~ x + z", train).fit().calibrate(held)
    assert_allclose(calibrated.predict_interval(new), expected)


def test_built_in_quantile_regression_agrees_with_scikit_learn():
    data, options = sample(81), {"method": "cv+", "score": "quantile", "folds": 3}
    pair = [QuantileRegressor(quantile=level, alpha=0) for level in (0.1, 0.8)]
    ours = dc.conformal("y ~ x + z", data, quantiles=(0.1, 0.8), **options).fit(rng=0)
    theirs = dc.conformal("y ~ x + z", data, estimator=pair, **options).fit(rng=0)
    assert_allclose(ours.predict_interval(), theirs.predict_interval(), atol=1e-7)


def test_classical_interval_agrees_with_statsmodels():
    from statsmodels.regression.linear_model import OLS

    data, new = sample(20), sample(4, 1)
    expected = OLS.from_formula("y ~ x + z", data).fit().get_prediction(new).conf_int(True, 0.1)
    interval = dc.conformal("y ~ x + z", data, lam=3).fit().predict_interval(new, kind="classical")
    assert_allclose(interval, expected)
    assert interval.attrs["guarantee"].startswith("approximate:")


VARIANTS = [
    *({"method": method} for method in METHODS),
    *({"method": method, "kernel": gaussian, "lam": 0.1} for method in METHODS),
    *({"method": m, "score": s} for m in ("split", "cv+") for s in ("normalized", "quantile")),
    {"lam": 5.0},
]


@pytest.mark.parametrize("options", VARIANTS)
def test_intervals_follow_a_shift_and_a_change_of_units(options):
    data, new = sample(61), sample(6, 1)

    def interval(y):
        return (
            dc.conformal("y ~ x + z", data.assign(y=y), **options).fit(rng=1).predict_interval(new)
        )

    plain = interval(data.y)
    assert_allclose(interval(data.y + 10_000) - 10_000, plain, atol=1e-7)
    assert_allclose(interval(data.y * 1e-12) * 1e12, plain, atol=1e-7)


@pytest.mark.parametrize("options", VARIANTS)
def test_contour_interval_and_pvalue_agree(options):
    data, new = sample(80), sample(5, 1)
    results = dc.conformal("y ~ x + z", data, strata=data.x > 0, **options).fit(rng=1)
    intervals = results.predict_interval(new, 0.2, strata=new.x > 0)
    for j, pvalue in enumerate(results.pvalue(new, strata=new.x > 0)):
        contour = results.contour(new.iloc[[j]], strata=[new.x[j] > 0])
        assert_allclose(contour.cut(0.2), intervals.iloc[[j]], rtol=1e-12)
        assert contour(new.y[j]) == pvalue


@given(st.lists(st.integers(0, 4), min_size=6, max_size=14), st.sampled_from([0, 1e-3, 10_000]))
def test_full_conformal_counts_exact_ties(values, shift):
    """Cell means of whole numbers tie all the time, and level 'a' has a single row."""
    levels = ["a", *(["b", "c"] * 7)[: len(values) - 1]]
    data = pd.DataFrame({"g": levels, "y": np.array(values) / 10 + shift})
    results = dc.conformal("y ~ g", data).fit()
    new = pd.DataFrame([(g, y) for g in "abc" for y in range(-2, 8)], columns=["g", "y"])
    expected = []
    for level, candidate in new.itertuples(index=False):
        rows = list(zip([*levels, level], [*values, candidate], strict=True))
        cells = {g: [y for h, y in rows if h == g] for g in "abc"}
        scores = [abs(y - Fraction(sum(cells[g]), len(cells[g]))) for g, y in rows]
        expected.append(np.mean([score >= scores[-1] for score in scores]))
    assert_allclose(results.pvalue(new.assign(y=new.y / 10 + shift)), expected)


@pytest.mark.parametrize("score", ["absolute", "normalized"])
@given(seed=st.integers(0, 1000))
def test_a_response_that_ties_with_the_last_score_is_covered(score, seed):
    held = pd.concat([sample(1, seed + 1)] * 9)
    results = dc.conformal("y ~ x + z", sample(20), method="split", score=score).fit(rng=0)
    lower, upper = results.calibrate(held).predict_interval(held.iloc[:1]).iloc[0]
    assert lower <= held.y.iloc[0] <= upper


def test_groups_rank_only_their_own_rows():
    data = sample(30).assign(g=["a", "b", "b"] * 10)
    X, y = data[["x", "z"]].to_numpy(), data.y.to_numpy()
    contour = dc.conformal("y ~ x + z", data, strata="g").fit().contour({"x": 1, "z": 0, "g": "a"})
    for candidate in np.linspace(-5, 12, 30):
        rows, values = np.vstack([X, [1, 0]]), np.append(y, candidate)
        scores = abs(values - literal_fit(rows, values, rows, 0, None, True))[::3]
        assert contour(candidate) == pytest.approx(np.mean(scores >= scores[-1]))


@pytest.mark.parametrize("method", METHODS)
def test_a_level_with_one_row_does_no_harm(method):
    data = sample(60).assign(g=["rare"] + ["b", "c"] * 29 + ["b"])
    for seed in range(3):
        results = dc.conformal("y ~ x + g", data, method=method).fit(rng=seed)
        interval = results.predict_interval({"x": 0, "g": ["b", "c"]}, 0.2)
        assert (interval.upper - interval.lower).between(1, 8).all()


@pytest.mark.parametrize("method", METHODS)
def test_units_of_the_columns_do_not_matter(method):
    data = sample(50)
    wild = data.assign(x=data.x * 1e18, z=(data.z + 2000) * 1e-9)
    fits = [dc.conformal("y ~ x + z", d, method=method).fit(rng=0) for d in (data, wild)]
    assert_allclose(*(results.predict_interval() for results in fits), atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_memory_batches_and_threads(method):
    data, new = sample(10_000), sample(10_000, 1)
    model = dc.conformal("y ~ x + z", data, method=method)
    tracemalloc.start()
    whole = model.fit(rng=0, workers=2).predict_interval(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.05 * 8 * len(data) * len(new)
    serial = model.fit(rng=0, workers=1)
    assert_array_equal(serial.predict_interval(new[:640]), whole[:640])
    assert_allclose(serial.predict_interval(new[-1:]), whole[-1:], rtol=1e-13)
