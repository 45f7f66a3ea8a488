"""Gaussian fuzzy numbers."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from dfconf._checks import check_number
from dfconf._typing import FloatArray
from dfconf.evidential.fuzzy import formulas
from dfconf.evidential.fuzzy.grfn import GRFN
from dfconf.exceptions import InputError
from dfconf.possibility import FuzzySet


class GaussianFuzzyNumber(FuzzySet):
    """The fuzzy set "about ``mode``", with the membership ``exp(-h (y - mode)² / 2)``.

    Parameters
    ----------
    mode : float
    h : float
        The precision: 0 gives the whole line, and ``np.inf`` the mode alone.

    References
    ----------
    Denœux (2023): random fuzzy sets, and Gaussian random fuzzy numbers.

    Examples
    --------
    >>> import dfconf as dc
    >>> dc.GaussianFuzzyNumber(0, 1).combine(dc.GaussianFuzzyNumber(4, 3))
    GaussianFuzzyNumber(mode=3, h=4)
    """

    def __init__(self, mode: float, h: float) -> None:
        self._mode = check_number("mode", mode)
        self._h = h if isinstance(h, float) and h == math.inf else check_number("h", h, 0) + 0.0
        reach = 6 / math.sqrt(self._h) if 0 < self._h < math.inf else abs(self._mode) or 1.0
        self._span = self._mode - reach, self._mode + reach

    @property
    def mode(self) -> float:
        """The value whose membership is 1."""
        return self._mode

    @property
    def h(self) -> float:
        """The precision."""
        return self._h

    def combine(self, other: FuzzySet, tnorm: str = "product") -> FuzzySet:
        """The normalised intersection. The product of two Gaussian fuzzy numbers is a third.

        Parameters
        ----------
        other : FuzzySet
        tnorm : {"product", "minimum", "lukasiewicz"}

        Returns
        -------
        FuzzySet
        """
        if not isinstance(other, GaussianFuzzyNumber) or tnorm != "product":
            return super().combine(other, tnorm)
        # Without randomness the two rules agree, but only the soft one notices total conflict.
        pooled = self.to_grfn().combine(other.to_grfn(), "soft")
        return GaussianFuzzyNumber(pooled.mu, pooled.h)

    def conflict(self, other: GaussianFuzzyNumber) -> float:
        """One minus the height of the product.

        Parameters
        ----------
        other : GaussianFuzzyNumber

        Returns
        -------
        float
        """
        if not isinstance(other, GaussianFuzzyNumber):
            raise InputError(f"other must be a GaussianFuzzyNumber; got {type(other).__name__}.")
        return 1 - self.overlap(other)

    def expectation_bounds(self, g: Callable | None = None) -> tuple[float, float]:
        """Choquet's lower and upper expectations of ``g(Y)``, by default of Y.

        Parameters
        ----------
        g : callable, optional
            From an array of values to an array.

        Returns
        -------
        lower, upper : float
        """
        return self.to_grfn().expectation_bounds() if g is None else super().expectation_bounds(g)

    def to_grfn(self) -> GRFN:
        """The same evidence as a random fuzzy number without randomness.

        Returns
        -------
        GRFN
        """
        return GRFN(self._mode, 0.0, self._h)

    def __repr__(self) -> str:
        return f"GaussianFuzzyNumber(mode={self._mode:.6g}, h={self._h:.6g})"

    def overlap(self, other: GaussianFuzzyNumber) -> float:
        """The height of the product.

        Parameters
        ----------
        other : GaussianFuzzyNumber

        Returns
        -------
        float
        """
        return GRFN(*self.to_grfn().difference(other.to_grfn())).contour(0.0)

    def evaluate(self, y: FloatArray) -> FloatArray:
        return formulas.contour(y - self._mode, np.array(0.0), np.array(self._h))

    def _landmarks(self) -> FloatArray:
        return np.union1d(super()._landmarks(), [self._mode])

    def _supremum(self, low: FloatArray, high: FloatArray) -> FloatArray:
        return self.evaluate(np.clip(self._mode, low, high))

    def _cut(self, level: float) -> list[tuple[float, float]]:
        if level >= 1:
            return []
        if self._h == math.inf:
            return [(self._mode, self._mode)]
        radius = math.sqrt(-2 * math.log(level) / self._h) if level and self._h else math.inf
        return [(self._mode - radius, self._mode + radius)]
