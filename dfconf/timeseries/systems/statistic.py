"""The rank test of a linear system, on trajectories with the errors' signs changed."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dfconf._checks import check_size
from dfconf._native.recursions import LANE_COUNT, Trajectories
from dfconf._typing import ByteArray, FloatArray, IntArray
from dfconf.ranks import Draws, Signs
from dfconf.timeseries.dynamics.loop import Transfer
from dfconf.timeseries.dynamics.polynomials import ONE, padded
from dfconf.timeseries.dynamics.structure import Signal, Structure

MAX_SIGNS = 1e9
MAX_WORK = 1e11
_OVERFLOW = 1e140


def check_work(m: int, n: int, d: int, most_draws: float) -> None:
    """Ctrl-C is answered between candidates, so one candidate must not take minutes."""
    check_size(f"m × rows, with m={m} and {n:,} rows,", m * n, most_draws, "Use a smaller m.")
    check_size(
        "m × rows × parameters²", m * n * d * d, MAX_WORK, "Use a smaller m or lower orders."
    )


class Resimulation:
    """Candidates from which the noise cannot be recovered get the highest rank."""

    def __init__(
        self,
        structure: Structure,
        y: FloatArray,
        inputs: FloatArray,
        loop: Transfer | None,
        draws: Draws,
        m: int,
    ) -> None:
        self._structure, self._data, n = structure, (y, inputs, loop), len(y) - structure.start
        self._words = Signs(draws, m + -m % LANE_COUNT, n).words(0, -(-n // 64))
        # Without noise the errors are rounding, whose signs are not random.
        self._floor = float(np.square(1e-14 * y).sum())
        self.rows = len(y)
        self.cost = (m + 60) * len(y) * (structure.size + structure.nuisances + 3) ** 2 / 4

    def ranks(self, candidates: FloatArray, earlier: ByteArray) -> IntArray:
        ranks = np.full(len(candidates), len(earlier))
        return self._filled(ranks, candidates, lambda paths, rows: paths.ranks(earlier))

    def scores(self, candidates: FloatArray) -> FloatArray:
        """The vectors whose lengths are ranked. A candidate that has none gets NaN."""
        shape = self._words.shape[1], self._structure.size + self._structure.nuisances
        scores = np.full((len(candidates), *shape), np.nan)
        return self._filled(scores, candidates, lambda paths, rows: paths.scores())

    def above(
        self,
        candidates: FloatArray,
        earlier: ByteArray,
        orders: IntArray,
        counts: IntArray,
        enough: int,
        patience: int,
    ) -> IntArray:
        """How many of the first ``counts`` in each row of ``orders`` outrank the observed data."""
        return self._filled(
            np.zeros(len(candidates), dtype=np.int64),
            candidates,
            lambda paths, rows: paths.above(earlier, orders[rows], counts[rows], enough, patience),
        )

    def _filled(
        self,
        answers: np.ndarray,
        candidates: FloatArray,
        ask: Callable[[Trajectories, IntArray], np.ndarray],
    ) -> np.ndarray:
        rows = np.flatnonzero(self._structure.admissible(candidates))
        if len(rows):
            with np.errstate(over="ignore", invalid="ignore"):
                errors, signals = self._structure.signals(candidates[rows], *self._data)
                found = ask(self._trajectories(errors, signals), rows)
            finite = np.abs(errors).max(axis=1) < _OVERFLOW
            answers[rows[finite]] = found[finite]
        return answers

    def _trajectories(self, errors: FloatArray, signals: list[Signal]) -> Trajectories:
        structure, (k, n) = self._structure, errors.shape
        filters = [signal.response or (ONE[:, :0], ONE) for signal in signals]
        lengths = np.array([[part.shape[1] for part in pair] for pair in filters])
        width, start = int(lengths.max()), structure.start
        pad = max(width, structure.longest_lag, start)
        values = np.zeros((k, len(signals), pad + n - start))
        tops, bottoms = np.empty((2, k, len(signals), width))
        for s, (signal, (top, bottom)) in enumerate(zip(signals, filters, strict=True)):
            # Beside a constant, centring changes nothing but the rounding.
            centered = s > 0 and structure.constant and structure.conditional
            values[:, s, pad - start :] = signal.values - (
                signal.values[0].mean() if centered else 0
            )
            tops[:, s], bottoms[:, s] = padded(top, width), padded(bottom, width)
        sources, lags = np.array([(s, j) for s, one in enumerate(signals) for j in one.lags]).T
        errors = np.ascontiguousarray(errors[:, start:])
        return Trajectories(
            errors, values, tops, bottoms, lengths, sources, lags, self._words, self._floor
        )
