"""The model of conformal prediction sets for a class."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dfconf._base.model import warn_of_doubts
from dfconf._base.predictive import one_held_out
from dfconf._checks import check_size
from dfconf._formula import Data, Design, EvalEnv, Missing, PerRow, Subset, as_frame, codes_of
from dfconf._inference.outcomes import NEW_ROW, Outcome, Outcomes, Trial
from dfconf._runtime import thread_count
from dfconf._typing import FloatArray, RngLike, Self
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.prediction.classes.options import ClassOptions, logistic_penalty
from dfconf.prediction.classes.results import ConformalClassesResults
from dfconf.prediction.estimators.designs import design_of_arrays, design_of_formula
from dfconf.prediction.estimators.probabilities import MAX_CELLS, classes_of, with_classes_of
from dfconf.prediction.estimators.wrappers import Classifier
from dfconf.prediction.groups import split_rows
from dfconf.prediction.model import EstimatorModel
from dfconf.prediction.options import column_name
from dfconf.ranks import Draws

_MANY_CLASSES = 30


class ConformalClasses(EstimatorModel[ClassOptions]):
    """Prediction sets for the next label, on arrays. They hold whatever the classifier.

    Parameters
    ----------
    endog : array
        The label of each row.
    exog : array or DataFrame
        One column for each predictor.
    missing : {"raise", "drop"}
    **options
        As in `conformal_classes`.

    References
    ----------
    Sadinle et al. (2019): the smallest sets of classes, and coverage of each class.

    Romano et al. (2020): adaptive sets of classes.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.sin(np.arange(200.0) ** 2)
    >>> dc.ConformalClasses(np.where(x > 0, "up", "down"), x).fit().predict_set([0.9])
        down    up
    0  False  True
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        estimator: Classifier | None = None,
        score: Literal["lac", "aps", "randomized_aps"] = "lac",
        by_class: bool = True,
        nonempty: bool = True,
        strata: PerRow | None = None,
        calibration_size: float | None = None,
        prefit: bool = False,
        encode: bool = True,
        ridge: float | None = None,
    ) -> None:
        options = ClassOptions(
            estimator=estimator, score=score, by_class=by_class, group_column=column_name(strata),
            calibration_size=calibration_size, prefit=prefit, encode=encode,
            ridge=logistic_penalty(ridge, estimator), nonempty=nonempty,
        ).checked()  # fmt: skip
        extras = {"groups": strata}
        design = design_of_arrays(endog, exog, missing, extras, raw=not encode, labels=True)
        self.design, self.options = (
            _with_checked_classes(design, options),
            options.for_design(design),
        )

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        estimator: Classifier | None = None,
        score: Literal["lac", "aps", "randomized_aps"] = "lac",
        by_class: bool = True,
        nonempty: bool = True,
        strata: PerRow | None = None,
        calibration_size: float | None = None,
        prefit: bool = False,
        encode: bool = True,
        ridge: float | None = None,
    ) -> ConformalClasses:
        """Sets of classes that hold the next label with probability at least 1 − α.

        One part of the rows fits a classifier, and the other calibrates it.

        Parameters
        ----------
        formula, data, subset, missing, eval_env
            As in `dfconf.sps`. The response holds labels, of two classes or more.
        estimator : object with ``fit(X, y)`` and ``predict_proba(X)``, optional
            In place of multinomial logistic regression. Its ``classes_`` names its columns.
        score : {"lac", "aps", "randomized_aps"}
            One minus the probability of the class, which gives the smallest sets; or the total
            probability of the classes that are at least as likely, which grows them at hard rows.
            The last takes a random share of the class's own probability off each calibration score,
            and keeps the class that crosses the threshold. It is MAPIE's ``"aps"``.
        by_class : bool
            Calibrate within each class, so that each is covered, however rare it is. A class with
            fewer than 1/α − 1 calibration rows is then in every set. If False the sets are
            smaller, but they cover only on average over the classes, and may miss a rare one.
        nonempty : bool
            Give an empty set the likeliest class. That can only raise the coverage.
        strata : str or array, optional
            Calibrate within each stratum, so that the guarantee holds in each.
        calibration_size : float, default 0.5
            The share of the rows that calibrates.
        prefit : bool
            The estimator was fitted on other rows, and all of these calibrate.
        encode : bool
            If False, the estimator gets the columns that the formula names as a DataFrame, with
            their text and missing values.
        ridge : float, default 1
            Without an estimator: the penalty on the slopes of the standardised columns. It is
            ``1 / C`` in scikit-learn's ``LogisticRegression``.

        Returns
        -------
        ConformalClasses
            Its ``fit`` gives `ConformalClassesResults`.

        References
        ----------
        Vovk et al. (2005): full and split conformal prediction.

        Sadinle et al. (2019): the smallest sets of classes, and coverage of each class.

        Romano et al. (2020): adaptive sets of classes.

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> x = np.sin(np.arange(300.0) ** 2)
        >>> data = {"x": x, "size": np.select([x < -0.5, x < 0.5], ["small", "medium"], "large")}
        >>> dc.conformal_classes("size ~ x", data).fit().contour({"x": 0.95}).cut(0.1)
        ['large']
        """
        options = ClassOptions(
            estimator=estimator, score=score, by_class=by_class, group_column=column_name(strata),
            calibration_size=calibration_size, prefit=prefit, encode=encode,
            ridge=logistic_penalty(ridge, estimator), nonempty=nonempty,
        ).checked()  # fmt: skip
        design = design_of_formula(
            as_frame(data), raw=not encode, labels=True, formula=formula, subset=subset,
            missing=missing, eval_env=eval_env, extras={"groups": strata},
            check=lambda _, coding, rows: options.check_columns(len(coding.names)),
        )  # fmt: skip
        return cls.of(_with_checked_classes(design, options), options.for_design(design))

    def fit(self, *, rng: RngLike = 0, workers: int | None = None) -> ConformalClassesResults:
        """Fit the classifier and score the rows. The level is chosen later, at each prediction.

        Parameters
        ----------
        rng : int or Generator
            Seeds the split, a randomized score, and any ``random_state`` that an estimator leaves
            unset.
        workers : int, optional
            Accepted as by every model. Only an estimator's own threads are used.

        Returns
        -------
        ConformalClassesResults
        """
        thread_count(workers)
        design, options, draws = self.design, self.options, Draws.from_rng(rng)
        folds = np.zeros(design.nobs, dtype=np.int64)
        if not options.prefit:
            cells = codes_of(design.extras["groups"])[0] if "groups" in design.extras else None
            # Dealing out each class evenly is valid only if each is calibrated by itself.
            if options.by_class:
                labels = design.endog.astype(np.int64)
                cells = labels if cells is None else cells * len(classes_of(design)) + labels
            folds = split_rows(design.nobs, cells, options.calibration_size, draws)
        return warn_of_doubts(ConformalClassesResults(self, draws.seed, folds))

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with labels drawn from ``truth``, a row of probabilities for each row.

        Returns
        -------
        ConformalClasses
        """
        passed = np.cumsum(truth, axis=1)[:, :-1] < rng.random(len(truth))[:, None]
        return self.of(replace(self.design, endog=passed.sum(axis=1) * 1.0), self.options)

    def trial(self, trial: Trial) -> Outcomes:
        """One replication of `dfconf.coverage_study`. The width is the size of the set.

        Returns
        -------
        dict
        """
        design = self.simulate(trial.truth, trial.noise, trial.rng).design
        new, old, strata = one_held_out(design, trial.rng)
        results = self.of(old, self.options).fit(rng=trial.settings.seed)
        members = results.predict_set(
            new.data, trial.settings.level.alpha, strata=strata.get("strata")
        ).to_numpy()[0]
        covers, size = bool(members[int(new.endog[0])]), float(members.sum())
        return {
            (NEW_ROW, "prediction"): Outcome(
                type(self).__name__, results.guarantee.kind, covers, size
            )
        }


conformal_classes = ConformalClasses.from_formula


def _with_checked_classes(design: Design, options: ClassOptions) -> Design:
    if options.prefit:
        design = with_classes_of(options.estimator, design)
    if len(classes := classes_of(design)) < 2:
        raise InputError(
            f"The response {design.response} has only one class, {classes[0]!r}, in the rows "
            "used. At least two are needed."
        )
    if not options.prefit:
        _warn_of_numbers(design, classes)
    check_size("Rows × classes", design.nobs * len(classes), MAX_CELLS, "Merge rare classes.")
    options.check_columns(len(design.names))
    return design


def _warn_of_numbers(design: Design, classes: tuple[object, ...]) -> None:
    """Whole numbers can be labels, but seldom so many with so few rows each."""
    if isinstance(classes[0], int) and len(classes) > max(_MANY_CLASSES, design.nobs / 10):
        warn(
            f"The response {design.response} has {len(classes):,} different numbers in "
            f"{design.nobs:,} rows, and each counts as a class. If it is a quantity, use "
            "dfconf.conformal.",
            InputWarning,
        )
