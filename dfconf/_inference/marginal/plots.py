"""The pictures of marginal means and of their comparisons."""

from __future__ import annotations

import numpy as np
import pandas as pd

from dfconf._guarantee import weakest
from dfconf._inference.marginal.contrasts import NOT_ESTIMABLE
from dfconf._report import Axes, percent, plots
from dfconf.exceptions import InputError


def plot_means(table: pd.DataFrame, response: str, confidence: float, ax: Axes | None) -> Axes:
    """The last level of the index runs along the axis. Each value of the others gets a line."""
    index, title = table.index, _title(table, confidence, "each by itself")
    ax = plots.axes(ax, index.names[-1], f"mean of {response}", title)
    levels = index.get_level_values(-1).unique()
    values = table[["estimate", "lower", "upper"]].to_numpy().reshape(-1, len(levels), 3)
    finite = values[np.isfinite(values)]
    margin = 0.08 * (np.ptp(finite) or 1.0)
    edges = finite.min() - margin, finite.max() + margin
    for j, line in enumerate(values):
        color, style, marker = plots.SERIES[j % len(plots.SERIES)]
        along = np.arange(len(levels)) + 0.3 * ((j + 0.5) / len(values) - 0.5)
        ax.vlines(along, *np.clip(line[:, 1:], *edges).T, color=color, lw=1.6)
        label = _within(index, j * len(levels))
        ax.plot(along, line[:, 0], color=color, marker=marker, lw=0.9, ls=style if label else "",
                label=plots.literal(label))  # fmt: skip
    if np.isinf(values).any():
        plots.remark(ax, "a bar that meets the edge is unbounded")
    if np.isnan(values).any():
        plots.remark(ax, f"a missing point is {NOT_ESTIMABLE}")
    ax.set_xticks(range(len(levels)), [plots.literal(level) for level in levels])
    ax.set_xlim(-0.5, len(levels) - 0.5)
    ax.set_ylim(*edges)
    return plots.legend(ax, **plots.BELOW) if ax.get_legend_handles_labels()[0] else ax


def plot_pairwise(table: pd.DataFrame, response: str, confidence: float, ax: Axes | None) -> Axes:
    """A line for each comparison."""
    ax = plots.axes(ax, f"difference in {response}", "", _title(table, confidence, "all at once"))
    names = [
        ": ".join(filter(None, [_within(table.index, j), pair]))
        + (f" ({NOT_ESTIMABLE})" if np.isnan(table.estimate.iloc[j]) else "")
        for j, pair in enumerate(table.index.get_level_values(-1))
    ]
    limits = table[["lower", "upper"]].to_numpy()
    plots.draw_forest(ax, names, {"estimate": (table.estimate.to_numpy(), limits)})
    # A difference is read against zero.
    low, high = ax.get_xlim()
    ax.set_xlim(min(low, -0.03 * high), max(high, -0.03 * low))
    return plots.legend(ax, **plots.BELOW) if np.isinf(limits).any() else ax


def _title(table: pd.DataFrame, confidence: float, scope: str) -> str:
    if not table.attrs["kinds"]:
        raise InputError(f"There is nothing to plot: every row is {NOT_ESTIMABLE}.")
    return f"{percent(confidence)} intervals, {scope} ({weakest(table.attrs['kinds'].values())})"


def _within(index: pd.Index, row: int) -> str:
    names = index.names[:-1]
    return ", ".join(f"{name} = {index[row][j]}" for j, name in enumerate(names))
