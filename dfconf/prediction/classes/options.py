"""The options of conformal prediction for classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from dfconf._checks import check_choice, check_number
from dfconf._storage import record
from dfconf.exceptions import InputError
from dfconf.prediction.estimators.designs import check_flag
from dfconf.prediction.estimators.probabilities import checked_classifier
from dfconf.prediction.estimators.recipes import saved_estimator
from dfconf.prediction.estimators.wrappers import name_of, warn_if_frozen

SCORES = ("lac", "aps", "randomized_aps")


@dataclass(frozen=True, eq=False)
class ClassOptions:
    estimator: Any
    score: str
    by_class: bool
    calibration_size: float | None
    prefit: bool
    encode: bool
    ridge: float
    group_column: str | None
    categories: dict[str, Any]
    labels: list[Any] | None

    @classmethod
    def of(cls, *, estimator: Any, strata: Any, ridge: Any, **given: Any) -> ClassOptions:
        given["score"] = check_choice("score", given["score"], SCORES)
        given |= {name: check_flag(name, given[name]) for name in ("by_class", "prefit", "encode")}
        size = given["calibration_size"]
        for name, unused, where in (
            ("prefit", given["prefit"] and estimator is None, "with an estimator"),
            ("encode=False", not given["encode"] and estimator is None, "with an estimator"),
            ("ridge", ridge is not None and estimator is not None, "without an estimator"),
            ("calibration_size", size is not None and given["prefit"], "without prefit"),
        ):
            if unused:
                raise InputError(f"{name} is only used {where}.")
        if size is not None:
            given["calibration_size"] = check_number("calibration_size", size, 0, 1, strict=True)
        warn_if_frozen(estimator, given["prefit"])
        return cls(
            estimator=checked_classifier(estimator, given["prefit"]),
            ridge=1.0 if ridge is None else check_number("ridge", ridge, 0, strict=True),
            group_column=strata if isinstance(strata, str) else None,
            **given,
        )

    saved_estimator = property(lambda self: (self.estimator, self.prefit))

    @property
    def model_name(self) -> str:
        return "logistic regression" if self.estimator is None else name_of(self.estimator)


def _restored(saved_estimator: Any, **parts: Any) -> ClassOptions:
    return ClassOptions(checked_classifier(saved_estimator, parts["prefit"]), **parts)


SAVED_CLASS_OPTIONS = record(
    _restored,
    "score by_class calibration_size prefit encode ridge group_column categories labels",
    **{"estimator=saved_estimator": saved_estimator("estimator")},
)
