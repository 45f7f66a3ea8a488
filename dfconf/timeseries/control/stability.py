"""What the region says of the plant's poles, zeros and stability."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from dfconf._checks import check_size
from dfconf._guarantee import Guarantee
from dfconf._report import Axes
from dfconf._typing import FloatArray
from dfconf.timeseries.control import plots
from dfconf.timeseries.control.plant import Channel, denominators
from dfconf.timeseries.control.region import PlantSet, bounds_frame
from dfconf.timeseries.dynamics.polynomials import roots

MAX_ROOTS = 200
_Verdict = Literal["stable", "unstable", "undecided"]


@dataclass(frozen=True)
class Stability:
    """A verdict on the plant. As a truth value, it is whether stability was shown.

    Attributes
    ----------
    verdict : {"stable", "unstable", "undecided"}
        What holds throughout the region; "undecided" if it may hold plants of both kinds.
    radius : float
        The largest modulus among the estimate's poles.
    guarantee : Guarantee
        If it holds, "stable" or "unstable" is wrong with probability at most α.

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
    >>> stability = res.is_stable()
    >>> stability.verdict, round(stability.radius, 1), stability.guarantee.kind
    ('stable', 0.8, 'guaranteed')
    """

    verdict: _Verdict
    radius: float
    guarantee: Guarantee

    def __bool__(self) -> bool:
        return self.verdict == "stable"

    def __repr__(self) -> str:
        return f"{self.verdict} ({self.guarantee.label}); largest estimated pole {self.radius:.4g}"


def poles(plants: PlantSet) -> pd.DataFrame:
    table = _root_table(plants, partial(denominators, plants.plant.system.structure))
    return plants.labelled(table, guaranteed=False)


def zeros(plants: PlantSet, input: str | None) -> pd.DataFrame:
    def table(channel: Channel) -> pd.DataFrame:
        frame = _root_table(plants, channel.numerators)
        # A zero passes through infinity where the first coefficient passes through 0.
        low, high = plants.search.extremes(lambda x: channel.numerators(x)[:, :1])[0]
        if low <= 0 <= high and len(frame):
            frame.loc[0, "upper"] = np.inf
        return frame

    return plants.labelled(plants.plant.by_input(table, input), guaranteed=False)


def is_stable(plants: PlantSet) -> Stability:
    plant = plants.plant
    level, structure = plants.level, plant.system.structure
    guaranteed = bool(plants.ellipsoids) or not structure.na + structure.nf
    if not structure.na + structure.nf:
        decided = True
    elif plants.ellipsoids:
        lags = np.eye(structure.na, structure.size, structure.constant)
        decided = plants.ellipsoids.crossings(lags) < level.q
    else:
        low, high = poles(plants).loc[0, ["lower", "upper"]]
        # F's poles stop at the circle, which a search can only approach.
        decided = low.real > 1 or high.real < 1 - 1e-3 * bool(structure.nf)
    verdict: _Verdict = ("stable" if plant.radius < 1 else "unstable") if decided else "undecided"
    return Stability(verdict, plant.radius, plants.claim(guaranteed))


def plot_poles(plants: PlantSet, input: str | None, ax: Axes | None) -> Axes:
    plant = plants.plant
    structure = plant.system.structure
    thetas = np.vstack([plant.estimate, plants.members(300).to_numpy()])
    channels = plant.channels(input).values() if structure.nb else ()
    all_zeros = [_checked_roots(channel.numerators(thetas)) for channel in channels]
    all_poles, verdict = _checked_roots(denominators(structure, thetas)), is_stable(plants)
    subject = "Stability" if verdict.verdict == "undecided" else "The plant"
    title = f"{subject} is {verdict.verdict} ({verdict.guarantee.label})"
    return plots.draw_poles(ax, all_poles, np.hstack([all_poles[:, :0], *all_zeros]), title)


def _root_table(plants: PlantSet, polynomial: Callable[[FloatArray], FloatArray]) -> pd.DataFrame:
    estimate = _checked_roots(polynomial(plants.plant.estimate[None]))[0]
    limits: FloatArray = np.empty((0, 2))
    if len(estimate):
        limits = plants.search.extremes(lambda x: np.abs(roots(polynomial(x))))
    frame = bounds_frame(estimate, limits.clip(0), pd.RangeIndex(len(estimate)))
    frame.insert(1, "modulus", np.abs(estimate))
    return frame


def _checked_roots(rows: FloatArray) -> np.ndarray:
    check_size("The number of roots", rows.shape[1] - 1, MAX_ROOTS, "Use to_lti().")
    return roots(rows)
