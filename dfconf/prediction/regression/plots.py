"""Pictures of one contour, and of the contours along a predictor."""

from __future__ import annotations

from collections.abc import Hashable
from fractions import Fraction

import numpy as np

from dfconf._base.curve_plots import sweep_axes
from dfconf._formula import Held
from dfconf._report import Axes, plots
from dfconf._typing import BoolArray
from dfconf.exceptions import InputError
from dfconf.possibility import Contour
from dfconf.prediction.intervals.calibration import IntervalCalibration

_HEIGHTS = 300


def one_contour(contour: Contour, alpha: Fraction, label: str, ax: Axes | None) -> Axes:
    ax = contour.plot(plots.axes(ax), color=plots.BLUE, label="contour")
    # Heavy tails put the last steps far out, where they would squeeze the rest.
    inner = np.ravel(contour.cut(min(float(alpha) / 2, 0.02)))
    if len(inner) and np.isfinite(inner).all() and np.ptp(inner) > 0:
        ax.set_xlim(inner[0] - 0.25 * np.ptp(inner), inner[-1] + 0.25 * np.ptp(inner))
    edges = ax.set_xlim(ax.get_xlim())
    pieces = np.clip(np.reshape(contour.cut(float(alpha)), (-1, 2)), *edges)
    ax.axhline(float(alpha), color=plots.GREY, ls=":", lw=1, label=f"α = {float(alpha):g}")
    label = label if len(pieces) else "the set is empty"
    ax.hlines([float(alpha)] * len(pieces), *pieces.T, color=plots.ORANGE, lw=4, label=label)
    ax.set_ylim(0, 1.3)
    ax.set_yticks(np.linspace(0, 1, 6))
    plots.legend(ax, loc="upper left")
    return ax


def contours_over(
    fit: IntervalCalibration,
    x: str | None,
    at: Held,
    alpha: Fraction,
    label: str,
    group: Hashable,
    ax: Axes | None,
) -> Axes:
    design, groups, at = fit.design, fit.groups, dict(at or {})
    setting: dict[str, Hashable] = {}
    inside: BoolArray | slice = slice(None)
    if groups.labels is not None:
        largest = groups.labels[np.argmax([len(members) for members in groups.members])]
        group = at.pop(groups.column or "", largest if group is None else group)
        setting[groups.column or "group"] = group
        if groups.column in design.predictors and groups.column != x:
            at[groups.column] = group
        if groups.column == fit.options.group_column and "groups" in design.extras:
            inside = (design.extras["groups"] == group).to_numpy()
    elif group is not None:
        raise InputError("This fit has no groups, so group= has no meaning.")
    ax, grid = sweep_axes(design, x, at, fit.predict, ax, rows=inside, setting=setting)
    rows, batch = fit.read(grid, None if group is None else [group] * len(grid))
    along, shifts = grid.iloc[:, 0].to_numpy()[rows.complete], rows.shifts
    limits = fit.bounds(batch, alpha) + shifts[:, None]
    seen = np.concatenate(
        [ax.dataLim.intervaly, limits[np.isfinite(limits)], fit.predict(grid).dropna()]
    )
    margin = np.ptp(seen) or 1.0
    heights = np.linspace(seen.min() - 0.05 * margin, seen.max() + 0.05 * margin, _HEIGHTS)
    shading = np.column_stack([steps(heights - shifts[j]) for j, steps in fit.steps(batch)])
    mesh = ax.pcolormesh(
        along,
        heights,
        shading,
        cmap="Blues",
        vmin=0,
        vmax=1,
        shading="nearest",
        rasterized=True,
        zorder=0,
    )
    ax.figure.colorbar(mesh, ax=ax, label="plausibility π")
    lines = ax.plot(along, np.where(np.isfinite(limits), limits, np.nan), color=plots.ORANGE)
    lines[0].set_label(label)
    if np.isinf(limits).any():
        plots.remark(ax, "no line where it is unbounded or empty")
    ax.set_ylim(heights[0], heights[-1])
    plots.legend(ax, **plots.BELOW | {"ncols": 1})
    return ax
