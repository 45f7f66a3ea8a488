"""Pictures of a region that is known only through its ranks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dfconf._report import percent, plots
from dfconf._typing import FloatArray, IntArray
from dfconf.regions.labels import two_positions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dfconf._results.searched import SearchedResults

_OPERATIONS = 4e10


def _rank_map(
    results: SearchedResults, pair: list[int], alpha: float | None
) -> tuple[FloatArray, FloatArray, IntArray]:
    """A grid around the region, on the plane through it that is longest along the pair."""
    search = results._search(alpha)
    center = search.origin[pair][:, None]
    widths = np.linalg.norm(search.root[pair], axis=1, keepdims=True)
    bounds = search.bounds()[pair] - center
    offsets = np.where(np.isfinite(bounds), bounds, 4 * widths * [-1, 1])
    offsets = np.clip(offsets, -8 * widths, 8 * widths)
    margin = 0.15 * np.maximum(np.ptp(offsets, axis=1, keepdims=True), widths)
    size = int(np.clip(np.sqrt(_OPERATIONS / results._test.cost), 41, 141))
    window = center + offsets + margin * [-1, 1]
    x, y = np.meshgrid(*(np.linspace(low, high, size) for low, high in window))
    steps = np.column_stack([x.ravel(), y.ravel()]) - center.T
    candidates = search.origin + steps @ (search.root @ np.linalg.pinv(search.root[pair])).T
    return x, y, results._explored_ranks(candidates).reshape(size, size)


def region(results: SearchedResults, x: Any, y: Any, alpha: float | None, ax: Axes | None) -> Axes:
    names, level = results._names, results._level(alpha)
    pair = two_positions(x, y, names)
    across, up, ranks = _rank_map(results, pair, alpha)
    inside = results._accepts(ranks, alpha)
    title = f"{percent(level.confidence)} confidence regions"
    ax = plots.axes(ax, names[pair[0]], names[pair[1]], title)
    sliced = len(names) > 2
    plots.draw_region(
        ax, across, up, inside, "a slice of the " * sliced + f"{results._premise.kind} region"
    )
    if sliced:
        first, second = results._search(alpha).members[:, pair].T
        ax.scatter(first, second, s=2, color=plots.BLUE, lw=0, label="members found, projected")
    ellipse = results._wald_ellipsoid(level, 2)
    extent = np.array([[across.min(), up.min()], [across.max(), up.max()]])
    if ellipse.is_bounded:
        outline = ellipse.outline(pair)
        ax.plot(*outline.T, color="black", linestyle="--", label="Wald ellipse (approximate)")
        extent = np.vstack([extent, outline])
    if inside[1:-1, 1:-1].sum() < inside.sum():
        plots.remark(ax, "the region goes on beyond the shading")
    plots.draw_estimate(ax, results._estimate[pair])
    ax.set_xlim(extent[:, 0].min(), extent[:, 0].max())
    ax.set_ylim(extent[:, 1].min(), extent[:, 1].max())
    plots.legend(ax, **plots.BELOW)
    return ax


def ranks(results: SearchedResults, x: Any, y: Any, alpha: float | None, ax: Axes | None) -> Axes:
    names = results._names
    pair = two_positions(x, y, names)
    across, up, values = _rank_map(results, pair, alpha)
    title = "Ranks" if len(names) == 2 else "Ranks on a slice through the region"
    ax = plots.axes(ax, names[pair[0]], names[pair[1]], title)
    inside = results._accepts(values, alpha)
    plots.draw_ranks(ax, across, up, values, inside, results._level(alpha), results._premise.kind)
    plots.draw_estimate(ax, results._estimate[pair])
    plots.legend(ax, **plots.BELOW)
    return ax
