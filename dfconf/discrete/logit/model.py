"""The logit model."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from dfconf._base.model import RankModel
from dfconf._formula import Data, Design, EvalEnv, Missing, PerRow, Subset
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray, RngLike, Self
from dfconf.discrete.conditional.sampling import draw_given_totals
from dfconf.discrete.likelihood.patterns import Patterns
from dfconf.discrete.logit import data as reading
from dfconf.discrete.logit.results import LogitResults
from dfconf.discrete.reading import (
    CountingOptions,
    fitted_columns,
    offset_of,
    strata_of,
    with_offset_apart,
)
from dfconf.ranks import RankSettings


class Logit(RankModel[CountingOptions, LogitResults]):
    """The model of `logit` on arrays. No intercept is added: include a column of ones.

    Parameters
    ----------
    endog : array of n
        Two labels, or with ``trials`` the counts of successes.
    exog : array of n × d
    missing, strata, groups, trials, positive, effort
        As in `logit`.

    References
    ----------
    Cox (1970) removes the other coefficients by conditioning on their sums.

    Examples
    --------
    >>> import dfconf as dc
    >>> results = dc.Logit([1, 7], [[1, 0], [1, 1]], trials=[10, 10]).fit()
    >>> results.pvalues.round(4).tolist()
    [0.0215, 0.0198]
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        strata: PerRow | None = None,
        groups: PerRow | None = None,
        trials: PerRow | None = None,
        positive: Hashable = None,
        effort: float = 1.0,
    ) -> None:
        design = Design.from_arrays(
            endog,
            exog,
            missing=missing,
            response=reading.response_kind(trials is not None, positive),
            positive=positive,
            extras={"strata": strata, "groups": groups, "trials": trials},
        )
        self.design, self.options = reading.checked(design), CountingOptions.of(effort)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        strata: PerRow | None = None,
        groups: PerRow | None = None,
        trials: PerRow | None = None,
        positive: Hashable = None,
        effort: float = 1.0,
    ) -> Logit:
        """Logistic regression with exact conditional intervals and p-values.

        Each coefficient is tested given the sums that carry the others, which is valid for small,
        sparse and separated data. Where that would lose too much information or take too long, it
        gets the double saddlepoint approximation to the same test, labelled approximate.

        Parameters
        ----------
        formula : str
            The response holds two labels, or is ``cbind(successes, failures)``. A term
            ``offset(z)`` adds z to the log odds.
        data, subset, missing, eval_env
            As in `sps`.
        strata : str or array, optional
            Matched sets or strata. Each has its own intercept, which is conditioned away.
        groups : str or array, optional
            Clusters, such as patients with several visits, within which outcomes may be
            dependent. The intervals are then widened to half-samples of the groups, and are
            approximate. A stratum must lie within one group.
        trials : str or array, optional
            The response then counts the successes out of this many trials.
        positive : optional
            The label that is Y = 1; needed unless the labels say so, as 0/1 and no/yes do.
        effort : float
            Multiplies the time allowed for counting. More lets more coefficients be exact; it
            does not move an interval that is. Choose it before you see the intervals.

        Returns
        -------
        Logit
            Its ``fit`` gives `LogitResults`.

        References
        ----------
        Cox (1970) removes the other coefficients by conditioning on their sums.

        Hirji et al. (1987) count the outcomes that share those sums.

        Hirji et al. (1989) give the median-unbiased estimate for separated data.

        Skovgaard (1987) gives the double saddlepoint, and Davison (1988) applies it to this model.

        Heinze and Schemper (2002) give the penalised profile, which separated data get instead.

        Examples
        --------
        >>> import dfconf as dc
        >>> trial = {"treated": [0, 1], "cured": [1, 7], "patients": [10, 10]}
        >>> results = dc.logit("cured ~ treated", trial, trials="patients").fit()
        >>> results.odds_ratios().loc["treated"].round(2).tolist()
        [21.0, 1.39, 1047.84, 0.02]
        """
        extras = {"strata": strata, "groups": groups}
        design = reading.read_outcomes(
            formula, data, subset, missing, eval_env, trials, positive, extras
        )
        return cls.of(reading.checked(with_offset_apart(design)), CountingOptions.of(effort))

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with outcomes drawn from these parameters, and each stratum's total kept.

        Parameters
        ----------
        truth : array of d
        noise : array of n
            Not used.
        rng : Generator

        Returns
        -------
        Logit
        """
        design = self.design
        exog, trials = design.exog[:, fitted_columns(design)], reading.trials_of(design)
        offset = offset_of(design)
        if (strata := strata_of(design)) is None:
            log_odds = exog @ truth + (0.0 if offset is None else offset)
            events = rng.binomial(trials.astype(np.int64), expit(log_odds)) * 1.0
        else:
            sizes, seen = (np.rint(values).astype(np.int64) for values in (trials, design.endog))
            order = np.argsort(strata, kind="stable")
            rows = Patterns(exog, sizes, seen, strata, offset).take(order)
            labels = draw_given_totals(rows, truth, rng.random((rows.trials.sum(), 1)))
            events = np.bincount(np.repeat(order, rows.trials), labels[:, 0], design.nobs) * 1.0
        return self.of(reading.with_events(design, events), self.options)

    def fit(
        self,
        *,
        alpha: float | None = None,
        m: int = 1000,
        q: int | None = None,
        rng: RngLike = 0,
        workers: int | None = None,
    ) -> LogitResults:
        """Estimate by maximum likelihood, which is conditional if there are strata.

        Parameters
        ----------
        alpha, m, q, rng, workers
            As in `SPS.fit`. The intervals and their p-values involve no randomness: ``m`` and
            ``rng`` serve the joint region, tests of many coefficients at once, and ``groups``.

        Returns
        -------
        LogitResults
        """
        return super().fit(alpha=alpha, m=m, q=q, rng=rng, workers=workers)

    def _fit(self, settings: RankSettings) -> LogitResults:
        with serial_blas:
            return LogitResults(self, settings)


logit = Logit.from_formula
