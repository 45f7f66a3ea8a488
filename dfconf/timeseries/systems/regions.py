"""The confidence regions of linear systems, with what `control` needs to bound a plant."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtri

from dfconf._caching import cached_property
from dfconf._checks import listing
from dfconf._inference.bounds import Bounds
from dfconf._inference.regions.least_squares import LeastSquaresRegion
from dfconf._inference.regions.search_bounds import MAX_SEARCHED, CovarianceFactor
from dfconf._inference.regions.searched import SearchedRegion
from dfconf._inference.sps.spectrum import Spectrum
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._numerics.least_squares import triangle_of
from dfconf._typing import BoolArray, FloatArray
from dfconf.ranks import Level, RankSettings
from dfconf.timeseries.control.ellipsoids import PerturbationEllipsoids
from dfconf.timeseries.dynamics.instruments import Instruments
from dfconf.timeseries.dynamics.system import System
from dfconf.timeseries.systems.focused_bounds import FocusedBounds
from dfconf.timeseries.systems.screen import Screen, ScreenedBounds
from dfconf.timeseries.systems.statistic import Resimulation

INSTRUMENTED_WALD_NEEDS = "large n, strong instruments and a constant error variance"
_KNOWN_MEMBERS = 300


def _ellipsoids_of(sums: PerturbedSums, settings: RankSettings) -> PerturbationEllipsoids:
    return PerturbationEllipsoids(Spectrum.of(sums, settings.workers), settings.workers)


def least_squares_covariance(system: System, estimate: FloatArray) -> CovarianceFactor:
    structure = system.structure
    errors, gradient = structure.linearised(estimate, *system.data)
    spare = len(errors) - structure.size - structure.nuisances
    return CovarianceFactor.of(gradient, float(errors @ errors / spare) ** 0.5)


def _no_extremes(estimate: FloatArray) -> tuple[FloatArray, FloatArray]:
    nothing = np.empty((0, len(estimate)))
    return nothing, nothing


class FIRRegion(LeastSquaresRegion):
    """The region of linear SPS, for regressors that are lagged inputs."""

    @cached_property
    def ellipsoids(self) -> PerturbationEllipsoids:
        return _ellipsoids_of(self.fit.joint, self.settings)

    def are_members(self, level: Level, thetas: FloatArray) -> BoolArray:
        return self.accepts(self.ranks(thetas), level)

    def rough_root(self, level: Level) -> FloatArray:
        sums = self.fit.joint
        radius = np.quantile(np.linalg.norm(sums.vectors, axis=1), level.confidence)
        return (radius or 1e-8) * sums.inverse_root

    def known_extremes(self, level: Level) -> tuple[FloatArray, FloatArray]:
        return _no_extremes(self.estimate)

    def why_unbounded(self, level: Level) -> str:
        return ""


class SearchedSystemRegion(SearchedRegion):
    """The region of a system whose regressors depend on the noise."""

    @property
    def ellipsoids(self) -> PerturbationEllipsoids | None:
        return None

    def are_members(self, level: Level, thetas: FloatArray) -> BoolArray:
        return self.accepts(self.ranks(thetas), level)

    def rough_root(self, level: Level) -> FloatArray:
        return np.sqrt(chdtri(len(self.estimate), level.alpha)) * self.covariance.root

    def known_extremes(self, level: Level) -> tuple[FloatArray, FloatArray]:
        bounded = self.ellipsoids and self.ellipsoids.unbounded < level.q
        if bounded or len(self.estimate) > MAX_SEARCHED:
            return _no_extremes(self.estimate)
        search = self.searched.search(level)
        members = search.members
        extremes = [*members.argmin(axis=0), *members.argmax(axis=0)] if len(members) else []
        # A search ends among its best members.
        return np.vstack([members[extremes], members[-_KNOWN_MEMBERS:]]), search.rays

    def why_unbounded(self, level: Level) -> str:
        return ""


class SimulatedRegion(SearchedSystemRegion):
    """The region whose test simulates the system again with the errors' signs changed."""

    def __init__(self, system: System, settings: RankSettings, estimate: FloatArray) -> None:
        super().__init__(
            self._shared_resimulation,
            settings,
            estimate,
            system.names,
            self._least_squares_covariance,
            perturbation=(
                "that are simulated from each candidate with the signs of its errors changed"
            ),
            wald_needs="large n, a stable system and a constant error variance",
        )
        self._system = system
        self._screens: dict[Level, Screen] = {}

    @cached_property
    def searched(self) -> ScreenedBounds:
        known = self.ranks, self.kept, self.estimate, self.settings.draws, self.rough_shape
        return ScreenedBounds(*known, screen=self.screen)

    def screen(self, level: Level) -> Screen:
        if level not in self._screens:
            root = self.rough_root(level)
            self._screens[level] = Screen(
                self._resimulation, self.test.earlier, self.settings, level, self.estimate, root
            )
        return self._screens[level]

    def are_members(self, level: Level, thetas: FloatArray) -> BoolArray:
        return self.accepts(self.screen(level)(thetas), level)

    @cached_property
    def _resimulation(self) -> Resimulation:
        system, settings = self._system, self.settings
        return Resimulation(system.structure, *system.data, system.loop, settings.draws, settings.m)

    def _shared_resimulation(self) -> Resimulation:
        return self._resimulation

    def _least_squares_covariance(self) -> CovarianceFactor:
        return least_squares_covariance(self._system, self.estimate)


class InstrumentedRegion(SearchedSystemRegion):
    """The region of SPS with instrumental variables, whose bounds have closed forms."""

    def __init__(
        self, system: System, instruments: Instruments, settings: RankSettings, sums: PerturbedSums
    ) -> None:
        super().__init__(
            self._perturbed_sums,
            settings,
            sums.estimate,
            system.names,
            self._instrumented_covariance,
            wald_needs=INSTRUMENTED_WALD_NEEDS,
        )
        self._system, self._instruments, self._sums = system, instruments, sums

    @cached_property
    def ellipsoids(self) -> PerturbationEllipsoids:
        return _ellipsoids_of(self._sums, self.settings)

    @property
    def bounds(self) -> dict[str, Bounds]:
        usual = super().bounds["asymptotic"]
        return {"marginal": self._focused, "simultaneous": self.ellipsoids, "asymptotic": usual}

    def why_unbounded(self, level: Level) -> str:
        if self.ellipsoids.unbounded < level.q:
            ends = self._focused.intervals(np.eye(len(self.estimate)), level)
            if not (names := np.array(self._system.names)[np.isinf(ends).any(axis=1)].tolist()):
                return ""
            return (
                f"Unbounded at this level: {listing(names)}. The instruments are too weak for an "
                'interval on that alone. conf_int(kind="simultaneous") is finite.'
            )
        return (
            "The bounds are infinite, because the instruments are weak: in "
            f"{self.ellipsoids.unbounded} of the {level.m - 1} copies they follow the regressors "
            f"no better than chance does, and this level allows {level.q - 1}. Typical causes are "
            "a short record, an input that is small or has few frequencies, orders that are too "
            "high, or an unstable plant in open loop. If the errors are uncorrelated over time, "
            "pass instruments=None."
        )

    @cached_property
    def _focused(self) -> FocusedBounds:
        system, instruments = self._system, self._instruments
        structure = system.structure
        columns = instruments.matrix(system.series.design, structure, system.data[1], system.loop)
        first = int(structure.constant)
        stop = structure.size if instruments.for_inputs else first + structure.na
        # Those that a pilot made estimate their regressors. Given ones may be in any units.
        unscaled = [] if instruments.pilot else list(range(first, stop))
        centered = structure.constant and instruments.automatic
        return FocusedBounds(self._sums, triangle_of(columns), unscaled, centered)

    def _perturbed_sums(self) -> PerturbedSums:
        return self._sums

    def _instrumented_covariance(self) -> CovarianceFactor:
        spare = self._system.tested_rows - len(self.estimate)
        scale = np.sqrt(self._sums.residual_square / spare)
        return CovarianceFactor((scale or 1e-8) * self._sums.inverse_root)
