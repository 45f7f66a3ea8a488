"""Squared norms of perturbed gradients. A candidate is its residuals followed by other numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._native.kernel_forms import form_ranks
from dfconf._runtime import batches
from dfconf._typing import ByteArray, FloatArray, IntArray
from dfconf.ranks.groups import Group, OwnGroup, Permutations

_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class ShiftedNorm:
    """``‖basisᵀ G e - shift‖²`` for candidates (e, shift)."""

    group: Group
    basis: FloatArray

    @property
    def cost(self) -> float:
        return self.group.m * self.basis.shape[1] * max(self.group.n, 250) / 5

    def ranks(self, candidates: FloatArray, earlier: ByteArray) -> IntArray:
        residuals, shifts = map(np.ascontiguousarray, np.hsplit(candidates, [self.group.n]))
        lengths = np.sqrt(np.einsum("tj,tj->j", self.basis, self.basis))
        errors = _ROUNDING * np.outer(np.linalg.norm(residuals, axis=1), lengths)
        rounding = (errors * (errors + 2 * np.abs(shifts))).sum(axis=1)
        sums = self.group.products(residuals, self.basis)
        return form_ranks(sums, shifts, 1.0, rounding, earlier)


@dataclass(frozen=True, eq=False)
class ShiftedResiduals:
    """``‖G e - shift‖²`` for candidates (e, shift), where G keeps the length of e."""

    group: Group

    @property
    def cost(self) -> float:
        return self.group.m * max(self.group.n, 250)

    def ranks(self, candidates: FloatArray, earlier: ByteArray) -> IntArray:
        residuals, shifts = np.hsplit(candidates, 2)
        rounding = _ROUNDING * np.linalg.norm(residuals, axis=1) * np.linalg.norm(shifts, axis=1)
        sums = self.group.paired_products(residuals, shifts)
        return form_ranks(sums, np.ones((len(candidates), 1)), 0.0, rounding, earlier)


@dataclass(frozen=True, eq=False)
class TubeNorm:
    """``‖basisᵀ ψ(G e)‖²`` for candidates e, where ψ is 0 within ±epsilon and the sign outside."""

    group: Group
    basis: FloatArray
    epsilon: float

    @property
    def cost(self) -> float:
        return ShiftedNorm(self.group, self.basis).cost

    def ranks(self, candidates: FloatArray, earlier: ByteArray) -> IntArray:
        group, shifts = self.group, np.zeros((len(candidates), self.basis.shape[1]))
        if isinstance(group, Permutations):
            # They cannot see a constant, and a large one would give every row the same ψ.
            candidates = candidates - np.median(candidates, axis=1, keepdims=True)
        sums: FloatArray
        if isinstance(group, OwnGroup):
            parts = batches(group.m, 2**22 // candidates.size)
            blocks = [self._sides(group.apply(candidates, part)) @ self.basis for part in parts]
            sums = np.ascontiguousarray(np.hstack(blocks).transpose(1, 0, 2))
        else:
            # ψ is odd and acts on each row, so it commutes with signs and permutations.
            sums = group.products(self._sides(candidates), self.basis)
        rounding = np.full(len(candidates), group.n * np.square(_ROUNDING * self.basis).sum())
        return form_ranks(sums, shifts, 1.0, rounding, earlier)

    def _sides(self, residuals: FloatArray) -> FloatArray:
        # Rounded data puts residuals on the edge, where the last digit must not decide.
        return np.sign(residuals) * (np.abs(residuals) > self.epsilon * (1 + 1e-6))
