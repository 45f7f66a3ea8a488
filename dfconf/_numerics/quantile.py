"""Linear quantile regression."""

import numpy as np

from dfconf._numerics.least_squares import whitener_of
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError


class QuantileFit:
    """Linear quantile regression (Koenker and Bassett, 1978) at two levels."""

    def __init__(
        self, exog: FloatArray, endog: FloatArray, levels: tuple[float, ...], intercept: int | None
    ) -> None:
        from scipy.optimize import linprog

        # The solver's tolerances are absolute, so it gets data without units.
        whitener = whitener_of(exog)[0] * np.sqrt(len(endog))
        basis = exog @ whitener
        self._offset = 0.0 if intercept is None else float(np.median(endog))
        sizes = np.abs(endog - self._offset)
        unit = np.median(sizes) or sizes.max() or 1.0
        self._slopes = np.zeros((exog.shape[1], len(levels)))
        for j, level in enumerate(levels if basis.size else ()):
            dual = linprog(
                (self._offset - endog) / unit,
                A_eq=basis.T,
                b_eq=(1 - level) * basis.sum(axis=0),
                bounds=(0, 1),
                method="highs-ipm",
                options={"presolve": False},
            )
            if not dual.success:
                raise InputError(f"The quantile regression at {level:g} failed: {dual.message}")
            self._slopes[:, j] = -unit * whitener @ dual.eqlin.marginals

    def predict(self, exog: FloatArray) -> FloatArray:
        return self._offset + exog @ self._slopes
