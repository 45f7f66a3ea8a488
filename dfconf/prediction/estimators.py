"""A user's estimator: copied before use, checked after, and saved as a description."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from importlib import import_module
from typing import Any, Protocol

import numpy as np
import pandas as pd

from dfconf._checks import float_array
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError


class Estimator(Protocol):
    """As in scikit-learn. Unless it comes fitted, it needs ``fit(X, y)`` too."""

    def predict(self, X: Any, /) -> Any: ...


def checked_copy(name: str, estimator: Any, *, fitted: bool = False) -> Any:
    """A private copy, so that neither we nor the user can change the other's."""
    if isinstance(estimator, type):
        raise InputError(f"{name} must be an object, not a class: write {estimator.__name__}().")
    for method in ("predict",) if fitted else ("fit", "predict"):
        if not callable(getattr(estimator, method, None)):
            raise InputError(
                f"{name} needs the methods fit(X, y) and predict(X), but "
                f"{type(estimator).__name__} has no {method}."
            )
    try:
        # A clone forgets any earlier fit, which a warm start would leak into the scores.
        if not fitted and hasattr(estimator, "__sklearn_clone__"):
            return estimator.__sklearn_clone__()
        return copy.deepcopy(estimator)
    except TypeError as error:
        raise InputError(f"{name} cannot be copied, so it cannot be used: {error}.") from error


def refuse_classifier(name: str, estimator: Any) -> None:
    """The distance from a predicted label is no residual, and says nothing of its certainty."""
    for part in estimator if isinstance(estimator, tuple | list) else [estimator]:
        if not isinstance(part, type) and _is_classifier(part):
            raise InputError(
                f"{name} is a classifier ({name_of(part)}): it predicts labels, and an interval "
                "around a label means nothing. Use a regressor for a numeric response."
            )


def _is_classifier(estimator: Any) -> bool:
    try:
        return estimator.__sklearn_tags__().estimator_type == "classifier"
    except AttributeError:
        declared = getattr(estimator, "_estimator_type", None) == "classifier"
        return declared or hasattr(estimator, "predict_proba") or hasattr(estimator, "classes_")


@dataclass(frozen=True, eq=False)
class Fitted:
    """An estimator that reads some ``columns`` of the design, and gives ``width`` for each row."""

    name: str
    estimator: Any
    columns: IntArray
    width: int = 1
    labels: list[str] | None = None

    @classmethod
    def of(
        cls,
        name: str,
        template: Any,
        exog: FloatArray,
        endog: FloatArray,
        columns: IntArray,
        seed: int,
        width: int = 1,
    ) -> Fitted:
        estimator = checked_copy(name, template)
        if hasattr(estimator, "get_params") and hasattr(estimator, "set_params"):
            unset = [
                key
                for key, value in estimator.get_params().items()
                if key.rpartition("__")[2] == "random_state" and value is None
            ]
            estimator.set_params(**dict.fromkeys(unset, seed % 2**31))
        returned = estimator.fit(exog[:, columns], endog.copy())
        return cls(name, returned if hasattr(returned, "predict") else estimator, columns, width)

    def predict(self, exog: FloatArray) -> FloatArray:
        shape = (len(exog),) if self.width == 1 else (len(exog), self.width)
        if not len(exog):
            return np.empty(shape)
        inputs: Any = exog[:, self.columns]
        if self.labels is not None:
            inputs = pd.DataFrame(inputs, columns=self.labels)
        described = f"{self.name} ({type(self.estimator).__name__})"
        raw = self.estimator.predict(inputs)
        values = np.array(float_array(f"What {described} predicts", raw, finite=False))
        if values.shape not in (shape, (*shape, 1)):
            advice = (
                ' score="quantile" takes estimator=(lower, upper), or one estimator that predicts '
                "both quantiles as two columns."
            )
            raise InputError(
                f"{described} predicted the shape {values.shape} for {len(exog)} rows, where "
                f"{shape} is needed.{advice * (self.width == 2)}"
            )
        if not (finite := np.isfinite(values).reshape(len(exog), -1).all(axis=1)).all():
            raise InputError(
                f"{described} predicted NaN or infinity for {(~finite).sum()} of {len(exog)} rows."
            )
        return values.reshape(shape)


class _IsCode(Exception):
    pass


def to_state(estimator: Any, *, fitted: bool = False) -> Any:
    """The class and parameters of a library's estimator. Anything else is only named."""
    if estimator is None:
        return None
    try:
        if not fitted:
            return {"recipe": _describe(estimator)}
    except _IsCode:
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


def name_of(estimator: Any) -> str:
    if isinstance(estimator, tuple | list):
        return " and ".join(map(name_of, estimator))
    return type(estimator).__name__


def _describe(value: Any) -> tuple[Any, ...]:
    import joblib

    if value is None or isinstance(value, bool | int | float | str | np.number | np.bool_):
        return ("value", value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return ("value", value)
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
            return ("object", (module, name, _describe(value.get_params(deep=False))))
    raise _IsCode


def _build(recipe: tuple[Any, ...]) -> Any:
    kind, content = recipe
    if kind == "value":
        return content
    if kind != "object":
        return {"list": list, "tuple": tuple, "dict": dict}[kind](map(_build, content))
    module, name, parameters = content
    try:
        found: Any = reduce(getattr, name.split("."), import_module(module))
        if not (isinstance(found, type) and hasattr(found, "get_params")):
            raise TypeError("it is not an estimator")
        options = _build(parameters)
        # A pipeline would unpickle its steps from this cache, which changes no result.
        if isinstance(options.get("memory"), str):
            options["memory"] = None
        return found(**options)
    except (ImportError, AttributeError, TypeError) as error:
        raise InputError(
            f"The fit used {module}.{name}, which cannot be made here: {error}. Install the "
            "version of its library that made the fit."
        ) from error
