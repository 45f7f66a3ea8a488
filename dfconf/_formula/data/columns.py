"""Columns as people have them, brought to a few plain types."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dfconf._checks import listing
from dfconf._formula.data.frames import as_frame as as_frame
from dfconf._formula.data.frames import as_series, holds_integers, without_arrow
from dfconf._formula.data.frames import is_dask as is_dask
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.exceptions import InputError, InputWarning, warn

# Digits with the separators, signs and symbols that spreadsheets put around them; dates match too.
_NUMBER_LIKE = re.compile(
    r"[-+−–(<>~≈$€£¥'\s]*[.,]?\d[\d.,'’_/:\s-]*([eE][-+]?\d+)?[\s%‰$€£¥)*]*"
    r"|\d{4}-\d\d-\d\dT\d\d.*"
)
_NUMBER_WITH_UNIT = re.compile(r"[^\d]{0,4}\d[\d.,\s]*[^\d]{0,6}")
_RANGE = re.compile(r"[$€£¥]?(\d+(?:\.\d+)?) ?[-–] ?[$€£¥]?(\d+(?:\.\d+)?) ?%?")
_OPEN_RANGE = re.compile(r"[<>] ?[$€£¥]?[\d.]+ ?%?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_MARKUP = re.compile(r"</?[a-z]+[^<>]*>|^[*_`]+|[*_`]+$")
_PLACEHOLDERS = {"?", "-", "--", "–", "—", ".", "..", "n/a", "n.a.", "#n/a", "nan", "null"}
_NUMBER_TYPES = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


@dataclass(frozen=True, eq=False)
class Value:
    """Anything that a formula computes. Where ``missing`` is set, ``data`` holds only a filler.

    ``single`` marks a column that was in single precision, in which pandas would compare it.
    """

    data: Any
    missing: BoolArray | None = None
    single: bool = False

    def as_stored(self) -> Value:
        return Value(self.data.astype(np.float32), self.missing) if self.single else self

    def with_gaps(self) -> Any:
        """The data with real missing values, for functions that look for them."""
        if self.missing is None or not self.missing.any():
            return self.data
        if isinstance(self.data, np.ndarray):
            exact = self.data if _floats_hold(self.data) else self.data.astype(object)
            return np.where(self.missing, np.nan, exact.T).T
        if not isinstance(column := self.data, pd.Series):
            return self.data
        if column.dtype.kind in "iu" and not _floats_hold(column):
            column = column.convert_dtypes()
        return column.mask(self.missing)


def missing_rows(values: Iterable[Value], n: int) -> BoolArray:
    missing = np.zeros(n, dtype=bool)
    for value in values:
        if value.missing is not None:
            missing |= value.missing
    return missing


def _floats_hold(data: Any) -> bool:
    kind = data.dtype.kind
    return kind in "bf" or (kind in "iu" and bool(np.abs(data).max() <= 2**53))


def clean(column: pd.Series) -> Value:
    """A column as float64, integers, bool, text, categories or dates, and where it is missing.

    Integers may be ids, so they stay exact: as int64, uint64 or, if need be, Python's own.
    """
    column = without_arrow(column)
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype == np.float64:
        return Value(column, np.isnan(column.to_numpy()))
    missing = column.isna().to_numpy()
    kind = column.dtype.kind
    if isinstance(column.dtype, pd.CategoricalDtype) or kind in "mM":
        return Value(column, missing)
    if kind not in "biufc":
        column = column.astype(object).mask(missing, None)
        found = pd.api.types.infer_dtype(column[~missing])
        if found in ("date", "datetime", "datetime64"):
            return Value(pd.to_datetime(column, utc=found != "date"), missing)
        if found not in _NUMBER_TYPES and found != "boolean":
            return _clean_text(column)
        kind = {"boolean": "b", "integer": "i"}.get(found, "f")
    if kind == "c":
        raise InputError(f"{column.name!r} holds complex numbers.")
    if kind == "f":
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        missing = np.isnan(numbers)
    else:
        present = column[~missing]
        numbers = np.zeros(len(column), dtype=bool if kind == "b" else _integer_type(present))
        numbers[~missing] = present.to_numpy(dtype=numbers.dtype)
    single = getattr(column.dtype, "numpy_dtype", column.dtype) == np.float32
    cleaned = pd.Series(numbers, index=column.index, name=column.name, dtype=numbers.dtype)
    return Value(cleaned, missing, bool(single))


def _integer_type(column: pd.Series) -> type:
    low, high = (int(column.min()), int(column.max())) if len(column) else (0, 0)
    if low >= -(2**63) and high < 2**63:
        return np.int64
    return np.uint64 if low >= 0 and high < 2**64 else object


def is_wide(data: Any) -> bool:
    """Whether it is a column of integers that int64 cannot hold."""
    if not isinstance(data, pd.Series) or data.dtype.kind not in "uO" or not len(data):
        return False
    first = data.iloc[0] if data.dtype == object else None
    return data.dtype.kind == "u" or (type(first) is int and holds_integers(data))


def refuse_rounded_ids(value: Value, name: str) -> None:
    """Floats this large skip whole numbers, so different ids may already have become one."""
    if getattr(value.data, "dtype", np.dtype(object)).kind != "f":
        return
    sizes = np.abs(np.asarray(value.data))
    if (np.isfinite(sizes) & (sizes > 2.0 ** (24 if value.single else 53))).any():
        raise InputError(
            f"{name} labels rows with floats so large that different ids may have been rounded to "
            'one. Load it as integers or text, as with dtype="Int64" or dtype=str in read_csv.'
        )


def _as_seen(label: str) -> str:
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", label)).split())


def _clean_text(column: pd.Series) -> Value:
    """Labels that look the same are the same, and a blank cell is missing."""
    try:
        codes, labels = pd.factorize(column)
    except TypeError:
        raise InputError(f"{column.name!r} holds lists or the like, not single values.") from None
    stripped = [(_as_seen(v) or None) if isinstance(v, str) else v for v in labels]
    values = pd.Series([*stripped, None], dtype=object).to_numpy()[codes]
    cleaned = pd.Series(values, index=column.index, name=column.name, dtype=object)
    return Value(cleaned, pd.isna(values))


def is_date(column: pd.Series) -> bool:
    if column.dtype == object:
        return pd.api.types.infer_dtype(column, skipna=True) in ("period", "time", "timedelta")
    return column.dtype.kind in "mM"


def finite_numbers(data: pd.Series | FloatArray, code: str, index: pd.Index) -> FloatArray:
    """A finite (n, width) matrix."""
    if data.dtype.kind not in "bif":
        refuse_ambiguous(labels := pd.Series(data), code)
        raise InputError(f"{code} must hold numbers, but holds {listing(labels.unique(), 4)}.")
    numbers = np.asarray(data, dtype=np.float64)
    numbers = numbers[:, None] if numbers.ndim == 1 else numbers
    if not np.isfinite(numbers).all():
        bad = ~np.isfinite(numbers).all(axis=1)
        raise InputError(
            f"{code} is infinite or undefined in {bad.sum()} row(s): "
            f"{listing(index[bad])}. Mend those values, or leave them out with subset=."
        )
    return numbers


def refuse_ambiguous(data: pd.Series, code: str) -> None:
    """Dates, and numbers written as text, are neither clearly numbers nor categories."""
    if is_date(data):
        raise InputError(
            f"{code} holds dates or durations. Use elapsed time, such as "
            f"I(({code} - {code}.min()).dt.days), or C({code}) for a level each."
        )
    if data.dtype == object and len(data) and not _are_ranges(data):
        refuse_numbers_as_text(data, code)


def _are_ranges(column: pd.Series) -> bool:
    """Whether the labels name classes such as 0, 1-4, 5-9 and 10+.

    Dates such as 2020-01 or 01-15 do not pass: read as ranges, they run backwards or overlap.
    """
    labels = [_THOUSANDS.sub("", str(label)) for label in column.dropna().unique()]
    ranges = [(float(m[1]), float(m[2])) for m in map(_RANGE.fullmatch, labels) if m]
    if not ranges or any(low > high for low, high in ranges):
        return False
    if any(before[1] > after[0] for before, after in pairwise(sorted(ranges))):
        return False
    classes = [label for label in labels if _RANGE.fullmatch(label) or _OPEN_RANGE.fullmatch(label)]
    return 2 * len(classes) >= sum(bool(_NUMBER_LIKE.fullmatch(label)) for label in labels)


def refuse_numbers_as_text(column: pd.Series, code: str) -> None:
    """Text that is mostly numbers would otherwise become a dummy for each value."""
    counts = column.value_counts(sort=False)
    numeric = np.array([bool(_NUMBER_LIKE.fullmatch(str(v))) for v in counts.index], dtype=bool)
    with_unit = sum(bool(_NUMBER_WITH_UNIT.fullmatch(str(v))) for v in counts.index)
    mostly = numeric.mean() >= 0.5 or counts[numeric].sum() >= counts.sum() / 2
    if not (mostly or with_unit > max(0.8 * counts.sum(), 5)):
        return
    unreadable = counts.index[pd.to_numeric(counts.index, errors="coerce").isna()]
    # The cell that made pandas read text may be blank, or lie in a row that was dropped.
    cause = "" if len(unreadable) else " A row of units or a cell of spaces in the file does that."
    raise InputError(
        f"{code} holds numbers or dates as text, such as "
        f"{listing(unreadable if len(unreadable) else counts.index, 4)}.{cause} Convert it with "
        "pd.to_numeric or pd.to_datetime, or give read_csv the file's decimal=, thousands= and "
        f"na_values=. If they are category labels, write C({code})."
    )


def _folded(label: object) -> str:
    text = str(label)
    if text.isascii() and text.isalnum():
        return text.lower()
    text = unicodedata.normalize("NFKC", html.unescape(text))
    return _MARKUP.sub("", _as_seen(text).casefold()).strip()


def _unpunctuated(label: str) -> str:
    """Signs that tell grades and amounts apart, as in A+, A- and .5, are kept."""
    return label.lstrip(' "“').rstrip(' .,;:"”') or label


def warn_of_odd_labels(labels: pd.Index, code: str, placeholders: bool = True) -> None:
    if not any(isinstance(label, str) for label in labels):
        return
    folded = pd.Index(list(map(_folded, labels)), dtype=object)
    for odd, problem in (
        (
            labels[folded.map(_unpunctuated).duplicated(keep=False)],
            "differ only in case or markup, or in stray spaces, punctuation or type",
        ),
        (labels[folded.isin(_PLACEHOLDERS) & placeholders], "look like marks for a missing value"),
    ):
        if len(odd):
            warn(
                f"{code} has levels that {problem}: {listing(odd)}. Each counts as a level of its "
                'own. If that is meant, give the column .astype("category"), and as a term '
                "write it in C().",
                InputWarning,
            )


def codes_of(column: pd.Series) -> tuple[IntArray, pd.Index]:
    """Codes and the levels that occur: in a categorical's own order, otherwise sorted."""
    codes, levels = pd.factorize(column, sort=True)
    return codes.astype(np.int64), pd.Index(levels.tolist(), tupleize_cols=False)


def level_codes(column: pd.Series) -> IntArray:
    """The codes of `codes_of` alone. Small integers are counted, which is faster than hashing."""
    if column.dtype == np.int64 and len(values := column.to_numpy()):
        low = int(values.min())
        if int(values.max()) - low < 4 * len(values):
            return (np.cumsum(np.bincount(shifted := values - low) > 0) - 1)[shifted]
    return pd.factorize(column, sort=True)[0].astype(np.int64)


def per_row(values: Any, index: pd.Index, rows: IntArray | None, name: str) -> pd.Series:
    """One value for each of the chosen ``rows``: a Series by its labels, anything else in order."""
    chosen = index if rows is None else index[rows]
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        if np.ndim(values) != 1 or len(values) != len(index):
            raise InputError(
                f"{name} needs one value for each of the {len(index)} rows; got the shape "
                f"{np.shape(values)}."
            )
        values = as_series(values).set_axis(index)
    if values.index.equals(index):
        return values if rows is None else values.iloc[rows]
    if values.index.equals(chosen):
        return values
    if not values.index.is_unique:
        problem = "its index repeats labels and differs from the data's"
    elif (absent := ~chosen.isin(values.index)).any():
        problem = f"it lacks the rows {listing(chosen[absent])}"
    elif not index.is_unique:
        problem = "the data's index repeats labels"
    else:
        return values.reindex(chosen)
    raise InputError(
        f"{name} is matched to the data by index, but {problem}. To match by position, pass its "
        ".to_numpy()."
    )


def subset_rows(subset: Any, index: pd.Index) -> IntArray | None:
    """The positions that a boolean mask or a list of row labels selects."""
    if subset is None:
        return None
    if isinstance(subset, slice):
        return pd.Series(np.arange(len(index)), index=index).loc[subset].to_numpy()
    if np.ndim(subset) != 1:
        raise InputError("subset must be a boolean mask, such as data.x > 0, or row labels.")
    if pd.api.types.infer_dtype(as_series(subset), skipna=True) == "boolean":
        return np.flatnonzero(clean(per_row(subset, index, None, "subset")).data)
    labels = pd.Index(subset)
    if not labels.is_unique:
        raise InputError("subset repeats row labels. If it is a 0/1 mask, pass it as booleans.")
    if (absent := ~labels.isin(index)).any():
        raise InputError(f"subset has labels that the data lacks: {listing(labels[absent])}.")
    return index.get_indexer_for(labels)
