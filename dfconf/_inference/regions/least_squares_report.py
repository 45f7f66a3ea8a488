"""The words and tables that tell a reader what a least-squares fit guarantees."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from dfconf._checks import listing
from dfconf._guarantee import Guarantee
from dfconf._inference.kinds import KINDS
from dfconf._inference.sps import Test
from dfconf._inference.sps.blocks import BlockTest
from dfconf._inference.sps.joint import LeastSquaresFit
from dfconf._report import Number, Table, number, percent
from dfconf.ranks import Level

FEW_TREATED = " If only a few clusters are treated, dfconf.experiment can bound the effect."
SIZES = "Volumes are relative to the chi-squared ellipsoid's. Equal radii mean equal volumes."
TOO_MANY_LEVELS = "The effects that span clusters have too many levels to be columns"


def seed_note(tests: Sequence[Test], count: int, reason: str) -> str:
    """How far another seed would move the ends of intervals from ``count`` random blocks."""
    kept = min((test.kept for test in tests if isinstance(test, BlockTest)), default=0.9) or 1.0
    # The blocks' estimate differs from the whole's, and its standard error is estimated from few.
    spread = np.sqrt((1 - min(kept, 1)) / 15.4 + 1 / (8 * count))
    return (
        f"{reason}, so the data were split into {count} random blocks. Another seed would move an "
        f"end by about {max(spread, 0.01):.0%} of the interval's width."
    )


def regions_table(fit: LeastSquaresFit, level: Level, premise: Guarantee) -> Table:
    kinds = ("chi2", "f", fit.robust_kinds[-1]) if fit.classical else ()
    approximate = {kind: fit.asymptotic_ellipsoid(level, kind) for kind in kinds}
    outer = fit.outer_ellipsoid(level)
    reference = approximate["chi2"].log_volume if approximate else -math.inf

    def ratio(log_volume: float) -> Number | str:
        if reference == -math.inf:
            return ""
        with np.errstate(over="ignore"):
            return number(np.exp(log_volume - reference), 3)

    rows: list[list[object]] = [
        ["SPS region, by contains()", "", "", premise.implies("exact", level.confidence).label],
        [
            KINDS["ellipsoid"].name,
            number(outer.radius),
            ratio(outer.log_volume),
            premise.implies("guaranteed", level.confidence).label,
        ],
    ]
    for kind, region in approximate.items():
        radius = region.radius
        if kind in ("hc3", "cluster") and reference > -math.inf:
            # Its shape differs, so it gets the radius at which the others have its volume.
            with np.errstate(over="ignore"):
                scale = np.exp(2 * (region.log_volume - reference) / len(fit.names))
            radius = approximate["chi2"].radius * scale
        rows.append(
            [
                f"{KINDS[kind].name} ellipsoid",
                number(radius),
                ratio(region.log_volume),
                "approximate",
            ]
        )
    return Table(rows, ["Joint region", "radius", "volume ratio", "guarantee"], left=(0, 3))


def notes(
    fit: LeastSquaresFit, level: Level, premise: Guarantee, kind: str, units: str
) -> list[str]:
    confidence = percent(level.confidence)
    change = "flipping the residuals' signs" if fit.joint.symmetric else "permuting the residuals"
    scope = (
        "each SPS interval covers its coefficient"
        if kind == "marginal"
        else "the SPS intervals cover all the coefficients at once"
    )
    method = f"SPS ranks the data among {level.m - 1} copies made by {change} at random."
    if premise.holds:
        method += (
            f" At any sample size, {scope} with probability at least {confidence}, and the joint "
            f"region covers with probability exactly {confidence}."
        )
    found = [method, f"{premise.assumption} No particular distribution is assumed."]
    if fit.classical:
        robust = fit.robust_kinds[-1]
        found.append(
            f"Approximate results can fall short: t and F need {KINDS['f'].needs}; "
            f"{KINDS[robust].name} needs {KINDS[robust].needs}. {SIZES}"
        )
        if not fit.asymptotic_ellipsoid(level, robust).is_bounded:
            cause = "a row has leverage 1" if robust == "hc3" else "there are too few clusters"
            found[-1] += f" It is infinite, as that covariance has no inverse ({cause})."
    return found + _infinity_notes(fit, level, kind, units)


def _infinity_notes(fit: LeastSquaresFit, level: Level, kind: str, units: str) -> list[str]:
    if fit.joint.symmetric:
        reason = (
            f"in too many sign patterns, the + or the - {units} alone cannot estimate "
            "{}. That happens with a rare level, with a dummy for each cluster, and with few "
            f"{units} per coefficient"
        )
    else:
        reason = (
            "permuting cannot reveal a shift that all rows share, such as the intercept, and too "
            "few rows may inform {}"
        )
    bounds = fit.intervals(np.eye(len(fit.names)), level, kind)
    unbounded = [name for name, row in zip(fit.names, bounds, strict=True) if np.isinf(row).any()]
    if unbounded:
        which = "it" if len(unbounded) == 1 else "them"
        rest = " The other intervals are still valid." if len(unbounded) < len(bounds) else ""
        cause = reason.format(which)
        if units == "clusters":
            rest += FEW_TREATED
        return [f"Unbounded at this level: {listing(unbounded)}. The cause: {cause}.{rest}"]
    if not fit.outer_ellipsoid(level).is_bounded:
        cause = reason.format("some combination of the coefficients")
        return [f"The outer ellipsoid is infinite: {cause}. The intervals are still valid."]
    return []
