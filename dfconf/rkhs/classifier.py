"""The least-squares support vector classifier (Suykens and Vandewalle, 1999).

With labels ±1 its loss is ``lam ‖y - Xθ‖²``, so it is ridge regression and its set is that of SPS.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._checks import check_integer, check_number
from dfconf._doubts import lagged_response
from dfconf._formula import Design
from dfconf._guarantee import Doubt
from dfconf._quadratic import LeastSquaresFit, Rows, Signs, fit_least_squares
from dfconf._report import Summary, facts_table
from dfconf._results import RankModel, RankSettings
from dfconf._results.functions import FunctionQueries, function_values
from dfconf._results.least_squares import LeastSquaresResults
from dfconf._results.least_squares_report import Assumption
from dfconf._typing import State
from dfconf.ranks import RankTest
from dfconf.rkhs import boundaries
from dfconf.rkhs.groups import SignChanges
from dfconf.rkhs.report import TUNING
from dfconf.rkhs.statistics import ShiftedNorm

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ASSUMPTION = Assumption(
    "independent and symmetric about zero, which binary labels rarely are", holds=False
)


class LSSVCResults(LeastSquaresResults, FunctionQueries):
    """A linear classifier with the bounds of SPS. They are exact only for symmetric residuals.

    `predict` and `band` are for the decision function, which is positive for ``classes[1]``.
    """

    saved_kind = "kernel/ls_svc"

    def __init__(
        self, design: Design, settings: RankSettings, fit: LeastSquaresFit, lam: float
    ) -> None:
        super().__init__(design, settings, fit, _ASSUMPTION)
        self._lam = lam

    @property
    def classes(self) -> tuple[Any, Any]:
        """The labels that are coded as -1 and +1."""
        assert self._design.classes is not None
        return self._design.classes

    def predict_class(self, new: Any = None) -> pd.Series:
        """The predicted label of each row."""
        negative, positive = self.classes
        return np.sign(self.predict(new)).map({-1: negative, 0: negative, 1: positive})

    def rank_function(self, f: Any) -> Any:
        """The rank of a decision function: its values at the rows, or a callable on them."""
        values, single = function_values("f", f, self._design)
        inverse, exog = self._fit.joint.inverse_root, self._design.exog
        theta = np.linalg.lstsq(exog @ inverse, values.T, rcond=None)[0].T @ inverse.T
        shifts = theta * self._design.penalty(1 / (2 * self._lam)) @ inverse
        rows = np.hstack([2 * self._design.endog - 1 - values, shifts])
        ranks = self._function_test.rank(rows, self._settings.workers)
        return int(ranks[0]) if single else ranks

    def summary(self, alpha: float | None = None, kind: str = "marginal") -> Summary:
        """The coefficients and the joint regions, with notes on what they rest on."""
        level = self._level(alpha)
        tables, notes = self._summary_parts(level, kind)
        left = self._data_facts() | {"Positive class": self.classes[1], "lam": f"{self._lam:g}"}
        notes.insert(
            2,
            "The SPS results would be exact if the residuals were symmetric. With two balanced "
            "Gaussian classes they come close, but in general they are approximate. "
            "dfconf.classification is exact for any binary labels.",
        )
        notes.append(f"{TUNING} The intervals of single coefficients ignore the penalty.")
        head = facts_table(left, self._rank_facts(level))
        return Summary("Least-Squares Support Vector Classifier Results", [head, *tables], notes)

    def plot_boundaries(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        count: int = 60,
        at: Mapping[str, Any] | None = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The decision boundaries of sampled members of the set, over two predictors."""
        count = check_integer("count", count, 1, 1000)
        return boundaries.plot(self, x, y, count, at, self._level(alpha), ax)

    @cached_property
    def _function_test(self) -> RankTest:
        group = SignChanges(self._settings.draws, self.m, self.nobs)
        statistic = ShiftedNorm(group, self._design.exog @ self._fit.joint.inverse_root)
        return RankTest(statistic, self._test.earlier, cost=statistic.cost)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        yield lagged_response(self._design, "Leave the lag out, or keep one row of each series.")

    def _to_state(self) -> State:
        return {
            "design": self._design.to_state(),
            "settings": self._settings.to_state(),
            "fit": self._fit.to_state(),
            "lam": self._lam,
        }

    @classmethod
    def _from_state(cls, state: State, namespace: Mapping[str, Any]) -> LSSVCResults:
        return cls(
            Design.from_state(state["design"], namespace),
            RankSettings.from_state(state["settings"]),
            LeastSquaresFit.from_state(state["fit"]),
            state["lam"],
        )


class LSSVC(RankModel[LSSVCResults]):
    """The classifier of `ls_svc` on arrays. No intercept is added: include a column of ones."""

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        lam: float = 1.0,
        positive: Any = None,
        missing: str = "raise",
    ) -> None:
        self._setup(
            Design.from_arrays(endog, exog, missing=missing, response="binary", positive=positive),
            lam,
        )

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        subset: Any = None,
        missing: str = "drop",
        eval_env: Any = None,
        lam: float = 1.0,
        positive: Any = None,
    ) -> LSSVC:
        """The least-squares classifier, ``½‖slopes‖² + lam ‖1 - y Xθ‖²`` with labels y = ±1.

        A larger ``lam`` shrinks less. For a curved boundary put `kernel_basis` in the formula.
        ``positive`` is the label coded as +1, as in `classification`.

        Examples
        --------
        >>> data = {"x": range(8), "y": list("aaababbb")}
        >>> ls_svc("y ~ x", data).fit(rng=0).predict_class({"x": [0, 7]}).tolist()
        ['a', 'b']
        """
        design = Design.from_formula(
            formula,
            data,
            subset=subset,
            missing=missing,
            eval_env=eval_env,
            response="binary",
            positive=positive,
        )
        return cls._from_design(design, lam)

    def _setup(self, design: Design, lam: Any) -> None:
        self.design, self._lam = design, check_number("lam", lam, 0, strict=True)

    def _fit(self, settings: RankSettings) -> LSSVCResults:
        design = self.design
        fit = fit_least_squares(
            Rows(design.exog, 2 * design.endog - 1),
            design.names,
            Signs(settings.draws, settings.level.m),
            penalty=design.penalty(1 / (2 * self._lam)),
            workers=settings.workers,
        )
        return LSSVCResults(design, settings, fit, self._lam)


ls_svc = LSSVC.from_formula
