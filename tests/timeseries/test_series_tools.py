"""Responses against SciPy and python-control, and the everyday tools."""

import runpy
from functools import cache
from pathlib import Path

import control
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal
from statsmodels.tsa.api import ARDL

import dfconf as dc

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/study_control.py"))
RNG = np.random.default_rng(0)
DATA = STUDY["record"](RNG, RNG.normal(0, 0.2, 300)).assign(v=RNG.normal(size=300))
MODELS = {
    "fir": (dc.arx, {"na": 0, "nb": 4}),
    "arx": (dc.arx, {"na": 2, "nb": 2, "instruments": None}),
    "instruments": (dc.arx, {"na": 2, "nb": 3, "nk": 0, "instruments": "auto"}),
    "box_jenkins": (dc.box_jenkins, {"nb": 2, "nf": 2, "nd": 2, "initial": "zero"}),
    "armax": (dc.box_jenkins, {"na": 2, "nb": 2, "nc": 1, "initial": "estimate"}),
}
every_model = pytest.mark.parametrize("name", MODELS)


def fit(name, formula="y ~ u - 1", data=DATA[:250]):
    entry, orders = MODELS[name]
    return entry(formula, data, **orders).fit(m=40, rng=0)


fitted = cache(fit)


def polynomials(params):
    """B and A F, in powers of q⁻¹."""
    top, bottom = np.zeros(5), np.eye(5)[0]
    for name, value in params.items():
        if name.startswith("u.L"):
            top[int(name[3])] = value
        elif name.startswith(("y.L", "f[")):
            bottom[int(name.strip("]")[-1])] = value if name[0] == "f" else -value
    return top, bottom


@every_model
def test_responses_equal_scipys(name):
    res, omega = fitted(name), np.linspace(0, np.pi, 24)
    top, bottom = polynomials(res.params)
    band, expected = res.frequency_response(omega), signal.freqz(top, bottom, omega)[1]
    assert band.response.to_numpy() == pytest.approx(expected)
    assert signal.dfreqresp(res.to_lti(), omega)[1] == pytest.approx(expected)
    assert band.phase.to_numpy() == pytest.approx(np.degrees(np.unwrap(np.angle(expected))))
    assert res.frequency_response(omega[-2] * 10, dt=0.1).phase.item() == pytest.approx(
        band.phase.iloc[-2]
    )
    assert res.dc_gain().estimate["u"] == pytest.approx(top.sum() / bottom.sum())
    steps = signal.dstep(res.to_lti(), n=20)[1][0][:, 0]
    assert res.step_response(20).estimate.to_numpy() == pytest.approx(steps)
    for ours, theirs in ((res.poles(), bottom), (res.zeros(), top)):
        expected = np.sort_complex(np.roots(np.trim_zeros(theirs)))
        assert np.sort_complex(ours.estimate) == pytest.approx(expected)
    if name != "armax":
        simulated = signal.lfilter(top, bottom, DATA.u)
        assert res.simulate(DATA[["u"]]).to_numpy() == pytest.approx(simulated)


@every_model
def test_each_answer_says_its_kind_and_holds_the_members(name):
    res = fitted(name)
    members, closed_form = res.members(100), name in ("fir", "instruments")
    assert res.contains(members).all() and members.equals(fit(name).members(100))
    pairs = [polynomials(row) for _, row in members.iterrows()]
    responses = np.array([signal.freqz(*pair, STUDY["OMEGA"])[1] for pair in pairs])
    band = res.frequency_response(STUDY["OMEGA"])
    assert STUDY["holds"](band, responses).all()
    steps = np.array([signal.lfilter(*pair, np.ones(9)) for pair in pairs])
    for frame, values, proven in (
        (res.dc_gain(), responses[:, :1].real, closed_form),
        (res.step_response(9), steps, name == "fir"),
        (res.bounds(lambda p: p**2), members.to_numpy() ** 2, False),
    ):
        assert (frame.lower.to_numpy() <= values.min(axis=0) + 1e-6).all()
        assert (frame.upper.to_numpy() >= values.max(axis=0)).all()
        kind = "doubtful" if res.doubts else "guaranteed" if proven else "approximate"
        assert frame.attrs["guarantee"].startswith(kind)
    assert band.attrs["guarantee"] == res.dc_gain().attrs["guarantee"]
    assert res.is_stable() and res.poles().attrs["guarantee"].startswith(("approx", "doubtful"))


def test_bounds_of_a_coefficient_are_those_of_conf_int():
    res = fitted("arx")
    found, searched = res.bounds(lambda p: p)[["lower", "upper"]], res.conf_int()
    assert list(found.index) == list(res.params.index)
    assert (found.lower <= searched[0] + 1e-12).all() and (found.upper >= searched[1] - 1e-12).all()
    assert np.ptp(found.to_numpy(), axis=1) == pytest.approx(searched[1] - searched[0], rel=0.03)


def test_an_integrator_has_no_bounded_gain_and_no_verdict():
    y = (DATA.u.shift(fill_value=0) + 0.3 * DATA.v).cumsum()
    res = dc.arx("y ~ u - 1", DATA.assign(y=y)[:100], instruments=None).fit(m=40, rng=0)
    assert res.contains([1, 1]) and res.is_stable().verdict == "undecided"
    assert res.dc_gain().iloc[0, 1:].tolist() == [-np.inf, np.inf]


@settings(max_examples=10)
@given(st.sampled_from(list(MODELS)[1::2]), st.sampled_from([25, 100]), st.integers(0, 999))
def test_the_screen_accepts_only_members_and_misses_few(name, n, seed):
    entry, orders = MODELS[name]
    rng = np.random.default_rng(seed)
    data = STUDY["record"](rng, rng.standard_t(3, n) * 0.2)
    res = entry("y ~ u", data, **orders).fit(m=101, q=10, rng=seed)
    level, d = res._level(None), len(res.params)
    z = rng.normal(0, d**-0.5, (200, d)) * rng.choice([1, 1, 1, 10, 1e6], (200, 1))
    thetas = res.params.to_numpy() + z @ res._region.rough_root(level).T
    screened, exact = res._region.screen(level)(thetas) <= level.highest_rank, res.contains(thetas)
    assert (screened <= exact).all() and (exact & ~screened).sum() <= 2


def test_python_control_takes_the_export():
    plant = fitted("arx").to_control(dt=0.5)
    assert isinstance(plant, control.TransferFunction)
    assert plant.dt == 0.5 and plant.dcgain() == pytest.approx(fitted("arx").dc_gain().iloc[0, 0])
    res = dc.arx("y ~ u + v", DATA, na=2, nb=[3, 1], nk=[2, 0], instruments="auto").fit(rng=0)
    plant, table = res.to_control(), res.frequency_response([0.4])
    assert plant(np.exp(0.4j))[0] == pytest.approx(table.response.to_numpy())
    assert table.loc["v"].equals(res.frequency_response([0.4], input="v"))


def test_forecasts_equal_those_of_ardl():
    past, future = DATA[:250], DATA[250:256]
    peer = ARDL(past.y, 2, past[["u"]], {"u": [1, 2]}).fit().forecast(6, future[["u"]])
    pd.testing.assert_series_equal(
        fitted("arx", "y ~ u").forecast(6, future), peer, check_names=False, check_index_type=False
    )


@every_model
@pytest.mark.parametrize("formula", ["y ~ u", "y ~ u.diff() - 1"])
@pytest.mark.filterwarnings("ignore::dfconf.ConvergenceWarning")
def test_a_forecast_repeats_one_step_predictions(name, formula):
    res, data = fitted(name, formula), DATA[:254].copy()
    for t in range(250, 254):
        data.loc[t, "y"] = res.predict(data[: t + 1].assign(y=data.y.mask(data.index >= t)))[t]
    assert res.forecast(4, DATA[250:][["u"]]).to_numpy() == pytest.approx(data.y[250:])


def test_simulation_from_an_operating_point():
    u = 10 + DATA.u
    data = DATA.assign(u=u, y=7 + signal.lfilter([0, 0, 0, 1, 0.5], [1, -0.9], u))[100:]
    res = dc.arx("y ~ u", data[:100], nb=2, nk=3).fit(m=20, rng=0)
    simulated = res.simulate(data[100:], initial="estimate")
    assert simulated.isna().sum() == 3 and simulated[3:].to_numpy() == pytest.approx(data.y[103:])
    assert res.simulate({"u": [2, 2]}, initial="steady").tolist() == pytest.approx([37, 37])
    assert res.fit_percent(data[100:]) == pytest.approx(100)


def test_the_percentage_fit_equals_its_definition():
    res, new = fitted("arx"), DATA[250:]

    def percent(fitted):
        y = new.y[fitted.dropna().index]
        return 100 * (1 - np.linalg.norm(y - fitted.dropna()) / np.linalg.norm(y - y.mean()))

    one = res.predict(new)
    two = one + res.params["y.L1"] * (one - new.y).shift()
    assert res.fit_percent(new, horizon=1) == pytest.approx(percent(one))
    assert res.fit_percent(new, horizon=2) == pytest.approx(percent(two))
    assert res.fit_percent(new) == pytest.approx(percent(res.simulate(new, initial="estimate")))


def test_whiteness_keeps_its_level_and_sees_what_is_missing(assert_coverage):
    rng, rejects = np.random.default_rng(0), STUDY["whiteness"]
    for noise in STUDY["NOISES"].values():
        for column in np.transpose([rejects(rng, noise(rng, 200)) for _ in range(50)]):
            assert_coverage(~column, 0.95, exact=False)
    assert rejects(rng, signal.lfilter([1, 0.7], 1, rng.normal(0, 0.3, 400)))[0]
    table = dc.arx("y ~ u", DATA[:150], na=2, nb=1).fit(rng=0).whiteness(5, DATA[150:])
    assert table.pvalue["u"] < 0.001 and table.lag["u"] == 2
    assert table.attrs["guarantee"].startswith("approximate")


def test_select_orders_finds_the_truth_from_the_first_rows_alone():
    rng = np.random.default_rng(0)
    assert np.mean([STUDY["finds_orders"](rng) for _ in range(20)]) >= 0.8
    chosen = dc.select_orders("y ~ u", DATA)
    assert chosen.held_out.equals(DATA[150:]) and len(chosen.table) == 60
    assert dc.select_orders("y ~ u", DATA.assign(y=DATA.y[:150]).fillna(0)).table.equals(
        chosen.table
    )
    errors = dc.arx("y ~ u", DATA[3:150], **chosen.best, instruments=None).fit().resid
    assert chosen.table.rmse[0] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert "held_out" in str(chosen)


def test_select_orders_gives_each_input_its_own_delay():
    y = DATA.y + signal.lfilter([0, 0, 0, 1], STUDY["A"], DATA.v)
    best = dc.select_orders("y ~ u + v", DATA.assign(y=y + 1e6), nk=range(5)).best
    assert best == {"na": 2, "nb": (2, 1), "nk": (1, 3)}
    with pytest.warns(dc.InputWarning, match="largest that was tried"):
        assert dc.select_orders("y ~ 1", DATA, na=range(3)).best["na"] == 2


TIMES = pd.date_range("2024-03-01", periods=250, freq="2min")


@pytest.mark.parametrize(
    ("change", "step"),
    [
        (lambda data: data, None),
        (lambda data: data.set_axis(TIMES), 120),
        (lambda data: data.assign(stamp=TIMES), 120),
        (lambda data: data.assign(Time=TIMES.astype(str)), 120),
        (lambda data: data.assign(t=np.arange(250) * 0.05), 0.05),
        (lambda data: data.set_axis(np.arange(250) * 0.05), 0.05),
        (lambda data: data.assign(t=DATA.v), None),
    ],
)
def test_the_sampling_time_is_read_and_saved(change, step, tmp_path):
    fit("instruments", data=change(DATA[:250])).save(tmp_path / "fit")
    res = dc.load(tmp_path / "fit")
    assert res.sampling_time == step and res.to_lti().dt == (step or 1)


def test_plots_use_the_sampling_time(ax):
    res = fit("instruments", data=DATA[:250].set_axis(TIMES))
    top, bottom = res.plot_bode()
    omega, decibels = top.lines[0].get_data()
    assert omega[-1] == pytest.approx(np.pi / 120) and bottom.get_xlabel() == "frequency (rad/s)"
    assert 10 ** (decibels / 20) == pytest.approx(res.frequency_response(omega, dt=120).magnitude)
    assert "guaranteed" in top.get_legend().get_texts()[1].get_text()
    assert res.plot_step(10, ax=ax).lines[0].get_xdata()[-1] == 20 and "min" in ax.get_xlabel()
    assert "stable (guaranteed" in res.plot_poles().get_title()


@pytest.mark.parametrize("clock", ["index", "column"])
def test_a_forecast_knows_which_rows_follow(clock):
    times = pd.date_range("2024-03-01", periods=300, freq="2min")
    data = DATA.set_axis(times) if clock == "index" else DATA.assign(stamp=times)
    res = fit("arx", data=data[:250])
    assert res.forecast().index[0] == data.index[250]
    assert res.forecast(3, data[250:]).equals(res.forecast(3, {"u": DATA.u[250:252].tolist()}))
    for wrong in (data, data[251:]):
        with pytest.raises(dc.InputError, match="right after"):
            res.forecast(3, wrong)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda res: res.forecast(3), "needs the input u in the 2 row"),
        (lambda res: res.forecast(3, {"u": [1.0]}), "missing in row 2"),
        (lambda res: res.forecast(4, {"u": [1.0, np.nan, 1.0]}), "missing in row 2"),
        (lambda res: res.forecast(2, {"v": [1.0]}), "lacks the column"),
        (lambda res: res.frequency_response([1, 3.2]), "beyond the Nyquist frequency, 3.14"),
        (lambda res: res.plot_bode([2.0], dt=2), "beyond the Nyquist frequency, 1.57"),
        (lambda res: res.frequency_response(-1), "negative"),
        (lambda res: res.step_response(5, input="w"), "no input 'w'"),
        (lambda res: res.simulate({"u": [1, np.nan, 1]}), "gap"),
        (lambda res: res.fit_percent(DATA[:3]), "3 complete row"),
        (lambda res: res.whiteness(100), "too few"),
        (lambda res: res.bounds(3), "must be a function"),
        (lambda res: dc.arx("y ~ 1", DATA).fit().dc_gain(), "no input"),
        (lambda res: dc.select_orders("y ~ u", DATA[:30]), "cannot compare"),
        (lambda res: dc.select_orders("y ~ u", DATA, nb=[]), "no order"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(dc.InputError, match=message):
        ask(fitted("arx"))


def test_an_unstable_estimate_is_simulated_only_on_request():
    data = STUDY["record"](
        np.random.default_rng(0), 0.1 * DATA.v.to_numpy(), 0.8, [1, -1.2], [0, 1]
    )
    res = dc.arx("y ~ u - 1", data, controller=0.8, reference="r").fit(m=20, rng=0)
    with pytest.raises(dc.InputError, match=r"unstable: it has a pole of modulus 1\.[12]"):
        res.simulate(data)
    assert res.simulate(data, allow_unstable=True).abs().max() > 1e10
    assert res.fit_percent(horizon=1) > 80
    assert "does not settle" in res.dc_gain().attrs["note"]


@pytest.mark.parametrize("instruments", [None, "auto"])
@pytest.mark.parametrize("seed", range(4))
def test_a_record_without_noise_gives_the_plant_itself(instruments, seed):
    data = STUDY["record"](np.random.default_rng(seed), np.zeros(100))
    res = dc.arx("y ~ u", data, na=2, nb=2, instruments=instruments).fit(m=20, rng=0)
    assert res.poles()[["lower", "upper"]].to_numpy() == pytest.approx(0.5**0.5)
    assert res.dc_gain().to_numpy() == pytest.approx(5) and res.is_stable()
