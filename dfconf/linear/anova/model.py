"""Least squares for designed experiments, under exchangeable errors."""

from __future__ import annotations

from dataclasses import replace

from numpy.typing import ArrayLike

from dfconf._checks import check_size
from dfconf._formula import Data, Design, EvalEnv, Missing, PerRow, Subset
from dfconf._formula.absorbed import Absorbed
from dfconf._formula.data.columns import is_dask
from dfconf._inference.terms import factors_of
from dfconf.exceptions import InputError
from dfconf.linear.anova.results import AnovaResults
from dfconf.linear.fits import fit_marginally
from dfconf.linear.model import LinearModel, read_arrays, read_formula
from dfconf.linear.options import LinearOptions
from dfconf.ranks import RankSettings

_MOST_ROWS, _MOST_COLUMNS = 100_000, 80


def _options(groups: PerRow | None) -> LinearOptions:
    """The rows of an experiment are sorted by its layout, which says nothing of dependence."""
    return LinearOptions(noise="exchangeable" if groups is None else "symmetric", unordered=True)


def _checked(design: Design, options: LinearOptions) -> LinearOptions:
    """With any column free to be dropped, as an empty cell or a confounded term needs."""
    check_size("The number of rows", design.nobs, _MOST_ROWS, "Use dfconf.ols and its anova().")
    remedy = "Pass a factor with many levels as groups=, or use dfconf.ols and its anova()."
    check_size("The number of columns", len(design.names), _MOST_COLUMNS, remedy)
    if len(design.names) == 1 and design.intercept is not None:
        raise InputError("anova needs a term to test, as in y ~ group.")
    factors = factors_of(design)
    terms = sorted(design.terms, key=lambda term: len(factors.get(term, ())))
    droppable = tuple(j for term in terms for j in range(*design.terms[term]))
    return replace(options, absorbed=Absorbed(droppable=droppable))


class Anova(LinearModel[AnovaResults]):
    """The model of `anova` on arrays. No intercept is added, and each column is a term.

    References
    ----------
    Pitman (1937); Janssen (1997); Guan (2024).

    Examples
    --------
    >>> import dfconf as dc
    >>> exog = [[1, 0]] * 5 + [[1, 1]] * 5
    >>> results = dc.Anova([3, 1, 4, 1, 5, 9, 12, 6, 15, 13], exog).fit()
    >>> bool(results.anova().pvalue.iloc[0] < 0.02)
    True
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        weights: PerRow | None = None,
        groups: PerRow | None = None,
    ) -> None:
        extras = {"weights": weights, "groups": groups}
        self.design, options = read_arrays(endog, exog, missing, extras, _options(groups))
        self.options = _checked(self.design, options)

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
    ) -> Anova:
        """Analysis of variance and covariance, with permutation tests in place of F tests.

        They need the errors to be exchangeable, with any one distribution, skewed or not. Under
        unequal variances they are approximate.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ block + a * b + baseline"``. Write ``C(dose)`` for a factor whose levels
            are numbers. Cells may be empty, and terms confounded.
        data, subset, missing, eval_env, weights
            As in `ols`.
        groups : str or array, optional
            The whole plots of a split plot, or the subjects of repeated measures.

        Returns
        -------
        Anova
            Its ``fit`` gives `AnovaResults`.

        References
        ----------
        Pitman (1937); Janssen (1997); Brunner, Dette and Munk (1997); Guan (2024).

        Examples
        --------
        >>> import dfconf as dc
        >>> y = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 15, 18, 19, 17, 12]
        >>> results = dc.anova("y ~ g", {"y": y, "g": sorted("abc" * 5)}).fit()
        >>> bool(results.anova().pvalue["g"] < 0.01)
        True
        >>> results.pairwise("g", control="a").estimate.round(1).tolist()
        [2.2, 13.4]
        """
        if is_dask(data):
            raise InputError("anova moves rows between partitions: use a pandas frame.")
        if Absorbed.split(formula)[1].terms:
            raise InputError(
                "anova absorbs no effects. Write blocks as a term, as in y ~ C(block) + x, and "
                'subjects or whole plots as groups="subject".'
            )
        extras = {"weights": weights, "groups": groups}
        read = read_formula(formula, data, subset, missing, eval_env, extras, _options(groups))
        return cls.of(read.design, _checked(read.design, read.options))

    def _fit(self, settings: RankSettings) -> AnovaResults:
        fit = fit_marginally(self.panel, self.rows, self.options, settings)
        return AnovaResults(self, settings, fit)


anova = Anova.from_formula
