"""The words and the picture of a fit with instruments."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from dfconf._checks import listing
from dfconf._inference.sps import Piece, fewest_units
from dfconf._report import Axes, Table, number, plots, pvalue
from dfconf._typing import FloatArray
from dfconf.ranks import Level

METHOD = (
    "They come from the Anderson-Rubin test by sign flips, so they hold however weak the "
    "instruments are. Nothing is assumed of the first stage."
)
PROJECTED = (
    "Those of {} allow for every value of {} that the data do not reject, so they are conservative."
)


def first_stage_table(frame: pd.DataFrame) -> Table:
    rows = [
        [name, number(share, 3), number(plain), number(robust), pvalue(chance)]
        for name, share, plain, robust, chance in frame.itertuples()
    ]
    return Table(rows, ["First stage (approximate)", "partial R²", "F", "robust F", "p-value"])


def shapes(
    sets: Mapping[str, Sequence[Piece]],
    few: Sequence[str],
    endogenous: Sequence[str],
    level: Level,
    units: str,
) -> list[str]:
    """What it means that a set is empty, unbounded or in pieces."""
    endless = [name for name, pieces in sets.items() if np.isinf(pieces).any() and name not in few]
    weak = [name for name in endless if name in endogenous]
    others = [name for name in endless if name not in endogenous]
    apart = [name for name, pieces in sets.items() if len(pieces) > 1]
    notes = {
        f"Unbounded: {listing(few)}. A bound needs at least {fewest_units(level.alpha)} "
        f"{units} in which the instruments vary beside the controls. Drop controls, add {units} or "
        "raise alpha. If an instrument was randomised, dfconf.experiment can test its effect.": few,
        f"Unbounded: {listing(weak)}. The data cannot rule out that the instruments have no effect "
        f"on it, or too few {units} carry that effect; then no value, however large, can be "
        "rejected. The 2SLS intervals are not to be trusted. Only more data or a stronger "
        "instrument helps.": weak,
        f"Unbounded: {listing(others)}. A control needs stronger instruments than an endogenous "
        f"regressor does, and enough {units} in which it varies.": others,
        f"In pieces: {listing(apart)}. The table of coefficients shows its ends, but the values "
        "between the pieces are rejected. See confidence_set().": apart,
    }
    return [note for note, names in notes.items() if names]


def draw_pvalues(
    ax: Axes,
    curves: Mapping[str, Callable[[FloatArray], FloatArray]],
    pieces: Sequence[Piece],
    usual: FloatArray,
    level: Level,
) -> Axes:
    ends = np.array([*np.ravel(pieces), *usual])
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    margin = (high - low or 1.0) * (1.5 if np.isinf(ends).any() else 0.35)
    grid = np.linspace(low - margin, high + margin, 601)
    for (label, curve), (color, style, _) in zip(curves.items(), plots.SERIES, strict=False):
        ax.plot(grid, curve(grid), color=color, ls=style, lw=1.5, label=label)
    label = "the finite-sample set"
    if np.isinf(ends).any():
        label += ", unbounded at the edge"
    for j, (start, stop) in enumerate(np.clip(pieces, grid[0], grid[-1])):
        ax.axvspan(start, stop, color=plots.FILL, lw=0, zorder=0, label=None if j else label)
    ax.axhline(level.alpha, color=plots.GREY, lw=0.8, label=f"alpha = {level.alpha:g}")
    ax.set(xlim=(grid[0], grid[-1]), ylim=(0, 1.02))
    return plots.legend(ax, **plots.BELOW)
