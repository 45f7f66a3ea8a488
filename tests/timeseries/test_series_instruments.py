"""ARX with instruments: the statistic, its coverage, and the guaranteed bounds."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import dfconf as dc
from dfconf.ranks import Draws

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/study_control.py"))
record, model, holds = STUDY["record"], STUDY["model"], STUDY["holds"]
TRUTH, OMEGA, LOOPS, NOISES = STUDY["TRUTH"], STUDY["OMEGA"], STUDY["LOOPS"], STUDY["NOISES"]


def plain(n=200, scale=0.3, gain=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return record(rng, rng.normal(0, scale, n), gain)


def fit(data, formula="y ~ u", m=100, **options):
    options = {"na": 2, "nb": 2, "instruments": "auto"} | options
    return dc.arx(formula, data, **options).fit(m=m, rng=0)


def lags(y, u):
    return np.column_stack([y[1:-1], y[:-2], u[1:-1], u[:-2]])


@pytest.mark.parametrize("automatic", [True, False])
def test_the_estimate_and_the_ranks_equal_the_definition(automatic):
    data = plain(102)
    y, u = data.y.to_numpy(), data.u.to_numpy()
    a1, a2, *b = np.linalg.lstsq(lags(y, u)[:20], y[2:22], rcond=None)[0]
    x = lfilter([0, *b], [1, -a1, -a2], u)
    data = data.assign(z1=np.roll(x, 1), z2=np.roll(x, 2))
    res = fit(data, "y ~ u - 1", instruments="auto" if automatic else ["z1", "z2"])
    first = 20 * automatic
    psi, phi, y = lags(x, u)[first:], lags(y, u)[first:], y[2 + first :]
    assert res.nobs == len(y)
    assert res.params.to_numpy() == pytest.approx(np.linalg.solve(psi.T @ phi, psi.T @ y))
    thetas = res.params.to_numpy() + np.random.default_rng(0).normal(0, 0.03, (50, 4))
    sums = Draws(0).signs(100, len(y)) * (y - thetas @ phi.T)[:, None] @ psi
    values = (sums @ np.linalg.inv(psi.T @ psi) * sums).sum(axis=2)
    assert res.rank(thetas).tolist() == (1 + (values < values[:, :1]).sum(axis=1)).tolist()


@pytest.mark.parametrize("options", [*LOOPS.values(), {"instruments": list("abcde")}])
def test_the_instruments_never_see_the_noise_under_test(options):
    rng, gain, matrices = np.random.default_rng(0), 0.2 * bool(options), []
    noise, outside = (
        rng.normal(size=102),
        dict(zip("abcde", rng.normal(size=(5, 102)), strict=True)),
    )
    for later in (1, -3):
        data = record(np.random.default_rng(1), noise * np.repeat([1, later], [22, 80]), gain)
        system = fit(data.assign(**outside), **options).model.options
        parts = system.series.design, system.structure, system.data[1], system.loop
        matrices.append(system.instruments.matrix(*parts))
    assert len(matrices[0]) == 80 and np.array_equal(*matrices)


@pytest.mark.parametrize(
    ("loop", "noise"), [("open", "Cauchy"), ("open", "time-varying"), ("closed", "Laplace")]
)
def test_the_region_is_exact(loop, noise, assert_coverage, monkeypatch):
    monkeypatch.setattr("dfconf.timeseries.systems.instrumented.system_doubts", lambda *_: [])
    n = 50
    study = dc.coverage_study(
        model(np.random.default_rng(0), np.zeros(n) + 0.1 * np.sin(np.arange(n) ** 2), loop),
        noise=NOISES[noise],
        params=TRUTH,
        replications=400,
        m=20,
        alpha=0.2,
        kinds=[],
        rng=0,
    )
    covered = round(400 * study.frame.coverage.item())
    assert_coverage(np.arange(400) < covered, 0.8, exact=True)


@pytest.mark.parametrize("loop", LOOPS)
def test_the_gain_and_the_bode_band_cover_and_are_narrow(loop, assert_coverage):
    rng = np.random.default_rng(0)
    fits = (model(rng, rng.laplace(0, 0.2, 150), loop).fit(m=20, q=4, rng=rng) for _ in range(60))
    region, gain, band, bounded = np.transpose([*map(STUDY["hits"], fits)])
    assert_coverage(region, 0.8, exact=True)
    assert (gain >= region).all() and (band >= region).all() and bounded.mean() > 0.9
    assert (
        np.median([STUDY["width_ratios"](rng, loop, 0.1) for _ in range(10)], axis=0).max() < 1.35
    )


def edge_of(res, rng, count=300):
    """Members just inside the edge of the region, found with `contains` alone."""
    center = res.params.to_numpy()
    rays = np.linalg.solve(res.asymptotic_ellipsoid().root, rng.normal(size=(len(center), count))).T
    low, high = np.zeros(count), np.full(count, 50.0)
    for _ in range(25):
        middle = (low + high) / 2
        inside = res.contains(center + middle[:, None] * rays)
        low, high = np.where(inside, middle, low), np.where(inside, high, middle)
    return center + low[:, None] * rays


@settings(max_examples=40)
@given(
    st.integers(0, 3),
    st.integers(1, 3),
    st.sampled_from([40, 300]),
    st.sampled_from([0.05, 0.5, 2.0]),
    st.sampled_from([1, 8]),
    st.integers(0, 999),
)
def test_no_member_lies_outside_a_guaranteed_bound(na, nb, n, scale, q, seed):
    rng = np.random.default_rng(seed)
    a, b = np.atleast_1d(np.poly(rng.uniform(-0.99, 0.99, na))), [0, *rng.normal(size=nb)]
    u = rng.normal(size=n)
    data = {"u": u, "y": lfilter(b, a, u) + lfilter([scale], a, rng.normal(size=n))}
    res = dc.arx("y ~ u - 1", data, na=na, nb=nb, instruments="auto").fit(m=40, q=q, rng=seed)
    members = edge_of(res, rng)
    lower, upper = res.conf_int(kind="simultaneous").to_numpy().T
    assert ((lower <= members) & (members <= upper)).all()
    waves = np.exp(-1j * np.outer(np.arange(1, 4), OMEGA))
    responses = members[:, na:] @ waves[:nb] / (1 - members[:, :na] @ waves[:na])
    assert holds(res.frequency_response(OMEGA), responses).all()
    _, lower, upper = res.dc_gain().iloc[0]
    assert lower <= responses[:, 0].real.min() and responses[:, 0].real.max() <= upper
    stable = {np.abs(np.roots([1, *-row[:na]])).max(initial=0) < 1 for row in members}
    allowed = {"stable": {True}, "unstable": {False}, "undecided": {True, False}}
    assert stable <= allowed[res.is_stable().verdict]
    if not na:
        band, steps = res.step_response(nb + 1)[1:], members.cumsum(axis=1)
        assert ((band.lower.to_numpy() <= steps) & (steps <= band.upper.to_numpy())).all()


def test_the_guaranteed_band_is_little_wider_than_the_members_range():
    res = fit(plain(400), "y ~ u - 1")
    band, waves = res.frequency_response(OMEGA[1:-1]), np.exp(-1j * np.outer([1, 2], OMEGA[1:-1]))

    def response(params):
        return params.to_numpy()[2:] @ waves / (1 - params.to_numpy()[:2] @ waves)

    for name, f in {
        "magnitude": lambda p: np.abs(response(p)),
        "phase": lambda p: np.degrees(np.angle(response(p) / response(res.params))),
    }.items():
        inner = res.bounds(f)
        ratios = np.ptp(band.filter(like=f"{name}_").to_numpy(), axis=1) / (
            inner.upper - inner.lower
        )
        assert ratios.min() >= 1 and ratios.max() < 1.15


@pytest.mark.parametrize(
    ("radius", "verdict"), [(0.97, "stable"), (1.0, "undecided"), (1.04, "unstable")]
)
@pytest.mark.parametrize("angle", [0.0, 0.7123, np.pi])
def test_the_verdict_follows_a_pole_through_the_circle(radius, verdict, angle):
    rng, pole = np.random.default_rng(0), radius * np.exp(1j * angle)
    a = np.poly([pole, pole.conjugate() if 0 < angle < 3 else 0.3]).real
    # A deadbeat controller holds the plant.
    r = rng.normal(size=2000)
    y = np.r_[0, r[:-1]] + rng.normal(0, 0.05, 2000)
    data = {"y": y, "r": r, "u": r + lfilter(a[1:], 1, y)}
    res = fit(data, nb=1, controller=-a[1:], reference="r")
    assert res.is_stable().verdict == verdict and bool(res.is_stable()) == (verdict == "stable")
    assert res.is_stable().guarantee.kind == "guaranteed"
    assert np.isinf(res.dc_gain().upper.item()) == (pole == 1)


@pytest.mark.parametrize("gain", [0.0, 0.5])
def test_an_unstable_plant_is_rarely_called_stable(gain, assert_coverage, monkeypatch):
    monkeypatch.setattr("dfconf.timeseries.systems.instrumented.system_doubts", lambda *_: [])
    rng = np.random.default_rng(0)
    verdicts = [STUDY["verdict"](rng, 1.001, gain) for _ in range(40)]
    assert_coverage([verdict != "stable" for verdict in verdicts], 0.95, exact=False)


def test_weak_instruments_give_infinite_bounds_with_the_reason():
    res = fit(plain(60, scale=30))
    assert np.isinf(res.conf_int().to_numpy()).all() and (res.pvalues > 0.05).all()
    assert "instruments are weak" in " ".join(str(res.summary()).split())
    for frame in (res.dc_gain(), res.frequency_response([1.0]), res.step_response(4)):
        assert "instruments are weak" in frame.attrs["note"]
    assert res.is_stable().verdict == "undecided" and res.contains(res.members(20)).all()


def test_pvalues_match_the_bounds():
    res = fit(plain())
    lower, upper = res.conf_int().loc["y.L1"]
    assert res.test({"y.L1": lower + 1e-9}).pvalue > 0.05 >= res.test({"y.L1": upper + 1e-9}).pvalue


def test_several_inputs_at_an_operating_point():
    rng = np.random.default_rng(0)
    u, v, w = rng.normal(size=(3, 400))
    y = lfilter([1], [1, -0.8], lfilter([0, 1], 1, u) + lfilter([-2, 1], 1, v) + 0.2 * w)
    data, orders = pd.DataFrame({"y": y, "u": u, "v": v}), {"na": 1, "nb": [1, 2], "nk": [1, 0]}
    gains = fit(data, "y ~ u + v", **orders).dc_gain()
    assert ((gains.lower < [5, -5]) & (gains.upper > [5, -5])).all()
    assert (gains.upper - gains.lower).max() < 1.2
    moved = fit(data * [1e3, 1, 1e-3] + [1e9, 1e6, -50], "y ~ u + v", **orders).dc_gain()
    assert moved.to_numpy() / [[1e3], [1e6]] == pytest.approx(gains.to_numpy(), rel=1e-5)


def test_a_record_whose_input_rests_at_first():
    rng = np.random.default_rng(0)
    u = np.r_[np.zeros(100), rng.normal(size=300)]
    y = lfilter([1], STUDY["A"], lfilter(STUDY["B"], 1, u) + rng.normal(0, 0.1, 400))
    _, lower, upper = fit({"y": y, "u": u}).dc_gain().iloc[0]
    assert 4 < lower < 5 < upper < 6


def test_a_single_step_that_the_pilot_uses_up_is_explained():
    u, w = 1.0 * (np.arange(200) > 10), np.random.default_rng(0).normal(0, 0.1, 200)
    data = {"u": u, "y": lfilter([1], STUDY["A"], lfilter(STUDY["B"], 1, u) + w)}
    with pytest.raises(dc.InputError, match="single step test"):
        fit(data)
    with pytest.raises(dc.InputError, match="collinear"):
        fit(plain().assign(v=lambda frame: 2 * frame.u), "y ~ u + v")


def test_a_pi_loop_at_a_set_point():
    rng, pi = np.random.default_rng(0), ([1.2, -1.0], [1.0, -1.0])
    r, (y, u), integral = 50 + np.repeat(rng.choice([-1, 1], 80), 5), np.zeros((2, 400)), 0
    for t in range(1, 400):
        y[t] = 1.1 * y[t - 1] + 0.5 * u[t - 1] + 0.05 * rng.normal()
        integral += r[t] - y[t]
        u[t] = r[t] - y[t] + 0.2 * integral
    data = pd.DataFrame({"y": y, "u": u, "r": r})[100:]
    for law in ({"controller": pi, "feedforward": pi}, {}):
        res = fit(data, na=1, nb=1, reference="r", **law)
        assert res.contains([0, 1.1, 0.5]) and res.is_stable().verdict == "unstable"


@pytest.mark.parametrize("count", [4, 6])
def test_lags_of_the_reference_serve_in_an_undeclared_loop(count, tmp_path):
    data = plain(400, gain=0.2)
    data = data.assign(**{f"r{j}": data.r.shift(j) for j in range(1, count + 1)})
    res = fit(data, "y ~ u - 1", instruments=list(data.columns[3:]))
    assert res.contains(TRUTH) and res.guarantee.kind == "guaranteed"
    assert np.ptp(res.conf_int().to_numpy(), axis=1).max() < 0.6
    res.poles()
    res.save(tmp_path / "fit")
    as_frame = fit(data, "y ~ u - 1", instruments=data.iloc[:, 3:])
    for again in (dc.load(tmp_path / "fit"), pickle.loads(pickle.dumps(res)), as_frame):
        assert again.dc_gain().equals(res.dc_gain())


def test_undeclared_feedback_is_doubted():
    res = fit(plain(400, scale=1, gain=0.2))
    assert [doubt.check for doubt in res.doubts] == ["feedback"]
    assert res.dc_gain().attrs["guarantee"].startswith("doubtful")


def test_a_summary_without_instruments_mentions_them():
    assert 'instruments="auto"' in str(fit(plain(), instruments=None).summary())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ 1", {}, "without an input"),
        ("y ~ u", {"instruments": ["r"]}, "needs 2"),
        ("y ~ u", {"instruments": ["r", "absent"]}, "absent"),
        ("y ~ u", {"instruments": True}, "list of columns"),
        ("y ~ u", {"instruments": []}, "list of columns"),
        ("y ~ u", {"instruments": ["y", "r"]}, "independent of the errors"),
        ("y ~ u", {"reference": 1.0}, "reference that moves"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(dc.InputError, match=message):
        fit(plain(), formula, **options)
