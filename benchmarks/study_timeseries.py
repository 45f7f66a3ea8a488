"""The tables of docs/timeseries.md. Name parts to run only those: coverage, garch, fir."""

import sys
import warnings

import numpy as np
from scipy.signal import lfilter

import dfconf as dc

GARCH, FIR = np.array([0.1, 0.3, 0.6]), [0.7, 0.3]


def growing(rng, n):
    return rng.standard_t(3, n) * np.where(np.arange(n) < n / 2, 0.1, 0.5)


def student(df):
    return lambda rng, n: rng.standard_t(df, n) / np.sqrt(df / (df - 2))


def models(n):
    """Each with its true parameters and its noise. A study draws the output anew."""
    u, w = np.random.default_rng(n).normal(size=(2, n))
    y = lfilter([1], [1, -0.4], np.r_[0, u[:-1]] + w)
    loop = dc.ARX(y, u - 0.8 * y, controller=0.8, reference=u, instruments=None)
    return {
        "ARX": (dc.ARX(y, u, instruments=None), [0.99, 1], growing),
        "Closed loop": (loop, [1.2, 1], growing),
        "Box–Jenkins": (
            dc.BoxJenkins(y, u, nc=1, nd=1, nf=1, initial="zero"),
            [1, 0.5, -0.6, -0.8],
            growing,
        ),
        "GARCH": (dc.GARCH(w, initial=1.0, statistic="score"), GARCH, student(3)),
    }


def coverage(runs=2000):
    print("| Model | n | Exact region | Wald's worst interval |\n|---|--:|--:|--:|")
    for n in (15, 100):
        for name, (model, truth, noise) in models(n).items():
            study = dc.coverage_study(
                model, params=truth, noise=noise, replications=runs, m=100, rng=0
            )
            rates = study.frame.coverage
            exact, wald = rates["(joint)", "exact"], rates[:, "asymptotic"].min()
            print(f"| {name} | {n} | {exact:.3f} | {wald:.3f} |", flush=True)


def garch(runs=200, n=2000):
    print("| Innovations | statistic | scale | Covers | ω halved | α halved | β halved | both |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    candidates = GARCH * np.vstack([np.ones(3), 1 - 0.5 * np.eye(3), [0.5, 0.5, 1]])
    for df in (5, 3):
        for statistic, scale in (("score", "free"), ("robust", "free"), ("robust", "variance")):
            rng, hits = np.random.default_rng(0), []
            model = dc.GARCH(rng.normal(size=n), initial=1.0, statistic=statistic, scale=scale)
            for _ in range(runs):
                res = model.simulate(GARCH, student(df)(rng, n), rng).fit(m=100, rng=rng)
                hits.append(res.contains(candidates))
            covers, *kept = np.mean(hits, axis=0)
            rates = " | ".join(f"{1 - rate:.2f}" for rate in kept)
            print(f"| t{df} | {statistic} | {scale} | {covers:.3f} | {rates} |", flush=True)


def fir_noise(pole):
    return lambda rng, n: lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.laplace(0, 0.05**0.5, n))


def fir_data(rng, n, weights=FIR):
    u = lfilter([1], [1, -0.75], rng.normal(size=n + 52))[50:]
    return {"y": lfilter([0, *weights], 1, u) + fir_noise(0)(rng, n + 2), "u": u}


def fir(runs=2000):
    rng = np.random.default_rng(0)
    short, long = fir_data(rng, 25), fir_data(rng, 200)
    lags = "y ~ u.shift(1) + u.shift(2) - 1"
    for name, model, pole in (
        ("n=25", dc.arx("y ~ u - 1", short, na=0, nb=2), 0),
        ("n=200, AR(0.3) noise", dc.arx("y ~ u - 1", long, na=0, nb=2), 0.3),
        ("the same in blocks of 10", dc.sps(lags, long, block_size=10), 0.3),
    ):
        study = dc.coverage_study(
            model, params=FIR, noise=fir_noise(pole), replications=runs, m=100, rng=0, kinds=[]
        )
        print(name, study.frame.coverage["(joint)"].to_dict(), flush=True)

    def fits(n, weights=FIR):
        for _ in range(runs // 4):
            yield dc.arx("y ~ u - 1", fir_data(rng, n, weights), na=0, nb=2).fit(m=100, rng=rng)

    ratios = [r.outer_ellipsoid().radius / r.asymptotic_ellipsoid().radius for r in fits(400)]
    print("n=400: the median ratio of the axes is", np.sqrt(np.median(ratios)))
    for weights in (FIR, [*FIR, 0.35]):
        flagged = [res.undermodelling().pvalue <= 0.05 for res in fits(500, weights)]
        print(f"n=500, true weights {weights}: undermodelling is flagged in", np.mean(flagged))


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DfconfWarning)
    for part in (coverage, garch, fir):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
