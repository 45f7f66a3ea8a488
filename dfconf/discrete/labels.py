"""The labels of a binary response."""

from collections.abc import Hashable

import numpy as np

from dfconf._formula import Design
from dfconf._guarantee import Doubt
from dfconf._inference.checks import lagged_response

# A candidate function: its values at the rows of the fit, or a callable that gives them.


def classes_of(design: Design) -> tuple[Hashable, Hashable]:
    """The labels of the negative and the positive class; 0 and 1 for counts."""
    return design.classes or (0, 1)


def lagged_labels(design: Design) -> Doubt | None:
    """Whether a column is the previous row's label."""
    # In a file sorted by its labels, any rare column repeats the long run of zeros above it.
    if np.count_nonzero(np.diff(design.endog)) <= 1:
        return None
    return lagged_response(design, "Leave the lag out, or keep one row of each series.")
