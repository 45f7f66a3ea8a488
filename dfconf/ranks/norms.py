"""Squared norms of perturbed gradients. A candidate is its residuals followed by other numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._native.kernel_forms import form_ranks
from dfconf._typing import ByteArray, FloatArray, IntArray
from dfconf.ranks.groups import Group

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
