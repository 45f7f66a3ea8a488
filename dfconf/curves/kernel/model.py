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
from dfconf.ranks import RankSettings
from dfconf.ranks.groups import Noise, check_noise

# A mean of this many standard deviations is mostly an offset.
_LARGE_MEAN = 10


class KernelModel(RankModel[KernelOptions, KernelResults]):
    """What the kernel regressions share. They differ only in their objective."""

    @property
    def kernel(self) -> kernels.Kernel:
        """The kernel, with its bandwidth filled in."""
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
        One column for each predictor. The kernel sees them unscaled.
    missing : {"raise", "drop"}
    kernel, lam, noise, intercept, max_rank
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
        lam: float = 0.1,
        noise: Noise = "symmetric",
        intercept: bool = False,
        max_rank: int | None = None,
    ) -> None:
        self.design = Design.from_arrays(endog, exog, missing=missing)
        self.options = _options(self.design, _ridge(lam, max_rank, intercept), kernel, noise)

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
        lam: float = 0.1,
        noise: Noise = "symmetric",
        intercept: bool = False,
        max_rank: int | None = None,
    ) -> KernelRidge:
        """Kernel ridge regression, ``½‖y - Kα‖² + lam αᵀKα``, with an exact confidence set.

        Parameters
        ----------
        formula, data, subset, missing, eval_env
            As in `sps`. The kernel sees the formula's columns without the intercept, unscaled.
        kernel : kernel or callable, optional
            By default the Gaussian, with a bandwidth from x alone.
        lam : float
            Half of scikit-learn's ``alpha``. Tuning it on y voids the guarantee.
        noise : {"symmetric", "exchangeable"} or callable
            Sign changes, permutations, or ``noise(rng, n)``, which draws one element of your own
            group uniformly: an n × n matrix, or a function of a vector.
        intercept : bool
            Add an unpenalised constant b. Without it the fit shrinks towards zero.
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
        return cls.of(design, _options(design, _ridge(lam, max_rank, intercept), kernel, noise))


class KernelLasso(KernelModel):
    """The kernel lasso on arrays.

    Parameters
    ----------
    endog : array
        The response of each row.
    exog : array or DataFrame
        One column for each predictor. The kernel sees them unscaled.
    missing : {"raise", "drop"}
    lam, kernel, noise, intercept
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
        lam: float = 0.1,
        kernel: KernelLike | None = None,
        noise: Noise = "symmetric",
        intercept: bool = False,
    ) -> None:
        self.design = Design.from_arrays(endog, exog, missing=missing)
        self.options = _options(self.design, _lasso(lam, intercept), kernel, noise)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        lam: float = 0.1,
        kernel: KernelLike | None = None,
        noise: Noise = "symmetric",
        intercept: bool = False,
    ) -> KernelLasso:
        """The kernel lasso, ``½‖y - Kα‖² + lam ‖α‖₁``, with an exact confidence set.

        Parameters
        ----------
        formula, data, subset, missing, eval_env, kernel, noise, intercept
            As in `kernel_ridge`.
        lam : float
            The fit is scikit-learn's ``Lasso(alpha=lam / n, fit_intercept=False)`` on the Gram
            matrix. Tuning it on y voids the guarantee.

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
        return cls.of(design, _options(design, _lasso(lam, intercept), kernel, noise))


class SVR(KernelModel):
    """Support vector regression on arrays.

    Parameters
    ----------
    endog : array
        The response of each row.
    exog : array or DataFrame
        One column for each predictor. The kernel sees them unscaled.
    missing : {"raise", "drop"}
    c, epsilon, kernel, noise, statistic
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
        c: float = 100.0,
        epsilon: float = 0.1,
        kernel: KernelLike | None = None,
        noise: Noise = "symmetric",
        statistic: Literal["primal", "dual"] = "primal",
    ) -> None:
        self.design = Design.from_arrays(endog, exog, missing=missing)
        self.options = _options(self.design, _insensitive(c, epsilon, statistic), kernel, noise)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        c: float = 100.0,
        epsilon: float = 0.1,
        kernel: KernelLike | None = None,
        noise: Noise = "symmetric",
        statistic: Literal["primal", "dual"] = "primal",
    ) -> SVR:
        """ε-SVR, ``½‖f‖² + c mean(max(0, |f(x) + b - y| - epsilon))``, with an exact set.

        Parameters
        ----------
        formula, data, subset, missing, eval_env, kernel, noise
            As in `kernel_ridge`.
        c : float
            scikit-learn's ``C`` is ``c / n``.
        epsilon : float
            Half the width of the tube, in the units of y. The set cannot see errors within it.
        statistic : {"primal", "dual"}
            ``"primal"`` ranks the gradient of the loss: on which side of the tube each row lies.
            ``"dual"`` is that of Csáji and Kis. It is exact too, but rejects few wrong functions.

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
        return cls.of(design, _options(design, _insensitive(c, epsilon, statistic), kernel, noise))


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
    design: Design, objective: KernelObjective, kernel: KernelLike | None, noise: Noise
) -> KernelOptions:
    noise = check_noise(noise)
    objective.rank_limit(design.nobs)
    resolved = kernels.resolve(kernel, design.inputs(design.exog))
    if isinstance(objective, Ridge | Lasso) and not objective.intercept:
        _warn_of_offset(design)
    return KernelOptions(objective, resolved, noise)


def _ridge(lam: float, max_rank: int | None, intercept: bool) -> Ridge:
    rank = None if max_rank is None else check_integer("max_rank", max_rank)
    return Ridge(_positive("lam", lam), rank, _checked_intercept(intercept))


def _lasso(lam: float, intercept: bool) -> Lasso:
    return Lasso(_positive("lam", lam), _checked_intercept(intercept))


def _insensitive(c: float, epsilon: float, statistic: str) -> Insensitive:
    form = check_choice("statistic", statistic, ("primal", "dual"))
    return Insensitive(_positive("c", c), _positive("epsilon", epsilon), form)


def _custom(gradient: Gradient, solve: Solve | None) -> Custom:
    if not callable(gradient) or not (solve is None or callable(solve)):
        raise InputError("gradient(coef, residuals, K) and solve(K, y) must be functions.")
    return Custom(gradient, solve)


def _positive(name: str, value: float) -> float:
    return check_number(name, value, 0, strict=True)


def _checked_intercept(intercept: object) -> bool:
    if not isinstance(intercept, bool | np.bool_):
        raise InputError(f"intercept must be True or False; got {intercept!r}.")
    return bool(intercept)


def _warn_of_offset(design: Design) -> None:
    mean, spread = design.endog.mean(), design.endog.std()
    if design.nobs > 5 and abs(mean) > _LARGE_MEAN * spread:
        warn(
            f"{design.response} has the mean {mean:.4g} but a spread of only {spread:.3g}, and the "
            "penalty pulls the fit towards zero. Pass intercept=True.",
            InputWarning,
        )
