"""From format 2 to format 3, for experiments."""

from dfconf._typing import State


def from_format_2(kind: str, state: State) -> State:
    """Those fits had one column of treatment, and were neither studentised nor weighted."""
    if kind != "causal/experiment":
        return state
    options, scores = state["options"], state["scores"]
    pinned = {"variable": None, "studentize": False, "reweight": False}
    return state | {
        "options": {"columns": (options["column"],), "absorbed": options["absorbed"], **pinned},
        "scores": scores | {"variances": None, "exact": True},
        "most": int(scores["numbers"][-1]) + 1,
    }
