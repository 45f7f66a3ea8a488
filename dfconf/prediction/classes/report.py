"""The summary, the notes and the plot of class sets."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from dfconf._checks import listing
from dfconf._report import Axes, Summary, Table, facts_table, number, plots
from dfconf._typing import IntArray
from dfconf.possibility import ClassContour
from dfconf.prediction.classes.calibration import ClassCalibration
from dfconf.prediction.guarantee import Coverage
from dfconf.prediction.report import TUNING_NOTE, first_rows
from dfconf.ranks.calibration import rows_needed

_BARS = 25


def shortage(fit: ClassCalibration, codes: IntArray, alpha: Fraction) -> str:
    """Why some classes are in every set of these strata; nothing if none is."""
    used = np.flatnonzero(np.bincount(codes + 1)[1:])
    sizes, needed = fit.ranks.sizes[used], rows_needed(alpha)
    if not (short := sizes < needed).any():
        return ""
    which = f"The class(es) {listing(fit.classes[short.any(axis=0)])} are"
    which = which if fit.options.by_class else "Every class is"
    where = ""
    if fit.groups.labels is not None:
        where = f" of the strata {listing(fit.groups.labels[used[short.any(axis=1)]])}"
    each = " in each" if where or fit.options.by_class else ""
    remedy = ""
    if fit.options.by_class:
        remedy = " by_class=False pools the classes, and covers them only on average."
    return (
        f"{which} in every set{where}: alpha={float(alpha):g} needs at least {needed:,} "
        f"calibration rows{each}, and the fewest is {sizes.min():,}.{remedy}"
    )


def emptiness(count: int, score: str) -> str:
    if not count:
        return ""
    cause, other = "no class is likely enough", ""
    if score == "aps":
        cause = 'with score="aps", the likeliest class alone has more than the mass allowed'
        other = ' So does score="randomized_aps", whose sets are usually smaller.'
    return (
        f"The set of {count:,} row(s) is empty: {cause}. nonempty=True gives them the likeliest "
        f"class.{other}"
    )


def summary(fit: ClassCalibration, coverage: Coverage, alpha: Fraction) -> Summary:
    options, guarantee, count = fit.options, coverage.at(alpha), len(fit.classes)
    left = fit.design.facts() | {"Model": options.model_name, "Classes": count}
    right: dict[str, object] = {
        "Score": options.score,
        "By class": "yes" if options.by_class else "no",
        "alpha": f"{float(alpha):g}",
        "Training rows": "prefit" if options.prefit else len(fit.trained),
        "Calibration rows": len(fit.scores),
    }
    if fit.groups.labels is not None:
        left["Strata"] = len(fit.groups.labels)
    if not options.prefit or options.score == "randomized_aps":
        right["Seed"] = fit.seed
    members = fit.ranks.sets(fit.all_scores, fit.groups.codes, alpha)
    if options.nonempty:
        members[np.arange(len(members)), fit.likeliest] |= ~members.any(axis=1)
    sizes, hits = members.sum(axis=1), members[np.arange(len(fit.labels)), fit.labels]
    shares = [sizes.sum(), np.sum(sizes == 0), np.sum(sizes == 1), np.sum(sizes > 1)]
    overall = Table(
        [
            [
                guarantee.kind,
                guarantee.coverage,
                *(number(s / max(len(sizes), 1), 3) for s in shares),
            ]
        ],
        ["Kind", "Coverage", "Mean size", "Empty", "One class", "Several"],
        left=(0, 1),
    )
    counts, covered, total = (np.bincount(fit.labels, w, count) for w in (None, hits, sizes))
    rows: list[list[object]] = [
        [label, n, *([number(hit / n, 3), number(size / n, 3)] if n else ["", ""])]
        for label, n, hit, size in zip(fit.classes, counts, covered, total, strict=True)
    ]
    by_class = Table(first_rows(rows), ["Class", "Calibration rows", "Covered", "Mean size"])
    notes = [
        *map(str, guarantee.doubts),
        f"The set is {guarantee}",
        "Sizes and shares are those of the calibration rows.",
        shortage(fit, fit.groups.codes, alpha),
        emptiness(int(shares[1]), options.score),
    ]
    spread = np.sqrt(counts * float(alpha * (1 - alpha)))
    low = covered < counts * float(1 - alpha) - 3 * spread
    if low.any() and not options.by_class:
        notes.append(
            f"The class(es) {listing(fit.classes[low])} are covered far less often than the rest. "
            "by_class=True covers each."
        )
    if len(unseen := np.delete(fit.classes, fit.classifier.known)):
        notes.append(f"The classifier never saw {listing(unseen)}, and gives that probability 0.")
    notes += [] if fit.held else [TUNING_NOTE]
    tables = [facts_table(left, right), overall, by_class]
    return Summary("Conformal Class Prediction Results", tables, list(filter(None, notes)))


def plot_contour(contour: ClassContour, alpha: float, label: str, ax: Axes | None) -> Axes:
    classes = sorted(contour, key=contour.__getitem__, reverse=True)[:_BARS]
    heights, places = np.array([contour[k] for k in classes]), np.arange(len(classes))
    ax, inside = plots.axes(ax, "plausibility π", contour.name), heights > alpha
    if inside.any():
        ax.barh(places[inside], heights[inside], color=plots.BLUE, label=f"in the set ({label})")
    else:
        plots.remark(ax, f"the set is empty ({label})")
    if not inside.all():
        ax.barh(places[~inside], heights[~inside], color="white", edgecolor=plots.GREY,
                hatch="///", label="outside it")  # fmt: skip
    ax.axvline(alpha, color=plots.GREY, ls=":", lw=1, label=f"α = {alpha:g}")
    if len(contour) > _BARS:
        plots.remark(ax, f"{len(contour) - _BARS:,} less plausible classes are not shown")
    ax.set_yticks(places, [plots.literal(k) for k in classes])
    ax.set(xlim=(0, 1), ylim=(len(classes) - 0.5, -0.5))
    return plots.legend(ax, **plots.BELOW)
