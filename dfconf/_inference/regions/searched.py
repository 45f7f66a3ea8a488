"""An exact region that has no closed-form bounds, so that they come from a search."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import chdtri

from dfconf._caching import cached_property
from dfconf._checks import check_choice, listing
from dfconf._guarantee import Guarantee
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.kinds import KINDS
from dfconf._inference.regions.exact import ParameterRegion
from dfconf._inference.regions.search_bounds import MAX_SEARCHED, CovarianceFactor, SearchBounds
from dfconf._inference.wald import wald_intervals
from dfconf._numerics.least_squares import triangle_of
from dfconf._report import Table, percent
from dfconf._report.regions import RegionMap, mesh
from dfconf._typing import FloatArray, IntArray
from dfconf.ranks import FusedStatistic, Level, RankSettings, Statistic

_OPERATIONS_PER_MAP = 4e10


class SearchedRegion(ParameterRegion):
    """An exact region, with bounds and p-values that approximate it from inside.

    ``covariance`` gives the estimate's asymptotic covariance, which shapes the search and gives
    Wald's intervals; those need ``wald_needs``. ``perturbation`` completes "The joint region
    compares the data with m - 1 copies ...".
    A subclass may change `center` and `explored_ranks`.
    """

    def __init__(
        self,
        statistic: Callable[[], Statistic | FusedStatistic],
        settings: RankSettings,
        estimate: FloatArray,
        names: Sequence[str],
        covariance: Callable[[], CovarianceFactor],
        *,
        perturbation: str = "that are perturbed at random",
        wald_needs: str = KINDS["wald"].needs,
        kept: Callable[[Level], tuple[int, int]] | None = None,
    ) -> None:
        super().__init__(statistic, settings, kept=kept)
        self._estimate, self._names, self._covariance = estimate, tuple(names), covariance
        self._perturbation, self._wald_needs = perturbation, wald_needs

    @property
    def estimate(self) -> FloatArray:
        return self._estimate

    @property
    def center(self) -> FloatArray:
        """Where the search starts: a parameter vector that fits well as a whole."""
        return self._estimate

    def explored_ranks(self, candidates: FloatArray) -> IntArray:
        """Ranks of candidates that the search chose, which may lie outside the model's domain."""
        return self.ranks(candidates)

    @cached_property
    def covariance(self) -> CovarianceFactor:
        return self._covariance()

    @cached_property
    def searched(self) -> SearchBounds:
        draws = self.settings.draws
        return SearchBounds(self.explored_ranks, self.kept, self.center, draws, self.rough_shape)

    @property
    def bounds(self) -> dict[str, Bounds]:
        wald = KINDS["wald"]._replace(needs=self._wald_needs)
        return {"search": self.searched, "asymptotic": ClosedForm(wald, self._wald_intervals)}

    def rough_shape(self) -> tuple[CovarianceFactor, float]:
        """The shape that a search starts from, and the operations that one candidate takes."""
        return self.covariance, getattr(self.test.statistic, "cost", 1e6)

    def asymptotic_ellipsoid(self, level: Level, kind: str | None, premise: Guarantee) -> Ellipsoid:
        check_choice("kind", kind or "wald", ("wald",))
        return self._wald_ellipsoid(level, len(self._names), premise)

    def report(
        self, bounds: dict[str, Bounds], level: Level, premise: Guarantee
    ) -> tuple[list[str], Table, list[str]]:
        """For a summary of these ``bounds``: the kinds to show, a table of the sets, and notes."""
        region, kinds = premise.implies("exact", level.confidence), list(bounds)
        method = (
            f"The joint region compares the data with {level.m - 1} copies {self._perturbation}."
        )
        if region.holds:
            method += (
                " At any sample size, the joint region covers the true parameters with probability "
                f"exactly {percent(level.confidence)}."
            )
        notes, sets = [method, region.assumption], [["Joint region, by contains()", region.label]]
        if len(self._names) > MAX_SEARCHED:
            notes.append(f"The region is not searched with more than {MAX_SEARCHED} parameters.")
            kinds.remove("search")
        else:
            kind = premise.implies("approximate").kind
            sets.append(["Its extent, by conf_int()", f"{kind}: may be too narrow"])
            notes += self._search_notes(bounds["search"].intervals(np.eye(len(self._names)), level))
        needs = "; ".join(filter(None, dict.fromkeys(b.kind.needs for b in bounds.values())))
        notes.append(f"The other intervals are for one parameter at a time, and need {needs}.")
        return kinds, Table(sets, ["Confidence set", "guarantee"], left=(0, 1)), notes

    def _wald_intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return wald_intervals(contrasts @ self.estimate, self.covariance.errors(contrasts), level)

    def _wald_ellipsoid(self, level: Level, df: int, premise: Guarantee) -> Ellipsoid:
        radius = float(chdtri(df, level.alpha)) if self.covariance.valid else np.inf
        root = triangle_of(np.linalg.inv(self.covariance.root))
        claim = KINDS["wald"].claim(premise, level.confidence)
        return Ellipsoid(self.estimate, root, radius, self._names, str(claim))

    def rank_map(self, pair: list[int], level: Level) -> tuple[FloatArray, IntArray]:
        # The slice is the plane through the region that is longest along the pair.
        search = self.searched.search(level)
        center = search.origin[pair][:, None]
        widths = np.linalg.norm(search.root[pair], axis=1, keepdims=True)
        bounds = search.bounds()[pair] - center
        offsets = np.where(np.isfinite(bounds), bounds, 4 * widths * [-1, 1])
        offsets = np.clip(offsets, -8 * widths, 8 * widths)
        margin = 0.15 * np.maximum(np.ptp(offsets, axis=1, keepdims=True), widths)
        size = int(np.clip(np.sqrt(_OPERATIONS_PER_MAP / self.test.cost), 41, 141))
        grid = mesh(center + offsets + margin * [-1, 1], size)
        follow = search.root @ np.linalg.pinv(search.root[pair])
        candidates = search.origin + (grid.reshape(-1, 2) - center.T) @ follow.T
        return grid, self.explored_ranks(candidates).reshape(size, size)

    def region_map(self, pair: list[int], level: Level, premise: Guarantee) -> RegionMap:
        (grid, ranks), (low, high) = self.rank_map(pair, level), self.kept(level)
        ellipse, sliced = self._wald_ellipsoid(level, 2, premise), len(self._names) > 2
        return RegionMap(
            grid,
            (low <= ranks) & (ranks <= high),
            f"a slice of the {premise.kind} region" if sliced else f"{premise.kind} region",
            {"Wald ellipse (approximate)": ellipse.outline(pair) if ellipse.is_bounded else None},
            members=self.searched.search(level).members[:, pair] if sliced else None,
        )

    def _search_notes(self, bounds: FloatArray) -> list[str]:
        if (bounds[:, 0] > bounds[:, 1]).any():
            return ["The search found no parameters that fit the data, so the model may be wrong."]
        notes = [
            "The searched bounds are the smallest and largest values that a search found in the "
            "joint region. They are for all parameters at once, and may be too narrow."
        ]
        if unbounded := np.array(self._names)[np.isinf(bounds).any(axis=1)].tolist():
            notes.append(
                f"Unbounded at this level: {listing(unbounded)}. The data cannot rule out values "
                "that lie more than 10,000 times the region's asymptotic size away."
            )
        return notes
