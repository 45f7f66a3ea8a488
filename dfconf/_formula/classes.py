"""Which of the two labels of a binary response is the positive class."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

from dfconf._checks import listing
from dfconf.exceptions import InputError, InputWarning, warn

# Words for the absence of the event. Where one sorts last, the order is probably an accident.
_ABSENCE = re.compile(
    r"controls?|ctrl|placebo|healthy|normal|well|benign|negative|absent|false|fail(ed|ure)?|"
    r"none|never|neither|other|censored|reject(ed)?|denied|declined|legit(imate)?|genuine|"
    r"n|no|(no|not|non|without)[ _.-].*"
)
_NEGATION = r"(un|in|im|ir|dis|non?|not)[ _.-]?"


def refuse_proportions(levels: pd.Index, code: str) -> None:
    numbers = pd.to_numeric(pd.Series(levels.tolist(), dtype=object), errors="coerce")
    if numbers.between(0, 1).all() and not numbers.isin([0, 1]).all():
        raise InputError(
            f"The response {code} holds proportions ({listing(levels, 4)}), not the labels of two "
            "classes. Give one row for each trial, with its outcome. If two such numbers are "
            "labels, name one with positive=."
        )


def refuse_other_than_two(levels: pd.Index, code: str) -> None:
    if len(levels) != 2:
        respelt = len({_folded(level) for level in levels}) == 2
        raise InputError(
            f"The response {code} must have two classes, but has {len(levels)}: {listing(levels)}."
            + " Some differ only in letter case: spell each class one way." * respelt
        )


def sorted_pair(levels: pd.Index, code: str) -> pd.Index:
    """Two labels in sort order, whatever their letter case. Numbers in text sort as numbers."""
    if not all(isinstance(level, str) for level in levels):
        return levels
    numbers = pd.to_numeric(levels, errors="coerce")
    keys = list(map(_folded, levels)) if numbers.hasnans else list(numbers)
    levels = levels[::-1] if keys[0] > keys[1] else levels
    first, last = map(_folded, levels)
    denies = re.fullmatch(_NEGATION + re.escape(first), last)
    if first == last or denies or (_ABSENCE.fullmatch(last) and not _ABSENCE.fullmatch(first)):
        warn(
            f"The positive class of {code} is {levels[1]!r}, because it sorts after {levels[0]!r}. "
            f"Pass positive={levels[0]!r} if you mean the other, or positive={levels[1]!r} to "
            "confirm.",
            InputWarning,
        )
    return levels


def chosen_pair(levels: pd.Index, positive: Any, code: str) -> pd.Index:
    """Two labels, with ``positive`` last."""
    if pd.api.types.is_scalar(positive) and not pd.isna(positive):
        for form in (lambda label: label, _folded):
            first, last = (form(level) == form(positive) for level in levels)
            if first != last:
                return levels if last else levels[::-1]
    raise InputError(
        f"positive must be one of the classes of {code}, {listing(levels)}; got {positive!r}."
    )


def _folded(label: Any) -> str:
    return str(label).strip().casefold()
