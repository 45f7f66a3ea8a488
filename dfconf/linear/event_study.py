"""The picture of an effect over relative time."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd

from dfconf._checks import listing
from dfconf._formula import Design
from dfconf._formula.functions.levels import r_text
from dfconf._guarantee import weakest
from dfconf._report import Axes, percent, plots
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError


def periods_of(
    design: Design, names: Sequence[str], terms: Mapping[str, tuple[int, int]], asked: str
) -> tuple[str, list[Hashable], list[Hashable]]:
    """The term that is meant, the level of each of its coefficients, and the levels with none."""
    encoder, found = design.encoder, {}
    if encoder is None:
        raise InputError("plot_event_study needs a model that was made from a formula.")
    for factors in encoder.formula.terms:
        term, coded = ":".join(factors), [code for code in factors if code in encoder.coding.levels]
        spellings = {"".join(name.split()) for name in (term, *encoder.columns_of(coded))}
        if term in terms and coded and "".join(str(asked).split()) in spellings:
            found[term] = max((encoder.coding.levels[code] for code in coded), key=len)
    if len(found) != 1:
        raise InputError(
            f"plot_event_study needs one factor of relative time, such as i(rel, ref=-1); "
            f"{asked!r} names {len(found)} among the terms {listing(terms, 12)}."
        )
    ((term, cells),) = found.items()
    # The levels of i(t, treated) with a categorical second variable are pairs.
    levels = list(dict.fromkeys(cell[0] if isinstance(cell, tuple) else cell for cell in cells))
    periods = []
    for name in names[slice(*terms[term])]:
        own = [level for level in levels if _is_named(level, name)]
        if len(own) != 1:
            raise InputError(
                f"{name} belongs to no single period. Write i(..., ref=...) for {term}."
            )
        periods += own
    return term, periods, [level for level in levels if level not in periods]


def _is_named(level: object, name: str) -> bool:
    if "::" in name:
        return f"{name.partition('::')[2]}:".startswith(f"{r_text(level)}:")
    return f"[T.{level}]" in name or f"[{level}]" in name


def plot(
    periods: Sequence[Hashable],
    reference: Sequence[Hashable],
    estimates: FloatArray,
    frames: Mapping[str, pd.DataFrame],
    confidence: float,
    labels: tuple[str, str],
    ax: Axes | None,
) -> Axes:
    ax = plots.axes(ax, labels[0], f"effect on {labels[1]}", "Event study")
    levels = sorted([*periods, *reference], key=lambda v: v if isinstance(v, Real) else 0)
    numeric = all(isinstance(level, Real) for level in levels)
    positions = np.array(levels if numeric else range(len(levels)), dtype=float)
    place = dict(zip(levels, positions.tolist(), strict=True))
    along = np.array([place[period] for period in periods], dtype=float)
    ends = np.concatenate(
        [[0.0], estimates, *(frame.to_numpy().ravel() for frame in frames.values())]
    )
    finite = ends[np.isfinite(ends)]
    edges = np.array([finite.min(), finite.max()]) + 0.08 * np.ptp(finite) * np.array([-1, 1])
    for kind, name, color, width in (
        ("simultaneous", "all at once", plots.FILL, 7.0),
        ("marginal", "pointwise", plots.BLUE, 1.8),
    ):
        label = f"{percent(confidence)} {name} ({weakest(frames[kind].attrs['kinds'].values())})"
        ax.vlines(
            along, *np.clip(frames[kind].to_numpy(), *edges).T, color=color, lw=width, label=label
        )
    ax.plot(along, estimates, "o", color=plots.BLUE, ms=5, label="estimate")
    for level in reference:
        ax.axvline(place[level], color="0.75", lw=0.8, ls=":", zorder=0)
        ax.plot(
            place[level],
            0,
            "s",
            color="black",
            mfc="white",
            label=plots.literal(f"reference period {level}"),
        )
    if np.isinf(ends).any():
        plots.remark(ax, "a bar that meets the edge is unbounded")
    ax.axhline(0, color="0.6", lw=0.8, zorder=0)
    if len(levels) <= 25:
        ax.set_xticks(list(place.values()), [plots.literal(level) for level in levels])
    ax.set_ylim(*edges)
    return plots.legend(ax, **plots.BELOW)
