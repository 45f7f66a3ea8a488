"""What the results of all systems with lagged outputs or filters share."""

from __future__ import annotations

from typing import NoReturn

import numpy as np
import pandas as pd
from scipy.special import chdtri

from dfconf._caching import cached_property
from dfconf._formula import NewData
from dfconf._inference.regions.search_bounds import MAX_SEARCHED
from dfconf._results.legacy import Model
from dfconf._results.searched import SearchedResults
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankSettings
from dfconf.timeseries.control.responses import Responses
from dfconf.timeseries.control.stability import Roots
from dfconf.timeseries.systems.system import SAVED_SYSTEM

_KNOWN_MEMBERS = 300


class PlantResults(SearchedResults, Responses, Roots):
    """A fit whose regressors depend on the noise."""

    _saved_options = SAVED_SYSTEM

    def __init__(self, model: Model, settings: RankSettings, estimate: FloatArray) -> None:
        super().__init__(model, settings, estimate, model.options.names)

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

        Parameters
        ----------
        new : DataFrame, optional
            Consecutive rows of the output and the inputs.

        Returns
        -------
        Series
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

    def _facts(self) -> dict[str, object]:
        return self._system.facts() | {"Loop": "closed" if self._system.closed else "open"}

    def _guessed_root(self, level: Level) -> FloatArray:
        return np.sqrt(chdtri(len(self._names), level.alpha)) * self._spread.root

    def _landmarks(self, level: Level) -> tuple[FloatArray, FloatArray]:
        bounded = self._ellipsoids and self._ellipsoids.unbounded < level.q
        if bounded or len(self._names) > MAX_SEARCHED:
            return super()._landmarks(level)
        search = self._searched.search(level)
        members = search.members
        extremes = [*members.argmin(axis=0), *members.argmax(axis=0)] if len(members) else []
        # A search ends among its best members.
        return np.vstack([members[extremes], members[-_KNOWN_MEMBERS:]]), search.rays
