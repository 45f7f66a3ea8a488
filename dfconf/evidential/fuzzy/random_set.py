"""Random fuzzy sets of any shape, by Monte Carlo."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dfconf._checks import check_choice, check_integer, number_or_array
from dfconf._runtime import progress
from dfconf._typing import RngLike
from dfconf.evidential.fuzzy.fuzzy_number import GaussianFuzzyNumber
from dfconf.exceptions import InputError
from dfconf.possibility import FuzzySet
from dfconf.ranks import Draws

MAX_DRAWS = 10**7


class Estimate(NamedTuple):
    """A Monte Carlo answer of a `RandomFuzzySet`.

    Attributes
    ----------
    value : float or ndarray
    error : float or ndarray
        Its standard error.
    seed : int
        ``rng=seed`` repeats it.

    Examples
    --------
    >>> import dfconf as dc
    >>> evidence = dc.RandomFuzzySet(lambda rng: dc.FuzzySet.interval(0, 1 + rng.random()))
    >>> round(evidence.contour(0.5, draws=16, rng=0).value, 3)
    1.0
    """

    value: Any
    error: Any
    seed: int


class RandomFuzzySet:
    """Evidence that is both random and vague.

    Each query averages over ``draws`` fuzzy sets and returns an `Estimate`.

    Parameters
    ----------
    sampler : callable
        From a ``numpy.random.Generator`` to one `FuzzySet`, which is rescaled to height 1. Empty
        sets are left out.

    References
    ----------
    Denœux (2023): random fuzzy sets, and Gaussian random fuzzy numbers.

    Examples
    --------
    >>> import dfconf as dc
    >>> evidence = dc.RandomFuzzySet(lambda rng: dc.GaussianFuzzyNumber(rng.normal(), 1))
    >>> found = evidence.plausibility(-1, 1, rng=0)
    >>> round(found.value, 1), found.error < 0.01
    (0.9, True)
    """

    def __init__(self, sampler: Callable[[np.random.Generator], FuzzySet]) -> None:
        if not callable(sampler):
            raise InputError(f"sampler must be a function of a random generator; got {sampler!r}.")
        self._sampler = sampler

    def belief(self, a: Any, b: Any = None, *, draws: int = 2000, rng: RngLike = 0) -> Estimate:
        """The mean necessity of [a, b], or of a union given as a list of (a, b) pairs.

        Parameters
        ----------
        a : float, array or list of pairs
            The lower end, or without ``b`` the intervals of a union.
        b : float or array, optional
            The upper end.
        draws : int
            How many fuzzy sets to average over.
        rng : int or Generator, optional
            By default a fresh seed is drawn.

        Returns
        -------
        Estimate
        """
        return self._average(lambda focal: focal.necessity(a, b), draws, rng)

    def plausibility(
        self, a: Any, b: Any = None, *, draws: int = 2000, rng: RngLike = 0
    ) -> Estimate:
        """The mean possibility of [a, b], or of a union given as a list of (a, b) pairs.

        Parameters
        ----------
        a : float, array or list of pairs
            The lower end, or without ``b`` the intervals of a union.
        b : float or array, optional
            The upper end.
        draws : int
            How many fuzzy sets to average over.
        rng : int or Generator, optional
            By default a fresh seed is drawn.

        Returns
        -------
        Estimate
        """
        return self._average(lambda focal: focal.possibility(a, b), draws, rng)

    def contour(self, x: Any, *, draws: int = 2000, rng: RngLike = 0) -> Estimate:
        """The mean membership of x.

        Parameters
        ----------
        x : float or array
        draws : int
            How many fuzzy sets to average over.
        rng : int or Generator, optional
            By default a fresh seed is drawn.

        Returns
        -------
        Estimate
        """
        return self._average(lambda focal: focal.membership(x), draws, rng)

    def combine(self, other: RandomFuzzySet, rule: str = "hard") -> RandomFuzzySet:
        """Pool with independent evidence: draw from both, multiply, and rescale to height 1.

        ``"soft"`` weights each product by its height. Both rules leave out empty products.

        Parameters
        ----------
        other : RandomFuzzySet
        rule : {"hard", "soft"}

        Returns
        -------
        RandomFuzzySet
        """
        if not isinstance(other, RandomFuzzySet):
            raise InputError(f"other must be a RandomFuzzySet; got {type(other).__name__}.")
        return _Pooled(self, other, check_choice("rule", rule, ("hard", "soft")) == "soft")

    def __repr__(self) -> str:
        return "<RandomFuzzySet>"

    def draw(self, generator: np.random.Generator) -> tuple[FuzzySet, float]:
        """A fuzzy set of height 1 and its weight, or any set and the weight 0.

        Parameters
        ----------
        generator : numpy.random.Generator

        Returns
        -------
        (FuzzySet, float)
        """
        focal = self._sampler(generator)
        if not isinstance(focal, FuzzySet):
            raise InputError(f"The sampler must return a FuzzySet; got {type(focal).__name__}.")
        height = focal.height
        return (focal.normalized() if 0 < height < 1 else focal), float(height > 0)

    def _average(self, measure: Callable[[FuzzySet], Any], draws: int, rng: RngLike) -> Estimate:
        draws, seed = check_integer("draws", draws, 2, MAX_DRAWS), Draws.from_rng(rng).seed
        generator = np.random.default_rng(seed)
        values, weights = [], []
        with progress(draws, "Drawing fuzzy sets") as advance:
            for _ in range(draws):
                focal, weight = self.draw(generator)
                if weight > 0:
                    values.append(measure(focal))
                    weights.append(weight)
                advance(1)
        if len(weights) < 2:
            raise InputError(
                f"Only {len(weights)} of the {draws:,} fuzzy sets drawn were not empty: the "
                "evidence is in total conflict, or nearly so."
            )
        shares, table = np.array(weights) / sum(weights), np.moveaxis(np.array(values), 0, -1)
        mean = table @ shares
        # The delta method for a ratio; with equal weights it is the usual standard error.
        variance = (table - mean[..., None]) ** 2 @ shares**2 * len(shares) / (len(shares) - 1)
        return Estimate(
            number_or_array(np.clip(mean, 0, 1)), number_or_array(np.sqrt(variance)), seed
        )


class _Pooled(RandomFuzzySet):
    def __init__(self, first: RandomFuzzySet, second: RandomFuzzySet, soft: bool) -> None:
        self._parts, self._soft = (first, second), soft

    def draw(self, generator: np.random.Generator) -> tuple[FuzzySet, float]:
        # One stream serves both in turn, so even a set pooled with itself is drawn independently.
        (first, u), (second, v) = (part.draw(generator) for part in self._parts)
        if u * v == 0:
            return first, 0.0
        if (
            isinstance(first, GaussianFuzzyNumber)
            and isinstance(second, GaussianFuzzyNumber)
            and min(first.h, second.h) < np.inf
        ):
            return first.combine(second), u * v * (first.overlap(second) if self._soft else 1.0)
        product = first.intersection(second)
        height = product.height
        if height == 0:
            return product, 0.0
        return product.normalized(), u * v * (height if self._soft else 1.0)
