"""Pictures of a least-squares fit's regions and intervals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dfconf._quadratic.basis import triangle_of
from dfconf._report import percent, plots
from dfconf._results.least_squares_report import KIND_NAMES, comparison_kinds
from dfconf._typing import FloatArray
from dfconf.ranks import Level
from dfconf.regions.labels import position_of, two_positions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dfconf._results.least_squares import LeastSquaresResults

_GRID = 161


def _window(
    results: LeastSquaresResults, contrasts: FloatArray, level: Level, kind: str
) -> tuple[FloatArray, bool]:
    """The bounds with a margin, and whether an infinite end had to be cut off."""
    fit = results._fit
    center = contrasts @ results._estimate
    bounds = fit.intervals(contrasts, level, kind)
    spread = np.sqrt(fit.joint.residual_square / fit.n) or 1.0
    fallback = np.outer(8 * spread * fit.joint.directions(contrasts)[1], [-1, 1])
    offsets = np.where(np.isinf(bounds), fallback, bounds - center[:, None])
    margin = 0.15 * np.ptp(offsets, axis=1, keepdims=True)
    return center[:, None] + offsets + margin * [-1, 1], bool(np.isinf(bounds).any())


def _mesh(window: FloatArray) -> FloatArray:
    return np.stack(np.meshgrid(*(np.linspace(low, high, _GRID) for low, high in window)), axis=-1)


def region(results: LeastSquaresResults, x: Any, y: Any, level: Level, ax: Axes | None) -> Axes:
    fit, names, word = results._fit, results._names, results._assumption.word
    pair = two_positions(x, y, names)
    contrasts = np.eye(len(names))[pair]
    # Correlated estimates give a thin region, so the grid is laid along its own axes.
    shear = triangle_of((contrasts @ fit.joint.inverse_root).T)
    window, cut = _window(results, np.linalg.solve(shear.T, contrasts), level, "simultaneous")
    grid = _mesh(window) @ shear
    points = grid.reshape(-1, 2)
    if len(names) == 2:
        inside = results.rank(points @ contrasts) <= level.highest_rank
        label = f"SPS region ({word('exact')})"
    else:
        inside = fit.subset_pvalues(contrasts, points) > level.alpha
        label = f"SPS region for this pair ({word('guaranteed')})"

    title = f"{percent(level.confidence)} confidence regions"
    ax = plots.axes(ax, names[pair[0]], names[pair[1]], title)
    cells = inside.reshape(_GRID, _GRID)
    plots.draw_region(ax, grid[..., 0], grid[..., 1], cells, label)
    shadow = ", projected" if len(names) > 2 else ""
    ellipsoids = {f"SPS outer ellipsoid{shadow} ({word('guaranteed')})": fit.outer_ellipsoid(level)}
    for kind in ("chi2", fit.interval_kinds[-1]) if fit.classical else ():
        ellipse = fit.asymptotic_ellipsoid(level, kind, len(pair))
        ellipsoids[f"{KIND_NAMES[kind]} ellipse (approximate)"] = ellipse
    shown = [points[inside], results._estimate[pair][None]]
    for (label, ellipsoid), (color, style, _) in zip(
        ellipsoids.items(), plots.SERIES[1:], strict=False
    ):
        if ellipsoid.is_bounded:
            shown.append(ellipsoid.outline(pair))
            ax.plot(*shown[-1].T, color=color, linestyle=style, label=label)
        else:
            plots.remark(ax, f"{label}: infinite")
    if cut or cells[1:-1, 1:-1].sum() < cells.sum():
        plots.remark(ax, "the region may go on beyond the shading")
    plots.draw_estimate(ax, results._estimate[pair])
    extent = np.vstack(shown)
    low, high = extent.min(axis=0), extent.max(axis=0)
    if (high > low).all():
        ax.set_xlim(low[0] - 0.08 * (high - low)[0], high[0] + 0.08 * (high - low)[0])
        ax.set_ylim(low[1] - 0.08 * (high - low)[1], high[1] + 0.08 * (high - low)[1])
    plots.legend(ax, **plots.BELOW)
    return ax


def ranks(results: LeastSquaresResults, x: Any, y: Any, level: Level, ax: Axes | None) -> Axes:
    names = results._names
    pair = two_positions(x, y, names)
    grid = _mesh(_window(results, np.eye(len(names))[pair], level, "simultaneous")[0])
    inverse = results._fit.joint.inverse_root
    # The shortest step in z that reaches each grid point is the constrained least-squares fit.
    steps = (grid.reshape(-1, 2) - results._estimate[pair]) @ (
        inverse @ np.linalg.pinv(inverse[pair])
    ).T
    values = results.rank(results._estimate + steps).reshape(_GRID, _GRID)
    title = "Ranks" if len(names) == 2 else "Ranks on a slice: other coefficients by least squares"
    ax = plots.axes(ax, names[pair[0]], names[pair[1]], title)
    inside, word = values <= level.highest_rank, results._assumption.word("exact")
    plots.draw_ranks(ax, grid[..., 0], grid[..., 1], values, inside, level, word)
    plots.draw_estimate(ax, results._estimate[pair])
    plots.legend(ax)
    return ax


def intervals(
    results: LeastSquaresResults,
    names: Sequence[str] | None,
    kinds: Sequence[str] | None,
    level: Level,
    ax: Axes | None,
) -> Axes:
    fit = results._fit
    chosen = [names] if isinstance(names, str) else names or results._names
    rows = [position_of(name, results._names) for name in chosen]
    contrasts = np.eye(len(results._names))[rows]
    series = {}
    for kind in (
        [kinds]
        if isinstance(kinds, str)
        else kinds or ("marginal", "simultaneous", *comparison_kinds(fit))
    ):
        bounds = fit.intervals(contrasts, level, kind)
        label = f"{KIND_NAMES[kind]} ({results._assumption.word_for(kind)})"
        series[label] = (results._estimate[rows], bounds)
    ax = plots.axes(ax, "coefficient", "", f"{percent(level.confidence)} confidence intervals")
    plots.draw_forest(ax, [results._names[j] for j in rows], series)
    plots.legend(ax, **plots.BELOW)
    return ax
