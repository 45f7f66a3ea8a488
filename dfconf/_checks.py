"""Checks of options and arrays, with messages that say what came and what was expected."""

import math
from collections.abc import Collection, Iterable
from fractions import Fraction
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from dfconf._typing import FloatArray
from dfconf.exceptions import InputError, InputWarning, warn


def listing(values: Iterable[object], limit: int = 6) -> str:
    """The first few values, quoted, for a message."""
    head = list(islice(values, limit + 1))
    shown = [repr(v.item() if isinstance(v, np.generic) else v) for v in head[:limit]]
    return ", ".join(shown) + (", ..." if len(head) > limit else "")


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listing(choices, 20)}; got {value!r}.")
    return value


def check_integer(name: str, value: object, low: int = 1, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be an integer; got {value!r}.")
    number = int(value)
    if not low <= number <= high:
        allowed = f"at least {low}" if high == math.inf else f"between {low} and {high:,}"
        raise InputError(f"{name} must be {allowed}; got {number:,}.")
    return number


def check_number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    strict: bool = False,
) -> float:
    """A finite number in [low, high], or in (low, high) when ``strict``."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number; got {value!r}.")
    number = float(value)
    if not (low < number < high if strict else low <= number <= high):
        above, below = ("greater than", "less than") if strict else ("at least", "at most")
        limits = [f"{word} {x:g}" for word, x in ((above, low), (below, high)) if math.isfinite(x)]
        raise InputError(f"{name} must be {' and '.join(limits)}; got {number:g}.")
    return number


def exact_fraction(value: float) -> Fraction:
    """The ratio that was meant: 1 - 0.9 is 1/10, although the float lies just below it."""
    simple = Fraction(value).limit_denominator(10**9)
    return simple if math.isclose(simple, value, rel_tol=1e-9) else Fraction(value)


def check_alpha(alpha: object) -> Fraction:
    """An error probability, as an exact fraction."""
    # A float32 prints as the decimal that was typed, but does not convert to it.
    number = check_number("alpha", float(str(alpha)) if isinstance(alpha, np.floating) else alpha)
    if not 0 < number < 1:
        raise InputError(
            f"alpha must lie strictly between 0 and 1; got {number:g}. It is the error "
            "probability: alpha=0.05 gives 95% confidence."
        )
    if number > 0.5:
        warn(
            f"alpha={number:g} asks for {1 - number:.3g} confidence. For {number:g} confidence, "
            f"pass alpha={1 - number:.3g}.",
            InputWarning,
        )
    return exact_fraction(number)


def float_array(name: str, values: Any, *, finite: bool = True) -> FloatArray:
    """Real numbers as a float64 array, which may share memory with ``values``."""
    try:
        raw = np.ma.filled(values.astype(float), np.nan) if np.ma.isMA(values) else values
        raw = np.asarray(raw)
        if raw.dtype.kind not in "biufO":
            raise TypeError(f"got values of type {raw.dtype}")
        array = raw.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}.") from None
    if finite and not np.isfinite(array).all():
        raise InputError(f"{name} has NaN or infinite values.")
    return array


def float_matrix(name: str, values: Any, *, finite: bool = True) -> FloatArray:
    """As `float_array`, with two dimensions. A vector becomes one column."""
    array = np.atleast_1d(float_array(name, values, finite=finite))
    if array.ndim > 2:
        raise InputError(f"{name} must have one or two dimensions; got the shape {array.shape}.")
    return array[:, None] if array.ndim == 1 else array


def number_or_array(values: FloatArray) -> Any:
    return values if np.ndim(values) else float(values)


def check_size(what: str, size: float, limit: float, remedy: str) -> None:
    """Refuse a request past a stated limit, before anything is allocated."""
    if size > limit:
        raise InputError(f"{what} is {size:,.0f}, above the limit of {limit:,.0f}. {remedy}")
