"""Lines of text that fit a width without breaking a word."""

import re
import unicodedata

# After an opening bracket or an operator, and after a comma that is not inside a number.
_BREAKS = re.compile(r"(?<=[\[(:;/*+=|^])(?![:*=])|(?<=,)(?!\d{3}\b)")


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
        pieces = [word] if columns(indent + word) <= width else filter(None, _BREAKS.split(word))
        for place, piece in enumerate(pieces):
            joined = lines[-1] + " " * bool(lines[-1] and not place) + piece
            if not lines[-1] or columns(joined) <= width:
                lines[-1] = joined
            else:
                lines.append(indent * (columns(indent + piece) <= width) + piece)
    return lines


def padded(text: str, width: int, side: str) -> str:
    """``side`` is where the text goes: "left", "center" or "right"."""
    spare = max(width - columns(text), 0)
    before = {"left": 0, "center": spare // 2, "right": spare}[side]
    return " " * before + text + " " * (spare - before)
