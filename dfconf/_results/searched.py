"""Results whose exact region has no closed-form bounds, so that they come from a search."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy.special import chdtri

from dfconf._caching import cached_property
from dfconf._checks import listing
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.kinds import KINDS
from dfconf._inference.regions.search_bounds import MAX_SEARCHED, CovarianceFactor, SearchBounds
from dfconf._numerics.least_squares import triangle_of
from dfconf._report import Summary, Table, percent
from dfconf._report.regions import RegionMap, mesh
from dfconf._results.regions import RegionResults
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import Level

_OPERATIONS_PER_MAP = 4e10


class SearchedResults(RegionResults):
    """An exact region, with bounds and p-values that approximate it from inside."""

    # It completes "The data is ranked among m - 1 copies ...".
    _copies: ClassVar[str] = "that are perturbed at random"
    _wald_needs: ClassVar[str] = KINDS["wald"].needs

    @abstractmethod
    def _make_spread(self) -> CovarianceFactor: ...

    def asymptotic_ellipsoid(self, alpha: float | None = None) -> Ellipsoid:
        """Wald's approximate region. It is infinite if the estimate has no usable covariance.

        Returns
        -------
        Ellipsoid
        """
        return self._wald_ellipsoid(self._level(alpha), len(self._names))

    def summary(self, alpha: float | None = None) -> Summary:
        """The searched bounds beside the usual ones, and what is exact under which assumption.

        Returns
        -------
        Summary
        """
        level = self._level(alpha)
        region, kinds = self._region_claim(level), list(self._bounds)
        exactly = (
            " At any sample size, the joint region covers the true parameters with probability "
            f"exactly {percent(level.confidence)}."
        )
        method = f"The data is ranked among {level.m - 1} copies {self._copies}."
        notes = [method + exactly * region.holds, region.assumption]
        sets = [["Joint region, by contains()", region.label]]
        if len(self._names) > MAX_SEARCHED:
            notes.append(f"The region is not searched with more than {MAX_SEARCHED} parameters.")
            kinds.remove("search")
        else:
            sets.append(
                ["Its extent, by conf_int()", f"{self.guarantee.kind}: searched from inside"]
            )
            notes += self._search_notes(self._bounds["search"].intervals(self._identity, level))
        needs = "; ".join(filter(None, dict.fromkeys(b.kind.needs for b in self._bounds.values())))
        notes.append(f"The other intervals are for one parameter at a time, and need {needs}.")
        regions = Table(sets, ["Confidence set", "guarantee"], left=(0, 1))
        return self._summary(level, [self._coefficient_table(kinds, level), regions], notes)

    @property
    def _center(self) -> FloatArray:
        """Where the search starts: a parameter vector that fits well as a whole."""
        return self._estimate

    @cached_property
    def _spread(self) -> CovarianceFactor:
        return self._make_spread()

    @cached_property
    def _searched(self) -> SearchBounds:
        draws = self._settings.draws
        return SearchBounds(self._explored_ranks, self._kept, self._center, draws, self._guess)

    def _guess(self) -> tuple[CovarianceFactor, float]:
        return self._spread, getattr(self._test.statistic, "cost", 1e6)

    @property
    def _bounds(self) -> dict[str, Bounds]:
        wald = KINDS["wald"]._replace(needs=self._wald_needs)
        return {"search": self._searched, "asymptotic": ClosedForm(wald, self._wald_intervals)}

    def _explored_ranks(self, candidates: FloatArray) -> IntArray:
        """Ranks of candidates that we chose, which may lie outside the model's domain."""
        return self._test.rank(candidates, self._settings.workers)

    def _wald_intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        half = self._spread.half_widths(contrasts, level.alpha)
        return (contrasts @ self._estimate)[:, None] + half[:, None] * [-1, 1]

    def _wald_ellipsoid(self, level: Level, df: int) -> Ellipsoid:
        radius = float(chdtri(df, level.alpha)) if self._spread.valid else np.inf
        root = triangle_of(np.linalg.inv(self._spread.root))
        claim = KINDS["wald"].claim(self._premise, level.confidence)
        return Ellipsoid(self._estimate, root, radius, self._names, str(claim))

    def _rank_map(self, pair: list[int], level: Level) -> tuple[FloatArray, IntArray]:
        # The slice is the plane through the region that is longest along the pair.
        search = self._searched.search(level)
        center = search.origin[pair][:, None]
        widths = np.linalg.norm(search.root[pair], axis=1, keepdims=True)
        bounds = search.bounds()[pair] - center
        offsets = np.where(np.isfinite(bounds), bounds, 4 * widths * [-1, 1])
        offsets = np.clip(offsets, -8 * widths, 8 * widths)
        margin = 0.15 * np.maximum(np.ptp(offsets, axis=1, keepdims=True), widths)
        size = int(np.clip(np.sqrt(_OPERATIONS_PER_MAP / self._test.cost), 41, 141))
        grid = mesh(center + offsets + margin * [-1, 1], size)
        follow = search.root @ np.linalg.pinv(search.root[pair])
        candidates = search.origin + (grid.reshape(-1, 2) - center.T) @ follow.T
        return grid, self._explored_ranks(candidates).reshape(size, size)

    def _region_map(self, pair: list[int], level: Level) -> RegionMap:
        (grid, ranks), (low, high) = self._rank_map(pair, level), self._kept(level)
        ellipse, sliced = self._wald_ellipsoid(level, 2), len(self._names) > 2
        return RegionMap(
            grid,
            (low <= ranks) & (ranks <= high),
            "a slice of the " * sliced + f"{self._premise.kind} region",
            {"Wald ellipse (approximate)": ellipse.outline(pair) if ellipse.is_bounded else None},
            members=self._searched.search(level).members[:, pair] if sliced else None,
        )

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
