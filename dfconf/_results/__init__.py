"""What the models and results of all families share, with labels."""

from dfconf._results.base import RegressionResults, Results
from dfconf._results.model import Model, RankModel, examined
from dfconf._results.queries import BoundedResults
from dfconf._results.ranked import FunctionQueries, RankResults
from dfconf._results.search import Spread
from dfconf._results.searched import SearchedResults

__all__ = [
    "BoundedResults",
    "FunctionQueries",
    "Model",
    "RankModel",
    "RankResults",
    "RegressionResults",
    "Results",
    "SearchedResults",
    "Spread",
    "examined",
]
