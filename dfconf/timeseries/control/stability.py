"""What the region says of the plant's poles, zeros and stability."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from dfconf._checks import check_size
from dfconf._guarantee import Guarantee
from dfconf._report import Axes
from dfconf._typing import FloatArray
from dfconf.ranks import Level
from dfconf.timeseries.control import plots
from dfconf.timeseries.control.plant import Channel, denominators
from dfconf.timeseries.control.polynomials import roots
from dfconf.timeseries.control.region_tools import RegionTools, bounds_frame

MAX_ROOTS = 200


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

    verdict: Literal["stable", "unstable", "undecided"]
    radius: float
    guarantee: Guarantee

    def __bool__(self) -> bool:
        return self.verdict == "stable"

    def __repr__(self) -> str:
        return f"{self.verdict} ({self.guarantee.label}); largest estimated pole {self.radius:.4g}"


class Roots(RegionTools):
    """Poles and zeros with their bounds, and the verdict on stability."""

    def poles(self, alpha: float | None = None) -> pd.DataFrame:
        """The roots in z of the plant's denominator A F, the largest first.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        DataFrame
            The complex ``estimate``, its ``modulus``, and approximate bounds ``lower`` and
            ``upper`` on the modulus of the largest pole, the second largest and so on. The poles
            at 0 that a delay adds are left out.
        """
        level, structure = self._level(alpha), self._system.structure
        table = self._roots(lambda thetas: denominators(structure, thetas), level)
        return self._claimed(table, level, False)

    def zeros(self, alpha: float | None = None, *, input: str | None = None) -> pd.DataFrame:
        """The roots in z of the numerator B.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.
        input : str, optional
            By default every input.

        Returns
        -------
        DataFrame
            As in `poles`. With several inputs, they form the first level of the index.
        """
        level = self._level(alpha)

        def table(channel: Channel) -> pd.DataFrame:
            frame = self._roots(channel.numerators, level)
            # A zero passes through infinity where the first coefficient passes through 0.
            low, high = self._explored(level).extremes(lambda x: channel.numerators(x)[:, :1])[0]
            if low <= 0 <= high and len(frame):
                frame.loc[0, "upper"] = np.inf
            return frame

        return self._claimed(self._by_input(table, input), level, False)

    def is_stable(self, alpha: float | None = None) -> Stability:
        """Whether every plant in the region has its poles inside the unit circle.

        In closed loop too, it is the plant that is judged.

        Parameters
        ----------
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        Stability
            True only for the verdict "stable". It is guaranteed for FIR and instrumented ARX
            models. A Box–Jenkins model assumes that F is stable, so it cannot show the opposite.
        """
        level, structure = self._level(alpha), self._system.structure
        proven = bool(self._ellipsoids) or not structure.na + structure.nf
        if not structure.na + structure.nf:
            decided = True
        elif self._ellipsoids:
            lags = np.eye(structure.na, structure.size, structure.constant)
            decided = self._ellipsoids.crossings(lags) < level.q
        else:
            low, high = self.poles(alpha).loc[0, ["lower", "upper"]]
            # F's poles stop at the circle, which a search can only approach.
            decided = low.real > 1 or high.real < 1 - 1e-3 * bool(structure.nf)
        verdict: Any = ("stable" if self._radius < 1 else "unstable") if decided else "undecided"
        return Stability(verdict, self._radius, self._claim_on(level, proven))

    def plot_poles(
        self, *, input: str | None = None, alpha: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """The poles and zeros of the estimate and of 300 members, with the unit circle.

        Parameters
        ----------
        input : str, optional
            Whose zeros to draw; by default every input's.
        alpha : float, optional
            The error probability; by default that of the fit.
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        structure = self._system.structure
        thetas = np.vstack([self._estimate, self.members(300, alpha).to_numpy()])
        channels = self._channels(input).values() if structure.nb else ()
        zeros = [_checked_roots(channel.numerators(thetas)) for channel in channels]
        poles, verdict = _checked_roots(denominators(structure, thetas)), self.is_stable(alpha)
        subject = "Stability" if verdict.verdict == "undecided" else "The plant"
        title = f"{subject} is {verdict.verdict} ({verdict.guarantee.label})"
        return plots.draw_poles(ax, poles, np.hstack([poles[:, :0], *zeros]), title)

    def _roots(self, polynomial: Callable[[FloatArray], FloatArray], level: Level) -> pd.DataFrame:
        estimate = _checked_roots(polynomial(self._estimate[None]))[0]
        limits: FloatArray = np.empty((0, 2))
        if len(estimate):
            limits = self._explored(level).extremes(lambda x: np.abs(roots(polynomial(x))))
        frame = bounds_frame(estimate, limits.clip(0), pd.RangeIndex(len(estimate)))
        frame.insert(1, "modulus", np.abs(estimate))
        return frame


def _checked_roots(rows: FloatArray) -> Any:
    check_size("The number of roots", rows.shape[1] - 1, MAX_ROOTS, "Use to_lti().")
    return roots(rows)
