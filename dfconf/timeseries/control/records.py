"""The estimate at work on records: simulation, forecasts, validation and export."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._checks import check_choice, check_integer, check_number, listing
from dfconf._formula import NewData
from dfconf._formula.labels import position_of
from dfconf._guarantee import Guarantee
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.timeseries.control.plant import Channel, denominators
from dfconf.timeseries.control.whiteness import correlation_test
from dfconf.timeseries.dynamics.polynomials import ONE, filtered, padded, product, spectral_radius
from dfconf.timeseries.dynamics.structure import Polynomials
from dfconf.timeseries.dynamics.system import System
from dfconf.timeseries.dynamics.transient import TransientProjection, free_responses
from dfconf.timeseries.sampling import MAX_STEPS
from dfconf.timeseries.series import Stretch

if TYPE_CHECKING:
    from scipy.signal import dlti

MAX_TESTED_LAGS = 500


@dataclass(frozen=True, eq=False)
class FittedPlant:
    """A linear system at its estimate. `PlantResults` documents the methods that it passes on."""

    system: System
    estimate: FloatArray

    @cached_property
    def offset(self) -> float:
        return self.system.structure.offset(self.estimate, *self.system.data)

    @property
    def noiseless(self) -> bool:
        """Whether the prediction errors are only rounding."""
        record = self.system.series.stretch(None)
        return bool(np.abs(self._errors(record)).max() <= 1e-9 * np.abs(record.endog).max())

    @property
    def radius(self) -> float:
        """The largest modulus among the poles."""
        return float(spectral_radius(denominators(self.system.structure, self.estimate[None]))[0])

    def predict(self, new: NewData | None) -> pd.Series:
        structure = self.system.structure
        stretch = self.system.series.stretch(new, structure.start + structure.states)
        y, inputs = stretch.endog, stretch.exog.copy()
        # The last row's input matters only if it acts at once.
        delayed = np.array(structure.nk, dtype=int) > 0
        inputs[:, delayed] = np.nan_to_num(inputs[:, delayed])
        return stretch.series(structure.predictions(self.estimate, self.offset, y, inputs))

    def simulate(self, new: NewData | None, initial: str, allow_unstable: bool) -> pd.Series:
        check_choice("initial", initial, ("zero", "steady", "estimate"))
        stretch = self._record(new, response=initial == "estimate")
        return stretch.series(self._simulated(stretch, initial, allow_unstable))

    def forecast(self, steps: int, new: NewData | None) -> pd.Series:
        future, index = self.future_inputs(check_integer("steps", steps, 1, MAX_STEPS), new)
        return pd.Series(self.ahead(future), index=index, name=self.system.series.design.response)

    def future_inputs(self, steps: int, new: NewData | None) -> tuple[FloatArray, pd.Index]:
        needed = [max(steps - delay, 0) for delay in self.system.structure.nk]
        return self.system.series.future(new, steps, needed)

    def one_step_errors(self) -> FloatArray:
        return self._errors(self.system.series.stretch(None))

    def noise_weights(self, steps: int) -> FloatArray:
        """The response of the output to one unit of noise."""
        _, A, _, C, D, _ = self._parts
        return filtered(C, product(A, D), np.eye(1, steps))[0]

    def ahead(self, future: FloatArray) -> FloatArray:
        """The expected outputs after the record, under these inputs."""
        structure, (y, inputs), steps = self.system.structure, self.system.data, len(future)
        predictions = structure.predictions(self.estimate, self.offset, y, inputs)
        errors: FloatArray = np.zeros(len(y) + steps)
        errors[len(y) - len(predictions) : len(y)] = y[-len(predictions) :] - predictions
        constant, A, B, C, D, F = self._parts
        # With every filter cleared of its denominator, the past enters through a few rows only.
        cleared, left = product(D, F), product(product(D, F), A)
        drive = constant * cleared.sum() + filtered(product(C, F), ONE, errors)
        for top, u in zip(B, np.vstack([inputs, future]).T, strict=True):
            drive = drive + filtered(product(D, top), ONE, u)
        drive -= filtered(left, ONE, np.append(y, np.zeros(steps)))
        return filtered(ONE, left, drive[:, len(y) :])[0]

    def fit_percent(self, new: NewData | None, horizon: int | None) -> float:
        stretch = self._record(new, response=True)
        errors: FloatArray
        if horizon is None:
            fitted = self._simulated(stretch, "estimate", False)
            errors = stretch.endog[-len(fitted) :] - fitted
        else:
            ahead, errors = check_integer("horizon", horizon), self._errors(stretch)
            check_integer("horizon", ahead, 1, max(len(errors) - 1, 1))
            errors = filtered(self.noise_weights(ahead)[None], ONE, errors)[0, ahead - 1 :]
        y = stretch.endog[-len(errors) :]
        if not np.ptp(y):
            raise InputError("The output is constant in these rows, so there is nothing to fit.")
        return float(100 * (1 - np.linalg.norm(errors) / np.linalg.norm(y - y.mean())))

    def whiteness(self, lags: int | None, new: NewData | None) -> pd.DataFrame:
        stretch, system = self._record(new, response=True), self.system
        errors, gradient = system.structure.linearised(self.estimate, stretch.endog, stretch.exog)
        spare = len(errors) - gradient.shape[1]
        lags = int(np.clip(len(errors) // 10, 2, 20)) if lags is None else lags
        if spare < 4 * check_integer("lags", lags, 1, MAX_TESTED_LAGS):
            raise InputError(
                f"{len(errors)} prediction errors are too few to test {lags} lags: that takes "
                f"{4 * lags + gradient.shape[1]}."
            )
        rows = [correlation_test(errors, gradient, None, range(1, lags + 1))]
        # Feedback may tie an input to the error of its own row.
        tried = range(system.closed, lags + 1)
        rows += [correlation_test(errors, gradient, u, tried) for u in stretch.exog.T]
        frame = pd.DataFrame(rows, index=["residuals", *system.input_names])
        needs = "many rows, as the residuals stand in for the errors"
        frame.attrs["guarantee"] = str(Guarantee("approximate", None, needs))
        return frame

    def to_lti(self, dt: float | None, input: str | None) -> dlti:
        from scipy.signal import dlti

        step = self.clock(dt)[0]
        pairs = [c.polynomials(self.estimate[None]) for c in self.channels(input).values()]
        if len(pairs) == 1:
            ((top,), (bottom,)) = pairs[0]
            plant = dlti([1.0], bottom, dt=step)
            # The constructor would cut leading coefficients below 1e-14, whatever the units.
            plant.num = np.trim_zeros(top, "f") if top.any() else [0.0]
            return plant
        # The observer form, in which the inputs share the states.
        width = max(2, *(top.shape[1] for top, _ in pairs))
        tops = np.vstack([padded(top, width) for top, _ in pairs])
        bottom = padded(pairs[0][1], width)[0, 1:]
        moves = np.eye(width - 1, k=1)
        moves[:, 0] = -bottom
        drives = tops[:, 1:].T - np.outer(bottom, tops[:, 0])
        return dlti(moves, drives, np.eye(1, width - 1), tops[:, :1].T, dt=step)

    def to_control(self, dt: float | None, input: str | None) -> Any:
        plant = self.to_lti(dt, input)
        try:
            control = import_module("control")
        except ImportError as error:
            raise ImportError("to_control needs python-control: pip install control") from error
        if hasattr(plant, "A"):
            return control.ss(plant.A, plant.B, plant.C, plant.D, plant.dt)
        return control.tf(plant.num, plant.den, plant.dt)

    def clock(self, dt: float | None) -> tuple[float, str]:
        """The sampling time, and the name of its unit."""
        if dt is not None:
            return check_number("dt", dt, 0, strict=True), "unit of time"
        sampling = self.system.series.sampling
        return (sampling.step, sampling.unit) if sampling else (1.0, "sample")

    def channels(self, name: str | None) -> dict[str, Channel]:
        names, structure = self.system.input_names, self.system.structure
        if not names:
            raise InputError("The model has no input, so it has no response to one.")
        try:
            chosen = range(len(names)) if name is None else [position_of(name, names)]
        except InputError:
            raise InputError(f"There is no input {name!r}. There are: {listing(names)}.") from None
        return {names[j]: Channel(structure, j) for j in chosen}

    def by_input(self, table: Callable[[Channel], pd.DataFrame], name: str | None) -> pd.DataFrame:
        """The ``table`` of the named input, or else those of all inputs, stacked."""
        tables = {label: table(channel) for label, channel in self.channels(name).items()}
        return pd.concat(tables, names=["input"]) if len(tables) > 1 else tables.popitem()[1]

    def one_input(self, name: str | None) -> str:
        channels = list(self.channels(name))
        if len(channels) > 1:
            raise InputError(f"Name the input to plot with input=, out of {listing(channels)}.")
        return channels[0]

    @property
    def _parts(self) -> Polynomials:
        parts = self.system.structure.polynomials(self.estimate[None])
        return parts._replace(constant=parts.constant + self.offset)

    def _record(self, new: NewData | None, response: bool) -> Stretch:
        stretch, structure = self.system.series.complete(new, response), self.system.structure
        needed = 1 + response * (1 + structure.longest_lag + structure.na + structure.nf)
        needed = max(needed, response * (structure.start + structure.states + 2))
        if len(stretch.endog) < needed:
            raise InputError(
                f"The new data has {len(stretch.endog)} complete row(s); this needs {needed}."
            )
        return stretch

    def _errors(self, stretch: Stretch) -> FloatArray:
        y, structure = stretch.endog, self.system.structure
        predictions = structure.predictions(self.estimate, self.offset, y, stretch.exog)
        return y[len(y) - len(predictions) :] - predictions

    def _simulated(self, stretch: Stretch, initial: str, allow_unstable: bool) -> FloatArray:
        if self.radius > 1 + 1e-7 and not allow_unstable:
            raise InputError(
                f"The estimate is unstable: it has a pole of modulus {self.radius:.6g}, so its "
                "simulation grows without bound. Use predict, forecast or fit_percent(horizon=1), "
                "which follow the measured output, or pass allow_unstable=True to simulate."
            )
        constant, A, B, _, _, F = self._parts
        inputs, n, level = stretch.exog, len(stretch.endog), 0.0
        if initial == "steady":
            if abs(A.sum() * F.sum()) < 1e-9:
                raise InputError(
                    "The estimated plant has an integrator, so it has no steady state."
                )
            level = (constant.sum() + inputs[0] @ [top.sum() for top in B] / F.sum()) / A.sum()
            inputs, constant = inputs - inputs[0], 0 * constant
        drive: FloatArray = constant + np.zeros((1, n))
        for top, u in zip(B, inputs.T, strict=True):
            drive += filtered(top, F, u)
        values = level + filtered(ONE, A, drive)
        if initial != "estimate":
            return values[0]
        poles = product(A, F)
        skip = max(0, *(top.shape[1] - poles.shape[1] for top in B), 0)
        values, y = values[:, skip:], stretch.endog[skip:]
        if poles.shape[1] == 1:
            return values[0]
        return y - TransientProjection(free_responses(poles, n - skip, 0)).residual(y - values)[0]
