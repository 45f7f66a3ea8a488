"""Checks of the data against a fit's assumptions. Each returns a `Doubt` or None.

A check that cries wolf is ignored. So each needs both a test statistic far beyond chance and an
effect that matters, and passes over what a sorted file or a heavy tail could explain.
"""

from dfconf._doubts.dependence import serial, shared_within_levels, trend
from dfconf._doubts.lags import lagged_response
from dfconf._doubts.residuals import Residuals, bulk_size, clipped, examined_rows
from dfconf._doubts.shape import asymmetry, two_valued, unequal_spread
from dfconf._doubts.suites import curve_doubts, exchangeability_doubts, linear_doubts
