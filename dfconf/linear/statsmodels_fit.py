"""statsmodels' own least-squares fit of a design, with the formula's terms in patsy's form."""

from __future__ import annotations

from collections import OrderedDict
from typing import TYPE_CHECKING

import pandas as pd
import patsy

from dfconf._formula import Design
from dfconf._typing import IntArray

if TYPE_CHECKING:
    from statsmodels.regression.linear_model import RegressionModel, RegressionResultsWrapper


def statsmodels_fit(design: Design, clusters: IntArray | None) -> RegressionResultsWrapper:
    from statsmodels.regression.linear_model import OLS, WLS

    endog = pd.Series(design.endog, index=design.index, name=design.response, copy=True)
    exog = pd.DataFrame(design.exog, index=design.index, columns=list(design.names), copy=True)
    model = OLS(endog, exog) if design.weights is None else WLS(endog, exog, design.weights)
    _attach_terms(model, design)
    if clusters is None:
        return model.fit()
    return model.fit(cov_type="cluster", cov_kwds={"groups": clusters})


def _attach_terms(model: RegressionModel, design: Design) -> None:
    """Let ``anova_lm``, ``wald_test_terms`` and ``t_test_pairwise`` work on the model's results."""
    if design.encoder is None:
        return
    coding, factors, terms = (
        design.encoder.coding,
        {},
        OrderedDict[patsy.Term, list[patsy.SubtermInfo]](),
    )
    blocks, place = iter(coding.blocks), 0
    for codes in design.encoder.formula.terms:
        term = patsy.Term([patsy.LookupFactor(code) for code in codes])
        terms[term] = []
        while place < design.terms[":".join(codes) or "Intercept"][1]:
            block, width, matrices = next(blocks), 1, {}
            for code, matrix in block:
                factor = patsy.LookupFactor(code)
                if matrix is not None:
                    labels = [f"[{j}]" for j in range(matrix.shape[1])]
                    matrices[factor] = patsy.ContrastMatrix(matrix, labels)
                    width *= matrix.shape[1]
            if any(matrix is None for _, matrix in block):
                width = design.terms[":".join(codes)][1] - place
            own = [patsy.LookupFactor(code) for code, _ in block]
            terms[term].append(patsy.SubtermInfo(own, matrices, width))
            place += width
    info = patsy.DesignInfo(list(design.names))
    for term in terms:
        for factor in term.factors:
            levels = coding.levels.get(factor.name())
            factors[factor] = (
                patsy.FactorInfo(factor, "numerical", {}, num_columns=1)
                if levels is None
                else patsy.FactorInfo(factor, "categorical", {}, categories=tuple(levels))
            )
    info.factor_infos, info.term_codings = factors, terms
    spans = [slice(*design.terms[term.name()]) for term in terms]
    info.term_slices = OrderedDict(zip(terms, spans, strict=True))
    info.term_name_slices = OrderedDict(zip((t.name() for t in terms), spans, strict=True))
    # statsmodels 0.15 renamed the attribute.
    model.data.design_info = model.data.model_spec = info
    model.formula = model.data.formula = design.formula
