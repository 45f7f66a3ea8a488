"""Checks on the rows that calibrate a fitted model."""

import numpy as np
import pandas as pd

from dfconf._formula import Design, NewData, NewRows
from dfconf._typing import FloatArray
from dfconf.exceptions import AssumptionWarning, InputError, warn


def labelled_rows(design: Design, data: NewData | None, purpose: str) -> tuple[NewRows, FloatArray]:
    """Held-out rows, and the response of each complete one."""
    if data is None:
        raise InputError(f"{purpose} needs held-out rows, with their responses.")
    refuse_swapped(data)
    rows = design.encode(data, response=True)
    if rows.endog is None or not rows.complete.any():
        raise InputError("The held-out data has no complete row.")
    return rows, rows.endog


def refuse_swapped(data: object) -> None:
    if isinstance(data, tuple) and len(data) == 2:
        first, second = (list(getattr(part, "shape", ())) for part in data)
        if len(first) == 2 and first[1] > 1 and len(second) == 1:
            raise InputError("The response comes first: pass (y, X), not (X, y).")


def warn_if_trained_on(
    held: tuple[FloatArray, FloatArray], trained: tuple[FloatArray, FloatArray]
) -> None:
    """Each is a pair (exog, endog)."""
    new, seen = (
        pd.util.hash_pandas_object(pd.DataFrame(np.column_stack(pair)), index=False)
        for pair in (held, trained)
    )
    repeats = int(new.isin(seen).sum())
    # Discrete data repeats by chance, about as often as it does among the training rows.
    chance = seen.duplicated(keep=False).sum() / max(len(seen), 1)
    if repeats >= 5 and repeats / len(new) > 0.1 + 3 * chance:
        warn(
            f"{repeats} of the {len(new)} held-out rows equal rows that the model was fitted on. "
            "The guarantee needs rows that it has not seen.",
            AssumptionWarning,
        )
