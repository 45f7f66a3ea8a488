"""From the text of a formula to its terms, by patsy's rules and with R's ``^`` and ``%in%``.

patsy's parser is not public, recurses once for each term, and expands a product before anything can
count it. The tests compare this one with it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from patsy import EvalFactor

from dfconf._checks import check_size
from dfconf._formula.language.dialect import NUMBER, QUOTED, is_r, tidied
from dfconf._formula.limits import MAX_COLUMNS
from dfconf.exceptions import InputError

Term = tuple[str, ...]

# %in% nests one term in another, unless a list of values follows it.
_TOKEN = re.compile(
    rf"{QUOTED}|{NUMBER}|\w+(?:::(?=\w+\())?|\*\*|//|%/%|%in%(?!\s*(?:c\(|[\[\"'\d]))|\S"
)
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "%in%": 3, ":": 4, "**": 5, "^": 5}
_SAME_AS = {"%in%": ":", "^": "**"}
_ENDS_CODE = {*_BINDING, "~", ")"}
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")
_MAX_PAIRS = 1_000_000
_MAX_DEPTH = 100
_REMEDY = "Write fewer interactions, such as (a + b + c)**2 for the two-way ones."


@dataclass(frozen=True)
class _Part:
    """``intercept`` is True if this part adds it, False if it removes it, and otherwise None."""

    terms: Sequence[Term] = ()
    intercept: bool | None = None
    number: str | None = None


def read_terms(text: str) -> tuple[str, tuple[Term, ...]]:
    """The code of the response, and the terms. The intercept is ``()``."""
    reader = _Reader(text)
    response = "" if reader.next in ("~", "+", "-") else reader.response()
    if not response or reader.take() != "~":
        raise InputError("The left of ~ must be one response. Put arithmetic in I(...).")
    right = reader.expression(1, 0)
    if reader.next:
        raise InputError(f"{reader.next!r} is out of place")
    return response, ((),) * (right.intercept is not False) + tuple(_terms_of(right))


def codes_in(text: str) -> list[str]:
    """The code of each factor that is written, whatever is then done with it."""
    reader, codes = _Reader(text), []
    while reader.next:
        if reader.next in (*_ENDS_CODE, "("):
            reader.take()
        else:
            codes.append(reader.code())
    return codes


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text.replace("\n", " ")
        self._tokens, self._at = list(_TOKEN.finditer(self._text)), 0

    @property
    def next(self) -> str:
        return self._tokens[self._at][0] if self._at < len(self._tokens) else ""

    def take(self) -> str:
        token = self.next
        self._at += 1
        return token

    def response(self) -> str:
        depth, outside = 0, set[str]()
        for end, token in enumerate(match[0] for match in self._tokens):
            if token == "~" and not depth:
                # Only a sum could mean two responses.
                if outside & {"*", "/", "**", "^"} and not outside & {"+", "-"}:
                    self._at = end
                    return _normalised(f"I({self._source(0)})")
                break
            depth += (token in _OPENING) - (token in _CLOSING)
            outside |= set() if depth else {token}
        terms = self._operand(0).terms if self.next == "(" else [(self.code(),)]
        single = len(terms) == len(terms[0]) == 1 if terms else False
        return terms[0][0] if single and not re.fullmatch(NUMBER, terms[0][0]) else ""

    def expression(self, binding: int, depth: int) -> _Part:
        check_size("The depth of parentheses", depth, _MAX_DEPTH, "Write fewer.")
        first, left = self._at, self._operand(depth)
        while _BINDING.get(self.next, 0) >= binding:
            typed = self.take()
            operator = _SAME_AS.get(typed, typed)
            right = self.expression(_BINDING[typed] + 1, depth)
            if _is_idle(operator, left, right):
                raise InputError(
                    f"In a formula, {typed} acts on terms, and in {self._source(first)!r} it "
                    "does nothing. For arithmetic use I(...), as in I(x**2) or I(a - b)."
                )
            left = _combine(operator, left, right)
        return replace(left, terms=_distinct(left.terms))

    def _operand(self, depth: int) -> _Part:
        if self.next == "(":
            self.take()
            inner = self.expression(1, depth + 1)
            if self.take() != ")":
                raise InputError("a parenthesis is not closed")
            return inner
        if self.next in ("+", "-"):
            sign, inner = self.take(), self.expression(2, depth + 1)
            if sign == "+":
                return _Part(_terms_of(inner), inner.intercept)
            if inner.number not in ("0", "1"):
                raise InputError("a leading minus can only be used with 1 or 0")
            return _Part((), not inner.intercept)
        code = self.code()
        if re.fullmatch(NUMBER, code):
            return _Part((), {"0": False, "1": True}.get(code), code)
        return _Part([(code,)])

    def code(self) -> str:
        """Python code, up to the next operator outside brackets."""
        first, depth = self._at, 0
        while self.next and (depth or self.next not in _ENDS_CODE):
            token = self.take()
            depth += (token in _OPENING) - (token in _CLOSING)
        if depth:
            raise InputError("a bracket is not matched")
        if self._at == first:
            raise InputError(
                "a term is missing " + (f"before {self.next}" if self.next else "at the end")
            )
        return _normalised(self._source(first))

    def _source(self, first: int) -> str:
        return self._text[self._tokens[first].start() : self._tokens[self._at - 1].end()]


def _normalised(code: str) -> str:
    return tidied(code) if is_r(code) else EvalFactor(code).code


def _terms_of(part: _Part) -> Sequence[Term]:
    if part.number not in (None, "0", "1"):
        raise InputError("numbers besides 0 and 1 are only allowed with **")
    return part.terms


def _is_idle(operator: str, left: _Part, right: _Part) -> bool:
    """Whether an operator that looks like arithmetic changes nothing."""
    if operator == "+":
        return False
    own, other = ({frozenset(term) for term in part.terms} for part in (left, right))
    if operator == "-":
        return bool(other) and not own & other
    return len(own) == 1 and (operator == "**" or own == other)


def _combine(operator: str, left: _Part, right: _Part) -> _Part:
    terms = _terms_of(left)
    if operator == "+":
        intercept = right.intercept if right.intercept or right.number == "0" else left.intercept
        # Repeats go later, all at once, so that a long sum is quick.
        return _Part([*terms, *_terms_of(right)], intercept)
    if operator == "-":
        gone = set(map(frozenset, _terms_of(right)))
        intercept = right.number == "0" or (False if right.intercept else left.intercept)
        return _Part([term for term in terms if frozenset(term) not in gone], intercept)
    if left.intercept or (right.intercept and operator != "**"):
        raise InputError("the intercept cannot interact with anything else")
    if operator == "**":
        if not (right.number or "").isdigit() or not (power := int(right.number or 0)):
            raise InputError("** needs a positive integer")
        product, found = terms, list(terms)
        for _ in range(min(power, len(terms)) - 1):
            product = _interactions(terms, product)
            found += product
        return _Part(_distinct(found))
    other = _terms_of(right)
    if operator == "/":
        everything = tuple(code for term in terms for code in term)
        return _Part(_distinct([*terms, *_interactions([everything], other)]))
    product = _interactions(terms, other)
    return _Part(product if operator == ":" else _distinct([*terms, *other, *product]))


def _interactions(left: Sequence[Term], right: Sequence[Term]) -> Sequence[Term]:
    check_size("The number of interactions", len(left) * len(right), _MAX_PAIRS, _REMEDY)
    return _distinct(tuple(dict.fromkeys(a + b)) for a in left for b in right)


def _distinct(terms: Iterable[Term]) -> Sequence[Term]:
    found: dict[frozenset[str], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
    check_size("The number of terms", len(found), MAX_COLUMNS, _REMEDY)
    return list(found.values())
