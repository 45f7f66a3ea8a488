"""Results of an ARX model with instruments."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar, NoReturn

import numpy as np

from dfconf._base.model import Model
from dfconf._base.schemas import SETTINGS, SUMS
from dfconf._caching import cached_property
from dfconf._guarantee import Doubt, Guarantee, Kind
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._numerics.least_squares import RankError
from dfconf._report import Summary, Table
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks import RankSettings
from dfconf.timeseries.dynamics.instruments import Instruments, instrumented_sums
from dfconf.timeseries.dynamics.system import System
from dfconf.timeseries.systems.checks import system_doubts
from dfconf.timeseries.systems.estimation import estimate
from dfconf.timeseries.systems.plant_results import ONLY_FIR, PlantResults
from dfconf.timeseries.systems.regions import INSTRUMENTED_WALD_NEEDS, InstrumentedRegion
from dfconf.timeseries.systems.whiteness_checks import ROWS, missed_input

_COLOURED = Doubt(
    "serial",
    "the residuals are autocorrelated",
    "",
    "Leave instruments at its default, which allows for that; or model the noise with "
    "dfconf.box_jenkins.",
    "The instruments keep the estimate consistent, but the intervals may cover less often than "
    "stated.",
)
_WEAK = Doubt(
    "weak",
    "the inputs explain too little of the output to serve as instruments",
    "the region is unbounded",
    "If the noise is white, instruments=None gives finite bounds. If the delay may be wrong, use "
    "dfconf.select_orders.",
    "The estimate is that of least squares, which is biased if the output is measured with noise.",
    "approximate",
)


def fit_instrumented(
    system: System, instruments: Instruments, settings: RankSettings
) -> PerturbedSums:
    structure, (y, inputs), pilot = system.structure, system.data, instruments.pilot
    try:
        return instrumented_sums(
            instruments.matrix(system.series.design, structure, inputs, system.loop),
            structure.regressors(y, inputs)[pilot:],
            y[structure.start + pilot :],
            system.names,
            settings.draws,
            settings.level.m,
            instruments.runs(system.tested_rows, structure.size),
        )
    except RankError:
        # This raises if the whole record is collinear too, and the pilot is not to blame.
        estimate(structure, y, inputs, system.names)
        raise InputError(
            f"The first {pilot} rows only make the instruments, and after them the inputs move "
            "too little to tell the coefficients apart, as in a single step test. Pass "
            "instruments=None, or record an input that keeps moving."
        ) from None


def _least_squares(system: System) -> FloatArray:
    return estimate(system.structure, *system.data, system.names)


def are_weak(sums: PerturbedSums, allowed: int) -> bool:
    """Whether more than ``allowed`` perturbations accept parameters arbitrarily far away."""
    return bool(np.count_nonzero(np.linalg.norm(sums.matrices, 2, axis=(1, 2)) >= 1) > allowed)


def wrong_orders(system: System, instruments: Instruments, theta: FloatArray) -> Doubt | None:
    """Whatever the colour of the noise, right orders leave errors that no past input predicts."""
    structure, (y, inputs), pilot = system.structure, system.data, instruments.pilot
    columns = instruments.matrix(system.series.design, structure, inputs, system.loop)[:ROWS]
    errors, gradient = (part[pilot:][:ROWS] for part in structure.linearised(theta, y, inputs))
    return missed_input(system, errors, gradient, columns, structure.start + pilot, True)


class InstrumentedResults(PlantResults):
    """An ARX fit by instrumental variables: an exact region, and guaranteed bounds on it.

    ``arx(...).fit()`` returns it where it has instruments. `conf_int` is guaranteed for one
    parameter at a time. Its kind ``"simultaneous"``, `dc_gain`, `frequency_response` and
    `is_stable` are guaranteed too, and all hold together. If the errors are coloured, as noise on
    the sensor makes them, the sets of the default instruments are approximate.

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
    >>> res = dc.arx("y ~ u", {"y": y, "u": u}).fit(rng=0)
    >>> res.dc_gain().round(1).loc["u"].to_dict()
    {'estimate': 5.1, 'lower': 4.5, 'upper': 5.9}
    >>> res.frequency_response([0.1, 1.0]).magnitude_upper.round(1).tolist()
    [5.2, 1.2]
    """

    saved_kind = "timeseries/instrumented"
    _saved: ClassVar = {"settings": SETTINGS, "sums": SUMS}

    def __init__(self, model: Model[Any], settings: RankSettings, sums: PerturbedSums) -> None:
        system, self._sums = model.options, sums
        self._instruments: Instruments = system.instruments
        # Weak instruments leave their estimate arbitrary, and with it every prediction.
        self._weak = are_weak(sums, settings.level.q - 1)
        self._replaced = self._weak and self._instruments.by_default
        theta = _least_squares(system) if self._replaced else sums.estimate
        super().__init__(model, settings, theta)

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
        region = self._premise.implies("exact", level.confidence)
        claim = self._claim(self._region.ellipsoids, self._identity, level.confidence)
        sets = [
            ["Joint region, by contains()", region.label],
            ["Its bounds, by dc_gain() and frequency_response()", claim.label],
        ]
        tables = [
            self._coefficient_table(["marginal", "asymptotic"], level, self.pvalues.to_numpy()),
            Table(sets, ["Confidence set", "guarantee"], left=(0, 1)),
        ]
        notes = [
            f"Each SPS (Sign-Perturbed Sums) interval holds by itself. {region.assumption}",
            *filter(None, [self._region.why_unbounded(level)]),
            f"Wald's intervals need {INSTRUMENTED_WALD_NEEDS}.",
        ]
        return self._summary(level, tables, notes)

    def undermodelling(self, extra: int = 3) -> NoReturn:
        """Only FIR models have this test."""
        raise InputError(ONLY_FIR)

    @cached_property
    def _region(self) -> InstrumentedRegion:
        return InstrumentedRegion(self._system, self._instruments, self._settings, self._sums)

    @property
    def _runs(self) -> int | None:
        return self._instruments.runs(self.nobs, len(self._names))

    def _covariance_root(self) -> FloatArray:
        return super()._covariance_root() if self._replaced else self._region.covariance.root

    def _title(self) -> str:
        return "ARX Results with Instruments"

    def _facts(self) -> dict[str, object]:
        source = "automatic" if self._instruments.automatic else "given"
        facts = {"Instruments": source, "Rows to make them": self._instruments.pilot}
        return super()._facts() | facts | ({"Independent runs": self._runs} if self._runs else {})

    def _notes(self) -> list[str]:
        pilot = self._instruments.pilot
        note = (
            f"The first {pilot} rows after the initial values only serve to make the instruments. "
            "The estimate and the region come from the other rows."
        )
        if self._instruments.by_default and not self.doubts:
            note += " If the errors are uncorrelated, instruments=None is more precise."
        return [note] if pilot else []

    @property
    def _assumption(self) -> Guarantee:
        instruments = self._instruments
        if instruments.automatic:
            outside = "the reference" if instruments.for_inputs else "the inputs"
        else:
            outside = (
                "the instruments" if instruments.for_inputs else "the instruments and the inputs"
            )
        assumes = (
            "the orders are right; the equation's errors are symmetric about zero and independent "
            f"over time and of {outside}. Their variance may change. Initial conditions: the first "
            f"{self._system.structure.start} row(s) are taken as given"
        )
        return Guarantee("exact", None, assumes)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        # Weak instruments spoil their estimate, and its errors would then look coloured.
        system = self._system
        doubts = list(filter(None, system_doubts(system, _least_squares(system))))
        if self._weak:
            return [*doubts, _WEAK if self._replaced else None]
        misfits = [doubt for doubt in doubts if doubt.check in ("serial", "orders")]
        others = [doubt for doubt in doubts if doubt not in misfits]
        if not misfits:
            return doubts
        # Coloured errors bias least squares, whose residuals then follow the inputs too.
        wrong = wrong_orders(system, self._instruments, self._estimate)
        coloured = replace(_COLOURED, evidence=misfits[-1].evidence)
        if self._runs and not wrong:
            left = (
                "Noise in the measured output causes this. The instruments remove its bias, and "
                "the level holds approximately if the dependence fades well within "
                f"{self.nobs / self._runs:.0f} rows."
            )
            coloured = replace(coloured, left=left, remedy="", label="approximate", warns=False)
        return [*others, wrong or coloured]

    def _joint_test(self, matrix: FloatArray, targets: FloatArray) -> tuple[float, Kind]:
        if 1 < len(matrix) < len(self._names):
            return self._region.ellipsoids.joint_pvalue(matrix, targets, self.m), "guaranteed"
        return super()._joint_test(matrix, targets)
