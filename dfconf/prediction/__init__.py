"""Conformal prediction (Vovk, Gammerman and Shafer, 2005), with possibility contours."""

from dfconf.prediction.class_model import ConformalClasses, conformal_classes
from dfconf.prediction.class_results import ConformalClassesResults
from dfconf.prediction.model import Conformal, conformal
from dfconf.prediction.ratio import LikelihoodRatio, estimate_likelihood_ratio
from dfconf.prediction.results import ConformalResults
from dfconf.prediction.stream import Track

__all__ = [
    "Conformal",
    "ConformalClasses",
    "ConformalClassesResults",
    "ConformalResults",
    "LikelihoodRatio",
    "Track",
    "conformal",
    "conformal_classes",
    "estimate_likelihood_ratio",
]
