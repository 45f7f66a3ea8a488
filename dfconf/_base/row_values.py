"""Candidates that have a value for each row of the fit."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._checks import float_array
from dfconf._formula import Design
from dfconf._formula.data.columns import per_row
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError

# A candidate function: its values at the rows of the fit, or a callable that gives them.
Function: TypeAlias = ArrayLike | pd.Series | pd.DataFrame | Callable[..., ArrayLike]


def row_values(name: str, given: object, design: Design) -> tuple[FloatArray, bool]:
    """Candidates as rows of length n, and whether a single one was given.

    A Series is matched by index, and so are the columns of a DataFrame of several candidates.
    """
    n = design.nobs
    if isinstance(given, dict):
        given = pd.Series(given)
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1 and len(given) >= n > 1:
        given = given.iloc[:, 0]
    if isinstance(given, pd.Series):
        given = per_row(given, design.index, None, name)
    elif isinstance(given, pd.DataFrame) and not given.columns.equals(pd.RangeIndex(n)):
        positions = pd.Series(np.arange(given.shape[1]), index=given.columns)
        given = given.iloc[:, per_row(positions, design.index, None, name).to_numpy()]
    values = float_array(name, given)
    values = values[:, 0] if values.shape == (n, 1) else values
    if values.ndim not in (1, 2) or values.shape[-1] != n:
        dropped = (
            f" ({design.dropped} were dropped; a Series is matched by index)"
            if design.dropped
            else ""
        )
        raise InputError(
            f"{name} needs one value for each of the {n} rows used{dropped}"
            f", or a row of them for each candidate; got the shape {values.shape}."
        )
    return np.atleast_2d(values), values.ndim == 1


def function_values(name: str, function: object, design: Design) -> tuple[FloatArray, bool]:
    """As `row_values`, but a constant works, and a callable is given the rows of the fit."""
    if callable(function):
        function = function(design.data if design.labelled else design.exog.copy())
    if not isinstance(function, dict) and np.asarray(function).ndim == 0:
        function = np.full(design.nobs, float_array(name, function))
    return row_values(name, function, design)
