"""Reading a formula. patsy parses it; here we refuse what patsy would misread in silence."""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from tokenize import TokenError
from typing import Any

from patsy import PatsyError

from dfconf._checks import listing
from dfconf._formula.data.names import labels_of, spelled
from dfconf._formula.data.names import unknown_name as unknown_name
from dfconf._formula.language.dialect import QUOTED, tree
from dfconf._formula.language.terms import Term, codes_in, read_terms
from dfconf.exceptions import InputError

_DOT = re.compile(QUOTED + r"|(?<=[~+*:(-])(\s*\.)(?=\s*(?:$|[-+*:)^]))")


@dataclass(frozen=True)
class Formula:
    """The code of the response, of the factors in each term, and of each offset.

    The intercept is the term ``()``.
    """

    text: str
    response: str
    terms: tuple[Term, ...]
    offsets: tuple[str, ...] = ()

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(code for term in self.terms for code in term))

    @property
    def inputs(self) -> list[str]:
        """Everything on the right of ~."""
        return [*self.factors, *self.offsets]


def quoting_hint(formula: str, columns: Iterable[Any]) -> str:
    """Advice on the columns that the formula names although they are no Python names."""
    bare = re.sub(QUOTED, "", formula)
    return "".join(
        f" Write the column {name!r} as {spelled(name)}."
        for name in map(str, columns)
        if spelled(name.strip()) != name.strip()
        and not re.fullmatch(r"[^\W\d]\w*\.[\w.]*", name)
        and re.search(rf"(?<![\w.]){re.escape(name.strip() or name)}(?![\w.])", bare)
    )


def names_in(code: str, columns: Container[str] = ()) -> tuple[list[str], list[str]]:
    """The names that a factor reads as values, and those that it calls."""
    if code.isidentifier():
        return [code], []
    nodes = list(ast.walk(tree(code, columns)))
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


def parse(
    text: str, columns: Sequence[Any], reserved: Iterable[str] = (), own_offset: bool = False
) -> Formula:
    """``.`` stands for every column but those in the response and the ``reserved`` ones.

    With ``own_offset`` the user has a function of that name, so it makes an ordinary term.
    """
    if not isinstance(text, str) or "~" not in text:
        raise InputError(f'The formula must be text of the form "y ~ x1 + x2"; got {text!r}.')
    try:
        if "#" in re.sub(QUOTED, "", text):
            raise InputError("# would hide the rest of the formula.")
        labels = labels_of(columns)
        formula = Formula(text, *read_terms(_expand_dot(text, columns, reserved)))
        for code in (formula.response, *formula.factors):
            if keyword.iskeyword(code):
                raise InputError(f"{code!r} is a Python keyword.")
            names_in(code, labels)
        formula = formula if own_offset else _with_offsets(formula, labels)
    except (PatsyError, SyntaxError, TokenError, InputError) as error:
        cause = str(getattr(error, "message", None) or getattr(error, "msg", error)).rstrip(".")
        raise InputError(
            f"Cannot read the formula {text!r}: {cause}.{quoting_hint(text, columns)}"
        ) from None
    if (formula.response,) in formula.terms:
        raise InputError(f"The response {formula.response} is also on the right of ~.")
    return formula


def offset_in(node: ast.expr) -> ast.expr | None:
    """The z in ``offset(z)``."""
    match node:
        case ast.Call(ast.Name(id="offset"), [inner], []):
            return inner
    return None


def _with_offsets(formula: Formula, labels: Container[str]) -> Formula:
    codes = [code for code in (formula.response, *formula.factors) if code.startswith("offset(")]
    offsets = tuple(code for code in codes if offset_in(tree(code, labels)))
    terms = tuple(term for term in formula.terms if not (len(term) == 1 and term[0] in offsets))
    split = Formula(formula.text, formula.response, terms, offsets)
    if {split.response, *split.factors} & set(offsets):
        raise InputError("an offset must be a term of its own, as in y ~ x + offset(a * b)")
    return split


def _column_in(code: str, labels: Container[str]) -> str | None:
    """The name of the column, if the code is nothing else."""
    node = tree(code, labels) if code != "." else None
    return quoted_name(node) if isinstance(node, ast.Call) else getattr(node, "id", None)


def _expand_dot(text: str, columns: Sequence[Any], reserved: Iterable[str]) -> str:
    def replacement(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        labels, (left, _, right) = labels_of(columns), text.partition("~")
        taken = {*names_in(left.strip(), labels)[0], *reserved}
        others = [column for column in map(str, columns) if not {column, column.strip()} & taken]
        # A column is spelt as it is elsewhere in the formula, or it would be there twice.
        typed = {_column_in(code, labels): code for code in codes_in(right)}
        typed = {name: code for name, code in typed.items() if name in labels}
        if unnamed := [c for c in others if c.startswith("Unnamed: ") and c not in typed]:
            raise InputError(
                f"'.' would include {listing(unnamed)}, which had no header in the file. Drop it, "
                "or read the file with index_col=0"
            )
        spellings = (typed.get(c) or typed.get(c.strip()) or spelled(c) for c in others)
        return f" ({' + '.join(spellings) or '1'})"

    return _DOT.sub(replacement, text)
