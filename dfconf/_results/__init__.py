"""What the models and results of all families share, with labels."""

from dfconf._results.base import RegressionResults, Results
from dfconf._results.bounds import Bounds, ClosedForm, InUnits
from dfconf._results.kinds import KINDS
from dfconf._results.model import Model, RankModel, examined
from dfconf._results.outcomes import JOINT, Outcome, Outcomes, Trial
from dfconf._results.predictive import PredictiveModel
from dfconf._results.queries import BoundedResults
from dfconf._results.ranked import CurveQueries, Function, FunctionQueries, RankResults
from dfconf._results.rows import function_values, row_values
from dfconf._results.schemas import KERNEL, LEAST_SQUARES, SETTINGS
from dfconf._results.search import Spread
from dfconf._results.searched import SearchedResults
from dfconf._results.sweep import draw_estimate, sweep_axes
