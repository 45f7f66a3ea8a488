"""Which contrasts can be tested given the other sums, and those tests (Cox, 1970).

Whether one can is decided from the columns, the given sums and the trials, never from the
statistic. So a test is valid given that it was chosen.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from dfconf._native.ranking import rank_rows
from dfconf._runtime import progress, serial_blas
from dfconf._typing import FloatArray, IntArray
from dfconf.discrete.conditional.counts import Counts, counts_of
from dfconf.discrete.conditional.distribution import ConditionalDistribution
from dfconf.discrete.conditional.fourier import Joint, cheapest
from dfconf.discrete.conditional.lattice import Lattice, grid_of, lattice_of
from dfconf.discrete.conditional.sampling import draw_given_totals
from dfconf.discrete.likelihood.patterns import Patterns, PoissonPatterns
from dfconf.discrete.likelihood.profile import Profile
from dfconf.ranks import Draws

COLLAPSES = "conditioning on the other columns leaves too little information"
TOO_SLOW = "the exact computation would take too long"
TOO_FINE = "its column has too many distinct values for the exact computation"
UNLIKELY = "the sums to condition on are too unlikely under the model for the exact computation"

# The work allowed for each of up to six coefficients, in the units of `fourier`.
_WORK, _WORK_SHARED_BY = 6e7, 6
# The intercept's network has a dimension more. The second tilt must not be what gives way.
_FREE_TOTAL_FACTOR, _SECOND_TILT_FACTOR = 2.5, 16
_MOST_PATTERNS, _MOST_DRAWN, _FIRST_STREAM = 5000, 2e7, 2**32
# A column that must be rounded gets at most this many steps over the range of its sum.
_MOST_STEPS, _MOST_STEPS_IF_FEW, _FEW_TRIALS = 30_000, 125_000, 30
# What rounding may do to that sum, in standard deviations.
_USUAL_SLACK, _MOST_SLACK = 0.03, 0.1
# With less of the information, the interval would be over 1.6 times as wide as the profile's.
_LEAST_KEPT = 0.4
# A column with more values than the first counts as finely measured.
_COARSE, _HANDFUL = 8, 30


@dataclass(frozen=True)
class ConditionalTest:
    """The conditional test of one contrast. With a ``reason`` it is missing or too weak to use.

    ``kept`` is the share of the information that conditioning keeps.
    """

    distribution: ConditionalDistribution | None
    reason: str
    kept: float = np.nan


class Conditioning:
    """The exact conditional tests of a fit, each computed on first use."""

    def __init__(self, rows: Patterns, profile: Profile, effort: float) -> None:
        self._rows, self._profile, self._effort = rows, profile, effort
        self._budget = effort * _WORK * min(1.0, _WORK_SHARED_BY / rows.exog.shape[1])
        self._too_many = len(rows) > _MOST_PATTERNS * max(effort, 1.0)
        self._tests: dict[bytes, ConditionalTest] = {}

    def tests(self, contrasts: FloatArray) -> list[ConditionalTest]:
        """For each contrast by itself."""
        keys = [(row + 0.0).tobytes() for row in contrasts]
        new = {k: row for k, row in zip(keys, contrasts, strict=True) if k not in self._tests}
        with serial_blas, progress(len(new), "Conditioning" if new else "") as advance:
            for key, row in new.items():
                self._tests[key] = self._test(row)
                advance(1)
        return [self._tests[key] for key in keys]

    def joint_pvalue(self, contrasts: FloatArray, draws: Draws, m: int) -> float | None:
        """That all are zero, by the conditional distribution of their score, if that can be had."""
        if self._too_many:
            return None
        with serial_blas:
            null = NullModel(self._rows, self._profile, contrasts)
            if not len(null.lattice.rows):
                return None
            if (found := self._counted_sums(null)) is None:
                return self._drawn_pvalue(null, draws, m)
        shifts, chances, unresolved = found
        centered = shifts - (mean := chances @ shifts)
        if not null.keeps_enough(covariance := centered.T * chances @ centered):
            return None
        whitener = _whitener(covariance)
        scores, observed = (np.square(v @ whitener).sum(axis=-1) for v in (centered, mean))
        return min(float(chances[scores >= observed * (1 - 1e-7) - 1e-9].sum() + unresolved), 1.0)

    def _counted_sums(self, null: NullModel) -> tuple[FloatArray, FloatArray, float] | None:
        """The tested sums less the observed ones, their probabilities, and a bound on the rest."""
        grids = [grid for column in null.tested.T if (grid := null.grid(column))]
        if len(grids) < null.tested.shape[1]:
            return None
        lattice, places, signs = null.with_tested(np.column_stack([whole for whole, _ in grids]))
        plan = cheapest(lattice, null.counts(lattice))
        if plan.work > self._effort * _WORK * _FREE_TOTAL_FACTOR:
            return None
        joint = plan.joint()
        if not joint.is_accurate:
            return None
        shifts = (joint.shifts * signs)[:, np.argsort(places)] * [step for _, step in grids]
        total = (chances := joint.probabilities[joint.resolved]).sum()
        return shifts[joint.resolved], chances / total, 2 * joint.errors.sum() / total

    def _drawn_pvalue(self, null: NullModel, draws: Draws, m: int) -> float | None:
        """The rank of the score among m - 1 draws, if only the totals of strata are given."""
        lattice, rows = null.lattice, null.lattice.rows
        if isinstance(rows, PoissonPatterns):
            return None
        cells = max(m * rows.trials.sum(), (rows.sizes * (rows.totals + 1.0)).max())
        if lattice.given or not lattice.fixed.all() or cells > _MOST_DRAWN * max(self._effort, 1):
            return None
        weights = null.counts(lattice).variances + 1e-12
        tested = rows.centered(null.tested[lattice.origins], weights)
        if not null.keeps_enough(tested.T * weights @ tested):
            return None
        uniforms = draws.uniforms(_FIRST_STREAM, _FIRST_STREAM + m - 1, int(rows.trials.sum()))
        labels = draw_given_totals(rows, np.zeros(0), np.ascontiguousarray(uniforms.T))
        sums = np.vstack([rows.events @ tested, labels.T @ np.repeat(tested, rows.trials, axis=0)])
        sums -= sums.mean(axis=0)
        scores = np.square(sums @ _whitener(sums.T @ sums)).sum(axis=1)
        return float(m + 1 - rank_rows(scores[None], np.zeros(m, dtype=np.uint8), 1e-12)[0]) / m

    def _test(self, contrast: FloatArray) -> ConditionalTest:
        if self._too_many:
            return ConditionalTest(None, TOO_SLOW)
        null = NullModel(self._rows, self._profile, contrast[None])
        if not len(null.lattice.rows):
            return _judged(null, ConditionalDistribution(np.zeros(1), np.zeros(1)), 1.0, 0.0)
        if not (coded := null.statistic()):
            return ConditionalTest(None, TOO_FINE)
        whole, step, slack = coded
        lattice, _, (sign,) = null.with_tested(whole[:, None])
        counts = null.counts(lattice)
        budget = self._budget * (1 if lattice.fixed.all() else _FREE_TOTAL_FACTOR)
        if (plan := cheapest(lattice, counts)).work > budget:
            return ConditionalTest(None, TOO_SLOW)
        joint = plan.joint()
        if not joint.is_accurate:
            return ConditionalTest(None, UNLIKELY)
        log_total = np.log(joint.probabilities[joint.resolved].sum()) + joint.log_scale
        at_zero = _log_counts(joint, lattice, counts, 0.0)
        logs = np.log(joint.probabilities[joint.resolved])
        law = ConditionalDistribution.of(joint.shifts[joint.resolved, 0], logs, sign * step)
        test = _judged(null, law, step, log_total + counts.entropy)
        tilts, mean = [at_zero], np.average(law.values, weights=np.exp(law.log_counts))
        # Within a standard deviation of the mean, a second tilt adds only to the fifth digit.
        if not plan.is_complete and (plan.work < budget / 4 or mean**2 > law.variance):
            tilts += self._near_the_estimate(null, lattice, contrast, sign * step)
        return replace(test, distribution=ConditionalDistribution.merged(tilts, sign * step, slack))

    def _near_the_estimate(
        self, null: NullModel, lattice: Lattice, contrast: FloatArray, step: float
    ) -> list[tuple[IntArray, FloatArray, FloatArray]]:
        """The same distribution, tilted so that it is accurate near the observed sum too."""
        start, slope = null.counts(lattice), float(contrast @ self._profile.center)
        # The tilt must use the column as it was rounded.
        rounding = lattice.rows.exog[:, -1] * step - null.tested[lattice.origins, 0]
        rounding = null.unexplained(lattice, rounding)
        change = (
            self._profile.center_predictor[lattice.origins] + slope * rounding - start.predictor
        )
        for share in (1.0, 0.75, 0.5, 0.25):
            counts = replace(start, predictor=start.predictor + share * change)
            plan = cheapest(lattice, counts)
            if plan.work <= _SECOND_TILT_FACTOR * self._budget:
                return [_log_counts(plan.joint(), lattice, counts, share * slope * step)]
        return []


class NullModel:
    """The model with some contrasts at zero, which knows the events through the other sums."""

    def __init__(self, rows: Patterns, profile: Profile, contrasts: FloatArray) -> None:
        self.tested, self._others = split(rows.exog, contrasts)
        self.predictor, self.information = profile.null_fit(contrasts)
        self.marks = np.tanh(self.predictor / 4) + 1 + profile.leverages
        self.lattice = lattice_of(rows, self._others, self.marks)
        # Whether anything is given beyond the margins of a table.
        self.adjusted = bool(rows.spans(self._others).any())

    def counts(self, lattice: Lattice) -> Counts:
        return counts_of(lattice.rows, self.predictor[lattice.origins])

    def keeps_enough(self, covariance: FloatArray) -> bool:
        """Whether the tested sums, with this covariance, still hold enough of the information."""
        whitener = _whitener(self.information)
        kept = np.trace(whitener.T @ covariance @ whitener)
        return not self.adjusted or bool(kept >= _LEAST_KEPT * whitener.shape[1])

    def grid(self, column: FloatArray) -> tuple[IntArray, float] | None:
        """A tested column on the rows of the lattice, in whole steps; and the step."""
        lattice = self.lattice
        found = grid_of(
            column[lattice.origins], self._others[lattice.origins], bool(lattice.fixed.all())
        )
        if found is None:
            return None
        whole = lattice.lowered(found[0][:, None])[:, 0]
        common = max(int(np.gcd.reduce(whole)), 1)
        return whole // common, found[1] * common

    def with_tested(self, columns: IntArray) -> tuple[Lattice, IntArray, IntArray]:
        """The lattice with these tested columns; their places among them; and their signs."""
        columns, places, signs = self.lattice.oriented(columns, self.marks)
        return self.lattice.with_columns(self.lattice.rows.exog, columns).sorted(), places, signs

    def unexplained(self, lattice: Lattice, values: FloatArray) -> FloatArray:
        """Less the combination of given columns and strata that fits them best."""
        columns = np.c_[lattice.rows.exog[:, : lattice.given], values]
        centered = lattice.centered(columns, lattice.rows.trials)
        given, rest = centered[:, :-1], centered[:, -1]
        return rest - given @ np.linalg.lstsq(given, rest, rcond=None)[0]

    def statistic(self) -> tuple[IntArray, float, float] | None:
        """The tested column in whole steps, the step, and a bound on what rounding does to T."""
        lattice, rows = self.lattice, self.lattice.rows
        few, fixed = rows.draws <= _FEW_TRIALS, bool(lattice.fixed.all())
        centered = lattice.centered(self.tested[lattice.origins], rows.trials)[:, 0]
        step = rows.reach(centered, fixed) / (_MOST_STEPS_IF_FEW if few else _MOST_STEPS) or 1.0
        exact = self.grid(self.tested[:, 0])
        if exact and (exact[1] >= step or not exact[0].any()):
            return *exact, 0.0
        if step == np.inf:
            return exact and (*exact, 0.0)
        if not few:
            deviation = np.sqrt(max(self.information[0, 0], 0.0))
            step = max(step, _USUAL_SLACK * deviation / rows.rounding_steps)
        whole = np.rint(centered / step)
        slack = rows.reach(centered - whole * step, fixed)
        if few or slack**2 <= _MOST_SLACK**2 * self.information[0, 0]:
            return whole.astype(np.int64), step, slack + 1e-9 * step
        return exact and (*exact, 0.0)


def _log_counts(
    joint: Joint, lattice: Lattice, counts: Counts, slope: float
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Without the tilt: the shifts, the log weight of the outcomes at each, and of its error."""
    shifts, (_, chances, errors, scale) = joint.shifts[:, 0], joint
    if not (shifts == 0).any():
        shifts, chances, errors = np.r_[shifts, 0], np.r_[chances, 0], np.r_[errors, errors.max()]
    untilt = scale - counts.log_likelihood(lattice.rows.events) - slope * shifts
    with np.errstate(divide="ignore"):
        return shifts, np.log(chances.clip(0)) + untilt, np.log(errors) + untilt


def _judged(
    null: NullModel, law: ConditionalDistribution, step: float, log_outcomes: float
) -> ConditionalTest:
    """Whether enough is kept. ``log_outcomes`` counts the outcomes with the given sums."""
    # The information of a null fit that is itself separated is zero but for rounding.
    separated = np.abs(null.predictor).max() > 10
    information = max(null.information[0, 0] - separated * 1e-6 * step**2, 0.0)
    kept = min(law.variance / information, 1.0) if information else 1.0
    # A few scattered values can have a large variance, and still reject nothing.
    sparse = len(law.values) < min(20.0, 1.5 * np.sqrt(information) / step)
    # So can a handful of outcomes, whose variance at zero overstates what they say elsewhere.
    fine = any(len(np.unique(column)) > _COARSE for column in null.lattice.rows.exog.T)
    discount = 1 + fine * _HANDFUL * np.exp(-log_outcomes)
    poor = kept / discount < _LEAST_KEPT or (sparse and null.adjusted)
    return ConditionalTest(law, COLLAPSES if poor else "", kept)


def split(exog: FloatArray, contrasts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The same model in other columns: those whose coefficients are the contrasts, and the rest."""
    pivots = linalg.qr(contrasts, mode="r", pivoting=True)[1][: len(contrasts)]
    tested = exog[:, pivots] @ np.linalg.inv(contrasts[:, pivots])
    rest = np.setdiff1d(np.arange(exog.shape[1]), pivots)
    return tested, exog[:, rest] - tested @ contrasts[:, rest]


def _whitener(covariance: FloatArray) -> FloatArray:
    """Columns that give uncorrelated sums of unit variance, in the directions that have any."""
    sizes = np.sqrt(np.maximum(covariance.diagonal(), 1e-9 * np.trace(covariance)) + 1e-300)
    values, vectors = np.linalg.eigh(covariance / sizes / sizes[:, None])
    return (vectors / sizes[:, None])[:, values > 1e-6] / np.sqrt(values[values > 1e-6])
