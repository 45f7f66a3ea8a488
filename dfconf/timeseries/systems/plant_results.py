"""The public methods that every fitted linear system has. The work is done in `control`."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from numpy.typing import ArrayLike

from dfconf._base.model import Model
from dfconf._base.regions import RegionResults
from dfconf._base.results import residuals
from dfconf._checks import check_alpha
from dfconf._formula import NewData
from dfconf._guarantee import Doubt
from dfconf._report import Axes
from dfconf._typing import FloatArray
from dfconf.ranks import Level, RankSettings
from dfconf.timeseries.control import forecasts, responses, stability
from dfconf.timeseries.control.records import FittedPlant
from dfconf.timeseries.control.region import PlantSet
from dfconf.timeseries.control.stability import Stability
from dfconf.timeseries.dynamics.system import SAVED_SYSTEM, System
from dfconf.timeseries.systems.checks import system_doubts
from dfconf.timeseries.systems.regions import (
    FIRRegion,
    SearchedSystemRegion,
    least_squares_covariance,
)

if TYPE_CHECKING:
    from scipy.signal import dlti

ONLY_FIR = "undermodelling is for FIR models: arx with na=0, in open loop."


class PlantResults(RegionResults):
    """A fitted linear system: its predictions, and what its region says of the plant."""

    _saved_options = SAVED_SYSTEM

    def __init__(self, model: Model[System], settings: RankSettings, estimate: FloatArray) -> None:
        super().__init__(model, settings, estimate, model.options.names)
        self._system, self._plant = model.options, FittedPlant(model.options, estimate)
        self._plant_sets: dict[Level, PlantSet] = {}

    @property
    @abstractmethod
    def _region(self) -> FIRRegion | SearchedSystemRegion: ...

    @property
    def nobs(self) -> int:
        """The number of rows under test; initial values and a pilot's rows do not count."""
        return self._system.tested_rows

    @property
    def offset(self) -> float:
        """With ``initial="estimate"`` and no intercept, the constant that was estimated; else 0."""
        return self._plant.offset

    @property
    def sampling_time(self) -> float | None:
        """The time between rows, if the data had an even clock: in seconds, for dates and times."""
        sampling = self._system.series.sampling
        return sampling.step if sampling else None

    @property
    def fittedvalues(self) -> pd.Series:
        """The one-step prediction for each row after the initial values."""
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The output less `fittedvalues`."""
        return residuals(self._design, self.fittedvalues)

    def predict(self, new: NewData | None = None) -> pd.Series:
        """One-step predictions along a series of outputs and inputs, by default the fit's.

        Initial values get NaN. To forecast, add a last row whose output is NaN. With
        ``initial="estimate"``, each row uses the initial state that the rows before it suggest.

        Parameters
        ----------
        new : DataFrame, optional
            Consecutive rows of the output and the inputs.

        Returns
        -------
        Series
        """
        return self._plant.predict(new)

    def simulate(
        self,
        new: NewData | None = None,
        *,
        initial: Literal["zero", "steady", "estimate"] = "zero",
        allow_unstable: bool = False,
    ) -> pd.Series:
        """The output that the estimate gives for these inputs, without noise.

        Parameters
        ----------
        new : DataFrame, optional
            The inputs; by default those of the fit.
        initial : {"zero", "steady", "estimate"}
            Start from rest; from the steady state under the first inputs; or from the state that
            best fits the output in ``new``. The last gives NaN where a lagged input is unknown.
        allow_unstable : bool
            Simulate an unstable estimate too, whose output grows without bound.

        Returns
        -------
        Series
        """
        return self._plant.simulate(new, initial, allow_unstable)

    def forecast(self, steps: int = 1, new: NewData | None = None) -> pd.Series:
        """The expected outputs in the rows that follow the record.

        Parameters
        ----------
        steps : int
        new : DataFrame, optional
            The inputs in those rows, and in those alone. An input with the delay ``nk`` is not
            needed in the last ``nk`` of them.

        Returns
        -------
        Series
            Point forecasts, on the index of ``new`` or else on the record's, continued.
        """
        return self._plant.forecast(steps, new)

    def forecast_interval(
        self, steps: int = 1, new: NewData | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """`forecast`, with an approximate interval for the output in each row.

        The radius is a quantile of the errors that forecasts of the same horizon make within the
        record, so no error distribution is assumed. The error of the estimate is added to it.

        Parameters
        ----------
        steps, new
            As in `forecast`.
        alpha : float
            The error probability at each step.

        Returns
        -------
        DataFrame
            ``estimate``, ``lower`` and ``upper``, with the label in ``attrs["guarantee"]``.
        """
        error, root = check_alpha(alpha), self._covariance_root()
        return forecasts.forecast_interval(self._plant, root, steps, new, error, self.doubts)

    def fit_percent(self, new: NewData | None = None, *, horizon: int | None = None) -> float:
        """``100 (1 - ‖y - ŷ‖ / ‖y - mean‖)``: 100 is perfect, and 0 is as good as the mean.

        Parameters
        ----------
        new : DataFrame, optional
            Validation data with outputs and inputs. The default, the fit's own rows, flatters.
        horizon : int, optional
            ŷ is the prediction from this many rows before. By default it is the simulation from
            the best initial state.

        Returns
        -------
        float
        """
        return self._plant.fit_percent(new, horizon)

    def whiteness(self, lags: int | None = None, new: NewData | None = None) -> pd.DataFrame:
        """Test whether the prediction errors depend on their own past, or on past inputs.

        The first points to a wrong noise model, the second to wrong orders or delays.

        Parameters
        ----------
        lags : int, optional
            By default a tenth of the rows, from 2 to 20.
        new : DataFrame, optional
            Validation data; by default the fit's rows.

        Returns
        -------
        DataFrame
            A row for the residuals and one for each input, with ``statistic``, ``df``, the
            approximate ``pvalue``, and the ``lag`` and ``correlation`` that stand out most.

        References
        ----------
        Wooldridge (1990): score tests that allow for the fitted terms and for changing variance.
        """
        return self._plant.whiteness(lags, new)

    def to_lti(self, dt: float | None = None, *, input: str | None = None) -> dlti:
        """The estimated plant, without its constant and its noise model.

        Parameters
        ----------
        dt : float, optional
            By default `sampling_time`, or else 1.
        input : str, optional
            By default all inputs.

        Returns
        -------
        scipy.signal.dlti
            A transfer function for one input, and a state-space system for several.
        """
        return self._plant.to_lti(dt, input)

    def to_control(self, dt: float | None = None, *, input: str | None = None) -> Any:
        """The plant of `to_lti` for python-control, whose functions refuse SciPy's classes.

        Parameters
        ----------
        dt, input
            As in `to_lti`.

        Returns
        -------
        control.TransferFunction or control.StateSpace
        """
        return self._plant.to_control(dt, input)

    def bounds(
        self, f: Callable[[pd.Series], ArrayLike], alpha: float | None = None
    ) -> pd.DataFrame:
        """The range of any function of the parameters over the members that a search finds.

        Parameters
        ----------
        f : callable
            From a Series like `params` to a number or several. Its NaNs are passed over.
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        DataFrame
            ``estimate``, ``lower`` and ``upper``, with a row for each value of f. It is
            approximate: the true range may be wider.
        """
        return self._plants(alpha).bounds(f)

    def members(self, k: int = 100, alpha: float | None = None) -> pd.DataFrame:
        """Parameter vectors from all over the region, for simulating a design on each.

        Parameters
        ----------
        k : int
            How many.
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        DataFrame
            k rows, each of which passes `contains`. They are no posterior, and their range is
            narrower than the region's.
        """
        return self._plants(alpha).members(k)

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
        return responses.dc_gain(self._plants(alpha))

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
        return responses.frequency_response(self._plants(alpha), omega, input, dt)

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
        return responses.step_response(self._plants(alpha), steps, input)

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
        return responses.plot_bode(self._plants(alpha), omega, input, dt, ax)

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
        return responses.plot_step(self._plants(alpha), steps, input, dt, ax)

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
        return stability.poles(self._plants(alpha))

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
        return stability.zeros(self._plants(alpha), input)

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
        return stability.is_stable(self._plants(alpha))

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
        return stability.plot_poles(self._plants(alpha), input, ax)

    def _covariance_root(self) -> FloatArray:
        """A square root of the estimate's asymptotic covariance."""
        return least_squares_covariance(self._system, self._estimate).root

    def _plants(self, alpha: float | None) -> PlantSet:
        """Each level's set is kept, so that its search runs once."""
        level = self._level(alpha)
        fresh = PlantSet(self._plant, self._region, level, self._premise)
        return self._plant_sets.setdefault(level, fresh)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        return system_doubts(self._system, self._estimate)

    def _facts(self) -> dict[str, object]:
        return self._system.facts() | {"Loop": "closed" if self._system.closed else "open"}
