"""Gaps, time indices, controllers, prediction, summaries and saving."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import dfconf as dc

MODELS = {
    "arx": lambda data, **options: dc.arx("y ~ u", data, na=2, instruments=None, **options),
    "fir": lambda data, **options: dc.arx("y ~ u", data, na=0, nb=2, **options),
    "loop": lambda data, **options: dc.arx(
        "y ~ u", data, controller=0.5, reference="r", instruments=None, **options
    ),
    "box_jenkins": lambda data, **options: dc.box_jenkins("y ~ u - 1", data, nf=1, **options),
    "garch": lambda data, **options: dc.garch("y", data, **options),
}
FORMS = ["%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d"]
EVERY_MODEL = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    r = rng.normal(size=60)
    y = lfilter([1], [1, -0.3], np.r_[0, r[:-1]] + 0.3 * rng.normal(size=60))
    return pd.DataFrame({"y": y, "u": r - 0.5 * y, "r": r}, pd.date_range("2020-01-01", periods=60))


@EVERY_MODEL
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d.assign(y=d.y.mask(d.index == "2020-01-18")), "gap: row 2020-01-18"),
        (lambda d: d.drop(d.index[17]), "gap: 2020-01-17 is followed by 2020-01-19"),
        (lambda d: d.drop(d.index[17]).to_period("D"), "gap: 2020-01-17"),
        (lambda d: d.drop(d.index[17]).rename(index=str), "gap: 2020-01-17"),
        (lambda d: d.reset_index(drop=True).drop(17), "gap: 16 is followed by 18"),
        (lambda d: d.drop(d.index[17]).reset_index(names="day"), "column 'day' has a gap"),
        (lambda d: d[::-1], "not sorted"),
        (lambda d: d.set_axis(d.index.strftime("%d.%m.%Y")[::-1]), "not sorted"),
        (lambda d: d.set_axis([*map(str, d.index[:-1]), "Total"]), "no readable time"),
        (lambda d: d[::-1].rename(index=str).reset_index(names="Date"), "'Date' is not sorted"),
        (lambda d: d.iloc[[0, *range(60)]], "repeats the time 2020-01-01"),
        (lambda d: pd.concat({"a": d, "b": d}), "several series"),
        (lambda d: d[:3], "too short"),
    ],
)
def test_a_broken_series_is_refused_by_name(model, damage, message, data):
    with pytest.raises(dc.InputError, match=message):
        model(damage(data)[:2] if "short" in message else damage(data))


@pytest.mark.parametrize(
    "index",
    [
        pd.DatetimeIndex(list(pd.date_range("2000", periods=60, freq=freq, tz=zone)))
        for freq, zone in [
            ("MS", None),
            ("B", None),
            ("D", "Europe/Paris"),
            ("W", None),
            ("h", "UTC"),
        ]
    ]
    + [
        pd.date_range("2020", periods=60, freq=f).strftime(form)
        for f in ("D", "MS")
        for form in FORMS
    ]
    + [np.arange(60) * 5 + 1700, (np.arange(60) / 30).round(2), [f"r{j}" for j in range(60)]],
)
def test_regular_clocks_pass(index, data):
    expected = MODELS["arx"](data).fit().params
    assert MODELS["arx"](data.set_axis(index)).fit().params.equals(expected)


def test_only_garch_takes_absent_weekdays_for_holidays(data):
    days = pd.bdate_range("2020-01-01", periods=70)
    traded = data.set_axis(days.delete([5, 30])[:60])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        dc.garch("y", traded)
    with pytest.warns(dc.InputWarning, match="too many for market holidays"):
        dc.garch("y", data.set_axis(pd.bdate_range("2020", periods=90).delete(slice(2, None, 3))))
    with pytest.raises(dc.InputError, match="check_time=False"):
        dc.arx("y ~ u", traded)
    with pytest.raises(dc.InputError, match="gap"):
        dc.garch("y", data.set_axis(days.delete(range(20, 30))))
    assert dc.arx("y ~ u", traded, check_time=False, instruments=None).fit().nobs == 59


@EVERY_MODEL
def test_rows_may_be_missing_at_the_ends_only(model, data):
    trimmed = model(data[2:-1]).fit(m=20)
    res = model(data.assign(y=data.y[2:-1])).fit(m=20)
    assert res.params.equals(trimmed.params) and res.n_dropped == 3
    with pytest.raises(dc.InputError, match="row 2020-01-06"):
        model(data, subset=data.index != "2020-01-06")


@EVERY_MODEL
def test_prediction_uses_only_the_past(model, data):
    res = model(data).fit(m=20, rng=0)
    along = res.predict(data)
    assert along.index.equals(data.index)
    assert along.dropna().to_dict() == pytest.approx(res.predict().to_dict())
    assert len(res.predict()) == res.nobs
    ahead = res.predict(data.mask(np.tile(np.arange(60)[:, None] >= 50, 3)))
    assert ahead[:51].to_numpy() == pytest.approx(along[:51].to_numpy(), nan_ok=True)
    assert ahead[51:].isna().all()
    assert res.predict(data[:1]).index.equals(data.index[:1])
    with pytest.raises(dc.InputError, match="gap"):
        res.predict(data.drop(data.index[9]))


def test_arrays_match_the_formula(data):
    X = np.column_stack([np.ones(60), data.u])
    for arrays, formula, new in [
        (dc.ARX(data.y.values, X, na=2, instruments=None), MODELS["arx"](data), (data.y.values, X)),
        (dc.ARX(data.y.values, X, na=0, nb=2), MODELS["fir"](data), X),
        (dc.BoxJenkins(data.y, data.u, nf=1), MODELS["box_jenkins"](data), (data.y, data.u)),
        (dc.GARCH(data.y), dc.garch("2 * y / 2", data), data.y),
    ]:
        expected = formula.fit().predict(data).to_numpy()
        assert arrays.fit().predict(new).to_numpy() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"controller": 0.5}, "both controller= and reference="),
        ({"controller": -0.5, "reference": "r"}, "sign reversed"),
        ({"controller": 0.6, "reference": "r"}, "do not follow"),
        ({"controller": 0.5, "reference": "half"}, "as feedforward="),
        ({"controller": ([1], [0, 1]), "reference": "r"}, "does not start with 0"),
        ({"controller": 0.5, "reference": "r", "nk": 0}, "no delay"),
        ({"na": -1}, "between 0 and"),
        ({"nb": 0}, "between 1 and"),
        ({"nb": [1, 2]}, "one for each of the 1 input"),
        ({"na": 30}, "at least 63 rows"),
    ],
)
def test_bad_options(options, message, data):
    with pytest.raises(dc.InputError, match=message):
        dc.arx("y ~ u", data.assign(half=2 * data.r), **options)


def test_other_bad_requests(data):
    for call, message in [
        (lambda: dc.arx("y ~ y.shift(1)", data), "lags with na"),
        (lambda: dc.garch("y ~ u", data), "one series"),
        (lambda: dc.garch("y", data, order=1), "a pair"),
        (lambda: dc.garch("0 * y", data), "zero throughout"),
        (lambda: dc.arx("y ~ u", data).fit().undermodelling(), "for FIR models"),
        (lambda: MODELS["fir"](data).fit().undermodelling(40), "too short"),
    ]:
        with pytest.raises(dc.InputError, match=message):
            call()
    with pytest.warns(dc.AssumptionWarning, match="like a price"):
        dc.garch("y + 100", data)


@EVERY_MODEL
def test_summary_plots_and_saving(model, data, tmp_path, ax):
    res = model(data).fit(m=40, rng=0, workers=1)
    text = str(res.summary())
    assert "Initial conditions" in " ".join(text.split())
    # The data come from a closed loop, which only one of the models is told.
    if model is MODELS["fir"]:
        assert res.guarantee.kind == "doubtful"
    unknown_start = isinstance(res, dc.GARCHResults) or model is MODELS["box_jenkins"]
    label = "approximate: about 95%" if unknown_start else "exact: 95%"
    assert ("doubtful" if res.guarantee.doubts else label) in text
    assert model is not MODELS["loop"] or label in text
    assert res.plot_region(*res.params.index[:2], ax=ax).get_xlabel() == res.params.index[0]
    res.save(tmp_path / "fit")
    for copy in (dc.load(tmp_path / "fit"), pickle.loads(pickle.dumps(res))):
        assert str(copy.summary()) == text
        assert copy.predict(data).equals(res.predict(data))
    assert res.params.index[-1] in str(dc.compare(res, res))


def test_without_noise_the_truth_ties_with_every_perturbation(data):
    model = dc.ARX(lfilter([0, 1], [1, -0.8], data.u), data.u)
    ranks = [model.fit(m=20, rng=seed).rank([0.8, 1]) for seed in range(10)]
    assert ranks == [1 + dc.ranks.Draws(seed).tie_breaks(20).sum() for seed in range(10)]
    assert not model.fit(rng=0).contains([0.8, 1 + 1e-9])
