"""A fitted classifier with its scored rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dfconf._base.model import Model
from dfconf._guarantee import Doubt
from dfconf._inference.checks import Residuals, examined_rows, exchangeability_doubts
from dfconf._typing import FloatArray, IntArray
from dfconf.prediction.calibration import Batch, Calibration
from dfconf.prediction.classes.options import ClassOptions
from dfconf.prediction.classes.scores import ClassRanks, class_scores
from dfconf.prediction.estimators.probabilities import Probabilities, classes_of
from dfconf.prediction.estimators.raw import Inputs, numbers_of
from dfconf.prediction.guarantee import Coverage, learnt_note, learnt_terms
from dfconf.prediction.held_out import HeldOut
from dfconf.prediction.reopening import warn_of_changed_fit
from dfconf.ranks import Draws

_REMEDY = "Calibrate on the latest rows only, and watch the coverage as new ones come."


class ClassCalibration(Calibration[ClassOptions]):
    """The calibration of a classifier, which ranks the score of each class."""

    def __init__(
        self,
        model: Model[ClassOptions],
        seed: int,
        folds: IntArray,
        held: HeldOut | None,
        classifier: Probabilities | None,
    ) -> None:
        super().__init__(model, seed, folds, held)
        design, options = self.design, self.options
        self.classes = pd.Index(classes_of(design), tupleize_cols=False)
        if classifier is None and options.prefit:
            classifier = Probabilities.prefit(design, options.estimator)
        self.classifier = classifier or Probabilities.fit(
            design, self.trained, options.estimator, options.ridge, seed
        )
        self.exog, self.labels = self.inputs(), self.endog.astype(np.int64)
        # Those of every class, from which the summary finds the size of the sets.
        probabilities, own = self.probabilities(self.exog), np.arange(len(self.labels))
        self.likeliest = probabilities.argmax(axis=1)
        self.all_scores = class_scores(probabilities, options.score)
        self.scores = self.all_scores[own, self.labels]
        if options.score == "randomized_aps":
            self.scores += Draws(seed).uniforms(0, 1, len(own))[0] * probabilities[own, self.labels]
        self.ranks = ClassRanks(
            self.scores, self.labels, len(self.classes), self.groups, options.by_class
        )

    def probabilities(self, exog: Inputs) -> FloatArray:
        return self.classifier(exog, len(self.classes))

    def contours(self, batch: Batch) -> FloatArray:
        scores = class_scores(self.probabilities(batch.exog), self.options.score)
        return self.ranks.contours(scores, batch.codes)

    def pvalues(self, batch: Batch, endog: FloatArray) -> FloatArray:
        return self.contours(batch)[np.arange(len(endog)), endog.astype(int)]

    def verify(self, scores: FloatArray) -> None:
        # Scores above 1 only break ties, which files of format 2 did not.
        if not np.allclose(np.minimum(self.scores, 1), np.minimum(scores, 1), rtol=0, atol=1e-4):
            warn_of_changed_fit(self.options.model_name, "sets")

    def coverage(self, doubts: tuple[Doubt, ...]) -> Coverage:
        apart = self.held is not None or self.options.prefit
        cells = ["class"] if self.options.by_class else []
        if self.groups.labels is not None:
            cells.append("stratum")
        within = f"in each {' and '.join(cells)}"
        rows = "the calibration rows" if apart else "the rows"
        assumption = f"{rows} and the new row are exchangeable (i.i.d. will do)"
        if cells:
            assumption += f" with{within}"
        if apart:
            assumption += ", the model was fitted without them"
        assumption += ", and the new row's class is one of those known. The model may be wrong."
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
