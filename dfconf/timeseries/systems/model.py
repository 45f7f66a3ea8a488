"""The ARX and Box–Jenkins models."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dfconf._base.model import Fitted, RankModel
from dfconf._formula import Data, EvalEnv, Missing, PerRow, Subset
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray, Self
from dfconf.ranks import RankSettings
from dfconf.timeseries.dynamics.loop import Filter
from dfconf.timeseries.dynamics.options import SystemOptions
from dfconf.timeseries.dynamics.system import System
from dfconf.timeseries.series import Series
from dfconf.timeseries.systems.checks import starts_at_rest
from dfconf.timeseries.systems.estimation import estimate
from dfconf.timeseries.systems.fir import FIRResults, fit_fir
from dfconf.timeseries.systems.instrumented import InstrumentedResults, fit_instrumented
from dfconf.timeseries.systems.results import SystemResults
from dfconf.timeseries.systems.statistic import MAX_SIGNS, check_work


class _SystemModel(RankModel[System, Fitted]):
    """What ARX and Box–Jenkins models share."""

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model on the record that these parameters and this noise give.

        Returns
        -------
        model
            Of the same class, not yet fitted.
        """
        system = self.options.simulated(truth, noise)
        return self.of(system.series.design, system)

    def _check_work(self, settings: RankSettings) -> None:
        structure = self.options.structure
        unknowns = structure.size + structure.nuisances
        check_work(settings.m, self.options.nobs, unknowns, MAX_SIGNS)

    def _fit_prediction_errors(self, settings: RankSettings) -> SystemResults:
        self._check_work(settings)
        system = self.options
        with serial_blas:
            theta = estimate(system.structure, *system.data, system.names)
        return SystemResults(self, settings, theta)


class ARX(_SystemModel[FIRResults | InstrumentedResults | SystemResults]):
    """The model of `arx` on arrays. A column of ones in ``exog`` is the intercept.

    Parameters
    ----------
    endog : array
        The output, oldest first.
    exog : array, optional
        A column for each input.
    missing : {"raise", "drop"}
    na, nb, nk, instruments, controller, feedforward, reference, time, check_time
        As in `arx`.

    References
    ----------
    Csáji et al. (2012): sign-perturbed sums for general linear systems.

    Volpe et al. (2015): sign-perturbed sums with instrumental variables.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> import dfconf as dc
    >>> u, w = np.random.default_rng(0).normal(size=(2, 200))
    >>> y = lfilter([0, 1], [1, -0.8], u) + lfilter([0.2], [1, -0.8], w)
    >>> dc.ARX(y, u, na=1, nb=1).fit(rng=0).params.round(1).tolist()
    [0.8, 1.0]
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike | None = None,
        *,
        missing: Missing = "raise",
        na: int = 1,
        nb: int | Sequence[int] = 1,
        nk: int | Sequence[int] = 1,
        instruments: Literal["if_valid", "auto"] | Sequence[PerRow] | None = "if_valid",
        controller: Filter | None = None,
        feedforward: Filter | None = None,
        reference: PerRow | None = None,
        time: str | None = None,
        check_time: bool = True,
    ) -> None:
        options = SystemOptions(
            na, nb, nk, instruments=instruments,
            controller=controller, feedforward=feedforward, reference=reference,
        )  # fmt: skip
        series = Series.from_arrays(endog, exog, time, check_time, missing, extras=options.extras)
        self.design, self.options = series.design, System.of(series, options)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        na: int = 1,
        nb: int | Sequence[int] = 1,
        nk: int | Sequence[int] = 1,
        instruments: Literal["if_valid", "auto"] | Sequence[PerRow] | None = "if_valid",
        controller: Filter | None = None,
        feedforward: Filter | None = None,
        reference: PerRow | None = None,
        time: str | None = None,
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
        instruments : {"if_valid", "auto", None} or list of columns
            They give guaranteed bounds in closed form, and an estimate that noise on the output's
            sensor does not bias. The default is ``"auto"`` with one sign for each short run of
            rows, which allows for coloured errors. It needs 50 rows, ten for each parameter, and
            inputs (in closed loop, a reference) that keep moving. Otherwise it is None: least
            squares, with bounds by search.
            ``"auto"`` fits a pilot model on the first
            fifth of the rows, and tests the rest with that model's noise-free response to the
            inputs, or in closed loop to the ``reference``; the controller may then be unknown.
            Columns must be independent of the noise, and are used as they stand: ``na`` of them
            replace the lagged outputs, and ``na + nb`` the lagged inputs too. Spare ones are
            combined on the first fifth.
        controller, feedforward : gain, coefficients, or (numerator, denominator)
            F and L in the known law ``u = L r - F y``, in powers of q⁻¹. L is 1 by default.
        reference : str, array or number
            r. The data is checked against the law.
        time : str, optional
            The column that holds the time, as numbers or dates. By default it is an index of
            times, or else the one column of dates or periods, or else an index of numbers.
        check_time : bool
            Refuse times that are unsorted, repeat or have gaps.

        Returns
        -------
        ARX
            Its ``fit`` gives `FIRResults`, `InstrumentedResults` or `SystemResults`.

        References
        ----------
        Csáji et al. (2012): sign-perturbed sums for general linear systems.

        Csáji and Weyer (2015): their use in closed loop.

        Volpe et al. (2015): sign-perturbed sums with instrumental variables.

        Examples
        --------
        >>> import numpy as np
        >>> from scipy.signal import lfilter
        >>> import dfconf as dc
        >>> u, w = np.random.default_rng(0).normal(size=(2, 200))
        >>> y = lfilter([0, 1], [1, -0.8], u) + lfilter([0.2], [1, -0.8], w)
        >>> res = dc.arx("y ~ u - 1", {"y": y, "u": u}).fit(rng=0)
        >>> res.contains([0.8, 1.0]), res.contains([0.6, 1.0])
        (True, False)
        >>> res.is_stable().verdict
        'stable'
        """
        options = SystemOptions(
            na, nb, nk, instruments=instruments,
            controller=controller, feedforward=feedforward, reference=reference,
        )  # fmt: skip
        series = Series.from_formula(
            formula, data, time, check_time, subset, missing, eval_env,
            extras=options.extras, check=options.check_columns,
        )  # fmt: skip
        return cls.of(series.design, System.of(series, options))

    def _fit(self, settings: RankSettings) -> FIRResults | InstrumentedResults | SystemResults:
        system = self.options
        if system.is_fir:
            return FIRResults(self, settings, fit_fir(system, settings))
        if system.instruments is None:
            return self._fit_prediction_errors(settings)
        self._check_work(settings)
        with serial_blas:
            sums = fit_instrumented(system, system.instruments, settings)
        return InstrumentedResults(self, settings, sums)


class BoxJenkins(_SystemModel[SystemResults]):
    """The model of `box_jenkins` on arrays. A column of ones in ``exog`` is the intercept.

    Parameters
    ----------
    endog : array
        The output, oldest first.
    exog : array, optional
        A column for each input.
    missing : {"raise", "drop"}
    nb, nc, nd, nf, nk, na, initial, controller, feedforward, reference, time, check_time
        As in `box_jenkins`.

    References
    ----------
    Csáji et al. (2012): sign-perturbed sums for general linear systems.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> import dfconf as dc
    >>> u, w = np.random.default_rng(0).normal(size=(2, 200))
    >>> y = lfilter([0, 1], [1, -0.7], u) + 0.2 * w
    >>> dc.BoxJenkins(y, u, nb=1, nf=1).fit(rng=0).params.round(1).tolist()
    [1.0, -0.7]
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike | None = None,
        *,
        missing: Missing = "raise",
        nb: int | Sequence[int] = 1,
        nc: int = 0,
        nd: int = 0,
        nf: int = 0,
        nk: int | Sequence[int] = 1,
        na: int = 0,
        initial: Literal["auto", "zero", "estimate"] = "auto",
        controller: Filter | None = None,
        feedforward: Filter | None = None,
        reference: PerRow | None = None,
        time: str | None = None,
        check_time: bool = True,
    ) -> None:
        options = SystemOptions(
            na, nb, nk, nc, nd, nf, conditional=False, initial=initial,
            controller=controller, feedforward=feedforward, reference=reference,
        )  # fmt: skip
        series = Series.from_arrays(endog, exog, time, check_time, missing, extras=options.extras)
        self.design, self.options = series.design, _started(series, options)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        nb: int | Sequence[int] = 1,
        nc: int = 0,
        nd: int = 0,
        nf: int = 0,
        nk: int | Sequence[int] = 1,
        na: int = 0,
        initial: Literal["auto", "zero", "estimate"] = "auto",
        controller: Filter | None = None,
        feedforward: Filter | None = None,
        reference: PerRow | None = None,
        time: str | None = None,
        check_time: bool = True,
    ) -> BoxJenkins:
        """``A y = const + B/F u + C/D w``, with a region that is exact if it starts from rest.

        Give ``nb`` and ``nf`` for an output-error model, and ``na``, ``nb`` and ``nc`` for ARMAX.

        Parameters
        ----------
        formula, data, subset, missing, eval_env, time, check_time
            As in `arx`.
        na, nb, nk : int
            The orders of A and B, and the delay, as in `arx`.
        nc, nd, nf : int
            The order of ``C = 1 + c[1] q⁻¹ + ...``, and of D and F likewise. The inputs share F.
        initial : {"auto", "zero", "estimate"}
            ``"zero"`` says that every signal is at rest before the first row, and the region is
            then exact. ``"estimate"`` fits the initial state, with an offset if there is no
            intercept, and the region is approximate. The default estimates it unless the first
            rows agree with a start from rest. As the data decide that, it is approximate too.
        controller, feedforward, reference
            The known law of a closed loop, as in `arx`.

        Returns
        -------
        BoxJenkins
            Its ``fit`` gives `SystemResults`.

        References
        ----------
        Csáji et al. (2012): sign-perturbed sums for general linear systems.

        Csáji and Weyer (2015): their use in closed loop.

        Examples
        --------
        >>> import numpy as np
        >>> from scipy.signal import lfilter
        >>> import dfconf as dc
        >>> u, w = np.random.default_rng(0).normal(size=(2, 200))
        >>> y = lfilter([0, 1], [1, -0.7], u) + 0.2 * w
        >>> res = dc.box_jenkins("y ~ u - 1", {"y": y, "u": u}, nb=1, nf=1).fit(rng=0)
        >>> res.params.round(1).to_dict()
        {'u.L1': 1.0, 'f[1]': -0.7}
        """
        options = SystemOptions(
            na, nb, nk, nc, nd, nf, conditional=False, initial=initial,
            controller=controller, feedforward=feedforward, reference=reference,
        )  # fmt: skip
        series = Series.from_formula(
            formula, data, time, check_time, subset, missing, eval_env,
            extras=options.extras, check=options.check_columns,
        )  # fmt: skip
        return cls.of(series.design, _started(series, options))

    def _fit(self, settings: RankSettings) -> SystemResults:
        return self._fit_prediction_errors(settings)


def _started(series: Series, options: SystemOptions) -> System:
    """The system, with ``initial="auto"`` decided."""
    system = System.of(series, options)
    if options.initial != "auto":
        return system
    if starts_at_rest(system):
        return replace(system, seems_at_rest=True)
    return System.of(series, replace(options, initial="estimate"))


arx = ARX.from_formula
box_jenkins = BoxJenkins.from_formula
