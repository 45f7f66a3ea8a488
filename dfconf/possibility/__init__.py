"""Fuzzy sets on the real line, and possibility contours on it and on classes."""

from dfconf.possibility.classes import ClassContour
from dfconf.possibility.contour import Contour
from dfconf.possibility.fuzzy import TNORMS, FuzzySet

__all__ = ["TNORMS", "ClassContour", "Contour", "FuzzySet"]
