"""Lines of text that fit a width without breaking a word."""

import re
import textwrap
import unicodedata

MIN_WIDTH, MAX_WIDTH = 80, 100
# Where a word may break, best first: between the factors of a term; before a factor's level; after
# an opening bracket or an operator, and after a comma that is not inside a number.
_BREAKS = (
    re.compile(r"(?<=:)(?![:=])"),
    re.compile(r"(?<=[\w)])(?=\[)"),
    re.compile(r"(?<=[\[(;/*+=|^])(?![:*=])|(?<=,)(?!\d{3}\b)"),
)


def columns(text: str) -> int:
    """The width on a terminal, where Chinese characters take two columns and accents none."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(bool(unicodedata.combining(c)) for c in text)


def wrap(text: str, width: int, indent: str = "") -> list[str]:
    """Break at spaces, or else after punctuation. A word that is still too long stands alone."""
    if columns(text) <= width:
        return [text]
    lines = [""]
    for word in text.split():
        for place, piece in enumerate(_pieces(word, width - columns(indent))):
            joined = f"{lines[-1]} {piece}" if lines[-1] and not place else lines[-1] + piece
            if not lines[-1] or columns(joined) <= width:
                lines[-1] = joined
            else:
                lines.append(indent + piece if columns(indent + piece) <= width else piece)
    return lines


def _pieces(word: str, width: int) -> list[str]:
    pieces = [word]
    for rule in _BREAKS:
        parts = ([piece] if columns(piece) <= width else rule.split(piece) for piece in pieces)
        pieces = [piece for some in parts for piece in some if piece]
    # Only a word that is wider than the page is cut.
    cut = (textwrap.wrap(p, width) if len(p) > MAX_WIDTH else [p] for p in pieces)
    return [piece for some in cut for piece in some]


def padded(text: str, width: int, side: str) -> str:
    """``side`` is where the text goes: "left", "center" or "right"."""
    spare = max(width - columns(text), 0)
    before = {"left": 0, "center": spare // 2, "right": spare}[side]
    return " " * before + text + " " * (spare - before)
