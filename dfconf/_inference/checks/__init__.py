"""Checks of the data against a fit's assumptions. Each returns a `Doubt` or None.

A check that cries wolf is ignored. So each needs both a test statistic far beyond chance and an
effect that matters, and passes over what a sorted file or a heavy tail could explain.
"""

from dfconf._inference.checks.dependence import serial, trend
from dfconf._inference.checks.lags import lagged_response
from dfconf._inference.checks.residuals import Residuals, bulk_size, clipped, examined_rows
from dfconf._inference.checks.shape import asymmetry, two_valued, unequal_spread
from dfconf._inference.checks.suites import curve_doubts, exchangeability_doubts
