"""The Anderson-Rubin test by sign flips, and the confidence sets that it gives.

At the true coefficients b of the endogenous regressors, ``y - X b`` is a linear model in which the
instruments have no effect. Its perturbed sums are linear in b. A control's coefficient is tested
together with b, and whatever the hypothesis leaves open is projected out.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dfconf._guarantee import Kind
from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import KINDS
from dfconf._inference.sets import hull
from dfconf._inference.sps import ConfidenceSet, Forms, Piece, Test
from dfconf._inference.sps.acceptance import union
from dfconf._runtime import ordered_map
from dfconf._typing import FloatArray
from dfconf.causal.iv.asymptotic import TwoStageBounds
from dfconf.causal.iv.two_stage import TwoStage
from dfconf.ranks import Level


@dataclass(frozen=True, eq=False)
class ReducedHypothesis:
    """Offsets v of some contrasts give the ``forms`` the argument ``offset + slopes @ v``.

    Any multiples of the ``free`` columns may be added to it. ``units`` are its entries' sizes.
    """

    test: Test
    forms: Forms
    offset: FloatArray
    slopes: FloatArray
    free: FloatArray
    units: FloatArray


class InstrumentSets:
    """Confidence sets that hold however weak the instruments are."""

    def __init__(self, fit: TwoStage) -> None:
        self._fit = fit
        self._sets: dict[bytes, ConfidenceSet] = {}
        self._forms: tuple[Test, Forms] | None = None

    def pieces(self, contrast: FloatArray, level: Level) -> list[Piece]:
        if not contrast.any():
            return [(0.0, 0.0)]
        centre = float(contrast @ self._fit.estimate)
        return [(centre + low, centre + high) for low, high in self._set(contrast).pieces(level)]

    def curve(self, contrast: FloatArray, values: FloatArray) -> FloatArray:
        """The p-value of each value."""
        if not contrast.any():
            return np.asarray(values == 0, float)
        return self._set(contrast).pvalues(values - contrast @ self._fit.estimate)

    def method(self, contrast: FloatArray) -> Test:
        return self._fit.tests.of(self._directions(contrast[None, : self._fit.controls])[0])

    def has_enough_units(self, contrast: FloatArray, level: Level) -> bool:
        """Whether the reduced form is bounded, so that a strong instrument would give a bound."""
        return self._reduced(contrast[None]).forms.can_reject(level)

    def test(self, contrasts: FloatArray, values: FloatArray) -> tuple[float, Kind]:
        """It is exact if nothing is projected out, and no pattern ties with the observed one."""
        fit, reduced = self._fit, self._reduced(contrasts)
        at = reduced.offset + reduced.slopes @ (values - contrasts @ fit.estimate)
        if reduced.free.size:
            if len(contrasts) == 1:
                return float(self.curve(contrasts[0], values[0])), "guaranteed"
            fixed = ConfidenceSet(reduced.forms, at, 0 * at, reduced.free, reduced.units)
            return float(fixed.pvalues(np.zeros(1))[0]), "guaranteed"
        pvalue = reduced.forms.pvalue(at, fit.rounding)
        exact = (
            reduced.forms.exact and pvalue - reduced.forms.pvalue(at, fit.rounding, False) < 1e-3
        )
        return pvalue, "exact" if exact else "guaranteed"

    def _set(self, contrast: FloatArray) -> ConfidenceSet:
        if (key := contrast.tobytes()) not in self._sets:
            if len(self._sets) > 300:
                self._sets.clear()
            r = self._reduced(contrast[None])
            self._sets[key] = ConfidenceSet(
                r.forms, r.offset, r.slopes[:, 0], r.free, r.units, self._fit.rounding
            )
        return self._sets[key]

    def _directions(self, own: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The instruments' axes and then those of independent contrasts of the controls.

        The second result takes those contrasts' offsets to their axes' values.
        """
        fit, own = self._fit, own[_independent_rows(own)]
        rest, factor = np.linalg.qr((own @ fit.inverse_root[: fit.controls, : fit.controls]).T)
        directions = np.zeros((fit.instruments + len(own), fit.tests.products.d))
        directions[: fit.instruments, fit.controls : len(fit.reduced)] = np.eye(fit.instruments)
        directions[fit.instruments :, : fit.controls] = rest.T
        return directions, np.linalg.inv(factor.T)

    def _reduced(self, contrasts: FloatArray) -> ReducedHypothesis:
        fit = self._fit
        own, endogenous = contrasts[:, : fit.controls], contrasts[:, fit.controls :]
        mixing = np.linalg.lstsq(own[_independent_rows(own)].T, own.T, rcond=None)[0].T
        directions, to_axes = self._directions(own)
        test, (k, count) = fit.tests.of(directions), (len(directions), len(endogenous.T))
        if self._forms is None or self._forms[0] is not test:
            self._forms = test, test.forms()
        # The columns are the argument at the estimate, and its change with each unknown's offset.
        columns = np.zeros((k + 1 + count, 1 + count + len(to_axes)))
        columns[k:, : 1 + count] = np.diag([1.0, *[-1.0] * count])
        explained = directions[:, : len(fit.reduced)] @ fit.reduced
        columns[:k, : 1 + count] = -explained @ columns[k:, : 1 + count]
        columns[fit.instruments : k, 1 + count :] = to_axes
        units = np.append(np.ones(k), fit.spreads)
        # In units that the test feels alike, so that no unknown is lost beside another.
        sizes = np.linalg.norm(columns[:, 1:] * units[:, None], axis=0)
        axes, triangle = np.linalg.qr((np.hstack([endogenous, mixing]) / sizes).T, "complete")
        turned, fixed = columns[:, 1:] / sizes @ axes, len(contrasts)
        slopes = turned[:, :fixed] @ np.linalg.inv(triangle[:fixed].T)
        return ReducedHypothesis(
            test, self._forms[1], columns[:, 0], slopes, turned[:, fixed:], units
        )


class WidenedSets(Bounds):
    """The union of the ``parts``' sets, and of the ``usual`` interval if there is one.

    With more instruments than needed, the set shrinks as they disagree, down to nothing. A short
    set then shows a wrong model and not a precise estimate, so 2SLS's interval is always added.
    """

    kind = KINDS["marginal"]._replace(name="Finite-sample", plain_name="Resampling")

    def __init__(self, parts: Sequence[InstrumentSets], usual: TwoStageBounds | None) -> None:
        self.parts, self._usual = parts, usual

    def pieces(self, contrast: FloatArray, level: Level) -> list[Piece]:
        found = [piece for part in self.parts for piece in part.pieces(contrast, level)]
        if self._usual:
            ((low, high),) = self._usual.intervals(contrast[None], level).tolist()
            found.append((low, high))
        return union(found)

    def curve(self, contrast: FloatArray, values: FloatArray) -> FloatArray:
        """The p-value of each value."""
        found = [part.curve(contrast, values) for part in self.parts]
        if self._usual:
            found.append(self._usual.curve(contrast, values))
        return np.max(found, axis=0)

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        found = ordered_map(lambda row: hull(self.pieces(row, level)), list(contrasts), 1, "Sets")
        return np.array(list(found)).reshape(-1, 2)

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        pairs = list(zip(contrasts, values, strict=True))
        return np.array(list(ordered_map(lambda pair: self.curve(*pair), pairs, 1, "Sets")))

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        return self.test(contrasts, values)[0]

    def test(self, contrasts: FloatArray, values: FloatArray) -> tuple[float, Kind]:
        found = [part.test(contrasts, values) for part in self.parts]
        if self._usual:
            found.append((self._usual.joint_pvalue(contrasts, values, 0), "guaranteed"))
        return found[0] if len(found) == 1 else (max(found)[0], "guaranteed")


def _independent_rows(matrix: FloatArray) -> list[int]:
    chosen: list[int] = []
    scaled = matrix / (np.linalg.norm(matrix, axis=1, keepdims=True) + 1e-300)
    for j in np.flatnonzero(scaled.any(axis=1)):
        if not chosen or np.linalg.matrix_rank(scaled[[*chosen, j]]) > len(chosen):
            chosen.append(int(j))
    return chosen
