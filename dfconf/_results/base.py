"""The base of every model and of every results object."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any, ClassVar, TypeVar

import pandas as pd

from dfconf._formula import Design
from dfconf._guarantee import Doubt, Guarantee
from dfconf._report import Summary
from dfconf._typing import State
from dfconf.exceptions import DoubtWarning, warn

AnyModel = TypeVar("AnyModel", bound="Model")
AnyResults = TypeVar("AnyResults", bound="Results")


class Model:
    """Data and options, checked and ready to fit.

    A subclass sets itself up in ``_setup(design, **options)``, which ``__init__`` calls for arrays
    and ``_from_design`` for a formula or a saved fit.
    """

    design: Design

    def _setup(self, design: Design, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError

    @classmethod
    def _from_design(cls: type[AnyModel], design: Design, *args: Any, **options: Any) -> AnyModel:
        model = cls.__new__(cls)
        model._setup(design, *args, **options)
        return model

    @property
    def endog(self) -> Any:
        return self.design.endog

    @property
    def exog(self) -> Any:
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

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.formula or self.endog_names}>"


class Results(ABC):
    """The outcome of a fit. It does not change: public attributes are read-only properties."""

    # "family/name" in saved files; it must never change.
    saved_kind: ClassVar[str]
    _known_doubts: tuple[Doubt, ...] | None = None

    def __init__(self, design: Design) -> None:
        self._design = design

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"Results cannot be changed; fit again to get another {name}.")
        super().__setattr__(name, value)

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._design.nobs

    @property
    def n_dropped(self) -> int:
        """The number of rows dropped for a missing value or a zero weight."""
        return self._design.dropped

    @property
    @abstractmethod
    def guarantee(self) -> Guarantee:
        """What ``conf_int`` or ``predict_interval`` promises by default; or else the region."""

    def _find_doubts(self) -> Iterable[Doubt | None]:
        """The outcome of each check of the data against the assumptions."""
        return ()

    @property
    def _doubts(self) -> tuple[Doubt, ...]:
        if self._known_doubts is None:
            self._known_doubts = tuple(filter(None, self._find_doubts()))
        return self._known_doubts

    def _examined(self: AnyResults) -> AnyResults:
        """These results, after one warning of all their doubts."""
        if self._doubts:
            warn(" ".join(map(str, self._doubts)), DoubtWarning)
        return self

    @abstractmethod
    def summary(self) -> Summary:
        """Tables and notes that say what is guaranteed, and under what assumption."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the results to one file, which `dfconf.load` reads back."""
        from dfconf._storage import write

        doubts = [asdict(doubt) for doubt in self._doubts]
        write(path, self.saved_kind, self._to_state() | {"doubts": doubts})

    @abstractmethod
    def _to_state(self) -> State:
        """Numbers, text, arrays, frames, and lists, tuples and dicts of these."""

    @classmethod
    @abstractmethod
    def _from_state(cls, state: State, namespace: Mapping[str, Any]) -> Results:
        """``namespace`` supplies the user's own functions, which are not saved."""

    @classmethod
    def _restored(cls, state: State, namespace: Mapping[str, Any]) -> Results:
        results = cls._from_state(state, namespace)
        if "doubts" not in state:
            # Format 1 knew no doubts.
            return results._examined()
        results._known_doubts = tuple(Doubt(**doubt) for doubt in state["doubts"])
        return results

    def _data_facts(self) -> dict[str, object]:
        """The lines that open the head of every summary."""
        return {
            "Dep. Variable": self._design.response,
            "No. Observations": self.nobs,
            "Rows dropped": self.n_dropped,
        }

    def __repr__(self) -> str:
        described = self._design.formula or self._design.response
        return f"<{type(self).__name__}: {described}, {self.nobs} rows; see .summary()>"


class RegressionResults(Results):
    """Results that predict a numeric response."""

    @abstractmethod
    def predict(self, new: Any = None) -> pd.Series: ...

    @property
    def fittedvalues(self) -> pd.Series:
        """The prediction for each row used."""
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`."""
        fitted = self.fittedvalues
        # The first rows of a series may be initial values, which have no prediction.
        return self._design.endog[-len(fitted) :] - fitted
