"""The GARCH model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from dfconf._checks import check_choice, check_integer, check_number
from dfconf._formula import Data, EvalEnv, Missing, Subset
from dfconf._results.legacy import RankModel
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray, Self
from dfconf.exceptions import AssumptionWarning, InputError, warn
from dfconf.ranks import RankSettings
from dfconf.timeseries.garch.results import GARCHResults, Returns
from dfconf.timeseries.garch.volatility import Volatility
from dfconf.timeseries.series import Series, series_frame
from dfconf.timeseries.systems.statistic import check_work

MAX_ORDER = 50
MAX_PERMUTED = 1e8


class GARCH(RankModel[GARCHResults]):
    """The model of `garch` on an array or Series of returns.

    Parameters
    ----------
    endog : array or Series
        The returns, oldest first.
    missing : {"raise", "drop"}
    **options
        As in `garch`.

    References
    ----------
    Bollerslev (1986): the GARCH model.

    Csáji (2016): its confidence region by permuted scores.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> r, variance = np.random.default_rng(0).normal(size=1000), 1.0
    >>> for t in range(1000):
    ...     r[t] *= variance**0.5
    ...     variance = 0.1 + 0.3 * r[t] ** 2 + 0.6 * variance
    >>> dc.GARCH(r, order=(1, 1)).fit(rng=0).params.round(1).tolist()
    [0.1, 0.2, 0.7]
    """

    options: Returns

    def __init__(self, endog: ArrayLike, *, missing: Missing = "raise", **options: Any) -> None:
        given = self._with_defaults(options)
        series = Series.from_arrays(
            endog, None, given["time"], given["check_time"], holidays=True, missing=missing
        )
        self.design, self.options = (
            series.design,
            _returns(series, given),
        )

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        order: tuple[int, int] = (1, 1),
        initial: float | tuple[float, float] | None = None,
        statistic: Literal["score", "robust"] = "score",
        scale: Literal["free", "variance"] = "free",
        time: str | None = None,
        check_time: bool = True,
    ) -> GARCH:
        """``x = σ ε`` with ``σ²[t] = omega + Σ alpha x²[t-j] + Σ beta σ²[t-j]``, and its region.

        Parameters
        ----------
        formula : str
            The returns, whose mean is taken as zero: ``"r"``, or ``"100 * log(price).diff()"``.
        data, subset, missing, eval_env, time, check_time
            As in `arx`. Weekdays may lack market holidays, with a warning.
        order : (int, int)
            The numbers of alphas and of betas.
        initial : float or (float, float), optional
            The known x² and σ² before the first row. The region is exact only with them. By
            default each candidate starts from its long-run variance, and the estimate from a
            fading mean of the first squares.
        statistic : {"score", "robust"}
            The Gaussian score, or that of Student's t₅, which is bounded. Both are exact for any
            law, and the second has far more power under heavy tails.
        scale : {"free", "variance"}
            Permuting cannot see the common scale of omega and the alphas. ``"variance"`` fixes it
            by testing that the innovations have variance 1. That bounds omega and the alphas, but
            the region is then approximate.

        Returns
        -------
        GARCH
            Its ``fit`` gives `GARCHResults`.

        References
        ----------
        Bollerslev (1986): the GARCH model.

        Csáji (2016): its confidence region by permuted scores.

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> r, variance = np.random.default_rng(0).normal(size=1000), 1.0
        >>> for t in range(1000):
        ...     r[t] *= variance**0.5
        ...     variance = 0.1 + 0.3 * r[t] ** 2 + 0.6 * variance
        >>> res = dc.garch("r", {"r": r}, initial=1.0).fit(m=100, rng=0)
        >>> res.contains([0.1, 0.3, 0.6]), res.contains([1.0, 0.0, 0.0])
        (True, False)
        """
        options = {"subset": subset, "missing": missing, "eval_env": eval_env}
        given = {"order": order, "initial": initial, "statistic": statistic, "scale": scale}
        frame = series_frame(data)
        series = Series.from_formula(formula, frame, time, check_time, holidays=True, **options)
        if series.inputs:
            raise InputError('garch models the variance of one series: pass just its name, as "r".')
        if series.constant and "~" in formula and formula not in frame.columns:
            returns = formula.partition("~")[0].strip()
            raise InputError(
                f'"{formula}" asks for a mean, but garch takes the mean to be zero. For that, '
                f'write "{returns} ~ 0". To subtract the sample mean first, write '
                f'"center({returns})"; the region is then approximate.'
            )
        return cls.of(series.design, _returns(series, given))

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model on the returns that these parameters and these innovations give.

        Returns
        -------
        model
            Of the same class, not yet fitted.
        """
        series, volatility = self.options
        design = replace(self.design, endog=volatility.simulated(truth, noise))
        return self.of(design, Returns(replace(series, design=design), volatility))

    def _fit(self, settings: RankSettings) -> GARCHResults:
        check_work(
            settings.level.m, self.design.nobs, len(self.options.volatility.names), MAX_PERMUTED
        )
        with serial_blas:
            estimate = self.options.volatility.estimate(self.design.endog**2)
        return GARCHResults(self, settings, estimate)


garch = GARCH.from_formula


def _checked_initial(initial: Any) -> tuple[float, float] | None:
    if initial is None:
        return None
    square, variance = initial if np.shape(initial) == (2,) else (initial, initial)
    return check_number("initial", square, 0), check_number("initial", variance, 0)


def _returns(series: Series, given: dict[str, Any]) -> Returns:
    design, order = series.design, given["order"]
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
    robust = check_choice("statistic", given["statistic"], ("score", "robust")) == "robust"
    scaled = check_choice("scale", given["scale"], ("free", "variance")) == "variance"
    return Returns(series, Volatility(p, q, _checked_initial(given["initial"]), robust, scaled))
