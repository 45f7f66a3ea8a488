"""Which of the two labels of a binary response is the positive class."""

from __future__ import annotations

import pandas as pd

from dfconf._checks import listing
from dfconf.exceptions import InputError

# Pairs of words that say themselves which is Y = 1: the second.
_KNOWN_PAIRS = [
    ("no", "yes"),
    ("n", "y"),
    ("false", "true"),
    ("f", "t"),
    ("fail", "pass"),
    ("failure", "success"),
    ("negative", "positive"),
    ("neg", "pos"),
    ("absent", "present"),
]


def refuse_proportions(levels: pd.Index, code: str) -> None:
    numbers = pd.to_numeric(pd.Series(levels.tolist(), dtype=object), errors="coerce")
    if numbers.between(0, 1).all() and not numbers.isin([0, 1]).all():
        raise InputError(
            f"The response {code} holds proportions ({listing(levels, 4)}), not the labels of two "
            "classes. Give one row for each trial, with its outcome. If two such numbers are "
            "labels, name one with positive=."
        )


def with_opposite(lone: pd.Index, positive: object) -> pd.Index:
    """A single word and its opposite, if it has one: "no" alone means that no row has the event."""
    for pair in _KNOWN_PAIRS:
        if _folded(lone[0]) in pair:
            other = pair[1 - pair.index(_folded(lone[0]))]
            return pd.Index([lone[0], positive if _folded(positive) == other else other])
    return lone


def refuse_other_than_two(levels: pd.Index, code: str) -> None:
    if len(levels) != 2:
        respelt = len({_folded(level) for level in levels}) == 2
        raise InputError(
            f"The response {code} must have two classes, but has {len(levels)}: {listing(levels)}."
            + (" Some differ only in letter case: spell each class one way." if respelt else "")
        )


def sorted_pair(levels: pd.Index, code: str, strict: bool) -> pd.Index:
    """Two labels with the positive one last. If ``strict``, their order must be evident."""
    if not any(isinstance(level, str) for level in levels):
        return levels
    numbers, words = pd.to_numeric(levels, errors="coerce"), tuple(map(_folded, levels))
    if not numbers.hasnans and numbers[0] != numbers[1]:
        return levels[numbers.argsort()]
    if words in _KNOWN_PAIRS or words[::-1] in _KNOWN_PAIRS:
        return levels if words in _KNOWN_PAIRS else levels[::-1]
    if not strict:
        return levels
    raise InputError(
        f"The response {code} has the labels {listing(levels)}, and it is ambiguous which is the "
        f"event, Y = 1. Pass positive={levels[0]!r} or positive={levels[1]!r}."
    )


def chosen_pair(levels: pd.Index, positive: object, code: str) -> pd.Index:
    """Two labels, with ``positive`` last."""
    if pd.api.types.is_scalar(positive) and not pd.isna(positive):
        for form in (lambda label: label, _folded):
            first, last = (form(level) == form(positive) for level in levels)
            if first != last:
                return levels if last else levels[::-1]
    raise InputError(
        f"positive must be one of the classes of {code}, {listing(levels)}; got {positive!r}."
    )


def _folded(label: object) -> str:
    return str(label).strip().casefold()
