"""Which columns of a design are controls, endogenous regressors and instruments."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass

from dfconf._checks import check_size, listing
from dfconf._formula import Design
from dfconf._formula.absorbed import Absorbed, split_outside
from dfconf._formula.coding import Coding
from dfconf._formula.language.syntax import Formula, labels_of, names_in, parse
from dfconf._formula.language.terms import Term
from dfconf._inference.panel import EffectsSummary, Panel, PanelWithoutRows
from dfconf.exceptions import InputError

MOST_ENDOGENOUS, MOST_INSTRUMENTS = 10, 200
_SPELLING = (
    "Write the endogenous regressors and their instruments in one pair of brackets, as in "
    '"y ~ w + [x ~ z1 + z2] | firm".'
)


@dataclass(frozen=True)
class Roles:
    """The places of the ``endogenous`` columns and the ``instruments``. The rest are controls.

    On Dask the design cannot show the effects, groups and weights, so the last three fields do.
    """

    endogenous: tuple[int, ...]
    instruments: tuple[int, ...]
    absorbed: Absorbed
    formula: str | None = None
    unordered: bool = False
    summary: EffectsSummary | None = None
    grouped: bool = False
    weighted: bool = False

    def panel(self, design: Design) -> Panel:
        if self.summary:
            return PanelWithoutRows(design, self.absorbed, None, self.summary, self.grouped)
        return Panel.of(design, self.absorbed)

    def order(self, panel: Panel) -> list[int]:
        """The columns as a fit takes them: controls, instruments, endogenous regressors."""
        bracketed = [*self.instruments, *self.endogenous]
        return [*(j for j in panel.columns if j not in bracketed), *bracketed]

    def check(self, design: Design) -> Roles:
        regressors, instruments = (
            [design.names[j] for j in places] for places in (self.endogenous, self.instruments)
        )
        if not regressors:
            raise InputError("There is no endogenous regressor. Use dfconf.ols for such a model.")
        if len(instruments) < len(regressors):
            raise InputError(
                f"There are too few instruments: {len(instruments)} ({listing(instruments)}) for "
                f"{len(regressors)} endogenous column(s) ({listing(regressors)}). Each needs one."
            )
        _check_counts(len(regressors), len(instruments))
        return self


@dataclass(frozen=True)
class Brackets:
    """A formula in linearmodels' syntax, taken apart. ``effects`` is what follows its bar."""

    text: str
    response: str
    controls: str
    endogenous: str
    instruments: str
    effects: str

    @classmethod
    def of(cls, formula: object) -> Brackets:
        if not isinstance(formula, str):
            raise InputError(f"The formula must be a string. {_SPELLING}")
        main, *effects = split_outside(formula, "|")
        response, *right = split_outside(main, "~")
        pieces = [split_outside(piece, "-") for side in right for piece in split_outside(side, "+")]
        marked = [p for p in pieces if p[0].startswith("[") and p[0].endswith("]")]
        inside = split_outside(marked[0][0][1:-1], "~") if len(marked) == len(right) == 1 else []
        if len(inside) != 2 or not all(inside) or len(effects) > 1:
            raise InputError(f"Cannot read the formula {formula!r}. {_SPELLING}")
        controls = "1"
        for first, *removed in pieces:
            if first not in ("", marked[0][0]):
                controls += f" + {first}"
            controls += "".join(f" - {term}" for term in removed)
        bar = "".join(f" | {terms}" for terms in effects)
        return cls(formula, response, controls, inside[0], inside[1], bar)

    @property
    def joined(self) -> str:
        """An ordinary formula with all the terms, so that factors are coded against each other."""
        right = f"{self.controls} + ({self.endogenous}) + ({self.instruments})"
        return f"{self.response} ~ {right}{self.effects}"

    def check_size(
        self, columns: Sequence[Hashable], formula: Formula, coding: Coding, rows: int
    ) -> None:
        """Refuse too many columns before they are built."""
        spans = {frozenset(term): coding.terms[":".join(term)] for term in formula.terms if term}
        counts = (
            sum(len(range(*spans.get(frozenset(t), (0, 0)))) for t in self._terms(part, columns))
            for part in (self.endogenous, self.instruments)
        )
        _check_counts(*counts)

    def roles(
        self,
        design: Design,
        absorbed: Absorbed,
        columns: Sequence[Hashable],
        reserved: Iterable[object],
    ) -> Roles:
        if design.encoder is None:
            raise ValueError("brackets belong to a formula")
        inside = f"{self.response} ~ {self.endogenous} + {self.instruments}"
        if design.offset is not None and parse(inside, columns).offsets:
            raise InputError("Write the offset outside the brackets.")
        own, instruments = (
            self._terms(part, columns) for part in (self.endogenous, self.instruments)
        )
        labels = labels_of(columns)
        bracketed = [n for term in own + instruments for c in term for n in names_in(c, labels)[0]]
        taken = [*bracketed, *(name for name in reserved if isinstance(name, str))]
        controls = self._terms(self.controls, columns, taken)
        factors = set(design.encoder.coding.levels)
        for terms, others, fault in (
            (instruments, controls, "both an instrument and a control. An instrument must be left "
             "out of the equation: keep it in one place"),
            (own, controls, "both endogenous and a control. Keep it in one place"),
            (own, instruments, "its own instrument. If it is exogenous, make it a control"),
        ):  # fmt: skip
            # An interaction with factors spans the term itself.
            both = [t for t in terms if any({*t} <= {*o} <= {*t} | factors for o in others)]
            if both:
                raise InputError(f"{listing(map(':'.join, both))} is {fault}.")
        self._refuse_functions_of_endogenous(own, controls, instruments, labels)
        spans = {frozenset(t): design.terms[":".join(t)] for t in design.encoder.formula.terms if t}
        endogenous, excluded = (
            tuple(j for term in terms for j in range(*spans[frozenset(term)]))
            for terms in (own, instruments)
        )
        absorbed = absorbed.keeping({*endogenous, *excluded})
        return Roles(endogenous, excluded, absorbed, self.text).check(design)

    def _refuse_functions_of_endogenous(
        self,
        own: list[Term],
        controls: list[Term],
        instruments: list[Term],
        labels: Collection[str],
    ) -> None:
        """A control or an instrument that reads an endogenous column is endogenous too."""

        def read(term: Term) -> set[str]:
            return {name for code in term for name in names_in(code, labels)[0]} & set(labels)

        plain = [term for term in own if len(read(term)) == 1 and not any(map(_is_lag, term))]
        endogenous = {name for term in plain for name in read(term)}
        # Of a product such as x:m, the endogenous part is what appears nowhere else by itself.
        alone = {
            name for term in controls + instruments if len(read(term)) == 1 for name in read(term)
        }
        for term in own:
            if not read(term) & endogenous and not any(map(_is_lag, term)):
                endogenous |= read(term) - alone if len(read(term) - alone) == 1 else set()
        for terms, role in ((controls, "a control"), (instruments, "an instrument")):
            for term in terms:
                if not (names := read(term) & endogenous) or any(map(_is_lag, term)):
                    continue
                name, text, first = min(names), ":".join(term), ":".join(instruments[0])
                partner = re.sub(
                    rf"(?<![\w.]){re.escape(name)}(?![\w.])", first.replace("\\", "\\\\"), text
                )
                remedy = "Leave it out."
                if terms is controls and text != name:
                    remedy = (
                        "Move it into the brackets with an instrument of its own, as in "
                        f"[{self.endogenous} + {text} ~ {self.instruments} + {partner}]."
                    )
                raise InputError(
                    f"{text!r} depends on the endogenous {name!r}, so it cannot be {role}. {remedy}"
                )

    def _terms(
        self, part: str, columns: Sequence[Hashable], reserved: Iterable[str] = ()
    ) -> list[Term]:
        return [t for t in parse(f"{self.response} ~ {part}", columns, reserved).terms if t]


def _check_counts(endogenous: int, instruments: int) -> None:
    check_size("The number of endogenous columns", endogenous, MOST_ENDOGENOUS, "Use fewer.")
    check_size("The number of instruments", instruments, MOST_INSTRUMENTS, "Keep the strongest.")


def _is_lag(code: str) -> bool:
    """A lag of an endogenous column may be exogenous."""
    return re.search(r"\b(shift|lag)\(", code) is not None
