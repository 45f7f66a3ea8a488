"""Designs with raw predictors, or with a response of many classes."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from dfconf._checks import check_size, listing
from dfconf._formula import (
    Design,
    EvalEnv,
    PerRow,
    Subset,
    caller_namespace,
    clean,
    codes_of,
)
from dfconf._formula.coding import MAX_COLUMNS, Coding
from dfconf._formula.data.columns import Value, is_date, per_row, subset_rows, warn_of_odd_labels
from dfconf._formula.data.selection import extra_values, one_column, require_rows, usable_rows
from dfconf._formula.encoder import Encoder, column_names, column_of, gather, hinting
from dfconf._formula.factors import Factor
from dfconf._formula.language.dialect import tree
from dfconf._formula.language.expression import Evaluator
from dfconf._formula.language.syntax import Formula, parse, quoted_name, unknown_name
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.prediction.estimators.raw import (
    RawDesign,
    RawRows,
    as_table,
    is_tabular,
    with_plain_gaps,
)

MAX_CLASSES = 10_000


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def design_of_formula(
    data: pd.DataFrame,
    raw: bool,
    labels: bool,
    *,
    formula: str,
    subset: Subset = None,
    missing: str = "drop",
    eval_env: EvalEnv = None,
    extras: Mapping[str, PerRow | None],
    check: Callable[[Formula, Coding, int], None] | None = None,
) -> Design:
    """``raw`` predictors are not evaluated, so their missing values drop no row."""
    extras = {name: one_column(name, given, data) for name, given in extras.items()}
    named = {key: value for key, value in extras.items() if isinstance(value, str)}
    parsed = parse(formula, list(data.columns), named.values())
    if parsed.offsets:
        remedy = "Make it an ordinary term." if labels else "It needs encode=True."
        raise InputError(f"This model takes no offset, such as {parsed.offsets[0]}. {remedy}")
    if not parsed.terms:
        raise InputError(f"The formula {formula!r} has no terms.")
    chosen = subset_rows(subset, data.index)
    positions = np.arange(len(data)) if chosen is None else chosen
    index, beside = data.index[positions], extra_values(extras, data, chosen)
    require_rows(everywhere := np.ones(len(index), dtype=bool), {})
    evaluated = [parsed.response, *([] if raw else parsed.factors)]
    with hinting(formula, data):
        given = _raw_columns(parsed, data) if raw else {}
        columns, variables = gather(evaluated, data, chosen, caller_namespace(eval_env))
        evaluator = Evaluator(columns, index, variables, {}, everywhere)
        values = {code: evaluator.factor(code) for code in evaluated}
    require_rows(keep := usable_rows(values, beside, index, missing), values | beside)
    if evaluator.memory and not keep.all():
        evaluator.learn_from = keep
        values = {code: evaluator.factor(code) for code in evaluated}
    outcome, *factors = (Factor.of(code, values[code], index, keep) for code in evaluated)
    endog, classes = read_classes(outcome) if labels else (outcome.numeric_response(), None)

    def kept(value: Value) -> Any:
        return value.with_gaps()[keep].copy()

    read = columns | {name: beside[key] for key, name in named.items()}
    frame = {name: kept(value) for name, value in read.items() if value.data.ndim == 1}
    frame |= {name: column.iloc[positions[keep]] for name, column in given.items()}
    table = pd.DataFrame(frame, index=outcome.index, copy=False)
    if raw:
        coding = Coding(tuple(given), _one_each(tuple(given)), {}, [])
        exog = RawRows(table[list(given)]).numbers()
    else:
        by_code = {factor.code: factor for factor in factors}
        coding = Coding.choose(parsed.terms, by_code, len(endog), MAX_COLUMNS)
        if check:
            check(parsed, coding, len(endog))
        exog = coding.matrix(by_code, len(endog))
    return (RawDesign if raw else Design)(
        endog,
        exog,
        parsed.response,
        coding.names,
        coding.terms,
        outcome.index.copy(deep=True),
        positions[keep],
        len(keep) - len(endog),
        extras={key: kept(value) for key, value in beside.items()},
        classes=classes,
        frame=table,
        encoder=Encoder(parsed, tuple(columns), variables, evaluator.memory, coding),
    )


def _raw_columns(formula: Formula, data: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns in the order written. ``C(g)`` makes one a pandas category."""
    columns, labels = {}, column_names(data)
    for term in filter(None, formula.terms):
        node = tree(term[0], labels)
        category = False
        match node:
            case ast.Call(func=ast.Name(id="C"), args=[inner], keywords=[]):
                node, category = inner, True
        name = quoted_name(node) if isinstance(node, ast.Call) else getattr(node, "id", None)
        if name is None or len(term) > 1:
            raise InputError(
                f"With encode=False the formula only names columns, so {':'.join(term)} cannot be "
                "computed. Add it to the data as a column, or make it a step of the estimator."
            )
        if name not in labels:
            raise unknown_name(name, list(data.columns))
        column = with_plain_gaps(column_of(data, name))
        columns[name] = column.astype("category") if category else column
    if not columns:
        raise InputError("With encode=False the formula needs at least one column on its right.")
    return columns


def _one_each(names: tuple[str, ...]) -> dict[str, tuple[int, int]]:
    return {name: (j, j + 1) for j, name in enumerate(names)}


def design_of_arrays(
    endog: Any, exog: Any, missing: str, extras: Mapping[str, Any], raw: bool, labels: bool
) -> Design:
    if not (raw or labels):
        return Design.from_arrays(endog, exog, missing=missing, extras=extras)
    table = as_table(exog)
    labelled, rows = isinstance(table, pd.DataFrame), table.shape[0]
    indexed = isinstance(endog, pd.Series | pd.DataFrame)
    index = table.index if labelled else endog.index if indexed else pd.RangeIndex(rows)
    if len(endog) != rows:
        raise InputError(f"endog has {len(endog)} rows, but exog has {rows}.")
    classes = None
    if labels:
        flat = endog if indexed or np.shape(endog)[1:] != (1,) else np.ravel(endog)
        endog, classes = _coded(per_row(flat, index, None, "endog"))
    if not raw:
        design = Design.from_arrays(endog, exog, missing=missing, extras=extras)
        return replace(design, classes=classes)
    if is_tabular(table) and not table.shape[1]:
        raise InputError("exog has no columns.")
    # The rows are chosen on a blank column, since a gap in a raw predictor drops none.
    blank = pd.DataFrame({"x1": np.zeros(rows)}, index=index)
    beside = {
        k: column_of(table, v) if labelled and isinstance(v, str) else v for k, v in extras.items()
    }
    design = Design.from_arrays(endog, blank, missing=missing, extras=beside)
    used = RawRows(table.copy()) if design.nobs == rows else RawRows(table)[design.positions]
    parts = {field.name: getattr(design, field.name) for field in fields(Design)}
    parts |= {"classes": classes, "labelled": labelled}
    if not is_tabular(table):
        return RawDesign(**parts, opaque=used.table)
    names = tuple(
        map(str, table.columns) if labelled else (f"x{j + 1}" for j in range(table.shape[1]))
    )
    if len(set(names)) < len(names):
        raise InputError(f"exog repeats a column name among {listing(names, 12)}.")
    if labelled:
        frame = used.table.copy(deep=False)
        frame.columns = pd.Index(names)
        parts["labels"] = None if list(table.columns) == list(names) else list(table.columns)
        for name in frame.columns[frame.dtypes == "object"]:
            frame[name] = with_plain_gaps(frame[name])
    else:
        frame = pd.DataFrame(used.table, design.index, names, table.dtype, copy=False)
    parts |= {"exog": used.numbers(), "names": names, "terms": _one_each(names), "frame": frame}
    return RawDesign(**parts)


def _coded(labels: pd.Series) -> tuple[pd.Series, Any]:
    value, codes = clean(labels), np.full(len(labels), np.nan)
    known = ~np.asarray(value.missing)
    name = "y" if labels.name is None else str(labels.name)
    require_rows(known, {name: value})
    codes[known], classes = read_classes(Factor.of(name, value, labels.index, known))
    return pd.Series(codes, index=labels.index, name=labels.name), classes


def read_classes(outcome: Factor) -> tuple[FloatArray, Any]:
    """The position of each label among the classes, and the classes."""
    if outcome.data.ndim != 1 or is_date(outcome.data):
        raise InputError(f"The response {outcome.code} must be one column of labels.")
    if outcome.declared is not None:
        classes = outcome.levels()
        codes = outcome.codes(classes)
    else:
        codes, classes = codes_of(outcome.data)
        warn_of_odd_labels(classes, outcome.code)
    if classes.dtype.kind == "f":
        if whole := bool(np.isfinite(classes).all() and (classes % 1 == 0).all()):
            # A column of integers with a gap is read as floats.
            classes = classes.astype(np.int64)
        if not whole and outcome.declared is None and outcome.data.dtype.kind == "f":
            raise InputError(
                f"The response {outcome.code} holds continuous values ({listing(classes, 4)}), not "
                f"labels. For a number use dfconf.conformal; for labels write C({outcome.code})."
            )
    check_size("The number of classes", len(classes), MAX_CLASSES, "Is the response an id?")
    return codes.astype(float), tuple(classes.tolist())


def labels_in(data: Any, design: Design) -> tuple[Any, ...]:
    """The classes that occur in labelled rows; none if the rows cannot be read as such."""
    if design.encoder and data is not None:
        values, index = design.encoder.evaluate([design.response], data, design.frame)
        value = values[design.response]
        known = ~np.asarray(value.missing)
        return (
            read_classes(Factor.of(design.response, value, index, known))[1] if known.any() else ()
        )
    return _coded(pd.Series(np.ravel(data[0])))[1] if isinstance(data, tuple) and data else ()
