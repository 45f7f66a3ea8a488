"""The kernel regressions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from dfconf import kernels
from dfconf._checks import check_choice, check_integer, check_number
from dfconf._formula import Data, Design, EvalEnv, Missing, Subset
from dfconf._results.legacy import RankModel
from dfconf._typing import FloatArray, Self
from dfconf.curves.kernel.objectives import Custom, Insensitive, Lasso, Objective, Ridge
from dfconf.curves.kernel.options import Options
from dfconf.curves.kernel.results import KernelResults
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.kernels.base import KernelLike
from dfconf.ranks import RankSettings
from dfconf.ranks.groups import Noise, check_noise

# A mean of this many standard deviations is mostly an offset.
_DWARFS = 10


class _KernelModel(RankModel[KernelResults]):
    options: Options

    @staticmethod
    def _objective(given: dict[str, Any]) -> Objective:
        raise NotImplementedError

    @classmethod
    def _reading(cls, options: dict[str, Any]) -> dict[str, Any]:
        return {"offsets": True, "penalised": True}

    @classmethod
    def _checked(cls, design: Design, **given: Any) -> Options:
        objective, noise = cls._objective(given), check_noise(given["noise"])
        objective.rank_limit(design.nobs)
        kernel = kernels.resolve(given["kernel"], design.inputs(design.exog))
        if isinstance(objective, Ridge | Lasso) and not objective.intercept:
            _warn_of_offset(design)
        return Options(objective, kernel, noise)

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


class KernelRidge(_KernelModel):
    """Kernel ridge regression on arrays.

    Parameters
    ----------
    endog : array
        The response of each row.
    exog : array or DataFrame
        One column for each predictor. The kernel sees them unscaled.
    missing : {"raise", "drop"}
    **options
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
        return cls._from_call(locals())

    @staticmethod
    def _objective(given: dict[str, Any]) -> Objective:
        lam = _positive("lam", given["lam"])
        rank = None if given["max_rank"] is None else check_integer("max_rank", given["max_rank"])
        return Ridge(lam, rank, _switch(given["intercept"]))


class KernelLasso(_KernelModel):
    """The kernel lasso on arrays.

    Parameters
    ----------
    endog : array
        The response of each row.
    exog : array or DataFrame
        One column for each predictor. The kernel sees them unscaled.
    missing : {"raise", "drop"}
    **options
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
        return cls._from_call(locals())

    @staticmethod
    def _objective(given: dict[str, Any]) -> Objective:
        return Lasso(_positive("lam", given["lam"]), _switch(given["intercept"]))


class SVR(_KernelModel):
    """Support vector regression on arrays.

    Parameters
    ----------
    endog : array
        The response of each row.
    exog : array or DataFrame
        One column for each predictor. The kernel sees them unscaled.
    missing : {"raise", "drop"}
    **options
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
        return cls._from_call(locals())

    @staticmethod
    def _objective(given: dict[str, Any]) -> Objective:
        form = check_choice("statistic", given["statistic"], ("primal", "dual"))
        return Insensitive(_positive("c", given["c"]), _positive("epsilon", given["epsilon"]), form)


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

    @classmethod
    def from_formula(  # type: ignore[override]
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        gradient: Callable,
        solve: Callable | None = None,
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
        return cls._from_call(locals())

    @staticmethod
    def _objective(given: dict[str, Any]) -> Objective:
        if not callable(given["gradient"]) or not (
            given["solve"] is None or callable(given["solve"])
        ):
            raise InputError("gradient(coef, residuals, K) and solve(K, y) must be functions.")
        return Custom(given["gradient"], given["solve"])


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
