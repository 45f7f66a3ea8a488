"""The scores that every robust covariance of an instrumented fit is made from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dfconf._numerics.rows import Rows, RowSource
from dfconf._typing import FloatArray


@dataclass(frozen=True, eq=False)
class Scores:
    """Each row's products of an orthonormal column and a residual, in units of its ``sizes``.

    First come the controls and instruments times the structural residual. Then, for that and each
    endogenous regressor, what the reduced form leaves of it times each instrument. Last comes a 1.
    """

    whitener: FloatArray
    reduced: FloatArray
    sizes: FloatArray
    controls: int

    def of(self, rows: Rows) -> FloatArray:
        basis, left = np.hsplit(rows.weighted(slice(None)) @ self.whitener, [len(self.reduced)])
        left = left / self.sizes
        structural = left[:, :1] + basis @ self.reduced[:, :1] / self.sizes[0]
        products = left[:, :, None] * basis[:, None, self.controls :]
        return np.column_stack([basis * structural, products.reshape(rows.n, -1), np.ones(rows.n)])

    def scatter(self, rows: RowSource, workers: int | None) -> FloatArray:
        """The sum of the outer products of the rows' scores, or of the clusters' total scores."""
        if not rows.n_clusters:
            return rows.fold(self._outer, partial(np.sum, axis=0), "Covariances", workers)
        totals = rows.fold(self._totals, _merged, "Covariances", workers).to_numpy()
        return np.asarray(totals.T @ totals)

    def _outer(self, rows: Rows) -> FloatArray:
        scores = self.of(rows)
        return scores.T @ scores

    def _totals(self, rows: Rows) -> pd.DataFrame:
        return pd.DataFrame(self.of(rows), copy=False).groupby(rows.clusters).sum()


def _merged(totals: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(totals).groupby(level=0).sum()
