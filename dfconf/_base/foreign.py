"""The fits of other packages, in the words of ours."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dfconf._guarantee import Guarantee


@dataclass(frozen=True)
class ForeignFit:
    """What a table shows of a fit by statsmodels, linearmodels, pyfixest or the like."""

    params: pd.Series
    ends: Any
    guarantee: Guarantee
    endog_names: object
    fixed_effects: list[str]
    nobs: int | None
    n_clusters: int | None
    rsquared: float | None


def has_intervals(fit: Any) -> bool:
    spellings = (("params", "conf_int"), ("coef", "confint"))
    return any(all(hasattr(fit, name) for name in names) for names in spellings)


def read_foreign(fit: Any, level: float) -> ForeignFit:
    if not hasattr(fit, "conf_int"):
        return _of_pyfixest(fit, level)
    # linearmodels asks for the level, where statsmodels asks for alpha.
    by_level = "level" in inspect.signature(fit.conf_int).parameters
    ends = fit.conf_int(level=level) if by_level else fit.conf_int(alpha=1 - level)
    model, params = getattr(fit, "model", None), fit.params
    if not isinstance(params, pd.Series):
        params = pd.Series(params, getattr(model, "exog_names", None))
    response, effects = getattr(model, "endog_names", None), []
    if hasattr(model, "dependent"):
        frame = fit.model.dependent
        frame = frame.dataframe if hasattr(frame, "dataframe") else frame.pandas
        response = frame.columns[0]
        for kind, name in zip(("entity", "time"), frame.index.names, strict=False):
            effects += [str(name or kind)] * getattr(model, f"{kind}_effects", False)
        effects += ["Other"] * getattr(model, "other_effects", False)
    return ForeignFit(
        params,
        ends,
        _claim(fit, level, getattr(fit, "cov_type", None)),
        response,
        effects,
        getattr(fit, "nobs", None),
        getattr(fit, "n_groups", None),
        getattr(fit, "rsquared", None),
    )


def _of_pyfixest(fit: Any, level: float) -> ForeignFit:
    # Only the estimates and intervals are public, so the rest is shown if it is there.
    held = vars(fit)
    clusters = np.unique(held.get("_G") or [])
    return ForeignFit(
        fit.coef(),
        fit.confint(alpha=1 - level),
        _claim(fit, level, held.get("_vcov_type_detail")),
        held.get("_depvar"),
        [name.strip() for name in (held.get("_fixef") or "").split("+") if name],
        held.get("_N"),
        clusters[0] if len(clusters) == 1 else None,
        held.get("_r2"),
    )


def _claim(fit: Any, level: float, errors: object) -> Guarantee:
    source = type(fit).__module__.partition(".")[0]
    assumes = f"the conditions of {source}" + (f" for {errors} standard errors" if errors else "")
    return Guarantee("approximate", level, assumes)
