"""Matching what a user gives as a parameter vector to the coefficients of a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfconf._checks import float_array, listing
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError


def _spelling(label: str) -> str:
    return "".join(label.split()).replace("'", '"')


def position_of(label: object, names: Sequence[str]) -> int:
    """Where a label stands. Spacing, the kind of quotes and a ``Q()`` wrapper do not matter."""
    label = str(label)
    if label in names:
        return names.index(label)
    spellings = (_spelling(label), _spelling(f'Q("{label}")'))
    matches = [j for j, name in enumerate(names) if _spelling(name) in spellings]
    if len(matches) != 1:
        raise InputError(f"There is no coefficient {label!r}. There are: {listing(names, 12)}.")
    return matches[0]


def two_positions(x: str | None, y: str | None, names: Sequence[str]) -> list[int]:
    """The coefficients on a plot's axes. With just two in the model they need not be named."""
    if x is None and y is None and len(names) == 2:
        return [0, 1]
    if x is None or y is None:
        raise InputError(f"Name two coefficients to plot, out of {listing(names, 12)}.")
    pair = [position_of(x, names), position_of(y, names)]
    if pair[0] == pair[1]:
        raise InputError(f"The plot needs two different coefficients; got {x!r} twice.")
    return pair


def candidate_rows(theta: Any, names: Sequence[str]) -> tuple[FloatArray, bool]:
    """Parameter vectors as rows, and whether a single one was given.

    A dict, Series or DataFrame is matched by label, unless its labels are just 0, 1, 2, ...
    """
    if hasattr(theta, "keys") and list(theta.keys()) != list(range(len(theta.keys()))):
        labels = {position_of(label, names): label for label in list(theta.keys())}
        absent = [name for j, name in enumerate(names) if j not in labels]
        if absent:
            raise InputError(f"theta needs every coefficient, and lacks {listing(absent)}.")
        if len(theta.keys()) > len(names):
            raise InputError("theta names a coefficient twice.")
        columns = [float_array("theta", theta[labels[j]]) for j in range(len(names))]
        if len({column.shape for column in columns} - {()}) > 1:
            raise InputError("The entries of theta have different lengths.")
        theta = np.stack(np.broadcast_arrays(*columns), axis=-1)
    array = np.atleast_1d(float_array("theta", theta))
    if array.ndim > 2 or array.shape[-1] != len(names):
        raise InputError(
            f"theta must have {len(names)} values ({listing(names)}), or be an array with that "
            f"many columns; got the shape {array.shape}."
        )
    return np.atleast_2d(array), array.ndim == 1
