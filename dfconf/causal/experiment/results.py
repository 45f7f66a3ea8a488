"""The results of a randomised experiment."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from dfconf._base.marginal import EffectResults
from dfconf._base.model import Model
from dfconf._base.schemas import ABSORBED
from dfconf._caching import cached_property
from dfconf._checks import check_choice, check_number, listing
from dfconf._formula import Held, codes_of
from dfconf._formula.labels import position_of
from dfconf._guarantee import Doubt, Guarantee, Kind, weakest
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.kinds import KINDS
from dfconf._inference.marginal import By, LinearMean, marginal_means
from dfconf._numerics.least_squares import triangle_of
from dfconf._report import (
    Axes,
    Summary,
    Table,
    facts_table,
    interval_table,
    number,
    percent,
    plots,
    pvalue,
)
from dfconf._storage import PLAIN, record
from dfconf._typing import FloatArray
from dfconf.causal.experiment import checks, report
from dfconf.causal.experiment.bounds import RandomisationBounds, attained, fewest, step, twins
from dfconf.causal.experiment.layout import ExperimentOptions, Layout
from dfconf.causal.experiment.scores import Reassigner, Scores
from dfconf.causal.experiment.treatment import TreatmentMean
from dfconf.exceptions import InputWarning, warn
from dfconf.ranks import Draws, Level, RankSettings


class ExperimentResults(EffectResults):
    """The effect of a treatment, with its randomisation interval and p-value.

    `params` has the treatment's terms alone, since the covariates were not randomised. With one
    coefficient, `m` counts the assignments that were ranked, and `level` is the one attained. The
    usual intervals (``kind="hc3"``, ``"cluster"`` or ``"asymptotic"``) are at that level too.

    References
    ----------
    Fisher (1935) tests against the assignments that were possible.

    Rosenbaum (2002) adjusts such tests for covariates, and inverts them for an interval.

    Brown and Forsythe (1974) compare spreads, which here checks that the effect is constant.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"y": [3, 1, 4, 2, 9, 7, 8], "treated": [0, 0, 0, 0, 1, 1, 1]}
    >>> res = dc.experiment("y ~ treated", data).fit()
    >>> res.enumerated, res.m, round(res.level, 3)
    (True, 35, 0.971)
    >>> round(res.test("treated = 4", alternative="greater").pvalue, 3)
    0.143
    """

    saved_kind = "causal/experiment"
    _saved_options = record(
        ExperimentOptions, "columns variable studentize reweight", absorbed=ABSORBED
    )
    _saved: ClassVar = {
        # Unlike other fits, this one may have no rank that rejects.
        "settings": record(lambda m, q, seed: RankSettings(Level(m, q), Draws(seed)), "m q seed"),
        "scores": record(Scores, "heights cosines lengths numbers complete variances exact"),
        "most": PLAIN,
    }

    def __init__(
        self,
        model: Model[ExperimentOptions],
        settings: RankSettings,
        scores: Scores,
        most: int,
        layout: Layout | None = None,
    ) -> None:
        self._layout = layout or Layout(model.design, model.options)
        super().__init__(model, settings, self._layout.regression.estimate, self._layout.names)
        self._scores, self._most, self._assignments = scores, most, self._layout.assignments

    @property
    def enumerated(self) -> bool:
        """Whether every possible assignment was used, so that the seed plays no part."""
        return self._assignments.count <= self._most

    @property
    def studentized(self) -> bool:
        """Whether each coefficient's statistic is divided by its robust standard error."""
        return all(scores.variances is not None for scores in self._all_scores)

    @property
    def highest_level(self) -> float:
        """The highest level at which the intervals are finite."""
        return min(1 - fewest(scores) / len(scores.heights) for scores in self._all_scores)

    @property
    def pvalues(self) -> pd.Series:
        """The p-values of no effect on any unit. They need only the random assignment."""
        found, promises = super().pvalues, self._randomisation.promises(self._identity)
        kinds = [self._sharp_premise.implies(promise).kind for promise in promises]
        claim = self._sharp_premise.implies(weakest(kinds))
        found.attrs = {"guarantee": str(claim), "kinds": dict(zip(self._names, kinds, strict=True))}
        return found

    @property
    def resid(self) -> pd.Series:
        """The residuals of the regression."""
        return pd.Series(self._layout.regression.resid, index=self._design.index, copy=True)

    @property
    def fittedvalues(self) -> pd.Series:
        """The response less `resid`."""
        return self._design.observed - self.resid

    @property
    def rsquared(self) -> float:
        """The share of the response's variation that the regression explains, with its effects."""
        fit, endog = self._layout.regression, self._design.endog
        total = np.square(endog - endog.mean() * fit.has_constant).sum()
        return float(1 - fit.resid @ fit.resid / total) if total else np.nan

    @property
    def fixed_effects(self) -> dict[str, int]:
        """The number of levels of each absorbed effect."""
        return {name: int(codes.max()) + 1 for name, codes in self._layout.effects.items()}

    @property
    def n_clusters(self) -> int | None:
        """The number of assigned units, if ``groups`` named them."""
        return len(self._assignments.observed) if "groups" in self._design.extras else None

    def summary(self, alpha: float | None = None) -> Summary:
        """The estimate with its interval, the design, and what holds under which assumption.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        Summary
        """
        level, pvalues, notes = self._attained(alpha), self.pvalues, list(map(str, self.doubts))
        if not level.q:
            notes.append(report.out_of_reach(self.m, self.highest_level))
            if self.highest_level:
                level = Level(self.m, fewest(self._scores))
                notes[-1] += " The table shows that level."
        tables = [self._coefficient_table(self._shown_kinds, level, pvalues.to_numpy())]
        if self._layout.has_arms and self._layout.treatment.table.shape[1] > 1:
            tables += self._average_effects(level)
        notes += [*self._guarantee_notes(level), *self._notes()]
        return Summary("Randomisation Inference", [facts_table(*self._head(level)), *tables], notes)

    def means(
        self,
        factor: str,
        by: By = None,
        *,
        at: Held = None,
        alpha: float | None = None,
        kind: str | None = None,
    ) -> pd.DataFrame:
        """The adjusted mean at each level of a factor, with an approximate interval.

        Reassignment says nothing of a mean, only of differences: use `pairwise` for those.
        Absorbed effects are averaged over the rows.

        Parameters
        ----------
        factor, by, at, alpha
            As for `dfconf.ols`.
        kind : str, optional
            One of the usual intervals in `compare`; by default the robust one.

        Returns
        -------
        DataFrame
            With ``estimate``, ``lower`` and ``upper``.
        """
        design, fit, usual = self._design, self._layout.regression, list(self._bounds)[1:]
        kind, level = check_choice("kind", kind or usual[0], usual), self._level(alpha)
        found = marginal_means(LinearMean(design, range(len(design.names))), factor, by, at)
        order = [*self._options.columns, *map(design.names.index, self._layout.controls)]
        weights = fit.mean_weights(design.exog[:, order], found.matrix[:, order])
        limits = fit.margins(kind, self._assignments.units, weights, level)
        limits += (weights @ design.endog)[:, None]
        table = replace(found, matrix=weights).table(design.endog, limits)
        claim = KINDS[kind].claim(self._premise, level.confidence)
        table.attrs = {"guarantee": str(claim), "kinds": dict.fromkeys(table.index, claim.kind)}
        return table

    def plot_assignments(
        self, effect: float = 0.0, *, name: str | None = None, ax: Axes | None = None
    ) -> Axes:
        """What each assignment would have shown if the true effect were ``effect``.

        The p-value is the share of them that lie at least as far from zero as the observed one.
        With one treated unit among at most 60, each assignment is named by its unit.

        Parameters
        ----------
        effect : float
            The constant effect to test.
        name : str, optional
            The coefficient; by default the first.
        ax : Axes, optional

        Returns
        -------
        Axes
            Along x is each assignment's estimate less ``effect``, rescaled to the precision of the
            observed assignment.
        """
        effect = check_number("effect", effect)
        place = 0 if name is None else position_of(name, self._names)
        test = self._randomisation.inversion(self._identity[place])[1]
        observed, scores, chance = test.estimate - effect, test.scores, test.pvalue(effect)
        values = test.statistics(np.array([observed]))[:, 0]
        kinds = (self.conf_int() if effect else self.pvalues).attrs["kinds"]
        kind = kinds[self._names[place]]
        claim = f"an effect of {effect:g}" if effect else "no effect"
        which = "All" if scores.complete else "A sample of"
        names = self._treated_units(scores)
        label = f"estimated effect on {self._design.response}"
        ax = plots.axes(
            ax,
            f"{label}, less {effect:g}" if effect else label,
            "assignments" if names is None else "",
            f"{which} {test.m:,} assignments, under {claim}: p = {pvalue(chance)} ({kind})",
        )
        extreme = np.abs(values) >= abs(observed) * (1 - 1e-9) - test.rounding
        report.draw_assignments(ax, values, extreme | twins(scores), observed, names)
        return plots.legend(ax, **{**plots.BELOW, "ncols": 3})

    def _treated_units(self, scores: Scores) -> list[str] | None:
        """Each assignment's odd unit out, if it has just one and they are few enough to name."""
        assignments, counts = self._assignments, np.bincount(self._assignments.observed)
        few = self.enumerated and assignments.count <= report.MOST_NAMED
        whole = len(scores.heights) == assignments.count or len(self._names) == 1
        if not (few and whole and self.n_clusters and len(counts) == 2 and counts.min() == 1):
            return None
        listed = assignments.listed(slice(0, int(assignments.count)))[scores.numbers]
        odd = min((0, 1), key=lambda path: (counts[path], -np.abs(assignments.paths[path]).sum()))
        rows = np.unique(assignments.units, return_index=True)[1][(listed == odd).argmax(axis=1)]
        return list(map(str, self._design.extras["groups"].iloc[rows]))

    @property
    def _randomness(self) -> str:
        extras = self._design.extras
        what = "paths of treatment" if "time" in extras else "treatment"
        units = "groups" if "groups" in extras else "rows"
        within = " within each stratum" if "strata" in extras else ""
        completed = ", with the paths as completed" if self._assignments.filled else ""
        return (
            f"{what} assigned at random to the {units}{within} (or exchangeable units){completed}"
        )

    @cached_property
    def _assumption(self) -> Guarantee:
        # Ties count against rejecting, so with them the level is only a lower bound.
        totals = np.bincount(self._assignments.units, self._design.endog)
        tied = len(np.unique(totals)) < len(totals) or fewest(self._scores) > step(self._scores)
        if len(self._names) == 1 and self._options.variable is None:
            effect = "the same effect on every row"
        elif self._layout.has_arms:
            effect = "the same effect on all the units that a coefficient compares"
        else:
            effect = "no variation in the effect beyond what the formula allows"
        return Guarantee(
            "guaranteed" if tied else "exact", None, f"{self._randomness}, and {effect}"
        )

    @property
    def _sharp_premise(self) -> Guarantee:
        """What a test of no effect on any unit rests on."""
        doubts = tuple(doubt for doubt in self.doubts if doubt.check == "balance")
        return replace(self._assumption, assumes=self._randomness, doubts=doubts)

    @cached_property
    def _randomisation(self) -> RandomisationBounds:
        settings = self._settings
        reassigner = Reassigner(self._layout, self._most, settings.draws, settings.workers)
        return RandomisationBounds(reassigner, self._scores)

    @property
    def _all_scores(self) -> list[Scores]:
        return [self._randomisation.inversion(row)[1].scores for row in self._identity]

    @cached_property
    def _bounds(self) -> dict[str, Bounds]:
        robust = (
            ["cluster"]
            if self.n_clusters
            else ["hc3"]
            if self._layout.regression.is_one_way
            else []
        )
        intervals, units = self._layout.regression.usual_intervals, self._assignments.units
        usual = {
            kind: ClosedForm(KINDS[kind], partial(intervals, kind, units))
            for kind in (*robust, "asymptotic")
        }
        return {"randomisation": self._randomisation, **usual}

    @property
    def _shown_kinds(self) -> Sequence[str]:
        return list(self._bounds)[:2]

    @property
    def _linear_mean(self) -> LinearMean:
        columns = self._options.columns
        others = [j for j in range(len(self._design.names)) if j not in columns]
        return TreatmentMean(self._design, columns, unused=others)

    def _terms(self) -> dict[str, tuple[int, int]]:
        columns = list(self._options.columns)
        return {
            term: (columns.index(start), columns.index(start) + stop - start)
            for term, (start, stop) in self._design.terms.items()
            if start in columns
        }

    def _coefficient_root(self) -> FloatArray:
        return triangle_of(self._layout.regression.weights.T.copy()).T

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        return self._randomisation.joint_test(matrix, targets)

    def _attained(self, alpha: float | None) -> Level:
        if alpha is None or len(self._names) > 1:
            return self._settings.level.at(alpha)
        return attained(self._scores, alpha)

    def _level(self, alpha: float | None) -> Level:
        if not (level := self._attained(alpha)).q and alpha is not None:
            warn(report.out_of_reach(self.m, self.highest_level), InputWarning)
        return level

    def _find_doubts(self) -> Iterable[Doubt | None]:
        layout, design, studentized = self._layout, self._design, self._scores.variances is not None
        yield checks.other_arm(self._assignments, layout.controls, layout.name) or checks.imbalance(
            self._scores, layout.name
        )
        yield checks.two_valued(
            design.observed, design.response, studentized
        ) or checks.unequal_spread(self._assignments, layout.regression.resid, studentized)

    def _average_effects(self, level: Level) -> list[Table]:
        """Each arm against the first, averaged over the covariates: Lin's (2013) estimate."""
        treatment, name = self._layout.treatment, self._layout.name
        contrasts = (np.bincount(treatment.patterns) / self.nobs) @ treatment.differences[1:]
        if not (contrasts.any(axis=1).all() and treatment.differences[1:].any(axis=2).all()):
            return []
        first, *arms = codes_of(self._design.data[name])[1]
        columns = [self._column(kind, contrasts, level) for kind in self._shown_kinds]
        pvalues = self._randomisation.pvalues(contrasts, np.zeros(len(arms)), self.m)
        labels = [f"Average, {arm} - {first}" for arm in arms]
        return [interval_table(labels, contrasts @ self._estimate, columns, pvalues)]

    def _guarantee_notes(self, level: Level) -> list[str]:
        bounds, rows = self._randomisation, self._identity
        holds = np.array(bounds.promises(rows)) != "approximate"
        claim = self._claim(bounds, rows[holds] if holds.any() else rows, level.confidence)
        subject = "The randomisation interval is"
        if len(rows) > 1:
            subject = "Each randomisation interval is"
        if holds.any() and not holds.all():
            subject = f"For {listing(np.array(self._names)[holds].tolist())}, the interval is"
        notes = [f"{subject} {claim}", report.AVERAGE if self.studentized else report.NO_AVERAGE]
        if not holds.all():
            notes.append(report.estimated_effects(np.array(self._names)[~holds].tolist()))
        chance, promise = bounds.joint_test(rows, np.zeros(len(rows)))
        shown = f" is {pvalue(chance)}, and" if len(rows) > 1 else ""
        notes.append(
            f"The p-value of no effect of {self._layout.name} on any unit{shown} is "
            f"{self._sharp_premise.implies(promise).kind}. It needs only the random assignment, "
            "not a constant effect."
        )
        if level.confidence > self.highest_level + 1e-12 and len(rows) > 1:
            notes.append(
                "An interval is infinite where too few assignments are possible. All are finite up "
                f"to the level {percent(self.highest_level)}."
            )
        return notes

    def _head(self, level: Level) -> tuple[dict[str, object], dict[str, object]]:
        assignments, left = self._assignments, self._data_facts()
        units = f"{len(assignments.observed):,} {'groups' if self.n_clusters else 'rows'}"
        untreated = np.count_nonzero(assignments.paths, axis=1)[assignments.observed] == 0
        if self._layout.has_arms and len(assignments.paths) > 2:
            units += f", {len(assignments.paths)} arms"
        elif untreated.any() and self._options.variable is None:
            units += f", {(~untreated).sum():,} treated"
        left["Assigned units"] = units
        if self.fixed_effects:
            left["Fixed effects"] = ", ".join(f"{k} ({n})" for k, n in self.fixed_effects.items())
        right: dict[str, object] = {
            "Level": percent(level.confidence),
            "Possible assignments": report.count_in_words(assignments),
            "Assignments used": "all" if self.enumerated else f"{self.m:,}",
        }
        if not self.enumerated:
            right["Seed"] = self.seed
        if "strata" in self._design.extras:
            left["Strata"] = int(assignments.strata[-1]) + 1
        if "time" in self._design.extras:
            right["Periods"] = assignments.paths.shape[1]
        (left if len(left) <= len(right) else right)["R-squared"] = number(self.rsquared, 3)
        return left, right

    def _notes(self) -> list[str]:
        assignments, usual = self._assignments, self._bounds[self._shown_kinds[1]].kind
        notes = [f"{usual.name} intervals are approximate: they need {usual.needs}."]
        if self.n_clusters and np.bincount(assignments.observed).max() > self.n_clusters - 6:
            notes[-1] += " With so few units in an arm they can be far too short."
        notes += report.unequal_chances(self._layout)
        single = len(self._names) == 1
        if single and self.enumerated and (explained := int(assignments.count) - self.m):
            notes.append(
                f"The covariates explain {explained} of the assignments, which are left out."
            )
        if assignments.filled:
            notes.append(
                f"{assignments.filled} unit(s) have no row in some periods. Each is given the "
                "commonest whole path of treatment that fits its rows; if none does, its treatment "
                "is carried over from the period before."
            )
        if self.n_dropped > self._options.absorbed.singletons:
            notes.append("Rows were dropped. Treatment must not affect which values are missing.")
        if self._layout.confounding > 0.005:
            notes.append(report.CONFOUNDING)
        return notes
