"""Average marginal effects on a probability or an expected count.

Such an effect is not linear in the coefficients. Its gradient is a contrast, and the effect is
followed along the line on which the likelihood falls least, over that contrast's interval.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special

from dfconf._formula import Held
from dfconf._inference.bounds import Bounds
from dfconf._inference.marginal import Predictors, RowGroups, derivatives, row_groups
from dfconf._inference.marginal.slopes import _index as slope_index
from dfconf._runtime import progress
from dfconf._typing import BoolArray, FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks import Level

# From the linear predictor: the mean and its first two derivatives.
Mean = Callable[[FloatArray], tuple[FloatArray, FloatArray, FloatArray]]
_POINTS_PER_SIDE = 5
# In standard errors, how far along the line an effect of zero is sought.
_SOUGHT = 2.0 ** np.arange(-1, 5.5, 0.5)


def logistic_mean(predictor: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    p, q = special.expit(predictor), special.expit(-predictor)
    return p, p * q, p * q * (q - p)


def exponential_mean(predictor: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    mean = np.exp(np.minimum(predictor, 300.0))
    return mean, mean, mean


@dataclass(frozen=True, eq=False)
class AverageEffect:
    """Both arrays have the design's columns, and then the offset.

    If it ``is_derivative``, ``changed`` holds the derivatives of the ``rows``, and otherwise the
    same rows at another level.
    """

    mean: Mean
    rows: FloatArray
    changed: FloatArray
    is_derivative: bool
    weights: FloatArray

    def take(self, used: BoolArray) -> AverageEffect:
        rows, changed, weights = self.rows[used], self.changed[used], self.weights[used]
        return AverageEffect(self.mean, rows, changed, self.is_derivative, weights / weights.sum())

    def __call__(self, theta: FloatArray) -> float:
        point = np.append(theta, 1.0)
        (level, slope, _), changed = self.mean(self.rows @ point), self.changed @ point
        each = slope * changed if self.is_derivative else self.mean(changed)[0] - level
        return float(self.weights @ each)

    def gradient(self, theta: FloatArray) -> FloatArray:
        point = np.append(theta, 1.0)
        (_, slope, bend), changed = self.mean(self.rows @ point), self.changed @ point
        first, second = (
            (bend * changed, slope) if self.is_derivative else (-slope, self.mean(changed)[1])
        )
        return ((self.weights * first) @ self.rows + (self.weights * second) @ self.changed)[:-1]


@dataclass(frozen=True, eq=False)
class EffectBounds:
    """``root @ root.T`` is the covariance of ``theta``. The ``bounds`` surround the ``origin``."""

    theta: FloatArray
    root: FloatArray
    bounds: Bounds
    origin: FloatArray
    level: Level

    def row(self, effect: AverageEffect) -> list[float]:
        """The estimate, the ends of its interval, and its p-value."""
        estimate, gradient = effect(self.theta), effect.gradient(self.theta)
        if not (error := float(np.linalg.norm(gradient @ self.root))):
            return [estimate, estimate, estimate, float(not estimate)]
        contrast = gradient[None] / error
        direction, center = self.root @ (contrast[0] @ self.root), contrast @ self.origin

        def along(errors: float) -> float:
            return effect(self.theta + errors * direction)

        ends, reached = self.bounds.intervals(contrast, self.level)[0] - center, [estimate]
        for end in ends:
            steps = np.linspace(0, end, _POINTS_PER_SIDE)[1:] if np.isfinite(end) else np.empty(0)
            reached += [*map(along, steps)] or [end]
        crossed = (step for step in -np.sign(estimate) * _SOUGHT if along(step) * estimate < 0)
        if (beyond := next(crossed, None)) is None:
            # The line turns away before it reaches zero, so its tangent is followed as well.
            zero = -estimate / error
            reached += [*(estimate + error * ends)]
        else:
            zero = optimize.brentq(along, 0.0, beyond)
        pvalue = self.bounds.pvalues(contrast, center + zero, self.level.m)[0]
        return [estimate, min(reached), max(reached), float(pvalue)]


def slope_table(
    effects: list[tuple[str, AverageEffect]],
    predictors: Predictors,
    name: str,
    by: RowGroups,
    bounds: EffectBounds,
) -> pd.DataFrame:
    """A row for each of the labelled effects in each group."""
    codes, groups = row_groups(predictors, by)
    count, rows, notes = 1 if groups is None else len(groups), [], []
    with progress(count * len(effects), "Marginal effects") as advance:
        for members in (codes == group for group in range(count)):
            for _, effect in effects:
                used = members & np.isfinite(effect.rows + effect.changed).all(axis=1)
                estimable = effect.weights[used].any()
                rows.append(bounds.row(effect.take(used)) if estimable else [np.nan] * 4)
                partly = f"over the {used.sum()} estimable rows of {members.sum()}"
                notes.append("" if used.sum() == members.sum() else partly)
                advance(1)
    index = slope_index(name, [label for label, _ in effects], groups)
    frame = pd.DataFrame(rows, index, ["estimate", "lower", "upper", "pvalue"])
    return frame.assign(note=notes) if any(notes) else frame


def average_effects(
    predictors: Predictors, name: str, at: Held, mean: Mean, shifts: FloatArray, weights: FloatArray
) -> Iterator[tuple[str, AverageEffect]]:
    """The derivative, or the difference between each level and the baseline.

    ``shifts`` add to each row's linear predictor, as a log exposure does.
    """
    data = predictors.data.copy()
    for other, values in predictors.held(at).items():
        if len(values) > 1:
            raise InputError(f"at takes one value of {other} here. Call slopes once for each.")
        data[other] = values.array.repeat(len(data))

    def encoded(frame: pd.DataFrame) -> FloatArray:
        rows = predictors.encode(frame)
        rows[:, -1] += shifts
        return rows

    if (levels := predictors.levels(name)) is None:
        is_number = data[name].dtype.kind in "iuf"
        changes = derivatives(predictors, name, data) if is_number else np.zeros(1)
        if not np.nan_to_num(changes).any():
            raise InputError(f"The formula has no slope in {name}. Make a column of its levels.")
        yield name, AverageEffect(mean, encoded(data), changes, True, weights)
        return
    if len(levels) < 2:
        raise InputError(f"{name} is the same in every row, so it has no effect to estimate.")
    baseline, *others = (
        encoded(data.assign(**{name: levels.array[[j]].repeat(len(data))}))
        for j in range(len(levels))
    )
    for level, rows in zip(levels.iloc[1:], others, strict=True):
        yield f"{level} - {levels.iloc[0]}", AverageEffect(mean, baseline, rows, False, weights)
