"""The part of a formula after ``|``: fixed effects, which are absorbed and get no columns."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dfconf._blocks.effects import beside_others, crossed
from dfconf._checks import listing
from dfconf._formula.columns import as_frame, clean, codes_of
from dfconf._formula.design import Design
from dfconf._formula.encoder import column_of, missing_rows
from dfconf._typing import IntArray
from dfconf.exceptions import InputError

_NAME = re.compile(r"""(?:C|factor|as\.factor)\((.*)\)|Q\(["'](.*)["']\)|`(.*)`""")


def split_outside(text: str, separators: str) -> list[str]:
    """The pieces between those separators that stand outside all brackets and quotes."""
    pieces, depth, start = [], 0, 0
    for match in re.finditer(r"\"[^\"]*\"|'[^']*'|`[^`]*`|.", text, re.DOTALL):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if depth == 0 and match[0] in separators:
            pieces.append(text[start : match.start()])
            start = match.end()
    return [piece.strip() for piece in (*pieces, text[start:])]


def _column_name(text: str) -> str:
    if match := _NAME.fullmatch(text):
        return _column_name(match[1].strip()) if match[1] else match[2] or match[3]
    if not re.fullmatch(r"[^\W\d][\w.]*", text):
        raise InputError(
            f"After | come the columns whose effects are absorbed, as in y ~ x | firm + year or "
            f"y ~ x | firm^year; got {text!r}. Make it a column first."
        )
    return text


@dataclass(frozen=True)
class Absorbed:
    """The columns of each effect, and the rows dropped for being alone in a level.

    A design holds the values among its extras, each under ``|`` and its column's name.
    """

    terms: tuple[tuple[str, ...], ...] = ()
    singletons: int = 0

    @classmethod
    def split(cls, formula: str) -> tuple[str, Absorbed]:
        """The formula up to ``|``, and the effects after it."""
        if not isinstance(formula, str):
            return formula, cls()
        main, *effects = split_outside(formula, "|")
        if len(effects) > 1:
            raise InputError(
                "The formula has more than one |. Join fixed effects with +, and write instruments "
                "as [x ~ z] in dfconf.iv."
            )
        pieces = split_outside(effects[0], "+") if effects else []
        terms = (tuple(map(_column_name, split_outside(piece, "^:"))) for piece in pieces)
        return (main if effects else formula), cls(tuple(dict.fromkeys(terms)))

    @property
    def names(self) -> list[str]:
        return ["^".join(term) for term in self.terms]

    def codes(self, design: Design) -> list[IntArray]:
        """Each effect's level in each row of the design."""
        return [self._joined([design.extras[f"|{name}"] for name in term]) for term in self.terms]

    def new_codes(self, design: Design, new: Any) -> list[IntArray]:
        """The same for new rows; -1 where a value is missing. An unseen level is an error."""
        frame, found = as_frame(new, "The new data"), []
        for label, term, codes in zip(self.names, self.terms, self.codes(design), strict=True):
            first = np.unique(codes, return_index=True)[1]
            known = pd.MultiIndex.from_arrays(
                [design.extras[f"|{name}"].iloc[first].astype(object) for name in term]
            )
            values = [clean(column_of(frame, name)) for name in term]
            missing = missing_rows(values, len(frame))
            asked = pd.MultiIndex.from_arrays([value.data.astype(object) for value in values])
            places = np.where(missing, -1, known.get_indexer(asked))
            if (unseen := (places < 0) & ~missing).any():
                levels = (key[0] if len(key) == 1 else key for key in asked[unseen].unique())
                raise InputError(
                    f"{label} has level(s) with no estimated effect: {listing(levels)}. They were "
                    "not in the fit, or had a single row there."
                )
            found.append(places)
        return found

    @staticmethod
    def _joined(columns: list[pd.Series]) -> IntArray:
        codes = codes_of(columns[0])[0]
        for column in columns[1:]:
            codes = np.unique(crossed(codes, codes_of(column)[0]), return_inverse=True)[1]
        return codes


def design_with_effects(
    formula: str, data: Any, extras: Mapping[str, Any], **options: Any
) -> tuple[Design, Absorbed]:
    """A design without its singletons, which tell nothing and would count as clusters.

    It keeps its intercept, so that factors are coded as usual; the effects absorb that column.
    """
    main, absorbed = Absorbed.split(formula)
    extras = {**extras, **{f"|{name}": name for term in absorbed.terms for name in term}}
    design = Design.from_formula(main, data, extras=extras, offsets=True, **options)
    if not absorbed.terms or (kept := beside_others(absorbed.codes(design))).all():
        return design, absorbed
    if not kept.any():
        raise InputError(
            f"Every row is alone in its level of {listing(absorbed.names)}, so nothing is left to "
            "estimate from. Absorb a coarser effect."
        )
    dropped, subset = design.dropped + int((~kept).sum()), np.zeros(len(as_frame(data)), dtype=bool)
    subset[design.positions[kept]] = True
    # It is made anew, as a level or a knot may belong to the dropped rows alone.
    del design
    options["subset"] = subset
    design = Design.from_formula(main, data, extras=extras, offsets=True, **options)
    return replace(design, dropped=dropped), replace(absorbed, singletons=int((~kept).sum()))
