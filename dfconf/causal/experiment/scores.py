"""The estimate and its robust variance under every assignment."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dfconf._checks import check_size
from dfconf._numerics.fixed_effects import FixedEffects, crossed, is_nested
from dfconf._runtime import batches, ordered_map
from dfconf._typing import FloatArray, IntArray
from dfconf.causal.experiment.layout import Layout
from dfconf.causal.experiment.nulls import SharpNull
from dfconf.causal.experiment.regression import is_identified
from dfconf.ranks import Draws

MAX_WORK = 20_000_000_000
_BATCH_CELLS = 30_000


class Refits(NamedTuple):
    """Regressions of some responses on the treatment of each assignment.

    Attributes
    ----------
    numbers
        The place of each assignment in the list of all, or among the draws.
    estimates
        By assignment, contrast and response.
    plain
        The contrasts' covariance matrices, if the errors had the variance 1.
    robust
        Their sandwich covariances by unit: by assignment, response, contrast, response, contrast.
    """

    numbers: IntArray
    estimates: FloatArray
    plain: FloatArray
    robust: FloatArray


@dataclass(frozen=True, eq=False)
class Scores:
    """The statistic of each assignment, as a function of δ: the estimate less the effect tested.

    Attributes
    ----------
    heights, cosines
        Assignment i has the estimate ``heights[i] + cosines[i] * δ``, once that is scaled to the
        precision of the observed one. So the observed assignment has the height 0 and the cosine 1.
    lengths
        The factor of that scaling.
    numbers
        The place of each in the list of all assignments, or among the draws.
    complete
        Whether these are all the assignments that the covariates leave anything of.
    variances
        If the statistic is studentised, the coefficients of 1, δ and δ² in each robust variance.
    exact
        Whether the statistic is free of the effects that the hypothesis leaves open.
    """

    heights: FloatArray
    cosines: FloatArray
    lengths: FloatArray
    numbers: IntArray
    complete: bool
    variances: FloatArray | None = None
    exact: bool = True


class Reassigner:
    """Refits under all assignments, or under the observed one and m - 1 random ones.

    Rows are merged into cells where they share their unit, period, pattern and all their effects.
    """

    def __init__(self, layout: Layout, m: int, draws: Draws, workers: int | None) -> None:
        self.layout, self.m, self.draws, self.workers = layout, m, draws, workers
        fit, assignments, treatment = layout.regression, layout.assignments, layout.treatment
        cells = assignments.units
        values = [np.unique(s, return_inverse=True)[1] for s in fit.slopes if s is not None]
        for factor in (assignments.periods, treatment.patterns, *fit.effects, *values):
            cells = cells if is_nested(cells, factor) else crossed(cells, factor)
        _, first, self.cells = np.unique(cells, return_index=True, return_inverse=True)
        self.sizes = np.bincount(self.cells).astype(float)
        self.units, self.periods = assignments.units[first], assignments.periods[first]
        self.patterns, self.strata = treatment.patterns[first], assignments.strata[self.units]
        self.table = treatment.table - fit.has_constant * treatment.table.mean(axis=(0, 1))
        self.columns = self.table.reshape(-1, self.table.shape[2]).T.copy()
        self.by_unit = None
        if len(first) > len(assignments.observed):
            self.by_unit = sparse.csr_matrix((np.ones(len(first)), (self.units, range(len(first)))))
        codes, basis = [levels[first] for levels in fit.effects], fit.basis
        self.effects = None
        if fit.is_one_way and codes and not codes[0].any():
            basis = np.column_stack([basis, np.full(len(basis), len(basis) ** -0.5)])
        elif codes:
            slopes = [None if slope is None else slope[first] for slope in fit.slopes]
            self.effects = FixedEffects(codes, self.sizes, slopes)
        self.basis = self._sums(basis)
        self.means = self.basis.T / self.sizes

    def scores(self, contrast: FloatArray) -> Scores:
        """Of one linear combination of the coefficients."""
        null, fit = SharpNull.of(self.layout, contrast[None]), self.layout.regression
        refits, exact = self._under(null, null.contrasts @ fit.estimate, null.directions)
        lengths = np.linalg.norm(contrast @ fit.weights) / np.sqrt(refits.plain[:, 0, 0])
        heights, cosines = refits.estimates[:, 0, :2].T * lengths
        variances = None
        if refits.robust.size:
            robust = refits.robust[:, :, 0, :, 0] * lengths[:, None, None] ** 2
            variances = np.column_stack([robust[:, 0, 0], 2 * robust[:, 0, 1], robust[:, 1, 1]])
        complete = self.layout.assignments.among(null.moving).count <= self.m
        return Scores(heights, cosines, lengths, refits.numbers, complete, variances, exact)

    def standard_error(self, weights: FloatArray) -> float:
        """The observed assignment's, for the estimate with these weights on the rows."""
        means, residuals = self._sums(np.column_stack([weights, self.layout.regression.resid])).T
        return float(np.linalg.norm(np.bincount(self.units, means / self.sizes * residuals)))

    def joint_test(self, contrasts: FloatArray, values: FloatArray) -> tuple[float, bool]:
        """The p-value of Wald's statistic for several restrictions, and whether it is exact."""
        null, fit = SharpNull.of(self.layout, contrasts), self.layout.regression
        errors = np.linalg.norm(contrasts @ fit.weights, axis=1)
        refits, exact = self._under(null, values, null.directions[:, :0], observed=True)
        estimates, covariances = refits.estimates[:, :, 0] / errors, refits.plain
        estimates[np.abs(estimates) <= fit.rounding] = 0.0
        if refits.robust.size and np.abs(estimates).max() > 0:
            # An arm without any spread must not make the matrix singular.
            floor = 1e-6 * np.square(self._responses(null, values)).mean()
            covariances = refits.robust[:, 0, :, 0] + floor * covariances
        solved = np.linalg.solve(covariances / np.outer(errors, errors), estimates[:, :, None])
        statistics = (estimates * solved[:, :, 0]).sum(axis=1)
        return float(np.mean(statistics[1:] >= statistics[0] * (1 - 1e-8))), exact

    def _responses(self, null: SharpNull, values: FloatArray) -> FloatArray:
        """The residualised outcomes without treatment, if the hypothesis holds."""
        fit = self.layout.regression
        return fit.resid + fit.treated @ (fit.estimate - null.base - null.directions @ values)

    def _under(
        self, null: SharpNull, values: FloatArray, directions: FloatArray, observed: bool = False
    ) -> tuple[Refits, bool]:
        """The refits of those outcomes and of the ``directions``; ``observed`` puts that first."""
        fit, assignments = self.layout.regression, self.layout.assignments
        responses = [self._responses(null, values), fit.treated @ directions]
        if null.estimated:
            # An arbitrary change of the open effects shows whether they matter.
            probe = np.sin(np.arange(1, len(fit.estimate) + 1)) * np.linalg.norm(
                fit.weights, axis=1
            )
            responses.append(fit.treated @ (probe - null.directions @ (null.contrasts @ probe)))
        sums, studentize = self._sums(np.column_stack(responses)), null.can_studentize(self.layout)
        moving = assignments.among(null.moving)
        complete, total = moving.count <= self.m, int(min(moving.count, self.m))
        work = len(self.sizes) * len(fit.estimate)
        check_size("Assignments × rows × treatment columns", total * work, MAX_WORK, "Lower m.")

        def refit(span: slice) -> Refits:
            assigned = assignments.observed[None]
            if span.start >= 0:
                assigned = moving.listed(span) if complete else moving.drawn(self.draws, span)
                if moving is not assignments:
                    found, assigned = assigned, np.tile(assignments.observed, (len(assigned), 1))
                    assigned[:, null.moving] = found
            return self._refit(assigned, span.start, null.contrasts, sums, studentize)

        spans = list(batches(total, max(_BATCH_CELLS // work, 64 * complete)))
        spans = [slice(-1, 0), *spans] if observed else spans
        parts = zip(*ordered_map(refit, spans, self.workers, "Reassigning"), strict=True)
        refits = Refits(*map(np.concatenate, parts))
        if not null.estimated:
            return refits, True
        leaks = np.square(refits.estimates[:, :, -1])
        if studentize:
            leaks = leaks + np.einsum("aii->ai", refits.robust[:, -1, :, -1])
        return refits, bool((leaks < 1e-14 * np.einsum("aii->ai", refits.plain)).all())

    def _refit(
        self,
        assigned: IntArray,
        start: int,
        contrasts: FloatArray,
        responses: FloatArray,
        studentize: bool,
    ) -> Refits:
        """Arrays run by assignment, column and cell. ``responses`` are sums over each cell."""
        paths = assigned if self.by_unit is None else assigned[:, self.units]
        table, known = self.table, self.layout.levels
        levels = known.take(paths if known.shape[1] == 1 else paths * known.shape[1] + self.periods)
        places = levels if table.shape[1] == 1 else levels * table.shape[1] + self.patterns
        treated = np.stack([column.take(places) for column in self.columns], axis=1)
        left, totals = self._residuals(treated), treated * self.sizes
        grams = left @ totals.swapaxes(1, 2)
        # An assignment that the covariates explain could not have been analysed, so the test is
        # conditional on not having drawn one.
        usable = is_identified(grams, np.einsum("akc,akc->ak", totals, treated))
        partners, products = left, grams
        if self.layout.inverse_chances is not None:
            instruments = self.layout.instruments(levels, self.patterns, self.strata).swapaxes(1, 2)
            treated, partners = instruments, self._residuals(instruments)
            products = partners @ totals.swapaxes(1, 2)
            grams = partners @ (instruments * self.sizes).swapaxes(1, 2)
        inverse = np.linalg.inv(np.where(usable[:, None, None], products, np.eye(len(grams[0]))))
        estimates, loadings = inverse @ (treated @ responses), contrasts @ inverse
        robust = np.empty((len(assigned), 0))
        if studentize:
            residuals = responses.T - _combine(estimates.swapaxes(1, 2), left * self.sizes)
            scores = residuals[:, :, None] * _combine(loadings, partners)[:, None]
            shape, scores = scores.shape[:3], scores.reshape(-1, len(self.sizes))
            scores = scores if self.by_unit is None else (self.by_unit @ scores.T).T
            scores = scores.reshape(len(assigned), shape[1] * shape[2], -1)
            robust = np.einsum("aiu,aju->aij", scores, scores).reshape(*shape, *shape[1:])
        plain = loadings @ grams @ loadings.swapaxes(1, 2)
        kept = np.flatnonzero(usable)
        return Refits(start + kept, (contrasts @ estimates)[kept], plain[kept], robust[kept])

    def _residuals(self, columns: FloatArray) -> FloatArray:
        """The mean in each cell, once the covariates and effects are removed."""
        flat = columns.reshape(-1, len(self.sizes))
        left = self.effects.demean(flat.T).T if self.effects else flat
        return (left - np.dot(flat @ self.basis, self.means)).reshape(columns.shape)

    def _sums(self, columns: FloatArray) -> FloatArray:
        sums = [np.bincount(self.cells, column) for column in columns.T]
        return np.array(sums, dtype=float).reshape(-1, len(self.sizes)).T


def _combine(weights: FloatArray, columns: FloatArray) -> FloatArray:
    """``weights @ columns``, which NumPy is slow at when there is one column."""
    return weights * columns if columns.shape[1] == 1 else weights @ columns
