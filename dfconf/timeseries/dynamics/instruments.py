"""Instruments for an ARX model, and its perturbed sums (Volpe, Csáji, Carè, Weyer and Campi, 2015).

The region is exact because the instruments are fixed before the noise of the rows under test is
seen. They come from outside signals, and from a pilot fit on earlier rows, which are not tested.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfconf._checks import float_array, listing
from dfconf._formula import Design
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._numerics.least_squares import solve, triangle_of
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks import Draws, Signs
from dfconf.timeseries.dynamics.loop import Transfer
from dfconf.timeseries.dynamics.polynomials import (
    ONE,
    filtered,
    monic,
    product,
    stabilised,
    total,
    unexplained,
)
from dfconf.timeseries.dynamics.structure import Structure
from dfconf.timeseries.dynamics.transient import free_responses

_PILOT_SHARE, _REFINEMENTS = 5, 6
_EXTRA = "instrument "
# Fewer rows under test seldom give bounded instrumental-variable regions.
_FEWEST_ROWS, _ROWS_PER_PARAMETER, _FEWEST_MOVES = 40, 8, 6
_FEWEST_RUNS, _RUNS_PER_PARAMETER = 30, 10
_EXAMINED_ROWS, _SETTLING_ROWS = 20_000, 60


def instrument_extras(given: Any) -> dict[str, Any]:
    """The ``extras`` of the design, which keep given instruments in step with its rows."""
    if given is None or (isinstance(given, str) and given in ("auto", "if_valid")):
        return {}
    if hasattr(given, "columns"):
        given = [given[name] for name in given.columns]
    elif isinstance(given, np.ndarray) and given.ndim == 2:
        given = list(given.T)
    elif isinstance(given, str) or getattr(given, "dtype", np.dtype("O")).kind in "iuf":
        given = [given]
    if not hasattr(given, "__len__") or not len(given):
        raise InputError(
            f'instruments must be "auto", "if_valid", None or a list of columns; got {given!r}.'
        )
    return {f"{_EXTRA}{j + 1}": column for j, column in enumerate(given)}


def can_instrument(design: Design, structure: Structure, inputs: FloatArray, closed: bool) -> bool:
    """Whether the record is long enough, and moves enough, for automatic instruments.

    Only the inputs decide, or in closed loop the reference. So the choice never sees the noise.
    """
    rows = design.nobs - structure.start
    pilot = rows // _PILOT_SHARE
    if not structure.nb or rows - pilot < max(_FEWEST_ROWS, _ROWS_PER_PARAMETER * structure.size):
        return False
    if closed:
        if "reference" not in design.extras or len(structure.nb) > 1:
            return False
        inputs = _reference(design)[:, None]
    # Signs cannot test what only a step or two reveal.
    if (np.count_nonzero(np.diff(inputs[pilot:], axis=0), axis=0) < _FEWEST_MOVES).any():
        return False
    # A trend, a season or one sinusoid is reproduced by any plant, so its response adds nothing.
    inputs = inputs[: pilot + _EXAMINED_ROWS] - structure.constant * inputs.mean(axis=0)
    response = _response(*_stock_model(structure), inputs / (np.abs(inputs).max(axis=0) + 1e-300))
    columns = structure.regressors(response, inputs)
    # The response to the start must have faded.
    columns = columns[max(pilot, min(len(columns) // 2, _SETTLING_ROWS)) :]
    lengths = np.linalg.norm(columns, axis=0) + 1e-300
    return bool(np.linalg.matrix_rank(columns / lengths, 1e-4) == structure.size)


def _given_columns(design: Design) -> list[FloatArray]:
    return [float_array(k, v) for k, v in design.extras.items() if k.startswith(_EXTRA)]


@dataclass(frozen=True, eq=False)
class Instruments:
    """They stand in for the lagged outputs, and if ``for_inputs`` for the inputs too.

    The first ``pilot`` rows with a prediction error only serve to make them. ``forward`` is L in
    a known law ``u = L r - F y``. If ``by_default``, the user did not ask for them.
    """

    automatic: bool
    for_inputs: bool
    pilot: int
    forward: Transfer | None
    by_default: bool = False

    @classmethod
    def of(
        cls, design: Design, structure: Structure, closed: bool, forward: Transfer | None
    ) -> Instruments | None:
        """None if the regressors are their own instruments."""
        count, lagged = len(_given_columns(design)), structure.size - structure.constant
        for_inputs = closed or count >= lagged
        needed = lagged if for_inputs else structure.na
        if count and (count < needed or not needed):
            raise InputError(
                f"There are {count} instrument(s), and this model needs {needed or lagged}: one "
                "for each lagged output, and in closed loop or with na=0 for each lagged input "
                'too. Columns are used as they stand, so add their lags; or pass "auto", with '
                "reference= in closed loop."
            )
        if any(np.array_equal(column, design.endog) for column in _given_columns(design)):
            raise InputError(
                "The output cannot be an instrument, as instruments must be independent of the "
                "errors."
            )
        if not needed:
            return None
        if not count and not structure.nb:
            raise InputError(
                "A model without an input has no automatic instruments, as all that moves its "
                "output is noise. Pass instruments=None: the region is exact without them."
            )
        if not count and closed and not np.ptp(_reference(design)):
            raise InputError(
                "Automatic instruments in closed loop need a reference that moves. With a fixed "
                "set point, pass controller= and instruments=None."
            )
        rows = design.nobs - structure.start
        pilot = 0 if count == needed else rows // _PILOT_SHARE
        if rows - pilot <= structure.size:
            raise InputError(
                f"The series is too short for instruments: {rows - pilot} rows are left to test "
                f"{structure.size} parameters."
            )
        return cls(not count, for_inputs, pilot, forward)

    def runs(self, rows: int, parameters: int) -> int | None:
        """Into how many runs of one sign the default cuts the tested rows.

        That is as exact as a sign for each row if the errors are independent, and nearly valid if
        their dependence is short. Too few runs would not bound the region.
        """
        if not self.by_default:
            return None
        fewest = max(_FEWEST_RUNS, _RUNS_PER_PARAMETER * parameters)
        return min(max(round(rows ** (2 / 3)), fewest), rows)

    def matrix(
        self,
        design: Design,
        structure: Structure,
        inputs: FloatArray,
        loop: Transfer | None,
    ) -> FloatArray:
        """An instrument for each regressor, on the rows under test."""
        if self.automatic:
            signals = self._noise_free(design, structure, inputs, loop)
            return structure.regressors(*signals)[self.pilot :]
        regressors = structure.regressors(design.endog, inputs)
        stop = structure.size if self.for_inputs else structure.constant + structure.na
        noisy, given = slice(int(structure.constant), stop), _given_columns(design)
        columns = np.column_stack(given)[structure.start :]
        if len(given) > stop - structure.constant:
            columns = np.hstack([columns, np.delete(regressors, noisy, axis=1)])
            columns = columns @ _fitted(columns[: self.pilot], regressors[: self.pilot, noisy])
        regressors[:, noisy] = columns
        return regressors[self.pilot :]

    def _noise_free(
        self, design: Design, structure: Structure, inputs: FloatArray, loop: Transfer | None
    ) -> tuple[FloatArray, FloatArray]:
        """The outputs and inputs that the pilot model gives without noise."""
        y, known = design.endog, structure.start + self.pilot

        def centered(signal: FloatArray) -> FloatArray:
            # A simulation from rest would begin with a step to the operating point.
            return signal - structure.constant * signal[: known + 1].mean(axis=0)

        if not self.for_inputs:
            A, B = _pilot_model(structure, y[:known], inputs[:known], refined=self.by_default)
            if self.by_default:
                # A memory as long as the pilot is a guess, and would make the instruments drift.
                shrink = (1 - 2 / known) ** np.arange(A.shape[1])
                A = stabilised(A / shrink) * shrink
            return _response(A, B, centered(inputs)), inputs
        reference = _reference(design)[:, None]
        if loop is None or self.forward is None:
            # Without the law, each signal gets its own model of how it follows the reference.
            lags = max(lags[-1] for lags in structure.input_lags) + 2
            wider = replace(structure, na=structure.na + 1, nb=(lags,), nk=(0,))
            output, *driven = (
                _response(*_pilot_model(wider, x[:known], reference[:known]), centered(reference))
                for x in (y, *inputs.T)
            )
            return output, np.column_stack(driven)
        A, (top,) = _pilot_model(structure, y[:known], inputs[:known])
        closed = total(product(A, loop.bottom), product(top, loop.top))
        drive = filtered(
            product(self.forward.top, loop.bottom), ONE, centered(reference).T / closed[0, 0]
        )
        drive = filtered(ONE, stabilised(self.forward.bottom), drive)
        poles = stabilised(closed / closed[0, 0])
        return filtered(top, poles, drive)[0], filtered(A, poles, drive).T


def _reference(design: Design) -> FloatArray:
    return float_array("reference", design.extras.get("reference", 0.0))


def _fitted(columns: FloatArray, values: FloatArray) -> FloatArray:
    """The least-squares coefficients of the shortest length, whatever the columns' units."""
    lengths = np.linalg.norm(columns, axis=0)[:, None] + 1e-300
    return np.linalg.lstsq(columns / lengths.T, values, rcond=1e-12)[0] / lengths


def _pilot_model(
    structure: Structure, y: FloatArray, inputs: FloatArray, refined: bool = False
) -> tuple[FloatArray, list[FloatArray]]:
    """A and each B by least squares; or a slow stock model, if these rows cannot tell."""
    if len(y) > structure.start + structure.size:
        regressors = structure.regressors(y, inputs)
        moving = np.ptp(regressors[:, structure.constant + structure.na :], axis=0).all()
        if moving and np.ptp(y):
            columns = np.column_stack([regressors, y[structure.start :]])
            theta = _fitted(regressors, columns[:, -1:]).T
            if refined:
                # Noise on the sensor draws the poles towards zero, which weakens the instruments.
                other, size = output_error_fit(structure, columns)
                # Its initial state is fitted too, and in a few rows it can win by chance.
                margin = len(columns) ** ((structure.na + 1) / (2 * len(columns)))
                if margin * size < np.linalg.norm(columns @ np.append(-theta, 1.0)):
                    theta = other
            parts = structure.polynomials(theta)
            return parts.A, parts.B
    return _stock_model(structure)


def output_error_fit(structure: Structure, columns: FloatArray) -> tuple[FloatArray, float]:
    """The estimate of Steiglitz and McBride (1965), and the norm of its errors in simulation.

    It suits noise on the sensor. ``columns`` are the regressors and the output.
    """
    theta, fits = _fitted(columns[:, :-1], columns[:, -1:]).T, []
    for _ in range(_REFINEMENTS):
        A = stabilised(structure.polynomials(theta).A)
        start = free_responses(A, len(columns), 0)[0].T
        smooth = unexplained(start, filtered(ONE, A, columns.T).T)
        fits.append((theta, float(np.linalg.norm(smooth @ np.append(-theta, 1.0)))))
        theta = _fitted(smooth[:, :-1], smooth[:, -1:]).T
    return min(fits, key=lambda fit: fit[1])


def _stock_model(structure: Structure) -> tuple[FloatArray, list[FloatArray]]:
    poles = np.poly(np.linspace(0.8, 0.2, structure.na)) if structure.na else [1.0]
    delays: list[FloatArray] = [np.eye(1, lags[-1] + 1, lags[0]) for lags in structure.input_lags]
    return monic(np.array([poles])[:, 1:]), delays


def _response(A: FloatArray, B: list[FloatArray], inputs: FloatArray) -> FloatArray:
    driven = sum(filtered(top, ONE, u) for top, u in zip(B, inputs.T, strict=True))
    return filtered(ONE, stabilised(A), np.asarray(driven))[0]


def instrumented_sums(
    instruments: FloatArray,
    regressors: FloatArray,
    y: FloatArray,
    names: Sequence[str],
    draws: Draws,
    m: int,
    runs: int | None = None,
) -> PerturbedSums:
    """The sums of ``|Uᵀ D_i (y - Φθ)|²``, for an orthonormal basis U of the instruments.

    Each row has its own sign; or else the rows are cut into ``runs`` that each share one.
    """
    d = len(names)
    plain = solve(triangle_of(np.column_stack([regressors, y])), names)
    # Where the instruments are collinear the basis is completed, still without a look at the noise.
    basis = np.linalg.qr(instruments / (np.abs(instruments).max(axis=0) + 1e-300))[0]
    whitened = np.column_stack([regressors, y]) @ plain.whitener
    cosines, moments = np.hsplit(basis.T @ whitened, [d])
    singular = np.linalg.svd(cosines, compute_uv=False)
    if singular[-1] < 1e-10:
        raise InputError(
            f"The instruments say nothing of some combination of {listing(names)}, so there is no "
            "estimate. Use others, or pass instruments=None."
        )
    step, columns = np.linalg.solve(cosines, moments[:, 0]), whitened[:, :d]
    residuals = whitened[:, d] - columns @ step
    signals = np.vstack([np.linalg.solve(cosines.T, columns.T), residuals])
    products = np.zeros((m, d + 1, d + 1))
    if runs is None:
        products[:, :d] = Signs(draws, m, len(y)).products(signals, basis).transpose(0, 2, 1)
    else:
        parts = zip(np.array_split(basis, runs), np.array_split(signals.T, runs), strict=True)
        products[:, :d] = np.tensordot(draws.signs(m, runs), [u.T @ s for u, s in parts], 1)
    products[0, d, d] = residuals @ residuals
    estimate = plain.estimate + np.linalg.solve(plain.root, step)
    condition = plain.condition / singular[-1]
    return PerturbedSums(
        products, cosines @ plain.root, estimate, condition, plain.magnitude, False
    )
