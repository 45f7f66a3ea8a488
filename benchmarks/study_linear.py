"""The coverage table of docs/sps.md."""

import numpy as np

import dfconf as dc

SIZES = [1, 2, 2, 3, 4, 6, 9, 13]
CLUSTER = np.repeat(np.arange(8), SIZES)


def normal(n, d):
    return dict(zip("xabcdefgh", np.random.default_rng(0).normal(size=(d - 1, n)), strict=False))


def cases():
    x, z = np.random.default_rng(0).lognormal(size=(2, 30))
    yield "Normal noise, n=200, d=10", normal(200, 10), {}
    yield "Normal noise, n=30, d=3", normal(30, 3), {}
    yield "Cauchy noise, n=30, d=3", normal(30, 3), {"noise": "cauchy"}
    growing = {"noise": lambda rng, n: x**2 * rng.normal(size=n)}
    yield "Lognormal x, noise spread x², n=30, d=3", {"x": x, "z": z}, growing
    skewed = {"noise": "lognormal", "assume": "exchangeable"}
    yield "Lognormal noise, permutations, n=30, d=3", normal(30, 3), skewed
    data = normal(40, 2)
    slopes = {"noise": lambda rng, n: rng.normal(size=8)[CLUSTER] * data["x"] + rng.normal(size=n)}
    yield "8 clusters of 1 to 13 rows, random slopes", data, {**slopes, "groups": CLUSTER}


if __name__ == "__main__":
    print("| Design | Joint: SPS | F | Slope: SPS | t | robust | Width: SPS / robust |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, data, options in cases():
        formula, truth = "~ " + " + ".join(data), np.ones(len(data) + 1)
        study = dc.coverage_study(
            formula, data, params=truth, replications=2000, rng=0, workers=-1, **options
        )
        joint, slope = study.frame.loc["(joint)"], study.frame.loc["x"]
        robust = "cluster" if "groups" in options else "hc3"
        rates = [
            *joint.coverage[["exact", "f"]],
            *slope.coverage[["marginal", "asymptotic", robust]],
        ]
        ratio = slope.width["marginal"] / slope.width[robust]
        print(f"| {name} | {' | '.join(f'{rate:.3f}' for rate in rates)} | {ratio:.2f} |")
