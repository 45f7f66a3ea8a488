"""A user's estimator: copied before use, checked after, and saved as a description."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from importlib import import_module
from typing import Any, Protocol

import numpy as np
import pandas as pd

from dfconf._checks import float_array
from dfconf._storage import Part
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import AssumptionWarning, InputError, InputWarning, warn
from dfconf.prediction.raw import Inputs, RawRows

_ENCODED = (
    "It was given the formula's encoded columns, all numbers. If it picks columns by name, as a "
    "ColumnTransformer does, or encodes them itself, pass encode=False."
)
_RAW = (
    "With encode=False it gets the columns as they are, with their text and missing values. Put an "
    "encoder and an imputer in a Pipeline, or leave the encoding to the formula."
)
_WRAPPERS = {
    "BaseSearchCV": "estimator",
    "CalibratedClassifierCV": "estimator",
    "TransformedTargetRegressor": "regressor",
}


class EstimatorError(InputError):
    """A user's estimator raised the error that is this one's ``__cause__``."""


class Estimator(Protocol):
    """As in scikit-learn. Unless it comes fitted, it needs ``fit(X, y)`` too."""

    def predict(self, X: Any, /) -> Any: ...


class Classifier(Protocol):
    """As in scikit-learn: after ``fit(X, y)``, its ``classes_`` names the columns."""

    def predict_proba(self, X: Any, /) -> Any: ...


def checked_copy(
    name: str, estimator: Any, *, fitted: bool = False, predicts: str = "predict"
) -> Any:
    """A private copy, so that neither we nor the user can change the other's."""
    if isinstance(estimator, type):
        raise InputError(f"{name} must be an object, not a class: write {estimator.__name__}().")
    for method in (predicts,) if fitted else ("fit", predicts):
        if not callable(getattr(estimator, method, None)):
            raise InputError(
                f"{name} needs the methods fit(X, y) and {predicts}(X), but "
                f"{type(estimator).__name__} has no {method}."
            )
    return _copy_of(name, estimator, fitted)


def _copy_of(name: str, estimator: Any, fitted: bool) -> Any:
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
                "around a label means nothing. Use a regressor for a numeric response, or "
                "dfconf.conformal_classes for labels."
            )


def warn_if_frozen(estimator: Any, prefit: bool) -> None:
    """Its ``fit`` does nothing, so a split would not keep the rows that calibrate from it."""
    parts = estimator if isinstance(estimator, tuple | list) else [estimator]
    if not prefit and any(name_of(_innermost(part, -1)) == "FrozenEstimator" for part in parts):
        warn(
            "A FrozenEstimator is not refitted, so the guarantee holds only if it was fitted on "
            "other rows. If it was, pass prefit=True, and all of these will calibrate.",
            AssumptionWarning,
        )


def _is_classifier(estimator: Any) -> bool:
    try:
        return estimator.__sklearn_tags__().estimator_type == "classifier"
    except AttributeError:
        declared = getattr(estimator, "_estimator_type", None) == "classifier"
        return declared or hasattr(estimator, "predict_proba") or hasattr(estimator, "classes_")


def _innermost(estimator: Any, step: int) -> Any:
    """What gets X as it is given, if ``step`` is 0, or the labels, if it is -1."""
    for base in type(estimator).__mro__:
        if base.__name__ == "Pipeline" and getattr(estimator, "steps", None):
            return _innermost(estimator.steps[step][1], step)
        if base.__name__ in _WRAPPERS:
            return _innermost(getattr(estimator, _WRAPPERS[base.__name__], None), step)
    return estimator


def library_of(estimator: Any, step: int = 0) -> str:
    """The boosting library whose conventions hold at this ``step`` of an estimator, if any."""
    for base in type(_innermost(estimator, step)).__mro__:
        if (root := base.__module__.partition(".")[0]) in ("lightgbm", "xgboost"):
            return root
        if base.__name__ == "BaseHistGradientBoosting":
            return "sklearn"
    return ""


@dataclass(frozen=True, eq=False)
class Fitted:
    """An estimator that reads some ``columns`` of the design, and gives ``width`` for each row.

    With ``labels`` it reads them as a frame. The raw columns in ``levels`` reach it as categories.
    """

    name: str
    estimator: Any
    columns: IntArray
    width: int = 1
    labels: list[str] | None = None
    levels: dict[str, pd.CategoricalDtype] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        name: str,
        template: Any,
        exog: Inputs,
        endog: np.ndarray,
        columns: IntArray,
        seed: int,
        width: int = 1,
    ) -> Fitted:
        estimator = _copy_of(name, template, False)
        if hasattr(estimator, "get_params") and hasattr(estimator, "set_params"):
            unset = [
                key
                for key, value in estimator.get_params().items()
                if key.rpartition("__")[2] == "random_state" and value is None
            ]
            estimator.set_params(**dict.fromkeys(unset, seed % 2**31))
        fitted = cls(name, estimator, columns, width)
        if isinstance(exog, RawRows) and isinstance(exog.table, pd.DataFrame):
            # Boosting libraries refuse text, and take the same labels as pandas categories.
            levels = _text_levels(exog.table) if library_of(estimator) else {}
            if levels and library_of(estimator) == "xgboost":
                _innermost(estimator, 0).set_params(enable_categorical=True)
            fitted = replace(fitted, labels=list(exog.table.columns), levels=levels)
        returned = fitted.call("fit", exog, endog.copy())
        predicts = hasattr(returned, "predict") or hasattr(returned, "predict_proba")
        return replace(fitted, estimator=returned) if predicts else fitted

    @property
    def described(self) -> str:
        return f"{self.name} ({type(self.estimator).__name__})"

    def call(self, method: str, exog: Inputs, *more: Any) -> Any:
        work, inputs = getattr(self.estimator, method), self._inputs(exog)
        try:
            if method != "fit" and isinstance(inputs, np.ndarray):
                # Copying would take as long as a linear model does, and few write into their input.
                (view := inputs.view()).setflags(write=False)
                with suppress(ValueError, TypeError):
                    return work(view)
            own = inputs if isinstance(inputs, pd.DataFrame) else copy.deepcopy(inputs)
            return work(own, *more)
        except (MemoryError, Warning):
            raise
        except Exception as error:
            raise EstimatorError(
                f"The {self.described} failed in {method}, with {type(error).__name__}: "
                f"{str(error).rstrip('. ')}. {_RAW if isinstance(exog, RawRows) else _ENCODED}"
            ) from error

    def _inputs(self, exog: Inputs) -> Any:
        """A frame is a copy; an array may be ours."""
        table = exog.table if isinstance(exog, RawRows) else exog
        if not isinstance(table, pd.DataFrame) and table is not exog:
            return table
        whole = np.array_equal(self.columns, np.arange(table.shape[1]))
        if table is exog:
            inputs = exog if whole else exog[:, self.columns]
            return (
                inputs
                if self.labels is None
                else pd.DataFrame(inputs, columns=self.labels, copy=True)
            )
        if self.labels is None:
            return table.iloc[:, self.columns].to_numpy()
        frame = table.copy() if whole else table.take(self.columns, axis=1)
        for name, dtype in self.levels.items():
            # An unseen label counts as missing, as these libraries have it.
            codes = dtype.categories.get_indexer(frame[name].astype(object))
            frame[name] = pd.Categorical.from_codes(codes, dtype=dtype)
        frame.columns = pd.Index(self.labels)
        return frame

    def predict(self, exog: Inputs) -> FloatArray:
        shape = (len(exog),) if self.width == 1 else (len(exog), self.width)
        if not len(exog):
            return np.empty(shape)
        described, raw = self.described, self.call("predict", exog)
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
        if not np.isfinite(values).all():
            finite = np.isfinite(values).reshape(len(exog), -1).all(axis=1)
            raise InputError(
                f"{described} predicted NaN or infinity for {(~finite).sum()} of {len(exog)} rows."
            )
        return values.reshape(shape)


def _text_levels(frame: pd.DataFrame) -> dict[str, pd.CategoricalDtype]:
    text = (column for _, column in frame.items() if column.dtype.kind in "OU")
    return {c.name: c.astype("category").cat.remove_unused_categories().dtype for c in text}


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


def saved_estimator(role: str) -> Part:
    """For a pair: the estimator, and whether it came fitted, in which case it is only named."""
    return Part(
        lambda pair: to_state(pair[0], fitted=pair[1]),
        lambda saved, context: from_state(saved, role, context.namespace),
    )


def warn_of_changed_fit(model: str, answers: str) -> None:
    warn(
        f"Refitting {model} did not repeat the saved scores, so the {answers} differ from those "
        "before saving. The model or its library has changed, or it draws random numbers without a "
        "seed.",
        InputWarning,
    )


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
            return ("object", (module, name, _describe(value.get_params(deep=False))))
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
