"""A fitted classifier as a matrix of probabilities, with a column for every class of the design."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dfconf._checks import check_size, float_array, listing
from dfconf._formula import Design, clean
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.prediction.estimators.features import estimator_columns, prefitted
from dfconf.prediction.estimators.logistic import Logistic
from dfconf.prediction.estimators.raw import Inputs, rows_of
from dfconf.prediction.estimators.wrappers import Fitted, checked_copy, library_of, offers

MAX_CELLS = 5e8


def checked_classifier(estimator: Any, fitted: bool) -> Any:
    if estimator is None:
        return None
    if not isinstance(estimator, type) and not offers(estimator, "predict_proba", fitted):
        raise InputError(
            f"estimator needs the method predict_proba(X), which {type(estimator).__name__} lacks. "
            "Use a classifier, or wrap one in scikit-learn's CalibratedClassifierCV."
        )
    if fitted and getattr(estimator, "classes_", None) is None:
        raise InputError(
            "With prefit=True the estimator needs classes_, which names the columns of "
            "predict_proba. Has it been fitted?"
        )
    return checked_copy("estimator", estimator, fitted=fitted, predicts="predict_proba")


@dataclass(frozen=True, eq=False)
class Probabilities:
    """``model`` gives those of the classes ``known``. Any other class gets 0."""

    model: Callable[[Inputs], FloatArray]
    known: IntArray

    @classmethod
    def fit(
        cls, design: Design, rows: IntArray, estimator: Any, ridge: float, seed: int
    ) -> Probabilities:
        exog, codes = rows_of(design, rows), design.endog[rows].astype(np.int64)
        known = np.flatnonzero(counts := np.bincount(codes))
        dense = (np.cumsum(counts > 0) - 1)[codes]
        if len(known) == 1:
            return cls(_certain, known)
        if estimator is None:
            return cls(Logistic(exog, dense, len(known), ridge), known)
        # XGBoost takes no labels but 0, 1, 2, ... Others may name theirs, as in class_weight.
        coded = library_of(estimator, -1) == "xgboost"
        labels = dense if coded else np.asarray(pd.Index(classes_of(design)))[codes]
        fitted = Fitted.of("estimator", estimator, exog, labels, estimator_columns(design), seed)
        if not coded:
            own = getattr(fitted.estimator, "classes_", None)
            known = _places(np.unique(labels) if own is None else own, classes_of(design))
        return cls(partial(_estimated, fitted, len(known)), known)

    @classmethod
    def prefit(cls, design: Design, estimator: Any) -> Probabilities:
        known = _places(estimator.classes_, classes_of(design))
        return cls(
            partial(_estimated, prefitted(design, "estimator", estimator), len(known)), known
        )

    def __call__(self, exog: Inputs, count: int) -> FloatArray:
        check_size("Rows × classes", len(exog) * count, MAX_CELLS, "Pass fewer rows at a time.")
        if not len(exog):
            return np.empty((0, count))
        found = self.model(exog)
        if np.array_equal(self.known, np.arange(count)):
            return found
        spread = np.zeros((len(exog), count))
        spread[:, self.known] = found
        return spread


def classes_of(design: Design) -> tuple[Any, ...]:
    assert design.classes is not None
    return design.classes


def with_classes_of(estimator: Any, design: Design) -> Design:
    """The design with the classes that only a fitted estimator knows."""
    own, seen = cleaned_labels(estimator.classes_), classes_of(design)
    extra, unknown = [k for k in own if k not in set(seen)], [k for k in seen if k not in set(own)]
    if extra and unknown:
        both = f"The estimator has {listing(own)}, but {design.response} has {listing(seen)}."
        if len(unknown) == len(seen):
            raise InputError(f"{both} Give the response the labels that it was fitted on.")
        warn(f"{both} It gives {listing(unknown)} the probability 0.", InputWarning)
    if not extra:
        return design
    classes: Any = (*own, *unknown)
    return replace(
        design, classes=classes, endog=_places(seen, classes)[design.endog.astype(int)] * 1.0
    )


def cleaned_labels(labels: Any) -> list[Any]:
    own = np.asarray(labels, dtype=object).tolist()
    text = any(isinstance(label, str) for label in own)
    return clean(pd.Series(own, dtype=object)).data.tolist() if text else own


def _places(labels: Any, classes: Sequence[Any]) -> IntArray:
    place, own = {label: j for j, label in enumerate(classes)}, cleaned_labels(labels)
    if len(set(own)) < len(own) or not set(own) <= place.keys():
        raise InputError(
            f"The estimator's classes_ are {listing(labels)}, which do not match the classes "
            f"{listing(classes)} one to one."
        )
    return np.array([place[label] for label in own])


def _certain(exog: Inputs) -> FloatArray:
    return np.ones((len(exog), 1))


def _estimated(fitted: Fitted, width: int, exog: Inputs) -> FloatArray:
    described = f"predict_proba of the {fitted.described}"
    found = float_array(described, fitted.call("predict_proba", exog), finite=False)
    if found.shape != (len(exog), width):
        raise InputError(
            f"{described} gave the shape {found.shape} for {len(exog)} rows and {width} classes."
        )
    if not (found.min() >= -1e-6 and found.max() <= 1 + 1e-6):
        raise InputError(f"{described} gave NaN, or a value outside [0, 1].")
    return found
