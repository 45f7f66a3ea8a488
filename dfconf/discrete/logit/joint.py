"""The exact joint region for grouped counts and for strata."""

from __future__ import annotations

import numpy as np

from dfconf._checks import check_size
from dfconf._native.counting import labels_with_totals
from dfconf._typing import ByteArray, FloatArray, IntArray
from dfconf.discrete.classification.samples import MAX_LABELS, check_labels
from dfconf.discrete.classification.statistics import LabelStatistic
from dfconf.discrete.logit.patterns import Patterns
from dfconf.ranks import Draws


class PerTrial(LabelStatistic):
    """A statistic of single trials, for probabilities that are given for their ``rows``."""

    def __init__(self, statistic: LabelStatistic, rows: IntArray) -> None:
        self._statistic, self._rows, self.cost = statistic, rows, statistic.cost

    def ranks(
        self, probabilities: FloatArray, earlier: ByteArray, thetas: FloatArray | None = None
    ) -> IntArray:
        return self._statistic.ranks(probabilities.take(self._rows, axis=1), earlier, thetas)


def draw_given_totals(rows: Patterns, theta: FloatArray, uniforms: FloatArray) -> ByteArray:
    """Labels with a row for each trial, and a column for each of the uniforms'."""
    largest = (rows.sizes * (rows.totals + 1.0)).max()
    check_size("Trials × events in a stratum", largest, MAX_LABELS, "Use conf_int() instead.")
    log_odds = np.repeat(rows.centered(rows.exog, rows.trials) @ theta + rows.offsets, rows.trials)
    return labels_with_totals(log_odds, rows.sizes, rows.totals, uniforms)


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
