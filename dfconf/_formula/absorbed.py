"""The part of a formula after ``|``: fixed effects, which are absorbed and get no columns."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import patsy

from dfconf._checks import listing
from dfconf._formula.data.columns import as_frame, clean, level_codes, subset_rows
from dfconf._formula.data.types import Data, PerRow, Subset
from dfconf._formula.design import Design
from dfconf._formula.encoder import column_of, missing_rows
from dfconf._formula.factors import Factor
from dfconf._numerics.fixed_effects import crossed, without_singletons
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.exceptions import InputError

_WITH_SLOPES = re.compile(r"""((?:"[^"]*"|'[^']*'|`[^`]*`|[^\["'`])+)\[(.*)\]""", re.DOTALL)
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
            f"After | come the columns whose effects are absorbed, as in y ~ x | firm + year, "
            f"y ~ x | firm^year or y ~ x | firm[year]; got {text!r}. Make it a column first."
        )
    return text


def _entries(piece: str) -> Iterator[tuple[tuple[str, ...], str | None]]:
    """The factor and the slope of each effect in ``a^b``, ``a[x, z]`` or ``a[[x]]``."""
    match = _WITH_SLOPES.fullmatch(piece)
    factor, inside = (match[1], match[2].strip()) if match else (piece, "")
    term = tuple(map(_column_name, split_outside(factor, "^:")))
    if inside.startswith("[") and inside.endswith("]"):
        inside = inside[1:-1]
    else:
        yield term, None
    for name in split_outside(inside, ",") if match else ():
        yield term, _column_name(name)


@dataclass(frozen=True)
class Absorbed:
    """The effects of a formula. A design holds their columns among its extras, as ``|name``.

    Attributes
    ----------
    terms, slopes
        For each effect, the columns of its factor, and the column that it multiplies or None. So
        ``id[t]`` is two effects.
    singletons
        The number of rows dropped for being alone in a level.
    droppable
        The columns of the design that may be left out. Of a collinear set, the last one here is.
    left_out
        Digests of the levels in the rows that the fit dropped, whose labels are not kept.
    """

    terms: tuple[tuple[str, ...], ...] = ()
    singletons: int = 0
    slopes: tuple[str | None, ...] = ()
    droppable: tuple[int, ...] = ()
    left_out: IntArray = field(default_factory=lambda: np.empty(0, np.int64), compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "slopes", self.slopes or (None,) * len(self.terms))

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
        entries = dict.fromkeys(entry for piece in pieces for entry in _entries(piece))
        terms, slopes = tuple(term for term, _ in entries), tuple(slope for _, slope in entries)
        return (main if effects else formula), cls(terms, slopes=slopes)

    @property
    def names(self) -> list[str]:
        return [
            "^".join(term) + ("" if slope is None else f"[[{slope}]]")
            for term, slope in zip(self.terms, self.slopes, strict=True)
        ]

    @property
    def columns(self) -> list[str]:
        """Those of the data that the effects read."""
        factors = (name for term in self.terms for name in term)
        return list(dict.fromkeys([*factors, *filter(None, self.slopes)]))

    @property
    def has_constant(self) -> bool:
        """Whether the effects absorb the intercept, which slopes alone do not."""
        return None in self.slopes

    def keeping(self, columns: Collection[int]) -> Absorbed:
        """The same, but these columns of the design are never dropped, nor make another drop."""
        return replace(self, droppable=tuple(j for j in self.droppable if j not in columns))

    def codes(self, design: Design) -> list[IntArray]:
        """Each effect's level in each row of the design."""
        return [self._joined([design.extras[f"|{name}"] for name in term]) for term in self.terms]

    def non_singletons(self, extras: Mapping[str, pd.Series]) -> BoolArray:
        """The rows that are left when those alone in a level of a plain effect are dropped."""
        plain = [term for term, slope in zip(self.terms, self.slopes, strict=True) if slope is None]
        kept = without_singletons([self._joined([extras[f"|{n}"] for n in term]) for term in plain])
        if not kept.any():
            raise InputError(
                f"Every row is alone in its level of {listing(self.names)}, so nothing is left "
                "to estimate from. Absorb a coarser effect."
            )
        return kept

    def slope_values(self, design: Design) -> list[FloatArray | None]:
        """What each effect multiplies in each row of the design; None for a plain effect."""
        return [
            None if name is None else _numbers(name, design.extras[f"|{name}"])
            for name in self.slopes
        ]

    def at(
        self, design: Design, new: pd.DataFrame
    ) -> tuple[BoolArray, list[IntArray], list[FloatArray | None]]:
        """The new rows whose effects were all estimated, and the codes and slopes of those rows.

        A level that the fit's data never had is an error.
        """
        values = {name: clean(column_of(new, name)) for name in self.columns}
        complete, found = ~missing_rows(values.values(), len(new)), []
        for term, codes in zip(self.terms, self.codes(design), strict=True):
            first = np.unique(codes, return_index=True)[1]
            known = _keys([design.extras[f"|{name}"].iloc[first] for name in term])
            asked = _keys([values[name].data for name in term])
            found.append(known.get_indexer(asked))
            absent = asked[complete & (found[-1] < 0)].unique()
            if len(unseen := absent[~np.isin(_digests(term, absent), self.left_out)]):
                levels = (key[0] if len(key) == 1 else key for key in unseen)
                raise InputError(
                    f"{'^'.join(term)} has level(s) with no estimated effect: {listing(levels)}. "
                    "They were not in the fit."
                )
        usable = complete & (np.min(found, axis=0) >= 0)
        slopes = [
            None if name is None else _numbers(name, values[name].data[usable])
            for name in self.slopes
        ]
        return usable, [codes[usable] for codes in found], slopes

    @staticmethod
    def _joined(columns: list[pd.Series]) -> IntArray:
        codes = level_codes(columns[0])
        for column in columns[1:]:
            codes = np.unique(crossed(codes, level_codes(column)), return_inverse=True)[1]
        return codes


def _numbers(name: str, column: pd.Series) -> FloatArray:
    return Factor(f"The slope's variable {name}", column, column.index).numbers()[:, 0]


def _keys(columns: list[pd.Series]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([column.astype(object) for column in columns])


def _digests(term: tuple[str, ...], keys: pd.MultiIndex) -> IntArray:
    # A missing value turns a column of whole numbers into floats.
    texts = [
        "^".join(str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in term + key)
        for key in keys
    ]
    return np.asarray(pd.util.hash_array(np.array(texts, dtype=object))).view(np.int64)


def design_with_effects(
    formula: str, data: Data, extras: Mapping[str, PerRow | None], **options: Any
) -> tuple[Design, Absorbed]:
    """A design without its singletons, which tell nothing and would count as clusters.

    It keeps its intercept, so that factors are coded as usual; the effects absorb that column.
    """
    main, absorbed = Absorbed.split(formula)
    frame, subset = as_frame(data), options.get("subset")
    extras = {**extras, **{f"|{name}": name for name in absorbed.columns}}
    if not absorbed.terms:
        return Design.from_formula(main, frame, extras=extras, offsets=True, **options), absorbed
    singletons = 0

    def drop_singletons(columns: Mapping[str, pd.Series]) -> BoolArray:
        nonlocal singletons
        kept = absorbed.non_singletons(columns)
        singletons = len(kept) - int(kept.sum())
        return kept

    narrow = drop_singletons if absorbed.has_constant else None
    design = Design.from_formula(main, frame, extras=extras, offsets=True, narrow=narrow, **options)
    # Refuses a slope's variable that holds no numbers.
    absorbed.slope_values(design)
    absorbed = replace(absorbed, singletons=singletons)
    if design.dropped:
        absorbed = replace(absorbed, left_out=_left_out(absorbed, frame, subset, design.positions))
    order = np.argsort(_is_reference(design), kind="stable").tolist()
    return design, replace(absorbed, droppable=tuple(order))


def _left_out(absorbed: Absorbed, frame: pd.DataFrame, subset: Subset, used: IntArray) -> IntArray:
    dropped, chosen = np.zeros(len(frame), dtype=bool), subset_rows(subset, frame.index)
    dropped[slice(None) if chosen is None else chosen] = True
    dropped[used] = False
    found = [
        _digests(term, _keys([clean(column_of(frame, n)[dropped]).data for n in term]).unique())
        for term in set(absorbed.terms)
    ]
    return np.unique(np.concatenate(found))


def _is_reference(design: Design) -> list[bool]:
    """Which columns stand for a reference level that the formula names, or for False.

    In ``C(t, Treatment(1)):treated`` every period has a column, since ``treated`` is no term of its
    own. The effects make one of them redundant, and it should be that of the period named.
    """
    assert design.encoder is not None
    coding, flags = design.encoder.coding, []
    # A factor with a column for each level has a square contrast matrix.
    whole = {c for b in coding.blocks for c, m in b if m is not None and len(m) == m.shape[1]}
    beside = {c for b in coding.blocks if whole & dict(b).keys() for c, _ in b}
    named = {code: _named_reference(design, code) for code in beside & coding.levels.keys()}
    factors = {":".join(term): term for term in design.encoder.formula.terms}
    for term, (start, stop) in design.terms.items():
        codes = [code for code in factors.get(term, ()) if code in named]
        any_named = any(named[code] is not None for code in codes)
        marks = [
            f"{code}[{coding.levels[code][0] if named[code] is None else named[code]}]"
            for code in codes
            if any_named or coding.levels[code].dtype == bool
        ]
        flags += [any(mark in name for mark in marks) for name in design.names[start:stop]]
    return flags


def _named_reference(design: Design, code: str) -> object:
    """The label of the reference level that the formula chose for a factor, or None."""
    assert design.encoder is not None
    try:
        values, index = design.encoder.evaluate([code], design.frame, along=True)
    except InputError:
        # It reads other rows, so it cannot be evaluated again.
        return None
    factor = Factor.of(code, values[code], index, np.ones(len(index), dtype=bool))
    if (declared := factor.declared) is None:
        return None
    labels = factor.labels(design.encoder.coding.levels[code])
    contrast = declared.contrast() if isinstance(declared.contrast, type) else declared.contrast
    if isinstance(contrast, patsy.Treatment):
        return labels[contrast.code_without_intercept(labels).matrix.any(axis=1).argmin()]
    return None if declared.levels is None and declared.ref is None else labels[0]
