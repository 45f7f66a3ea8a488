"""The picture of the decision boundaries in a classifier's confidence set."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dfconf._checks import listing
from dfconf._formula import Design, Held
from dfconf._report import Axes, plots
from dfconf._typing import FloatArray
from dfconf.discrete.labels import classes_of
from dfconf.exceptions import InputError

_GRID = 60


def plot(
    design: Design,
    decisions: Callable[[FloatArray], FloatArray],
    label: str,
    pair: tuple[str | None, str | None],
    at: Held,
    ax: Axes | None,
) -> Axes:
    """``decisions`` gives a row for each member, and then the estimate's. Each is cut at zero."""
    (x, y), data, classes = pair, design.data, classes_of(design)
    varying = design.varying
    if x is None and y is None and len(varying) == 2:
        x, y = varying
    if x is None or y is None or x == y:
        raise InputError(f"Name two different predictors to plot, out of {listing(varying, 12)}.")
    across, up = design.sweep(x, at, _GRID), design.sweep(y, at, _GRID)[y].to_numpy()
    grid = across.loc[np.tile(across.index, _GRID)].assign(**{y: np.repeat(up, _GRID)})
    rows = design.encode(grid)
    functions = decisions(rows.exog)

    ax = plots.axes(ax, x, y, "Decision boundaries")
    styles = [(plots.BLUE, 0.5, 0.5)] * (len(functions) - 1) + [("black", 2.0, 1.0)]
    for values, (color, width, opacity) in zip(functions, styles, strict=True):
        heights = rows.spread(values).reshape(_GRID, _GRID)
        if np.nanmin(heights) < 0 < np.nanmax(heights):
            ax.contour(across[x], up, heights, [0], colors=color, linewidths=width, alpha=opacity)
    for code, (color, marker) in enumerate([(plots.GREEN, "o"), (plots.ORANGE, "^")]):
        own = data[design.endog == code]
        name = plots.literal(f"{design.response} = {classes[code]}")
        ax.scatter(own[x], own[y], s=16, color=color, marker=marker, lw=0, label=name)
    ax.plot([], [], color="black", lw=2, label="estimate")
    ax.plot([], [], color=plots.BLUE, lw=0.5, label=label)
    plots.legend(ax, **plots.BELOW)
    return ax
