"""Results of the kernel regressions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from dfconf import kernels
from dfconf._base.candidate_plots import plot_candidates
from dfconf._base.curve_plots import draw_estimate, sweep_axes
from dfconf._base.model import Model
from dfconf._base.results import Results, residuals
from dfconf._base.row_values import Function, function_values, row_values
from dfconf._base.schemas import SETTINGS
from dfconf._caching import cached_property
from dfconf._checks import check_number
from dfconf._formula import Held, NewData, Theta
from dfconf._guarantee import Doubt, Guarantee
from dfconf._inference.checks import Residuals, curve_doubts, examined_rows
from dfconf._inference.outcomes import JOINT, Outcome, Outcomes
from dfconf._inference.regions.exact import ExactRegion, one_or_all
from dfconf._inference.timing import Timing
from dfconf._report import Axes, Summary, facts_table, percent, plots
from dfconf._runtime import batches, serial_blas
from dfconf._storage import PLAIN
from dfconf._typing import BoolArray, FloatArray, IntArray, State
from dfconf._usercode import changed_code, check_probes, name_of
from dfconf.curves.kernel import report, tuned
from dfconf.curves.kernel.basis_band import BasisBand
from dfconf.curves.kernel.gram import Gram
from dfconf.curves.kernel.norm_band import NormBand
from dfconf.curves.kernel.objectives import Custom, Insensitive
from dfconf.curves.kernel.options import SAVED_OPTIONS, KernelOptions
from dfconf.exceptions import AssumptionWarning, InputError, warn
from dfconf.kernels.scaling import Scaling
from dfconf.ranks import FusedStatistic, Level, RankSettings, Statistic
from dfconf.ranks.draws import pack_signs
from dfconf.ranks.groups import Group, Signs, condition_of, group_of


class KernelResults(Results):
    """A kernel regression, with an exact confidence set for the true function's values.

    A candidate is n coefficients α, one for each row, and stands for the values Kα.

    References
    ----------
    Csáji and Kis (2019): exact confidence sets for kernel methods, by perturbed gradients.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.linspace(0, 6, 60)
    >>> data = {"x": x, "y": np.sin(x) + 0.2 * np.sin(x**3)}
    >>> results = dc.kernel_ridge("y ~ x", data).fit(rng=0)
    >>> results.pvalue_function(0)
    0.001
    >>> band = results.band({"x": [1.5]})
    >>> band.lower.item() < 1 < band.upper.item()
    True
    """

    saved_kind = "kernel/regression"

    _saved_options = SAVED_OPTIONS
    _saved: ClassVar = {
        "settings": SETTINGS,
        "estimate": PLAIN,
        "intercept": PLAIN,
        "chosen": PLAIN,
    }
    _saved_checks = ("singular", "probes")
    _options: KernelOptions

    def __init__(
        self,
        model: Model[KernelOptions],
        settings: RankSettings,
        estimate: FloatArray | None = None,
        intercept: float = 0.0,
        chosen: dict[str, float] | None = None,
    ) -> None:
        super().__init__(model)
        design, options, inputs = model.design, model.options, model.design.inputs(model.exog)
        self._group = group_of(options.noise, settings.draws, settings.m, design.nobs)
        self._scaling = Scaling.of(inputs, options.standardize)
        with serial_blas:
            points = self._scaling(inputs)
            self._chosen = tuned.choose(options, points, design.endog) if chosen is None else chosen
            self._fitted_options = fitted = options.with_values(self._chosen)
            self._gram = Gram(fitted.kernel, points, fitted.objective.rank_limit(design.nobs))
            if estimate is None:
                estimate, intercept = fitted.objective.minimise(self._gram, design.endog)
        self._settings, self._estimate, self._intercept = settings, estimate, intercept

    @property
    def guarantee(self) -> Guarantee:
        """What the confidence set promises."""
        return self._premise.implies("exact", self.level)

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

    @property
    def fittedvalues(self) -> pd.Series:
        """The prediction for each row used."""
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`."""
        return residuals(self._design, self.fittedvalues)

    @property
    def params(self) -> pd.Series:
        """The estimated coefficient of each row's kernel function, with the data's index."""
        return pd.Series(self._estimate, index=self._design.index, copy=True)

    @property
    def intercept(self) -> float:
        """What predictions add to the kernel expansion. It is 0 if the model has none."""
        return self._intercept

    @property
    def kernel(self) -> kernels.Kernel:
        """The kernel, with its bandwidth filled in. It sees the columns after any scaling."""
        return self._gram.kernel

    @property
    def tuned(self) -> dict[str, float]:
        """The value chosen for each option that was left open: ``sigma`` and the penalties."""
        return dict(self._chosen)

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The estimated function at new rows, or at the rows of the fit.

        Parameters
        ----------
        new : DataFrame, dict or array, optional
            The rows to predict; by default, those of the fit.

        Returns
        -------
        Series
        """
        rows = self._design.encode(new)
        return rows.series(self._curve(self._points(rows.exog)))

    def rank(self, theta: Theta, *, intercept: float | None = None) -> int | IntArray:
        """The rank, from 1 to m, of the candidate ``intercept + K @ theta``. High ranks reject.

        Parameters
        ----------
        theta : array
            n coefficients, or a row of them for each candidate.
        intercept : float, optional
            The candidate's constant. By default 0; or the fit's own, if the bandwidth was tuned.

        Returns
        -------
        int or ndarray
        """
        return one_or_all(*self._coefficient_ranks(theta, intercept))

    def pvalue(self, theta: Theta, *, intercept: float | None = None) -> float | FloatArray:
        """The exact p-value of the hypothesis that the candidate is true. See `rank`.

        Parameters
        ----------
        theta : array
            n coefficients, or a row of them for each candidate.
        intercept : float, optional
            The candidate's constant. By default 0; or the fit's own, if the bandwidth was tuned.

        Returns
        -------
        float or ndarray
        """
        ranks, single = self._coefficient_ranks(theta, intercept)
        return one_or_all(self._region.pvalues(ranks), single)

    def contains(
        self, theta: Theta, alpha: float | None = None, *, intercept: float | None = None
    ) -> bool | BoolArray:
        """Whether the candidate is in the exact set. See `rank`.

        Parameters
        ----------
        theta : array
            n coefficients, or a row of them for each candidate.
        alpha : float, optional
            The error probability; by default, that of the fit.
        intercept : float, optional
            The candidate's constant. By default 0; or the fit's own, if the bandwidth was tuned.

        Returns
        -------
        bool or ndarray
        """
        ranks, single = self._coefficient_ranks(theta, intercept)
        return one_or_all(self._region.accepts(ranks, self._level(alpha)), single)

    def rank_function(self, f: Function) -> int | IntArray:
        """The rank of a function that was fixed without looking at the response.

        Parameters
        ----------
        f : array or callable
            Its values at the rows of the fit, or a function of their DataFrame. Like `predict` and
            `band`, it includes any offset.

        Returns
        -------
        int or ndarray
        """
        return one_or_all(*self._function_ranks(f))

    def pvalue_function(self, f: Function) -> float | FloatArray:
        """The p-value of the hypothesis that ``f`` is the true function. See `rank_function`.

        Returns
        -------
        float or array
            One for each candidate, if there are several.
        """
        ranks, single = self._function_ranks(f)
        return one_or_all(self._region.pvalues(ranks), single)

    def contains_function(self, f: Function, alpha: float | None = None) -> bool | BoolArray:
        """Whether ``f`` is in the confidence set. See `rank_function`.

        Returns
        -------
        bool or array
            One for each candidate, if there are several.
        """
        ranks, single = self._function_ranks(f)
        return one_or_all(self._region.accepts(ranks, self._level(alpha)), single)

    def band(
        self,
        new: NewData | None = None,
        alpha: float | None = None,
        *,
        norm_bound: float | None = None,
    ) -> pd.DataFrame:
        """Bounds on the true function, at all x at once.

        By default they assume that it lies in the span of a basis that is chosen from x alone: a
        cubic spline, for one predictor. A lack of fit widens them, as does dependence in the rows.

        Parameters
        ----------
        new : DataFrame, dict or array, optional
            The rows to predict; by default, those of the fit.
        alpha : float, optional
            The error probability; by default, that of the fit.
        norm_bound : float, optional
            For kernel ridge: assume instead that the norm of the function, less any intercept, is
            at most this. It must come from outside knowledge, and refers to the kernel before any
            tuning. If the data reject it, the band is empty: ``lower=inf, upper=-inf``.

        Returns
        -------
        DataFrame
            ``lower`` and ``upper`` for each row, with the guarantee in ``attrs["guarantee"]``.
        """
        rows = self._design.encode(new)
        return rows.bounds(*self._band(self._points(rows.exog), self._level(alpha), norm_bound))

    def summary(self, alpha: float | None = None) -> Summary:
        """The fit, and what each set guarantees.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default, that of the fit.

        Returns
        -------
        Summary
        """
        level, rms = self._level(alpha), float(np.sqrt(np.mean(self.resid.to_numpy() ** 2)))
        fit = report.fit_table(
            self._fitted_options, self._gram, self._estimate, self._intercept, rms
        )
        claim = self._premise.implies("exact", level.confidence)
        band = None if callable(self._options.noise) else self._basis_claim(level)
        sets, notes = report.sets(self._fitted_options, self._gram, claim, band)
        left, right, noise = self._data_facts(), self._settings.facts(level), self._options.noise
        shorter = left if len(left) <= len(right) else right
        shorter["Errors"] = name_of(noise) if callable(noise) else noise
        return Summary(
            f"Confidence sets for {self._options.objective.title}",
            [facts_table(left, right), fit, sets],
            [*map(str, self.doubts), *notes],
        )

    def plot_band(
        self,
        x: str | None = None,
        *,
        norm_bound: float | None = None,
        at: Held = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """`band` along the column ``x``, over the data. Other columns are held as in ``at``.

        Parameters
        ----------
        x : str, optional
            The column to vary. Needed only if there are several.
        norm_bound : float, optional
            As in `band`.
        at : dict, optional
            The values at which other columns are held.
        alpha : float, optional
            The error probability; by default, that of the fit.
        ax : Axes, optional
            By default, a new figure.

        Returns
        -------
        Axes
        """
        rows, level = self._design.encode(self._design.sweep(x, at)), self._level(alpha)
        found, claim = self._band(self._points(rows.exog), level, norm_bound)
        limits = rows.bounds(found, claim).to_numpy()
        ax, _, along = self._sweep(x, at, ax)
        if (limits[:, 0] > limits[:, 1]).any():
            plots.remark(ax, f"no band: the data reject a norm of at most {norm_bound:.4g}")
        elif np.isinf(limits).all():
            cause = "too few rows" if norm_bound is None else "nothing bounds the intercept"
            plots.remark(ax, f"no band: {cause}")
        else:
            condition = "the curve is in its basis"
            if norm_bound is not None:
                gram = self._norm_band.gram
                space = f" in the rank-{gram.rank} space" if gram.truncated else ""
                condition = f"the norm{space} is ≤ {norm_bound:.4g}"
            label = f"{percent(level.confidence)} simultaneous band ({claim.kind} if {condition})"
            plots.draw_band(ax, along, limits, label)
        return plots.legend(ax, **plots.BELOW)

    def plot_candidates(
        self,
        x: str | None = None,
        *,
        count: int = 60,
        at: Held = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Sampled curves near the estimate, coloured by rank. They do not form a band.

        Returns
        -------
        Axes
        """
        level, sweep = self._level(alpha), partial(self._sweep, x, at, ax)
        return plot_candidates(
            self._design, self._region, level, self._premise, count, sweep, self._sampled_curves
        )

    def _sweep(
        self, x: str | None, at: Held, ax: Axes | None
    ) -> tuple[Axes, pd.DataFrame, FloatArray]:
        ax, grid = sweep_axes(self._design, x, at, self.predict, ax)
        return ax, grid, draw_estimate(ax, grid, self.predict(grid), plots.ORANGE)

    def _sampled_curves(self, exog: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
        # Smoothed noise of growing size takes the curves from well inside the set to outside it.
        noise, gram = self._settings.draws.normals(0, count, self.nobs), self._gram
        noise *= np.linspace(0.3, 2.5, count)[:, None] * (self.resid.std() or 1.0)
        coef = self._estimate + gram.smooth(noise, 0.2 * np.square(gram.singular).sum() / self.nobs)
        curves = self._intercept + gram.predict(self._points(exog), coef.T).T
        return curves, self._ranks(coef, self._intercept)

    def as_truth(self, params: Theta | None = None) -> FloatArray:
        """What a coverage study takes as true: the mean of each row, by default as fitted."""
        given = self.fittedvalues.to_numpy() if params is None else params
        return function_values("params", given, self._design)[0][0]

    def covers(self, truth: FloatArray, kinds: Sequence[str] | None = None) -> Outcomes:
        """For a coverage study: whether the set holds the function with the values ``truth``."""
        if kinds:
            raise InputError(f"A kernel fit has a set but no intervals; got the kinds {kinds!r}.")
        inside = bool(self.contains_function(truth))
        return {(JOINT, "exact"): Outcome(self._region.name, "exact", inside)}

    def _find_doubts(self) -> Iterable[Doubt | None]:
        design, factor, rows = self._design, self._gram.factor, examined_rows(self.nobs)
        fitted = self._intercept + factor[rows] @ (self._estimate @ factor)
        endog, exog = design.endog[rows], design.exog[rows]
        examined = Residuals.of(design.observed[rows], exog, endog - fitted, True)
        return curve_doubts(design, examined, self._options.noise)

    def _points(self, exog: FloatArray) -> FloatArray:
        return self._scaling(self._design.inputs(exog))

    def _curve(self, points: FloatArray) -> FloatArray:
        return self._intercept + self._gram.predict(points, self._estimate)

    @cached_property
    def _runs(self) -> list[IntArray]:
        """If the residuals follow each other, the ways to cut the rows into runs of one sign."""
        if not any(d.check == "serial" and d.label == "approximate" for d in self.doubts):
            return []
        return [runs for runs, _ in Timing.of_rows(self.nobs).plans(self.resid.to_numpy())]

    @cached_property
    def _groups(self) -> list[Group]:
        """That of the assumed noise, and then one for each of `_runs`."""
        draws, m = self._settings.draws, self.m
        signs = (draws.signs(m, int(runs.max()) + 1)[1:, runs] for runs in self._runs)
        return [self._group, *(Signs(draws, m, self.nobs, pack_signs(each)) for each in signs)]

    @property
    def _premise(self) -> Guarantee:
        """The assumption with its doubts. Every claim follows from it."""
        assumes = f"given the inputs, the errors are {condition_of(self._options.noise)}"
        return replace(Guarantee("exact", None, assumes), doubts=self.doubts)

    def _level(self, alpha: float | None) -> Level:
        return self._settings.level.at(alpha)

    def _band(
        self, points: FloatArray, level: Level, norm_bound: float | None
    ) -> tuple[FloatArray, Guarantee]:
        if norm_bound is not None:
            bound = check_number("norm_bound", norm_bound, 1e-100, 1e100)
            return self._norm_band.limits(points, bound, level, self._premise)
        with serial_blas:
            limits = self._basis_band.limits(points, self._curve(points), level)
        if np.isinf(limits).any():
            warn(report.UNBOUNDED, AssumptionWarning)
        return limits, self._basis_claim(level)

    def _basis_claim(self, level: Level) -> Guarantee:
        band = self._basis_band
        premise = replace(self._premise, doubts=self.doubts + band.doubts)
        premise = report.basis_premise(premise, band.basis.description, self._options.noise)
        return premise.implies("guaranteed", level.confidence, "at all x at once")

    @cached_property
    def _basis_band(self) -> BasisBand:
        if callable(self._options.noise):
            raise InputError(report.OWN_GROUP)
        with serial_blas:
            return BasisBand(self._gram, self._design.endog, self._settings, self._runs)

    @cached_property
    def _norm_band(self) -> NormBand:
        y, workers = self._design.endog, self._settings.workers
        return NormBand(self._options, self._gram, self._groups, y, workers)

    @cached_property
    def _regions(self) -> list[ExactRegion]:
        return [ExactRegion(partial(self._statistic, g), self._settings) for g in self._groups]

    @property
    def _region(self) -> ExactRegion:
        return self._regions[0]

    def _statistic(self, group: Group) -> Statistic | FusedStatistic:
        objective, points = self._options.objective, self._gram.points
        if not self._options.tuned:
            return objective.statistic(self._gram, group)
        family, robust = tuned.candidates(self._options, points), isinstance(objective, Insensitive)
        with serial_blas:
            return tuned.MultiscaleNorm.of(family, points, group, robust)

    def _coefficient_ranks(self, theta: Theta, intercept: float | None) -> tuple[IntArray, bool]:
        if intercept is None:
            # Coefficients of a tuned kernel can only have come from this fit.
            intercept = self._intercept if "sigma" in self._chosen else 0.0
        coef, single = row_values("coef", theta, self._design)
        return self._ranks(coef, check_number("intercept", intercept)), single

    def _function_ranks(self, f: Function) -> tuple[IntArray, bool]:
        values, single = function_values("f", f, self._design)
        return self._ranks(self._design.net(values), as_values=True), single

    def _ranks(
        self, candidates: FloatArray, intercept: float = 0.0, as_values: bool = False
    ) -> IntArray:
        """A candidate is a row of coefficients, or ``as_values`` a function at the fit's rows."""
        ranks = np.empty(len(candidates), dtype=np.int64)
        for part in batches(len(candidates), 2**22 // self.nobs):
            coef = None if as_values else candidates[part]
            function = candidates[part] if coef is None else self._gram.values(coef)
            errors = self._design.endog - intercept - function
            if not self._options.tuned:
                shifts = self._options.objective.shifts(self._gram, function, coef)
                errors = np.hstack([errors, shifts])
            ranks[part] = np.min([region.ranks(errors) for region in self._regions], axis=0)
        return ranks

    @property
    def _probes(self) -> dict[str, FloatArray]:
        """What the user's own functions make of fixed inputs, to know them again at load."""
        first, second = self._settings.draws.normals(0, 2, self.nobs)
        probes = {}
        if callable(self._options.noise):
            probes["noise"] = self._group.products(first[None], second[:, None]).ravel()
        if isinstance(self._options.objective, Custom):
            sizes = np.outer([0.1, 1, 10], [1, self._design.endog.std()]).ravel()
            rows = np.column_stack([np.outer(sizes, first), np.outer(sizes, second)])
            unmoved = group_of("symmetric", self._settings.draws, 1, self.nobs)
            probes["gradient"] = np.log1p(
                self._options.objective.statistic(self._gram, unmoved)(rows)
            )
        return probes

    @property
    def _singular(self) -> FloatArray:
        return self._gram.singular[:1]

    def _verify(self, saved: State) -> None:
        if not np.allclose(self._singular, saved["singular"], rtol=1e-6, atol=0):
            raise changed_code("kernel")
        check_probes(saved["probes"], lambda: self._probes)
