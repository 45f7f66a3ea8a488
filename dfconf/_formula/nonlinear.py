"""A formula whose right side is an expression in columns and named parameters, as in R's nls."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from dfconf._checks import listing
from dfconf._formula.data.columns import as_frame
from dfconf._formula.data.names import column_names
from dfconf._formula.data.types import Data, EvalEnv, PerRow, Subset
from dfconf._formula.design import Design
from dfconf._formula.functions.namespace import FUNCTIONS
from dfconf._formula.language.dialect import tree
from dfconf._formula.language.environment import caller_namespace, snapshot
from dfconf._formula.language.syntax import names_in
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError

# These take a whole array of candidates, which the functions of a linear formula need not.
_ON_ARRAYS = {
    "abs": np.abs, "ifelse": np.where, "log": np.log, "plogis": special.expit, "pmax": np.maximum,
    "pmin": np.minimum, "pnorm": special.ndtr,
}  # fmt: skip


def read_curve(
    formula: str,
    data: Data,
    parameters: Sequence[str],
    subset: Subset,
    missing: str,
    eval_env: EvalEnv,
    weights: PerRow | None,
) -> tuple[Design, str]:
    """A design with a column for each part that has no parameter, and the code that is left."""
    if not isinstance(formula, str) or formula.count("~") < 1:
        raise InputError(f'The formula must be text such as "y ~ a * exp(b * x)"; got {formula!r}.')
    frame, namespace = as_frame(data), caller_namespace(eval_env)
    (response, _, code), columns = formula.partition("~"), column_names(frame)
    code = " ".join(code.split())
    try:
        node, (read, _) = tree(code, columns), names_in(code, columns)
    except SyntaxError as error:
        raise InputError(f"Cannot read the formula {formula!r}: {error.msg}.") from None
    if both := [name for name in parameters if name in columns]:
        raise InputError(f"{listing(both)} is both a column and a parameter. Rename the parameter.")
    if unused := [name for name in parameters if name not in read]:
        raise InputError(f"start has {listing(unused)}, which the formula's right side lacks.")

    parts: dict[str, int] = {}

    class Splitter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            if (isinstance(node, ast.expr) and not isinstance(node, ast.Name)) or is_column(node):
                names = names_in(text := ast.unparse(node), columns)[0]
                if not set(names) & set(parameters) and any(name in columns for name in names):
                    place = parts.setdefault(f"I(1.0 * ({text}))", len(parts))
                    return ast.parse(f"_columns[{place}]", mode="eval").body
            return self.generic_visit(node)

    def is_column(node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id in columns

    for name in read:
        known = name in parameters or name in columns or name in namespace
        if not (known or name in ("np", "pi")):
            raise InputError(
                f"{name} is neither a column nor a parameter. If it is a parameter, add it to "
                f"start. The columns are {listing(frame.columns, 12)}."
            )
    code = ast.unparse(Splitter().visit(ast.parse(ast.unparse(node), mode="eval").body))
    design = Design.from_formula(
        f"{response} ~ {' + '.join(['0', *parts]) if parts else '1'}",
        frame,
        subset=subset,
        missing=missing,
        eval_env=namespace,
        extras={"weights": weights},
    )
    if design.encoder is None or len(design.names) != max(len(parts), 1):
        raise InputError("Each part of the formula must give one number for each row.")
    read, called = names_in(code)
    own = {n: snapshot(namespace[n]) for n in read if n in namespace and n not in parameters}
    own |= {name: namespace[name] for name in called if callable(namespace.get(name))}
    encoder = replace(
        design.encoder,
        formula=replace(design.encoder.formula, text=formula),
        variables=design.encoder.variables | own,
    )
    return replace(design, encoder=encoder), code


def curve_function(
    code: str, parameters: Sequence[str], variables: Mapping[str, object]
) -> Callable[[FloatArray, FloatArray], FloatArray]:
    """A function of parameters and columns, each along the last axis. The other axes broadcast."""
    compiled = compile(code, "<formula>", "eval")
    scope = {**FUNCTIONS, **_ON_ARRAYS, **variables}

    def curve(theta: FloatArray, exog: FloatArray) -> FloatArray:
        values = dict(zip(parameters, np.moveaxis(theta, -1, 0), strict=True))
        try:
            with np.errstate(all="ignore"):
                found = eval(compiled, scope | values | {"_columns": np.moveaxis(exog, -1, 0)})
            shape = np.broadcast_shapes(theta.shape[:-1], exog.shape[:-1])
            return np.broadcast_to(np.asarray(found, dtype=float), shape)
        except Exception as error:
            raise InputError(
                f"Cannot evaluate the formula: {error}. A function of the parameters must be "
                "defined, and work on NumPy arrays element by element."
            ) from error

    return curve
