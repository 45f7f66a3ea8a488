"""The default calls on records as engineers and traders have them.

python benchmarks/study_defaults_timeseries.py [runs] [study ...]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from arch import arch_model
from scipy.signal import lfilter

import dfconf as dc

GAIN, POLE = 2.0, 0.8
GARCH_TRUTH = np.array([0.05, 0.1, 0.85])
# The filter from white noise to the output.
NOISES = {
    "equation": ([0.3], [1, -POLE]),
    "sensor": ([0.4], [1]),
    "drifting": ([0.1], np.convolve([1, -POLE], [1, -0.7])),
}


def record(rng, n, noise, delay=1, slow=0.0, level=0.0, offset=0.0, past=200):
    """A first-order plant that has been running for ``past`` rows."""
    u = level + lfilter([(1 - slow**2) ** 0.5], [1, -slow], rng.normal(size=past + n))
    y = lfilter([0] * delay + [GAIN * (1 - POLE)], [1, -POLE], u)
    y += offset + lfilter(*NOISES[noise], rng.normal(size=past + n))
    return pd.DataFrame({"y": y[past:], "u": u[past:]})


def gain_outcome(res):
    _, lower, upper = res.dc_gain().iloc[0]
    doubtful = res.guarantee.kind == "doubtful"
    return {"covers": lower <= GAIN <= upper, "finite": upper - lower < np.inf, "doubt": doubtful}


def instruments(rng, noise, slow):
    res = dc.arx("y ~ u", record(rng, 400, noise, slow=slow)).fit(m=200)
    lower, upper = res.conf_int().loc["y.L1"]
    coloured = res.guarantee.kind == "approximate"
    return gain_outcome(res) | {"pole": lower <= POLE <= upper, "coloured": coloured}


def orders(rng, noise, delay):
    data = record(rng, 600, noise, delay)
    chosen = dc.select_orders("y ~ u", data)
    res = dc.arx("y ~ u", chosen.held_out, **chosen.best).fit(m=200)
    noticed = dc.arx("y ~ u", data).fit(m=20).guarantee.kind == "doubtful"
    return gain_outcome(res) | {"delay": chosen.best["nk"] == delay, "nk=1 doubted": noticed}


def start(rng, past, level):
    data = record(rng, 100, "sensor", level=level, offset=1.75 * level, past=past)
    res = dc.box_jenkins("y ~ u - 1", data, nf=1).fit(m=100)
    covers = res.contains([GAIN * (1 - POLE), -POLE])
    return {"covers": covers, "estimated": res.model.options.structure.free_start}


def forecasts(rng, noise, n):
    data = record(rng, n + 20, noise)
    frame = dc.arx("y ~ u", data[:n]).fit(m=40).forecast_interval(20, data[n:])
    inside = data.y[n:].between(frame.lower, frame.upper).to_numpy()
    return {f"step {h}": inside[h - 1] for h in (1, 5, 20)}


def returns(rng, df, n, truth=GARCH_TRUTH):
    noise = rng.standard_t(df, n) * (1 - 2 / df) ** 0.5
    x, variance = np.empty(n), 1.0
    for t in range(n):
        x[t] = variance**0.5 * noise[t]
        variance = truth[0] + truth[1] * x[t] ** 2 + truth[2] * variance
    return x


def volatility(rng, df, n):
    x = returns(rng, df, n)
    res = dc.GARCH(x, scale="variance").fit(m=100)
    lower, upper = res.conf_int().to_numpy().T
    peer = arch_model(x, mean="Zero", rescale=False).fit(disp="off").conf_int().to_numpy()
    names = res.params.index
    found = dict(zip(names, (lower <= GARCH_TRUTH) & (upper >= GARCH_TRUTH), strict=True))
    found |= dict(zip("width " + names, (upper - lower) / np.ptp(peer, axis=1), strict=True))
    arch = peer[1, 0] <= GARCH_TRUTH[1] <= peer[1, 1]
    return found | {"arch's alpha": arch, "scaled region": res.contains(GARCH_TRUTH)}


STUDIES = {
    instruments: [(noise, slow) for noise in NOISES for slow in (0.0, 0.8)],
    orders: [("equation", 8), ("sensor", 1), ("sensor", 12)],
    start: [(0, 0), (200, 0), (200, 1), (200, 40)],
    forecasts: [("equation", 60), ("equation", 300), ("sensor", 300)],
    volatility: [(100, 1000), (5, 1000), (3, 1000)],
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    for study, cases in STUDIES.items():
        if study.__name__ in (sys.argv[2:] or [study.__name__]):
            rows = {}
            for case in cases:
                rng = np.random.default_rng(0)
                frame = pd.DataFrame([study(rng, *case) for _ in range(runs)])
                rows[case] = {
                    k: v.mean() if v.dtype == bool else v.median() for k, v in frame.items()
                }
            print(
                f"{study.__name__}, {runs} runs",
                pd.DataFrame(rows).T.round(3).to_string(),
                sep="\n",
            )
