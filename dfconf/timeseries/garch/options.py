"""The checked options of a GARCH model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._checks import check_choice, check_integer, check_number
from dfconf._storage import record
from dfconf.exceptions import AssumptionWarning, InputError, warn
from dfconf.timeseries.garch.volatility import Volatility
from dfconf.timeseries.series import SAVED_SERIES, Series

MAX_ORDER = 50


@dataclass(frozen=True, eq=False)
class GARCHOptions:
    """A series of returns, and the model of its volatility."""

    series: Series
    volatility: Volatility

    @classmethod
    def of(
        cls,
        series: Series,
        order: tuple[int, int],
        initial: float | tuple[float, float] | None,
        statistic: str,
        scale: str,
        intervals: str,
    ) -> GARCHOptions:
        design = series.design
        if np.shape(order) != (2,):
            raise InputError(f"order must be a pair (alphas, betas), as (1, 1); got {order!r}.")
        p = check_integer("The number of alphas in order", order[0], 1, MAX_ORDER)
        q = check_integer("The number of betas in order", order[1], 0, MAX_ORDER)
        if design.nobs < (needed := max(p, q) + p + q + 2):
            raise InputError(
                f"The series is too short for order=({p}, {q}), which needs at least {needed} "
                f"rows; there are {design.nobs}."
            )
        if not 1e-100 < np.abs(design.endog).max() < 1e100:
            raise InputError(f"{design.response} is zero throughout, or outside 1e-100 to 1e100.")
        if design.nobs >= 30 and design.endog.min() > 0:
            warn(
                f"{design.response} is positive throughout, like a price. GARCH is for returns "
                'with mean zero, such as "log(price).diff()".',
                AssumptionWarning,
            )
        robust = check_choice("statistic", statistic, ("score", "robust")) == "robust"
        scaled = check_choice("scale", scale, ("free", "variance")) == "variance"
        profile = check_choice("intervals", intervals, ("profile", "search")) == "profile"
        start = _checked_initial(initial)
        return cls(series, Volatility(p, q, start, robust, scaled, profile=profile))


SAVED_OPTIONS = record(
    GARCHOptions,
    series=SAVED_SERIES,
    volatility=record(Volatility, "p q initial robust unit_variance allowance profile"),
)


def _checked_initial(initial: float | tuple[float, float] | None) -> tuple[float, float] | None:
    if initial is None:
        return None
    square, variance = (
        np.asarray(initial, object) if np.shape(initial) == (2,) else (initial, initial)
    )
    return check_number("initial", square, 0), check_number("initial", variance, 0)
