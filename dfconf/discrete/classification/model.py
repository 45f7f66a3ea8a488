"""The classification model."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
from numpy.typing import ArrayLike

from dfconf._base.model import RankModel, warn_of_doubts
from dfconf._checks import check_integer
from dfconf._formula import Data, Design, EvalEnv, Missing, Subset, Theta
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray, RngLike, Self
from dfconf.discrete.classification.options import ClassificationOptions, FamilyLike, StatisticLike
from dfconf.discrete.classification.results import ClassificationResults
from dfconf.discrete.resampling.samples import check_labels
from dfconf.exceptions import InputError
from dfconf.kernels.base import KernelLike
from dfconf.ranks import RankSettings


class Classification(RankModel[ClassificationOptions, ClassificationResults]):
    """The model of `classification` on arrays. No intercept is added.

    Parameters
    ----------
    endog : array of n
        Two labels.
    exog : array of n × d
    missing, family, start, statistic, kernel, k, positive, standardize
        As in `classification`.

    References
    ----------
    Csáji and Tamás (2019) give the exact region, by resampling the labels.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.linspace(-3, 3, 60)
    >>> results = dc.Classification(x + 1.5 * np.sin(x**3 * 9) > 0, x).fit(rng=0)
    >>> results.contains([1.5]), results.contains([0.0])
    (True, False)
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        family: FamilyLike = "logit",
        start: Theta | None = None,
        statistic: StatisticLike | None = None,
        kernel: KernelLike | None = None,
        k: int | None = None,
        positive: Hashable = None,
        standardize: bool | None = None,
    ) -> None:
        self.design = Design.from_arrays(
            endog, exog, missing=missing, response="binary", positive=positive
        )
        self.options = ClassificationOptions.of(
            self.design, family, start, statistic, kernel, k, standardize
        )

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        family: FamilyLike = "logit",
        start: Theta | None = None,
        statistic: StatisticLike | None = None,
        kernel: KernelLike | None = None,
        k: int | None = None,
        positive: Hashable = None,
        standardize: bool | None = None,
    ) -> Classification:
        """A model for P(Y = 1 | x), with a confidence set that is exact at any sample size.

        For an interval or a p-value for one coefficient of a logit, use `logit`.

        Parameters
        ----------
        formula, data, subset, missing, eval_env
            As in `sps`.
        family : {"logit", "probit"} or callable
            ``family(exog, theta)`` returns P(Y = 1) for each row of the design matrix.
        start : sequence or dict
            For your own family: a first guess at its parameters. A dict also names them.
        statistic : {"score", "discrepancy", "neighbors", "embedding"} or callable
            The default is "score" for logit and probit, and "discrepancy" otherwise.
            ``statistic(exog, labels, p)`` gets m rows of 0/1 labels and returns m numbers, large
            for a poor fit. It must treat the rows of labels alike.
        kernel : kernel or callable, optional
            For "discrepancy" and "embedding"; by default the Gaussian.
        k : int, optional
            For "neighbors"; by default √n.
        positive : optional
            The label that is Y = 1; needed unless the labels say so, as 0/1 and no/yes do.
        standardize : bool, optional
            Whether the kernel or the neighbours see each column with mean 0 and variance 1. By
            default they do, unless you give a kernel whose parameters are fixed.

        Returns
        -------
        Classification
            Its ``fit`` gives `ClassificationResults`.

        References
        ----------
        Csáji and Tamás (2019) give the exact region, by resampling the labels.

        Firth (1993) gives the penalised estimate for separated data.

        Examples
        --------
        >>> import dfconf as dc
        >>> data = {"dose": range(10), "cured": [0, 0, 0, 1, 0, 1, 0, 1, 1, 1]}
        >>> results = dc.classification("cured ~ dose", data).fit(rng=0)
        >>> results.contains({"Intercept": 5, "dose": -1})
        False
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
        options = ClassificationOptions.of(design, family, start, statistic, kernel, k, standardize)
        return cls.of(design, options)

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with labels drawn from these parameters.

        Parameters
        ----------
        truth : array of d
        noise : array of n
            Not used.
        rng : Generator

        Returns
        -------
        Classification
        """
        chances = self.options.family.probabilities(self.exog, truth[None])[0]
        return self._with_response(1.0 * (rng.random(len(chances)) < chances))

    def fit(
        self,
        *,
        alpha: float | None = None,
        m: int = 1000,
        q: int | None = None,
        ranks: tuple[int, int] | None = None,
        rng: RngLike = 0,
        workers: int | None = None,
    ) -> ClassificationResults:
        """Estimate by maximum likelihood, and draw the uniforms behind the resampled labels.

        Parameters
        ----------
        alpha, m, q, rng, workers
            As in `SPS.fit`.
        ranks : (int, int), optional
            In place of ``alpha``: keep the ranks lo to hi, for a level of ``(hi - lo + 1) / m``.

        Returns
        -------
        ClassificationResults
        """
        lowest = 1
        if ranks is not None:
            if alpha is not None or q is not None:
                raise InputError("Give one of alpha, q and ranks: each of them sets the level.")
            lowest, q = _checked_range(ranks, check_integer("m", m, 2))
        return warn_of_doubts(self._fit(RankSettings.of(alpha, m, q, rng, workers), lowest))

    def _fit(self, settings: RankSettings, lowest: int = 1) -> ClassificationResults:
        if self.options.statistic == "embedding" and settings.m < 3:
            raise InputError('statistic="embedding" needs m of at least 3.')
        check_labels(settings.m, self.design.nobs)
        with serial_blas:
            return ClassificationResults(self, settings, lowest)


classification = Classification.from_formula


def _checked_range(ranks: object, m: int) -> tuple[int, int]:
    """The lowest rank kept, and the number of ranks that reject."""
    if not isinstance(ranks, tuple | list) or len(ranks) != 2:
        raise InputError(f"ranks must be a pair (lo, hi); got {ranks!r}.")
    low = check_integer("The lowest of ranks", ranks[0], 1, m)
    high = check_integer("The highest of ranks", ranks[1], low, m)
    if high - low + 1 == m:
        raise InputError(f"ranks={ranks!r} keeps all {m} ranks, so it would reject nothing.")
    return low, m - (high - low + 1)
