"""Numbers as text, and text that stays text in each format."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any


def _greek_name(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return name.capitalize() if letter.isupper() else name


_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " ",
    "≤": r"$\le$", "≥": r"$\ge$", "−": "$-$", "∞": r"$\infty$", "≈": r"$\approx$",
    "≠": r"$\ne$", "√": r"$\surd$", "′": "$'$", "ϵ": r"$\epsilon$", "ς": r"$\varsigma$",
    **{raised: f"$^{digit}$" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{lowered: f"$_{digit}$" for digit, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{letter: rf"$\{_greek_name(letter)}$" for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"},
}  # fmt: skip

_PARTS = re.compile(r"(-)?(\d+)(\.\d+)?(e-?\d+)?")


@dataclass(frozen=True)
class Number:
    """A cell that we formatted from a number, so it needs no escaping. CSV gets every digit.

    ``mark`` is stars, or a letter for a note. ``unseen`` is what the number lacks, before and
    after it, to be as wide on each side of its decimal point as the others in its column.
    """

    text: str
    value: float | None = None
    mark: str = ""
    unseen: tuple[str, str] = ("", "")

    def __str__(self) -> str:
        return f"{self.text} {self.mark}" if self.mark.isalpha() else self.text + self.mark


def number(value: float, digits: int = 4) -> Number:
    """``digits`` significant digits at any scale."""
    value = float(value) + 0.0
    if value == 0 or not math.isfinite(value):
        return Number(f"{value:g}", value)
    mantissa, _, power = f"{value:.{digits - 1}e}".partition("e")
    exponent = int(power)
    if -4 < exponent < max(digits, 7):
        return Number(f"{value:.{max(digits - 1 - exponent, 0)}f}", value)
    return Number(f"{mantissa}e{exponent}", value)


def numbers(values: Iterable[float]) -> list[Number]:
    """An estimate and its bounds, with enough digits to tell them apart."""
    row = [float(value) for value in values]
    finite = sorted(value for value in row if math.isfinite(value))
    digits = 4
    if any(high > low for low, high in pairwise(finite)):
        size, spread = max(-finite[0], finite[-1]), finite[-1] - finite[0]
        # A spread at the level of rounding, as in a perfect fit, is not worth showing.
        if spread > 1e-12 * size:
            digits = min(max(4, math.ceil(math.log10(size / spread)) + 2), 14)
    return [number(value, digits) for value in row]


def aligned(column: Sequence[object]) -> list[object]:
    """The cells, with the single numbers padded so that their decimal points are in line."""
    parts = {
        place: match.groups("")
        for place, cell in enumerate(column)
        if isinstance(cell, Number) and (match := _PARTS.fullmatch(cell.text))
    }
    widest = [max(part, key=len) for part in zip(*parts.values(), strict=True)]
    cells: list[Any] = list(column)
    for place, own in parts.items():
        sign, whole, fraction, power = (w[len(o) :] for w, o in zip(widest, own, strict=True))
        cells[place] = replace(cells[place], unseen=(sign + whole, fraction + power))
    return cells


def pvalue(value: float) -> Number:
    if value == 0:
        return Number("0.000", 0.0)
    return Number(f"{value:.3f}", float(value)) if value >= 0.001 else number(value, 2)


def plain(cell: object) -> str:
    """One line, without control characters."""
    return re.sub(r"[\x00-\x1f\x7f]", " ", str(cell))


def _math(text: str) -> str:
    text = re.sub(r"e(-?\d+)", r"{\\times}10^{\1}", text).replace("inf", r"\infty")
    return text.replace("nan", r"\mathrm{nan}").replace(", -", ", {-}").replace(" ", r"\ ")


def latex(cell: object) -> str:
    if isinstance(cell, Number):
        before, after = (rf"\phantom{{{_math(part)}}}" if part else "" for part in cell.unseen)
        # The braces keep a minus after a phantom from being spaced as a subtraction.
        text = f"{{{_math(cell.text)}}}" if before else _math(cell.text)
        return f"${before}{text}{after}$" + (rf"\rlap{{$^{{{cell.mark}}}$}}" if cell.mark else "")
    return "".join(_LATEX.get(c, c) for c in plain(cell)).replace("--", "-{}-")


def csv_field(cell: object) -> str:
    """A spreadsheet runs text that begins like a formula, unless an apostrophe comes first."""
    if isinstance(cell, Number):
        return str(cell) if cell.value is None else repr(cell.value)
    text = plain(cell)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
