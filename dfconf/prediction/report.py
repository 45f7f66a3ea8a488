"""The summary of conformal results, and the explanation of infinite ends."""

from __future__ import annotations

from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from dfconf._checks import check_size, listing
from dfconf._report import Summary, Table, facts_table, number, numbers, percent
from dfconf._typing import FloatArray, IntArray
from dfconf.possibility.calibration import conformal_quantile, rows_needed, shortage_note
from dfconf.prediction.classical import Classical
from dfconf.prediction.guarantee import NAMES
from dfconf.prediction.scores import DEFAULT_QUANTILES

if TYPE_CHECKING:
    from dfconf.prediction.results import ConformalResults

_SAMPLED_ROWS = 200
_TYPICAL_ROWS = 5
_GROUPS_SHOWN = 20
_MAX_NEW_ROWS = 1000


def infinite_ends(
    results: ConformalResults, limits: FloatArray, codes: IntArray, alpha: Fraction
) -> str:
    """Why some of these intervals are unbounded or empty; nothing if none is."""
    if not np.isinf(limits).any():
        return ""
    groups, notes = results._groups, []
    sizes = np.array([len(members) for members in groups.members])
    short = (codes >= 0) & (sizes[codes] < rows_needed(alpha))
    if short.any():
        lacking = np.unique(codes[short])
        rows = "calibration rows" if results.method == "split" else "rows"
        note = shortage_note(int(sizes[lacking].min()), alpha, rows)
        if groups.labels is not None:
            names = listing(groups.labels[lacking])
            note = (
                f"The interval is the whole line in the group(s) {names}: "
                f"alpha={float(alpha):g} needs at least {rows_needed(alpha):,} {rows} in each, and "
                f"they have {listing(sizes[lacking])}."
            )
        notes.append(note)
        if results.method == "split" and not (results._held or results._options.prefit):
            notes.append('A split calibrates on part of the rows; method="cv+" uses them all.')
    empty = limits[:, 0] > limits[:, 1]
    if empty.any():
        notes.append(
            f"The prediction set of {empty.sum():,} row(s) is empty, shown as lower=inf and "
            "upper=-inf: the lower bound came out above the upper one."
        )
    if count := int((np.isinf(limits).any(axis=1) & ~short & ~empty).sum()):
        cause = (
            "they lie so far from the data that the fit would follow any response there"
            if results.method == "full"
            else "too many rows are alone in determining a coefficient, so cannot be left out"
        )
        notes.append(f"The interval of {count:,} row(s) is unbounded: {cause}.")
    return " ".join(notes)


def summary(results: ConformalResults, alpha: Fraction, new: Any, groups: Any) -> Summary:
    exog, codes, labels = _rows(results, new, groups)
    guarantee, classical = results._coverage.at(alpha), results._classical
    name = NAMES[results.method]
    limits = results._bounds(exog, codes, alpha)
    kinds: list[tuple[str, str, str, FloatArray]] = [
        (name, guarantee.kind, guarantee.coverage, limits)
    ]
    notes = [*map(str, guarantee.doubts), f"{name} is {guarantee}"]
    if classical is not None:
        nominal = f"{percent(float(1 - alpha))} if linear and normal"
        kinds.append(("Classical t", "approximate", nominal, classical.bounds(exog, alpha)))
        notes.append(f"Classical t, from least squares, is {Classical.claim(alpha)}")
    fitted = results._method.scorer.predict(exog)
    shown = np.arange(len(exog))
    if new is None and len(exog):
        picks = (np.arange(_TYPICAL_ROWS) + 0.5) / _TYPICAL_ROWS * len(exog)
        shown = np.argsort(fitted, kind="stable")[np.unique(picks.astype(int))]
        notes.append(
            f"Widths are over {len(exog)} rows of the data. Intervals are for a new response at "
            "the x of the row named; pass new= for rows of your own."
        )
    tables = [_facts(results, alpha), _comparison(kinds)]
    if len(shown):
        rows = [
            [labels[j], *numbers([fitted[j], *(e for k in kinds for e in k[3][j])])] for j in shown
        ]
        heads = [[("", 2), *((text, 2) for text in line)] for line in
                 ([kind[0] for kind in kinds], [f"({kind[1]})" for kind in kinds])]  # fmt: skip
        tables.append(Table(rows, ["row", "prediction", *["[lower", "upper]"] * len(kinds)], heads))
    if results._groups.labels is not None:
        tables.append(_group_table(results, alpha))
    if note := infinite_ends(results, limits, codes, alpha):
        notes.append(note)
    if results.method == "full":
        notes.append("A set can be a union of intervals. This is its hull; contour has the pieces.")
    if not results._held:
        notes.append(
            "Choosing the formula or tuning the model on these same responses voids the guarantee. "
            "Use calibrate on fresh rows afterwards."
        )
    return Summary("Conformal Prediction Results", tables, notes)


def _rows(results: ConformalResults, new: Any, groups: Any) -> tuple[FloatArray, IntArray, Any]:
    """The columns, groups and labels of the new rows, or of evenly spaced rows that calibrate."""
    if new is not None:
        rows, codes = results._new_rows(new, groups)
        check_size("The number of new rows", len(codes), _MAX_NEW_ROWS, "Use predict_interval.")
        known = codes >= 0
        return rows.exog[known], codes[known], rows.index[rows.complete][known]
    held, n = results._held, len(results._groups.codes)
    picks = np.unique(np.linspace(0, n - 1, min(n, _SAMPLED_ROWS)).astype(int))
    source = held or results._design
    at = picks if held else np.flatnonzero(results._folds >= 0)[picks]
    return source.exog[at], results._groups.codes[picks], source.index[at]


def _facts(results: ConformalResults, alpha: Fraction) -> Table:
    options, held = results._options, results._held
    left = results._data_facts() | {"Model": options.model_name}
    if options.kernel is not None:
        left["Kernel"] = results._method.scorer.models[0].kernel
    if options.lam:
        left["Penalty lam"] = f"{options.lam:g}"
    if options.score == "quantile" and options.estimator is None:
        left["Quantiles"] = "{:g} and {:g}".format(*options.quantiles or DEFAULT_QUANTILES)
    right: dict[str, object] = {
        "Method": results.method,
        "Score": options.score,
        "alpha": f"{float(alpha):g}",
    }
    if results.method == "split":
        right["Training rows"] = "prefit" if options.prefit else len(results._trained)
        right["Calibration rows"] = len(results._method.scores)
    if held:
        right["Held-out dropped"] = held.dropped
    if results.method == "cv+":
        right["Folds"] = int(results._folds.max()) + 1
    if results._groups.labels is not None:
        left["Groups"] = len(results._groups.labels)
    if not (options.closed_form or options.prefit):
        right["Seed"] = results.seed
    return facts_table(left, right)


def _comparison(kinds: list[tuple[str, str, str, FloatArray]]) -> Table:
    rows = []
    for *words, limits in kinds:
        widths = np.maximum(limits[:, 1] - limits[:, 0], 0)
        rows.append([*words, number(np.median(widths) if len(widths) else np.nan)])
    return Table(rows, ["Interval", "Kind", "Coverage", "Median width"], left=(0, 1, 2))


def _group_table(results: ConformalResults, alpha: Fraction) -> Table:
    groups, scores = results._groups, results._method.scores
    assert groups.labels is not None
    rows: list[list[object]] = [
        [label, len(members), number(conformal_quantile(scores[members], alpha))]
        for label, members in zip(groups.labels[:_GROUPS_SHOWN], groups.members, strict=False)
    ]
    if (hidden := len(groups.labels) - _GROUPS_SHOWN) > 0:
        rows.append([f"and {hidden:,} more", "", ""])
    return Table(rows, [groups.column or "Group", "Scored rows", "Score quantile"])
