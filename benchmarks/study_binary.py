"""The tables of docs/binary.md: small samples against Wald, and power and size."""

import numpy as np
from scipy.special import expit

import dfconf as dc


def small_samples(runs=4000):
    print("| Design | Exact region | Wald ellipse | Separated |\n|---|--:|--:|--:|")
    for n, truth in ((12, [0, 1.0]), (20, [0, 3.0]), (20, [0, 6.0]), (200, [0, 1.0])):
        rng, X, hits = np.random.default_rng(n), np.c_[np.ones(n), np.linspace(-2, 2, n)], []
        for seed in range(runs):
            res = dc.Classification(rng.random(n) < expit(X @ truth), X).fit(m=100, rng=seed)
            wald = np.nan if res.separated else res.asymptotic_ellipsoid().contains(truth)
            hits.append([res.contains(truth), wald, res.separated])
        rates = " | ".join(f"{rate:.3f}" for rate in np.nanmean(np.array(hits, float), axis=0))
        print(f"| n={n}, θ=({truth[0]:g}, {truth[1]:g}) | {rates} |", flush=True)


def laplace_classes(exog, theta):
    odds = np.exp((abs(exog[:, 0] + 1) - abs(exog[:, 0] - 1)) / theta[1])
    return theta[0] * odds / (theta[0] * odds + 1 - theta[0])


def gaussian_classes(rng, n):
    y = rng.choice([-1, 1], n)
    return y, np.column_stack([np.ones(n), y + rng.normal(size=n)])


def area_over_walds(res):
    wald = res.asymptotic_ellipsoid()
    window = 2.5 * wald.bounds() - 1.5 * wald.center[:, None]
    grid = np.stack(np.meshgrid(*(np.linspace(*ends, 60) for ends in window)), -1).reshape(-1, 2)
    return res.contains(grid).sum() * np.prod(np.ptp(window, axis=1) / 59) / wald.volume


def power(runs=300):
    print("| Statistic | (0.8, 2) | (0, 1) | p=0.7 | λ=2 | Area |\n|---|--:|--:|--:|--:|--:|")
    for statistic in ("score", "discrepancy", "embedding", "neighbors"):
        rng, kept, areas = np.random.default_rng(0), [], []
        for seed in range(runs):
            y, X = gaussian_classes(rng, 500)
            first = dc.Classification(y, X, statistic=statistic).fit(m=40, rng=seed)
            own = {"family": laplace_classes, "start": [0.4, 2], "statistic": statistic}
            second = dc.Classification(y, y + rng.laplace(size=500), **own).fit(m=40, rng=seed)
            kept.append(
                [*first.contains([[0.8, 2], [0, 1]]), *second.contains([[0.7, 1], [0.5, 2]])]
            )
        for seed in range(50):
            model = dc.Classification(*gaussian_classes(rng, 200), statistic=statistic)
            areas.append(area_over_walds(model.fit(m=400, rng=seed)))
        figures = [*(1 - np.mean(kept, axis=0)), np.median(areas)]
        print(f"| `{statistic}` | " + " | ".join(f"{v:.2f}" for v in figures) + " |", flush=True)


if __name__ == "__main__":
    small_samples()
    power()
