"""From format 2 to format 3, for conformal prediction."""

from dfconf._typing import State


def from_format_2(kind: str, state: State) -> State:
    """Options record the labels of raw columns, if these are not text.

    Sets of classes could be empty, and stay so.
    """
    if not kind.startswith("conformal/"):
        return state
    options = state["options"] | {"labels": None}
    if kind == "conformal/classes":
        options["nonempty"] = False
    if (shift := options.get("likelihood_ratio")) and "estimated" in shift["function"]:
        ratio = from_format_2(kind, shift["function"]["estimated"])
        options["likelihood_ratio"] = shift | {"function": {"estimated": ratio}}
    return state | {"options": options}
