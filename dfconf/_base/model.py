"""The base of every model."""

from __future__ import annotations

import inspect
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dfconf._formula import Data, Design, EvalEnv, Missing, Subset
from dfconf._formula.coding import MAX_LEVELS
from dfconf._guarantee import warn_of
from dfconf._inference.outcomes import Outcomes, Trial
from dfconf._typing import FloatArray, RngLike, Self
from dfconf.ranks import RankSettings

MODELS: dict[str, type[Model]] = {}
_DATA_ARGUMENTS = ("formula", "data", "subset", "missing", "eval_env")
Fitted = TypeVar("Fitted")


class Model:
    """A ``design`` and checked ``options``, ready to fit.

    A subclass lists its options once, in a ``from_formula`` that returns ``_from_call(locals())``,
    and checks them in ``_checked``. The constructor takes the same options beside arrays.
    """

    design: Design
    options: Any
    # The options that have a value for each row, and go into the design's extras.
    _per_row: ClassVar[tuple[str, ...]] = ()

    _most_levels: ClassVar[int] = MAX_LEVELS

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        MODELS[cls.__name__] = cls
        own = list(inspect.signature(cls.__init__).parameters.values())[1:]
        if own[-1].kind is inspect.Parameter.VAR_KEYWORD:
            own[-1:] = cls._option_parameters()
        cls.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]

    def __init__(
        self, endog: ArrayLike, exog: ArrayLike, *, missing: Missing = "raise", **options: Any
    ) -> None:
        options = self._with_defaults(options)
        self.design = Design.from_arrays(endog, exog, missing=missing, **self._reading(options))
        self.options = self._checked(self.design, **options)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
    ) -> Self:
        """The model from a formula and a DataFrame."""
        return cls._from_call(locals())

    @classmethod
    def of(cls, design: Design, options: Any) -> Self:
        """The model on a design and options that are already checked."""
        model = cls.__new__(cls)
        model.design, model.options = design, options
        return model

    @classmethod
    def _from_call(cls, arguments: dict[str, Any]) -> Self:
        options = {p.name: arguments[p.name] for p in cls._option_parameters()}
        data = {name: arguments[name] for name in _DATA_ARGUMENTS}
        design = Design.from_formula(**data, **cls._reading(options), max_levels=cls._most_levels)
        return cls.of(design, cls._checked(design, **options))

    @classmethod
    def _option_parameters(cls) -> list[inspect.Parameter]:
        if "_parameters" not in vars(cls):
            listed = inspect.signature(cls.from_formula).parameters.values()
            cls._parameters = [p for p in listed if p.name not in _DATA_ARGUMENTS]  # type: ignore[attr-defined]
        return vars(cls)["_parameters"]

    @classmethod
    def _with_defaults(cls, options: dict[str, Any]) -> dict[str, Any]:
        given = inspect.Signature(cls._option_parameters()).bind(**options)
        given.apply_defaults()
        return given.arguments

    @classmethod
    def _reading(cls, options: dict[str, Any]) -> dict[str, Any]:
        """The arguments of `Design` that these options set."""
        return {"extras": {name: options[name] for name in cls._per_row}}

    @classmethod
    def _checked(cls, design: Design, **options: Any) -> Any:
        return options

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


class RankModel(Model, Generic[Fitted]):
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
        return examined(self._fit(RankSettings.of(alpha, m, q, rng, workers)))

    def _fit(self, settings: RankSettings) -> Fitted:
        raise NotImplementedError

    def trial(self, trial: Trial) -> Outcomes:
        """One replication of `dfconf.coverage_study`: simulate, fit, and see what covers."""
        simulated: RankModel[Any] = self.simulate(trial.truth, trial.noise, trial.rng)
        return simulated._fit(trial.settings).covers(trial.truth, trial.kinds)


def examined(results: Fitted) -> Fitted:
    """The results of a fit, after one warning of all their doubts."""
    warn_of(results.doubts)  # type: ignore[attr-defined]
    return results
