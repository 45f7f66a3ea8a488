"""Fuzzy sets on the real line, possibility contours, and split-conformal calibration."""

from dfconf.possibility.contour import Contour
from dfconf.possibility.fuzzy import TNORMS, FuzzySet

__all__ = ["TNORMS", "Contour", "FuzzySet"]
