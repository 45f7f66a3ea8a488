"""The coverage and width of `ols` and `rlm`, as the tables in docs/linear.md. Takes 20 minutes."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import dfconf as dc


def normal(n, d):
    columns = np.random.default_rng(0).normal(size=(n, d - 1))
    return pd.DataFrame(columns, columns=list("xabcdefgh")[: d - 1])


def noise(law):
    return lambda rng, data: law(rng, len(data))


def clustered(count):
    sizes = np.maximum(np.round(np.geomspace(1, 13, count)), 1).astype(int) * (
        3 if count < 10 else 1
    )
    data = normal(sizes.sum(), 2).assign(firm=np.repeat(np.arange(count), sizes))

    def draw(rng, data):
        return rng.normal(size=count)[data.firm] * (1 + data.x) + rng.normal(size=len(data))

    return "y ~ x", data, draw, {"groups": "firm"}


def two_way():
    data = normal(720, 3).assign(firm=np.arange(720) // 6, year=np.arange(720) % 6)
    data = data[np.random.default_rng(0).random(720) < 0.7]

    def draw(rng, data):
        steps = pd.Series(rng.normal(size=len(data)), data.index)
        return steps.groupby(data.firm).cumsum() + data.firm + data.year**2

    return "y ~ x + a | firm + year", data, draw, {}


def plain(data, draw):
    return "y ~ " + " + ".join(data), data, draw, {}


NORMAL = noise(lambda rng, n: rng.normal(size=n))
SKEWED_X = np.exp(normal(30, 3))
DESIGNS = {
    "Normal noise, n=30, d=3": plain(normal(30, 3), NORMAL),
    "Normal noise, n=50, d=2": plain(normal(50, 2), NORMAL),
    "Normal noise, n=50, d=3": plain(normal(50, 3), NORMAL),
    "Normal noise, n=200, d=3": plain(normal(200, 3), NORMAL),
    "Normal noise, n=200, d=10": plain(normal(200, 10), NORMAL),
    "Normal noise, n=1000, d=3": plain(normal(1000, 3), NORMAL),
    "Cauchy noise, n=50, d=3": plain(normal(50, 3), noise(lambda r, n: r.standard_cauchy(n))),
    "Lognormal x, noise spread x², n=30, d=3": plain(
        SKEWED_X, lambda r, d: d.x**2 * r.normal(size=30)
    ),
    "A dummy for 8 of 100 rows": plain(normal(100, 3).assign(x=1.0 * (np.arange(100) < 8)), NORMAL),
    "Noise ±1, a dummy alone, n=60": plain(
        pd.DataFrame({"x": np.arange(60) % 2 * 1.0}), noise(lambda r, n: r.choice([-1, 1], n))
    ),
    "The same with normal noise, sorted by y": plain(
        pd.DataFrame({"x": np.arange(60) % 2 * 1.0}), NORMAL
    ),
    "8 clusters of 3 to 39 rows": clustered(8),
    "50 clusters of 1 to 13 rows": clustered(50),
    "Unbalanced firm and year effects, random walks": two_way(),
}
ROBUST = {
    f"{name} noise, n=200, d=3": plain(
        normal(200, 3), noise(lambda r, n, df=df: r.standard_t(df, n))
    )
    for name, df in (("Normal", 1e9), ("t₃", 3), ("Cauchy", 1))
}


def intervals(design, fits, runs, sort=False):
    """Each fit's interval for the slope of x, which is 1, and then the robust t interval."""
    formula, data, draw, options = design
    rng, found = np.random.default_rng(0), []
    for _ in range(runs):
        sample = data.assign(y=data.x + draw(rng, data))
        sample = sample.sort_values("y", ignore_index=True) if sort else sample
        results = [fit(formula, sample, **options) for fit in fits]
        first = results[0]
        low, high = first.conf_int(kind="cluster" if first.n_clusters else "hc3").loc["x"]
        df = first.n_clusters - 1 if first.n_clusters else first.nobs - len(first.params)
        student = 1.0 if first.fixed_effects else stats.t.ppf(0.975, df) / stats.norm.ppf(0.975)
        usual = (low + high) / 2 + student * (high - low) / 2 * np.array([-1, 1])
        found.append([*(res.conf_int(terms="x").loc["x"] for res in results), usual])
    return np.array(found).transpose(2, 1, 0)


def by_default(*args, **options):
    return dc.ols(*args, **options).fit()


def by_halves(*args, **options):
    return dc.ols(*args, intervals="halves", **options).fit()


def robustly(loss):
    return lambda *args, **options: dc.rlm(*args, loss=loss, **options).fit()


def wrong_models(runs):
    """The coverage of the population's line, where the errors are not symmetric."""
    rng, grid = np.random.default_rng(0), np.linspace(-2, 2, 100_001)
    slope, curved, skewed = np.polyfit(grid, np.tanh(2 * grid), 1)[0], [], []
    for _ in range(runs):
        x = rng.uniform(-2, 2, 200)
        res = dc.ols("y ~ x", {"x": x, "y": np.tanh(2 * x) + 0.1 * rng.normal(size=200)}).fit()
        curved.append(res.test({"x": slope}).pvalue > 0.05)
    for _ in range(runs // 5):
        data = {"x": rng.normal(size=5000), "y": rng.lognormal(size=5000)}
        res = dc.rlm("y ~ x", data, loss="lad").fit(m=400)
        skewed.append(res.test({"Intercept": 1}).pvalue > 0.05)
    print(f"\nThe slope of tanh: {np.mean(curved):.3f}")
    print(f"The median under lognormal noise: {np.mean(skewed):.3f}")
    lower, upper = intervals(plain(normal(20_000, 10), NORMAL), [by_default], runs // 20)
    print(f"The width at n=20,000, d=10: {np.median((upper - lower)[0] / (upper - lower)[1]):.3f}")


def main(runs):
    halves = "Half-samples' width | Over half-samples"
    print(f"| Design | Covers | HC3 or cluster | Width | {halves} | Power |")
    print(f"|---|{'--:|' * 6}")
    for name, design in DESIGNS.items():
        lower, upper = intervals(design, [by_default, by_halves], runs, "sorted" in name)
        covers, widths = ((lower <= 1) & (upper >= 1)).mean(axis=1), upper - lower
        # The false value lies four standard deviations of the estimate away.
        spread = stats.iqr((lower[2] + upper[2]) / 2, scale="normal")
        power = (lower[0] > 1 - 4 * spread).mean()
        finite = widths[:, np.isfinite(widths).all(axis=0)]
        ratios = *np.median(widths[:2] / widths[2], axis=1), np.mean(finite[0] / finite[1])
        cells = [f"{covers[0]:.3f}", f"{covers[2]:.3f}", *(f"{r:.2f}" for r in (*ratios, power))]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("\n| Design | Huber covers | Width | Median covers | Width |\n|---|--:|--:|--:|--:|")
    for name, design in ROBUST.items():
        lower, upper = intervals(design, [robustly("huber"), robustly("lad")], runs // 4)
        covers, widths = ((lower <= 1) & (upper >= 1)).mean(axis=1), upper - lower
        cells = [f"{covers[j]:.3f} | {np.median(widths[j] / widths[2]):.2f}" for j in (0, 1)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    wrong_models(runs)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DoubtWarning)
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
