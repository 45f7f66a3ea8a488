"""The words that say what a kernel fit guarantees."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dfconf import kernels
from dfconf._guarantee import Guarantee, Kind
from dfconf._report import Table, facts_table, number
from dfconf._typing import FloatArray
from dfconf._usercode import name_of
from dfconf.curves.kernel.gram import Gram
from dfconf.curves.kernel.objectives import Insensitive, KernelObjective, Lasso, Ridge
from dfconf.curves.kernel.options import KernelOptions
from dfconf.ranks.groups import CONDITIONS

FREE_INTERCEPT = (
    "The band is infinite, because nothing bounds the intercept. Permutations never can; "
    'noise="symmetric" can, given enough rows.'
)
TUNING = (
    "A kernel or a penalty that you tuned on the response, as by cross-validation, voids the "
    "guarantee. Leave it out, and the fit tunes it without that cost."
)
OWN_GROUP = (
    "The default band flips the signs of single rows, which your own group does not allow. Use "
    'kernel_ridge with band(new, norm_bound=B), or noise="symmetric".'
)
ONLY_RIDGE = "Only kernel_ridge takes norm_bound. Leave it out, for the band of a finite basis."
UNBOUNDED = (
    "The band is infinite in places: too few independent rows lie there. More rows or a larger "
    "alpha would bound it."
)
_TUNED_NAMES = {"sigma": "the bandwidth"}


def basis_premise(premise: Guarantee, basis: str, noise: object) -> Guarantee:
    """What the default band rests on. Exchangeable noise need not be symmetric."""
    assumes = (
        f"given the inputs, the errors are {CONDITIONS['symmetric']}. The true function is {basis}"
    )
    kind: Kind = "guaranteed" if noise == "symmetric" else "approximate"
    return replace(premise.implies(kind), assumes=assumes)


def _has_intercept(objective: KernelObjective) -> bool:
    return isinstance(objective, Ridge | Lasso) and objective.intercept


def band_guarantee(options: KernelOptions, gram: Gram, claim: Guarantee, bound: float) -> Guarantee:
    space = "the kernel's space"
    if "sigma" in options.tuned:
        space = f"the space of the untuned kernel, {kernels.describe(gram.kernel)}"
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
    if options.standardize:
        fit["Inputs"] = "standardized"
    return facts_table(model, fit)


def sets(
    options: KernelOptions, gram: Gram, region: Guarantee, band: Guarantee | None
) -> tuple[Table, list[str]]:
    objective = options.objective
    rows = [
        ["Functions, by contains_function()", region.label],
        ["Coefficients, by contains()", region.label],
    ]
    notes = [f"{region.assumption} The exact tests assume nothing about the curve's shape."]
    if band:
        rows.insert(0, ["The curve at all x, by band()", band.label])
        also = band.assumption.removeprefix(region.assumption).removeprefix("Assumed:").strip()
        notes.append(f"The band also assumes that {also[0].lower()}{also[1:]}")
        notes += [str(doubt) for doubt in band.doubts if doubt not in region.doubts]
    if options.tuned:
        tuned = ", ".join(_TUNED_NAMES.get(name, name) for name in options.tuned)
        notes.append(
            f"Tuned by marginal likelihood: {tuned}. The tests do not use the tuned values, so "
            "tuning does not affect their level."
        )
        return Table(rows, ["Confidence set", "guarantee"], left=(0, 1)), notes
    notes.append(TUNING)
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
