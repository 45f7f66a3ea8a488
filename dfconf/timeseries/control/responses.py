"""What the region says of the plant's response to its inputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._checks import check_integer, check_number, float_array
from dfconf._report import Axes
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.timeseries.control import plots
from dfconf.timeseries.control.ellipsoids import Affine, PerturbationEllipsoids
from dfconf.timeseries.control.plant import Channel, denominators
from dfconf.timeseries.control.region import MAX_POINTS, PlantSet, bounds_frame


def dc_gain(plants: PlantSet) -> pd.DataFrame:
    plant = plants.plant
    level, channels, rest = plants.level, plant.channels(None), np.zeros(1)

    def gains(thetas: FloatArray) -> FloatArray:
        return np.hstack([c.response(thetas, rest).real for c in channels.values()])

    if plants.ellipsoids:
        pairs = [channel.affine(rest) for channel in channels.values()]
        top, bottom = (
            Affine(side[0].offset, np.vstack([f.rows.real for f in side]))
            for side in zip(*pairs, strict=True)
        )
        limits = plants.ellipsoids.ratios(top, bottom, level)
    else:
        limits = plants.search.extremes(gains)
        low, high = plants.search.extremes(
            lambda thetas: denominators(plant.system.structure, thetas).sum(1, keepdims=True)
        )[0]
        if low <= 0 <= high:
            limits[:] = -np.inf, np.inf
    frame = bounds_frame(gains(plant.estimate[None])[0], limits, pd.Index(channels, name="input"))
    frame = plants.labelled(frame, guaranteed=bool(plants.ellipsoids))
    if plant.radius > 1:
        unsettled = "The estimate is unstable, so its output does not settle at this gain."
        frame.attrs.setdefault("note", unsettled)
    return frame


def frequency_response(
    plants: PlantSet, omega: ArrayLike | None, input: str | None, dt: float
) -> pd.DataFrame:
    plant, dt = plants.plant, check_number("dt", dt, 0, strict=True)
    if omega is None:
        lowest = np.pi / min(max(2 * plant.system.series.design.nobs, 100), 10_000)
        omega = np.geomspace(lowest, np.pi, 200) / dt
    index = pd.Index(_checked_frequencies(omega, dt), name="omega")
    per_row = np.minimum(index.to_numpy() * dt, np.pi)

    def table(channel: Channel) -> pd.DataFrame:
        response = channel.response(plant.estimate[None], per_row)[0]
        limits = _polar_limits(plants, channel, per_row, response)
        phase = channel.phase(plant.estimate, per_row)
        columns = {"response": response}
        for name, estimate, (lower, upper) in (
            ("magnitude", np.abs(response), limits[:, 0].T),
            ("phase", np.degrees(phase), np.degrees(phase + limits[:, 1].T)),
        ):
            columns |= {name: estimate, f"{name}_lower": lower, f"{name}_upper": upper}
        return pd.DataFrame(columns, index=index)

    return plants.labelled(plant.by_input(table, input), guaranteed=bool(plants.ellipsoids))


def step_response(plants: PlantSet, steps: int | None, input: str | None) -> pd.DataFrame:
    plant = plants.plant
    level, structure = plants.level, plant.system.structure
    if steps is None:
        decay = abs(np.log(max(plant.radius, 1e-9))) + 1e-9
        steps = structure.longest_lag + int(
            np.clip(5 / decay, 5, min(plant.system.tested_rows, 1000) + 5)
        )
    count = check_integer("steps", steps, 1, MAX_POINTS)
    linear = _step_ellipsoids(plants)

    def table(channel: Channel) -> pd.DataFrame:
        if linear:
            limits = linear.intervals(channel.steps(np.eye(structure.size), count).T, level)
        else:
            limits = plants.search.extremes(lambda x: channel.steps(x, count))
        estimate = channel.steps(plant.estimate[None], count)[0]
        return bounds_frame(estimate, limits, pd.RangeIndex(count, name="step"))

    return plants.labelled(plant.by_input(table, input), guaranteed=bool(linear))


def plot_bode(
    plants: PlantSet,
    omega: ArrayLike | None,
    input: str | None,
    dt: float | None,
    ax: Sequence[Axes] | None,
) -> Sequence[Axes]:
    plant = plants.plant
    name, (step, unit) = plant.one_input(input), plant.clock(dt)
    table = frequency_response(plants, omega, name, step)
    title = f"From {name} to {plant.system.series.design.response}"
    return plots.draw_bode(ax, table, title, unit, plants.claim(bool(plants.ellipsoids)).label)


def plot_step(
    plants: PlantSet, steps: int | None, input: str | None, dt: float | None, ax: Axes | None
) -> Axes:
    plant = plants.plant
    name, output = plant.one_input(input), plant.system.series.design.response
    table, claim = step_response(plants, steps, name), plants.claim(bool(_step_ellipsoids(plants)))
    return plots.draw_step(ax, table, name, output, plant.clock(dt), claim.label)


def _step_ellipsoids(plants: PlantSet) -> PerturbationEllipsoids | None:
    """Ellipsoids bound a step response only without lagged outputs, where it is linear."""
    return None if plants.plant.system.structure.na else plants.ellipsoids


def _polar_limits(
    plants: PlantSet, channel: Channel, omega: FloatArray, response: np.ndarray
) -> FloatArray:
    if plants.ellipsoids:
        return plants.ellipsoids.polar(*channel.affine(omega), plants.level)

    def polar(thetas: FloatArray) -> FloatArray:
        responses = channel.response(thetas, omega)
        return np.hstack([np.abs(responses), np.angle(responses / response)])

    limits = plants.search.extremes(polar).reshape(2, -1, 2).transpose(1, 0, 2)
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
        advice = " For radians per second, pass the sampling time as dt=." if dt == 1 else ""
        raise InputError(
            f"omega={values.max():g} is beyond the Nyquist frequency, {nyquist:.6g} radians per "
            f"{unit}. Sampled data say nothing of faster signals.{advice}"
        )
    return values
