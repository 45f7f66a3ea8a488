"""Proportions, and their differences and ratios between groups."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._base.model import Model, RankModel
from dfconf._base.parameters import ParameterResults
from dfconf._base.schemas import SETTINGS
from dfconf._checks import check_size, listing
from dfconf._formula import Data, Design, EvalEnv, Missing, PerRow, Subset, codes_of
from dfconf._formula.factors import Factor
from dfconf._guarantee import Doubt, Guarantee, Kind
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.kinds import KINDS
from dfconf._inference.wald import wald_intervals
from dfconf._report import Summary, Table, numbers, percent, pvalue
from dfconf._typing import FloatArray, IntArray, Self
from dfconf.discrete.conditional.bounds import SimultaneousBounds
from dfconf.discrete.likelihood.patterns import Patterns
from dfconf.discrete.logit import data as reading
from dfconf.discrete.logit.checks import overdispersion
from dfconf.discrete.risk_bounds import MOST_EVENTS, RiskBounds, lower_limit
from dfconf.discrete.unconditional import LogRatio, Sample
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankSettings

MAX_GROUPS = 100
_ADJUST = 'To adjust for covariates, use dc.logit(...).fit().slopes("x").'


class RisksResults(ParameterResults):
    """The risk in each group, with differences and ratios.

    In `params`, the intercept is the risk of the first group, and the others are differences from
    it. The ``kind`` of an interval is ``"auto"`` (the default), ``"simultaneous"`` or ``"wald"``.
    `Risks.fit` and `load` make these results.

    References
    ----------
    Clopper and Pearson (1934) give the interval for one risk.

    Chan and Zhang (1999) give those for a difference and a ratio.

    Examples
    --------
    >>> import dfconf as dc
    >>> results = dc.risks("harmed ~ 1", {"harmed": [0] * 20}).fit()
    >>> results.proportions().round(3).to_numpy().tolist()
    [[0.0, 0.0, 0.168]]
    """

    saved_kind = "counts/risks"
    _saved: ClassVar = {"settings": SETTINGS}
    _assumption = Guarantee(
        "guaranteed", None, "the outcomes are independent, and those of a group have the same risk"
    )

    def __init__(self, model: Model[None], settings: RankSettings) -> None:
        design = model.design
        self._codes, self._labels = _groups(design)
        events, trials = (
            np.rint(np.bincount(self._codes, values)).astype(np.int64)
            for values in (design.endog, reading.trials_of(design))
        )
        self._samples = list(map(Sample, events.tolist(), trials.tolist()))
        self._risks, self._trials = events / trials, trials
        # A row for each group, which gives its risk from the parameters.
        self._to_risks = np.eye(len(trials))
        self._to_risks[:, 0] = 1.0
        names = ["Intercept", *(f"{self._labels.name}[T.{own}]" for own in self._labels[1:])]
        estimate = np.r_[self._risks[0], self._risks[1:] - self._risks[0]]
        super().__init__(model, settings, estimate, names)

    def proportions(self, alpha: float | None = None) -> pd.DataFrame:
        """The risk in each group, with Clopper and Pearson's interval.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        DataFrame
            A row for each group, with ``estimate``, ``lower`` and ``upper``.
        """
        level = self._level(alpha)
        limits = self._bounds_of(None).intervals(self._to_risks, level)
        return self._table(self._labels, self._risks, limits, self._to_risks, level)

    def difference(self, alpha: float | None = None, *, control: Hashable = None) -> pd.DataFrame:
        """Each other group's risk less the control's, with the exact unconditional interval.

        Parameters
        ----------
        alpha : float, optional
            The error probability of each row; by default that of the fit.
        control : optional
            The level to compare with; by default the first.

        Returns
        -------
        DataFrame
            Rows such as ``"drug - placebo"``, with ``estimate``, ``lower``, ``upper``, and the
            ``pvalue`` that the two risks are equal.
        """
        level, (base, others) = self._level(alpha), self._compared(control)
        contrasts = self._to_risks[others] - self._to_risks[base]
        limits = self._bounds_of(None).intervals(contrasts, level)
        return self._comparison("-", base, others, self._risks - self._risks[base], limits, level)

    def ratio(self, alpha: float | None = None, *, control: Hashable = None) -> pd.DataFrame:
        """Each other group's risk over the control's, with the exact unconditional interval.

        The upper end is infinite if the control has no events.
        If neither has, the estimate is NaN.

        Parameters
        ----------
        alpha, control
            As in `difference`.

        Returns
        -------
        DataFrame
            Rows such as ``"drug / placebo"``, with the columns of `difference`.
        """
        level, (base, others) = self._level(alpha), self._compared(control)
        half, reference, logs = level.divided(2).alpha, self._samples[base], []
        for own in (self._samples[j] for j in others):
            lower = lower_limit(LogRatio, own, reference, half)
            logs.append([lower, -lower_limit(LogRatio, reference, own, half)])
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = self._risks / self._risks[base]
        return self._comparison("/", base, others, ratios, np.exp(logs), level)

    def summary(self, alpha: float | None = None) -> Summary:
        """The risks, their differences and their ratios, and what the intervals guarantee.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        Summary
        """
        level, risks = self._level(alpha), self.proportions(alpha)
        ends = ["[lower", "upper]"]
        rows = [
            [label, *own, *numbers(row), risks.attrs["kinds"][label]]
            for label, own, row in zip(risks.index, self._samples, risks.to_numpy(), strict=True)
        ]
        tables = [Table(rows, ["", "events", "trials", "risk", *ends, "guarantee"])]
        notes = ["Risks have Clopper and Pearson's intervals."]
        if len(risks) > 1:
            for name, frame in (
                ("difference", self.difference(alpha)),
                ("ratio", self.ratio(alpha)),
            ):
                rows = [
                    [label, *numbers(row[:3]), pvalue(row[3]), frame.attrs["kinds"][label]]
                    for label, row in zip(frame.index, frame.to_numpy(), strict=True)
                ]
                tables.append(Table(rows, ["", f"risk {name}", *ends, "p-value", "guarantee"]))
            notes[0] += (
                " Differences and ratios invert the exact unconditional score test. Its p-value is "
                "twice the smaller tail."
            )
            if np.isinf(frame.upper).any():
                notes.append("A ratio has no upper bound, because the control has no events.")
        if "approximate" in self._bounds_of(None).promises(self._identity):
            notes.append(
                f"A group with over {MOST_EVENTS:,} of each outcome is compared by the normal "
                "approximation to that test."
            )
        claim = self._claim(self._bounds_of(None), self._identity, level.confidence)
        return self._summary(level, tables, [*notes, f"The intervals are {claim}"])

    def _compared(self, control: Hashable) -> tuple[int, list[int]]:
        labels = self._labels.tolist()
        if len(labels) < 2:
            raise InputError('There is one group only. Name the groups, as in "cured ~ arm".')
        if control is not None and control not in labels:
            raise InputError(f"control={control!r} is not among the groups {listing(labels, 12)}.")
        base = 0 if control is None else labels.index(control)
        return base, [j for j in range(len(labels)) if j != base]

    def _comparison(
        self,
        sign: str,
        base: int,
        others: list[int],
        estimates: FloatArray,
        limits: FloatArray,
        level: Level,
    ) -> pd.DataFrame:
        labels = [f"{self._labels[j]} {sign} {self._labels[base]}" for j in others]
        contrasts = self._to_risks[others] - self._to_risks[base]
        frame = self._table(labels, estimates[others], limits, contrasts, level)
        frame["pvalue"] = self._bounds_of(None).pvalues(contrasts, np.zeros(len(others)), self.m)
        return frame

    def _table(
        self,
        labels: Sequence[Hashable],
        estimates: FloatArray,
        limits: FloatArray,
        contrasts: FloatArray,
        level: Level,
    ) -> pd.DataFrame:
        values = np.column_stack([estimates, limits])
        frame = pd.DataFrame(values, labels, ["estimate", "lower", "upper"])
        return self._labelled(frame, self._bounds_of(None), contrasts, level.confidence)

    @property
    def _bounds(self) -> dict[str, Bounds]:
        exact = RiskBounds(self._samples)
        return {
            "auto": exact,
            "simultaneous": SimultaneousBounds(exact),
            "asymptotic": ClosedForm(KINDS["wald"], self._wald_intervals),
        }

    @property
    def _shown_kinds(self) -> Sequence[str]:
        return ["auto", "asymptotic"]

    def _wald_intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        weights = contrasts @ np.linalg.inv(self._to_risks)
        errors = np.sqrt(weights**2 @ (self._risks * (1 - self._risks) / self._trials))
        return wald_intervals(contrasts @ self._estimate, errors, level)

    def _terms(self) -> dict[str, tuple[int, int]]:
        count = len(self._names)
        return {"Intercept": (0, 1)} | ({self._labels.name: (1, count)} if count > 1 else {})

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        """That all risks are equal is tested on all pairs, so that no group has a special part."""
        count = len(self._names)
        if len(matrix) == count - 1 and not (matrix[:, 0].any() or targets.any()):
            first, second = np.triu_indices(count, 1)
            matrix, targets = self._to_risks[second] - self._to_risks[first], np.zeros(len(first))
        return super()._joint_test(matrix, targets)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        design = self._design
        if reading.is_grouped(design):
            trials, events = (
                np.rint(values).astype(np.int64)
                for values in (reading.trials_of(design), design.endog)
            )
            rows = Patterns(self._to_risks[self._codes], trials, events)
            if doubt := overdispersion(rows, self._risks[self._codes]):
                remedy = "If each row is a cluster, use dc.logit with groups= and its slopes."
                yield replace(doubt, remedy=remedy)

    def _title(self) -> str:
        return "Risks"

    def _level_facts(self, level: Level) -> dict[str, object]:
        return {"Level": percent(level.confidence)}

    def _facts(self) -> dict[str, object]:
        classes = self._design.classes
        return {} if classes is None else {"Event": classes[1]}


class Risks(RankModel[None, RisksResults]):
    """The model of `risks` on arrays.

    Parameters
    ----------
    endog : array of n
        Two labels, or with ``trials`` the counts of events.
    group : array of n, optional
        The label of each row's group.
    missing, trials, positive
        As in `risks`.

    References
    ----------
    Chan and Zhang (1999) give the intervals for a difference and a ratio.

    Examples
    --------
    >>> import dfconf as dc
    >>> results = dc.Risks([1, 7], ["control", "drug"], trials=[10, 10]).fit()
    >>> results.params.round(2).tolist()
    [0.1, 0.6]
    """

    def __init__(
        self,
        endog: ArrayLike,
        group: ArrayLike | None = None,
        *,
        missing: Missing = "raise",
        trials: PerRow | None = None,
        positive: Hashable = None,
    ) -> None:
        formula = "y ~ 1" if group is None else "y ~ group"
        data = {"y": endog} if group is None else {"y": endog, "group": group}
        model = self.from_formula(formula, data, missing=missing, trials=trials, positive=positive)
        self.design, self.options = model.design, None

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        trials: PerRow | None = None,
        positive: Hashable = None,
    ) -> Risks:
        """Proportions, risk differences and risk ratios, with intervals that hold for any counts.

        Parameters
        ----------
        formula : str
            ``"cured ~ arm"``, or ``"cured ~ 1"`` for one proportion. Each value of the term on the
            right is a group, and ``a:b`` gives one for each combination. The first is the
            control. The response holds two labels, or is ``cbind(events, others)``.
        data, subset, missing, eval_env
            As in `sps`.
        trials, positive
            As in `logit`.

        Returns
        -------
        Risks
            Its ``fit`` gives `RisksResults`, which involve no randomness.

        References
        ----------
        Clopper and Pearson (1934) give the interval for one risk.

        Chan and Zhang (1999) give those for a difference and a ratio.

        Berger and Boos (1994) restrict the nuisance risk to a confidence set.

        Examples
        --------
        >>> import dfconf as dc
        >>> trial = {"arm": ["control", "drug"], "cured": [1, 7], "patients": [10, 10]}
        >>> results = dc.risks("cured ~ arm", trial, trials="patients").fit()
        >>> results.difference().loc["drug - control"].round(2).tolist()
        [0.6, 0.16, 0.88, 0.01]
        """
        design = reading.read_outcomes(
            formula, data, subset, missing, eval_env, trials, positive, {}
        )
        terms = [term for term in design.terms if term != "Intercept"]
        if len(terms) > 1 or design.offset is not None:
            raise InputError(
                f"risks compares the groups of one term, such as arm or arm:sex. {_ADJUST}"
            )
        reading.check_counts(design)
        codes, labels = _groups(design)
        if len(empty := labels[np.bincount(codes, reading.trials_of(design)) == 0]):
            raise InputError(f"The group(s) {listing(empty)} have no trials. Leave them out.")
        reading.warn_of_frequencies(design)
        return cls.of(design, None)

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with outcomes drawn from these parameters.

        Parameters
        ----------
        truth : array
            The first group's risk, and each other's difference from it.
        noise : array of n
            Not used.
        rng : Generator

        Returns
        -------
        Risks
        """
        design, risks = self.design, truth[0] + np.r_[0.0, truth[1:]]
        if (np.abs(risks - 0.5) > 0.5 + 1e-12).any():
            raise InputError(f"These params give the risks {listing(risks)}, outside [0, 1].")
        trials = np.rint(reading.trials_of(design)).astype(np.int64)
        events = rng.binomial(trials, risks.clip(0, 1)[_groups(design)[0]]) * 1.0
        return self.of(reading.with_events(design, events), None)

    def _fit(self, settings: RankSettings) -> RisksResults:
        return RisksResults(self, settings)


risks = Risks.from_formula


def _groups(design: Design) -> tuple[IntArray, pd.Index]:
    """The group of each row, and their labels. A factor's reference level comes first."""
    encoder = design.encoder
    if encoder is None or not (factors := list(encoder.formula.factors)):
        return np.zeros(design.nobs, dtype=np.int64), pd.Index([design.response])
    values, index = encoder.evaluate(factors, design.data, design.frame)
    columns, names = [], []
    for code in factors:
        factor = Factor.of(code, values[code], index, np.ones(len(index), dtype=bool))
        if factor.data.ndim != 1:
            raise InputError(f"{code} has several columns, so it names no groups. {_ADJUST}")
        if code in encoder.coding.levels:
            levels = encoder.coding.levels[code]
            columns.append(factor.codes(levels))
            names.append(factor.labels(levels))
        else:
            codes, levels = codes_of(factor.data)
            columns.append(codes)
            names.append([int(v) if v % 1 == 0 else v for v in levels])
    cells, first, codes = np.unique(np.transpose(columns), True, True, axis=0)
    check_size("The number of groups", len(cells), MAX_GROUPS, _ADJUST)
    has_reference = len(factors) == 1 and factors[0] in encoder.coding.levels
    order = np.argsort(has_reference & design.exog[first, 1:].any(axis=1), kind="stable")
    parts = [[own[j] for own, j in zip(names, cell, strict=True)] for cell in cells[order]]
    labels = [part[0] if len(part) == 1 else ":".join(map(str, part)) for part in parts]
    return np.argsort(order)[codes.ravel()], pd.Index(labels, name=":".join(factors))
