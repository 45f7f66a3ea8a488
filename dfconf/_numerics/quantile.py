"""Linear quantile regression."""

from collections.abc import Sequence

import numpy as np

from dfconf._numerics.least_squares import whitener_of
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError


def quantile_regression(
    exog: FloatArray, endog: FloatArray, levels: Sequence[float], intercept: int | None
) -> FloatArray:
    """The coefficients, with a column for each level (Koenker and Bassett, 1978).

    ``intercept`` is the position of the constant column, if there is one.
    """
    from scipy.optimize import linprog

    # The solver's tolerances are absolute, so it gets data without units.
    whitener = whitener_of(exog)[0] * np.sqrt(len(endog))
    basis = exog @ whitener
    center = 0.0 if intercept is None else float(np.median(endog))
    sizes = np.abs(endog - center)
    unit = np.median(sizes) or sizes.max() or 1.0
    coefficients = np.zeros((exog.shape[1], len(levels)))
    for j, level in enumerate(levels if basis.size else ()):
        dual = linprog(
            (center - endog) / unit,
            A_eq=basis.T,
            b_eq=(1 - level) * basis.sum(axis=0),
            bounds=(0, 1),
            method="highs-ipm",
            options={"presolve": False},
        )
        if not dual.success:
            raise InputError(f"The quantile regression at {level:g} failed: {dual.message}")
        coefficients[:, j] = -unit * whitener @ dual.eqlin.marginals
    if intercept is not None:
        coefficients[intercept] += center / exog[0, intercept]
    return coefficients
