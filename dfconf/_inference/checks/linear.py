"""The checks of a linear model, and what each finding does to the answer.

Skew, counts and a curved mean leave an interval for the least-squares line, which is approximate.
Dependence can be repaired by a wider interval. Only what nothing repairs is doubtful.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dfconf._formula import Design
from dfconf._guarantee import Doubt
from dfconf._inference.checks.calls import Call
from dfconf._inference.checks.curvature import Curve, curved_mean
from dfconf._inference.checks.dependence import find_serial, shared_within_levels
from dfconf._inference.checks.lags import lagged_response, unit_codes
from dfconf._inference.checks.panels import staggered_effects, within_other_effect
from dfconf._inference.checks.residuals import Residuals, examined_rows
from dfconf._inference.checks.shape import asymmetry, two_valued, unequal_spread
from dfconf._inference.panel import FEWEST_CLUSTERS, Panel
from dfconf._inference.timing import Timing
from dfconf._numerics.rows import Rows
from dfconf._typing import FloatArray, IntArray

# A false alarm only widens the answer, so it takes less evidence than a doubt does.
_WIDENING_Z = 2.4
_MOST_PERMUTED_ROWS = 20_000
_TOO_NARROW = "The intervals are probably too narrow."
_NO_LEVEL = "The intervals may cover less often than stated."


class Dependence(NamedTuple):
    """A finding, and the rows that it ties together. Nothing can repair it without a ``timing``."""

    doubt: Doubt
    timing: Timing | None

    def repaired(self) -> Doubt:
        left = "The intervals were widened to allow for that, and are approximate."
        return replace(self.doubt, label="approximate", left=left)


class Findings(NamedTuple):
    doubts: list[Doubt]
    dependence: Dependence | None


@dataclass(frozen=True, eq=False)
class LinearChecks:
    """On Dask the ``design`` is an excerpt, and the ``panel`` has no rows.

    ``ordered`` says that the order of the rows may be that of time, and has not been declared.
    ``dependent`` says that dependence was declared, so the errors' shape cannot be judged.
    """

    design: Design
    panel: Panel
    clusters: IntArray | None
    call: Call
    symmetric: bool = True
    ordered: bool = True
    dependent: bool = False

    def of(self, estimate: FloatArray, demeaned: Rows | None = None) -> Findings:
        """With fixed effects, the residuals come from the ``demeaned`` rows."""
        if demeaned is None:
            rows = examined_rows(self.design.nobs)
            return self._of_examined(self.design.endog[rows] - self.design.exog[rows] @ estimate)
        resid = demeaned.endog - demeaned.exog @ estimate
        doubts, dependence = self.of_residuals(resid)
        panel = self.panel
        if dependence and dependence.timing:
            panel = replace(panel, declared=dependence.timing.series)
        staggered = staggered_effects(panel, demeaned.exog, resid, self.call)
        return Findings([*doubts, staggered] if staggered else doubts, dependence)

    def of_residuals(self, resid: FloatArray) -> Findings:
        doubts, dependence = self._of_examined(resid[examined_rows(self.design.nobs)])
        if not dependence and not self.dependent and self.panel.effects is not None:
            dependence = self._within_effects(resid)
        return Findings(doubts, dependence)

    def _of_examined(self, values: FloatArray) -> Findings:
        design, rows = self.design, examined_rows(self.design.nobs)
        if not design.nobs:
            return Findings([], None)
        roots = None if (weights := design.weights) is None else np.sqrt(weights[rows])
        clusters = None if self.clusters is None else self.clusters[rows]
        values = values if roots is None else values * roots
        residuals = Residuals(design.observed[rows], design.exog[rows], values, roots, clusters)
        single = {name: start for name, (start, stop) in design.terms.items() if stop == start + 1}
        curve = None if self.dependent else curved_mean(residuals, single)
        straight, dependence = curve.residuals if curve else residuals, None
        if clusters is None and not self.dependent:
            # Only in a file that is sorted by its regressor does a curve look like dependence.
            steps = np.diff(residuals.exog[:, single[curve.term]]) if curve else np.zeros(1)
            is_sorted = min(np.mean(steps > 0), np.mean(steps < 0)) < 0.05
            dependence = self._serial(straight if is_sorted else residuals) or self._shared(
                straight, single
            )
        found = [self._lag(dependence is not None)]
        # Dependent residuals are too few in effect to show their shape.
        if dependence or self.dependent:
            found.append(self._noted(two_valued(residuals, "", self.symmetric)))
        else:
            found.append(shape := self._shape(residuals))
            # The mean of a binary response is always curved, and one remedy serves both.
            if curve and not (shape and shape.check == "binary"):
                found.append(self._curved(curve))
        return Findings([doubt for doubt in found if doubt], dependence)

    def _lag(self, dependent: bool) -> Doubt | None:
        if (doubt := lagged_response(self.design)) is None:
            return None
        factors = unit_codes(self.design, self.design.exog[:1])
        if dependent or factors or self.panel.levels or self.clusters is not None:
            return doubt
        left = "In a long series with independent errors, the intervals are near their level."
        return replace(doubt, label="approximate", left=left)

    def _serial(self, residuals: Residuals) -> Dependence | None:
        design = self.design
        units = unit_codes(design, residuals.exog)
        if not self.ordered or not (found := find_serial(residuals, units, _WIDENING_Z)):
            return None
        series, options = None, {"time": "range(len(data))"}
        if found.within and self.panel.design.nobs:
            levels = unit_codes(design, design.exog)[found.within]
            series = np.unique(levels, return_inverse=True)[1]
            columns = design.encoder.columns_of([found.within]) if design.encoder else []
            if columns:
                options["groups"] = f'"{columns[0]}"'
        remedy = (
            f"If the rows are in order of time, declare it: {self.call.changed(**options)}. If "
            "their order means nothing, pass time=False."
        )
        doubt = Doubt("serial", found.cause, found.evidence, remedy, _TOO_NARROW)
        return Dependence(doubt, Timing.of_rows(design.nobs, series))

    def _shared(self, residuals: Residuals, single: dict[str, int]) -> Dependence | None:
        if not (found := shared_within_levels(residuals, single)):
            return None
        design, (name, evidence) = self.design, found
        codes = np.unique(design.exog[:, single[name]], return_inverse=True)[1]
        columns = design.encoder.columns_of([name]) if design.encoder else []
        remedy = "If those rows belong to one unit, pass it as groups=."
        if len(columns) == 1:
            call = self.call.changed(groups=f'"{columns[0]}"')
            remedy = f"If those rows belong to one unit, declare it: {call}."
        cause = f"the residuals are correlated within the values of {name}"
        whole = self.panel.design.nobs and codes.max() + 1 >= FEWEST_CLUSTERS
        timing = Timing(codes, None) if whole else None
        return Dependence(Doubt("unit", cause, evidence, remedy, _TOO_NARROW), timing)

    def _within_effects(self, resid: FloatArray) -> Dependence | None:
        if not (found := within_other_effect(self.panel, resid)):
            return None
        (place, evidence), absorbed = found, self.panel.absorbed
        name, codes = absorbed.names[place], self.panel.codes[place]
        remedy, timing = "", Timing(codes, self.panel.clusters)
        if codes.max() + 1 >= FEWEST_CLUSTERS:
            timing = Timing(codes, None)
            if name in absorbed.columns:
                call = self.call.changed(groups=f'"{name}"')
                remedy = f"If the levels of {name} are independent, declare it: {call}."
        cause = f"the residuals are autocorrelated within {name}"
        return Dependence(Doubt("serial", cause, evidence, remedy, _TOO_NARROW), timing)

    def _shape(self, residuals: Residuals) -> Doubt | None:
        if self.symmetric:
            doubt = asymmetry(residuals, "", "")
            if doubt and doubt.check == "skew":
                doubt = replace(doubt, remedy=self._against_skew(residuals))
            return self._noted(doubt)
        call = self.call.changed(noise='"symmetric"')
        remedy = f"Unless the errors are skewed too, allow any variances: {call}."
        return self._noted(two_valued(residuals, "", False)) or unequal_spread(
            residuals, self.design.names, remedy, _NO_LEVEL
        )

    def _noted(self, doubt: Doubt | None) -> Doubt | None:
        """The finding as a note, which costs the guarantee but not the answer."""
        if doubt is None:
            return None
        if doubt.check in ("binary", "count"):
            entry, what = ("logit", "odds") if doubt.check == "binary" else ("poisson", "rates")
            plain = self.call.entry != "iv" and set(self.call.options) <= {"groups"}
            call = self.call.changed(entry)
            doubt = replace(doubt, remedy="")
            if plain and not self.call.effects and self.design.offset is None:
                doubt = replace(doubt, remedy=f"To model the {what} instead, use {call}.")
        left = "The intervals are then approximate, like the usual ones beside them."
        return replace(doubt, label="approximate", warns=False, left=left)

    def _against_skew(self, residuals: Residuals) -> str:
        """A call that these data are known to pass, if there is one."""
        design, call = self.design, self.call
        if call.entry == "iv" or call.effects or call.formula is None or design.offset is not None:
            return ""
        if residuals.endog.min() > 0:
            logs = np.log(residuals.endog)
            values = logs if residuals.roots is None else logs * residuals.roots
            values = values - residuals.basis @ (residuals.basis.T @ values)
            if not asymmetry(replace(residuals, endog=logs, values=values), "", ""):
                formula = f"log({design.response}) ~{call.formula.partition('~')[2]}"
                return f"On a log scale they are not: {call.changed(formula=formula)}."
        small = 0 < self.panel.design.nobs <= _MOST_PERMUTED_ROWS and self.clusters is None
        if small and not unequal_spread(residuals, design.names, "", ""):
            permuted = call.changed("ols", noise='"exchangeable"')
            return f"Their spread looks equal, so permutations keep the guarantee: {permuted}."
        return ""

    def _curved(self, curve: Curve) -> Doubt | None:
        encoder, remedy = self.design.encoder, ""
        if encoder and self.call.entry != "iv" and ":" not in curve.term:
            terms = [":".join(term) for term in encoder.formula.terms if term]
            terms[terms.index(curve.term)] = f"ns({curve.term}, df=4)"
            constant = [] if () in encoder.formula.terms else ["0"]
            right = " + ".join([*constant, *terms, *encoder.formula.offsets])
            formula = f"{self.design.response} ~ {right}{self.call.effects}"
            remedy = f"To follow the curve, use {self.call.changed(formula=formula)}."
        cause = f"the mean is curved in {curve.term}"
        return self._noted(Doubt("curve", cause, curve.evidence, remedy, ""))
