"""``encode=False``, and the estimators of `dfconf.sklearn`, which are built on it."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import dfconf as dc
from dfconf.sklearn import ConformalClassifier, ConformalRegressor


def sample(n=200, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "home town": rng.choice(["a", "b", "c"], n)})
    data["y"] = data.x + 5 * (data["home town"] == "b") + rng.normal(size=n)
    return data.assign(x=data.x.mask(rng.random(n) < 0.1)).set_axis(np.arange(n) * 3 + 1)


def pipeline(last=None):
    steps = (SimpleImputer(), ["x"]), (OneHotEncoder(handle_unknown="ignore"), ["home town"])
    return make_pipeline(make_column_transformer(*steps), last or Ridge())


def searched(booster):
    return GridSearchCV(booster, {"learning_rate": [0.1]}, cv=2)


def fit(data=None, formula="y ~ .", **options):
    options = {"estimator": pipeline(), "method": "split", "encode": False} | options
    return dc.conformal(formula, sample() if data is None else data, **options).fit(rng=0)


class Spy:
    seen = None

    def fit(self, X, y):
        return self

    def predict(self, X):
        Spy.seen = X
        return np.zeros(len(X))


def test_a_pipeline_gives_the_interval_that_is_made_by_hand():
    data, new = sample(), sample(30, 1)
    res = fit(data)
    train, held = data[res.folds < 0], data[res.folds == 0]
    own = pipeline().fit(train, train.y)
    radius = np.sort(abs(held.y - own.predict(held))).item(90)
    assert (res.nobs, res.n_dropped) == (200, 0)
    expected = own.predict(new)[:, None] + [-radius, radius]
    np.testing.assert_allclose(res.predict_interval(new), expected)
    assert res.predict_interval(new).index.equals(new.index)
    assert res.contour(new[:1]).cut(0.1) == [tuple(res.predict_interval(new[:1]).iloc[0])]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "cv+"},
        {"score": "normalized", "strata": "home town", "formula": "y ~ x + Q('home town')"},
        {"estimator": HistGradientBoostingRegressor(max_iter=8, learning_rate=0.4, max_depth=3)},
        {
            "estimator": pipeline().fit(sample(seed=5)[["home town", "x"]], sample(seed=5).y),
            "prefit": True,
        },
    ],
)
def test_text_and_gaps_are_covered_and_saved(options, tmp_path):
    res, new = fit(sample(400), **options).calibrate(sample(600, 2)), sample(2000, 1)
    frame = res.predict_interval(new)
    assert 0.86 < new.y.between(frame.lower, frame.upper).mean() < 0.94
    assert (frame.upper - frame.lower).median() < 4.5
    res.save(tmp_path / "fit")
    again = dc.load(tmp_path / "fit", eval_env=options)
    pd.testing.assert_frame_equal(again.predict_interval(new), frame)
    assert str(again.summary()) == str(res.summary())


def test_the_estimator_gets_the_columns_as_written_and_as_typed():
    data = sample().assign(k=np.arange(200) % 3, on=True, day=pd.date_range("2020", periods=200))
    data["size"] = pd.Categorical(["s", "l"] * 100, ["s", "m", "l"], ordered=True)
    res = fit(data, 'np.abs(y) ~ size + Q("home town") + day + on + x + C(k)', estimator=Spy())
    res.predict(data)
    expected = data[["size", "home town", "day", "on", "x", "k"]].astype({"k": "category"})
    pd.testing.assert_frame_equal(Spy.seen, expected)
    res.predict(data.iloc[1].to_dict() | {"x": None, "home town": None, "k": 7})
    assert Spy.seen.dtypes.astype(str).equals(expected.dtypes.astype(str))
    assert Spy.seen["size"].cat.codes.item() == 2 and Spy.seen.k.item() == 7


def test_a_saved_fit_keeps_the_codes_of_its_categories(tmp_path):
    data = sample().assign(size=pd.Categorical(["s", "l"] * 100, ["s", "m", "l"]))
    res = fit(data, "y ~ size", estimator=Spy()).calibrate(data.assign(y=data.y + 1))
    res.save(tmp_path / "fit")
    dc.load(tmp_path / "fit", eval_env={"estimator": Spy()})
    assert list(Spy.seen["size"].cat.codes[:2]) == [0, 2]


def test_a_pipeline_that_selects_by_type_sees_text_as_text_and_is_saved(tmp_path):
    steps = (
        (OneHotEncoder(dtype=np.float32), make_column_selector(dtype_include=[object, "string"])),
        (SimpleImputer(), make_column_selector(dtype_include=np.number)),
    )
    res = fit(estimator=make_pipeline(make_column_transformer(*steps), Ridge()))
    assert res.predict({"x": 0, "home town": "b"}).item() > 4
    res.save(tmp_path / "fit")
    pd.testing.assert_series_equal(dc.load(tmp_path / "fit").scores, res.scores)


@pytest.mark.parametrize("wrap", [make_pipeline, TransformedTargetRegressor, searched])
def test_a_wrapped_booster_takes_text_too(wrap):
    booster = HistGradientBoostingRegressor(max_iter=5)
    pd.testing.assert_series_equal(
        fit(estimator=wrap(booster)).scores, fit(estimator=booster).scores
    )


@pytest.mark.parametrize(("library", "prefix"), [("lightgbm", "LGBM"), ("xgboost", "XGB")])
@pytest.mark.parametrize("wrap", [lambda booster: booster, searched, pipeline])
def test_other_boosting_libraries_take_text_gaps_and_named_classes(library, prefix, wrap):
    booster = getattr(pytest.importorskip(library), f"{prefix}Classifier")(n_estimators=5, n_jobs=1)
    data = sample().assign(y=lambda d: np.where(d.y > 2.5, "high", "low"))
    res = dc.conformal_classes("y ~ .", data, estimator=wrap(booster), encode=False).fit()
    new = {"x": [0, None, 0], "home town": ["b", "a", "z"]}
    assert list(res.predict(new)[:2]) == ["high", "low"]


@pytest.mark.parametrize("encode", [True, False])
@pytest.mark.parametrize("prefit", [True, False])
def test_an_estimator_that_writes_into_its_input_changes_nothing(encode, prefit):
    class Doubler:
        def fit(self, X, y):
            X *= 0

        def predict(self, X):
            X *= 2
            return X[:, 0]

    x = np.sin(np.arange(60.0) ** 2)[:, None]
    options = {"method": "split", "encode": encode, "prefit": prefit}
    res = dc.Conformal(2 * x[:, 0], given := x.copy(), estimator=Doubler(), **options).fit(rng=0)
    assert not res.scores.any()
    for new in (None, given, None):
        np.testing.assert_array_equal(res.predict(new), 2 * x[:, 0])
    np.testing.assert_array_equal(given, x)


def test_boosting_takes_text_and_an_unseen_label():
    data = sample().assign(high=lambda d: d.y > 2.5)
    estimator = HistGradientBoostingClassifier(max_iter=5)
    model = dc.conformal_classes("high ~ . - y", data, estimator=estimator, encode=False)
    new = {"x": [0, None, 0], "home town": ["b", "a", "z"]}
    assert list(model.fit().predict(new)[:2]) == [True, False]


def test_arrays_keep_their_gaps_and_a_prefit_gets_an_array():
    data = sample()
    X = data[["x"]].to_numpy()
    own = make_pipeline(SimpleImputer(), Ridge()).fit(X, data.y)
    options = {"estimator": own, "method": "split", "prefit": True, "encode": False}
    for res in (dc.Conformal(data.y, X, **options).fit(), fit(data, "y ~ x", **options)):
        assert res.nobs == 200
        np.testing.assert_allclose(res.predict(), own.predict(X))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(encode=True), r"Pipeline\) failed in fit, with ValueError.*pass encode=False"),
        (lambda: fit(estimator=Ridge()), "could not convert string.*encoder and an imputer"),
        (lambda: fit(formula="y ~ np.log(x)"), "only names columns, so np.log"),
        (lambda: fit(formula="y ~ x * Q('home town')"), "only names columns"),
        (lambda: fit(formula="y ~ 1"), "at least one column"),
        (lambda: fit(formula="y ~ xx"), "no column 'xx'"),
        (lambda: fit(estimator=None), "encode=False is only used with an estimator"),
        (lambda: fit(method="cv+", folds=KFold()), "fold of each row, not KFold"),
        (lambda: fit(encode="no"), "True or False"),
        (lambda: fit().predict({"x": 0}), "lacks the column.*home town"),
        (lambda: fit().predict({"x": "1,5", "home town": "a"}), "x held numbers.*holds text"),
        (lambda: fit().predict({"x": 1, "home town": 7}), "held text.*holds numbers"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(dc.InputError, match=message):
        call()


@pytest.mark.filterwarnings("ignore::dfconf.DfconfWarning")
@parametrize_with_checks([ConformalRegressor(), ConformalClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_regressor_is_the_formula_model_and_matches_rows_by_position():
    data, new = sample(), sample(20, 1).drop(columns="y")
    model = ConformalRegressor(pipeline()).fit(
        data.drop(columns="y"), data.y.reset_index(drop=True)
    )
    pd.testing.assert_frame_equal(model.predict_interval(new), fit(data).predict_interval(new))
    assert (
        pickle.loads(pickle.dumps(model)).predict_interval(new).equals(model.predict_interval(new))
    )


def test_they_work_in_a_pipeline_and_a_grid_search():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = X[:, 0] + 0.3 * rng.normal(size=300)
    steps = make_pipeline(StandardScaler(), ConformalRegressor(Ridge()))
    search = GridSearchCV(steps, {"conformalregressor__estimator__alpha": [1e4, 0.1]}, cv=3)
    assert search.fit(X, y).best_params_ == {"conformalregressor__estimator__alpha": 0.1}
    points, frame = search.best_estimator_.predict(X, return_interval=True)
    np.testing.assert_allclose(frame.mean(axis=1), points)
    steps = make_pipeline(StandardScaler(), ConformalClassifier(LogisticRegression()))
    search = GridSearchCV(
        steps, {"conformalclassifier__by_class": [False, True]}, scoring="roc_auc"
    )
    labels, members = search.fit(X, y > 0).best_estimator_.predict(X, return_set=True)
    assert search.best_score_ > 0.9 and (labels == (y > 0)).mean() > 0.85
    assert 0.85 < members.to_numpy()[np.arange(300), (y > 0) * 1].mean() < 0.97


def test_calibrate_keeps_the_model_and_takes_new_classes():
    (X, y), (held, later) = ((d.drop(columns="y"), d.y) for d in (sample(), sample(99, 1)))
    model = ConformalRegressor(pipeline()).fit(X, y)
    points = model.predict(held)
    frame = model.calibrate(held, later).predict_interval(held)
    np.testing.assert_allclose(frame.upper - points, np.sort(abs(later - points))[89])
    for method in (model.results_.calibrate, model.results_.track):
        with pytest.raises(dc.InputError, match="response comes first"):
            method((held, later))
    model = ConformalClassifier(pipeline(LogisticRegression())).fit(X, np.where(y > 2, "b", "c"))
    labels = np.select([later > 5, later > 2], ["a", "b"], "c")
    sets = model.calibrate(held, labels).predict_set(held)
    assert list(sets) == ["a", "b", "c"] and not model.predict_proba(held)[:, 0].any()
    assert sets.to_numpy()[labels[:, None] == model.classes_].mean() >= 0.9


def test_a_frozen_estimator_needs_prefit():
    data = sample()
    frozen = FrozenEstimator(pipeline().fit(data.drop(columns="y"), data.y))
    with pytest.warns(dc.AssumptionWarning, match="pass prefit=True"):
        fit(data, estimator=frozen)
    assert len(fit(sample(seed=1), estimator=frozen, prefit=True).scores) == 200


def test_texts_and_sparse_matrices_reach_the_estimator(tmp_path):
    labels = np.random.default_rng(0).choice([" spam", "ham"], 100)
    texts = [f"dear {label}" for label in labels]
    model = ConformalClassifier(make_pipeline(CountVectorizer(), LogisticRegression()))
    for X in (texts, pd.Series(texts)):
        assert list(model.fit(X, labels).predict(["some spam"])) == [" spam"]
        assert model.predict_set(X).idxmax(axis=1).tolist() == list(labels)
    counts = CountVectorizer().fit_transform(texts)
    sparse = ConformalRegressor(LinearRegression()).fit(counts, labels == "ham")
    np.testing.assert_allclose(sparse.predict(counts), labels == "ham", atol=1e-6)
    with pytest.raises(dc.InputError, match="Use pickle"):
        sparse.results_.save(tmp_path / "fit")


def test_scikit_learn_stays_optional():
    code = "import sys, dfconf; dfconf.conformal_classes; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
