"""The words that say what a kernel fit guarantees."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dfconf import kernels
from dfconf._guarantee import Guarantee
from dfconf._report import Summary, Table, facts_table, number, percent
from dfconf._usercode import name_of
from dfconf.ranks import Level
from dfconf.rkhs.objectives import Insensitive, Lasso, Objective, Ridge

if TYPE_CHECKING:
    from dfconf.rkhs.results import KernelResults

_WHY_UNBOUNDED = (
    "one observation with arbitrary noise cannot bound the function at its own x, so the set is "
    "unbounded"
)
_TWO_WAYS = (
    "Either bound the function's norm, with kernel_ridge and band(new, norm_bound=B); or assume a "
    'finite basis, with dfconf.sps("y ~ kernel_basis(x, centers=12)", data) and its band.'
)
FREE_INTERCEPT = (
    "The band is infinite: too many of the transformations cannot see a constant, so nothing "
    'bounds the intercept. Permutations never see it; noise="symmetric" does, given enough rows.'
)
TUNING = (
    "Tuning the kernel or a penalty on the response, as cross-validation does, voids the "
    "guarantee. Choices made from x alone, or on other data, keep it."
)


def no_band(objective: Objective) -> str:
    return f"No finite band exists for {objective.title} as it is: {_WHY_UNBOUNDED}. {_TWO_WAYS}"


def _has_intercept(objective: Objective) -> bool:
    return isinstance(objective, Ridge | Lasso) and objective.intercept


def band_guarantee(results: KernelResults, bound: float, level: Level) -> Guarantee:
    space = "the kernel's space"
    if results._gram.truncated:
        space = f"the span of the {results._gram.rank} kernel functions that the fit kept"
    claim = results._premise.implies("guaranteed", level.confidence, "at all x at once")
    bounded = f". The true function lies in {space}, with a norm of at most {bound:g}"
    bounded += " once its intercept is taken off" * _has_intercept(results._objective)
    linear = ". The group's transformations are linear" * callable(results._noise)
    return replace(claim, assumes=claim.assumes + bounded + linear)


def summary(results: KernelResults, level: Level) -> Summary:
    objective, gram, noise = results._objective, results._gram, results._noise
    confidence, region = percent(level.confidence), results._region_claim(level)
    left = results._data_facts() | {"Noise": name_of(noise) if callable(noise) else noise}
    right = results._rank_facts(level)

    fit: dict[str, object] = {
        "Residual RMS": number(np.sqrt(np.mean(results.resid.to_numpy() ** 2))),
        "Norm of the estimate": number(results._norm),
    }
    if isinstance(objective, Ridge):
        space = gram.space(objective.intercept)
        shares = np.square(space.singular / objective.lengths(space))
        fit["Effective df"] = number(shares.sum() + objective.intercept, 3)
    else:
        fit["Nonzero coefficients"] = np.count_nonzero(results._estimate)
    if isinstance(objective, Insensitive) or _has_intercept(objective):
        fit["Intercept"] = number(results.intercept)
    model = {
        "Kernel": kernels.describe(gram.kernel),
        "Rank of K": f"{gram.rank}{' (truncated)' * gram.truncated}",
        **{
            name: name_of(value) if callable(value) else f"{value:g}"
            for name, value in vars(objective).items()
            if value is not None and name != "intercept"
        },
    }

    sets = [
        ["Coefficients, by contains()", region.label],
        ["Functions, by contains_function()", region.label],
    ]
    if isinstance(objective, Ridge):
        claim = f"{region.implies('guaranteed', level.confidence).label}, if the norm is at most B"
        sets.append(["Band, by band(norm_bound=B)", claim])
    exactly = (
        " At any sample size, the set holds the true function's values at the inputs with "
        f"probability exactly {confidence}."
    )
    notes = [
        *map(str, region.doubts),
        f"The gradient of the objective is ranked among {level.m - 1} copies with transformed "
        f"residuals.{exactly * region.holds}",
        f"{region.assumption} No particular distribution is assumed, and the function need not "
        "lie in the kernel's space.",
        TUNING,
        f"A band needs one more assumption: {_WHY_UNBOUNDED}. {_TWO_WAYS}",
    ]
    if gram.truncated:
        notes.append(
            f"K is replaced by a factor of rank {gram.rank}, chosen from x alone. The sets stay "
            "exact; coefficients, estimate and band refer to that smaller kernel."
        )
    if isinstance(objective, Insensitive):
        notes.append(
            "A candidate is intercept + K @ coef, with intercept=0 unless you give one. This "
            "statistic looks along one direction only, so it rejects few wrong functions: "
            "kernel_ridge tests the same hypotheses with far more power."
        )
    if _has_intercept(objective):
        notes.append(
            "A candidate is intercept + K @ coef, with intercept=0 unless you give one. The "
            "intercept has no penalty, and does not count in the norm."
        )
    if isinstance(objective, Lasso | Insensitive):
        notes.append("The statistic reads the signs of the coefficients, and sign(0) is 0.")
    tables = [
        facts_table(left, right),
        facts_table(model, fit),
        Table(sets, ["Confidence set", "guarantee"], left=(0, 1)),
    ]
    return Summary(f"Confidence sets for {objective.title}", tables, notes)
