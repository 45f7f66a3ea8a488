"""The options, offsets, strata and groups that `logit` and `poisson` share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dfconf._checks import check_number, listing
from dfconf._formula import Design, codes_of
from dfconf._numerics.least_squares import solve, triangle_of
from dfconf._storage import Part
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.discrete.likelihood.patterns import Patterns
from dfconf.exceptions import InputError

MAX_EFFORT = 1000
# A key of saved files, so Poisson fits use it too.
_OFFSET = "offset of the log odds"


@dataclass(frozen=True)
class CountingOptions:
    """Checked options. ``effort`` multiplies the work allowed for counting."""

    effort: float

    @classmethod
    def of(cls, effort: float) -> CountingOptions:
        return cls(check_number("effort", effort, 0, MAX_EFFORT + 1e-9, strict=True))


SAVED_OPTIONS = Part(lambda options: options.effort, lambda effort, _: CountingOptions(effort))


def with_offset_apart(design: Design) -> Design:
    """A design takes its offset from the response. Here it adds to the linear predictor."""
    if design.offset is None:
        return design
    extras = {_OFFSET if key == "offset" else key: value for key, value in design.extras.items()}
    return replace(design, endog=design.observed, extras=extras)


def offset_of(design: Design) -> FloatArray | None:
    return design.extras[_OFFSET].to_numpy(float) if _OFFSET in design.extras else None


def strata_of(design: Design) -> IntArray | None:
    return codes_of(design.extras["strata"])[0] if "strata" in design.extras else None


def fitted_columns(design: Design) -> list[int]:
    """Strata take the place of the intercept."""
    absorbed = design.intercept if "strata" in design.extras else None
    return [j for j in range(len(design.names)) if j != absorbed]


def groups_of(design: Design) -> IntArray | None:
    return codes_of(design.extras["groups"])[0] if "groups" in design.extras else None


def check_groups(design: Design) -> None:
    if "groups" in design.extras and design.extras["groups"].nunique() < 2:
        raise InputError("groups has one value only. Intervals need several independent groups.")


def check_columns(
    design: Design, used: BoolArray, patterns: Callable[[], Patterns], needed: str
) -> None:
    """That the ``used`` rows fix every coefficient. ``needed`` is what a stratum must have."""
    names = [design.names[j] for j in fitted_columns(design)]
    if "strata" not in design.extras:
        exog = design.exog[used]
    elif not names:
        raise InputError(
            "With strata the formula needs a predictor, as they replace the intercept."
        )
    elif not len(rows := patterns()):
        raise InputError(
            "No stratum has information: in each, the outcome or the covariates do not vary."
        )
    elif not (varies := rows.spans(rows.exog).any(axis=0)).all():
        raise InputError(
            f"{listing(np.array(names)[~varies])} cannot be estimated: it is constant within each "
            f"stratum that has {needed}. The strata already adjust for it, so leave it out."
        )
    else:
        exog = rows.centered(rows.exog, rows.trials)
    if len(exog) < len(names):
        raise InputError(
            f"There are {len(exog)} usable rows for {len(names)} coefficients, which is too few."
        )
    solve(triangle_of(exog[:, [*range(len(names)), 0]]), names)
