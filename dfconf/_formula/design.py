"""The data of a model, ready for arithmetic, and the way from new data to the same columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._checks import check_size, float_matrix, listing
from dfconf._formula import arrays
from dfconf._formula.coding import MAX_CELLS, MAX_LEVELS, Coding
from dfconf._formula.data.columns import Value, as_frame, clean, per_row, subset_rows
from dfconf._formula.data.selection import (
    extra_values,
    one_column,
    require_rows,
    usable_rows,
    warn_of_total_row,
)
from dfconf._formula.data.types import Data, EvalEnv, Held, PerRow, Subset
from dfconf._formula.encoder import Encoder, column_of, gather, hinting, missing_rows
from dfconf._formula.factors import Factor
from dfconf._formula.language.environment import caller_namespace
from dfconf._formula.language.expression import Evaluator
from dfconf._formula.language.syntax import Formula, parse
from dfconf._formula.respelt_labels import warn_of_respelt_labels
from dfconf._guarantee import Guarantee
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.exceptions import InputError

# "binary" codes labels as 0 and 1. So does "classes", where it does not matter which is which.
Response = Literal["numeric", "binary", "classes"]
_ENDS = pd.Index(["lower", "upper"])


@dataclass(frozen=True, eq=False)
class NewRows:
    """The complete rows of new data, and the way back to one result per input row.

    With an ``offset``, ``endog`` is the response less it, and all three methods add it back.
    """

    exog: FloatArray
    index: pd.Index
    complete: BoolArray
    endog: FloatArray | None = None
    offset: FloatArray | None = None

    @property
    def shifts(self) -> FloatArray:
        """The offset of each complete row, which is zero if the formula has none."""
        return np.zeros(np.count_nonzero(self.complete)) if self.offset is None else self.offset

    @property
    def unshifted(self) -> NewRows:
        """For results that are not values of the response, such as p-values."""
        return replace(self, offset=None)

    def spread(self, values: FloatArray) -> FloatArray:
        """Results for the complete rows, with NaN in the others."""
        values = values if self.offset is None else (values.T + self.offset).T
        if len(values) == len(self.index):
            return np.array(values, dtype=float)
        spread = np.full((len(self.index), *values.shape[1:]), np.nan)
        spread[self.complete] = values
        return spread

    def series(self, values: FloatArray) -> pd.Series:
        return pd.Series(self.spread(values), index=self.index)

    def bounds(self, limits: FloatArray, guarantee: Guarantee) -> pd.DataFrame:
        """(lower, upper) rows as a frame that carries its guarantee in ``attrs``."""
        frame = pd.DataFrame(
            self.spread(limits), index=self.index, columns=_ENDS.copy(), copy=False
        )
        frame.attrs["guarantee"] = str(guarantee)
        return frame


@dataclass(frozen=True, eq=False)
class Design:
    """Read-only copies of the rows in use.

    Attributes
    ----------
    endog
        What is to be explained: the response, less the formula's `offset` if it has one.
    names, terms
        The columns of ``exog``, and each term's (start, stop) among them.
    frame
        The columns of the data that the model reads. For arrays, see `data`.
    extras
        Weights, groups and the like, on the rows in use.
    positions
        Where each row stood in the data.
    classes
        For a binary response, the labels of 0 and of 1.
    """

    endog: FloatArray
    exog: FloatArray
    response: str
    names: tuple[str, ...]
    terms: dict[str, tuple[int, int]]
    index: pd.Index
    positions: IntArray
    dropped: int
    extras: dict[str, pd.Series] = field(default_factory=dict)
    classes: tuple[Any, Any] | None = None
    frame: pd.DataFrame | None = None
    labelled: bool = True
    encoder: Encoder | None = None

    def __post_init__(self) -> None:
        if self.exog.shape != (len(self.endog), len(self.names)):
            raise ValueError("the design matrix does not match its labels")
        self.endog.setflags(write=False)
        self.exog.setflags(write=False)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: str = "drop",
        eval_env: EvalEnv = None,
        response: Response = "numeric",
        positive: object = None,
        extras: Mapping[str, PerRow | None] | None = None,
        max_levels: int = MAX_LEVELS,
        offsets: bool = False,
        penalised: bool = False,
        check: Callable[[Formula, Coding, int], None] | None = None,
        narrow: Callable[[dict[str, pd.Series]], BoolArray] | None = None,
    ) -> Design:
        """A model that carries ``offsets`` through to all its results says so; others refuse them.

        A ``penalised`` model can take collinear columns, so its splines are left whole.
        ``check`` sees the columns and the number of rows before the matrix is built, so that a
        model can refuse a size at once. ``narrow`` sees the extras of the complete rows, and says
        which of those rows to keep.
        """
        frame, namespace = as_frame(data), caller_namespace(eval_env)
        extras = {name: one_column(name, given, frame) for name, given in (extras or {}).items()}
        named = [value for value in extras.values() if isinstance(value, str)]
        parsed = parse(formula, list(frame.columns), named, callable(namespace.get("offset")))
        if parsed.offsets and not offsets:
            raise _no_offset(parsed, response)
        codes = [parsed.response, *parsed.inputs]
        rows = subset_rows(subset, frame.index)
        index = frame.index if rows is None else frame.index[rows]
        everywhere = np.ones(len(index), dtype=bool)
        require_rows(everywhere, {})
        beside = extra_values(extras, frame, rows)
        with hinting(formula, frame):
            columns, variables = gather(codes, frame, rows, namespace)
            evaluator = Evaluator(columns, index, variables, {}, everywhere)
            values = {code: evaluator.factor(code) for code in codes}
        keep = usable_rows(values, beside, index, missing)
        require_rows(keep, {**values, **beside})
        if narrow:
            keep[keep] = narrow({name: _kept(value, keep) for name, value in beside.items()})
        if evaluator.memory and not keep.all():
            # Dropped rows must not move a mean or a knot.
            evaluator.learn_from = keep
            values = {code: evaluator.factor(code) for code in codes}

        factors = {code: Factor.of(code, values[code], index, keep) for code in parsed.factors}
        outcome = Factor.of(parsed.response, values[parsed.response], index, keep)
        endog, classes = _read_response(outcome, response, positive)
        if not parsed.terms:
            raise InputError(f"The formula {formula!r} has no terms.")
        coding = Coding.choose(parsed.terms, factors, len(endog), max_levels, trim=not penalised)
        if check:
            check(parsed, coding, len(endog))
        exog = coding.matrix(factors, len(endog))
        encoder = Encoder(parsed, tuple(columns), variables, evaluator.memory, coding)
        columns |= {extras[name]: v for name, v in beside.items() if isinstance(extras[name], str)}
        # A column of floats that is a term as it stands is kept once, which halves the memory.
        plain = {name: j for j, name in enumerate(coding.names) if name in factors}
        used = {
            name: pd.Series(exog[:, plain[name]], index=outcome.index, name=name, copy=False)
            if name in plain and _is_double(v) and factors[name].is_numeric
            else _kept(v.as_stored(), keep)
            for name, v in columns.items()
            if v.data.ndim == 1
        }
        warn_of_total_row(used)
        kept = {name: _kept(value, keep) for name, value in beside.items()}
        warn_of_respelt_labels(codes, used, kept)
        if (offset := encoder.offset(values, index, keep)) is not None:
            endog, kept["offset"] = endog - offset, pd.Series(offset, index=outcome.index)
        return cls(
            endog=endog,
            exog=exog,
            response=parsed.response,
            names=coding.names,
            terms=coding.terms,
            index=outcome.index.copy(deep=True),
            positions=np.flatnonzero(keep) if rows is None else rows[keep],
            dropped=len(keep) - len(endog),
            extras=kept,
            classes=classes,
            frame=pd.DataFrame(used, index=outcome.index, copy=False),
            encoder=encoder,
        )

    @classmethod
    def from_arrays(
        cls,
        endog: Any,
        exog: Any,
        *,
        missing: str = "raise",
        response: Response = "numeric",
        positive: object = None,
        extras: Mapping[str, PerRow | None] | None = None,
    ) -> Design:
        """No intercept is added. pandas objects are matched by index."""
        if hasattr(exog, "to_pandas"):
            exog = exog.to_pandas()
        labelled = isinstance(exog, pd.DataFrame | pd.Series)
        frame = (
            pd.DataFrame(exog)
            if labelled
            else pd.DataFrame(float_matrix("exog", exog, finite=False), copy=False)
        )
        if (
            not labelled
            and isinstance(endog, pd.Series | pd.DataFrame)
            and len(endog) == len(frame)
        ):
            frame.index = endog.index
        if not frame.shape[1]:
            raise InputError("exog has no columns.")
        check_size("Rows × columns of exog", frame.size, MAX_CELLS, "Use fewer columns.")
        if not isinstance(endog, pd.Series | pd.DataFrame) and np.shape(endog)[1:] == (1,):
            endog = np.ravel(endog)
        outcome = per_row(endog, frame.index, None, "endog")
        if len(endog) != len(frame):
            raise InputError(f"endog has {len(endog)} rows, but exog has {len(frame)}.")
        names = (
            tuple(map(str, frame.columns)) if labelled else arrays.default_names(frame.to_numpy())
        )
        if len(set(names)) < len(names):
            raise InputError(f"exog repeats a column name among {listing(names, 12)}.")
        numeric = arrays.finite_floats(frame)
        columns = () if numeric is not None else enumerate(names)
        values = {name: clean(frame.iloc[:, j]) for j, name in columns}
        label, target = "y" if outcome.name is None else str(outcome.name), clean(outcome)
        extras = {name: one_column(name, given, frame) for name, given in (extras or {}).items()}
        beside = extra_values(extras, frame, None)
        keep = usable_rows({**values, f"endog ({label})": target}, beside, frame.index, missing)
        require_rows(keep, values)
        factor = Factor.of(label, target, frame.index, keep)
        numbers, classes = _read_response(factor, response, positive)
        return cls(
            endog=numbers,
            exog=arrays.stack(values, frame.index, keep)
            if numeric is None
            else arrays.copy_rows(numeric, keep),
            response=label,
            names=names,
            terms={name: (j, j + 1) for j, name in enumerate(names)},
            index=factor.index.copy(deep=True),
            positions=np.flatnonzero(keep),
            dropped=len(keep) - len(numbers),
            extras={name: _kept(value, keep) for name, value in beside.items()},
            classes=classes,
            labelled=labelled,
        )

    @property
    def nobs(self) -> int:
        return len(self.endog)

    @property
    def formula(self) -> str | None:
        return self.encoder.formula.text if self.encoder else None

    @property
    def weights(self) -> FloatArray | None:
        return self.extras["weights"].to_numpy(float) if "weights" in self.extras else None

    @property
    def offset(self) -> FloatArray | None:
        """The sum of the formula's ``offset(...)`` terms."""
        return self.extras["offset"].to_numpy(float) if "offset" in self.extras else None

    @property
    def observed(self) -> FloatArray:
        """The response itself."""
        if (offset := self.offset) is None:
            return self.endog
        # Taking the offset off and putting it back rounds, which would hide a 0/1 or a count.
        total, size = self.endog + offset, np.abs(self.endog) + np.abs(offset)
        whole = np.rint(total)
        return np.where(np.abs(total - whole) <= np.spacing(size), whole, total)

    def net(self, values: FloatArray) -> FloatArray:
        """Values of the response or its mean at the rows in use, on the scale of ``endog``."""
        return values if self.offset is None else values - self.offset

    @cached_property
    def intercept(self) -> int | None:
        """The column that holds the intercept, if one does."""
        if self.encoder:
            return self.terms["Intercept"][0] if () in self.encoder.formula.terms else None
        return arrays.column_of_ones(self.exog)

    @property
    def data(self) -> pd.DataFrame:
        """A copy of the rows in use, in the form that `encode` takes."""
        if self.frame is not None:
            return self.frame.copy()
        return pd.DataFrame(self.exog, index=self.index, columns=list(self.names), copy=True)

    @property
    def predictors(self) -> list[str]:
        """The columns of `data` that the right-hand side reads."""
        if self.encoder:
            return self.encoder.columns_of(self.encoder.formula.inputs)
        return list(self.names)

    @property
    def varying(self) -> list[str]:
        """The `predictors` that are not constant, and are not only in an offset."""
        data, encoder = self.data, self.encoder
        names = encoder.columns_of(encoder.formula.factors) if encoder else self.names
        return [name for name in names if data[name].nunique() > 1]

    def penalty(self, size: float) -> FloatArray:
        """A ridge penalty for each column, which spares the intercept."""
        return np.where(np.arange(len(self.names)) == self.intercept, 0.0, size)

    def inputs(self, exog: FloatArray) -> FloatArray:
        """What a kernel sees of a design matrix: all but a formula's intercept."""
        if self.encoder is None or self.intercept is None:
            return exog
        if len(self.names) == 1:
            raise InputError("A kernel needs at least one predictor beside the intercept.")
        return np.delete(exog, self.intercept, axis=1)

    def encode(self, new: Any = None, *, response: bool = False, along: bool = False) -> NewRows:
        """The design matrix of new data (``None``: the rows in use), with its response if asked.

        A model from arrays takes ``(endog, exog)`` when the response is asked for. With ``along``
        the rows are a stretch of a series, so terms such as ``u.diff()`` may read their neighbours.
        """
        if new is None:
            everywhere = np.ones(self.nobs, dtype=bool)
            return NewRows(self.exog, self.index, everywhere, self.endog, self.offset)
        if not (self.encoder or response) and arrays.is_clean_matrix(new, len(self.names)):
            return NewRows(new.copy(), pd.RangeIndex(len(new)), np.ones(len(new), dtype=bool))
        if self.encoder:
            codes = [self.response] * response + self.encoder.formula.inputs
            values, index = self.encoder.evaluate(codes, new, self.frame, along)
            complete = ~missing_rows(values.values(), len(index))
            exog = self.encoder.matrix(values, index, complete)
            target, offset = values.get(self.response), self.encoder.offset(values, index, complete)
        else:
            if response and not (isinstance(new, tuple) and len(new) == 2):
                raise InputError("This model was made from arrays, so pass (endog, exog).")
            frame = self._array_frame(new[1] if response else new)
            values = {name: clean(column_of(frame, name)) for name in self.names}
            index = frame.index
            target = clean(per_row(new[0], index, None, "endog")) if response else None
            complete = ~missing_rows([*values.values(), *([target] if target else [])], len(index))
            exog, offset = arrays.stack(values, index, complete), None
        if not response or target is None:
            return NewRows(exog, index, complete, None, offset)
        outcome = Factor.of(self.response, target, index, complete)
        if self.classes:
            return NewRows(exog, index, complete, outcome.codes(pd.Index(self.classes)) * 1.0)
        endog = outcome.numeric_response()
        return NewRows(exog, index, complete, endog if offset is None else endog - offset, offset)

    def _array_frame(self, new: Any) -> pd.DataFrame:
        d = len(self.names)
        if isinstance(new, pd.Series) and d == 1:
            return new.to_frame(self.names[0])
        if isinstance(new, pd.DataFrame | pd.Series | Mapping) or hasattr(new, "to_pandas"):
            frame = as_frame(new, "The new data")
            if self.labelled or set(self.names) <= set(frame.columns):
                return frame
            index, matrix = frame.index, float_matrix("The new data", frame, finite=False)
        else:
            index, matrix = None, float_matrix("The new data", new, finite=False)
            matrix = matrix.T if np.ndim(new) == 1 and d > 1 else matrix
        if matrix.shape[1] != d:
            raise InputError(
                f"The new data needs {d} column(s) ({listing(self.names)}); got the shape "
                f"{np.shape(new)}."
            )
        return pd.DataFrame(matrix, index=index, columns=list(self.names))

    def sweep(self, x: str | None, at: Held = None, points: int = 200) -> pd.DataFrame:
        """New data whose first column, ``x`` or the only predictor, runs over its range.

        Other columns take their value in ``at``, or else their median or commonest value.
        """
        data, at = self.data, at or {}
        if x is None:
            varying = self.varying
            if len(varying) != 1:
                raise InputError(f"Name the column to plot along, out of {listing(varying, 12)}.")
            (x,) = varying
        for name in (x, *at):
            if name not in self.predictors:
                raise InputError(
                    f"{name!r} is not among the predictors {listing(self.predictors)}."
                )
        if data[x].dtype.kind not in "if":
            raise InputError(f"{x!r} must hold numbers to be plotted along an axis.")
        grid = {x: np.linspace(data[x].min(), data[x].max(), points)}
        for name in self.predictors:
            column = data[name].dropna()
            if name != x:
                numeric = column.dtype.kind in "if"
                typical = column.quantile(0.5, "lower") if numeric else column.mode().iloc[0]
                grid[name] = at.get(name, typical)
        return pd.DataFrame(grid)

    def facts(self) -> dict[str, object]:
        """The lines that open the head of every summary."""
        return {
            "Dep. Variable": self.response,
            "No. Observations": self.nobs,
            "Rows dropped": self.dropped,
        }

    def take(self, rows: IntArray) -> Design:
        """Some of the rows, with the same columns."""
        return replace(
            self,
            **{name: getattr(self, name)[rows] for name in ("endog", "exog", "index", "positions")},
            extras={name: column.iloc[rows] for name, column in self.extras.items()},
            frame=None if self.frame is None else self.frame.iloc[rows],
        )


def _no_offset(formula: Formula, kind: Response) -> InputError:
    code = formula.offsets[0]
    inner = code.removeprefix("offset")
    remedy = f"Fit I({formula.response} - {inner}) instead, and add it to the predictions."
    if kind != "numeric":
        remedy = f"Write I{inner} for an ordinary term, whose coefficient is estimated."
    return InputError(f"This model takes no offset, such as {code}. {remedy}")


def _read_response(
    factor: Factor, kind: Response, positive: object
) -> tuple[FloatArray, tuple[Any, Any] | None]:
    if kind != "numeric":
        return factor.binary_response(positive, strict=kind == "binary")
    return factor.numeric_response(), None


def _is_double(value: Value) -> bool:
    return value.data.dtype == np.float64 and not value.single


def _kept(value: Value, keep: BoolArray) -> pd.Series:
    if keep.all():
        return value.with_gaps().copy()
    return Value(value.data[keep], missing_rows([value], len(keep))[keep]).with_gaps()
