"""Labels, separation, messages, plots and saving."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import dfconf as dc


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    return pd.DataFrame({"x": x, "y": (rng.random(60) < expit(2 * x)) * 1}, index=range(100, 160))


def bounded(exog, theta):
    return theta[0] + (1 - theta[0]) * expit(theta[1] * exog[:, 1])


@pytest.mark.parametrize("labels", [(-1, 1), (False, True), ("no", "yes"), (1, 2), (0.0, 1.0)])
def test_every_coding_of_the_labels_agrees(labels, data):
    coded = data.assign(y=np.array(labels)[data.y])
    res, plain = (dc.classification("y ~ x", d).fit(m=40, rng=0) for d in (coded, data))
    assert res.classes == labels
    assert res.conf_int().equals(plain.conf_int())
    assert (res.predict_class() == coded.y).mean() > 0.7


@pytest.mark.parametrize("family", ["logit", "probit"])
def test_separated_data_gives_a_partly_unbounded_set(family):
    data = pd.DataFrame({"x": np.linspace(-1, 1, 20)}).assign(y=lambda d: d.x > 0)
    res = dc.classification("y ~ x", data, family=family).fit(m=200, rng=0)
    for kind in ("search", "lr"):
        low, high = res.conf_int(kind=kind).loc["x"]
        assert 0 < low < high == np.inf
    assert res.separated and np.isfinite(res.params).all()
    assert res.band({"x": [0.9]}).iloc[0].tolist() == [pytest.approx(0.8, abs=0.2), 1]
    assert "data are separated" in str(res.summary())


def test_a_level_with_one_class_leaves_the_other_bounds_finite(data):
    data["g"] = np.where((data.y == 1) & (data.index % 4 == 0), "sure", "other")
    bounds = dc.classification("y ~ x + g", data).fit(m=200, rng=0).conf_int()
    assert np.isinf(bounds).to_numpy().tolist() == [[False, False], [False, True], [False, False]]


def test_a_single_class_bounds_the_probability_from_one_side():
    res = dc.classification("y ~ 1", {"y": [0] * 20}).fit(rng=0)
    lower, upper = res.band().iloc[0]
    assert lower == 0 and 0.1 < upper < 0.2


def test_contains_function(data):
    res = dc.classification("y ~ x", data, statistic="discrepancy").fit(m=200, rng=0)
    assert res.rank_function(lambda d: expit(2 * d.x)) == res.rank([0, 2])
    assert res.rank_function(expit(2 * data.x)[::-1]) == res.rank([0, 2])
    assert not res.contains_function(0.5)


def test_the_search_stays_in_the_domain_of_an_own_family(data, tmp_path, ax):
    model = dc.classification("y ~ x", data, family=bounded, start={"floor": 0.1, "slope": 1})
    res = model.fit(m=40, rng=0)
    assert list(res.params.index) == ["floor", "slope"]
    assert res.band(data).stack().between(0, 1).all()
    assert "Likelihood ratio" in str(res.summary())
    assert res.plot_candidates(ax=ax) is res.plot_ranks(ax=ax)
    with pytest.raises(dc.InputError, match=r"in \[0, 1\].*theta=\[2.0, 1.0\]"):
        res.contains([2, 1])
    res.save(tmp_path / "fit")
    assert dc.load(tmp_path / "fit").conf_int().equals(res.conf_int())


@pytest.mark.parametrize(
    ("options", "fit", "message"),
    [
        ({"family": "cloglog"}, {}, "family must be"),
        ({"family": bounded}, {}, "needs start="),
        ({"family": lambda X, t: X @ t, "start": [0, 1]}, {}, "probabilities in"),
        ({"family": lambda X, t: np.nan * X @ t, "start": [0, 1]}, {}, "gives nan"),
        ({"family": lambda X, t: t, "start": [0, 1]}, {}, "one probability for each"),
        ({"start": [0, 1]}, {}, "only used"),
        ({"statistic": "wald"}, {}, "statistic must be"),
        ({"statistic": lambda X, y, p: 0.0}, {}, "one number for each"),
        ({"k": 3}, {}, "only used"),
        ({"statistic": "neighbors", "k": 61}, {}, "between 1 and 60"),
        ({"kernel": dc.kernels.Linear()}, {}, "only used"),
        ({"statistic": "embedding"}, {"m": 2, "q": 1}, "at least 3"),
        ({}, {"ranks": (5, 2)}, "between 5 and"),
        ({}, {"ranks": (1, 1000)}, "reject nothing"),
        ({}, {"ranks": (1, 9), "alpha": 0.1}, "Give one of"),
    ],
)
def test_bad_options(options, fit, message, data):
    with pytest.raises(dc.InputError, match=message):
        dc.classification("y ~ x", data, **options).fit(**fit).rank([0, 1])


def test_bad_data(data):
    with pytest.raises(dc.InputError, match="two classes, but has 3"):
        dc.classification("y ~ x", data.assign(y=data.index % 3))
    with pytest.raises(dc.InputError, match="collinear"):
        dc.classification("y ~ x + I(2 * x)", data)
    with pytest.raises(dc.InputError, match="probabilities in"):
        dc.classification("y ~ x", data).fit().contains_function(data.x)


@pytest.mark.parametrize("statistic", ["score", "discrepancy", "neighbors", "embedding"])
def test_summary_and_saving(statistic, data, tmp_path):
    res = dc.classification("y ~ x", data, statistic=statistic).fit(m=40, ranks=(2, 39), rng=0)
    text = str(res.summary())
    assert all(words in text for words in ("exact: 95%", "may be too narrow", "2 to 39", "Wald"))
    assert res.conf_int().attrs["guarantee"].startswith("approximate")
    res.save(tmp_path / "fit")
    for copy in (dc.load(tmp_path / "fit"), pickle.loads(pickle.dumps(res))):
        assert str(copy.summary()) == text


@pytest.mark.parametrize(
    ("plot", "label"),
    [
        ("plot_region", "exact region"),
        ("plot_ranks", "(exact)"),
        ("plot_band", "may be too narrow"),
        ("plot_candidates", "not a confidence band"),
    ],
)
def test_plots_say_what_they_show(plot, label, data, ax):
    getattr(dc.classification("y ~ x", data).fit(m=40, rng=0), plot)(ax=ax)
    assert label in " ".join(ax.get_legend_handles_labels()[1])


@pytest.mark.parametrize("statistic", ["discrepancy", "embedding", "neighbors"])
def test_a_column_in_grams_does_not_drown_the_others(statistic, tmp_path):
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=300), "grams": rng.normal(3000, 500, 300)}
    data["y"] = rng.logistic(size=300) < 1.5 * data["x"]
    with pytest.warns(dc.InputWarning, match="grams varies up to .* as 'x'"):
        dc.classification("y ~ x + grams", data, statistic="embedding", kernel=dc.kernels.Linear())
    raw, scaled, in_kilos = (
        dc.classification(f"y ~ x + {code}", data, statistic=statistic, standardize=flag).fit(
            rng=0, m=100
        )
        for code, flag in (("grams", False), ("grams", None), ("I(grams / 1000)", True))
    )
    assert raw.contains([0, 0, 0]) and not scaled.contains([0, 0, 0])
    scaled.save(tmp_path / "fit")
    thetas = np.outer(np.linspace(0, 2, 9), [0, 1, 0])
    assert dc.load(tmp_path / "fit").rank(thetas).tolist() == in_kilos.rank(thetas).tolist()
    with pytest.raises(dc.InputError, match="only used with"):
        dc.classification("y ~ x", data, standardize=True)
