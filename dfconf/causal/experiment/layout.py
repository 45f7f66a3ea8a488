"""What the model and the results of an experiment both know of its data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._caching import cached_property
from dfconf._checks import listing
from dfconf._formula import Design
from dfconf._formula.absorbed import Absorbed
from dfconf._numerics.fixed_effects import is_nested
from dfconf._typing import FloatArray, IntArray
from dfconf.causal.experiment.design import read_assignments, refuse_assigned_controls
from dfconf.causal.experiment.regression import TreatmentRegression
from dfconf.causal.experiment.treatment import Treatment
from dfconf.exceptions import InputError


@dataclass(frozen=True)
class ExperimentOptions:
    """The treatment's ``columns`` in the design and its ``variable``, as `treatment_columns` gives.

    With ``reweight``, strata that differ in their chances of treatment count by their size.
    """

    columns: tuple[int, ...]
    variable: str | None
    absorbed: Absorbed
    studentize: bool = True
    reweight: bool = True


class Layout:
    """The ``regression`` on the observed assignment, and all the possible ``assignments``.

    Attributes
    ----------
    levels
        The level of the treatment on each path of the assignments, in each period.
    inverse_chances
        By level and stratum, if the estimate is weighted by them; otherwise None.
    """

    def __init__(self, design: Design, options: ExperimentOptions) -> None:
        self.names = [design.names[j] for j in options.columns]
        self.name, self.studentize = options.variable or self.names[0], options.studentize
        self.treatment = Treatment.of(design, options.columns, options.variable)
        self.effects = dict(
            zip(options.absorbed.names, options.absorbed.codes(design), strict=True)
        )
        effects, slopes = list(self.effects.values()), options.absorbed.slope_values(design)
        keys = {
            name: codes * 1.0 if slope is None else slope
            for (name, codes), slope in zip(self.effects.items(), slopes, strict=True)
        }
        others = [
            j for j in range(len(design.names)) if j not in (*options.columns, design.intercept)
        ]
        self.controls = {design.names[j]: design.exog[:, j] for j in others}
        treated, observed = design.exog[:, options.columns], self.treatment.observed
        dose = treated[:, 0] if options.variable is None else observed * 1.0
        order: list[FloatArray | IntArray] = [*self.controls.values(), *effects, *keys.values()]
        self.assignments = read_assignments(design, self.name, dose, order)
        self.levels = np.searchsorted(np.unique(dose), self.assignments.paths)
        self.inverse_chances = self._inverse_chances() if options.reweight else None

        strata, instruments = self.assignments.strata[self.assignments.units], None
        if self.inverse_chances is not None:
            instruments = self.instruments(observed, self.treatment.patterns, strata)
            plain = [codes for codes, slope in zip(effects, slopes, strict=True) if slope is None]
            if not any(is_nested(codes, strata) for codes in plain):
                effects, slopes = [*effects, strata], [*slopes, None]
        elif design.intercept is not None and not options.absorbed.has_constant:
            effects, slopes = [*effects, np.zeros(design.nobs, dtype=np.int64)], [*slopes, None]
        try:
            self.regression = TreatmentRegression(
                design.endog, treated, design.exog[:, others], effects, slopes, instruments
            )
        except np.linalg.LinAlgError:
            raise self._not_identified() from None
        refuse_assigned_controls(self.assignments, self.controls | keys, self.regression.demean)

    def instruments(self, levels: IntArray, patterns: IntArray, strata: IntArray) -> FloatArray:
        """What stands in for the treatment's columns, in rows with these levels.

        Weighted by the inverse chances, every arm looks as large as the whole stratum.
        """
        table = self.treatment.table
        columns = (table - table.mean(axis=0))[levels, patterns]
        if self.inverse_chances is None:
            return columns
        return columns * self.inverse_chances[levels, strata][..., None]

    def row_levels(self, assignment: IntArray) -> IntArray:
        """The level of each row under one assignment."""
        return self.levels[assignment[self.assignments.units], self.assignments.periods]

    @cached_property
    def has_arms(self) -> bool:
        """Whether each unit is in one arm throughout, and each arm has an effect of its own."""
        return self.levels.shape[1] == 1 and self.treatment.has_arms

    @cached_property
    def chances(self) -> FloatArray:
        """Each arm's share of the units of each stratum."""
        assignments = self.assignments
        counts = np.zeros((len(self.levels), assignments.strata[-1] + 1))
        np.add.at(counts, (assignments.observed, assignments.strata), 1)
        return counts / counts.sum(axis=0)

    @cached_property
    def chances_differ(self) -> bool:
        """Whether they do among the strata that have more than one arm."""
        return self.has_arms and bool(np.ptp(self._mixed_chances, axis=1).max() > 1e-12)

    @cached_property
    def confounding(self) -> float:
        """The share of the treatment's variation that is due to unequal chances of getting it."""
        fit, assignments, table = self.regression, self.assignments, self.treatment.table
        if table.shape[1] > 1:
            shares = self.chances[:, assignments.strata[assignments.units]]
            levels = self.levels[:, assignments.periods]
            expected = np.einsum("an,anj->nj", shares, table[levels, self.treatment.patterns])
        else:
            expected = assignments.expected(table[self.levels, 0])
        return float((np.square(fit.demean(expected)).sum(0) / np.square(fit.treated).sum(0)).max())

    @property
    def _mixed_chances(self) -> FloatArray:
        return self.chances[:, self.chances.max(axis=0) < 1]

    def _inverse_chances(self) -> FloatArray | None:
        if not (self.chances_differ and self._mixed_chances.all()):
            return None
        # A stratum with a single arm says nothing of the effect.
        return 1 / np.where(self.chances % 1 > 0, self.chances, np.inf)

    def _not_identified(self) -> InputError:
        if len(self.names) == 1:
            return InputError(
                f"The covariates and fixed effects explain {self.names[0]} completely, so its "
                "effect cannot be estimated. Leave out those that it follows from, such as the "
                "effects of the assigned units when their treatment never changes."
            )
        return InputError(
            f"The columns {listing(self.names)} are collinear, given the covariates and fixed "
            f"effects. Each subgroup needs units at every level of {self.name}. In an event study, "
            "leave out a reference period, as in i(period, treated, ref=0) | unit + period."
        )
