"""A trained network with its units: predictions on arrays, and their saved form."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dfconf._runtime import serial_blas
from dfconf._storage import record
from dfconf._typing import FloatArray
from dfconf.evidential.ennreg.network import PrototypeNetwork
from dfconf.evidential.ennreg.support import Support
from dfconf.evidential.ennreg.training import LEVEL, Record
from dfconf.evidential.ennreg.units import Units
from dfconf.evidential.fuzzy import formulas

# Below this, ignorance spans ten standard deviations of y, and finite ends would only mislead.
_LEAST_PRECISION = 0.01


@dataclass(frozen=True, eq=False)
class Trained:
    """``held_out`` has each training row's (μ, σ, h) from networks that did not see it."""

    network: PrototypeNetwork
    support: Support
    inputs: Units
    response: Units
    record: Record
    held_out: FloatArray
    seed: int
    given: dict[str, float | None]

    @property
    def scale(self) -> float:
        """The standard deviation of y. A constant y borrows its own size."""
        return float(self.response.scale[0] or abs(self.response.center[0]) or 1.0)

    def predict(self, exog: FloatArray) -> FloatArray:
        """(μ, σ, h) in standardised units: in extreme units of y, h would overflow."""
        x = self.inputs.standardise(exog)
        with serial_blas:
            predicted = self.network.predict(x)
            predicted[2] = self.support.faded(x, predicted[2])
        predicted[2, predicted[2] < _LEAST_PRECISION] = 0.0
        return predicted

    def mean(self, predicted: FloatArray) -> FloatArray:
        return self.response.center[0] + self.scale * predicted[0]

    def radius(self, predicted: FloatArray, level: float = LEVEL) -> FloatArray:
        """Half the length of the belief interval, in the units of y."""
        with np.errstate(over="ignore"):
            return self.scale * formulas.belief_radius(level, predicted[1], predicted[2])

    def scores(self, predicted: FloatArray, endog: FloatArray) -> FloatArray:
        """The errors, in radii of the 90% belief interval. A vacuous prediction scores 0."""
        return np.abs(endog - self.mean(predicted)) / self.radius(predicted)


_UNITS = record(Units, "center scale")
SAVED_TRAINED = record(
    Trained,
    "held_out seed given",
    network=record(PrototypeNetwork, "w gamma beta alpha sigma h"),
    support=record(Support, "anchors radius"),
    inputs=_UNITS,
    response=_UNITS,
    record=record(Record, "prototypes networks xi rho steps converged widening rmse"),
)
