"""The two ways to fit a linear model: for one coefficient at a time, or for the joint region."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from dfconf._base.schemas import CLASSICAL, LEAST_SQUARES, PRODUCTS, SUMS
from dfconf._caching import cached_property
from dfconf._formula import Design
from dfconf._guarantee import Doubt
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.checks.calls import Call
from dfconf._inference.checks.linear import LinearChecks
from dfconf._inference.kinds import KINDS
from dfconf._inference.panel import Panel
from dfconf._inference.regions.least_squares import LeastSquaresRegion
from dfconf._inference.regions.least_squares_report import TOO_MANY_LEVELS, seed_note
from dfconf._inference.sps import ConfidenceSet
from dfconf._inference.sps.joint import LeastSquaresFit, classical_intervals, fit_least_squares
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._inference.timing import USUAL_RUNS, Timing
from dfconf._inference.wald import wald_intervals
from dfconf._numerics.rows import Rows, RowSource
from dfconf._storage import record
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.linear.bounds import MarginalBounds, RefitProjections, Simultaneous
from dfconf.linear.options import LinearOptions
from dfconf.linear.robust import RobustFit, less_effects
from dfconf.linear.sign_flips import MOST_PERMUTED_ROWS, SignFlipFit, Solution
from dfconf.linear.widened import WidenedRegion, widened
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
    runs: Solution | None = None


_SOLUTION = record(Solution, "n", sums=SUMS, classical=CLASSICAL, products=PRODUCTS)
SAVED_FIT = record(
    SavedFit,
    "signs_given",
    joint=LEAST_SQUARES,
    robust=record(RobustFit, "estimate covariance df"),
    solution=_SOLUTION,
    collected=record(Rows, "exog endog weights"),
    runs=_SOLUTION,
)


class JointFit:
    """Sign-Perturbed Sums as published: the exact region, and half-samples of the same signs."""

    rows = timing = None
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

    def ratio(self, pair: FloatArray) -> list[ConfidenceSet]:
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
    """Each coefficient by the method that suits it. The joint region is computed on demand.

    The ``wider`` fits allow for the dependence that ``timing`` describes.
    """

    def __init__(
        self, flips: SignFlipFit, wider: Sequence[SignFlipFit] = (), timing: Timing | None = None
    ) -> None:
        self.flips, self.panel, self.rows = flips, flips.panel, flips.rows
        self.n, self.estimate = flips.solution.n, flips.estimate
        self.sums: PerturbedSums = flips.solution.sums
        self.wider, self.timing = list(wider), timing
        self._marginals = [MarginalBounds(fit) for fit in (flips, *wider)]

    def allowing_for(self, timing: Timing, source: RowSource | None = None) -> MarginalFit:
        """The same fit, widened. Rows that are not in memory come from their ``source``."""
        flips, rows = self.flips, self.rows
        if rows is None:
            in_runs = getattr(source, "in_runs", None)
            return (
                MarginalFit(flips, [flips.clustered(in_runs(USUAL_RUNS), None, "halves")])
                if in_runs
                else self
            )
        if timing.times is not None and len(timing.times) != rows.n:
            timing = Timing.of_rows(rows.n)
        if self.panel.timing and self.panel.clusters is not None:
            return MarginalFit(flips, [], timing)
        plans = timing.plans(rows.endog - rows.exog @ self.estimate)
        wider = [
            flips.clustered(replace(rows, clusters=codes), codes, method) for codes, method in plans
        ]
        return MarginalFit(flips, wider, timing)

    @cached_property
    def region(self) -> LeastSquaresRegion:
        if self.wider:
            return WidenedRegion(
                [fit.region for fit in (self.flips, self.wider[0])], self.flips.settings
            )
        return LeastSquaresRegion(self.flips.region, self.flips.settings)

    @property
    def has_steady_region(self) -> bool:
        """Whether neither ties among few units nor random blocks let the seed decide its tests."""
        plain = self.flips.options.noise != "exchangeable" and not (
            self.panel.crossing or self.wider
        )
        return plain and self.flips.solution.products.units > 15

    @property
    def everywhere(self) -> Bounds:
        """Bounds that hold for every contrast at once."""
        return widened(
            [_everywhere(marginal.fit, "simultaneous") for marginal in self._marginals[:2]]
        )

    @property
    def bounds(self) -> dict[str, Bounds]:
        flips, marginals = self.flips, self._marginals
        together = [
            Simultaneous(each, _everywhere(each.fit, "simultaneous")) for each in marginals[:2]
        ]
        found = {"marginal": widened(marginals), "simultaneous": widened(together)}
        if not flips.robust:
            found["ellipsoid"] = widened(
                [_everywhere(each.fit, "ellipsoid") for each in marginals[:2]]
            )
        found |= {kind: _classical(flips, kind) for kind in ("asymptotic", "hc3")}
        if flips.robust and flips.robust.covariance is not None:
            found["asymptotic"] = ClosedForm(
                flips.robust.kind(flips.options.loss), flips.robust.intervals
            )
        if self._is_serial:
            found["hac"] = ClosedForm(KINDS["hac"], self._newey_west)
        if flips.options.clusters or self.wider:
            found["cluster"] = _classical(self.wider[0] if self.wider else flips, "cluster")
        return found

    @property
    def usual_kinds(self) -> Sequence[str]:
        """The approximate intervals that are shown for comparison, the most apt first."""
        if self._is_serial:
            return "hac", "asymptotic"
        if self.flips.options.clusters or self.wider:
            return "cluster", "asymptotic"
        robust = self.flips.robust
        return (
            ("asymptotic", "hc3")
            if robust and robust.covariance is not None
            else ("hc3", "asymptotic")
        )

    def methods(self, contrasts: FloatArray) -> list[IntervalMethod]:
        tests = self._marginals[min(len(self.wider), 1)].tests(contrasts)
        if self.wider and (self._is_serial or self.timing is None):
            runs = f"{self.wider[0].options.clusters} runs"
            return [IntervalMethod(runs, "symmetric")] * len(tests)
        return [IntervalMethod(test.name, test.errors) for test in tests]

    def ratio(self, pair: FloatArray) -> list[ConfidenceSet]:
        return [marginal.ratio(pair) for marginal in self._marginals]

    def notes(self) -> list[str]:
        blocks = self.flips.tests.products.units
        if not self.panel.needs_blocks and blocks == self.flips.solution.products.units:
            return []
        reason = TOO_MANY_LEVELS if self.panel.needs_blocks else 'You asked for intervals="blocks"'
        return [seed_note(self._marginals[0].tests(np.eye(len(self.estimate))), blocks, reason)]

    def saved(self) -> SavedFit:
        if self.panel.design.nobs:
            return SavedFit(robust=self.flips.robust)
        runs = self.wider[0].solution if self.wider else None
        return SavedFit(solution=self.flips.solution, collected=self.rows, runs=runs)

    @property
    def _is_serial(self) -> bool:
        return self.timing is not None and self.timing.times is not None

    def _newey_west(self, contrasts: FloatArray, level: Level) -> FloatArray:
        if self.rows is None or self.timing is None:
            raise ValueError("Newey and West's covariance needs the rows and their times")
        whitened = self.rows.weighted(slice(None)) @ self.sums.whitener
        covariance = self.timing.long_run_covariance(whitened[:, :-1] * whitened[:, -1:])
        directions = contrasts @ self.sums.inverse_root
        errors = np.sqrt(np.maximum((directions @ covariance * directions).sum(axis=1), 0))
        return wald_intervals(contrasts @ self.sums.estimate, errors, level)


def _everywhere(fit: SignFlipFit, kind: str) -> Bounds:
    if fit.robust:
        return RefitProjections(fit)
    return ClosedForm(KINDS[kind], partial(_from_region, fit, kind))


def _from_region(fit: SignFlipFit, kind: str, contrasts: FloatArray, level: Level) -> FloatArray:
    return fit.region.intervals(contrasts, level, kind)


def _classical(fit: SignFlipFit, kind: str) -> Bounds:
    # With effects, fixest takes Student's t on one less than the clusters.
    clusters, solution = fit.options.clusters, fit.solution
    df = clusters - 1 if kind == "cluster" and clusters and fit.panel.levels else None
    intervals = partial(classical_intervals, solution.sums, solution.classical, kind, df)
    return ClosedForm(KINDS[kind], intervals)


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
    if stored.joint is not None:
        return JointFit(options.panel(design), stored.joint, settings, stored.signs_given)
    rows, solution = stored.collected, stored.solution
    # An earlier release may have chosen another effect for the clusters.
    options = options.for_design(design, options.absorbed) if design.nobs else options
    panel = options.panel(design)
    if solution is None:
        rows = panel.rows(panel.columns, design.endog)
        solution = Solution.of(panel, rows, options, settings)
    fit = MarginalFit(SignFlipFit(panel, options, settings, solution, rows, stored.robust))
    if stored.runs is None:
        return fit
    if rows is not None:
        return fit.allowing_for(Timing.of_rows(rows.n))
    in_runs = replace(options, clusters=stored.runs.products.units)
    return MarginalFit(
        fit.flips, [SignFlipFit(panel, in_runs, settings, stored.runs, None, None, "halves")]
    )


def checked(
    fit: Fit, entry: str, options: LinearOptions, excerpt: Design | None, source: RowSource | None
) -> tuple[Fit, list[Doubt]]:
    """The fit, widened for any dependence that was declared or is found, and its doubts.

    A fit on Dask is checked on an ``excerpt`` of its rows, and reads them again from ``source``.
    """
    panel = fit.panel
    design, timing = excerpt or panel.design, panel.timing
    clusters = options.cluster_codes(design) if excerpt else panel.clusters
    checks = LinearChecks(
        design,
        panel,
        clusters,
        Call.of("ols" if isinstance(fit, JointFit) else entry, panel.design, panel.absorbed),
        symmetric=options.noise != "exchangeable",
        ordered=not options.unordered,
        dependent=timing is not None and clusters is None,
    )
    # A penalty leaves a part of the mean in the residuals.
    estimate = fit.sums.estimate if options.ridge else fit.estimate
    if options.summary:
        # A Dask frame's excerpt has every column of the design, with zeros in the absorbed ones.
        estimate = np.eye(len(design.names))[:, panel.columns] @ estimate
    demeaned = fit.rows if panel.levels else None
    doubts, dependence = checks.of(estimate, demeaned)
    if demeaned is not None and options.loss and (doubts or dependence):
        # Least squares spreads an outlier over its levels, where it looks like dependence.
        fitted = demeaned.exog @ estimate
        robust = replace(demeaned, endog=fitted + less_effects(panel, design.endog - fitted))
        again = checks.of(estimate, robust)
        doubts = [doubt for doubt in doubts if doubt.check in {d.check for d in again.doubts}]
        dependence = dependence if again.dependence else None
    if isinstance(fit, MarginalFit) and timing:
        return fit.allowing_for(timing), doubts
    if dependence is None:
        return fit, doubts
    if isinstance(fit, MarginalFit) and dependence.timing:
        return fit.allowing_for(dependence.timing, source), [*doubts, dependence.repaired()]
    return fit, [*doubts, dependence.doubt]
