"""Positive semi-definite kernels. Any callable ``(X, Y) -> Gram matrix`` works in their place."""

from dfconf.kernels.base import Kernel
from dfconf.kernels.factor import LowRank as LowRank
from dfconf.kernels.factor import low_rank_factor as low_rank_factor
from dfconf.kernels.named import (
    Exponential,
    Gaussian,
    Laplacian,
    Linear,
    Poisson,
    Polynomial,
    RationalQuadratic,
)
from dfconf.kernels.options import describe as describe
from dfconf.kernels.options import from_state as from_state
from dfconf.kernels.options import resolve as resolve
from dfconf.kernels.options import to_state as to_state

__all__ = [
    "Exponential",
    "Gaussian",
    "Kernel",
    "Laplacian",
    "Linear",
    "Poisson",
    "Polynomial",
    "RationalQuadratic",
]
