"""The caller's variables that a formula may use, and how they are kept with a fit."""

import copy
import sys
from collections import ChainMap
from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from dfconf._checks import check_integer
from dfconf._typing import State
from dfconf.exceptions import InputError


def caller_namespace(eval_env: Any) -> Mapping[str, Any]:
    """Resolve ``eval_env``: a mapping, a patsy ``EvalEnvironment``, or a number of frames.

    Frames count from the nearest caller outside dfconf, which is what ``None`` means.
    """
    if isinstance(eval_env, Mapping):
        return eval_env
    if hasattr(eval_env, "namespace"):
        return eval_env.namespace
    depth = 0 if eval_env is None else check_integer("eval_env", eval_env, -1)
    if depth == -1:
        return {}
    frame = sys._getframe()  # noqa: SLF001
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("dfconf."):
        frame = frame.f_back
    for _ in range(depth):
        frame = frame.f_back or frame
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def is_plain(value: Any) -> bool:
    """Whether a value is data, as opposed to code or an arbitrary object."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    if isinstance(value, dict):
        return all(map(is_plain, [*value, *value.values()]))
    containers = np.ndarray | pd.Series | pd.Index
    return isinstance(value, containers) or pd.api.types.is_scalar(value)


def snapshot(value: Any) -> Any:
    """Data is copied, so that later edits do not reach the fit."""
    return copy.deepcopy(value) if is_plain(value) else value


def variables_to_state(variables: Mapping[str, Any]) -> State:
    """Data and module names. Functions are code, and are looked up again at load."""
    modules = {k: v.__name__ for k, v in variables.items() if isinstance(v, ModuleType)}
    values = {k: v for k, v in variables.items() if is_plain(v)}
    code = [name for name in variables if name not in modules and name not in values]
    return {"values": values, "modules": modules, "code": code}


def variables_from_state(state: State) -> dict[str, Any]:
    try:
        return {**state["values"], **{k: import_module(v) for k, v in state["modules"].items()}}
    except ImportError as error:
        raise InputError(
            f"The saved formula uses a module that cannot be imported here ({error}). Install it."
        ) from error
