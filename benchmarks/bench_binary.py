"""A rank map against the dense NumPy formula, and memory at 20,000 rows."""

import gc

import numpy as np
from scipy.special import expit
from timing import Row, best_times, peak_megabytes, show

import dfconf as dc
from dfconf.ranks import Draws

KERNEL, M = dc.kernels.Gaussian(1.0), 100


def sample(n, inputs=1):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, n)
    return y, np.column_stack([np.ones(n), 2 * y[:, None] - 1 + rng.normal(size=(n, inputs))])


def ours(y, X, grid, statistic):
    return dc.Classification(y, X, statistic=statistic, kernel=KERNEL).fit(m=M, rng=0).rank(grid)


def dense(y, X, grid):
    K, uniforms, ranks = KERNEL(X), Draws(0).uniforms(1, M, len(y)), []
    for theta in grid:
        p = expit(X @ theta)
        errors = np.vstack([y, uniforms < p]) - p
        values = (errors @ K * errors).sum(axis=1)
        ranks.append(1 + (values[1:] < values[0]).sum())
    return np.array(ranks)


def large():
    y, X = sample(20_000, inputs=5)
    for statistic in ("score", "discrepancy", "neighbors", "embedding"):
        res = dc.Classification(y, X, statistic=statistic).fit(rng=0)
        res.rank(res.params.to_numpy() + 0.01 * np.eye(6))
        # The results and their region refer to each other, so only the collector frees them.
        del res
        gc.collect()


def run():
    (y, X), found = sample(500), {}
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, 100), np.linspace(1, 3, 100)), -1).reshape(-1, 2)
    third, second, peer = best_times(
        lambda: found.update(ours=ours(y, X, grid, "discrepancy")),
        lambda: ours(y, X, grid, "embedding"),
        lambda: found.update(theirs=dense(y, X, grid)),
        repeats=3,
    )
    np.testing.assert_allclose(found["ours"], found["theirs"], atol=1)
    task = "Fit and 100 × 100 rank map, n=500, m=100"
    yield Row(f"{task}, discrepancy", "dense NumPy", third, peer)
    yield Row(f"{task}, embedding", "discrepancy", second, third)
    peak = peak_megabytes("from bench_binary import *; large()")
    yield Row("Peak memory, n=20,000, m=1000, each statistic", "", peak, None, "MB")


if __name__ == "__main__":
    show(run())
