"""What the model and the results of an experiment both know of its data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._caching import cached_property
from dfconf._formula import Design
from dfconf._formula.absorbed import Absorbed
from dfconf.causal.experiment.design import read_assignments, refuse_assigned_controls
from dfconf.causal.experiment.scores import TreatmentRegression
from dfconf.exceptions import InputError


@dataclass(frozen=True)
class ExperimentOptions:
    """The treatment's column in the design, and the absorbed effects."""

    column: int
    absorbed: Absorbed


class Layout:
    """The ``regression`` on the observed assignment, and all the possible ``assignments``."""

    def __init__(self, design: Design, options: ExperimentOptions) -> None:
        self.name = design.names[options.column]
        self.effects = dict(
            zip(options.absorbed.names, options.absorbed.codes(design), strict=True)
        )
        effects, slopes = list(self.effects.values()), options.absorbed.slope_values(design)
        keys = {
            name: codes * 1.0 if slope is None else slope
            for (name, codes), slope in zip(self.effects.items(), slopes, strict=True)
        }
        self.assignments = read_assignments(design, options.column, [*effects, *keys.values()])
        if design.intercept is not None and not options.absorbed.has_constant:
            effects, slopes = [*effects, np.zeros(design.nobs, dtype=np.int64)], [*slopes, None]
        others = [
            j for j in range(len(design.names)) if j not in (options.column, design.intercept)
        ]
        self.regression = TreatmentRegression(
            design.endog, design.exog[:, options.column], design.exog[:, others], effects, slopes
        )
        if not self.regression.identified:
            raise InputError(
                f"The controls and fixed effects explain {self.name} completely, so its effect "
                "cannot be estimated. Leave out those that it follows from, such as the effects "
                "of the assigned units when their treatment never changes."
            )
        self.controls = {design.names[j]: design.exog[:, j] for j in others}
        refuse_assigned_controls(self.assignments, self.controls | keys, self.regression.demean)

    @cached_property
    def confounding(self) -> float:
        """The share of the treatment's variation that is due to unequal chances of getting it."""
        chances = self.regression.demean(self.assignments.expected())
        return float(chances @ chances) / self.regression.length**2
