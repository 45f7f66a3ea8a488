"""The options of a logit."""

from __future__ import annotations

from dataclasses import dataclass

from dfconf._checks import check_number
from dfconf._storage import Part

MAX_EFFORT = 1000


@dataclass(frozen=True)
class LogitOptions:
    """Checked options. ``effort`` multiplies the work allowed for counting."""

    effort: float

    @classmethod
    def of(cls, effort: float) -> LogitOptions:
        return cls(check_number("effort", effort, 0, MAX_EFFORT + 1e-9, strict=True))


SAVED_OPTIONS = Part(lambda options: options.effort, lambda effort, _: LogitOptions(effort))
