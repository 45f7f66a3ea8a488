"""The regression of an experiment, and the statistic of every assignment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from dfconf._checks import check_size
from dfconf._numerics.fixed_effects import FixedEffects, crossed, degrees_taken, is_nested
from dfconf._runtime import batches, ordered_map
from dfconf._typing import FloatArray, IntArray
from dfconf.causal.experiment.assignments import Assignments
from dfconf.ranks import Draws

MAX_WORK = 20_000_000_000
_BATCH_CELLS = 500_000
# A column with less than this share of its length left is explained by the others.
_COLLINEAR = 1e-9
# The same for a squared length that was found by subtraction.
_EXPLAINED = 1e-10


class TreatmentRegression:
    """Least squares for the treatment's coefficient, with the controls and effects removed.

    An intercept comes as an effect with one level. ``slopes`` are as in `FixedEffects`.
    """

    def __init__(
        self,
        endog: FloatArray,
        dose: FloatArray,
        controls: FloatArray,
        effects: Sequence[IntArray],
        slopes: Sequence[FloatArray | None],
    ) -> None:
        self.effects, self.slopes = list(effects), list(slopes)
        self.has_constant = any(slope is None for slope in slopes)
        # Leverages, and the scores of assignments, then have a closed form.
        self.is_one_way = len(effects) == self.has_constant
        self._projection = FixedEffects(effects, None, slopes) if effects else None
        columns = np.column_stack([endog, dose, controls])
        if self.has_constant:
            columns -= columns[0].copy()
        lengths = np.linalg.norm(columns, axis=0)
        if self._projection:
            columns = self._projection.demean(columns)
        kept = np.linalg.norm(columns[:, 2:], axis=0) > _COLLINEAR * lengths[2:]
        scaled = columns[:, 2:][:, kept] / lengths[2:][kept]
        basis, sizes, _ = np.linalg.svd(scaled, full_matrices=False)
        self.basis = basis[:, sizes > _COLLINEAR]
        response, self.dose = (columns[:, :2] - self.basis @ (self.basis.T @ columns[:, :2])).T
        self.length = float(np.linalg.norm(self.dose))
        self.identified = self.length**2 > _EXPLAINED * lengths[1] ** 2
        self.estimate = self.dose @ response / self.length**2 if self.identified else np.nan
        self.resid = response - self.estimate * self.dose
        # How far rounding, of the data or of this arithmetic, can move a statistic.
        self.rounding = float(1e-12 * lengths[0] + 2 * np.spacing(np.abs(endog).max()))

    def demean(self, column: FloatArray) -> FloatArray:
        """The residual of another column on the controls and effects."""
        left = self._projection.demean(column[:, None])[:, 0] if self._projection else column
        return left - self.basis @ (self.basis.T @ left)

    def half_width(self, kind: str, alpha: float, clusters: IntArray) -> float:
        """Of the usual interval: "asymptotic", "hc3" (with one effect at most) or "cluster"."""
        n, weights = len(self.dose), self.dose / self.length**2
        levels = degrees_taken(self.effects, self.slopes, clusters if kind == "cluster" else None)
        df = n - 1 - self.basis.shape[1] - levels
        if df < 1:
            return np.inf
        if kind == "hc3":
            leverage = np.square(self.basis).sum(axis=1) + weights * self.dose
            leverage += sum(1 / np.bincount(codes)[codes] for codes in self.effects)
            free = leverage < 1 - 1e-10
            if (np.abs(self.dose[~free]) > 1e-6 * self.length).any():
                return np.inf
            scores = (weights * self.resid)[free] / (1 - leverage[free])
            return float(-special.ndtri(alpha / 2) * np.linalg.norm(scores))
        if kind == "cluster":
            scores = np.bincount(clusters, weights * self.resid)
            variance = scores @ scores * len(scores) / (len(scores) - 1) * (n - 1) / df
            df = len(scores) - 1
        else:
            variance = self.resid @ self.resid / df / self.length**2
        return float(-special.stdtrit(df, alpha / 2) * np.sqrt(variance))


@dataclass(frozen=True, eq=False)
class Scores:
    """Each assignment's treatment column, residualised and scaled to length 1, by its products.

    Attributes
    ----------
    heights, cosines
        The products with the residuals and with the observed treatment's own residual, in units
        where assignment i has the statistic ``heights[i] + cosines[i] * (estimate - effect)``.
        So the observed assignment has the height 0 and the cosine 1.
    lengths
        The length before scaling, relative to the observed one.
    numbers
        The place of each in the list of all assignments, or among the draws.
    complete
        Whether these are all the assignments that the controls leave anything of.
    """

    heights: FloatArray
    cosines: FloatArray
    lengths: FloatArray
    numbers: IntArray
    complete: bool

    @classmethod
    def of(
        cls,
        fit: TreatmentRegression,
        assignments: Assignments,
        m: int,
        draws: Draws,
        workers: int | None,
    ) -> Scores:
        complete = assignments.count <= m
        total, cells = int(min(assignments.count, m)), _Cells(fit, assignments)
        check_size("Assignments × rows", total * len(cells.sizes), MAX_WORK, "Lower m.")

        def score(span: slice) -> FloatArray:
            return cells.products(
                assignments.listed(span) if complete else assignments.drawn(draws, span)
            )

        spans = batches(total, max(_BATCH_CELLS // len(cells.sizes), 64 * complete))
        heights, overlaps, squares = np.vstack(
            list(ordered_map(score, spans, workers, "Reassigning"))
        ).T
        # An assignment that the controls explain could not have been analysed, so the test is
        # conditional on not having drawn one.
        numbers = np.flatnonzero(squares)
        lengths = np.sqrt(squares[numbers]) / fit.length
        scales = lengths * fit.length**2
        return cls(
            heights[numbers] / scales, overlaps[numbers] / scales, lengths, numbers, complete
        )


class _Cells:
    """The rows, merged where they share their unit, their period and all their effects."""

    def __init__(self, fit: TreatmentRegression, assignments: Assignments) -> None:
        cells = assignments.units
        values = [np.unique(s, return_inverse=True)[1] for s in fit.slopes if s is not None]
        for factor in (assignments.periods, *fit.effects, *values):
            cells = cells if is_nested(cells, factor) else crossed(cells, factor)
        _, first, cells = np.unique(cells, return_index=True, return_inverse=True)
        self.sizes = np.bincount(cells).astype(float)
        self.units, self.periods = assignments.units[first], assignments.periods[first]
        self.paths = assignments.paths - fit.has_constant * assignments.paths.mean()
        columns = (fit.resid, fit.dose, *fit.basis.T)
        self.sums = np.column_stack([np.bincount(cells, column) for column in columns])
        codes = [levels[first] for levels in fit.effects]
        slopes = [None if slope is None else slope[first] for slope in fit.slopes]
        self.effects = None if fit.is_one_way else FixedEffects(codes, self.sizes, slopes)
        # One effect needs only the sum over each level, which is several times quicker.
        self.levels = sparse.csr_matrix((0, len(first)))
        if codes and fit.is_one_way:
            weights = self.sizes / np.sqrt(np.bincount(codes[0], self.sizes))[codes[0]]
            self.levels = sparse.csr_matrix((weights, (codes[0], np.arange(len(first)))))

    def products(self, assigned: IntArray) -> FloatArray:
        """For each assignment, its products with both residuals, and its own squared length."""
        if self.paths.shape[1] == 1 and len(self.units) == assigned.shape[1]:
            doses = self.paths[:, 0][assigned]
        else:
            doses = self.paths[assigned[:, self.units], self.periods]
        products, whole = doses @ self.sums, np.square(doses) @ self.sizes
        if self.effects:
            squares = self.sizes @ np.square(self.effects.demean(doses.T))
        else:
            squares = whole - np.square(self.levels @ doses.T).sum(axis=0)
        squares -= np.square(products[:, 2:]).sum(axis=1)
        return np.column_stack([products[:, :2], squares * (squares > _EXPLAINED * whole)])
