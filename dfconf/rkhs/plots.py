"""Pictures of a kernel regression along one predictor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dfconf._report import percent, plots
from dfconf._results.sweep import sweep_axes
from dfconf.ranks import Level

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dfconf.rkhs.results import KernelResults


def band(
    results: KernelResults,
    x: str | None,
    bound: float | None,
    at: Mapping[str, Any] | None,
    alpha: float | None,
    ax: Axes | None,
) -> Axes:
    limits = results.band(results._design.sweep(x, at), alpha, norm_bound=bound).to_numpy()
    ax, grid = sweep_axes(results._design, x, at, results.predict, ax)
    along = grid.iloc[:, 0].to_numpy()
    ax.plot(along, results.predict(grid), color=plots.BLUE, label="estimate")
    if np.isneginf(limits[:, 0]).any():
        plots.remark(ax, "no band: nothing bounds the intercept")
    elif np.isinf(limits).any():
        plots.remark(ax, f"no band: the data reject a norm of at most {bound:.4g}")
    else:
        confidence = percent(results._level(alpha).confidence)
        space = f" in the rank-{results._gram.rank} space" * results._gram.truncated
        kind = results._premise.implies("guaranteed").kind
        label = f"{confidence} simultaneous band ({kind} if the norm{space} is ≤ {bound:.4g})"
        plots.draw_band(ax, along, limits, label)
    plots.legend(ax, **plots.BELOW)
    return ax


def candidates(
    results: KernelResults,
    x: str | None,
    count: int,
    at: Mapping[str, Any] | None,
    level: Level,
    ax: Axes | None,
) -> Axes:
    design, gram = results._design, results._gram
    ax, grid = sweep_axes(design, x, at, results.predict, ax)
    # Smoothed noise of growing size takes the curves from well inside the set to outside it.
    noise = results._settings.draws.normals(0, count, design.nobs)
    noise *= np.linspace(0.3, 2.5, count)[:, None] * (results.resid.std() or 1.0)
    coef = results._estimate + gram.smooth(
        noise, 0.2 * np.square(gram.singular).sum() / len(noise.T)
    )
    rows = design.encode(grid)
    curves = rows.spread(results.intercept + gram.predict(design.inputs(rows.exog), coef.T))
    along = grid.iloc[:, 0].to_numpy()
    ranks = results.rank(coef, intercept=results.intercept)
    plots.draw_curves(
        ax, along, curves.T, ranks, ranks <= level.highest_rank, level, results._premise.kind
    )
    ax.plot(along, results.predict(grid), color=plots.ORANGE, lw=2, label="estimate")
    plots.legend(ax, **plots.BELOW)
    return ax
