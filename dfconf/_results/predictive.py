"""The base of models whose answer is an interval for a new response."""

from __future__ import annotations

import numpy as np

from dfconf._results.model import Model
from dfconf._results.outcomes import NEW_ROW, Outcome, Outcomes, Trial
from dfconf._typing import FloatArray, Self


class PredictiveModel(Model):
    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with the response ``truth + noise``."""
        return self._with_response(truth + noise)

    def trial(self, trial: Trial) -> Outcomes:
        """One replication of `dfconf.coverage_study`. A row picked at random is the new one."""
        design = self.simulate(trial.truth, trial.noise, trial.rng).design
        order = trial.rng.permutation(design.nobs)
        new, old = design.take(order[:1]), self.of(design.take(order[1:]), self.options)
        results = old.fit(rng=trial.settings.seed, workers=1)  # type: ignore[attr-defined]
        strata = {"strata": new.extras["groups"].to_numpy()} if "groups" in new.extras else {}
        frame = results.predict_interval(new.data, trial.settings.level.alpha, **strata)
        outcome = Outcome.of(
            type(self).__name__, results.guarantee.kind, frame.to_numpy()[0], new.endog[0]
        )
        return {(NEW_ROW, "prediction"): outcome}
