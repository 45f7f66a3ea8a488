"""The options of a classification model."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from dfconf import kernels
from dfconf._checks import check_choice, check_integer, float_array
from dfconf._formula import Design
from dfconf._quadratic import solve, triangle_of
from dfconf._results import KERNEL
from dfconf._storage import own_code, record
from dfconf._typing import FloatArray
from dfconf._usercode import name_of
from dfconf.binary import statistics
from dfconf.binary.families import LINKS, Family, OwnFamily
from dfconf.binary.samples import Samples
from dfconf.exceptions import InputError
from dfconf.ranks import Draws

STATISTICS = ("score", "discrepancy", "neighbors", "embedding")


@dataclass(frozen=True, eq=False)
class Options:
    """Checked options. ``names`` label the parameters."""

    family: Family
    names: tuple[str, ...]
    statistic: Any
    kernel: kernels.Kernel | None
    k: int | None

    @classmethod
    def of(
        cls, design: Design, family: Any, start: Any, statistic: Any, kernel: Any, k: Any
    ) -> Options:
        if statistic is None:
            statistic = "discrepancy" if callable(family) else "score"
        elif not callable(statistic):
            spelt = "neighbors" if statistic == "neighbours" else statistic
            statistic = check_choice("statistic", spelt, STATISTICS)
        if statistic in ("discrepancy", "embedding"):
            kernel = kernels.resolve(kernel, design.inputs(design.exog))
        elif kernel is not None:
            raise InputError('kernel is only used with statistic="discrepancy" or "embedding".')
        if statistic == "neighbors":
            design.inputs(design.exog)
            k = math.ceil(math.sqrt(design.nobs)) if k is None else k
            k = check_integer("k", k, 1, min(design.nobs, statistics.MAX_NEIGHBORS))
        elif k is not None:
            raise InputError('k is only used with statistic="neighbors".')
        return cls(*_family(design, family, start), statistic, kernel, k)

    @property
    def statistic_name(self) -> str:
        return name_of(self.statistic) if callable(self.statistic) else self.statistic

    def build(
        self, design: Design, samples: Samples, typical: FloatArray, draws: Draws
    ) -> statistics.LabelStatistic:
        if callable(self.statistic):
            return statistics.OwnStatistic(samples, design.exog, self.statistic)
        if self.statistic == "score":
            return statistics.Score(samples, self.family, design.exog, typical)
        inputs = design.inputs(design.exog)
        if self.k is not None:
            return statistics.Neighbors(samples, inputs, self.k, draws)
        assert self.kernel is not None
        pooled = self.statistic == "embedding"
        return statistics.kernel_statistic(samples, self.kernel, inputs, typical, pooled)

    @property
    def given_family(self) -> Any:
        return self.family.function if isinstance(self.family, OwnFamily) else self.family.name

    @property
    def start(self) -> FloatArray | None:
        return self.family.start if isinstance(self.family, OwnFamily) else None


def _restored(given_family: Any, start: FloatArray, **rest: Any) -> Options:
    return Options(
        OwnFamily(given_family, start) if callable(given_family) else LINKS[given_family], **rest
    )


SAVED_OPTIONS = record(
    _restored,
    "start names k",
    statistic=own_code("statistic"),
    kernel=KERNEL,
    **{"family=given_family": own_code("family")},
)


def _family(design: Design, family: Any, start: Any) -> tuple[Family, tuple[str, ...]]:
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
