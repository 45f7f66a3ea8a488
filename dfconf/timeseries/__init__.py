"""Exact confidence sets for dynamical systems, by re-simulating perturbed trajectories."""

from dfconf.timeseries.fir import FIRResults, Undermodelling
from dfconf.timeseries.garch_model import GARCH, garch
from dfconf.timeseries.garch_results import GARCHResults
from dfconf.timeseries.instrumented import InstrumentedResults
from dfconf.timeseries.model import ARX, BoxJenkins, arx, box_jenkins
from dfconf.timeseries.orders import OrderSelection, select_orders
from dfconf.timeseries.results import SystemResults
from dfconf.timeseries.stability import Stability

__all__ = [
    "ARX",
    "GARCH",
    "BoxJenkins",
    "FIRResults",
    "GARCHResults",
    "InstrumentedResults",
    "OrderSelection",
    "Stability",
    "SystemResults",
    "Undermodelling",
    "arx",
    "box_jenkins",
    "garch",
    "select_orders",
]
