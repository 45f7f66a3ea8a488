"""Results of a linear system whose regressors depend on the noise."""

from __future__ import annotations

from typing import NoReturn

from dfconf._caching import cached_property
from dfconf._guarantee import Guarantee
from dfconf._report import Summary
from dfconf.exceptions import InputError
from dfconf.timeseries.systems.plant_results import ONLY_FIR, PlantResults
from dfconf.timeseries.systems.regions import SimulatedRegion


class SystemResults(PlantResults):
    """An ARX or Box–Jenkins fit with its region, searched bounds, and Wald's beside them.

    The ``fit`` of `arx` and of `box_jenkins` returns it. `contains` is exact from known initial
    values. Every bound comes from members of the region, and is approximate.

    References
    ----------
    Csáji et al. (2012): sign-perturbed sums for general linear systems.

    Csáji and Weyer (2015): their use in closed loop.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> import dfconf as dc
    >>> u, w = np.random.default_rng(0).normal(size=(2, 200))
    >>> y = lfilter([0, 1], [1, -0.8], u) + lfilter([0.2], [1, -0.8], w)
    >>> res = dc.arx("y ~ u - 1", {"y": y, "u": u}, instruments=None).fit(m=100, rng=0)
    >>> res.contains({"y.L1": 0.8, "u.L1": 1.0})
    True
    >>> res.forecast(2, {"u": [1.0]}).round(1).tolist()
    [-0.4, 0.7]
    """

    saved_kind = "timeseries/system"

    def summary(self, alpha: float | None = None) -> Summary:
        """The searched bounds beside the usual ones, and what is exact under which assumption.

        Returns
        -------
        Summary
        """
        return self._searched_summary(self._region, alpha)

    def undermodelling(self, extra: int = 3) -> NoReturn:
        """Only FIR models have this test."""
        raise InputError(ONLY_FIR)

    @cached_property
    def _region(self) -> SimulatedRegion:
        return SimulatedRegion(self._system, self._settings, self._estimate)

    def _title(self) -> str:
        return "ARX Results" if self._system.structure.conditional else "Box-Jenkins Results"

    def _notes(self) -> list[str]:
        system, notes = self._system, []
        if system.structure.conditional and system.structure.nb:
            notes.append(
                "The estimate is by least squares, which is biased if the output is measured with "
                "noise. Instruments avoid that, and give guaranteed bounds. They need a longer "
                'record, with an input that keeps moving; instruments="auto" forces them.'
            )
        if not system.structure.conditional:
            notes.append(
                "The model is A y = const + B/F u + C/D w, with A = 1 - a q^-1 - ... and C = 1 + "
                "c[1] q^-1 + ..., and D and F like C. Candidates whose 1/C or 1/F is unstable are "
                "rejected."
            )
        if system.structure.free_start:
            offset = f" The offset is estimated as {self.offset:.6g}." if self.offset else ""
            notes.append(
                "Each candidate is tested with the initial state that suits it best. That makes "
                f"the region approximate, and usually conservative.{offset}"
            )
        if system.seems_at_rest:
            notes.append(
                "The record looks as if it started at rest. If you know that it did, pass "
                'initial="zero", which makes the region exact.'
            )
        return notes

    @property
    def _assumption(self) -> Guarantee:
        structure = self._system.structure
        outside = "the inputs"
        if self._system.loop:
            outside = "the reference, and the controller is the given one"
        initial = "every signal and filter is at zero before the first row"
        if structure.conditional:
            initial = f"the first {structure.start} row(s) are taken as given"
        if structure.free_start:
            initial = "estimated"
        stable = "" if structure.conditional else " and C and F are stable"
        assumes = (
            f"the orders are right{stable}; the errors are symmetric about zero and independent "
            f"over time and of {outside}. Their variance may change. Initial conditions: {initial}"
        )
        known_start = not (structure.free_start or self._system.seems_at_rest)
        return Guarantee("exact" if known_start else "approximate", None, assumes)
