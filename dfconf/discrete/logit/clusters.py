"""The scores of a conditional logit, for half-samples of groups of strata."""

from __future__ import annotations

import numpy as np

from dfconf._formula import Design
from dfconf._numerics.rows import Rows
from dfconf._typing import FloatArray
from dfconf.discrete.halves import working_rows
from dfconf.discrete.likelihood.binomial import Stratified
from dfconf.discrete.likelihood.patterns import Patterns
from dfconf.discrete.logit.data import trials_of
from dfconf.discrete.reading import fitted_columns, groups_of, offset_of, strata_of


def scores_of_strata(design: Design, likelihood: Stratified, theta: FloatArray) -> Rows:
    """For each stratum, rows whose least squares has its conditional score and information."""
    exog, counts = design.exog[:, fitted_columns(design)], (trials_of(design), design.endog)
    # A stratum's rows share a group, so as a last column it changes neither their order nor number.
    tagged = np.column_stack([exog, np.asarray(groups_of(design))])
    rows = Patterns.of(tagged, *counts, strata_of(design), offset_of(design)).informative()
    groups = np.repeat(rows.exog[rows.starts, -1].astype(np.int64), len(theta))
    _, scores, informations = likelihood.by_stratum(likelihood.root @ theta)
    values, vectors = np.linalg.eigh(informations)
    axes = vectors.transpose(0, 2, 1).reshape(-1, len(theta))
    along = np.einsum("si,sij->sj", scores, vectors).ravel()
    used = values.ravel() > 1e-12 * values.max()
    return working_rows(axes @ likelihood.root, along, values.ravel(), groups, used)
