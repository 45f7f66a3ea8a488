"""The block scores of any contrasts of a fit."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from dfconf._blocks.flips import Estimates, Flips, Sweep, joint_pvalue
from dfconf._blocks.partition import (
    NO_INFORMATION,
    RIDGE,
    HalfWidths,
    Partition,
    best_partition,
    predicted_width,
    scores,
)
from dfconf._blocks.pieces import Pieces, usual_count
from dfconf._blocks.refits import BlockEstimates, Refits
from dfconf._caching import cached_property
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Draws

# Half-samples pay a factor 2 in α, so they never beat blocks that are predicted narrower than this.
_BEST_HALVES = 1.14
_PATTERNS, _FEWER_PATTERNS = 20_000, 10_000
_REMEMBERED_CELLS = 2e7
Value = TypeVar("Value")


class Blocks:
    """Partitions for the level ``alpha``, and sign changes of their scores at any level.

    ``refits`` is needed with crossing effects or a robust ``loss``. Values of contrasts are
    offsets from least squares in z, so one unit is σ.
    """

    def __init__(
        self,
        pieces: Pieces,
        draws: Draws,
        alpha: float,
        refits: Refits | None = None,
        loss: str | None = None,
    ) -> None:
        self.pieces, self.alpha, self.refits, self.loss = pieces, alpha, refits, loss
        self.flips = Flips(draws, _PATTERNS if pieces.balanced else _FEWER_PATTERNS)
        self._d = len(pieces.sums.estimate)
        self.slack = pieces.sums.rounding + 1e-8 * np.sqrt(pieces.classical.scale)
        self._memory: dict[tuple[str, bytes], Any] = {}

    def partition(self, directions: FloatArray) -> Partition:
        if self.pieces.balanced:
            return self._remembered("partition", directions, self._balanced)
        width = predicted_width(self._scores(self._shared, directions)[1], self.alpha)
        return Partition(np.arange(len(self._shared)), self._shared, width)

    def beat_halves(self, directions: FloatArray) -> bool:
        width = self.partition(directions).width
        return width <= _BEST_HALVES or width <= self._half_widths(directions, self.alpha)

    def scores(
        self, directions: FloatArray, labels: IntArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Each block's a and C, in the contrasts' own blocks or those of ``labels``."""
        if labels is None:
            labels, products, _ = self.partition(directions)
        else:
            products = self._products(labels)
        if self.loss is None:
            return self._scores(products, directions)
        own = self._remembered("robust", labels, self._robust)
        information = self._scores(products, directions)[1] * own.weights[:, None, None]
        return (information @ (own.estimates @ directions.T)[:, :, None])[:, :, 0], information

    def count(self, directions: FloatArray) -> int:
        """The number of blocks that tell something."""
        information = self._scores(self.partition(directions).products, directions)[1]
        return int(information.any(axis=(1, 2)).sum())

    def estimates(self, direction: FloatArray) -> Estimates:
        def work(directions: FloatArray) -> Estimates:
            a, c = map(np.ravel, self.scores(directions))
            return Estimates(self.flips, a[c > 0], c[c > 0], self.slack)

        return self._remembered("estimates", direction[None], work)

    def joint_pvalue(self, directions: FloatArray, values: FloatArray) -> float:
        a, information = self.scores(directions)
        found = (a - information @ values)[information.any(axis=(1, 2))]
        return joint_pvalue(self.flips, found @ metric(information), self.slack)

    def ratio(self, pair: FloatArray, estimates: FloatArray) -> Sweep:
        """The accepted ratios of two contrasts, from each block's own estimates of both."""
        directions, factor = np.linalg.qr(pair.T)
        a, information = self.scores(directions.T)
        usable = np.linalg.eigvalsh(information)[:, 0] > NO_INFORMATION
        covariances = np.linalg.inv(information[usable])
        own = estimates + (covariances @ a[usable, :, None])[:, :, 0] @ factor
        variances = (factor.T @ covariances @ factor).diagonal(axis1=1, axis2=2)
        weighted = own / np.sqrt(variances.prod(axis=1, keepdims=True))
        return Sweep(self.flips, weighted[:, :1], weighted[:, 1:])

    def _scores(
        self, products: FloatArray, directions: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        if self.pieces.balanced or len(directions) > 1 or products is not self._shared:
            return scores(products, directions)
        # One inverse for each block serves every single contrast.
        weights = self._shared_inverses @ directions[0]
        c = 1 / (weights @ directions[0])
        c[c < NO_INFORMATION] = 0.0
        return (c * (weights * products[:, :-1, -1]).sum(axis=1))[:, None], c[:, None, None]

    def _products(self, labels: IntArray) -> FloatArray:
        if self.refits and self.refits.crossing:
            return self.refits.products(labels)
        products, count = self.pieces.products, len(labels)
        members = sparse.csc_matrix((np.ones(count), labels, np.arange(count + 1)))
        return (members @ products.reshape(count, -1)).reshape(-1, *products.shape[1:])

    def _balanced(self, directions: FloatArray) -> Partition:
        # A block loses nothing if the contrasts' columns are orthogonal to the others within it.
        pulled = directions @ self.pieces.products[:, :-1, :-1]
        own = pulled @ directions.T
        features = (pulled - own @ directions / 2).reshape(len(own), -1)
        n, nuisances = self.pieces.n, self._d + (self.refits.levels if self.refits else 0)
        if self.refits:
            features = np.hstack([features, self.refits.features(directions)])

        def measure(labels: IntArray) -> Partition:
            products = self._products(labels)
            return Partition(
                labels, products, predicted_width(scores(products, directions)[1], self.alpha)
            )

        # A robust fit needs rows to spare, to tell an outlier from the rest.
        most = n // (3 * nuisances + 4) if self.loss else n
        sizes = own.trace(axis1=1, axis2=2)
        return best_partition(features, sizes, usual_count(n, nuisances), most, self.alpha, measure)

    def _robust(self, labels: IntArray) -> BlockEstimates:
        assert self.refits is not None and self.loss is not None
        return self.refits.robust(labels, self.loss)

    @cached_property
    def _shared(self) -> FloatArray:
        return self._products(np.arange(len(self.pieces.products)))

    @cached_property
    def _shared_inverses(self) -> FloatArray:
        return np.linalg.inv(self._shared[:, :-1, :-1] + RIDGE * np.eye(self._d))

    @cached_property
    def _half_widths(self) -> HalfWidths:
        return HalfWidths(self.pieces.products)

    def _remembered(self, what: str, given: Any, work: Callable[[Any], Value]) -> Value:
        key = what, given.tobytes()
        if (found := self._memory.get(key)) is None:
            if (
                len(self._memory) * max(4 * self.flips.most, self.pieces.products.size / 10)
                > _REMEMBERED_CELLS
            ):
                self._memory.clear()
            with serial_blas:
                found = self._memory[key] = work(given)
        return found


def metric(information: FloatArray) -> FloatArray:
    """The matrix that gives the summed scores equal variances, if the noise has one variance."""
    values, vectors = np.linalg.eigh(information.sum(axis=0))
    return vectors / np.sqrt(np.where(values > NO_INFORMATION, values, np.inf))
