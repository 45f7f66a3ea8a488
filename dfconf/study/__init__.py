"""Checking coverage by simulation, on the user's own design."""

from dfconf.study.results import CoverageStudy
from dfconf.study.simulation import coverage_study

__all__ = ["CoverageStudy", "coverage_study"]
