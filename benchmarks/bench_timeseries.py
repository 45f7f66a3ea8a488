"""Re-simulation against NumPy and lfilter, and summaries against statsmodels and arch."""

import numpy as np
from arch import arch_model
from arch.data import sp500
from scipy.signal import lfilter
from statsmodels.tsa.api import ARDL, SARIMAX
from study_control import record
from timing import Row, best_times, show

import dfconf as dc
from dfconf.ranks import Draws

N, M, CANDIDATES = 500, 100, 1000


def rank_of(regressors, errors):
    """Regressors have the shape (perturbations, parameters, time)."""
    scores = regressors @ errors[:, :, None]
    solved = np.linalg.solve(regressors @ regressors.transpose(0, 2, 1), scores)
    values = (scores * solved).sum(axis=(1, 2))
    return 1 + (values[1:] < values[0]).sum()


def numpy_arx(y, u, thetas):
    signs, regressors = Draws(0).signs(M, N - 1), np.empty((M, 2, N - 1))
    regressors[:, 0, 0], regressors[:, 1] = y[0], u[:-1]
    for a, b in thetas:
        errors = signs * (y[1:] - a * y[:-1] - b * u[:-1])
        outputs = lfilter([1], [1, -a], b * u[:-1] + errors, zi=np.full((M, 1), a * y[0]))[0]
        regressors[:, 0, 1:] = outputs[:, :-1]
        yield rank_of(regressors, errors)


def numpy_garch(x, thetas):
    orders, direct = Draws(0).permutations(0, M, N), np.ones((M, 3, N))
    for omega, alpha, beta in thetas:
        observed = lfilter([1], [1, -beta], omega + alpha * np.r_[1, x[:-1] ** 2], zi=[beta])[0]
        squares = (x**2 / observed)[orders]
        # σ²[t] = ω + g[t] σ²[t-1] has a varying gain, so cumulative products stand in for a loop.
        gains = np.cumprod(alpha * np.column_stack([np.ones(M), squares[:, :-1]]) + beta, axis=1)
        variances = gains * (1 + omega * np.cumsum(1 / gains, axis=1))
        direct[:, 1, 1:], direct[:, 2, 1:] = (variances * squares)[:, :-1], variances[:, :-1]
        slopes = lfilter([1], [1, -beta], direct) / variances[:, None]
        yield rank_of(slopes, squares - squares[0].mean())


def compare(task, model, thetas, peer):
    found = {}
    times = best_times(
        lambda: found.update(ours=model.fit(m=M, rng=0).rank(thetas)),
        lambda: found.update(theirs=list(peer())),
    )
    np.testing.assert_array_equal(found["ours"], found["theirs"])
    return Row(f"{task}: fit and rank 1,000 candidates, n=500, m=100", "NumPy", *times)


def summaries():
    rng = np.random.default_rng(0)
    data = record(rng, rng.laplace(0, 0.2, 1000))
    data["b"] = lfilter([0, 1], [1, -0.7], data.u) + lfilter(
        [1, 0.4], [1, -0.8], rng.normal(size=1000)
    )
    returns = sp500.load()["Adj Close"].pct_change().dropna().to_numpy()[-1000:] * 100
    for task, name, ours, peer in (
        (
            "ARX(2, 2)",
            "statsmodels' ARDL",
            lambda: dc.arx("y ~ u - 1", data, na=2, nb=2).fit().summary(),
            lambda: ARDL(data.y, 2, data[["u"]], {"u": [1, 2]}, trend="n").fit().summary(),
        ),
        (
            "Box–Jenkins with 4 parameters",
            "statsmodels' SARIMAX",
            lambda: dc.box_jenkins("b ~ u - 1", data, nf=1, nc=1, nd=1).fit().summary(),
            lambda: SARIMAX(data.b, data.u.shift(fill_value=0), (1, 0, 1)).fit(disp=0).summary(),
        ),
        (
            "GARCH(1, 1)",
            "arch",
            lambda: dc.GARCH(returns).fit().summary(),
            lambda: arch_model(returns, mean="Zero").fit(disp="off").summary(),
        ),
    ):
        times = best_times(lambda f=ours: str(f()), lambda f=peer: str(f()), repeats=3)
        yield Row(f"{task}, n=1,000: from formula to summary", name, *times)


def run():
    yield from summaries()
    rng = np.random.default_rng(0)
    u, x = rng.normal(size=N), rng.standard_t(5, N)
    y = lfilter([1], [1, -0.8], np.r_[0, u[:-1]] + rng.laplace(size=N))
    systems = rng.normal([0.8, 1], 0.03, (CANDIDATES, 2))
    yield compare(
        "ARX(1, 1)", dc.ARX(y, u, instruments=None), systems, lambda: numpy_arx(y, u, systems)
    )
    models = rng.uniform([0.1, 0.02, 0.7], [0.3, 0.1, 0.85], (CANDIDATES, 3))
    yield compare(
        "GARCH(1, 1)",
        dc.GARCH(x, initial=1, statistic="score"),
        models,
        lambda: numpy_garch(x, models),
    )


if __name__ == "__main__":
    show(run())
