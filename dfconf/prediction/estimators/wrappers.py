"""A user's estimator: copied and seeded before use, and checked after."""

from __future__ import annotations

import copy
import operator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from dfconf._checks import float_array
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import AssumptionWarning, InputError, warn
from dfconf.prediction.estimators.raw import Inputs, RawRows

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


def offers(estimator: Any, method: str, fitted: bool) -> bool:
    """Some estimators, such as a stack, show a method of their class only once they are fitted."""
    owners = (estimator,) if fitted else (estimator, type(estimator))
    return any(callable(getattr(owner, method, None)) for owner in owners)


def checked_copy(
    name: str, estimator: Any, *, fitted: bool = False, predicts: str = "predict"
) -> Any:
    """A private copy, so that neither we nor the user can change the other's."""
    if isinstance(estimator, type):
        raise InputError(f"{name} must be an object, not a class: write {estimator.__name__}().")
    for method in (predicts,) if fitted else ("fit", predicts):
        if not offers(estimator, method, fitted):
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


def _seeded(value: Any, seed: int) -> Any:
    """With a seed for each unset ``random_state``, also in splitters and grids. Nothing is changed
    in place, and what needs no seed comes back itself.
    """
    if type(value) in (list, tuple):
        items = [_seeded(item, seed) for item in value]
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    if type(value) is dict:
        changed = _new_settings(value, seed)
        return value | changed if changed else value
    if isinstance(value, type):
        return value
    if hasattr(value, "get_params") and hasattr(value, "set_params"):
        if changed := _new_settings(_own_parameters(value), seed):
            (value := copy.copy(value)).set_params(**changed)
    elif getattr(value, "__dict__", {}).get("random_state", seed) is None:
        (value := copy.copy(value)).random_state = seed
    return value


def _own_parameters(estimator: Any) -> dict[str, Any]:
    try:
        return estimator.get_params(deep=False)
    except TypeError:
        return estimator.get_params()


def _new_settings(settings: dict[Any, Any], seed: int) -> dict[Any, Any]:
    changed = {}
    for key, value in settings.items():
        if value is None and str(key).rpartition("__")[2] == "random_state":
            changed[key] = seed
        elif (seeded := _seeded(value, seed)) is not value:
            changed[key] = seeded
    return changed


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
    labels: list[Any] | None = None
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
        estimator = _seeded(_copy_of(name, template, False), seed % 2**31)
        fitted = cls(name, estimator, columns, width)
        if isinstance(exog, RawRows) and isinstance(exog.table, pd.DataFrame):
            # Boosting libraries refuse text, and take the same labels as pandas categories.
            levels = _text_levels(exog.table) if library_of(estimator) else {}
            if levels and library_of(estimator) == "xgboost":
                _innermost(estimator, 0).set_params(enable_categorical=True)
            fitted = replace(fitted, labels=list(exog.labels or exog.table.columns), levels=levels)
        returned = fitted.call("fit", exog, endog.copy())
        predicts = hasattr(returned, "predict") or hasattr(returned, "predict_proba")
        return replace(fitted, estimator=returned) if predicts else fitted

    @property
    def described(self) -> str:
        return f"{self.name} ({type(self.estimator).__name__})"

    def call(self, method: str, exog: Inputs, *more: Any) -> Any:
        if not offers(self.estimator, method, fitted=True):
            remedy = (
                " Wrap it in scikit-learn's CalibratedClassifierCV." if "proba" in method else ""
            )
            raise InputError(f"The {self.described} has no {method}, even once fitted.{remedy}")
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


def name_of(estimator: Any) -> str:
    if isinstance(estimator, tuple | list):
        return " and ".join(map(name_of, estimator))
    return type(estimator).__name__
