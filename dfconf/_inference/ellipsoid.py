"""Ellipsoids in parameter space."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dfconf._formula import Theta
from dfconf._formula.labels import candidate_rows
from dfconf._typing import BoolArray, FloatArray


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The set ``(θ - center)ᵀ shape (θ - center) <= radius``.

    Attributes
    ----------
    center : array
    root : array
        A triangular factor with ``shape = root.T @ root``. Working with it keeps the digits that
        an ill-conditioned ``shape`` would lose.
    radius : float
        The right-hand side above, so the square of a length. It may be infinite.
    names : tuple of str
        The labels of the coordinates.
    guarantee : str
        What is known of the coverage, and under what assumption.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> dc.Ellipsoid(np.zeros(2), np.diag([1.0, 2.0]), 4.0, ("a", "b")).bounds()
    array([[-2.,  2.],
           [-1.,  1.]])
    """

    center: FloatArray
    root: FloatArray = field(repr=False)
    radius: float
    names: tuple[str, ...]
    guarantee: str = ""

    def __post_init__(self) -> None:
        for name in ("center", "root"):
            array = np.array(getattr(self, name), dtype=np.float64)
            array.setflags(write=False)
            object.__setattr__(self, name, array)

    @property
    def shape(self) -> FloatArray:
        return self.root.T @ self.root

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.radius)

    @property
    def log_volume(self) -> float:
        """The logarithm of `volume`, which does not underflow with many coefficients."""
        if self.radius == 0:
            return -math.inf
        half = len(self.center) / 2
        ball = half * math.log(math.pi * self.radius) - math.lgamma(half + 1)
        return ball - float(np.linalg.slogdet(self.root)[1])

    @property
    def volume(self) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_volume))

    def contains(self, theta: Theta) -> bool | BoolArray:
        """Whether one parameter vector, or each row of many, is inside.

        Returns
        -------
        bool or array
        """
        rows, single = candidate_rows(theta, self.names)
        inside = np.square((rows - self.center) @ self.root.T).sum(axis=1) <= self.radius
        return bool(inside[0]) if single else inside

    def bounds(self, contrasts: FloatArray | None = None) -> FloatArray:
        """The range of each coordinate, or of each row of ``contrasts @ θ``, as (lower, upper).

        Returns
        -------
        array of k × 2
        """
        contrasts = np.eye(len(self.center)) if contrasts is None else np.atleast_2d(contrasts)
        length = np.linalg.norm(contrasts @ np.linalg.inv(self.root), axis=1)
        half = np.where(length > 0, math.sqrt(self.radius), 0.0) * length
        middle = contrasts @ self.center
        return np.column_stack([middle - half, middle + half])

    def outline(self, pair: Sequence[int], points: int = 200) -> FloatArray:
        """Points on the edge of a bounded ellipsoid's shadow on two coordinates.

        Returns
        -------
        array of points × 2
        """
        axes = np.linalg.qr(np.linalg.inv(self.root)[list(pair)].T, mode="r")
        angle = np.linspace(0, 2 * np.pi, points)
        circle = np.column_stack([np.cos(angle), np.sin(angle)])
        return self.center[list(pair)] + math.sqrt(self.radius) * circle @ axes
