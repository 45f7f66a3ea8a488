"""Exact confidence sets for P(Y = 1 | x), by resampling labels (Csáji and Tamás, 2019)."""

from dfconf.binary.logistic.model import Logit, logit
from dfconf.binary.logistic.results import LogitResults
from dfconf.binary.model import Classification, classification
from dfconf.binary.results import ClassificationResults
from dfconf.binary.svc import LSSVC, LSSVCResults, ls_svc

__all__ = [
    "LSSVC",
    "Classification",
    "ClassificationResults",
    "LSSVCResults",
    "Logit",
    "LogitResults",
    "classification",
    "logit",
    "ls_svc",
]
