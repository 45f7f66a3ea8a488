"""The columns as a kernel sees them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._typing import FloatArray
from dfconf.exceptions import InputError


@dataclass(frozen=True, eq=False)
class Scaling:
    """A shift and a scale for each column, taken from the inputs of the fit."""

    center: FloatArray
    scale: FloatArray

    @classmethod
    def of(cls, points: FloatArray, standardize: bool = True) -> Scaling:
        """To mean 0 and variance 1. A constant column stays as it is."""
        moved = (np.ptp(points, axis=0) > 0) & standardize
        return cls(moved * points.mean(axis=0), np.where(moved, points.std(axis=0), 1.0))

    def __call__(self, points: FloatArray) -> FloatArray:
        return (points - self.center) / self.scale


def check_switch(name: str, value: object) -> bool | None:
    """An option that is True, False, or None for the model to decide."""
    if not (value is None or isinstance(value, bool | np.bool_)):
        raise InputError(f"{name} must be True or False; got {value!r}.")
    return None if value is None else bool(value)
