"""Fuzzy subsets of the real line (Zadeh, 1965), and the possibility measures that they define."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from dfconf._caching import cached_property
from dfconf._checks import check_choice, check_number, exact_fraction, float_array, number_or_array
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.possibility import choquet, events, search

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _lukasiewicz(first: FloatArray, second: FloatArray) -> FloatArray:
    # In this order 1 is an exact identity, however small the other membership.
    return np.maximum(np.minimum(first, second) - (1 - np.maximum(first, second)), 0.0)


TNORMS: dict[str, Callable[[FloatArray, FloatArray], FloatArray]] = {
    "product": np.multiply,
    "minimum": np.minimum,
    "lukasiewicz": _lukasiewicz,
}
_SPELLINGS = {"min": "minimum", "łukasiewicz": "lukasiewicz"}


class FuzzySet:
    """A membership function from the real line into [0, 1].

    Parameters
    ----------
    membership : callable
        From an array of points to their memberships.
    span : (float, float)
        Where the membership varies. Suprema and cuts are found by a search, which is fine inside
        the span and coarse outside it. It can miss a peak narrower than 1/2000 of the span.

    References
    ----------
    Zadeh (1965): fuzzy sets.

    Zadeh (1978): possibility measures.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> about_two = dc.FuzzySet(lambda y: np.maximum(1 - abs(y - 2), 0), span=(1, 3))
    >>> about_two.possibility(2.5, 9), round(about_two.necessity(1.25, 2.75), 9)
    (0.5, 0.75)
    """

    # A subclass need not call __init__. It defines `span` and `evaluate`, which also gets
    # infinite points, and may put closed forms in place of `_supremum` and `_cut`.

    # A step function whose `_landmarks` hold the floats on both sides of each jump needs no search.
    stepwise = False

    def __init__(self, membership: Callable[[FloatArray], Any], span: tuple[float, float]) -> None:
        if not callable(membership):
            raise InputError(f"membership must be a function; got {membership!r}.")
        ends = float_array("span", span)
        if ends.shape != (2,) or ends[0] >= ends[1]:
            raise InputError(f"span must be a pair (low, high) with low < high; got {span!r}.")
        self._function = membership
        self._span = float(ends[0]), float(ends[1])

    @staticmethod
    def interval(a: float, b: float) -> FuzzySet:
        """The crisp set [a, b].

        Parameters
        ----------
        a, b : float

        Returns
        -------
        FuzzySet
        """
        low, high = events.interval_ends(a, b)
        if low.ndim:
            raise InputError("a and b must be single numbers.")
        return Steps.counting(low[None], high[None], 0, 1)

    @property
    def span(self) -> tuple[float, float]:
        """The stretch of the line on which the membership varies."""
        return self._span

    def membership(self, y: Any) -> Any:
        """The membership of a number, or of each number in an array. NaN gives NaN.

        Parameters
        ----------
        y : float or array

        Returns
        -------
        float or ndarray
        """
        points = float_array("y", y, finite=False)
        known = ~np.isnan(points)
        values = np.full(points.shape, np.nan)
        values[known] = self.evaluate(points[known])
        return number_or_array(values)

    def __call__(self, y: Any) -> Any:
        return self.membership(y)

    @property
    def height(self) -> float:
        """The supremum of the membership. At height 1 the set is a possibility contour."""
        return float(self._supremum(np.array(-np.inf), np.array(np.inf)))

    def possibility(self, a: Any, b: Any = None) -> Any:
        """The supremum of the membership over [a, b], or over a union given as (a, b) pairs.

        Arrays ``a`` and ``b`` give one answer for each interval.

        Parameters
        ----------
        a : float, array or list of pairs
            The lower end, or without ``b`` the intervals of a union.
        b : float or array, optional
            The upper end.

        Returns
        -------
        float or ndarray
        """
        if b is None:
            return float(self._supremum(*events.union_ends(a)).max(initial=0.0))
        return number_or_array(self._supremum(*events.interval_ends(a, b)))

    def necessity(self, a: Any, b: Any = None) -> Any:
        """One minus the `possibility` of the complement of the interval or union.

        Parameters
        ----------
        a : float, array or list of pairs
            The lower end, or without ``b`` the intervals of a union.
        b : float or array, optional
            The upper end.

        Returns
        -------
        float or ndarray
        """
        if b is None:
            return 1 - float(self._supremum(*events.gaps(*events.union_ends(a))).max(initial=0.0))
        low, high = events.interval_ends(a, b)
        far = np.full(low.shape, np.inf)
        left = np.where(low > -far, self._supremum(-far, search.below(low)), 0.0)
        right = np.where(high < far, self._supremum(search.above(high), far), 0.0)
        return number_or_array(1 - np.maximum(left, right))

    def cut(self, alpha: float) -> list[tuple[float, float]]:
        """The points with membership above ``alpha``, as disjoint (lower, upper) pairs in order.

        Parameters
        ----------
        alpha : float
            From 0 to 1.

        Returns
        -------
        list of (float, float)
        """
        alpha = float(str(alpha)) if isinstance(alpha, np.floating) else alpha
        return self._cut(float(exact_fraction(check_number("alpha", alpha, 0, 1))))

    def expectation_bounds(self, g: Callable | None = None) -> tuple[float, float]:
        """Choquet's lower and upper expectations of ``g(Y)``, by default of Y, at height 1.

        The extremes of ``g`` on each cut are found by a search. They are exact for a monotone ``g``
        on a step function, such as a conformal contour.

        Parameters
        ----------
        g : callable, optional
            From an array of values to an array.

        Returns
        -------
        lower, upper : float
        """
        contour = self.normalized()
        return choquet.expectation_bounds(contour.evaluate, self.table[0], self.span, g)

    def complement(self) -> FuzzySet:
        """One minus the membership.

        Returns
        -------
        FuzzySet
        """
        return _Derived(np.subtract, [self], 1.0)

    def intersection(self, other: FuzzySet, tnorm: str = "product") -> FuzzySet:
        """The pointwise t-norm of the two memberships.

        Parameters
        ----------
        other : FuzzySet
        tnorm : {"product", "minimum", "lukasiewicz"}

        Returns
        -------
        FuzzySet
        """
        if not isinstance(other, FuzzySet):
            raise InputError(f"other must be a FuzzySet or a contour; got {type(other).__name__}.")
        name = _SPELLINGS.get(tnorm.lower(), tnorm.lower()) if isinstance(tnorm, str) else tnorm
        return _Derived(TNORMS[check_choice("tnorm", name, TNORMS)], [self, other])

    def normalized(self) -> FuzzySet:
        """The membership divided by its height.

        Returns
        -------
        FuzzySet
        """
        height = self.height
        if height == 0:
            raise InputError(
                "The fuzzy set is empty, so it cannot be normalised. An intersection is empty when "
                "its parts are in total conflict."
            )
        return self if height == 1 else _Derived(_share, [self], height)

    def combine(self, other: FuzzySet, tnorm: str = "product") -> FuzzySet:
        """The normalised intersection. It is associative for the product.

        Parameters
        ----------
        other : FuzzySet
        tnorm : {"product", "minimum", "lukasiewicz"}

        Returns
        -------
        FuzzySet
        """
        return self.intersection(other, tnorm).normalized()

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw the membership.

        Parameters
        ----------
        ax : Axes, optional
            By default, a new figure.
        **style
            Passed to matplotlib's ``plot``.

        Returns
        -------
        Axes
        """
        if ax is None:
            import matplotlib.pyplot as plt

            _, ax = plt.subplots(figsize=(7, 4.8), layout="constrained")
        low, high = self.span
        margin = 0.08 * (high - low or abs(high) or 1.0)
        y = np.union1d(self.table[0], np.linspace(low - margin, high + margin, 200))
        y = y[(low - margin <= y) & (y <= high + margin)]
        ax.plot(y, self.evaluate(y), **style)
        ax.set(xlabel="y", ylabel="membership", ylim=(0, 1.04))
        return ax

    def __repr__(self) -> str:
        low, high = self.span
        return f"<FuzzySet of height {self.height:.4g}, varying on [{low:.4g}, {high:.4g}]>"

    def evaluate(self, y: FloatArray) -> FloatArray:
        # The outermost landmarks stand for infinity, where many formulas give NaN.
        """`membership` without the checks. A subclass defines this.

        Parameters
        ----------
        y : ndarray
            Floats, none of them NaN.

        Returns
        -------
        ndarray
        """
        far = 2.0**41 * (self.span[1] - self.span[0])
        points = np.nan_to_num(np.ravel(y), neginf=self.span[0] - far, posinf=self.span[1] + far)
        with np.errstate(over="ignore", under="ignore"):
            try:
                raw = self._function(points)
            except (TypeError, ValueError):
                raw = [self._function(point) for point in points]
        values = float_array("The membership", raw, finite=False)
        if values.shape not in ((), points.shape):
            raise InputError("membership must return one number for each point.")
        values = np.broadcast_to(values, points.shape)
        if (wrong := ~((values >= 0) & (values <= 1))).any():
            raise InputError(
                f"A membership must lie in [0, 1]; got {values[wrong][0]:g} at "
                f"y = {points[wrong][0]:g}."
            )
        return values.reshape(np.shape(y))

    def _landmarks(self) -> FloatArray:
        """Sorted finite points, close enough together to show every peak and trough."""
        return search.grid(*self.span, 2049, 40)

    @cached_property
    def table(self) -> tuple[FloatArray, FloatArray]:
        """Points between which the membership is monotone, and its values there."""
        points = self._landmarks()
        if not self.stepwise:
            values = self.evaluate(points)
            tops = search.peaks(self.evaluate, points, values)
            troughs = search.peaks(lambda y: -self.evaluate(y), points, -values)
            points = np.unique(np.concatenate([points, tops, troughs]))
        return points, self.evaluate(points)

    def _supremum(self, low: FloatArray, high: FloatArray) -> FloatArray:
        """Over each closed interval; the arrays have one shape."""
        points, values = self.table
        starts, stops = points.searchsorted(low.ravel()), points.searchsorted(high.ravel())
        within = [values[i:j].max(initial=0.0) for i, j in zip(starts, stops, strict=True)]
        ends = np.maximum(self.evaluate(low), self.evaluate(high))
        return np.maximum(ends, np.reshape(within, low.shape))

    def _cut(self, level: float) -> list[tuple[float, float]]:
        points, values = self.table
        inside = values > level
        flips = np.flatnonzero(inside[1:] != inside[:-1])
        entering = inside[flips + 1]
        ends = search.last_inside(
            lambda y: self.evaluate(y) > level, points[flips + entering], points[flips + ~entering]
        ).tolist()
        ends = [-np.inf] * int(inside[0]) + ends + [np.inf] * int(inside[-1])
        return list(zip(ends[::2], ends[1::2], strict=True))


class Steps(FuzzySet):
    """A step function: ``values[j]`` holds from ``edges[j - 1]`` until just before ``edges[j]``."""

    stepwise = True

    def __init__(self, edges: FloatArray, values: FloatArray) -> None:
        self._edges, self._values = edges, values
        self._span = (float(edges[0]), float(edges[-1])) if len(edges) else (-1.0, 1.0)

    @classmethod
    def counting(cls, low: FloatArray, high: FloatArray, base: int, total: int) -> Steps:
        """(``base`` + the number of intervals [low, high] that hold y) / ``total``."""
        real = low <= high
        starts, stops = np.sort(low[real]), np.sort(search.above(high[real]))
        edges = np.union1d(starts, stops)
        edges = edges[np.isfinite(edges)]
        firsts = np.concatenate([[-np.inf], edges])
        counts = starts.searchsorted(firsts, "right") - stops.searchsorted(firsts, "right")
        return cls(edges, (base + counts) / total)

    def mapped(self, function: Callable[..., FloatArray]) -> Steps:
        """The same steps at the heights ``function(heights)``."""
        return Steps(self._edges, function(self._values))

    def shifted(self, by: float) -> Steps:
        """The same steps, moved along the line."""
        return Steps(self._edges + by, self._values)

    def evaluate(self, y: FloatArray) -> FloatArray:
        return self._values[self._edges.searchsorted(y, "right")]

    def _landmarks(self) -> FloatArray:
        return (
            np.union1d(self._edges, search.below(self._edges)) if len(self._edges) else np.zeros(1)
        )


class _Derived(FuzzySet):
    """``operation(*constants, *memberships)`` at each point."""

    def __init__(self, operation: Callable, parts: list[FuzzySet], *constants: float) -> None:
        self._operation, self._parts, self._constants = operation, parts, constants
        self.stepwise = all(part.stepwise for part in parts)
        self._span = min(part.span[0] for part in parts), max(part.span[1] for part in parts)

    def evaluate(self, y: FloatArray) -> FloatArray:
        return self._operation(*self._constants, *(part.evaluate(y) for part in self._parts))

    def _landmarks(self) -> FloatArray:
        return np.unique(np.concatenate([part.table[0] for part in self._parts]))


def _share(height: float, values: FloatArray) -> FloatArray:
    # A searched height can fall short of the supremum by rounding.
    return np.minimum(values / height, 1.0)
