"""The base of the conformal models."""

from __future__ import annotations

from dfconf._base.predictive import PredictiveModel
from dfconf._formula import Design
from dfconf._typing import Self
from dfconf.prediction.options import AnyOptions


class EstimatorModel(PredictiveModel[AnyOptions]):
    """A model that can hand a user's estimator the raw columns."""

    @classmethod
    def of(cls, design: Design, options: AnyOptions) -> Self:
        """The model on a design and options that are already checked."""
        return super().of(options.restored(design), options)
