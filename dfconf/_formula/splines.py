"""B-splines that can be evaluated a little outside the data."""

from numbers import Real
from typing import Any

import numpy as np

from dfconf._checks import check_integer, check_size
from dfconf._formula.coding import MAX_CELLS, MAX_COLUMNS
from dfconf._typing import FloatArray, State


class ExtendedBS:
    """patsy's ``bs``, with the end polynomials continued past the outer knots, as R does.

    patsy refuses such points, and among fresh data two in every n + 1 are of that kind.
    """

    def memorize_chunk(
        self,
        x: Any,
        df: Any = None,
        knots: Any = None,
        degree: int = 3,
        include_intercept: bool = False,
        lower_bound: Any = None,
        upper_bound: Any = None,
    ) -> None:
        if np.shape(x)[1:] not in ((), (1,)):
            raise ValueError("bs takes one column")
        if df is None and knots is None:
            raise ValueError("bs needs df or knots")
        self._degree, self._first = check_integer("degree", degree, 0), int(not include_intercept)
        if df is not None:
            count = df - self._degree - 1 + self._first
            if count < 0:
                raise ValueError(f"df={df} is too small for degree={degree}; {df - count} is least")
            if knots is None:
                knots = np.quantile(x, np.linspace(0, 1, count + 2)[1:-1])
            elif len(knots) != count:
                raise ValueError(f"df={df} means {count} knots, but there are {len(knots)}")
        lower = np.min(x) if lower_bound is None else lower_bound
        upper = np.max(x) if upper_bound is None else upper_bound
        inner = np.sort(np.asarray(knots, dtype=float))
        if inner.ndim != 1 or (np.diff([lower, *inner, upper]) < 0).any():
            raise ValueError(f"the knots must lie between the bounds {lower:g} and {upper:g}")
        self._knots = np.pad(inner, self._degree + 1, constant_values=(lower, upper))

    def memorize_finish(self) -> None:
        pass

    def transform(self, x: Any, *args: Any, **options: Any) -> FloatArray:
        from scipy.interpolate import BSpline

        count = len(self._knots) - self._degree - 1
        spline = BSpline(self._knots, np.eye(count), self._degree, extrapolate=True)
        return spline(np.ravel(x))[:, self._first :]


def check_basis_size(code: str, arguments: State, rows: int) -> None:
    """Count the columns of a spline before it builds them."""
    args, named = arguments["args"], arguments["kwargs"]
    if code.partition("(")[0].rpartition(".")[2] == "te":
        columns = float(np.prod([np.prod(np.shape(part)[1:]) for part in args], dtype=float))
    else:
        df = named.get("df", args[1] if len(args) > 1 else None)
        columns = float(df) if isinstance(df, Real) else np.size(named.get("knots", ()))
    check_size(f"The number of columns for {code}", int(columns), MAX_COLUMNS, "Lower df.")
    check_size(f"Rows × columns of {code}", rows * int(columns), MAX_CELLS, "Lower df.")
