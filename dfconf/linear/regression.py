"""Linear regression with intervals from balanced blocks: by least squares, or robustly."""

from __future__ import annotations

from typing import Literal

from numpy.typing import ArrayLike

from dfconf._formula import Data, EvalEnv, Missing, PerRow, Subset
from dfconf._typing import RngLike
from dfconf.linear.model import SPS
from dfconf.linear.ols_results import OLSResults


class OLS(SPS):
    """The model of `ols` on arrays. No intercept is added.

    References
    ----------
    Hartigan (1969), Ibragimov and Müller (2010) and Canay et al. (2017): inference from blocks.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.linspace(1, 5, 40)
    >>> dc.OLS(2 * x + np.sin(x**5), x).fit().conf_int().round(1).to_numpy()
    array([[2. , 2.1]])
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
        weights: PerRow | None = None,
        groups: PerRow | None = None,
        block_size: int | None = None,
        ridge: float = 0.0,
        noise: Literal["auto", "symmetric", "exchangeable"] = "auto",
        intervals: Literal["auto", "focused", "halves", "blocks"] = "auto",
    ) -> OLS:
        """Least squares, with intervals that hold at any sample size and are as narrow as HC3's.

        They need the noise to be independent and symmetric, with any variances and any tails.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ x + C(g)"``. Terms after ``|`` are absorbed fixed effects, as in
            ``"y ~ x | firm + year"`` or ``"y ~ x | firm + state^year"``.
        data, subset, missing, eval_env, weights, block_size
            As in `sps`.
        groups : str or array, optional
            Clusters, within which the noise may be dependent. With fixed effects the default is
            the levels of the first, or of the largest if the first has few.
        ridge, noise
            As in `sps`. With a penalty or with permutations, the results are those of `sps`.
        intervals : {"auto", "blocks", "halves"}
            By default each coefficient gets whichever the regressors predict to be narrower.

        Returns
        -------
        OLS
            Its ``fit`` gives `OLSResults`.

        References
        ----------
        Hartigan (1969); Ibragimov and Müller (2010); Canay, Romano and Shaikh (2017).

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> x = np.linspace(0, 5, 60)
        >>> results = dc.ols("y ~ x", {"x": x, "y": 1 + 2 * x + np.sin(x**5)}).fit()
        >>> results.guarantee.kind, results.test("x = 2").pvalue > 0.05
        ('guaranteed', True)
        """
        return cls._from_call(locals())

    @property
    def _one_at_a_time(self) -> bool:
        return not self.options.ridge

    def fit(
        self,
        *,
        alpha: float | None = None,
        m: int | None = None,
        q: int | None = None,
        rng: RngLike = 0,
        workers: int | None = None,
        signs: ArrayLike | None = None,
    ) -> OLSResults:
        """Estimate, and choose the blocks.

        Parameters
        ----------
        alpha : float, default 0.05
            The error probability, for which the blocks are chosen. Other levels work too.
        m, q, signs
            As in `SPS.fit`. Levels are multiples of 1/m.
        rng : int or Generator
            The seed of the sign patterns. The default gives the same table each time.
        workers : int, optional
            Threads; by default all processors. The results do not depend on it.

        Returns
        -------
        OLSResults
        """
        return super().fit(alpha=alpha, m=m, q=q, rng=rng, workers=workers, signs=signs)  # type: ignore[return-value]


class RLM(OLS):
    """The model of `rlm` on arrays. No intercept is added.

    References
    ----------
    Huber (1964) and Koenker and Bassett (1978): the two losses.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.linspace(1, 5, 40)
    >>> y = 2 * x + np.sin(x**2) / 5 + 100 * (x == 5)
    >>> dc.RLM(y, x).fit().params.round(1).tolist()
    [2.0]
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
        loss: Literal["huber", "lad"] = "huber",
        weights: PerRow | None = None,
        groups: PerRow | None = None,
        block_size: int | None = None,
    ) -> RLM:
        """Robust regression with the guarantee of `ols`. Under heavy tails it is far narrower.

        Parameters
        ----------
        formula, data, subset, missing, eval_env, weights, groups, block_size
            As in `ols`. The data must be in memory.
        loss : {"huber", "lad"}
            Huber's, with a corner at 1.345 robust standard deviations; or absolute deviations,
            which is median regression.

        Returns
        -------
        RLM
            Its ``fit`` gives `OLSResults`.

        References
        ----------
        Huber (1964); Koenker and Bassett (1978); and those of `ols`.

        Examples
        --------
        >>> import numpy as np
        >>> import dfconf as dc
        >>> x = np.linspace(0, 5, 100)
        >>> results = dc.rlm("y ~ x", {"x": x, "y": 2 * x + 0.3 * np.tan(x**5)}).fit()
        >>> results.conf_int().loc["x"].round().tolist()
        [2.0, 2.0]
        """
        return cls._from_call(locals())


ols = OLS.from_formula
rlm = RLM.from_formula
