"""What a fit learnt from the x of its scored rows. The new row had no such say.

The proofs need the rows and the new row to be treated alike, so anything found here voids them.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dfconf._formula import Design
from dfconf._numerics.least_squares import whitener_of
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.prediction.guarantee import learnt_terms
from dfconf.prediction.intervals.options import ConformalOptions

_CHECKED_ROWS = 2000


def learnt_from_rows(design: Design, options: ConformalOptions) -> list[str]:
    """The knots, centres, moments and bandwidths that can move the intervals."""
    memory = design.encoder.memory if design.encoder else {}
    learnt = learnt_terms(design)
    moments = [code for code in learnt if "mean" in memory[code]]
    linear = options.model_name in ("least squares", "quantile regression")
    if moments and linear and options.scale_estimator is None and _span_ignores(design, moments):
        learnt = [code for code in learnt if code not in moments]
    # The other methods settle a bandwidth on each fit's own training rows.
    if options.closed_form and getattr(options.kernel, "sigma", 1.0) is None:
        learnt.append("the kernel's bandwidth")
    return learnt


def _span_ignores(design: Design, moments: list[str]) -> bool:
    """Whether other means and scales give the same linear model, as in ``center(x) * z``."""
    if design.intercept is None or design.encoder is None or design.frame is None:
        return False
    memory = dict(design.encoder.memory)
    for j, code in enumerate(moments):
        count, mean, squares = (memory[code][key] for key in ("count", "mean", "squares"))
        shift = np.sqrt(squares / count) * (1 + 1 / (j + 2))
        memory[code] = {"count": count, "mean": mean + shift, "squares": squares / (j + 50) ** 2}
    moved = replace(
        design, encoder=replace(design.encoder, memory=memory, _trained={}, _dependent={})
    )
    rows = slice(None, None, design.nobs // max(_CHECKED_ROWS, 20 * len(design.names)) + 1)
    try:
        other = moved.encode(design.frame.iloc[rows], response=True)
    except InputError:
        return False
    if other.endog is None or not other.complete.all():
        return False
    response = np.column_stack([np.ones(len(other.endog)), design.endog[rows]])
    return _spans(design.exog[rows], other.exog) and _spans(response, other.endog[:, None])


def _spans(columns: FloatArray, others: FloatArray) -> bool:
    basis = columns @ whitener_of(columns)[0]
    outside = np.linalg.norm(others - basis @ (basis.T @ others), axis=0)
    # As many directions as rows would span anything.
    return basis.shape[1] < len(basis) and bool(
        (outside <= 1e-8 * np.linalg.norm(others, axis=0)).all()
    )
