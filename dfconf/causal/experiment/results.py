"""The results of a randomised experiment."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from dfconf._base.model import Model
from dfconf._base.parameters import ParameterResults
from dfconf._base.schemas import ABSORBED
from dfconf._caching import cached_property
from dfconf._checks import check_number
from dfconf._guarantee import Doubt, Guarantee
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.kinds import KINDS
from dfconf._report import Axes, Summary, facts_table, number, percent, plots, pvalue
from dfconf._storage import record
from dfconf._typing import FloatArray
from dfconf.causal.experiment import checks, report
from dfconf.causal.experiment.bounds import RandomisationBounds, attained, fewest, step, twins
from dfconf.causal.experiment.layout import ExperimentOptions, Layout
from dfconf.causal.experiment.scores import Scores
from dfconf.exceptions import InputWarning, warn
from dfconf.ranks import Draws, Level, RankSettings


class ExperimentResults(ParameterResults):
    """The effect of a treatment, with its randomisation interval and p-value.

    `params` has the treatment alone: nothing was randomised that could vouch for a control's
    coefficient. `m` counts the assignments that were ranked, and `level` is the one attained. The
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
    _saved_options = record(ExperimentOptions, "column", absorbed=ABSORBED)
    _saved: ClassVar = {
        # Unlike other fits, this one may have no rank that rejects.
        "settings": record(lambda m, q, seed: RankSettings(Level(m, q), Draws(seed)), "m q seed"),
        "scores": record(Scores, "heights cosines lengths numbers complete"),
    }

    def __init__(
        self,
        model: Model[ExperimentOptions],
        settings: RankSettings,
        scores: Scores,
        layout: Layout | None = None,
    ) -> None:
        self._layout = layout or Layout(model.design, model.options)
        estimate = np.array([self._layout.regression.estimate])
        super().__init__(model, settings, estimate, [self._layout.name])
        self._scores, self._assignments = scores, self._layout.assignments

    @property
    def enumerated(self) -> bool:
        """Whether every possible assignment was used, so that the seed plays no part."""
        return self._scores.complete

    @property
    def highest_level(self) -> float:
        """The highest level at which the interval is finite."""
        return 1 - fewest(self._scores) / self.m

    @property
    def pvalues(self) -> pd.Series:
        """The p-value of no effect on any unit. It needs only the random assignment."""
        found = super().pvalues
        doubts = tuple(doubt for doubt in self.doubts if doubt.check == "balance")
        claim = replace(self._assumption, assumes=self._randomness, doubts=doubts)
        found.attrs = {"guarantee": str(claim), "kinds": {self._names[0]: claim.kind}}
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
        level = self._settings.level if alpha is None else attained(self._scores, alpha)
        pvalues, notes = self.pvalues, list(map(str, self.doubts))
        if not level.q:
            notes.append(report.out_of_reach(self.m, self.highest_level))
            if self.highest_level:
                level = Level(self.m, fewest(self._scores))
                notes[-1] += " The table shows that level."
        claim = self._claim(self._bounds_of(None), self._identity, level.confidence)
        notes += [
            f"The randomisation interval is {claim} Nothing is assumed of the noise.",
            f"The p-value of no effect on any unit is {pvalues.attrs['kinds'][self._names[0]]}. It "
            "needs only the random assignment, not a constant effect.",
            *self._notes(),
        ]
        table = self._coefficient_table(self._shown_kinds, level, pvalues.to_numpy())
        return Summary("Randomisation Inference", [facts_table(*self._head(level)), table], notes)

    def plot_assignments(self, effect: float = 0.0, *, ax: Axes | None = None) -> Axes:
        """What each assignment would have shown if the true effect were ``effect``.

        The p-value is the share of them that lie at least as far from zero as the observed one.
        With one treated unit among at most 60, each assignment is named by its unit.

        Parameters
        ----------
        effect : float
            The constant effect to test.
        ax : Axes, optional

        Returns
        -------
        Axes
            Along x is each assignment's estimate less ``effect``, rescaled to the precision of the
            observed assignment.
        """
        effect, scores = check_number("effect", effect), self._scores
        observed = self._estimate[0] - effect
        values = scores.heights + scores.cosines * observed
        chance = self._randomisation.pvalues(self._identity, np.array([effect]), self.m)[0]
        kind = self._premise.kind if effect else self.pvalues.attrs["kinds"][self._names[0]]
        claim = f"an effect of {effect:g}" if effect else "no effect"
        which = "All" if self.enumerated else "A sample of"
        names = self._treated_units()
        label = f"estimated effect on {self._design.response}"
        ax = plots.axes(
            ax,
            f"{label}, less {effect:g}" if effect else label,
            "assignments" if names is None else "",
            f"{which} {self.m:,} assignments, under {claim}: p = {pvalue(chance)} ({kind})",
        )
        extreme = np.abs(values) >= abs(observed) - self._rounding
        report.draw_assignments(ax, values, extreme | twins(scores), observed, names)
        return plots.legend(ax, **{**plots.BELOW, "ncols": 3})

    def _treated_units(self) -> list[str] | None:
        """Each assignment's odd unit out, if it has just one and they are few enough to name."""
        assignments, counts = self._assignments, np.bincount(self._assignments.observed)
        few = self.enumerated and assignments.count <= report.MOST_NAMED
        if not (few and self.n_clusters and len(counts) == 2 and counts.min() == 1):
            return None
        listed = assignments.listed(slice(0, int(assignments.count)))[self._scores.numbers]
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
        assumes = f"{self._randomness}, and the same effect on every row"
        return Guarantee("guaranteed" if tied else "exact", None, assumes)

    @property
    def _rounding(self) -> float:
        return self._layout.regression.rounding / self._layout.regression.length

    @cached_property
    def _randomisation(self) -> RandomisationBounds:
        return RandomisationBounds(
            self._scores, self._estimate[0], self._rounding, self._settings.draws
        )

    @cached_property
    def _bounds(self) -> dict[str, Bounds]:
        robust = (
            ["cluster"]
            if self.n_clusters
            else ["hc3"]
            if self._layout.regression.is_one_way
            else []
        )
        usual = {k: ClosedForm(KINDS[k], partial(self._usual, k)) for k in (*robust, "asymptotic")}
        return {"randomisation": self._randomisation, **usual}

    @property
    def _shown_kinds(self) -> Sequence[str]:
        return list(self._bounds)[:2]

    def _usual(self, kind: str, contrasts: FloatArray, level: Level) -> FloatArray:
        fit, units = self._layout.regression, self._assignments.units
        half = fit.half_width(kind, level.alpha, units) if level.q else np.inf
        return np.sort(contrasts * (self._estimate + np.array([-half, half])), axis=1)

    def _level(self, alpha: float | None) -> Level:
        if alpha is None:
            return self._settings.level
        if not (level := attained(self._scores, alpha)).q:
            warn(report.out_of_reach(self.m, self.highest_level), InputWarning)
        return level

    def _find_doubts(self) -> Iterable[Doubt | None]:
        name, controls = self._names[0], self._layout.controls
        yield checks.other_arm(self._assignments, controls, name) or checks.imbalance(
            self._scores, name
        )
        yield checks.two_valued(
            self._design.observed, self._design.response
        ) or checks.unequal_spread(self._assignments, self._layout.regression.resid)

    def _head(self, level: Level) -> tuple[dict[str, object], dict[str, object]]:
        assignments, left = self._assignments, self._data_facts()
        units = f"{len(assignments.observed):,} {'groups' if self.n_clusters else 'rows'}"
        untreated = np.count_nonzero(assignments.paths, axis=1)[assignments.observed] == 0
        if untreated.any():
            units += f", {(~untreated).sum():,} treated"
        left["Assigned units"] = units
        if self.fixed_effects:
            left["Fixed effects"] = ", ".join(f"{k} ({n})" for k, n in self.fixed_effects.items())
        right: dict[str, object] = {
            "Level (1 - q/m)": percent(level.confidence),
            "Possible assignments": report.count_in_words(assignments),
            "Ranked (m)": f"{self.m:,}",
            "Rejecting ranks (q)": level.q,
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
        if self.enumerated and (explained := int(assignments.count) - self.m):
            notes.append(
                f"The controls explain {explained} of the assignments, which are left out."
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
