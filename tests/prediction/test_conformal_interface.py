"""Input as users give it, summaries, plots and saving."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dfconf as dc

METHODS = ["full", "split", "jackknife+", "cv+"]


class Mean:
    def __init__(self, added=0.0):
        self.added = added

    def fit(self, X, y):
        self.mean = y.mean()
        X[:], y[:] = 0, 0

    def predict(self, X):
        return np.full((len(X), 1), self.mean) + self.added


def sample(n=80, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=n)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(size=n), "g": np.resize(["a", "b"], n)})
    return frame.set_axis([f"r{j}" for j in range(n)])


def fit(data=None, formula="y ~ x", **options):
    return dc.conformal(formula, sample() if data is None else data, **options).fit(rng=0)


@pytest.mark.parametrize("method", METHODS)
def test_missing_rows_keep_their_place(method):
    results = fit(method=method, strata="g")
    new = pd.DataFrame(
        {"x": [0.5, None, 0.5, 0.5], "g": ["a", "a", None, " b"]}, index=[7, 7, 1, 0]
    )
    interval = results.predict_interval(new)
    assert interval.index.tolist() == [7, 7, 1, 0]
    assert interval.lower.isna().tolist() == [False, True, True, False]
    assert_allclose(interval[-1:], results.predict_interval({"x": 0.5, "g": "b"}))
    assert results.predict_interval(new[:0]).shape == (0, 2)
    assert results.predict_interval(new[1:2]).isna().all(axis=None)
    assert interval.attrs["guarantee"].startswith("guaranteed:")


@pytest.mark.parametrize("method", METHODS)
def test_arrays_match_the_formula(method):
    data = sample()
    exog = np.column_stack([np.ones(80), data.x])
    arrays = dc.Conformal(data.y.to_numpy(), exog, method=method, strata=data.g.to_numpy()).fit(
        rng=0
    )
    formula = fit(method=method, strata=data.g[::-1])
    assert_allclose(arrays.predict_interval(), formula.predict_interval())
    assert_allclose(
        arrays.predict_interval(exog[:3], strata=list("bab")),
        formula.predict_interval(data[:3], strata=data.g.map({"a": "b", "b": "a"})[::-1]),
    )


@pytest.mark.parametrize("method", METHODS)
def test_too_few_rows_give_the_whole_line_and_the_number_needed(method):
    results = fit(sample(5), method=method)
    with pytest.warns(dc.InputWarning, match="needs at least 9 "):
        interval = results.predict_interval({"x": 0.5})
    assert interval.values.tolist() == [[-np.inf, np.inf]]
    assert "at least 9" in interval.attrs["note"]
    assert "needs at least 9" in " ".join(results.summary().notes)


def test_a_small_group_alone_gets_the_whole_line():
    results = fit(sample().assign(g=["few"] * 3 + ["many"] * 77), strata="g")
    with pytest.warns(dc.InputWarning, match=r"group\(s\) 'few'.*they have 3"):
        interval = results.predict_interval({"x": 0.5, "g": ["few", "many"]})
    assert np.isinf(interval.upper).tolist() == [True, False]


def test_a_far_point_is_explained():
    with pytest.warns(dc.InputWarning, match="far from the data"):
        assert fit().predict_interval({"x": 1e4}).upper[0] == np.inf


def test_calibrate():
    results, held = fit(strata="g"), sample(40, 1)
    before = results.predict_interval()
    held.iloc[0, 1], held.iloc[1, 2] = np.nan, None
    calibrated = results.calibrate(held)
    assert_frame_equal(results.predict_interval(), before)
    assert (calibrated.method, len(calibrated.scores)) == ("split", 38)
    errors = abs(held.y - results.predict(held))[2:]
    radius = np.sort(errors[held.g == "a"])[17]
    row = {"x": 0.3, "g": "a"}
    assert_allclose(calibrated.predict_interval(row), [results.predict(row)[0] + [-radius, radius]])
    assert_frame_equal(fit().calibrate(held, strata="g").predict_interval(row),
                       calibrated.predict_interval(row))  # fmt: skip
    with pytest.warns(dc.InputWarning, match="'b'.*they have 0"):
        results.calibrate(held[held.g == "a"]).predict_interval({"x": 0, "g": "b"})
    with pytest.warns(dc.AssumptionWarning, match="80 of the 80 held-out rows"):
        results.calibrate(sample())


def test_the_users_estimator_and_data_are_left_alone():
    data, forest, mean = sample(), RandomForestRegressor(3), Mean()
    pickled = pickle.dumps((data, forest, mean))
    fit(data, method="cv+", estimator=mean, score="normalized", scale_estimator=forest, folds=2)
    assert pickle.dumps((data, forest, mean)) == pickled
    model = dc.conformal("y ~ x", data, method="split", estimator=mean)
    before = model.fit(rng=0).predict_interval()
    mean.added = 5
    assert_frame_equal(model.fit(rng=0).predict_interval(), before)


def test_the_seed_repeats_a_fit_with_a_random_estimator():
    estimator = make_pipeline(StandardScaler(), RandomForestRegressor(3))
    model = dc.conformal("y ~ x", sample(), method="split", estimator=estimator)
    first = model.fit()
    assert_frame_equal(model.fit(rng=first.seed).predict_interval(), first.predict_interval())
    assert not model.fit(rng=first.seed + 1).folds.equals(first.folds)


def test_a_warm_start_does_not_leak():
    data, options = sample(), {"n_estimators": 3, "warm_start": True, "random_state": 0}
    warm = RandomForestRegressor(**options).fit(data[["x"]].to_numpy(), data.y)
    fits = [fit(method="split", estimator=e) for e in (warm, RandomForestRegressor(**options))]
    assert_allclose(*(results.scores for results in fits))


def test_scikit_learn_is_not_imported():
    code = (
        "import sys, dfconf as dc;"
        "dc.Conformal(range(30), range(30), method='cv+').fit().summary();"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "jackknife"}, "method must be one of"),
        ({"estimator": Ridge(), "method": "full"}, 'method="full" is only'),
        ({"score": "normalised", "method": "full"}, "closed form only"),
        ({"method": "jackknife+", "score": "quantile"}, "closed form only"),
        ({"method": "split", "estimator": Ridge}, r"write Ridge\(\)"),
        ({"method": "split", "estimator": StandardScaler()}, "has no predict"),
        ({"method": "split", "estimator": (Ridge(), Ridge())}, "a pair"),
        ({"method": "split", "estimator": Ridge(), "score": "quantile"}, r"\(lower, upper\)"),
        ({"method": "split", "estimator": Ridge(), "lam": 1}, "lam is only used"),
        ({"method": "split", "estimator": Mean(np.nan)}, r"\(Mean\) predicted NaN"),
        ({"method": "cv+", "estimator": Mean(np.array([0, 1]))}, "predicted the shape"),
        ({"method": "split", "score": "quantile", "quantiles": (95, 5)}, "increasing"),
        ({"method": "split", "calibration_size": 20}, "less than 1"),
        ({"method": "split", "calibration_size": 0.999}, "no row to train on"),
        ({"method": "split", "prefit": True}, "prefit is only used"),
        ({"method": "cv+", "folds": 81}, "at most the 80 rows"),
        ({"method": "cv+", "folds": 2.5}, "an integer"),
        ({"method": "cv+", "folds": [0] * 80}, "only one label"),
        ({"folds": 5, "method": "full"}, "folds is only used"),
        ({"lam": -1}, "at least 0"),
        ({"kernel": np.multiply}, "needs lam > 0"),
        ({"kernel": lambda A, B: A @ B.T, "lam": 1e-20}, "Raise lam"),
        ({"formula": "y ~ x + I(2 * x)"}, "collinear"),
        ({"data": sample(2)}, "2 rows for 2 columns"),
        ({"data": sample(10_001), "kernel": np.multiply, "lam": 1}, "limit of 10,000"),
        ({"data": sample(10_001), "method": "jackknife+", "estimator": Mean()}, "refits"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(dc.InputError, match=message):
        fit(**options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(strata="g").predict_interval({"x": 0, "g": "c"}), "unseen.*'c'.*'a', 'b'"),
        (lambda: fit(strata="g").predict_interval({"x": 0}), "lacks the column 'g'"),
        (lambda: fit(strata=sample().g).predict_interval(sample()), "pass strata="),
        (lambda: fit().predict_interval(sample(), strata="g"), "has no groups"),
        (lambda: fit().predict_interval(sample(), 90), "error probability"),
        (lambda: fit().contour(sample(2)), "one row; got 2"),
        (lambda: fit().contour({"x": np.nan}), "missing value"),
        (lambda: fit().calibrate({"x": [1]}), "lacks the column"),
        (lambda: fit().calibrate({"x": [1], "y": [np.nan]}), "no complete row"),
        (lambda: fit().pvalue(None), "new rows"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(dc.InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("options", "claim"),
    [
        ({}, "guaranteed: at least 90% (1 − α)"),
        ({"method": "split", "strata": "g"}, "guaranteed: at least 90% (1 − α), in each group"),
        ({"method": "jackknife+"}, "guaranteed: at least 80% (1 − 2α)"),
        ({"method": "cv+"}, "guaranteed: at least 72% (1 − 2α − 0.08)"),
        ({"method": "cv+", "folds": 7}, "approximate: about 68.5% (1 − 2α"),
    ],
)
def test_each_method_states_its_own_guarantee(options, claim):
    results = fit(**options)
    interval = results.predict_interval(sample(1))
    assert interval.attrs["guarantee"].startswith(claim)
    summary = results.summary(new=sample(1))
    assert claim in summary.notes[0] and "not at each x" in summary.notes[0]
    classical = results.predict_interval(sample(1), kind="classical")
    shown = [cell.value for cell in summary.tables[2].rows[0][2:]]
    assert_allclose(shown, [*interval.iloc[0], *classical.iloc[0]])
    assert max(map(len, str(results.summary()).splitlines())) <= 100


def test_the_guarantee_names_what_was_learnt_from_the_predictors():
    def guarantee(results):
        return results.contour({"x": 0.5}).guarantee

    assert "(bs(x, df=5))" in guarantee(fit(formula="y ~ bs(x, df=5)"))
    assert "bandwidth" in guarantee(fit(kernel=dc.kernels.Gaussian(), lam=1))
    for results in (
        fit(formula="y ~ bs(x, knots=[0.5], lower_bound=0, upper_bound=1)"),
        fit(formula="y ~ standardize(x)"),
        fit(kernel=dc.kernels.Gaussian(1.0), lam=1),
        fit(kernel=dc.kernels.Gaussian(), lam=1, method="split"),
        fit(kernel=dc.kernels.Gaussian(), lam=1).calibrate(sample(20, 1)),
    ):
        assert "learnt" not in guarantee(results)


def test_labels_stay_text(ax):
    data = sample().replace({"a": "<b>a</b>", "b": "=1+1"}).rename(columns={"y": "$y^$"})
    results = fit(data, "Q('$y^$') ~ x", strata="g")
    summary = results.summary()
    assert "<b>" not in summary.as_html() and "\n'=1+1" in summary.as_csv()
    results.plot_contour({"x": 0.5, "g": "=1+1"}, ax=ax).figure.canvas.draw()


@pytest.mark.parametrize("method", METHODS)
def test_plots_show_the_interval(method, ax):
    results, row = fit(formula="y ~ x + g", method=method, strata="g"), {"x": 0.5, "g": "b"}
    results.plot_contour(row, ax=ax)
    (segment,) = ax.collections[0].get_segments()
    assert_allclose(segment[:, 0], results.predict_interval(row).iloc[0])
    ax.clear()
    results.plot_contours("x", at={"g": "b"}, ax=ax)
    x, lower = ax.lines[0].get_data()
    assert_allclose(lower, results.predict_interval({"x": x, "g": "b"}).lower)
    assert ax.get_title() == "At g = b" and len(ax.collections[0].get_offsets()) == 40


def test_plots_of_the_whole_line(ax):
    results = fit(sample(5))
    results.plot_contour({"x": 0.5}, ax=ax)
    results.plot_contours("x", ax=ax)
    assert any("unbounded" in text.get_text() for text in ax.get_legend().get_texts())


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"strata": "g"},
        {"method": "jackknife+", "kernel": "gaussian", "lam": 0.1},
        {"method": "split", "score": "quantile", "strata": "g"},
        {"method": "cv+", "score": "normalized", "lam": 1.0, "folds": np.arange(80) % 3},
        {"method": "split", "estimator": make_pipeline(StandardScaler(), RandomForestRegressor(3))},
    ],
)
def test_copies_give_identical_answers(options, calibrated, tmp_path):
    results = fit(**options | ({"kernel": dc.kernels.Gaussian()} if "kernel" in options else {}))
    results, new = results.calibrate(sample(40, 2)) if calibrated else results, sample(6, 1)
    results.save(tmp_path / "fit")
    for twin in (
        dc.load(tmp_path / "fit"),
        pickle.loads(pickle.dumps(results)),
        copy.deepcopy(results),
    ):
        assert_frame_equal(
            twin.predict_interval(new), results.predict_interval(new), check_exact=True
        )
        assert str(twin.summary()) == str(results.summary())


def test_own_code_is_taken_again_at_load(tmp_path):
    fitted = LinearRegression().fit([[0], [1]], [0, 1])
    for own, prefit in ((Mean(), False), (fitted, True)):
        results = fit(method="split", estimator=own, prefit=prefit)
        results.save(tmp_path / "fit")
        with pytest.raises(dc.InputError, match=r"eval_env=\{'estimator'"):
            dc.load(tmp_path / "fit")
        loaded = dc.load(tmp_path / "fit", eval_env={"estimator": own})
        assert_frame_equal(loaded.predict_interval(), results.predict_interval())
    with pytest.warns(dc.InputWarning, match="did not repeat the saved scores"):
        dc.load(tmp_path / "fit", eval_env={"estimator": fitted.fit([[0], [1]], [0, 2])})


@pytest.mark.parametrize(("n", "calibrating"), [(400, 100), (60, 20), (30, 15)])
def test_an_estimator_splits_with_most_rows_for_training(n, calibrating):
    data = dict(zip("xy", np.random.default_rng(0).normal(size=(2, n)), strict=True))
    res = dc.conformal("y ~ x", data, estimator=Ridge()).fit()
    assert (res.method, len(res.scores)) == ("split", calibrating)
    assert len(dc.conformal("y ~ x", data, method="split").fit().scores) == n // 2
    assert dc.conformal("y ~ x", data, estimator=Ridge(), folds=5).fit().method == "cv+"
