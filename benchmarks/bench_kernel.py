"""Kernel ridge against cvxpy and the dense NumPy formula."""

import cvxpy as cp
import numpy as np
from timing import Row, best_times, peak_megabytes, show

import dfconf as dc
from dfconf.ranks import Draws

KERNEL, LAM, M, BOUND = dc.kernels.Gaussian(1.0), 0.1, 100, 3.0


def sample(n):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, n)
    return np.sin(2 * x) + rng.laplace(0, 0.2, n), x


def fit(y, x, m=M):
    return dc.KernelRidge(y, x, kernel=KERNEL, lam=LAM).fit(m=m, rng=0)


def cvxpy_band(y, x, grid):
    """One compiled problem for each perturbation, on the same low-rank factor."""
    low = dc.kernels.low_rank_factor(KERNEL, x[:, None], max_rank=len(x))
    F, r, features = low.factor, low.rank, low.features(grid[:, None])
    outside = np.sqrt(np.maximum(1 - np.square(features).sum(axis=1), 0))
    features = np.column_stack([features, outside])
    hessian = F.T @ F + 2 * LAM * np.eye(r)
    P, w, direction, ends = np.linalg.inv(hessian), cp.Variable(r + 1), cp.Parameter(r + 1), []
    for signs in Draws(0).signs(M, len(y))[1:]:
        H, g, g0 = F.T * signs @ F + 2 * LAM * np.eye(r), F.T * signs @ y, F.T @ y
        values, vectors = np.linalg.eigh(hessian - H @ P @ H)
        root = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T
        gap = cp.sum_squares(root @ w[:r]) - 2 * (g0 - H @ P @ g) @ w[:r]
        limits = [gap <= g @ P @ g - g0 @ P @ g0, cp.norm(w) <= BOUND]
        problem, row = cp.Problem(cp.Maximize(direction @ w), limits), []
        for direction.value in np.vstack([-features, features]):
            row.append(problem.solve(cp.CLARABEL))
        ends.append(row)
    return np.sort(ends, axis=0)[-M // 20].reshape(2, -1).T * [-1, 1]


def dense_ranks(y, x, coefs):
    K, signs = KERNEL(x), Draws(0).signs(M, len(y))
    # (K² + 2λK)^(-1/2) K, which is finite even where K is singular.
    values, vectors = np.linalg.eigh(K)
    values = np.maximum(values, 0)
    weight = vectors * np.sqrt(values / (values + 2 * LAM)) @ vectors.T
    squares = (np.square((signs * (y - K @ a) - 2 * LAM * a) @ weight).sum(axis=1) for a in coefs)
    return np.array([1 + (z[1:] < z[0]).sum() for z in squares])


def large():
    y, x = sample(100_000)
    res = fit(y, x, m=1000)
    return res.contains(res.params), res.band(np.linspace(0, 5, 50), norm_bound=BOUND)


def large_rough():
    X = np.random.default_rng(0).normal(size=(100_000, 8))
    res = dc.KernelRidge(np.sin(X[:, 0]), X).fit(rng=0)
    return res.contains(res.params), str(res.summary())


def run():
    (y, x), grid, found = sample(200), np.linspace(0, 5, 200), {}
    (ours,) = best_times(lambda: found.update(ours=fit(y, x).band(grid, norm_bound=BOUND)))
    (theirs,) = best_times(lambda: found.update(theirs=cvxpy_band(y, x, grid)), repeats=1)
    np.testing.assert_allclose(found["ours"], found["theirs"], atol=1e-4)
    yield Row("Fit and band at 200 points, n=200, m=100", "cvxpy", ours, theirs)

    y, x = sample(1000)
    coefs = fit(y, x).params.to_numpy() + np.random.default_rng(1).normal(0, 0.002, (1000, 1000))
    times = best_times(
        lambda: found.update(ours=fit(y, x).rank(coefs)),
        lambda: found.update(theirs=dense_ranks(y, x, coefs)),
        repeats=3,
    )
    np.testing.assert_array_equal(found["ours"], found["theirs"])
    yield Row("Fit and rank 1,000 candidates, n=1,000, m=100", "dense NumPy", *times)
    tasks = {"large": "one input, with a band", "large_rough": "8 inputs, tuned, rank 300"}
    for call, task in tasks.items():
        peak = peak_megabytes(f"from bench_kernel import *; {call}()")
        yield Row(f"Peak memory, n=100,000, m=1000, {task}", "", peak, None, "MB")


if __name__ == "__main__":
    show(run())
