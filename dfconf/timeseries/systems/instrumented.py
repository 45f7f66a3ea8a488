"""Results of an ARX model with instruments."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from dfconf._base.schemas import SETTINGS, SUMS
from dfconf._caching import cached_property
from dfconf._guarantee import Doubt, Guarantee, Kind
from dfconf._inference.bounds import Bounds
from dfconf._inference.regions.search_bounds import CovarianceFactor
from dfconf._inference.sps.spectrum import Spectrum
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._numerics.least_squares import RankError, triangle_of
from dfconf._report import Summary, Table
from dfconf._results.legacy import Model
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankSettings
from dfconf.timeseries.control.ellipsoids import Ellipsoids
from dfconf.timeseries.systems.checks import system_doubts
from dfconf.timeseries.systems.estimation import estimate
from dfconf.timeseries.systems.focused_bounds import FocusedBounds
from dfconf.timeseries.systems.instruments import Instruments, instrumented_sums
from dfconf.timeseries.systems.plant_results import PlantResults
from dfconf.timeseries.systems.system import System


def fit_instrumented(system: System, settings: RankSettings) -> PerturbedSums:
    assert system.instruments
    structure, (y, inputs), pilot = system.structure, system.data, system.instruments.pilot
    try:
        return instrumented_sums(
            system.instruments.matrix(system.series.design, structure, inputs, system.loop),
            structure.regressors(y, inputs)[pilot:],
            y[structure.start + pilot :],
            system.names,
            settings.draws,
            settings.level.m,
        )
    except RankError:
        # This raises if the whole record is collinear too, and the pilot is not to blame.
        estimate(structure, y, inputs, system.names)
        raise InputError(
            f"The first {pilot} rows only make the instruments, and after them the inputs move "
            "too little to tell the coefficients apart, as in a single step test. Leave "
            "instruments out, or record an input that keeps moving."
        ) from None


class InstrumentedResults(PlantResults):
    """An ARX fit by instrumental variables: an exact region, and guaranteed bounds on it.

    ``arx(..., instruments=...).fit()`` returns it. `conf_int` is guaranteed for one parameter at a
    time. Its kind ``"simultaneous"``, `dc_gain`, `frequency_response` and `is_stable` are
    guaranteed too, and all hold together.

    References
    ----------
    Volpe et al. (2015): sign-perturbed sums with instrumental variables.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> import dfconf as dc
    >>> u, w = np.random.default_rng(0).normal(size=(2, 200))
    >>> y = lfilter([0, 1], [1, -0.8], u) + lfilter([0.2], [1, -0.8], w)
    >>> res = dc.arx("y ~ u", {"y": y, "u": u}, instruments="auto").fit(rng=0)
    >>> res.dc_gain().round(1).loc["u"].to_dict()
    {'estimate': 5.1, 'lower': 4.4, 'upper': 6.0}
    >>> res.frequency_response([0.1, 1.0]).magnitude_upper.round(1).tolist()
    [5.3, 1.2]
    """

    saved_kind = "timeseries/instrumented"
    _saved: ClassVar = {"settings": SETTINGS, "sums": SUMS}
    _wald_needs = "large n, strong instruments and one noise variance"

    def __init__(self, model: Model, settings: RankSettings, sums: PerturbedSums) -> None:
        super().__init__(model, settings, sums.estimate)
        self._sums = sums
        self._instruments: Instruments = model.options.instruments

    @property
    def nobs(self) -> int:
        """The number of rows under test; initial values and the pilot's rows do not count."""
        return self._system.nobs - self._instruments.pilot

    def summary(self, alpha: float | None = None) -> Summary:
        """The estimates with their guaranteed bounds, and Wald's beside them.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        Summary
        """
        level = self._level(alpha)
        region = self._region_claim(level)
        claim = self._claim(self._ellipsoids, self._identity, level.confidence)
        sets = [
            ["Joint region, by contains()", region.label],
            ["Its bounds, by dc_gain() and frequency_response()", claim.label],
        ]
        tables = [
            self._coefficient_table(["marginal", "asymptotic"], level, self.pvalues.to_numpy()),
            Table(sets, ["Confidence set", "guarantee"], left=(0, 1)),
        ]
        notes = [
            f"The data is ranked among {level.m - 1} copies with the signs of the errors changed. "
            'Each SPS interval holds by itself. conf_int(kind="simultaneous") encloses the region.',
            region.assumption,
            *filter(None, [self._why_unbounded(level)]),
            f"Wald's intervals need {self._wald_needs}.",
        ]
        return self._summary(level, tables, notes)

    def _title(self) -> str:
        return "ARX Results with Instruments"

    def _facts(self) -> dict[str, object]:
        source = "automatic" if self._instruments.automatic else "given"
        return super()._facts() | {"Instruments": source, "Pilot rows": self._instruments.pilot}

    def _notes(self) -> list[str]:
        pilot = self._instruments.pilot
        note = (
            f"The first {pilot} rows after the initial values only serve to make the instruments. "
            "The estimate and the region come from the other rows."
        )
        return [note] * bool(pilot)

    @property
    def _assumption(self) -> Guarantee:
        instruments = self._instruments
        if instruments.automatic:
            outside = "the reference" if instruments.for_inputs else "the inputs"
        else:
            outside = "the instruments" + " and the inputs" * (not instruments.for_inputs)
        assumes = (
            "the orders are right; the noise is symmetric about zero and independent over time "
            f"and of {outside}. Its variance may change. Initial conditions: the first "
            f"{self._system.structure.start} row(s) are taken as given"
        )
        return Guarantee("exact", None, assumes)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        # Weak instruments spoil their estimate, and its errors would then look coloured.
        system = self._system
        return system_doubts(system, estimate(system.structure, *system.data, system.names))

    def _statistic(self) -> PerturbedSums:
        return self._sums

    def _make_spread(self) -> CovarianceFactor:
        scale = np.sqrt(self._sums.residual_square / (self.nobs - len(self._names)))
        return CovarianceFactor((scale or 1e-8) * self._sums.inverse_root)

    @cached_property
    def _ellipsoids(self) -> Ellipsoids:
        workers = self._settings.workers
        return Ellipsoids(Spectrum.of(self._sums, workers), workers)

    @property
    def _bounds(self) -> dict[str, Bounds]:
        usual = super()._bounds["asymptotic"]
        return {"marginal": self._focused, "simultaneous": self._ellipsoids, "asymptotic": usual}

    @cached_property
    def _focused(self) -> FocusedBounds:
        system, instruments = self._system, self._instruments
        structure = system.structure
        columns = instruments.matrix(system.series.design, structure, system.data[1], system.loop)
        first = int(structure.constant)
        stop = structure.size if instruments.for_inputs else first + structure.na
        # Those that a pilot made estimate their regressors. Given ones may be in any units.
        unscaled = [] if instruments.pilot else list(range(first, stop))
        return FocusedBounds(self._sums, triangle_of(columns), unscaled)

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        if 1 < len(matrix) < len(self._names):
            return self._ellipsoids.joint_pvalue(matrix, targets, self.m), "guaranteed"
        return super()._joint_test(matrix, targets)

    def _why_unbounded(self, level: Level) -> str:
        if self._ellipsoids.unbounded < level.q:
            return ""
        return (
            "The bounds are infinite, because the instruments are weak: in "
            f"{self._ellipsoids.unbounded} of the {level.m - 1} copies they follow the regressors "
            f"no better than chance does, and this level allows {level.q - 1}. That comes of a "
            "short record, an input that is small or has few frequencies, orders that are too "
            "high, or an unstable plant in open loop. Without instruments, the region also learns "
            "from the noise."
        )
