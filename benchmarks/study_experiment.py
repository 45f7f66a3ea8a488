"""Coverage and width of the randomisation interval beside the robust one, and its doubts."""

import warnings

import numpy as np
import pandas as pd

import dfconf as dc

RUNS = 2000
NOISE = {
    "normal": lambda rng, n: rng.normal(size=n),
    "lognormal": lambda rng, n: rng.lognormal(size=n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "normal; sd 4 if treated": lambda rng, n: rng.normal(size=n) * np.where(np.arange(n) < 7, 4, 1),
    "normal; sd 2 if treated": lambda rng, n: rng.normal(size=n) * (1 + (np.arange(n) < 20)),
}


def trial(rng, n, treated):
    data = pd.DataFrame({"d": 1 * (np.arange(n) < treated), "x": rng.normal(size=n)})
    return "y ~ d + x", data, {}


def panel(rng, starts):
    unit, period = np.divmod(np.arange(40 * 6), 6)
    start = np.array([*starts, *[6] * (40 - len(starts))])[unit]
    data = pd.DataFrame({"d": 1 * (period >= start), "unit": unit, "period": period})
    return "y ~ d | unit + period", data, {"groups": "unit", "time": "period"}


CASES = [
    ("100 rows, 7 treated", "normal; sd 4 if treated", lambda rng: trial(rng, 100, 7)),
    ("100 rows, 20 treated", "normal; sd 2 if treated", lambda rng: trial(rng, 100, 20)),
    ("40 rows, 20 treated", "normal", lambda rng: trial(rng, 40, 20)),
    ("40 rows, 20 treated", "Cauchy", lambda rng: trial(rng, 40, 20)),
    ("100 rows, 8 treated", "lognormal", lambda rng: trial(rng, 100, 8)),
    ("40 units × 6 periods, 1 treated", "normal", lambda rng: panel(rng, [3])),
    ("40 units × 6 periods, 3 staggered", "lognormal", lambda rng: panel(rng, [2, 3, 4])),
]


def replicate(design, noise, seed):
    rng = np.random.default_rng(seed)
    formula, data, options = design(rng)
    data["y"] = data.d + NOISE[noise](rng, len(data))
    res = dc.experiment(formula, data, treatment="d", **options).fit(m=1000, rng=rng, workers=1)
    ends = res.compare().to_numpy()[0, :4].reshape(2, 2)
    return *((ends[:, 0] <= 1) & (ends[:, 1] >= 1)), *np.diff(ends)[:, 0], bool(res.doubts)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DoubtWarning)
    print("| Design | Noise | Covers | Robust covers | Width over robust | Doubted |")
    print("|---|---|--:|--:|--:|--:|")
    for name, noise, design in CASES:
        found = np.array([replicate(design, noise, seed) for seed in range(RUNS)], dtype=float)
        ours, robust, *_, doubted = found.mean(axis=0)
        ratio = np.median(found[:, 2] / found[:, 3])
        cells = f"{ours:.3f} | {robust:.3f} | {ratio:.2f} | {doubted:.1%}"
        print(f"| {name} | {noise} | {cells} |", flush=True)
