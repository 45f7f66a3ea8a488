"""The arguments of a call in a formula: their names, and those that are refused."""

import ast
import inspect
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfconf._formula.language.syntax import quoted_name

_UNKNOWN = re.compile(r".*unexpected keyword argument '(\w+)'|'(\w+)' is an invalid keyword arg")


def refuse_output(function: Any, name: str, count: int, keywords: Sequence[str]) -> None:
    """NumPy takes an argument too many for the array to write its result in."""
    if isinstance(function, np.ufunc):
        if count > function.nin:
            raise ValueError(f"{name} takes {function.nin} argument(s), not {count}")
        # where= would leave cells unset.
        refused = [word for word in keywords if word != "dtype"]
    elif isinstance(getattr(function, "__self__", None), np.ufunc) or str(
        getattr(function, "__module__", "")
    ).startswith("numpy"):
        refused = [word for word in (*_positional(function)[:count], *keywords) if word == "out"]
    else:
        return
    if refused:
        raise ValueError(_unsupported(refused[0]))


def variable_names(call: ast.Call) -> list[str]:
    """How the two variables of ``i`` appear in the names of its columns."""
    given = dict(zip(("factor_var", "var"), call.args, strict=False))
    given |= {keyword.arg or "": keyword.value for keyword in call.keywords}
    names = []
    for node in (given[word] for word in ("factor_var", "var") if word in given):
        match node:
            case ast.Call(ast.Name(id="C"), [inner], []):
                node = inner
        name = quoted_name(node) if isinstance(node, ast.Call) else None
        as_in_r = ast.unparse(node).replace(" / ", "/").replace(" ** ", "^").replace("'", '"')
        names.append(name or as_in_r)
    return names


def cause_of(error: Exception) -> str:
    if isinstance(error, TypeError) and (unknown := _UNKNOWN.match(str(error))):
        return _unsupported(unknown[1] or unknown[2])
    return str(getattr(error, "message", error)).rstrip(".")


def _positional(function: Any) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def _unsupported(word: str) -> str:
    """The dots in R's names were made underscores, so the user may have typed either."""
    return f"the argument {word.replace('_', '.')} is not supported"
