"""Loading results whose model is fitted anew, and must then repeat the saved scores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar
from warnings import catch_warnings, simplefilter

from dfconf._typing import State
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.prediction.estimators import recipes
from dfconf.prediction.estimators.wrappers import name_of


class ChangedFitWarning(InputWarning):
    """The model that was fitted at load gives other scores than were saved."""


def warn_of_changed_fit(model: str, answers: str) -> None:
    warn(
        f"Refitting {model} did not repeat the saved scores, so the {answers} differ from those "
        "before saving. The model or its library has changed, or it draws random numbers without a "
        "seed.",
        ChangedFitWarning,
    )


Loaded = TypeVar("Loaded")


def reopened(
    load: Callable[[State, Mapping[str, Any]], Loaded], state: State, namespace: Mapping[str, Any]
) -> Loaded:
    """A file only describes an estimator. Load with the first that repeats the saved scores."""
    closest, errors = None, []
    for options in _readings(state["options"], namespace):
        try:
            with catch_warnings():
                simplefilter("error", ChangedFitWarning)
                return load(state | {"options": options}, namespace)
        except ChangedFitWarning:
            closest = closest or options
        except InputError as error:
            errors.append(error)
    if closest is None:
        raise errors[0]
    return load(state | {"options": closest}, namespace)


def _readings(options: State, namespace: Mapping[str, Any]) -> Iterator[State]:
    """The options as saved, with the user's own estimators, and with steps that hand on frames.

    A file may not say that they did: format 2 did not record ``set_output``, and none records
    scikit-learn's global configuration.
    """
    yield options
    given = {
        role: {"code": name_of(namespace[role])}
        for role in ("estimator", "scale_estimator")
        if role in namespace and "recipe" in (options.get(role) or {})
    }
    if given:
        yield options | given
    transformers: list[int] = [0]
    try:
        _mapped(options, lambda estimator: transformers.append(len(_transformers(estimator))))
    except InputError:
        return
    # A later step may give a sparse matrix, which cannot be a frame.
    for count in range(max(transformers), 0, -1):
        yield _mapped(options, partial(_hand_on_frames, count=count))


def _mapped(saved: Any, change: Callable[[Any], None]) -> Any:
    """The state after a change to each estimator that it describes."""
    if not isinstance(saved, dict):
        return saved
    if saved.keys() != {"recipe"}:
        return {key: _mapped(part, change) for key, part in saved.items()}
    change(estimator := recipes.from_state(saved, "estimator", {}))
    return recipes.to_state(estimator)


def _transformers(estimator: Any) -> list[Any]:
    """The steps of its pipelines that can hand on a frame, in order."""
    if isinstance(estimator, tuple | list):
        return [step for part in estimator for step in _transformers(part)]
    if hasattr(estimator, "set_output") and not hasattr(estimator, "predict"):
        return _transformers(estimator.steps) if hasattr(estimator, "steps") else [estimator]
    if hasattr(estimator, "get_params") and not isinstance(estimator, type):
        return _transformers(list(estimator.get_params(deep=False).values()))
    return []


def _hand_on_frames(estimator: Any, count: int) -> None:
    for step in _transformers(estimator)[:count]:
        step.set_output(transform="pandas")
