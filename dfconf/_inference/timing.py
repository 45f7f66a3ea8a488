"""Rows whose errors may depend on each other: along a series, or within the levels of a factor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from dfconf._checks import listing
from dfconf._formula import Design, PerRow, codes_of
from dfconf._formula.data.times import as_times
from dfconf._guarantee import Guarantee
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError

# Every sign pattern of this many runs is used, so no seed moves the answer.
USUAL_RUNS, _MOST_RUNS = 15, 60
# Errors that are this persistent may be a random walk, for which a few long runs are added.
_PERSISTENT, _LONG_RUNS = 0.75, 10

SERIAL_ASSUMPTION = Guarantee(
    "approximate",
    None,
    "the model is right, and the errors are symmetric about zero; they may depend on their past, "
    "but long runs of them are nearly independent",
)

Time: TypeAlias = PerRow | Literal[False] | None


def time_column(time: Time) -> PerRow | None:
    """The option ``time`` as one of a design's extras."""
    if time is True:
        raise InputError(
            "time takes a column, or False. For the rows' order pass range(len(data))."
        )
    return None if time is False else time


@dataclass(frozen=True, eq=False)
class Timing:
    """Each row's ``series``, and the rank of its time; without ``times``, each series stays whole.

    Rows may share a time. Only the order of the times counts, and not the gaps between them.
    """

    series: IntArray
    times: IntArray | None

    @classmethod
    def of_rows(cls, n: int, series: IntArray | None = None) -> Timing:
        """The rows in the order in which they stand."""
        return cls(np.zeros(n, dtype=np.int64) if series is None else series, np.arange(n))

    @classmethod
    def declared(cls, design: Design, series: IntArray | None) -> Timing | None:
        """From the option ``time``, if it was given."""
        if "time" not in design.extras:
            return None
        ranks = _ranks(design.extras["time"])
        return cls(np.zeros_like(ranks) if series is None else series, ranks)

    @property
    def count(self) -> int:
        """The number of series."""
        return int(self.series.max()) + 1

    def runs(self, count: int) -> IntArray:
        """A code for each row, which cuts the series into about ``count`` consecutive runs."""
        if self.times is None:
            return self.series
        each, (cells, place) = -(-count // self.count), self._cells()
        owners = self.series[cells]
        sizes = np.bincount(owners)
        within = np.arange(len(cells)) - (np.cumsum(sizes) - sizes)[owners]
        codes = owners * each + within * each // sizes[owners]
        return np.unique(codes, return_inverse=True)[1][place]

    def plans(self, residuals: FloatArray) -> list[tuple[IntArray, str]]:
        """The clusters and the method of each interval that allows for the dependence.

        Short runs are nearly independent unless the errors are persistent. A random walk never
        forgets, but a run's own estimate of a slope then rests on that run's steps alone.
        """
        if self.times is None:
            return [(self.series, "auto")]
        sums, owners = self._by_time(residuals[:, None])
        products = (sums[1:, 0] * sums[:-1, 0])[owners[1:] == owners[:-1]]
        correlation = max(float(products.sum() / (np.square(sums).sum() + 1e-300)), 0.0)
        effective = len(sums) * (1 - correlation) / (1 + correlation)
        found = [(self.runs(int(np.clip(effective / 8, USUAL_RUNS, _MOST_RUNS))), "halves")]
        if correlation > _PERSISTENT and self.count < _LONG_RUNS:
            found.append((self.runs(_LONG_RUNS), "runs"))
        return found

    def long_run_covariance(self, scores: FloatArray) -> FloatArray:
        """That of the scores' sum, by Newey and West (1987), with the usual number of lags."""
        sums, owners = self._by_time(scores)
        lags = int(4 * (len(sums) / self.count / 100) ** (2 / 9))
        covariance = sums.T @ sums
        for lag in range(1, lags + 1):
            lagged = (sums[lag:] * (owners[lag:] == owners[:-lag])[:, None]).T @ sums[:-lag]
            covariance += (1 - lag / (lags + 1)) * (lagged + lagged.T)
        return covariance

    def _cells(self) -> tuple[IntArray, IntArray]:
        """A row of each pair of a series and a time, in order; and each row's place among them."""
        times = np.zeros_like(self.series) if self.times is None else self.times
        keys = self.series * (int(times.max()) + 1) + times
        _, cells, place = np.unique(keys, return_index=True, return_inverse=True)
        return cells, place

    def _by_time(self, columns: FloatArray) -> tuple[FloatArray, IntArray]:
        cells, place = self._cells()
        return np.column_stack([np.bincount(place, c) for c in columns.T]), self.series[cells]


def _ranks(times: pd.Series) -> IntArray:
    if isinstance(times.dtype, pd.CategoricalDtype) and times.dtype.ordered:
        return codes_of(times)[0]
    values = as_times(pd.Index(times.astype(object) if times.dtype == "category" else times))
    ordered = isinstance(values, pd.PeriodIndex) or values.dtype.kind in "iufmM"
    if not ordered or values.hasnans:
        unread = times[np.asarray(values.isna())] if ordered else times
        raise InputError(
            f"time must hold numbers, dates or ordered categories; got {listing(unread, 3)}. "
            "Convert it with pandas.to_datetime."
        )
    return np.asarray(pd.factorize(values, sort=True)[0], dtype=np.int64)
