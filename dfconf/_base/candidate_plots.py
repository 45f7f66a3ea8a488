"""The plot of sampled candidate curves, for models whose exact region is a set of functions."""

from __future__ import annotations

from collections.abc import Callable

import pandas as pd

from dfconf._checks import check_integer
from dfconf._formula import Design
from dfconf._guarantee import Guarantee
from dfconf._inference.regions.exact import ExactRegion
from dfconf._report import Axes, plots
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Level


def plot_candidates(
    design: Design,
    region: ExactRegion,
    level: Level,
    premise: Guarantee,
    count: int,
    sweep: Callable[[], tuple[Axes, pd.DataFrame, FloatArray]],
    sample: Callable[[FloatArray, int], tuple[FloatArray, IntArray]],
) -> Axes:
    """Draw ``count`` candidate curves, coloured by rank.

    ``sweep()`` gives axes with the data and the estimate, new data along one predictor, and its
    place on the axis. ``sample(exog, count)`` gives candidates' values there, and their ranks.
    """
    count = check_integer("count", count, 1, 1000)
    ax, grid, along = sweep()
    rows = design.encode(grid)
    curves, ranks = sample(rows.exog, count)
    inside = region.accepts(ranks, level)
    return plots.draw_curves(ax, along, rows.spread(curves.T).T, ranks, inside, level, premise.kind)
