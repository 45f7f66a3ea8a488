"""The kinds of interval and region: what each is called, and what it promises."""

from typing import NamedTuple

from dfconf._guarantee import Guarantee, Kind


class IntervalKind(NamedTuple):
    """One that ``needs`` something rests on that, and not on the assumption of the fit.

    A name that suggests a guarantee gives way to the ``plain_name`` when there is none.
    """

    name: str
    promise: Kind = "approximate"
    scope: str = ""
    needs: str = ""
    plain_name: str = ""

    def name_under(self, claim: Guarantee) -> str:
        return self.plain_name if self.plain_name and not claim.holds else self.name

    def claim(self, premise: Guarantee, level: float | None) -> Guarantee:
        if self.needs:
            return Guarantee("approximate", level, self.needs)
        return premise.implies(self.promise, level, self.scope if level else "")


_NORMAL = "equal variances, and normal errors or large n"
KINDS = {
    "marginal": IntervalKind("SPS", "guaranteed", "each by itself"),
    "simultaneous": IntervalKind("SPS simultaneous", "guaranteed", "all at once"),
    "ellipsoid": IntervalKind("SPS outer ellipsoid", "guaranteed", "all at once"),
    "search": IntervalKind("Searched", scope="found by searching the exact joint region"),
    "asymptotic": IntervalKind("Student t", needs=_NORMAL),
    "hc3": IntervalKind("HC3", needs="independent rows and large n"),
    "cluster": IntervalKind("Cluster-robust", needs="many independent clusters"),
    "hac": IntervalKind("Newey-West", needs="a long series whose dependence fades quickly"),
    "chi2": IntervalKind("Chi-squared", needs="equal variances and large n"),
    "f": IntervalKind("F", needs=_NORMAL),
    "wald": IntervalKind("Wald", needs="large n"),
    "lr": IntervalKind("Likelihood ratio", needs="large n"),
}
# Every family answers to "asymptotic", with Student's interval or with Wald's.
SPELLINGS = {"wald": "asymptotic"}
