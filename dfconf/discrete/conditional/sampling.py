"""Outcomes drawn given the total of each stratum."""

import numpy as np

from dfconf._checks import check_size
from dfconf._native.counting import labels_with_totals
from dfconf._typing import ByteArray, FloatArray
from dfconf.discrete.likelihood.patterns import Patterns
from dfconf.discrete.resampling.samples import MAX_LABELS


def draw_given_totals(rows: Patterns, theta: FloatArray, uniforms: FloatArray) -> ByteArray:
    """Labels with a row for each trial, and a column for each of the uniforms'."""
    largest = (rows.sizes * (rows.totals + 1.0)).max()
    check_size("Trials × events in a stratum", largest, MAX_LABELS, "Use conf_int() instead.")
    log_odds = np.repeat(rows.centered(rows.exog, rows.trials) @ theta + rows.offsets, rows.trials)
    return labels_with_totals(log_odds, rows.sizes, rows.totals, uniforms)
