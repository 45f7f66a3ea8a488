"""The picture of the decision boundaries in a classifier's confidence set."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dfconf._checks import listing
from dfconf._report import percent, plots
from dfconf.exceptions import InputError
from dfconf.ranks import Level

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dfconf.rkhs.classifier import LSSVCResults

_GRID = 60


def plot(
    results: LSSVCResults,
    x: str | None,
    y: str | None,
    count: int,
    at: Mapping[str, Any] | None,
    level: Level,
    ax: Axes | None,
) -> Axes:
    design, data = results._design, results._design.data
    varying = design.varying
    if x is None and y is None and len(varying) == 2:
        x, y = varying
    if x is None or y is None or x == y:
        raise InputError(f"Name two different predictors to plot, out of {listing(varying, 12)}.")
    across, up = design.sweep(x, at, _GRID), design.sweep(y, at, _GRID)[y].to_numpy()
    grid = across.loc[np.tile(across.index, _GRID)].assign(**{y: np.repeat(up, _GRID)})
    rows = design.encode(grid)

    sums, d = results._fit.joint, len(results._names)
    steps = results._settings.draws.normals(0, 20 * count, d) @ sums.inverse_root.T
    thetas = results._estimate + 1.5 * np.sqrt(sums.residual_square / results.nobs) * steps
    members = thetas[results.rank(thetas) <= level.highest_rank][:count]

    ax = plots.axes(ax, x, y, "Decision boundaries")
    styles = [(plots.BLUE, 0.5, 0.5)] * len(members) + [("black", 2.0, 1.0)]
    for theta, (color, width, opacity) in zip([*members, results._estimate], styles, strict=True):
        heights = rows.spread(rows.exog @ theta).reshape(_GRID, _GRID)
        if np.nanmin(heights) < 0 < np.nanmax(heights):
            ax.contour(across[x], up, heights, [0], colors=color, linewidths=width, alpha=opacity)
    for code, (color, marker) in enumerate([(plots.GREEN, "o"), (plots.ORANGE, "^")]):
        own = data[design.endog == code]
        label = plots.literal(f"{design.response} = {results.classes[code]}")
        ax.scatter(own[x], own[y], s=16, color=color, marker=marker, lw=0, label=label)
    ax.plot([], [], color="black", lw=2, label="estimate")
    label = (
        f"samples from the {percent(level.confidence)} set ({results._premise.kind}; not a band)"
    )
    ax.plot([], [], color=plots.BLUE, lw=0.5, label=label)
    plots.legend(ax, **plots.BELOW)
    return ax
