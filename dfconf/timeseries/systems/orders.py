"""Choosing the orders of an ARX model on rows that the region will not use."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from dfconf._checks import check_choice, check_integer, check_number, check_size
from dfconf._formula import Data, EvalEnv, Missing, Subset
from dfconf._formula.coding import MAX_CELLS
from dfconf._numerics.least_squares import triangle_of
from dfconf._report import Shown, Summary, Table, number
from dfconf._runtime import progress, serial_blas
from dfconf._typing import State
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.timeseries.dynamics.polynomials import lagged, unexplained
from dfconf.timeseries.series import Series, series_frame
from dfconf.timeseries.systems.reduction import reduced

MAX_CANDIDATES = 100_000
MAX_ORDER = 200
_SHOWN = 8
_FIRST = {"na": range(5), "nb": range(1, 5), "nk": range(3)}
_LONGEST_DELAY, _HIGHEST_ORDER, _GROWTH = 100, 16, 2
# na, and then (nb, nk) for each input.
Candidate = tuple[int, tuple[tuple[int, int], ...]]
Ranges = dict[str, list[int]]


@dataclass(frozen=True, eq=False, repr=False)
class OrderSelection(Shown):
    """What `select_orders` returns.

    Attributes
    ----------
    table : DataFrame
        Each candidate with ``na``, ``nb``, ``nk``, its number of ``parameters``, the ``rmse`` of
        its prediction errors, ``aic`` and ``bic``. The choice is first, and then the best.
    best : dict
        Its ``na``, ``nb`` and ``nk``, as `arx` takes them.
    held_out : DataFrame
        The later rows of the data, which had no part in the choice.
    nobs : int
        The number of prediction errors that each candidate was judged by.
    note : str
        Why the choice is not the criterion's own, if it is not.

    References
    ----------
    Akaike (1974): the criterion AIC.

    Schwarz (1978): the criterion BIC.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> import dfconf as dc
    >>> u, w = np.random.default_rng(0).normal(size=(2, 200))
    >>> y = lfilter([0, 0, 1], [1, -0.8], u) + lfilter([0.3], [1, -0.8], w)
    >>> orders = dc.select_orders("y ~ u", {"y": y, "u": u})
    >>> dc.arx("y ~ u", orders.held_out, **orders.best).fit(rng=0).nobs
    79
    """

    table: pd.DataFrame
    best: dict[str, Any]
    held_out: pd.DataFrame
    nobs: int
    note: str = ""

    def summary(self) -> Summary:
        """The best few candidates.

        Returns
        -------
        Summary
        """
        rows = [
            [*map(str, row[:4]), number(row[4]), *(number(value, 5) for value in row[5:])]
            for row in self.table.head(_SHOWN).itertuples(index=False)
        ]
        note = (
            f"The {len(self.table)} candidates were compared on {self.nobs} rows. Fit the best on "
            f"the {len(self.held_out)} rows of held_out: on the rows that chose the orders, the "
            "region has no guarantee. The region still assumes that the chosen orders are right."
        )
        notes = list(filter(None, [note, self.note]))
        return Summary("Orders of an ARX model", [Table(rows, list(self.table.columns))], notes)


def select_orders(
    formula: str,
    data: Data,
    *,
    na: int | Iterable[int] | None = None,
    nb: int | Iterable[int] | None = None,
    nk: int | Iterable[int] | None = None,
    share: float = 0.5,
    criterion: Literal["bic", "aic"] = "bic",
    subset: Subset = None,
    missing: Missing = "drop",
    eval_env: EvalEnv = None,
    time: str | None = None,
    check_time: bool = True,
) -> OrderSelection:
    """Compare ARX models on the first rows of a record, and hand back the rest for the fit.

    Noise on the sensor makes a criterion favour high orders, which instruments cannot bound. Unless
    ``na`` and ``nb`` are given, lower orders are then taken that simulate the output as well.

    Parameters
    ----------
    formula, data, subset, missing, eval_env, time, check_time
        As in `arx`.
    na, nb, nk : int or several, optional
        The values to try. By default the delay is sought up to a quarter of the rows that choose
        (at most 100), and each range grows until the best value is off its edge.
        Several inputs first share nb and nk; then each in turn tries its own.
        In closed loop leave 0 out of ``nk``, or the controller is taken for the plant.
    share : float
        The part of the rows that makes the choice.
    criterion : {"bic", "aic"}

    Returns
    -------
    OrderSelection

    References
    ----------
    Akaike (1974): the criterion AIC.

    Schwarz (1978): the criterion BIC.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> import dfconf as dc
    >>> u, w = np.random.default_rng(0).normal(size=(2, 200))
    >>> y = lfilter([0, 0, 1], [1, -0.8], u) + lfilter([0.3], [1, -0.8], w)
    >>> dc.select_orders("y ~ u", {"y": y, "u": u}).best
    {'na': 1, 'nb': 1, 'nk': 2}
    """
    check_choice("criterion", criterion, ("bic", "aic"))
    share, frame = check_number("share", share, 0, 1, strict=True), series_frame(data)
    series = Series.from_formula(formula, frame, time, check_time, subset, missing, eval_env)
    series.check_inputs()
    given = {"na": na, "nb": nb, "nk": nk}
    tried = {
        name: _orders(name, _FIRST[name] if values is None else values, _FIRST[name][0])
        for name, values in given.items()
    }
    free = [name for name, values in given.items() if values is None]
    stop, note = round(share * series.design.nobs), ""
    with serial_blas:
        scores, rows = _widened_search(series, stop, tried, free, criterion)
        best = scores[0]
        if {"na", "nb"} <= set(free) and (place := reduced(series, stop, scores, criterion)):
            scores.insert(0, scores.pop(place))
            note = (
                f"{criterion.upper()} prefers na={best['na']}, nb={best['nb']}, nk={best['nk']}, "
                "but the chosen orders fit better if the output is measured with noise, or are "
                "the best that give finite bounds."
            )
    for name in () if note else _on_edge(best, tried):
        if len(tried[name]) > 2 and name != "nk":
            warn(f"The best {name} is the largest that was tried. Try higher ones.", InputWarning)
    chosen = {name: scores[0][name] for name in tried}
    held_out = frame.iloc[series.design.positions[stop:]].copy()
    return OrderSelection(pd.DataFrame(scores), chosen, held_out, rows, note)


def _widened_search(
    series: Series, stop: int, tried: Ranges, free: list[str], criterion: str
) -> tuple[list[State], int]:
    """`_search`, after the ``free`` ranges in ``tried`` have grown as far as needed or possible."""
    found = _search(series, stop, tried, criterion)
    longest = min(stop // 4, _LONGEST_DELAY)
    with suppress(InputError):
        if "nk" in free and series.inputs and longest > tried["nk"][-1]:
            # Short of a dead time every delay fits alike, so the edge would not point to it.
            scan = {"na": tried["na"][-1:], "nb": tried["nb"][:2], "nk": list(range(longest + 1))}
            delay = np.max(_search(series, stop, scan, criterion)[0][0]["nk"])
            if delay >= tried["nk"][-1]:
                wider = tried | {"nk": list(range(delay + _GROWTH + 1))}
                found = _search(series, stop, wider, criterion)
                tried |= wider
        limits = {"na": _HIGHEST_ORDER, "nb": _HIGHEST_ORDER, "nk": longest}
        while edges := [
            name
            for name in _on_edge(found[0][0], tried)
            if name in free and tried[name][-1] < limits[name]
        ]:
            wider = tried | {n: list(range(tried[n][0], tried[n][-1] + _GROWTH + 1)) for n in edges}
            found = _search(series, stop, wider, criterion)
            tried |= wider
    return found


def _on_edge(score: State, tried: Ranges) -> list[str]:
    return [name for name, values in tried.items() if np.max(score[name]) == values[-1]]


def _search(series: Series, stop: int, tried: Ranges, criterion: str) -> tuple[list[State], int]:
    """The candidates' scores, the best first, and the number of rows that they predict."""
    shapes, count = list(product(tried["nb"], tried["nk"])), len(series.inputs)
    size = len(tried["na"]) * len(shapes) * max(count, 1)
    check_size("The number of candidates", size, MAX_CANDIDATES, "Try fewer orders.")
    scorer = _OrderScorer(series, stop, tried["na"][-1], tried["nb"][-1], tried["nk"][-1])
    scores: dict[Candidate, State] = {}
    with progress(None, "Comparing") as advance:

        def best_with(candidates: Iterable[Candidate]) -> Candidate:
            for candidate in candidates:
                if candidate not in scores:
                    scores[candidate] = scorer.score(candidate)
                    advance(1)
            return min(scores, key=lambda candidate: scores[candidate][criterion])

        best, before = best_with(product(tried["na"], [(s,) * count for s in shapes])), None
        while best != before:
            before = best
            for j in range(count):
                varied = [(*best[1][:j], shape, *best[1][j + 1 :]) for shape in shapes]
                best = best_with(product(tried["na"], varied))
    return sorted(scores.values(), key=lambda score: score[criterion]), scorer.rows


def _orders(name: str, given: int | Iterable[int], low: int) -> list[int]:
    values = given if isinstance(given, Iterable) else [given]
    orders = sorted({check_integer(name, value, low, MAX_ORDER) for value in values})
    if not orders:
        raise InputError(f"{name} lists no order to try.")
    return orders


class _OrderScorer:
    """All candidates predict the same rows, so one QR factor of every lag serves them all."""

    def __init__(self, series: Series, stop: int, na: int, nb: int, nk: int) -> None:
        design, inputs = series.design, series.inputs
        self._constant, self._na, self._lags = int(series.constant), na, nb + nk
        start = max(na, (self._lags - 1) * bool(inputs))
        self.rows, largest = stop - start, self._constant + na + nb * len(inputs)
        if self.rows < 2 * largest + 2 or stop == design.nobs:
            raise InputError(
                f"The first {stop} of {design.nobs} rows cannot compare these orders: that takes "
                f"{start + 2 * largest + 2} rows, and some to hold out. Try lower orders, or "
                "another share."
            )
        cells = stop * (na + self._lags * len(inputs))
        check_size("Rows × lags", cells, MAX_CELLS, "Try lower orders, or a smaller share.")
        signals = np.column_stack([design.endog[:stop], design.exog[:stop, inputs]])
        y, *others = (signals - self._constant * signals.mean(axis=0)).T
        for name, signal in zip([None, *inputs], signals.T, strict=True):
            if not np.ptp(signal):
                raise InputError(
                    f"{design.response if name is None else design.names[name]} does not move in "
                    f"the first {stop} rows, which make the choice. Raise share, or use subset."
                )
        columns = [np.ones((stop, self._constant)), lagged(y, range(1, na + 1))]
        columns += [lagged(u, range(self._lags)) for u in others]
        self._triangle = triangle_of(np.column_stack([*columns, y])[start:])
        # Among perfect fits, rounding must not outweigh the penalty.
        self._floor = 1e-22 * np.square(signals[:, 0]).mean()

    def score(self, candidate: Candidate) -> dict[str, Any]:
        na, shapes = candidate
        columns = list(range(self._constant + na))
        for j, (nb, nk) in enumerate(shapes):
            first = self._constant + self._na + j * self._lags + nk
            columns += range(first, first + nb)
        errors = unexplained(self._triangle[:, columns], self._triangle[:, -1])
        variance = max(errors @ errors / self.rows, self._floor)
        misfit = self.rows * (np.log(2 * np.pi * variance) + 1)
        nb_of, nk_of = zip(*(shapes or [(0, 0)]), strict=True)
        return {
            "na": na,
            "nb": nb_of if len(shapes) > 1 else nb_of[0],
            "nk": nk_of if len(shapes) > 1 else nk_of[0],
            "parameters": len(columns),
            "rmse": np.sqrt(variance),
            "aic": misfit + 2 * len(columns),
            "bic": misfit + np.log(self.rows) * len(columns),
        }
