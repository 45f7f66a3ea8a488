"""Linear regression by Sign-Perturbed Sums (Csáji, Campi and Weyer, 2015)."""

from dfconf.linear.model import SPS, sps
from dfconf.linear.results import SPSResults

__all__ = ["SPS", "SPSResults", "sps"]
