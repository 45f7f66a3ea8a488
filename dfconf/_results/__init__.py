"""What the models and results of all families share, with labels."""

from dfconf._results.base import Model, Results
from dfconf._results.ranked import RankResults, RankSettings

__all__ = ["Model", "RankResults", "RankSettings", "Results"]
