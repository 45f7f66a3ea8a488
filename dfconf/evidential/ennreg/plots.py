"""Pictures of ENNreg's intervals, of their coverage, and of conformal prediction beside them."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from dfconf._base.curve_plots import sweep_axes
from dfconf._checks import check_alpha, check_number
from dfconf._formula import Held
from dfconf._report import Axes, percent, plots
from dfconf.evidential.ennreg.predictor import Predictor
from dfconf.evidential.ennreg.report import KINDS
from dfconf.evidential.fuzzy.grfn import GRFN
from dfconf.exceptions import InputError

_LEVELS = [Fraction(k, 100) for k in (*range(5, 100, 5), 99)]


def nested(
    fit: Predictor,
    x: str | None,
    at: Held,
    alphas: Sequence[float],
    kind: str,
    extend: float,
    ax: Axes | None,
) -> Axes:
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    levels = sorted(check_alpha(alpha) for alpha in np.ravel(alphas))
    if not levels:
        raise InputError("alphas must hold at least one error probability.")
    ax, grid = _sweep(fit, x, at, extend, ax)
    shades = np.linspace(0.55, 0.15, len(levels))[::-1]
    _draw_bands(fit, grid, levels, kind, [to_hex(colormaps["Blues"](s)) for s in shades], ax)
    plots.legend(ax, **plots.BELOW)
    return ax


def comparison(
    fit: Predictor,
    conformal: Any,
    x: str | None,
    at: Held,
    alpha: float,
    extend: float,
    ax: Axes | None,
) -> Axes:
    level = check_alpha(alpha)
    _check_conformal(conformal)
    ax, grid = _sweep(fit, x, at, extend, ax)
    _draw_bands(fit, grid, [level], fit.kind(None), [plots.FILL], ax)
    theirs = conformal.predict_interval(grid, alpha)
    word = conformal.guarantee.kind
    lines = ax.plot(grid.iloc[:, 0].to_numpy(), theirs.to_numpy(), color=plots.ORANGE, ls="--")
    lines[0].set_label(f"conformal, α = {float(level):g} ({word})")
    plots.legend(ax, **plots.BELOW)
    return ax


def contour(fit: Predictor, predicted: GRFN, row: Any, conformal: Any, ax: Axes | None) -> Axes:
    if len(predicted) != 1:
        raise InputError(f"plot_contour takes one row; got {len(predicted)}.")
    one = predicted[0]
    if np.isnan(one.mu):
        raise InputError("The row has a missing value, so it has no contour.")
    reach = min(one.belief_interval(0.999)[1] - one.mu, 10 * fit.trained.scale)
    ends = np.array([one.mu - reach, one.mu + reach])
    if conformal is not None:
        _check_conformal(conformal)
        theirs = conformal.contour(row)
        ends = np.append(ends, theirs.cut(0.05))
        ends = ends[np.isfinite(ends)]
    y = np.union1d(np.linspace(ends.min(), ends.max(), 801), [one.mu])
    gap = np.abs(y - one.mu)
    ax = plots.axes(ax, fit.design.response, "plausibility")
    # This curve's cuts are the belief intervals, so it is the one to hold against a conformal one.
    beyond = 1 - one.belief(one.mu - gap, one.mu + gap)
    ax.plot(y, beyond, color=plots.BLUE, label="ENNreg: this far out or further (approximate)")
    ax.plot(y, one.contour(y), color="black", ls=":", label="ENNreg: this value")
    if conformal is not None:
        label = f"conformal contour ({conformal.guarantee.kind})"
        ax.plot(y, theirs(y), color=plots.ORANGE, ls="--", label=label)
    if one.h == 0:
        plots.remark(ax, "ENNreg has no evidence here")
    ax.set_ylim(0, 1.04)
    plots.legend(ax, **plots.BELOW)
    return ax


def calibration(fit: Predictor, data: Any, ax: Axes | None) -> Axes:
    if data is None:
        predicted, endog = fit.trained.held_out, fit.design.endog
        kinds, title = ["belief"], "On the cross-validation folds, which set the scale at 90%"
    else:
        exog, endog = fit.labelled_rows(data, "plot_calibration")
        predicted = fit.trained.predict(exog)
        kinds, title = list(KINDS)[: 1 + bool(fit.n_calibration)], f"On {len(endog):,} rows"
    ax = plots.axes(ax, "level of the interval", "share of rows covered", title)
    p = np.linspace(0, 1, 101)
    error = 2 * np.sqrt(p * (1 - p) / len(endog))
    label = "the level ± 2 standard errors"
    ax.fill_between(p, p - error, p + error, color="0.88", lw=0, label=label)
    for kind, (color, line, marker) in zip(kinds, plots.SERIES, strict=False):
        limits = (fit.limits(predicted, 1 - level, kind).T for level in _LEVELS)
        covered = [np.mean((lower <= endog) & (endog <= upper)) for lower, upper in limits]
        style: dict[str, Any] = {"color": color, "ls": line, "marker": marker, "ms": 4}
        ax.plot(
            np.array(_LEVELS, float), covered, label=f"{kind} ({fit.claim(kind).kind})", **style
        )
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    plots.legend(ax, loc="upper left")
    return ax


def _sweep(
    fit: Predictor, x: str | None, at: Held, extend: float, ax: Axes | None
) -> tuple[Axes, pd.DataFrame]:
    """Axes with the data, and a grid that runs past it, where ignorance shows."""
    extend = check_number("extend", extend, 0)
    ax, grid = sweep_axes(fit.design, x, at, fit.predict, ax)
    low, high = grid.iloc[[0, -1], 0]
    margin, wider = extend * (high - low), grid.copy()
    wider[grid.columns[0]] = np.linspace(low - margin, high + margin, len(grid))
    try:
        fit.design.encode(wider)
    except InputError:
        # A transform in the formula has no value out there.
        return ax, grid
    return ax, wider


def _draw_bands(
    fit: Predictor,
    grid: pd.DataFrame,
    alphas: Sequence[Fraction],
    kind: str,
    colors: Sequence[str],
    ax: Axes,
) -> None:
    """The widest first. The view follows the data, since the intervals grow without bound."""
    rows = fit.design.encode(grid)
    along = grid.iloc[:, 0].to_numpy()[rows.complete]
    predicted = fit.trained.predict(rows.exog)
    low, high = ax.get_ylim()
    view = ax.set_ylim(low - 0.3 * (high - low), high + 0.3 * (high - low))
    vacuous = predicted[2] == 0
    mean = np.where(vacuous, np.nan, fit.trained.mean(predicted))
    ax.plot(along, mean, color="black", lw=1.3, label="ENNreg's mean")
    for alpha, color in zip(alphas, colors, strict=True):
        limits = np.clip(fit.limits(predicted, alpha, kind), *view)
        label = f"{percent(float(1 - alpha))} {kind} interval ({fit.claim(kind).kind})"
        ax.fill_between(along, *limits.T, color=color, lw=0, label=label, zorder=0)
    if vacuous.any():
        style: dict[str, Any] = {"facecolor": "0.96", "edgecolor": "0.75", "hatch": "//", "lw": 0}
        label = "no evidence: the whole line"
        ax.fill_between(along, *view, where=vacuous.tolist(), label=label, zorder=0.5, **style)
    ax.margins(x=0)


def _check_conformal(conformal: Any) -> None:
    if not all(hasattr(conformal, name) for name in ("contour", "predict_interval")):
        raise InputError(
            f"conformal must be the results of dfconf.conformal(...).fit(); got "
            f"{type(conformal).__name__}."
        )
