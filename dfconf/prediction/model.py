"""The conformal model."""

from __future__ import annotations

from typing import Any

from dfconf._formula import Design
from dfconf._formula.coding import MAX_COLUMNS
from dfconf._results import Model
from dfconf._runtime import thread_count
from dfconf._typing import RngLike
from dfconf.prediction.fitting import assign_folds, check_design, fit_method
from dfconf.prediction.options import Options, are_labels
from dfconf.prediction.results import ConformalResults
from dfconf.prediction.scores import Trainer
from dfconf.ranks import Draws


class Conformal(Model):
    """Prediction sets for the next response, on arrays. They hold whatever the model.

    Parameters
    ----------
    endog : array or Series
    exog : array or DataFrame
        No intercept is added.
    missing : {"raise", "drop"}
    method, estimator, kernel, lam, score, groups, and the rest
        As in `conformal`.

    Examples
    --------
    >>> x = np.arange(40.0)
    >>> results = Conformal(2 * x + np.sin(x**2), x).fit()
    >>> results.predict_interval([50.0]).round(1)
       lower  upper
    0   98.7  101.0
    """

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        method: str = "full",
        estimator: Any = None,
        kernel: Any = None,
        lam: float = 0.0,
        score: str = "absolute",
        groups: Any = None,
        folds: Any = None,
        calibration_size: float | None = None,
        prefit: bool = False,
        scale_estimator: Any = None,
        quantiles: tuple[float, float] | None = None,
        missing: str = "raise",
    ) -> None:
        options, extras = _read(locals())
        design = Design.from_arrays(endog, exog, missing=missing, response="any", extras=extras)
        self._setup(design, options)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        subset: Any = None,
        missing: str = "drop",
        eval_env: Any = None,
        method: str = "full",
        estimator: Any = None,
        kernel: Any = None,
        lam: float = 0.0,
        score: str = "absolute",
        groups: Any = None,
        folds: Any = None,
        calibration_size: float | None = None,
        prefit: bool = False,
        scale_estimator: Any = None,
        quantiles: tuple[float, float] | None = None,
    ) -> Conformal:
        """Prediction sets for the next response, from a formula. They hold whatever the model.

        Parameters
        ----------
        formula, data, subset, missing, eval_env
            As in `dfconf.sps`.
        method : {"full", "split", "jackknife+", "cv+"}
            The first two cover with probability at least 1 - α, the others about 1 - 2α or more.
        estimator : object with ``fit(X, y)`` and ``predict(X)``, optional
            In place of least squares; not for ``"full"``. A copy gets the formula's columns
            without the intercept. For quantile scores, a pair (lower, upper).
        kernel : kernel or callable, optional
            Kernel ridge, with an unpenalised intercept if the formula has one.
        lam : float
            The loss is half the sum of squares plus ``lam`` times the squared norm of the slopes,
            or of the function in the kernel's space. scikit-learn's ``alpha`` is ``2 * lam``.
        score : {"absolute", "normalized", "quantile"}
            The last two let the width follow the noise.
        groups : str or array, optional
            Calibrate within each group, so that the guarantee holds in each.
        folds : int, str or array, default 10
            For ``"cv+"``: the number of folds, or the fold of each row.
        calibration_size : float, default 0.5
            For ``"split"``: the share of the rows that calibrates.
        prefit : bool
            For ``"split"``: the estimator was fitted on other rows, and all of these calibrate.
        scale_estimator : object, optional
            For normalized scores: predicts the absolute residual. By default, the same model does.
        quantiles : pair, default (0.05, 0.95)
            For quantile scores without an estimator: the levels of linear quantile regression.

        Examples
        --------
        >>> data = {"x": range(12), "y": [0, 3, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22]}
        >>> contour = conformal("y ~ x", data).fit().contour({"x": 6})
        >>> contour.upper(11, 13), round(contour.upper(20, np.inf), 3)
        (1.0, 0.077)
        """
        options, extras = _read(locals())
        design = Design.from_formula(
            formula, data, subset=subset, missing=missing, eval_env=eval_env, response="any",
            extras=extras, max_levels=MAX_COLUMNS,
        )  # fmt: skip
        return cls._from_design(design, options)

    def _setup(self, design: Design, options: Options) -> None:
        check_design(design, options)
        self.design, self._options = design, options

    def fit(self, *, rng: RngLike = None, workers: int | None = None) -> ConformalResults:
        """Fit the model and score the rows. The level is chosen later, at each prediction.

        Parameters
        ----------
        rng : int or Generator, optional
            Seeds the split or the folds, and any ``random_state`` that an estimator leaves unset.
            By default a fresh seed is drawn, and kept as ``results.seed``.
        workers : int, optional
            Threads for prediction; by default all processors. The results do not depend on it.
        """
        thread_count(workers)
        trainer = Trainer(self.design, self._options, Draws.from_rng(rng))
        folds = assign_folds(self.design, self._options, trainer.draws)
        return ConformalResults(trainer, folds, fit_method(trainer, folds), workers)._examined()


conformal = Conformal.from_formula


def _read(arguments: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
    """The options among a constructor's arguments, and those with a value for each row."""
    names = Options.__dataclass_fields__.keys() - {"group_column"} | {"groups"}
    folds = arguments["folds"]
    extras = {"groups": arguments["groups"], "folds": folds if are_labels(folds) else None}
    return Options.of(**{name: arguments[name] for name in names}), extras
