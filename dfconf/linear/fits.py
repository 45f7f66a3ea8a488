"""The two ways to fit a linear model: for one coefficient at a time, or for the joint region."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from dfconf._base.schemas import CLASSICAL, LEAST_SQUARES, SUMS
from dfconf._caching import cached_property
from dfconf._formula import Design
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.kinds import KINDS
from dfconf._inference.panel import Panel
from dfconf._inference.regions.least_squares import LeastSquaresRegion
from dfconf._inference.regions.least_squares_report import TOO_MANY_LEVELS, seed_note
from dfconf._inference.sps import ConfidenceSet, CrossProducts
from dfconf._inference.sps.joint import LeastSquaresFit, classical_intervals, fit_least_squares
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._numerics.rows import Rows, RowSource
from dfconf._storage import record
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.linear.bounds import MarginalBounds, RefitProjections, Simultaneous
from dfconf.linear.options import LinearOptions
from dfconf.linear.robust import RobustFit
from dfconf.linear.sign_flips import MOST_PERMUTED_ROWS, SignFlipFit, Solution
from dfconf.ranks import Level, RankSettings, Signs, group_of
from dfconf.ranks.draws import pack_signs


class IntervalMethod(NamedTuple):
    """How an interval is made, and what that assumes of the errors."""

    name: str
    errors: str


@dataclass(frozen=True)
class SavedFit:
    """What a file keeps. A marginal fit in memory is repeated from its design."""

    joint: LeastSquaresFit | None = None
    signs_given: bool = False
    robust: RobustFit | None = None
    solution: Solution | None = None
    collected: Rows | None = None


_PRODUCTS = record(CrossProducts, "by_unit slots transform d sparse salt")
SAVED_FIT = record(
    SavedFit,
    "signs_given",
    joint=LEAST_SQUARES,
    robust=record(RobustFit, "estimate covariance df"),
    solution=record(Solution, "n", sums=SUMS, classical=CLASSICAL, products=_PRODUCTS),
    collected=record(Rows, "exog endog weights"),
)


class JointFit:
    """Sign-Perturbed Sums as published: the exact region, and half-samples of the same signs."""

    rows = None
    has_steady_region = True

    def __init__(
        self, panel: Panel, fit: LeastSquaresFit, settings: RankSettings, signs_given: bool
    ) -> None:
        self.panel, self._signs_given = panel, signs_given
        self.region = LeastSquaresRegion(fit, settings)
        self.n, self.estimate, self.sums = fit.n, fit.joint.estimate, fit.plain or fit.joint
        self.bounds, self.usual_kinds = self.region.bounds, self.region.usual_kinds
        self.everywhere = self.bounds["simultaneous"]

    def methods(self, contrasts: FloatArray) -> list[IntervalMethod]:
        method = IntervalMethod("halves", "symmetric")
        if not self.sums.symmetric:
            method = IntervalMethod("permutations", "exchangeable")
        if self.region.fit.plain is None:
            method = method._replace(name="simultaneous")
        return [method] * len(contrasts)

    def ratio(self, pair: FloatArray) -> ConfidenceSet:
        raise InputError("ratio is for the fits of dfconf.ols and dfconf.rlm, without a penalty.")

    def notes(self) -> list[str]:
        if not self._signs_given:
            return []
        return [
            "The signs were given, so the seed only breaks ties. The guarantee needs them to have "
            "been drawn fairly, independently, and without regard to the data."
        ]

    def saved(self) -> SavedFit:
        return SavedFit(self.region.fit, self._signs_given)


class MarginalFit:
    """Each coefficient by the method that suits it. The joint region is computed on demand."""

    def __init__(self, flips: SignFlipFit) -> None:
        self.flips, self.panel, self.rows = flips, flips.panel, flips.rows
        self.n, self.estimate = flips.solution.n, flips.estimate
        self.sums: PerturbedSums = flips.solution.sums
        self._marginal = MarginalBounds(flips)

    @cached_property
    def region(self) -> LeastSquaresRegion:
        return LeastSquaresRegion(self.flips.region, self.flips.settings)

    @property
    def has_steady_region(self) -> bool:
        """Whether neither ties among few units nor random blocks let the seed decide its tests."""
        symmetric = self.flips.options.noise != "exchangeable"
        return symmetric and not self.panel.crossing and self.flips.solution.products.units > 15

    @property
    def everywhere(self) -> Bounds:
        """Bounds that hold for every contrast at once."""
        if self.flips.robust:
            return RefitProjections(self.flips)
        return ClosedForm(KINDS["simultaneous"], partial(self._from_region, "simultaneous"))

    @property
    def bounds(self) -> dict[str, Bounds]:
        classical, robust = self.flips.solution.classical, self.flips.robust
        found: dict[str, Bounds] = {"marginal": self._marginal}
        found["simultaneous"] = Simultaneous(self._marginal, self.everywhere)
        if not robust:
            ellipsoid = partial(self._from_region, "ellipsoid")
            found["ellipsoid"] = ClosedForm(KINDS["ellipsoid"], ellipsoid)
        freedoms: dict[str, int | None] = {"asymptotic": None, "hc3": None}
        if clusters := self.flips.options.clusters:
            # With effects, fixest takes Student's t on one less than the clusters.
            freedoms["cluster"] = clusters - 1 if self.panel.levels else None
        for kind, df in freedoms.items():
            intervals = partial(classical_intervals, self.sums, classical, kind, df)
            found[kind] = ClosedForm(KINDS[kind], intervals)
        if robust and robust.covariance is not None:
            found["asymptotic"] = ClosedForm(robust.kind(self.flips.options.loss), robust.intervals)
        return found

    @property
    def usual_kinds(self) -> Sequence[str]:
        """The approximate intervals that are shown for comparison, the most apt first."""
        if self.flips.options.clusters:
            return "cluster", "asymptotic"
        robust = self.flips.robust
        return (
            ("asymptotic", "hc3")
            if robust and robust.covariance is not None
            else ("hc3", "asymptotic")
        )

    def methods(self, contrasts: FloatArray) -> list[IntervalMethod]:
        return [IntervalMethod(test.name, test.errors) for test in self._marginal.tests(contrasts)]

    def ratio(self, pair: FloatArray) -> ConfidenceSet:
        return self._marginal.ratio(pair)

    def notes(self) -> list[str]:
        blocks = self.flips.tests.products.units
        if not self.panel.needs_blocks and blocks == self.flips.solution.products.units:
            return []
        reason = TOO_MANY_LEVELS if self.panel.needs_blocks else 'You asked for intervals="blocks"'
        return [seed_note(self._marginal.tests(np.eye(len(self.estimate))), blocks, reason)]

    def saved(self) -> SavedFit:
        if self.panel.design.nobs:
            return SavedFit(robust=self.flips.robust)
        return SavedFit(solution=self.flips.solution, collected=self.rows)

    def _from_region(self, kind: str, contrasts: FloatArray, level: Level) -> FloatArray:
        return self.region.bounds[kind].intervals(contrasts, level)


Fit: TypeAlias = JointFit | MarginalFit


def fit_jointly(
    panel: Panel,
    rows: RowSource,
    options: LinearOptions,
    settings: RankSettings,
    signs: FloatArray | None,
) -> JointFit:
    size = settings.draws, settings.m, options.clusters or rows.n
    noise = "exchangeable" if options.noise == "exchangeable" else "symmetric"
    group = group_of(noise, *size) if signs is None else Signs(*size, pack_signs(signs))
    penalty = panel.design.penalty(options.ridge)
    fit = fit_least_squares(rows, panel.names, group, penalty=penalty, workers=settings.workers)
    return JointFit(panel, fit, settings, signs is not None)


def fit_marginally(
    panel: Panel, rows: RowSource, options: LinearOptions, settings: RankSettings
) -> MarginalFit:
    if not isinstance(rows, Rows) and not rows.n_clusters and rows.n <= MOST_PERMUTED_ROWS:
        # Permutations may need the rows, and they are few. The first pass gathers the excerpt.
        rows.triangle(settings.workers)
        rows = rows.in_memory()
    solution = Solution.of(panel, rows, options, settings)
    kept = rows if isinstance(rows, Rows) else None
    robust = RobustFit.of(panel, kept, options.loss) if options.loss and kept else None
    return MarginalFit(SignFlipFit(panel, options, settings, solution, kept, robust))


def restored(
    stored: Fit | SavedFit, design: Design, options: LinearOptions, settings: RankSettings
) -> Fit:
    """The fit itself, or the one that was saved."""
    if not isinstance(stored, SavedFit):
        return stored
    panel, rows, solution = options.panel(design), stored.collected, stored.solution
    if stored.joint is not None:
        return JointFit(panel, stored.joint, settings, stored.signs_given)
    if solution is None:
        rows = panel.rows(panel.columns, design.endog)
        solution = Solution.of(panel, rows, options, settings)
    return MarginalFit(SignFlipFit(panel, options, settings, solution, rows, stored.robust))
