"""What `logit` and `poisson` both answer about their coefficients."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import ClassVar

import numpy as np
import pandas as pd

from dfconf._base.model import Model
from dfconf._base.parameters import ParameterResults
from dfconf._base.schemas import SETTINGS
from dfconf._caching import cached_property
from dfconf._formula import Held
from dfconf._formula.hypotheses import describe, restrictions
from dfconf._guarantee import Kind, weakest
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.kinds import KINDS
from dfconf._inference.marginal import Predictors, RowGroups
from dfconf._inference.ratio import Ratio
from dfconf._inference.wald import wald_intervals
from dfconf._numerics.rows import Rows
from dfconf._report import Axes, Summary, interval_table, percent, plots
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray
from dfconf.discrete.conditional import report
from dfconf.discrete.conditional.approximate import PenalizedProfileBounds, SaddlepointBounds
from dfconf.discrete.conditional.bounds import (
    Conditional,
    ConditionalOrApproximate,
    MidP,
    SimultaneousBounds,
)
from dfconf.discrete.conditional.conditioning import Conditioning
from dfconf.discrete.halves import HalfSamples, Widened
from dfconf.discrete.likelihood.base import Likelihood
from dfconf.discrete.likelihood.bounds import PenalizedWald, ProfileBounds
from dfconf.discrete.likelihood.patterns import Patterns
from dfconf.discrete.likelihood.profile import Profile
from dfconf.discrete.ratio import RatioSet
from dfconf.discrete.reading import SAVED_OPTIONS, CountingOptions, fitted_columns
from dfconf.discrete.slopes import EffectBounds, Mean, average_effects, slope_table
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankSettings

_MAXIMUM, _MEDIAN, _FIRTH = "maximum likelihood", "median-unbiased", "Firth's"
_UNADJUSTED = "independent rows that vary no more than the model says"


class ConditionalResults(ParameterResults):
    """A generalised linear model whose coefficients are tested given the other columns' sums.

    If the rows need not follow the likelihood, the intervals are widened to half-samples.
    """

    _saved_options = SAVED_OPTIONS
    _saved: ClassVar = {"settings": SETTINGS}
    # What the exponential of a coefficient is called.
    _ratio_name: ClassVar[str]

    def __init__(
        self,
        model: Model[CountingOptions],
        settings: RankSettings,
        rows: Patterns,
        likelihood: Likelihood,
    ) -> None:
        self._rows, self._likelihood, self._profile = rows, likelihood, Profile(likelihood)
        self._conditioning = Conditioning(self._rows, self._profile, model.options.effort)
        self._profile_bounds = ProfileBounds(self._profile)
        self._fallback = (
            PenalizedProfileBounds(self._profile)
            if self.separated
            else SaddlepointBounds(self._profile, self._rows, settings.workers)
        )
        estimate, self._estimators = self._estimates()
        names = [model.design.names[j] for j in fitted_columns(model.design)]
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
        rows = self._identity
        if self._is_widened:
            intervals, reasons = self._halves.methods(rows), [self._widening] * len(rows)
            kept = [np.nan] * len(rows)
        else:
            tests = self._conditioning.tests(rows)
            otherwise = "profile" if self.separated else "saddlepoint"
            intervals = [otherwise if found.reason else "conditional" for found in tests]
            reasons, kept = [found.reason for found in tests], [found.kept for found in tests]
        promises = self._bounds_of(None).promises(rows)
        columns = {
            "estimate": self._estimators,
            "interval": intervals,
            "guarantee": [self._premise.implies(promise).kind for promise in promises],
            "reason": reasons,
            "information": kept,
        }
        return pd.DataFrame(columns, index=list(self._names))

    def ratio(self, numerator: str, denominator: str) -> Ratio:
        """The ratio of two coefficients, or of combinations such as ``"x1 + x2"``.

        In a logit, the dose at which half respond is ``ratio("-Intercept", "dose")``. The set
        inverts likelihood-ratio tests, as Fieller's does t tests, and is approximate.

        Parameters
        ----------
        numerator, denominator : str

        Returns
        -------
        Ratio
            With ``estimate``, ``conf_int``, ``confidence_set`` and ``pvalue``.
        """
        pair, constants = restrictions([numerator, denominator], self._names)
        if len(pair) != 2 or constants.any():
            raise InputError("ratio takes two coefficients, or sums of them without a constant.")
        bounds: Bounds = self._fallback if self.separated else self._profile_bounds
        origin = self._profile.center
        if self._is_widened:
            model = bounds if self._has_counts else None
            bounds, origin = Widened(self._halves, model, self._profile), self._estimate
        accepted = RatioSet(bounds, pair, origin, self._profile.center_root, self.m)
        parts = (describe(row, self._names) for row in pair)
        name = " / ".join(part if " " not in part else f"({part})" for part in parts)
        (top, bottom), claim = (
            pair @ self._estimate,
            self._premise.implies("approximate", self.level),
        )
        return Ratio(
            name, float(top / bottom) if bottom else np.nan, claim, [accepted], self._level
        )

    def slopes(
        self, x: str, by: RowGroups = None, *, at: Held = None, alpha: float | None = None
    ) -> pd.DataFrame:
        """The average marginal effect of a column on the probability, or on the expected count.

        For a factor or a 0/1 column it is the average difference from the baseline. The average is
        over the trials of a logit, and over the rows of a Poisson fit with their own exposures.
        The intervals are approximate, and take those rows as given.

        Parameters
        ----------
        x : str
            A column of the data. It may enter through any terms.
        by : str, list of str or Series, optional
            Average within these groups.
        at : dict, optional
            Set some columns to one value in every row.
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        DataFrame
            With ``estimate``, ``lower``, ``upper`` and ``pvalue``. Each row holds by itself.
        """
        if self._rows.strata is not None:
            raise InputError(
                "With strata there are no marginal effects, because each stratum's intercept is "
                "conditioned away. Put the strata into the formula with C() instead."
            )
        predictors, level = Predictors.of(self._design), self._level(alpha)
        name = predictors.column(x)
        effects = list(average_effects(predictors, name, at, *self._mean()))
        with serial_blas:
            table = slope_table(effects, predictors, name, by, self._effect_bounds(level))
        claim = self._premise.implies("approximate", level.confidence, "each by itself")
        table.attrs = {"guarantee": str(claim), "kinds": dict.fromkeys(table.index, claim.kind)}
        return table

    def _effect_bounds(self, level: Level) -> EffectBounds:
        """Under separation an effect is still finite, and is taken at Firth's estimate."""
        center, root = self._profile.center, self._profile.center_root
        bounds: Bounds = PenalizedWald(self._profile) if self.separated else self._profile_bounds
        if not self._is_widened:
            return EffectBounds(center, root, bounds, center, level)
        if self.separated or not self._has_counts:
            return EffectBounds(center, root, self._halves, self._estimate, level)
        return EffectBounds(
            center, root, Widened(self._halves, bounds, self._profile), center, level
        )

    @abstractmethod
    def _mean(self) -> tuple[Mean, FloatArray, FloatArray]:
        """The inverse link, what each row adds to the formula's predictor, and its weight."""

    def summary(self, alpha: float | None = None) -> Summary:
        """The coefficients beside Wald's intervals, their exponentials, and what each guarantees.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        Summary
        """
        level, methods, ratios = self._level(alpha), self.methods, self._ratios(alpha, None)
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
            report.ratio_table(self._ratio_name, ratios, methods, marks),
        ]
        limits, usual = columns[0][2], (methods.estimate == _MAXIMUM).to_numpy()
        if self._is_widened:
            units = "groups" if "groups" in self._design.extras else "rows"
            notes = [*report.widened_notes(methods, limits, units), self._premise.assumption]
        else:
            notes = [
                *report.method_notes(methods, percent(level.confidence)),
                self._premise.assumption,
                *report.end_notes(self.params[usual], limits[usual]),
            ]
        return self._summary(level, tables, notes)

    def plot_intervals(
        self,
        names: Sequence[str] | None = None,
        *,
        kinds: Sequence[str] | None = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest plot of the ratios on a log axis; by default of all but the intercept.

        Parameters
        ----------
        names : list of str, optional
            The coefficients or terms to show.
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
        rows, level = self._positions(names or slopes), self._level(alpha)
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
            absent = np.isinf(limits).all(axis=1) & (kind in ("wald", "asymptotic")) & bool(series)
            for label in sorted({*labels[~absent]}):
                own = (labels == label) & ~absent
                series[label] = np.where(own, self._estimate[rows], np.nan), limits
        ax = plots.axes(
            ax, self._ratio_name, "", f"{percent(level.confidence)} confidence intervals"
        )
        marks = {_MEDIAN: f" ({_MEDIAN})", _FIRTH: f" ({_FIRTH})"}
        shown = [self._names[j] + marks.get(self._estimators[j], "") for j in rows]
        return report.draw_ratios(ax, shown, series)

    def _estimates(self) -> tuple[FloatArray, list[str]]:
        estimate = self._profile.maximum
        estimators, rows = [_MAXIMUM] * len(estimate), np.eye(len(estimate))
        endless = self._profile.endless(rows)
        infinite = np.flatnonzero(endless.any(axis=1))
        for j in infinite:
            median = np.inf
            found = self._conditioning.tests(rows[[j]])[0] if self._has_counts else None
            if found and found.distribution and not found.reason:
                median = found.distribution.median_unbiased(2 * int(endless[j, 1]) - 1)
            estimate[j], estimators[j] = (
                (median, _MEDIAN) if np.isfinite(median) else (self._profile.center[j], _FIRTH)
            )
        return estimate, estimators

    @property
    def _bounds(self) -> dict[str, Bounds]:
        chosen = ConditionalOrApproximate(self._conditioning, self._fallback)
        kinds: dict[str, Bounds] = {
            "auto": chosen,
            "conditional": Conditional(self._conditioning),
            "mid-p": MidP(self._conditioning),
            "simultaneous": SimultaneousBounds(chosen),
            "lr": self._profile_bounds,
            "asymptotic": ClosedForm(KINDS["wald"], self._wald_intervals),
        }
        if not self._is_widened:
            return kinds
        widened = Widened(self._halves, chosen if self._has_counts else None, self._profile)
        found = {
            "auto": widened,
            "simultaneous": SimultaneousBounds(widened),
            "asymptotic": ClosedForm(self._halves.sandwich_kind, widened.sandwich_intervals),
        }
        if self._has_counts:
            for name in ("conditional", "mid-p", "lr"):
                found[name] = copy(kinds[name])
                found[name].kind = kinds[name].kind._replace(needs=_UNADJUSTED)
        return found

    @property
    def _has_counts(self) -> bool:
        """Whether the response is whole, so that its likelihood may be the true one."""
        return self._rows.events.dtype.kind == "i"

    @property
    def _widening(self) -> str:
        """Why the intervals are widened; empty if they are not."""
        return "rows of a group may be dependent" if "groups" in self._design.extras else ""

    @property
    def _is_widened(self) -> bool:
        return bool(self._widening)

    @abstractmethod
    def _scores(self) -> Rows:
        """The fit's last step, as a least-squares problem. See `working_rows`."""

    @cached_property
    def _halves(self) -> HalfSamples:
        return HalfSamples(self._scores(), self._estimate, self._names, self._settings)

    @property
    def _shown_kinds(self) -> Sequence[str]:
        return ["auto", "asymptotic"]

    def _wald_intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        profile = self._profile
        return wald_intervals(contrasts @ profile.maximum, profile.errors(contrasts), level)

    def _terms(self) -> dict[str, tuple[int, int]]:
        kept = np.array(fitted_columns(self._design))
        spans = {
            term: kept.searchsorted(span).tolist() for term, span in self._design.terms.items()
        }
        return {term: (start, stop) for term, (start, stop) in spans.items() if start < stop}

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        if len(matrix) == 1:
            bounds = self._bounds_of(None)
            return float(bounds.pvalues(matrix, targets, self.m)[0]), bounds.promises(matrix)[0]
        if not self._is_widened:
            return self._likelihood_test(matrix, targets)
        pvalue = self._bounds_of(None).joint_pvalue(matrix, targets, self.m)
        return pvalue, "approximate"

    def _likelihood_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        if targets.any():
            return super()._joint_test(matrix, targets)
        found = self._conditioning.joint_pvalue(matrix, self._settings.draws, self.m)
        if found is None:
            return self._fallback.joint_pvalue(matrix, targets, self.m), "approximate"
        return found, "guaranteed"

    def _ratios(self, alpha: float | None, kind: str | None) -> pd.DataFrame:
        limits, zeros = self.conf_int(alpha, kind), np.zeros(len(self._names))
        with np.errstate(over="ignore"):
            ratios = np.exp(np.column_stack([self._estimate, limits]))
        columns = [self._ratio_name.replace(" ", "_"), "lower", "upper"]
        frame = pd.DataFrame(ratios, index=limits.index, columns=columns)
        frame["pvalue"] = self._bounds_of(kind).pvalues(self._identity, zeros, self.m)
        estimates = dict(zip(self._names, self._estimators, strict=True))
        frame.attrs = limits.attrs | {"estimates": estimates}
        return frame

    def _facts(self) -> dict[str, object]:
        facts: dict[str, object] = {}
        extras = self._design.extras
        if self._rows.strata is not None:
            count = extras["strata"].nunique()
            facts |= {"Strata": count, "Strata with no information": count - len(self._rows.starts)}
        return facts | ({"Groups": extras["groups"].nunique()} if "groups" in extras else {})

    def _notes(self) -> list[str]:
        notes = []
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
