"""Results of conformal prediction for classes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._base.held_out import refuse_swapped
from dfconf._base.model import Model, warn_of_doubts
from dfconf._checks import check_alpha, float_array
from dfconf._formula import Design, NewData, NewRows, PerRow
from dfconf._report import Axes, Summary
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.possibility import ClassContour
from dfconf.prediction.classes import report as class_report
from dfconf.prediction.classes.calibration import ClassCalibration
from dfconf.prediction.classes.options import SAVED_CLASS_OPTIONS, ClassOptions
from dfconf.prediction.classes.scores import class_scores
from dfconf.prediction.estimators.designs import check_flag, labels_in
from dfconf.prediction.estimators.probabilities import Probabilities, classes_of
from dfconf.prediction.groups import require_one_row
from dfconf.prediction.held_out import HeldOut
from dfconf.prediction.results import CalibratedResults


class ConformalClassesResults(CalibratedResults[ClassCalibration]):
    """A fitted classifier with scored rows, which gives sets of classes at any level.

    Get one from ``conformal_classes(...).fit()``.

    References
    ----------
    Sadinle et al. (2019): the smallest sets of classes, and coverage of each class.

    Romano et al. (2020): adaptive sets of classes.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.sin(np.arange(200.0) ** 2)
    >>> results = dc.conformal_classes("y ~ x", {"x": x, "y": np.where(x > 0, "up", "down")}).fit()
    >>> results.predict_set({"x": [-0.9, 0.9]})
        down     up
    0   True  False
    1  False   True
    """

    saved_kind = "conformal/classes"

    _saved_options = SAVED_CLASS_OPTIONS

    def __init__(
        self,
        model: Model[ClassOptions],
        seed: int,
        folds: IntArray,
        held: HeldOut | None = None,
        classifier: Probabilities | None = None,
    ) -> None:
        super().__init__(model, ClassCalibration(model, seed, folds, held, classifier))

    @property
    def classes(self) -> pd.Index:
        """The classes, in the order of the columns of every answer."""
        return self._calibration.classes.copy()

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The likeliest class of each row.

        Parameters
        ----------
        new : DataFrame, dict or array, optional
            The rows to predict; by default, those of the fit.

        Returns
        -------
        Series
        """
        rows = self._design.encode(new)
        labels = pd.Series(
            self._calibration.classes[self._calibration.probabilities(rows.exog).argmax(axis=1)]
        )
        if not rows.complete.all():
            labels = labels.astype(object).set_axis(np.flatnonzero(rows.complete))
            labels = labels.reindex(range(len(rows.index)))
        return labels.set_axis(rows.index)

    def predict_proba(self, new: NewData | None = None) -> pd.DataFrame:
        """The classifier's own probabilities. They have no guarantee.

        Parameters
        ----------
        new : DataFrame, dict or array, optional
            The rows to predict; by default, those of the fit.

        Returns
        -------
        DataFrame
            One column per class.
        """
        rows = self._design.encode(new)
        return self._frame(rows, rows.spread(self._calibration.probabilities(rows.exog)))

    def predict_set(
        self,
        new: NewData | None = None,
        alpha: float = 0.1,
        *,
        strata: PerRow | None = None,
        nonempty: bool | None = None,
    ) -> pd.DataFrame:
        """The classes whose contour is above ``alpha``, for each new row.

        Parameters
        ----------
        new : DataFrame, dict or array
        alpha : float
        strata : str or array, optional
        nonempty : bool, optional
            Give an empty set the likeliest class. By default as in the model, which does.

        Returns
        -------
        DataFrame
            Booleans, one column per class; NA in a row with a missing value.
            ``attrs["guarantee"]`` says what holds, and ``attrs["note"]`` explains empty sets and
            classes that are in every set.
        """
        level, (rows, codes) = check_alpha(alpha), self._calibration.encode(new, strata)
        probabilities = self._calibration.probabilities(rows.exog)
        members = self._calibration.ranks.sets(
            class_scores(probabilities, self._options.score), codes, level
        )
        empty = np.flatnonzero(~members.any(axis=1) & (codes >= 0))
        nonempty = self._options.nonempty if nonempty is None else check_flag("nonempty", nonempty)
        if nonempty:
            members[empty, probabilities[empty].argmax(axis=1)] = True
        if rows.complete.all() and (codes >= 0).all():
            frame = self._frame(rows, members)
        else:
            known = np.where(codes[:, None] >= 0, members, np.nan)
            frame = self._frame(rows, rows.spread(known)).astype("boolean")
        shortage = class_report.shortage(self._calibration, codes, level)
        emptiness = "" if nonempty else class_report.emptiness(len(empty), self._options.score)
        frame.attrs["guarantee"] = str(self._coverage.at(level))
        frame.attrs["note"] = f"{shortage} {emptiness}".strip()
        if shortage:
            warn(shortage, InputWarning)
        return frame

    def contours(self, new: NewData | None = None, *, strata: PerRow | None = None) -> pd.DataFrame:
        """π(k | x), the conformal p-value of each class, for each new row.

        Parameters
        ----------
        new : DataFrame, dict or array, optional
            The rows to predict; by default, those of the fit.
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.

        Returns
        -------
        DataFrame
            One column per class.
        """
        rows, batch = self._calibration.read(new, strata)
        frame = self._frame(rows, rows.spread(self._calibration.contours(batch)))
        frame.attrs["guarantee"] = str(self._coverage.of_contour())
        return frame

    def contour(self, row: NewData, *, strata: PerRow | None = None) -> ClassContour:
        """The possibility contour π(k | x) of one new row.

        Parameters
        ----------
        row : dict or DataFrame
            One new row.
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.

        Returns
        -------
        ClassContour
        """
        rows, batch = self._calibration.read(row, strata)
        require_one_row(rows, batch.codes)
        values = dict(
            zip(
                classes_of(self._design), self._calibration.contours(batch)[0].tolist(), strict=True
            )
        )
        return ClassContour(values, str(self._coverage.of_contour()), self._design.response)

    def calibrate(self, data: NewData, *, strata: PerRow | None = None) -> ConformalClassesResults:
        """The same fitted classifier, calibrated on these held-out rows alone.

        ``strata`` and classes may be new to the fit.

        Parameters
        ----------
        data : DataFrame, dict or (endog, exog)
            Rows with their responses, which the fit has not seen.
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.

        Returns
        -------
        ConformalClassesResults
        """
        refuse_swapped(data)
        fit, design = self._calibration, _with_classes_in(data, self._design)
        held = fit.held_out(design, data, strata)
        model = self.model.of(design, self._options)
        return warn_of_doubts(
            ConformalClassesResults(model, self._seed, self._folds, held, fit.classifier)
        )

    def summary(self, alpha: float = 0.1) -> Summary:
        """The guarantee, the size of the sets, and how each class fares.

        Parameters
        ----------
        alpha : float
            The error probability.

        Returns
        -------
        Summary
        """
        return class_report.summary(self._calibration, self._coverage, check_alpha(alpha))

    def plot_contour(
        self,
        row: NewData,
        *,
        alpha: float = 0.1,
        strata: PerRow | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The contour of one new row as bars, with its set at ``alpha``.

        Parameters
        ----------
        row : dict or DataFrame
            One new row.
        alpha : float
            The error probability.
        strata : str or array, optional
            The stratum of each row, unless the model knows its column.
        ax : Axes, optional
            By default, a new figure.

        Returns
        -------
        Axes
        """
        level = check_alpha(alpha)
        label = self._coverage.at(level).label
        return class_report.plot_contour(self.contour(row, strata=strata), float(level), label, ax)

    def as_truth(self, params: ArrayLike | None = None) -> FloatArray:
        """What a coverage study takes as true: each row's probabilities, by default as fitted.

        Returns
        -------
        ndarray
        """
        truth = float_array("params", self.predict_proba() if params is None else params)
        shape = (self.nobs, len(self._calibration.classes))
        if truth.shape != shape or truth.min() < 0 or not np.allclose(truth.sum(axis=1), 1):
            raise InputError(
                f"params must be probabilities of the shape {shape}, by row and class."
            )
        return truth

    def _frame(self, rows: NewRows, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, index=rows.index, columns=self.classes, copy=False)


def _with_classes_in(data: NewData, design: Design) -> Design:
    """New classes go last, so that the others keep their codes."""
    known = classes_of(design)
    found = labels_in(data, design)
    if not (added := [label for label in found if label not in set(known)]):
        return design
    if len(added) == len(found):
        # Then they are the same classes under other labels, which reading them will say.
        return design
    classes: Any = (*known, *added)
    return replace(design, classes=classes)
