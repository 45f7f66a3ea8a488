"""The results of a fit with instruments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from dfconf._base.marginal import SlopeResults
from dfconf._base.model import Model
from dfconf._base.results import residuals
from dfconf._base.schemas import ABSORBED, EFFECTS_SUMMARY, PRODUCTS, SETTINGS
from dfconf._caching import cached_property
from dfconf._checks import check_choice, listing
from dfconf._formula import NewData, as_frame
from dfconf._formula.labels import position_of
from dfconf._guarantee import Doubt, Guarantee, Kind
from dfconf._inference.bounds import Bonferroni, Bounds
from dfconf._inference.checks.linear import Findings
from dfconf._inference.kinds import IntervalKind
from dfconf._inference.marginal import LinearMean
from dfconf._inference.outcomes import JOINT, Outcome, Outcomes
from dfconf._inference.regions.least_squares_report import TOO_MANY_LEVELS, seed_note
from dfconf._inference.sets import describe_set
from dfconf._inference.sps import Piece
from dfconf._inference.sps.sums import explained_share
from dfconf._inference.timing import SERIAL_ASSUMPTION, USUAL_RUNS
from dfconf._numerics.rows import RowSource
from dfconf._report import Axes, Summary, Table, percent, plots, pvalue
from dfconf._storage import record
from dfconf._typing import FloatArray
from dfconf.causal.iv import report
from dfconf.causal.iv.asymptotic import AndersonRubin, TwoStageBounds
from dfconf.causal.iv.bounds import InstrumentSets, WidenedSets
from dfconf.causal.iv.checks import disagreement, structural_findings
from dfconf.causal.iv.overidentification import Overidentification
from dfconf.causal.iv.roles import Roles
from dfconf.causal.iv.two_stage import Sums, TwoStage
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankSettings
from dfconf.ranks.groups import CLUSTER_SYMMETRY

# A method's kind, its p-value of each value, and its confidence set.
Method = tuple[IntervalKind, Callable[[FloatArray], FloatArray], list[Piece]]
_SUMS = record(Sums, "n n_clusters triangle scatter", products=PRODUCTS)


class IVResults(SlopeResults):
    """Two-stage least squares, with confidence sets that hold however weak the instruments are.

    `conf_int` gives the hull of each `confidence_set`. Its other kinds
    are ``"simultaneous"``, and the 2SLS intervals ``"robust"`` and ``"asymptotic"``. Every
    `test` is guaranteed.

    References
    ----------
    Anderson and Rubin (1949): a test that holds however weak the instruments are.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> z, u = np.linspace(0, 5, 60), np.sin(np.arange(60) ** 2)
    >>> results = dc.iv("y ~ [x ~ z]", {"z": z, "x": z + u, "y": 2 * (z + u) + u}).fit()
    >>> results.test("x = 2").guarantee
    'guaranteed'
    """

    saved_kind = "causal/iv"
    _saved_options = record(
        Roles,
        "endogenous instruments formula unordered grouped weighted",
        absorbed=ABSORBED,
        summary=EFFECTS_SUMMARY,
    )
    # A fit in memory is repeated from its design. One on Dask keeps its sums, and any over runs.
    _saved: ClassVar = {"settings": SETTINGS, "sums": _SUMS, "runs": _SUMS}
    _options: Roles

    def __init__(
        self,
        model: Model[Roles],
        settings: RankSettings,
        sums: RowSource | Sums | None = None,
        runs: RowSource | Sums | None = None,
    ) -> None:
        self._panel = panel = model.options.panel(model.design)
        self._fit = fit = TwoStage(panel, model.options, settings, source=sums)
        names = [model.design.names[j] for j in fit.columns]
        super().__init__(model, settings, fit.estimate, names)
        self._endogenous, own = names[fit.controls :], InstrumentSets(fit)
        self._found, dependence = Findings([], None)
        if not isinstance(sums, Sums):
            excerpt = getattr(sums, "excerpt", None)
            self._found, dependence = structural_findings(fit, own, model.options, excerpt)
        timing, wider = panel.timing, []
        if dependence and timing is None:
            timing = dependence.timing
            self._found.append(dependence.repaired() if timing else dependence.doubt)
        if timing and (in_runs := getattr(sums, "in_runs", None)):
            timing, runs = None, in_runs(USUAL_RUNS)
        if runs:
            wider = [TwoStage(panel, model.options, settings, "halves", runs)]
        elif timing and not (panel.timing and fit.n_clusters):
            wider = [
                TwoStage(replace(panel, declared=codes), model.options, settings, method)
                for codes, method in timing.plans(fit.residuals(fit.rows))
            ]
        # The fit whose covariances allow for the dependence, for the comparisons.
        self._usual = wider[0] if wider and (timing is None or timing.times is None) else fit
        self._usual.timing = timing
        self._sums, self._runs = sums and fit.sums, runs and wider[0].sums
        usual = self._robust if fit.instruments > len(self._endogenous) else None
        self._sets = WidenedSets([own, *map(InstrumentSets, wider)], usual)

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._fit.n

    @property
    def first_stage(self) -> pd.DataFrame:
        """The instruments' strength for each endogenous regressor, beside the controls.

        The columns are ``partial_rsquared``, ``f``, ``robust_f`` and the latter's ``pvalue``.
        """
        frame = self._anderson_rubin.first_stage().set_axis(self._endogenous)
        frame.attrs["guarantee"] = str(self._anderson_rubin.kind.claim(self._premise, None))
        return frame

    @property
    def fixed_effects(self) -> dict[str, int]:
        """The number of levels of each absorbed effect."""
        return dict(self._panel.levels)

    @property
    def n_clusters(self) -> int | None:
        """The number of clusters, or None if each row stands alone."""
        return self._fit.n_clusters

    @property
    def rsquared(self) -> float:
        """One less the structural residuals' share of the variation. It can be negative."""
        total = self._panel.total_square if self._panel.levels else self._fit.total_square
        return explained_share(self._fit.residual_square, total, self._fit.magnitude)

    @property
    def fittedvalues(self) -> pd.Series:
        """The prediction for each row used."""
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`."""
        return residuals(self._design, self.predict())

    def overidentification(self) -> Overidentification:
        """Hansen's test that the instruments agree on the effect. It is approximate.

        Returns
        -------
        Overidentification
            With ``statistic``, ``df`` and ``pvalue``.
        """
        if not (df := self._fit.instruments - len(self._endogenous)):
            raise InputError("That test needs more instruments than endogenous regressors.")
        return Overidentification(self._usual.hansen(), df, self._robust.kind.needs)

    def confidence_set(
        self, name: str | None = None, alpha: float | None = None, kind: str = "marginal"
    ) -> list[tuple[float, float]]:
        """The values of a coefficient that the data do not reject, under `guarantee`.

        Parameters
        ----------
        name : str, optional
            By default the only endogenous regressor.
        alpha : float, optional
            The error probability; by default that of the fit.
        kind : {"marginal", "ar"}
            ``"ar"`` is the asymptotic Anderson-Rubin set for one endogenous regressor, with robust
            errors. It is approximate.

        Returns
        -------
        list of (lower, upper)
            The pieces in order. They may be unbounded.
        """
        row, level = self._row(name), self._level(alpha)
        if check_choice("kind", kind, ("marginal", "ar")) == "marginal":
            return self._sets.pieces(row, level)
        if not self._has_asymptotic_set(row):
            raise InputError('kind="ar" is for the only endogenous regressor of a model.')
        return self._asymptotic_set(level)

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The structural equation without its noise, for new rows or for those of the fit.

        Returns
        -------
        Series
            With a formula, new rows need no instruments.
        """
        design, columns, panel = self._design, self._fit.columns, self._panel
        if new is None:
            return pd.Series(
                design.observed - self._fit.residuals(self._fit.rows), index=design.index
            )
        if design.encoder is not None and design.frame is not None and design.nobs:
            terms = self._terms()
            codes = [c for t in design.encoder.formula.terms if ":".join(t) in terms for c in t]
            needed = {
                *design.encoder.columns_of([*codes, *design.encoder.formula.offsets]),
                *panel.absorbed.columns,
            }
            new = as_frame(new, "The new data").assign(
                **{n: design.frame[n].iloc[0] for n in design.predictors if n not in needed}
            )
        return panel.predict(new, columns, self._estimate)

    def summary(self, alpha: float | None = None) -> Summary:
        """The coefficients beside 2SLS's intervals, each method's set, and the first stage.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        Summary
        """
        level, rows = self._level(alpha), dict(zip(self._names, self._identity, strict=True))
        tables = [
            self._coefficient_table(self._shown_kinds, level, self.pvalues.to_numpy()),
            self._sets_table(level),
            report.first_stage_table(self.first_stage),
        ]
        claim = self._claim(self._sets, self._identity, level.confidence)
        sets = {name: self._sets.pieces(row, level) for name, row in rows.items()}
        endless = (name for name, pieces in sets.items() if np.isinf(pieces).any())
        few = [
            name
            for name in endless
            if not all(part.has_enough_units(rows[name], level) for part in self._sets.parts)
        ]
        usual, asymptotic, method = self._robust.kind, self._anderson_rubin.kind, report.METHOD
        if len(self._endogenous) > 1:
            method += " " + report.PROJECTED.format("single coefficients", "the others")
        elif self._fit.controls:
            method += " " + report.PROJECTED.format("the controls", self._endogenous[0])
        notes = [
            f"The {self._sets.kind.name_under(claim).lower()} sets are {claim}",
            method,
            *report.shapes(sets, few, self._endogenous, level, self._units),
            f"{usual.name} needs {usual.needs}. {asymptotic.name} needs {asymptotic.needs}.",
        ]
        if self._fit.instruments > len(self._endogenous):
            notes.append(str(self.overidentification()))
        notes += self._panel.notes()
        if self._panel.needs_blocks:
            tests = [self._sets.parts[0].method(self._identity[-1])]
            notes.append(seed_note(tests, self._fit.tests.products.units, TOO_MANY_LEVELS))
        return self._summary(level, tables, notes)

    def plot_pvalues(
        self, name: str | None = None, *, alpha: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """The p-value of each value of a coefficient, by each method. A set is what lies above α.

        Parameters
        ----------
        name : str, optional
            By default the only endogenous regressor.
        alpha : float, optional
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        row, level = self._row(name), self._level(alpha)
        label = self._names[int(row.argmax())]
        title = f"{percent(level.confidence)} confidence sets for {label}"
        curves = {
            f"{kind.name} ({kind.claim(self._premise, None).kind})": curve
            for kind, curve, _ in self._methods(row, level)
        }
        ax = plots.axes(ax, f"coefficient of {label}", "p-value", title)
        usual = self._robust.intervals(row[None], level)[0]
        return report.draw_pvalues(ax, curves, self._sets.pieces(row, level), usual, level)

    def covers(self, truth: FloatArray, kinds: Sequence[str] | None = None) -> Outcomes:
        """For a coverage study: whether each interval, and the joint set, holds the ``truth``."""
        found = self._interval_outcomes(truth, self._shown_kinds if kinds is None else kinds)
        own, level = slice(self._fit.controls, None), self._settings.level
        chance, promise = self._sets.test(self._identity[own], truth[own])
        found[JOINT, "exact"] = Outcome("Finite-sample set", promise, chance > level.alpha)
        chance = self._anderson_rubin.pvalue((truth - self._estimate)[own])
        name = self._anderson_rubin.kind.name
        return found | {(JOINT, "ar"): Outcome(name, "approximate", not chance <= level.alpha)}

    def _row(self, name: str | None) -> FloatArray:
        if name is None and len(self._endogenous) > 1:
            raise InputError(f"Name one coefficient, such as {listing(self._endogenous)}.")
        return self._identity[-1 if name is None else position_of(name, self._names)]

    def _has_asymptotic_set(self, row: FloatArray) -> bool:
        return len(self._endogenous) == 1 and bool(row[-1])

    def _asymptotic_set(self, level: Level) -> list[Piece]:
        centre = float(self._estimate[-1])
        return [(centre + low, centre + high) for low, high in self._anderson_rubin.pieces(level)]

    def _methods(self, row: FloatArray, level: Level) -> list[Method]:
        """Each method's kind, p-values and set."""
        sets, usual, test = self._sets, self._robust, self._anderson_rubin
        low, high = usual.intervals(row[None], level)[0]

        def asymptotic(values: FloatArray) -> FloatArray:
            return np.array([test.pvalue(value) for value in values[:, None] - self._estimate[-1]])

        found: list[Method] = [(sets.kind, partial(sets.curve, row), sets.pieces(row, level))]
        if self._has_asymptotic_set(row) and test.exists:
            found.append((test.kind, asymptotic, self._asymptotic_set(level)))
        return [*found, (usual.kind, partial(usual.curve, row), [(low, high)])]

    def _sets_table(self, level: Level) -> Table:
        own, zero = self._identity[self._fit.controls :], np.zeros(1)
        rows: list[list[object]] = [
            [
                name,
                kind.name,
                describe_set(pieces),
                pvalue(curve(zero)[0]),
                kind.claim(self._premise, None).kind,
            ]
            for name, row in zip(self._endogenous, own, strict=True)
            for kind, curve, pieces in self._methods(row, level)
        ]
        if len(own) > 1:
            test, (chance, promise) = self._anderson_rubin, self._sets.test(own, np.zeros(len(own)))
            usual = test.pvalue(-own @ self._estimate)
            label = self._premise.implies(promise).kind
            rows.append(["all are zero", self._sets.kind.name, "", pvalue(chance), label])
            rows.append(["all are zero", test.kind.name, "", pvalue(usual), "approximate"])
        header = ["", "method", f"{percent(level.confidence)} set", "p-value", "guarantee"]
        return Table(rows, header, left=(0, 1, 2, 4))

    @property
    def _linear_mean(self) -> LinearMean:
        return LinearMean(self._design, self._fit.columns, self._panel, self._options.instruments)

    @property
    def _units(self) -> str:
        if self._panel.unit:
            return f"levels of {self._panel.unit}"
        return "clusters" if self.n_clusters else "rows"

    @property
    def _assumption(self) -> Guarantee:
        if self._panel.timing and not self.n_clusters:
            return SERIAL_ASSUMPTION
        noise = "independent and symmetric about zero; their variances may differ"
        if self.n_clusters:
            noise = f"independent across {self._units}, and {CLUSTER_SYMMETRY}"
        assumes = (
            "the model is right, with one effect that is common to everyone; and given the "
            f"instruments and controls the errors are {noise}"
        )
        return Guarantee("exact", None, assumes)

    @cached_property
    def _anderson_rubin(self) -> AndersonRubin:
        return AndersonRubin(self._usual)

    @cached_property
    def _robust(self) -> TwoStageBounds:
        return TwoStageBounds(self._usual, robust=True)

    @cached_property
    def _bounds(self) -> dict[str, Bounds]:
        return {
            "marginal": self._sets,
            "simultaneous": Bonferroni(self._sets),
            "robust": self._robust,
            "asymptotic": TwoStageBounds(self._fit, robust=False),
        }

    def _bounds_of(self, kind: str | None) -> Bounds:
        return super()._bounds_of("robust" if kind == "cluster" and self.n_clusters else kind)

    @property
    def _shown_kinds(self) -> Sequence[str]:
        return "marginal", "robust"

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        return self._sets.test(matrix, targets)

    def _coefficient_root(self) -> FloatArray:
        # Two-stage least squares' covariance depends on the noise, so only the controls' is used.
        controls, root = self._fit.controls, np.eye(len(self._names))
        root[:controls, :controls] = self._fit.inverse_root[:controls, :controls]
        return root

    def _terms(self) -> dict[str, tuple[int, int]]:
        place = {j: k for k, j in enumerate(self._fit.columns)}
        spans = {
            t: (place[a], place[a] + b - a)
            for t, (a, b) in self._design.terms.items()
            if a in place
        }
        return dict(sorted(spans.items(), key=lambda item: item[1]))

    def _find_doubts(self) -> Iterable[Doubt | None]:
        if self._fit.instruments == len(self._endogenous):
            return self._found
        return [*self._found, disagreement(self.overidentification().pvalue)]

    def _title(self) -> str:
        return "Instrumental Variables, with Finite-Sample Confidence Sets"

    def _facts(self) -> dict[str, object]:
        names = [self._design.names[j] for j in self._options.instruments]
        weighted = self._options.weighted or self._design.weights is not None
        facts: dict[str, object] = {
            "Estimate": "weighted 2SLS" if weighted else "2SLS",
            "Instruments": ", ".join(names) if len(", ".join(names)) <= 30 else len(names),
        }
        if self.n_clusters:
            unit = self._panel.unit
            facts["Clusters"] = f"{self.n_clusters} ({unit})" if unit else self.n_clusters
        return (
            facts
            | self._panel.facts()
            | {"Method": self._sets.parts[0].method(self._identity[-1]).name}
        )

    def _level_facts(self, level: Level) -> dict[str, object]:
        return {"Level": percent(level.confidence), "Seed": self.seed}

    def __repr__(self) -> str:
        described = self._options.formula or self._design.response
        return f"<IVResults: {described}, {self.nobs} rows; see .summary()>"
