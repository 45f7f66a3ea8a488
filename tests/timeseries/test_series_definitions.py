"""Ranks against literal re-simulation, and estimates against statsmodels and arch."""

import numpy as np
import pytest
from arch import arch_model
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from statsmodels.tsa.api import ARDL, AutoReg

import dfconf as dc
from dfconf.ranks import Draws
from dfconf.timeseries.dynamics.polynomials import filtered

pytestmark = pytest.mark.filterwarnings("ignore::dfconf.ConvergenceWarning")
CONTROLLER = ([0.4, -0.2], [1.0, -0.5])
M = 21


def literal_rank(values, seed):
    tied = np.isclose(values, values[0], rtol=1e-10, atol=0)
    return 1 + np.where(tied, Draws(seed).tie_breaks(M), np.less(values, values[0]))[1:].sum()


def explained(gradient, errors):
    score = errors @ gradient
    return score @ np.linalg.solve(gradient.T @ gradient, score)


def past(x, t, weights, first):
    return sum(w * x[t - first - j] for j, w in enumerate(weights) if t - first - j >= 0)


def simulate(theta, w, r, closed, given=None):
    """A y = k + B/F u + C/D w, step by step. ``given`` holds the first outputs."""
    k, a, b, c, d, f = theta
    y, u, x, v, feedback = np.zeros((5, len(w)))
    for t in range(len(w)):
        x[t] = past(u, t, b, 1) - past(x, t, f, 1)
        v[t] = w[t] + past(w, t, c, 1) - past(v, t, d, 1)
        y[t] = (
            given[t]
            if given is not None and t < len(given)
            else k[0] + past(y, t, a, 1) + x[t] + v[t]
        )
        feedback[t] = past(y, t, CONTROLLER[0], 0) - past(feedback, t, CONTROLLER[1][1:], 1)
        u[t] = r[t] - closed * feedback[t]
    return y, u


def prediction_errors(theta, y, u):
    k, a, b, c, d, f = theta
    noise = lfilter(np.r_[1, -a], [1], y) - k[0] - lfilter(np.r_[0, b], np.r_[1, f], u)
    return lfilter(np.r_[1, d], np.r_[1, c], noise)


@settings(max_examples=20)
@given(
    st.sampled_from([(2, 2, 0, 0, 0), (0, 1, 0, 0, 2), (1, 2, 2, 0, 0), (0, 2, 1, 2, 1)]),
    st.booleans(),
    st.sampled_from([12, 12, 70]),
    st.integers(0, 999),
)
def test_system_ranks_equal_the_definition(orders, closed, n, seed):
    rng, cuts, is_arx = (
        np.random.default_rng(seed),
        np.cumsum([1, *orders[:-1]]),
        not any(orders[2:]),
    )
    truth = rng.uniform(-0.4, 0.4, 1 + sum(orders))
    r = rng.normal(size=n)
    y, u = simulate(np.split(truth, cuts), rng.normal(size=n), r, closed)
    options = dict(zip(["na", "nb", "nc", "nd", "nf"], orders[: 2 if is_arx else 5], strict=False))
    options |= {"controller": CONTROLLER, "reference": r} if closed else {}
    options |= {"instruments": None} if is_arx else {"initial": "zero"}
    model = (dc.arx if is_arx else dc.box_jenkins)("y ~ u", {"y": y, "u": u}, **options)
    theta, start = truth + rng.normal(0, 0.03, len(truth)), 2 * is_arx
    w, values = prediction_errors(np.split(theta, cuts), y, u), []
    for signs in Draws(seed).signs(M, n - start):
        moved = w * np.r_[np.zeros(start), signs]
        series = simulate(np.split(theta, cuts), moved, r, closed, y[:start])
        # A complex step differentiates without cancellation.
        steps = theta + 1e-30j * np.eye(len(theta))
        slopes = np.array([prediction_errors(np.split(s, cuts), *series).imag for s in steps]).T
        values.append(explained(1e30 * slopes[start:], moved[start:]))
    assert model.fit(m=M, q=1, rng=seed).rank([truth, theta])[1] == literal_rank(values, seed)


@pytest.mark.parametrize("q", [1, 4])
@pytest.mark.parametrize("make", [dc.ARX, lambda y: dc.BoxJenkins(y, nc=1), dc.GARCH])
def test_the_region_keeps_all_but_the_q_highest_ranks(make, q):
    rng = np.random.default_rng(0)
    res = make(lfilter([1], [1, -0.3], rng.normal(size=40))).fit(m=M, q=q, rng=0)
    thetas = rng.uniform(0, 0.9, (2000, len(res.params)))
    ranks = res.rank(thetas)
    assert {M - q, M - q + 1} <= set(ranks)
    assert res.contains(thetas).tolist() == (ranks <= M - q).tolist()
    assert res.pvalue(thetas) == pytest.approx((np.arange(1, M + 1) >= ranks[:, None]).mean(axis=1))


def garch_path(theta, p, start, squares=None, innovations=None):
    """σ² along given squared returns, or along those that given squared innovations make."""
    returns, variances = [start[0]] * 3, [start[1]] * 3
    for t in range(len(innovations if squares is None else squares)):
        lagged = [1, *returns[: -p - 1 : -1], *variances[::-1][: len(theta) - 1 - p]]
        variances.append(theta @ lagged)
        returns.append(variances[-1] * innovations[t] if squares is None else squares[t])
    return np.array(returns[3:]), np.array(variances[3:])


@given(
    st.sampled_from([(1, 0), (1, 1), (2, 1), (1, 3)]),
    st.sampled_from([None, (0.5, 2.0)]),
    st.sampled_from([15, 70]),
    st.sampled_from(["score", "robust"]),
    st.integers(0, 999),
)
def test_garch_ranks_equal_the_definition(order, initial, n, statistic, seed):
    rng = np.random.default_rng(seed)
    x, theta, p = rng.standard_t(4, n), rng.uniform(0.05, 0.24, 1 + sum(order)), order[0]
    start = initial or [theta[0] / (1 - theta[1:].sum())] * 2
    innovations, values = x**2 / garch_path(theta, p, start, x**2)[1], []
    for moved in innovations[Draws(seed).permutations(0, M, n)]:
        squares, variances = garch_path(theta, p, start, innovations=moved)
        steps = theta + 1e-30j * np.eye(len(theta))
        slopes = np.array([garch_path(s, p, start, squares)[1].imag for s in steps])
        scores = moved if statistic == "score" else moved / (moved + 9.5 * np.median(moved))
        values.append(explained((1e30 * slopes / variances).T, scores.mean() - scores))
    res = dc.GARCH(x, order=order, initial=initial, statistic=statistic).fit(m=M, q=1, rng=seed)
    assert res.rank(theta) == literal_rank(values, seed)


@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 9), st.integers(0, 999))
def test_the_filter_equals_scipys(tops, bottoms, n, seed):
    rng = np.random.default_rng(seed)
    top, bottom, x = rng.normal(size=(3, tops)), rng.normal(size=(3, bottoms)), rng.normal(size=n)
    bottom[:, 0] = 1
    expected = [lfilter(b, a, x) for b, a in zip(top, bottom, strict=True)]
    assert filtered(top, bottom, x) == pytest.approx(np.array(expected))


def test_arx_equals_statsmodels():
    rng = np.random.default_rng(0)
    u = rng.normal(size=(120, 2))
    y = 50 + lfilter([1], [1, -0.6, 0.2], u[:, 0] + rng.normal(size=120))
    data = {"y": y, "u": u[:, 0], "v": u[:, 1]}
    res = dc.arx("y ~ u + v", data, na=2, nb=[2, 1], nk=[0, 3]).fit()
    peer = ARDL(y, 2, u, {0: [0, 1], 1: [3]}, hold_back=3).fit()
    assert list(res.params.index) == ["Intercept", "y.L1", "y.L2", "u.L0", "u.L1", "v.L3"]
    assert res.params.to_numpy() == pytest.approx(peer.params)
    assert res.fittedvalues.to_numpy() == pytest.approx(peer.fittedvalues)
    assert dc.arx("y ~ 1", data, na=3).fit().params.values == pytest.approx(
        AutoReg(y, 3).fit().params
    )
    for model in (dc.arx("y ~ 0", data), dc.ARX(y)):
        assert model.fit().params.values == pytest.approx(AutoReg(y, 1, trend="n").fit().params)


def test_fir_equals_linear_sps():
    rng = np.random.default_rng(0)
    data = {"y": rng.normal(size=60), "u": rng.normal(size=60)}
    fir = dc.arx("y ~ u", data, na=0, nb=2).fit(rng=1)
    data |= {f"u{lag}": np.r_[[np.nan] * lag, data["u"][:-lag]] for lag in (1, 2)}
    linear = dc.sps("y ~ u1 + u2", data).fit(rng=1)
    assert fir.compare().to_numpy() == pytest.approx(linear.compare().to_numpy())
    assert fir.band(data).to_numpy() == pytest.approx(linear.band(data).to_numpy(), nan_ok=True)
    assert fir.test_terms().df.to_dict() == {"Intercept": 1, "u": 2}


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("unit", [1, 1e6])
def test_box_jenkins_finds_the_truth(closed, unit):
    rng = np.random.default_rng(0)
    parts = [[2.0], [], [1.0, 0.5], [0.5], [-0.8], [-0.7]]
    y, u = simulate(parts, 0.3 * rng.normal(size=3000), r := rng.normal(size=3000), closed)
    loop = {"controller": CONTROLLER, "reference": unit * r} if closed else {}
    model = dc.box_jenkins("y ~ u", {"y": unit * y, "u": unit * u}, nb=2, nc=1, nd=1, nf=1, **loop)
    res = model.fit(m=100, rng=0)
    assert res.params.values / [unit, 1, 1, 1, 1, 1] == pytest.approx(
        np.concatenate(parts), abs=0.08
    )
    assert res.rank(res.params) == 1


@pytest.mark.parametrize("order", [(1, 1), (2, 1), (2, 0)])
@pytest.mark.parametrize("initial", [None, 2.0])
def test_garch_equals_arch(order, initial):
    innovations = np.random.default_rng(1).normal(size=1000)
    squares = garch_path(np.array([0.1, 0.15, 0.75]), 1, (1, 1), innovations=innovations**2)[0]
    x = np.sign(innovations) * np.sqrt(squares)
    res = dc.GARCH(x, order=order, initial=initial).fit()
    peer = arch_model(x, mean="Zero", p=order[0], q=order[1])
    peer = peer.fit(disp="off", backcast=initial, tol=1e-12)
    assert res.params.to_dict() == pytest.approx(peer.params.to_dict(), abs=1e-5)
    assert res.conditional_volatility.values == pytest.approx(peer.conditional_volatility, rel=1e-4)
    assert res.std_resid.values == pytest.approx(peer.std_resid, rel=1e-4)


def test_the_garch_region_does_not_depend_on_the_unit():
    """The plain norm of the score would: its entry for omega scales as 1 / unit²."""
    rng = np.random.default_rng(0)
    x, thetas = rng.standard_t(4, 200), rng.uniform(0.05, 0.45, (50, 3))
    percent, share = (dc.GARCH(unit * x).fit(m=100, rng=0) for unit in (1, 0.01))
    assert percent.rank(thetas).tolist() == share.rank(thetas * [1e-4, 1, 1]).tolist()

    def plain_rank(theta, unit):
        start, values = [theta[0] / (1 - theta[1:].sum())] * 2, []
        innovations = (unit * x[:40]) ** 2 / garch_path(theta, 1, start, (unit * x[:40]) ** 2)[1]
        for moved in innovations[Draws(0).permutations(0, M, 40)]:
            squares, variances = garch_path(theta, 1, start, innovations=moved)
            slopes = [garch_path(s, 1, start, squares)[1].imag for s in theta + 1e-30j * np.eye(3)]
            values.append(np.square(1e30 * np.array(slopes) / variances @ (1 - moved)).sum())
        return literal_rank(values, 0)

    assert any(plain_rank(t, 1) != plain_rank(t * [1e-4, 1, 1], 0.01) for t in thetas)
