"""Robust regression, with intervals from refits on half-samples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dfconf._formula import Data, EvalEnv, Missing, PerRow, Subset, Theta
from dfconf._formula.labels import candidate_rows
from dfconf._inference.outcomes import Outcomes
from dfconf._inference.timing import Time, time_column
from dfconf._report import Summary, percent
from dfconf._typing import BoolArray, FloatArray
from dfconf.linear.fits import fit_marginally
from dfconf.linear.model import LinearModel, read_arrays, read_formula
from dfconf.linear.options import LinearOptions
from dfconf.linear.results import LinearResults
from dfconf.ranks import Level, RankSettings


class RLMResults(LinearResults):
    """A robust fit with guaranteed intervals, and the usual ones beside them.

    References
    ----------
    Huber (1964) and Koenker and Bassett (1978): the two losses.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"x": range(20), "y": [2 * x + x % 3 + 99 * (x == 5) for x in range(20)]}
    >>> dc.rlm("y ~ x", data).fit().contains({"Intercept": 1, "x": 2})
    True
    """

    saved_kind = "linear/rlm"

    def pvalue(self, theta: Theta) -> float | FloatArray:
        """The p-value of the hypothesis that ``theta`` is true: it is guaranteed.

        Returns
        -------
        float or array
            One for each candidate, if there are several.
        """
        (rows, single), bounds = candidate_rows(theta, self._names), self._bounds_of(None)
        found = [bounds.joint_pvalue(self._identity, row, self.m) for row in rows]
        return found[0] if single else np.array(found)

    def contains(self, theta: Theta, alpha: float | None = None) -> bool | BoolArray:
        """Whether ``theta`` is in the guaranteed region, at the fit's level or at ``1 - alpha``.

        Returns
        -------
        bool or array
            One for each candidate, if there are several.
        """
        return self.pvalue(theta) > self._level(alpha).alpha

    def summary(
        self,
        alpha: float | None = None,
        kind: Literal["marginal", "simultaneous"] = "marginal",
    ) -> Summary:
        """The coefficients beside the usual intervals, and what is guaranteed.

        Parameters
        ----------
        alpha : float, optional
        kind : {"marginal", "simultaneous"}
            Whether each interval holds by itself, or all hold at once.

        Returns
        -------
        Summary
        """
        table, notes = self._table_and_notes(level := self._level(alpha), kind)
        return self._summary(level, [table], notes)

    def covers(self, truth: FloatArray, kinds: Sequence[str] | None = None) -> Outcomes:
        """For a coverage study: whether each interval holds the ``truth``; by default not all."""
        return self._interval_outcomes(truth, kinds or ["marginal", *self._fit.usual_kinds])

    def _title(self) -> str:
        name = "Huber" if self._options.loss == "huber" else "Median"
        return f"{name} Regression Results, with Finite-Sample Intervals"

    def _level_facts(self, level: Level) -> dict[str, object]:
        return {"Level": percent(level.confidence), "Seed": self.seed}


class RLM(LinearModel[RLMResults]):
    """The model of `rlm` on arrays. No intercept is added.

    References
    ----------
    Huber (1964) and Koenker and Bassett (1978): the two losses.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.linspace(1, 5, 40)
    >>> y = 2 * x + np.sin(x**2) / 5 + 100 * (x == 5)
    >>> dc.RLM(y, x).fit().params.round(1).tolist()
    [2.0]
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        loss: Literal["huber", "lad"] = "huber",
        weights: PerRow | None = None,
        groups: PerRow | None = None,
        time: Time = None,
        block_size: int | None = None,
    ) -> None:
        extras = {"weights": weights, "groups": groups, "time": time_column(time)}
        options = LinearOptions(unordered=time is False, block_size=block_size, loss=loss)
        self.design, self.options = read_arrays(endog, exog, missing, extras, options)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        loss: Literal["huber", "lad"] = "huber",
        weights: PerRow | None = None,
        groups: PerRow | None = None,
        time: Time = None,
        block_size: int | None = None,
    ) -> RLM:
        """Robust regression with the guarantee of `ols`. Under heavy tails it is far narrower.

        Parameters
        ----------
        formula, data, subset, missing, eval_env, weights, groups, time, block_size
            As in `ols`. The data must be in memory.
        loss : {"huber", "lad"}
            Huber's, with a corner at 1.345 robust standard deviations; or absolute deviations,
            which is median regression.

        Returns
        -------
        RLM
            Its ``fit`` gives `RLMResults`.

        References
        ----------
        Huber (1964); Koenker and Bassett (1978); and those of `ols`.

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> x = np.linspace(0, 5, 100)
        >>> results = dc.rlm("y ~ x", {"x": x, "y": 2 * x + 0.3 * np.tan(x**5)}).fit()
        >>> results.conf_int().loc["x"].round().tolist()
        [2.0, 2.0]
        """
        extras = {"weights": weights, "groups": groups, "time": time_column(time)}
        options = LinearOptions(unordered=time is False, block_size=block_size, loss=loss)
        return cls.on(read_formula(formula, data, subset, missing, eval_env, extras, options))

    def _fit(self, settings: RankSettings) -> RLMResults:
        return RLMResults(
            self, settings, fit_marginally(self.panel, self.rows, self.options, settings)
        )


rlm = RLM.from_formula
