"""A linear system's data and checked options."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from dfconf._checks import check_integer, check_size, float_array
from dfconf._formula.coding import MAX_CELLS
from dfconf._storage import record
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.timeseries.dynamics.instruments import Instruments, can_instrument
from dfconf.timeseries.dynamics.loop import Transfer, check_loop
from dfconf.timeseries.dynamics.options import MAX_LAG, MAX_PARAMETERS, SystemOptions
from dfconf.timeseries.dynamics.polynomials import ONE, filtered, product, total
from dfconf.timeseries.dynamics.structure import Structure
from dfconf.timeseries.series import SAVED_SERIES, Series


@dataclass(frozen=True, eq=False)
class System:
    """A record with its model's orders, and any known controller and instruments.

    ``seems_at_rest`` says that the data, and not the user, decided on a start from rest.
    """

    series: Series
    structure: Structure
    loop: Transfer | None
    instruments: Instruments | None = None
    seems_at_rest: bool = False

    @classmethod
    def of(cls, series: Series, options: SystemOptions) -> System:
        design, inputs = series.design, len(series.inputs)
        structure = Structure(
            series.constant,
            na=int(options.na),
            nb=_per_input("nb", options.nb, inputs, 1),
            nk=_per_input("nk", options.nk, inputs, 0),
            nc=int(options.nc),
            nd=int(options.nd),
            nf=int(options.nf),
            conditional=options.conditional,
            free_start=options.initial == "estimate",
        )
        if structure.nf and not inputs:
            raise InputError("nf is the order of the inputs' denominator, but there is no input.")
        if not structure.size:
            raise InputError("The model has no parameters. Add an input, or raise an order.")
        unknowns = structure.size + structure.nuisances
        needed = 1 + max(structure.start + unknowns, structure.longest_lag)
        if design.nobs < needed:
            raise InputError(
                f"The series is too short for these orders: {structure.size} parameters and lags "
                f"up to {structure.longest_lag} need at least {needed} rows, and there are "
                f"{design.nobs}."
            )
        check_size(
            "Rows × parameters", design.nobs * structure.size, MAX_CELLS, "Lower the orders."
        )
        series.check_inputs()
        wanted, closed = options.instruments is not None, options.reference is not None
        by_default = isinstance(options.instruments, str) and options.instruments == "if_valid"
        if by_default:
            useful = (structure.na or closed) and structure.size <= MAX_PARAMETERS
            signals = design.exog[:, series.inputs]
            wanted = bool(useful) and can_instrument(design, structure, signals, closed)
        loop = forward = None
        # Instruments need the reference alone, and not the law.
        if (
            options.controller is not None
            or options.feedforward is not None
            or (closed and not wanted)
        ):
            loop, forward = _loop(series, structure.nk, options)
        instruments = Instruments.of(design, structure, closed, forward) if wanted else None
        if instruments:
            instruments = replace(instruments, by_default=by_default)
        system = cls(series, structure, loop, instruments)
        if not system.is_fir:
            check_size(
                "The number of parameters", structure.size, MAX_PARAMETERS, "Lower the orders."
            )
        return system

    @property
    def is_fir(self) -> bool:
        """Whether the regressors are free of the noise, so that linear SPS applies."""
        return self.structure.conditional and not self.structure.na and not self.closed

    @property
    def closed(self) -> bool:
        """Whether the inputs may depend on the noise."""
        return bool(self.loop or (self.instruments and self.instruments.for_inputs))

    @property
    def data(self) -> tuple[FloatArray, FloatArray]:
        return self.head(self.series.design.nobs)

    def head(self, rows: int) -> tuple[FloatArray, FloatArray]:
        """The first outputs and inputs."""
        design = self.series.design
        return design.endog[:rows], design.exog[:rows, self.series.inputs]

    @property
    def nobs(self) -> int:
        return self.series.design.nobs - self.structure.start - self.structure.states

    @property
    def tested_rows(self) -> int:
        """The rows that have a prediction error, less those of a pilot fit."""
        return self.nobs - (self.instruments.pilot if self.instruments else 0)

    @property
    def input_names(self) -> list[str]:
        return [self.series.design.names[j] for j in self.series.inputs]

    @property
    def names(self) -> tuple[str, ...]:
        design = self.series.design
        constant = design.names[design.intercept or 0]
        return self.structure.names(constant, design.response, self.input_names)

    def facts(self) -> dict[str, object]:
        structure = self.structure
        orders = {
            name: value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value
            for name, value in asdict(structure).items()
            if name.startswith("n") and value
        }
        initial = f"first {structure.start} row(s)" if structure.conditional else "zero"
        return {
            "Orders": ", ".join(f"{name}={value}" for name, value in orders.items()) or "none",
            "Initial values": "estimated" if structure.free_start else initial,
        }

    def simulated(self, theta: FloatArray, noise: FloatArray) -> System:
        """The record that these parameters give when ``noise`` replaces their own errors."""
        if self.loop is None and "reference" in self.series.design.extras:
            raise InputError(
                "A closed loop cannot be simulated without its control law: pass controller=."
            )
        structure, design, (y, inputs) = self.structure, self.series.design, self.data
        change = noise - structure.signals(theta[None], y, inputs)[0][0]
        change[: structure.start] = 0.0
        _, A, B, C, D, F = structure.polynomials(theta[None])
        disturbance, exog = filtered(C, D, change), design.exog.copy()
        held: FloatArray = ONE
        if self.loop is not None:
            held = product(F, self.loop.bottom)
            A = total(product(A, held), product(B[0], self.loop.top))
            exog[:, self.series.inputs[0]] -= filtered(product(F, self.loop.top), A, disturbance)[0]
        design = replace(design, endog=y + filtered(held, A, disturbance)[0], exog=exog)
        return replace(self, series=replace(self.series, design=design))


_SAVED_TRANSFER = record(Transfer, "top bottom")
SAVED_SYSTEM = record(
    System,
    "seems_at_rest",
    series=SAVED_SERIES,
    structure=record(Structure, "constant na nb nk nc nd nf conditional free_start"),
    loop=_SAVED_TRANSFER,
    instruments=record(
        Instruments, "automatic for_inputs pilot by_default", forward=_SAVED_TRANSFER
    ),
)


def _per_input(name: str, order: Any, inputs: int, low: int) -> tuple[int, ...]:
    if np.ndim(order) == 0:
        return (check_integer(name, order, low if inputs else 0, MAX_LAG),) * inputs
    if len(order) != inputs:
        raise InputError(f"{name} needs one number, or one for each of the {inputs} input(s).")
    return tuple(check_integer(name, value, low, MAX_LAG) for value in order)


def _loop(series: Series, nk: tuple[int, ...], options: SystemOptions) -> tuple[Transfer, Transfer]:
    """F and L in the law ``u = L r - F y``."""
    controller, feedforward, reference = options.controller, options.feedforward, options.reference
    if controller is None or reference is None:
        raise InputError(
            "A closed loop needs both controller= and reference=. For a regulator without a "
            'reference signal, pass reference=0. With instruments="auto", arx needs no controller.'
        )
    if len(nk) != 1:
        raise InputError(f"A closed loop needs exactly one input; the model has {len(nk)}.")
    feedback, design = Transfer.of("controller", controller), series.design
    if nk[0] == 0 and feedback.top[0, 0] != 0:
        raise InputError(
            "The loop has no delay: with nk=0 the output depends on the present input, which the "
            "controller computes from the present output. Use nk ≥ 1, or a controller whose first "
            "coefficient is 0."
        )
    forward = Transfer.of("feedforward", 1.0 if feedforward is None else feedforward)
    signal = float_array("reference", design.extras.get("reference", reference))
    inputs = design.exog[:, series.inputs[0]]
    check_loop(feedback, forward, design.endog, inputs, np.broadcast_to(signal, inputs.shape))
    return feedback, forward
