"""Lower orders in place of those that an information criterion prefers for an ARX model.

An ARX model imitates noise on the sensor with poles and zeros that cancel in the plant, which
instruments cannot bound; or with a cut-off impulse response, whose gain is too low.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from dfconf._typing import FloatArray, State
from dfconf.exceptions import InputError
from dfconf.ranks import RankSettings
from dfconf.timeseries.dynamics.instruments import output_error_fit
from dfconf.timeseries.dynamics.options import SystemOptions
from dfconf.timeseries.dynamics.polynomials import unexplained
from dfconf.timeseries.dynamics.system import System
from dfconf.timeseries.series import Series
from dfconf.timeseries.systems.instrumented import are_weak, fit_instrumented, wrong_orders

_MOST_TRIALS, _MOST_ROWS = 40, 5000
_TRIAL = RankSettings.of(0.05, 200, None, 0, 1)
# Other rows must bound the region too, so these must do so with a margin.
_UNBOUNDED_ALLOWED = 1


def reduced(series: Series, stop: int, scores: list[State], criterion: str) -> int:
    """The place among the sorted ``scores`` of the orders to use, judged on the first rows."""
    head = replace(series, design=series.design.take(np.arange(min(stop, _MOST_ROWS))))
    nested = [p for p, score in enumerate(scores) if not p or _is_nested(score, scores[0])]
    if len(nested) < 2 or not series.inputs or (best := _system(head, scores[0])) is None:
        return 0
    rows = best.nobs
    penalty = np.log(rows) if criterion == "bic" else 2.0

    def value(size: float, parameters: int) -> float:
        return 2 * rows * np.log(size + 1e-300) + penalty * parameters

    columns = _columns(best, rows)
    errors = unexplained(columns[:, :-1], columns[:, -1])
    values = {0: value(float(np.linalg.norm(errors)), best.structure.size)}
    for place in sorted(nested[1:], key=lambda place: scores[place]["parameters"])[:_MOST_TRIALS]:
        if system := _system(head, scores[place]):
            structure = system.structure
            size = output_error_fit(structure, _columns(system, rows))[1]
            values[place] = value(size, structure.size + structure.na)
    better = sorted((p for p in values if values[p] < values[0]), key=values.__getitem__)
    if not better and best.instruments is None:
        return 0
    tried = [*better, *nested[:_MOST_TRIALS]]
    usable = (p for p in tried if _is_bounded(_system(head, scores[p]), p > 0))
    return next(usable, tried[0])


def _is_nested(score: State, best: State) -> bool:
    """Whether it has some of the best model's input lags, and no more output lags, or two."""
    later = np.subtract(score["nk"], best["nk"])
    inside = (later >= 0) & (later + score["nb"] <= best["nb"])
    return bool(0 < score["na"] <= max(best["na"], 2) and np.all(inside))


def _system(series: Series, score: State) -> System | None:
    """The default model with these orders, if the rows allow it."""
    with suppress(InputError):
        orders = score["na"], score["nb"], score["nk"]
        return System.of(series, SystemOptions(*orders, instruments="if_valid"))
    return None


def _columns(system: System, rows: int) -> FloatArray:
    """The last rows of the regressors and the output."""
    y, inputs = system.data
    return np.column_stack([system.structure.regressors(y, inputs)[-rows:], y[-rows:]])


def _is_bounded(system: System | None, checked: bool) -> bool:
    """If ``checked``, the inputs must not predict the errors either."""
    if system is None or (instruments := system.instruments) is None:
        return False
    with suppress(InputError):
        sums = fit_instrumented(system, instruments, _TRIAL)
        weak = are_weak(sums, _UNBOUNDED_ALLOWED)
        return not (weak or (checked and wrong_orders(system, instruments, sums.estimate)))
    return False
