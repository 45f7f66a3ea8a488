"""Pictures of probability curves along one predictor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfconf._report import percent, plots
from dfconf._results.sweep import sweep_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dfconf.binary.results import ClassificationResults


def _start(
    results: ClassificationResults, x: str | None, at: Mapping[str, Any] | None, ax: Axes | None
) -> tuple[Axes, pd.DataFrame]:
    ax, grid = sweep_axes(results._design, x, at, None, ax)
    ax.set_ylabel(plots.literal(f"P({results._design.response} = {results.classes[1]})"))
    ax.plot(grid.iloc[:, 0], results.predict(grid), color=plots.ORANGE, lw=2, label="estimate")
    return ax, grid


def band(
    results: ClassificationResults,
    x: str | None,
    at: Mapping[str, Any] | None,
    alpha: float | None,
    ax: Axes | None,
) -> Axes:
    ax, grid = _start(results, x, at, ax)
    confidence = percent(results._level(alpha).confidence)
    label = f"{confidence} band ({results.guarantee.kind}: searched from inside)"
    plots.draw_band(ax, grid.iloc[:, 0].to_numpy(), results.band(grid, alpha).to_numpy(), label)
    plots.legend(ax, **plots.BELOW)
    return ax


def candidates(
    results: ClassificationResults,
    x: str | None,
    count: int,
    at: Mapping[str, Any] | None,
    alpha: float | None,
    ax: Axes | None,
) -> Axes:
    ax, grid = _start(results, x, at, ax)
    steps = results._settings.draws.normals(0, count, len(results._names))
    thetas = results._estimate + 1.4 * steps @ results._spread.root.T
    rows = results._design.encode(grid)
    curves = rows.spread(results._options.family.probabilities(rows.exog, thetas, False).T).T
    ranks = results._explored_ranks(thetas)
    inside, level = results._accepts(ranks, alpha), results._level(alpha)
    plots.draw_curves(
        ax,
        grid.iloc[:, 0].to_numpy(),
        np.asarray(curves),
        ranks,
        inside,
        level,
        results._premise.kind,
    )
    plots.legend(ax, **plots.BELOW)
    return ax
