"""The four statistics, and a user's own. Each ranks candidates given as rows of probabilities."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from dfconf._checks import float_array
from dfconf._native.labels import neighbor_ranks, projected_ranks
from dfconf._native.ranking import rank_rows
from dfconf._typing import ByteArray, FloatArray, IntArray
from dfconf._usercode import name_of
from dfconf.discrete.families import Family, OwnFamily, ProbitLink, variances
from dfconf.discrete.resampling.samples import Samples
from dfconf.exceptions import InputError
from dfconf.kernels import Kernel, low_rank_factor
from dfconf.ranks import Draws

MAX_NEIGHBORS = 10_000
_MAX_POINTS = 2000
_MAX_RANK, _FACTOR_CELLS = 500, 1e7
_ROUNDING = 1e-13
_NONE = np.empty((0, 1, 1))


class LabelStatistic(ABC):
    cost: float

    @abstractmethod
    def ranks(
        self, probabilities: FloatArray, earlier: ByteArray, thetas: FloatArray | None = None
    ) -> IntArray: ...


class ProjectedResiduals(LabelStatistic):
    """``‖basisᵀ (labels - p)‖``, or the distance of ``basisᵀ labels`` from its mean if ``pooled``.

    The sums are kept for the ``typical`` probabilities, from which a candidate moves few labels.
    """

    def __init__(
        self, samples: Samples, basis: FloatArray, typical: FloatArray, pooled: bool = False
    ) -> None:
        self._samples, self._basis, self._pooled = samples, _summable(basis), pooled
        self._passed, self._sums = samples.sums(typical, self._basis)
        self._rounding = _ROUNDING * np.linalg.norm(basis, axis=1).sum()
        moved = samples.m * np.sqrt(samples.n)
        self.cost = (basis.shape[1] + 10) * (moved + 20 * samples.n)

    def ranks(
        self, probabilities: FloatArray, earlier: ByteArray, thetas: FloatArray | None = None
    ) -> IntArray:
        return self._ranks(probabilities, _NONE, np.ones(len(probabilities)), earlier)

    def _ranks(
        self, probabilities: FloatArray, metric: FloatArray, sizes: FloatArray, earlier: ByteArray
    ) -> IntArray:
        return projected_ranks(
            self._samples.thresholds,
            self._samples.order,
            probabilities,
            self._passed[None],
            self._basis[None],
            self._sums[None],
            _NONE[:, 0] if self._pooled else probabilities @ self._basis,
            metric,
            self._rounding * sizes,
            earlier,
        )


def _summable(basis: FloatArray) -> FloatArray:
    """Rounded in its last bits, so that sums of rows are exact whatever their order."""
    grid = 2 * np.spacing(np.abs(basis).sum(axis=0) + 1e-290)
    return np.ascontiguousarray(np.rint(basis / grid) * grid)


def kernel_statistic(
    samples: Samples, kernel: Kernel, inputs: FloatArray, typical: FloatArray, pooled: bool
) -> ProjectedResiduals:
    """Algorithm III, or Algorithm II if ``pooled``, on a factor of the Gram matrix."""
    rank = min(_MAX_RANK, max(int(_FACTOR_CELLS / max(samples.n, samples.m)), 10))
    low = low_rank_factor(kernel, inputs, max_rank=rank, tol=1e-8)
    if not low.rank:
        raise InputError(f"The kernel {kernel!r} is zero on all the inputs.")
    return ProjectedResiduals(samples, low.factor, typical, pooled)


class Score(ProjectedResiduals):
    """The model's score, in the norm of the inverse Fisher information at the candidate."""

    def __init__(
        self, samples: Samples, family: Family, exog: FloatArray, typical: FloatArray
    ) -> None:
        super().__init__(samples, _orthonormal(exog[None])[0], typical)
        self._family, self._exog = family, exog
        if isinstance(family, ProbitLink | OwnFamily):
            self.cost = (exog.shape[1] + 10) * samples.n * (samples.m / 4 + 50)

    def ranks(
        self, probabilities: FloatArray, earlier: ByteArray, thetas: FloatArray | None = None
    ) -> IntArray:
        family, noise = self._family, variances(probabilities)
        if isinstance(family, ProbitLink):
            basis: FloatArray = family.score_weights(probabilities)[:, :, None] * self._basis
        elif isinstance(family, OwnFamily) and thetas is not None:
            slopes = np.array([family.jacobian(self._exog, theta) for theta in thetas])
            basis = _orthonormal(slopes / noise[:, :, None])
        else:
            return self._ranks(probabilities, *_metric(self._basis, noise), earlier)
        # Each candidate has a basis of its own, so its sums start from the likelier labels.
        samples, likelier = self._samples, probabilities > 0.5
        start = np.repeat(likelier[:, None] @ basis, samples.m, axis=1)
        start[:, 0] = samples.observed @ basis
        metric, sizes = _metric(basis, noise)
        return projected_ranks(
            samples.thresholds,
            samples.order,
            probabilities,
            likelier.astype(np.int32) * np.int32(samples.m - 1),
            np.ascontiguousarray(basis),
            start,
            np.ascontiguousarray((probabilities[:, None] @ basis)[:, 0]),
            metric,
            _ROUNDING * np.linalg.norm(basis, axis=2).sum(axis=1) * sizes,
            earlier,
        )


def _orthonormal(matrices: FloatArray) -> FloatArray:
    """Orthonormal columns with the same span. Those beyond the rank are zero."""
    lengths = np.linalg.norm(matrices, axis=1, keepdims=True) + 1e-300
    basis, singular, _ = np.linalg.svd(matrices / lengths, full_matrices=False)
    return basis * (singular > 1e-13)[:, None, :]


def _metric(basis: FloatArray, noise: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The inverse roots of the information, and their norms. Certain labels make it singular."""
    columns = np.ascontiguousarray(basis.swapaxes(-1, -2))
    values, vectors = np.linalg.eigh((noise[:, None] * columns) @ basis)
    roots = np.sqrt(np.maximum(values, 1e-12))
    return np.ascontiguousarray(vectors.transpose(0, 2, 1) / roots[:, :, None]), 1 / roots[:, 0]


class Neighbors(LabelStatistic):
    """Algorithm I: the distance of p from the mean label among each input's k nearest."""

    def __init__(self, samples: Samples, inputs: FloatArray, k: int, draws: Draws) -> None:
        from scipy.spatial import KDTree

        # The order of the rows may follow the labels, so it must not decide among tied inputs.
        shuffled = draws.permutations(1, 2, samples.n)[0]
        self._samples, self._points = samples, shuffled[:_MAX_POINTS]
        nearest = KDTree(inputs[shuffled]).query(inputs[self._points], k)[1]
        self._neighbors = shuffled[nearest.reshape(-1, k)]
        self.cost = samples.m * (4 * samples.n + self._neighbors.size / 8) + 200 * samples.n

    def ranks(
        self, probabilities: FloatArray, earlier: ByteArray, thetas: FloatArray | None = None
    ) -> IntArray:
        samples = self._samples
        return neighbor_ranks(
            samples.thresholds,
            samples.order,
            probabilities,
            samples.observed.astype(np.uint8),
            self._points,
            self._neighbors,
            earlier,
        )


class OwnStatistic(LabelStatistic):
    """A user's ``function(exog, labels, p)``, with a row of 0/1 labels for each sample."""

    def __init__(self, samples: Samples, exog: FloatArray, function: Callable) -> None:
        self._samples, self._exog, self._function = samples, exog, function
        self.cost = 30 * samples.m * samples.n + 2e5

    def ranks(
        self, probabilities: FloatArray, earlier: ByteArray, thetas: FloatArray | None = None
    ) -> IntArray:
        m, name = self._samples.m, f"The statistic {name_of(self._function)}"
        values = np.empty((len(probabilities), m))
        for row, p in zip(values, probabilities, strict=True):
            raw = self._function(self._exog, self._samples.labels(p).T.astype(float), p.copy())
            found = float_array(name, raw, finite=False)
            if found.shape != (m,):
                raise InputError(
                    f"{name} must return one number for each of the {m} rows of labels; got the "
                    f"shape {found.shape}."
                )
            row[:] = found
        if np.isnan(values).any():
            raise InputError(f"{name} returned NaN.")
        return rank_rows(values, earlier, 0.0)


class OnParameters:
    """A statistic whose candidates are parameters.

    Unless ``strict``, one outside the family's domain gets the rank m + 1, which no range keeps.
    """

    def __init__(
        self, statistic: LabelStatistic, family: Family, exog: FloatArray, strict: bool
    ) -> None:
        self._statistic, self._family, self._exog, self._strict = statistic, family, exog, strict
        self.cost = statistic.cost

    def ranks(self, candidates: FloatArray, earlier: ByteArray) -> IntArray:
        probabilities = self._family.probabilities(self._exog, candidates, self._strict)
        valid = ~np.isnan(probabilities).any(axis=1)
        ranks = np.full(len(candidates), len(earlier) + (not self._strict))
        if valid.any():
            ranks[valid] = self._statistic.ranks(probabilities[valid], earlier, candidates[valid])
        return ranks
