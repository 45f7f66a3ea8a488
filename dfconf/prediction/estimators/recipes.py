"""A library's estimator as its class and settings, which a file can hold without a pickle."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from dfconf._storage import Part
from dfconf.exceptions import InputError
from dfconf.prediction.estimators.wrappers import name_of

_TYPES = {
    t.__name__: t for t in (bool, int, float, str, object, np.number, np.integer, np.floating)
}


class _IsCode(Exception):
    pass


def to_state(estimator: Any, *, fitted: bool = False) -> Any:
    """The class and parameters of a library's estimator. Anything else is only named."""
    if estimator is None:
        return None
    try:
        if not fitted:
            _build(recipe := _describe(estimator))
            return {"recipe": recipe}
    except (_IsCode, InputError):
        pass
    return {"code": name_of(estimator)}


def from_state(state: Any, name: str, namespace: Mapping[str, Any]) -> Any:
    if state is None:
        return None
    if "recipe" in state:
        return _build(state["recipe"])
    if name_of(namespace.get(name)) != state["code"]:
        raise InputError(
            f"The fit used {state['code']} as its {name}, which is not saved with it. Pass it "
            f"again: dfconf.load(path, eval_env={{{name!r}: ...}})."
        )
    return namespace[name]


def saved_estimator(role: str) -> Part:
    """For a pair: the estimator, and whether it came fitted, in which case it is only named."""
    return Part(
        lambda pair: to_state(pair[0], fitted=pair[1]),
        lambda saved, context: from_state(saved, role, context.namespace),
    )


def _describe(value: Any) -> tuple[Any, ...]:
    import joblib

    if value is None or isinstance(value, bool | int | float | str | np.number | np.bool_):
        return ("value", value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return ("value", value)
    # What encoders and a ColumnTransformer are given: types of numbers, and choices of columns.
    if isinstance(value, type) and value in _TYPES.values():
        return ("type", value.__name__)
    if isinstance(value, type) and issubclass(value, np.number) and value in np.sctypeDict.values():
        return ("dtype", np.dtype(value).name)
    if type(value).__name__ == "make_column_selector":
        return ("selector", _describe(vars(value)))
    if isinstance(value, pd.Index):
        return _describe(value.tolist())
    if isinstance(value, slice):
        return ("slice", _describe([value.start, value.stop, value.step]))
    if isinstance(value, joblib.Memory):
        return ("value", None)
    if type(value) in (list, tuple):
        return (type(value).__name__, [_describe(item) for item in value])
    if type(value) is dict:
        return ("dict", [_describe(pair) for pair in value.items()])
    # Only a clone is sure to be determined by its class and parameters.
    if not isinstance(value, type) and hasattr(value, "get_params"):
        module, name = type(value).__module__, type(value).__qualname__
        clonable = hasattr(value, "__sklearn_clone__") or not hasattr(value, "fit")
        if clonable and module != "__main__" and "<" not in name and "Frozen" not in name:
            parameters = value.get_params(deep=False)
            made = ("object", (module, name, _describe(parameters)))
            # What was set after the constructor, as by set_output.
            usual = vars(_made(module, name, parameters))
            added = {key: held for key, held in vars(value).items() if key not in usual}
            return ("amended", (made, _describe(added))) if added else made
    raise _IsCode


def _build(recipe: tuple[Any, ...]) -> Any:
    kind, content = recipe
    if kind == "value":
        return content
    if kind == "dtype":
        return np.dtype(content).type
    if kind == "type":
        return _TYPES[content]
    if kind == "selector":
        return import_module("sklearn.compose").make_column_selector(**_build(content))
    if kind == "slice":
        return slice(*_build(content))
    if kind == "amended":
        estimator, added = map(_build, content)
        vars(estimator).update(added)
        return estimator
    if kind != "object":
        return {"list": list, "tuple": tuple, "dict": dict}[kind](map(_build, content))
    module, name, parameters = content
    return _made(module, name, _build(parameters))


def _made(module: str, name: str, options: dict[str, Any]) -> Any:
    try:
        found: Any = reduce(getattr, name.split("."), import_module(module))
        if not (isinstance(found, type) and hasattr(found, "get_params")):
            raise TypeError("it is not an estimator")
        # A pipeline would unpickle its steps from this cache, which changes no result.
        if isinstance(options.get("memory"), str):
            options = options | {"memory": None}
        return found(**options)
    except (ImportError, AttributeError, TypeError) as error:
        raise InputError(
            f"The fit used {module}.{name}, which cannot be made here: {error}. Install the "
            "version of its library that made the fit, or pass the estimator in eval_env."
        ) from error
