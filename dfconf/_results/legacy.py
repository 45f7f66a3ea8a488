"""The base of every model."""

from __future__ import annotations

import inspect
from abc import abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

import pandas as pd
from numpy.typing import ArrayLike

from dfconf._base import model as new
from dfconf._base.results import Results
from dfconf._base.row_values import function_values
from dfconf._formula import Data, Design, EvalEnv, Missing, NewData, Subset, Theta
from dfconf._formula.coding import MAX_LEVELS
from dfconf._typing import FloatArray, Self

_DATA_ARGUMENTS = ("formula", "data", "subset", "missing", "eval_env")
Fitted = TypeVar("Fitted")


class Model(new.Model[Any]):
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


class RankModel(Model, new.RankModel[Any, Any], Generic[Fitted]):
    pass


class RegressionResults(Results):
    """Results that predict a numeric response."""

    @abstractmethod
    def predict(self, new: NewData | None = None) -> pd.Series: ...

    @property
    def fittedvalues(self) -> pd.Series:
        """The prediction for each row used."""
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`."""
        fitted = self.fittedvalues
        # The first rows of a series may be initial values, which have no prediction.
        return self._design.observed[-len(fitted) :] - fitted

    def as_truth(self, params: Theta | None = None) -> FloatArray:
        """What a coverage study takes as true: the mean of each row, by default as fitted."""
        given = self.fittedvalues.to_numpy() if params is None else params
        return function_values("params", given, self._design)[0][0]
