"""The tables of docs/timeseries.md: coverage, power, the FIR example and undermodelling."""

import warnings

import numpy as np
from scipy.signal import lfilter

import dfconf as dc


def noise(rng, n):
    return rng.standard_t(3, n) * np.where(np.arange(n) < n / 2, 0.1, 0.5)


def arx(rng, n):
    u = rng.normal(size=n)
    return dc.ARX(lfilter([1], [1, -0.99], np.r_[5, u[:-1]] + noise(rng, n)), u), [0.99, 1]


def closed_loop(rng, n):
    r = rng.normal(size=n)
    y = lfilter([1], [1, -0.4], np.r_[0, r[:-1]] + noise(rng, n))
    return dc.ARX(y, r - 0.8 * y, controller=0.8, reference=r), [1.2, 1]


def box_jenkins(rng, n):
    u = rng.normal(size=n)
    y = lfilter([0, 1], [1, -0.8], u) + lfilter([1, 0.5], [1, -0.6], noise(rng, n))
    return dc.BoxJenkins(y, u, nb=1, nc=1, nd=1, nf=1), [1, 0.5, -0.6, -0.8]


def garch(rng, n, df=3):
    x, square, variance = rng.standard_t(df, n) / np.sqrt(df / (df - 2)), 1.0, 1.0
    for t in range(n):
        variance = 0.1 + 0.3 * square + 0.6 * variance
        x[t] *= np.sqrt(variance)
        square = x[t] ** 2
    return dc.GARCH(x), [0.1, 0.3, 0.6]


def coverage_and_power(runs=500):
    print("| Model | n | Exact region | Wald ellipsoid | Rejected with one parameter halved |")
    print("|---|--:|--:|--:|---|")
    warnings.simplefilter("ignore", dc.ConvergenceWarning)
    for make in (arx, closed_loop, box_jenkins, garch):
        for n in (15, 100, 2000)[: 2 + (make is garch)]:
            rng, hits = np.random.default_rng(n), []
            for seed in range(runs):
                model, truth = make(rng, n)
                res = model.fit(m=100, rng=seed)
                factors = 1 - 0.5 * np.eye(len(truth))
                factors = np.vstack([factors, [0.5, 0.5, 1]]) if make is garch else factors
                wald = res.asymptotic_ellipsoid().contains(truth)
                hits.append([res.contains(truth), wald, *~res.contains(truth * factors)])
            exact, wald, *power = np.mean(hits, axis=0)
            names = [*res.params.index, "scale"]
            shown = ", ".join(
                f"{name} {rate:.2f}" for name, rate in zip(names, power, strict=False)
            )
            print(f"| {make.__name__} | {n} | {exact:.3f} | {wald:.3f} | {shown} |", flush=True)


def fir_data(rng, n, weights=(0.7, 0.3), pole=0.0):
    u = lfilter([1], [1, -0.75], rng.normal(size=n + 52))[50:]
    w = lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.laplace(0, np.sqrt(0.05), n + 2))
    return {"y": lfilter([0, *weights], 1, u) + w, "u": u}


def fir_example(runs=4000):
    rng, truth = np.random.default_rng(0), [0.7, 0.3]

    def fits(count, n, *args, **options):
        for seed in range(count):
            data = fir_data(rng, n, *args, **options)
            yield data, dc.arx("y ~ u - 1", data, na=0, nb=2).fit(m=100, q=5, rng=seed)

    small = [
        [
            region.contains(truth)
            for region in (res, res.asymptotic_ellipsoid(), res.outer_ellipsoid())
        ]
        for _, res in fits(runs, 25)
    ]
    print("n=25: SPS, chi-squared and outer ellipsoids cover", np.mean(small, axis=0))
    ratios = [
        r.outer_ellipsoid().radius / r.asymptotic_ellipsoid().radius for _, r in fits(500, 400)
    ]
    print("n=400: the median ratio of the axes is", np.sqrt(np.median(ratios)))
    hits = []
    for data, res in fits(runs, 200, pole=0.3):
        blocks = dc.sps("y ~ u.shift(1) + u.shift(2) - 1", data, block_size=10)
        regions = res, blocks.fit(m=100, rng=res.seed), res.asymptotic_ellipsoid()
        hits.append([region.contains(truth) for region in regions])
    print("AR(0.3) noise: SPS, blocks of 10 and chi-squared cover", np.mean(hits, axis=0))
    for weights in (truth, [0.7, 0.3, 0.35]):
        flagged = [res.undermodelling().pvalue <= 0.05 for _, res in fits(1000, 500, weights)]
        print(f"n=500, true weights {weights}: undermodelling is flagged in", np.mean(flagged))


if __name__ == "__main__":
    coverage_and_power()
    fir_example()
