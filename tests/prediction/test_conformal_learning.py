"""Bases that are learnt from the rows, and estimators that come from elsewhere."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import dfconf as dc
from dfconf.kernels import Gaussian

ENV = {"grid": np.linspace(-2, 2, 6), "free": Gaussian(), "settled": Gaussian(1.0)}


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {"x": rng.normal(size=n), "z": rng.normal(size=n), "b": rng.random(n) < 0.5}
    )
    data["g"] = rng.choice(["u", "v", "w"], n)
    return data.assign(y=3 * data.x + 7 * data.b + (data.g == "v") + rng.normal(size=n))


@pytest.mark.parametrize("method", ["full", "split", "jackknife+", "cv+"])
@pytest.mark.parametrize(
    ("formula", "options", "kind"),
    [
        ("y ~ kernel_basis(x, centers=6, sigma=0.5)", {}, "approximate"),
        ("y ~ kernel_basis(x, centers=grid, kernel=free)", {"lam": 1}, "approximate"),
        ("y ~ bs(x, df=5)", {}, "approximate"),
        ("y ~ I(x > x.median())", {}, "approximate"),
        ("y ~ standardize(x)", {"lam": 1}, "approximate"),
        ("y ~ I(center(x) ** 2)", {}, "approximate"),
        ("y ~ center(x):z", {}, "approximate"),
        ("y ~ np.maximum(standardize(x), -5)", {}, "approximate"),
        ("np.abs(center(y)) ~ x", {}, "approximate"),
        ("y ~ kernel_basis(x, centers=grid, sigma=0.5)", {}, "guaranteed"),
        ("y ~ kernel_basis(x, centers=grid, kernel=settled)", {}, "guaranteed"),
        ("y ~ bs(x, knots=[0], lower_bound=-3, upper_bound=3)", {}, "guaranteed"),
        ("center(y) ~ standardize(x) * g + I(standardize(x) ** 2)", {}, "guaranteed"),
    ],
)
def test_what_is_learnt_from_the_rows_decides_the_label(method, formula, options, kind, tmp_path):
    res = dc.conformal(formula, sample(60), method=method, eval_env=ENV, **options).fit(rng=0)
    res.save(tmp_path / "fit")
    assert res.guarantee.kind == dc.load(tmp_path / "fit", eval_env=ENV).guarantee.kind == kind
    label = res.pvalue(sample(1, 1)).attrs["guarantee"]
    assert label.startswith(kind) and ("use calibrate" in label) == (kind == "approximate")
    assert res.calibrate(sample(30, 2)).guarantee.kind == "guaranteed"


def test_a_bandwidth_is_harmless_where_only_training_rows_set_it():
    kinds = [
        dc.conformal("y ~ x", sample(60), method=method, kernel=Gaussian(), lam=1)
        .fit(rng=0)
        .guarantee.kind
        for method in ("full", "jackknife+", "split", "cv+")
    ]
    assert kinds == ["approximate", "approximate", "guaranteed", "guaranteed"]


@pytest.mark.parametrize(
    ("terms", "columns", "named"),
    [
        ("x + b", ["x", "b"], False),
        ("x + g + z + b", ["x", "g_v", "g_w", "z", "b"], False),
        ("x + b", ["b", "x"], True),
        ("b + z + C(g) + Q('x')", ["x", "g_w", "b", "g_v", "z"], True),
    ],
)
def test_a_prefitted_estimator_gets_its_own_columns(terms, columns, named):
    def inputs(data):
        frame = pd.get_dummies(data)[columns]
        return frame if named else frame.to_numpy(float)

    train, held, new = sample(50), sample(19, 1), sample(5, 2)
    fitted = LinearRegression().fit(inputs(train), train.y)
    res = dc.conformal(f"y ~ {terms}", held, method="split", estimator=fitted, prefit=True).fit()
    radius = np.sort(abs(held.y - fitted.predict(inputs(held))))[17]
    expected = fitted.predict(inputs(new))[:, None] + [-radius, radius]
    assert_allclose(res.predict_interval(new), expected)


def test_a_prefitted_estimator_with_other_columns_is_refused():
    data = sample(30)
    for inputs, message in ((data[["x", "z"]], "'z'"), (data[["x", "z"]].to_numpy(), "on 2 col")):
        fitted = LinearRegression().fit(inputs, data.y)
        with pytest.raises(dc.InputError, match=message):
            dc.conformal("y ~ x", data, method="split", estimator=fitted, prefit=True).fit()


@pytest.mark.parametrize(
    "estimator",
    [LogisticRegression(), make_pipeline(StandardScaler(), SVC()), GridSearchCV(SVC(), {"C": [1]})],
)
def test_a_classifier_is_refused(estimator):
    with pytest.raises(dc.InputError, match="is a classifier"):
        dc.conformal("b ~ x", sample(30), method="split", estimator=estimator)


def test_loading_leaves_a_pipelines_cache_alone(tmp_path, monkeypatch):
    pipeline = make_pipeline(StandardScaler(), Ridge(), memory=str(tmp_path / "cache"))
    res = dc.conformal("y ~ x", sample(40), method="split", estimator=pipeline).fit(rng=0)
    res.save(tmp_path / "fit")
    assert list((tmp_path / "cache").rglob("*.pkl"))
    unpickled = []
    monkeypatch.setattr("joblib.numpy_pickle.load", lambda *args, **kwargs: unpickled.append(args))
    assert dc.load(tmp_path / "fit").predict_interval().equals(res.predict_interval())
    assert not unpickled
