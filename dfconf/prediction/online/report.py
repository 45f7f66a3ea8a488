"""The summary and the plots of a tracked stream."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dfconf._guarantee import Guarantee
from dfconf._report import Axes, Summary, Table, facts_table, number, percent, plots
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.prediction.intervals.calibration import IntervalCalibration
from dfconf.prediction.online.tracking import Tracker
from dfconf.prediction.report import first_rows

_NAMES = {"aci": "Adaptive conformal", "quantile": "Quantile tracking"}
_PARTS = 4


def coverage_bounds(alpha: float, excess: tuple[float, float], rows: int) -> tuple[float, float]:
    if not rows:
        return 0.0, 1.0
    return max(1 - alpha - excess[1] / rows, 0.0), min(1 - alpha + excess[0] / rows, 1.0)


def infinite_ends(limits: FloatArray, method: str) -> str:
    notes = []
    if count := np.count_nonzero(limits[:, 0] == -np.inf):
        notes.append(
            f"The interval of {count:,} row(s) is the whole line: after a run of misses, the level "
            "asked for more than the recent scores can give. The bound needs that. "
            'method="quantile" stays finite.'
        )
    if count := np.count_nonzero(limits[:, 0] == np.inf):
        cause = "the level reached 1" if method == "aci" else "the radius fell too far"
        notes.append(
            f"The set of {count:,} row(s) is empty, shown as lower=inf and upper=-inf: after a "
            f"long run without a miss, {cause}."
        )
    return " ".join(notes)


def summary(
    fit: IntervalCalibration,
    trackers: Sequence[Tracker],
    history: pd.DataFrame,
    guarantee: Guarantee,
    bounds: tuple[float, float],
) -> Summary:
    first, seen = trackers[0], history[history["covered"].notna()]
    left = {
        "Dep. Variable": fit.design.response,
        "Rows tracked": len(seen),
        "Rows with a gap": len(history) - len(seen),
        "Model": fit.options.model_name,
        "Score": fit.options.score,
    }
    right = {
        "Method": first.method,
        "alpha": f"{first.alpha:g}",
        "Step": f"{first.step:.4g}" if len({t.step for t in trackers}) == 1 else "by stratum",
        "Window": first.window,
        "Coverage bounds": "{:.4f} to {:.4f}".format(*bounds),
    }
    parts = [("All", seen)]
    if len(seen) >= 10 * _PARTS:
        spans = np.array_split(np.arange(len(seen)), _PARTS)
        parts += [(f"{s[0] + 1:,} to {s[-1] + 1:,}", seen.iloc[s]) for s in spans]
    header = ["Rows", "Coverage", "Median width", "Whole line", "Empty"]
    tables = [facts_table(left, right), Table([[n, *_figures(p)] for n, p in parts], header)]
    if (labels := fit.groups.labels) is not None:
        rows: list[list[object]] = [
            [
                label,
                t.seen,
                number(1 - t.missed / t.seen),
                number(coverage_bounds(t.alpha, t.excess, t.seen)[0]),
            ]
            for label, t in zip(labels, trackers, strict=True)
            if t.seen
        ]
        header = [fit.groups.column or "Stratum", "Rows", "Coverage", "At least"]
        tables += [Table(first_rows(rows), header)] if rows else []
    notes = [f"{_NAMES[first.method]} is {guarantee}", history.attrs["note"]]
    if fit.shift:
        notes.append("Tracking follows any shift by itself, and does not use the likelihood ratio.")
    return Summary("Conformal Tracking Results", tables, list(filter(None, notes)))


def _figures(rows: pd.DataFrame) -> list[object]:
    if not len(rows):
        return [number(np.nan), number(np.nan), 0, 0]
    lower, upper = rows["lower"].to_numpy(), rows["upper"].to_numpy()
    width = np.median(np.maximum(upper - lower, 0))
    ends = int(np.sum(lower == -np.inf)), int(np.sum(lower == np.inf))
    return [number(rows["covered"].mean()), number(width), *ends]


def _axes(history: pd.DataFrame, ylabel: str, ax: Axes | None) -> tuple[Axes, Any]:
    """Labelled axes, and where each row lies: at its label if those are times or numbers."""
    if not history["covered"].notna().any():
        raise InputError("There is nothing to plot: no row of the stream has a response.")
    index = history.index
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if index.dtype.kind not in "ifM" or not index.is_monotonic_increasing:
        index = pd.RangeIndex(1, len(index) + 1)
    dated = index.dtype.kind == "M"
    ax = plots.axes(ax, index.name or ("time" if dated else "row"), ylabel)
    if dated:
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

        ax.xaxis.set_major_locator(locator := AutoDateLocator())
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        return ax, date2num(index.tz_localize(None).to_numpy())
    return ax, index.to_numpy()


def plot_stream(history: pd.DataFrame, response: str, tracker: Tracker, ax: Axes | None) -> Axes:
    ax, along = _axes(history, response, ax)
    observed, missed = (
        history["observed"].to_numpy(),
        ~history["covered"].to_numpy(bool, na_value=True),
    )
    plots.draw_points(ax, along[~missed], observed[~missed], "covered")
    ax.scatter(
        along[missed], observed[missed], 14, plots.ORANGE, marker="x", lw=0.8, label="missed"
    )
    label = f"{percent(1 - tracker.alpha)} in the long run (guaranteed)"
    plots.draw_band(ax, along, history[["lower", "upper"]].to_numpy(), label)
    return plots.legend(ax, **plots.BELOW)


def plot_coverage(
    history: pd.DataFrame, alpha: float, excess: tuple[float, float], window: int, ax: Axes | None
) -> Axes:
    ax, along = _axes(history, "share of rows covered", ax)
    known = history["covered"].notna().to_numpy()
    along, covered = along[known], history["covered"][known].astype(float)
    counts = np.arange(1, len(along) + 1)
    running, recent = covered.cumsum() / counts, covered.rolling(window).mean()
    least, most = 1 - alpha - excess[1] / counts, 1 - alpha + excess[0] / counts
    ax.fill_between(along, least.clip(0), most.clip(max=1), color=plots.FILL, lw=0,
                    label="bounds on the running coverage (guaranteed)")  # fmt: skip
    if window <= len(along):
        ax.plot(along, recent, color=plots.ORANGE, ls="--", lw=0.9, label=f"last {window:,} rows")
    ax.plot(along, running, color=plots.BLUE, lw=2, label="running coverage")
    ax.axhline(1 - alpha, color=plots.GREY, ls=":", lw=1, label=f"target, {percent(1 - alpha)}")
    # The first few rows swing from 0 to 1, and would squeeze the rest.
    lowest = np.nanmin([1 - 3 * alpha, recent.min(), running.iloc[len(along) // 20 :].min()])
    ax.set_ylim(max(lowest - alpha / 4, -0.01), 1 + alpha / 10)
    return plots.legend(ax, **plots.BELOW)
