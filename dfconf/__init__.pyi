from . import ranks as ranks
from ._loading import load as load
from ._report import Summary as Summary
from ._results.comparison import compare as compare
from .exceptions import AssumptionWarning as AssumptionWarning
from .exceptions import ConvergenceWarning as ConvergenceWarning
from .exceptions import DfconfWarning as DfconfWarning
from .exceptions import InputError as InputError
from .exceptions import InputWarning as InputWarning
from .linear import SPS as SPS
from .linear import SPSResults as SPSResults
from .linear import sps as sps
from .regions import Ellipsoid as Ellipsoid

__version__: str
