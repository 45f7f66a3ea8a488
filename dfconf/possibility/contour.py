"""The possibility contour of a prediction (Cella and Martin, 2022)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dfconf._typing import FloatArray
from dfconf.possibility.fuzzy import FuzzySet

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COMBINED = (
    "approximate: a combined contour does not inherit the validity of its parts, so its cuts "
    "have no coverage guarantee"
)


class Contour(FuzzySet):
    """π(y), how plausible each value of the next response is. Get one from ``results.contour``.

    ``c(y)`` is the conformal p-value of y, and ``c.cut(alpha)`` the prediction set. If π peaks
    below 1, `upper`, `lower` and `expectation_bounds` divide it by its height first.

    Attributes
    ----------
    guarantee : str
    name : str
        The name of the response.

    References
    ----------
    Cella and Martin (2022): conformal p-values as a possibility contour.

    Examples
    --------
    >>> import dfconf as dc
    >>> contour = dc.conformal("y ~ 1", {"y": range(1, 20)}).fit().contour({"y": 0})
    >>> contour(10), contour(100)
    (1.0, 0.05)
    >>> round(contour.lower(-10, 30), 2)
    0.95
    """

    def __init__(self, shape: FuzzySet, guarantee: str, name: str = "y") -> None:
        self._shape, self._span, self.stepwise = shape, shape.span, shape.stepwise
        self.guarantee, self.name = guarantee, name

    def upper(self, a: Any, b: Any = None) -> Any:
        """The upper probability of [a, b], or of a union given as a list of (a, b) pairs.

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
        return self.normalized().possibility(a, b)

    def lower(self, a: Any, b: Any = None) -> Any:
        """The lower probability: one minus the upper probability of the complement.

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
        return self.normalized().necessity(a, b)

    def normalized(self) -> Contour:
        """π divided by its height. That only widens the cuts, so the guarantee stands.

        Returns
        -------
        Contour
        """
        shape = self._shape.normalized()
        return self if shape is self._shape else Contour(shape, self.guarantee, self.name)

    def combine(self, other: FuzzySet, tnorm: str = "product") -> Contour:
        """The normalised intersection with another contour or fuzzy set.

        The result does **not** inherit validity: its cuts have no coverage guarantee.

        Parameters
        ----------
        other : FuzzySet
        tnorm : {"product", "minimum", "lukasiewicz"}

        Returns
        -------
        Contour
        """
        return Contour(super().combine(other, tnorm), _COMBINED, self.name)

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw π.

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
        ax = super().plot(ax, **style)
        ax.set_xlabel(self.name, parse_math=False)
        ax.set_ylabel("plausibility π")
        return ax

    def __repr__(self) -> str:
        return f"<Contour of {self.name}, height {self.height:.4g}; {self.guarantee}>"

    def evaluate(self, y: FloatArray) -> FloatArray:
        return self._shape.evaluate(y)

    def _landmarks(self) -> FloatArray:
        return self._shape.table[0]
