"""The outcome of a test of linear restrictions."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from dfconf._report import Shown, Summary, Table, number, numbers, pvalue


@dataclass(frozen=True, eq=False, repr=False)
class HypothesisTest(Shown):
    """What ``results.test`` returns.

    Attributes
    ----------
    pvalue : float
        For all the restrictions together.
    estimate, values : Series
        Each restricted combination as estimated, and as the hypothesis has it.
    guarantee : str
        Whether the p-value is exact, guaranteed or approximate, under ``assumption``.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"x": range(12), "y": [0, 3, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22]}
    >>> dc.ols("y ~ x", data).fit().test("x = 2").pvalue > 0.05
    True
    """

    pvalue: float
    estimate: pd.Series
    values: pd.Series
    guarantee: str
    assumption: str
    _intervals: Callable[[float | None], pd.DataFrame]

    def conf_int(self, alpha: float | None = None) -> pd.DataFrame:
        """An interval for each restricted combination by itself.

        Returns
        -------
        DataFrame
            The ends, in the columns 0 and 1.
        """
        return self._intervals(alpha)

    def summary(self) -> Summary:
        """The hypothesis, its p-value, and what that promises.

        Returns
        -------
        Summary
        """
        bounds = self.conf_int()
        rows = [
            [label, number(value), *numbers([estimate, *ends])]
            for (label, estimate), value, ends in zip(
                self.estimate.items(), self.values, bounds.to_numpy(), strict=True
            )
        ]
        table = Table(rows, ["", "hypothesis", "estimate", "[lower", "upper]"])
        title = f"Test of linear restrictions: p-value {pvalue(self.pvalue)} ({self.guarantee})"
        return Summary(title, [table], [f"The intervals are {bounds.attrs['guarantee']}"])
