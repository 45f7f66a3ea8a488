"""Reading a formula. patsy parses it; here we refuse what patsy would misread in silence."""

from __future__ import annotations

import ast
import difflib
import keyword
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from tokenize import TokenError
from typing import Any

from patsy import PatsyError

from dfconf._checks import listing
from dfconf._formula.terms import read_terms
from dfconf.exceptions import InputError

_STRING = r"\"[^\"]*\"|'[^']*'"
_DOT = re.compile(_STRING + r"|(?<=[~+*:(-])(\s*\.)(?=\s*(?:$|[-+*:)]))")


@dataclass(frozen=True)
class Formula:
    """The code of the response, and of the factors in each term. The intercept is ``()``."""

    text: str
    response: str
    terms: tuple[tuple[str, ...], ...]

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(code for term in self.terms for code in term))


def spelled(column: Any) -> str:
    """How a column is written in a formula."""
    name = str(column)
    if name.isidentifier() and not keyword.iskeyword(name):
        return name
    return f"Q({name!r})" if '"' in name or "\\" in name else f'Q("{name}")'


def quoting_hint(formula: str, columns: Iterable[Any]) -> str:
    """Advice on the columns that the formula names although they are no Python names."""
    bare = re.sub(_STRING, "", formula)
    return "".join(
        f" Write the column {name!r} as {spelled(name)}."
        for name in map(str, columns)
        if spelled(name) != name
        and re.search(rf"(?<![\w.]){re.escape(name.strip() or name)}(?![\w.])", bare)
    )


def unknown_name(name: str, columns: Sequence[Any]) -> InputError:
    names = list(map(str, columns))
    folded = {column.strip().casefold(): column for column in names}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    if len(names) == 1 and re.search(r"[;\t|]", names[0]):
        advice = f"The only column is {names[0]!r}: give read_csv the file's sep=."
    elif close:
        advice = f"Did you mean {spelled(folded[close[0]])}?"
    else:
        advice = f"The columns are {listing(names, 12)}."
    return InputError(f"There is no column {name!r}. {advice}")


def names_in(code: str) -> tuple[list[str], list[str]]:
    """The names that a factor reads as values, and those that it calls."""
    if code.isidentifier():
        return [code], []
    nodes = list(ast.walk(ast.parse(code, mode="eval")))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    bound = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    called = [call.func for call in calls if isinstance(call.func, ast.Name)]
    read = [n.id for n in nodes if isinstance(n, ast.Name) and n not in called]
    quoted = [name for call in calls if (name := quoted_name(call)) is not None]
    return [n for n in read if n not in bound] + quoted, [name.id for name in called]


def quoted_name(call: ast.Call) -> str | None:
    """The column in ``Q("name")``."""
    if getattr(call.func, "id", None) != "Q":
        return None
    if len(call.args) != 1 or not isinstance(call.args[0], ast.Constant):
        raise InputError('Q takes the name of a column in quotes, as in Q("dose mg").')
    return str(call.args[0].value)


def parse(text: str, columns: Sequence[Any], reserved: Iterable[str] = ()) -> Formula:
    """``.`` stands for every column but those in the response and the ``reserved`` ones."""
    if not isinstance(text, str) or "~" not in text:
        raise InputError(f'The formula must be text of the form "y ~ x1 + x2"; got {text!r}.')
    try:
        bare = re.sub(_STRING, "", text)
        if "^" in bare:
            raise InputError(
                "In Python ^ is not a power. Write I(x**2) for a square, and (a + b)**2 for all "
                "two-way interactions."
            )
        if "#" in bare:
            raise InputError("# would hide the rest of the formula.")
        formula = Formula(text, *read_terms(_expand_dot(text, columns, reserved)))
        for code in (formula.response, *formula.factors):
            if keyword.iskeyword(code):
                raise InputError(f"{code!r} is a Python keyword.")
            names_in(code)
    except (PatsyError, SyntaxError, TokenError, InputError) as error:
        cause = str(getattr(error, "message", None) or getattr(error, "msg", error)).rstrip(".")
        raise InputError(
            f"Cannot read the formula {text!r}: {cause}.{quoting_hint(text, columns)}"
        ) from None
    if (formula.response,) in formula.terms:
        raise InputError(f"The response {formula.response} is also on the right of ~.")
    return formula


def _expand_dot(text: str, columns: Sequence[Any], reserved: Iterable[str]) -> str:
    def replacement(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        taken = {*names_in(text.partition("~")[0].strip())[0], *reserved}
        others = [column for column in map(str, columns) if not {column, column.strip()} & taken]
        if unnamed := [column for column in others if column.startswith("Unnamed: ")]:
            raise InputError(
                f"'.' would include {listing(unnamed)}, which had no header in the file. Drop it, "
                "or read the file with index_col=0"
            )
        return f" ({' + '.join(map(spelled, others)) or '1'})"

    return _DOT.sub(replacement, text)
