"""Results of the logit model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit

from dfconf._base.model import Model
from dfconf._base.schemas import SETTINGS
from dfconf._caching import cached_property
from dfconf._formula import Design, NewData, NewRows
from dfconf._formula.labels import position_of
from dfconf._guarantee import Doubt, Kind, weakest
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.kinds import KINDS
from dfconf._inference.regions.search_bounds import CovarianceFactor
from dfconf._inference.wald import wald_intervals
from dfconf._report import Axes, Summary, interval_table, percent, plots
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray
from dfconf.discrete.conditional.approximate import PenalizedProfileBounds, SaddlepointBounds
from dfconf.discrete.conditional.bounds import (
    Conditional,
    ConditionalOrApproximate,
    MidP,
    SimultaneousBounds,
)
from dfconf.discrete.conditional.conditioning import Conditioning
from dfconf.discrete.families import LINKS, Family, LogitLink
from dfconf.discrete.likelihood.binomial import logit_likelihood
from dfconf.discrete.likelihood.bounds import ProfileBounds
from dfconf.discrete.likelihood.patterns import Patterns
from dfconf.discrete.likelihood.profile import Profile
from dfconf.discrete.logit import data, report
from dfconf.discrete.logit.checks import overdispersion
from dfconf.discrete.logit.joint import ConditionalScore, PerTrial
from dfconf.discrete.logit.options import SAVED_OPTIONS, LogitOptions
from dfconf.discrete.probability import ProbabilityResults
from dfconf.discrete.resampling.region import LabelRegion
from dfconf.discrete.resampling.samples import Samples, check_labels
from dfconf.discrete.resampling.statistics import LabelStatistic, Score
from dfconf.exceptions import InputError
from dfconf.ranks import FusedStatistic, Level, RankSettings, Statistic

_MAXIMUM, _MEDIAN, _FIRTH = "maximum likelihood", "median-unbiased", "Firth's"


class LogitResults(ProbabilityResults):
    """A logistic regression with an interval and a p-value for each coefficient.

    The ``kind`` of an interval is ``"auto"`` (the default: see `methods`), ``"conditional"``
    (always guaranteed, and unbounded where nothing was counted), ``"simultaneous"``,
    ``"mid-p"``, ``"lr"``, ``"wald"`` or ``"search"``. `contains` and `pvalue` are for the exact
    joint region. `Logit.fit` and `load` make these results.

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
    _saved_options = SAVED_OPTIONS
    _saved: ClassVar = {"settings": SETTINGS}

    def __init__(self, model: Model[LogitOptions], settings: RankSettings) -> None:
        self._rows = data.patterns_of(model.design)
        self._profile = Profile(logit_likelihood(self._rows))
        self._conditioning = Conditioning(self._rows, self._profile, model.options.effort)
        self._profile_bounds = ProfileBounds(self._profile)
        self._fallback = (
            PenalizedProfileBounds(self._profile)
            if self.separated
            else SaddlepointBounds(self._profile, self._rows)
        )
        estimate, self._estimators = self._estimates()
        names = [model.design.names[j] for j in data.fitted_columns(model.design)]
        super().__init__(model, settings, estimate, names)

    @property
    def separated(self) -> bool:
        """Whether some coefficient has no finite maximum-likelihood estimate. See `methods`."""
        return self._profile.separated

    @property
    def methods(self) -> pd.DataFrame:
        """For each coefficient, how it was estimated and bounded.

        The columns are the ``estimate``, the ``interval``, its ``guarantee``, the ``reason`` if it
        is not conditional, and the share of the ``information`` at a coefficient of zero that
        conditioning keeps.
        """
        tests, bounds = self._conditioning.tests(self._identity), self._bounds_of(None)
        otherwise = "profile" if self.separated else "saddlepoint"
        columns = {
            "estimate": self._estimators,
            "interval": [otherwise if found.reason else "conditional" for found in tests],
            "guarantee": [self._premise.implies(p).kind for p in bounds.promises(self._identity)],
            "reason": [found.reason for found in tests],
            "information": [found.kept for found in tests],
        }
        return pd.DataFrame(columns, index=list(self._names))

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
        limits, zeros = self.conf_int(alpha, kind), np.zeros(len(self._names))
        with np.errstate(over="ignore"):
            ratios = np.exp(np.column_stack([self._estimate, limits]))
        frame = pd.DataFrame(ratios, index=limits.index, columns=["odds_ratio", "lower", "upper"])
        frame["pvalue"] = self._bounds_of(kind).pvalues(self._identity, zeros, self.m)
        estimates = dict(zip(self._names, self._estimators, strict=True))
        frame.attrs = limits.attrs | {"estimates": estimates}
        return frame

    def summary(self, alpha: float | None = None) -> Summary:
        """The coefficients beside Wald's intervals, the odds ratios, and what each guarantees.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        Summary
        """
        level, methods, ratios = self._level(alpha), self.methods, self.odds_ratios(alpha)
        name = " or ".join(sorted({*methods.interval})).capitalize()
        words = "; see below" if methods.guarantee.nunique() > 1 else ""
        ours = f"{name} {percent(level.confidence)}", weakest(methods.guarantee) + words
        columns = [
            (*ours, self.conf_int(alpha).to_numpy()),
            self._column("wald", self._identity, level),
        ]
        marks = [{_MEDIAN: " *", _FIRTH: " **"}.get(own, "") for own in self._estimators]
        labels = [name + mark for name, mark in zip(self._names, marks, strict=True)]
        tables = [
            interval_table(labels, self._estimate, columns, ratios.pvalue.to_numpy()),
            report.ratio_table(ratios, methods, marks),
        ]
        notes = [
            *report.method_notes(methods, percent(level.confidence)),
            self._premise.assumption,
        ]
        usual = (methods.estimate == _MAXIMUM).to_numpy()
        notes += report.end_notes(self.params[usual], columns[0][2][usual])
        return self._summary(level, tables, notes)

    def plot_intervals(
        self,
        names: Sequence[str] | None = None,
        *,
        kinds: Sequence[str] | None = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest plot of odds ratios on a log axis; by default of all but the intercept.

        Parameters
        ----------
        names : list of str, optional
            The coefficients to show.
        kinds : list of str, optional
            As in `conf_int`; by default ``"auto"`` and ``"wald"``.
        alpha : float, optional
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        intercept = (
            None if self._design.intercept is None else self._design.names[self._design.intercept]
        )
        slopes = [name for name in self._names if name != intercept] or self._names
        chosen = [names] if isinstance(names, str) else names or slopes
        rows, level = [position_of(name, self._names) for name in chosen], self._level(alpha)
        series: dict[str, tuple[FloatArray, FloatArray]] = {}
        for kind in [kinds] if isinstance(kinds, str) else kinds or self._shown_kinds:
            name, word, limits = self._column(kind, self._identity[rows], level)
            labels = np.full(len(rows), f"{name} ({word})")
            if kind == "auto":
                methods = self.methods.iloc[rows]
                labels = (
                    methods.interval.str.capitalize() + " (" + methods.guarantee + ")"
                ).to_numpy()
            # A separated coefficient has no Wald interval; arrows would suggest a wide one.
            absent = np.isinf(limits).all(axis=1) & (name == "Wald") & bool(series)
            for label in sorted({*labels[~absent]}):
                own = (labels == label) & ~absent
                series[label] = np.where(own, self._estimate[rows], np.nan), limits
        ax = plots.axes(ax, "odds ratio", "", f"{percent(level.confidence)} confidence intervals")
        marks = {_MEDIAN: f" ({_MEDIAN})", _FIRTH: f" ({_FIRTH})"}
        shown = [self._names[j] + marks.get(self._estimators[j], "") for j in rows]
        return report.draw_ratios(ax, shown, series)

    def _estimates(self) -> tuple[FloatArray, list[str]]:
        estimate = self._profile.maximum
        estimators, rows = [_MAXIMUM] * len(estimate), np.eye(len(estimate))
        endless = self._profile.endless(rows)
        infinite = np.flatnonzero(endless.any(axis=1))
        for j, found in zip(infinite, self._conditioning.tests(rows[infinite]), strict=True):
            median = np.inf
            if found.distribution and not found.reason:
                median = found.distribution.median_unbiased(2 * int(endless[j, 1]) - 1)
            estimate[j], estimators[j] = (
                (median, _MEDIAN) if np.isfinite(median) else (self._profile.center[j], _FIRTH)
            )
        return estimate, estimators

    @property
    def _bounds(self) -> dict[str, Bounds]:
        chosen = ConditionalOrApproximate(self._conditioning, self._fallback)
        return {
            "auto": chosen,
            "conditional": Conditional(self._conditioning),
            "mid-p": MidP(self._conditioning),
            "simultaneous": SimultaneousBounds(chosen),
            "lr": self._profile_bounds,
            "asymptotic": ClosedForm(KINDS["wald"], self._wald_intervals),
            "search": self._region.searched,
        }

    @property
    def _shown_kinds(self) -> Sequence[str]:
        return ["auto", "asymptotic"]

    def _wald_intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        profile = self._profile
        return wald_intervals(contrasts @ profile.maximum, profile.errors(contrasts), level)

    def _terms(self) -> dict[str, tuple[int, int]]:
        kept = np.array(data.fitted_columns(self._design))
        spans = {
            term: kept.searchsorted(span).tolist() for term, span in self._design.terms.items()
        }
        return {term: (start, stop) for term, (start, stop) in spans.items() if start < stop}

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        if len(matrix) == 1:
            bounds = self._bounds_of(None)
            return float(bounds.pvalues(matrix, targets, self.m)[0]), bounds.promises(matrix)[0]
        if targets.any():
            return super()._joint_test(matrix, targets)
        found = self._conditioning.joint_pvalue(matrix, self._settings.draws, self.m)
        if found is None:
            return self._fallback.joint_pvalue(matrix, targets, self.m), "approximate"
        return found, "guaranteed"

    def _covariance(self) -> CovarianceFactor:
        profile = self._profile
        return CovarianceFactor(profile.center_root, not self.separated, endless=profile.rays)

    @cached_property
    def _region(self) -> LabelRegion:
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
        return replace(rows, offset=data.offset_of(self._design)) if new is None else rows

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
        if self._rows.strata is not None:
            count = design.extras["strata"].nunique()
            facts |= {"Strata": count, "Strata with no information": count - len(self._rows.starts)}
        return facts

    def _notes(self) -> list[str]:
        notes = []
        if self._rows.strata is not None:
            notes.append(
                "Each stratum has its own intercept, which is conditioned away. One has no "
                "information if all its outcomes are alike, or all its rows."
            )
        if self.separated:
            note = (
                "The data are separated: the marked coefficients have no finite maximum-likelihood "
                "estimate and no Wald interval, and the data bound them on one side at most."
            )
            if _MEDIAN in self._estimators:
                note += " * marks the median-unbiased estimate."
            if _FIRTH in self._estimators:
                note += " ** marks Firth's penalised estimate."
            notes.append(note)
        return notes
