"""Calibration within groups."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._checks import listing
from dfconf._formula import NewData, NewRows, PerRow, as_frame, clean, codes_of
from dfconf._formula.data.columns import per_row
from dfconf._formula.encoder import column_of
from dfconf._typing import IntArray
from dfconf.exceptions import InputError
from dfconf.ranks import Draws


@dataclass(frozen=True, eq=False)
class Groups:
    """The group of each calibration row. Without ``labels`` all rows form one group.

    ``column`` is where new data holds its groups, if that is known.
    """

    codes: IntArray
    labels: pd.Index | None = None
    column: str | None = None

    @classmethod
    def of(cls, known: pd.Series | None, rows: IntArray, column: str | None) -> Groups:
        """``known`` has the label of every row seen; ``rows`` of them calibrate."""
        if known is None:
            return cls(np.zeros(len(rows), dtype=np.int64))
        codes, labels = codes_of(known)
        return cls(codes[rows], labels, column)

    @cached_property
    def members(self) -> list[IntArray]:
        if self.labels is None:
            return [np.arange(len(self.codes))]
        return positions_by_code(self.codes, len(self.labels))

    def codes_for(self, new: NewData | None, given: PerRow | None, index: pd.Index) -> IntArray:
        """The group of each new row; -1 where it is missing."""
        if self.labels is None:
            if given is not None:
                raise InputError("This fit has no groups. Pass strata= to the model or calibrate.")
            return np.zeros(len(index), dtype=np.int64)
        values = read_groups(new, self.column if given is None else given, index)
        own_codes, own_labels = pd.factorize(values)
        position = {label: code for code, label in enumerate(self.labels)}
        if unseen := [label for label in own_labels if label not in position]:
            raise InputError(
                f"{self.column or 'groups'} has the unseen group(s) {listing(unseen)}, for which "
                f"nothing is calibrated. The known groups are {listing(self.labels, 20)}."
            )
        return np.array([*(position[label] for label in own_labels), -1])[own_codes]

    def split(self, codes: IntArray) -> Iterator[tuple[int, IntArray]]:
        """Each group that occurs among new rows, and where."""
        if self.labels is None:
            yield from [(0, np.arange(len(codes)))] if len(codes) else []
            return
        for code, rows in enumerate(positions_by_code(codes + 1, len(self.members) + 1)[1:]):
            if len(rows):
                yield code, rows


def require_one_row(rows: NewRows, codes: IntArray) -> None:
    if len(rows.index) != 1:
        raise InputError(f"contour takes one row; got {len(rows.index)}.")
    if not rows.complete[0] or codes[0] < 0:
        raise InputError("The row has a missing value, so it has no contour.")


def positions_by_code(codes: IntArray, count: int) -> list[IntArray]:
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes, minlength=count))[:-1])


def read_groups(new: NewData | None, source: PerRow | None, index: pd.Index) -> pd.Series:
    """Clean labels from a column's name, or from one label for each row."""
    if source is None:
        raise InputError(
            "The groups of this fit were given as values, so pass strata= with a label for each "
            "new row."
        )
    if isinstance(source, str):
        frame = as_frame(new, "The new data")
        if source not in map(str, frame.columns):
            raise InputError(
                f"The new data lacks the column {source!r}, which holds the groups. Add it, or "
                "pass strata= with a label for each row."
            )
        source = column_of(frame, source).to_numpy()
    return clean(per_row(source, index, None, "groups")).with_gaps()


def split_rows(n: int, codes: IntArray | None, size: float | None, draws: Draws) -> IntArray:
    """0 for the share ``size`` of each group, which calibrates, and -1 for the rest."""
    folds = np.full(n, -1)
    for rows in shuffled_groups(n, codes, draws):
        folds[rows[: int((size or 0.5) * len(rows) + 0.5)]] = 0
    if (folds == 0).all():
        raise InputError(
            "The split leaves no row to train on. Lower calibration_size, or use larger groups."
        )
    return folds


def shuffled_groups(n: int, codes: IntArray | None, draws: Draws) -> list[IntArray]:
    shuffled = draws.permutations(1, 2, n)[0]
    if codes is None:
        return [shuffled]
    return [shuffled[rows] for rows in positions_by_code(codes[shuffled], 1)]
