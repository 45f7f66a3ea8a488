"""From format 2 to format 3, for time-series models."""

from dfconf._typing import State


def from_format_2(kind: str, state: State) -> State:
    """GARCH had searched intervals and no allowance for heavy tails.

    Instruments and a start from rest were the user's choice.
    """
    if not kind.startswith("timeseries/"):
        return state
    options = dict(state["options"])
    if "volatility" in options:
        options["volatility"] = options["volatility"] | {"allowance": 0.0, "profile": False}
        return state | {"options": options}
    options["seems_at_rest"] = False
    if options["instruments"]:
        options["instruments"] = options["instruments"] | {"by_default": False}
    return state | {"options": options}
