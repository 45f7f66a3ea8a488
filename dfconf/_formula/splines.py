"""B-splines that can be evaluated a little outside the data."""

from typing import Any

import numpy as np
from patsy.splines import BS

from dfconf._typing import FloatArray


class ExtendedBS(BS):
    """patsy's ``bs``, with the end polynomials continued past the outer knots, as R does.

    patsy refuses such points, and among fresh data two in every n + 1 are of that kind.
    """

    def transform(
        self,
        x: Any,
        df: Any = None,
        knots: Any = None,
        degree: int = 3,
        include_intercept: bool = False,
        lower_bound: Any = None,
        upper_bound: Any = None,
    ) -> FloatArray:
        from scipy.interpolate import BSpline

        count = len(self._all_knots) - degree - 1
        basis = BSpline(self._all_knots, np.eye(count), degree, extrapolate=True)(np.ravel(x))
        return basis if include_intercept else basis[:, 1:]
