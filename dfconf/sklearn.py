"""Conformal prediction as scikit-learn estimators. Only this module needs scikit-learn 1.6+."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils import check_array, check_consistent_length, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dfconf._checks import check_alpha, check_choice, listing
from dfconf._typing import RngLike, Self
from dfconf.exceptions import InputError
from dfconf.prediction.classes.model import ConformalClasses
from dfconf.prediction.estimators.probabilities import cleaned_labels
from dfconf.prediction.estimators.raw import as_table
from dfconf.prediction.estimators.wrappers import Classifier, Estimator, EstimatorError
from dfconf.prediction.regression.model import Conformal

__all__ = ["ConformalClassifier", "ConformalRegressor"]


@contextmanager
def _own_errors() -> Iterator[None]:
    """scikit-learn's tools expect an estimator's errors as it raised them."""
    try:
        yield
    except EstimatorError as error:
        raise error.__cause__ or error from None


class _Conformalized(BaseEstimator):
    estimator: Any
    alpha: float
    results_: Any
    _default: Callable[[], Any]

    def calibrate(self, X: ArrayLike, y: ArrayLike, *, strata: ArrayLike | None = None) -> Self:
        """Keep the fitted model, and calibrate it on these rows alone: MAPIE's ``conformalize``.

        That restores the guarantee after a search over parameters.

        Parameters
        ----------
        X, y : array-like
            Rows that neither the fit nor the search has seen.
        strata : str or array, optional

        Returns
        -------
        self
        """
        table, target = self._labelled_rows(X, y, reset=False)
        with _own_errors():
            self.results_ = self.results_.calibrate((target, table), strata=_by_position(strata))
        return self._calibrated(target)

    def _calibrated(self, target: np.ndarray) -> Self:
        return self

    @property
    def _inner(self) -> Any:
        return self._default() if self.estimator is None else self.estimator

    def _table(self, X: Any, reset: bool = False) -> Any:
        """Frames, texts and sparse matrices go through as they are: they are the estimator's."""
        if not reset:
            check_is_fitted(self)
        if isinstance(X, pd.DataFrame) or hasattr(X, "to_pandas") or hasattr(X, "tocsr"):
            table = as_table(X, "X")
        else:
            X = np.asarray(X) if hasattr(X, "__array__") else X
            table = as_table(X, "X")
            if table.dtype.kind != "O" or table.ndim != 1:
                table = check_array(
                    table if np.ndim(X) > 1 else X,
                    dtype=None,
                    ensure_all_finite=False,
                    allow_nd=True,
                )
        if table.ndim > 1:
            validate_data(self, table, reset=reset, skip_check_array=True)
        # Only text labels count as names. Columns with others are matched by position.
        if reset:
            self._labels = table.columns if isinstance(table, pd.DataFrame) else None
        unnamed = self._labels is not None and not hasattr(self, "feature_names_in_")
        if unnamed and isinstance(table, pd.DataFrame):
            return table.set_axis(self._labels, axis=1)
        return table

    def _labelled_rows(self, X: Any, y: Any, reset: bool = True) -> tuple[Any, np.ndarray]:
        """Rows are matched by position, as everywhere in scikit-learn."""
        check_alpha(self.alpha)
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table = self._table(X, reset=reset)
        target = column_or_1d(
            check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True
        )
        check_consistent_length(table, target)
        if len(target) < 2:
            raise InputError("Conformal prediction needs at least 2 rows; got 1 sample.")
        return table, target

    def _at(self, alpha: float | None) -> float:
        return self.alpha if alpha is None else alpha

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), self._inner
        parts = inner if isinstance(inner, tuple | list) else [inner]
        for name in ("allow_nan", "sparse"):
            known = all(isinstance(part, BaseEstimator) for part in parts)
            setattr(
                tags.input_tags,
                name,
                known and all(getattr(get_tags(p).input_tags, name) for p in parts),
            )
        return tags


class ConformalRegressor(RegressorMixin, _Conformalized):
    """Any regressor, with prediction intervals that hold whatever the model.

    Put preprocessing inside ``estimator``, as a ``Pipeline``. Steps before this one, and a search
    over its parameters, have seen the rows that calibrate, which voids the guarantee;
    `calibrate` on fresh rows restores it.

    Parameters
    ----------
    estimator : regressor, default ``LinearRegression()``
        It gets X as given. For quantile scores, a pair (lower, upper).
    alpha : float
        The error probability, unless `predict_interval` is given another.
    method : {"split", "cv+", "jackknife+"}
    conformity_score : {"absolute", "normalized", "quantile"}
        The ``score`` of `dfconf.conformal`.
    calibration_size, folds, prefit, scale_estimator, likelihood_ratio
        As in `dfconf.conformal`. To clone a prefitted estimator, wrap it in ``FrozenEstimator``.
    random_state : int, Generator or None

    Attributes
    ----------
    results_ : ConformalResults
        For ``summary``, ``contour``, ``track`` and ``save``.

    References
    ----------
    Vovk et al. (2005): full and split conformal prediction.

    Barber et al. (2021): the jackknife+ and CV+.

    Examples
    --------
    >>> import numpy as np
    >>> from dfconf.sklearn import ConformalRegressor
    >>> X = np.sin(np.arange(100.0) ** 2)[:, None]
    >>> model = ConformalRegressor().fit(X, 2 * X[:, 0] + np.sin(np.arange(100.0) ** 3))
    >>> model.predict_interval([[0.5]]).round().abs()
       lower  upper
    0    0.0    2.0
    """

    _default = LinearRegression

    def __init__(
        self,
        estimator: Estimator | tuple[Estimator, Estimator] | None = None,
        *,
        alpha: float = 0.1,
        method: Literal["split", "cv+", "jackknife+"] = "split",
        conformity_score: Literal["absolute", "normalized", "quantile"] = "absolute",
        calibration_size: float | None = None,
        folds: int | None = None,
        prefit: bool = False,
        scale_estimator: Estimator | None = None,
        likelihood_ratio: Callable[[pd.DataFrame], ArrayLike] | None = None,
        random_state: RngLike = 0,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.method = method
        self.conformity_score = conformity_score
        self.calibration_size = calibration_size
        self.folds = folds
        self.prefit = prefit
        self.scale_estimator = scale_estimator
        self.likelihood_ratio = likelihood_ratio
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, *, strata: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Fit a copy of the estimator and calibrate it, within each of any ``strata``.

        Parameters
        ----------
        X : array-like
            Whatever the estimator takes.
        y : array-like
            Matched with X by position.
        strata : str or array, optional
            A column of X, or a label for each row.
        **params
            None is supported, so ``sample_weight`` is refused.

        Returns
        -------
        self
        """
        _refuse_fit_params(params)
        table, target = self._labelled_rows(X, y)
        check_choice("method", self.method, ("split", "cv+", "jackknife+"))
        with _own_errors():
            self.results_ = Conformal(
                target, table, estimator=self._inner, score=self.conformity_score, encode=False,
                strata=_by_position(strata), method=self.method, folds=self.folds,
                calibration_size=self.calibration_size, prefit=self.prefit,
                scale_estimator=self.scale_estimator, likelihood_ratio=self.likelihood_ratio,
            ).fit(rng=self.random_state)  # fmt: skip
        return self

    def predict(self, X: ArrayLike, *, return_interval: bool = False) -> Any:
        """The point predictions. ``return_interval`` passes through a ``Pipeline``'s ``predict``.

        Parameters
        ----------
        X : array-like
            Whatever the estimator takes.
        return_interval : bool

        Returns
        -------
        ndarray
            Or with ``return_interval`` a pair: that, and `predict_interval`.
        """
        table = self._table(X)
        with _own_errors():
            points = self.results_.predict(table).to_numpy(copy=True)
        return (points, self.predict_interval(X)) if return_interval else points

    def predict_interval(
        self, X: ArrayLike, alpha: float | None = None, *, strata: ArrayLike | None = None
    ) -> pd.DataFrame:
        """An interval for the response of each row.

        Parameters
        ----------
        X : array-like
            Whatever the estimator takes.
        alpha : float, optional
            By default, the estimator's own.
        strata : str or array, optional
            A column of X, or a label for each row.

        Returns
        -------
        DataFrame
            ``lower`` and ``upper``, with the guarantee in ``attrs["guarantee"]``.
        """
        table = self._table(X)
        with _own_errors():
            return self.results_.predict_interval(
                table, self._at(alpha), strata=_by_position(strata)
            )


class ConformalClassifier(ClassifierMixin, _Conformalized):
    """Any classifier, with sets of classes that hold the label whatever the model.

    Put preprocessing inside ``estimator``, as for `ConformalRegressor`.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, default ``LogisticRegression()``
        It gets X as given.
    alpha : float
        The error probability, unless `predict_set` is given another.
    conformity_score : {"lac", "aps", "randomized_aps"}
        The ``score`` of `dfconf.conformal_classes`.
    by_class, calibration_size, prefit
        As in `dfconf.conformal_classes`.
    random_state : int, Generator or None

    Attributes
    ----------
    classes_ : ndarray
    results_ : ConformalClassesResults
        For ``summary``, ``contour`` and ``save``.

    References
    ----------
    Sadinle et al. (2019): the smallest sets of classes, and coverage of each class.

    Romano et al. (2020): adaptive sets of classes.

    Examples
    --------
    >>> import numpy as np
    >>> from dfconf.sklearn import ConformalClassifier
    >>> X = np.sin(np.arange(100.0) ** 2)[:, None]
    >>> ConformalClassifier().fit(X, np.where(X[:, 0] > 0, "up", "down")).predict_set([[0.9]])
        down    up
    0  False  True
    """

    _default = LogisticRegression

    def __init__(
        self,
        estimator: Classifier | None = None,
        *,
        alpha: float = 0.1,
        conformity_score: Literal["lac", "aps", "randomized_aps"] = "lac",
        by_class: bool = True,
        calibration_size: float | None = None,
        prefit: bool = False,
        random_state: RngLike = 0,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.conformity_score = conformity_score
        self.by_class = by_class
        self.calibration_size = calibration_size
        self.prefit = prefit
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, *, strata: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Fit a copy of the estimator and calibrate it, within each of any ``strata``.

        Parameters
        ----------
        X : array-like
            Whatever the estimator takes.
        y : array-like
            Matched with X by position.
        strata : str or array, optional
            A column of X, or a label for each row.
        **params
            None is supported, so ``sample_weight`` is refused.

        Returns
        -------
        self
        """
        _refuse_fit_params(params)
        table, target = self._labelled_rows(X, y)
        check_classification_targets(target)
        with _own_errors():
            self.results_ = ConformalClasses(
                target, table, estimator=self._inner, score=self.conformity_score, encode=False,
                strata=_by_position(strata), by_class=self.by_class,
                calibration_size=self.calibration_size, prefit=self.prefit,
            ).fit(rng=self.random_state)  # fmt: skip
        self.classes_ = np.asarray(self._inner.classes_) if self.prefit else target[:0]
        return self._calibrated(target)

    def _calibrated(self, target: np.ndarray) -> Self:
        # Metrics compare predictions with y as it is spelt, stray spaces and all.
        self.classes_ = np.union1d(self.classes_, target)
        self._columns = self.results_.classes.get_indexer(cleaned_labels(self.classes_))
        if len(self.classes_) != len(self.results_.classes):
            raise InputError(
                f"Some classes of y differ only in their spaces: {listing(self.classes_, 20)}. "
                "Spell each one way."
            )
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The estimator's own probabilities. They have no guarantee.

        Parameters
        ----------
        X : array-like
            Whatever the estimator takes.

        Returns
        -------
        ndarray
            One column for each of ``classes_``.
        """
        table = self._table(X)
        with _own_errors():
            return self.results_.predict_proba(table).to_numpy()[:, self._columns]

    def predict(self, X: ArrayLike, *, return_set: bool = False) -> Any:
        """The likeliest classes. ``return_set`` passes through a ``Pipeline``'s ``predict``.

        Parameters
        ----------
        X : array-like
            Whatever the estimator takes.
        return_set : bool

        Returns
        -------
        ndarray
            Or with ``return_set`` a pair: that, and `predict_set`.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return (self.classes_[best], self.predict_set(X)) if return_set else self.classes_[best]

    def predict_set(
        self,
        X: ArrayLike,
        alpha: float | None = None,
        *,
        strata: ArrayLike | None = None,
        nonempty: bool = True,
    ) -> pd.DataFrame:
        """The set of classes for each row. With ``nonempty``, at least the likeliest one.

        Parameters
        ----------
        X : array-like
            Whatever the estimator takes.
        alpha : float, optional
            By default, the estimator's own.
        strata : str or array, optional
            A column of X, or a label for each row.
        nonempty : bool

        Returns
        -------
        DataFrame
            A boolean column for each of ``classes_``, with the guarantee in ``attrs["guarantee"]``.
        """
        table = self._table(X)
        with _own_errors():
            members = self.results_.predict_set(
                table, self._at(alpha), strata=_by_position(strata), nonempty=nonempty
            )
        return members.iloc[:, self._columns].set_axis(self.classes_, axis=1)


def _refuse_fit_params(params: dict[str, Any]) -> None:
    if given := [name for name, value in params.items() if value is not None]:
        raise InputError(
            f"fit takes no {listing(given)}: the rows that calibrate must count alike for the "
            "guarantee. For new rows from another population see likelihood_ratio; to weight the "
            "training alone, fit the estimator yourself on other rows and pass prefit=True."
        )


def _by_position(strata: Any) -> Any:
    return strata.to_numpy() if isinstance(strata, pd.Series) else strata
