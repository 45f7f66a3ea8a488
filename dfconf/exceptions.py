"""Errors and warnings."""

import sys
import warnings
from types import FrameType


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause."""


class DfconfWarning(UserWarning):
    """Base class of every warning that dfconf gives."""


class InputWarning(DfconfWarning):
    """The input is usable, but may not be what was meant."""


class AssumptionWarning(DfconfWarning):
    """The model or the data contradict an assumption behind the guarantee."""


class DoubtWarning(AssumptionWarning):
    """A check of the data failed, so the result is labelled doubtful."""


class ConvergenceWarning(DfconfWarning):
    """An optimiser stopped before it converged."""


def warn(message: str, category: type[DfconfWarning]) -> None:
    """Warn at the nearest line outside this package, which is the one a user can change."""
    frame: FrameType | None = sys._getframe()  # noqa: SLF001
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("dfconf."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
