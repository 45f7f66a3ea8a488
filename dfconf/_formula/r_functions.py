"""The functions of R that formulas commonly call, with R's arguments."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from dfconf._checks import check_size
from dfconf._formula import categories
from dfconf._formula.categories import Categories, plain
from dfconf._formula.contrasts import CONTRASTS
from dfconf._formula.indicators import indicators
from dfconf._formula.polynomials import poly
from dfconf._formula.splines import ns

_MAX_SEQUENCE = 1_000_000


def combine(*items: Any) -> Any:
    values = [value for item in items for value in (item if np.ndim(item) else [item])]
    return values if any(isinstance(value, str) for value in values) else np.array(values)


def list_of(*items: Any, **named: Any) -> Any:
    """Python's ``list``, or with names R's."""
    if items and named:
        raise ValueError("name every item of the list")
    return named or list(*items)


def seq(start: float, to: float, by: float | None = None, length_out: int | None = None) -> Any:
    step = by or (1 if to >= start else -1)
    count = length_out or int((to - start) / step + 1e-10) + 1
    check_size("The length of a sequence", count, _MAX_SEQUENCE, "Take longer steps.")
    return np.linspace(start, to, count) if length_out else start + step * np.arange(count)


def log(x: Any, base: float) -> Any:
    return np.log(x) / np.log(base)


def is_in(x: Any, table: Any) -> Any:
    """As in R, the number 4 matches the text "4"."""
    column, listed = pd.Series(plain(x)), combine(table)
    wanted = set(map(categories.text_of, listed))
    found = [level for level in column.unique() if categories.text_of(level) in wanted]
    return column.isin([*listed, *found]).to_numpy()


def as_numeric(x: Any) -> Any:
    if isinstance(x, Categories) or isinstance(x.dtype, pd.CategoricalDtype):
        raise ValueError(
            "of a factor R takes the positions of the levels, not their values. Write "
            "x.astype(float) for the values, or x.map({...}).astype(float) to give each a score"
        )
    if x.dtype.kind in "mM":
        raise ValueError("a date needs a unit, as in I((x - x.min()).dt.days)")
    return x.astype(float)


def _summary(statistic: Callable[[pd.Series], float]) -> Callable[..., float]:
    """Rows with a missing value are dropped from a fit, so ``na.rm`` has nothing to do."""
    return lambda x, na_rm=True: statistic(pd.Series(x))


def quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = True) -> Any:
    return np.nanquantile(np.asarray(x, dtype=float), probs)


CONSTANTS: dict[str, Any] = {
    **{"TRUE": True, "FALSE": False, "T": True, "F": False},
    **{"NA": np.nan, "Inf": np.inf, "NULL": None},
    **CONTRASTS,
}

# These are only ever called, so a column that is absent is never mistaken for one of them.
CALLS: dict[str, Callable[..., Any]] = {
    "c": combine,
    "seq": seq,
    "cbind": lambda *columns: np.column_stack(columns),
    "is_in": is_in,
    "is_na": pd.isna,
    "ifelse": np.where,
    "pmax": lambda *values: reduce(np.maximum, values),
    "pmin": lambda *values: reduce(np.minimum, values),
    "as_numeric": as_numeric,
    "as_double": as_numeric,
    "as_integer": lambda x: np.trunc(as_numeric(x)),
    "as_logical": lambda x: as_numeric(x) != 0,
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
    "mean": _summary(pd.Series.mean),
    "median": _summary(pd.Series.median),
    "sd": _summary(pd.Series.std),
    "var": _summary(pd.Series.var),
    "quantile": quantile,
    **{"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "asinh": np.arcsinh},
    **{"sinh": np.sinh, "cosh": np.cosh, "ceiling": np.ceil, "trunc": np.trunc},
    **{"qlogis": special.logit, "plogis": special.expit},
    **{"qnorm": special.ndtri, "pnorm": special.ndtr},
}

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
    "Error": "For dependence within units pass groups=.",
    "cluster": "For clusters pass groups=.",
    "strata": "Pass strata=, where the model takes it.",
    "Surv": "Censored responses are not offered.",
}
