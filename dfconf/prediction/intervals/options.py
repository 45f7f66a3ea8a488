"""The options of a conformal model, and which of them go together."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from dfconf._base.schemas import KERNEL
from dfconf._checks import check_choice, check_integer, check_number, check_size, float_array
from dfconf._formula import PerRow
from dfconf._storage import Part, record
from dfconf._storage.schema import own_code
from dfconf.exceptions import InputError
from dfconf.kernels.base import KernelLike
from dfconf.prediction.estimators import recipes
from dfconf.prediction.estimators import wrappers as estimators
from dfconf.prediction.options import MAX_COLUMNS, CalibrationOptions
from dfconf.prediction.ratio import LikelihoodRatio
from dfconf.prediction.shift import Shift

METHODS = ("full", "split", "jackknife+", "cv+")
SCORES = ("absolute", "normalized", "quantile")
_SPELLINGS = {"normalised": "normalized", "CV+": "cv+"}
_REFITTING = 'Use method="split" or "cv+".'


@dataclass(frozen=True, eq=False, kw_only=True)
class ConformalOptions(CalibrationOptions):
    """The options of `conformal`. ``folds`` is a count; given fold labels are in the design."""

    method: str
    kernel: KernelLike | None
    lam: float
    scale_estimator: Any
    quantiles: tuple[float, ...] | None
    folds: int | None
    likelihood_ratio: Shift | None = None

    def checked(self) -> ConformalOptions:
        options = replace(
            super().checked(),
            method=check_choice("method", _SPELLINGS.get(str(self.method), self.method), METHODS),
            score=check_choice("score", _SPELLINGS.get(str(self.score), self.score), SCORES),
        )
        _refuse_unused(options)
        _refuse_unsupported(options)
        estimators.refuse_classifier("estimator", self.estimator)
        estimators.refuse_classifier("scale_estimator", self.scale_estimator)
        estimators.warn_if_frozen(self.estimator, self.prefit)
        return replace(
            options,
            quantiles=None if self.quantiles is None else _checked_quantiles(self.quantiles),
            estimator=_own_copy("estimator", self.estimator, self.prefit),
            scale_estimator=_own_copy("scale_estimator", self.scale_estimator, self.prefit),
        )

    def check_columns(self, count: int) -> None:
        if self.estimator is None and self.kernel is None:
            check_size("The number of columns", count, MAX_COLUMNS, "Use a kernel or an estimator.")

    saved_scale_estimator = property(lambda self: (self.scale_estimator, self.prefit))

    @property
    def closed_form(self) -> bool:
        """Whether one fit of a built-in model gives everything."""
        return self.method in ("full", "jackknife+") and self.estimator is None

    @property
    def model_name(self) -> str:
        if self.estimator is not None:
            return estimators.name_of(self.estimator)
        if self.score == "quantile":
            return "quantile regression"
        return (
            "kernel ridge" if self.kernel is not None else "ridge" if self.lam else "least squares"
        )


_OWN_RATIO = own_code("likelihood_ratio")
# An estimated ratio is data, and is saved whole.
_RATIO = Part(
    lambda f: (
        {"estimated": f.to_state()} if isinstance(f, LikelihoodRatio) else _OWN_RATIO.write(f)
    ),
    lambda saved, context: (
        LikelihoodRatio.from_state(saved["estimated"], context.namespace)
        if "estimated" in saved
        else _OWN_RATIO.read(saved, context)
    ),
)


def _restored(**parts: Any) -> ConformalOptions:
    for role in ("estimator", "scale_estimator"):
        parts[role] = _own_copy(role, parts.pop(f"saved_{role}"), parts["prefit"])
    return ConformalOptions(**parts)


SAVED_OPTIONS = record(
    _restored,
    "method lam score quantiles folds calibration_size prefit group_column encode categories "
    "labels",
    kernel=KERNEL,
    likelihood_ratio=record(Shift, "columns estimated", function=_RATIO),
    **{
        f"{role}=saved_{role}": recipes.saved_estimator(role)
        for role in ("estimator", "scale_estimator")
    },
)


def chosen_method(
    method: str, estimator: object, score: str, folds: object, *for_split: object
) -> str:
    """``"auto"`` is full conformal, unless an option is given that only another method takes."""
    if not isinstance(method, str) or method != "auto":
        return method
    if folds is not None:
        return "cv+"
    splits = score != "absolute" or any(given is not None for given in (estimator, *for_split))
    return "split" if splits else "full"


def penalty(ridge: float | None, lam: float | None) -> float:
    """``lam``, which goes with half the sum of squares where ``ridge`` goes with all of it."""
    if ridge is None:
        return check_number("lam", lam or 0.0, 0)
    if lam is not None:
        raise InputError("Give ridge or lam, not both: they set the same thing.")
    return check_number("ridge", ridge, 0) / 2


def fold_count(folds: int | PerRow | None) -> int | None:
    if hasattr(folds, "get_n_splits"):
        raise InputError(
            "folds takes a number, a column or the fold of each row, not "
            f"{estimators.name_of(folds)}. For rows in time order, use track."
        )
    return None if folds is None or are_labels(folds) else check_integer("folds", folds, 2)


def are_labels(folds: object) -> bool:
    """Whether ``folds`` is a column's name or a label for each row, rather than a count."""
    return hasattr(folds, "__len__")


def _own_copy(name: str, estimator: Any, fitted: bool) -> Any:
    if isinstance(estimator, tuple | list) and name == "estimator":
        return tuple(estimators.checked_copy(name, part, fitted=fitted) for part in estimator)
    return None if estimator is None else estimators.checked_copy(name, estimator, fitted=fitted)


def _checked_quantiles(quantiles: tuple[float, ...]) -> tuple[float, ...]:
    levels = float_array("quantiles", quantiles)
    if levels.shape != (2,) or not 0 < levels[0] < levels[1] < 1:
        raise InputError(
            f"quantiles must be two increasing levels in (0, 1), such as (0.05, 0.95); got "
            f"{quantiles!r}."
        )
    return tuple(levels.tolist())


def _refuse_unused(options: ConformalOptions) -> None:
    split, score, own = options.method == "split", options.score, options.estimator is not None
    ridge = not own and score != "quantile"
    ridge_needs = 'the built-in ridge: no estimator, and not score="quantile"'
    for name, given, used, where in (
        ("folds", options.folds, options.method == "cv+", 'method="cv+"'),
        ("prefit", options.prefit, split and own, 'method="split" and an estimator'),
        ("calibration_size", options.calibration_size, split and not options.prefit,
         'method="split", unless prefit'),
        ("encode=False", not options.encode, own, "an estimator"),
        ("scale_estimator", options.scale_estimator is not None, score == "normalized",
         'score="normalized"'),
        ("quantiles", options.quantiles is not None, score == "quantile" and not own,
         'score="quantile", no estimator'),
        ("kernel", options.kernel is not None, ridge, ridge_needs),
        ("lam", options.lam, ridge, ridge_needs),
    ):  # fmt: skip
        if given and not used:
            raise InputError(f"{name} is only used with {where}.")


def _refuse_unsupported(options: ConformalOptions) -> None:
    method, score, estimator = options.method, options.score, options.estimator
    if method == "full" and estimator is not None:
        raise InputError(
            'method="full" is only for the built-in least squares, ridge and kernel '
            f"ridge: an estimator would need a refit for every value of y. {_REFITTING}"
        )
    if method in ("full", "jackknife+") and estimator is None and score != "absolute":
        raise InputError(
            f'method="{method}" on a built-in model has a closed form only for score="absolute"; '
            f'got score="{score}". {_REFITTING}'
        )
    if isinstance(estimator, tuple | list) and (score != "quantile" or len(estimator) != 2):
        raise InputError('Several estimators must be a pair (lower, upper), with score="quantile".')
    if options.kernel is not None and not options.lam:
        raise InputError("Kernel ridge needs lam > 0, such as lam=0.1; at 0 it interpolates.")
    if options.prefit and score == "normalized" and options.scale_estimator is None:
        raise InputError('prefit=True with score="normalized" needs a fitted scale_estimator.')
