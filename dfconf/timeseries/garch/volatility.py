"""The GARCH recursion, its quasi-maximum-likelihood estimate and its permutation statistic.

``σ²[t] = ω + Σ α_j x²[t-j] + Σ β_j σ²[t-j]``, with p alphas and q betas.
"""

from __future__ import annotations

from dataclasses import dataclass
from warnings import catch_warnings, filterwarnings

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from dfconf._native.recursions import LANE_COUNT, garch_ranks
from dfconf._runtime import progress
from dfconf._typing import BoolArray, ByteArray, FloatArray, IntArray
from dfconf.exceptions import ConvergenceWarning, warn
from dfconf.ranks import Draws
from dfconf.timeseries.dynamics.polynomials import ONE, filtered, monic, total

_MOST_PERSISTENT = 1 - 1e-7
# Student's t₅ has the score ε² / (ε² + this many medians of ε²).
_MEDIANS = 9.5
# The part of α that tests the variance of the innovations.
SCALE_SHARE = 0.2
# A heavy-tailed sample usually lacks its share of huge squares, so its mean is too low. The true
# mean may exceed it by this many largest squares over n, for each standard error. It was set by
# simulation under Student's t₃.
TAIL_ALLOWANCE = 2.5
_STARTS = [(a, both) for a in (0.03, 0.1, 0.25) for both in (0.3, 0.7, 0.9, 0.98)]


@dataclass(frozen=True)
class Volatility:
    """``initial`` is x² and σ² before the sample, if they are known.

    A ``robust`` test bounds the score of each innovation. With ``unit_variance`` the test also
    asks that their squares have the mean 1, with this ``allowance`` for a heavy tail. With
    ``profile``, the default intervals are not those of the search.
    """

    p: int
    q: int
    initial: tuple[float, float] | None
    robust: bool = False
    unit_variance: bool = False
    allowance: float = TAIL_ALLOWANCE
    profile: bool = True

    @property
    def names(self) -> tuple[str, ...]:
        lags = (("alpha", self.p), ("beta", self.q))
        return ("omega", *(f"{name}[{j + 1}]" for name, count in lags for j in range(count)))

    def admissible(self, thetas: FloatArray) -> BoolArray:
        """σ² must forget its start; and without initial values, it needs a long-run mean."""
        persistence = np.clip(thetas[:, 1 + self.p * bool(self.initial) :], -1, 1).sum(axis=1)
        return (thetas[:, 0] > 0) & (thetas >= 0).all(axis=1) & (persistence < 1)

    def fitted_start(self, squares: FloatArray) -> FloatArray:
        """The initial values of the estimate. Unless known, a fading mean of the first squares."""
        if self.initial:
            return np.array([self.initial])
        head = squares[:75]
        return np.full((1, 2), np.average(head, weights=0.94 ** np.arange(len(head))))

    def variances(self, thetas: FloatArray, squares: FloatArray, start: FloatArray) -> FloatArray:
        """σ² for each candidate, from its row of initial values."""
        alphas, betas = thetas[:, 1 : 1 + self.p], thetas[:, 1 + self.p :]
        drive = thetas[:, :1] + filtered(np.column_stack([0 * thetas[:, 0], alphas]), ONE, squares)
        for weights, past in zip((alphas, betas), start.T, strict=True):
            early = np.cumsum(weights[:, ::-1], axis=1)[:, ::-1][:, : len(squares)]
            drive[:, : early.shape[1]] += early * past[:, None]
        return filtered(ONE, monic(-betas), drive)

    def simulated(self, theta: FloatArray, innovations: FloatArray) -> FloatArray:
        """Returns from the initial values, or else from the long-run variance."""
        square, variance = self.initial or (theta[0] / (1 - theta[1:].sum()),) * 2
        squares, variances = [square] * self.p, [variance] * self.q
        returns = np.empty(len(innovations))
        for t, innovation in enumerate(innovations):
            variance = theta @ [1.0, *squares, *variances]
            returns[t] = np.sqrt(variance) * innovation
            squares, variances = [returns[t] ** 2, *squares[:-1]], [variance, *variances][: self.q]
        return returns

    def forecast(self, theta: FloatArray, squares: FloatArray, steps: int) -> FloatArray:
        """The expected σ² in the next rows, where each x² is expected to equal its σ²."""
        start, lags = self.fitted_start(squares), max(self.p, self.q)
        variances = self.variances(theta[None], squares, start)[0]
        alphas, betas = (np.append(0.0, w)[None] for w in np.split(theta[1:], [self.p]))
        known = np.zeros((2, lags + steps))
        known[:, :lags] = squares[-lags:], variances[-lags:]
        drive = theta[0] + filtered(alphas, ONE, known[0]) + filtered(betas, ONE, known[1])
        return filtered(ONE, monic(-total(alphas, betas)[:, 1:]), drive[:, lags:])[0]

    def scores(
        self, theta: FloatArray, squares: FloatArray, start: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """σ², and ∇σ²/σ² with a row for each time."""
        variances, n = self.variances(theta[None], squares, start)[0], len(squares)
        direct = [np.ones(n)]
        for series, past, count in zip(
            (squares, variances), start[0], (self.p, self.q), strict=True
        ):
            direct += [np.append(np.full(lag, past), series)[:n] for lag in range(1, count + 1)]
        slopes = filtered(ONE, monic(-theta[None, 1 + self.p :]), np.array(direct))
        return variances, (slopes / variances).T

    def estimate(self, squares: FloatArray) -> FloatArray:
        """Maximise the Gaussian likelihood over stationary models."""
        unit = squares.mean()
        start, squares = self.fitted_start(squares) / unit, squares / unit
        counted = np.arange(1 + self.p + self.q) > 0

        def loss(theta: FloatArray) -> tuple[float, FloatArray]:
            advance(1)
            with np.errstate(all="ignore"):
                variances, scores = self.scores(theta, squares, start)
                ratios = squares / variances
                return np.mean(np.log(variances) + ratios), (1 - ratios) @ scores / len(ratios)

        def guess(alpha: float, both: float) -> FloatArray:
            alphas = [(alpha if self.q else both) / self.p] * self.p
            return np.array([1 - both, *alphas, *[(both - alpha) / max(self.q, 1)] * self.q])

        limit = {
            "type": "ineq",
            "fun": lambda theta: _MOST_PERSISTENT - theta @ counted,
            "jac": lambda theta: -1.0 * counted,
        }
        bounds = [(1e-8, 10.0)] + [(0.0, 1.0)] * (self.p + self.q)
        options = {"ftol": 1e-13, "maxiter": 500}
        with progress(None, "Estimating") as advance, catch_warnings():
            # Older versions of SLSQP overstep a bound by rounding, and say that they clip.
            filterwarnings("ignore", "Values in x were outside bounds")
            guesses = sorted((guess(*pair) for pair in _STARTS), key=lambda theta: loss(theta)[0])
            fits = [
                minimize(loss, theta, jac=True, bounds=bounds, constraints=limit, options=options)
                for theta in guesses[:2]
            ]
        best = min(fits, key=lambda fit: np.nan_to_num(fit.fun, nan=np.inf) - 1e-9 * fit.success)
        # Status 8 means that rounding stops the line search, as happens at the optimum.
        if best.status not in (0, 8):
            warn(
                f"The likelihood's optimiser stopped early ({best.message}). The region does "
                "not depend on the estimate.",
                ConvergenceWarning,
            )
        theta = np.maximum(best.x, [low for low, _ in bounds])
        theta[1:] *= _MOST_PERSISTENT / max(theta[1:].sum(), _MOST_PERSISTENT)
        theta[0] *= unit
        return theta


class ScorePermutation:
    """ScoPe (Csáji, 2016). Inadmissible candidates get the highest rank.

    The score is centred and measured in its own information, so the unit of x does not matter.
    """

    def __init__(self, model: Volatility, squares: FloatArray, draws: Draws, m: int) -> None:
        self._model, self._unit, n = model, squares.mean(), len(squares)
        self._squares = squares / self._unit
        self._orders = np.empty((-(-m // LANE_COUNT), n, LANE_COUNT), dtype=np.int32)
        for group, orders in enumerate(self._orders):
            orders[:] = draws.permutations(group * LANE_COUNT, (group + 1) * LANE_COUNT, n).T
        self.cost = (m + 60) * n * (model.p + model.q + 5) ** 2 / 4

    def ranks(self, candidates: FloatArray, earlier: ByteArray) -> IntArray:
        model, ranks = self._model, np.full(len(candidates), len(earlier))
        rows = np.flatnonzero(model.admissible(candidates))
        if not len(rows):
            return ranks
        thetas = candidates[rows]
        with np.errstate(all="ignore"):
            thetas[:, 0] /= self._unit
            start = np.empty((len(rows), 2))
            long_run = thetas[:, :1] / (1 - thetas[:, 1:].sum(axis=1, keepdims=True))
            start[:] = np.divide(model.initial, self._unit) if model.initial else long_run
            variances = model.variances(thetas, self._squares, start)
            innovations = self._squares / variances
            means, targets = innovations.mean(axis=1), innovations
            if model.robust:
                middle = np.median(innovations, axis=1)
                middle = np.where(middle > 0, middle, means)[:, None]
                targets = innovations / (innovations + _MEDIANS * middle)
            initial = np.column_stack([start, targets.mean(axis=1)])
            targets = targets - initial[:, 2:]
        found = garch_ranks(thetas, model.p, initial, innovations, targets, self._orders, earlier)
        finite = (variances.max(axis=1) < 1e100) & (means < 1e100)
        found = found[finite]
        if model.unit_variance:
            found = _with_scale(found, innovations[finite], len(earlier), model.allowance)
        ranks[rows[finite]] = found
        return ranks


def mean_square_errors(
    squares: FloatArray, z: float, allowance: float
) -> tuple[FloatArray, FloatArray]:
    """How far the true mean may lie below and above each row's, as a share of it."""
    shares, n = squares / squares.mean(axis=1, keepdims=True), squares.shape[1]
    errors = shares.std(axis=1) / np.sqrt(n) + 1e-300
    return z * errors, z * (errors + allowance * shares.max(axis=1) / n)


def _with_scale(ranks: IntArray, squares: FloatArray, m: int, allowance: float) -> IntArray:
    """Ranks that also reject, by Bonferroni, where the ``squares`` do not have the mean 1."""
    means = squares.mean(axis=1)
    errors = np.where(means > 1, *mean_square_errors(squares, 1.0, allowance))
    counts = np.minimum(
        (m + 1 - ranks) / (1 - SCALE_SHARE),
        2 * m * ndtr(-np.abs(np.log(means)) / errors) / SCALE_SHARE,
    )
    return m + 1 - np.ceil(counts - 1e-9).clip(1, m).astype(np.int64)
