"""The table of terms, and the effects, of an analysis of variance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._checks import listing
from dfconf._guarantee import Doubt, Guarantee, Kind
from dfconf._inference.bounds import Bounds
from dfconf._inference.checks.calls import Call
from dfconf._inference.checks.linear import LinearChecks
from dfconf._inference.marginal.contrasts import NOT_ESTIMABLE
from dfconf._inference.regions.least_squares import linear_premise
from dfconf._inference.sps import Test
from dfconf._numerics.rows import RowSource
from dfconf._report import Summary, Table, number, pvalue
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray
from dfconf.linear.anova.bounds import AnovaBounds
from dfconf.linear.anova.layout import Hypothesis, Layout
from dfconf.linear.bounds import Simultaneous
from dfconf.linear.fits import Fit, IntervalMethod, MarginalFit
from dfconf.linear.ols import OLSResults
from dfconf.linear.options import LinearOptions

_IN_GROUPS = "exchangeable within each group, and alike and independent across groups of one size"
_MARGINALITY = "and a main effect is tested on the hypothesis that its interactions are absent too"
_STILL_NEAR = "The tests allow for that approximately."
# A covariate with no more values than this may have been meant as a factor.
_FEW_VALUES = 6


class _TermTest(NamedTuple):
    df: int
    statistic: float
    f_pvalue: float
    pvalue: float
    method: str
    test: Test | None
    note: str


class AnovaResults(OLSResults):
    """A table of terms, with `means`, `pairwise` and all else that `OLSResults` has.

    Permutations cannot bound a level that all rows share. So the intercept has no interval, and
    `means` takes its intervals from sign flips, which assume symmetric errors.

    References
    ----------
    Pitman (1937); Janssen (1997); Brunner, Dette and Munk (1997); Guan (2024).

    Examples
    --------
    >>> import dfconf as dc
    >>> y = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 15, 18, 19, 17, 12]
    >>> dc.anova("y ~ g", {"y": y, "g": sorted("abc" * 5)}).fit().anova().columns.tolist()
    ['df', 'pvalue', 'F', 'F_pvalue']
    """

    saved_kind = "linear/anova"
    _fit: MarginalFit

    def anova(self) -> pd.DataFrame:
        """The Type II test of each term: after all the others that do not contain it.

        The hypothesis is that the term and the interactions that contain it are all absent. If only
        the term is, the test is approximate; `test_terms` is guaranteed then too, with less power.

        Returns
        -------
        DataFrame
            A row for each term, with ``df`` and ``pvalue``; and the classical ``F`` and
            ``F_pvalue``, which are approximate unless the errors are normal.
        """
        rows, bounds = self._table_rows, self._marginal
        table = pd.DataFrame(
            [(row.df, row.pvalue, row.statistic, row.f_pvalue, row.note) for row in rows.values()],
            list(rows),
            ["df", "pvalue", "F", "F_pvalue", "note"],
        )
        table = table if table.note.any() else table.drop(columns="note")
        kinds = {
            term: bounds.resting_on([row.test]).implies("guaranteed").kind
            for term, row in rows.items()
            if row.test
        }
        table.attrs = {"guarantee": str(self._table_claim), "kinds": kinds}
        return table

    def summary(
        self,
        alpha: float | None = None,
        kind: Literal["marginal", "simultaneous"] = "marginal",
        *,
        region: bool = False,
    ) -> Summary:
        """The table of terms beside the F tests, and then the coefficients.

        Parameters
        ----------
        alpha, kind, region
            As in `OLSResults.summary`.

        Returns
        -------
        Summary
        """
        whole, claim = super().summary(alpha, kind, region=region), self._table_claim
        head, *tables = whole.tables
        notes = [
            f"The tests of terms are {claim}",
            "Each term is tested after all those that do not contain it (Type II). The F tests "
            "need normal errors with equal variances, or large n.",
            *(f"{term}: {row.note}." for term, row in self._table_rows.items() if row.note),
            *self._numbers_note(),
        ]
        return Summary(
            whole.title, [head, self._term_table(claim), *tables], [*notes, *whole.notes]
        )

    def _checked(
        self, fit: Fit, options: LinearOptions, source: RowSource | None
    ) -> tuple[Fit, list[Doubt]]:
        return fit, _doubts(fit, symmetric=options.noise == "symmetric")

    @cached_property
    def _marginal(self) -> AnovaBounds:
        flips, options = self._fit.flips, self._options
        if (rows := flips.rows) is None:
            raise ValueError("permutations need the rows")
        if options.clusters:
            assumed = linear_premise(f"{_IN_GROUPS}, and may be skewed")
            exchangeable = replace(assumed, doubts=tuple(_doubts(self._fit, symmetric=False)))
            symmetric = self._premise
        else:
            flips = replace(flips, options=replace(options, noise="symmetric"))
            doubts = tuple(_doubts(self._fit, symmetric=True))
            exchangeable, symmetric = (
                self._premise,
                replace(flips.options.assumption, doubts=doubts),
            )
        layout = Layout(flips, rows)
        return AnovaBounds(flips, layout=layout, exchangeable=exchangeable, symmetric=symmetric)

    @cached_property
    def _bounds(self) -> dict[str, Bounds]:
        together = Simultaneous(self._marginal, self._fit.everywhere)
        return self._fit.bounds | {"marginal": self._marginal, "simultaneous": together}

    def _family_bounds(self, count: int) -> Bounds:
        bounds = self._marginal
        layout = replace(bounds.layout, family=count) if count > 1 else bounds.layout
        flips = self._for_family(bounds.fit, count)
        return replace(bounds, fit=flips, layout=layout, levels=True, _ranges={}, _tests={})

    def _methods(self, contrasts: FloatArray) -> Sequence[IntervalMethod]:
        return [IntervalMethod(test.name, test.errors) for test in self._marginal.tests(contrasts)]

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        premise = self._marginal.joint_premise(self._premise, matrix)
        found = self._marginal.joint_pvalue(matrix, targets, self.m)
        return found, premise.implies("guaranteed").kind

    @cached_property
    def _table_rows(self) -> dict[str, _TermTest]:
        with serial_blas:
            return {term: self._term_test(own) for term, own in self._marginal.layout.hypotheses()}

    def _term_test(self, hypothesis: Hypothesis) -> _TermTest:
        bounds, tested, sums = self._marginal, hypothesis.tested, self._fit.sums
        if not len(tested):
            note = f"{NOT_ESTIMABLE}: it is confounded with other terms"
            return _TermTest(0, np.nan, np.nan, np.nan, "", None, note)
        layout, level = bounds.layout, self._settings.level
        test: Test
        if permuted := layout.term_test(hypothesis):
            test, method = permuted, f"permutations {layout.place(tested)}".strip()
            found = permuted.pvalue(-tested @ layout.estimate, sums.rounding)
            can_reject = permuted.bounded
        else:
            test = bounds.joint_test(contrasts := tested @ sums.root)
            method = "sign flips of groups"
            found = bounds.joint_pvalue(contrasts, np.zeros(len(tested)), self.m)
            can_reject = bounds.can_reject(contrasts, level)
        statistic, f_pvalue = layout.f_test(tested)
        stuck = found > level.alpha and not can_reject
        note = "cannot reject: too few rows or groups carry information on it" if stuck else ""
        return _TermTest(len(tested), statistic, f_pvalue, found, method, test, note)

    @property
    def _table_claim(self) -> Guarantee:
        premise = self._marginal.resting_on([r.test for r in self._table_rows.values() if r.test])
        formula = self._design.encoder and self._design.encoder.formula
        if formula and max(map(len, formula.terms)) > 1:
            premise = replace(premise, assumes=f"{premise.assumes}; {_MARGINALITY}")
        return premise.implies("guaranteed")

    def _term_table(self, claim: Guarantee) -> Table:
        def cells(row: _TermTest) -> list[object]:
            if not row.test:
                return [0, "", "", "", NOT_ESTIMABLE]
            usual = (
                ["", ""]
                if np.isnan(row.statistic)
                else [number(row.statistic), pvalue(row.f_pvalue)]
            )
            return [row.df, pvalue(row.pvalue), *usual, row.method]

        return Table(
            [[term, *cells(row)] for term, row in self._table_rows.items()],
            ["", "df", "p-value", "F", "p-value", "method"],
            [
                [("", 2), ("Finite-sample", 1), ("F test", 2), ("", 1)],
                [("", 2), (f"({claim.kind})", 1), ("(approximate)", 2), ("", 1)],
            ],
        )

    def _numbers_note(self) -> list[str]:
        data, encoder = self._design.data, self._design.encoder
        plain = (
            [c for c in encoder.formula.factors if c not in encoder.coding.levels]
            if encoder
            else []
        )
        few = [name for name in plain if name in data and 2 < data[name].nunique() <= _FEW_VALUES]
        if not few:
            return []
        return [f"Fitted as a straight line: {listing(few)}. For a factor, write C({few[0]})."]

    def _title(self) -> str:
        return "Analysis of Variance, with Finite-Sample Tests"

    def _facts(self) -> dict[str, object]:
        return super()._facts() | {
            "Errors": "exchangeable",
            "Permutations": self._marginal.layout.count,
        }


def _doubts(fit: Fit, symmetric: bool) -> list[Doubt]:
    """The tests allow for unequal variances, so those cost only the guarantee."""
    panel, design = fit.panel, fit.panel.design
    call = Call.of("anova", design, panel.absorbed)
    checks = LinearChecks(design, panel, panel.clusters, call, symmetric, ordered=False)
    doubts, dependence = checks.of_residuals(
        design.endog - design.exog[:, panel.columns] @ fit.estimate
    )
    softened = [
        replace(doubt, label="approximate", warns=False, left=_STILL_NEAR, remedy=_remedy(call))
        if doubt.check == "spread"
        else doubt
        for doubt in doubts
    ]
    return [*softened, dependence.doubt] if dependence else softened


def _remedy(call: Call) -> str:
    return f"If the errors are symmetric, {call.changed('ols')} is guaranteed under any variances."
