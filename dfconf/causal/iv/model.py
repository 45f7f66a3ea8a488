"""The linear model with endogenous regressors and instruments."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._base.model import RankModel
from dfconf._caching import cached_property
from dfconf._checks import float_matrix
from dfconf._formula import (
    Data,
    Design,
    EvalEnv,
    Missing,
    PerRow,
    Subset,
    as_frame,
    caller_namespace,
)
from dfconf._formula.absorbed import Absorbed, design_with_effects
from dfconf._formula.data.columns import is_dask
from dfconf._inference.timing import Time, time_column
from dfconf._numerics.rows import RowSource
from dfconf._typing import FloatArray, Self
from dfconf.causal.iv.results import IVResults
from dfconf.causal.iv.roles import Brackets, Roles
from dfconf.causal.iv.two_stage import TwoStage
from dfconf.exceptions import InputError
from dfconf.ranks import RankSettings


class IV(RankModel[Roles, IVResults]):
    """The model of `iv` on arrays, in the order of linearmodels. No intercept is added.

    Parameters
    ----------
    endog : array
        The response.
    exog, endogenous, instruments : array or DataFrame
        The controls (or None), the endogenous regressors, and the excluded instruments.
    weights, groups, time, missing
        As in `iv`.

    References
    ----------
    Anderson and Rubin (1949): a test that holds however weak the instruments are.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> z, u = np.linspace(0, 5, 60), np.sin(np.arange(60) ** 2)
    >>> dc.IV(2 * (z + u) + u, None, z + u, z).fit().conf_int().round(1).to_numpy()
    array([[1.9, 2.1]])
    """

    # On Dask the design has no rows, and this reads them.
    partitions: RowSource | None = None

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike | None,
        endogenous: ArrayLike,
        instruments: ArrayLike,
        *,
        weights: PerRow | None = None,
        groups: PerRow | None = None,
        time: Time = None,
        missing: Missing = "raise",
    ) -> None:
        given = {"w": exog, "x": endogenous, "z": instruments}
        parts = _frames({prefix: part for prefix, part in given.items() if part is not None}, endog)
        frame = pd.concat(parts, axis=1)
        extras = {"weights": weights, "groups": groups, "time": time_column(time)}
        self.design = Design.from_arrays(endog, frame, missing=missing, extras=extras)
        places = iter(range(frame.shape[1]))
        *_, own, excluded = (tuple(next(places) for _ in part) for part in parts)
        roles = Roles(own, excluded, Absorbed()).check(self.design)
        self.options = _checked(_count_groups(self.design), roles, time)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        weights: PerRow | None = None,
        groups: PerRow | None = None,
        time: Time = None,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
    ) -> IV:
        """Instrumental variables, with confidence sets that hold however weak the instruments are.

        The noise must be independent and symmetric, given the instruments and the controls. It may
        have any variances and any tails, and nothing is assumed of the first stage.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ w + [x ~ z1 + z2] | firm"``: controls, the endogenous regressors with
            their instruments in brackets, and any absorbed effects. The intercept is implied.
        data : DataFrame
            From pandas or Dask.
        weights : str or array, optional
            Precision weights. They must depend neither on the noise nor on an endogenous regressor.
        groups : str or array, optional
            Clusters, within which the noise may be dependent. With fixed effects the default is as
            in `ols`.
        time, subset, missing, eval_env
            As in `ols`.

        Returns
        -------
        IV
            Its ``fit`` gives `IVResults`.

        References
        ----------
        Anderson and Rubin (1949) for the test; Dufour (1997) on why a valid set must sometimes be
        unbounded; Dufour and Taamouti (2005) for the projection; and those of `ols`.

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> z, u = np.linspace(0, 5, 60), np.sin(np.arange(60) ** 2)
        >>> data = {"z": z, "x": z + u, "y": 1 + 2 * (z + u) + u}
        >>> results = dc.iv("y ~ [x ~ z]", data).fit()
        >>> np.round(results.confidence_set("x"), 1)
        array([[2. , 2.2]])
        """
        extras = {"weights": weights, "groups": groups, "time": time_column(time)}
        brackets = Brackets.of(formula)
        if is_dask(data):
            from dfconf._inference.partitioned.rows import PartitionedRows

            namespace = caller_namespace(eval_env)
            rows = PartitionedRows(brackets.joined, data, subset, missing, namespace, extras)
            reserved = [weights, groups, *rows.absorbed.columns]
            roles = brackets.roles(rows.design, rows.absorbed, rows.frame_columns, reserved)
            grouped = groups is not None
            roles = replace(roles, summary=rows.summary, grouped=grouped, weighted=rows.weighted)
            model = cls.of(rows.design, _checked(rows.groups, roles, time))
            panel = roles.panel(rows.design)
            panel.require_independent(roles.order(panel))
            model.partitions = rows.reordered(roles.order(panel))
            return model
        frame = as_frame(data)
        design, absorbed = design_with_effects(
            brackets.joined, frame, extras,
            subset=subset, missing=missing, eval_env=eval_env,
            check=partial(brackets.check_size, list(frame.columns)),
        )  # fmt: skip
        reserved = [weights, groups, time, *absorbed.columns]
        roles = brackets.roles(design, absorbed, list(frame.columns), reserved)
        return cls.of(design, _checked(_count_groups(design), roles, time))

    @property
    def formula(self) -> str | None:
        return self.options.formula

    def _fit(self, settings: RankSettings) -> IVResults:
        return IVResults(self, settings, self.partitions)

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with this noise, on which the endogenous regressors lean as estimated.

        Returns
        -------
        IV
        """
        fit, exog = self._pilot, self.design.exog.copy()
        resid, left = np.hsplit(fit.whitened[:, len(fit.reduced) :], [1])
        leaning = np.linalg.lstsq(resid, left, rcond=None)[0][0]
        exog[:, self.options.endogenous] += np.outer(noise - fit.residuals(fit.rows), leaning)
        endog = exog[:, fit.columns] @ truth + noise
        return self.of(replace(self.design, endog=endog, exog=exog), self.options)

    @cached_property
    def _pilot(self) -> TwoStage:
        panel = self.options.panel(self.design)
        return TwoStage(panel, self.options, RankSettings.of(None, 1000, None, 0, 1))


def _count_groups(design: Design) -> int | None:
    return design.extras["groups"].nunique() if "groups" in design.extras else None


def _checked(groups: int | None, roles: Roles, time: Time) -> Roles:
    if groups == 1:
        raise InputError("groups has only one cluster. Each gets one sign, so several are needed.")
    return replace(roles, unordered=time is False)


def _frames(parts: dict[str, ArrayLike], endog: ArrayLike) -> list[pd.DataFrame]:
    """Arrays get names by their role, and the index of whatever has one."""
    labelled = [p for p in (*parts.values(), endog) if isinstance(p, pd.Series | pd.DataFrame)]
    frames = []
    for prefix, part in parts.items():
        if np.shape(part)[:1] != np.shape(endog)[:1]:
            raise InputError("endog, exog, endogenous and instruments must have the same rows.")
        if not isinstance(part, pd.Series | pd.DataFrame):
            values = float_matrix("Each array", part, finite=False)
            names = [f"{prefix}{j + 1}" for j in range(values.shape[1])]
            part = pd.DataFrame(values, labelled[0].index if labelled else None, names)
        frames.append(pd.DataFrame(part))
    return frames


iv = IV.from_formula
