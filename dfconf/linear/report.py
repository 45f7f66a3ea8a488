"""The words of the summary of `ols` and `rlm`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dfconf._checks import listing
from dfconf._guarantee import Guarantee
from dfconf._inference.kinds import IntervalKind
from dfconf._inference.regions.least_squares_report import FEW_TREATED, SIZES
from dfconf._inference.sps import fewest_units
from dfconf._report import Table
from dfconf._typing import FloatArray
from dfconf.linear.bounds import MarginalBounds
from dfconf.linear.fits import IntervalMethod
from dfconf.linear.options import LinearOptions
from dfconf.ranks import Level

REGION = f"The joint region is that of Sign-Perturbed Sums. {SIZES}"
_METHODS = {
    "focused": '"focused" is Sign-Perturbed Sums, focused on that coefficient',
    "halves": '"halves" compares the estimates from random halves of the data',
    "blocks": '"blocks" flips the signs of the estimates from that many separate blocks',
    "runs": '"runs" compares the estimates from halves of that many consecutive runs of rows',
    "simultaneous": '"simultaneous" projects the joint region',
    "permutations": '"permutations" shuffles the residuals',
}


def with_methods(table: Table, tests: Sequence[IntervalMethod]) -> Table:
    """The table of coefficients, with each one's method; and its assumption, where those differ."""
    cells = [[test.name] for test in tests]
    if len({test.errors for test in tests}) > 1:
        cells = [[test.name, test.errors] for test in tests]
    header = ["method", "errors"][: len(cells[0])]
    rows = [[*row, *own] for row, own in zip(table.rows, cells, strict=True)]
    groups = [[*group, ("", len(header))] for group in table.groups]
    return replace(table, rows=rows, header=[*table.header, *header], groups=groups)


def notes(
    claim: Guarantee, tests: Sequence[IntervalMethod], usual: Sequence[IntervalKind]
) -> list[str]:
    used = [text for key, text in _METHODS.items() if any(key in test.name for test in tests)]
    name = MarginalBounds.kind.name_under(claim).lower()
    return [
        # Any doubts have notes of their own.
        f"The {name} intervals are {replace(claim, doubts=())}",
        f"Methods: {'; '.join(used)}.",
        *(f"{kind.name} needs {kind.needs}." for kind in usual),
    ]


def infinite_ends(
    names: Sequence[str], limits: FloatArray, level: Level, options: LinearOptions, in_runs: bool
) -> list[str]:
    """Why some intervals are infinite, and what would help."""
    endless = np.asarray(np.isinf(limits).any(axis=1))
    if not endless.any():
        return []
    note = f"Unbounded at this level: {listing(np.array(names)[endless])}. "
    units = options.units
    if in_runs:
        note += (
            f"Dependent rows count in runs, and a bound needs {fewest_units(level.alpha) + 1} runs "
            "on each side of a change. A step or a rare level that lies in fewer cannot be told "
            "from a slow swing of the errors."
        )
    elif options.noise == "exchangeable":
        note += (
            "Permutations cannot bound a shift that all rows share, such as the intercept, and "
            "need about four rows at each level."
        )
    else:
        note += (
            f"A bound needs at least {fewest_units(level.alpha)} {units} that carry information "
            "on the coefficient, and more beside other terms. Merge rare levels, drop terms, add "
            f"{units} or raise alpha."
        )
    if units != "rows":
        note += FEW_TREATED
    if not endless.all():
        note += " The other intervals are still valid."
    return [note]
