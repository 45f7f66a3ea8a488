"""The ARX and Box–Jenkins models."""

from __future__ import annotations

from typing import Any

from dfconf._formula import Design
from dfconf._results import RankModel, RankSettings
from dfconf._runtime import serial_blas
from dfconf.timeseries.estimation import estimate
from dfconf.timeseries.fir import FIRResults, fit_fir
from dfconf.timeseries.results import SystemResults
from dfconf.timeseries.series import Series
from dfconf.timeseries.statistic import MAX_SIGNS, check_work
from dfconf.timeseries.system import System, per_row_reference


class _SystemModel(RankModel[Any]):
    def _setup(self, design: Design, system: System) -> None:
        self.design, self._system = design, system

    def _fit(self, settings: RankSettings) -> FIRResults | SystemResults:
        system = self._system
        if system.is_fir:
            return FIRResults(system, settings, fit_fir(system, settings))
        unknowns = system.structure.size + system.structure.nuisances
        check_work(settings.level.m, system.nobs, unknowns, MAX_SIGNS)
        with serial_blas:
            theta = estimate(system.structure, *system.data, system.names)
        return SystemResults(system, settings, theta)


class ARX(_SystemModel):
    """The model of `arx` on arrays. A column of ones in ``exog`` is the intercept."""

    def __init__(
        self,
        endog: Any,
        exog: Any = None,
        *,
        na: int = 1,
        nb: Any = 1,
        nk: Any = 1,
        controller: Any = None,
        feedforward: Any = None,
        reference: Any = None,
        check_time: bool = True,
        missing: str = "raise",
    ) -> None:
        extras = per_row_reference(reference)
        series = Series.from_arrays(endog, exog, check_time, missing=missing, extras=extras)
        orders = {"na": na, "nb": nb, "nk": nk}
        self._setup(
            series.design, System.of(series, orders, True, controller, feedforward, reference)
        )

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        subset: Any = None,
        missing: str = "drop",
        eval_env: Any = None,
        na: int = 1,
        nb: Any = 1,
        nk: Any = 1,
        controller: Any = None,
        feedforward: Any = None,
        reference: Any = None,
        check_time: bool = True,
    ) -> ARX:
        """``y[t] = const + Σ a_j y[t-j] + Σ b_j u[t-nk-j+1] + w[t]``, with an exact region.

        With ``na=0`` in open loop it is an FIR model, which has all the bounds of `sps`.

        Parameters
        ----------
        formula, data, subset, missing, eval_env
            As in `sps`: ``"y ~ u1 + u2"``, or ``"y ~ 1"`` without inputs. The lags are added for
            you. Rows may be missing at either end of the series, but not inside it.
        na : int
            The number of output lags.
        nb, nk : int, or one for each input
            The number of an input's lags, and the first of them.
        controller, feedforward : gain, coefficients, or (numerator, denominator)
            F and L in the known law ``u = L r - F y``, in powers of q⁻¹. L is 1 by default.
        reference : str, array or number
            r. The data is checked against the law.
        check_time : bool
            Refuse a time index that is unsorted or has gaps.

        Examples
        --------
        >>> u, y = np.sin(np.arange(60.0) ** 2), np.zeros(60)
        >>> for t in range(1, 60):
        ...     y[t] = 0.8 * y[t - 1] + u[t - 1] + 0.2 * np.sin(t**3)
        >>> results = arx("y ~ u - 1", {"y": y, "u": u}).fit(rng=0)
        >>> results.contains([0.8, 1.0]), results.contains([0.6, 1.0])
        (True, False)
        """
        options = {"subset": subset, "missing": missing, "eval_env": eval_env}
        extras = per_row_reference(reference)
        series = Series.from_formula(formula, data, check_time, extras=extras, **options)
        orders = {"na": na, "nb": nb, "nk": nk}
        system = System.of(series, orders, True, controller, feedforward, reference)
        return cls._from_design(series.design, system)


class BoxJenkins(_SystemModel):
    """The model of `box_jenkins` on arrays. A column of ones in ``exog`` is the intercept."""

    def __init__(
        self,
        endog: Any,
        exog: Any = None,
        *,
        nb: Any = 1,
        nc: int = 0,
        nd: int = 0,
        nf: int = 0,
        nk: Any = 1,
        na: int = 0,
        initial: str = "zero",
        controller: Any = None,
        feedforward: Any = None,
        reference: Any = None,
        check_time: bool = True,
        missing: str = "raise",
    ) -> None:
        extras = per_row_reference(reference)
        series = Series.from_arrays(endog, exog, check_time, missing=missing, extras=extras)
        orders = {"na": na, "nb": nb, "nc": nc, "nd": nd, "nf": nf, "nk": nk, "initial": initial}
        self._setup(
            series.design, System.of(series, orders, False, controller, feedforward, reference)
        )

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        subset: Any = None,
        missing: str = "drop",
        eval_env: Any = None,
        nb: Any = 1,
        nc: int = 0,
        nd: int = 0,
        nf: int = 0,
        nk: Any = 1,
        na: int = 0,
        initial: str = "zero",
        controller: Any = None,
        feedforward: Any = None,
        reference: Any = None,
        check_time: bool = True,
    ) -> BoxJenkins:
        """``A y = const + B/F u + C/D w``, with a region that is exact if it starts from rest.

        ``C = 1 + c[1] q⁻¹ + ...`` has the order ``nc``, and D and F likewise; A and B are as in
        `arx`, like the other options. Give ``nb`` and ``nf`` for an output-error model, and ``na``,
        ``nb`` and ``nc`` for ARMAX. Several inputs share F.

        For a record that starts at an operating point, pass ``initial="estimate"``. The initial
        state is then estimated, with an offset if there is no intercept, and the region is
        approximate.

        Examples
        --------
        >>> from scipy.signal import lfilter
        >>> u = np.sin(np.arange(80.0) ** 2)
        >>> y = lfilter([0, 1], [1, -0.7], u) + 0.2 * np.sin(np.arange(80.0) ** 3)
        >>> box_jenkins("y ~ u - 1", {"y": y, "u": u}, nb=1, nf=1).fit().params.round(1).to_dict()
        {'u.L1': 1.0, 'f[1]': -0.7}
        """
        options = {"subset": subset, "missing": missing, "eval_env": eval_env}
        extras = per_row_reference(reference)
        series = Series.from_formula(formula, data, check_time, extras=extras, **options)
        orders = {"na": na, "nb": nb, "nc": nc, "nd": nd, "nf": nf, "nk": nk, "initial": initial}
        system = System.of(series, orders, False, controller, feedforward, reference)
        return cls._from_design(series.design, system)


arx = ARX.from_formula
box_jenkins = BoxJenkins.from_formula
