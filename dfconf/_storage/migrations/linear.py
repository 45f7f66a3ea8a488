"""From format 2 to format 3, for linear and causal models."""

import numpy as np

from dfconf._typing import State


def from_format_2(kind: str, state: State) -> State:
    """Each linear model has results of its own, and all keep their fit under ``stored``.

    `ols` no longer keeps blocks. It is refitted from its rows, or from a Dask fit's pieces.
    """
    if kind == "causal/iv":
        options = state["options"] | dict.fromkeys(("unordered", "grouped", "weighted"), False)
        options["summary"] = None
        return state | {"options": options, "doubts": None, "sums": None, "runs": None}
    if kind not in ("linear/ols", "linear/sps"):
        return state
    options, solution = state["options"] | {"unordered": False, "summary": None}, None
    stored: State = dict.fromkeys(
        ("joint", "robust", "solution", "collected", "signs_given", "runs")
    )
    state = state | {"kind": f"linear/{state['model'].lower()}", "options": options}
    if kind == "linear/sps":
        given = {"joint": state["fit"], "signs_given": state["signs_given"]}
        return state | {"stored": stored | given}
    pieces = state["pieces"]
    if not len(state["design"]["endog"]):
        sums = pieces["sums"]
        d, (left, right) = len(sums["estimate"]), np.triu_indices(sums["products"].shape[1])
        slots, transform = np.empty((d + 1, d + 1), dtype=np.int64), np.eye(d + 1)
        slots[left, right] = slots[right, left] = np.arange(len(left))
        transform[:d] = np.column_stack([np.linalg.inv(sums["root"]), -sums["estimate"]])
        by_unit = np.ascontiguousarray(sums["products"][1:, left, right])
        products = {"by_unit": by_unit, "slots": slots, "transform": transform, "d": d}
        solution = {
            "n": pieces["n"],
            "sums": sums | {"products": sums["products"][:1]},
            "classical": pieces["classical"],
            "products": products | {"sparse": False, "salt": 0},
        }
    # "symmetric" was the default, and the only choice that had these results.
    noise = "auto" if state["model"] != "SPS" else options["noise"]
    if solution is None:
        # The checks now widen the intervals, so they are made anew.
        state["doubts"] = None
    stored |= {"robust": state["robust"], "solution": solution}
    return state | {"options": options | {"noise": noise}, "stored": stored}
