"""The base of models whose answer is an interval for a new response."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfconf._formula import Design
from dfconf._inference.outcomes import NEW_ROW, Outcome, Outcomes, Trial
from dfconf._results.legacy import Model
from dfconf._typing import FloatArray, Self


def one_held_out(design: Design, rng: np.random.Generator) -> tuple[Design, Design, dict[str, Any]]:
    """A row picked at random, the others, and the arguments that give its stratum."""
    order = rng.permutation(design.nobs)
    if "ratio" in design.extras:
        # Under a shift, the new row is picked in proportion to its likelihood ratio.
        ratios = design.extras["ratio"].to_numpy()[order]
        order = np.roll(order, -rng.choice(design.nobs, p=ratios / ratios.sum()))
    new = design.take(order[:1])
    strata = {"strata": new.extras["groups"].to_numpy()} if "groups" in new.extras else {}
    return new, design.take(order[1:]), strata


class PredictiveModel(Model):
    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with the response ``truth + noise``.

        Returns
        -------
        model
            Of the same class, not yet fitted.
        """
        return self._with_response(self.design.net(truth + noise))

    def trial(self, trial: Trial) -> Outcomes:
        """One replication of `dfconf.coverage_study`. A row picked at random is the new one."""
        design = self.simulate(trial.truth, trial.noise, trial.rng).design
        new, old, strata = one_held_out(design, trial.rng)
        model: Any = self.of(old, self.options)
        results = model.fit(rng=trial.settings.seed, workers=1)
        frame = results.predict_interval(new.data, trial.settings.level.alpha, **strata)
        outcome = Outcome.of(
            type(self).__name__, results.guarantee.kind, frame.to_numpy()[0], new.observed[0]
        )
        return {(NEW_ROW, "prediction"): outcome}
