"""The bases of the models and results that predict a new response."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from dfconf._base.model import Model, Options
from dfconf._base.results import Results
from dfconf._formula import Design
from dfconf._guarantee import Doubt, Guarantee
from dfconf._inference.outcomes import NEW_ROW, Outcome, Outcomes, Trial
from dfconf._typing import FloatArray, Self


def one_held_out(
    design: Design, rng: np.random.Generator
) -> tuple[Design, Design, dict[str, np.ndarray]]:
    """A row picked at random, the others, and the arguments that give its stratum."""
    order = rng.permutation(design.nobs)
    if "ratio" in design.extras:
        # Under a shift, the new row is picked in proportion to its likelihood ratio.
        ratios = design.extras["ratio"].to_numpy()[order]
        order = np.roll(order, -rng.choice(design.nobs, p=ratios / ratios.sum()))
    new = design.take(order[:1])
    strata = {"strata": new.extras["groups"].to_numpy()} if "groups" in new.extras else {}
    return new, design.take(order[1:]), strata


class PredictiveModel(Model[Options]):
    """A model whose coverage is studied by predicting one of its rows from the others."""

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


class Calibrated(Protocol):
    """A fitted model with the scored rows that set the size of its prediction sets."""

    @property
    def seed(self) -> int: ...

    def guarantee(self, doubts: tuple[Doubt, ...]) -> Guarantee: ...

    def find_doubts(self) -> Iterable[Doubt | None]: ...


AnyCalibration = TypeVar("AnyCalibration", bound=Calibrated)


class PredictionResults(Results, Generic[AnyCalibration]):
    """Results that give sets for a new response. They hold a calibration."""

    def __init__(self, model: Model[Options], calibration: AnyCalibration) -> None:
        super().__init__(model)
        self._calibration = calibration

    @property
    def guarantee(self) -> Guarantee:
        """What ``predict_interval`` or ``predict_set`` promises by default."""
        return self._calibration.guarantee(self.doubts)

    @property
    def seed(self) -> int:
        """``fit(rng=seed)`` repeats the fit."""
        return self._calibration.seed

    def _find_doubts(self) -> Iterable[Doubt | None]:
        return self._calibration.find_doubts()
