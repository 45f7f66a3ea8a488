"""The words and the plot of odds ratios and rate ratios."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dfconf._checks import listing
from dfconf._report import Axes, Table, numbers, plots
from dfconf._typing import FloatArray
from dfconf.discrete.halves import QUASI, SIGN_FLIPS

# Beyond this a float's powers of ten run out, and the axis with them.
_LARGEST_LOG = 250.0
_APPROXIMATIONS = {
    "saddlepoint": "By the double saddlepoint, which approximates the conditional distribution",
    "profile": "By profile likelihood, which is approximate and needs large n",
}
_TOO_FEW = {
    QUASI: "Quasi-likelihood instead takes the variance to be a fixed multiple of the mean.",
    SIGN_FLIPS: "The groups' scores have their signs flipped instead, as in dc.ols.",
}


def ratio_table(
    name: str, ratios: pd.DataFrame, methods: pd.DataFrame, marks: Sequence[str]
) -> Table:
    values, words = ratios.to_numpy()[:, :3], methods[["interval", "guarantee"]].to_numpy()
    rows = [
        [label + mark, *numbers(values[j]), *words[j]]
        for j, (label, mark) in enumerate(zip(ratios.index, marks, strict=True))
    ]
    return Table(rows, ["", name, "[lower", "upper]", "interval", "guarantee"], left=(0, 4, 5))


def method_notes(methods: pd.DataFrame, coverage: str) -> list[str]:
    notes = []
    if (counted := methods.interval == "conditional").any():
        note = "Conditional intervals come from exact conditional inference. "
        if (methods.guarantee[counted] == "guaranteed").all():
            note += f"At any sample size, each covers with probability at least {coverage}. "
        notes.append(note + "Their p-values are twice the smaller tail.")
    for reason, names in methods[~counted].groupby("reason", sort=False).groups.items():
        method = _APPROXIMATIONS[methods.interval[~counted].iloc[0]]
        notes.append(f"{method}: {listing(names, 12)}, because {reason}.")
    if (methods.interval == "profile").any():
        notes.append(
            "As the data are separated, each profile interval is stretched to hold that of the "
            'penalised likelihood. conf_int(kind="conditional") is guaranteed, but may be '
            "unbounded. A model with fewer finely measured columns leaves it more information."
        )
    return notes


def widened_notes(methods: pd.DataFrame, limits: FloatArray, units: str) -> list[str]:
    """How intervals were widened. ``units`` are the rows or groups that are split into halves."""
    notes = [
        f"Half-samples compare the fits on two random halves of the {units}, over many splits. "
        "They are approximate here, as the errors are not symmetric."
    ]
    for method, words in _TOO_FEW.items():
        if len(names := methods.index[methods.interval == method]):
            notes.append(f"Too few {units} for half-samples: {listing(names, 12)}. {words}")
    if (unbounded := np.isinf(limits).any(axis=1)).any():
        notes.append(
            f"Unbounded: {listing(methods.index[unbounded])}. Too few {units} show how far the "
            "estimate varies. Merge rare levels."
        )
    return notes


def end_notes(estimates: pd.Series, limits: FloatArray) -> list[str]:
    """What would surprise a reader about the intervals of finite estimates."""
    notes = []
    if (unbounded := np.isinf(limits).any(axis=1)).any():
        notes.append(
            f"Unbounded: {listing(estimates.index[unbounded])}. The observed outcomes are the "
            "most extreme that are possible in that direction."
        )
    if (outside := (estimates < limits[:, 0]) | (estimates > limits[:, 1])).any():
        notes.append(
            f"The estimate lies outside its interval: {listing(estimates.index[outside])}. "
            "The estimate maximises the whole likelihood, which is biased when there are many "
            "coefficients for the rows. The interval conditions the others away."
        )
    return notes


def draw_ratios(
    ax: Axes, names: Sequence[str], series: Mapping[str, tuple[FloatArray, FloatArray]]
) -> Axes:
    """A forest plot on a log axis, from (estimates, bounds) of log ratios; NaN leaves a row out."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    values = np.concatenate([[0.0], *(np.ravel(part) for pair in series.values() for part in pair)])
    finite = values[np.isfinite(values)].clip(-_LARGEST_LOG, _LARGEST_LOG)
    margin = 0.08 * (np.ptp(finite) or 1.0)
    edges = np.array([finite.min() - margin, finite.max() + margin])
    shown = np.array([~np.isnan(estimates) for estimates, _ in series.values()])
    offsets = 0.6 * ((shown.cumsum(axis=0) - 0.5) / shown.sum(axis=0) - 0.5)
    ax.set_xscale("log")
    for j, (label, (estimates, bounds)) in enumerate(series.items()):
        color, _, marker = plots.SERIES[j % len(plots.SERIES)]
        own = shown[j]
        heights, ends = (np.arange(len(names)) + offsets[j])[own], bounds[own]
        ax.hlines(heights, *np.exp(ends.clip(*edges)).T, color=color, lw=1.6)
        ax.plot(
            np.exp(estimates[own].clip(*edges)), heights, marker, color=color, ms=5, label=label
        )
        for side, arrow in enumerate("<>"):
            endless = heights[np.isinf(ends[:, side])]
            ax.plot(np.full(len(endless), np.exp(edges[side])), endless, arrow, color=color, ms=6)
    if np.isinf(values).any():
        plots.remark(ax, "arrows mark ends at 0 or infinity")
    ax.set_xlim(*np.exp(edges + margin / 3 * np.array([-1, 1])))
    plain = FuncFormatter(lambda value, _: f"{value:g}")
    if np.ptp(edges) < np.log(2000):
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(plain)
    ax.xaxis.set_minor_formatter(plain if np.ptp(edges) < np.log(3) else NullFormatter())
    ax.axvline(1, color="0.75", lw=0.8, zorder=0)
    ax.set_yticks(range(len(names)), [plots.literal(name) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    return plots.legend(ax, **plots.BELOW)
