"""The functions of R that formulas commonly call, with R's arguments."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from dfconf._checks import check_integer, check_size
from dfconf._formula.functions import categories
from dfconf._formula.functions.categories import Categories
from dfconf._formula.functions.contrasts import CONTRASTS
from dfconf._formula.functions.indicators import indicators
from dfconf._formula.functions.levels import r_text, text_of
from dfconf._formula.functions.polynomials import poly
from dfconf._formula.functions.splines import ns

_MAX_SEQUENCE = 1_000_000


def combine(*items: Any) -> Any:
    values = [value for item in items for value in (item if np.ndim(item) else [item])]
    # An array would make text of numbers, or floats of long ids.
    exact = any(isinstance(v, str) or (isinstance(v, int) and abs(v) > 2**53) for v in values)
    return values if exact else np.array(values)


def cbind(*columns: Any, **named: Any) -> Any:
    if "deparse_level" in named:
        raise ValueError("the argument deparse.level is not supported")
    parts = [*columns, *named.values()]
    rows = max(len(part) for part in parts if np.ndim(part))
    return np.column_stack([part if np.ndim(part) else np.full(rows, part) for part in parts])


def list_of(*items: Any, **named: Any) -> Any:
    """Python's ``list``, or with names R's."""
    if items and named:
        raise ValueError("name every item of the list")
    return named or list(*items)


def seq(from_: Any = None, to: Any = None, by: Any = None, length_out: Any = None) -> Any:
    if any(map(np.ndim, (from_, to, by, length_out))):
        raise ValueError("a sequence runs between single numbers")
    if length_out is None:
        if to is None and by is None:
            from_, to = 1, from_
        start, end = (1 if limit is None else limit for limit in (from_, to))
        step = (1 if end >= start else -1) if by is None else by
        if (end - start) * step < 0 or step == 0:
            raise ValueError("by must lead from the start of the sequence to its end")
        count = int((end - start) / step + 1e-10) + 1
    else:
        count, step = int(np.ceil(length_out)), 1 if by is None else by
    check_size("The length of a sequence", count, _MAX_SEQUENCE, "Take longer steps.")
    if length_out is None:
        return np.clip(start + step * np.arange(count), min(start, end), max(start, end))
    if from_ is None and to is not None:
        return to - step * np.arange(count)[::-1]
    if to is None:
        return (1 if from_ is None else from_) + step * np.arange(count)
    if by is not None:
        raise ValueError("give three of from, to, by and length.out")
    return np.linspace(from_, to, count)


def log(x: Any, base: Any = None) -> Any:
    if base is None:
        return np.log(x)
    # These are exact at the powers of their base, where a floor or a comparison would notice.
    exact = {2: np.log2, 10: np.log10}.get(base) if np.ndim(base) == 0 else None
    return exact(x) if exact else np.log(x) / np.log(base)


def rounded(x: Any, digits: int = 0) -> Any:
    """R's: the nearer of the two candidates as they are stored, and in a tie the even one."""
    if isinstance(x, Integral) or (np.ndim(x) == 0 and not digits):
        return round(x, digits or None)  # type: ignore[call-overload]
    if not digits or np.asarray(x).dtype.kind != "f":
        return np.round(x, digits)
    unit = 10.0**digits
    below = np.floor(x * unit)
    lower, upper = below / unit, np.ceil(x * unit) / unit
    down = (x - lower < upper - x) | ((x - lower == upper - x) & (below % 2 == 0))
    return np.where(down, lower, upper)[()]


def is_in(x: Any, table: Any) -> Any:
    """As in R, the number 4 matches the text "4", and a missing value matches only NA."""
    column, listed = pd.Series(x), list(combine(table))
    if column.dtype == np.float32:
        listed = [float(np.float32(v)) if isinstance(v, float) else v for v in listed]
    values = [v.item() if isinstance(v, np.generic) else v for v in listed if not pd.isna(v)]
    wanted = {*values, *map(text_of, values), *map(r_text, values)}
    codes, levels = pd.factorize(column)
    found = [bool(wanted & {level, text_of(level), r_text(level)}) for level in levels.tolist()]
    return np.array([*found, len(values) < len(listed)])[codes]


def ifelse(test: Any, yes: Any, no: Any) -> tuple[Any, Any, Any]:
    """Only its arguments are put in order here. The evaluator chooses, as it knows the gaps."""
    return test, yes, no


def pmax(*values: Any, na_rm: bool = False) -> Any:
    return reduce(np.fmax if na_rm else np.maximum, values)


def pmin(*values: Any, na_rm: bool = False) -> Any:
    return reduce(np.fmin if na_rm else np.minimum, values)


def pnorm(q: Any, mean: Any = 0, sd: Any = 1, lower_tail: bool = True, log_p: bool = False) -> Any:
    return (special.log_ndtr if log_p else special.ndtr)(_standard(q, mean, sd, lower_tail))


def plogis(
    q: Any, location: Any = 0, scale: Any = 1, lower_tail: bool = True, log_p: bool = False
) -> Any:
    return (special.log_expit if log_p else special.expit)(
        _standard(q, location, scale, lower_tail)
    )


def qnorm(p: Any, mean: Any = 0, sd: Any = 1, lower_tail: bool = True, log_p: bool = False) -> Any:
    return mean + _signed(sd, lower_tail) * (special.ndtri_exp if log_p else special.ndtri)(p)


def qlogis(
    p: Any, location: Any = 0, scale: Any = 1, lower_tail: bool = True, log_p: bool = False
) -> Any:
    standard = p - np.log(-np.expm1(p)) if log_p else special.logit(p)
    return location + _signed(scale, lower_tail) * standard


def _signed(scale: Any, lower_tail: bool) -> Any:
    """Both laws are symmetric, so the upper tail is a change of sign. No scale is negative."""
    return np.where(scale < 0, np.nan, scale) * (1 if lower_tail else -1)


def _standard(q: Any, location: Any, scale: Any, lower_tail: bool) -> Any:
    return (q - location) / _signed(scale, lower_tail)


def as_numeric(x: Any) -> Any:
    if isinstance(x, Categories) or isinstance(x.dtype, pd.CategoricalDtype):
        raise ValueError(
            "of a factor R takes the positions of the levels, not their values. Write "
            "x.astype(float) for the values, or x.map({...}).astype(float) to give each a score"
        )
    if x.dtype.kind in "mM":
        raise ValueError("a date needs a unit, as in I((x - x.min()).dt.days)")
    return x.astype(float)


def as_logical(x: Any) -> Any:
    if x.dtype.kind not in "OU":
        return as_numeric(x) != 0
    words = {w: w[0] in "Tt" for w in ("T", "TRUE", "True", "true", "F", "FALSE", "False", "false")}
    return pd.Series(x, dtype=object).map(words).to_numpy()


# A statistic is learnt from the rows in use, which have no gaps, so na.rm has nothing to do.


def mean(x: Any, trim: float = 0, na_rm: bool = True) -> Any:
    if not trim:
        return pd.Series(x).mean()
    ordered = pd.Series(x).dropna().sort_values()
    cut = int(len(ordered) * trim)
    return ordered.median() if trim >= 0.5 else ordered.iloc[cut : len(ordered) - cut].mean()


def var(x: Any, y: Any = None, na_rm: bool = True) -> Any:
    return pd.Series(x).var() if y is None else np.cov(x, y)[0, 1]


_QUANTILE_TYPES: tuple[Any, ...] = (
    "inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf",
    "hazen", "weibull", "linear", "median_unbiased", "normal_unbiased",
)  # fmt: skip


def quantile(
    x: Any,
    probs: Any = (0, 0.25, 0.5, 0.75, 1),
    na_rm: bool = True,
    names: bool = True,
    type: int = 7,
) -> Any:
    method = _QUANTILE_TYPES[check_integer("type", type, 1, 9) - 1]
    return np.nanquantile(np.asarray(x, dtype=float), probs, method=method)


def _over_all(own: Callable[..., Any], method: str) -> Callable[..., Any]:
    """Python's function, which on columns reads every value of every argument, as R's does."""

    def summary(*values: Any, na_rm: bool = True, **options: Any) -> Any:
        if options or not any(
            isinstance(v, pd.Series | np.ndarray) and v.ndim == 1 for v in values
        ):
            return own(*values, **options)
        return own(getattr(pd.Series(value), method)() for value in values)

    return summary


largest, least, total = _over_all(max, "max"), _over_all(min, "min"), _over_all(sum, "sum")


def range_of(*values: Any, na_rm: bool = True) -> Any:
    if not any(map(np.ndim, values)):
        return range(*values)
    return np.array([least(*values), largest(*values)])


CONSTANTS: dict[str, Any] = {
    **{"TRUE": True, "FALSE": False, "T": True, "F": False},
    **{"NA": np.nan, "Inf": np.inf, "NULL": None},
    **CONTRASTS,
}

# These are only ever called, so a column that is absent is never mistaken for one of them.
CALLS: dict[str, Callable[..., Any]] = {
    "c": combine,
    "seq": seq,
    "cbind": cbind,
    "is_in": is_in,
    "is_na": lambda x: pd.isna(x),
    "ifelse": ifelse,
    "pmax": pmax,
    "pmin": pmin,
    "as_numeric": as_numeric,
    "as_double": as_numeric,
    "as_integer": lambda x: np.trunc(as_numeric(x)),
    "as_logical": as_logical,
    "as_factor": categories.factor,
    "as_character": categories.as_character,
    "as_ordered": categories.ordered,
    "ordered": categories.ordered,
    "relevel": categories.relevel,
    "interaction": categories.interaction,
    "i": indicators,
    "cut": categories.cut,
    "poly": poly,
    "ns": ns,
    "mean": mean,
    "median": lambda x, na_rm=True: pd.Series(x).median(),
    "sd": lambda x, na_rm=True: pd.Series(x).std(),
    "var": var,
    "quantile": quantile,
    **{"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "asinh": np.arcsinh},
    **{"sinh": np.sinh, "cosh": np.cosh, "ceiling": np.ceil, "trunc": np.trunc},
    **{"qlogis": qlogis, "plogis": plogis, "qnorm": qnorm, "pnorm": pnorm},
}
# As with NumPy's ufuncs, each row is computed alone, and NaN is an error rather than a gap.
ARITHMETIC = (log, pnorm, qnorm, plogis, qlogis)

_SMOOTH = "For a smooth term write ns(x, df=4), or use dfconf.kernel_ridge."
_LAG = (
    "Write x.shift(1) for a lag and x.diff() for a difference; in a panel, "
    "x.groupby(unit).shift(1). For lags of the response use dfconf.arx."
)
# What to write in place of a function that has no single meaning here.
ADVICE = {
    **dict.fromkeys(("s", "lo", "rcs", "pspline"), _SMOOTH),
    **dict.fromkeys(("lag", "L", "l", "diff", "d"), _LAG),
    "rank": "Write x.rank().",
    "logit": "Write qlogis(p).",
    "offset": "An offset must be a term of its own, as in y ~ x + offset(log(z)).",
    "Error": 'For dependence within blocks or subjects pass groups=: for Error(B/V), groups="B".',
    "cluster": "For clusters pass groups=.",
    "strata": "Pass strata=, where the model takes it.",
    "Surv": "Censored responses are not offered.",
}
