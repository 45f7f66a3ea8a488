"""Older names of arguments, which keep working."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from dfconf._checks import check_number
from dfconf.exceptions import InputError

Function = TypeVar("Function", bound=Callable[..., Any])


def either(name: str, value: Any, old_name: str, old_value: Any) -> Any:
    if value is not None and old_value is not None:
        raise InputError(f"Give {name} or {old_name}, not both: they set the same thing.")
    return old_value if value is None else value


def half_ridge(ridge: float | None, lam: float, default: float) -> float:
    """``lam``, which goes with half the sum of squares where ``ridge`` goes with all of it."""
    if ridge is None:
        return lam
    return (
        check_number("ridge", either("ridge", ridge, "lam", None if lam == default else lam), 0) / 2
    )


def strata_or_groups(method: Function) -> Function:
    """Let ``groups=`` stand for ``strata=``."""

    @wraps(method)
    def accepting(*args: Any, groups: Any = None, strata: Any = None, **kwargs: Any) -> Any:
        return method(*args, strata=either("strata", strata, "groups", groups), **kwargs)

    listed = inspect.signature(method).parameters
    accepting.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [*listed.values(), listed["strata"].replace(name="groups")]
    )
    return accepting  # type: ignore[return-value]
