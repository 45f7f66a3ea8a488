"""The ENNreg model."""

from __future__ import annotations

from typing import Any

from dfconf._base.model import warn_of_doubts
from dfconf._base.predictive import PredictiveModel
from dfconf._checks import check_integer, check_number, check_size
from dfconf._formula import Data, Design, EvalEnv, Missing, Subset
from dfconf._runtime import thread_count
from dfconf._typing import RngLike
from dfconf.evidential.ennreg.results import ENNregResults
from dfconf.evidential.ennreg.trained import Trained
from dfconf.evidential.ennreg.training import FOLDS, train
from dfconf.evidential.ennreg.units import Units
from dfconf.exceptions import ConvergenceWarning, InputError, warn
from dfconf.ranks import Draws

MAX_PROTOTYPES, MAX_INPUTS, MAX_ROWS = 1000, 1000, 10**6
MAX_CELLS, MAX_SLOPES = 5 * 10**6, 50_000
_LARGEST_PENALTY = 1e6


class ENNreg(PredictiveModel):
    """Evidential regression on arrays: each prediction is a `GRFN`.

    Parameters
    ----------
    endog : array
        The response of each row.
    exog : array or DataFrame
        One column for each predictor. Constant ones are ignored.
    missing : {"raise", "drop"}
    **options
        As in `ennreg`.

    References
    ----------
    Denœux (2022): the ENNreg network and its loss.

    Denœux (2023): random fuzzy sets, and Gaussian random fuzzy numbers.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.linspace(0, 6, 20)
    >>> results = dc.ENNreg(np.sin(x) + 0.1 * np.cos(9 * x**2), x).fit(rng=0)
    >>> (results.predict_grfn([3.0, 1000.0]).h > 0).tolist()
    [True, False]
    """

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        prototypes: int = 30,
        xi: float | None = None,
        rho: float | None = None,
    ) -> ENNreg:
        """Evidential regression from a formula: it tells noise from ignorance.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ x + C(g)"``. It is evaluated as Python code. The model finds curves and
            interactions by itself, and the units of the columns do not matter.
        data : DataFrame
        subset : boolean mask or row labels, optional
        missing : {"drop", "raise"}
        eval_env : mapping or int, optional
            Where the formula finds your variables and functions; by default, at the call.
        prototypes : int
            For each network. At most one is used for every four rows that it trains on.
        xi : float, optional
            The penalty on the precisions h, which moves uncertainty from noise to ignorance.
        rho : float, optional
            The penalty on γ², which makes the fit smoother. By default both are chosen by
            cross-validation. They apply to standardised data.

        Returns
        -------
        ENNreg
            The model. Its ``fit`` gives `ENNregResults`.

        References
        ----------
        Denœux (2022): the ENNreg network and its loss.

        Denœux (2023): random fuzzy sets, and Gaussian random fuzzy numbers.

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> x = np.linspace(0, 6, 20)
        >>> results = dc.ennreg("y ~ x", {"x": x, "y": x + 0.1 * np.cos(9 * x**2)}).fit(rng=0)
        >>> round(results.predict({"x": [3.0]}).item())
        3
        """
        return cls._from_call(locals())

    @classmethod
    def _reading(cls, options: dict[str, Any]) -> dict[str, Any]:
        return {"penalised": True}

    @classmethod
    def _checked(cls, design: Design, **given: Any) -> dict[str, Any]:
        check_integer("prototypes", given["prototypes"], 1, MAX_PROTOTYPES)
        for name in ("xi", "rho"):
            if given[name] is not None:
                given[name] = check_number(name, given[name], 0, _LARGEST_PENALTY)
        if design.nobs < FOLDS:
            raise InputError(
                f"ENNreg needs at least {FOLDS} rows, one for each fold; got {design.nobs}."
            )
        check_size("The number of columns", len(design.names), MAX_INPUTS, "Use fewer inputs.")
        slopes = given["prototypes"] * len(design.names)
        check_size("Prototypes × columns", slopes, MAX_SLOPES, "Use fewer prototypes.")
        check_size("The number of rows", design.nobs, MAX_ROWS, "Fit on a sample of the rows.")
        check_size("Rows × columns", design.exog.size, MAX_CELLS, "Fit on a sample of the rows.")
        return given

    def fit(
        self, *, rng: RngLike = None, workers: int | None = None, maxiter: int = 1000
    ) -> ENNregResults:
        """Choose the penalties by cross-validation, and train.

        Parameters
        ----------
        rng : int or Generator, optional
            The seed of the folds and of the first prototypes, kept as ``results.seed``.
        workers : int, optional
            Threads, used from 2,000 rows. The results do not depend on it.
        maxiter : int
            The most optimiser steps for each network, once the penalties are chosen.

        Returns
        -------
        ENNregResults
        """
        draws, maxiter = Draws.from_rng(rng), check_integer("maxiter", maxiter)
        exog, endog = self.design.exog, self.design.endog[:, None]
        inputs, response = Units.of(exog), Units.of(endog)
        x, y = inputs.for_training(exog), response.for_training(endog)[:, 0]
        given = {name: self.options[name] for name in ("xi", "rho")}
        network, support, record, held_out = train(
            x, y, int(self.options["prototypes"]), given, maxiter, draws, thread_count(workers)
        )
        if not record.converged:
            warn(
                f"ENNreg was still improving after maxiter={maxiter} steps. Raise maxiter.",
                ConvergenceWarning,
            )
        trained = Trained(network, support, inputs, response, record, held_out, draws.seed, given)
        return warn_of_doubts(ENNregResults(self, trained))


ennreg = ENNreg.from_formula
