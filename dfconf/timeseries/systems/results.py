"""Results of a linear system whose regressors depend on the noise."""

from __future__ import annotations

from collections.abc import Iterable

from dfconf._caching import cached_property
from dfconf._guarantee import Doubt, Guarantee
from dfconf._inference.regions.search_bounds import CovarianceFactor
from dfconf._typing import BoolArray, FloatArray
from dfconf.ranks import Level
from dfconf.timeseries.systems.checks import system_doubts
from dfconf.timeseries.systems.plant_results import PlantResults
from dfconf.timeseries.systems.screen import Screen, Screened
from dfconf.timeseries.systems.statistic import Resimulation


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
    >>> res = dc.arx("y ~ u - 1", {"y": y, "u": u}).fit(m=100, rng=0)
    >>> res.contains({"y.L1": 0.8, "u.L1": 1.0})
    True
    >>> res.forecast(2, {"u": [1.0]}).round(1).tolist()
    [-0.4, 0.7]
    """

    saved_kind = "timeseries/system"
    _copies = "that are simulated from each candidate with the signs of its errors changed"
    _wald_needs = "large n, a stable system and one noise variance"

    def _title(self) -> str:
        return "ARX Results" if self._system.structure.conditional else "Box-Jenkins Results"

    def _notes(self) -> list[str]:
        system, notes = self._system, []
        if system.structure.conditional and system.structure.nb:
            notes.append(
                'For guaranteed bounds in closed form, pass instruments="auto". They need an input '
                "that clearly moves the output."
            )
        if not system.structure.conditional:
            notes.append(
                "The model is A y = const + B/F u + C/D w, with A = 1 - a q^-1 - ... and C = 1 + "
                "c[1] q^-1 + ..., and D and F like C. Candidates whose 1/C or 1/F is unstable are "
                "rejected."
            )
        if system.structure.free_start:
            offset = f" The offset is estimated as {self._offset:.6g}." * bool(self._offset)
            notes.append(
                "Each candidate is tested with the initial state that suits it best. That makes "
                f"the region approximate, and usually cautious.{offset}"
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
            f"the orders are right{stable}; the noise is symmetric about zero and independent "
            f"over time and of {outside}. Its variance may change. Initial conditions: {initial}"
        )
        return Guarantee("approximate" if structure.free_start else "exact", None, assumes)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        return system_doubts(self._system, self._estimate)

    def _statistic(self) -> Resimulation:
        system, draws = self._system, self._settings.draws
        return Resimulation(system.structure, *system.data, system.loop, draws, self.m)

    @cached_property
    def _screens(self) -> dict[Level, Screen]:
        return {}

    def _screen(self, level: Level) -> Screen:
        if level not in self._screens:
            root = self._guessed_root(level)
            self._screens[level] = Screen(self._test, self._settings, level, self._estimate, root)
        return self._screens[level]

    @cached_property
    def _searched(self) -> Screened:
        known = self._explored_ranks, self._kept, self._estimate, self._settings.draws
        return Screened(*known, self._guess, screen=self._screen)

    def _are_members(self, level: Level, thetas: FloatArray) -> BoolArray:
        return self._screen(level)(thetas) <= level.highest_rank

    def _make_spread(self) -> CovarianceFactor:
        errors, gradient = self._system.structure.linearised(self._estimate, *self._system.data)
        spare = len(errors) - len(self._names) - self._system.structure.nuisances
        return CovarianceFactor.of(gradient, float(errors @ errors / spare) ** 0.5)
