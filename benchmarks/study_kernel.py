"""The tables of docs/kernel.md: coverage, power, and the band beside a Gaussian process."""

import warnings
from functools import partial
from itertools import product

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import dfconf as dc

RUNS = 400
KERNEL = dc.kernels.Gaussian(0.5)
MODELS = {
    "kernel_ridge": partial(dc.KernelRidge, lam=0.1),
    "kernel_lasso": partial(dc.KernelLasso, lam=0.1),
    "svr": partial(dc.SVR, c=100, epsilon=0.1),
    'svr, statistic="dual"': partial(dc.SVR, statistic="dual"),
}


def power():
    print("| Method | n | f + 3 sd | f + 1 | f + sin 2x | 0.5 f | 1.5 f |\n|---" + "|--:" * 6 + "|")
    for (name, model), n in product(MODELS.items(), (20, 50, 100)):
        rng, x, kept = np.random.default_rng(n), np.linspace(0, 10, n), []
        f = x * np.sin(x)
        wrong = [f + 3 * 0.5 * np.sqrt(2), f + 1, f + np.sin(2 * x), f / 2, 1.5 * f]
        for seed in range(RUNS):
            res = model(f + rng.laplace(0, 0.5, n), x, kernel=KERNEL).fit(m=100, rng=seed)
            kept.append(res.contains_function(wrong))
        rates = " | ".join(f"{rate:.2f}" for rate in 1 - np.mean(kept, axis=0))
        print(f"| `{name}` | {n} | {rates} |", flush=True)


def coverage():
    x, noises = np.linspace(0, 10, 20), ("laplace", "cauchy", "discrete")
    f = x * np.sin(x)
    print(f"| Method | {' | '.join(noises)} |\n|---" + "|--:" * len(noises) + "|")
    for name, model in MODELS.items():
        study = partial(dc.coverage_study, model(f, x, kernel=KERNEL), params=f, scale=0.5, m=100)
        frames = [study(noise=noise, replications=RUNS, rng=0).frame for noise in noises]
        print(f"| `{name}` | " + " | ".join(f"{t.coverage.item():.3f}" for t in frames) + " |")


def bands():
    kernel, grid = dc.kernels.Gaussian(1.0), np.linspace(0, 5, 100)
    centers, weights = np.array([0.5, 1.7, 3.0, 4.4]), np.array([1.0, -1.2, 1.4, -0.8])
    truth = kernel(grid, centers) @ weights
    bound = 1.5 * np.sqrt(weights @ kernel(centers) @ weights)
    noises = {
        "Laplace, scale 0.2": lambda rng, x: rng.laplace(0, 0.2, len(x)),
        "Gaussian, sd 0.28": lambda rng, x: rng.normal(0, 0.28, len(x)),
        "0.1 × t with 1.5 df": lambda rng, x: 0.1 * rng.standard_t(1.5, len(x)),
        "Gaussian, sd 0.02 + 0.03 x²": lambda rng, x: rng.normal(0, 0.02 + 0.03 * x**2),
    }
    print(
        "| Noise | dfconf: all x | width | GP: all x | worst x | width |\n|---|--:|--:|--:|--:|--:|"
    )
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name, noise in noises.items():
        rng, ours, theirs, widths = np.random.default_rng(0), [], [], []
        for seed in range(RUNS):
            x = rng.uniform(0, 5, 200)
            y = kernel(x, centers) @ weights + noise(rng, x)
            res = dc.KernelRidge(y, x, kernel=kernel, lam=0.1).fit(m=100, rng=seed)
            band = res.band(grid, norm_bound=bound)
            prior = ConstantKernel() * RBF(np.sqrt(0.5), "fixed") + WhiteKernel(0.1)
            process = GaussianProcessRegressor(prior).fit(x[:, None], y)
            mean, spread = process.predict(grid[:, None], return_std=True)
            half = 1.96 * np.sqrt(spread**2 - process.kernel_.k2.noise_level)
            ours.append(((band.lower <= truth) & (truth <= band.upper)).all())
            theirs.append(abs(mean - truth) <= half)
            widths.append([(band.upper - band.lower).median(), 2 * np.median(half)])
        width, peer_width = np.median(widths, axis=0)
        rates = np.mean(ours), width, np.all(theirs, axis=1).mean(), np.mean(theirs, axis=0).min()
        print(
            f"| {name} | " + " | ".join(f"{v:.2f}" for v in (*rates, peer_width)) + " |", flush=True
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.AssumptionWarning)
    coverage()
    power()
    bands()
