"""The ratio of two coefficients."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dfconf._checks import check_number
from dfconf._guarantee import Guarantee
from dfconf._inference.sets import describe_set, hull
from dfconf._inference.sps import ConfidenceSet
from dfconf._inference.sps.acceptance import union
from dfconf._report import Shown, Summary, interval_table, percent
from dfconf.ranks import Level


@dataclass(frozen=True, eq=False, repr=False)
class Ratio(Shown):
    """What ``results.ratio`` returns.

    If the denominator may be zero, the confidence set is unbounded, and may be two rays.

    Attributes
    ----------
    name : str
    estimate : float
    guarantee : Guarantee

    References
    ----------
    Fieller (1954): a ratio's set, from tests of linear combinations.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"x": range(12), "y": [0, 3, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22]}
    >>> round(dc.ols("y ~ x", data).fit().ratio("Intercept", "x").estimate, 1)
    0.1
    """

    name: str
    estimate: float
    guarantee: Guarantee
    _sets: list[ConfidenceSet]
    _level: Callable[[float | None], Level]

    def confidence_set(self, alpha: float | None = None) -> list[tuple[float, float]]:
        """The values that the data do not reject, as (lower, upper) pieces.

        Returns
        -------
        list of (float, float)
        """
        return union(piece for own in self._sets for piece in own.pieces(self._level(alpha)))

    def conf_int(self, alpha: float | None = None) -> pd.DataFrame:
        """The hull of `confidence_set`, as a frame with one row.

        Returns
        -------
        DataFrame
            The ends, in the columns 0 and 1.
        """
        frame = pd.DataFrame([hull(self.confidence_set(alpha))], index=[self.name])
        claim = self.guarantee.implies("guaranteed", self._level(alpha).confidence)
        frame.attrs = {"guarantee": str(claim), "kinds": {self.name: claim.kind}}
        return frame

    def pvalue(self, value: float) -> float:
        """The p-value of the hypothesis that the ratio is ``value``, under `guarantee`.

        Returns
        -------
        float
        """
        at = np.array(check_number("value", value))
        return max(float(own.pvalues(at)) for own in self._sets)

    def summary(self) -> Summary:
        """The estimate and its interval.

        Returns
        -------
        Summary
        """
        claim, pieces = self.guarantee, self.confidence_set()
        column = (percent(self._level(None).confidence), claim.kind, np.array([hull(pieces)]))
        notes = [*map(str, claim.doubts), f"The interval is {claim}"]
        if len(pieces) != 1 or np.isinf(pieces).any():
            notes.append(
                f"The confidence set is {describe_set(pieces)}. It is unbounded if the data cannot "
                "rule out a denominator of zero, or if too few rows or clusters can estimate both."
            )
        table = interval_table([self.name], np.array([self.estimate]), [column])
        return Summary("Ratio of two coefficients", [table], notes)
