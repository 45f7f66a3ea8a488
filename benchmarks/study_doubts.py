"""False alarms and detection of each check of the data, for docs/evidence.md."""

import sys
import warnings

import numpy as np
import pandas as pd

import dfconf as dc

NOISES = {
    "normal": lambda rng, x: rng.standard_normal(len(x)),
    "Cauchy": lambda rng, x: rng.standard_cauchy(len(x)),
    "heteroskedastic": lambda rng, x: rng.standard_normal(len(x)) * np.exp(x),
    "ties": lambda rng, x: rng.integers(-1, 2, len(x)) * 1.0,
    "sorted by y": lambda rng, x: rng.standard_t(3, len(x)),
}
SIZES = (30, 100, 1000)


def valid(rng, noise, n, curved):
    """Half of the files are sorted by x. With ties, x and y are whole numbers."""
    x = rng.integers(0, 6, n) * 1.0 if noise == "ties" else rng.standard_normal(n)
    x = np.sort(x) if rng.random() < 0.5 else x
    data = pd.DataFrame({"x": x, "k": rng.integers(0, 8, n), "g": rng.integers(0, 4, n)})
    data["y"] = 1 + x + curved * np.sin(3 * x) + NOISES[noise](rng, x)
    return data.sort_values("y") if noise == "sorted by y" else data


def autoregression(rng, n, rho):
    noise = rng.standard_normal(n + 50)
    for t in range(1, len(noise)):
        noise[t] += rho * noise[t - 1]
    return noise[50:]


def with_noise(noise):
    def make(rng, n=100):
        x = rng.standard_normal(n)
        return pd.DataFrame({"x": x, "y": x + noise(rng, x)})

    return make


def with_response(response):
    def make(rng, n=100):
        x = rng.standard_normal(n)
        return pd.DataFrame({"x": x, "y": response(rng, x)})

    return make


def panel_lag(rng):
    y = np.array([autoregression(rng, 6, 0.5) + rng.standard_normal() for _ in range(20)])
    data = pd.DataFrame({"y": y.ravel(), "id": np.repeat(np.arange(20), 6)})
    return data.assign(x=data.groupby("id").y.shift())


def shared_effects(rng):
    unit = rng.permutation(np.repeat(np.arange(20), 10))
    x, effect = rng.standard_normal((2, 20))
    return pd.DataFrame({"x": x[unit], "y": effect[unit] + rng.standard_normal(200)})


def sps(formula="y ~ x", **options):
    return lambda data: dc.sps(formula, data, **options).fit(m=20, rng=0)


def conformal(formula="y ~ x"):
    return lambda data: dc.conformal(formula, data).fit(rng=0)


FULL = "y ~ x + k + C(g)"
# Each suite of checks, and the kinds of noise that break its assumption.
SUITES = {
    "`sps`": (sps(FULL), ()),
    "`sps`, exchangeable": (sps(FULL, noise="exchangeable"), ("heteroskedastic",)),
    "`conformal`": (conformal(FULL), ()),
    "`kernel_ridge`": (
        lambda data: dc.kernel_ridge("y ~ x", data, kernel=dc.kernels.Gaussian(), lam=0.1).fit(
            m=20
        ),
        (),
    ),
}
AR = with_noise(lambda rng, x: autoregression(rng, len(x), 0.9))
BROKEN = {
    ("`sps`", "lag"): ("a panel's lag, 20 units", panel_lag, sps("y ~ x + C(id)")),
    ("`sps`", "serial"): ("AR(0.9) noise", AR, sps()),
    ("`sps`", "unit"): ("20 units of 10 rows", shared_effects, sps()),
    ("`sps`", "binary"): (
        "a 0/1 response",
        with_response(lambda rng, x: (x > rng.logistic(size=len(x))) * 1),
        sps(),
    ),
    ("`sps`", "count"): (
        "Poisson(0.3)",
        with_response(lambda rng, x: np.append(rng.poisson(0.3, len(x) - 1), 2)),
        sps(),
    ),
    ("`sps`", "skew"): (
        "lognormal noise",
        with_noise(lambda rng, x: rng.lognormal(size=len(x))),
        sps(),
    ),
    ("`sps`, exchangeable", "spread"): (
        "spread exp(x)",
        with_noise(NOISES["heteroskedastic"]),
        sps(noise="exchangeable"),
    ),
    ("`conformal`", "serial"): (
        "a random walk",
        with_noise(lambda rng, x: rng.standard_normal(len(x)).cumsum()),
        conformal(),
    ),
    ("`conformal`", "trend"): (
        "spread that grows tenfold",
        with_noise(lambda rng, x: rng.standard_normal(len(x)) * np.geomspace(1, 10, len(x))),
        conformal(),
    ),
    ("`kernel_ridge`", "serial"): (
        "AR(0.9) noise",
        AR,
        lambda data: dc.kernel_ridge("y ~ x", data, kernel=dc.kernels.Gaussian(), lam=0.1).fit(
            m=20
        ),
    ),
    ("`kernel_ridge`", "skew"): (
        "lognormal noise, n=300",
        lambda rng: with_noise(lambda rng, x: rng.lognormal(size=len(x)))(rng, 300),
        lambda data: dc.kernel_ridge("y ~ x", data, kernel=dc.kernels.Gaussian(), lam=0.1).fit(
            m=20
        ),
    ),
}


def raised(fit, make, runs):
    """The share of runs in which each check fires."""
    rng = np.random.default_rng(0)
    checks = [d.check for run in range(runs) for d in fit(make(rng, run)).guarantee.doubts]
    return pd.Series(checks, dtype=object).value_counts() / runs


def false_alarms(suite, noise, runs):
    def make(rng, run):
        return valid(rng, noise, SIZES[run % len(SIZES)], curved="kernel" in suite)

    return raised(SUITES[suite][0], make, runs)


def detection(suite, check, runs):
    _, make, fit = BROKEN[suite, check]
    return raised(fit, lambda rng, run: make(rng), runs).get(check, 0.0)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DfconfWarning)
    runs = int(sys.argv[1]) if sys.argv[1:] else 1500
    print(f"| Model | Check | {' | '.join(NOISES)} | Broken case | Caught |")
    print(f"|---|---|{'--:|' * len(NOISES)}---|--:|")
    for suite, (_, invalid) in SUITES.items():
        alarms = {n: false_alarms(suite, n, runs) for n in NOISES if n not in invalid}
        broken = [check for own, check in BROKEN if own == suite]
        for check in dict.fromkeys([*broken, *(c for a in alarms.values() for c in a.index)]):
            cells = [f"{alarms[n].get(check, 0):.1%}" if n in alarms else "" for n in NOISES]
            case = ["", ""]
            if check in broken:
                case = [BROKEN[suite, check][0], f"{detection(suite, check, runs // 3):.1%}"]
            print(f"| {' | '.join([suite, check, *cells, *case])} |", flush=True)
