"""The least-squares support vector classifier (Suykens and Vandewalle, 1999).

With labels ±1 its loss is ``lam ‖y - Xθ‖²``, so it is ridge regression and its set is that of SPS.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from dfconf._base.row_values import function_values
from dfconf._caching import cached_property
from dfconf._checks import check_integer, check_number
from dfconf._formula import Data, Design, EvalEnv, Held, Missing, NewData, Subset
from dfconf._inference.sps.joint import fit_least_squares
from dfconf._numerics.rows import Rows
from dfconf._report import Axes, percent
from dfconf._results.least_squares import LeastSquaresResults, linear_premise
from dfconf._results.ranked import Function, FunctionQueries
from dfconf._spellings import half_ridge
from dfconf._typing import FloatArray, IntArray, Self
from dfconf.discrete import boundaries
from dfconf.discrete.base import BinaryModel, BinaryResults
from dfconf.ranks import RankSettings, RankTest
from dfconf.ranks.groups import Signs
from dfconf.ranks.norms import ShiftedNorm


class LSSVCResults(LeastSquaresResults, FunctionQueries, BinaryResults):
    """A linear classifier with the bounds of SPS. They are exact only for symmetric residuals.

    `predict` and `band` are for the decision function, which is positive for ``classes[1]``.
    ``LSSVC.fit`` and `load` make these results.

    References
    ----------
    Suykens and Vandewalle (1999) define the classifier.

    Examples
    --------
    >>> import dfconf as dc
    >>> results = dc.ls_svc("y ~ x", {"x": range(8), "y": list("aaababbb")}).fit(rng=0)
    >>> results.classes, results.guarantee.kind
    (('a', 'b'), 'approximate')
    """

    saved_kind = "kernel/ls_svc"

    _assumption = linear_premise(
        "independent and symmetric about zero, which binary labels rarely are", holds=False
    )

    def predict_class(self, new: NewData | None = None) -> pd.Series:
        """The predicted label of each row.

        Parameters
        ----------
        new : DataFrame or dict, optional
            By default the rows of the fit.

        Returns
        -------
        Series
        """
        negative, positive = self.classes
        return np.sign(self.predict(new)).map({-1: negative, 0: negative, 1: positive})

    def rank_function(self, f: Function) -> int | IntArray:
        """The rank of a decision function that was fixed without looking at these labels.

        Parameters
        ----------
        f : array or callable
            Its values at the rows of the fit, or a function of their DataFrame that returns them.

        Returns
        -------
        int or array
            From 1 to m; one for each row if ``f`` holds several functions.
        """
        values, single = function_values("f", f, self._design)
        inverse, exog = self._fit.joint.inverse_root, self._design.exog
        theta = np.linalg.lstsq(exog @ inverse, values.T, rcond=None)[0].T @ inverse.T
        shifts = theta * self._design.penalty(1 / (2 * self._options)) @ inverse
        rows = np.hstack([2 * self._design.endog - 1 - values, shifts])
        ranks = self._function_test.rank(rows, self._settings.workers)
        return int(ranks[0]) if single else ranks

    def _title(self) -> str:
        return "Least-Squares Support Vector Classifier Results"

    def _facts(self) -> dict[str, object]:
        return {"Positive class": self.classes[1], "lam": f"{self._options:g}"}

    def _notes(self) -> list[str]:
        return [
            "The SPS results would be exact if the residuals were symmetric. With two balanced "
            "Gaussian classes they come close, but in general they are approximate. "
            "dfconf.classification is exact for any binary labels.",
            "Tuning the penalty on the labels voids even that. The intervals of single "
            "coefficients ignore the penalty.",
        ]

    def plot_boundaries(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        count: int = 60,
        at: Held = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The decision boundaries of sampled members of the set, over two predictors.

        Parameters
        ----------
        x, y : str, optional
            The predictors on the axes; needed if there are more than two.
        count : int
            The most members to draw.
        at : dict, optional
            The values at which other columns are held.
        alpha : float, optional
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        count, sums = check_integer("count", count, 1, 1000), self._fit.joint
        steps = self._settings.draws.normals(0, 20 * count, len(self._names)) @ sums.inverse_root.T
        thetas = self._estimate + 1.5 * np.sqrt(sums.residual_square / self.nobs) * steps
        members, level = thetas[self.contains(thetas, alpha)][:count], self._level(alpha)
        label = (
            f"samples from the {percent(level.confidence)} set ({self._premise.kind}; not a band)"
        )
        return boundaries.plot(self._design, self._estimate, members, label, (x, y), at, ax)

    @cached_property
    def _function_test(self) -> RankTest:
        group = Signs(self._settings.draws, self.m, self.nobs)
        return self._test_of(ShiftedNorm(group, self._design.exog @ self._fit.joint.inverse_root))


class LSSVC(BinaryModel[LSSVCResults]):
    """The classifier of `ls_svc` on arrays. No intercept is added: include a column of ones.

    Parameters
    ----------
    endog : array of n
        Two labels.
    exog : array of n × d
    **options
        As in `ls_svc`.

    References
    ----------
    Suykens and Vandewalle (1999) define the classifier.

    Examples
    --------
    >>> import dfconf as dc
    >>> results = dc.LSSVC(list("aaababbb"), [[1, x] for x in range(8)]).fit(rng=0)
    >>> "".join(results.predict_class())
    'aaaabbbb'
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
        ridge: float | None = None,
        lam: float = 1.0,
        positive: Hashable = None,
    ) -> LSSVC:
        """The least-squares classifier, ``½‖slopes‖² + lam ‖1 - y Xθ‖²`` with labels y = ±1.

        For a curved boundary put `kernel_basis` in the formula. The bounds are those of `sps`, and
        are approximate, because the residuals of labels are rarely symmetric.

        Parameters
        ----------
        formula, data, subset, missing, eval_env
            As in `sps`.
        ridge : float, optional
            In place of ``lam``: ``1 / (2 lam)``, as in `sps`.
        lam : float
            The weight of the loss.
        positive : optional
            The label coded as +1, as in `classification`.

        Returns
        -------
        LSSVC
            Its ``fit`` gives `LSSVCResults`.

        References
        ----------
        Suykens and Vandewalle (1999) define the classifier.

        Csáji et al. (2015) give the sign-perturbed sums behind its region.

        Examples
        --------
        >>> import dfconf as dc
        >>> data = {"x": range(8), "y": list("aaababbb")}
        >>> dc.ls_svc("y ~ x", data).fit(rng=0).predict_class({"x": [0, 7]}).tolist()
        ['a', 'b']
        """
        return cls._from_call(locals())

    @classmethod
    def _checked(cls, design: Design, **given: Any) -> float:
        if given["ridge"] is None:
            return check_number("lam", given["lam"], 0, strict=True)
        return 0.25 / check_number(
            "ridge", half_ridge(given["ridge"], given["lam"], 1.0), 0, strict=True
        )

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with labels ±1 whose mean is the decision function, within ±1.

        Parameters
        ----------
        truth : array of d
        noise : array of n
            Only its length is used.
        rng : Generator

        Returns
        -------
        LSSVC
        """
        return self._with_response(1.0 * (rng.uniform(-1, 1, len(noise)) < self.exog @ truth))

    def _fit(self, settings: RankSettings) -> LSSVCResults:
        design = self.design
        fit = fit_least_squares(
            Rows(design.exog, 2 * design.endog - 1),
            design.names,
            Signs(settings.draws, settings.m, design.nobs),
            penalty=design.penalty(1 / (2 * self.options)),
            workers=settings.workers,
        )
        return LSSVCResults(self, settings, fit)


ls_svc = LSSVC.from_formula
