"""Finding the level that a formula names, whether the data holds it as a number or as text."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from dfconf._checks import listing
from dfconf.exceptions import InputError


def text_of(level: Any) -> str:
    """4 and 4.0 are one level."""
    whole = isinstance(level, float) and level.is_integer()
    return str(int(level) if whole else level)


def r_text(level: Any) -> str:
    """A level as R prints it."""
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    if isinstance(level, float) and not level.is_integer():
        return f"{level:.15g}".replace("inf", "Inf")
    return text_of(level).removesuffix(" 00:00:00")


def number_in(level: Any) -> Any:
    """The number that a level is or spells, and otherwise ``None``."""
    if isinstance(level, str):
        for kind in (int, float):
            with suppress(ValueError):
                return kind(level.replace("\N{MINUS SIGN}", "-"))
    return level if isinstance(level, Real) else None


def places_of(wanted: Any, levels: Sequence[Any]) -> list[int]:
    """The levels that equal ``wanted``, or failing that, those that spell it in another way."""
    number, spellings = number_in(wanted), {text_of(wanted), r_text(wanted)}

    def respelt(level: Any) -> bool:
        if isinstance(level, datetime.date) and isinstance(wanted, str):
            with suppress(ValueError):
                return bool(pd.Timestamp(level) == pd.Timestamp(wanted))
        if spellings & {text_of(level), r_text(level)}:
            return True
        if number is None or (isinstance(level, str) and isinstance(wanted, str)):
            return False
        # A column in single precision holds 0.2 as 0.20000000298.
        fraction = isinstance(number, float) and abs(number) < 2**23
        return number_in(level) in (number, float(np.float32(number)) if fraction else number)

    equal = [j for j, level in enumerate(levels) if level == wanted]
    return equal or [j for j, level in enumerate(levels) if respelt(level)]


def no_level(code: str, wanted: Any, levels: Sequence[Any]) -> InputError:
    return InputError(
        f"{code} has no level {wanted!r} in the rows used. It has {listing(levels, 20)}."
    )


def reference_place(wanted: Any, levels: Sequence[Any], code: str, first: int = 0) -> int:
    """A level by its name, or by its position counted from ``first`` if no name can be meant."""
    if places := places_of(wanted, levels):
        return places[0]
    if isinstance(wanted, Integral) and all(number_in(level) is None for level in levels):
        place = int(wanted) - first
        # Beside labels such as "lag1" or "t-2", -1 looks like a period.
        from_end = not first and not any(re.search(r"\d", str(level)) for level in levels)
        if -len(levels) * from_end <= place < len(levels):
            return place % len(levels)
    raise no_level(code, wanted, levels)
