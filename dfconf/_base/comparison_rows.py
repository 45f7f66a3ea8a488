"""Rows for the foot of a table of several fits: the estimator, instruments, and the user's own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dfconf._base.model import Model
from dfconf._checks import listing
from dfconf._report import Number, number
from dfconf.exceptions import InputError

Extra: TypeAlias = Mapping[str, Iterable[object] | None]
# By the class of the model, where that is not what a paper calls the estimator.
_ESTIMATORS = {"SPS": "OLS", "Anova": "OLS", "IV": "2SLS", "Feols": "OLS", "Feiv": "2SLS"}
_LOSSES = {"huber": "Huber", "lad": "Median"}
_MOST_NAMED = 3


def estimator(fit: Any) -> str:
    # pyfixest's fit is its own model.
    model = fit if hasattr(fit, "confint") else getattr(fit, "model", None)
    name = "" if model is None else _ESTIMATORS.get(type(model).__name__, type(model).__name__)
    if not isinstance(model, Model):
        return name
    options = model.options
    if name in ("OLS", "RLM"):
        name = "Ridge" if options.ridge else _LOSSES.get(options.loss, "OLS")
    if (quantile := getattr(options, "quantile", None)) is not None:
        name = f"Quantile {quantile:g}"
    if model.design.weights is None:
        return name
    return "WLS" if name == "OLS" else f"{name}, weighted"


def first_stage(fit: Any) -> pd.Series | None:
    """The robust F of each endogenous regressor, if this is a fit of `dfconf.iv`."""
    table = getattr(fit, "first_stage", None)
    return table["robust_f"] if isinstance(table, pd.DataFrame) else None


def instrument_rows(
    fits: Sequence[Any], label_of: Callable[[str], str]
) -> list[tuple[str, list[object]]]:
    stages = list(map(first_stage, fits))
    instruments: list[object] = [""] * len(fits)
    strengths: dict[str, list[object]] = {}
    for j, (fit, stage) in enumerate(zip(fits, stages, strict=True)):
        if stage is None:
            continue
        names = [label_of(fit.model.exog_names[k]) for k in fit.model.options.instruments]
        instruments[j] = ", ".join(names) if len(names) <= _MOST_NAMED else str(len(names))
        for name, value in stage.items():
            label = "First-stage F" if len(stage) == 1 else f"First-stage F, {label_of(name)}"
            strengths.setdefault(label, [""] * len(fits))[j] = Number(f"{value:.1f}", float(value))
    return [("Instruments", instruments), *strengths.items()]


def with_extra(
    facts: Mapping[str, list[object]],
    extra: Extra | None,
    headings: Sequence[str],
    digits: int | None,
) -> dict[str, list[object]]:
    """The user's rows come after those that describe the model, and before the counts."""
    if not isinstance(extra, Mapping | None):
        raise InputError(f"extra must be a dict from row labels to values; got {extra!r}.")
    given = {str(label): values for label, values in (extra or {}).items()}
    own = list(facts)
    place = next((j for j, label in enumerate(own) if label in ("Clusters", "No. Observations")), 0)
    rows = {}
    for label in [*own[:place], *(label for label in given if label not in facts), *own[place:]]:
        if label not in given:
            rows[label] = facts[label]
        elif (values := given[label]) is not None:
            rows[label] = [_cell(value, digits) for value in _per_fit(label, values, headings)]
        elif label not in facts:
            raise InputError(f"extra drops {label!r}, which is not among {listing(own, 12)}.")
    return rows


def _per_fit(label: str, values: Any, headings: Sequence[str]) -> list[object]:
    if isinstance(values, pd.Series) and not pd.api.types.is_integer_dtype(values.index):
        values = values.to_dict()
    if isinstance(values, Mapping):
        by_heading = {str(heading): value for heading, value in values.items()}
        if unknown := [heading for heading in by_heading if heading not in headings]:
            raise InputError(
                f"extra[{label!r}] names {listing(unknown)}; the fits are {listing(headings, 12)}."
            )
        return list(map(by_heading.get, headings))
    found = list(values) if pd.api.types.is_list_like(values) else [values]
    if len(found) != len(headings):
        raise InputError(
            f"extra[{label!r}] needs a value for each of the {len(headings)} fits; got {values!r}."
        )
    return found


def _cell(value: object, digits: int | None) -> object:
    if isinstance(value, bool | np.bool_):
        return "Yes" if value else "No"
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, Integral):
        return Number(str(value))
    if isinstance(value, Real):
        real = float(value)
        return number(real) if digits is None else Number(f"{real:.{digits}f}", real)
    return str(value)
