"""The words and tables that tell a reader what a least-squares fit guarantees."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from dfconf._checks import listing
from dfconf._guarantee import Doubt, Guarantee, Kind
from dfconf._quadratic import LeastSquaresFit
from dfconf._quadratic.fit import GUARANTEED_KINDS
from dfconf._report import Number, Table, number, percent
from dfconf._typing import FloatArray
from dfconf.ranks import Level

KIND_NAMES = {
    "marginal": "SPS",
    "simultaneous": "SPS simultaneous",
    "ellipsoid": "SPS outer ellipsoid",
    "asymptotic": "Student t",
    "hc3": "HC3",
    "cluster": "Cluster-robust",
    "chi2": "Chi-squared",
    "f": "F",
}
_NEEDS = {
    "asymptotic": "equal variances, and normal noise or large n",
    "f": "equal variances, and normal noise or large n",
    "chi2": "equal variances and large n",
    "hc3": "independent rows and large n",
    "cluster": "many independent clusters",
}


@dataclass(frozen=True)
class Assumption:
    """What the guarantee rests on.

    ``condition`` completes "the noise is ...". ``units`` are what gets a sign. If ``holds`` is
    false, the options allow no guarantee, and everything is labelled approximate.
    """

    condition: str = "independent across rows and symmetric about zero"
    units: str = "rows"
    holds: bool = True
    doubts: tuple[Doubt, ...] = ()

    @property
    def premise(self) -> Guarantee:
        assumes = f"the model is right, and given the regressors the noise is {self.condition}"
        return Guarantee("exact" if self.holds else "approximate", None, assumes, self.doubts)

    @property
    def sentence(self) -> str:
        return self.premise.assumption

    def word(self, earned: Kind) -> Kind:
        return self.premise.implies(earned).kind

    def word_for(self, kind: str) -> Kind:
        return self.word("guaranteed") if kind in GUARANTEED_KINDS else "approximate"

    def guarantee(self, kind: str, level: Level) -> Guarantee:
        if kind not in GUARANTEED_KINDS:
            return Guarantee("approximate", level.confidence, _NEEDS[kind])
        scope = "each by itself" if kind == "marginal" else "all at once"
        return self.premise.implies("guaranteed", level.confidence, scope)


def comparison_kinds(fit: LeastSquaresFit) -> tuple[str, ...]:
    """The approximate intervals shown beside the guaranteed one; the robust one comes first."""
    return () if fit.classical is None else (fit.interval_kinds[-1], "asymptotic")


def regions_table(fit: LeastSquaresFit, level: Level, assumption: Assumption) -> Table:
    kinds = ("chi2", "f", fit.interval_kinds[-1]) if fit.classical else ()
    approximate = {kind: fit.asymptotic_ellipsoid(level, kind) for kind in kinds}
    outer = fit.outer_ellipsoid(level)
    reference = approximate["chi2"].log_volume if approximate else -math.inf

    def ratio(log_volume: float) -> Number | str:
        if reference == -math.inf:
            return ""
        with np.errstate(over="ignore"):
            return number(np.exp(log_volume - reference), 3)

    rows: list[list[object]] = [
        [
            "SPS region, by contains()",
            "",
            "",
            assumption.premise.implies("exact", level.confidence).label,
        ],
        [
            KIND_NAMES["ellipsoid"],
            number(outer.radius),
            ratio(outer.log_volume),
            assumption.guarantee("ellipsoid", level).label,
        ],
    ]
    rows += [
        [f"{KIND_NAMES[kind]} ellipsoid", number(e.radius), ratio(e.log_volume), "approximate"]
        for kind, e in approximate.items()
    ]
    return Table(rows, ["Joint region", "radius", "volume ratio", "guarantee"], left=(0, 3))


def notes(
    fit: LeastSquaresFit, level: Level, assumption: Assumption, kind: str, bounds: FloatArray
) -> list[str]:
    confidence = percent(level.confidence)
    change = "flipping the residuals' signs" if fit.joint.symmetric else "permuting the residuals"
    scope = (
        "each SPS interval covers its coefficient"
        if kind == "marginal"
        else "the SPS intervals cover all the coefficients at once"
    )
    method = f"SPS ranks the data among {level.m - 1} copies made by {change} at random."
    if assumption.premise.holds:
        method += (
            f" At any sample size, {scope} with probability at least {confidence}, and the joint "
            f"region covers with probability exactly {confidence}."
        )
    found = [method, f"{assumption.sentence} No particular distribution is assumed."]
    if fit.classical:
        robust = fit.interval_kinds[-1]
        found.append(
            f"Approximate results can fall short: t and F need {_NEEDS['f']}; "
            f"{KIND_NAMES[robust]} needs {_NEEDS[robust]}. Volumes are relative to the chi-squared "
            f"ellipsoid. The {KIND_NAMES[robust]} radius is on the Wald scale."
        )
        if not fit.asymptotic_ellipsoid(level, robust).is_bounded:
            cause = "a row has leverage 1" if robust == "hc3" else "there are too few clusters"
            found[-1] += f" It is infinite, as that covariance has no inverse ({cause})."
    found[:0] = map(str, assumption.doubts)
    return found + _infinity_notes(fit, level, assumption, bounds)


def _infinity_notes(
    fit: LeastSquaresFit, level: Level, assumption: Assumption, bounds: FloatArray
) -> list[str]:
    if fit.joint.symmetric:
        reason = (
            f"in too many sign patterns, the + or the - {assumption.units} alone cannot estimate "
            "{}. That happens with a rare level, with a dummy for each cluster, and with few "
            f"{assumption.units} per coefficient"
        )
    else:
        reason = (
            "permuting cannot reveal a shift that all rows share, such as the intercept, and too "
            "few rows may inform {}"
        )
    unbounded = [name for name, row in zip(fit.names, bounds, strict=True) if np.isinf(row).any()]
    if unbounded:
        which = "it" if len(unbounded) == 1 else "them"
        rest = " The finite intervals stand." if len(unbounded) < len(bounds) else ""
        cause = reason.format(which)
        return [f"Unbounded at this level: {listing(unbounded)}. The cause: {cause}.{rest}"]
    if not fit.outer_ellipsoid(level).is_bounded:
        cause = reason.format("some combination of the coefficients")
        return [f"The outer ellipsoid is infinite: {cause}. The intervals stand."]
    return []
