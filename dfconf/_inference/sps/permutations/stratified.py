"""Studentised permutation tests, within strata in which the untested columns are constant.

They are exact under exchangeable errors (Pitman, 1937), and hold in large samples under unequal
variances (Janssen, 1997).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._caching import cached_property
from dfconf._inference.sps.acceptance import Forms, Ranges
from dfconf._inference.sps.permutations.shuffling import Shuffler, centered, span_of
from dfconf._typing import BoolArray, FloatArray, IntArray

# A little of the pooled variance keeps a variance positive wherever any residual is left.
_POOLED_SHARE = 1e-3
_FLAT, _NEWTON_STEPS = 1e-12, 32


@dataclass(frozen=True, eq=False)
class StratifiedTest:
    """All columns are centred in the strata, and ``tested`` is orthonormal.

    The hypothesis is that ``response - tested @ z`` is noise. Variances come from the residuals on
    ``basis``, which spans ``tested`` and may span more.
    """

    tested: FloatArray
    basis: FloatArray
    response: FloatArray
    strata: IntArray
    shuffler: Shuffler

    @classmethod
    def of(
        cls, tested: FloatArray, extra: FloatArray, response: FloatArray, strata: IntArray,
        shuffler: Shuffler,
    ) -> StratifiedTest:  # fmt: skip
        """On the strata that bear on the test. ``extra`` columns only serve the variances."""
        used = np.isin(strata, strata[np.abs(tested).max(axis=1) > 1e-9])
        strata = np.unique(strata[used], return_inverse=True)[1]
        basis = span_of(np.hstack([tested[used], centered(extra[used], strata)]))
        if basis.shape[1] + strata.max() + 1 >= len(strata):
            basis = tested[used]
        return cls(tested[used], basis, response[used], strata, shuffler)

    def forms(self) -> Forms:
        """Without studentising. They show which permutations tie with the data at every z."""
        columns = np.column_stack([-self.tested, self.response])

        def squares(orders: IntArray) -> FloatArray:
            scores = self.tested.T @ columns.take(orders, axis=0)
            return scores.transpose(0, 2, 1) @ scores

        found = self.shuffler.map(squares, self.strata, columns.shape[1])
        return Forms(found[0] - found[1:], self.tested.shape[1], 1)

    def pvalue(self, z: FloatArray, rounding: float) -> float:
        noise = self.response - self.tested @ z
        if (length := np.linalg.norm(noise)) <= rounding:
            return 1.0
        noise = noise / length
        found = self.shuffler.map(lambda orders: self._statistic(noise[orders]), self.strata)
        return float(np.mean(found >= found[0] - 1e-7 * (1 + abs(found[0]))))

    def ranges(self) -> Ranges:
        """For one contrast: the hull of the values that each permutation accepts."""
        quartics = self._quartics
        lower, upper = -quartics.largest_root(1), quartics.largest_root(-1)
        return Ranges(lower, upper, 1).moved(self._estimate, self._scale)

    def one_sided(self, side: int) -> Ranges:
        ends = self._estimate + side * self._scale * self._quartics.signed_root(-side)
        return Ranges.one_sided(ends, side, 1)

    def _residuals(self, rows: FloatArray) -> FloatArray:
        return rows - (rows @ self.basis) @ self.basis.T

    def _statistic(self, noises: FloatArray) -> FloatArray:
        """Brunner, Dette and Munk's (1997), on the normal scale of Wilson and Hilferty (1931)."""
        variances = np.square(self._residuals(noises)) * self._inflation
        trace = variances @ np.square(self.tested).sum(axis=1)
        # Below this floor the residuals are rounding, and a perfect fit must tie with another.
        ratio = np.square(noises @ self.tested).sum(axis=1) / np.maximum(
            trace + self._pooled(variances), 1e-14
        )
        if self.tested.shape[1] == 1:
            return ratio
        shares = variances / np.maximum(trace, 1e-14)[:, None]
        spread = 2 / 9 * np.square(shares @ self._overlaps).sum(axis=1)
        spread = np.maximum(spread, 2 / 9 / self.tested.shape[1])
        return (np.cbrt(ratio) - 1 + spread) / np.sqrt(spread)

    @cached_property
    def _inflation(self) -> FloatArray:
        """HC2's factor for each squared residual, and zero for a row that is fitted exactly."""
        left = 1 - 1 / np.bincount(self.strata)[self.strata] - np.square(self.basis).sum(axis=1)
        return 1 / np.where(left > 1e-8, left, np.inf)

    def _pooled(self, variances: FloatArray) -> FloatArray:
        """The mean variance, which stands in for that of the rows that are fitted exactly."""
        alone = self._inflation == 0
        share = np.square(self.tested[alone]).sum() + _POOLED_SHARE
        return variances.sum(axis=1) * share / max(np.count_nonzero(~alone), 1)

    @cached_property
    def _overlaps(self) -> FloatArray:
        """F, with ``|v @ F|`` the Frobenius norm of ``tested.T @ diag(v) @ tested``."""
        cells, codes = np.unique(self.tested.round(12) + 0.0, axis=0, return_inverse=True)
        if len(cells) > cells.shape[1] ** 2:
            root = (cells[:, :, None] * cells[:, None]).reshape(len(cells), -1)
        else:
            values, vectors = np.linalg.eigh(np.square(cells @ cells.T))
            root = vectors * np.sqrt(np.maximum(values, 0))
        return root[codes.ravel()]

    @cached_property
    def _estimate(self) -> float:
        return float(self.tested[:, 0] @ self.response)

    @cached_property
    def _scale(self) -> float:
        return float(np.linalg.norm(self.response - self._estimate * self.tested[:, 0])) or 1e-300

    @cached_property
    def _quartics(self) -> _Quartics:
        tested = self.tested[:, 0]
        noise = (self.response - self._estimate * tested) / self._scale

        def coefficients(orders: IntArray) -> FloatArray:
            moved = noise[orders], tested[orders]
            own, slope = map(self._residuals, moved)
            squares = (v * self._inflation for v in (own * own, own * slope, slope * slope))
            variances = (v @ np.square(tested) + self._pooled(v) for v in squares)
            return np.column_stack([*(rows @ tested for rows in moved), *variances])

        found = self.shuffler.map(coefficients, self.strata, 4).T
        a, c = found[:2, 1:] * np.sqrt(found[2, 0])
        return _Quartics(a, c, *found[2:, 1:])


@dataclass(frozen=True, eq=False)
class _Quartics:
    """Each permutation accepts the δ with ``δ² (v0 + 2 v1 δ + v2 δ²) ≤ (a + c δ)²``.

    δ is the estimate less the candidate. The bracket on the left is the permutation's variance.
    """

    a: FloatArray
    c: FloatArray
    v0: FloatArray
    v1: FloatArray
    v2: FloatArray

    def largest_root(self, sign: int) -> FloatArray:
        """The largest accepted ``sign * δ``."""
        curved = self.v2 > _FLAT
        p3, p2, p1, p0 = monic = self._monic(sign, curved)
        # From Fujiwara's bound on the roots, Newton's steps on a convex function never pass one.
        x = 2 * np.max(np.abs(monic) ** (1 / np.arange(1, 5))[:, None], axis=0)
        for _ in range(_NEWTON_STEPS):
            value = (((x + p3) * x + p2) * x + p1) * x + p0
            slope = ((4 * x + 3 * p3) * x + 2 * p2) * x + p1
            x = np.maximum(x - np.maximum(value, 0) / np.maximum(slope, 1e-30), 0)
        wavy = 3 * p3**2 > 8 * p2
        x[wavy] = _real_roots(monic[:, wavy]).max(axis=1, initial=0.0)
        found = np.full(len(curved), np.inf)
        found[curved] = x
        return found

    def signed_root(self, sign: int) -> FloatArray:
        """The same when the permutation's t, and not its size, must be at least the data's."""
        curved, a = self.v2 > _FLAT, sign * self.a
        roots = _real_roots(self._monic(sign, curved))
        with np.errstate(invalid="ignore"):
            agree = roots * (a[curved, None] + self.c[curved, None] * roots) > -1e-12
        # A permutation that mirrors the column leaves a variance that does not depend on δ.
        mirrored = a / np.maximum(np.sqrt(self.v0) - self.c, 1e-30)
        found = np.where(self.c < 0, mirrored, np.inf)
        found[curved] = np.where(agree, roots, -np.inf).max(axis=1)
        return np.where(found > -np.inf, found, 0.0)

    def _monic(self, sign: int, chosen: BoolArray) -> FloatArray:
        a, c = sign * self.a, self.c
        lower = np.array([2 * sign * self.v1, self.v0 - c * c, -2 * a * c, -a * a])
        return lower[:, chosen] / self.v2[chosen]


def _real_roots(monic: FloatArray) -> FloatArray:
    """Of each column's quartic, with -inf in place of a complex root."""
    companions = np.tile(np.eye(4, k=-1), (monic.shape[1], 1, 1))
    companions[:, 0] = -monic.T
    roots = np.linalg.eigvals(companions)
    return np.where(np.abs(roots.imag) < 1e-6 * (1 + np.abs(roots)), roots.real, -np.inf)
