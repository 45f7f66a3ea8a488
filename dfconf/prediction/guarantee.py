"""What each method guarantees, in numbers and in words."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from dfconf._guarantee import Doubt, Guarantee, Kind
from dfconf._report import percent
from dfconf._typing import IntArray
from dfconf.prediction.groups import Groups
from dfconf.prediction.regression.scores import Trainer
from dfconf.prediction.symmetry import learnt_from_rows

NAMES = {
    "full": "Full conformal",
    "split": "Split conformal",
    "jackknife+": "Jackknife+",
    "cv+": "CV+",
}


@dataclass(frozen=True)
class Coverage:
    """Coverage is at least ``1 - factor·α - excess``; ``unproven`` says why it may not be."""

    factor: int
    excess: float
    unproven: str
    scope: str
    assumption: str
    doubts: tuple[Doubt, ...]

    @classmethod
    def of(
        cls,
        trainer: Trainer,
        folds: IntArray,
        groups: Groups,
        calibrated: bool,
        doubts: tuple[Doubt, ...],
    ) -> Coverage:
        method = "split" if calibrated else trainer.options.method
        excess, even = 0.0, True
        for members in groups.members if method == "cv+" else ():
            sizes = np.bincount(folds[members])
            sizes = sizes[sizes > 0]
            excess = max(excess, _cv_excess(len(members), len(sizes)))
            even &= bool(sizes.min() == sizes.max())
        scope = "on average over x, not at each x"
        rows = "the calibration rows" if calibrated or trainer.options.prefit else "the rows"
        assumption = f"{rows} and the new row are exchangeable (i.i.d. will do)"
        if shift := trainer.options.likelihood_ratio:
            scope = "on average over the new law of x, not at each x"
            assumption = (
                "the rows are independent, y given x has the same law in new rows, and "
                "likelihood_ratio is their true density of x over the old one"
            )
        if groups.labels is not None:
            scope, assumption = f"in each group, {scope}", f"{assumption} within each group"
        if calibrated or trainer.options.prefit:
            assumption += ", and the model was fitted without " + (rows if shift else "them")
        elif method == "jackknife+" and trainer.options.estimator is not None:
            assumption += ", and the estimator ignores their order"
        if "folds" in trainer.design.extras and not calibrated:
            assumption += ", and the folds were chosen without regard to the data"
        assumption += ". The model may be wrong."
        unproven = "" if even else ". The bound is proven only for folds of equal size"
        if not calibrated:
            unproven += learnt_note(learnt_from_rows(trainer.design, trainer.options))
        if shift and shift.estimated:
            unproven += (
                ". The likelihood ratio is an estimate, and its error can lower the coverage"
            )
        factor = 1 if method in ("full", "split") else 2
        return cls(factor, excess, unproven, scope, assumption, doubts)

    def at(self, alpha: Fraction) -> Guarantee:
        level = max(float(1 - self.factor * alpha) - self.excess, 0.0)
        formula = "1 − α" if self.factor == 1 else "1 − 2α" + self._term("−")
        scope = f"({formula}), {self.scope}"
        if self.factor == 2:
            scope += f". With a stable model it is usually near {percent(float(1 - alpha))}"
        # Rounding must not promise more than holds.
        return self._claim(math.floor(1000 * level) / 1000 if self.excess else level, scope)

    def of_contour(self) -> Guarantee:
        bound = "α" if self.factor == 1 else "2α" + self._term("+")
        return self._claim(None, f"P(π(Y | X) ≤ α) ≤ {bound} for every α, {self.scope}")

    def _claim(self, level: float | None, scope: str) -> Guarantee:
        kind: Kind = "approximate" if self.unproven else "guaranteed"
        return Guarantee(kind, level, self.assumption, self.doubts, scope + self.unproven)

    def _term(self, sign: str) -> str:
        return f" {sign} {self.excess:.2g}" if self.excess else ""


def learnt_note(learnt: list[str]) -> str:
    return (
        f". What was learnt from the rows ({', '.join(learnt)}) did not see the new row, so the "
        "coverage can be lower, and far lower with few rows. For a guarantee, give the knots and "
        "bounds, centres, sigma or scale as numbers, or use calibrate on fresh rows"
    ) * bool(learnt)


def _cv_excess(n: int, folds: int) -> float:
    """Theorem 4 of Barber, Candès, Ramdas and Tibshirani (2021); at most sqrt(2 / n)."""
    if folds == 1:
        return 1.0
    return min(2 * (1 - 1 / folds) / (n / folds + 1), (1 - folds / n) / (folds + 1))
