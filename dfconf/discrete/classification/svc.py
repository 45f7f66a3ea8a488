"""The least-squares support vector classifier (Suykens and Vandewalle, 1999).

With labels ±1 its loss is ``lam ‖y - Xθ‖²``, so it is ridge regression and its set is that of SPS.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._base.model import Model, RankModel
from dfconf._base.regions import RegionResults
from dfconf._base.row_values import Function, function_values
from dfconf._base.schemas import LEAST_SQUARES, SETTINGS
from dfconf._caching import cached_property
from dfconf._checks import check_integer, check_number
from dfconf._formula import Data, Design, EvalEnv, Held, Missing, NewData, Subset
from dfconf._guarantee import Doubt
from dfconf._inference.bounds import Bounds
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.kinds import SPELLINGS
from dfconf._inference.regions.exact import one_or_all
from dfconf._inference.regions.least_squares import LeastSquaresRegion, linear_premise
from dfconf._inference.sps.joint import LeastSquaresFit, fit_least_squares
from dfconf._numerics.rows import Rows
from dfconf._report import Axes, Summary, percent
from dfconf._storage import Part
from dfconf._typing import BoolArray, FloatArray, IntArray, Self
from dfconf.discrete.classification import boundaries
from dfconf.discrete.labels import classes_of, lagged_labels
from dfconf.ranks import RankSettings, RankTest
from dfconf.ranks.groups import Signs
from dfconf.ranks.norms import ShiftedNorm


@dataclass(frozen=True)
class LSSVCOptions:
    """The checked weight of the loss."""

    lam: float

    @classmethod
    def of(cls, lam: float) -> LSSVCOptions:
        return cls(check_number("lam", lam, 0, strict=True))

    @property
    def ridge(self) -> float:
        return 1 / (2 * self.lam)


class LSSVCResults(RegionResults):
    """A linear classifier with the bounds of SPS. They are exact only for symmetric residuals.

    `predict` and `band` are for the decision function, which is positive for ``classes[1]``.
    ``LSSVC.fit`` and `load` make these results.

    References
    ----------
    Suykens and Vandewalle (1999) define the classifier.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"x": range(8), "y": list("aaababbb")}
    >>> results = dc.ls_svc("y ~ x", data, positive="b").fit()
    >>> results.classes, results.guarantee.kind
    (('a', 'b'), 'approximate')
    """

    saved_kind = "kernel/ls_svc"
    _saved_options = Part(lambda options: options.lam, lambda lam, _: LSSVCOptions(lam))
    _saved: ClassVar = {"settings": SETTINGS, "fit": LEAST_SQUARES}
    _options: LSSVCOptions

    _assumption = linear_premise(
        "independent and symmetric about zero, which binary labels rarely are", holds=False
    )

    def __init__(
        self, model: Model[LSSVCOptions], settings: RankSettings, fit: LeastSquaresFit
    ) -> None:
        super().__init__(model, settings, fit.joint.estimate, fit.names)
        self._fit = fit

    @property
    def classes(self) -> tuple[Hashable, Hashable]:
        """The labels of the negative and the positive class."""
        return classes_of(self._design)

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
        """The decision function for new rows, or for the rows of the fit.

        Returns
        -------
        Series
        """
        rows = self._design.encode(new)
        return rows.series(rows.exog @ self._estimate)

    def band(
        self, new: NewData | None = None, alpha: float | None = None, kind: str = "simultaneous"
    ) -> pd.DataFrame:
        """Bounds on the decision function, with the columns ``lower`` and ``upper``.

        ``"simultaneous"`` holds for all rows at once, and ``"marginal"`` for each by itself. The
        other kinds of `conf_int` work too.

        Returns
        -------
        DataFrame
            With its promise in ``attrs["guarantee"]``.
        """
        rows, level, bounds = self._design.encode(new), self._level(alpha), self._bounds_of(kind)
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
        return one_or_all(*self._function_ranks(f))

    def pvalue_function(self, f: Function) -> float | FloatArray:
        """The p-value of the hypothesis that ``f`` is the true function. See `rank_function`.

        Returns
        -------
        float or array
            One for each candidate, if there are several.
        """
        ranks, single = self._function_ranks(f)
        return one_or_all(self._region.pvalues(ranks), single)

    def contains_function(self, f: Function, alpha: float | None = None) -> bool | BoolArray:
        """Whether ``f`` is in the confidence set. See `rank_function`.

        Returns
        -------
        bool or array
            One for each candidate, if there are several.
        """
        ranks, single = self._function_ranks(f)
        return one_or_all(self._region.accepts(ranks, self._level(alpha)), single)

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
    def _region(self) -> LeastSquaresRegion:
        return LeastSquaresRegion(self._fit, self._settings)

    def _bounds_of(self, kind: str | None) -> Bounds:
        if SPELLINGS.get(str(kind), kind) in ("asymptotic", "hc3"):
            self._fit.unpenalized()
        return super()._bounds_of(kind)

    @property
    def _shown_kinds(self) -> list[str]:
        return ["marginal", "simultaneous", *self._region.usual_kinds]

    @property
    def _kind_beside_tests(self) -> str:
        # With a single coefficient the simultaneous bounds are the exact region itself.
        return "simultaneous" if len(self._names) == 1 else "marginal"

    def _title(self) -> str:
        return "Least-Squares Support Vector Classifier Results"

    def _facts(self) -> dict[str, object]:
        return {"Positive class": self.classes[1], "lam": f"{self._options.lam:g}"}

    def _notes(self) -> list[str]:
        return [
            "The SPS results would be exact if the residuals were symmetric. With two balanced "
            "Gaussian classes they come close, but in general they are approximate. "
            "dfconf.classification is exact for any binary labels.",
            "Tuning the penalty on the labels voids even that. The intervals of single "
            "coefficients ignore the penalty.",
        ]

    def _find_doubts(self) -> Iterable[Doubt | None]:
        yield lagged_labels(self._design)

    def _function_ranks(self, f: Function) -> tuple[IntArray, bool]:
        values, single = function_values("f", f, self._design)
        inverse, exog = self._fit.joint.inverse_root, self._design.exog
        theta = np.linalg.lstsq(exog @ inverse, values.T, rcond=None)[0].T @ inverse.T
        shifts = theta * self._design.penalty(self._options.ridge) @ inverse
        rows = np.hstack([2 * self._design.endog - 1 - values, shifts])
        return self._function_test.rank(rows, self._settings.workers), single

    @cached_property
    def _function_test(self) -> RankTest:
        group = Signs(self._settings.draws, self.m, self.nobs)
        basis = self._design.exog @ self._fit.joint.inverse_root
        return self._region.test_of(ShiftedNorm(group, basis))


class LSSVC(RankModel[LSSVCOptions, LSSVCResults]):
    """The classifier of `ls_svc` on arrays. No intercept is added: include a column of ones.

    Parameters
    ----------
    endog : array of n
        Two labels.
    exog : array of n × d
    missing, lam, positive
        As in `ls_svc`.

    References
    ----------
    Suykens and Vandewalle (1999) define the classifier.

    Examples
    --------
    >>> import dfconf as dc
    >>> results = dc.LSSVC(list("aaababbb"), [[1, x] for x in range(8)], positive="b").fit()
    >>> "".join(results.predict_class())
    'aaaabbbb'
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        lam: float = 1.0,
        positive: Hashable = None,
    ) -> None:
        self.design = Design.from_arrays(
            endog, exog, missing=missing, response="binary", positive=positive
        )
        self.options = LSSVCOptions.of(lam)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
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
        lam : float
            The weight of the loss. It matches ``ridge = 1 / (2 lam)`` in `sps`.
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
        >>> dc.ls_svc("y ~ x", data, positive="b").fit().predict_class({"x": [0, 7]}).tolist()
        ['a', 'b']
        """
        design = Design.from_formula(
            formula,
            data,
            subset=subset,
            missing=missing,
            eval_env=eval_env,
            response="binary",
            positive=positive,
        )
        return cls.of(design, LSSVCOptions.of(lam))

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
            penalty=design.penalty(self.options.ridge),
            workers=settings.workers,
        )
        return LSSVCResults(self, settings, fit)


ls_svc = LSSVC.from_formula
