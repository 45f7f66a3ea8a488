"""The functions that a formula can use without an import."""

from __future__ import annotations

import builtins
from dataclasses import dataclass
from typing import Any

import numpy as np
import patsy
import patsy.builtins

from dfconf._formula.kernel_basis import kernel_basis
from dfconf._typing import FloatArray, State


@dataclass(frozen=True, eq=False)
class Categories:
    """What ``C(data, contrast, levels)`` returns."""

    data: Any
    contrast: Any = None
    levels: Any = None


def identity(value: Any) -> Any:
    return value


def moments_of(values: FloatArray) -> State:
    """What `standardize` learns. Unlike a standard deviation, these merge across partitions."""
    mean = values.mean(axis=0) if len(values) else np.zeros(values.shape[1:])
    return {"count": len(values), "mean": mean, "squares": np.square(values - mean).sum(axis=0)}


def center(moments: State, x: Any) -> Any:
    return x - moments["mean"]


def standardize(
    moments: State, x: Any, center: bool = True, rescale: bool = True, ddof: int = 0
) -> Any:
    spread = np.sqrt(moments["squares"] / (moments["count"] - ddof)) if rescale else 1.0
    if np.any(spread == 0):
        raise ValueError("a constant column cannot be standardized")
    return (x - moments["mean"] if center else x) / spread


# These two mean the same whatever else bears their names.
RESERVED: dict[str, Any] = {"C": Categories, "I": identity}

_NUMPY = ("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "ceil")
_TRIGONOMETRY = ("sin", "cos", "tan", "tanh", "pi")
_PYTHON = ("bool", "dict", "float", "int", "len", "list", "max", "min", "range", "round", "str")

FUNCTIONS: dict[str, Any] = {
    **{name: getattr(builtins, name) for name in (*_PYTHON, "sorted", "sum", "tuple")},
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__},
    **{name: getattr(np, name) for name in _NUMPY + _TRIGONOMETRY},
    **RESERVED,
    "np": np,
    "factor": Categories,
    "center": center,
    "standardize": standardize,
    "scale": standardize,
    "kernel_basis": kernel_basis,
}

# patsy's own versions, which a user may have imported, learn NaN from one missing value.
REPLACED = ((patsy.center, center), (patsy.standardize, standardize))
