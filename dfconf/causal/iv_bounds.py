"""The Anderson-Rubin test made exact by changing the signs of blocks, and the sets that it gives.

At the true coefficients b of the endogenous regressors, ``y - X b`` is a linear model in which the
instruments have no effect. The blocks' scores of that are linear in b. A control's coefficient is
tested together with b, and whatever the question leaves open is projected out.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import solve_triangular

from dfconf._blocks import Piece, Sweep, joint_pvalue, metric, scores
from dfconf._guarantee import Kind
from dfconf._results import KINDS, Bounds
from dfconf._results.sets import hull
from dfconf._runtime import ordered_map, serial_blas
from dfconf._typing import FloatArray
from dfconf.causal.iv_two_stage import TwoStage
from dfconf.ranks import Level


@dataclass(frozen=True, eq=False)
class Question:
    """Each block's score ``a - c @ v - free @ anything``, for offsets v of some contrasts."""

    a: FloatArray
    c: FloatArray
    free: FloatArray


class InstrumentBounds(Bounds):
    """The hulls of sets that hold however weak the instruments are."""

    kind = KINDS["marginal"]._replace(name="Finite-sample")

    def __init__(self, fit: TwoStage) -> None:
        self._fit, self._flips = fit, fit.blocks.flips
        self._scores = lru_cache(4)(self._scores_of)
        self._sweep = lru_cache(256)(self._sweep_of)

    def __reduce__(self) -> tuple[type, tuple[TwoStage]]:
        return InstrumentBounds, (self._fit,)

    def pieces(self, contrast: FloatArray, level: Level) -> list[Piece]:
        if not contrast.any():
            return [(0.0, 0.0)]
        centre, (sweep, _) = float(contrast @ self._fit.estimate), self._sweep(contrast.tobytes())
        return [(centre + low, centre + high) for low, high in sweep.pieces(level)]

    def curve(self, contrast: FloatArray, values: FloatArray) -> FloatArray:
        """The p-value of each value."""
        return self._sweep(contrast.tobytes())[0].pvalue(values - contrast @ self._fit.estimate)

    def count(self, contrast: FloatArray) -> int:
        """The number of blocks that tell something."""
        return self._sweep(contrast.tobytes())[1]

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        found = ordered_map(lambda row: hull(self.pieces(row, level)), list(contrasts), 1, "Sets")
        return np.array(list(found)).reshape(-1, 2)

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        pairs = list(zip(contrasts, values, strict=True))
        return np.array(list(ordered_map(lambda pair: self.curve(*pair), pairs, 1, "Sets")))

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        return self.test(contrasts, values)[0]

    def test(self, contrasts: FloatArray, values: FloatArray) -> tuple[float, Kind]:
        """It is exact if nothing is left open, and no pattern ties with the observed one."""
        fit, question = self._fit, self._question(contrasts)
        found = question.a - question.c @ (values - contrasts @ fit.estimate)
        if question.free.size:
            if len(contrasts) == 1:
                return float(self.curve(contrasts[0], values[0])), "guaranteed"
            sweep = Sweep(self._flips, found, np.zeros_like(found), question.free)
            return float(sweep.pvalue(0.0)), "guaranteed"
        slack = fit.rounding + 1e-9 * np.linalg.norm(found, axis=1).sum()
        generous, strict = (joint_pvalue(self._flips, found, s) for s in (slack, -slack))
        return generous, "exact" if generous - strict < 1e-3 else "guaranteed"

    def _sweep_of(self, key: bytes) -> tuple[Sweep, int]:
        question = self._question(np.frombuffer(key)[None])
        a, c = question.a, question.c[:, :, 0]
        return Sweep(self._flips, a, c, question.free, self._fit.rounding), len(a)

    def _question(self, contrasts: FloatArray) -> Question:
        d = self._fit.controls
        own, endogenous = contrasts[:, :d], contrasts[:, d:]
        chosen = _independent_rows(own)
        mixing = np.linalg.lstsq(own[chosen].T, own.T, rcond=None)[0].T
        a, c = self._scores(own[chosen].tobytes(), len(chosen))
        # In units that the scores feel alike, so that no unknown is lost beside another.
        sizes = np.linalg.norm(c, axis=(0, 1))
        sizes[sizes == 0] = 1.0
        axes, triangle = np.linalg.qr((np.hstack([endogenous, mixing]) / sizes).T, "complete")
        turned, k = c / sizes @ axes, len(contrasts)
        return Question(a, turned[:, :, :k] @ np.linalg.inv(triangle[:k].T), turned[:, :, k:])

    def _scores_of(self, key: bytes, count: int) -> tuple[FloatArray, FloatArray]:
        """Scores ``a - c @ t``, where t offsets b and then ``count`` contrasts of the controls."""
        fit, p = self._fit, len(self._fit.reduced)
        own = np.frombuffer(key).reshape(count, fit.controls)
        pulled = np.pad(own, ((0, 0), (0, fit.instruments))) @ fit.pieces.sums.inverse_root
        # The instruments' own axes come first, so that their units and offsets play no part.
        rest, factor = np.linalg.qr(pulled[:, : fit.controls].T)
        directions = np.vstack([fit.excluded, np.pad(rest.T, ((0, 0), (0, fit.instruments)))])
        with serial_blas:
            products = fit.products(fit.blocks.partition(directions).labels)
            found = []
            for j, reduced in enumerate(fit.reduced.T):
                kept = [*range(p), p + j]
                a, information = scores(products[:, kept][:, :, kept], directions)
                found.append(a + information @ (directions @ reduced))
        moved = information[:, :, fit.instruments :]
        if count:
            moved = moved @ solve_triangular(factor, np.eye(count), trans="T")
        columns = metric(information).T @ np.dstack([*found, moved])[information.any(axis=(1, 2))]
        return columns[:, :, 0], columns[:, :, 1:]


class Bonferroni(Bounds):
    """The same sets, for several contrasts at once."""

    kind = KINDS["simultaneous"]._replace(name="Simultaneous")

    def __init__(self, each: Bounds) -> None:
        self._each = each

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return self._each.intervals(contrasts, Level(level.m * max(len(contrasts), 1), level.q))


def _independent_rows(matrix: FloatArray) -> list[int]:
    chosen: list[int] = []
    scaled = matrix / (np.linalg.norm(matrix, axis=1, keepdims=True) + 1e-300)
    for j in np.flatnonzero(scaled.any(axis=1)):
        if np.linalg.matrix_rank(scaled[[*chosen, j]]) > len(chosen):
            chosen.append(int(j))
    return chosen
