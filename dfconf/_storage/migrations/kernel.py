"""From format 2 to format 3, for kernel regressions and the least-squares classifier."""

from dfconf._typing import State


def from_format_2(kind: str, state: State) -> State:
    """Older fits scaled nothing, tuned nothing, and cut the decision function at zero."""
    if kind == "kernel/regression":
        options = state["options"] | {"standardize": False, "tuned": ()}
        return state | {"options": options, "chosen": {}}
    if kind == "kernel/ls_svc":
        options = {"lam": state["options"], "kernel": None, "threshold": 0.0}
        options |= {"standardize": False, "tuned": ()}
        return state | {"options": options, "chosen": {}, "probe": None}
    return state
