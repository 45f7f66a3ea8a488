"""Gaussian random fuzzy numbers (Denœux, 2023)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dfconf._checks import check_choice, float_array, number_or_array
from dfconf._report import plots
from dfconf._typing import FloatArray
from dfconf.evidential.fuzzy import formulas
from dfconf.exceptions import InputError
from dfconf.possibility.events import interval_ends

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class GRFN:
    """The fuzzy number ``exp(-h (y - M)² / 2)`` with a random mode M ~ N(mu, sigma²).

    The parameters broadcast against each other and against the arguments of each method. A NaN
    parameter marks a missing element, whose answers are NaN.

    Parameters
    ----------
    mu : float or array
    sigma : float or array
        The randomness. At 0 this is a possibility distribution.
    h : float or array
        The precision. At 0 nothing is known, and at ``np.inf`` this is a normal distribution.

    References
    ----------
    Denœux (2023): random fuzzy sets, and Gaussian random fuzzy numbers.

    Examples
    --------
    >>> import dfconf as dc
    >>> g = dc.GRFN(0, 1, 1)
    >>> round(g.belief(-1, 1), 4), round(g.plausibility(-1, 1), 4)
    (0.1094, 0.9467)
    """

    def __init__(self, mu: Any, sigma: Any, h: Any) -> None:
        given = {"mu": mu, "sigma": sigma, "h": h}
        arrays = {name: float_array(name, v, finite=False) + 0.0 for name, v in given.items()}
        for name, values in arrays.items():
            if name != "mu" and (values < 0).any():
                raise InputError(f"{name} cannot be negative; got {np.nanmin(values):g}.")
            if name != "h" and np.isinf(values).any():
                raise InputError(f"{name} must be finite. For total ignorance, pass h=0.")
        shape = _common_shape("mu, sigma and h", *arrays.values())
        self._mu, self._sigma, self._h = (np.broadcast_to(v, shape) for v in arrays.values())

    @property
    def mu(self) -> Any:
        """The mean of the mode, and the most plausible value."""
        return number_or_array(self._mu)

    @property
    def sigma(self) -> Any:
        """The standard deviation of the mode."""
        return number_or_array(self._sigma)

    @property
    def h(self) -> Any:
        """The precision."""
        return number_or_array(self._h)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape to which the parameters broadcast."""
        return self._mu.shape

    def __len__(self) -> int:
        return len(self._mu)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Any) -> GRFN:
        return GRFN(self._mu[key], self._sigma[key], self._h[key])

    def contour(self, x: Any) -> Any:
        """The plausibility of the single value x. It peaks below 1 unless sigma or h is 0.

        Parameters
        ----------
        x : float or array

        Returns
        -------
        float or ndarray
        """
        offset = self._offset("x", x)
        return self._answer(formulas.contour(offset, self._sigma, self._h), offset)

    def belief(self, a: Any, b: Any) -> Any:
        """How far the evidence supports [a, b]. The ends may be infinite.

        Parameters
        ----------
        a : float or array
            The lower end.
        b : float or array
            The upper end.

        Returns
        -------
        float or ndarray
        """
        return self._answer(formulas.belief(*self._ends(a, b), self._sigma, self._h))

    def plausibility(self, a: Any, b: Any) -> Any:
        """How far the evidence fails to contradict [a, b]. The ends may be infinite.

        Parameters
        ----------
        a : float or array
            The lower end.
        b : float or array
            The upper end.

        Returns
        -------
        float or ndarray
        """
        return self._answer(formulas.plausibility(*self._ends(a, b), self._sigma, self._h))

    def cdf_bounds(self, x: Any) -> tuple[Any, Any]:
        """The belief and the plausibility of the values up to x.

        Parameters
        ----------
        x : float or array

        Returns
        -------
        lower, upper : float or ndarray
        """
        offset = self._offset("x", x)
        event = (np.array(-np.inf), offset, self._sigma, self._h)
        lower, upper = formulas.belief(*event), formulas.plausibility(*event)
        return self._answer(lower, offset), self._answer(upper, offset)

    def expectation_bounds(self) -> tuple[Any, Any]:
        """The lower and upper expectations.

        Returns
        -------
        lower, upper : float or ndarray
        """
        with np.errstate(divide="ignore"):
            return self._around(np.sqrt(np.pi / 2) / np.sqrt(self._h))

    def belief_interval(self, level: Any = 0.9) -> tuple[Any, Any]:
        """The interval centred on mu whose belief is ``level``; the whole line if h is 0.

        Parameters
        ----------
        level : float or array
            Between 0 and 1.

        Returns
        -------
        lower, upper : float or ndarray
        """
        levels = float_array("level", level)
        if ((levels <= 0) | (levels >= 1)).any():
            raise InputError(f"level must lie strictly between 0 and 1; got {level!r}.")
        _common_shape("level and the GRFN", levels, self._mu)
        return self._around(formulas.belief_radius(levels, self._sigma, self._h))

    def combine(self, other: GRFN, rule: str = "hard") -> GRFN:
        """Pool with independent evidence. The precisions add.

        ``"hard"`` rescales each product of fuzzy numbers to height 1. ``"soft"`` also weights it
        by its height, as Dempster's rule does, which favours modes that agree.

        Parameters
        ----------
        other : GRFN
        rule : {"hard", "soft"}

        Returns
        -------
        GRFN
        """
        check_choice("rule", rule, ("hard", "soft"))
        gap, spread, precision = self.difference(other)
        u, v = formulas.shares(self._h, other._h)
        first, second = self._sigma, other._sigma
        mu, sigma = u * self._mu + v * other._mu, np.hypot(u * first, v * second)
        if rule == "soft":
            with np.errstate(all="ignore"):
                width = 1 / np.sqrt(precision)
                scale = np.hypot(spread, width)
                shift = gap * (u * (first / scale) ** 2 - v * (second / scale) ** 2)
                narrowed = np.hypot(sigma * (width / scale), first * (second / scale))
            if ((scale == 0) & (np.abs(gap) > 0)).any():
                raise InputError("Two different exact values are in total conflict.")
            unchanged = (scale == 0) | np.isinf(scale)
            mu, sigma = np.where(unchanged, mu, mu - shift), np.where(unchanged, sigma, narrowed)
        return GRFN(mu, sigma, self._h + other._h)

    def conflict(self, other: GRFN) -> Any:
        """One minus the expected height of the product of the two fuzzy numbers.

        Parameters
        ----------
        other : GRFN

        Returns
        -------
        float or ndarray
        """
        return 1 - GRFN(*self.difference(other)).contour(0.0)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the contour and the bounds on the distribution function of a single GRFN.

        Parameters
        ----------
        ax : Axes, optional
            By default, a new figure.

        Returns
        -------
        Axes
        """
        if self._mu.size != 1:
            raise InputError(f"This GRFN holds {self._mu.size} numbers. Pick one: g[0].plot().")
        mu, sigma, h = self._mu.item(), self._sigma.item(), self._h.item()
        one = GRFN(mu, sigma, h)
        reach = np.hypot(sigma, h**-0.5 if h else 0.0) or abs(mu) or 1.0
        y = mu + reach * np.linspace(-4, 4, 401)
        lower, upper = one.cdf_bounds(y)
        ax = plots.axes(ax, "y", "belief or plausibility", repr(one))
        ax.fill_between(y, lower, upper, color=plots.FILL, lw=0, alpha=0.6)
        curves = {"upper cdf": upper, "contour": one.contour(y), "lower cdf": lower}
        for (label, values), (color, line, _) in zip(curves.items(), plots.SERIES, strict=False):
            ax.plot(y, values, color=color, linestyle=line, label=label)
        plots.legend(ax)
        return ax

    def __repr__(self) -> str:
        shown = [
            np.array2string(v, threshold=6, separator=", ", formatter={"all": "{:.4g}".format})
            for v in (self._mu, self._sigma, self._h)
        ]
        return "GRFN(mu={}, sigma={}, h={})".format(*shown)

    def difference(self, other: GRFN) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The parameters of the GRFN that describes this quantity minus the other.

        Parameters
        ----------
        other : GRFN

        Returns
        -------
        mu, sigma, h : ndarray
        """
        if not isinstance(other, GRFN):
            raise InputError(f"other must be a GRFN; got {type(other).__name__}.")
        _common_shape("The two GRFNs", self._mu, other._mu)
        with np.errstate(divide="ignore", over="ignore"):
            precision = 1 / (1 / self._h + 1 / other._h)
        return self._mu - other._mu, np.hypot(self._sigma, other._sigma), precision

    def _offset(self, name: str, x: Any) -> FloatArray:
        points = float_array(name, x, finite=False)
        _common_shape(f"{name} and the GRFN", points, self._mu)
        return points - self._mu

    def _ends(self, a: Any, b: Any) -> tuple[FloatArray, FloatArray]:
        low, high = interval_ends(a, b)
        return self._offset("a", low), self._offset("b", high)

    def _around(self, radius: FloatArray) -> tuple[Any, Any]:
        return self._answer(self._mu - radius), self._answer(self._mu + radius)

    def _answer(self, values: FloatArray, points: FloatArray | float = 0.0) -> Any:
        missing = np.isnan(self._mu) | np.isnan(self._sigma) | np.isnan(self._h) | np.isnan(points)
        return number_or_array(np.where(missing, np.nan, values))


def _common_shape(what: str, *arrays: FloatArray) -> tuple[int, ...]:
    shapes = [np.shape(array) for array in arrays]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = ", ".join(map(str, shapes))
        raise InputError(f"{what} have shapes that do not broadcast: {listed}.") from None
