"""The exact joint region for grouped counts and for strata."""

from __future__ import annotations

import numpy as np

from dfconf._typing import ByteArray, FloatArray, IntArray
from dfconf.discrete.conditional.sampling import draw_given_totals
from dfconf.discrete.likelihood.patterns import Patterns
from dfconf.discrete.resampling.samples import check_labels
from dfconf.discrete.resampling.statistics import LabelStatistic
from dfconf.ranks import Draws


class PerTrial(LabelStatistic):
    """A statistic of single trials, for probabilities that are given for their ``rows``."""

    def __init__(self, statistic: LabelStatistic, rows: IntArray) -> None:
        self._statistic, self._rows, self.cost = statistic, rows, statistic.cost

    def ranks(
        self, probabilities: FloatArray, earlier: ByteArray, thetas: FloatArray | None = None
    ) -> IntArray:
        return self._statistic.ranks(probabilities.take(self._rows, axis=1), earlier, thetas)


class ConditionalScore:
    """The distance of each sample's sums from the mean of all m, in their own covariance.

    The samples are drawn from the candidate with the observed total in each stratum.
    """

    def __init__(self, rows: Patterns, draws: Draws, m: int) -> None:
        check_labels(m, n := int(rows.trials.sum()))
        self._rows, self._uniforms = rows, np.ascontiguousarray(draws.uniforms(1, m, n).T)
        columns = np.repeat(rows.centered(rows.exog, rows.trials), rows.trials, axis=0)
        self._basis = np.linalg.qr(columns)[0]
        self._observed = rows.labels() @ self._basis
        self.cost = 10.0 * m * n + 100.0 * rows.sizes @ rows.totals

    def __call__(self, candidates: FloatArray) -> FloatArray:
        values = np.empty((len(candidates), self._uniforms.shape[1] + 1))
        for row, theta in zip(values, candidates, strict=True):
            labels = draw_given_totals(self._rows, theta, self._uniforms)
            sums = np.vstack([self._observed, labels.T.astype(float) @ self._basis])
            basis, singular, _ = np.linalg.svd(sums - sums.mean(axis=0), full_matrices=False)
            # A constant keeps rounding from ordering samples that are all near the mean.
            row[:] = 1 + np.square(basis[:, singular > 1e-8]).sum(axis=1)
        return values
