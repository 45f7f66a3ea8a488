"""From the code of a factor, in Python or with R's spellings, to one Python syntax tree.

The code itself stays as it was typed, since it labels the coefficients.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Container
from functools import lru_cache

from dfconf.exceptions import InputError

QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`"""
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"{QUOTED}|[^\W\d][\w.]*(?:::)?|\d+L\b|{NUMBER}|%in%|%/?%|&&|\|\||[!:]=|\S")
_R_ONLY = re.compile(r"[`^$]|!(?!=)|%in%|%/?%|&&|\|\||::\w+\(|\d+L\b|[^\W\d]\w*\.(?![^\W\d]|\s*\()")
_PYTHON_ONLY = re.compile(r"\b(lambda|for|if|and|or|not)\b")
_DOTTED = re.compile(
    r"as\.(factor|ordered|numeric|double|integer|logical|character)|is\.na|contr\.\w+"
)
_LOGICAL = {"&": " and ", "&&": " and ", "|": " or ", "||": " or ", "!": " not "}
# R's %op% binds tighter than * and /. Python has no such operator, so it is marked for later.
_SPECIAL = {"%in%": "_in_", "%%": "_mod_", "%/%": "_div_"}
_RANGE = "_to_"
# R takes any text as the name of an argument. Python sees it in hexadecimal, after this.
_QUOTED_WORD = "_quoted_"


def is_r(code: str) -> bool:
    """Whether the code has a spelling that Python's tokenizer would refuse or mangle."""
    return "`" in code or bool(_R_ONLY.search(re.sub(QUOTED, '""', code)))


def tidied(code: str) -> str:
    """R code with single spaces, and none around a power."""
    pattern = rf"({QUOTED})|\s*(\^)\s*|\s+"
    return re.sub(pattern, lambda match: match[1] or match[2] or " ", code.strip())


def tree(code: str, columns: Container[str] = ()) -> ast.expr:
    """The code's meaning. A dotted name is a column if one is so named. Do not change the tree."""
    return _tree(code, _dotted(code, columns), True)


def rival_tree(code: str, columns: Container[str]) -> ast.expr | None:
    """Python's reading, if it is another: there & and | bind tighter than comparisons."""
    if not re.search("[&|]", code) or is_r(code):
        return None
    rival = _tree(code, _dotted(code, columns), False)
    return None if ast.dump(rival) == ast.dump(tree(code, columns)) else rival


def _dotted(code: str, columns: Container[str]) -> frozenset[str]:
    names = (token for token in _TOKEN.findall(code) if "." in token and token[0].isalpha())
    starts = (name.rsplit(".", k)[0] for name in names for k in range(name.count(".")))
    return frozenset(name for name in starts if name in columns)


@lru_cache(maxsize=4096)
def _tree(code: str, dotted: frozenset[str], logical: bool) -> ast.expr:
    logical = logical and not _PYTHON_ONLY.search(re.sub(QUOTED, "", code))
    # What is open: brackets, the call of i, and a lambda that has not reached its colon.
    opened: list[str] = []

    def python(match: re.Match[str]) -> str:
        token, rest = match[0], code[match.end() :].lstrip()
        inside = opened[-1] if opened else ""
        if token in ("(", "[", "{", "lambda"):
            in_i = token == "(" and re.search(r"(?<![\w.])i\s*$", code[: match.start()])
            opened.append("i(" if in_i else token)
        elif opened and (token in (")", "]", "}") or (token, inside) == (":", "lambda")):
            opened.pop()
        elif token == ":" and inside.endswith("("):
            return f" @ {_RANGE} @ "
        elif token[0] in "`'\"" and len(token) > 1 and re.match("=(?!=)", rest):
            return _QUOTED_WORD + token[1:-1].encode().hex()
        elif token[0] == "`" and len(token) > 1:
            return f"Q({token[1:-1]!r})"
        elif inside == "i(" and token.startswith("i.") and token not in dotted:
            return f"C(Q({token[2:]!r}))"
        elif token == "$":
            raise InputError("name the columns alone, as x for d$x, and pass d as the data")
        elif token in _SPECIAL:
            return f" @ {_SPECIAL[token]} @ "
        elif token[0].isdigit():
            return token.removesuffix("L")
        elif token[0].isalpha():
            return _name(token, rest, dotted)
        return "**" if token == "^" else _LOGICAL.get(token, token) if logical else token

    source = _TOKEN.sub(python, code).strip()
    parsed = _Ranges(source).visit(ast.parse(source, mode="eval").body)
    return _Operators(source, logical).visit(parsed)


def argument_name(word: str) -> str:
    """The name of a keyword argument in a `tree`, with its quotes undone."""
    quoted = word.startswith(_QUOTED_WORD)
    return bytes.fromhex(word.removeprefix(_QUOTED_WORD)).decode() if quoted else word


def _name(token: str, rest: str, dotted: frozenset[str]) -> str:
    if token.endswith("::") and re.match(r"\w+\(", rest):
        return ""
    called, keyword = rest.startswith("("), bool(re.match("=(?!=)", rest))
    if keyword and token == "from":
        return "from_"
    if keyword or (token not in dotted and _DOTTED.fullmatch(token)):
        return token.replace(".", "_")
    for cut in range(called, token.count(".")):
        if (name := token.rsplit(".", cut)[0]) in dotted:
            return f"Q({name!r}){token[len(name) :]}"
    return token


class _Ranges(ast.NodeTransformer):
    """R's ``a:b``, which binds more loosely than a sign or a power, but tighter than the rest."""

    def __init__(self, source: str) -> None:
        self._source = source.encode()

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.BinOp(ast.BinOp(left, _, ast.Name(id=word) as mark), _, end) if word == _RANGE:
                enclosed = b")" in self._source[left.end_col_offset : mark.col_offset]
                seq = ast.Name("seq", ast.Load())
                result: ast.expr = ast.Call(seq, [left, end], [])
                if isinstance(left, ast.BinOp) and not (enclosed or isinstance(left.op, ast.Pow)):
                    result = ast.BinOp(left.left, left.op, ast.Call(seq, [left.right, end], []))
                return ast.copy_location(result, node)
        return node


class _Operators(ast.NodeTransformer):
    """Puts back the operators that were replaced to give them R's precedence."""

    def __init__(self, source: str, logical: bool) -> None:
        self._source, self._logical = source.encode(), logical

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        if not self._logical:
            return node
        op = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        result, *others = node.values
        for other in others:
            result = ast.BinOp(result, op, other)
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        negation = self._logical and isinstance(node.op, ast.Not)
        return ast.UnaryOp(ast.Invert(), node.operand) if negation else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        match node:
            case ast.BinOp(ast.BinOp(left, ast.MatMult(), ast.Name(id=word) as mark), _, right) if (
                word in _SPECIAL.values()
            ):
                enclosed = b")" in self._source[left.end_col_offset : mark.col_offset]
                left, right = self.visit(left), self.visit(right)
                match left:
                    case ast.BinOp(first, ast.Mult() | ast.Div() as op, last) if not enclosed:
                        return ast.BinOp(first, op, _special(word, last, right))
                return _special(word, left, right)
        self.generic_visit(node)
        return node


def _special(word: str, left: ast.expr, right: ast.expr) -> ast.expr:
    if word == "_in_":
        return ast.Call(ast.Name("is_in", ast.Load()), [left, right], [])
    return ast.BinOp(left, ast.Mod() if word == "_mod_" else ast.FloorDiv(), right)
