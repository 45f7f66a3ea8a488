"""Exact confidence sets for P(Y = 1 | x), by resampling labels (Csáji and Tamás, 2019)."""

from dfconf.binary.model import Classification, classification
from dfconf.binary.results import ClassificationResults

SAVED_KINDS = (ClassificationResults,)

__all__ = ["Classification", "ClassificationResults", "classification"]
