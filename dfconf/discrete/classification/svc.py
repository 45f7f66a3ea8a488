"""The least-squares support vector classifier (Suykens and Vandewalle, 1999).

With labels ±1 its loss is ``lam ‖y - Xθ‖²``, so it is ridge regression and its set is that of SPS.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from dfconf import kernels
from dfconf._base.model import Model, RankModel
from dfconf._base.regions import RegionResults
from dfconf._base.row_values import Function, function_values
from dfconf._base.schemas import LEAST_SQUARES, SETTINGS
from dfconf._caching import cached_property
from dfconf._checks import check_choice, check_integer
from dfconf._formula import Data, Design, EvalEnv, Held, Missing, NewData, Subset
from dfconf._guarantee import Doubt
from dfconf._inference.bounds import Bounds
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.kinds import SPELLINGS
from dfconf._inference.regions.exact import one_or_all
from dfconf._inference.regions.least_squares import LeastSquaresRegion, linear_premise
from dfconf._inference.sps.joint import LeastSquaresFit, fit_least_squares
from dfconf._numerics.rows import Rows
from dfconf._report import Axes, Summary, Table, percent
from dfconf._runtime import serial_blas
from dfconf._storage import PLAIN
from dfconf._typing import BoolArray, FloatArray, IntArray, Self, State
from dfconf._usercode import changed_code
from dfconf.discrete.classification import boundaries
from dfconf.discrete.classification.svc_options import SAVED_OPTIONS, Features, LSSVCOptions
from dfconf.discrete.labels import classes_of, lagged_labels
from dfconf.exceptions import InputError
from dfconf.kernels.base import KernelLike
from dfconf.ranks import RankSettings, RankTest
from dfconf.ranks.groups import Signs
from dfconf.ranks.norms import ShiftedNorm

# A class with a smaller share of the rows is rare.
_RARE = 1 / 3


class LSSVCResults(RegionResults):
    """A classifier with the bounds of SPS. They are exact only for symmetric residuals.

    `predict` and `band` are for the decision function; above `threshold` it means ``classes[1]``.
    ``LSSVC.fit`` and `load` make these results.

    References
    ----------
    Suykens and Vandewalle (1999) define the classifier.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"x": range(8), "y": list("aaababbb")}
    >>> results = dc.ls_svc("y ~ x", data).fit()
    >>> results.classes, results.guarantee.kind
    (('a', 'b'), 'approximate')
    """

    saved_kind = "kernel/ls_svc"
    _saved_options = SAVED_OPTIONS
    _saved: ClassVar = {"settings": SETTINGS, "fit": LEAST_SQUARES, "chosen": PLAIN}
    _saved_checks = ("probe",)
    _options: LSSVCOptions

    _assumption = linear_premise(
        "independent and symmetric about zero, which binary labels rarely are", holds=False
    )

    def __init__(
        self,
        model: Model[LSSVCOptions],
        settings: RankSettings,
        fit: LeastSquaresFit | None = None,
        chosen: dict[str, float] | None = None,
    ) -> None:
        design = model.design
        with serial_blas:
            self._chosen = model.options.choose(design) if chosen is None else chosen
            self._features = features = Features(design, model.options, self._chosen)
            self._exog = features(design.exog)
        self._fit = fit or fit_least_squares(
            Rows(self._exog, 2 * design.endog - 1),
            features.names,
            Signs(settings.draws, settings.m, design.nobs),
            penalty=features.penalty,
            workers=settings.workers,
        )
        super().__init__(model, settings, self._fit.joint.estimate, self._fit.names)

    @property
    def threshold(self) -> float:
        """Where `predict_class` cuts the decision function.

        By default it is 0, which makes the fewest errors. If a class has under a third of the rows,
        it is where the two classes' error rates have the least sum.
        """
        return self._threshold

    @cached_property
    def _threshold(self) -> float:
        if self._options.threshold is not None:
            return self._options.threshold
        labels, fitted = self._design.endog, self._exog @ self._estimate
        if not 0 < min(labels.mean(), 1 - labels.mean()) < _RARE:
            return 0.0
        return _balanced_cut(fitted[labels == 0], fitted[labels == 1])

    @property
    def class_errors(self) -> pd.DataFrame:
        """For each class, its ``rows``, and the share of them that the fit gets wrong.

        ``error`` is on the rows of the fit. For ``loo_error`` each row is left out in turn.
        """
        labels, fitted = self._design.endog, self._exog @ self._estimate
        leverages = np.square(self._exog @ self._fit.joint.inverse_root).sum(axis=1)
        left_out = fitted - leverages * (2 * labels - 1 - fitted) / np.maximum(1 - leverages, 1e-12)
        codes = labels.astype(int)
        counts = np.bincount(codes, minlength=2)
        table = pd.DataFrame({"rows": counts}, index=pd.Index(self.classes, dtype=object))
        for name, values in (("error", fitted), ("loo_error", left_out)):
            wrong = np.bincount(codes, (values > self.threshold) != labels, minlength=2)
            table[name] = wrong / np.where(counts, counts, np.nan)
        return table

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
        return rows.series(self._features(rows.exog) @ self._estimate)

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
        exog = self._features(rows.exog)
        return rows.bounds(
            bounds.intervals(exog, level), self._claim(bounds, exog, level.confidence)
        )

    def summary(
        self, alpha: float | None = None, kind: Literal["marginal", "simultaneous"] = "marginal"
    ) -> Summary:
        """Each class's error; and without a kernel, the coefficients and the joint regions.

        ``kind="simultaneous"`` shows intervals that hold for all coefficients at once.

        Returns
        -------
        Summary
        """
        check_choice("kind", kind, ("marginal", "simultaneous"))
        level, region = self._level(alpha), self._region
        rows = [
            [str(label), str(count), f"{error:.1%}", f"{left_out:.1%}"]
            for label, count, error, left_out in self.class_errors.itertuples()
        ]
        errors = Table(rows, ["Class", "rows", "error", "leave-one-out error"])
        if self._features.kernel:
            return self._summary(level, [errors], [self._premise.assumption])
        pvalues = self.pvalues.to_numpy() if kind == "marginal" else None
        table = self._coefficient_table([kind, *region.usual_kinds], level, pvalues)
        tables = [table, errors, region.table(level, self._premise)]
        return self._summary(level, tables, region.notes(level, self._premise, kind))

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
        return np.sign(self.predict(new) - self.threshold).map(
            {-1: negative, 0: negative, 1: positive}
        )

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
        thetas = np.vstack([members, self._estimate])

        def heights(exog: FloatArray) -> FloatArray:
            return thetas @ self._features(exog).T - self.threshold

        return boundaries.plot(self._design, heights, label, (x, y), at, ax)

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
        kernel = self._features.kernel
        facts: dict[str, object] = {
            "Positive class": self.classes[1],
            "lam": f"{self._features.lam:.4g}",
            "Threshold": f"{self.threshold:.4g}",
            "Kernel": kernel and kernels.describe(kernel),
            "Inputs": "standardized" if self._options.standardize else None,
        }
        return {label: fact for label, fact in facts.items() if fact is not None}

    def _notes(self) -> list[str]:
        notes = [
            "The SPS results would be exact if the residuals were symmetric. With two balanced "
            "Gaussian classes they come close, but in general they are approximate. "
            "dfconf.classification is exact for any binary labels.",
            "The intervals of single coefficients ignore the penalty.",
        ]
        if self._chosen:
            notes[1] = (
                f"Tuned on the labels, by marginal likelihood: {', '.join(self._chosen)}. The "
                "bounds and the leave-one-out errors do not allow for that."
            )
        if self.threshold and self._options.threshold is None:
            notes.append(
                "One class is rare, so the threshold weighs both error rates equally. threshold=0 "
                "makes the fewest errors in all, but may never predict that class."
            )
        return notes

    @property
    def _probe(self) -> FloatArray:
        return self._exog[:30, -1]

    def _verify(self, saved: State) -> None:
        if self._features.kernel and not np.allclose(self._probe, saved["probe"], atol=1e-5):
            raise changed_code("kernel")

    def _find_doubts(self) -> Iterable[Doubt | None]:
        yield lagged_labels(self._design)

    def _function_ranks(self, f: Function) -> tuple[IntArray, bool]:
        values, single = function_values("f", f, self._design)
        inverse, exog = self._fit.joint.inverse_root, self._exog
        theta = np.linalg.lstsq(exog @ inverse, values.T, rcond=None)[0].T @ inverse.T
        shifts = theta * self._features.penalty @ inverse
        rows = np.hstack([2 * self._design.endog - 1 - values, shifts])
        return self._function_test.rank(rows, self._settings.workers), single

    @cached_property
    def _function_test(self) -> RankTest:
        group = Signs(self._settings.draws, self.m, self.nobs)
        basis = self._exog @ self._fit.joint.inverse_root
        return self._region.test_of(ShiftedNorm(group, basis))


class LSSVC(RankModel[LSSVCOptions, LSSVCResults]):
    """The classifier of `ls_svc` on arrays. No intercept is added: include a column of ones.

    Parameters
    ----------
    endog : array of n
        Two labels.
    exog : array of n × d
    missing, lam, kernel, threshold, standardize, positive
        As in `ls_svc`.

    References
    ----------
    Suykens and Vandewalle (1999) define the classifier.

    Examples
    --------
    >>> import dfconf as dc
    >>> results = dc.LSSVC(list("aaababbb"), [[1, x] for x in range(8)]).fit()
    >>> "".join(results.predict_class())
    'aaaabbbb'
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        lam: float | None = None,
        kernel: KernelLike | None = None,
        threshold: float | None = None,
        standardize: bool | None = None,
        positive: Hashable = None,
    ) -> None:
        self.design = Design.from_arrays(
            endog, exog, missing=missing, response="classes", positive=positive
        )
        self.options = LSSVCOptions.of(self.design, lam, kernel, threshold, standardize)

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
        threshold: float | None = None,
        standardize: bool | None = None,
        positive: Hashable = None,
    ) -> LSSVC:
        """The least-squares classifier, ``½‖slopes‖² + lam ‖1 - y Xθ‖²`` with labels y = ±1.

        The bounds are those of `sps`, and are approximate, because the residuals of labels are
        rarely symmetric.

        Parameters
        ----------
        formula, data, subset, missing, eval_env
            As in `sps`.
        lam : float, optional
            The weight of the loss. It matches ``ridge = 1 / (2 lam)`` in `sps`. By default it is
            tuned if there is a kernel, and is otherwise 1.
        kernel : kernel or callable, optional
            For a curved boundary, such as ``dfconf.kernels.Gaussian()``, whose bandwidth is then
            tuned. X becomes a constant and up to 100 principal components of the kernel.
        threshold : float, optional
            Where ``predict_class`` cuts the decision function; see `LSSVCResults.threshold`.
        standardize : bool, optional
            Whether the kernel, or else the penalty, sees each column with variance 1. By default it
            does, unless you fix the kernel's parameters or, without a kernel, ``lam``.
        positive : optional
            The label coded as +1; by default as in `classification`, or else the later in sort
            order. The predicted classes do not depend on it.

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
        >>> dc.ls_svc("y ~ x", data).fit().predict_class({"x": [0, 7]}).tolist()
        ['a', 'b']
        """
        design = Design.from_formula(
            formula,
            data,
            subset=subset,
            missing=missing,
            eval_env=eval_env,
            response="classes",
            positive=positive,
        )
        return cls.of(design, LSSVCOptions.of(design, lam, kernel, threshold, standardize))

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
        if self.options.kernel:
            raise InputError("With a kernel the coefficients differ by fit, so none is the truth.")
        return self._with_response(1.0 * (rng.uniform(-1, 1, len(noise)) < self.exog @ truth))

    def _fit(self, settings: RankSettings) -> LSSVCResults:
        return LSSVCResults(self, settings)


ls_svc = LSSVC.from_formula


def _balanced_cut(low: FloatArray, high: FloatArray) -> float:
    """Between the two means, the cut with the least sum of error rates, each of them smoothed."""
    cuts, errors = np.linspace(low.mean(), high.mean(), 101), np.zeros(101)
    for side, values in ((1, low), (-1, high)):
        width = (values.std() + 0.1 * np.ptp(cuts)) * len(values) ** -0.2 + 1e-12
        errors += [ndtr(side * (values - cut) / width).mean() for cut in cuts]
    return float(cuts[errors <= errors.min() + 1e-9].mean())
