"""Pictures of a region over two parameters, from grids."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dfconf._report import plots
from dfconf._report.plots import Axes
from dfconf._typing import BoolArray, FloatArray, IntArray


class RegionMap(NamedTuple):
    """A grid of points, those ``inside``, labelled outlines (None if infinite), and members."""

    grid: FloatArray
    inside: BoolArray
    label: str
    outlines: dict[str, FloatArray | None]
    cut: bool = False
    members: FloatArray | None = None


def mesh(window: FloatArray, size: int) -> FloatArray:
    """Points between a (lower, upper) row for each axis, with the shape (size, size, 2)."""
    return np.stack(np.meshgrid(*(np.linspace(low, high, size) for low, high in window)), axis=-1)


def draw_region(ax: Axes, region: RegionMap, estimate: FloatArray) -> Axes:
    (x, y), inside = np.moveaxis(region.grid, -1, 0), region.inside
    if inside.any():
        ax.contourf(x, y, inside * 1.0, levels=[0.5, 1.5], colors=[plots.FILL], zorder=0)
    _draw_edge(ax, x, y, inside, plots.BLUE)
    ax.fill([], [], facecolor=plots.FILL, edgecolor=plots.BLUE, label=region.label)
    if region.members is not None:
        ax.scatter(
            region.members[:, 0],
            region.members[:, 1],
            s=2,
            color=plots.BLUE,
            lw=0,
            label="members found, projected",
        )
    shown = [region.grid[inside], estimate[None]]
    for (label, outline), (color, style, _) in zip(
        region.outlines.items(), plots.SERIES[1:], strict=False
    ):
        if outline is None:
            plots.remark(ax, f"{label}: infinite")
        else:
            shown.append(outline)
            ax.plot(*outline.T, color=color, linestyle=style, label=label)
    if region.cut or inside[1:-1, 1:-1].sum() < inside.sum():
        plots.remark(ax, "the region may go on beyond the shading")
    low, high = np.vstack(shown).min(axis=0), np.vstack(shown).max(axis=0)
    if (high > low).all():
        across, up = np.column_stack([low - 0.08 * (high - low), high + 0.08 * (high - low)])
        ax.set(xlim=across, ylim=up)
    return _finished(ax, estimate)


def draw_ranks(
    ax: Axes,
    grid: FloatArray,
    ranks: IntArray,
    m: int,
    inside: BoolArray,
    edge: str,
    estimate: FloatArray,
) -> Axes:
    x, y = np.moveaxis(grid, -1, 0)
    colors = ax.pcolormesh(
        x, y, ranks, cmap=plots.RANK_COLORS, vmin=1, vmax=m, shading="nearest", rasterized=True
    )
    ax.figure.colorbar(colors, ax=ax, label=f"rank among {m} (high rejects)")
    _draw_edge(ax, x, y, inside, "black")
    ax.plot([], [], color="black", label=edge)
    return _finished(ax, estimate)


def _draw_edge(ax: Axes, x: FloatArray, y: FloatArray, inside: BoolArray, color: str) -> None:
    if inside.any() and not inside.all():
        ax.contour(x, y, inside * 1.0, levels=[0.5], colors=[color], linewidths=1.2)


def _finished(ax: Axes, estimate: FloatArray) -> Axes:
    ax.plot(*estimate, "P", color="black", markeredgecolor="white", markersize=9, label="estimate")
    plots.legend(ax, **plots.BELOW)
    return ax
