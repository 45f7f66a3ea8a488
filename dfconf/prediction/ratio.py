"""A likelihood ratio estimated from unlabelled new rows, by telling them from the old ones."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dfconf._base.schemas import DESIGN
from dfconf._checks import listing
from dfconf._formula import Data, Design, EvalEnv, Missing, NewData, Subset, as_frame
from dfconf._formula.data.columns import subset_rows
from dfconf._formula.encoder import column_names, column_of
from dfconf._formula.language.syntax import names_in, parse
from dfconf._guarantee import Guarantee
from dfconf._report import Summary, Table, facts_table, number
from dfconf._storage import Context
from dfconf._typing import FloatArray, RngLike, State
from dfconf.exceptions import InputError
from dfconf.prediction.classes.options import SAVED_CLASS_OPTIONS, ClassOptions, logistic_penalty
from dfconf.prediction.estimators.designs import check_flag, design_of_formula
from dfconf.prediction.estimators.probabilities import Probabilities
from dfconf.prediction.estimators.raw import (
    Inputs,
    inputs_of,
    like,
    numbers_of,
)
from dfconf.prediction.estimators.recipes import from_state
from dfconf.prediction.estimators.wrappers import Classifier
from dfconf.prediction.shift import effective_size
from dfconf.ranks import Draws

_IS_NEW = "is_a_new_row_"
_FOLDS = 5


class LikelihoodRatio:
    """An estimate of the new density of x over the old, from `estimate_likelihood_ratio`.

    Call it on a DataFrame, or pass it as ``likelihood_ratio=``. It is saved with such a fit.

    References
    ----------
    Tibshirani et al. (2019): weighted ranks under covariate shift.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> old, new = np.random.default_rng(0).normal([[0], [1]], size=(2, 500))
    >>> ratio = dc.estimate_likelihood_ratio("~ x", {"x": old}, {"x": new})
    >>> data = {"x": old, "y": old + np.sin(np.arange(500.0) ** 2)}
    >>> dc.conformal("y ~ x", data, method="split", likelihood_ratio=ratio).fit().guarantee.kind
    'approximate'
    """

    def __init__(self, design: Design, options: ClassOptions, seed: int) -> None:
        design = options.restored(design)
        self._design, self._options, self._seed = design, options, seed
        self._counts = np.bincount(design.endog.astype(int))
        shuffled = Draws(seed).permutations(1, 2, design.nobs)[0]
        folds = np.empty(design.nobs, dtype=np.int64)
        folds[shuffled[np.argsort(design.endog[shuffled], kind="stable")]] = (
            np.arange(design.nobs) % _FOLDS
        )
        parts = [folds >= 0] if options.estimator is None else [folds != k for k in range(_FOLDS)]
        self._classifiers = [
            Probabilities.fit(design, np.flatnonzero(part), options.estimator, options.ridge, seed)
            for part in parts
        ]
        # A flexible classifier remembers which sample a row was in. So a row that occurs once is
        # judged by the fit that did not see it.
        keys = _keys(inputs_of(design))
        alone = ~keys.duplicated(keep=False)
        self._keys, self._folds = keys[alone], np.append(folds[alone], -1)

    @property
    def guarantee(self) -> Guarantee:
        """Always approximate."""
        assumes = "the classifier's odds of being a new row are right"
        return Guarantee("approximate", None, assumes, scope="an estimated likelihood ratio")

    def __call__(self, rows: NewData) -> pd.Series:
        """The ratio at each row.

        Parameters
        ----------
        rows : DataFrame or dict

        Returns
        -------
        Series
            NaN where a predictor that the formula encodes is missing.
        """
        read = self._design.encode(rows)
        series = read.series(self._ratios(read.exog))
        series.attrs["guarantee"] = str(self.guarantee)
        return series

    def summary(self) -> Summary:
        """How far the two samples differ, and how much of the old one is left in effect.

        Returns
        -------
        Summary
        """
        from scipy.stats import rankdata

        ratios, new = self._ratios(inputs_of(self._design)), self._design.endog == 1
        area = (rankdata(ratios)[new].mean() - (new.sum() + 1) / 2) / (~new).sum()
        left = {
            "Old rows": self._counts[0],
            "New rows": self._counts[1],
            "Rows dropped": self._design.dropped,
        }
        right = {
            "Model": self._options.model_name,
            "Effective old rows": number(effective_size(ratios[~new])),
            "Area under ROC": number(area, 3),
        }
        rows = [
            [name, *map(number, np.quantile(ratios[part], [0, 0.5, 0.9, 1]))]
            for name, part in (("Old rows", ~new), ("New rows", new))
        ]
        notes = [
            f"This is {self.guarantee}",
            "An area near 0.5 means that no shift was found. Near 1 the samples hardly overlap, "
            "and many intervals will be the whole line.",
        ]
        tables = [
            facts_table(left, right),
            Table(rows, ["Ratio", "least", "median", "90%", "greatest"]),
        ]
        return Summary("Estimated Likelihood Ratio", tables, notes)

    def to_state(self) -> State:
        """What a saved fit holds of it.

        Returns
        -------
        dict
        """
        options = SAVED_CLASS_OPTIONS.write(self._options)
        return {"design": DESIGN.write(self._design), "options": options, "seed": self._seed}

    @classmethod
    def from_state(cls, state: State, namespace: Mapping[str, Any]) -> LikelihoodRatio:
        """What `dfconf.load` calls. A classifier that is code is looked up as ``ratio_estimator``.

        Returns
        -------
        LikelihoodRatio
        """
        saved = state["options"]
        if "code" in (saved["estimator"] or {}):
            found = from_state(saved["estimator"], "ratio_estimator", namespace)
            options = SAVED_CLASS_OPTIONS.read(saved, Context({"estimator": found}))
        else:
            options = SAVED_CLASS_OPTIONS.read(saved, Context(namespace))
        return cls(DESIGN.read(state["design"], Context(namespace)), options, state["seed"])

    def _ratios(self, exog: Inputs) -> FloatArray:
        shares = np.array([classifier(exog, 2) for classifier in self._classifiers])
        share = shares.mean(axis=0)
        if len(shares) > 1:
            folds = self._folds[self._keys.get_indexer(_keys(exog))]
            share[folds >= 0] = shares[folds[folds >= 0], folds >= 0]
        # So many rows cannot show that a probability is smaller still.
        old, new = np.maximum(share, 0.1 / self._counts.sum()).T
        return new / old * self._counts[0] / self._counts[1]

    def __repr__(self) -> str:
        old, new = self._counts
        return f"<LikelihoodRatio from {old} old and {new} new rows, approximate; see .summary()>"


def _keys(exog: Inputs) -> pd.Index:
    """Single precision hides the rounding of a computed column."""
    with np.errstate(over="ignore"):
        numbers = pd.DataFrame(numbers_of(exog).astype(np.float32))
    return pd.Index(pd.util.hash_pandas_object(numbers, index=False))


def estimate_likelihood_ratio(
    formula: str,
    data: Data,
    new: Data,
    *,
    estimator: Classifier | None = None,
    encode: bool = True,
    ridge: float | None = None,
    rng: RngLike = 0,
    subset: Subset = None,
    missing: Missing = "drop",
    eval_env: EvalEnv = None,
) -> LikelihoodRatio:
    """Estimate the shift of the predictors' distribution, for ``conformal(likelihood_ratio=)``.

    A classifier learns to tell the rows of ``new`` from those of ``data``, and its odds give the
    ratio. No response is used. Intervals that rest on it are labelled approximate.

    Parameters
    ----------
    formula : str
        The columns that may have shifted, as in ``"~ x1 + x2"``. A response is ignored. The
        built-in model finds a change of mean; add ``I(x**2)`` for a change of spread.
    data, new : DataFrame
        The rows of the fit, and rows like those that you will predict.
    estimator : object with ``fit(X, y)`` and ``predict_proba(X)``, optional
        In place of logistic regression. It is fitted five times, each without a fifth of the rows.
    encode, ridge
        As in `conformal_classes`.
    rng : int or Generator
    subset, missing, eval_env
        As in `dfconf.sps`. ``subset`` chooses rows of ``data``.

    Returns
    -------
    LikelihoodRatio

    References
    ----------
    Tibshirani et al. (2019): weighted ranks under covariate shift.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> old, new = np.random.default_rng(0).normal([[0], [1]], size=(2, 2000))
    >>> ratio = dc.estimate_likelihood_ratio("~ x", {"x": old}, {"x": new})
    >>> ratio({"x": [0.5]}).round(1).tolist()
    [1.0]
    """
    old, new = as_frame(data), as_frame(new, "new")
    chosen = subset_rows(subset, old.index)
    old = old if chosen is None else old.iloc[chosen]
    if isinstance(formula, str) and formula.lstrip().startswith("~"):
        formula = f"{_IS_NEW} {formula}"
    parsed = parse(formula, list(old.columns))
    read = dict.fromkeys(
        name for code in parsed.factors for name in names_in(code, column_names(old))[0]
    )
    if not (names := [name for name in read if name in column_names(old)]):
        raise InputError(f"The right of the formula names no column of the data: {listing(read)}.")
    if absent := [name for name in names if name not in column_names(new)]:
        raise InputError(f"The new data lacks the column(s) {listing(absent)}.")
    pooled = pd.DataFrame(
        {name: _stacked(column_of(old, name), column_of(new, name)) for name in names}
    )
    pooled[_IS_NEW] = np.arange(len(pooled)) >= len(old)
    terms = " + ".join(":".join(term) for term in parsed.terms if term)
    design = design_of_formula(
        pooled, not check_flag("encode", encode), True,
        formula=f"{_IS_NEW} ~ {terms}", missing=missing, eval_env=eval_env, extras={},
    )  # fmt: skip
    counts = int((design.positions < len(old)).sum()), int((design.positions >= len(old)).sum())
    if min(counts) < _FOLDS:
        raise InputError(
            f"data and new each need at least {_FOLDS} complete rows; they have {counts[0]} and "
            f"{counts[1]}."
        )
    penalty = logistic_penalty(ridge, estimator)
    options = ClassOptions(estimator=estimator, score="lac", encode=encode, ridge=penalty).checked()
    return LikelihoodRatio(design, options.for_design(design), Draws.from_rng(rng).seed)


def _stacked(old: pd.Series, new: pd.Series) -> pd.Series:
    new = like(new, old)
    return pd.concat(
        [old.astype(new.dtype) if old.dtype == "category" else old, new], ignore_index=True
    )
