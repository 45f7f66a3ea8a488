"""The residuals that the checks look at: a bounded number, and a second, robust opinion."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dfconf._caching import cached_property
from dfconf._numerics.losses import huber_weights
from dfconf._typing import FloatArray, IntArray

WINDOWS, WINDOW_ROWS = 4, 512
_FEWEST_ROWS = 10
_REWEIGHTINGS = 25
_NEIGHBORS = 8


def examined_rows(n: int) -> slice | IntArray:
    """All rows, or a few unbroken runs of them, which keep neighbours together."""
    if n <= WINDOWS * WINDOW_ROWS:
        return slice(None)
    starts = np.arange(WINDOWS) * (n - WINDOW_ROWS) // (WINDOWS - 1)
    return (starts[:, None] + np.arange(WINDOW_ROWS)).ravel()


def bulk_size(values: FloatArray) -> float:
    """A size that most values stay within. A mass of ties at zero cannot shrink it to nothing."""
    sizes = np.sort(np.abs(values))
    n = len(sizes)
    return float(max(sizes[3 * n // 4], sizes[n - 1 - n // 50] / 8)) or float(sizes[-1])


def clipped(values: FloatArray) -> FloatArray:
    """Scores in [-1, 1]. Ranks would magnify the small differences between tied errors."""
    return (values / (bulk_size(values) or 1.0)).clip(-1, 1)


@dataclass(frozen=True, eq=False)
class Residuals:
    """Rows in the order of the data. ``values`` are times the ``roots`` of any weights.

    The fit is linear in ``exog``; or else it is ``flexible``, and ``exog`` holds its inputs.
    ``endog`` includes any offset: a file is sorted by, and a count is, the response itself.
    """

    endog: FloatArray
    exog: FloatArray
    values: FloatArray
    roots: FloatArray | None = None
    clusters: IntArray | None = None
    flexible: bool = False

    @classmethod
    def of(
        cls, endog: FloatArray, exog: FloatArray, values: FloatArray, flexible: bool = False
    ) -> Residuals:
        rows = examined_rows(len(endog))
        return cls(endog[rows], exog[rows], values[rows], flexible=flexible)

    @property
    def fitted(self) -> FloatArray:
        return self.endog - (self.values if self.roots is None else self.values / self.roots)

    @cached_property
    def informative(self) -> bool:
        """Whether there are enough residuals, and they are more than rounding."""
        weighted = self.endog if self.roots is None else self.endog * self.roots
        enough = len(self.values) >= _FEWEST_ROWS and np.isfinite(self.values).all()
        return bool(enough and np.abs(self.values).max() > 1e-11 * np.abs(weighted).max())

    def confirmed(self, test: Callable[[FloatArray], str]) -> str:
        """The evidence that ``test`` finds in the residuals, if it finds it in robust ones too.

        One wild error pulls a least-squares fit, and so leaves a pattern in all the residuals.
        """
        found = test(self.values) if self.informative else ""
        return found if found and test(self._robust) else ""

    @cached_property
    def _robust(self) -> FloatArray:
        return self._less_neighbors() if self.flexible else self._huber()

    @cached_property
    def basis(self) -> FloatArray:
        """Orthonormal columns that span the weighted regressors."""
        exog = self.exog if self.roots is None else self.exog * self.roots[:, None]
        exog = exog / (np.abs(exog).max(axis=0) + 1e-300)
        sizes, axes = np.linalg.eigh(exog.T @ exog)
        kept = sizes > 1e-13 * sizes.max(initial=0)
        return exog @ (axes[:, kept] / np.sqrt(sizes[kept]))

    def _huber(self) -> FloatArray:
        basis, values = self.basis, self.values
        for _ in range(_REWEIGHTINGS):
            size = bulk_size(values) or 1.0
            weighted = basis.T * huber_weights(values, size)
            step = basis @ np.linalg.solve(weighted @ basis, weighted @ values)
            values = values - step
            if step @ step < 0.003 * size**2 * len(step):
                break
        return values

    def _less_neighbors(self) -> FloatArray:
        """What a row shares with its neighbours in x is misfit, not noise."""
        from scipy.spatial import KDTree

        points = (self.exog - self.exog.mean(axis=0)) / (self.exog.std(axis=0) + 1e-300)
        # Among tied inputs the order of the rows, which may follow y, must not pick the neighbours.
        points = points + 1e-9 * np.sin(np.arange(len(points)) ** 2)[:, None]
        nearest = KDTree(points).query(points, _NEIGHBORS + 1)[1][:, 1:]
        return self.values - np.median(self.values[nearest], axis=1)
