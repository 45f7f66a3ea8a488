"""What each method guarantees, in numbers and in words."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from dfconf._formula import Design
from dfconf._guarantee import Doubt, Guarantee, Kind
from dfconf._report import percent
from dfconf._typing import State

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
    if not learnt:
        return ""
    return (
        f". What was learnt from the rows ({', '.join(learnt)}) did not see the new row, so the "
        "coverage can be lower, and far lower with few rows. For a guarantee, give the knots and "
        "bounds, centres, sigma or scale as numbers, or use calibrate on fresh rows"
    )


def learnt_terms(design: Design) -> list[str]:
    memory = design.encoder.memory if design.encoder else {}
    return [code for code, state in memory.items() if not _was_given(state)]


def _was_given(state: State) -> bool:
    given = {word: value for word, value in state.get("kwargs", {}).items() if value is not None}
    centred = isinstance(given.get("constraints"), str)
    spline = {"knots", "lower_bound", "upper_bound"} <= given.keys() and not centred
    basis = np.ndim(given.get("centers", 0)) > 0 and "sigma" in given
    return spline or basis or state.get("fixed", False)
