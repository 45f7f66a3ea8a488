"""The words of the summary of `ols` and `rlm`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dfconf._blocks import fewest_blocks
from dfconf._checks import listing
from dfconf._guarantee import Guarantee
from dfconf._report import Table
from dfconf._results.kinds import IntervalKind
from dfconf._results.least_squares_report import FEW_TREATED
from dfconf._typing import FloatArray
from dfconf.ranks import Level

TITLES = {
    None: "OLS Regression Results, with Finite-Sample Intervals",
    "huber": "Huber Regression Results, with Finite-Sample Intervals",
    "lad": "Median Regression Results, with Finite-Sample Intervals",
}
REGION = (
    "The joint region is that of Sign-Perturbed Sums. Volumes are relative to the chi-squared "
    "ellipsoid, and the robust radius is on the Wald scale."
)


def method_name(count: int | None) -> str:
    return "halves" if count is None else f"{count} block{'s' * (count != 1)}"


def with_methods(table: Table, counts: Sequence[int | None]) -> Table:
    rows = [[*row, "halves" if k is None else k] for row, k in zip(table.rows, counts, strict=True)]
    groups = [[*group, ("", 1)] for group in table.groups]
    return replace(table, rows=rows, header=[*table.header, "blocks"], groups=groups)


def notes(claim: Guarantee, counts: Sequence[int | None], usual: IntervalKind) -> list[str]:
    method = "They come from changing the signs of whole blocks of the data"
    if None in counts:
        method += ', or where it says "halves", from the estimates on random halves'
    return [
        f"The finite-sample intervals are {claim} No particular distribution is assumed.",
        f"{method}. The regressors alone decide that. {usual.name} needs {usual.needs}.",
    ]


def infinite_ends(
    names: Sequence[str],
    limits: FloatArray,
    counts: Sequence[int | None],
    level: Level,
    units: str,
    crossing: bool,
) -> list[str]:
    """Why some intervals are infinite, and what would help."""
    endless = np.asarray(np.isinf(limits).any(axis=1))
    if not endless.any():
        return []
    note = (
        f"Unbounded at this level: {listing(np.array(names)[endless])}. A bound needs "
        f"{fewest_blocks(level.alpha)} separate sets of {units} that can each estimate the "
        f"coefficient{' and the effects' * crossing}"
    )
    found = [
        count for count, lost in zip(counts, endless, strict=True) if lost and count is not None
    ]
    note += f", and there are at most {max(found)}." if len(found) == endless.sum() else "."
    note += f" Merge rare levels, drop terms, add {units} or raise alpha."
    return [
        note
        + FEW_TREATED * (units != "rows")
        + " The finite intervals stand." * (not endless.all())
    ]
