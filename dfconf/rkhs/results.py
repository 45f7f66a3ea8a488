"""Results of the kernel regressions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfconf import kernels
from dfconf._caching import cached_property
from dfconf._checks import check_integer, check_number
from dfconf._doubts import Residuals, curve_doubts, examined_rows
from dfconf._formula import Design
from dfconf._guarantee import Doubt, Guarantee
from dfconf._report import Summary
from dfconf._results import RankSettings, RegressionResults
from dfconf._results.functions import FunctionQueries, function_values, row_values
from dfconf._runtime import batches, serial_blas
from dfconf._typing import FloatArray, IntArray, State
from dfconf._usercode import changed_code, check_probes, look_up, name_of
from dfconf.exceptions import AssumptionWarning, InputError, warn
from dfconf.ranks import RankTest
from dfconf.rkhs import plots, report
from dfconf.rkhs.band import Ellipsoids
from dfconf.rkhs.gram import Gram
from dfconf.rkhs.groups import condition_of, group_of
from dfconf.rkhs.objectives import Custom, Objective, Ridge

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class KernelResults(FunctionQueries, RegressionResults):
    """A kernel regression, with an exact confidence set for the true function's values.

    A candidate is n coefficients α, one for each row, and stands for the values Kα.
    """

    saved_kind = "kernel/regression"

    def __init__(
        self,
        design: Design,
        settings: RankSettings,
        objective: Objective,
        kernel: kernels.Kernel,
        noise: Any,
        estimate: tuple[FloatArray, float] | None = None,
    ) -> None:
        self._objective, self._noise = objective, noise
        rank = objective.rank_limit(design.nobs)
        self._group = group_of(noise, settings.draws, settings.level.m, design.nobs)
        with serial_blas:
            self._gram = Gram(kernel, design.inputs(design.exog), rank)
            coef, self._intercept = estimate or objective.minimise(self._gram, design.endog)
        super().__init__(design, settings, coef, ())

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
        """The kernel, with its bandwidth filled in."""
        return self._gram.kernel

    def predict(self, new: Any = None) -> pd.Series:
        """The estimated function at new rows, or at the rows of the fit."""
        rows = self._design.encode(new)
        expansion = self._gram.predict(self._design.inputs(rows.exog), self._estimate)
        return rows.series(self._intercept + expansion)

    def rank(self, theta: Any, *, intercept: float = 0.0) -> Any:
        """The rank, from 1 to m, of the candidate ``intercept + K @ theta``. High ranks reject.

        ``theta`` is n coefficients, or a row of them for each candidate.
        """
        coef, single = row_values("coef", theta, self._design)
        ranks = self._ranks(None, coef, check_number("intercept", intercept))
        return int(ranks[0]) if single else ranks

    def pvalue(self, theta: Any, *, intercept: float = 0.0) -> Any:
        """The exact p-value of the hypothesis that the candidate is true. See `rank`."""
        return self._pvalue(self.rank(theta, intercept=intercept))

    def contains(self, theta: Any, alpha: float | None = None, *, intercept: float = 0.0) -> Any:
        """Whether the candidate is in the exact set. See `rank`."""
        return self._accepts(self.rank(theta, intercept=intercept), alpha)

    def rank_function(self, f: Any) -> Any:
        """The rank of a function that was fixed without looking at the response.

        ``f`` is its values at the rows of the fit, or a callable on their DataFrame.
        """
        values, single = function_values("f", f, self._design)
        ranks = self._ranks(values, None)
        return int(ranks[0]) if single else ranks

    def band(
        self, new: Any = None, alpha: float | None = None, *, norm_bound: float | None = None
    ) -> pd.DataFrame:
        """Guaranteed bounds on the true function at all x at once, for kernel ridge.

        They assume that its norm in the kernel's space is at most ``norm_bound``. If the data
        reject that bound, the band is empty: ``lower=inf, upper=-inf``. With an intercept b, the
        band is for f and the bound is on f - b.
        """
        if norm_bound is None or not isinstance(self._objective, Ridge):
            raise InputError(report.no_band(self._objective))
        bound = check_number("norm_bound", norm_bound, 1e-100, 1e100)
        rows, level = self._design.encode(new), self._level(alpha)
        limits = self._ellipsoids.band(self._design.inputs(rows.exog), bound, level.q)
        if np.isneginf(limits[:, 0]).any():
            warn(report.FREE_INTERCEPT, AssumptionWarning)
        elif np.isinf(limits).any():
            warn(
                f"The band is empty: the data reject norm_bound={bound:g}. The estimate has the "
                f"norm {self._norm:.4g}; a bound chosen from that has no guarantee.",
                AssumptionWarning,
            )
        return rows.bounds(limits, str(report.band_guarantee(self, bound, level)))

    def summary(self, alpha: float | None = None) -> Summary:
        """The fit, and what each set guarantees."""
        return report.summary(self, self._level(alpha))

    def plot_band(
        self,
        x: str | None = None,
        *,
        norm_bound: float | None = None,
        at: Mapping[str, Any] | None = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """`band` along the column ``x``, over the data. Other columns are held as in ``at``."""
        return plots.band(self, x, norm_bound, at, alpha, ax)

    def plot_candidates(
        self,
        x: str | None = None,
        *,
        count: int = 60,
        at: Mapping[str, Any] | None = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Sampled curves near the estimate, coloured by rank. They do not form a band."""
        count = check_integer("count", count, 1, 1000)
        return plots.candidates(self, x, count, at, self._level(alpha), ax)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        design, factor, rows = self._design, self._gram.factor, examined_rows(self.nobs)
        fitted = self._intercept + factor[rows] @ (self._estimate @ factor)
        endog, exog = design.endog[rows], design.exog[rows]
        return curve_doubts(design, Residuals.of(endog, exog, endog - fitted, True), self._noise)

    @property
    def _premise(self) -> Guarantee:
        assumes = f"given the inputs, the noise is {condition_of(self._noise)}"
        return Guarantee("exact", None, assumes, self._doubts)

    @property
    def _norm(self) -> float:
        return float(np.linalg.norm(self._estimate @ self._gram.factor))

    @cached_property
    def _ellipsoids(self) -> Ellipsoids:
        assert isinstance(self._objective, Ridge)
        y, workers = self._design.endog, self._settings.workers
        return Ellipsoids(self._gram, self._objective, self._group, y, workers)

    def _make_test(self) -> RankTest:
        statistic = self._objective.statistic(self._gram, self._group)
        return RankTest(statistic, self._settings.draws.tie_breaks(self.m), cost=statistic.cost)

    def _ranks(
        self, values: FloatArray | None, coef: FloatArray | None, intercept: float = 0.0
    ) -> IntArray:
        given = coef if values is None else values
        assert given is not None
        ranks = np.empty(len(given), dtype=np.int64)
        for part in batches(len(given), 2**22 // self.nobs):
            own = None if coef is None else coef[part]
            function = given[part] if own is None else self._gram.values(own)
            residuals = self._design.endog - intercept - function
            rows = np.hstack([residuals, self._objective.shifts(self._gram, function, own)])
            ranks[part] = self._test.rank(rows, self._settings.workers)
        return ranks

    def _probes(self) -> dict[str, FloatArray]:
        """What the user's own functions make of fixed inputs, to know them again at load."""
        first, second = self._settings.draws.normals(0, 2, self.nobs)
        probes = {}
        if callable(self._noise):
            probes["noise"] = self._group.products(first[None], second[:, None]).ravel()
        if isinstance(self._objective, Custom):
            sizes = np.outer([0.1, 1, 10], [1, self._design.endog.std()]).ravel()
            rows = np.column_stack([np.outer(sizes, first), np.outer(sizes, second)])
            unmoved = group_of("symmetric", self._settings.draws, 1, self.nobs)
            probes["gradient"] = np.log1p(self._objective.statistic(self._gram, unmoved)(rows))
        return probes

    def _to_state(self) -> State:
        return {
            "design": self._design.to_state(),
            "settings": self._settings.to_state(),
            "objective": self._objective.to_state(),
            "kernel": kernels.to_state(self.kernel),
            "noise": {"code": name_of(self._noise)} if callable(self._noise) else self._noise,
            "estimate": (self._estimate, self._intercept),
            "singular": self._gram.singular[:1],
            "probes": self._probes(),
        }

    @classmethod
    def _from_state(cls, state: State, namespace: Mapping[str, Any]) -> KernelResults:
        noise = state["noise"]
        results = cls(
            Design.from_state(state["design"], namespace),
            RankSettings.from_state(state["settings"]),
            Objective.from_state(state["objective"], namespace),
            kernels.from_state(state["kernel"], namespace),
            noise if isinstance(noise, str) else look_up("noise", noise["code"], namespace),
            state["estimate"],
        )
        if not np.allclose(results._gram.singular[:1], state["singular"], rtol=1e-6, atol=0):
            raise changed_code("kernel")
        check_probes(state.get("probes"), results._probes)
        return results
