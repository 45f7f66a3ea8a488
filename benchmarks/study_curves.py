"""Coverage and width of quantreg's and nls's intervals, and their time, beside the usual ones."""

import sys
import time
import warnings

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import special
from statsmodels.datasets import engel

import dfconf as dc

CURVES = {
    "Michaelis-Menten": (
        "Vm * x / (K + x)",
        {"Vm": 200, "K": 0.1},
        np.repeat([0.02, 0.04, 0.06, 0.11, 0.22, 0.4, 0.7, 1.1], 3),
    ),
    "four-parameter logistic": (
        "low + (high - low) / (1 + np.exp((mid - x) / scale))",
        {"low": 1, "high": 10, "mid": 0, "scale": 0.8},
        np.repeat(np.linspace(-4, 4, 8), 3),
    ),
}


def quantile_run(quantile, rng):
    """Ours, Wald's and statsmodels' intervals, less the truth."""
    x = rng.uniform(0, 2, 200)
    data = pd.DataFrame({"x": x, "y": x + (1 + x) * rng.lognormal(size=200)})
    res = dc.quantreg("y ~ x", data, quantile=quantile).fit(m=200, rng=rng, workers=1)
    peer = smf.quantreg("y ~ x", data).fit(quantile).conf_int()
    truth = np.exp(special.ndtri(quantile)) + np.array([[0], [1]])
    return np.array([res.conf_int(), res.conf_int(kind="wald"), peer]) - truth


def curve_run(name, rng):
    """Ours, Student's and HC3's intervals, less the truth. The errors' sd is 10% of the mean."""
    code, truth, x = CURVES[name]
    y = eval(code, {"np": np, "x": x, **truth}) * (1 + 0.1 * rng.normal(size=len(x)))
    res = dc.nls(f"y ~ {code}", {"x": x, "y": y}, start=truth).fit(rng=rng, workers=1)
    steps = [(res.params + 1e-6 * (res.params.index == p)).to_dict() for p in truth]
    slopes = (
        np.array([eval(code, {"np": np, "x": x, **p}) - res.fittedvalues for p in steps]) / 1e-6
    )
    weights = np.linalg.pinv(slopes.T)
    errors = np.linalg.norm(
        weights * res.resid.to_numpy() / (1 - (weights * slopes).sum(0)), axis=1
    )
    half = special.stdtrit(len(x) - len(truth), 0.975) * errors
    hc3 = res.params.to_numpy()[:, None] + np.outer(half, [-1, 1])
    found = np.array([res.conf_int(), res.conf_int(kind="asymptotic"), hc3])
    return found - np.array(list(truth.values()))[:, None]


def report(title, run, case, runs):
    found = np.array([run(case, np.random.default_rng(seed)) for seed in range(runs)])
    covers = ((found[..., 0] <= 0) & (found[..., 1] >= 0)).mean(axis=0)
    widths = np.median(np.diff(found)[..., 0], axis=0)
    for j in range(covers.shape[1]):
        peers = (f"{covers[k, j]:.3f} | {widths[0, j] / widths[k, j]:.2f}" for k in (1, 2))
        print(f"| {title} {case} | {j} | {covers[0, j]:.3f} | {' | '.join(peers)} |", flush=True)


def seconds(work):
    work()
    start = time.process_time()
    work()
    return time.process_time() - start


def timings():
    rng = np.random.default_rng(0)
    large = pd.DataFrame(rng.uniform(size=(10_000, 2)), columns=["x", "z"])
    large["y"] = large.x + (1 + large.x) * rng.lognormal(size=10_000)
    for formula, data in (("foodexp ~ income", engel.load_pandas().data), ("y ~ x + z", large)):
        ours = seconds(lambda f=formula, d=data: dc.quantreg(f, d).fit(workers=1).summary())
        peer = seconds(lambda f=formula, d=data: smf.quantreg(f, d).fit().summary())
        print(f"quantreg, {len(data)} rows: {ours:.2f} s, {ours / peer:.1f} times statsmodels")
    large["y"] = 5 * large.x / (0.3 + large.x) + rng.normal(size=10_000)
    model = dc.nls("y ~ a * x / (b + x)", large, start={"a": 1, "b": 1})
    print(f"nls, 10000 rows: {seconds(lambda: model.fit(workers=1).summary()):.2f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    timings()
    print("| Model | Parameter | Covers | Peer 1 covers | Width over it | Peer 2 | Width over it |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for quantile in (0.1, 0.5, 0.9):
        report("quantile", quantile_run, quantile, runs)
    for name in CURVES:
        report("nls", curve_run, name, runs)
