"""What the region says of the plant: gains, responses, poles and stability."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._caching import cached_property
from dfconf._checks import check_integer, check_number, check_size, float_array
from dfconf._guarantee import Guarantee
from dfconf._report import Axes
from dfconf._typing import BoolArray, FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks import Level
from dfconf.timeseries import plots
from dfconf.timeseries.ellipsoids import Affine, Ellipsoids
from dfconf.timeseries.members import Explorer
from dfconf.timeseries.plant import Channel, denominators
from dfconf.timeseries.polynomials import roots
from dfconf.timeseries.records import RecordTools

MAX_POINTS = 10_000
MAX_MEMBERS = 100_000
MAX_ROOTS = 200
_TOGETHER = "together with every other bound on the region"
_FROM_INSIDE = "from members of the region, so it may be too narrow"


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
    """

    verdict: Literal["stable", "unstable", "undecided"]
    radius: float
    guarantee: Guarantee

    def __bool__(self) -> bool:
        return self.verdict == "stable"

    def __repr__(self) -> str:
        return f"{self.verdict} ({self.guarantee.label}); largest estimated pole {self.radius:.4g}"


class Responses(RecordTools):
    """Bounds are guaranteed where the region has `Ellipsoids`, and otherwise come from members.

    Each frame says which in ``attrs["guarantee"]``.
    """

    @property
    def _ellipsoids(self) -> Ellipsoids | None:
        return None

    @abstractmethod
    def _guessed_root(self, level: Level) -> FloatArray:
        """``estimate + root @ z`` with ‖z‖ ≤ 1 is roughly the region."""

    def _landmarks(self, level: Level) -> tuple[FloatArray, FloatArray]:
        """Members that are known to be far out, and directions that are unbounded."""
        nothing = np.empty((0, len(self._names)))
        return nothing, nothing

    def _are_members(self, level: Level, thetas: FloatArray) -> BoolArray:
        return self._test.rank(thetas, self._settings.workers) <= level.highest_rank

    def _why_unbounded(self, level: Level) -> str:
        return ""

    def dc_gain(self, alpha: float | None = None) -> pd.DataFrame:
        """The lasting change of the output for a unit change of each input, if the plant is stable.

        Returns
        -------
        DataFrame
            ``estimate``, ``lower`` and ``upper``, with a row for each input. The bounds are
            guaranteed for FIR and instrumented ARX models, and infinite if the plant may integrate.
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
        frame = _frame(gains(self._estimate[None])[0], limits, pd.Index(channels, name="input"))
        return self._claimed(frame, level, bool(self._ellipsoids))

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
            return _frame(estimate, limits, pd.RangeIndex(count, name="step"))

        return self._claimed(self._by_input(table, input), level, bool(linear))

    def poles(self, alpha: float | None = None) -> pd.DataFrame:
        """The roots in z of the plant's denominator A F, the largest first.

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

    def bounds(
        self, f: Callable[[pd.Series], ArrayLike], alpha: float | None = None
    ) -> pd.DataFrame:
        """The range of any function of the parameters over the members that a search finds.

        Parameters
        ----------
        f : callable
            From a Series like `params` to a number or several. Its NaNs are passed over.

        Returns
        -------
        DataFrame
            ``estimate``, ``lower`` and ``upper``, with a row for each value of f. It is
            approximate: the true range may be wider.
        """
        if not callable(f):
            raise InputError(f"f must be a function of the parameters; got {f!r}.")
        level, first, names = self._level(alpha), f(self.params), pd.Index(self._names)
        first = pd.Series(first) if isinstance(first, dict) else first

        def read(value: Any) -> FloatArray:
            value = list(value.values()) if isinstance(value, dict) else value
            return float_array("The value of f", value, finite=False).ravel()

        estimate = read(first)
        check_integer("The number of values of f", len(estimate), 1, MAX_POINTS)
        limits = self._explored(level).extremes(
            lambda thetas: np.array([read(f(pd.Series(row, names))) for row in thetas])
        )
        index = first.index if isinstance(first, pd.Series) else pd.RangeIndex(len(estimate))
        return self._claimed(_frame(estimate, limits, index), level, False)

    def members(self, k: int = 100, alpha: float | None = None) -> pd.DataFrame:
        """Parameter vectors from all over the region, for simulating a design on each.

        Returns
        -------
        DataFrame
            k rows, each of which passes `contains`. They are no posterior, and their range is
            narrower than the region's.
        """
        level, count = self._level(alpha), check_integer("k", k, 1, MAX_MEMBERS)
        frame = pd.DataFrame(self._explored(level).sample(count), columns=list(self._names))
        return self._claimed(frame, level, False)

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

        ``omega`` is in radians per unit of ``dt``, which is by default `sampling_time`.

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

        Returns
        -------
        Axes
        """
        name = self._one_input(input)
        table = self.step_response(steps, input=name, alpha=alpha)
        proven = bool(self._ellipsoids) and not self._system.structure.na
        label = self._claim_on(self._level(alpha), proven).label
        return plots.draw_step(ax, table, name, self._design.response, self._clock(dt), label)

    def plot_poles(
        self, *, input: str | None = None, alpha: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """The poles and zeros of the estimate and of 300 members, with the unit circle.

        Returns
        -------
        Axes
        """
        structure = self._system.structure
        thetas = np.vstack([self._estimate, self.members(300, alpha).to_numpy()])
        channels = self._channels(input).values() if structure.nb else ()
        zeros = [_checked_roots(channel.numerators(thetas)) for channel in channels]
        poles, verdict = _checked_roots(denominators(structure, thetas)), self.is_stable(alpha)
        title = f"The plant is {verdict.verdict}".replace("The plant is und", "Stability is und")
        title += f" ({verdict.guarantee.label})"
        return plots.draw_poles(ax, poles, np.hstack([poles[:, :0], *zeros]), title)

    @cached_property
    def _explorers(self) -> dict[Level, Explorer]:
        return {}

    def _explored(self, level: Level) -> Explorer:
        if level not in self._explorers:
            accepts, origin = partial(self._are_members, level), self._estimate
            if not accepts(origin[None])[0]:
                members = self._landmarks(level)[0]
                if not len(members):
                    raise InputError("No member of the region was found; the model may be wrong.")
                origin = members[np.square(members - members.mean(axis=0)).sum(axis=1).argmin()]
            root, known = self._guessed_root(level), partial(self._landmarks, level)
            self._explorers[level] = Explorer(accepts, origin, root, self._settings.draws, known)
        return self._explorers[level]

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

    def _roots(self, polynomial: Callable[[FloatArray], FloatArray], level: Level) -> pd.DataFrame:
        estimate = _checked_roots(polynomial(self._estimate[None]))[0]
        limits: FloatArray = np.empty((0, 2))
        if len(estimate):
            limits = self._explored(level).extremes(lambda x: np.abs(roots(polynomial(x))))
        frame = _frame(estimate, limits.clip(0), pd.RangeIndex(len(estimate)))
        frame.insert(1, "modulus", np.abs(estimate))
        return frame

    def _by_input(self, table: Callable[[Channel], pd.DataFrame], name: str | None) -> pd.DataFrame:
        tables = {label: table(channel) for label, channel in self._channels(name).items()}
        return pd.concat(tables, names=["input"]) if len(tables) > 1 else tables.popitem()[1]

    def _claim_on(self, level: Level, proven: bool) -> Guarantee:
        if proven:
            return self._premise.implies("guaranteed", level.confidence, _TOGETHER)
        return self._premise.implies("approximate", level.confidence, _FROM_INSIDE)

    def _claimed(self, frame: pd.DataFrame, level: Level, proven: bool) -> pd.DataFrame:
        frame.attrs["guarantee"] = str(self._claim_on(level, proven))
        if np.isinf(frame.to_numpy(complex)).any():
            frame.attrs["note"] = self._why_unbounded(level) or (
                "A bound is infinite where the region is unbounded, or may hold a plant for which "
                "the quantity is infinite, as the gain of an integrator is."
            )
        return frame


def _frame(estimate: Any, limits: FloatArray, index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"estimate": estimate, "lower": limits[:, 0], "upper": limits[:, 1]}, index)


def _checked_roots(rows: FloatArray) -> Any:
    check_size("The number of roots", rows.shape[1] - 1, MAX_ROOTS, "Use to_lti().")
    return roots(rows)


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
