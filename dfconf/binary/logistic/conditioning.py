"""Which contrasts can be tested given the other sums, and those tests (Cox, 1970).

Whether one can is decided from the columns, the given sums and the counts, never from the
statistic. So a test is valid given that it was chosen.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
from scipy import linalg

from dfconf._native.ranking import rank_rows
from dfconf._runtime import progress
from dfconf._typing import FloatArray, IntArray
from dfconf.binary.logistic.blocks import MOST_VALUES, Block
from dfconf.binary.logistic.grids import on_grid
from dfconf.binary.logistic.law import Law, convolved
from dfconf.binary.logistic.partition import COARSE, Partition
from dfconf.binary.logistic.patterns import Patterns
from dfconf.binary.logistic.profile import Profile
from dfconf.ranks import Draws

COLLAPSES = "conditioning on the other columns leaves too little information"
TOO_SLOW = "counting would take too long"
TOO_FINE = "its column is measured too finely to count"

# Work is in states of a tally; one takes some nanoseconds.
_WORK, _WORK_SHARED_BY = 1.2e8, 6
_MOST_PATTERNS, _MOST_CONVOLVED, _MOST_DRAWN = 5000, 30_000, 2e7
_FEW_TRIALS = 30
# With less of the information, the interval would be over 1.6 times as wide as the profile's.
_LEAST_KEPT = 0.4
_HANDFUL, _MOST_SLACK = 30, 0.1
_PILOT, _FIRST_STREAM = 200, 2**32


@dataclass(frozen=True, eq=False)
class Plan:
    """The blocks for some contrasts, or the ``reason`` why there are none."""

    reason: str = ""
    blocks: list[tuple[IntArray, Block]] = field(default_factory=list)
    partition: Partition | None = None
    information: FloatArray = field(default_factory=lambda: np.zeros((1, 1)))
    step: float = 1.0
    slack: float = 0.0
    # Whether anything is given beyond the margins of a table.
    adjusted: bool = False

    @property
    def work(self) -> float:
        return sum(block.work for _, block in self.blocks)


@dataclass(frozen=True)
class Verdict:
    """With a ``reason`` the law, if it was counted, is too poor to use. ``kept`` is information."""

    law: Law | None
    reason: str
    blocks: int = 0
    kept: float = np.nan


class Conditioning:
    def __init__(self, rows: Patterns, profile: Profile, effort: float) -> None:
        self._rows, self._profile, self._effort = rows, profile, effort
        # Less effort makes the blocks smaller; only more moves the limits.
        self._room = max(effort, 1.0)
        self._verdicts: dict[bytes, Verdict] = {}

    def verdicts(self, contrasts: FloatArray) -> list[Verdict]:
        """For each contrast by itself. All are planned, and so priced, before any is counted."""
        keys = [(row + 0.0).tobytes() for row in contrasts]
        new = {
            key: row for key, row in zip(keys, contrasts, strict=True) if key not in self._verdicts
        }
        plans = {}
        with progress(len(new), "Planning" * bool(new)) as advance:
            for key, row in new.items():
                plans[key] = self.plan(row[None])
                advance(1)
        work = sum(int(block.work) for plan in plans.values() for _, block in plan.blocks)
        with progress(work, "Counting" * bool(work)) as advance:
            for key, plan in plans.items():
                self._verdicts[key] = _counted(plan, advance)
        return [self._verdicts[key] for key in keys]

    def joint_pvalue(self, contrasts: FloatArray, draws: Draws, m: int) -> float | str:
        """That all are zero, by the rank of the score among m - 1 draws; or why there is none."""
        if (m + _PILOT) * self._rows.trials.sum() > _MOST_DRAWN * self._room:
            return TOO_SLOW
        plan, streams = self.plan(contrasts), count(_FIRST_STREAM)
        if plan.partition is None:
            return plan.reason

        def uniforms(n: int) -> FloatArray:
            stream = next(streams)
            return draws.uniforms(stream, stream + 1, n * (m - 1 + _PILOT)).reshape(-1, n)

        sums = np.zeros((m + _PILOT, len(contrasts)))
        with progress(len(plan.blocks), "Drawing labels") as advance:
            for own, block in plan.blocks:
                columns = block.rows.centered(plan.partition.tested[own], block.rows.trials)
                sums[0] += block.rows.events @ columns
                sums[1:] += block.draw(uniforms) @ np.repeat(columns, block.rows.trials, axis=0)
                advance(1)
        # Draws of its own decide the method, so the choice says nothing about the rank.
        sums, pilot = sums[:m], sums[m:]
        # The tested columns are in units of their information.
        expected = np.count_nonzero(np.linalg.eigvalsh(_correlated(plan.information)) > 1e-6)
        if plan.adjusted and pilot.var(axis=0).sum() < _LEAST_KEPT * expected:
            return COLLAPSES
        basis, singular, _ = np.linalg.svd(sums - sums.mean(axis=0), full_matrices=False)
        scores = np.square(basis[:, singular > 1e-7]).sum(axis=1)
        rank = rank_rows(scores[None], np.zeros(m, dtype=np.uint8), 1e-12)[0]
        return float(m + 1 - rank) / m

    def plan(self, contrasts: FloatArray) -> Plan:
        """One contrast is to be counted, and several to be drawn from."""
        rows, drawn = self._rows, len(contrasts) > 1
        tested, others = _split(rows.exog, contrasts)
        if len(rows) > _MOST_PATTERNS * self._room:
            return Plan(TOO_SLOW)
        given, strata = _coded(rows, others)
        frame = Patterns(given, rows.trials, rows.events, strata)
        order = np.lexsort([*tested.T, *given.T[::-1], frame.codes])
        frame, tested = frame.take(order), tested[order]
        chances, information = self._profile.null_fit(contrasts)
        if drawn:
            x, step, slack = np.unique(tested, axis=0, return_inverse=True)[1].ravel(), 1.0, 0.0
            tested = tested @ _whitener(information)
        elif coded := self._statistic(frame, tested[:, 0], information[0, 0]):
            x, step, slack = coded
            tested = x[:, None] * 1.0
        else:
            return Plan(TOO_FINE)
        # The predicted work depends on the order of the strata, and their names may follow y.
        frame, moved = replace(frame, exog=np.column_stack([frame.exog, x])).renumbered()
        budget = self._effort * _WORK * min(1.0, _WORK_SHARED_BY / rows.exog.shape[1])
        partition = Partition(frame, tested[moved], chances[order][moved], budget, drawn)
        if partition.collapses():
            return Plan(COLLAPSES)
        blocks = partition.blocks()
        lengths = [block.length for _, block in blocks]
        # Convolving takes the product of the lengths.
        pairs = sum(lengths) ** 2 - sum(length**2 for length in lengths)
        adjusted = bool(
            rows.spans(others).any() if rows.strata is not None else np.ptp(others, axis=0).any()
        )
        plan = Plan("", blocks, partition, information, step, slack, adjusted)
        if plan.work > 4 * _WORK * self._room or pairs > 4 * self._room * _MOST_CONVOLVED**2:
            return Plan(TOO_SLOW)
        return plan

    def _statistic(
        self, frame: Patterns, x: FloatArray, information: float
    ) -> tuple[IntArray, float, float] | None:
        """The column in whole steps, the step, and a bound on what rounding does to the sum."""
        few = frame.trials.sum() <= _FEW_TRIALS
        most = MOST_VALUES / 4 if few else _MOST_CONVOLVED
        centered = frame.centered(x[:, None], frame.trials)[:, 0]
        span, exact = frame.trials @ np.abs(centered), on_grid(x, frame.strata is not None)
        if frame.strata is not None:
            rarer = np.minimum(frame.totals, frame.sizes - frame.totals)
            span = min(span, frame.spans(x) @ rarer)
        if exact and span <= most * exact[1]:
            return *exact, 0.0
        step = float(span / most) or float(np.ptp(x)) or 1.0
        whole = np.rint(centered / step)
        errors = np.abs(centered - whole * step)
        slack = float(frame.trials @ errors)
        if frame.strata is not None:
            slack = min(slack, float(frame.spans(centered - whole * step) @ rarer))
        if slack**2 <= _MOST_SLACK**2 * information or few:
            return whole.astype(np.int64), step, slack + 1e-9 * step
        return exact and (*exact, 0.0)


def _counted(plan: Plan, advance: Callable[[int], object]) -> Verdict:
    if plan.reason:
        return Verdict(None, plan.reason)
    parts = []
    for _, block in plan.blocks:
        parts.append(block.law())
        advance(int(block.work))
    observed = sum(place for _, place in parts)
    law = Law.of(convolved(logs for logs, _ in parts), observed, plan.step, plan.slack)
    # The information of a null fit that is itself separated is zero but for rounding.
    separated = plan.partition is not None and plan.partition.has_certain_rows
    information = max(plan.information[0, 0] - separated * 1e-6 * plan.step**2, 0.0)
    kept = min(law.variance / information, 1.0) if information else 1.0
    # A few scattered values can have a large variance, and still reject nothing.
    sparse = len(law.values) < min(20.0, 1.5 * np.sqrt(information) / plan.step)
    poor = kept * _richness(plan, [logs for logs, _ in parts]) < _LEAST_KEPT or (
        sparse and plan.adjusted
    )
    return Verdict(law, COLLAPSES * bool(poor), len(parts), kept)


def _richness(plan: Plan, parts: list[FloatArray]) -> float:
    """A discount for blocks in which fine columns leave only a handful of label vectors.

    Their variance at zero overstates what they say about other values.
    """
    variances = np.array([Law.of(logs, 0, 1.0).variance for logs in parts])
    vectors = np.array([np.exp(np.minimum(logs, 30)).sum() for logs in parts])
    fine = [
        any(len(np.unique(c)) > COARSE for c in block.digits.T[:-1]) for _, block in plan.blocks
    ]
    shares = np.where(fine, vectors / (vectors + _HANDFUL), 1.0)
    return float(variances @ shares / variances.sum()) if variances.any() else 1.0


def _split(exog: FloatArray, contrasts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The same model in other columns: those whose coefficients are the contrasts, and the rest."""
    pivots = linalg.qr(contrasts, mode="r", pivoting=True)[1][: len(contrasts)]
    tested = exog[:, pivots] @ np.linalg.inv(contrasts[:, pivots])
    rest = np.setdiff1d(np.arange(exog.shape[1]), pivots)
    return tested, exog[:, rest] - tested @ contrasts[:, rest]


def _coded(rows: Patterns, others: FloatArray) -> tuple[IntArray, IntArray | None]:
    """The given columns as whole numbers, coarse ones first, and the strata.

    Columns that span a constant make one stratum. A column on no grid makes one of each of its
    values: their totals give its sum.
    """
    strata = rows.strata
    if strata is None and _spans_constant(others):
        strata = rows.codes
    grids = [on_grid(column, strata is not None) for column in others.T]
    if off := [j for j, grid in enumerate(grids) if grid is None]:
        cells = np.column_stack([rows.codes, others[:, off]])
        strata = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    columns = [grid[0] for grid in grids if grid is not None]
    columns.sort(key=lambda column: len(np.unique(column)) > COARSE)
    return np.array(columns, dtype=np.int64).reshape(-1, len(rows)).T, strata


def _spans_constant(columns: FloatArray) -> bool:
    basis = np.linalg.qr(columns)[0]
    return bool(np.abs(1 - basis @ basis.sum(axis=0)).max() < 1e-12)


def _whitener(information: FloatArray) -> FloatArray:
    """Columns that turn the tested ones into units of their information, where they have any."""
    sizes = np.sqrt(np.maximum(information.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(_correlated(information))
    return vectors / sizes[:, None] / np.sqrt(np.maximum(values, 1e-6))


def _correlated(information: FloatArray) -> FloatArray:
    sizes = np.sqrt(np.maximum(information.diagonal(), 1e-300))
    return information / sizes / sizes[:, None]
