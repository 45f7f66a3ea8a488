"""The usual asymptotic inference, which the guaranteed results are shown beside."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dfconf._numerics.least_squares import triangle_of
from dfconf._typing import FloatArray, IntArray

_FULL_LEVERAGE = 1 - 1e-10


def _sum_by(codes: IntArray, values: FloatArray) -> tuple[IntArray, FloatArray]:
    """The codes that occur, and the sum of the rows of each."""
    present, places = np.unique(codes, return_inverse=True)
    ones = np.ones(len(codes)), places, np.arange(len(codes) + 1)
    return present, sparse.csc_matrix(ones, shape=(len(present), len(codes))) @ values


@dataclass(eq=False)
class Moments:
    """Sums over rows of ``[U, residual]`` for the sandwich covariances."""

    hc3: FloatArray
    pinned: FloatArray  # UᵀU over rows of leverage 1, where HC3 is 0/0
    cluster_scores: list[tuple[IntArray, FloatArray]]

    @classmethod
    def of(
        cls, whitened: FloatArray, clusters: IntArray | None, leverage: FloatArray | None = None
    ) -> Moments:
        basis, residual = whitened[:, :-1], whitened[:, -1]
        leverage = np.einsum("tj,tj->t", basis, basis) if leverage is None else leverage
        pinned = leverage > _FULL_LEVERAGE
        # Whole rows are contiguous, and so several times quicker to scale than the basis alone.
        scores = whitened * (residual / np.where(pinned, np.inf, 1 - leverage))[:, None]
        scores[:, -1] = 0.0
        alone = basis[np.flatnonzero(pinned)]
        return cls(
            (scores.T @ scores)[:-1, :-1].copy(),
            alone.T @ alone,
            [] if clusters is None else [_sum_by(clusters, basis * residual[:, None])],
        )

    def __iadd__(self, other: Moments) -> Moments:
        self.hc3 += other.hc3
        self.pinned += other.pinned
        self.cluster_scores += other.cluster_scores
        return self

    def merge_clusters(self) -> None:
        """Add up the scores of each cluster, which several blocks may share."""
        if len(self.cluster_scores) > 1:
            codes, scores = map(np.concatenate, zip(*self.cluster_scores, strict=True))
            self.cluster_scores = [_sum_by(codes, scores)]


@dataclass(frozen=True, eq=False)
class Covariances:
    """Covariances of the least-squares estimate, in the coordinates z."""

    df_resid: int
    scale: float
    hc3: FloatArray
    pinned: FloatArray
    cluster: FloatArray | None

    @classmethod
    def of(cls, moments: Moments, n: int, residual_square: float) -> Covariances:
        df_resid = n - len(moments.hc3)
        cluster = None
        if moments.cluster_scores:
            moments.merge_clusters()
            ((_, scores),) = moments.cluster_scores
            # The small-sample factor of statsmodels and Stata.
            cluster = scores.T @ scores * len(scores) / (len(scores) - 1) * (n - 1) / df_resid
        return cls(df_resid, residual_square / df_resid, moments.hc3, moments.pinned, cluster)

    def covariance(self, kind: str) -> FloatArray:
        if kind == "cluster" and self.cluster is not None:
            return self.cluster
        return self.hc3 if kind == "hc3" else self.scale * np.eye(len(self.hc3))

    def errors(self, kind: str, directions: FloatArray) -> FloatArray:
        """The standard error along each unit row of ``directions``."""
        variance = np.maximum((directions @ self.covariance(kind) * directions).sum(axis=1), 0)
        if kind == "hc3":
            variance[(directions @ self.pinned * directions).sum(axis=1) > 1e-12] = np.inf
        return np.sqrt(variance)

    def critical_value(self, kind: str, alpha: float, d: int) -> float:
        """The bound on the Wald statistic of d coefficients."""
        from scipy import special

        if kind == "f":
            return float(d * special.fdtri(d, self.df_resid, 1 - alpha))
        return float(special.chdtri(d, alpha))

    def precision_root(self, kind: str) -> FloatArray | None:
        """A triangular factor of a sandwich covariance's inverse, or None if there is none."""
        values, vectors = np.linalg.eigh(self.covariance(kind))
        if values[0] <= 1e-13 * values[-1] or (kind == "hc3" and self.pinned.any()):
            return None
        return triangle_of((vectors / np.sqrt(values)).T)
