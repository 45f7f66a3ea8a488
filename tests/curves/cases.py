import numpy as np

import dfconf as dc


def ridge_gradient(coef, residuals, K):
    return (residuals - coef) @ K


def ridge_solution(K, y):
    return np.linalg.solve(K + np.eye(len(y)), y)


CASES = {
    "kernel_ridge": (dc.kernel_ridge, "y ~ x", {}),
    "kernel_lasso": (dc.kernel_lasso, "noise ~ x", {"noise": "exchangeable"}),
    "svr": (dc.svr, "y ~ x", {}),
    "kernel_ridge untuned": (
        dc.kernel_ridge,
        "y ~ x",
        {"kernel": dc.kernels.Laplacian(), "lam": 0.1},
    ),
    "gradient": (
        dc.PerturbedGradient.from_formula,
        "noise ~ x",
        {"gradient": ridge_gradient, "solve": ridge_solution},
    ),
}
OFFERS = dict.fromkeys(CASES, "predict rank params")
