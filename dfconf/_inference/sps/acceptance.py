"""The values that each perturbation accepts, and the intervals and p-values from counting them.

If c of the M - 1 perturbations accept a value, its p-value is ``(factor * c + 1) / M``. The factor
is 1 for a rank test, and 2 for a method that compares perturbations in pairs.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dfconf._typing import BoolArray, FloatArray
from dfconf.ranks import Level

Piece = tuple[float, float]
# A form's curvature is at most about 1. Below this it is rounding, and the form accepts everything.
_FLAT = 1e-10
# A double root has only half the digits of its coefficients.
_ROOT_ERROR = 1e-7


def fewest_units(alpha: float) -> int:
    """The number of independent signs that any test needs to reject at this level."""
    return int(np.ceil(1 - np.log2(alpha)))


def union(pieces: Iterable[Piece]) -> list[Piece]:
    """The same set as disjoint pieces, in order."""
    found: list[Piece] = []
    for low, high in sorted(pieces):
        if found and low <= found[-1][1]:
            found[-1] = found[-1][0], max(high, found[-1][1])
        else:
            found.append((low, high))
    return found


def needed(level: Level, perturbations: int, factor: int) -> int:
    """How many of the perturbations must accept a value to keep it."""
    rejecting = level.q * (perturbations + 1) // level.m
    return -(-rejecting // factor)


@dataclass(frozen=True, eq=False)
class Ranges:
    """Each perturbation accepts the interval from its ``lower`` to its ``upper`` end."""

    lower: FloatArray
    upper: FloatArray
    factor: int

    def padded(self, rounding: float, estimate: float) -> Ranges:
        """Each reaches the ``estimate``, and no rounding pushes out a value that lies on an end."""
        sizes = np.abs([self.lower, self.upper])
        slack = rounding + _ROOT_ERROR * np.where(sizes < np.inf, sizes, 0).sum(axis=0)
        lower, upper = np.minimum(self.lower, estimate), np.maximum(self.upper, estimate)
        return Ranges(lower - slack, upper + slack, self.factor)

    def moved(self, origin: float, scale: float) -> Ranges:
        """The ranges of ``origin + scale * value``."""
        lower, upper = (self.lower, self.upper) if scale > 0 else (self.upper, self.lower)
        return Ranges(origin + scale * lower, origin + scale * upper, self.factor)

    def interval(self, level: Level) -> Piece:
        k = needed(level, len(self.lower), self.factor)
        if not k:
            return -np.inf, np.inf
        return np.partition(self.lower, k - 1)[k - 1], np.partition(self.upper, -k)[-k]

    def pvalue(self, value: float) -> float:
        count = min(np.count_nonzero(self.lower <= value), np.count_nonzero(self.upper >= value))
        return min((self.factor * count + 1) / (len(self.lower) + 1), 1.0)

    @classmethod
    def one_sided(cls, estimates: FloatArray, side: int, factor: int) -> Ranges:
        """Rays from the estimates on the flipped units: upward for side -1. NaN accepts all."""
        ends = np.where(np.isnan(estimates), side * np.inf, estimates)
        endless = np.full(len(ends), -side * np.inf)
        return cls(ends, endless, factor) if side < 0 else cls(endless, ends, factor)


@dataclass(frozen=True, eq=False)
class Forms:
    """Perturbation i accepts z if ``z @ matrices[i] @ z <= 0``.

    z holds the values of the k contrasts, and then a weight for each response; with one response
    that weight is 1. The test is ``exact`` if nothing was projected out, unless there are ties.
    """

    matrices: FloatArray
    k: int
    factor: int
    exact: bool = False

    def __post_init__(self) -> None:
        # With the perturbations along the last axis, NumPy reduces ten times faster.
        curvatures = np.abs(self.matrices[:, : self.k, : self.k].T, order="C")
        self.matrices[curvatures.max(axis=(0, 1)) < _FLAT] = 0.0

    @classmethod
    def of_halves(
        cls, plus: FloatArray, minus: FloatArray, factor: int, exact: bool = False, k: int = 0
    ) -> Forms:
        """A sign pattern accepts z if ``plus @ z`` and ``minus @ z`` point apart."""
        products = plus.transpose(0, 2, 1) @ minus
        return cls(products + products.transpose(0, 2, 1), k or plus.shape[1], factor, exact)

    @property
    def unbounded(self) -> BoolArray:
        """Which perturbations accept values arbitrarily far away. The regressors decide that."""
        curvatures = self.matrices[:, : self.k, : self.k]
        return (curvatures[:, 0] if self.k == 1 else np.linalg.eigvalsh(curvatures))[:, 0] < _FLAT

    def can_reject(self, level: Level) -> bool:
        """Whether some distant value of the contrasts would be rejected."""
        always = np.count_nonzero(~self.matrices.any(axis=(1, 2)))
        return bool(always < needed(level, len(self.matrices), self.factor))

    def ranges(self) -> Ranges:
        """For one contrast and one response."""
        (p, h), (_, r) = self.matrices.transpose(1, 2, 0)
        bounded = p > _FLAT
        p = np.where(bounded, p, 1.0)
        half = np.where(bounded, np.sqrt(np.maximum(h * h - p * r, 0)), np.inf)
        return Ranges((-h - half) / p, (-h + half) / p, self.factor)

    def pvalue(self, z: FloatArray, rounding: float, ties: bool = True) -> float:
        """``rounding`` bounds the error of the contrasts' values. Ties accept, or else reject."""
        image = self.matrices @ z
        slack = 1e-9 * (np.abs(self.matrices) @ np.abs(z)) @ np.abs(z)
        slack += rounding * (2 * np.abs(image[:, : self.k]).sum(axis=1) + rounding)
        count = np.count_nonzero(image @ z <= slack if ties else image @ z < -slack)
        return min((self.factor * count + 1) / (len(image) + 1), 1.0)


class Test(ABC):
    """One method's test of some contrasts."""

    name: str
    errors: ClassVar[str] = "symmetric"

    @abstractmethod
    def forms(self) -> Forms: ...

    def ranges(self) -> Ranges:
        """For one contrast and one response."""
        return self.forms().ranges()

    def one_sided(self, side: int) -> Ranges:
        """For a lower (side -1) or an upper (side 1) limit. An end of the interval is safe."""
        both = self.ranges()
        return Ranges.one_sided(both.lower if side < 0 else both.upper, side, both.factor)


class ConfidenceSet:
    """The accepted values of a number b, when the forms' argument is ``offset + b * slope``.

    Each perturbation accepts an interval, two rays, or everything. The argument may also move by
    any multiples of the ``free`` columns. A perturbation then accepts b if it does for some
    multiples, as in Dufour and Taamouti (2005). ``units`` are the sizes of the argument's entries,
    and ``rounding`` bounds the error of ``offset`` in those units.
    """

    def __init__(
        self,
        forms: Forms,
        offset: FloatArray,
        slope: FloatArray,
        free: FloatArray,
        units: FloatArray,
        rounding: float = 0.0,
    ) -> None:
        pair = np.column_stack([offset, slope]) * units[:, None]
        # What the free columns can undo would only cancel later, at the cost of digits.
        basis = np.linalg.qr(free * units[:, None])[0]
        pair -= basis @ (basis.T @ pair)
        sizes = np.linalg.norm(pair, axis=0)
        sizes[sizes == 0] = 1.0
        columns = np.hstack([pair / sizes, basis]) / units[:, None]
        # columnsᵀ @ matrix @ columns for each matrix, as one large product.
        turned = np.kron(columns, columns).T @ forms.matrices.reshape(len(forms.matrices), -1).T
        least = _least(turned.reshape(columns.shape[1], columns.shape[1], -1))
        starts, stops = _at_most_zero(least[1, 1], -least[0, 1], least[0, 0])
        self._unit, self._factor = float(sizes[0] / sizes[1]), forms.factor
        self._starts, self._stops = starts - rounding / sizes[0], stops + rounding / sizes[0]
        self._perturbations = len(forms.matrices)

    def pvalues(self, values: FloatArray) -> FloatArray:
        at = values / self._unit
        count = self._starts.searchsorted(at, "right") - self._stops.searchsorted(at, "left")
        return np.minimum((self._factor * count + 1) / (self._perturbations + 1), 1.0)

    def pieces(self, level: Level) -> list[Piece]:
        k = needed(level, self._perturbations, self._factor)
        if not k:
            return [(-np.inf, np.inf)]
        ends = np.concatenate([self._starts, self._stops])
        # The stable sort lets a start come before a stop at the same place.
        order = np.argsort(ends, kind="stable")
        inside = np.cumsum(np.where(order < len(self._starts), 1, -1)) >= k
        changes = ends[order][np.diff(inside, prepend=False)] * self._unit
        return [(float(low), float(high)) for low, high in changes.reshape(-1, 2)]


def _least(forms: FloatArray) -> FloatArray:
    """Each quadratic form at its least over all but the first two coordinates.

    Where there is no least value the form is zero, which accepts everything.
    """
    forms = (forms + forms.transpose(1, 0, 2)) / 2
    while len(forms) > 2:
        bounded, edge = forms[-1, -1] > 1e-12, forms[-1, :-1]
        forms = (
            forms[:-1, :-1] - edge[:, None] * edge / np.maximum(forms[-1, -1], 1e-12)
        ) * bounded
    return forms


def _at_most_zero(p: FloatArray, h: FloatArray, r: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The sorted starts and stops of the pieces where ``p b² - 2 h b + r ≤ 0``."""
    discriminant = h * h - p * r
    discriminant[np.abs(discriminant) < 1e-12 * h * h] = 0.0
    flat, real = (p == 0) & (h == 0), discriminant >= 0
    with np.errstate(divide="ignore", invalid="ignore"):
        far = h + np.copysign(np.sqrt(discriminant), h)
        roots = np.where(far == 0, 0.0, [far / np.abs(p) * np.where(p < 0, -1, 1), r / far])
        # Rounding must not push out a value that lies exactly on an end, as with discrete data.
        low, high = roots.min(axis=0), roots.max(axis=0)
        out = np.where(p < 0, -1e-9, 1e-9)
        low = np.where(np.isfinite(low), low - out * (1 + np.abs(low)), low)
        high = np.where(np.isfinite(high), high + out * (1 + np.abs(high)), high)
        between, rays = real & ~flat & (p >= 0), real & (p < 0) & (low < high)
    whole = np.count_nonzero((flat & (r <= 1e-14)) | ((p < 0) & ~rays))
    endless = np.full(whole + np.count_nonzero(rays), np.inf)
    starts = np.concatenate([low[between], high[rays], -endless])
    return np.sort(starts), np.sort(np.concatenate([high[between], low[rays], endless]))
