"""Checks of the data against random assignment and a constant effect."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.special import gammaln

from dfconf._guarantee import Doubt
from dfconf._typing import FloatArray
from dfconf.causal.experiment.assignments import Assignments
from dfconf.causal.experiment.scores import Scores

_SHARP_TEST_STANDS = "The p-value of no effect on any unit still holds."


def imbalance(scores: Scores, name: str) -> Doubt | None:
    """Whether the covariates predict the observed assignment better than nearly all others."""
    as_short = int((scores.lengths <= 1 + 1e-9).sum())
    if as_short > 0.002 * len(scores.lengths) or np.median(scores.lengths) < 1.01:
        return None
    return Doubt(
        "balance",
        f"{name} does not look assigned at random as declared",
        f"the covariates predict it as well in only {as_short:,} of {len(scores.lengths):,} "
        "assignments",
        "Name the units that were assigned with groups=, their periods with time=, and the blocks "
        "with strata=. Without a random assignment, use dfconf.ols.",
        "The estimate is still that of least squares.",
    )


def other_arm(
    assignments: Assignments, controls: Mapping[str, FloatArray], name: str
) -> Doubt | None:
    """A dummy that is never 1 together with the treatment, though chance would have made it so."""
    if assignments.paths.tolist() != [[0], [1]]:
        return None
    strata, treated = assignments.strata, assignments.observed
    sizes, given = np.bincount(strata), np.bincount(strata, treated)
    dummies = {label: x for label, x in controls.items() if ((x == 0) | (x == 1)).all()}
    for label, dummy in dummies.items():
        marked = np.bincount(assignments.units, dummy) > 0
        if treated[marked].any():
            continue
        free = sizes - np.bincount(strata, marked)
        ways = [gammaln(count + 1) - gammaln(count - given + 1) for count in (free, sizes)]
        if (chance := np.exp(np.sum(ways[0] - ways[1]))) * len(dummies) < 0.01:
            return Doubt(
                "balance",
                f"{label} looks like another arm, whose units could not also get {name}",
                f"no unit has both, which by the declared design has the probability {chance:.1g}",
                "Put all the arms in one column, and name that with treatment=.",
                "The estimate is still that of least squares.",
            )
    return None


def _varying_effect(check: str, cause: str, evidence: str, studentized: bool) -> Doubt:
    if studentized:
        left = f"The interval is approximate, for the average effect. {_SHARP_TEST_STANDS}"
        return Doubt(check, cause, evidence, "", left, "approximate", warns=False)
    remedy = (
        "The interval allows for that only if it is studentised, which needs two units in each arm."
    )
    return Doubt(check, cause, evidence, remedy, _SHARP_TEST_STANDS)


def two_valued(endog: FloatArray, name: str, studentized: bool) -> Doubt | None:
    if len(endog) < 6 or len(np.unique(endog)) != 2:
        return None
    cause = "the effect cannot be the same for every unit, unless it is zero"
    return _varying_effect("binary", cause, f"{name} takes only two values", studentized)


def unequal_spread(assignments: Assignments, resid: FloatArray, studentized: bool) -> Doubt | None:
    """Brown and Forsythe's comparison of two arms, with its variance under reassignment."""
    if assignments.paths.shape != (2, 1):
        return None
    arms, strata, units = assignments.observed, assignments.strata, assignments.units
    if np.bincount(arms).min() < 8:
        return None
    means = np.bincount(units, resid) / np.bincount(units)
    sizes = np.abs(means - np.array([np.median(means[arms == arm]) for arm in (0, 1)])[arms])
    counts = np.bincount(strata)
    size, arm = (x - (np.bincount(strata, x) / counts)[strata] for x in (sizes, arms))
    variance = (
        np.bincount(strata, size**2) * np.bincount(strata, arm**2) / np.maximum(counts - 1, 1)
    )
    low, high = np.sort(np.bincount(arms, sizes) / np.bincount(arms))
    # One wild value can make the variance a poor guide, so the typical sizes must differ too.
    less, more = sorted(np.quantile(sizes[arms == side], 0.75) for side in (0, 1))
    if (size @ arm) ** 2 <= 3.3**2 * variance.sum() or high < 1.25 * low or more <= 1.25 * less:
        return None
    evidence = f"the residuals' mean size is {low:.3g} in one arm and {high:.3g} in the other"
    cause = "the effect is not the same for every unit"
    return _varying_effect("spread", cause, evidence, studentized)
