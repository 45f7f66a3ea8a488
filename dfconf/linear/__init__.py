"""Linear regression by Sign-Perturbed Sums (Csáji, Campi and Weyer, 2015) and by blocks."""

from dfconf.linear.model import SPS, sps
from dfconf.linear.ols_results import OLSResults
from dfconf.linear.ratio import Ratio
from dfconf.linear.regression import OLS, RLM, ols, rlm
from dfconf.linear.results import SPSResults

__all__ = ["OLS", "RLM", "SPS", "OLSResults", "Ratio", "SPSResults", "ols", "rlm", "sps"]
