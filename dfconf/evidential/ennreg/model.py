"""The ENNreg model."""

from __future__ import annotations

from numpy.typing import ArrayLike

from dfconf._base.model import warn_of_doubts
from dfconf._base.predictive import PredictiveModel
from dfconf._checks import check_integer
from dfconf._formula import Data, Design, EvalEnv, Missing, Subset
from dfconf._runtime import thread_count
from dfconf._typing import RngLike
from dfconf.evidential.ennreg.options import ENNregOptions
from dfconf.evidential.ennreg.results import ENNregResults
from dfconf.evidential.ennreg.trained import Trained
from dfconf.evidential.ennreg.training import train
from dfconf.evidential.ennreg.units import Units
from dfconf.exceptions import ConvergenceWarning, warn
from dfconf.ranks import Draws


class ENNreg(PredictiveModel[ENNregOptions]):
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

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        prototypes: int = 30,
        xi: float | None = None,
        rho: float | None = None,
    ) -> None:
        self.options = ENNregOptions(prototypes, xi, rho)
        self.design = Design.from_arrays(endog, exog, missing=missing)
        self.options.check_size(*self.design.exog.shape)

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
        options = ENNregOptions(prototypes, xi, rho)
        design = Design.from_formula(
            formula, data, subset=subset, missing=missing, eval_env=eval_env, penalised=True,
            check=lambda _, coding, rows: options.check_size(rows, len(coding.names)),
        )  # fmt: skip
        return cls.of(design, options)

    def fit(
        self, *, rng: RngLike = 0, workers: int | None = None, maxiter: int = 1000
    ) -> ENNregResults:
        """Choose the penalties by cross-validation, and train.

        Parameters
        ----------
        rng : int, Generator or None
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
        given = self.options.penalties()
        network, support, record, held_out = train(
            x, y, int(self.options.prototypes), given, maxiter, draws, thread_count(workers)
        )
        if not record.converged:
            warn(
                f"ENNreg was still improving after maxiter={maxiter} steps. Raise maxiter.",
                ConvergenceWarning,
            )
        trained = Trained(network, support, inputs, response, record, held_out, draws.seed, given)
        return warn_of_doubts(ENNregResults(self, trained))


ennreg = ENNreg.from_formula
