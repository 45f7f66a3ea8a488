"""Re-simulation against NumPy and lfilter, and an instrumented ARX summary against ARDL."""

from functools import partial

import numpy as np
from bench_doubts import with_and_without
from scipy.signal import lfilter
from statsmodels.tsa.api import ARDL
from study_control import record
from timing import Row, best_times, show

import dfconf as dc
from dfconf.ranks import Draws

N, M, CANDIDATES = 500, 100, 1000
ORDERS = {"na": 2, "nb": 2}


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

    def ours(**options):
        return str(
            dc.arx("y ~ u - 1", data, na=2, nb=2, **{"instruments": None} | options)
            .fit(rng=0)
            .summary()
        )

    def peer():
        return str(ARDL(data.y, 2, data[["u"]], {"u": [1, 2]}, trend="n").fit().summary())

    task = "ARX(2, 2), n=1,000: from formula to summary"
    times = best_times(lambda: ours(instruments="auto"), peer, repeats=20)
    yield Row(f"{task}, with instruments", "statsmodels ARDL", *times)
    yield Row(
        f"{task}, with searched bounds", "statsmodels ARDL", *best_times(ours, peer, repeats=3)
    )


def checks():
    """What the checks of the data add to the time from formula to summary."""
    for n in (100, 1000):
        rng = np.random.default_rng(0)
        data = record(rng, rng.laplace(0, 0.2, n))
        data["fir"] = lfilter([0, 1, 0.5], 1, data.u) + rng.laplace(0, 0.2, n)
        for name, repeats, model in (
            ("FIR", 30, partial(dc.arx, "fir ~ u - 1", na=0, nb=2)),
            (
                "ARX with instruments",
                30,
                partial(dc.arx, "y ~ u - 1", instruments="auto", **ORDERS),
            ),
            ("ARX", 5, partial(dc.arx, "y ~ u - 1", **ORDERS)),
            ("Box–Jenkins", 3, partial(dc.box_jenkins, "y ~ u - 1", nb=2, nf=2, nd=2)),
            ("GARCH", 3, partial(dc.garch, "r")),
        ):
            times = with_and_without(partial(model, data), repeats)
            yield Row(f"{name}, n={n:,}: from formula to summary", "no checks", *times)


def run():
    yield from summaries()
    yield from checks()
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
