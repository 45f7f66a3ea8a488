"""Nonlinear least squares, with an exact joint region under symmetric errors."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._base.curve_plots import sweep_axes
from dfconf._base.model import RankModel
from dfconf._base.regions import RegionResults
from dfconf._base.results import residuals
from dfconf._caching import cached_property
from dfconf._checks import check_number, listing
from dfconf._formula import Data, Design, EvalEnv, Held, Missing, NewData, PerRow, Subset
from dfconf._formula.nonlinear import curve_function, read_curve
from dfconf._guarantee import Doubt, Guarantee
from dfconf._inference import checks
from dfconf._inference.bounds import Bounds, ClosedForm
from dfconf._inference.kinds import KINDS
from dfconf._inference.outcomes import JOINT, Outcomes, Trial
from dfconf._inference.regions.search_bounds import CovarianceFactor
from dfconf._inference.regions.searched import SearchedRegion
from dfconf._inference.sps.nonlinear import Curve, GradientSums, ProfileBounds
from dfconf._inference.wald import wald_intervals
from dfconf._report import Axes, Summary, number, percent, plots
from dfconf._storage import record
from dfconf._typing import FloatArray, IntArray, Self
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankSettings, Signs


@dataclass(frozen=True)
class CurveOptions:
    """The mean's ``code``, as `read_curve` leaves it, and each parameter's starting value."""

    code: str
    start: dict[str, float]

    def function(self, design: Design) -> Callable[[FloatArray, FloatArray], FloatArray]:
        variables = design.encoder.variables if design.encoder else {}
        return curve_function(self.code, list(self.start), variables)

    def curve(self, design: Design) -> Curve:
        function, weights = self.function(design), design.weights
        roots = np.ones(design.nobs) if weights is None else np.sqrt(weights)
        typical = np.array([min(abs(value), 1.0) or 1.0 for value in self.start.values()])
        return Curve(lambda t: function(t[..., None, :], design.exog), design.endog, roots, typical)


class NLSResults(RegionResults):
    """A fitted curve. `contains` and `pvalue` test all parameters exactly.

    The default intervals, ``"profile"``, are for one parameter at a time, and are approximate.

    References
    ----------
    Csáji et al. (2015): Sign-Perturbed Sums, which is applied here to the curve's gradient.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.linspace(0, 4, 30)
    >>> data = {"x": x, "y": 5 * np.exp(-x) + np.sin(x**5) / 10}
    >>> res = dc.nls("y ~ a * exp(-k * x)", data, start={"a": 1, "k": 2}).fit()
    >>> res.bounds(lambda p: np.log(2) / p.k).round(1).to_numpy().tolist()
    [[0.7, 0.7, 0.7]]
    """

    saved_kind = "curves/nls"
    _saved_options = record(CurveOptions, "code start")
    _options: CurveOptions
    _assumption = Guarantee(
        "exact", None, "the curve is right, and the errors are independent and symmetric about zero"
    )

    def __init__(self, model: NLS, settings: RankSettings, estimate: FloatArray) -> None:
        super().__init__(model, settings, estimate, list(model.options.start))

    def __reduce__(self) -> tuple[object, ...]:
        # What is cached holds compiled code, which cannot be pickled.
        return type(self), (self.model, self._settings, self._estimate)

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted curve at each row."""
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`."""
        return residuals(self._design, self.fittedvalues)

    @property
    def ssr(self) -> float:
        """The sum of the squared residuals, times any weights."""
        return float(np.square(self._sums.curve.residuals(self._estimate)).sum())

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The fitted curve at new rows; by default at those of the fit.

        Returns
        -------
        Series
        """
        rows = self._design.encode(new)
        return rows.series(self._options.function(self._design)(self._estimate, rows.exog))

    def band(self, new: NewData | None = None, alpha: float | None = None) -> pd.DataFrame:
        """An approximate interval for the curve at each row, each by itself.

        Returns
        -------
        DataFrame
            With the columns ``lower`` and ``upper``.
        """
        rows, level = self._design.encode(new), self._level(alpha)
        distinct, places = np.unique(rows.exog, axis=0, return_inverse=True)
        function = self._options.function(self._design)
        limits = self._profile.ranges(
            lambda theta, which: function(theta, distinct[which, None]), len(distinct), level
        )
        claim = self._profile.kind.claim(self._premise, level.confidence)
        return rows.bounds(limits[places.ravel()], claim)

    def bounds(
        self, f: Callable[[pd.Series], ArrayLike], alpha: float | None = None
    ) -> pd.DataFrame:
        """An approximate interval for a smooth function of the parameters.

        Parameters
        ----------
        f : callable
            From a Series like `params` to a number or several, as in ``lambda p: p.Vm / p.K``.
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        DataFrame
            ``estimate``, ``lower`` and ``upper``, with a row for each value of f.
        """
        if not callable(f):
            raise InputError(f"f must be a function, such as lambda p: p.a / p.b; got {f!r}.")
        at_estimate, index, level = f(self.params), pd.Index(self._names), self._level(alpha)
        estimates = np.ravel(np.asarray(at_estimate, dtype=float))
        if not np.isfinite(estimates).all():
            raise InputError(f"f must be finite at the estimate; got {at_estimate!r}.")

        def value(theta: FloatArray, place: int) -> float:
            try:
                return float(np.ravel(f(pd.Series(theta, index)))[place])
            except (ArithmeticError, ValueError):
                return np.nan

        def targets(theta: FloatArray, which: IntArray) -> FloatArray:
            return np.array(
                [[value(t, j) for t in own] for own, j in zip(theta, which, strict=True)]
            )

        limits = self._profile.ranges(targets, len(estimates), level)
        labels = at_estimate.index if isinstance(at_estimate, pd.Series) else None
        table = pd.DataFrame(np.c_[estimates, limits], labels, ["estimate", "lower", "upper"])
        table.attrs["guarantee"] = str(self._profile.kind.claim(self._premise, level.confidence))
        return table

    def plot_band(
        self,
        x: str | None = None,
        *,
        at: Held = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The fitted curve and its `band` along the column ``x``, with others held ``at``.

        Returns
        -------
        Axes
        """
        ax, grid = sweep_axes(self._design, x, at, self.predict, ax)
        along, label = grid.iloc[:, 0].to_numpy(), percent(self._level(alpha).confidence)
        ax.plot(along, self.predict(grid), color=plots.BLUE, label="fitted curve")
        label += f" pointwise band ({self.guarantee.kind})"
        plots.draw_band(ax, along, self.band(grid, alpha).to_numpy(), label)
        return plots.legend(ax)

    def summary(self, alpha: float | None = None) -> Summary:
        """The parameters beside the usual intervals, and what holds under which assumption.

        Returns
        -------
        Summary
        """
        level = self._level(alpha)
        table = self._coefficient_table(self._shown_kinds, level, self.pvalues.to_numpy())
        claim = self._claim(self._profile, self._identity, level.confidence)
        notes = [
            f"The profile intervals are {claim} The errors' variances may differ.",
            f"The joint test of all parameters, by contains() or pvalue(), is {self._premise.kind} "
            "under the same assumption.",
            f"The Student t intervals need {KINDS['asymptotic'].needs}.",
        ]
        unbounded = np.isinf(self._profile.intervals(self._identity, level)).any(axis=1)
        if names := np.array(self._names)[unbounded].tolist():
            notes.append(
                f"The data do not bound {listing(names)} at this level: too few rows lie where the "
                "curve depends on it. Try a larger alpha, or a curve with fewer parameters."
            )
        return self._summary(level, [table], notes)

    @cached_property
    def _sums(self) -> GradientSums:
        signs = Signs(self._settings.draws, self.m, self.nobs)
        return GradientSums(self._options.curve(self._design), signs)

    @cached_property
    def _profile(self) -> ProfileBounds:
        return ProfileBounds(self._sums, self._estimate)

    @cached_property
    def _region(self) -> SearchedRegion:
        known = self._settings, self._estimate, self._names
        return SearchedRegion(lambda: self._sums, *known, self._covariance)

    @cached_property
    def _bounds(self) -> dict[str, Bounds]:
        student = ClosedForm(KINDS["asymptotic"], self._student)
        return {"profile": self._profile, "asymptotic": student, "search": self._region.searched}

    @property
    def _shown_kinds(self) -> list[str]:
        return ["profile", "asymptotic"]

    @property
    def _df(self) -> int:
        return self.nobs - len(self._names)

    def _covariance(self) -> CovarianceFactor:
        gradients = self._sums.curve.gradients(self._estimate[None])[0].T
        return CovarianceFactor.of(gradients, np.sqrt(self.ssr / self._df))

    def _student(self, contrasts: FloatArray, level: Level) -> FloatArray:
        errors = self._region.covariance.errors(contrasts)
        return wald_intervals(contrasts @ self._estimate, errors, level, self._df)

    def _coefficient_root(self) -> None:
        return None

    def _find_doubts(self) -> Iterable[Doubt | None]:
        curve, theta = self._sums.curve, self._estimate
        found = checks.Residuals.of(
            curve.endog, curve.gradients(theta[None])[0].T, curve.residuals(theta)
        )
        yield checks.lagged_response(self._design)
        remedy = (
            "Plot the residuals: either the curve has the wrong shape, or the rows are dependent."
        )
        yield (dependent := checks.serial(found, remedy))
        if not dependent:
            remedy = "Transform both sides, for example by their logarithm."
            yield checks.asymmetry(found, remedy, "The estimate stands.")

    def _title(self) -> str:
        return "Nonlinear Least Squares Results"

    def _facts(self) -> dict[str, object]:
        return {"Residual std. error": number(np.sqrt(self.ssr / self._df))}

    def _level_facts(self, level: Level) -> dict[str, object]:
        return {"Level": percent(level.confidence), "Seed": self.seed}


class NLS(RankModel[CurveOptions, NLSResults]):
    """The model of `nls`, which builds it from a formula.

    References
    ----------
    Csáji et al. (2015): Sign-Perturbed Sums.

    Examples
    --------
    >>> import dfconf as dc
    >>> dc.NLS.from_formula("y ~ x^b", {"x": [1, 2, 3], "y": [1, 4, 9]}, start={"b": 1})
    <NLS: y ~ x^b>
    """

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        start: Mapping[str, float] | pd.Series,
        weights: PerRow | None = None,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
    ) -> NLS:
        """Fit a curve with named parameters by least squares.

        The errors must be independent and symmetric about zero, with any variances and any tails.

        Parameters
        ----------
        formula : str
            Such as ``"rate ~ Vm * conc / (K + conc)"``. The right side is arithmetic, as in R's
            ``nls``, with ``^`` or ``**`` for powers. Your own functions must work on arrays.
        data, subset, missing, eval_env
            As in `ols`.
        start : dict
            A starting value for each parameter.
        weights : str or array, optional
            Best in proportion to the inverse variances. They must not depend on the response.

        Returns
        -------
        NLS
            Its ``fit`` gives `NLSResults`.

        References
        ----------
        Csáji, Campi and Weyer (2015).

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> x = np.linspace(0.1, 4, 30)
        >>> data = {"x": x, "y": 10 * x / (0.5 + x) + np.sin(x**5) / 10}
        >>> res = dc.nls("y ~ Vm * x / (K + x)", data, start={"Vm": 5, "K": 1}).fit()
        >>> res.params.round(1).tolist()
        [10.0, 0.5]
        """
        if not isinstance(start, Mapping | pd.Series) or not len(start):
            raise InputError(f'start must name the parameters, as in {{"a": 1}}; got {start!r}.')
        values = {str(name): check_number(f"start[{name!r}]", v) for name, v in start.items()}
        design, code = read_curve(formula, data, list(values), subset, missing, eval_env, weights)
        if design.nobs <= len(values):
            raise InputError(f"{len(values)} parameters need more rows than {design.nobs}.")
        return cls.of(design, CurveOptions(code, values))

    def _fit(self, settings: RankSettings) -> NLSResults:
        return NLSResults(self, settings, self.options.curve(self.design).fit(self.options.start))

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with a response that follows from the ``truth``, started there.

        Returns
        -------
        NLS
        """
        model = self._with_response(self.options.curve(self.design).mean(truth) + noise)
        start = dict(zip(self.options.start, truth.tolist(), strict=True))
        return self.of(model.design, CurveOptions(self.options.code, start))

    def trial(self, trial: Trial) -> Outcomes:
        """One replication of `dfconf.coverage_study`. If its fit fails, it has infinite intervals.

        Returns
        -------
        dict
        """
        model, truth = self.simulate(trial.truth, trial.noise, trial.rng), trial.truth
        try:
            return model._fit(trial.settings).covers(truth, trial.kinds)  # noqa: SLF001
        except InputError:
            # The joint test needs no estimate.
            found = NLSResults(model, trial.settings, truth).covers(truth, trial.kinds)
        return {
            key: outcome if key[0] == JOINT else outcome._replace(covers=True, width=np.inf)
            for key, outcome in found.items()
        }


nls = NLS.from_formula
