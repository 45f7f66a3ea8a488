"""Results whose exact region has no closed-form bounds, so that they come from a search."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri

from dfconf._caching import cached_property
from dfconf._checks import check_choice, check_size, listing
from dfconf._guarantee import Guarantee
from dfconf._quadratic.basis import triangle_of
from dfconf._report import Table, interval_table, percent
from dfconf._results import searched_plots as plots
from dfconf._results.ranked import RankResults
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Level
from dfconf.regions import Ellipsoid
from dfconf.regions.search import Search

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SEARCHED = 30


@dataclass(frozen=True, eq=False)
class Spread:
    """``root @ root.T`` is the estimate's asymptotic covariance if ``valid``, or else a stand-in.

    The rows of ``hints`` are directions in which the region may be unbounded, and those of
    ``endless`` directions that are reported as such in any case.
    """

    root: FloatArray
    valid: bool = True
    hints: Sequence[FloatArray] = ()
    endless: Sequence[FloatArray] = ()

    @classmethod
    def of(cls, gradients: FloatArray, scale: float = 1.0) -> Spread:
        """From rows G with the covariance ``scale² (GᵀG)⁻¹``, which may be singular."""
        lengths = np.linalg.norm(gradients, axis=0)
        lengths[lengths == 0] = 1.0
        d = len(lengths)
        _, singular, turn = np.linalg.svd(
            triangle_of(np.vstack([gradients / lengths, np.zeros((d, d))]))
        )
        valid = bool(singular[-1] > 1e-10 and scale > 0)
        root = turn.T / np.maximum(singular, 1e-10 if valid else 1e-3) / lengths[:, None]
        flat = turn[singular <= 1e-10]
        flat = np.where(np.abs(flat) > 1e-8, flat, 0.0) / lengths
        return cls((scale or 1e-8) * root, valid, [*flat, *-flat])


class SearchedResults(RankResults):
    """An exact region, with bounds that approximate it from inside."""

    # The kinds of conf_int: their names in the summary, and what the approximate ones need.
    _KINDS: ClassVar[dict[str, tuple[str, str]]]

    @property
    def guarantee(self) -> Guarantee:
        """What `conf_int` promises by default."""
        return self._search_claim(self._settings.level)

    @abstractmethod
    def _make_spread(self) -> Spread: ...

    def conf_int(self, alpha: float | None = None, kind: str = "search") -> pd.DataFrame:
        """An interval for each parameter. All kinds are approximate.

        ``"search"`` is the range over the members of the exact region that a search found, so it
        may be too short; an unbounded direction is infinite. ``"asymptotic"`` is Wald's
        interval. Classification also has ``"lr"``, from the likelihood ratio.
        """
        kind = "asymptotic" if kind == "wald" else kind
        level = self._level(alpha)
        if check_choice("kind", kind, ("search", *self._KINDS)) == "search":
            return self._interval_frame(self._search(alpha).bounds(), self._search_claim(level))
        claim = Guarantee("approximate", level.confidence, self._KINDS[kind][1])
        return self._interval_frame(self._approximate_bounds(kind, level), claim)

    def compare(self, alpha: float | None = None) -> pd.DataFrame:
        """The intervals of every kind, side by side."""
        return self._side_by_side({k: self.conf_int(alpha, k) for k in ("search", *self._KINDS)})

    def asymptotic_ellipsoid(self, alpha: float | None = None) -> Ellipsoid:
        """Wald's approximate region. It is infinite if the estimate has no usable covariance."""
        return self._wald_ellipsoid(self._level(alpha), len(self._names))

    def plot_region(
        self, x: Any = None, y: Any = None, *, alpha: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """The exact region for two parameters, or a slice of it if there are more."""
        return plots.region(self, x, y, alpha, ax)

    def plot_ranks(
        self, x: Any = None, y: Any = None, *, alpha: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """A map of the rank over two parameters. Any others follow the region's shape."""
        return plots.ranks(self, x, y, alpha, ax)

    @cached_property
    def _spread(self) -> Spread:
        return self._make_spread()

    @cached_property
    def _searches(self) -> dict[tuple[int, int], Search]:
        return {}

    def _search(self, alpha: float | None) -> Search:
        d, kept = len(self._names), self._kept(alpha)
        check_size("The number of parameters to search", d, MAX_SEARCHED, "Use contains().")
        if kept not in self._searches:
            radius = np.sqrt(chdtri(d, self._level(alpha).alpha))
            self._searches[kept] = Search(
                self._explored_ranks,
                kept,
                self._estimate,
                radius * self._spread.root,
                self._settings.draws,
                np.reshape(self._spread.hints, (-1, d)),
                np.reshape(self._spread.endless, (-1, d)),
                self._test.cost,
            )
        return self._searches[kept]

    def _explored_ranks(self, candidates: FloatArray) -> IntArray:
        """Ranks of candidates that we chose, which may lie outside the model's domain."""
        return self._test.rank(candidates, self._settings.workers)

    def _approximate_bounds(self, kind: str, level: Level) -> FloatArray:
        errors = np.linalg.norm(self._spread.root, axis=1)
        half = -ndtri(level.alpha / 2) * errors if self._spread.valid else errors + np.inf
        return self._estimate[:, None] + half[:, None] * [-1, 1]

    def _wald_ellipsoid(self, level: Level, df: int) -> Ellipsoid:
        radius = float(chdtri(df, level.alpha)) if self._spread.valid else np.inf
        root = triangle_of(np.linalg.inv(self._spread.root))
        claim = str(Guarantee("approximate", level.confidence, "large n"))
        return Ellipsoid(self._estimate, root, radius, self._names, claim)

    def _search_claim(self, level: Level) -> Guarantee:
        scope = "found by search, from inside the region whose true extent covers all at once"
        return self._premise.implies("approximate", level.confidence, scope)

    def _summary_parts(self, alpha: float | None, method: str) -> tuple[list[Table], list[str]]:
        """``method`` completes "The data is ranked among m - 1 copies ..."."""
        level, confidence = self._level(alpha), percent(self._level(alpha).confidence)
        columns = [
            (name, "approximate", self._approximate_bounds(kind, level))
            for kind, (name, _) in self._KINDS.items()
        ]
        region, searched = self._region_claim(level), self._search_claim(level).kind
        sets = [["Joint region, by contains()", region.label]]
        exactly = (
            " At any sample size, the joint region covers the true parameters with probability "
            f"exactly {confidence}."
        )
        notes = [
            *map(str, region.doubts),
            f"The data is ranked among {level.m - 1} copies {method}.{exactly * region.holds}",
            region.assumption,
        ]
        if len(self._names) > MAX_SEARCHED:
            notes.append(f"The region is not searched with more than {MAX_SEARCHED} parameters.")
        else:
            bounds = self._search(alpha).bounds()
            columns.insert(0, (f"Searched {confidence}", searched, bounds))
            sets.append(["Its extent, by conf_int()", f"{searched}: searched from inside"])
            notes += self._search_notes(bounds)
        needs = "; ".join(dict.fromkeys(need for _, need in self._KINDS.values()))
        notes.append(f"The other intervals are for one parameter at a time, and need {needs}.")
        tables = [
            interval_table(self._names, self._estimate, columns),
            Table(sets, ["Confidence set", "guarantee"], left=(0, 1)),
        ]
        return tables, notes

    def _search_notes(self, bounds: FloatArray) -> list[str]:
        if (bounds[:, 0] > bounds[:, 1]).any():
            return ["The search found no member of the region, so the model may be wrong."]
        notes = [
            "The searched bounds are the extremes among the members of the region that were found. "
            "The true extent may be wider; it covers all parameters at once."
        ]
        if unbounded := np.array(self._names)[np.isinf(bounds).any(axis=1)].tolist():
            notes.append(
                f"Unbounded at this level: {listing(unbounded)}. The data cannot rule out values "
                "that lie more than 10,000 times the region's asymptotic size away."
            )
        return notes
