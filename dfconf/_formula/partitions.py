"""Learning a formula from data that comes in partitions, of which only summaries meet."""

from __future__ import annotations

import ast
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from dfconf._formula.coding import MAX_COLUMNS, Coding
from dfconf._formula.data.columns import Value, clean, codes_of, is_wide
from dfconf._formula.data.names import column_names, labels_of
from dfconf._formula.data.selection import extra_values, usable_rows
from dfconf._formula.dependence import names_other_rows, reads_other_rows
from dfconf._formula.design import Design
from dfconf._formula.encoder import Encoder, column_of, gather, hinting
from dfconf._formula.factors import Factor, total_offset
from dfconf._formula.functions.namespace import moments_of
from dfconf._formula.functions.polynomials import Powers
from dfconf._formula.language.expression import Evaluator
from dfconf._formula.language.syntax import Formula, names_in, parse
from dfconf._formula.language.transforms import Transforms
from dfconf._typing import BoolArray, FloatArray, IntArray, State
from dfconf.exceptions import InputError

_PROBE_ROWS = 64


def _unlearnable(code: str) -> InputError:
    return InputError(
        f"{code} depends on other rows, and cannot be learnt partition by partition; center(x) and "
        "standardize(x) can, if not nested. Compute it as a column of the Dask frame first."
    )


def _common_levels(key: str, pieces: Sequence[State]) -> State:
    if not all(piece["levels"].equals(pieces[0]["levels"]) for piece in pieces):
        raise InputError(
            f"The formula depends on the order of {key}, which differ between partitions. Give the "
            "column a pd.CategoricalDtype that lists them all."
        )
    return pieces[0]


class _MomentTransforms(Transforms):
    """Records the moments of one partition. Only its masks are used, not its values."""

    def standardized(
        self, node: ast.Call, call: Callable[..., Any], operands: list[Value]
    ) -> Value:
        inner = {ast.unparse(part) for part in ast.walk(node) if part is not node}
        if inner & self.memory.keys():
            raise _unlearnable(ast.unparse(node))
        rows = self.usable(operands[:1]) & np.asarray(self.learn_from)
        self.memory[ast.unparse(node)] = moments_of(np.asarray(operands[0].data, float)[rows])
        return operands[0]

    def transformed(
        self, node: ast.Call, function: object, operands: list[Value], keywords: list[str]
    ) -> Value:
        raise _unlearnable(ast.unparse(node))

    def polynomial(self, key: str, asked: Powers, missing: BoolArray | None) -> FloatArray:
        if not asked.raw:
            raise InputError(f"{key} cannot be learnt partition by partition. Add raw=True.")
        return asked.plain()


class _MomentLearner(Evaluator):
    @property
    def _transforms(self) -> Transforms:
        return _MomentTransforms(len(self.index), self.memory, self.learn_from, self.trained)


@dataclass(frozen=True, eq=False)
class PartitionSummary:
    """What one partition holds: its counts, and the distinct values of each factor.

    ``levels`` has those of each effect. After the first effect, those that recur are listed twice.
    """

    used: int
    dropped: int
    samples: dict[str, Factor]
    groups: pd.Series | None
    order: int = 0
    levels: dict[str, pd.Series] = field(default_factory=dict)
    singletons: int = 0


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that a worker needs to turn a partition into numbers.

    ``alone`` lists, for the effects after the first, the levels that were found to be singletons.
    """

    formula: Formula
    columns: tuple[str, ...]
    variables: dict[str, Any]
    extras: dict[str, str]
    missing: str
    memory: dict[str, State]
    alone: dict[str, list[object]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        formula: str,
        empty: pd.DataFrame,
        namespace: Mapping[str, Any],
        extras: dict[str, str],
        missing: str,
    ) -> Recipe:
        """``empty`` is a frame with the data's columns and index, and no rows."""
        parsed = parse(
            formula, list(empty.columns), extras.values(), callable(namespace.get("offset"))
        )
        codes = [parsed.response, *parsed.inputs]
        read = {name for code in codes for name in names_in(code, column_names(empty))[0]}
        for name in (read & set(empty.index.names)) - labels_of(empty.columns):
            # In memory the variable would win if it had a value for each row, which are uncounted.
            if isinstance(
                namespace.get(name), list | np.ndarray | pd.Series | pd.Index | pd.Categorical
            ):
                raise InputError(
                    f"{name} is both the index of the Dask frame and a variable of yours. For the "
                    "index, call .reset_index()."
                )
        with hinting(formula, empty):
            columns, variables = gather(codes, empty, None, namespace)
        for name in (*columns, *extras.values()):
            column_of(empty, name)
        for code in codes:
            if names_other_rows(code, {}, columns):
                raise _unlearnable(code)
        return cls(parsed, tuple(columns), variables, extras, missing, {})

    @property
    def codes(self) -> list[str]:
        return [self.formula.response, *self.formula.inputs]

    @property
    def may_learn(self) -> bool:
        return not all(code.isidentifier() for code in self.codes)

    def moments(self, part: pd.DataFrame) -> dict[str, State]:
        if part.empty:
            return {}
        everywhere = np.ones(len(part), dtype=bool)
        learner = _MomentLearner(self._columns(part), part.index, self.variables, {}, everywhere)
        learner.learn_from = self._evaluate(learner, part)[2]
        if learner.memory and not learner.learn_from.all():
            self._evaluate(learner, part)
        for code, learnt in learner.memory.items():
            if not learnt.keys() & {"count", "levels"}:
                raise _unlearnable(code)
        return learner.memory

    def with_moments(self, parts: Sequence[dict[str, State]]) -> Recipe:
        memory = {}
        for code in dict.fromkeys(code for part in parts for code in part):
            pieces = [part[code] for part in parts if code in part]
            if "levels" in pieces[0]:
                memory[code] = _common_levels(code, pieces)
                continue
            count = sum(piece["count"] for piece in pieces)
            mean = sum(piece["count"] * piece["mean"] for piece in pieces) / max(count, 1)
            squares = sum(p["squares"] + p["count"] * (p["mean"] - mean) ** 2 for p in pieces)
            memory[code] = {"count": count, "mean": mean, "squares": squares}
        return replace(self, memory=memory)

    def survey(self, part: pd.DataFrame) -> PartitionSummary:
        factors, extras = self._factors(part) if len(part) else ({}, {})
        if not factors:
            return PartitionSummary(0, len(part), {}, None, singletons=self._singletons(part))
        self._require_row_by_row(part.iloc[:_PROBE_ROWS])
        endog = self._endog(factors)
        samples = {code: _sample(factors[code]) for code in self.formula.factors}
        groups = extras["groups"].drop_duplicates() if "groups" in extras else None
        levels = {name[1:]: extras[name].drop_duplicates() for name in self._effects[:1]}
        levels |= {name[1:]: _at_most_twice(extras[name]) for name in self._effects[1:]}
        dropped, mark = len(part) - len(endog), order_mark(endog)
        return PartitionSummary(
            len(endog), dropped, samples, groups, mark, levels, self._singletons(part)
        )

    def without_singletons(self, surveys: Sequence[PartitionSummary]) -> Recipe | None:
        """The same, leaving out the levels that have one row in all; None if there are none."""
        filled, alone = [survey for survey in surveys if survey.used], dict(self.alone)
        for name in self._effects[1:] if filled else ():
            pooled = _pool([survey.levels[name[1:]] for survey in filled])
            if single := pooled.drop_duplicates(keep=False).tolist():
                alone[name] = [*alone.get(name, ()), *single]
        return None if alone == self.alone else replace(self, alone=alone)

    def design(self, surveys: Sequence[PartitionSummary]) -> Design:
        """A design that holds no rows, but encodes as one made from all of them would."""
        filled = [survey for survey in surveys if survey.used]
        dropped = sum(survey.dropped for survey in surveys)
        if not filled:
            raise InputError(f"There are no rows to fit ({dropped} were dropped).")
        if not self.formula.terms:
            raise InputError(f"The formula {self.formula.text!r} has no terms.")
        factors = {
            code: _pooled([survey.samples[code] for survey in filled]) for code in filled[0].samples
        }
        coding = Coding.choose(self.formula.terms, factors)
        return Design(
            endog=np.empty(0),
            exog=np.empty((0, len(coding.names))),
            response=self.formula.response,
            names=coding.names,
            terms=coding.terms,
            index=pd.RangeIndex(0),
            positions=np.empty(0, dtype=np.int64),
            dropped=dropped,
            encoder=Encoder(self.formula, self.columns, self.variables, self.memory, coding),
        )

    def arrays(
        self, part: pd.DataFrame, coding: Coding
    ) -> tuple[FloatArray, FloatArray, dict[str, pd.Series]]:
        """The design matrix, the response and the extras of a partition's usable rows."""
        factors, extras = self._factors(part) if len(part) else ({}, {})
        if not factors:
            return np.empty((0, len(coding.names))), np.empty(0), {}
        endog = self._endog(factors)
        predictors = {code: factors[code] for code in self.formula.factors}
        return coding.matrix(predictors, len(endog)), endog, extras

    @property
    def _effects(self) -> list[str]:
        return [name for name in self.extras if name[0] == "|"]

    def _endog(self, factors: Mapping[str, Factor]) -> FloatArray:
        endog = factors[self.formula.response].numeric_response()
        offset = total_offset([factors[code] for code in self.formula.offsets])
        return endog if offset is None else endog - offset

    def _columns(self, part: pd.DataFrame) -> dict[str, Value]:
        return {name: clean(column_of(part, name)) for name in self.columns}

    def _evaluator(self, part: pd.DataFrame) -> Evaluator:
        return Evaluator(self._columns(part), part.index, self.variables, self.memory)

    def _evaluate(
        self, evaluator: Evaluator, part: pd.DataFrame, singletons_go: bool = True
    ) -> tuple[dict[str, Value], dict[str, Value], BoolArray]:
        values = {code: evaluator.factor(code) for code in self.codes}
        extras = extra_values(self.extras, part, None)
        keep = usable_rows(values, extras, part.index, self.missing)
        if singletons_go and self._effects:
            keep = keep.copy()
            for name, labels in self.alone.items():
                keep &= ~extras[name].data.isin(labels).to_numpy()
            # Each level of the first effect lies in one partition, so its singletons show there.
            keep[keep] = extras[self._effects[0]].data[keep].duplicated(keep=False).to_numpy()
        return values, extras, keep

    def _singletons(self, part: pd.DataFrame) -> int:
        if part.empty or not self._effects:
            return 0
        counts = [self._evaluate(self._evaluator(part), part, go)[2].sum() for go in (False, True)]
        return int(counts[0] - counts[1])

    def _factors(self, part: pd.DataFrame) -> tuple[dict[str, Factor], dict[str, pd.Series]]:
        values, extras, keep = self._evaluate(self._evaluator(part), part)
        if not keep.any():
            return {}, {}
        factors = {code: Factor.of(code, v, part.index, keep) for code, v in values.items()}
        return factors, {name: value.data[keep] for name, value in extras.items()}

    def _require_row_by_row(self, probe: pd.DataFrame) -> None:
        """A user's function may read other rows, which shows when it is given only half of them."""
        for code in self.codes if self.may_learn else ():
            if reads_other_rows(self._evaluator(probe), code):
                raise _unlearnable(code)


def order_mark(endog: FloatArray) -> int:
    """A checksum that changes with the order of the rows, but hardly with their rounding."""
    return zlib.crc32((endog.view(np.uint64) >> np.uint64(32)).tobytes())


def _at_most_twice(column: pd.Series) -> pd.Series:
    again = column.duplicated().to_numpy()
    return pd.concat([column[~again], column[again].drop_duplicates()])


def _sample(factor: Factor) -> Factor:
    """A row for each level, and for each combination of the parts that order the levels."""
    if factor.is_numeric or factor.data.ndim == 2:
        return _at(factor, np.arange(1))
    repeated = pd.DataFrame(dict(enumerate(_codes_within(factor)))).duplicated()
    return _at(factor, np.flatnonzero(~repeated)[: MAX_COLUMNS + 1])


def _codes_within(factor: Factor) -> list[IntArray]:
    inner = (codes for part in factor.parts for codes in _codes_within(part))
    return [pd.factorize(factor.data)[0], *inner]


def _at(factor: Factor, rows: IntArray) -> Factor:
    declared = factor.declared and replace(factor.declared, data=None, parts=(), slope=None)
    parts = tuple(_at(part, rows) for part in factor.parts)
    data = factor.data.take(rows, axis=0)
    return Factor(factor.code, data, pd.RangeIndex(len(rows)), declared, parts)


def _pooled(samples: Sequence[Factor]) -> Factor:
    parts = tuple(map(_pooled, zip(*(sample.parts for sample in samples), strict=True)))
    data = _pool([sample.data for sample in samples])
    return replace(samples[0], data=data, index=pd.RangeIndex(len(data)), parts=parts)


def _pool(samples: Sequence[Any]) -> Any:
    if samples[0].ndim == 2:
        return samples[0]
    if all(isinstance(sample.dtype, pd.CategoricalDtype) for sample in samples):
        pooled = pd.concat([sample.astype(object) for sample in samples], ignore_index=True)
        return pooled.astype(pd.CategoricalDtype(_categories([s.cat.categories for s in samples])))
    if any(map(is_wide, samples)):
        samples = [sample.astype(object) for sample in samples]
    return pd.concat(samples, ignore_index=True)


def _categories(lists: Sequence[pd.Index]) -> pd.Index:
    """The order that pandas would give. Partitions that found their own levels each sorted them."""
    met = lists[0].append(list(lists[1:])).unique()
    if len(longest := max(lists, key=len)) == len(met):
        return longest
    return met.sort_values() if all(part.is_monotonic_increasing for part in lists) else met


def group_labels(surveys: Sequence[PartitionSummary]) -> pd.Index:
    """The label of each cluster, in the order of the codes that they would get in memory."""
    return codes_of(_pool([survey.groups for survey in surveys if survey.groups is not None]))[1]


def effect_labels(surveys: Sequence[PartitionSummary], name: str) -> pd.Index:
    """The same for the levels of an absorbed effect."""
    return codes_of(_pool([survey.levels[name] for survey in surveys if survey.used]))[1]
