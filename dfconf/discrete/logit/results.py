"""Results of the logit model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from dfconf._base.model import Model
from dfconf._base.parameters import ParameterResults
from dfconf._caching import cached_property
from dfconf._formula import Design, NewData, NewRows
from dfconf._guarantee import Doubt, Guarantee
from dfconf._inference.bounds import Bounds
from dfconf._inference.outcomes import Outcomes
from dfconf._inference.regions.search_bounds import CovarianceFactor
from dfconf._numerics.rows import Rows
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray
from dfconf.discrete.conditional.results import ConditionalResults
from dfconf.discrete.families import LINKS, Family, LogitLink
from dfconf.discrete.halves import working_rows
from dfconf.discrete.likelihood.binomial import Stratified, logit_likelihood
from dfconf.discrete.likelihood.patterns import Patterns
from dfconf.discrete.logit import data
from dfconf.discrete.logit.checks import overdispersion
from dfconf.discrete.logit.clusters import scores_of_strata
from dfconf.discrete.logit.joint import ConditionalScore, PerTrial
from dfconf.discrete.probability import ProbabilityResults
from dfconf.discrete.reading import CountingOptions, groups_of, offset_of
from dfconf.discrete.resampling.region import LabelRegion
from dfconf.discrete.resampling.samples import Samples, check_labels
from dfconf.discrete.resampling.statistics import LabelStatistic, Score
from dfconf.discrete.slopes import Mean, logistic_mean
from dfconf.exceptions import InputError
from dfconf.ranks import FusedStatistic, RankSettings, Statistic


class LogitResults(ConditionalResults, ProbabilityResults):
    """A logistic regression with an interval and a p-value for each coefficient.

    The ``kind`` of an interval is ``"auto"`` (the default: see `methods`), ``"conditional"``
    (always guaranteed, and unbounded where nothing was counted), ``"simultaneous"``,
    ``"mid-p"``, ``"lr"``, ``"wald"`` or ``"search"``. `contains` and `pvalue` are for the exact
    joint region, which needs independent rows. With ``groups``, ``"auto"`` is widened to
    half-samples and ``"wald"`` is cluster-robust. `Logit.fit` and `load` make these results.

    References
    ----------
    Cox (1970) removes the other coefficients by conditioning on their sums.

    Hirji et al. (1989) give the median-unbiased estimate for separated data.

    Firth (1993) gives the penalised estimate that stands in where there is no such estimate.

    Examples
    --------
    >>> import dfconf as dc
    >>> trial = {"treated": [0, 1], "cured": [2, 6], "patients": [9, 6]}
    >>> results = dc.logit("cured ~ treated", trial, trials="patients").fit()
    >>> results.separated, results.methods.estimate["treated"]
    (True, 'median-unbiased')
    >>> results.conf_int().loc["treated"].round(2).tolist()
    [0.59, inf]
    """

    saved_kind = "classification/logit"
    _ratio_name = "odds ratio"

    def __init__(self, model: Model[CountingOptions], settings: RankSettings) -> None:
        rows = data.patterns_of(model.design)
        super().__init__(model, settings, rows, logit_likelihood(rows))

    def odds_ratios(self, alpha: float | None = None, kind: str | None = None) -> pd.DataFrame:
        """The exponentials of `params` and `conf_int`. That of the intercept is an odds.

        Parameters
        ----------
        alpha, kind
            As in `conf_int`.

        Returns
        -------
        DataFrame
            ``odds_ratio``, ``lower``, ``upper`` and ``pvalue``. Its ``attrs`` are those of
            `conf_int`, and ``attrs["estimates"]`` says how each row was estimated.

        Examples
        --------
        >>> import dfconf as dc
        >>> trial = {"treated": [0, 1], "cured": [1, 7], "failed": [9, 3]}
        >>> results = dc.logit("cbind(cured, failed) ~ treated", trial).fit()
        >>> results.odds_ratios(alpha=0.1).loc["treated"].round(2).tolist()
        [21.0, 1.84, 514.47, 0.02]
        """
        return self._ratios(alpha, kind)

    def covers(self, truth: FloatArray, kinds: Sequence[str] | None = None) -> Outcomes:
        """For a coverage study: whether each interval and region holds the ``truth``."""
        if self._is_widened:
            return ParameterResults.covers(self, truth, kinds)
        return super().covers(truth, kinds)

    @property
    def _assumption(self) -> Guarantee:
        if self._is_widened:
            return Guarantee(
                "approximate", None, "the model is right, and the groups are independent"
            )
        return super()._assumption

    @property
    def _bounds(self) -> dict[str, Bounds]:
        return super()._bounds | ({} if self._is_widened else {"search": self._region.searched})

    def _mean(self) -> tuple[Mean, FloatArray, FloatArray]:
        return logistic_mean, np.zeros(self.nobs), data.trials_of(self._design)

    def _scores(self) -> Rows:
        design, center = self._design, self._profile.center
        if isinstance(self._likelihood, Stratified):
            return scores_of_strata(design, self._likelihood, center)
        offset, trials = offset_of(design), data.trials_of(design)
        log_odds = design.exog @ center + (0.0 if offset is None else offset)
        expected = trials * expit(log_odds)
        variances, groups = expected * expit(-log_odds), groups_of(design)
        return working_rows(design.exog, design.endog - expected, variances, groups, trials > 0)

    @property
    def _center(self) -> FloatArray:
        return self._profile.center

    def _covariance(self) -> CovarianceFactor:
        profile = self._profile
        return CovarianceFactor(profile.center_root, not self.separated, endless=profile.rays)

    @cached_property
    def _region(self) -> LabelRegion:
        if self._is_widened:
            raise InputError(
                "The joint region, with its band and plots, needs independent rows. With groups=, "
                "use conf_int, test or slopes."
            )
        covariance, center = self._covariance, self._profile.center
        return LabelRegion(
            self._statistic, self._settings, self._estimate, self._names, covariance, center
        )

    @property
    def _family(self) -> Family:
        if self._rows.strata is not None:
            raise InputError(
                "With strata there are no probabilities, because each stratum's intercept is "
                "conditioned away. To predict, put the strata into the formula with C()."
            )
        return LINKS["logit"]

    def _encoded(self, new: NewData | None) -> NewRows:
        rows = super()._encoded(new)
        return replace(rows, offset=offset_of(self._design)) if new is None else rows

    def _family_at(self, rows: NewRows) -> Family:
        family = self._family
        return family if rows.offset is None else LogitLink(rows.offset)

    @cached_property
    def _on_labels(self) -> LabelStatistic:
        design, settings, trials = self._design, self._settings, data.trials_of(self._design)
        check_labels(self.m, int(trials.sum()))
        sizes, events = (np.rint(v).astype(np.int64) for v in (trials, design.endog))
        table = Patterns(design.exog, sizes, events)
        rows, typical = np.repeat(np.arange(self.nobs), table.trials), self._fitted
        samples = Samples(table.labels() * 1.0, settings.draws, self.m, settings.workers)
        with serial_blas:
            return PerTrial(Score(samples, self._family, design.exog[rows], typical[rows]), rows)

    def _statistic(self, strict: bool) -> Statistic | FusedStatistic:
        if self._rows.strata is None:
            return super()._statistic(strict)
        return ConditionalScore(self._rows, self._settings.draws, self.m)

    @property
    def _plotted(self) -> Design:
        with np.errstate(invalid="ignore"):
            return replace(self._design, endog=self._design.endog / data.trials_of(self._design))

    def _find_doubts(self) -> Iterable[Doubt | None]:
        if not data.is_grouped(self._design):
            yield from super()._find_doubts()
        if not self._is_widened:
            yield overdispersion(self._rows, expit(self._profile.fitted_predictor))

    def _title(self) -> str:
        title = "Logistic Regression Results"
        return title if self._rows.strata is None else f"Conditional {title}"

    def _facts(self) -> dict[str, object]:
        design, grouped = self._design, data.is_grouped(self._design)
        facts: dict[str, object] = {"Events": round(design.endog.sum())}
        facts |= (
            {"Trials": round(data.trials_of(design).sum())}
            if grouped
            else {"Positive class": self.classes[1]}
        )
        return facts | super()._facts()

    def _notes(self) -> list[str]:
        notes = []
        if self._rows.strata is not None:
            notes.append(
                "Each stratum has its own intercept, which is conditioned away. Strata in which "
                "the outcome or the covariates do not vary contribute nothing."
            )
        return notes + super()._notes()
