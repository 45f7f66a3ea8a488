"""The words that say what a kernel fit guarantees."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dfconf import kernels
from dfconf._guarantee import Guarantee
from dfconf._report import Table, facts_table, number, percent
from dfconf._typing import FloatArray
from dfconf._usercode import name_of
from dfconf.curves.kernel.gram import Gram
from dfconf.curves.kernel.objectives import Insensitive, KernelObjective, Lasso, Ridge
from dfconf.curves.kernel.options import KernelOptions
from dfconf.ranks import Level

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


def no_band(objective: KernelObjective) -> str:
    return f"No finite band exists for {objective.title} as it is: {_WHY_UNBOUNDED}. {_TWO_WAYS}"


def _has_intercept(objective: KernelObjective) -> bool:
    return isinstance(objective, Ridge | Lasso) and objective.intercept


def band_guarantee(options: KernelOptions, gram: Gram, claim: Guarantee, bound: float) -> Guarantee:
    space = "the kernel's space"
    if gram.truncated:
        space = f"the span of the {gram.rank} kernel functions that the fit kept"
    bounded = f". The true function lies in {space}, with a norm of at most {bound:g}"
    if _has_intercept(options.objective):
        bounded += " once its intercept is taken off"
    linear = ". The group's transformations are linear" if callable(options.noise) else ""
    return replace(claim, assumes=claim.assumes + bounded + linear)


def _setting(value: object) -> str:
    if callable(value):
        return name_of(value)
    return value if isinstance(value, str) else f"{value:g}"


def fit_table(
    options: KernelOptions, gram: Gram, coef: FloatArray, intercept: float, rms: float
) -> Table:
    objective = options.objective
    fit: dict[str, object] = {
        "Residual RMS": number(rms),
        "Norm of the estimate": number(float(np.linalg.norm(coef @ gram.factor))),
    }
    if isinstance(objective, Ridge):
        space = gram.space(objective.intercept)
        shares = np.square(space.singular / objective.lengths(space))
        fit["Effective df"] = number(shares.sum() + objective.intercept, 3)
    else:
        fit["Nonzero coefficients"] = np.count_nonzero(coef)
    if isinstance(objective, Insensitive) or _has_intercept(objective):
        fit["Intercept"] = number(intercept)
    model = {
        "Kernel": kernels.describe(gram.kernel),
        "Rank of K": f"{gram.rank} (truncated)" if gram.truncated else str(gram.rank),
        **{
            "statistic" if name == "form" else name: _setting(value)
            for name, value in vars(objective).items()
            if value is not None and name != "intercept"
        },
    }

    return facts_table(model, fit)


def sets(
    options: KernelOptions, gram: Gram, region: Guarantee, level: Level
) -> tuple[Table, list[str]]:
    objective, confidence = options.objective, percent(level.confidence)
    rows = [
        ["Coefficients, by contains()", region.label],
        ["Functions, by contains_function()", region.label],
    ]
    if isinstance(objective, Ridge):
        claim = f"{region.implies('guaranteed', level.confidence).label}, if the norm is at most B"
        rows.append(["Band, by band(norm_bound=B)", claim])
    exactly = (
        " At any sample size, the set holds the true function's values at the inputs with "
        f"probability exactly {confidence}."
    )
    notes = [
        f"The gradient of the objective is ranked among {level.m - 1} copies with transformed "
        f"residuals.{exactly if region.holds else ''}",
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
    dual = isinstance(objective, Insensitive) and objective.form == "dual"
    if dual:
        notes.append(
            "The dual statistic looks along one direction only, so it rejects few wrong functions: "
            'statistic="primal" tests the same hypotheses with far more power.'
        )
    elif isinstance(objective, Insensitive):
        notes.append(
            f"The statistic reads on which side of the tube ±{objective.epsilon:g} each residual "
            "lies. It cannot reject a function that keeps all of them inside, so epsilon should be "
            "below the size of the noise."
        )
    if isinstance(objective, Insensitive) or _has_intercept(objective):
        notes.append(
            "A candidate is intercept + K @ coef, with intercept=0 unless you give one. The "
            "intercept has no penalty, and does not count in the norm."
        )
    if dual or isinstance(objective, Lasso):
        notes.append("The statistic reads the signs of the coefficients, and sign(0) is 0.")
    return Table(rows, ["Confidence set", "guarantee"], left=(0, 1)), notes
