"""Each method's objective: its minimiser, and its gradient as a function of the residuals."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from dfconf._checks import check_size, float_array
from dfconf._runtime import batches
from dfconf._typing import FloatArray
from dfconf.curves.kernel import solvers
from dfconf.curves.kernel.gram import Gram, Space
from dfconf.exceptions import InputError
from dfconf.ranks import FusedStatistic, Statistic
from dfconf.ranks.groups import Group
from dfconf.ranks.norms import ShiftedNorm, ShiftedResiduals, TubeNorm

MAX_RIDGE_ROWS = 1_000_000
MAX_DENSE_ROWS = 2000
MAX_FACTOR_CELLS = 1e8
_DEFAULT_RANK, _DEFAULT_CELLS = 2000, 3e7
# The user's own gradient(coef, residuals, K) and solve(K, y).
Gradient: TypeAlias = Callable[[FloatArray, FloatArray, FloatArray], ArrayLike]
Solve: TypeAlias = Callable[[FloatArray, FloatArray], ArrayLike]


class KernelObjective(ABC):
    """What a kernel regression minimises."""

    key: ClassVar[str]
    title: ClassVar[str]

    def rank_limit(self, n: int) -> int:
        """The most columns that the factor of K may have. Too many rows are refused."""
        check_size(
            f"The number of rows for {self.title}",
            n,
            MAX_DENSE_ROWS,
            "Use kernel_ridge, or kernel_basis(x) in dfconf.sps, which scale further.",
        )
        return n

    @abstractmethod
    def minimise(self, gram: Gram, y: FloatArray) -> tuple[FloatArray, float]:
        """The coefficients and the intercept."""

    @abstractmethod
    def statistic(self, gram: Gram, group: Group) -> Statistic | FusedStatistic: ...

    @abstractmethod
    def shifts(self, gram: Gram, values: FloatArray, coef: FloatArray | None) -> FloatArray:
        """What the statistic needs of each candidate besides its residuals."""


def _or_recovered(coef: FloatArray | None, gram: Gram, values: FloatArray) -> FloatArray:
    return gram.coefficients(values) if coef is None else coef


def _level(intercept: bool, gram: Gram, y: FloatArray, coef: FloatArray) -> float:
    return float(np.mean(y - gram.values(coef))) if intercept else 0.0


def _extended(intercept: bool, matrix: FloatArray, value: float) -> FloatArray:
    """With one more column, for the intercept's coordinate of the gradient."""
    return np.column_stack([matrix, np.full(len(matrix), value)]) if intercept else matrix


@dataclass(frozen=True)
class Ridge(KernelObjective):
    lam: float
    max_rank: int | None
    intercept: bool = False

    key = "ridge"
    title = "kernel ridge"

    def rank_limit(self, n: int) -> int:
        check_size("The number of rows", n, MAX_RIDGE_ROWS, "Use kernel_basis(x) in dfconf.sps.")
        rank = min(n, self.max_rank or min(_DEFAULT_RANK, int(_DEFAULT_CELLS / n)))
        check_size("Rows × max_rank", n * rank, MAX_FACTOR_CELLS, "Lower max_rank.")
        return rank

    def lengths(self, space: Space) -> FloatArray:
        """The square roots of the Hessian's eigenvalues."""
        return np.sqrt(space.singular**2 + 2 * self.lam)

    def minimise(self, gram: Gram, y: FloatArray) -> tuple[FloatArray, float]:
        if 2 * self.lam < 1e-13 * gram.singular[0] ** 2:
            raise InputError(
                f"lam={self.lam:g} is lost in the rounding of a Gram matrix of size "
                f"{gram.singular[0] ** 2:.3g}. Raise lam, or standardize the inputs."
            )
        space, ridge = gram.space(self.intercept), 2 * self.lam
        target = y - self.intercept * y.mean()
        coef = space.smooth(target, ridge)
        # K magnifies the rounding of the first solve when lam is small.
        coef += space.smooth(target - coef @ space.factor @ space.factor.T - ridge * coef, ridge)
        coef -= self.intercept * coef.mean()
        return coef, _level(self.intercept, gram, y, coef)

    def statistic(self, gram: Gram, group: Group) -> ShiftedNorm:
        space = gram.space(self.intercept)
        basis = space.factor / self.lengths(space)
        return ShiftedNorm(group, _extended(self.intercept, basis, group.n**-0.5))

    def shifts(self, gram: Gram, values: FloatArray, coef: FloatArray | None) -> FloatArray:
        space = gram.space(self.intercept)
        if coef is None:
            values = values - self.intercept * values.mean(axis=1, keepdims=True)
            weights = values @ space.factor / space.singular**2
        else:
            weights = coef @ space.sections
        return _extended(self.intercept, 2 * self.lam * weights / self.lengths(space), 0.0)


@dataclass(frozen=True)
class Lasso(KernelObjective):
    lam: float
    intercept: bool = False

    key = "lasso"
    title = "the kernel lasso"

    def minimise(self, gram: Gram, y: FloatArray) -> tuple[FloatArray, float]:
        coef = solvers.lasso(gram, y, self.lam, self.intercept)
        return coef, _level(self.intercept, gram, y, coef)

    def statistic(self, gram: Gram, group: Group) -> ShiftedNorm:
        return ShiftedNorm(group, _extended(self.intercept, gram.factor * gram.singular, 1.0))

    def shifts(self, gram: Gram, values: FloatArray, coef: FloatArray | None) -> FloatArray:
        if self.intercept:
            values = values - values.mean(axis=1, keepdims=True)
        signs = np.sign(_or_recovered(coef, gram, values))
        return _extended(self.intercept, self.lam * signs @ gram.factor / gram.singular, 0.0)


@dataclass(frozen=True)
class Insensitive(KernelObjective):
    c: float
    epsilon: float
    form: str = "primal"

    key = "svr"
    title = "support vector regression"

    def minimise(self, gram: Gram, y: FloatArray) -> tuple[FloatArray, float]:
        return solvers.support_vectors(gram, y, self.c / len(y), self.epsilon)

    def statistic(self, gram: Gram, group: Group) -> ShiftedResiduals | TubeNorm:
        if self.form == "dual":
            return ShiftedResiduals(group)
        # The intercept weighs as much as K's leading direction: more, and its noise hides the rest.
        constant = gram.singular[0] / np.sqrt(group.n)
        return TubeNorm(group, _extended(True, gram.factor, constant), self.epsilon)

    def shifts(self, gram: Gram, values: FloatArray, coef: FloatArray | None) -> FloatArray:
        if self.form == "primal":
            return values[:, :0]
        return self.epsilon * np.sign(_or_recovered(coef, gram, values))


@dataclass(frozen=True)
class Custom(KernelObjective):
    gradient: Gradient
    solve: Solve | None

    key = "custom"
    title = "a custom objective"

    def minimise(self, gram: Gram, y: FloatArray) -> tuple[FloatArray, float]:
        if self.solve is None:
            return solvers.stationary(self.gradient, gram, y), 0.0
        coef = np.array(float_array("What solve returns", self.solve(gram.matrix, y.copy())))
        if coef.shape != y.shape:
            raise InputError(f"solve must return {len(y)} coefficients; got {coef.shape}.")
        return coef, 0.0

    def statistic(self, gram: Gram, group: Group) -> GradientNorm:
        return GradientNorm(group, gram, self.gradient)

    def shifts(self, gram: Gram, values: FloatArray, coef: FloatArray | None) -> FloatArray:
        return _or_recovered(coef, gram, values)


@dataclass(frozen=True, eq=False)
class GradientNorm:
    """``‖gradient(coef, G e, K)‖²`` for candidates (e, coef)."""

    group: Group
    gram: Gram
    gradient: Gradient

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
