"""From format 2 to format 3, for conformal prediction."""

from dfconf._typing import State


def from_format_2(kind: str, state: State) -> State:
    return state
