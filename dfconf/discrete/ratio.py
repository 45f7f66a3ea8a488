"""Fieller's (1954) set for a ratio of coefficients, from any test of linear combinations."""

from __future__ import annotations

import numpy as np
from scipy import optimize

from dfconf._inference.bounds import Bounds
from dfconf._inference.sps import ConfidenceSet, Piece
from dfconf._typing import FloatArray
from dfconf.ranks import Level

# The contrast that is rejected most firmly lies near the quarter turn.
_TRIED = np.pi * np.array([0.5, 0.47, 0.53, 0.42, 0.58, 0.35, 0.65])


class RatioSet(ConfidenceSet):
    """The r for which ``top - r * bottom = 0`` is not rejected.

    Such contrasts form a half circle, on which a concave likelihood accepts one arc. Angles count
    from the contrast that is zero at the ``estimate``, whose covariance is ``root @ root.T``.
    """

    def __init__(
        self, bounds: Bounds, pair: FloatArray, estimate: FloatArray, root: FloatArray, m: int
    ) -> None:
        self._bounds, self._pair, self._m = bounds, pair, m
        whitener = np.linalg.inv(np.linalg.qr((pair @ root).T)[1].T)
        first, second = whitener @ pair @ estimate
        self._whitener, self._start = whitener, np.arctan2(second, first) + np.pi / 2

    def pvalues(self, values: FloatArray) -> FloatArray:
        found = [self._pvalue(np.array([1.0, -value])) for value in np.ravel(values)]
        return np.reshape(found, np.shape(values))

    def pieces(self, level: Level) -> list[Piece]:
        def excess(angle: float) -> float:
            # A p-value that equals alpha rejects.
            return self._pvalue(self._weights(angle)) - level.alpha * (1 + 1e-9)

        rejected = next((angle for angle in _TRIED if excess(angle) < 0), None)
        if rejected is None:
            return [(-np.inf, np.inf)]
        ends = [
            self._weights(optimize.brentq(excess, 0.0, far, xtol=1e-14, rtol=1e-7))
            for far in (rejected - np.pi, rejected)
        ]
        low, high = sorted(float(-bottom / top) for top, bottom in ends)
        # Where the weight of the numerator passes through zero, the ratio passes through infinity.
        return [(low, high)] if ends[0][0] * ends[1][0] > 0 else [(-np.inf, low), (high, np.inf)]

    def _weights(self, angle: float) -> FloatArray:
        return np.array([np.cos(self._start + angle), np.sin(self._start + angle)]) @ self._whitener

    def _pvalue(self, weights: FloatArray) -> float:
        return float(self._bounds.pvalues((weights @ self._pair)[None], np.zeros(1), self._m)[0])
