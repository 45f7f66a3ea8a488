"""Evaluating the Python code of one factor, while tracking which rows are missing.

Plain ``eval`` would make ``x > 4`` False where x is missing, let ``year**6`` overflow, and take
``x.mean()`` from the new data at prediction. Walking the syntax tree lets us mend all three.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from dfconf._checks import listing
from dfconf._formula.data.columns import (
    Value,
    clean,
    is_wide,
    per_row,
    refuse_rounded_ids,
)
from dfconf._formula.functions import categories, r_functions
from dfconf._formula.functions import namespace as functions
from dfconf._formula.functions.categories import Categories
from dfconf._formula.functions.indicators import indicators
from dfconf._formula.functions.polynomials import poly
from dfconf._formula.language.calls import cause_of, refuse_output, variable_names
from dfconf._formula.language.dialect import argument_name, rival_tree, tree
from dfconf._formula.language.environment import is_plain
from dfconf._formula.language.operands import (
    gaps_in,
    has_rows,
    kind_of,
    refuse_text,
    union,
    without_categories,
)
from dfconf._formula.language.operators import (
    OPERATORS,
    checked_operands,
    if_else,
    three_valued,
    without_overflow,
)
from dfconf._formula.language.syntax import offset_in, quoted_name, unknown_name
from dfconf._formula.language.transforms import Transforms
from dfconf._typing import BoolArray, State
from dfconf.exceptions import InputError

# Functions that read other rows, so that a row's result is not missing just because its input is.
ACROSS_ROWS = frozenset({
    "bfill", "cummax", "cummin", "cumprod", "cumsum", "diff", "ewm", "expanding", "ffill",
    "gradient", "groupby", "interpolate", "pct_change", "roll", "rolling", "shift",
})  # fmt: skip
_SEES_GAPS = ACROSS_ROWS | {
    "combine_first", "fillna", "is_na", "isna", "isnan", "isnull", "nan_to_num", "notna", "notnull",
}  # fmt: skip
_COMPARING = frozenset({"between", "cut", "eq", "ge", "gt", "is_in", "isin", "le", "lt", "ne"})
_ORDERING = ast.Lt | ast.LtE | ast.Gt | ast.GtE


def _compares(node: ast.AST) -> bool:
    name = getattr(node, "func", None)
    return (
        isinstance(node, ast.Compare)
        or getattr(name, "attr", getattr(name, "id", "")) in _COMPARING
    )


def _without_absent_levels(learnt: Any, operands: Sequence[Any]) -> Any:
    """A table by level lists a categorical's unused levels, which belong to rows not in use."""
    if not (isinstance(learnt, pd.Series) and isinstance(learnt.index, pd.CategoricalIndex)):
        return learnt
    for column in operands:
        if isinstance(column, pd.Series) and learnt.index.dtype == column.dtype:
            return learnt[learnt.index.isin(column)]
    return learnt


@dataclass(eq=False)
class Evaluator:
    """Evaluates factors on one set of rows.

    While ``learn_from`` marks rows, transforms and reductions learn from those rows into
    ``memory``, under their code. Otherwise they apply what is there. ``opaque`` turns true once
    code has run that may have read other rows. With ``plain_comparisons``, which older files have,
    all are made in double precision, NaN compares as False, and ``%in%`` keeps gaps.
    """

    columns: Mapping[str, Value]
    index: pd.Index
    variables: Mapping[str, Any]
    memory: dict[str, State]
    learn_from: BoolArray | None = None
    trained: dict[str, Any] = field(default_factory=dict)
    opaque: bool = False
    plain_comparisons: bool = False
    _comparing: bool = field(default=False, init=False)

    @property
    def _transforms(self) -> Transforms:
        return Transforms(len(self.index), self.memory, self.learn_from, self.trained)

    def factor(self, code: str) -> Value:
        if code in self.columns and code.isidentifier():
            return self.columns[code]
        try:
            with np.errstate(all="ignore"):
                node = tree(code, self.columns)
                inner = None if callable(self.variables.get("offset")) else offset_in(node)
                value = self._value(inner or node)
                self._refuse_two_readings(code, value)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"Cannot evaluate {code}: {cause_of(error)}.") from error
        data = value.data.data if isinstance(value.data, Categories) else value.data
        if not self._has_rows(data):
            raise InputError(f"{code} is not a column: it does not give one value for each row.")
        return value

    def _refuse_two_readings(self, code: str, value: Value) -> None:
        """On boolean columns, ``a & b == 0`` has one meaning in R and another in Python."""
        if self.learn_from is None or (rival := rival_tree(code, self.columns)) is None:
            return
        try:
            other = replace(self, memory={}, trained={})._value(rival)  # noqa: SLF001
        except (TypeError, ValueError):
            return
        if not np.array_equal(categories.plain(value.data), categories.plain(other.data)):
            raise InputError(
                f"R and Python read {code} differently. Add parentheses, as in a & (b == 0)."
            )

    def _has_rows(self, data: object) -> bool:
        return has_rows(data, len(self.index))

    def _holds_columns(self, data: Any) -> bool:
        """A list or dict of columns is no summary of the rows, so there is nothing to learn."""
        items = list(data.values()) if isinstance(data, dict) else data
        return isinstance(items, list | tuple) and any(map(self._has_rows, items))

    def _lookup(self, name: str) -> Value:
        """Code gets copies, so that whatever it does, the user's data stay as they are."""
        if name in self.columns:
            value = self.columns[name].as_stored() if self._comparing else self.columns[name]
            return replace(value, data=value.data.copy())
        for scope in (self.variables, functions.FUNCTIONS):
            if name in scope:
                return Value(scope[name])
        raise unknown_name(name, list(self.columns))

    def _function(self, name: str) -> Any:
        """A column or a number never hides a function of the same name."""
        for scope in (functions.RESERVED, self.variables, functions.FUNCTIONS, r_functions.CALLS):
            if callable(function := scope.get(name)):
                return next((new for old, new in functions.REPLACED if old is function), function)
        hint = r_functions.ADVICE.get(
            name, "Define it before the call, or pass it in eval_env; a saved fit needs it at load."
        )
        raise InputError(f"The formula calls {name}(), which is not defined. {hint}")

    def _value(self, node: ast.expr) -> Value:
        """As in pandas, a comparison reads a column in the precision in which it is stored."""
        outer = self._comparing
        self._comparing = not self.plain_comparisons and (outer or _compares(node))
        try:
            return self._computed(node)
        finally:
            self._comparing = outer

    def _computed(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=constant):
                return Value(constant)
            case ast.Name(id=name):
                return self._lookup(name)
            case ast.Call():
                return self._call(node)
            case ast.Attribute(value=owner, attr=name):
                value = self._value(owner)
                value = self._with_known_levels(owner, value) if name == "cat" else value
                return self._apply(node, operator.attrgetter(name), [value])
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in OPERATORS
            ):
                operands = [self._value(left), self._value(right)]
                if isinstance(op, _ORDERING):
                    operands = list(map(self._with_known_levels, (left, right), operands))
                return self._operate(node, op, operands)
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return self._operate(node, op, [self._value(operand)])
            case ast.Compare(left, [ast.In()], [ast.List() | ast.Tuple()]) if (
                self._value(left).missing is not None
            ):
                raise InputError(f"For {ast.unparse(node)} write x.isin([...]), or x %in% c(...).")
            case ast.Subscript(value=owner, slice=key):
                parts = [self._value(owner), self._value(key)]
                return self._apply(node, operator.getitem, parts)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                parts = self._unpacked(items)
                sequence = (list if isinstance(node, ast.List) else tuple)(p.data for p in parts)
                return Value(sequence, union([part.missing for part in parts]))
        return self._python(node)

    def _with_known_levels(self, node: ast.expr, value: Value) -> Value:
        """A column whose order of levels matters keeps that of the fit, however it comes later."""
        is_column = isinstance(node, ast.Name) or (isinstance(node, ast.Call) and quoted_name(node))
        if not is_column or value.missing is None or not isinstance(value.data, pd.Series):
            return value
        key, column = f"the levels of {ast.unparse(node)}", value.data
        if self.learn_from is not None and isinstance(column.dtype, pd.CategoricalDtype):
            levels, ordered = column.cat.categories, column.cat.ordered
            self.memory[key] = {"levels": levels, "ordered": ordered, "fixed": True}
        if self.learn_from is not None or key not in self.memory:
            return value
        levels, ordered = self.memory[key]["levels"], self.memory[key]["ordered"]
        codes = levels.get_indexer(column.astype(object))
        if (unseen := (codes < 0) & ~value.missing).any():
            raise InputError(
                f"{column.name} has the unknown level(s) {listing(column[unseen].unique())}."
            )
        known = pd.Categorical.from_codes(codes, levels, ordered)
        return Value(pd.Series(known, index=column.index, name=column.name), value.missing)

    def _unpacked(self, nodes: Sequence[ast.expr]) -> list[Value]:
        """The values of arguments or items, with each ``*sequence`` spread out."""
        values = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                values.append(self._value(node))
            elif isinstance(node.value, ast.List | ast.Tuple):
                values += self._unpacked(node.value.elts)
            else:
                packed = self._value(node.value)
                values += [self._item(item, packed) for item in packed.data]
        return values

    def _named(self, keywords: Sequence[ast.keyword]) -> dict[str, Value]:
        """The values of keyword arguments, with each ``**mapping`` spread out."""
        pairs = []
        for keyword in keywords:
            value = self._value(keyword.value)
            if keyword.arg is None:
                pairs += [(word, self._item(item, value)) for word, item in value.data.items()]
            else:
                pairs.append((argument_name(keyword.arg), value))
        if len(dict(pairs)) < len(pairs):
            raise TypeError("a keyword argument is given twice")
        return dict(pairs)

    def _item(self, item: Any, packed: Value) -> Value:
        return Value(item, packed.missing if self._has_rows(item) else None)

    def _python(self, node: ast.expr) -> Value:
        """Lambdas, comprehensions and the like are left to Python."""
        names = [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and n.id in self.columns]
        wrapped = ast.Expression(ast.Subscript(ast.Name("_key", ast.Load()), node, ast.Load()))
        code = compile(ast.fix_missing_locations(wrapped), "<formula>", "eval")

        def run(*columns: Any) -> Any:
            # Indexing np.s_ returns the key, so that a bare slice can be evaluated too.
            scope = {**functions.FUNCTIONS, **self.variables, "_key": np.s_}
            result = eval(code, scope | dict(zip(names, columns, strict=True)))
            per_row_list = names and isinstance(result, list) and len(result) == len(self.index)
            return pd.Series(result, index=self.index) if per_row_list else result

        self._comparing |= not self.plain_comparisons and any(map(_compares, ast.walk(node)))
        return self._apply(node, run, list(map(self._lookup, names)))

    def _operate(self, node: ast.expr, op: ast.AST, operands: list[Value]) -> Value:
        operands = checked_operands(node, op, operands, len(self.index))
        result = self._apply(node, OPERATORS[type(op)], operands, arithmetic=True)
        if (
            isinstance(node, ast.Compare)
            and self._has_rows(result.data)
            and not self.plain_comparisons
        ):
            # As in R, whether log(-1) > 0 is unknown.
            undefined = [
                gaps_in(v.data) for v in operands if kind_of(v.data) == "f" or v.data is np.nan
            ]
            return Value(result.data, union([result.missing, *undefined]))
        if isinstance(op, ast.BitAnd | ast.BitOr):
            return three_valued(op, result, *operands)
        return result

    def _call(self, node: ast.Call) -> Value:
        if (quoted := quoted_name(node)) is not None:
            return self._lookup(quoted)
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        function: Any = self._function(name) if isinstance(node.func, ast.Name) else None
        if function is indicators:
            function = partial(indicators, variable_names(node))
        options = self._named(node.keywords)
        operands, keywords = [*self._unpacked(node.args), *options.values()], list(options)
        if isinstance(node.func, ast.Attribute):
            owner = self._value(node.func.value)
            if owner.missing is None:
                function = getattr(owner.data, name)
                function = r_functions.log if function is np.log else function
            else:
                operands.insert(0, owner)
        elif function is None:
            function = self._value(node.func).data

        def call(*values: Any) -> Any:
            count = len(values) - len(keywords)
            named = dict(zip(keywords, values[count:], strict=True))
            if function is None:
                return getattr(values[0], name)(*values[1:count], **named)
            return function(*values[:count], **named)

        if any(getattr(function, "func", function) is known for known in functions.DECLARING):
            return self._declared(node, call, operands, function is functions.identity)
        refuse_output(function, name, len(operands) - len(keywords), keywords)
        if function is not r_functions.CALLS["as_numeric"] and name != "as_integer":
            operands = list(map(without_categories, operands))
        if function in (functions.center, functions.standardize, functions.scale):
            if keywords[:1] != ["x"] and "x" in keywords:
                raise ValueError("give x first")
            return self._transforms.standardized(node, call, operands)
        if function is poly:
            refuse_text(operands)
            asked, missing = (
                call(*(v.data for v in operands)),
                union([v.missing for v in operands]),
            )
            return Value(self._transforms.polynomial(ast.unparse(node), asked, missing), missing)
        if function is categories.cut:
            self._transforms.count_to_breaks(ast.unparse(node), operands, keywords)
            bins = self._apply(node, call, operands)
            if getattr(getattr(bins.data, "dtype", None), "ordered", False):
                return Value(categories.ordered(bins.data), bins.missing)
            return bins
        if hasattr(function, "__patsy_stateful_transform__"):
            return self._transforms.transformed(node, function, operands, keywords)
        if function is r_functions.ifelse:
            return if_else(*call(*operands), plain_comparisons=self.plain_comparisons)
        if function is np.where and len(operands) == 3 and operands[0].missing is not None:
            return if_else(*operands, plain_comparisons=self.plain_comparisons)
        arithmetic = isinstance(function, np.ufunc) or function in r_functions.ARITHMETIC
        if arithmetic:
            refuse_text(operands)
            operands = [
                Value(v.data.astype(float), v.missing) if is_wide(v.data) else v for v in operands
            ]
        skips_gaps = function in (r_functions.pmax, r_functions.pmin) and "na_rm" in options
        is_in = function is r_functions.is_in and not self.plain_comparisons
        if sees_gaps := name in _SEES_GAPS or skips_gaps or is_in:
            known = np.zeros(len(self.index), dtype=bool)
            operands = [v if v.missing is None else Value(v.with_gaps(), known) for v in operands]
        return self._apply(node, call, operands, arithmetic=arithmetic, sees_gaps=sees_gaps)

    def _declared(
        self, node: ast.Call, call: Callable[..., Any], operands: list[Value], unchanged: bool
    ) -> Value:
        declared = call(*(value.data for value in operands))
        if not unchanged and self.learn_from is not None:
            for value in operands:
                if self._has_rows(value.data) and getattr(declared, "slope", None) is None:
                    refuse_rounded_ids(value, ast.unparse(node))
        return Value(declared, union([value.missing for value in operands]))

    def _apply(
        self,
        node: ast.expr,
        function: Callable[..., Any],
        operands: list[Value],
        *,
        arithmetic: bool = False,
        sees_gaps: bool = False,
    ) -> Value:
        """A result is missing where an operand is, or where the function says so.

        NaN out of arithmetic, such as log(-1), is not missing: it is reported as an error later.
        """
        missing = union([value.missing for value in operands])
        if missing is None:
            return Value(function(*(value.data for value in operands)))
        key = ast.unparse(node)
        if self.learn_from is None and key in self.memory:
            self.opaque |= not pd.api.types.is_scalar(self.memory[key]["value"])
            return Value(self.memory[key]["value"])
        self.opaque |= not arithmetic
        result = without_overflow(function, [value.data for value in operands], len(self.index))
        if not self._has_rows(result):
            if self.learn_from is None or not is_plain(result) or self._holds_columns(result):
                return Value(result, missing)
            rows = self.learn_from & ~missing
            chosen = [v.data[rows] if self._has_rows(v.data) else v.data for v in operands]
            result = _without_absent_levels(function(*chosen), chosen)
            self.memory[key] = {"value": result}
            return Value(result)
        if isinstance(result, pd.Series) and not result.index.equals(self.index):
            result = per_row(result, self.index, None, key)
        if not arithmetic:
            invalid = [
                gaps_in(v.data) for v in operands if self._has_rows(v.data) and not sees_gaps
            ]
            missing = missing | (gaps_in(result) & ~reduce(operator.or_, invalid, np.False_))
        if result.ndim == 1:
            result = clean(pd.Series(result, index=self.index)).data
        return Value(result, missing)
