"""The look that all plots share, and the plots that several families draw.

Series differ in line style or marker as well as in colour, so they survive printing in grey.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dfconf._guarantee import percent
from dfconf._report.cells import plain
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Level

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    # matplotlib is slow to import, and only annotations need the name.
    Axes = Any

# From Okabe and Ito's palette for colour-blind readers.
BLUE, ORANGE, GREEN, PURPLE, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#555555"
FILL = "#B3D5E8"
# The gap is in font sizes, so that the axis label fits under short axes too.
BELOW: dict[str, Any] = {
    "loc": "upper center",
    "bbox_to_anchor": (0.5, 0),
    "borderaxespad": 4.8,
    "ncols": 2,
}
RANK_COLORS = "cividis"
SERIES = (
    (BLUE, "-", "o"),
    ("black", "--", "s"),
    (GREEN, "-.", "^"),
    (ORANGE, ":", "D"),
    (PURPLE, (0, (5, 1, 1, 1, 1, 1)), "v"),
    (GREY, (0, (8, 3)), "P"),
)


def literal(text: object) -> str:
    """A label that matplotlib neither typesets as mathematics nor hides from a legend."""
    escaped = plain(text).replace("$", r"\$")
    return " " + escaped if escaped.startswith("_") else escaped


def axes(ax: Axes | None, xlabel: object = "", ylabel: object = "", title: object = "") -> Axes:
    """``ax`` or new axes, labelled."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(7, 4.8), layout="constrained")
    ax.set_xlabel(literal(xlabel))
    ax.set_ylabel(literal(ylabel))
    ax.set_title(literal(title), fontsize="medium")
    return ax


def legend(ax: Axes, **options: Any) -> Axes:
    ax.legend(fontsize="small", framealpha=0.9, **options)
    return ax


def remark(ax: Axes, text: str) -> None:
    """A line in the legend that has no symbol."""
    ax.plot([], [], " ", label=text)


def draw_points(ax: Axes, x: FloatArray, y: FloatArray, label: str = "data") -> None:
    size = 14 if len(x) < 1000 else 3
    ax.scatter(x, y, s=size, color=GREY, alpha=0.6, lw=0, label=label, rasterized=len(x) > 5000)


def draw_band(ax: Axes, x: FloatArray, limits: FloatArray, label: str, color: str = FILL) -> None:
    """Shade between (lower, upper) rows, after the rest is drawn. Infinite ends reach the edge."""
    finite = np.isfinite(limits)
    ax.update_datalim(np.column_stack([np.repeat(x, 2)[finite.ravel()], limits[finite]]))
    ax.autoscale_view()
    if np.isinf(limits).any():
        label += ",\nunbounded where it meets the edge"
        limits = np.clip(limits, *ax.set_ylim(ax.get_ylim()))
    lower, upper = limits.T
    ax.fill_between(x, lower, upper, where=(lower <= upper).tolist(), color=color, lw=0,
                    label=label, zorder=0)  # fmt: skip


def draw_forest(
    ax: Axes, names: Sequence[str], intervals: Mapping[str, tuple[FloatArray, FloatArray]]
) -> None:
    """One line per coefficient and kind, from (estimates, bounds). Arrows mark infinite ends."""
    values = np.concatenate([np.ravel(part) for pair in intervals.values() for part in pair])
    finite = values[np.isfinite(values)]
    margin = 0.08 * (np.ptp(finite) or abs(finite[0]) or 1.0)
    edges = (finite.min() - margin, finite.max() + margin)
    for j, (label, (estimates, bounds)) in enumerate(intervals.items()):
        color, _, marker = SERIES[j % len(SERIES)]
        heights = np.arange(len(names)) + 0.7 * ((j + 0.5) / len(intervals) - 0.5)
        ax.hlines(heights, *np.clip(bounds, *edges).T, color=color, lw=1.6)
        ax.plot(estimates, heights, linestyle="", marker=marker, color=color, ms=5, label=label)
        for side, arrow in enumerate("<>"):
            endless = heights[np.isinf(bounds[:, side])]
            ax.plot(np.full(len(endless), edges[side]), endless, arrow, color=color, ms=6)
    if np.isinf(values).any():
        remark(ax, "arrows mark infinite ends")
    ax.set_xlim(edges[0] - margin / 3, edges[1] + margin / 3)
    ax.axvline(0, color="0.75", lw=0.8, zorder=0)
    ax.set_yticks(range(len(names)), [literal(name) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)


def draw_curves(
    ax: Axes,
    x: FloatArray,
    curves: FloatArray,
    ranks: IntArray,
    inside: Any,
    level: Level,
    kind: str,
) -> Axes:
    """Sampled candidates, coloured by rank. Those outside the region are dotted."""
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection
    from matplotlib.colors import ListedColormap

    order = np.argsort(-ranks, kind="stable")
    lines = LineCollection(
        [np.column_stack([x, curve]) for curve in curves[order]],
        linestyles=["-" if member else ":" for member in inside[order]],
        linewidths=0.9,
        # The palest end of the scale would vanish on white.
        cmap=ListedColormap(colormaps[RANK_COLORS](np.linspace(0, 0.85, 200))),
        zorder=0,
    )
    lines.set_array(ranks[order])
    lines.set_clim(1, level.m)
    ax.add_collection(lines)
    ax.autoscale_view()
    ax.figure.colorbar(lines, ax=ax, label=f"rank among {level.m} (high rejects)")
    ax.plot(
        [], [], color=GREY, lw=0.9, label=f"samples in the {percent(level.confidence)} set ({kind})"
    )
    ax.plot([], [], color=GREY, lw=0.9, ls=":", label="samples outside it")
    remark(ax, "samples are not a confidence band")
    return legend(ax, **BELOW)
