"""From the state in an older file to today's, one format at a time."""

from collections.abc import Callable

from dfconf._storage.migrations import (
    design,
    experiment,
    kernel,
    linear,
    prediction,
    timeseries,
)
from dfconf._storage.migrations.format_1 import from_format_1
from dfconf._typing import State


def _from_format_2(kind: str, state: State) -> State:
    for part in (design, linear, experiment, kernel, timeseries, prediction):
        state = part.from_format_2(kind, state)
    return state


# Step j takes format j + 1 to the next.
STEPS: tuple[Callable[[str, State], State], ...] = (from_format_1, _from_format_2)
FORMAT = len(STEPS) + 1


def migrated(kind: str, state: State, version: int) -> tuple[str, State]:
    """Today's kind and state. A step that renames the kind puts the new one in the state."""
    for step in STEPS[version - 1 :]:
        state = step(kind, state)
        kind = state.pop("kind", kind)
    return kind, state
