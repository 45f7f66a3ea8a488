"""Finite impulse responses, which are linear regressions, and their test of undermodelling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from dfconf._base.model import Model
from dfconf._base.schemas import LEAST_SQUARES, SETTINGS
from dfconf._caching import cached_property
from dfconf._checks import check_integer, check_size
from dfconf._formula import NewData, NewRows, Theta
from dfconf._formula.labels import candidate_rows
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.regions.least_squares import linear_premise
from dfconf._inference.sps.joint import MAX_SUMS, LeastSquaresFit, fit_least_squares
from dfconf._numerics.rows import Rows
from dfconf._report import Shown, Summary, interval_table, percent, pvalue
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.exceptions import InputError
from dfconf.ranks import RankSettings, Signs
from dfconf.timeseries.dynamics.options import SystemOptions
from dfconf.timeseries.dynamics.system import System
from dfconf.timeseries.systems.plant_results import PlantResults
from dfconf.timeseries.systems.regions import FIRRegion


def fit_fir(system: System, settings: RankSettings) -> LeastSquaresFit:
    m, d = settings.level.m, system.structure.size
    what = f"m × (coefficients + 1)², with m={m} and {d:,} coefficients,"
    check_size(what, m * (d + 1) ** 2, MAX_SUMS, "Use a smaller m or a lower nb.")
    y, inputs = system.data
    rows = Rows(system.structure.regressors(y, inputs), y[system.structure.start :])
    signs = Signs(settings.draws, m, rows.n)
    return fit_least_squares(rows, system.names, signs, workers=settings.workers)


class FIRResults(PlantResults):
    """An FIR fit, with all the exact regions and guaranteed bounds of linear SPS.

    ``arx(..., na=0).fit()`` returns it in open loop. The bands of `dc_gain`, `frequency_response`
    and `step_response` are guaranteed.

    References
    ----------
    Csáji et al. (2015): sign-perturbed sums for linear regression.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> import dfconf as dc
    >>> u, w = np.random.default_rng(0).normal(size=(2, 200))
    >>> y = lfilter([0, 0.7, 0.3], 1, u) + 0.2 * w
    >>> res = dc.arx("y ~ u", {"y": y, "u": u}, na=0, nb=2).fit(rng=0)
    >>> res.step_response(3).upper.round(1).tolist()
    [0.0, 0.7, 1.1]
    """

    saved_kind = "timeseries/fir"
    _saved: ClassVar = {"settings": SETTINGS, "fit": LEAST_SQUARES}
    _assumption = linear_premise("independent over time and symmetric about zero")

    def __init__(self, model: Model[System], settings: RankSettings, fit: LeastSquaresFit) -> None:
        super().__init__(model, settings, fit.joint.estimate)
        self._fit = fit

    def outer_ellipsoid(
        self, alpha: float | None = None, solver: Literal["eigen", "sdp"] = "eigen"
    ) -> Ellipsoid:
        """An ellipsoid that contains the exact region.

        ``solver="sdp"`` finds the same radius, far more slowly, by semidefinite programs in cvxpy.

        Returns
        -------
        Ellipsoid
        """
        return self._region.outer_ellipsoid(self._level(alpha), solver, self._premise)

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The estimated mean response for new rows, or for the rows of the fit.

        Returns
        -------
        Series
        """
        rows = self._rows(new)
        return rows.series(rows.exog @ self._estimate)

    def band(
        self, new: NewData | None = None, alpha: float | None = None, kind: str = "simultaneous"
    ) -> pd.DataFrame:
        """Bounds on the mean response, with the columns ``lower`` and ``upper``.

        ``"simultaneous"`` holds for all rows at once, and ``"marginal"`` for each by itself. The
        other kinds of `conf_int` work too. A new observation needs `dfconf.conformal` instead.

        Returns
        -------
        DataFrame
            With its promise in ``attrs["guarantee"]``.
        """
        rows, level, bounds = self._rows(new), self._level(alpha), self._bounds_of(kind)
        claim = self._claim(bounds, rows.exog, level.confidence)
        return rows.bounds(bounds.intervals(rows.exog, level), claim)

    def summary(
        self, alpha: float | None = None, kind: Literal["marginal", "simultaneous"] = "marginal"
    ) -> Summary:
        """The coefficients and the joint regions, with notes on what each guarantees.

        ``kind="simultaneous"`` shows intervals that hold for all coefficients at once.

        Returns
        -------
        Summary
        """
        return self._least_squares_summary(self._region, alpha, kind)

    def undermodelling(self, extra: int = 3) -> Undermodelling:
        """Test the order against a model with ``extra`` more lags of each input.

        Parameters
        ----------
        extra : int
            The number of lags to add.

        Returns
        -------
        Undermodelling
        """
        extra, structure = check_integer("extra", extra), self._system.structure
        if not structure.nb:
            raise InputError("The model has no input, so there are no lags to add.")
        longer = SystemOptions(na=0, nb=[nb + extra for nb in structure.nb], nk=structure.nk)
        larger = System.of(self._system.series, longer)
        fit = fit_fir(larger, self._settings)
        return Undermodelling(
            FIRResults(self.model.of(self._design, larger), self._settings, fit), self._names
        )

    @cached_property
    def _region(self) -> FIRRegion:
        return FIRRegion(self._fit, self._settings)

    @property
    def _shown_kinds(self) -> Sequence[str]:
        return "marginal", "simultaneous", *self._region.usual_kinds

    @property
    def _kind_beside_tests(self) -> str:
        # With a single coefficient the simultaneous bounds are the exact region itself.
        return "simultaneous" if len(self._names) == 1 else "marginal"

    def _title(self) -> str:
        return "Finite Impulse Response (FIR) Results"

    def _facts(self) -> dict[str, object]:
        return self._system.facts()

    def _notes(self) -> list[str]:
        return [
            f"Initial conditions: the first {self._system.structure.start} row(s) only supply "
            "lagged inputs. The inputs must not react to the output; if they do, pass controller=."
        ]

    def _rows(self, new: NewData | None) -> NewRows:
        structure = self._system.structure
        stretch = self._system.series.stretch(new, structure.start, response=False)
        return stretch.rows(structure.regressors(stretch.endog, stretch.exog))

    def _terms(self) -> dict[str, tuple[int, int]]:
        structure = self._system.structure
        names = [*self._names[: structure.constant], *self._system.input_names]
        stops = np.cumsum([1] * structure.constant + list(structure.nb)).tolist()
        return dict(zip(names, zip([0, *stops], stops, strict=False), strict=True))


class Undermodelling(Shown):
    """A test of an FIR model's order, from `FIRResults.undermodelling`.

    Attributes
    ----------
    pvalue : float
        Guaranteed: if the order is right, it is at most α with probability at most α.
    larger : FIRResults
        The fit with the added lags.

    References
    ----------
    Carè et al. (2017): the detection of undermodelling.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> import dfconf as dc
    >>> u, w = np.random.default_rng(0).normal(size=(2, 200))
    >>> y = lfilter([0, 0.7, 0.3], 1, u) + 0.2 * w
    >>> res = dc.arx("y ~ u", {"y": y, "u": u}, na=0, nb=1).fit(rng=0)
    >>> bool(res.undermodelling(extra=2).pvalue <= 0.05)
    True
    """

    def __init__(self, larger: FIRResults, names: tuple[str, ...]) -> None:
        self.larger, self._names = larger, names
        self._own = np.isin(larger.params.index, names)
        added = np.eye(len(self._own))[~self._own]
        self.pvalue = larger.test(added, np.zeros(len(added))).pvalue

    def rank(self, theta: Theta) -> int | IntArray:
        """The rank of the original coefficients in the larger model, with the added ones at 0.

        Parameters
        ----------
        theta : sequence, dict, Series or DataFrame
            One candidate for the original coefficients, or a row for each of several.

        Returns
        -------
        int or array
        """
        return self.larger.rank(self._padded(theta))

    def _padded(self, theta: Theta) -> FloatArray:
        rows, single = candidate_rows(theta, self._names)
        padded = np.zeros((len(rows), len(self._own)))
        padded[:, self._own] = rows
        return padded[0] if single else padded

    def contains(self, theta: Theta, alpha: float | None = None) -> bool | BoolArray:
        """Membership of a set that is exact if the order is right, and otherwise empties.

        Parameters
        ----------
        theta : sequence, dict, Series or DataFrame
            One candidate for the original coefficients, or a row for each of several.
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        bool or array
        """
        return self.larger.contains(self._padded(theta), alpha)

    def summary(self) -> Summary:
        """The p-value, and an interval for each added lag.

        Returns
        -------
        Summary
        """
        added = ~self._own
        bounds = self.larger.conf_int()[added]
        claim = self.larger.guarantee
        column = (f"SPS {percent(self.larger.level)}", claim.kind, bounds.to_numpy())
        table = interval_table(list(bounds.index), self.larger.params.to_numpy()[added], [column])
        title = f"Test of undermodelling: p-value {pvalue(self.pvalue)} ({claim.kind})"
        notes = [
            "A small p-value says that the added lags matter.",
            claim.assumption,
            *map(str, claim.doubts),
        ]
        return Summary(title, [table], notes)
