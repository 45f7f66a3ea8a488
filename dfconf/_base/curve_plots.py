"""The start of every plot along one predictor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from dfconf._formula import Design
from dfconf._report import plots
from dfconf._typing import BoolArray, FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 3


def sweep_axes(
    design: Design,
    x: str | None,
    at: Mapping[str, Any] | None,
    predict: Callable[[pd.DataFrame], pd.Series] | None,
    ax: Axes | None,
    *,
    rows: BoolArray | slice = slice(None),
    setting: Mapping[str, Any] | None = None,
) -> tuple[Axes, pd.DataFrame]:
    """Labelled axes with the data on them, and new data whose first column runs along ``x``.

    Other columns are held fixed. With ``predict``, the points are moved to those values too.
    """
    grid = design.sweep(x, at)
    data, heights, along = design.data[rows], design.observed[rows], grid.columns[0]
    held = {name: grid[name].iloc[0] for name in grid.columns[1:]}
    moved = {name: value for name, value in held.items() if data[name].ne(value).any()}
    named = moved if len(moved) <= _MOST_NAMED else at or {}
    shown = [
        f"{name} = {value:.4g}" if pd.api.types.is_float(value) else f"{name} = {value}"
        for name, value in {**named, **(setting or {})}.items()
    ]
    if len(named) < len(moved):
        shown.append("typical values of the other columns")
    ax = plots.axes(ax, along, design.response, "At " + ", ".join(shown) if shown else "")
    label = "data"
    if moved and predict:
        heights = heights + predict(data.assign(**moved)).to_numpy() - predict(data).to_numpy()
        label = "adjusted data"
    plots.draw_points(ax, data[along].to_numpy(), heights, label)
    return ax, grid


def draw_estimate(ax: Axes, grid: pd.DataFrame, heights: pd.Series, color: str) -> FloatArray:
    """Draw the fitted curve, and return where the grid lies on the axis."""
    ax.plot(along := grid.iloc[:, 0].to_numpy(), heights, color=color, lw=2, label="estimate")
    return along
