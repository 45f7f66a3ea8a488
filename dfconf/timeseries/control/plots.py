"""Bode plots, step responses and pole maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dfconf._report import Axes, plots
from dfconf.exceptions import InputError

_LONGER_UNITS = (("days", 86400.0), ("h", 3600.0), ("min", 60.0))
# Roots farther out would shrink the unit circle to a dot.
_FARTHEST = 3.0


def draw_bode(
    pair: Sequence[Axes] | None, table: pd.DataFrame, title: str, unit: str, label: str
) -> Sequence[Axes]:
    table = table[table.index > 0].sort_index()
    if table.empty:
        raise InputError("A Bode plot needs a frequency above 0.")
    if pair is None:
        import matplotlib.pyplot as plt

        pair = plt.subplots(2, sharex=True, figsize=(7, 6), layout="constrained")[1]
    if np.asarray(pair, dtype=object).shape != (2,):
        raise InputError("ax must be a pair of axes, for the magnitude and the phase.")
    plots.axes(pair[0], "", "magnitude (dB)", title)
    plots.axes(pair[1], f"frequency (rad/{unit})", "phase (degrees)")
    omega = table.index.to_numpy()
    for ax, name in zip(pair, ("magnitude", "phase"), strict=True):
        values = table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
        if name == "magnitude":
            with np.errstate(divide="ignore"):
                values = 20 * np.log10(values)
        ax.semilogx(omega, values[:, 0], color=plots.BLUE, label="estimate")
        plots.draw_band(ax, omega, values[:, 1:], f"band ({label})")
        ax.margins(x=0)
        ax.set_axisbelow(True)
        ax.grid(which="both", color="0.9", lw=0.5)
    plots.legend(pair[0])
    return pair


def draw_step(
    ax: Axes | None,
    table: pd.DataFrame,
    cause: str,
    effect: str,
    clock: tuple[float, str],
    label: str,
) -> Axes:
    step, unit = clock
    if unit == "s":
        unit, seconds = next((pair for pair in _LONGER_UNITS if step >= pair[1]), ("s", 1.0))
        step /= seconds
    axis = {"sample": "samples", "unit of time": "time"}.get(unit, f"time ({unit})")
    ax = plots.axes(ax, axis, f"change of {effect}", f"Response to a unit step in {cause}")
    # Each value is held until the next sample.
    times = step * np.arange(len(table) + 1).repeat(2)[1:-1]
    values = table[["estimate", "lower", "upper"]].to_numpy().repeat(2, axis=0)
    ax.plot(times, values[:, 0], color=plots.BLUE, label="estimate")
    # An unstable member would flatten the estimate, so it leaves through the edge.
    near = np.abs(values) <= 10 * np.abs(values[:, 0]).max()
    if not near.all():
        ax.update_datalim(np.column_stack([times.repeat(3), values.ravel()])[near.ravel()])
        ax.autoscale_view()
        ax.set_ylim(ax.get_ylim())
    plots.draw_band(ax, times, values[:, 1:], f"band ({label})")
    ax.margins(x=0)
    return plots.legend(ax)


def draw_poles(ax: Axes | None, poles: np.ndarray, zeros: np.ndarray, title: str) -> Axes:
    """The first row of ``poles`` and ``zeros`` is the estimate's."""
    ax = plots.axes(ax, "real part", "imaginary part", title)
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 361))
    ax.plot(circle.real, circle.imag, color=plots.GREY, lw=0.9, ls="--", label="unit circle")
    for name, values, color, marker in (
        ("poles", poles, plots.BLUE, "x"),
        ("zeros", zeros, plots.ORANGE, "o"),
    ):
        if values.size:
            cloud = values[1:].ravel()
            label = f"{name} of members (approximate)"
            ax.plot(cloud.real, cloud.imag, ".", color=color, ms=3, alpha=0.35, label=label)
            style: dict[str, Any] = {"color": "black", "mfc": "none", "ms": 8, "label": name}
            ax.plot(values[0].real, values[0].imag, marker, **style)
    moduli = np.abs(np.hstack([poles, zeros]))
    reach = 1.1 * np.clip(moduli.max(initial=0), 1, max(_FARTHEST, np.abs(poles[0]).max(initial=0)))
    if (moduli > reach).any():
        plots.remark(ax, "some lie outside the picture")
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    return plots.legend(ax, loc="upper left", bbox_to_anchor=(1.02, 1))
