"""The base of conformal results, for numbers and classes alike."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd

from dfconf._base.model import Model
from dfconf._base.predictive import PredictionResults
from dfconf._caching import cached_property
from dfconf._formula import NewData, PerRow
from dfconf._typing import Self, State
from dfconf.exceptions import InputError
from dfconf.prediction.calibration import SAVED_FIT, Calibration
from dfconf.prediction.estimators.raw import refuse_unsaved
from dfconf.prediction.guarantee import Coverage
from dfconf.prediction.options import AnyOptions
from dfconf.prediction.reopening import reopened

Conformalized = TypeVar("Conformalized", bound=Calibration[Any])


class CalibratedResults(PredictionResults[Conformalized]):
    """Results that hold a conformal `Calibration`. Loading them fits the model anew."""

    _saved: ClassVar = SAVED_FIT
    _saved_checks = ("scores",)

    def __init__(self, model: Model[AnyOptions], calibration: Conformalized) -> None:
        super().__init__(model, calibration)
        self._seed, self._folds, self._held = calibration.seed, calibration.folds, calibration.held
        self._scores = calibration.scores

    @property
    def scores(self) -> pd.Series:
        """The score of each row that calibrates. For ``"full"``, before a candidate is added."""
        return pd.Series(self._scores, index=self._calibration.index, name="score", copy=True)

    @property
    def folds(self) -> pd.Series:
        """The fold in which each row was scored. A split has 0, and -1 for the training rows."""
        return pd.Series(self._folds, index=self._design.index, name="fold", copy=True)

    def pvalue(self, data: NewData, *, strata: PerRow | None = None) -> pd.Series:
        """π(y | x) for new rows with their responses. A small value marks a surprising row.

        Parameters
        ----------
        data : DataFrame, dict or (endog, exog)
            Rows with their responses, which the fit has not seen.
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.

        Returns
        -------
        Series
        """
        if data is None:
            raise InputError("pvalue needs new rows: those of the fit have no valid p-value.")
        rows, batch = self._calibration.read(data, strata, response=True)
        series = rows.unshifted.series(self._calibration.pvalues(batch, np.asarray(rows.endog)))
        series.attrs["guarantee"] = str(self._coverage.of_contour())
        return series

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the results to one file, which `dfconf.load` reads back.

        Parameters
        ----------
        path : str or path
        """
        refuse_unsaved(self._design)
        super().save(path)

    @classmethod
    def from_state(cls, state: State, namespace: Mapping[str, Any]) -> Self:
        """What `dfconf.load` calls. It takes the first estimator that repeats the saved scores."""
        return reopened(super().from_state, state, namespace)

    @cached_property
    def _coverage(self) -> Coverage:
        return self._calibration.coverage(self.doubts)

    def _verify(self, saved: State) -> None:
        self._calibration.verify(saved["scores"])
