"""Results with labelled estimates, and the questions that their `Bounds` can answer."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._base.model import Model
from dfconf._base.results import Results
from dfconf._base.schemas import SETTINGS
from dfconf._checks import check_choice, listing
from dfconf._formula import Hypothesis, Theta
from dfconf._formula.hypotheses import describe, restrictions
from dfconf._formula.labels import candidate_rows, position_of
from dfconf._guarantee import Guarantee, Kind, weakest
from dfconf._inference.bounds import Bounds
from dfconf._inference.hypothesis import HypothesisTest
from dfconf._inference.kinds import KINDS, SPELLINGS
from dfconf._inference.outcomes import Outcome, Outcomes
from dfconf._inference.terms import type_two
from dfconf._numerics.least_squares import whitener_of
from dfconf._report import Axes, Summary, Table, facts_table, interval_table, percent, plots
from dfconf._storage import PLAIN
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankSettings

Terms = str | Sequence[str] | None
_SIDES = {"two-sided": 0, "lower": -1, "upper": 1}
_ALTERNATIVES = {"two-sided": 0, "greater": -1, "less": 1}


class ParameterResults(Results):
    """Intervals, p-values, tests, a table and a plot, from the `Bounds` that a family supplies.

    Each frame says what it guarantees in ``attrs["guarantee"]``, and for each row in
    ``attrs["kinds"]``.
    """

    _saved: ClassVar = {"settings": SETTINGS, "estimate": PLAIN}

    def __init__(
        self,
        model: Model[Any],
        settings: RankSettings,
        estimate: FloatArray,
        names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(model)
        self._settings, self._estimate = settings, estimate
        self._names = tuple(self._design.names if names is None else names)

    @property
    @abstractmethod
    def _assumption(self) -> Guarantee:
        """The strongest kind that the method can claim, and its assumption."""

    @property
    def _premise(self) -> Guarantee:
        """The same with its doubts. Every claim follows from it."""
        return replace(self._assumption, doubts=self.doubts)

    @property
    def params(self) -> pd.Series:
        """The point estimate."""
        return pd.Series(self._estimate, index=list(self._names), copy=True)

    @property
    def m(self) -> int:
        """The number of data sets that are ranked: the observed one and m - 1 perturbed ones."""
        return self._settings.level.m

    @property
    def q(self) -> int:
        """The number of ranks that reject."""
        return self._settings.level.q

    @property
    def level(self) -> float:
        """The confidence level, ``1 - q/m``."""
        return self._settings.level.confidence

    @property
    def seed(self) -> int:
        """``fit(rng=seed)`` repeats this fit."""
        return self._settings.draws.seed

    def as_truth(self, params: Theta | None = None) -> FloatArray:
        """What a coverage study takes as true: these parameters, or else the estimate."""
        rows, single = candidate_rows(self._estimate if params is None else params, self._names)
        if not single:
            raise InputError("params must be a single parameter vector.")
        return rows[0]

    @property
    @abstractmethod
    def _bounds(self) -> dict[str, Bounds]:
        """By the ``kind`` that users ask for. The first is the default."""

    @property
    def guarantee(self) -> Guarantee:
        """What `conf_int` promises by default."""
        return self._claim(self._bounds_of(None), self._identity, self.level)

    @property
    def pvalues(self) -> pd.Series:
        """The p-values that each parameter is zero, by the method of `conf_int`."""
        bounds, rows = self._bounds_of(None), self._identity
        values = bounds.pvalues(rows, np.zeros(len(rows)), self.m)
        return self._labelled(pd.Series(values, index=list(self._names)), bounds, rows, None)

    def conf_int(
        self,
        alpha: float | None = None,
        kind: str | None = None,
        *,
        side: Literal["two-sided", "lower", "upper"] = "two-sided",
        terms: Terms = None,
    ) -> pd.DataFrame:
        """An interval for each parameter. An end is infinite if the data cannot bound it.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.
        kind : str, optional
            One of the columns of `compare`; by default the first. Linear models guarantee
            ``"marginal"`` for one coefficient at a time, ``"simultaneous"`` for all at once, and
            ``"ellipsoid"``. ``"search"`` is the range over the members of an exact region that a
            search found, so it may be too short. ``"asymptotic"`` (Student's or Wald's),
            ``"hc3"``, ``"cluster"`` and ``"lr"`` are the usual approximations.
        side : {"two-sided", "lower", "upper"}
            The end that is bounded. The other is then infinite.
        terms : str or list of str, optional
            Only these terms or coefficients. Simultaneous intervals hold for all of them at once.

        Returns
        -------
        DataFrame
            With the lower ends in column 0, and the upper in column 1.
        """
        rows, sign = self._positions(terms), _SIDES[check_choice("side", side, _SIDES)]
        return self._frame(self._identity[rows], [self._names[j] for j in rows], kind, alpha, sign)

    def adjusted_pvalues(self, terms: Terms = None) -> pd.Series:
        """P-values that hold for a whole family of coefficients at once, by Holm's (1979) method.

        Parameters
        ----------
        terms : str or list of str, optional
            The terms or coefficients in the family; by default all.

        Returns
        -------
        Series
            Rejecting those at most α makes any false rejection with probability at most α.
        """
        bounds, places = self._bounds_of(None), self._positions(terms)
        rows = self._identity[places]
        own = bounds.pvalues(rows, np.zeros(len(rows)), self.m)
        order, adjusted = np.argsort(own, kind="stable"), np.empty(len(own))
        adjusted[order] = np.maximum.accumulate(own[order] * np.arange(len(own), 0, -1))
        series = pd.Series(np.minimum(adjusted, 1.0), index=[self._names[j] for j in places])
        return self._labelled(series, bounds, rows, None)

    def compare(self, alpha: float | None = None) -> pd.DataFrame:
        """The intervals of every kind, side by side.

        Returns
        -------
        DataFrame
            A row for each parameter.
        """
        frames = {kind: self.conf_int(alpha, kind) for kind in self._bounds}
        table = pd.concat(frames, axis=1).rename(columns={0: "lower", 1: "upper"})
        table.attrs = {"guarantee": {kind: f.attrs["guarantee"] for kind, f in frames.items()}}
        return table

    def test(
        self,
        hypothesis: Hypothesis,
        values: ArrayLike | None = None,
        *,
        alternative: Literal["two-sided", "greater", "less"] = "two-sided",
    ) -> HypothesisTest:
        """Test linear restrictions. Where they fix every parameter, an exact region answers.

        Parameters
        ----------
        hypothesis : str, dict, or (R, b)
            Such as ``"x1 = x2, x3 = 0"``, ``{"x3": 0}``, or arrays with ``R @ params = b``.
        values : array, optional
            b, if ``hypothesis`` is R alone.
        alternative : {"two-sided", "greater", "less"}
            For one restriction: whether its left side exceeds its right, or falls short of it.

        Returns
        -------
        HypothesisTest
        """
        given = hypothesis if values is None else (hypothesis, values)
        matrix, targets = restrictions(given, self._names)
        labels = [describe(row, self._names) for row in matrix]
        side = _ALTERNATIVES[check_choice("alternative", alternative, _ALTERNATIVES)]
        if not side:
            pvalue, promise = self._joint_test(matrix, targets)
        elif len(matrix) == 1:
            bounds = self._bounds_of(None)
            pvalue = float(bounds.sided_pvalues(matrix, targets, self.m, side)[0])
            (promise,) = bounds.promises(matrix)
        else:
            raise InputError(
                f"alternative={alternative!r} needs one restriction; got {len(matrix)}."
            )
        return HypothesisTest(
            pvalue=pvalue,
            estimate=pd.Series(matrix @ self._estimate, index=labels),
            values=pd.Series(targets, index=labels),
            guarantee=self._premise.implies(promise).kind,
            assumption=self._bounds_of(None).joint_premise(self._premise, matrix).assumption,
            _intervals=partial(
                self._frame, matrix, labels, None if side else self._kind_beside_tests, side=side
            ),
        )

    def test_terms(self) -> pd.DataFrame:
        """For each term of the formula, the p-value that it has no effect.

        A term that is part of an interaction gets the Type II test, which the coding of factors
        cannot change. Levels that are too rare to test are left out, and a column ``note`` says so.

        Returns
        -------
        DataFrame
            A row for each term.
        """
        return self._term_tests(self._terms())

    def _term_tests(self, names: Iterable[str]) -> pd.DataFrame:
        rows, kinds, premises = {}, {}, []
        bounds, level, terms = self._bounds_of(None), self._settings.level, self._terms()
        for term in names:
            matrix, note = type_two(self._design, terms, term, self._coefficient_root), ""
            if matrix is None:
                matrix, note = self._testable(term, self._identity[slice(*terms[term])])
            pvalue, promise = self._joint_test(matrix, np.zeros(len(matrix)))
            if not (pvalue <= level.alpha or note or bounds.can_reject(matrix, level)):
                note = "cannot reject: the data do not bound all of it"
            rows[term], kinds[term] = (
                (len(matrix), pvalue, note),
                self._premise.implies(promise).kind,
            )
            premises.append(bounds.joint_premise(self._premise, matrix))
        frame = pd.DataFrame.from_dict(rows, orient="index", columns=["df", "pvalue", "note"])
        frame = frame if frame.note.any() else frame.drop(columns="note")
        premise = premises[0]
        if len({own.assumes for own in premises}) > 1:
            other = next(own for own in premises if own.assumes != self._premise.assumes)
            named = listing(term for term, own in zip(rows, premises, strict=True) if own == other)
            assumes = f"{self._premise.assumes}; but for {named}, {other.assumes}"
            premise = replace(self._premise, assumes=assumes)
        claim = premise.implies(weakest(kinds.values()))
        frame.attrs = {"guarantee": str(claim), "kinds": kinds}
        return frame

    def summary(self, alpha: float | None = None) -> Summary:
        """The estimates with their intervals, and what these guarantee under which assumption."""
        level, bounds = self._level(alpha), self._bounds_of(None)
        table = self._coefficient_table(self._shown_kinds, level, self.pvalues.to_numpy())
        claim = self._claim(bounds, self._identity, level.confidence)
        return self._summary(level, [table], [f"The {bounds.kind.name} intervals are {claim}"])

    def plot_intervals(
        self,
        names: Sequence[str] | None = None,
        *,
        kinds: Sequence[str] | None = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest plot of the coefficients or terms in ``names``; by default of all.

        Returns
        -------
        Axes
        """
        rows, level = self._positions(names or None), self._level(alpha)
        series = {}
        for kind in [kinds] if isinstance(kinds, str) else kinds or self._shown_kinds:
            name, word, limits = self._column(kind, self._identity[rows], level)
            series[f"{name} ({word})"] = self._estimate[rows], limits
        ax = plots.axes(ax, "coefficient", "", f"{percent(level.confidence)} confidence intervals")
        plots.draw_forest(ax, [self._names[j] for j in rows], series)
        plots.legend(ax, **plots.BELOW)
        return ax

    def covers(self, truth: FloatArray, kinds: Sequence[str] | None = None) -> Outcomes:
        """For a coverage study: whether each interval and region holds the ``truth``."""
        quick = [kind for kind, bounds in self._bounds.items() if bounds.kind != KINDS["search"]]
        return self._interval_outcomes(truth, quick if kinds is None else kinds)

    def _interval_outcomes(self, truth: FloatArray, kinds: Sequence[str]) -> Outcomes:
        found: Outcomes = {}
        for kind in kinds:
            bounds = self._bounds_of(kind)
            limits = bounds.intervals(self._identity, self._settings.level)
            for j, promise in enumerate(bounds.promises(self._identity)):
                claim = self._assumption.implies(promise).kind
                found[self._names[j], kind] = Outcome.of(
                    bounds.kind.name, claim, limits[j], truth[j]
                )
        return found

    @property
    def _identity(self) -> FloatArray:
        return np.eye(len(self._names))

    @property
    def _shown_kinds(self) -> Sequence[str]:
        return list(self._bounds)

    @property
    def _kind_beside_tests(self) -> str | None:
        return None

    def _terms(self) -> dict[str, tuple[int, int]]:
        if self._names == self._design.names:
            return self._design.terms
        return {name: (j, j + 1) for j, name in enumerate(self._names)}

    def _positions(self, terms: Terms) -> list[int]:
        """The coefficients of these terms, or with these names."""
        if terms is None:
            return list(range(len(self._names)))
        spans = {"".join(term.split()): span for term, span in self._terms().items()}
        found: list[int] = []
        for name in [terms] if isinstance(terms, str) else terms:
            span = spans.get("".join(str(name).split()))
            found += range(*span) if span else [position_of(name, self._names)]
        if not found:
            raise InputError("terms is empty. Name at least one term or coefficient.")
        return list(dict.fromkeys(found))

    def _coefficient_root(self) -> FloatArray | None:
        """A square root of the estimate's covariance matrix as the design alone would have it."""
        design = self._design
        return whitener_of(design.exog)[0] if self._names == design.names else None

    def _testable(self, term: str, rows: FloatArray) -> tuple[FloatArray, str]:
        """The restrictions on a term's coefficients that can be tested, and a note on the rest."""
        return rows, ""

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        bounds = self._bounds_of(None)
        return bounds.joint_pvalue(matrix, targets, self.m), weakest(bounds.promises(matrix))

    def _bounds_of(self, kind: str | None) -> Bounds:
        kind = next(iter(self._bounds)) if kind is None else SPELLINGS.get(str(kind), kind)
        return self._bounds[check_choice("kind", kind, self._bounds)]

    def _claim(self, bounds: Bounds, contrasts: FloatArray, level: float | None) -> Guarantee:
        promise = weakest(bounds.promises(contrasts) or [bounds.kind.promise])
        kind = bounds.kind
        if level:
            kind = bounds.kind_for(contrasts, Level(self.m, round(self.m * (1 - level))))
        return kind._replace(promise=promise).claim(bounds.premise(self._premise, contrasts), level)

    def _labelled(
        self, table: pd.DataFrame, bounds: Bounds, contrasts: FloatArray, level: float | None
    ) -> pd.DataFrame:
        promises = bounds.promises(contrasts)
        words = {p: bounds.kind._replace(promise=p).claim(self._premise, None) for p in {*promises}}
        table.attrs["guarantee"] = str(self._claim(bounds, contrasts, level))
        table.attrs["kinds"] = {
            k: words[p].kind for k, p in zip(table.index, promises, strict=True)
        }
        return table

    def _frame(
        self,
        contrasts: FloatArray,
        labels: Sequence[str],
        kind: str | None,
        alpha: float | None,
        side: int = 0,
    ) -> pd.DataFrame:
        """Intervals as statsmodels lays them out."""
        bounds, level = self._bounds_of(kind), self._level(alpha)
        ends = np.tile([-np.inf, np.inf], (len(contrasts), 1))
        if side:
            ends[:, (side + 1) // 2] = bounds.limits(contrasts, level, side)
        else:
            ends[:] = bounds.intervals(contrasts, level)
        frame = pd.DataFrame(ends, index=list(labels))
        return self._labelled(frame, bounds, contrasts, level.confidence)

    def _column(self, kind: str, rows: FloatArray, level: Level) -> tuple[str, str, FloatArray]:
        """The name of some intervals, their kind of guarantee, and their ends."""
        bounds = self._bounds_of(kind)
        claim = self._claim(bounds, rows, None)
        return bounds.kind.name_under(claim), claim.kind, bounds.intervals(rows, level)

    def _coefficient_table(
        self, kinds: Sequence[str], level: Level, pvalues: FloatArray | None = None
    ) -> Table:
        columns = [self._column(kind, self._identity, level) for kind in kinds]
        name, word, ends = columns[0]
        columns[0] = f"{name} {percent(level.confidence)}", word, ends
        return interval_table(self._names, self._estimate, columns, pvalues)

    def _level(self, alpha: float | None) -> Level:
        return self._settings.level.at(alpha)

    def _title(self) -> str:
        return f"{self._model_class.__name__} Results"

    def _facts(self) -> dict[str, object]:
        """The family's own lines in the head of the summary."""
        return {}

    def _notes(self) -> list[str]:
        """The family's own notes."""
        return []

    def _level_facts(self, level: Level) -> dict[str, object]:
        return self._settings.facts(level)

    def _summary(self, level: Level, tables: list[Table], notes: list[str]) -> Summary:
        left, right = self._data_facts(), self._level_facts(level)
        for label, fact in self._facts().items():
            (left if len(left) <= len(right) else right)[label] = fact
        notes = [*map(str, self.doubts), *notes, *self._notes()]
        return Summary(self._title(), [facts_table(left, right), *tables], notes)
