"""From format 2 to format 3, for time-series models."""

from dfconf._typing import State


def from_format_2(kind: str, state: State) -> State:
    return state
