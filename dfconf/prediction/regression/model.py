"""The conformal model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import pandas as pd
from numpy.typing import ArrayLike

from dfconf._base.model import warn_of_doubts
from dfconf._formula import Data, Design, EvalEnv, Missing, PerRow, Subset, as_frame
from dfconf._formula.coding import MAX_COLUMNS
from dfconf._runtime import thread_count
from dfconf._typing import RngLike
from dfconf.exceptions import InputError
from dfconf.kernels.base import KernelLike
from dfconf.prediction.estimators.designs import design_of_arrays, design_of_formula
from dfconf.prediction.estimators.wrappers import Estimator
from dfconf.prediction.intervals.fitting import assign_folds, calibration_share, check_design
from dfconf.prediction.intervals.options import (
    ConformalOptions,
    are_labels,
    chosen_method,
    fold_count,
    penalty,
)
from dfconf.prediction.model import EstimatorModel
from dfconf.prediction.options import column_name
from dfconf.prediction.regression.results import ConformalResults
from dfconf.prediction.shift import Shift
from dfconf.ranks import Draws


class Conformal(EstimatorModel[ConformalOptions]):
    """Prediction sets for the next response, on arrays. They hold whatever the model.

    Parameters
    ----------
    endog : array
        The response of each row.
    exog : array or DataFrame
        One column for each predictor. No intercept is added.
    missing : {"raise", "drop"}
    **options
        As in `conformal`.

    References
    ----------
    Vovk et al. (2005): full and split conformal prediction.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.arange(40.0)
    >>> results = dc.Conformal(2 * x + np.sin(x**2), x).fit()
    >>> results.predict_interval([50.0]).round(1)
       lower  upper
    0   98.7  101.0
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        method: Literal["auto", "full", "split", "jackknife+", "cv+"] = "auto",
        estimator: Estimator | tuple[Estimator, Estimator] | None = None,
        kernel: KernelLike | None = None,
        ridge: float | None = None,
        lam: float | None = None,
        score: Literal["absolute", "normalized", "quantile"] = "absolute",
        strata: PerRow | None = None,
        folds: int | PerRow | None = None,
        calibration_size: float | None = None,
        prefit: bool = False,
        scale_estimator: Estimator | None = None,
        quantiles: tuple[float, float] | None = None,
        weights: None = None,
        encode: bool = True,
        likelihood_ratio: Callable[[pd.DataFrame], ArrayLike] | None = None,
    ) -> None:
        chosen = chosen_method(method, estimator, score, folds, calibration_size, likelihood_ratio)
        options = ConformalOptions(
            method=chosen, estimator=estimator, kernel=kernel, lam=penalty(ridge, lam), score=score,
            group_column=column_name(strata), folds=fold_count(folds), prefit=prefit, encode=encode,
            calibration_size=calibration_size, scale_estimator=scale_estimator, quantiles=quantiles,
        ).checked()  # fmt: skip
        extras = _per_row(strata, folds, weights)
        design = design_of_arrays(endog, exog, missing, extras, raw=not encode, labels=False)
        self.design, self.options = _prepared(design, options, method, likelihood_ratio, None)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        method: Literal["auto", "full", "split", "jackknife+", "cv+"] = "auto",
        estimator: Estimator | tuple[Estimator, Estimator] | None = None,
        kernel: KernelLike | None = None,
        ridge: float | None = None,
        lam: float | None = None,
        score: Literal["absolute", "normalized", "quantile"] = "absolute",
        strata: PerRow | None = None,
        folds: int | PerRow | None = None,
        calibration_size: float | None = None,
        prefit: bool = False,
        scale_estimator: Estimator | None = None,
        quantiles: tuple[float, float] | None = None,
        weights: None = None,
        encode: bool = True,
        likelihood_ratio: Callable[[pd.DataFrame], ArrayLike] | None = None,
    ) -> Conformal:
        """Prediction sets for the next response, from a formula. They hold whatever the model.

        Parameters
        ----------
        formula, data, subset, missing, eval_env
            As in `dfconf.sps`.
        method : {"auto", "full", "split", "jackknife+", "cv+"}
            Full and split conformal cover with probability at least 1 - α, the others about
            1 - 2α or more. The default is ``"full"``; or ``"cv+"`` with ``folds``; or ``"split"``
            with an estimator or any other option that needs a split.
        estimator : object with ``fit(X, y)`` and ``predict(X)``, optional
            In place of least squares; not for ``"full"``. A copy gets the formula's columns
            without the intercept. For quantile scores, a pair (lower, upper).
        kernel : kernel or callable, optional
            Kernel ridge, with an unpenalised intercept if the formula has one.
        ridge, lam : float
            Adds ``ridge``, or ``2 * lam``, times the squared norm of the slopes, or of the
            function in the kernel's space, to the sum of squares. It is
            scikit-learn's ``alpha``. Give either.
        score : {"absolute", "normalized", "quantile"}
            The last two let the width follow the noise.
        strata : str or array, optional
            Calibrate within each stratum, so that the guarantee holds in each.
        folds : int, str or array, default 10
            For ``"cv+"``: the number of folds, or the fold of each row.
        calibration_size : float, optional
            The share of the rows that calibrates. It is a half with ``method="split"``. Where
            ``"auto"`` splits it is a quarter, or up to a half if that gives fewer than 20 rows.
        prefit : bool
            For ``"split"``: the estimator was fitted on other rows, and all of these calibrate.
        scale_estimator : object, optional
            For normalized scores: predicts the absolute residual. By default, the same model does.
        quantiles : pair, default (0.05, 0.95)
            For quantile scores without an estimator: the levels of linear quantile regression.
        weights : None
            Not offered. Passing it says what to use for each kind of weight.
        encode : bool
            If False, the estimator gets the columns that the formula names as a DataFrame, with
            their text and missing values. Use it for pipelines and gradient boosting.
        likelihood_ratio : callable, optional
            For ``"split"`` under covariate shift: from a DataFrame of predictors to the density
            of each row among new rows over that among these, up to a constant factor. See
            `estimate_likelihood_ratio`.

        Returns
        -------
        Conformal
            Its ``fit`` gives `ConformalResults`.

        References
        ----------
        Vovk et al. (2005): full and split conformal prediction.

        Lei et al. (2018): conformal regression, and normalized scores.

        Romano et al. (2019): quantile scores.

        Tibshirani et al. (2019): weighted ranks under covariate shift.

        Barber et al. (2021): the jackknife+ and CV+.

        Cella and Martin (2022): conformal p-values as a possibility contour.

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> data = {"x": range(12), "y": [0, 3, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22]}
        >>> contour = dc.conformal("y ~ x", data).fit().contour({"x": 6})
        >>> contour.upper(11, 13), round(contour.upper(20, np.inf), 3)
        (1.0, 0.077)
        """
        chosen = chosen_method(method, estimator, score, folds, calibration_size, likelihood_ratio)
        options = ConformalOptions(
            method=chosen, estimator=estimator, kernel=kernel, lam=penalty(ridge, lam), score=score,
            group_column=column_name(strata), folds=fold_count(folds), prefit=prefit, encode=encode,
            calibration_size=calibration_size, scale_estimator=scale_estimator, quantiles=quantiles,
        ).checked()  # fmt: skip
        frame, extras = as_frame(data), _per_row(strata, folds, weights)
        if encode:
            design = Design.from_formula(
                formula, frame, subset=subset, missing=missing, eval_env=eval_env, extras=extras,
                max_levels=MAX_COLUMNS, offsets=True,
                check=lambda _, coding, rows: options.check_columns(len(coding.names)),
            )  # fmt: skip
        else:
            design = design_of_formula(
                frame, raw=True, labels=False,
                formula=formula, subset=subset, missing=missing, eval_env=eval_env, extras=extras,
            )  # fmt: skip
        return cls.of(*_prepared(design, options, method, likelihood_ratio, frame))

    def fit(self, *, rng: RngLike = 0, workers: int | None = None) -> ConformalResults:
        """Fit the model and score the rows. The level is chosen later, at each prediction.

        Parameters
        ----------
        rng : int, Generator or None
            Seeds the split or the folds, and any ``random_state`` that an estimator leaves unset.
            With None a fresh seed is drawn, and kept as ``results.seed``.
        workers : int, optional
            Threads for prediction; by default all processors. The results do not depend on it.

        Returns
        -------
        ConformalResults
        """
        thread_count(workers)
        draws = Draws.from_rng(rng)
        folds = assign_folds(self.design, self.options, draws)
        return warn_of_doubts(ConformalResults(self, draws.seed, folds, workers=workers))


conformal = Conformal.from_formula


def _per_row(
    strata: PerRow | None, folds: int | PerRow | None, weights: None
) -> dict[str, PerRow | None]:
    if weights is not None:
        raise InputError(
            'conformal takes no weights. For errors of unequal size use score="normalized". For '
            'new rows from another population use method="split" with likelihood_ratio=. For '
            "counts of identical rows, repeat the rows. To weight the fit alone, fit your "
            'estimator on other rows and pass it with method="split", prefit=True.'
        )
    return {"groups": strata, "folds": folds if are_labels(folds) else None}


def _prepared(
    design: Design,
    options: ConformalOptions,
    method: str,
    likelihood_ratio: Callable[[pd.DataFrame], ArrayLike] | None,
    data: pd.DataFrame | None,
) -> tuple[Design, ConformalOptions]:
    """The design with any likelihood ratios, and the options, checked against each other."""
    if "folds" in design.extras and options.method != "cv+":
        raise InputError('folds is only used with method="cv+".')
    if likelihood_ratio is not None:
        if options.method != "split":
            raise InputError('likelihood_ratio is only used with method="split".')
        design, shift = Shift.attached(likelihood_ratio, design, data)
        options = replace(options, likelihood_ratio=shift)
    if method == "auto" and options.method == "split" and not options.prefit:
        size = options.calibration_size or calibration_share(design)
        options = replace(options, calibration_size=size)
    check_design(design, options)
    return design, options.for_design(design)
