"""Results of a linear system whose regressors depend on the noise."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NoReturn

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._formula import NewData
from dfconf._guarantee import Doubt, Guarantee
from dfconf._results import Model, RegressionResults, SearchedResults, Spread
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks import RankSettings
from dfconf.timeseries.doubts import system_doubts
from dfconf.timeseries.statistic import Resimulation
from dfconf.timeseries.system import SAVED_SYSTEM, System


class SystemResults(SearchedResults, RegressionResults):
    """An ARX or Box–Jenkins fit with its region, searched bounds, and Wald's beside them."""

    saved_kind = "timeseries/system"
    _saved_options = SAVED_SYSTEM
    _copies = "that are simulated from each candidate with the signs of its errors changed"
    _wald_needs = "large n, a stable system and one noise variance"

    def __init__(self, model: Model, settings: RankSettings, estimate: FloatArray) -> None:
        self._system: System = model.options
        super().__init__(model, settings, estimate, self._system.names)

    @property
    def nobs(self) -> int:
        """The number of rows that have a prediction error; initial values do not count."""
        return self._system.nobs

    @property
    def offset(self) -> float:
        """With ``initial="estimate"`` and no intercept, the constant that was estimated; else 0."""
        return self._offset

    @cached_property
    def _offset(self) -> float:
        return self._system.structure.offset(self._estimate, *self._system.data)

    def predict(self, new: NewData | None = None) -> pd.Series:
        """One-step predictions along a series of outputs and inputs, by default the fit's.

        Initial values get NaN. To forecast, add a last row whose output is NaN. With
        ``initial="estimate"``, each row uses the initial state that the rows before it suggest.
        """
        structure = self._system.structure
        stretch = self._system.series.stretch(new, structure.start + structure.states)
        y, inputs = stretch.endog, stretch.exog.copy()
        # The last row's input matters only if it acts at once.
        delayed = np.array(structure.nk, dtype=int) > 0
        inputs[:, delayed] = np.nan_to_num(inputs[:, delayed])
        return stretch.series(structure.predictions(self._estimate, self._offset, y, inputs))

    def undermodelling(self, extra: int = 3) -> NoReturn:
        """Only FIR models have this test."""
        raise InputError("undermodelling is for FIR models: arx with na=0, in open loop.")

    def _title(self) -> str:
        return "ARX Results" if self._system.structure.conditional else "Box-Jenkins Results"

    def _facts(self) -> dict[str, object]:
        return self._system.facts() | {"Loop": "closed" if self._system.loop else "open"}

    def _notes(self) -> list[str]:
        system, notes = self._system, []
        if not system.structure.conditional:
            notes.append(
                "The model is A y = const + B/F u + C/D w, with A = 1 - a q^-1 - ... and C = 1 + "
                "c[1] q^-1 + ..., and D and F like C. Candidates whose 1/C or 1/F is unstable are "
                "rejected."
            )
        if system.structure.free_start:
            offset = f" The offset is estimated as {self._offset:.6g}." * bool(self._offset)
            notes.append(
                "Each candidate is tested with the initial state that suits it best. That makes "
                f"the region approximate, and usually cautious.{offset}"
            )
        return notes

    @property
    def _stated(self) -> Guarantee:
        structure = self._system.structure
        outside = "the inputs"
        if self._system.loop:
            outside = "the reference, and the controller is the given one"
        initial = "every signal and filter is at zero before the first row"
        if structure.conditional:
            initial = f"the first {structure.start} row(s) are taken as given"
        if structure.free_start:
            initial = "estimated"
        stable = "" if structure.conditional else " and C and F are stable"
        assumes = (
            f"the orders are right{stable}; the noise is symmetric about zero and independent "
            f"over time and of {outside}. Its variance may change. Initial conditions: {initial}"
        )
        return Guarantee("approximate" if structure.free_start else "exact", None, assumes)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        return system_doubts(self._system, self._estimate)

    def _statistic(self) -> Resimulation:
        system, draws = self._system, self._settings.draws
        return Resimulation(system.structure, *system.data, system.loop, draws, self.m)

    def _make_spread(self) -> Spread:
        errors, gradient = self._system.structure.linearised(self._estimate, *self._system.data)
        spare = len(errors) - len(self._names) - self._system.structure.nuisances
        return Spread.of(gradient, float(errors @ errors / spare) ** 0.5)
