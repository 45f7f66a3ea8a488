"""A fitted classifier with its scored rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dfconf._formula import Design, NewRows
from dfconf._guarantee import Doubt
from dfconf._inference.checks import Residuals, examined_rows, exchangeability_doubts
from dfconf._typing import FloatArray, IntArray
from dfconf.prediction.classes.options import ClassOptions
from dfconf.prediction.classes.scores import ClassRanks, class_scores
from dfconf.prediction.estimators.probabilities import Probabilities, classes_of
from dfconf.prediction.estimators.raw import numbers_of, rows_of
from dfconf.prediction.groups import Groups
from dfconf.prediction.guarantee import Coverage, learnt_note
from dfconf.prediction.held_out import HeldOut, scored_inputs
from dfconf.prediction.symmetry import learnt_terms
from dfconf.ranks import Draws

_REMEDY = "Calibrate on the latest rows only, and watch the coverage as new ones come."


class ClassCalibration:
    """The rows of fold 0 calibrate, or else the ``held`` ones alone."""

    def __init__(
        self,
        design: Design,
        options: ClassOptions,
        seed: int,
        folds: IntArray,
        held: HeldOut | None,
        classifier: Probabilities | None,
    ) -> None:
        self.design, self.options, self.seed, self.held = design, options, seed, held
        self.classes = pd.Index(classes_of(design), tupleize_cols=False)
        self.trained = np.flatnonzero(folds < 0)
        if classifier is None and options.prefit:
            classifier = Probabilities.prefit(design, options.estimator)
        self.classifier = classifier or Probabilities.fit(
            design, self.trained, options.estimator, options.ridge, seed
        )
        self.groups = Groups.of_fit(design, folds, options.group_column, held)
        rows: Any = slice(None) if held else np.flatnonzero(folds >= 0)
        self.exog = scored_inputs(design, held) if held else rows_of(design, rows)
        self.index = (held or design).index[rows]
        self.labels = (held or design).endog[rows].astype(np.int64)
        # Those of every class, from which the summary finds the size of the sets.
        probabilities, own = self.probabilities(self.exog), np.arange(len(self.labels))
        self.all_scores = class_scores(probabilities, options.score)
        self.scores = self.all_scores[own, self.labels]
        if options.score == "randomized_aps":
            self.scores += Draws(seed).uniforms(0, 1, len(own))[0] * probabilities[own, self.labels]
        self.ranks = ClassRanks(
            self.scores, self.labels, len(self.classes), self.groups, options.by_class
        )

    def probabilities(self, exog: Any) -> FloatArray:
        return self.classifier(exog, len(self.classes))

    def scores_of(self, exog: Any) -> FloatArray:
        return class_scores(self.probabilities(exog), self.options.score)

    def read(self, new: Any, strata: Any, response: bool = False) -> tuple[NewRows, IntArray]:
        return self.groups.read(self.design, self.options.group_column, new, strata, response)

    def coverage(self, doubts: tuple[Doubt, ...]) -> Coverage:
        apart = self.held is not None or self.options.prefit
        cells = ["class"] * self.options.by_class + ["stratum"] * (self.groups.labels is not None)
        within = f"in each {' and '.join(cells)}" if cells else ""
        assumption = (
            f"the {'calibration ' * apart}rows and the new row are exchangeable (i.i.d. will do)"
            + f" with{within}" * bool(cells)
            + ", the model was fitted without them" * apart
            + ", and the new row's class is one of those known. The model may be wrong."
        )
        scope = f"{within}, on average over x" if cells else "on average over x"
        scope += "" if self.options.by_class else " and the classes, not in each class"
        unproven = "" if self.held else learnt_note(learnt_terms(self.design))
        return Coverage(1, 0.0, unproven, scope, assumption, doubts)

    def find_doubts(self) -> Iterator[Doubt | None]:
        scores, picks = self.scores, examined_rows(len(self.scores))
        # A file sorted by class has runs of like scores, which tell nothing of time.
        changes = np.count_nonzero(np.diff(self.labels))
        if self.options.by_class or changes <= 3 * len(self.classes):
            scores = pd.Series(scores).groupby(self.labels).rank(pct=True).to_numpy()
        scores = scores[picks]
        residuals = Residuals(scores, numbers_of(self.exog[picks]), scores - scores.mean())
        for doubt in exchangeability_doubts(self.design, residuals, scores):
            yield doubt and replace(doubt, remedy=_REMEDY)
