"""Which levels get a column in fixest's ``i``, and how those columns are named."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfconf._formula.functions.levels import no_level, places_of, r_text
from dfconf._typing import BoolArray


@dataclass(frozen=True, eq=False)
class Choice:
    """Which levels of one variable get a column."""

    name: str
    ref: Any = None
    keep: Any = None

    def chosen(self, levels: Sequence[Any], code: str) -> BoolArray:
        chosen = np.ones(len(levels), dtype=bool)
        if self.keep is not None:
            chosen &= np.isin(np.arange(len(levels)), matches(self.keep, levels, code))
        if self.ref is not None:
            chosen[[0] if self.ref is True else matches(self.ref, levels, code)] = False
        return chosen


@dataclass(frozen=True, eq=False)
class Indicators:
    """A choice for each categorical variable of ``i``, and the name of its numeric one."""

    choices: tuple[Choice, ...]
    slope: str | None = None

    @property
    def is_factor(self) -> bool:
        """Whether it is coded like any factor, which loses its first level to an intercept."""
        return self.slope is None and all(c.ref is None and c.keep is None for c in self.choices)

    def label(self, cell: Sequence[Any]) -> str:
        parts = [f"{c.name}::{r_text(level)}" for c, level in zip(self.choices, cell, strict=True)]
        return ":".join(parts if self.slope is None else [*parts, self.slope])


def matches(wanted: Any, levels: Sequence[Any], code: str) -> list[int]:
    """As in fixest, a list may name absent levels, so long as one is there."""
    if not (places := places_matching(wanted, levels)):
        raise no_level(code, np.asarray(wanted).tolist(), levels)
    return places


def places_matching(wanted: Any, levels: Sequence[Any]) -> list[int]:
    """Text that starts with @ is a regular expression."""
    places = []
    for item in np.array(list(wanted) if np.ndim(wanted) else [wanted], dtype=object):
        if isinstance(item, str) and item.startswith("@"):
            places += [j for j, level in enumerate(levels) if re.search(item[1:], r_text(level))]
        else:
            places += places_of(item, levels)
    return places
