"""What the region says of the plant's response to its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._checks import check_integer, check_number, float_array
from dfconf._report import Axes
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks import Level
from dfconf.timeseries.control import plots
from dfconf.timeseries.control.ellipsoids import Affine
from dfconf.timeseries.control.plant import Channel, denominators
from dfconf.timeseries.control.region_tools import MAX_POINTS, RegionTools, bounds_frame


class Responses(RegionTools):
    """The gain, the frequency response and the step response, with their bands."""

    def dc_gain(self, alpha: float | None = None) -> pd.DataFrame:
        """The lasting change of the output for a unit change of each input, if the plant is stable.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        DataFrame
            ``estimate``, ``lower`` and ``upper``, with a row for each input. The bounds are
            guaranteed for FIR and instrumented ARX models, and infinite if the plant may integrate.

        References
        ----------
        Fieller (1954): the range of a ratio over an ellipsoid.
        """
        level, channels, rest = self._level(alpha), self._channels(None), np.zeros(1)

        def gains(thetas: FloatArray) -> FloatArray:
            return np.hstack([c.response(thetas, rest).real for c in channels.values()])

        if self._ellipsoids:
            pairs = [channel.affine(rest) for channel in channels.values()]
            top, bottom = (
                Affine(side[0].offset, np.vstack([f.rows.real for f in side]))
                for side in zip(*pairs, strict=True)
            )
            limits = self._ellipsoids.ratios(top, bottom, level)
        else:
            limits = self._explored(level).extremes(gains)
            low, high = self._explored(level).extremes(
                lambda thetas: denominators(self._system.structure, thetas).sum(1, keepdims=True)
            )[0]
            if low <= 0 <= high:
                limits[:] = -np.inf, np.inf
        frame = bounds_frame(
            gains(self._estimate[None])[0], limits, pd.Index(channels, name="input")
        )
        frame = self._claimed(frame, level, bool(self._ellipsoids))
        if self._radius > 1:
            unsettled = "The estimate is unstable, so its output does not settle at this gain."
            frame.attrs.setdefault("note", unsettled)
        return frame

    def frequency_response(
        self,
        omega: ArrayLike | None = None,
        *,
        input: str | None = None,
        dt: float = 1.0,
        alpha: float | None = None,
    ) -> pd.DataFrame:
        """The plant's response to sinusoids, with bands that hold at all frequencies at once.

        Parameters
        ----------
        omega : array, optional
            Frequencies from 0 to π/dt; by default 200 on a logarithmic scale.
        input : str, optional
            By default every input. With several, they form the first level of the index.
        dt : float
            The sampling time. At 1, frequencies are in radians per row, as in `scipy.signal`.
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        DataFrame
            The complex ``response``; its ``magnitude`` with ``magnitude_lower`` and
            ``magnitude_upper``; and likewise its ``phase``, unwrapped and in degrees. The bands are
            guaranteed for FIR and instrumented ARX models.
        """
        level, dt = self._level(alpha), check_number("dt", dt, 0, strict=True)
        if omega is None:
            lowest = np.pi / min(max(2 * self._design.nobs, 100), 10_000)
            omega = np.geomspace(lowest, np.pi, 200) / dt
        index = pd.Index(_checked_frequencies(omega, dt), name="omega")
        per_row = np.minimum(index.to_numpy() * dt, np.pi)

        def table(channel: Channel) -> pd.DataFrame:
            response = channel.response(self._estimate[None], per_row)[0]
            limits = self._polar_limits(channel, per_row, response, level)
            phase = channel.phase(self._estimate, per_row)
            columns = {"response": response}
            for name, estimate, (lower, upper) in (
                ("magnitude", np.abs(response), limits[:, 0].T),
                ("phase", np.degrees(phase), np.degrees(phase + limits[:, 1].T)),
            ):
                columns |= {name: estimate, f"{name}_lower": lower, f"{name}_upper": upper}
            return pd.DataFrame(columns, index=index)

        return self._claimed(self._by_input(table, input), level, bool(self._ellipsoids))

    def step_response(
        self, steps: int | None = None, *, input: str | None = None, alpha: float | None = None
    ) -> pd.DataFrame:
        """The change of the output after an input rises by 1 at step 0.

        Parameters
        ----------
        steps : int, optional
            The number of rows; by default enough for the estimate to settle.
        input : str, optional
            As in `frequency_response`.
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        DataFrame
            ``estimate``, ``lower`` and ``upper``. The band is guaranteed for an FIR model, and
            otherwise approximate.
        """
        level, structure = self._level(alpha), self._system.structure
        if steps is None:
            decay = abs(np.log(max(self._radius, 1e-9))) + 1e-9
            steps = structure.longest_lag + int(np.clip(5 / decay, 5, min(self.nobs, 1000) + 5))
        count = check_integer("steps", steps, 1, MAX_POINTS)
        linear = None if structure.na else self._ellipsoids

        def table(channel: Channel) -> pd.DataFrame:
            if linear:
                limits = linear.intervals(channel.steps(np.eye(structure.size), count).T, level)
            else:
                limits = self._explored(level).extremes(lambda x: channel.steps(x, count))
            estimate = channel.steps(self._estimate[None], count)[0]
            return bounds_frame(estimate, limits, pd.RangeIndex(count, name="step"))

        return self._claimed(self._by_input(table, input), level, bool(linear))

    def plot_bode(
        self,
        omega: ArrayLike | None = None,
        *,
        input: str | None = None,
        dt: float | None = None,
        alpha: float | None = None,
        ax: Sequence[Axes] | None = None,
    ) -> Sequence[Axes]:
        """Magnitude and phase with their bands, on a pair of axes.

        Parameters
        ----------
        omega : array, optional
            In radians per unit of ``dt``.
        input : str, optional
            Needed if there are several.
        dt : float, optional
            The sampling time; by default `sampling_time`, or else 1.
        alpha : float, optional
            The error probability; by default that of the fit.
        ax : pair of Axes, optional

        Returns
        -------
        pair of Axes
        """
        name, (step, unit) = self._one_input(input), self._clock(dt)
        table = self.frequency_response(omega, input=name, dt=step, alpha=alpha)
        label = self._claim_on(self._level(alpha), bool(self._ellipsoids)).label
        return plots.draw_bode(ax, table, f"From {name} to {self._design.response}", unit, label)

    def plot_step(
        self,
        steps: int | None = None,
        *,
        input: str | None = None,
        dt: float | None = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The step response with its band, against time if the data has a `sampling_time`.

        Parameters
        ----------
        steps : int, optional
            As in `step_response`.
        input : str, optional
            Needed if there are several.
        dt : float, optional
            The sampling time; by default `sampling_time`, or else 1.
        alpha : float, optional
            The error probability; by default that of the fit.
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        name = self._one_input(input)
        table = self.step_response(steps, input=name, alpha=alpha)
        proven = bool(self._ellipsoids) and not self._system.structure.na
        label = self._claim_on(self._level(alpha), proven).label
        return plots.draw_step(ax, table, name, self._design.response, self._clock(dt), label)

    def _polar_limits(
        self, channel: Channel, omega: FloatArray, response: Any, level: Level
    ) -> FloatArray:
        if self._ellipsoids:
            return self._ellipsoids.polar(*channel.affine(omega), level)

        def polar(thetas: FloatArray) -> FloatArray:
            responses = channel.response(thetas, omega)
            return np.hstack([np.abs(responses), np.angle(responses / response)])

        limits = self._explored(level).extremes(polar).reshape(2, -1, 2).transpose(1, 0, 2)
        # Angles that span a half-turn surround the origin, which members would hit only by luck.
        around = ~(np.ptp(limits[:, 1], axis=1) < np.pi - 1e-9)
        limits[around, 0, 0], limits[around, 1] = 0.0, [-np.pi, np.pi]
        limits[:, 0] = limits[:, 0].clip(0)
        return limits


def _checked_frequencies(omega: ArrayLike, dt: float) -> FloatArray:
    values, nyquist = np.atleast_1d(float_array("omega", omega)), np.pi / dt
    if values.ndim > 1 or not 0 < len(values) <= MAX_POINTS:
        raise InputError(f"omega must list 1 to {MAX_POINTS:,} frequencies; got {values.shape}.")
    if values.min() < 0:
        raise InputError(f"omega must not be negative; got {values.min():g}.")
    if values.max() > nyquist * (1 + 1e-9):
        unit = "row" if dt == 1 else f"unit of time, at dt={dt:g}"
        advice = " For radians per second, pass the sampling time as dt=." * (dt == 1)
        raise InputError(
            f"omega={values.max():g} is beyond the Nyquist frequency, {nyquist:.6g} radians per "
            f"{unit}. Sampled data say nothing of faster signals.{advice}"
        )
    return values
