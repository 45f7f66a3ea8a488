"""The base of every model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from dfconf._formula import Design
from dfconf._guarantee import Doubt, warn_of
from dfconf._inference.outcomes import Outcomes, Trial
from dfconf._typing import FloatArray, RngLike, Self
from dfconf.ranks import RankSettings

# By class name, which is how a saved file names its model.
MODELS: dict[str, type[Model[Any]]] = {}
Options = TypeVar("Options")


class Checked(Protocol):
    """Results that know how their data contradict their assumptions."""

    @property
    def doubts(self) -> tuple[Doubt, ...]: ...


class Studied(Checked, Protocol):
    """Those that a coverage study can score, too."""

    def covers(self, truth: FloatArray, kinds: Sequence[str] | None = None) -> Outcomes: ...


Fitted = TypeVar("Fitted", bound=Studied)
AnyResults = TypeVar("AnyResults", bound=Checked)


class Model(Generic[Options]):
    """A ``design`` and checked ``options``, ready to fit.

    A subclass builds both in plain sight: in ``from_formula`` from a DataFrame, and in its
    constructor from arrays.
    """

    design: Design
    options: Options

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        MODELS[cls.__name__] = cls

    @classmethod
    def of(cls, design: Design, options: Options) -> Self:
        """The model on a design and options that are already checked."""
        model = cls.__new__(cls)
        model.design, model.options = design, options
        return model

    @property
    def endog(self) -> FloatArray:
        return self.design.endog

    @property
    def exog(self) -> FloatArray:
        return self.design.exog

    @property
    def endog_names(self) -> str:
        return self.design.response

    @property
    def exog_names(self) -> list[str]:
        return list(self.design.names)

    @property
    def formula(self) -> str | None:
        return self.design.formula

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with a response that follows from the ``truth`` and this noise."""
        return self._with_response(self.design.exog @ truth + noise)

    def _with_response(self, endog: FloatArray) -> Self:
        return self.of(replace(self.design, endog=endog), self.options)

    def trial(self, trial: Trial) -> Outcomes:
        """One replication of `dfconf.coverage_study`: simulate, fit, and see what covers."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.formula or self.endog_names}>"


class RankModel(Model[Options], Generic[Options, Fitted]):
    """A model whose ``fit`` takes the settings of the rank test."""

    def fit(
        self,
        *,
        alpha: float | None = None,
        m: int = 1000,
        q: int | None = None,
        rng: RngLike = 0,
        workers: int | None = None,
    ) -> Fitted:
        """Estimate, and draw the perturbations.

        Parameters
        ----------
        alpha : float, default 0.05
            The error probability. The results also answer at other levels.
        m : int
            The observed data is ranked among m - 1 perturbed copies.
        q : int, optional
            In place of ``alpha``: the level is ``1 - q/m``.
        rng : int, Generator or None
            The seed. With None a fresh one is drawn, and kept as ``results.seed``.
        workers : int, optional
            Threads; by default all processors. The results do not depend on it.

        Returns
        -------
        results
            Of the class that the model's entry point names.
        """
        return warn_of_doubts(self._fit(RankSettings.of(alpha, m, q, rng, workers)))

    def _fit(self, settings: RankSettings) -> Fitted:
        raise NotImplementedError

    def trial(self, trial: Trial) -> Outcomes:
        """One replication of `dfconf.coverage_study`: simulate, fit, and see what covers."""
        simulated = self.simulate(trial.truth, trial.noise, trial.rng)
        return simulated._fit(trial.settings).covers(trial.truth, trial.kinds)  # noqa: SLF001


def warn_of_doubts(results: AnyResults) -> AnyResults:
    """The results of a fit, after one warning of all their doubts."""
    warn_of(results.doubts)
    return results
