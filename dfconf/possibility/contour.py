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
    """

    def __init__(self, shape: FuzzySet, guarantee: str, name: str = "y") -> None:
        self._shape, self._span, self.stepwise = shape, shape.span, shape.stepwise
        self.guarantee, self.name = guarantee, name

    def upper(self, a: Any, b: Any = None) -> Any:
        """The upper probability of [a, b], or of a union given as a list of (a, b) pairs."""
        return self.normalized().possibility(a, b)

    def lower(self, a: Any, b: Any = None) -> Any:
        """The lower probability: one minus the upper probability of the complement."""
        return self.normalized().necessity(a, b)

    def normalized(self) -> Contour:
        """π divided by its height. That only widens the cuts, so the guarantee stands."""
        shape = self._shape.normalized()
        return self if shape is self._shape else Contour(shape, self.guarantee, self.name)

    def combine(self, other: FuzzySet, tnorm: str = "product") -> Contour:
        """The normalised intersection with another contour or fuzzy set.

        The result does **not** inherit validity: its cuts have no coverage guarantee.
        """
        return Contour(super().combine(other, tnorm), _COMBINED, self.name)

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw π. ``style`` goes to matplotlib's ``plot``."""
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
