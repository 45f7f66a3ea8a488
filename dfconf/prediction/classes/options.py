"""The options of conformal prediction for classes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from dfconf._checks import check_choice, check_number, check_size
from dfconf._storage import record
from dfconf.exceptions import InputError
from dfconf.prediction.estimators.designs import check_flag
from dfconf.prediction.estimators.probabilities import checked_classifier
from dfconf.prediction.estimators.recipes import saved_estimator
from dfconf.prediction.estimators.wrappers import name_of, warn_if_frozen
from dfconf.prediction.options import MAX_COLUMNS, CalibrationOptions

SCORES = ("lac", "aps", "randomized_aps")


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassOptions(CalibrationOptions):
    """The options of `conformal_classes`."""

    by_class: bool = True
    nonempty: bool = True
    ridge: float

    def checked(self) -> ClassOptions:
        options = super().checked()
        sized, own = self.calibration_size is not None, self.estimator is not None
        for name, unused, where in (
            ("prefit", self.prefit and not own, "with an estimator"),
            ("encode=False", not self.encode and not own, "with an estimator"),
            ("calibration_size", sized and self.prefit, "without prefit"),
        ):
            if unused:
                raise InputError(f"{name} is only used {where}.")
        warn_if_frozen(self.estimator, self.prefit)
        return replace(
            options,
            score=check_choice("score", self.score, SCORES),
            by_class=check_flag("by_class", self.by_class),
            nonempty=check_flag("nonempty", self.nonempty),
            estimator=checked_classifier(self.estimator, self.prefit),
        )

    def check_columns(self, count: int) -> None:
        if self.estimator is None:
            check_size("The number of columns", count, MAX_COLUMNS, "Use an estimator.")

    @property
    def model_name(self) -> str:
        return "logistic regression" if self.estimator is None else name_of(self.estimator)


def logistic_penalty(ridge: float | None, estimator: object) -> float:
    if ridge is not None and estimator is not None:
        raise InputError("ridge is only used without an estimator.")
    return 1.0 if ridge is None else check_number("ridge", ridge, 0, strict=True)


def _restored(saved_estimator: Any, **parts: Any) -> ClassOptions:
    return ClassOptions(estimator=checked_classifier(saved_estimator, parts["prefit"]), **parts)


SAVED_CLASS_OPTIONS = record(
    _restored,
    "score by_class nonempty calibration_size prefit encode ridge group_column categories labels",
    **{"estimator=saved_estimator": saved_estimator("estimator")},
)
