"""Training by cross-validation, whose networks are kept and pooled.

1. For each typical γ, one network per fold follows a path from heavy shrinkage to light.
2. A few points of these paths are picked, each for what it adds to those before it.
3. These try freer noise and the penalties ξ and ρ, and train on while the held-out rows gain.
4. All their networks are pooled, and widened so that the held-out rows are covered.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from dfconf._checks import exact_fraction
from dfconf._runtime import ordered_map, progress, serial_blas
from dfconf._typing import FloatArray, IntArray
from dfconf.evidential.ennreg.network import PrototypeNetwork
from dfconf.evidential.ennreg.objective import PenalizedLoss, Penalties, k_means
from dfconf.evidential.ennreg.support import Support
from dfconf.evidential.fuzzy import formulas
from dfconf.ranks import Draws
from dfconf.ranks.calibration import conformal_rank

FOLDS = 5
LEVEL = 0.9
ROUND = 50  # optimiser steps between two looks at the held-out rows
_GAMMAS = (0.8, 1.6, 3.5, 8.0)
_ALWAYS_TRIED = 3
_SHRINKAGES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003)
_PICKS = 5
_TRIALS = {"noise": (0.1, 0.01), "xi": (1e-4, 1e-3), "rho": (0.01, 0.1)}
_ROWS_PER_PROTOTYPE = 4
_SEARCH_ROWS = 4000
# On fewer rows a step is mostly Python, and threads would only wait for each other.
_THREAD_ROWS = 2000
# Changes in the score: a rise that ends a path, and a fall that is worth more training.
_PATIENCE, _GAIN = 0.03, 0.002
# In standard deviations of y: where an interval stops being any use, and the least widening.
_USELESS, _NARROWEST = 5.0, 1e-3


@dataclass(frozen=True)
class Record:
    """How the training went. The figures come from held-out rows, in standardised units."""

    prototypes: int
    networks: int
    xi: float
    rho: float
    steps: int
    converged: bool
    widening: float
    rmse: float


@dataclass(frozen=True, eq=False)
class _Candidate:
    """One network per fold, and the (μ, σ, h) of each row from the one that did not see it."""

    gamma: float
    penalties: Penalties
    objectives: Sequence[PenalizedLoss]
    points: Sequence[FloatArray]
    held_out: FloatArray


def train(
    x: FloatArray,
    y: FloatArray,
    prototypes: int,
    given: dict[str, float | None],
    maxiter: int,
    draws: Draws,
    workers: int | None,
) -> tuple[PrototypeNetwork, Support, Record, FloatArray]:
    """The pooled network, its support, its record, and the held-out prediction of each row.

    ``given`` holds ξ and ρ, with ``None`` for one that is to be chosen.
    """
    order = draws.permutations(1, 2, len(y))[0]
    x, y = x[order], y[order]
    trials = [(k, v) for k, values in _TRIALS.items() if given.get(k) is None for v in values]
    stages = len(_GAMMAS) * len(_SHRINKAGES) + len(trials) + 1
    with serial_blas, progress(stages, "Training ENNreg") as advance:
        search = _Search(x, y, workers, advance)
        count = max(1, min(prototypes, search.fewest_rows // _ROWS_PER_PROTOTYPE))
        start = Penalties(_SHRINKAGES[0], given["xi"] or 0.0, given["rho"] or 0.0)
        candidates: list[_Candidate] = []
        for k, gamma in enumerate(_GAMMAS):
            # Few responses are rough enough for the sharpest prototypes.
            if k < _ALWAYS_TRIED or search.pick(candidates, 1)[0].gamma == _GAMMAS[k - 1]:
                candidates += search.path(gamma, count, start, draws, k)
            else:
                advance(len(_SHRINKAGES))
        chosen = search.pick(candidates, _PICKS)
        for name, value in trials:
            tried = search.train_on(chosen, ROUND, **{name: value})
            chosen = tried if search.score(tried) < search.score(chosen) - _GAIN else chosen
            advance(1)
    with serial_blas, progress(None, "Finishing ENNreg") as advance:
        chosen, converged = search.finish(chosen, maxiter, advance)
        support = Support.of(x)

    mu, sigma, h = _pooled(chosen)
    widening = _widening(np.abs(y - mu), formulas.belief_radius(LEVEL, sigma, h))
    members = [f.network(z) for c in chosen for f, z in zip(c.objectives, c.points, strict=True)]
    record = Record(
        prototypes=count,
        networks=len(members),
        xi=chosen[0].penalties.xi,
        rho=chosen[0].penalties.rho,
        steps=search.steps,
        converged=converged,
        widening=widening,
        rmse=float(np.sqrt(np.mean((y - mu) ** 2))),
    )
    held_out = np.array([mu, sigma * widening, h / widening**2])[:, np.argsort(order)]
    return PrototypeNetwork.pool(members).widened(widening), support, record, held_out


class _Search:
    """Shuffled rows in folds. Until `finish` it works on the first few thousand."""

    def __init__(
        self, x: FloatArray, y: FloatArray, workers: int | None, advance: Callable[[int], object]
    ) -> None:
        self._all = x, y, _folds(x, y)
        self._x, self._y, self._fold = (part[:_SEARCH_ROWS] for part in self._all)
        self._workers, self._advance = workers, advance
        self.fewest_rows = len(self._y) - int(np.bincount(self._fold).max())
        self.steps = 0

    def path(
        self, gamma: float, count: int, penalties: Penalties, draws: Draws, number: int
    ) -> list[_Candidate]:
        objectives = []
        for fold in range(FOLDS):
            x, y = self._training_rows(fold)
            stream = 2 + number * FOLDS + fold
            starts = x[draws.permutations(stream, stream + 1, len(y))[0, :count]]
            # A ρ that the user gave must be able to move γ, or shrinkage would overrule it.
            objectives.append(PenalizedLoss(x, y, k_means(x, starts), gamma, penalties.rho > 0))
        last = _Candidate(gamma, penalties, objectives, [f.start for f in objectives], np.empty(0))
        path, scores = [], []
        for shrinkage in _SHRINKAGES:
            (last,) = self.train_on([last], shrinkage=shrinkage)
            path.append(last)
            scores.append(self.score([last]))
            self._advance(1)
            if scores[-1] > min(scores) + _PATIENCE:
                break
        self._advance(len(_SHRINKAGES) - len(path))
        return path

    def pick(self, candidates: list[_Candidate], most: int) -> list[_Candidate]:
        chosen: list[_Candidate] = []
        for _ in range(most):
            best = min(candidates, key=lambda c: self.score([*chosen, c]))
            if chosen and self.score([*chosen, best]) >= self.score(chosen):
                break
            chosen.append(best)
        return chosen

    def finish(
        self, chosen: list[_Candidate], maxiter: int, advance: Callable[[int], object]
    ) -> tuple[list[_Candidate], bool]:
        """Train on all rows until the score levels off, and say whether it did."""
        best = self.score(chosen)
        if len(self._all[1]) > len(self._y):
            self._x, self._y, self._fold = self._all
            best = np.inf
            for candidate in dict.fromkeys(chosen):
                for fold, objective in enumerate(candidate.objectives):
                    objective.use_rows(*self._training_rows(fold))
        for done in range(0, maxiter, ROUND):
            tried = self.train_on(chosen, min(ROUND, maxiter - done))
            score = self.score(tried)
            advance(1)
            if score > best - _GAIN:
                return (tried if score < best else chosen), True
            chosen, best = tried, score
        return chosen, False

    def train_on(
        self, candidates: list[_Candidate], steps: int = ROUND, **changes: float
    ) -> list[_Candidate]:
        """Each candidate after some more steps, with these penalties changed."""
        trained = {
            c: self._train(c, replace(c.penalties, **changes), steps)
            for c in dict.fromkeys(candidates)
        }
        return [trained[c] for c in candidates]

    def score(self, candidates: list[_Candidate]) -> float:
        """The mean of the logarithms of the RMSE and of Winkler's interval score.

        The second rewards intervals that are short where they can be and long where they must be.
        """
        mu, sigma, h = _pooled(candidates)
        error, radius = np.abs(self._y - mu), formulas.belief_radius(LEVEL, sigma, h)
        radius = np.minimum(radius * _widening(error, radius), _USELESS)
        winkler = np.mean(radius + np.maximum(error - radius, 0) / (1 - LEVEL))
        return float(np.log(np.sqrt(np.mean(error**2)) + _NARROWEST) + np.log(winkler)) / 2

    def _train(self, candidate: _Candidate, penalties: Penalties, steps: int) -> _Candidate:
        def descend(fold: int) -> tuple[FloatArray, int, FloatArray]:
            objective = candidate.objectives[fold]
            found = minimize(
                objective,
                candidate.points[fold],
                args=(objective.prior(penalties), penalties.xi, penalties.rho),
                jac=True,
                method="L-BFGS-B",
                options={"maxiter": steps, "maxcor": 6},
            )
            unseen = self._x[self._fold == fold]
            return found.x, found.nit, objective.network(found.x).predict(unseen)

        points, held_out = [], np.empty((3, len(self._y)))
        workers = self._workers if len(self._y) >= _THREAD_ROWS else 1
        for fold, (z, taken, predicted) in enumerate(ordered_map(descend, range(FOLDS), workers)):
            points.append(z)
            held_out[:, self._fold == fold] = predicted
            self.steps += taken
        return replace(candidate, penalties=penalties, points=points, held_out=held_out)

    def _training_rows(self, fold: int) -> tuple[FloatArray, FloatArray]:
        kept = self._fold != fold
        return self._x[kept], self._y[kept]


def _folds(x: FloatArray, y: FloatArray) -> IntArray:
    """Copies of a row share a fold, or validation would reward learning them by heart."""
    _, first, copy_of = np.unique(
        np.column_stack([x, y]), axis=0, return_index=True, return_inverse=True
    )
    if (first < _SEARCH_ROWS).sum() < FOLDS:
        return np.arange(len(y)) % FOLDS
    return np.argsort(np.argsort(first))[copy_of.ravel()] % FOLDS


def _pooled(candidates: list[_Candidate]) -> FloatArray:
    """The held-out predictions, pooled as `PrototypeNetwork.pool` pools the networks."""
    mu, sigma, h = np.stack([c.held_out for c in candidates], axis=1)
    weights = h + np.finfo(float).tiny
    weights /= weights.sum(axis=0)
    spread = np.sqrt(len(candidates) * ((weights * sigma) ** 2).sum(axis=0))
    return np.array([(weights * mu).sum(axis=0), spread, h.mean(axis=0)])


def _widening(error: FloatArray, radius: FloatArray) -> float:
    """The factor at which the intervals cover their share of one more row."""
    ratios = np.sort(error / radius)
    rank = min(conformal_rank(len(ratios), exact_fraction(1 - LEVEL)), len(ratios))
    return max(float(ratios[rank - 1]), _NARROWEST)
