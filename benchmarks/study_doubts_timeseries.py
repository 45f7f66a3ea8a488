"""False alarms and detections of the checks on dynamical systems, for docs/timeseries.md.

A false-alarm rate is pooled over the models that have the check, and over n = 30, 100 and 400.
"""

import sys
import warnings
from collections import defaultdict

import numpy as np
from scipy.signal import lfilter

import dfconf as dc

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "heteroskedastic": lambda rng, n: (
        rng.normal(size=n) * np.where(np.arange(n) < rng.uniform(0, n), *rng.permutation([5, 0.5]))
    ),
    "ties": lambda rng, n: rng.choice([-1.0, 0, 0, 1], n),
    "coloured input": lambda rng, n: rng.normal(size=n),
}


def plant(u, w, colour=([1], [1])):
    return lfilter([0, 1], [1, -0.8], u) + lfilter(*colour, w)


def fir(u, w):
    return dc.ARX(lfilter([0, 0.7, 0.3], 1, u) + w, np.c_[np.ones(len(u)), u], na=0, nb=2)


def arx(u, w):
    return dc.ARX(plant(u, w, ([1], [1, -0.8])), np.c_[np.ones(len(u)), u])


def output_error(u, w):
    return dc.BoxJenkins(plant(u, w), u, nf=1, initial="zero")


def box_jenkins(u, w):
    return dc.BoxJenkins(plant(u, w, ([1, 0.5], [1, -0.6])), u, nc=1, nd=1, nf=1, initial="zero")


def garch(innovations, order=(1, 1), weights=(0.1, 0.3, 0.6)):
    x, variance = innovations.copy(), 1.0
    for t in range(len(x)):
        x[t] *= np.sqrt(variance)
        variance = weights[0] + weights[1] * x[t] ** 2 + weights[2] * variance
    return dc.GARCH(x, order=order, initial=1.0)


def coloured(rng, n):
    """A slow random input, a square wave, or two sines."""
    t = np.arange(n)
    return [
        lfilter([1], [1, -0.95], rng.normal(size=n)),
        np.sign(np.sin(t / 3 + 0.5)),
        np.sin(t / 4) + np.sin(t),
    ][rng.integers(3)]


def operating_point(rng, n):
    u = 10 + rng.normal(size=n + 200)
    return dc.BoxJenkins(plant(u, rng.normal(size=len(u)))[200:], u[200:], nf=1, initial="zero")


def closed_loop(rng, n):
    r, w = rng.normal(size=(2, n))
    y = lfilter([1], [1, 0.56, 0.24], lfilter([0, 0.7, 0.3], 1, r) + w)
    return dc.ARX(y, r - 0.8 * y, na=0, nb=2)


def autoregressive(rng, n, pole):
    return lfilter([1], [1, -pole], rng.normal(size=n))


def dead_time(rng, n):
    u, w = rng.normal(size=(2, n))
    return dc.ARX(plant(np.roll(u, 7), w, ([0.5], [1, -0.8])), u)


def binary(rng, n):
    u = rng.normal(size=n)
    return dc.ARX(1.0 * (np.roll(u, 1) + rng.normal(size=n) > 1), np.c_[np.ones(n), u])


BROKEN = {
    "start": ("output error from an operating point, n=100", lambda rng: operating_point(rng, 100)),
    "feedback": ("FIR under u = r − 0.8 y, n=100", lambda rng: closed_loop(rng, 100)),
    "serial": (
        "FIR with AR(0.9) noise, n=100",
        lambda rng: fir(rng.normal(size=100), autoregressive(rng, 100, 0.9)),
    ),
    "orders": (
        "ARX with nk=1 on a dead time of 8, n=200",
        lambda rng: dead_time(rng, 200),
    ),
    "skew": (
        "ARX with lognormal noise, n=400",
        lambda rng: arx(rng.normal(size=400), rng.lognormal(size=400)),
    ),
    "discrete": ("ARX on a 0/1 output, n=100", lambda rng: binary(rng, 100)),
    "GARCH serial": (
        "AR(0.5) innovations, n=400",
        lambda rng: garch(0.8 * autoregressive(rng, 400, 0.5)),
    ),
    "GARCH clustering": (
        "ARCH(1) fitted to a persistent GARCH(1, 1), n=1,000",
        lambda rng: garch(rng.normal(size=1000), (1, 0), (0.02, 0.18, 0.8)),
    ),
}


def fired(model):
    """Weak instruments are a fact about the record, and no false alarm."""
    prefix = "GARCH " * isinstance(model, dc.GARCH)
    names = {"binary": "discrete", "count": "discrete"}
    doubts = model.fit(m=20, rng=0).guarantee.doubts
    return {prefix + names.get(doubt.check, doubt.check) for doubt in doubts} - {"weak"}


def valid_models(rng, name, n):
    """Each model with its checks. GARCH needs i.i.d. innovations, and has no input."""
    common = ["feedback", "orders", "serial", "skew", "discrete"]
    for make in (fir, arx, output_error, box_jenkins):
        u = coloured(rng, n) if name == "coloured input" else rng.normal(size=n)
        if name == "ties":
            u = np.sign(u)
        yield make(u, NOISES[name](rng, n)), common + ["start"] * (make not in (fir, arx))
    if name in ("normal", "Cauchy", "ties"):
        scale = 0.15 if name == "Cauchy" else 1.0
        yield garch(scale * NOISES[name](rng, n)), ["GARCH serial", "GARCH clustering"]


def main(runs=200):
    warnings.simplefilter("ignore")
    rng, alarms = np.random.default_rng(0), defaultdict(list)
    for name in NOISES:
        for n in [30, 100, 400] * runs:
            for model, checks in valid_models(rng, name, n):
                found = fired(model)
                for check in checks:
                    alarms[check, name].append(check in found)
    print(f"| check | false alarms under {' | '.join(NOISES)} | broken case | detected |")
    print("|---|--:|--:|--:|--:|--:|---|--:|")
    for check, (case, make) in BROKEN.items():
        rates = [f"{np.mean(alarms[check, n]):.3f}" if alarms[check, n] else "–" for n in NOISES]
        detected = np.mean([check in fired(make(rng)) for _ in range(runs)])
        print(f"| {check} | {' | '.join(rates)} | {case} | {detected:.2f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
