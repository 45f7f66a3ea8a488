"""The GARCH model."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dfconf._base.model import RankModel
from dfconf._formula import Data, EvalEnv, Missing, Subset
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray, Self
from dfconf.exceptions import InputError
from dfconf.ranks import RankSettings
from dfconf.timeseries.garch.options import GARCHOptions
from dfconf.timeseries.garch.results import GARCHResults
from dfconf.timeseries.series import Series, series_frame
from dfconf.timeseries.systems.statistic import check_work

MAX_PERMUTED = 1e8


class GARCH(RankModel[GARCHOptions, GARCHResults]):
    """The model of `garch` on an array or Series of returns.

    Parameters
    ----------
    endog : array or Series
        The returns, oldest first.
    missing : {"raise", "drop"}
    order, initial, statistic, scale, intervals, time, check_time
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

    def __init__(
        self,
        endog: ArrayLike,
        *,
        missing: Missing = "raise",
        order: tuple[int, int] = (1, 1),
        initial: float | tuple[float, float] | None = None,
        statistic: Literal["robust", "score"] = "robust",
        scale: Literal["free", "variance"] = "free",
        intervals: Literal["profile", "search"] = "profile",
        time: str | None = None,
        check_time: bool = True,
    ) -> None:
        series = Series.from_arrays(endog, None, time, check_time, missing, holidays=True)
        self.design = series.design
        self.options = GARCHOptions.of(series, order, initial, statistic, scale, intervals)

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
        statistic: Literal["robust", "score"] = "robust",
        scale: Literal["free", "variance"] = "free",
        intervals: Literal["profile", "search"] = "profile",
        time: str | None = None,
        check_time: bool = True,
    ) -> GARCH:
        """``x = σ ε`` with ``σ²[t] = omega + Σ alpha x²[t-j] + Σ beta σ²[t-j]``, and its region.

        Parameters
        ----------
        formula : str
            The returns, whose mean is taken as zero: ``"r"``, or ``"100 * log(price).diff()"``.
        data, subset, missing, eval_env, time, check_time
            As in `arx`. Weekdays may lack market holidays.
        order : (int, int)
            The numbers of alphas and of betas.
        initial : float or (float, float), optional
            The known x² and σ² before the first row. The region is exact only with them. By
            default each candidate starts from its long-run variance, and the estimate from a
            fading mean of the first squares.
        statistic : {"robust", "score"}
            What the joint region ranks: the bounded score of Student's t₅, or the Gaussian score.
            Both are exact for any errors, and the first has far more power under heavy tails.
        scale : {"free", "variance"}
            Permuting cannot see the common scale of omega and the alphas. ``"variance"`` fixes it
            by testing that the innovations have variance 1. That bounds omega and the alphas, but
            the region is then approximate.
        intervals : {"profile", "search"}
            What ``conf_int`` and the summary give. The first are for one parameter at a time,
            from the profile of Student's t₅ quasi-likelihood. The second are the extent of the
            joint region, and far wider. Both are approximate.

        Returns
        -------
        GARCH
            Its ``fit`` gives `GARCHResults`.

        References
        ----------
        Bollerslev (1986): the GARCH model.

        Csáji (2016): its confidence region by permuted scores.

        Fan et al. (2014): quasi-likelihood with heavy tails, and its scale.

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
        frame = series_frame(data)
        series = Series.from_formula(
            formula, frame, time, check_time, subset, missing, eval_env, holidays=True
        )
        if series.inputs:
            raise InputError('garch models the variance of one series: pass just its name, as "r".')
        if series.constant and "~" in formula and formula not in frame.columns:
            returns = formula.partition("~")[0].strip()
            raise InputError(
                f'"{formula}" asks for a mean, but garch takes the mean to be zero. For that, '
                f'write "{returns} ~ 0". To subtract the sample mean first, write '
                f'"center({returns})"; the region is then approximate.'
            )
        return cls.of(
            series.design, GARCHOptions.of(series, order, initial, statistic, scale, intervals)
        )

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model on the returns that these parameters and these innovations give.

        Returns
        -------
        model
            Of the same class, not yet fitted.
        """
        series, volatility = self.options.series, self.options.volatility
        design = replace(self.design, endog=volatility.simulated(truth, noise))
        return self.of(design, GARCHOptions(replace(series, design=design), volatility))

    def _fit(self, settings: RankSettings) -> GARCHResults:
        check_work(
            settings.level.m, self.design.nobs, len(self.options.volatility.names), MAX_PERMUTED
        )
        with serial_blas:
            estimate = self.options.volatility.estimate(self.design.endog**2)
        return GARCHResults(self, settings, estimate)


garch = GARCH.from_formula
