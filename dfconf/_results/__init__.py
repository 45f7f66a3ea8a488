"""What the models and results of all families share, with labels."""

from dfconf._results.base import Model, RegressionResults, Results
from dfconf._results.ranked import RankModel, RankResults, RankSettings

__all__ = ["Model", "RankModel", "RankResults", "RankSettings", "RegressionResults", "Results"]
