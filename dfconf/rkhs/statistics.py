"""Squared norms of perturbed gradients. A candidate is its residuals followed by other numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dfconf._checks import float_array
from dfconf._native.kernel_forms import form_ranks
from dfconf._runtime import batches
from dfconf._typing import ByteArray, FloatArray, IntArray
from dfconf.exceptions import InputError
from dfconf.rkhs.gram import Gram
from dfconf.rkhs.groups import Group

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
class GradientNorm:
    """``‖gradient(coef, G e, K)‖²`` for candidates (e, coef)."""

    group: Group
    gram: Gram
    gradient: Callable

    @property
    def cost(self) -> float:
        return self.group.m * self.group.n**2 + 1e5

    def __call__(self, candidates: FloatArray) -> FloatArray:
        values = np.empty((len(candidates), self.group.m))
        for row, residuals, coef in zip(values, *np.hsplit(candidates, 2), strict=True):
            for part in batches(self.group.m, 2**20 // self.group.n):
                moved = self.group.apply(residuals[None], part)[0]
                raw = self.gradient(coef.copy(), moved, self.gram.matrix)
                gradients = float_array("What gradient returns", raw)
                if gradients.ndim != 2 or len(gradients) != len(moved):
                    raise InputError(
                        f"gradient must return a row for each of the {len(moved)} rows of "
                        f"residuals; got the shape {gradients.shape}."
                    )
                row[part] = np.square(gradients).sum(axis=1)
        return values
