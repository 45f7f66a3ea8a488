"""Covariate shift: a user's likelihood ratio, and the ranks that it weighs.

After Tibshirani, Barber, Candès and Ramdas (2019).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from dfconf._checks import float_array, listing
from dfconf._formula import Design, NewRows, as_frame, clean
from dfconf._formula.encoder import column_names, column_of
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError
from dfconf.prediction.estimators.raw import RawRows

PROBE_ROWS = 64
# Far above any total of weights, and far enough below overflow to be added to one.
_HUGE = 1e300


@dataclass(frozen=True, eq=False)
class Shift:
    """The ``function`` always gets the same ``columns``, in the same order."""

    function: Callable[[pd.DataFrame], Any]
    columns: tuple[str, ...]
    estimated: bool

    @classmethod
    def attached(
        cls, function: Any, design: Design, data: pd.DataFrame | None
    ) -> tuple[Design, Shift]:
        """The design with each row's ratio, and with any other column that the function reads."""
        if not callable(function):
            raise InputError(
                "likelihood_ratio must be a function from a DataFrame to one number per row, since "
                f"new rows need a ratio too; got {type(function).__name__}. To estimate one, use "
                "dfconf.estimate_likelihood_ratio."
            )
        frame = design.data
        own = design.encoder.columns_of([design.response]) if design.encoder else []
        columns = list(design.predictors)
        while True:
            try:
                returned = function(frame[columns])
                break
            except (KeyError, AttributeError, InputError) as error:
                others = [] if data is None else sorted(column_names(data) - set(columns))
                if data is None or not (wanted := [n for n in others if repr(n) in str(error)]):
                    raise _failure(error, columns) from error
                if set(wanted) & set(own):
                    raise InputError(
                        f"likelihood_ratio reads the response ({listing(own)}). It may depend on "
                        "the predictors alone."
                    ) from error
                for name in wanted:
                    column = clean(column_of(data, name).iloc[design.positions]).with_gaps()
                    frame[name] = column.array
                columns += wanted
                design = replace(design, frame=frame)
        label = str(getattr(returned, "attrs", {}).get("guarantee", ""))
        shift = cls(function, tuple(columns), label.startswith("approximate"))
        ratios = _checked(returned, frame.index)
        if not ratios.any():
            raise InputError("likelihood_ratio is zero in every row, so no row can calibrate.")
        for rows in (slice(PROBE_ROWS // 2), slice(-1, None)):
            if not np.allclose(shift.ratios(frame.iloc[rows]), ratios[rows], 1e-4, 0):
                raise InputError(
                    "likelihood_ratio gives a row another value beside other rows. It must depend "
                    "on that row alone: do not divide by a mean or a sum, as its scale does not "
                    "matter."
                )
        extras = design.extras | {"ratio": pd.Series(ratios, index=design.index)}
        return replace(design, extras=extras), shift

    def ratios(self, frame: pd.DataFrame) -> FloatArray:
        if not len(frame):
            return np.empty(0)
        try:
            returned = self.function(frame[list(self.columns)])
        except (KeyError, AttributeError) as error:
            raise _failure(error, self.columns) from error
        return _checked(returned, frame.index)

    def of_new(self, design: Design, new: Any, rows: NewRows) -> FloatArray:
        """The ratio of each complete one of the ``rows``, which were read from ``new``."""
        if new is None:
            return design.extras["ratio"].to_numpy()
        index, columns = rows.index[rows.complete], {}
        if isinstance(raw := rows.exog, RawRows) or not design.encoder:
            table = pd.DataFrame(raw.table if isinstance(raw, RawRows) else raw)
            columns = {name: table.iloc[:, j].array for j, name in enumerate(design.names)}
        if others := [name for name in self.columns if name not in columns]:
            frame = as_frame(new, "The new data")
            if absent := [name for name in others if name not in column_names(frame)]:
                raise InputError(
                    f"The new data lacks the column(s) {listing(absent)}, which likelihood_ratio "
                    "reads."
                )
            columns |= {
                n: clean(column_of(frame, n)[rows.complete]).with_gaps().array for n in others
            }
        return self.ratios(pd.DataFrame(columns, index=index))


def _failure(error: Exception, columns: Any) -> InputError:
    return InputError(
        f"likelihood_ratio failed on a DataFrame with the column(s) {listing(columns, 12)}: "
        f"{type(error).__name__}: {error}"
    )


def _checked(returned: Any, index: pd.Index) -> FloatArray:
    if isinstance(returned, pd.Series) and index.is_unique and len(returned) == len(index):
        # A Series whose rows the function reordered goes back by its labels.
        returned = returned.reindex(index) if index.isin(returned.index).all() else returned
    ratios = float_array("What likelihood_ratio returns", returned, finite=False)
    if ratios.shape not in ((), (len(index),), (len(index), 1)):
        raise InputError(
            f"likelihood_ratio must give one number for each of the {len(index):,} rows; got the "
            f"shape {ratios.shape}."
        )
    ratios = np.broadcast_to(ratios.ravel(), len(index)).copy()
    if (wrong := ~(np.isfinite(ratios) & (ratios >= 0))).any():
        raise InputError(
            f"likelihood_ratio must be finite and not negative, but is {ratios[wrong][0]:g} in the "
            f"row(s) {listing(index[wrong])}. It is a ratio of densities, not its logarithm."
        )
    return ratios


def effective_size(ratios: FloatArray) -> float:
    """How many rows of equal weight would estimate a mean as well."""
    if not ratios.any():
        return 0.0
    scaled = ratios / ratios.max()
    return float(scaled.sum() ** 2 / (scaled @ scaled))


class WeightedScores:
    """Scores in decreasing order, and ``tails[k]``, the weight of the first k.

    The largest weight is 1, so that equal weights add up to whole numbers without rounding.
    """

    def __init__(self, scores: FloatArray, ratios: FloatArray) -> None:
        order = np.flatnonzero(ratios)
        order = order[np.argsort(-scores[order])]
        self.scores, self._unit = scores[order], float(ratios.max(initial=0.0)) or 1.0
        self.tails = np.concatenate([[0.0], np.cumsum(ratios[order] / self._unit)])

    def share(self, counts: IntArray, ratios: FloatArray) -> FloatArray:
        """π of a candidate whose row has this ratio, and which ``counts`` scores reach."""
        if not len(self.scores):
            return np.ones(np.broadcast(counts, ratios).shape)
        own = self._own(ratios)
        return (self.tails[counts] + own) / (self.tails[-1] + own)

    def radii(self, ratios: FloatArray, alpha: Fraction) -> FloatArray:
        """For each new row, the largest score whose π is above ``alpha``."""
        level, own, n = float(alpha), self._own(ratios), len(self.scores)
        counts = self.tails.searchsorted(level * (self.tails[-1] + own) - own, "right").clip(0, n)
        # The contour decides a tie that rounding leaves open.
        counts -= (counts > 0) & (self.share((counts - 1).clip(0), ratios) > level)
        counts += (counts < n) & (self.share(counts, ratios) <= level)
        return np.concatenate([[np.inf], self.scores])[counts]

    def _own(self, ratios: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return np.minimum(ratios / self._unit, _HUGE)
