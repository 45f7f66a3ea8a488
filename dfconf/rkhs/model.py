"""The kernel regressions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dfconf import kernels
from dfconf._checks import check_integer, check_number
from dfconf._formula import Design
from dfconf._results import RankModel, RankSettings
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.rkhs.groups import check_noise
from dfconf.rkhs.objectives import Custom, Insensitive, Lasso, Objective, Ridge
from dfconf.rkhs.results import KernelResults

# A mean of this many standard deviations is mostly an offset.
_DWARFS = 10


class _KernelModel(RankModel[KernelResults]):
    def _setup(self, design: Design, objective: Objective, kernel: Any, noise: Any) -> None:
        objective.rank_limit(design.nobs)
        self.design, self._objective, self._noise = design, objective, check_noise(noise)
        self.kernel = kernels.resolve(kernel, design.inputs(design.exog))
        if isinstance(objective, Ridge | Lasso) and not objective.intercept:
            _warn_of_offset(design)

    def _fit(self, settings: RankSettings) -> KernelResults:
        return KernelResults(self.design, settings, self._objective, self.kernel, self._noise)


class KernelRidge(_KernelModel):
    """Kernel ridge regression on arrays. The options are those of `kernel_ridge`."""

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        kernel: Any = None,
        lam: float = 0.1,
        noise: Any = "symmetric",
        intercept: bool = False,
        max_rank: int | None = None,
        missing: str = "raise",
    ) -> None:
        design = Design.from_arrays(endog, exog, missing=missing)
        self._setup(design, _ridge(lam, max_rank, intercept), kernel, noise)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        subset: Any = None,
        missing: str = "drop",
        eval_env: Any = None,
        kernel: Any = None,
        lam: float = 0.1,
        noise: Any = "symmetric",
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
            scikit-learn's ``alpha`` is ``2 * lam``. Tuning it on y voids the guarantee.
        noise : {"symmetric", "exchangeable"} or callable
            Sign changes, permutations, or ``noise(rng, n)``, which draws one element of your own
            group uniformly: an n × n matrix, or a function of a vector.
        intercept : bool
            Add an unpenalised constant b. Without it the fit shrinks towards zero.
        max_rank : int, optional
            The most columns in the factor of K; by default 2,000, or 3e7 / n if that is less.

        Examples
        --------
        >>> x = np.linspace(0, 6, 60)
        >>> data = {"x": x, "y": np.sin(x) + 0.2 * np.sin(x**3)}
        >>> results = kernel_ridge("y ~ x", data).fit(rng=0)
        >>> results.contains_function(np.sin(x)), results.contains_function(np.cos(x))
        (True, False)
        """
        design = Design.from_formula(
            formula, data, subset=subset, missing=missing, eval_env=eval_env
        )
        return cls._from_design(design, _ridge(lam, max_rank, intercept), kernel, noise)


class KernelLasso(_KernelModel):
    """The kernel lasso on arrays. The options are those of `kernel_lasso`."""

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        lam: float = 0.1,
        kernel: Any = None,
        noise: Any = "symmetric",
        intercept: bool = False,
        missing: str = "raise",
    ) -> None:
        design = Design.from_arrays(endog, exog, missing=missing)
        self._setup(design, Lasso(_positive("lam", lam), _switch(intercept)), kernel, noise)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        subset: Any = None,
        missing: str = "drop",
        eval_env: Any = None,
        lam: float = 0.1,
        kernel: Any = None,
        noise: Any = "symmetric",
        intercept: bool = False,
    ) -> KernelLasso:
        """The kernel lasso, ``½‖y - Kα‖² + lam ‖α‖₁``, with an exact confidence set.

        It is scikit-learn's ``Lasso(alpha=lam / n, fit_intercept=False)`` on the Gram matrix. The
        other options are those of `kernel_ridge`.
        """
        design = Design.from_formula(
            formula, data, subset=subset, missing=missing, eval_env=eval_env
        )
        return cls._from_design(
            design, Lasso(_positive("lam", lam), _switch(intercept)), kernel, noise
        )


class SVR(_KernelModel):
    """Support vector regression on arrays. The options are those of `svr`."""

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        c: float = 100.0,
        epsilon: float = 0.1,
        kernel: Any = None,
        noise: Any = "symmetric",
        missing: str = "raise",
    ) -> None:
        design = Design.from_arrays(endog, exog, missing=missing)
        self._setup(design, _insensitive(c, epsilon), kernel, noise)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        subset: Any = None,
        missing: str = "drop",
        eval_env: Any = None,
        c: float = 100.0,
        epsilon: float = 0.1,
        kernel: Any = None,
        noise: Any = "symmetric",
    ) -> SVR:
        """ε-SVR, ``½‖f‖² + c mean(max(0, |f(x) + b - y| - epsilon))``, with an exact set.

        scikit-learn's ``C`` is ``c / n``. The other options are those of `kernel_ridge`, whose
        set rejects wrong functions far more often than this one.
        """
        design = Design.from_formula(
            formula, data, subset=subset, missing=missing, eval_env=eval_env
        )
        return cls._from_design(design, _insensitive(c, epsilon), kernel, noise)


class PerturbedGradient(_KernelModel):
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

    Examples
    --------
    >>> def huber(coef, residuals, K):
    ...     return (np.clip(residuals, -1, 1) - 0.2 * coef) @ K
    >>> x = np.linspace(0, 6, 30)
    >>> model = PerturbedGradient(np.sin(x) + 0.2 * np.sin(x**3), x, gradient=huber)
    >>> model.fit(rng=0).contains(np.zeros(30))
    False
    """

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        gradient: Callable,
        solve: Callable | None = None,
        kernel: Any = None,
        noise: Any = "symmetric",
        missing: str = "raise",
    ) -> None:
        design = Design.from_arrays(endog, exog, missing=missing)
        self._setup(design, _custom(gradient, solve), kernel, noise)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        subset: Any = None,
        missing: str = "drop",
        eval_env: Any = None,
        gradient: Callable,
        solve: Callable | None = None,
        kernel: Any = None,
        noise: Any = "symmetric",
    ) -> PerturbedGradient:
        """The same model from a formula."""
        design = Design.from_formula(
            formula, data, subset=subset, missing=missing, eval_env=eval_env
        )
        return cls._from_design(design, _custom(gradient, solve), kernel, noise)


kernel_ridge = KernelRidge.from_formula
kernel_lasso = KernelLasso.from_formula
svr = SVR.from_formula


def _positive(name: str, value: Any) -> float:
    return check_number(name, value, 0, strict=True)


def _switch(intercept: Any) -> bool:
    if not isinstance(intercept, bool | np.bool_):
        raise InputError(f"intercept must be True or False; got {intercept!r}.")
    return bool(intercept)


def _warn_of_offset(design: Design) -> None:
    mean, spread = design.endog.mean(), design.endog.std()
    if design.nobs > 5 and abs(mean) > _DWARFS * spread:
        warn(
            f"{design.response} has the mean {mean:.4g} but a spread of only {spread:.3g}, and the "
            "penalty pulls the fit towards zero. Pass intercept=True.",
            InputWarning,
        )


def _ridge(lam: Any, max_rank: Any, intercept: Any) -> Ridge:
    rank = None if max_rank is None else check_integer("max_rank", max_rank)
    return Ridge(_positive("lam", lam), rank, _switch(intercept))


def _insensitive(c: Any, epsilon: Any) -> Insensitive:
    if check_number("epsilon", epsilon, 0) == 0:
        raise InputError("epsilon must be greater than 0: at 0 the statistic ignores the data.")
    return Insensitive(_positive("c", c), float(epsilon))


def _custom(gradient: Any, solve: Any) -> Custom:
    if not callable(gradient) or not (solve is None or callable(solve)):
        raise InputError("gradient(coef, residuals, K) and solve(K, y) must be functions.")
    return Custom(gradient, solve)
