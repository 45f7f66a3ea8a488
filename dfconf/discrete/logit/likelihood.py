"""The log-likelihood of a table of patterns, given the total of each stratum if there are strata.

Its argument is in coordinates in which the columns are orthonormal.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from dfconf._typing import FloatArray
from dfconf.discrete.logit.patterns import Patterns

_ROWS_PER_ROUND = 200


class Height(NamedTuple):
    value: float
    score: FloatArray
    information: FloatArray


class Summit(NamedTuple):
    point: FloatArray
    height: Height


class Binomial:
    """``root @ θ`` is the point that stands for θ."""

    def __init__(self, rows: Patterns) -> None:
        self.rows, columns = rows, rows.centered(rows.exog, rows.trials)
        self._trials, self._events = rows.trials * 1.0, rows.events * 1.0
        weights = np.sqrt(self._trials)
        basis, self.root = np.linalg.qr(weights[:, None] * columns)
        self.columns = np.ascontiguousarray(basis.T / weights)
        self._offsets = rows.offsets
        # Where the columns cancel as much of the offset as they can.
        self.start = -self.columns @ (self._trials * self._offsets)

    def chances(self, point: FloatArray) -> FloatArray:
        return expit(self.log_odds(point))

    def log_odds(self, point: FloatArray) -> FloatArray:
        return point @ self.columns + self._offsets

    def __call__(self, point: FloatArray) -> Height:
        value, residuals, weights = self._terms(self.log_odds(point))
        scaled = self.columns * np.sqrt(weights)
        return Height(value, self.columns @ residuals, scaled @ scaled.T)

    def _terms(self, log_odds: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Through the less likely outcome, so that nearly certain rows keep their digits."""
        size, up = np.abs(log_odds), log_odds > 0
        odds = np.exp(-size)
        chance, seen = odds / (1 + odds), np.where(up, self._trials - self._events, self._events)
        expected = self._trials * chance
        value = -(seen @ size + self._trials @ np.log1p(odds))
        return float(value), (seen - expected) * (1 - 2.0 * up), expected * (1 - chance)

    def penalty_score(self, point: FloatArray, information: FloatArray) -> FloatArray:
        """The gradient of half the log determinant of the information."""
        p = self.chances(point)
        leverage = (np.linalg.solve(information, self.columns) * self.columns).sum(axis=0)
        return self.columns @ (self._trials * p * (1 - p) * leverage * (0.5 - p))

    def margins(self, ray: FloatArray) -> FloatArray:
        """Of the unit rows that an endless rise must not lower, those that ``ray`` lowers most."""
        rows = self._comparisons(ray)
        rows = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300)
        return rows[np.argsort(rows @ ray)[:_ROWS_PER_ROUND]]

    def _comparisons(self, ray: FloatArray) -> FloatArray:
        rows = self.columns.T
        return np.vstack([rows[self._events > 0], -rows[self._events < self._trials]])


class Stratified(Binomial):
    """The binomial likelihood over the probability of each stratum's total.

    That probability is a Fourier sum. With an intercept that makes the total typical, at most 31
    frequencies give it to rounding, however large the stratum.
    """

    def log_odds(self, point: FloatArray) -> FloatArray:
        """With the intercepts at which each total is about its mean."""
        rows, slopes = self.rows, super().log_odds(point)
        rate = logit(rows.totals / rows.sizes)
        low = rate - np.maximum.reduceat(slopes, rows.starts)
        high = rate - np.minimum.reduceat(slopes, rows.starts)
        level = np.clip(rate, low, high)
        for turn in range(200):
            p = expit(slopes + level[rows.codes])
            excess = rows.sums(self._trials * p) - rows.totals
            spread = rows.sums(self._trials * p * (1 - p))
            done = np.abs(excess) <= 1e-3 * np.sqrt(spread) + 1e-6
            if done.all():
                break
            low, high = np.where(excess < 0, level, low), np.where(excess > 0, level, high)
            newton = level - excess / (spread + 1e-300)
            safe = (low < newton) & (newton < high) & (turn % 4 < 3)
            level = np.where(done, level, np.where(safe, newton, (low + high) / 2))
        return slopes + level[rows.codes]

    def __call__(self, point: FloatArray) -> Height:
        rows, log_odds, x = self.rows, self.log_odds(point), self.columns.T
        value, residuals, weights = self._terms(log_odds)
        p, q, spread = expit(log_odds), expit(-log_odds), np.sqrt(rows.sums(weights))
        # An odd period avoids the frequency at which a row with p = ½ has no logarithm.
        periods = np.minimum(rows.sizes + 1, 9 * spread + 20).astype(np.int64) | 1
        mass, first = np.zeros(len(periods)), np.zeros((len(periods), x.shape[1]))
        second, moved = np.zeros((len(periods), x.shape[1], x.shape[1])), np.zeros(len(rows))
        for j in range(min(periods.max() // 2, 30) + 1):
            angles = 2 * np.pi * j / periods
            turn = np.exp(1j * angles)[rows.codes]
            factors = q + p * turn
            wave = np.exp(rows.sums(self._trials * np.log(factors)) - 1j * angles * rows.totals)
            wave *= (2 if j else 1) * (j <= periods // 2) / periods
            shifts = rows.sums((weights * (turn - 1) / factors)[:, None] * x)
            mass += wave.real
            first += (wave[:, None] * shifts).real
            second += ((wave[:, None] * shifts)[:, :, None] * shifts[:, None]).real
            moved += (wave[rows.codes] * weights * turn / factors**2).real
        first /= mass[:, None]
        information = x.T * (moved / mass[rows.codes]) @ x - first.T @ first
        information += (second / mass[:, None, None]).sum(axis=0)
        return Height(value - np.log(mass).sum(), residuals @ x - first.sum(axis=0), information)

    def penalty_score(self, point: FloatArray, information: FloatArray) -> FloatArray:
        changes = [
            self(point + h).information - self(point - h).information
            for h in 1e-4 * np.eye(len(point))
        ]
        return np.trace(np.linalg.solve(information, np.array(changes)), axis1=1, axis2=2) / 4e-4

    def _comparisons(self, ray: FloatArray) -> FloatArray:
        """In each stratum, the lowest row with an event less the highest row with none."""
        rows, along = self.rows, ray @ self.columns
        cases = np.lexsort([np.where(rows.events > 0, along, np.inf), rows.codes])
        controls = np.lexsort([np.where(rows.events < rows.trials, -along, np.inf), rows.codes])
        return self.columns.T[cases[rows.starts]] - self.columns.T[controls[rows.starts]]
