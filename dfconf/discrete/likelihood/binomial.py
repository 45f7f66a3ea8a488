"""Log-likelihoods of a table of binomial counts: logit, probit and conditional logit."""

from __future__ import annotations

import numpy as np
from scipy.special import erfcx, expit, log_ndtr, logit

from dfconf._numerics.newton import LogLikelihood
from dfconf._typing import FloatArray
from dfconf.discrete.likelihood.base import Likelihood
from dfconf.discrete.likelihood.patterns import Patterns


class Binomial(Likelihood):
    """The likelihood of logistic regression."""

    def __init__(self, rows: Patterns) -> None:
        self.rows, self._trials, self._events = rows, rows.trials * 1.0, rows.events * 1.0
        super().__init__(rows.centered(rows.exog, rows.trials), self._trials, rows.offsets)

    def __call__(self, point: FloatArray) -> LogLikelihood:
        value, residuals, weights = self.terms(self.linear_predictor(point))
        return LogLikelihood(value, self.columns @ residuals, self._cross_products(weights))

    def _cross_products(self, weights: FloatArray) -> FloatArray:
        scaled = self.columns * np.sqrt(weights)
        return scaled @ scaled.T

    def _leverage(self, information: FloatArray) -> FloatArray:
        return (np.linalg.solve(information, self.columns) * self.columns).sum(axis=0)

    def terms(self, index: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """The log-likelihood, and each row's first derivative and minus its second."""
        # Through the less likely outcome, so that nearly certain rows keep their digits.
        size, up = np.abs(index), index > 0
        odds = np.exp(-size)
        chance, seen = odds / (1 + odds), np.where(up, self._trials - self._events, self._events)
        expected = self._trials * chance
        value = -(seen @ size + self._trials @ np.log1p(odds))
        return float(value), (seen - expected) * (1 - 2.0 * up), expected * (1 - chance)

    def penalty_score(self, point: FloatArray, information: FloatArray) -> FloatArray:
        p, leverage = expit(self.linear_predictor(point)), self._leverage(information)
        return self.columns @ (self._trials * p * (1 - p) * leverage * (0.5 - p))

    def margins(self, ray: FloatArray) -> FloatArray:
        rows = self.columns.T
        return np.vstack([rows[self._events > 0], -rows[self._events < self._trials]])


class BinomialProbit(Binomial):
    """The likelihood of probit regression, with the observed information."""

    def terms(self, index: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        events = self._events
        value, residuals, weights = 0.0, np.zeros(len(index)), np.zeros(len(index))
        for sign, counts in ((1, events), (-1, self._trials - events)):
            seen = np.flatnonzero(counts)
            margin = sign * index[seen]
            slope = _mills_ratio(margin)
            value += counts[seen] @ log_ndtr(margin)
            residuals[seen] += sign * counts[seen] * slope
            weights[seen] += counts[seen] * np.clip(slope * (slope + margin), 0, 1)
        return value, residuals, weights

    def penalty(self, point: FloatArray, information: FloatArray) -> float:
        index = self.linear_predictor(point)
        weights = self._trials * _mills_ratio(index) * _mills_ratio(-index)
        return super().penalty(point, self._cross_products(weights))

    def penalty_score(self, point: FloatArray, information: FloatArray) -> FloatArray:
        index = self.linear_predictor(point)
        up, down = _mills_ratio(index), _mills_ratio(-index)
        weights = self._trials * up * down
        leverage = self._leverage(self._cross_products(weights))
        return self.columns @ (weights * leverage * ((down - up) / 2 - index))


def _mills_ratio(margin: FloatArray) -> FloatArray:
    """The inverse Mills ratio: the normal density over the distribution function."""
    return np.sqrt(2 / np.pi) / erfcx(-margin / np.sqrt(2))


class Stratified(Binomial):
    """The binomial likelihood over the probability of each stratum's total.

    That probability is a Fourier sum. With an intercept that makes the total typical, at most 31
    frequencies give it to rounding, however large the stratum.
    """

    def linear_predictor(self, point: FloatArray) -> FloatArray:
        """With the intercepts at which each total is about its mean."""
        rows, slopes = self.rows, super().linear_predictor(point)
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

    def __call__(self, point: FloatArray) -> LogLikelihood:
        value, scores, informations = self.by_stratum(point)
        return LogLikelihood(value, scores.sum(axis=0), informations.sum(axis=0))

    def by_stratum(self, point: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """The log-likelihood, and the score and the information of each stratum."""
        rows, log_odds, x = self.rows, self.linear_predictor(point), self.columns.T
        value, residuals, weights = self.terms(log_odds)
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
        weighted = x * (moved / mass[rows.codes])[:, None]
        informations = np.stack([rows.sums(weighted * column[:, None]) for column in x.T], axis=1)
        informations += second / mass[:, None, None] - first[:, :, None] * first[:, None]
        return value - np.log(mass).sum(), rows.sums(residuals[:, None] * x) - first, informations

    def penalty_score(self, point: FloatArray, information: FloatArray) -> FloatArray:
        changes = [
            self(point + h).information - self(point - h).information
            for h in 1e-4 * np.eye(len(point))
        ]
        return np.trace(np.linalg.solve(information, np.array(changes)), axis1=1, axis2=2) / 4e-4

    def margins(self, ray: FloatArray) -> FloatArray:
        """In each stratum, the lowest row with an event less the highest row with none."""
        rows, along = self.rows, ray @ self.columns
        cases = np.lexsort([np.where(rows.events > 0, along, np.inf), rows.codes])
        controls = np.lexsort([np.where(rows.events < rows.trials, -along, np.inf), rows.codes])
        return self.columns.T[cases[rows.starts]] - self.columns.T[controls[rows.starts]]


def logit_likelihood(rows: Patterns) -> Binomial:
    """Conditional on each stratum's total, if there are strata."""
    return Binomial(rows) if rows.strata is None else Stratified(rows)
