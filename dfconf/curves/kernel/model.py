"""The kernel regressions."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dfconf import kernels
from dfconf._base.model import RankModel
from dfconf._checks import check_choice, check_integer, check_number
from dfconf._formula import Data, Design, EvalEnv, Missing, Subset
from dfconf._typing import FloatArray, Self
from dfconf.curves.kernel.objectives import (
    Custom,
    Gradient,
    Insensitive,
    KernelObjective,
    Lasso,
    Ridge,
    Solve,
)
from dfconf.curves.kernel.options import KernelOptions
from dfconf.curves.kernel.results import KernelResults
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.kernels.base import KernelLike
from dfconf.kernels.scaling import Scaling, check_switch
from dfconf.kernels.tuning import has_open_bandwidth
from dfconf.ranks import RankSettings
from dfconf.ranks.groups import Noise, check_noise

# A mean of this many standard deviations is mostly an offset.
_LARGE_MEAN = 10
# The values for whatever must not depend on the response, such as the band under a norm bound.
_UNTUNED = {"lam": 0.1, "c": 100.0, "epsilon": 0.1}


class KernelModel(RankModel[KernelOptions, KernelResults]):
    """What the kernel regressions share. They differ only in their objective."""

    @property
    def kernel(self) -> kernels.Kernel:
        """The kernel, with a bandwidth from x alone. The results have the tuned one."""
        return self.options.kernel

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with the response ``truth + noise``.

        Returns
        -------
        model
            Of the same class, not yet fitted.
        """
        return self._with_response(self.design.net(truth + noise))

    def _fit(self, settings: RankSettings) -> KernelResults:
        return KernelResults(self, settings)


class KernelRidge(KernelModel):
    """Kernel ridge regression on arrays.

    Parameters
    ----------
    endog : array
        The response of each row.
    exog : array or DataFrame
        One column for each predictor.
    missing : {"raise", "drop"}
    kernel, lam, noise, intercept, standardize, max_rank
        As in `kernel_ridge`.

    References
    ----------
    Csáji and Kis (2019): exact confidence sets for kernel methods, by perturbed gradients.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.linspace(0, 6, 60)
    >>> results = dc.KernelRidge(np.sin(x) + 0.3 * np.sin(x**3), x).fit(rng=0)
    >>> results.contains_function(np.cos(x))
    False
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        kernel: KernelLike | None = None,
        lam: float | None = None,
        noise: Noise = "symmetric",
        intercept: bool | None = None,
        standardize: bool | None = None,
        max_rank: int | None = None,
    ) -> None:
        self.design = Design.from_arrays(endog, exog, missing=missing)
        self.options = _ridge(self.design, kernel, noise, standardize, lam, intercept, max_rank)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        kernel: KernelLike | None = None,
        lam: float | None = None,
        noise: Noise = "symmetric",
        intercept: bool | None = None,
        standardize: bool | None = None,
        max_rank: int | None = None,
    ) -> KernelRidge:
        """Kernel ridge regression, ``½‖y - Kα‖² + lam αᵀKα``, with an exact confidence set.

        The bandwidth and the penalty are tuned if you leave them out, and the set stays exact. With
        both ``kernel`` and ``lam`` given, nothing is tuned, scaled or added.

        Parameters
        ----------
        formula, data, subset, missing, eval_env
            As in `sps`. The kernel sees the formula's columns without the intercept.
        kernel : kernel or callable, optional
            By default the Gaussian.
        lam : float, optional
            Half of scikit-learn's ``alpha``. A value that you tuned on y voids the guarantee.
        noise : {"symmetric", "exchangeable"} or callable
            Sign changes, permutations, or ``noise(rng, n)``, which draws one element of your own
            group uniformly: an n × n matrix, or a function of a vector.
        intercept : bool, optional
            Add an unpenalised constant b; by default, unless ``kernel`` and ``lam`` are both given.
        standardize : bool, optional
            Whether the kernel sees each column with mean 0 and variance 1; by default, if there are
            several and the bandwidth is tuned.
        max_rank : int, optional
            The most columns in the factor of K; by default 2,000, or 3e7 / n if that is less.

        Returns
        -------
        KernelRidge
            The model. Its ``fit`` gives `KernelResults`.

        References
        ----------
        Csáji and Kis (2019): exact confidence sets for kernel methods, by perturbed gradients.

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> x = np.linspace(0, 6, 60)
        >>> data = {"x": x, "y": np.sin(x) + 0.2 * np.sin(x**3)}
        >>> results = dc.kernel_ridge("y ~ x", data).fit(rng=0)
        >>> results.contains_function(np.sin(x)), results.contains_function(np.cos(x))
        (True, False)
        """
        design = _read(formula, data, subset, missing, eval_env)
        return cls.of(design, _ridge(design, kernel, noise, standardize, lam, intercept, max_rank))


class KernelLasso(KernelModel):
    """The kernel lasso on arrays.

    Parameters
    ----------
    endog : array
        The response of each row.
    exog : array or DataFrame
        One column for each predictor.
    missing : {"raise", "drop"}
    lam, kernel, noise, intercept, standardize
        As in `kernel_lasso`.

    References
    ----------
    Csáji and Kis (2019): exact confidence sets for kernel methods, by perturbed gradients.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.linspace(0, 6, 60)
    >>> results = dc.KernelLasso(np.sin(x) + 0.3 * np.sin(x**3), x).fit(rng=0)
    >>> results.contains_function(np.cos(x))
    False
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        lam: float | None = None,
        kernel: KernelLike | None = None,
        noise: Noise = "symmetric",
        intercept: bool | None = None,
        standardize: bool | None = None,
    ) -> None:
        self.design = Design.from_arrays(endog, exog, missing=missing)
        self.options = _lasso(self.design, kernel, noise, standardize, lam, intercept)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        lam: float | None = None,
        kernel: KernelLike | None = None,
        noise: Noise = "symmetric",
        intercept: bool | None = None,
        standardize: bool | None = None,
    ) -> KernelLasso:
        """The kernel lasso, ``½‖y - Kα‖² + lam ‖α‖₁``, with an exact confidence set.

        Parameters
        ----------
        formula, data, subset, missing, eval_env, kernel, noise, intercept, standardize
            As in `kernel_ridge`.
        lam : float, optional
            The fit is scikit-learn's ``Lasso(alpha=lam / n, fit_intercept=False)`` on the Gram
            matrix. By default it is tuned; a value that you tuned on y voids the guarantee.

        Returns
        -------
        KernelLasso
            The model. Its ``fit`` gives `KernelResults`.

        References
        ----------
        Csáji and Kis (2019): exact confidence sets for kernel methods, by perturbed gradients.

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> x = np.linspace(0, 6, 60)
        >>> data = {"x": x, "y": np.sin(x) + 0.2 * np.sin(x**3)}
        >>> dc.kernel_lasso("y ~ x", data).fit(rng=0).contains_function(np.cos(x))
        False
        """
        design = _read(formula, data, subset, missing, eval_env)
        return cls.of(design, _lasso(design, kernel, noise, standardize, lam, intercept))


class SVR(KernelModel):
    """Support vector regression on arrays.

    Parameters
    ----------
    endog : array
        The response of each row.
    exog : array or DataFrame
        One column for each predictor.
    missing : {"raise", "drop"}
    c, epsilon, kernel, noise, statistic, standardize
        As in `svr`.

    References
    ----------
    Vapnik (1995): support vector regression.

    Csáji and Kis (2019): exact confidence sets for kernel methods, by perturbed gradients.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.linspace(0, 6, 60)
    >>> results = dc.SVR(np.sin(x) + 0.3 * np.sin(x**3), x).fit(rng=0)
    >>> results.contains_function(np.cos(x))
    False
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        c: float | None = None,
        epsilon: float | None = None,
        kernel: KernelLike | None = None,
        noise: Noise = "symmetric",
        statistic: Literal["primal", "dual"] = "primal",
        standardize: bool | None = None,
    ) -> None:
        self.design = Design.from_arrays(endog, exog, missing=missing)
        self.options = _svr(self.design, kernel, noise, standardize, c, epsilon, statistic)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        c: float | None = None,
        epsilon: float | None = None,
        kernel: KernelLike | None = None,
        noise: Noise = "symmetric",
        statistic: Literal["primal", "dual"] = "primal",
        standardize: bool | None = None,
    ) -> SVR:
        """ε-SVR, ``½‖f‖² + c mean(max(0, |f(x) + b - y| - epsilon))``, with an exact set.

        Parameters
        ----------
        formula, data, subset, missing, eval_env, kernel, noise, standardize
            As in `kernel_ridge`.
        c : float, optional
            scikit-learn's ``C`` is ``c / n``. By default it is tuned.
        epsilon : float, optional
            Half the width of the tube, in the units of y; by default, half the noise's spread.
        statistic : {"primal", "dual"}
            ``"primal"`` ranks the gradient of the loss: on which side of the tube each row lies.
            ``"dual"`` is that of Csáji and Kis. It is exact too, but rejects few wrong functions,
            and allows no tuning: ``c`` is then 100 by default, and ``epsilon`` 0.1.

        Returns
        -------
        SVR
            The model. Its ``fit`` gives `KernelResults`.

        References
        ----------
        Vapnik (1995): support vector regression.

        Csáji and Kis (2019): exact confidence sets for kernel methods, by perturbed gradients.

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> x = np.linspace(0, 6, 60)
        >>> data = {"x": x, "y": np.sin(x) + 0.3 * np.sin(x**3)}
        >>> results = dc.svr("y ~ x", data).fit(rng=0)
        >>> results.contains_function(np.sin(x)), results.contains_function(np.sin(x) + 0.5)
        (True, False)
        """
        design = _read(formula, data, subset, missing, eval_env)
        return cls.of(design, _svr(design, kernel, noise, standardize, c, epsilon, statistic))


class PerturbedGradient(KernelModel):
    """An exact confidence set from the gradient of your own objective.

    Parameters
    ----------
    endog, exog, missing, kernel, noise
        As in `KernelRidge`.
    gradient : callable
        ``gradient(coef, residuals, K)`` gets one vector of residuals in each row, and returns the
        (sub)gradient for each as a row. It must not use the response in any other way.
    solve : callable, optional
        ``solve(K, y)`` returns the estimate. By default a zero of the gradient is searched for.

    References
    ----------
    Csáji and Kis (2019): exact confidence sets for kernel methods, by perturbed gradients.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> def huber(coef, residuals, K):
    ...     return (np.clip(residuals, -1, 1) - 0.2 * coef) @ K
    >>> x = np.linspace(0, 6, 30)
    >>> model = dc.PerturbedGradient(np.sin(x) + 0.2 * np.sin(x**3), x, gradient=huber)
    >>> model.fit(rng=0).contains(np.zeros(30))
    False
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        gradient: Gradient,
        solve: Solve | None = None,
        kernel: KernelLike | None = None,
        noise: Noise = "symmetric",
    ) -> None:
        self.design = Design.from_arrays(endog, exog, missing=missing)
        self.options = _options(self.design, _custom(gradient, solve), kernel, noise)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        gradient: Gradient,
        solve: Solve | None = None,
        kernel: KernelLike | None = None,
        noise: Noise = "symmetric",
    ) -> PerturbedGradient:
        """The same model from a formula.

        Parameters
        ----------
        formula, data, subset, missing, eval_env, kernel, noise
            As in `kernel_ridge`.
        gradient, solve : callable
            As in `PerturbedGradient`.

        Returns
        -------
        PerturbedGradient
            The model. Its ``fit`` gives `KernelResults`.
        """
        design = _read(formula, data, subset, missing, eval_env)
        return cls.of(design, _options(design, _custom(gradient, solve), kernel, noise))


kernel_ridge = KernelRidge.from_formula
kernel_lasso = KernelLasso.from_formula
svr = SVR.from_formula


def _read(formula: str, data: Data, subset: Subset, missing: Missing, eval_env: EvalEnv) -> Design:
    return Design.from_formula(
        formula,
        data,
        subset=subset,
        missing=missing,
        eval_env=eval_env,
        offsets=True,
        penalised=True,
    )


def _options(
    design: Design,
    objective: KernelObjective,
    kernel: KernelLike | None,
    noise: Noise,
    standardize: bool | None = None,
    tuned: tuple[str, ...] = (),
) -> KernelOptions:
    noise, points = check_noise(noise), design.inputs(design.exog)
    objective.rank_limit(design.nobs)
    if (standardize := check_switch("standardize", standardize)) is None:
        standardize = "sigma" in tuned and points.shape[1] > 1
    resolved = kernels.resolve(kernel, Scaling.of(points, standardize)(points))
    if isinstance(objective, Ridge | Lasso) and not objective.intercept:
        _warn_of_offset(design)
    return KernelOptions(objective, resolved, noise, standardize, tuned)


def _left_open(
    design: Design, kernel: KernelLike | None, **penalties: float | None
) -> tuple[str, ...]:
    """The options to tune. None are, if the kernel and penalties are given or x is constant."""
    if not np.ptp(design.exog, axis=0).any():
        return ()
    names = tuple(name for name, value in penalties.items() if value is None)
    return ("sigma", *names) if kernel is None or (names and has_open_bandwidth(kernel)) else names


def _ridge(
    design: Design,
    kernel: KernelLike | None,
    noise: Noise,
    standardize: bool | None,
    lam: float | None,
    intercept: bool | None,
    max_rank: int | None,
) -> KernelOptions:
    rank = None if max_rank is None else check_integer("max_rank", max_rank)
    tuned = _left_open(design, kernel, lam=lam)
    objective = Ridge(_positive("lam", lam), rank, _has_intercept(intercept, tuned))
    return _options(design, objective, kernel, noise, standardize, tuned)


def _lasso(
    design: Design,
    kernel: KernelLike | None,
    noise: Noise,
    standardize: bool | None,
    lam: float | None,
    intercept: bool | None,
) -> KernelOptions:
    tuned = _left_open(design, kernel, lam=lam)
    objective = Lasso(_positive("lam", lam), _has_intercept(intercept, tuned))
    return _options(design, objective, kernel, noise, standardize, tuned)


def _svr(
    design: Design,
    kernel: KernelLike | None,
    noise: Noise,
    standardize: bool | None,
    c: float | None,
    epsilon: float | None,
    statistic: str,
) -> KernelOptions:
    form = check_choice("statistic", statistic, ("primal", "dual"))
    tuned = _left_open(design, kernel, c=c, epsilon=epsilon) if form == "primal" else ()
    objective = Insensitive(_positive("c", c), _positive("epsilon", epsilon), form)
    return _options(design, objective, kernel, noise, standardize, tuned)


def _custom(gradient: Gradient, solve: Solve | None) -> Custom:
    if not callable(gradient) or not (solve is None or callable(solve)):
        raise InputError("gradient(coef, residuals, K) and solve(K, y) must be functions.")
    return Custom(gradient, solve)


def _positive(name: str, value: float | None) -> float:
    return _UNTUNED[name] if value is None else check_number(name, value, 0, strict=True)


def _has_intercept(intercept: bool | None, tuned: tuple[str, ...]) -> bool:
    given = check_switch("intercept", intercept)
    return bool(tuned) if given is None else given


def _warn_of_offset(design: Design) -> None:
    mean, spread = design.endog.mean(), design.endog.std()
    if design.nobs > 5 and abs(mean) > _LARGE_MEAN * spread:
        warn(
            f"{design.response} has the mean {mean:.4g} but a spread of only {spread:.3g}, and the "
            "penalty pulls the fit towards zero. Pass intercept=True.",
            InputWarning,
        )
