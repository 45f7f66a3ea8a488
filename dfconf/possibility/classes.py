"""A possibility distribution on finitely many classes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from dfconf._checks import check_number, exact_fraction, listing
from dfconf.exceptions import InputError


class ClassContour(Mapping[Hashable, float]):
    """π(k), how plausible each class is for one row. Get one from ``results.contour``.

    It is a mapping from each class to its conformal p-value. If π peaks below 1, `upper` and
    `lower` divide it by its height first.

    Parameters
    ----------
    values : mapping
        π of each class.
    guarantee : str
    name : str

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
    >>> contour = dc.ClassContour({"a": 0.8, "b": 0.2, "c": 0.04}, "an example")
    >>> contour.cut(0.1), contour.upper("b"), contour.lower(["a", "b"])
    (['a', 'b'], 0.25, 0.95)
    """

    def __init__(self, values: Mapping[Hashable, float], guarantee: str, name: str = "y") -> None:
        self._values, self.guarantee, self.name = dict(values), guarantee, name

    @property
    def height(self) -> float:
        """The largest π. A small one marks a row that is unlike every class."""
        return max(self._values.values())

    def cut(self, alpha: float) -> list[Any]:
        """The prediction set.

        Parameters
        ----------
        alpha : float
            The error probability.

        Returns
        -------
        list
            The classes whose π is above ``alpha``.
        """
        level = float(exact_fraction(check_number("alpha", alpha, 0, 1)))
        return [label for label, value in self.items() if value > level]

    def upper(self, classes: Hashable | Iterable[Hashable]) -> float:
        """The upper probability of one class, or of any in a list.

        Parameters
        ----------
        classes : label or list of labels

        Returns
        -------
        float
        """
        return max((self[label] for label in self._event(classes)), default=0.0) / self.height

    def lower(self, classes: Hashable | Iterable[Hashable]) -> float:
        """The lower probability: one minus the upper probability of the other classes.

        Parameters
        ----------
        classes : label or list of labels

        Returns
        -------
        float
        """
        return 1 - self.upper(self.keys() - self._event(classes))

    def normalized(self) -> ClassContour:
        """π divided by its height. That only enlarges the sets, so the guarantee stands.

        Returns
        -------
        ClassContour
        """
        height = self.height
        return ClassContour({k: v / height for k, v in self.items()}, self.guarantee, self.name)

    def _event(self, classes: Any) -> set[Hashable]:
        single = isinstance(classes, str) or not isinstance(classes, Iterable)
        event = {classes} if single else set(classes)
        if unknown := event - self.keys():
            raise InputError(
                f"{self.name} has no class {listing(unknown)}. The classes are {listing(self, 20)}."
            )
        return event

    def __call__(self, label: Hashable) -> float:
        return self[self._event([label]).pop()]

    def __getitem__(self, label: Hashable) -> float:
        return self._values[label]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        top = sorted(self, key=self.__getitem__, reverse=True)
        shown = ", ".join(f"{k!r}: {self[k]:.3g}" for k in top[:6])
        if len(top) > 6:
            shown += ", ..."
        return f"<ClassContour of {self.name}, {{{shown}}}; {self.guarantee}>"
