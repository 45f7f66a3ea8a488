"""The summary of conformal results, and the explanation of infinite ends."""

from __future__ import annotations

from fractions import Fraction

import numpy as np
import pandas as pd

from dfconf._checks import check_size, listing
from dfconf._formula import NewData, PerRow
from dfconf._report import Summary, Table, facts_table, number, numbers, percent
from dfconf._typing import FloatArray, IntArray
from dfconf.prediction.calibration import Batch
from dfconf.prediction.guarantee import NAMES, Coverage
from dfconf.prediction.intervals.calibration import IntervalCalibration
from dfconf.prediction.intervals.classical import ClassicalInterval
from dfconf.prediction.intervals.scores import DEFAULT_QUANTILES
from dfconf.prediction.report import TUNING_NOTE, first_rows
from dfconf.prediction.shift import effective_size
from dfconf.ranks.calibration import conformal_quantile, rows_needed, shortage_note

_SAMPLED_ROWS = 200
_TYPICAL_ROWS = 5
_MAX_NEW_ROWS = 1000


def infinite_ends(
    fit: IntervalCalibration, limits: FloatArray, codes: IntArray, alpha: Fraction
) -> str:
    """Why some of these intervals are unbounded or empty; nothing if none is."""
    if not np.isinf(limits).any():
        return ""
    groups, notes = fit.groups, []
    sizes = np.array([len(members) for members in groups.members])
    short = np.isinf(limits[:, 0]) & (sizes[codes] < rows_needed(alpha))
    if short.any():
        lacking = np.unique(codes[short])
        rows = "calibration rows" if fit.name == "split" else "rows"
        note = shortage_note(int(sizes[lacking].min()), alpha, rows)
        if groups.labels is not None:
            names = listing(groups.labels[lacking])
            note = (
                f"The interval is the whole line in the group(s) {names}: "
                f"alpha={float(alpha):g} needs at least {rows_needed(alpha):,} {rows} in each, and "
                f"they have {listing(sizes[lacking])}."
            )
        notes.append(note)
        if fit.name == "split" and not (fit.held or fit.options.prefit):
            notes.append('A split calibrates on part of the rows; method="cv+" uses them all.')
    empty = limits[:, 0] > limits[:, 1]
    if empty.any():
        notes.append(
            f"The prediction set of {empty.sum():,} row(s) is empty, shown as lower=inf and "
            "upper=-inf: the lower bound came out above the upper one."
        )
    if count := int((np.isinf(limits).any(axis=1) & ~short & ~empty).sum()):
        cause = (
            "their likelihood ratio is so large that they outweigh the calibration rows: few rows "
            "like them were seen. Collect more there, or raise alpha"
            if fit.shift
            else "they lie so far from the data that the fit would follow any response there"
            if fit.name == "full"
            else "too many rows are alone in determining a coefficient, so cannot be left out"
        )
        notes.append(f"The interval of {count:,} row(s) is unbounded: {cause}.")
    return " ".join(notes)


def summary(
    fit: IntervalCalibration,
    coverage: Coverage,
    alpha: Fraction,
    new: NewData | None,
    groups: PerRow | None,
) -> Summary:
    batch, labels, shifts = _rows(fit, new, groups)
    exog, codes, _ = batch
    guarantee, classical = coverage.at(alpha), fit.classical
    name = NAMES[fit.name]
    limits = fit.bounds(batch, alpha)
    kinds: list[tuple[str, str, str, FloatArray]] = [
        (name, guarantee.kind, guarantee.coverage, limits)
    ]
    notes = [*map(str, guarantee.doubts), f"{name} is {guarantee}"]
    if classical is not None:
        nominal = f"{percent(float(1 - alpha))} if linear and normal"
        kinds.append(("Classical t", "approximate", nominal, classical.bounds(exog, alpha)))
        notes.append(f"The classical t interval is {ClassicalInterval.claim(alpha)}")
    fitted = fit.method.scorer.predict(exog)
    shown = np.arange(len(exog))
    if new is None and len(exog):
        picks = (np.arange(_TYPICAL_ROWS) + 0.5) / _TYPICAL_ROWS * len(exog)
        shown = np.argsort(fitted, kind="stable")[np.unique(picks.astype(int))]
        notes.append(
            f"Widths are over {len(exog)} rows of the data. Intervals are for a new response at "
            "the x of the row named; pass new= for rows of your own."
        )
        if fit.design.offset is not None:
            notes[-1] += " These are shown less their offset."
    tables = [_facts(fit, alpha), _comparison(kinds)]
    if len(shown):
        values = np.column_stack([fitted, *(kind[3] for kind in kinds)]) + shifts[:, None]
        rows = [[labels[j], *numbers(values[j])] for j in shown]
        heads = [[("", 2), *((text, 2) for text in line)] for line in
                 ([kind[0] for kind in kinds], [f"({kind[1]})" for kind in kinds])]  # fmt: skip
        tables.append(Table(rows, ["row", "prediction", *["[lower", "upper]"] * len(kinds)], heads))
    if fit.groups.labels is not None:
        tables.append(_group_table(fit, fit.groups.labels, alpha))
    if note := infinite_ends(fit, limits, codes, alpha):
        notes.append(note)
    if fit.name == "full":
        notes.append(
            "A set can be a union of intervals. The table shows its outer ends; contour() has "
            "the pieces."
        )
    if not fit.held:
        notes.append(TUNING_NOTE)
    return Summary("Conformal Prediction Results", tables, notes)


def _rows(
    fit: IntervalCalibration, new: NewData | None, groups: PerRow | None
) -> tuple[Batch, pd.Index, FloatArray]:
    """The new rows, or evenly spaced rows that calibrate, with their labels and shifts."""
    if new is not None:
        rows, batch = fit.read(new, groups)
        known = batch.codes >= 0
        check_size("The number of new rows", len(known), _MAX_NEW_ROWS, "Use predict_interval.")
        return batch.take(known), rows.index[rows.complete][known], rows.shifts[known]
    n = len(fit.groups.codes)
    batch, _, labels = fit.scored(
        np.unique(np.linspace(0, n - 1, min(n, _SAMPLED_ROWS)).astype(int))
    )
    return batch, labels, np.zeros(len(labels))


def _facts(fit: IntervalCalibration, alpha: Fraction) -> Table:
    options, held = fit.options, fit.held
    left = fit.design.facts() | {"Model": options.model_name}
    if options.kernel is not None:
        left["Kernel"] = fit.method.scorer.models[0].kernel
    if options.lam:
        left["Penalty lam"] = f"{options.lam:g}"
    if options.score == "quantile" and options.estimator is None:
        left["Quantiles"] = "{:g} and {:g}".format(*options.quantiles or DEFAULT_QUANTILES)
    right: dict[str, object] = {
        "Method": fit.name,
        "Score": options.score,
        "alpha": f"{float(alpha):g}",
    }
    if fit.name == "split":
        right["Training rows"] = "prefit" if options.prefit else len(fit.trained)
        right["Calibration rows"] = len(fit.method.scores)
    if fit.shift and fit.ratios is not None:
        left["Likelihood ratio"] = "estimated" if fit.shift.estimated else "given"
        right["Effective rows"] = number(effective_size(fit.ratios))
    if not options.encode:
        left["Columns"] = "raw"
    if held:
        right["Held-out dropped"] = held.dropped
    if fit.name == "cv+":
        right["Folds"] = int(fit.folds.max()) + 1
    if fit.groups.labels is not None:
        left["Groups"] = len(fit.groups.labels)
    if not (options.closed_form or options.prefit):
        right["Seed"] = fit.seed
    return facts_table(left, right)


def _comparison(kinds: list[tuple[str, str, str, FloatArray]]) -> Table:
    rows = []
    for *words, limits in kinds:
        widths = np.maximum(limits[:, 1] - limits[:, 0], 0)
        rows.append([*words, number(np.median(widths) if len(widths) else np.nan)])
    return Table(rows, ["Interval", "Kind", "Coverage", "Median width"], left=(0, 1, 2))


def _group_table(fit: IntervalCalibration, labels: pd.Index, alpha: Fraction) -> Table:
    groups, scores = fit.groups, fit.method.scores
    heading = "Score quantile" if fit.ratios is None else "Effective rows"

    def figure(members: IntArray) -> float:
        if fit.ratios is None:
            return conformal_quantile(scores[members], alpha)
        return effective_size(fit.ratios[members])

    rows: list[list[object]] = [
        [label, len(members), number(figure(members))]
        for label, members in zip(labels, groups.members, strict=True)
    ]
    return Table(first_rows(rows), [groups.column or "Group", "Scored rows", heading])
