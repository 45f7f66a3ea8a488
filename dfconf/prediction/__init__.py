"""Conformal prediction (Vovk, Gammerman and Shafer, 2005), with possibility contours."""

from dfconf.prediction.model import Conformal, conformal
from dfconf.prediction.results import ConformalResults

__all__ = ["Conformal", "ConformalResults", "conformal"]
