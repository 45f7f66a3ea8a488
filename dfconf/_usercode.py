"""A user's own functions. They are code, so a saved fit holds only their names."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dfconf._typing import FloatArray
from dfconf.exceptions import InputError


def name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def look_up(role: str, name: str, namespace: Mapping[str, Any]) -> Any:
    """The function that a fit used as its ``role``, found under that word or its own name."""
    for key in (role, name):
        found = namespace.get(key)
        if callable(found) and name_of(found) == name:
            return found
    raise InputError(
        f"The fit used your own {name} as its {role}, which is not saved with it. Pass it again: "
        f"dfconf.load(path, eval_env={{{role!r}: ...}})."
    )


def check_probes(
    saved: Mapping[str, FloatArray] | None, probes: Callable[[], Mapping[str, FloatArray]]
) -> None:
    """Refuse a function whose answers differ from the saved ones. Format 1 saved none."""
    if saved:
        for role, found in probes().items():
            then = saved[role]
            floor = 1e-9 * np.abs(then[np.isfinite(then)]).max(initial=0.0)
            if found.shape != then.shape or not np.allclose(found, then, 1e-6, floor, True):
                raise changed_code(role)


def changed_code(roles: str) -> InputError:
    return InputError(
        f"The {roles} found at load does not repeat the saved fit. Pass the one that made it: "
        "dfconf.load(path, eval_env={...})."
    )
