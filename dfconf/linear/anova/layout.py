"""Which rows change places in each test of an analysis of variance. The design alone decides."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from dfconf._caching import cached_property
from dfconf._inference.sps.permutations import PermutationTest, PermutedRows, block_factors
from dfconf._inference.sps.permutations.shuffling import span_of
from dfconf._inference.sps.units import canonical_order
from dfconf._inference.terms import factors_of
from dfconf._numerics.rows import Rows
from dfconf._typing import FloatArray, IntArray
from dfconf.linear.anova.welch import Welch, WidenedTest
from dfconf.linear.sign_flips import SignFlipFit

# With so many, a p-value near 0.05 has a standard deviation of 0.003 to 0.004 over seeds.
_PERMUTATIONS, _MOST_PERMUTATIONS, _USUAL_M = 6000, 60_000, 1000
# A family of contrasts gets more only up to this many permutations × (rows + 10 columns²).
_MOST_WORK = 3e7
_LEAST_KEPT = 0.5
WITHIN, BETWEEN = "within groups", "between groups"


class Hypothesis(NamedTuple):
    """Orthonormal contrasts: those of a term, and of the interactions that contain it."""

    tested: FloatArray
    absent: FloatArray


@dataclass(frozen=True, eq=False)
class Layout:
    """The permutations for each of a ``family`` of contrasts that share the error probability.

    Directions are rows in the coordinates of ``fit.solution.sums``, and values are offsets from the
    estimate along them.
    """

    fit: SignFlipFit
    rows: Rows
    family: int = 1

    def hypotheses(self) -> Iterator[tuple[str, Hypothesis]]:
        """Type II: what each term adds to all the terms that do not contain it."""
        design, factors = self.fit.panel.design, factors_of(self.fit.panel.design)
        weighted = design.exog if design.weights is None else design.exog * design.weights[:, None]
        columns = self.fit.solution.sums.inverse_root.T @ (self.rows.exog.T @ weighted)
        columns /= np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
        spans = {term: columns[:, slice(*span)] for term, span in design.terms.items()}
        for term, own in spans.items():
            if design.terms[term][0] == design.intercept:
                continue
            others = [
                spans[t]
                for t in spans
                if t != term and not factors.get(term, {term}) < factors.get(t, set())
            ]
            lower = span_of(np.hstack([own[:, :0], *others]))
            tested = span_of(own - lower @ (lower.T @ own))
            known = np.hstack([lower, tested])
            yield term, Hypothesis(tested.T, np.linalg.svd(known)[0][:, known.shape[1] :].T)

    def test(self, directions: FloatArray) -> PermutationTest | WidenedTest | None:
        """None if groups leave no rows that may change places."""
        if (place := self.place(directions)) is None:
            return None
        test = self._strata[place].test(directions, self._alpha)[0]
        return self._widened(test, directions, place)

    def term_test(self, hypothesis: Hypothesis) -> PermutationTest | WidenedTest | None:
        """Leaving out the interactions that contain a term often makes its test exact."""
        tested, absent = hypothesis
        if len(absent) and (place := self.place(tested)) is not None:
            rows = self._in(place, self._all.without(absent, absent @ self.estimate))
            if (test := rows.stratified(tested, self._alpha)) and test.bounded:
                return self._widened(test, tested, place)
            if (whole := self.test(tested)) and whole.bounded:
                return whole
            return self._widened(rows.test(tested, self._alpha)[0], tested, place)
        return self.test(tested)

    def projections(self, directions: FloatArray) -> list[WidenedTest] | None:
        """For the whole family of unit contrasts at once, if one exact region bounds it."""
        if (place := self.place(span_of(directions.T).T)) is None:
            return None
        tests = self._strata[place].projections(directions, self.fit.settings.level.alpha)
        if tests is None:
            return None
        return [
            WidenedTest(test, self._welch(direction[None]), self.family)
            for test, direction in zip(tests, directions, strict=True)
        ]

    def f_test(self, directions: FloatArray) -> tuple[float, float]:
        """F and its p-value, on the error of the stratum in which the contrasts lie; or NaN."""
        if (place := self._stratum(directions)) is None:
            return np.nan, np.nan
        statistic, df = self._strata[place].f_statistic(directions, -directions @ self.estimate)
        return statistic, float(fdtrc(len(directions), df, statistic))

    def place(self, directions: FloatArray) -> str | None:
        """`WITHIN` or `BETWEEN`, "" without groups, and None if no permutation is valid."""
        place, groups = self._stratum(directions), self._groups
        if groups is None:
            return place
        uneven = place == BETWEEN and np.ptp(np.bincount(groups)) > 0
        return None if uneven or self.rows.weights is not None else place

    def shifts_level(self, directions: FloatArray) -> bool:
        """Whether adding a constant to the response moves them, which no permutation can detect."""
        weights = self.rows.weights
        constant = np.ones(self.rows.n) if weights is None else np.sqrt(weights[self._order])
        along = (constant / np.linalg.norm(constant)) @ self._all.whitened[:, :-1]
        return bool(along @ along > 1 - 1e-9 and np.abs(directions @ along).max() > 1e-7)

    @cached_property
    def estimate(self) -> FloatArray:
        return self.fit.solution.sums.root @ self.fit.estimate

    @cached_property
    def count(self) -> int:
        """The number of permutations."""
        if (m := self.fit.settings.m) < _USUAL_M:
            return m * self.family
        affordable = _MOST_WORK // (self.rows.n + 10 * len(self.estimate) ** 2)
        wanted = min(_PERMUTATIONS * self.family, _MOST_PERMUTATIONS, int(affordable))
        return max(m, wanted, _PERMUTATIONS, 200 * self.family)

    @property
    def _alpha(self) -> float:
        return self.fit.settings.level.alpha / self.family

    @cached_property
    def _order(self) -> IntArray:
        return canonical_order(self.rows, self.fit.solution.sums.whitener[:, :-1])[0]

    @cached_property
    def _groups(self) -> IntArray | None:
        return None if self.rows.clusters is None else self.rows.clusters[self._order]

    @cached_property
    def _all(self) -> PermutedRows:
        fit, sums = self.fit, self.fit.solution.sums
        return PermutedRows(
            self.rows.weighted(self._order) @ sums.whitener,
            np.eye(len(self.estimate)),
            self.count,
            fit.tests.draws,
            sums.condition,
            fit.settings.workers,
            block_factors(fit.panel.design.exog[self._order], fit.panel.design.terms.values()),
        )

    @cached_property
    def _strata(self) -> dict[str, PermutedRows]:
        places = [""] if self._groups is None else [WITHIN, BETWEEN]
        return {place: self._in(place, self._all) for place in places}

    def _in(self, place: str, rows: PermutedRows) -> PermutedRows:
        if self._groups is None:
            return rows
        return rows.within(self._groups) if place == WITHIN else rows.between(self._groups)

    def _stratum(self, directions: FloatArray) -> str | None:
        return next((p for p, r in self._strata.items() if r.kept(directions) > _LEAST_KEPT), None)

    def _widened(
        self, test: PermutationTest, directions: FloatArray, place: str
    ) -> PermutationTest | WidenedTest:
        """Studentising allows for unequal variances, but not for correlations in a group."""
        if test.is_studentised and place != WITHIN:
            return test
        return WidenedTest(test, self._welch(directions))

    def _welch(self, directions: FloatArray) -> Welch:
        units = np.arange(self.rows.n) if self._groups is None else self._groups
        return Welch.of(self._all.whitened, directions, units)
