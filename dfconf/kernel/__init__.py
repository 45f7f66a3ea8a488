"""Confidence sets for kernel methods, by perturbed gradients (Csáji and Kis, 2019)."""

from dfconf.kernel.model import (
    SVR,
    KernelLasso,
    KernelRidge,
    PerturbedGradient,
    kernel_lasso,
    kernel_ridge,
    svr,
)
from dfconf.kernel.results import KernelResults

__all__ = [
    "SVR",
    "KernelLasso",
    "KernelResults",
    "KernelRidge",
    "PerturbedGradient",
    "kernel_lasso",
    "kernel_ridge",
    "svr",
]
