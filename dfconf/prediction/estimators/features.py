"""Which columns of the design an estimator that was fitted elsewhere expects, and in what order."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfconf._checks import listing
from dfconf._formula import Design
from dfconf._typing import IntArray
from dfconf.exceptions import InputError
from dfconf.prediction.estimators.raw import RawDesign
from dfconf.prediction.estimators.wrappers import Fitted, library_of

_QUOTED = re.compile(r"""Q\((["'])(.*?)\1\)""")
_LEVEL = re.compile(r"(?:C\((\w+)[^\[]*\)|([^\[]+))\[(?:T\.)?(.*)\]")


def estimator_columns(design: Design) -> IntArray:
    """An estimator fits its own intercept, so it does not get a formula's."""
    columns = np.arange(len(design.names))
    dropped = design.formula is not None and len(columns) > 1
    return columns[columns != design.intercept] if dropped else columns


def prefitted(design: Design, role: str, estimator: Any, width: int = 1) -> Fitted:
    columns, labels = _expected_columns(design, estimator_columns(design), role, estimator)
    return Fitted(role, estimator, columns, width, labels)


def _expected_columns(
    design: Design, columns: IntArray, role: str, estimator: Any
) -> tuple[IntArray, list[str] | None]:
    """By name if the estimator has names, and else ``columns`` as the formula is written."""
    raw = isinstance(design, RawDesign)
    if raw and design.frame is None:
        return columns, None
    names = getattr(estimator, "feature_names_in_", None)
    labels = design.labels if isinstance(design, RawDesign) else None
    if names is not None and design.labelled and not labels:
        if library_of(estimator) == "lightgbm":
            # LightGBM records its columns with an underscore for each space.
            spelt = {name.replace(" ", "_"): name for name in design.names}
            names = [name if name in design.names else spelt.get(name, name) for name in names]
        return _by_name(design, columns, role, list(names)), list(names)
    ordered = columns if raw else _as_written(design, columns)
    if (count := getattr(estimator, "n_features_in_", len(ordered))) != len(ordered):
        raise InputError(
            f"The {role} was fitted on {count} column(s), but the model gives it {len(ordered)}: "
            f"{listing([design.names[j] for j in ordered], 12)}."
        )
    if labels:
        return ordered, labels
    # One that was fitted on an array gets an array.
    on_array = hasattr(estimator, "n_features_in_") and hasattr(estimator, "get_params")
    text = raw and any(dtype.kind not in "biuf" for dtype in design.data[list(design.names)].dtypes)
    return ordered, list(design.names) if raw and (text or not on_array) else None


def _as_written(design: Design, columns: IntArray) -> IntArray:
    """The design puts categorical and boolean terms first, wherever the formula has them."""
    if design.encoder is None:
        return columns
    spans = [design.terms[":".join(term) or "Intercept"] for term in design.encoder.formula.terms]
    written = np.concatenate([np.arange(*span) for span in spans])
    return written[np.isin(written, columns)]


def _by_name(design: Design, columns: IntArray, role: str, names: Sequence[str]) -> IntArray:
    place = {alias: j for j, name in enumerate(design.names) for alias in _aliases(name)}
    place |= {name: j for j, name in enumerate(design.names)}
    if design.intercept is not None:
        place.setdefault("const", design.intercept)
    if absent := [name for name in names if name.strip() not in place and name not in place]:
        advice = "" if isinstance(design, RawDesign) else " For the raw columns, pass encode=False."
        raise InputError(
            f"The {role} was fitted on the column(s) {listing(absent)}, which the model does not "
            f"give. It gives {listing([design.names[j] for j in columns], 12)}.{advice}"
        )
    return np.array([place[name if name in place else name.strip()] for name in names])


def _aliases(name: str) -> list[str]:
    """What a column is called in a frame: ``Q("a b")`` is a b, and ``g[T.x]`` is the dummy g_x."""
    plain = _QUOTED.sub(r"\2", name)
    if not (match := _LEVEL.fullmatch(plain)):
        return [plain]
    column, level = match[1] or match[2], match[3]
    return [f"{column}_{level}", *([column] if level == "True" else [])]
