"""Members of a system's region, bounds on any function over it, and their labels."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._caching import cached_property
from dfconf._checks import check_integer, float_array
from dfconf._guarantee import Guarantee
from dfconf._typing import BoolArray, FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks import Level
from dfconf.timeseries.control.ellipsoids import Ellipsoids
from dfconf.timeseries.control.members import Explorer
from dfconf.timeseries.control.plant import Channel
from dfconf.timeseries.control.records import RecordTools

MAX_POINTS = 10_000
MAX_MEMBERS = 100_000
_TOGETHER = "together with every other bound on the region"
_FROM_INSIDE = "from members of the region, so it may be too narrow"


class RegionTools(RecordTools):
    """Bounds are guaranteed where the region has `Ellipsoids`, and otherwise come from members.

    Each frame says which in ``attrs["guarantee"]``.
    """

    @property
    def _ellipsoids(self) -> Ellipsoids | None:
        return None

    @abstractmethod
    def _guessed_root(self, level: Level) -> FloatArray:
        """``estimate + root @ z`` with ‖z‖ ≤ 1 is roughly the region."""

    def _landmarks(self, level: Level) -> tuple[FloatArray, FloatArray]:
        """Members that are known to be far out, and directions that are unbounded."""
        nothing = np.empty((0, len(self._names)))
        return nothing, nothing

    def _are_members(self, level: Level, thetas: FloatArray) -> BoolArray:
        return self._test.rank(thetas, self._settings.workers) <= level.highest_rank

    def _why_unbounded(self, level: Level) -> str:
        return ""

    def bounds(
        self, f: Callable[[pd.Series], ArrayLike], alpha: float | None = None
    ) -> pd.DataFrame:
        """The range of any function of the parameters over the members that a search finds.

        Parameters
        ----------
        f : callable
            From a Series like `params` to a number or several. Its NaNs are passed over.
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        DataFrame
            ``estimate``, ``lower`` and ``upper``, with a row for each value of f. It is
            approximate: the true range may be wider.
        """
        if not callable(f):
            raise InputError(f"f must be a function of the parameters; got {f!r}.")
        level, first, names = self._level(alpha), f(self.params), pd.Index(self._names)
        first = pd.Series(first) if isinstance(first, dict) else first

        def read(value: Any) -> FloatArray:
            value = list(value.values()) if isinstance(value, dict) else value
            return float_array("The value of f", value, finite=False).ravel()

        estimate = read(first)
        check_integer("The number of values of f", len(estimate), 1, MAX_POINTS)
        limits = self._explored(level).extremes(
            lambda thetas: np.array([read(f(pd.Series(row, names))) for row in thetas])
        )
        index = first.index if isinstance(first, pd.Series) else pd.RangeIndex(len(estimate))
        return self._claimed(bounds_frame(estimate, limits, index), level, False)

    def members(self, k: int = 100, alpha: float | None = None) -> pd.DataFrame:
        """Parameter vectors from all over the region, for simulating a design on each.

        Parameters
        ----------
        k : int
            How many.
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        DataFrame
            k rows, each of which passes `contains`. They are no posterior, and their range is
            narrower than the region's.
        """
        level, count = self._level(alpha), check_integer("k", k, 1, MAX_MEMBERS)
        frame = pd.DataFrame(self._explored(level).sample(count), columns=list(self._names))
        return self._claimed(frame, level, False)

    @cached_property
    def _explorers(self) -> dict[Level, Explorer]:
        return {}

    def _explored(self, level: Level) -> Explorer:
        if level not in self._explorers:
            accepts, origin = partial(self._are_members, level), self._estimate
            # Without noise the region is the estimate alone, and rounding decides its rank.
            if not accepts(origin[None])[0] and not self._noiseless:
                members = self._landmarks(level)[0]
                if not len(members):
                    raise InputError("No member of the region was found; the model may be wrong.")
                origin = members[np.square(members - members.mean(axis=0)).sum(axis=1).argmin()]
            root, known = self._guessed_root(level), partial(self._landmarks, level)
            self._explorers[level] = Explorer(accepts, origin, root, self._settings.draws, known)
        return self._explorers[level]

    @property
    def _noiseless(self) -> bool:
        return bool(self.resid.abs().max() <= 1e-9 * np.abs(self._design.endog).max())

    def _by_input(self, table: Callable[[Channel], pd.DataFrame], name: str | None) -> pd.DataFrame:
        tables = {label: table(channel) for label, channel in self._channels(name).items()}
        return pd.concat(tables, names=["input"]) if len(tables) > 1 else tables.popitem()[1]

    def _claim_on(self, level: Level, proven: bool) -> Guarantee:
        if proven:
            return self._premise.implies("guaranteed", level.confidence, _TOGETHER)
        return self._premise.implies("approximate", level.confidence, _FROM_INSIDE)

    def _claimed(self, frame: pd.DataFrame, level: Level, proven: bool) -> pd.DataFrame:
        frame.attrs["guarantee"] = str(self._claim_on(level, proven))
        if np.isinf(frame.to_numpy(complex)).any():
            frame.attrs["note"] = self._why_unbounded(level) or (
                "A bound is infinite where the region is unbounded, or may hold a plant for which "
                "the quantity is infinite, as the gain of an integrator is."
            )
        return frame


def bounds_frame(estimate: Any, limits: FloatArray, index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"estimate": estimate, "lower": limits[:, 0], "upper": limits[:, 1]}, index)
