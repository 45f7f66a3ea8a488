"""The options of a conformal model, and which of them go together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from dfconf._base.schemas import KERNEL
from dfconf._checks import check_choice, check_integer, check_number, float_array
from dfconf._spellings import either
from dfconf._storage import Part, record
from dfconf._storage.schema import own_code
from dfconf.exceptions import InputError
from dfconf.prediction.estimators import recipes
from dfconf.prediction.estimators import wrappers as estimators
from dfconf.prediction.estimators.designs import check_flag
from dfconf.prediction.ratio import LikelihoodRatio
from dfconf.prediction.shift import Shift

METHODS = ("full", "split", "jackknife+", "cv+")
SCORES = ("absolute", "normalized", "quantile")
_SPELLINGS = {"normalised": "normalized", "CV+": "cv+"}
_REFITTING = 'Use method="split" or "cv+".'


@dataclass(frozen=True, eq=False)
class Options:
    """Checked options. ``folds`` is a count; given fold labels are kept in the design."""

    method: str
    estimator: Any
    kernel: Any
    lam: float
    score: str
    scale_estimator: Any
    quantiles: tuple[float, ...] | None
    folds: int | None
    calibration_size: float | None
    prefit: bool
    group_column: str | None
    encode: bool
    categories: dict[str, Any]
    labels: list[Any] | None
    likelihood_ratio: Shift | None

    @classmethod
    def of(cls, *, strata: Any, groups: Any, folds: Any, ridge: Any, **given: Any) -> Options:
        for name, choices in (("method", METHODS), ("score", SCORES)):
            given[name] = check_choice(name, _SPELLINGS.get(str(given[name]), given[name]), choices)
        penalty = either("ridge", ridge, "lam", given["lam"]) or 0.0
        given["lam"] = (
            check_number("lam", penalty, 0)
            if ridge is None
            else check_number("ridge", ridge, 0) / 2
        )
        groups = either("strata", strata, "groups", groups)
        given["prefit"] = check_flag("prefit", given["prefit"])
        _refuse_unused(folds=folds, **given)
        _refuse_unsupported(**given)
        if given["quantiles"] is not None:
            given["quantiles"] = _checked_quantiles(given["quantiles"])
        if (size := given["calibration_size"]) is not None:
            given["calibration_size"] = check_number("calibration_size", size, 0, 1, strict=True)
        for name in ("estimator", "scale_estimator"):
            estimators.refuse_classifier(name, given[name])
        estimators.warn_if_frozen(given["estimator"], given["prefit"])
        given["estimator"] = _own_copy("estimator", given["estimator"], given["prefit"])
        given["scale_estimator"] = _own_copy(
            "scale_estimator", given["scale_estimator"], given["prefit"]
        )
        if hasattr(folds, "get_n_splits"):
            raise InputError(
                "folds takes a number, a column or the fold of each row, not "
                f"{estimators.name_of(folds)}. For rows in time order, use track."
            )
        count = None if folds is None or are_labels(folds) else check_integer("folds", folds, 2)
        return cls(folds=count, group_column=groups if isinstance(groups, str) else None, **given)

    # A fitted estimator is only named in a file, so saving needs to know which it is.
    saved_estimator = property(lambda self: (self.estimator, self.prefit))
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


def _restored(**parts: Any) -> Options:
    for role in ("estimator", "scale_estimator"):
        parts[role] = _own_copy(role, parts.pop(f"saved_{role}"), parts["prefit"])
    return Options(**parts)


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


def are_labels(folds: Any) -> bool:
    """Whether ``folds`` is a column's name or a label for each row, rather than a count."""
    return hasattr(folds, "__len__")


def _own_copy(name: str, estimator: Any, fitted: bool) -> Any:
    if isinstance(estimator, tuple | list) and name == "estimator":
        return tuple(estimators.checked_copy(name, part, fitted=fitted) for part in estimator)
    return None if estimator is None else estimators.checked_copy(name, estimator, fitted=fitted)


def _checked_quantiles(quantiles: Any) -> tuple[float, ...]:
    levels = float_array("quantiles", quantiles)
    if levels.shape != (2,) or not 0 < levels[0] < levels[1] < 1:
        raise InputError(
            f"quantiles must be two increasing levels in (0, 1), such as (0.05, 0.95); got "
            f"{quantiles!r}."
        )
    return tuple(levels.tolist())


def _refuse_unused(method: str, score: str, estimator: Any, prefit: bool, **given: Any) -> None:
    built_in = estimator is None and score != "quantile"
    given |= {"prefit": prefit or None, "lam": given["lam"] or None}
    given["encode=False"] = None if given["encode"] else True
    for name, used, where in (
        ("folds", method == "cv+", 'method="cv+"'),
        ("prefit", method == "split" and estimator is not None, 'method="split" and an estimator'),
        ("calibration_size", method == "split" and not prefit, 'method="split", unless prefit'),
        ("encode=False", estimator is not None, "an estimator"),
        ("likelihood_ratio", method == "split", 'method="split"'),
        ("scale_estimator", score == "normalized", 'score="normalized"'),
        ("quantiles", score == "quantile" and estimator is None, 'score="quantile", no estimator'),
        ("kernel", built_in, 'the built-in ridge: no estimator, and not score="quantile"'),
        ("lam", built_in, 'the built-in ridge: no estimator, and not score="quantile"'),
    ):
        if given[name] is not None and not used:
            raise InputError(f"{name} is only used with {where}.")


def _refuse_unsupported(method: str, score: str, estimator: Any, **given: Any) -> None:
    if method == "full" and estimator is not None:
        raise InputError(
            'method="full", the default, is only for the built-in least squares, ridge and kernel '
            f"ridge: an estimator would need a refit for every value of y. {_REFITTING}"
        )
    if method in ("full", "jackknife+") and estimator is None and score != "absolute":
        raise InputError(
            f'method="{method}" on a built-in model has a closed form only for score="absolute"; '
            f'got score="{score}". {_REFITTING}'
        )
    if isinstance(estimator, tuple | list) and (score != "quantile" or len(estimator) != 2):
        raise InputError('Several estimators must be a pair (lower, upper), with score="quantile".')
    if given["kernel"] is not None and not given["lam"]:
        raise InputError("Kernel ridge needs lam > 0, such as lam=0.1; at 0 it interpolates.")
    if given["prefit"] and score == "normalized" and given["scale_estimator"] is None:
        raise InputError('prefit=True with score="normalized" needs a fitted scale_estimator.')
