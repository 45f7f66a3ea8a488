"""Confidence sets for kernel methods, by perturbed gradients (Csáji and Kis, 2019)."""

from dfconf.rkhs.classifier import LSSVC, LSSVCResults, ls_svc
from dfconf.rkhs.model import (
    SVR,
    KernelLasso,
    KernelRidge,
    PerturbedGradient,
    kernel_lasso,
    kernel_ridge,
    svr,
)
from dfconf.rkhs.results import KernelResults

SAVED_KINDS = (KernelResults, LSSVCResults)

__all__ = [
    "LSSVC",
    "SVR",
    "KernelLasso",
    "KernelResults",
    "KernelRidge",
    "LSSVCResults",
    "PerturbedGradient",
    "kernel_lasso",
    "kernel_ridge",
    "ls_svc",
    "svr",
]
