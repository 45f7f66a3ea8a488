"""Members of a system's region, bounds on any function over it, and their labels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._caching import cached_property
from dfconf._checks import check_integer, float_array
from dfconf._guarantee import Guarantee
from dfconf._typing import BoolArray, FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankSettings
from dfconf.timeseries.control.ellipsoids import PerturbationEllipsoids
from dfconf.timeseries.control.members import RaySearch
from dfconf.timeseries.control.records import FittedPlant

MAX_POINTS = 10_000
MAX_MEMBERS = 100_000
_TOGETHER = "together with every other bound on the region"
_FROM_INSIDE = "found by searching the region, so it may be too narrow"


class SystemRegion(Protocol):
    """What the control tools need of a confidence region."""

    settings: RankSettings

    @property
    def ellipsoids(self) -> PerturbationEllipsoids | None:
        """The source of guaranteed bounds, if the region has one."""

    def are_members(self, level: Level, thetas: FloatArray) -> BoolArray: ...

    def rough_root(self, level: Level) -> FloatArray:
        """``estimate + root @ z`` with ‖z‖ ≤ 1 is roughly the region."""

    def known_extremes(self, level: Level) -> tuple[FloatArray, FloatArray]:
        """Members that are known to be far out, and directions that are unbounded."""

    def why_unbounded(self, level: Level) -> str:
        """The reason for infinite bounds, if the region knows one."""


@dataclass(frozen=True, eq=False)
class PlantSet:
    """The plants in a confidence region at one level.

    Bounds over them are guaranteed if they come from `ellipsoids`, and approximate if from
    `search`. Each frame says which in ``attrs["guarantee"]``.
    """

    plant: FittedPlant
    region: SystemRegion
    level: Level
    premise: Guarantee

    @property
    def ellipsoids(self) -> PerturbationEllipsoids | None:
        return self.region.ellipsoids

    @cached_property
    def search(self) -> RaySearch:
        region, level, origin = self.region, self.level, self.plant.estimate
        accepts, known = partial(region.are_members, level), partial(region.known_extremes, level)
        # Without noise the region is the estimate alone, and rounding decides its rank.
        if not accepts(origin[None])[0] and not self.plant.noiseless:
            members = known()[0]
            if not len(members):
                raise InputError(
                    "The search found no parameters that fit the data; the model may be wrong."
                )
            origin = members[np.square(members - members.mean(axis=0)).sum(axis=1).argmin()]
        return RaySearch(accepts, origin, region.rough_root(level), region.settings.draws, known)

    def bounds(self, f: Callable[[pd.Series], ArrayLike]) -> pd.DataFrame:
        if not callable(f):
            raise InputError(f"f must be a function of the parameters; got {f!r}.")
        names = pd.Index(self.plant.system.names)
        first = f(pd.Series(self.plant.estimate, names, copy=True))
        first = pd.Series(first) if isinstance(first, dict) else first

        def read(value: ArrayLike | dict[str, float]) -> FloatArray:
            value = list(value.values()) if isinstance(value, dict) else value
            return float_array("The value of f", value, finite=False).ravel()

        estimate = read(first)
        check_integer("The number of values of f", len(estimate), 1, MAX_POINTS)
        limits = self.search.extremes(
            lambda thetas: np.array([read(f(pd.Series(row, names))) for row in thetas])
        )
        index = first.index if isinstance(first, pd.Series) else pd.RangeIndex(len(estimate))
        return self.labelled(bounds_frame(estimate, limits, index), guaranteed=False)

    def members(self, k: int) -> pd.DataFrame:
        rows = self.search.sample(check_integer("k", k, 1, MAX_MEMBERS))
        frame = pd.DataFrame(rows, columns=list(self.plant.system.names))
        return self.labelled(frame, guaranteed=False)

    def claim(self, guaranteed: bool) -> Guarantee:
        if guaranteed:
            return self.premise.implies("guaranteed", self.level.confidence, _TOGETHER)
        return self.premise.implies("approximate", self.level.confidence, _FROM_INSIDE)

    def labelled(self, frame: pd.DataFrame, guaranteed: bool) -> pd.DataFrame:
        """The frame with its guarantee, and a note on any infinite bound."""
        frame.attrs["guarantee"] = str(self.claim(guaranteed))
        if np.isinf(frame.to_numpy(complex)).any():
            frame.attrs["note"] = self.region.why_unbounded(self.level) or (
                "A bound is infinite where the region is unbounded, or may hold a plant for which "
                "the quantity is infinite, as the gain of an integrator is."
            )
        return frame


def bounds_frame(estimate: np.ndarray, limits: FloatArray, index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"estimate": estimate, "lower": limits[:, 0], "upper": limits[:, 1]}, index)
