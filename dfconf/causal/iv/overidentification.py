"""The test that several instruments agree."""

from dataclasses import dataclass

from scipy.special import chdtrc


@dataclass(frozen=True, repr=False)
class Overidentification:
    """Hansen's (1982) J test. It ``needs`` what 2SLS's intervals do, and is approximate."""

    statistic: float
    df: int
    needs: str
    guarantee = "approximate"

    @property
    def pvalue(self) -> float:
        """A small one says that the instruments disagree."""
        return float(chdtrc(self.df, self.statistic))

    def __repr__(self) -> str:
        return (
            f"Hansen's test that the instruments agree: J = {self.statistic:.3g} on {self.df} df, "
            f"p = {self.pvalue:.2g} (approximate)."
        )
