"""Scores of classes, and their ranks among those of the rows that calibrate, on arrays."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.prediction.calibration import rank_pvalue
from dfconf.prediction.groups import Groups, positions_by_code
from dfconf.ranks.calibration import conformal_rank

# The same x can get probabilities that differ by rounding. Such scores count as tied.
_TIE = 1e-13


def class_scores(probabilities: FloatArray, score: str) -> FloatArray:
    """``1 - p`` for ``"lac"``; for ``"aps"``, the mass of the classes at least as likely.

    The least likely class of every row has the whole mass, and so has a class that is certain. Such
    a class scores ``1 + (1 - p)``, or these ties would put impossible classes in every set.

    ``"randomized_aps"`` takes a uniform share of the class's own probability off that mass. A
    candidate gets the least that such a score can be, so that prediction draws nothing.
    """
    if score == "lac":
        return 1 - probabilities
    order = np.argsort(probabilities, axis=1)
    rising = np.take_along_axis(probabilities, order, axis=1)
    masses = np.cumsum(rising[:, ::-1], axis=1)[:, ::-1]
    # Classes that tie all get the mass of the first among them, which is the greatest.
    masses[:, 1:][np.diff(rising, axis=1) <= _TIE * rising[:, 1:]] = np.inf
    scores = np.empty_like(masses)
    np.put_along_axis(scores, order, np.minimum.accumulate(masses, axis=1), axis=1)
    if score == "aps":
        return np.where(scores >= masses[:, :1] - _TIE, 2 - probabilities, scores)
    return scores - probabilities


class ClassRanks:
    """``ordered[g][k]`` has the sorted scores among which class k is ranked in stratum g."""

    def __init__(
        self, scores: FloatArray, labels: IntArray, count: int, groups: Groups, by_class: bool
    ) -> None:
        self._groups = groups
        self.ordered = [
            [np.sort(scores[rows[own]]) for own in positions_by_code(labels[rows], count)]
            if by_class
            else [np.sort(scores[rows])] * count
            for rows in groups.members
        ]
        self.sizes = np.array([[len(cell) for cell in cells] for cells in self.ordered])

    def thresholds(self, alpha: Fraction) -> FloatArray:
        """The largest score in the set, by stratum and class."""
        ranks = {size: conformal_rank(size, alpha) for size in set(self.sizes.ravel().tolist())}
        return np.array(
            [
                [cell[k - 1] if (k := ranks[len(cell)]) <= len(cell) else np.inf for cell in cells]
                for cells in self.ordered
            ]
        )

    def sets(self, scores: FloatArray, codes: IntArray, alpha: Fraction) -> BoolArray:
        thresholds = self.thresholds(alpha)
        return scores - _TIE <= (thresholds if len(thresholds) == 1 else thresholds[codes])

    def contours(self, scores: FloatArray, codes: IntArray) -> FloatArray:
        values = np.full(scores.shape, np.nan)
        for code, rows in self._groups.split(codes):
            for k, cell in enumerate(self.ordered[code]):
                below = cell.searchsorted(scores[rows, k] - _TIE)
                values[rows, k] = rank_pvalue(len(cell) - below, len(cell))
        return values
