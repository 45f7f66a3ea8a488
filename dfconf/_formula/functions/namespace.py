"""The functions that a formula can use without an import."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np
import patsy
import patsy.builtins

from dfconf._formula.functions import categories, r_functions
from dfconf._formula.functions.indicators import indicators
from dfconf._formula.functions.kernel_basis import kernel_basis
from dfconf._typing import FloatArray, State


def identity(value: Any) -> Any:
    return value


def moments_of(values: FloatArray) -> State:
    """What `standardize` learns. Unlike a standard deviation, these merge across partitions."""
    mean = values.mean(axis=0) if len(values) else np.zeros(values.shape[1:])
    return {"count": len(values), "mean": mean, "squares": np.square(values - mean).sum(axis=0)}


def center(moments: State, x: Any) -> Any:
    return x - moments["mean"]


def standardize(
    moments: State,
    x: Any,
    center: bool = True,
    rescale: bool = True,
    ddof: int = 0,
    scale: bool = True,
) -> Any:
    if not {center, rescale, scale} <= {True, False}:
        raise ValueError("center and scale are True or False. For your own, write I((x - 5) / 2)")
    spread = np.sqrt(moments["squares"] / (moments["count"] - ddof)) if rescale and scale else 1.0
    return _divided(x - moments["mean"] if center else x, spread)


def scale(
    moments: State,
    x: Any,
    center: Any = True,
    scale: Any = True,
    ddof: int = 1,
    rescale: bool = True,
) -> Any:
    """R's, which divides by the root mean square about the centre that it uses, even zero."""
    middle = moments["mean"] if center is True else np.asarray(center, dtype=float)
    spread = 1.0 if scale is False or not rescale else np.asarray(scale, dtype=float)
    if scale is True and rescale:
        squares = moments["squares"] + moments["count"] * (moments["mean"] - middle) ** 2
        spread = np.sqrt(squares / (moments["count"] - ddof))
    return _divided(x - middle, spread)


def _divided(x: Any, spread: Any) -> Any:
    if np.any(spread == 0):
        raise ValueError("a constant column cannot be standardized")
    return x / spread


# These two mean the same whatever else bears their names.
RESERVED: dict[str, Any] = {"C": categories.categorical, "I": identity}

_NUMPY = ("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "ceil")
_TRIGONOMETRY = ("sin", "cos", "tan", "tanh", "pi")
_PYTHON = ("bool", "dict", "float", "int", "len", "list", "max", "min", "range", "round", "str")

FUNCTIONS: dict[str, Any] = {
    **{name: getattr(builtins, name) for name in (*_PYTHON, "sorted", "sum", "tuple")},
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__},
    **{name: getattr(np, name) for name in _NUMPY + _TRIGONOMETRY},
    **r_functions.CONSTANTS,
    **RESERVED,
    "np": np,
    "factor": categories.factor,
    "center": center,
    "standardize": standardize,
    "scale": scale,
    "kernel_basis": kernel_basis,
}

# These only say how a column is to be coded.
DECLARING = (
    identity, categories.categorical, categories.factor, categories.ordered, categories.relevel,
    categories.as_character, categories.interaction, indicators,
)  # fmt: skip

# patsy's own versions, which a user may have imported, learn NaN from one missing value. Python's
# functions are given those of R's arguments that they lack.
REPLACED = (
    (patsy.center, center), (patsy.standardize, standardize), (np.log, r_functions.log),
    (list, r_functions.list_of), (round, r_functions.rounded), (range, r_functions.range_of),
    (max, r_functions.largest), (min, r_functions.least), (sum, r_functions.total),
)  # fmt: skip
