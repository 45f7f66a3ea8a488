"""The words and the picture of an experiment's results."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from dfconf._checks import listing
from dfconf._report import Axes, percent, plots
from dfconf._typing import BoolArray, FloatArray
from dfconf.causal.experiment.assignments import Assignments
from dfconf.causal.experiment.layout import Layout

CONFOUNDING = (
    "The chance of treatment differs between strata or periods that the formula does not adjust "
    "for; or it has no intercept, or no term for a covariate in an interaction. The test holds, "
    "but the estimate is biased and the interval needlessly wide. Add what is missing, as in "
    "y ~ treated | unit + period or y ~ treated * x."
)
AVERAGE = (
    "If the effect varies between units, an interval is approximate, for the average effect: the "
    "statistic is studentised."
)
NO_AVERAGE = (
    "If the effect varies between units, or the treated units vary more than the others, an "
    "interval can be too short: the statistic is not studentised, which needs two units in each "
    "arm."
)
MOST_NAMED = 60


def estimated_effects(names: Sequence[str]) -> str:
    """Why some coefficients have no exact test."""
    return (
        f"The interval and p-value of {listing(names)} are approximate: the test uses estimates of "
        "the other effects in place of their true values."
    )


def unequal_chances(layout: Layout) -> list[str]:
    """What the estimate averages, if the strata differ in their chances of treatment."""
    if not layout.chances_differ:
        return []
    start = "The chances of treatment differ between strata"
    if layout.inverse_chances is None:
        return [f"{start}. The estimate is that of least squares, not the average effect."]
    note = f"{start}, so each is adjusted for and weighted by its size, to give the average effect."
    if single := int((~layout.inverse_chances.any(axis=0)).sum()):
        note += f" The {single} with a single arm are not part of that average."
    return [note]


def out_of_reach(m: int, highest: float) -> str:
    """Why the interval is infinite, and which level gives a finite one."""
    start = f"The interval is infinite: {m:,} assignments cannot reach the level asked for."
    if not highest:
        return f"{start} No level can: all of them tie."
    fewest = round((1 - highest) * m)
    return (
        f"{start} The highest level that can be reached is {percent(highest)}: pass "
        f"alpha={fewest}/{m}. The p-value holds, and cannot be below {fewest / m:.3g}."
    )


def count_in_words(assignments: Assignments) -> str:
    if math.isfinite(assignments.count):
        return f"{assignments.count:,}"
    power, rest = divmod(assignments.log_count / math.log(10), 1)
    return f"{10**rest:.1f}e{power:.0f}"


def draw_assignments(
    ax: Axes,
    values: FloatArray,
    extreme: BoolArray,
    observed: float,
    names: Sequence[str] | None,
) -> None:
    """A line for each named unit, or else a histogram."""
    rows, colors = [~extreme, extreme], [plots.FILL, plots.BLUE]
    labels = ["nearer to zero", "at least as far from zero"]
    if names is not None:
        heights = np.argsort(np.argsort(values, kind="stable"))
        ax.hlines(heights, 0, values, color="0.8", lw=1, zorder=0)
        ax.set_yticks(heights, [plots.literal(name) for name in names], fontsize="x-small")
        for some, color, marker, label in zip(rows, colors, "os", labels, strict=True):
            ax.plot(values[some], heights[some], marker, color=color, mec=plots.BLUE, label=label)
    else:
        reach = 1.02 * np.abs(values).max() or 1.0
        width = reach / min(2 + math.sqrt(len(values)) / 2, 25)
        # The observed size is an edge, so that each bin has one colour.
        if abs(observed) > width / 2:
            width = abs(observed) / round(abs(observed) / width)
        centres = width * np.copysign(np.floor(np.abs(values) / width + 1e-6) + 0.5, values)
        half = math.ceil(reach / width)
        edges = (width * np.arange(-half, half + 1)).tolist()
        ax.hist([centres[some] for some in rows], edges, stacked=True, color=colors, label=labels)
    ax.axvline(observed, color=plots.ORANGE, lw=1.8, label="observed")
    ax.axvline(-observed, color=plots.ORANGE, lw=1, ls=":")
