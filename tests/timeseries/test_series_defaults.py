"""The default calls on records from a plant that is running, with noise on its sensor."""

import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.api import AutoReg

import dfconf as dc
from dfconf.ranks import Draws

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/study_defaults_timeseries.py"))


def record(n, noise, **options):
    return STUDY["record"](np.random.default_rng(0), n, noise, **options)


def outcomes(name, runs, *case):
    rng = np.random.default_rng(0)
    return pd.DataFrame([STUDY[name](rng, *case) for _ in range(runs)])


def gain(res):
    return res.params["u.L1"] / (1 + res.params["f[1]"])


@pytest.mark.parametrize("formula", ["y ~ u", "y ~ u - 1"])
def test_the_start_is_estimated_unless_the_record_is_at_rest(formula):
    running = record(300, "sensor", level=40, offset=70)
    res = dc.box_jenkins(formula, running, nf=1).fit(m=20)
    assert gain(res) == pytest.approx(2, abs=0.3) and not res.doubts
    for data, initial in ((running, "estimate"), (record(300, "sensor", level=40, past=0), "zero")):
        default, chosen = (
            dc.box_jenkins(formula, data, nf=1, initial=i) for i in ("auto", initial)
        )
        assert default.options.structure == chosen.options.structure


def test_a_start_that_the_data_chose_stays_approximate_in_a_file(tmp_path):
    data = record(300, "sensor", level=40, past=0)
    for initial, kind in (("auto", "approximate"), ("zero", "exact")):
        dc.box_jenkins("y ~ u", data, nf=1, initial=initial).fit(m=20).save(tmp_path / initial)
        assert f"by contains()  {kind}" in str(dc.load(tmp_path / initial).summary())


def test_the_intercept_is_bounded_at_an_operating_point():
    res = dc.arx("y ~ u", record(400, "sensor", level=40, offset=1000)).fit()
    own, together = (res.conf_int(kind=kind).loc["Intercept"] for kind in (None, "simultaneous"))
    assert np.isfinite(own).all()
    np.testing.assert_allclose(own, together, rtol=1e-5)


def test_sensor_noise_leaves_the_gain_covered_finite_and_approximate(assert_coverage):
    found = outcomes("instruments", 30, "sensor", 0.0)
    assert_coverage(found.covers, 0.95, exact=False)
    assert found.finite.mean() >= 0.9 and found.coloured.mean() >= 0.9
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        res = dc.arx("y ~ u", record(400, "sensor")).fit()
    assert "Noise in the measured output" in " ".join(str(res.summary()).split())


def test_the_default_ranks_equal_the_definition_and_its_instruments_see_no_tested_noise():
    data = record(151, "sensor")
    changed = data.assign(y=data.y + 9 * (data.index > 30) * np.sin(data.index))
    res, other = (dc.arx("y ~ u - 1", d).fit(m=100) for d in (data, changed))
    psi, same = (
        s.instruments.matrix(s.series.design, s.structure, s.data[1], None)
        for s in (res.model.options, other.model.options)
    )
    assert np.array_equal(psi, same)
    thetas = res.params.to_numpy() + np.random.default_rng(0).normal(0, 0.05, (50, 2))
    errors = data.y.to_numpy()[31:] - thetas @ data[["y", "u"]].to_numpy()[30:-1].T
    sums = Draws(0).signs(100, 30).repeat(4, axis=1) * errors[:, None] @ psi
    values = (sums @ np.linalg.inv(psi.T @ psi) * sums).sum(axis=2)
    assert res.rank(thetas).tolist() == (1 + (values < values[:, :1]).sum(axis=1)).tolist()


def test_the_default_region_is_exact_under_white_errors(assert_coverage):
    model = dc.arx("y ~ u - 1", record(100, "equation"))
    study = dc.coverage_study(
        model, noise=lambda rng, n: 0.1 * rng.standard_cauchy(n), params=[0.8, 0.4],
        replications=200, m=20, alpha=0.3, kinds=[],
    )  # fmt: skip
    assert_coverage(np.arange(200) < round(200 * study.frame.coverage.item()), 0.7, exact=True)


@pytest.mark.parametrize(
    "u", [np.arange(200) > 100, np.arange(200), np.arange(200) % 2, np.sin(np.arange(30) ** 2)]
)
def test_an_input_that_cannot_instrument_gets_least_squares(u):
    assert dc.arx("y ~ u", record(len(u), "equation").assign(u=1.0 * u)).options.instruments is None


def test_weak_default_instruments_warn_and_predict_by_least_squares():
    data = record(200, "equation").assign(u=np.random.default_rng(5).normal(size=200))
    with pytest.warns(dc.DoubtWarning, match="instruments=None"):
        res = dc.arx("y ~ u", data).fit(m=100)
    assert res.params.equals(dc.arx("y ~ u", data, instruments=None).fit(m=20).params)


@pytest.mark.parametrize(("noise", "delay"), [("equation", 8), ("sensor", 12)])
def test_a_dead_time_is_found_and_missing_it_is_noticed(noise, delay):
    data = record(600, noise, delay=delay)
    orders = dc.select_orders("y ~ u", data)
    assert orders.best == {"na": 1, "nb": 1, "nk": delay} == orders.table.iloc[0, :3].to_dict()
    _, lower, upper = dc.arx("y ~ u", orders.held_out, **orders.best).fit().dc_gain().iloc[0]
    assert 1 < lower < 2 < upper < np.inf
    with pytest.warns(dc.DoubtWarning, match=f"follow u at lag {delay}"):
        dc.arx("y ~ u", data).fit(m=20)


def test_a_seasonal_residual_is_noticed():
    y = lfilter([1], [1, 0, 0, 0, -0.6], np.random.default_rng(0).normal(size=300))
    with pytest.warns(dc.DoubtWarning, match="at lag 4"):
        dc.ARX(y).fit(m=20)


def test_forecast_intervals_are_statsmodels_under_normal_noise():
    y = record(3000, "equation").y
    res = dc.arx("y ~ 1", {"y": y}).fit(m=20)
    frame = res.forecast_interval(8, alpha=0.1)
    peer = AutoReg(y, 1).fit().get_prediction(3000, 3007).conf_int(0.1)
    assert frame.estimate.equals(res.forecast(8)) and "approximate" in frame.attrs["guarantee"]
    assert (frame.upper - frame.lower).values == pytest.approx(peer.upper - peer.lower, rel=0.06)
    with pytest.warns(dc.InputWarning, match="whole line"):
        assert np.isinf(dc.ARX(y[:12]).fit(m=20).forecast_interval().upper).all()


def test_forecast_intervals_cover_under_sensor_noise(assert_coverage):
    for _, hits in outcomes("forecasts", 40, "sensor", 200).items():
        assert_coverage(hits, 0.95, exact=False)
