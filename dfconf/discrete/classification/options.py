"""The options of a classification model."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from dfconf import kernels
from dfconf._base.schemas import KERNEL
from dfconf._checks import check_choice, check_integer, float_array, listing
from dfconf._formula import Design, Theta
from dfconf._numerics.least_squares import solve, triangle_of
from dfconf._storage import own_code, record
from dfconf._typing import FloatArray
from dfconf._usercode import name_of
from dfconf.discrete.families import LINKS, Family, OwnFamily
from dfconf.discrete.resampling import statistics
from dfconf.discrete.resampling.samples import Samples
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.kernels.base import KernelLike
from dfconf.kernels.scaling import Scaling, check_switch
from dfconf.kernels.tuning import has_open_bandwidth
from dfconf.ranks import Draws

FamilyLike: TypeAlias = Literal["logit", "probit"] | Callable[..., ArrayLike]
StatisticLike: TypeAlias = (
    Literal["score", "discrepancy", "neighbors", "embedding"] | Callable[..., ArrayLike]
)
STATISTICS = ("score", "discrepancy", "neighbors", "embedding")
_BY_DISTANCE = STATISTICS[1:]
# A column with a tenth of the spread makes up a hundredth of a squared distance.
_DROWNING = 10


@dataclass(frozen=True, eq=False)
class ClassificationOptions:
    """Checked options. ``names`` label the parameters."""

    family: Family
    names: tuple[str, ...]
    statistic: str | Callable[..., ArrayLike]
    kernel: kernels.Kernel | None
    k: int | None
    standardize: bool

    @classmethod
    def of(
        cls,
        design: Design,
        family: FamilyLike,
        start: Theta | None,
        statistic: str | Callable[..., ArrayLike] | None,
        kernel: KernelLike | None,
        k: int | None,
        standardize: bool | None,
    ) -> ClassificationOptions:
        if statistic is None:
            statistic = "discrepancy" if callable(family) else "score"
        elif not callable(statistic):
            spelt = "neighbors" if statistic == "neighbours" else statistic
            statistic = check_choice("statistic", spelt, STATISTICS)
        standardize = check_switch("standardize", standardize)
        # A bandwidth that was given is in the columns' own units.
        if standardize is None and statistic in _BY_DISTANCE and has_open_bandwidth(kernel):
            standardize = design.inputs(design.exog).shape[1] > 1
        if standardize and statistic not in _BY_DISTANCE:
            raise InputError(
                f"standardize is only used with the statistics {listing(_BY_DISTANCE)}."
            )
        resolved = None
        if statistic in ("discrepancy", "embedding"):
            resolved = kernels.resolve(kernel, inputs_of(design, bool(standardize)))
        elif kernel is not None:
            raise InputError('kernel is only used with statistic="discrepancy" or "embedding".')
        if statistic == "neighbors":
            design.inputs(design.exog)
            k = math.ceil(math.sqrt(design.nobs)) if k is None else k
            k = check_integer("k", k, 1, min(design.nobs, statistics.MAX_NEIGHBORS))
        elif k is not None:
            raise InputError('k is only used with statistic="neighbors".')
        checked = cls(*_family(design, family, start), statistic, resolved, k, bool(standardize))
        # A kernel of the user's own may weigh the columns itself.
        own = resolved is not None and "code" in kernels.to_state(resolved)
        if standardize is None and statistic in _BY_DISTANCE and not own:
            _warn_of_drowning(design)
        return checked

    @property
    def statistic_name(self) -> str:
        return name_of(self.statistic) if callable(self.statistic) else self.statistic

    def build(
        self, design: Design, samples: Samples, typical: FloatArray, draws: Draws
    ) -> statistics.LabelStatistic:
        if callable(self.statistic):
            return statistics.OwnStatistic(samples, design.exog, self.statistic)
        if self.k is not None:
            return statistics.Neighbors(samples, inputs_of(design, self.standardize), self.k, draws)
        if self.kernel is not None:
            inputs, pooled = inputs_of(design, self.standardize), self.statistic == "embedding"
            return statistics.kernel_statistic(samples, self.kernel, inputs, typical, pooled)
        return statistics.Score(samples, self.family, design.exog, typical)

    @property
    def given_family(self) -> str | Callable[..., ArrayLike]:
        return self.family.function if isinstance(self.family, OwnFamily) else self.family.name

    @property
    def start(self) -> FloatArray | None:
        return self.family.start if isinstance(self.family, OwnFamily) else None


def inputs_of(design: Design, standardize: bool) -> FloatArray:
    """What a kernel or the neighbours see. No label enters, so the region stays exact."""
    inputs = design.inputs(design.exog)
    return Scaling.of(inputs, standardize)(inputs)


def _warn_of_drowning(design: Design) -> None:
    varies = np.ptp(design.exog, axis=0) > 0
    names, spreads = np.array(design.names)[varies], design.exog[:, varies].std(axis=0)
    if varies.any() and (drowned := _DROWNING * spreads < spreads.max()).any():
        warn(
            "The statistic measures distances in the columns' own units, and "
            f"{names[spreads.argmax()]} varies up to {spreads.max() / spreads.min():,.0f} times as "
            f"much as {listing(names[drowned])}. The region stays exact, but says little about "
            "those. Pass standardize=True, or standardize=False to keep the units.",
            InputWarning,
        )


def _restored(given_family: FamilyLike, start: FloatArray, **rest: Any) -> ClassificationOptions:
    family = OwnFamily(given_family, start) if callable(given_family) else LINKS[given_family]
    return ClassificationOptions(family, **rest)


SAVED_OPTIONS = record(
    _restored,
    "start names k standardize",
    statistic=own_code("statistic"),
    kernel=KERNEL,
    **{"family=given_family": own_code("family")},
)


def _family(design: Design, family: FamilyLike, start: Any) -> tuple[Family, tuple[str, ...]]:
    n, d = design.exog.shape
    if not callable(family):
        link = LINKS[check_choice("family", family, LINKS)]
        if start is not None:
            raise InputError("start is only used with your own family.")
        if n < d:
            raise InputError(f"There are {n} usable rows for {d} coefficients, which is too few.")
        solve(triangle_of(design.exog[:, [*range(d), 0]]), design.names)
        return link, design.names
    if start is None:
        raise InputError("Your own family needs start=, a first guess at its parameters.")
    labels = list(start.keys()) if hasattr(start, "keys") else None
    values = float_array("start", [start[label] for label in labels] if labels else start)
    if values.ndim > 1 or not values.size:
        raise InputError(f"start must be one number for each parameter; got {start!r}.")
    own = OwnFamily(family, values.flatten())
    own.probabilities(design.exog, own.start[None])
    numbered = [f"theta[{j}]" for j in range(values.size)]
    return own, tuple(map(str, labels or numbered))
