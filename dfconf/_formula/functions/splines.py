"""B-splines and natural splines, which can be evaluated outside the data."""

from numbers import Real
from typing import Any

import numpy as np
import patsy

from dfconf._checks import check_integer, check_size
from dfconf._formula.limits import MAX_CELLS, MAX_COLUMNS
from dfconf._typing import FloatArray, State


def _quantile_knots(x: FloatArray, count: int, lower: float, upper: float) -> FloatArray:
    """As in R, a knot that ties put on the boundary moves an eighth of the way to the next."""
    knots = np.quantile(x, np.linspace(0, 1, count + 2)[1:-1])
    knots[knots == lower] += (knots[knots > lower].min(initial=upper) - lower) / 8
    knots[knots == upper] -= (upper - knots[knots < upper].max(initial=lower)) / 8
    return knots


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
        intercept: bool = False,
        Boundary_knots: Any = None,
    ) -> None:
        include_intercept = include_intercept or intercept
        if np.ndim(lower_bound):
            Boundary_knots = lower_bound  # R's sixth argument
        if Boundary_knots is not None:
            lower_bound, upper_bound = sorted(Boundary_knots)
        lower = np.min(x) if lower_bound is None else lower_bound
        upper = np.max(x) if upper_bound is None else upper_bound
        if np.shape(x)[1:] not in ((), (1,)):
            raise ValueError("bs takes one column")
        if df is None and knots is None:
            knots = ()
        knots = None if knots is None else np.atleast_1d(knots)
        self._degree, self._first = check_integer("degree", degree, 0), int(not include_intercept)
        if df is not None:
            count = df - self._degree - 1 + self._first
            if count < 0:
                raise ValueError(f"df={df} is too small for degree={degree}; {df - count} is least")
            if knots is None:
                inside = x if Boundary_knots is None else x[(x >= lower_bound) & (x <= upper_bound)]
                knots = _quantile_knots(inside, count, lower, upper)
            elif len(knots) != count:
                raise ValueError(f"df={df} means {count} knots, but there are {len(knots)}")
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


class NaturalSpline:
    """R's ``ns``: a cubic spline that is a straight line beyond its boundary knots."""

    def memorize_chunk(
        self,
        x: Any,
        df: Any = None,
        knots: Any = None,
        intercept: bool = False,
        Boundary_knots: Any = None,
    ) -> None:
        from scipy.interpolate import BSpline

        if np.shape(x)[1:] not in ((), (1,)):
            raise ValueError("ns takes one column")
        self.fixed = knots is not None and Boundary_knots is not None
        self._ends = lower, upper = sorted(
            (x.min(), x.max()) if Boundary_knots is None else Boundary_knots
        )
        if knots is None:
            count = 0 if df is None else check_integer("df", df, 1 + intercept) - 1 - intercept
            knots = _quantile_knots(x[(lower <= x) & (x <= upper)], count, lower, upper)
        inner = np.sort(np.atleast_1d(knots).astype(float))
        if not (lower < upper and ((lower < inner) & (inner < upper)).all()):
            raise ValueError(f"the knots must lie between the bounds {lower:g} and {upper:g}")
        padded = np.pad(inner, 4, constant_values=(lower, upper))
        kept = np.eye(len(inner) + 4)[:, int(not intercept) :]
        curvature = BSpline(padded, kept, 3)(self._ends, 2)
        straight = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
        self._spline = BSpline(padded, kept @ straight, 3)

    def memorize_finish(self) -> None:
        pass

    def transform(self, x: Any, *args: Any, **options: Any) -> FloatArray:
        nearest = np.clip(np.ravel(x), *self._ends)
        return self._spline(nearest) + (np.ravel(x) - nearest)[:, None] * self._spline(nearest, 1)


ns = patsy.stateful_transform(NaturalSpline)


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
