"""The base of every results object."""

from __future__ import annotations

import os
from abc import ABCMeta, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any, ClassVar

import pandas as pd

from dfconf._base.model import MODELS, Model
from dfconf._base.schemas import DESIGN
from dfconf._caching import cached_property
from dfconf._formula import Design
from dfconf._guarantee import Doubt, Guarantee, warn_of
from dfconf._report import Summary
from dfconf._storage import PLAIN, Context, Part, write
from dfconf._typing import Self, State

SAVED_KINDS: dict[str, type[Results]] = {}


class Results(metaclass=ABCMeta):
    """The outcome of a fit. It does not change: public attributes are read-only properties.

    A subclass narrows the type of ``_options``, which are those of its model.
    """

    # "family/name" in saved files; it must never change.
    saved_kind: ClassVar[str]
    # The layout of the file: the model's options, and then each argument of the constructor,
    # which the results hold as ``_<key>``.
    _saved_options: ClassVar[Part] = PLAIN
    _saved: ClassVar[dict[str, Part]]
    # Plain values that are saved in the same way, and go to `_verify` at load.
    _saved_checks: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "saved_kind" in vars(cls):
            SAVED_KINDS[cls.saved_kind] = cls

    def __init__(self, model: Model[Any]) -> None:
        self._model_class, self._design, self._options = type(model), model.design, model.options

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"Results cannot be changed; fit again to get another {name}.")
        super().__setattr__(name, value)

    @property
    def model(self) -> Model[Any]:
        """The model that was fitted."""
        return self._model_class.of(self._design, self._options)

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

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        """The ways in which the data contradict the assumptions."""
        return self._doubts

    @cached_property
    def _doubts(self) -> tuple[Doubt, ...]:
        return tuple(filter(None, self._find_doubts()))

    def _find_doubts(self) -> Iterable[Doubt | None]:
        """The outcome of each check of the data against the assumptions."""
        return ()

    @abstractmethod
    def summary(self) -> Summary:
        """Tables and notes that say what is guaranteed, and under what assumption."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the results to one file, which `dfconf.load` reads back."""
        parts = {"design": DESIGN, "options": self._saved_options, **self._saved}
        parts |= dict.fromkeys(self._saved_checks, PLAIN)
        state = {key: part.write(getattr(self, f"_{key}")) for key, part in parts.items()}
        state |= {"model": self._model_class.__name__, "doubts": list(map(asdict, self.doubts))}
        write(path, self.saved_kind, state)

    @classmethod
    def from_state(cls, state: State, namespace: Mapping[str, Any]) -> Self:
        """What `dfconf.load` calls. ``namespace`` has the user's functions, which are not saved."""
        context = Context(namespace, DESIGN.read(state["design"], Context(namespace)))
        options = cls._saved_options.read(state["options"], context)
        parts = {key: part.read(state[key], context) for key, part in cls._saved.items()}
        results = cls(MODELS[state["model"]].of(context.design, options), **parts)
        results._verify({key: state[key] for key in cls._saved_checks})
        if state["doubts"] is None:
            warn_of(results.doubts)
        else:
            results._doubts = tuple(Doubt(**doubt) for doubt in state["doubts"])
        return results

    def _verify(self, saved: State) -> None:  # noqa: B027
        """Complain if the code found at load does not repeat the saved checks."""

    def _data_facts(self) -> dict[str, object]:
        """The lines that open the head of every summary."""
        return self._design.facts() | {"No. Observations": self.nobs}

    def __repr__(self) -> str:
        described = self._design.formula or self._design.response
        return f"<{type(self).__name__}: {described}, {self.nobs} rows; see .summary()>"


def residuals(design: Design, fitted: pd.Series) -> pd.Series:
    """The response less its fitted values. A series' first rows may have none."""
    return design.observed[-len(fitted) :] - fitted
