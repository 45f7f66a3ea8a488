"""From format 2 to format 3, for the design of every family.

Some spellings have since taken R's meaning. A saved formula keeps the one it was fitted with: its
code is given a reading, which says the same in today's spelling, while its labels stay.
"""

import re
from collections.abc import Container
from typing import Any

import numpy as np
from scipy import special

from dfconf._typing import State

_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`"""
_TOKEN = re.compile(rf"{_QUOTED}|[^\W\d][\w.]*|\d+ ?: ?\d+(?![\w.])|[\d.]+|.", re.DOTALL)
_RENAMED = {"scale": "standardize", "round": "np.round", "as.character": "factor"}
_RENAMED["as_character"] = "factor"
_ONE_ARGUMENT = {"pnorm", "qnorm", "plogis", "qlogis", "ceiling", "asin", "acos", "atan", "asinh"}


def from_format_2(kind: str, state: State) -> State:
    _migrate_encoders(state)
    return state


def _migrate_encoders(part: Any) -> None:
    """A state may hold several designs, and one design in two places."""
    if isinstance(part, dict) and {"formula", "memory", "coding"} <= part.keys():
        if "readings" not in part:
            _migrate(part)
    elif isinstance(part, dict | list | tuple):
        for item in part.values() if isinstance(part, dict) else part:
            if isinstance(item, dict | list | tuple):
                _migrate_encoders(item)


def _migrate(encoder: State) -> None:
    own = encoder["variables"]["code"]
    encoder.setdefault("offsets", ())
    factors = [code for term in encoder["terms"] for code in term]
    readings = {c: _reading(c, own) for c in (encoder["response"], *factors, *encoder["offsets"])}
    encoder["readings"] = {code: read for code, read in readings.items() if read != code}
    encoder["plain_comparisons"] = True
    for key, learnt in encoder["memory"].items():
        if re.match(r"(\w+\.)?bs\(", key) and "args" in learnt:
            _pin_tied_knots(learnt["args"], learnt["kwargs"])
    encoder["memory"] = {_reading(key, own): learnt for key, learnt in encoder["memory"].items()}


def _reading(code: str, own: Container[str]) -> str:
    """``-2:2`` was ``-(2:2)``, and a ufunc's surplus arguments did not reach its result."""
    pieces: list[str] = []
    # For each open bracket: the bracket, the commas still allowed, and where the surplus starts.
    opened: list[tuple[str, int, int | None]] = []
    for token in _TOKEN.findall(code):
        bracket, commas, surplus = opened[-1] if opened else ("", 0, None)
        if token in ("(", "[", "{"):
            name = pieces[-1] if token == "(" and pieces and pieces[-1] not in own else ""
            if name in _RENAMED and pieces[-2:-1] != ["."]:
                pieces[-1] = _RENAMED[name]
            opened.append((token, _arguments_of(name) - 1, None))
        elif token in (")", "]", "}") and opened:
            opened.pop()
            pieces = pieces[:surplus]
        elif token == "," and opened:
            opened[-1] = (bracket, commas - 1, len(pieces) if commas == 0 else surplus)
        elif token[0].isdigit() and ":" in token and bracket == "(":
            token = f"({token})"
        pieces.append(token)
    return "".join(pieces)


def _arguments_of(name: str) -> int:
    """How many a ufunc reads, and 0 for any other function."""
    owner, _, last = name.rpartition(".")
    if name in _ONE_ARGUMENT:
        return 1
    function = getattr(special if owner.endswith("special") else np, last, None)
    is_ufunc = isinstance(function, np.ufunc) and owner.rpartition(".")[2] in (
        "", "np", "numpy", "special",
    )  # fmt: skip
    return function.nin if function is not None and is_ufunc and last != "log" else 0


def _pin_tied_knots(args: list[Any], kwargs: State) -> None:
    """Knots that fell on the boundary were left there."""
    words = ("x", "df", "knots", "degree", "include_intercept", "lower_bound", "upper_bound")
    given = dict(zip(words, args, strict=False)) | kwargs
    if given.get("df") is None or given.get("knots") is not None:
        return
    x, bounds = given["x"], given.get("Boundary_knots")
    if bounds is not None:
        x = x[(x >= min(bounds)) & (x <= max(bounds))]
    whole = bool(given.get("include_intercept") or given.get("intercept"))
    knots = np.quantile(x, np.linspace(0, 1, given["df"] - given.get("degree", 3) - whole + 2))
    if np.isin(knots[1:-1], knots[[0, -1]]).any():
        args.clear()
        kwargs.update(given | {"knots": knots[1:-1]})
